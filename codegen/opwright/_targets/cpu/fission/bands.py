"""Bands: inner loops whose ends move with an outer one, as in a triangular matrix or in causal attention.

Within a strip of the outer loop, such a loop goes over a box that holds all its ranges, under a test.
Its sums can then be reordered and tiled like any others.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Accumulate,
    Allocate,
    Block,
    Const,
    Declare,
    Expr,
    Field,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Stmt,
    Var,
)
from ...._ir.polynomial import Polynomial
from ...._transforms import Context
from ..nodes import Tasks


class Bands:
    """Those in the body of the `outer` loop."""

    def __init__(self, outer: For) -> None:
        self.var, self.varying = outer.var, walk.varying((outer,))
        self.private = walk.allocated(outer.body)

    def creeps(self, size: Expr) -> bool:
        """Whether it changes little from one iteration to the next, if at all."""
        if size == self.var or walk.is_invariant(size, self.varying):
            return True
        match size:
            case Op("mul", (Const(-1), other)):
                return self.creeps(other)
        return a.is_op(size, "add", "sub", "min", "max") and all(map(self.creeps, walk.children(size)))

    def can_hold(self, array: Allocate, body: Block) -> bool:
        """Whether a strip can have a copy for each iteration. One whose size changes must be a plain row."""
        is_row = all(use.shape == (array.size,) for use in walk.accesses(body, array.buffer))
        return self.creeps(array.size) and (is_row or not walk.mentions(array, [self.var]))

    def extremes(self, size: Expr, rows: Range) -> tuple[Expr, Expr]:
        """Bounds on a size that creeps, over those iterations."""
        if size == self.var:
            return rows.start, a.last_of(rows)
        if not isinstance(size, Op) or not walk.mentions(size, [self.var]):
            return size, size
        left, right = (self.extremes(arg, rows) for arg in size.args)
        low, high = right[::-1] if size.name in ("sub", "mul") else right
        return a.apply(size.name, left[0], low), a.apply(size.name, left[1], high)

    def is_band(self, loop: For) -> bool:
        """The loop of a filter is none: it has a fixed length, one operand, or subscripts such as `i - j`."""
        span = loop.range
        shared = (load for load in walk.find(loop, Load) if load.buffer not in self.private)
        return (
            span == Range(span.start, span.count, a.ONE)
            and self.creeps(span.start)
            and self.creeps(_end(span))
            and walk.mentions(Polynomial.of(span.count).expr(), [self.var])
            and not walk.exit_test(loop)
            and any(op.name == "mul" and op.type.is_float for op in walk.find(loop, Op))
            and all(x == loop.var or not walk.mentions(x, [loop.var]) for y in shared for x in y.indices)
        )

    def from_guards(self, block: Block, short: set[Var]) -> Block:
        """A loop that does nothing unless its variable is below or above a moving bound ends at that."""

        def bounded(loop: Stmt) -> Block | None:
            match loop:
                case For(var, Range(a.ZERO, count, a.ONE, None), (If(test, then, otherwise),)):
                    tests = a.conjuncts(test if then else a.negate(test))
                    bounds = {x: found for x in tests if (found := self._bound(var, count, x))}
                    if not bounds or (then and otherwise) or var in short:
                        return None
                    ends: dict[str, Expr] = {"max": a.ZERO, "min": count}
                    for name, bound in bounds.values():
                        ends[name] = a.apply(name, ends[name], bound)
                    span = Range(ends["max"], a.sub(ends["min"], ends["max"]), a.ONE)
                    rest, body = [x for x in tests if x not in bounds], then or otherwise
                    return (replace(loop, range=span, body=(If(a.both(*rest), body),) if rest else body),)
            return None

        return walk.transform(block, bounded)

    def _bound(self, var: Var, count: Expr, test: Expr) -> tuple[str, Expr] | None:
        """The first value that passes the test, as a "max", or the first that fails it, as a "min"."""
        match test:
            case Op("lt" | "le" as name, (low, high)):
                is_strict = name == "lt"
            case Op("not", (Op("lt" | "le" as name, (high, low)),)):
                is_strict = name == "le"
            case _:
                return None
        bound = high if low == var else low
        if var not in (low, high) or not walk.mentions(bound, [self.var]) or not self.creeps(bound):
            return None
        if bound != self.var or not isinstance(count, Field):  # either may be huge, and must not overflow
            bound = a.apply("max", a.apply("min", bound, count), a.size(-1))
        return "min" if low == var else "max", a.add(bound, a.size(is_strict != (low == var)))

    def boxed(self, block: Block, rows: Range) -> Block:
        def box(loop: Stmt) -> Block | None:
            if not isinstance(loop, For) or not walk.mentions(loop.range, [self.var]):
                return None
            start, end = loop.range.start, _end(loop.range)
            first, stop = self.extremes(start, rows)[0], self.extremes(end, rows)[1]
            tests = (
                *(a.apply("le", bound, loop.var) for bound in self._moving(start, "max")),
                *(a.apply("lt", loop.var, bound) for bound in self._moving(end, "min")),
            )
            span = Range(first, a.sub(stop, first), a.ONE)
            return (replace(loop, range=span, body=(If(a.both(*tests), loop.body),)),)

        return walk.transform(block, box)

    def _moving(self, bound: Expr, name: str) -> Iterator[Expr]:
        """The parts of a max or a min that the box does not see to."""
        if isinstance(bound, Op) and bound.name == name:
            yield from (part for arg in bound.args for part in self._moving(arg, name))
        elif walk.mentions(bound, [self.var]):
            yield bound


def _end(span: Range) -> Expr:
    return Polynomial.of(a.add(span.start, span.count)).expr()


def speculate_sums(block: Block, context: Context) -> Block:
    """Makes each sum of a box whether it is in the band or not, so that a tile's sums need no tests."""

    def visit(block: Block, facts: Facts, strip: Var | None) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            own = stmt.var if isinstance(stmt, Tasks) else strip
            if own and isinstance(stmt, For) and walk.mentions(stmt.range, [own]):
                stmt = known.map_blocks(stmt, _with_sum_first)
            if walk.contains(stmt, For if own else Tasks):
                stmt = known.map_blocks(stmt, partial(visit, strip=own))
            result.append(stmt)
        return tuple(result)

    return visit(block, context.facts, None)


def _with_sum_first(body: Block, facts: Facts) -> Block:
    match body:
        case (If(test, (Declare(total) as start, For() as loop, *rest), ()),):
            is_pure = all(isinstance(x, Let | Accumulate) for x in loop.body)
            known = facts.inside(loop.var, loop.range)
            is_free = not walk.contains((test, start, loop.range), Load) and walk.changed((loop,)) == [total]
            if is_pure and is_free and all(map(known.allows, walk.loads(loop.body))):
                return start, loop, If(test, tuple(rest))
    return body
