"""Computes integers in 32-bit lanes, where they come from narrow elements and cannot outgrow them."""

from __future__ import annotations

from dataclasses import replace

from ...._analysis.dependence import only_fold
from ...._analysis.intervals import Intervals, hull
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Accumulate,
    Block,
    Declare,
    Definition,
    Expr,
    Op,
    Set,
    Stmt,
    Var,
)
from ...._ir.types import Type
from ...._transforms import Context
from ...._transforms.sums import BLOCK, in_blocks

_WIDE, _NARROW = Type.INT64_X32, Type.INT32_X32


def narrow_integers(block: Block, context: Context) -> Block:
    values: list[Expr] = [*walk.variables(block), *walk.find(block, Op), *walk.loads(block)]
    if not any(value.type is _WIDE for value in values):
        return block
    narrowing = _Narrowing(Intervals(block, context.dtypes), context.names)
    block = walk.transform(narrowing.with_partial_sums(block), narrowing.statement)
    return walk.rewrite(block, narrowing.expression)


class _Narrowing:
    def __init__(self, intervals: Intervals, names: walk.Names) -> None:
        self.intervals, self.names = intervals, names

    def narrow(self, expr: Expr) -> Expr:
        match expr:
            case Var(name):
                return Var(name, _NARROW)
            case Op("splat", (value,)):
                return a.splat(a.cast(value, Type.INT32), 32)
            case Op("select", (condition, then, otherwise)):
                return Op("select", (condition, self.narrow(then), self.narrow(otherwise)), _NARROW)
            case Op(name, args):
                return Op(name, tuple(map(self.narrow, args)), _NARROW)
        return a.cast(expr, _NARROW)

    def statement(self, stmt: Stmt) -> Block | None:
        if isinstance(stmt, Definition | Set | Accumulate) and self._fit(stmt.var):
            return (replace(stmt, var=Var(stmt.var.name, _NARROW), value=self.narrow(stmt.value)),)
        return None

    def expression(self, expr: Expr) -> Expr | None:
        match expr:
            case Op("cast", (value,)) if self._fit(value) and expr.type.is_float:
                new: Expr = Op("cast", (self.narrow(value),), expr.type)
            case Op("lt" | "le" | "eq" as name, args) if self._fit(*args):
                new = Op(name, tuple(map(self.narrow, args)), expr.type)
            case Var() | Op() if self._fit(expr):
                new = Op("cast", (self.narrow(expr),), _WIDE)
            case _:
                return None
        return walk.rewrite(new, self.expression)

    def _fit(self, *values: Expr) -> bool:
        return all(value.type is _WIDE and self.intervals.of(value) for value in values)

    def with_partial_sums(self, block: Block) -> Block:
        """A sum of small terms takes BLOCK of them at a time in 32 bits."""
        result: list[Stmt] = []
        for stmt in block:
            totals = [
                var for var in walk.changed((stmt,)) if stmt.ranges() and self._has_small_terms(var, stmt)
            ]
            result += (
                self._in_parts(stmt, totals) if totals else (walk.map_blocks(stmt, self.with_partial_sums),)
            )
        return tuple(result)

    def _has_small_terms(self, total: Var, loop: Stmt) -> bool:
        terms = (self.intervals.of(stmt.value) for stmt in walk.find(loop, Accumulate) if stmt.var == total)
        is_sum = total.type is _WIDE and not self._fit(total) and only_fold(total, (loop,)) == "add"
        return is_sum and all(term and hull(*(end * BLOCK for end in term)) for term in terms)

    def _in_parts(self, loop: Stmt, totals: list[Var]) -> Block:
        names, zero = self.names, a.zero(_NARROW)
        parts = {total: names.var(f"{total.name}_part", _NARROW) for total in totals}

        def diverted(stmt: Stmt) -> Block | None:
            if isinstance(stmt, Accumulate) and stmt.var in parts:
                return (Accumulate(parts[stmt.var], "add", self.narrow(stmt.value)),)
            return None

        nest = self.with_partial_sums(walk.transform((loop,), diverted))
        emptied = tuple(Accumulate(total, "add", a.cast(part, _WIDE)) for total, part in parts.items())
        spill = *emptied, *(Set(part, zero) for part in parts.values())
        counted = in_blocks(nest, list(parts.values()), spill, names)
        return *(Declare(part, zero) for part in parts.values()), *counted, *emptied
