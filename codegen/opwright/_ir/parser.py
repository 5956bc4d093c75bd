"""Reads the IR's text form. Operands of different types are promoted, so it needs few casts."""

from __future__ import annotations

import ast
import math
import textwrap
import typing
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

from .._operations import OPERATIONS
from . import algebra as a
from . import nodes, walk
from .nodes import Accumulate, Block, Buffer, Const, Expr, Fault, Field, For, Function, If, Load, Stmt, Var
from .types import Type

_TYPES = {str(type_): type_ for type_ in Type}
_LITERALS = {bool: Type.BOOL, int: Type.SIZE, float: Type.DOUBLE, str: Type.TEXT}
_OPERATORS: dict[type, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.FloorDiv: "floordiv"},
    **{ast.Mod: "mod", ast.Pow: "pow", ast.USub: "neg", ast.Not: "not"},
    **{ast.Eq: "eq", ast.Lt: "lt", ast.LtE: "le"},
}


def parse(text: str, extensions: Iterable[type] = ()) -> Function:
    """`extensions` are a target's own classes of node."""
    parser = _Parser({}, {**vars(nodes), **{cls.__name__: cls for cls in extensions}})
    body = parser.block(ast.parse(textwrap.dedent(text)).body)
    return Function(body, tuple(parser.given))


def formula(text: str, /, **values: Expr) -> Expr:
    """The expression `text`, with these values for its names."""
    result: Expr = _Parser(values, {}).expression(_syntax(text))
    return result


@cache
def _syntax(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


class _Parser:
    """A name that nothing declares is a size."""

    def __init__(self, names: Mapping[str, Expr], classes: Mapping[str, Any]) -> None:
        self.names: dict[str, Any] = dict(names)
        self.classes = classes
        self.given: list[Expr] = []

    def expression(self, node: ast.expr) -> Any:
        part = self.expression
        match node:
            case ast.Constant(bool() | int() | float() | str() as value):
                return Const(value, _LITERALS[type(value)])
            case ast.Name(name) if name in ("inf", "nan") and name not in self.names:
                return Const(getattr(math, name), Type.DOUBLE)
            case ast.Name(name):
                return self.names.get(name) or Var(name, Type.SIZE)
            case ast.Attribute(ast.Name("vector"), "lane"):
                return nodes.LANE
            case ast.Attribute(ast.Name(tensor), what):
                return Field.of(tensor, what)
            case ast.Subscript(ast.Attribute(ast.Name(tensor), "shape"), ast.Constant(int(axis))):
                return Field.of(tensor, axis)
            case ast.Subscript(ast.Call(ast.Attribute(owner, "where"), [mask]), index):
                return replace(part(ast.Subscript(owner, index)), mask=part(mask))
            case ast.Subscript(owner, index) if not isinstance(part(owner), Buffer):
                return a.apply("item", part(owner), part(index))
            case ast.Subscript(owner, index):
                axes: list[Any] = index.elts if isinstance(index, ast.Tuple) else [index]
                shape, indices = [part(axis.upper) for axis in axes], [part(axis.lower) for axis in axes]
                return Load(part(owner), tuple(shape), tuple(indices))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(value))):
                return a.size(-value)
            case ast.UnaryOp(op, operand):
                return a.apply(_OPERATORS[type(op)], part(operand))
            case ast.BinOp(left, op, right):
                return a.apply(_OPERATORS[type(op)], part(left), part(right))
            case ast.BoolOp(op, operands):
                return (a.both if isinstance(op, ast.And) else a.either)(*map(part, operands))
            case ast.Compare(first, ops, others):
                sides = list(map(part, (first, *others)))
                return a.both(*map(a.apply, (_OPERATORS[type(op)] for op in ops), sides, sides[1:]))
            case ast.IfExp(condition, then, otherwise):
                return a.select(part(condition), part(then), part(otherwise))
            case ast.Call(ast.Name(name), [operand]) if name in _TYPES:
                return a.cast(part(operand), _TYPES[name])
            case ast.Call(ast.Name(name), args) if name in OPERATIONS:
                return a.apply(name, *map(part, args))
            case ast.Call(ast.Subscript(ast.Name(name), ast.Name(type_)), args):
                return a.build(name, tuple(map(part, args)), _TYPES[type_])
        raise SyntaxError(f"line {node.lineno}: `{ast.unparse(node)}` is not an expression of the IR")

    def _value(self, node: ast.expr, annotation: Any = Expr) -> Any:
        """A field of a node. Its annotation tells a constant of the IR from one of Python."""
        match node:
            case ast.Tuple(items):
                return tuple(self._value(item, typing.get_args(annotation)[0]) for item in items)
            case ast.Call(ast.Name("range"), [count]):
                return a.upto(self.expression(count))
            case ast.Call(ast.Name(name), args, keywords) if name in self.classes and name[0].isupper():
                cls = self.classes[name]
                hints, blocks = typing.get_type_hints(cls), dict.fromkeys(walk.block_names(cls), ())
                order = (item.name for item in fields(cls) if item.name not in blocks)
                given = dict(zip(order, args, strict=False)) | {
                    str(word.arg): word.value for word in keywords
                }
                return cls(**{key: self._value(item, hints[key]) for key, item in given.items()}, **blocks)
            case ast.Constant(value) if value is None or Const not in typing.get_args(annotation):
                return Fault[str(value)] if annotation is Fault else value
        return self.expression(node)

    def block(self, lines: list[ast.stmt]) -> Block:
        block: list[Any] = []
        for line in lines:
            match line:
                case ast.With([ast.withitem(ast.Name(name))], body):
                    block[-1] = replace(block[-1], **{name: self.block(body)})
                case ast.AnnAssign(ast.Name(name), ast.Subscript(ast.Name(dtype), ast.Name(type_)), None):
                    self.names[name] = Buffer(name, dtype, _TYPES[type_])
                case ast.Expr(ast.Call(ast.Name("partial"), [ast.Name(name)])):
                    self.names[name] = replace(self.names[name], is_partial=True)
                case ast.AnnAssign(ast.Name(name), ast.Name(type_), None):
                    self.names[name] = Var(name, _TYPES[type_])
                case ast.Expr(ast.Call(ast.Name("given"), [condition])):
                    self.given.append(self.expression(condition))
                case ast.Pass():
                    pass
                case _:
                    block.append(self._statement(line))
        return tuple(block)

    def _statement(self, line: ast.stmt) -> Stmt:
        match line:
            case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as source):
                is_mutable = isinstance(annotation, ast.Subscript)
                type_ = _TYPES[ast.unparse(getattr(annotation, "slice", annotation))]
                value = a.cast(self.expression(source), type_)
                var = self.names[name] = Var(name, type_)
                return nodes.Declare(var, value) if is_mutable else nodes.Let(var, value)
            case ast.Assign([place], source) | ast.AugAssign(place, ast.Add(), source):
                target, adds = self.expression(place), isinstance(line, ast.AugAssign)
                value = a.cast(self.expression(source), target.type)
                if isinstance(target, Load):
                    return nodes.Store(target, value, adds)
                return Accumulate(target, "add", value) if adds else nodes.Set(target, value)
            case ast.If(test, then, otherwise):
                test, replayed = _unwrapped(test, "replayed")
                return If(self.expression(test), self.block(then), self.block(otherwise), replayed)
            case ast.For(ast.Name(name), source, body):
                source, vector = _unwrapped(source, "vector")
                source, replayed = _unwrapped(source, "replayed")
                span, var = self._value(source), Var(name, Type.SIZE)
                self.names[name] = var
                return For(var, span, self.block(body), None, replayed, vector)
            case ast.With([ast.withitem(call)], body):
                stmt = self._value(call)
                return replace(stmt, **{walk.block_names(type(stmt))[0]: self.block(body)})  # type: ignore[no-any-return]
            case ast.Expr(call) if isinstance(stmt := self._value(call), Stmt):
                return stmt
        raise SyntaxError(f"line {line.lineno}: `{ast.unparse(line)}` is not a statement of the IR")


def _unwrapped(node: ast.expr, marker: str) -> tuple[ast.expr, bool]:
    match node:
        case ast.Call(ast.Name(name), [inner]) if name == marker:
            return inner, True
    return node, False
