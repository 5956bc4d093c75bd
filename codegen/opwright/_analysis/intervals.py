"""Intervals of the integers that come from narrow elements, where they fit 32 bits."""

from __future__ import annotations

from itertools import count, product
from typing import TypeAlias

from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Block,
    Buffer,
    Const,
    Definition,
    Expr,
    For,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Var,
)
from .._ir.types import RANGES, Type
from .._operations import OPERATIONS
from .lengths import most_terms

Interval: TypeAlias = tuple[int, int]

# A variable whose interval still grows after so many rounds is taken to have none.
_ROUNDS = 3


def hull(*values: int) -> Interval | None:
    least, greatest = RANGES["int32"]
    return (min(values), max(values)) if least <= min(values) and max(values) <= greatest else None


def stored_range(buffer: Buffer, elements: tuple[str, ...]) -> Interval | None:
    """That of an array's elements. `elements` are the kernel's element types."""
    dtypes = elements if buffer.dtype == "element" else (buffer.dtype,)
    is_known = dtypes and buffer.type is Type.INT64 and all(dtype in RANGES for dtype in dtypes)
    return hull(*(end for dtype in dtypes for end in RANGES[dtype])) if is_known else None


class Intervals:
    """`variables` has those that hold all the values which a variable of the block ever has."""

    def __init__(self, block: Block, elements: tuple[str, ...]) -> None:
        self.elements, self.variables = elements, dict[Var, Interval]()
        self._counters = _counters(block)
        updates = [x for x in walk.find(block, Stmt) if isinstance(x, Definition | Set | Accumulate)]
        bounded = {stmt.var for stmt in walk.find(block, Definition) if stmt.var.type.scalar is Type.INT64}
        folds = [stmt for stmt in walk.find(block, Accumulate) if stmt.fold in ("add", "mul")]
        self._terms = {
            x.var: _terms_of(x.var, block) if x.fold == "add" else 0 for x in folds if x.var in bounded
        }
        bounded -= {x.var for x in folds if x.fold == "mul" or not self._terms.get(x.var)}
        for turn in count():
            before = dict(self.variables), len(bounded)
            for stmt in (each for each in updates if each.var in bounded):
                old, value = self.variables.get(stmt.var), self._after(stmt)
                if (new := value and hull(*value, *(old or ()))) and (new == old or turn < _ROUNDS):
                    self.variables[stmt.var] = new
                else:
                    bounded.remove(stmt.var)
                    self.variables.pop(stmt.var, None)
            if before == (self.variables, len(bounded)):
                break

    def _after(self, update: Definition | Set | Accumulate) -> Interval | None:
        """A short sum lies between as many of its least and of its greatest term."""
        value = self.of(update.value)
        if value is None or update.var not in self._terms:
            return value
        return hull(0, *(end * self._terms[update.var] for end in value))

    def of(self, expr: Expr) -> Interval | None:
        """One that holds its value, if that and each step towards it fit 32 bits."""
        match expr:
            case _ if expr.type.scalar is not Type.INT64 and expr.type is not Type.SIZE:
                return None
            case Const(value):
                return hull(int(value))
            case Var():
                return self.variables.get(expr) or self._counters.get(expr)
            case Op("cast", (value,)) if not expr.type.lane_bits:
                return (0, 1) if value.type is Type.BOOL else self.of(value)
            case Load(buffer):
                return stored_range(buffer, self.elements)
            case Op("max", (Op("min", (_, Const(high))), Const(low))) if not expr.type.lane_bits:
                return hull(int(low), int(high))
            case Op("least" | "greatest"):
                return stored_range(Buffer("", "element", Type.INT64), self.elements)
        assert isinstance(expr, Op)
        operands = expr.args[expr.name == "select" :]
        parts = [part for arg in operands if (part := self.of(arg))]
        return _result(expr.name, parts) if parts and len(parts) == len(operands) else None


def _counters(block: Block) -> dict[Var | Buffer, Interval | None]:
    """Those of the variables that only loops with constant ranges give values to."""
    found: dict[Var | Buffer, Interval | None] = {}
    for stmt in walk.statements(block):
        for name in (*stmt.binds(), *stmt.defines()):
            known = None
            match stmt:
                case For(range=Range(Const(first), Const(turns), Const(step))):
                    known = hull(int(first), int(first) + (int(turns) - 1) * int(step))
            found[name] = known if found.get(name, known) == known else None
    return found


def _terms_of(total: Var, block: Block) -> int:
    """The most values that a variable is the sum of, its first included, or 0 if that is not known."""
    updates = (stmt for stmt in walk.statements(block) if isinstance(stmt, Set | Accumulate))
    if any(x.var == total and (isinstance(x, Set) or x.fold != "add") for x in updates):
        return 0
    homes = (body for stmt in walk.statements(block) for body in walk.blocks(stmt))
    most = max(most_terms(home, total) for home in (block, *homes) if any(total in x.defines() for x in home))
    return int(most) + 1 if most < 2**31 else 0


def _result(name: str, parts: list[Interval]) -> Interval | None:
    match name, parts:
        case "add" | "sub" | "mul" | "neg" | "min" | "max", _:
            meaning = OPERATIONS[name].python
            return meaning and hull(*(meaning(*corner) for corner in product(*parts)))
        case "splat" | "select", _:
            return hull(*(end for part in parts for end in part))
        case "abs", [(low, high)]:
            return hull(0, abs(low), abs(high))
        case "floordiv", [(low, high), (divisor, same)] if 0 < divisor == same:
            return low // divisor, high // divisor
        case "mod", [_, (divisor, same)] if 0 < divisor == same:
            return 0, divisor - 1
        case "bitand" | "bitor" | "bitxor", [(low, high), (other_low, other_high)]:
            bits = max(max(high, other_high, 0), ~min(low, other_low, 0)).bit_length()
            return -(2**bits) if min(low, other_low) < 0 else 0, 2**bits - 1
    return None
