"""Builds expressions, converting operands as the table of operations asks and folding what is constant."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

from .._operations import CLASSES, OPERATIONS
from .nodes import Accumulate, Block, Const, Expr, Fold, If, Load, Op, Range, Set, Stmt, Store, Var
from .types import Type, promote

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
TRUE, FALSE = Const(True, Type.BOOL), Const(False, Type.BOOL)
ZERO, ONE = Const(0, Type.SIZE), Const(1, Type.SIZE)


def size(value: int) -> Const:
    return Const(value, Type.SIZE)


def text(value: str) -> Const:
    return Const(value, Type.TEXT)


def constant(value: float, type_: Type) -> Const:
    if type_.is_integer:
        return Const(bool(value) if type_ is Type.BOOL else int(value), type_)
    return Const(ctypes.c_float(value).value if type_.part is Type.FLOAT32 else float(value), type_)


def zero(type_: Type) -> Expr:
    """What a variable of any type starts as."""
    if type_.lane_bits:
        return splat(zero(type_.scalar), type_.lane_bits)
    return constant(0, type_) if type_.is_number else text("")


def is_value(expr: Expr, value: float) -> bool:
    return isinstance(expr, Const) and expr.value == value


def as_int(expr: Expr) -> int | None:
    return int(expr.value) if isinstance(expr, Const) and expr.type.is_integer else None


def is_op(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Op) and expr.name in names


def result_type(name: str, args: tuple[Expr, ...]) -> Type | None:
    """The type that the table gives an operation on these operands, if it gives one."""
    operation = OPERATIONS[name]
    match operation.result:
        case "given":
            return None
        case "part":
            return args[0].type.part
        case "whole":
            return args[0].type.whole
        case "item":
            return Type.SIZE if args[0].type is Type.SIZES else Type.DOUBLE
        case word if word in CLASSES:
            return args[operation.shared[0]].type
    return Type[operation.result.upper()].vector(args[0].type.lane_bits if args else 0)


def apply(name: str, *args: Expr) -> Expr:
    """The operation, with those operands that must share a type promoted to one."""
    operation = OPERATIONS[name]
    if shared := operation.shared:
        common = promote(*[args[place].type for place in shared])
        if common is Type.BOOL and operation.result in ("number", "ordered"):
            common = Type.SIZE
        args = tuple([cast(arg, common) if place in shared else arg for place, arg in enumerate(args)])
    type_ = result_type(name, args)
    assert type_ is not None
    return build(name, args, type_)


def build(name: str, args: tuple[Expr, ...], type_: Type) -> Expr:
    """The operation on operands that already have the right types."""
    has_constant = Const in map(type, args)
    if has_constant and (folded := _fold(name, args, type_)):
        return folded
    is_plain = not has_constant and name in ("add", "sub", "mul", "lt", "within")
    return (not is_plain and _simplify(name, args, type_)) or Op(name, args, type_)


def _fold(name: str, args: tuple[Expr, ...], type_: Type) -> Expr | None:
    """Most float arithmetic is left to the C compiler, which rounds it as the kernel would."""
    values: list[Any] = [arg.value for arg in args if isinstance(arg, Const)]
    if not args or len(values) != len(args) or type_.lane_bits:
        return None
    if name == "cast" and (args[0].type.is_integer or not type_.is_integer):
        return constant(values[0], type_)
    if name == "neg" and type_.is_float:
        return Const(-values[0], type_)
    meaning = OPERATIONS[name].python if name in OPERATIONS else None
    is_exact = type_ is Type.DOUBLE and name in ("add", "sub", "mul", "min", "max")
    if meaning and is_exact and all(map(math.isfinite, values)):
        return Const(meaning(*values), type_)
    if meaning and type_.is_integer:
        result = meaning(*values)
        if result is not None and INT64_MIN <= result <= INT64_MAX:
            return constant(result, type_)
    return None


def _simplify(name: str, args: tuple[Expr, ...], type_: Type) -> Expr | None:
    whole = bool(args) and args[0].type.is_integer
    match name, args:
        case ("add", (Const(0), a)) | ("add" | "sub", (a, Const(0))) if whole:
            return a
        case ("mul", (Const(1), a)) | ("mul" | "div", (a, Const(1))) if not type_.is_complex:
            return a
        case "floordiv", (a, Const(1)) if whole:
            return a
        case ("mul", (Const(0) as nothing, _)) | ("mul", (_, Const(0) as nothing)) if whole:
            return nothing
        case ("not", (Op("not", (a,)),)):
            return a
        case ("and", (Const(value), a)) | ("and", (a, Const(value))):
            return a if value else FALSE
        case ("or", (Const(value), a)) | ("or", (a, Const(value))):
            return TRUE if value else a
        case "select", (Const(value), a, b):
            return a if value else b
        case ("select", (_, a, b)) | ("and" | "or" | "min" | "max", (a, b)) if a is b or (
            a == b and not type_.is_float
        ):
            return a
        case "select", (condition, Const(True), b) if type_ is Type.BOOL:
            return either(condition, b)
        case "select", (condition, a, b) if type_ is Type.BOOL:
            return either(both(condition, a), both(negate(condition), b))
        case "eq" | "le", (a, b) if a == b and type_ is Type.BOOL and (whole or a.type is Type.TEXT):
            return TRUE
        case "eq", (Op("select", (condition, a, b)), Const() as c) if c.type is Type.TEXT:
            return select(condition, apply("eq", a, c), apply("eq", b, c))
        case "eq", (Const() as a, b) if not isinstance(b, Const):
            return build("eq", (b, a), type_)
        case "cast", (a,) if a.type is type_:
            return a
        case "cast", (Op("select", (condition, a, b), Type.DOUBLE),) if type_.is_float:
            return select(condition, cast(a, type_), cast(b, type_))
        case "cast", (Op("cast", (a,), Type.DOUBLE),) if type_.is_float and a.type.is_integer:
            return cast(a, type_)
        case "conj", (a,) if not type_.is_complex:
            return a
        case "fits", (a,) if not isinstance(a, Op):
            return TRUE
    return None


def cast(expr: Expr, type_: Type) -> Expr:
    return expr if expr.type is type_ else build("cast", (expr,), type_)


def splat(value: Expr, lane_bits: int) -> Expr:
    return Op("splat", (value,), value.type.vector(lane_bits))


def add(x: Expr, y: Expr) -> Expr:
    return apply("add", x, y)


def sub(x: Expr, y: Expr) -> Expr:
    return apply("sub", x, y)


def mul(x: Expr, y: Expr) -> Expr:
    return apply("mul", x, y)


def select(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    return apply("select", condition, then, otherwise)


def negate(condition: Expr) -> Expr:
    return build("not", (condition,), condition.type)


def product(factors: Iterable[Expr]) -> Expr:
    return reduce(mul, (ONE, *factors))


def both(*conditions: Expr) -> Expr:
    return reduce(partial(apply, "and"), conditions) if conditions else TRUE


def either(*conditions: Expr) -> Expr:
    return reduce(partial(apply, "or"), conditions) if conditions else FALSE


def conjuncts(condition: Expr) -> list[Expr]:
    """Conditions that all hold exactly when this one does."""
    match condition:
        case Op("and", args):
            return [part for arg in args for part in conjuncts(arg)]
        case Op("not", (Op("or", args),)):
            return [part for arg in args for part in conjuncts(negate(arg))]
    return [] if condition == TRUE else [condition]


def identity(fold: Fold, type_: Type) -> Expr:
    if fold in ("add", "mul"):
        return constant(fold == "mul", type_)
    if type_ is Type.INT64:
        return Op("least" if fold == "max" else "greatest", (), type_)
    if type_ is Type.BOOL:
        return constant(fold == "min", type_)
    if type_ is Type.SIZE:
        return size(INT64_MIN if fold == "max" else INT64_MAX)
    return Const(-math.inf if fold == "max" else math.inf, type_)


def combine(fold: Fold, x: Expr, y: Expr) -> Expr:
    """One step of a fold."""
    if x.type is y.type is Type.BOOL and fold in ("max", "min"):
        return either(x, y) if fold == "max" else both(x, y)
    return apply(fold, x, y)


def beats(fold: str, value: Expr, best: Expr) -> Expr:
    """Whether `value` displaces `best` in a max or a min: the first NaN wins, then the first best."""
    low, high = (best, value) if fold == "max" else (value, best)
    if not value.type.is_float:
        return apply("lt", low, high)
    return both(negate(apply("le", high, low)), apply("eq", best, best))


def assignment(target: Expr, value: Expr, adds: bool = False) -> Stmt:
    """To a variable or to an element."""
    if isinstance(target, Var):
        return Accumulate(target, "add", value) if adds else Set(target, value)
    assert isinstance(target, Load)
    return Store(target, value, adds)


def assignments(update: Accumulate) -> Block:
    """The update, in plain assignments."""
    if update.found is None:
        return (Set(update.var, combine(update.fold, update.var, update.value)),)
    wins = either(negate(update.found), beats(update.fold, update.value, update.var))
    return (If(wins, (*update.tags, Set(update.var, update.value), Set(update.found, TRUE))),)


def upto(count: Expr) -> Range:
    return Range(ZERO, count, ONE)


def first_of(span: Range) -> Expr:
    if span.limit is None:
        return span.start
    return build("window_first", (span.start, span.step), Type.SIZE)


def count_of(span: Range) -> Expr:
    """The number of iterations; for a plain range it may be negative."""
    if span.limit is None:
        return span.count
    return build("window_count", (span.start, span.count, span.limit, span.step), Type.SIZE)


def last_of(span: Range) -> Expr:
    return add(first_of(span), mul(sub(count_of(span), ONE), span.step))


def runs(span: Range) -> Expr:
    """Whether the range has any value."""
    return apply("lt", ZERO, count_of(span))


def extent_of_item(starts: Expr, index: Expr) -> tuple[Expr, Expr]:
    """Where an item starts in its list's flat buffer, and its size."""
    start = apply("item", starts, index)
    return start, sub(apply("item", starts, add(index, ONE)), start)
