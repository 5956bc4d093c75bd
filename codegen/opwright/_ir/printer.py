"""The IR as text. It is Python's syntax, and parser.py reads it back; docs/architecture.md describes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from .._operations import OPERATIONS
from . import algebra as a
from . import walk
from .nodes import (
    Accumulate,
    Block,
    Buffer,
    Const,
    Declare,
    Expr,
    Field,
    For,
    Function,
    If,
    Let,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Store,
    Var,
)
from .types import Type

# Python's symbols, with their precedence
INFIX = {
    "or": ("or", 2),
    "and": ("and", 3),
    "eq": ("==", 5),
    "lt": ("<", 5),
    "le": ("<=", 5),
    "add": ("+", 6),
    "sub": ("-", 6),
    "mul": ("*", 7),
    "div": ("/", 7),
    "floordiv": ("//", 7),
    "mod": ("%", 7),
}
_TIGHT = 8


def show(expr: Expr, aliases: Mapping[Var, str] | None = None, context: int = 0) -> str:
    """`context` is the precedence that the expression must have where it is put."""

    def part(operand: Expr, level: int = 0) -> str:
        return show(operand, aliases, level)

    match expr:
        case Const(value, type_):
            is_literal = type_ in (Type.BOOL, Type.SIZE, Type.DOUBLE, Type.TEXT)
            return repr(value) if is_literal else f"{type_}({value!r})"
        case Var():
            return (aliases or {}).get(expr, expr.name)
        case Load(buffer, shape, indices, mask):
            axes = (
                f"{part(index, 2)}:{part(length, 2)}" for index, length in zip(indices, shape, strict=True)
            )
            array = f"{buffer.name}.where({part(mask)})" if mask else buffer.name
            return f"{array}[{', '.join(axes) or '()'}]"
        case Op("cast", (operand,), type_):
            return f"{type_}({part(operand)})"
        case Op("item", (items, index)):
            return f"{part(items)}[{part(index)}]"
        case Op("not", (operand,)):
            text, level = f"not {part(operand, 6)}", 4
        case Op("neg", (operand,)):
            text, level = f"-{part(operand, _TIGHT)}", 7
        case Op("select", (condition, then, otherwise)):
            text, level = f"{part(then, 2)} if {part(condition, 2)} else {part(otherwise, 1)}", 1
        case Op(name, (left, right)) if name in INFIX:
            symbol, level = INFIX[name]
            text = f"{part(left, level + (level == 5))} {symbol} {part(right, level + 1)}"
        case Op(name, args, type_):
            typed = name if name not in OPERATIONS or a.result_type(name, args) else f"{name}[{type_}]"
            return f"{typed}({', '.join(map(part, args))})"
    return f"({text})" if level < context else text


def dump(function: Function) -> str:
    """First come the buffers, and the other variables whose lines give no type; then what is given."""
    buffers = dict.fromkeys(walk.find(function.body, Buffer))
    untyped = (
        x for s in walk.statements(function.body) if not isinstance(s, Let | Declare) for x in s.defines()
    )
    outside = dict.fromkeys((*walk.find(function.given, Var), *walk.free(function.body), *untyped))
    lines = [f"{buffer.name}: {buffer.dtype}[{buffer.type}]" for buffer in buffers]
    lines += [
        f"{var.name}: {var.type}"
        for var in outside
        if isinstance(var, Var) and var.type is not Type.SIZE and not (isinstance(var, Field) and var.tensor)
    ]
    lines += [f"partial({buffer.name})" for buffer in buffers if buffer.is_partial]
    lines += [f"given({show(condition)})" for condition in function.given]
    return "\n".join((*lines, *_block(function.body))) + "\n"


def _block(block: Block) -> Iterator[str]:
    for stmt in block:
        yield from _statement(stmt)


def _suite(header: str, block: Block) -> Iterator[str]:
    yield f"{header}:"
    yield from (f"    {line}" for line in list(_block(block)) or ["pass"])


def _statement(stmt: Stmt) -> Iterator[str]:
    match stmt:
        case Let(var, value):
            yield f"{var.name}: {var.type} = {show(value)}"
        case Declare(var, value):
            yield f"{var.name}: mutable[{var.type}] = {show(value)}"
        case Set(target, value) | Store(target, value, False):
            yield f"{show(target)} = {show(value)}"
        case Accumulate(target, "add", value) | Store(target, value, True):
            yield f"{show(target)} += {show(value)}"
        case If(condition, then, otherwise, replayed) if type(stmt) is If:
            yield from _suite(
                f"if replayed({show(condition)})" if replayed else f"if {show(condition)}", then
            )
            yield from _suite("else", otherwise) if otherwise else ()
        case For(var, span, body) if type(stmt) is For:
            source = f"replayed({_value(span)})" if stmt.replayed else _value(span)
            yield from _suite(f"for {var.name} in {f'vector({source})' if stmt.vector else source}", body)
        case _ if names := walk.block_names(stmt.__class__):
            first, *others = walk.blocks(stmt)
            yield from _suite(f"with {_value(stmt)}", first)
            for name, block in zip(names[1:], others, strict=True):
                yield from _suite(f"with {name}", block) if block else ()
        case _:
            yield _value(stmt)


def _value(value: Any) -> str:
    """Any other node is a call of its class, without its blocks and the fields at their defaults."""
    if isinstance(value, Const | Var | Op | Load):
        return show(value)
    if isinstance(value, Buffer):
        return value.name
    if isinstance(value, Range) and value == a.upto(value.count):
        return f"range({show(value.count)})"
    if isinstance(value, tuple):
        return f"({', '.join(map(_value, value))}{',' * (len(value) == 1)})"
    if not is_dataclass(value):
        return repr(value.name if isinstance(value, Enum) else value)
    shown = [item for item in fields(value) if item.compare and item.type != "Block"]
    parts = [
        (item.name, getattr(value, item.name)) for item in shown if getattr(value, item.name) != item.default
    ]
    # The leading fields of a small node need no names.
    plain = [len(shown) <= 6 and name == item.name for (name, _), item in zip(parts, shown, strict=False)]
    texts = (
        f"{f'{name}=' * (not bare)}{_value(part)}" for (name, part), bare in zip(parts, plain, strict=True)
    )
    return f"{type(value).__name__}({', '.join(texts)})"
