"""Rewrites a row that a loop only scales and adds to, as a running softmax does, as a weighted sum.

Reversed as it was written, such a loop would need a tape of every state of the row. But each term's weight is
just the product of the scales that follow it, so the recurrence is one of scalars.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import filterfalse

from .._analysis.dependence import is_plain, shared_writes
from .._analysis.verify import is_valid
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Allocate,
    Assume,
    Block,
    Buffer,
    Declare,
    Expr,
    For,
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
from .._transforms.cells import arrays_of, cell_of, never_negative
from .._transforms.dead_code import without_dead_code


def with_weighted_sums(forward: Block, given: tuple[Expr, ...], names: walk.Names) -> Block:
    """A factor may exist only if the row has elements. Then the verifier objects, and the kernel stays."""

    def visit(block: Block) -> Block:
        done: list[Stmt] = []
        for stmt in block:
            new = _rewritten(stmt, tuple(done), names) if isinstance(stmt, For) else None
            done += new or [walk.map_blocks(stmt, visit) if walk.depth(stmt) > 1 else stmt]
        return tuple(done)

    new = visit(forward)
    return new if new != forward and is_valid(new, given) else forward


def _rewritten(loop: For, before: Block, names: walk.Names) -> Block | None:
    span = loop.range
    is_counted = span.step == a.ONE and not span.limit and walk.is_invariant(span, walk.varying((loop,)))
    if not is_counted or walk.exit_test(loop) or not is_plain(loop.body):
        return None
    for buffer in shared_writes(loop.body):
        if (updates := _updates(loop, buffer)) and (sweeps := _Sweeps(loop, updates, names)).can_part():
            users = [stmt for stmt in before if buffer in walk.find(stmt, Buffer)]
            return sweeps.block(starts_at_zero=len(users) == 1 and isinstance(users[0], Allocate))
    return None


@dataclass(frozen=True)
class _Update:
    """A loop that gives each `element` of a row the value `scale * element + term`."""

    loop: For
    element: Load
    scale: Expr | None
    term: Expr | None

    @staticmethod
    def of(stmt: Stmt) -> _Update | None:
        match stmt:
            case For(var, _, (*lets, Store(element, value, adds))) if all(isinstance(x, Let) for x in lets):
                for let in reversed(walk.find(lets, Let)):
                    value = walk.substitute(value, {let.var: let.value})
                parts = _linear(a.add(element, value) if adds else value, element)
                if parts and parts[0] and var in element.indices and not walk.mentions(parts[0], [var]):
                    return _Update(stmt, element, None if a.is_value(parts[0], 1) else parts[0], parts[1])
        return None

    @property
    def row(self) -> tuple[Range, Load]:
        return self.loop.range, walk.substitute(self.element, {self.loop.var: a.ZERO})


def _linear(value: Expr, element: Load) -> tuple[Expr | None, Expr | None] | None:
    """The element's factor in the value, and the rest. Either is None where there is none."""
    if not walk.accesses(value, element.buffer):
        return None, value
    if value == element:
        return a.constant(1, value.type), None
    if not isinstance(value, Op) or not a.is_op(value, "add", "sub", "mul", "div"):
        return None
    left, right = (_linear(arg, element) for arg in value.args)
    if left is None or right is None:
        return None
    if value.name in ("mul", "div"):
        own, (is_linear, other) = (right, left) if value.name == "mul" and right[0] else (left, right)
        if is_linear or other is None:
            return None
        scale, term = (part and a.apply(value.name, part, other) for part in own)
    else:
        signed = (part and (a.apply("neg", part) if value.name == "sub" else part) for part in right)
        scale, term = (a.add(x, y) if x and y else x or y for x, y in zip(left, signed, strict=True))
    return scale, term


def _updates(loop: For, buffer: Buffer) -> list[_Update]:
    """All that touches the buffer, if some of it scales one long row, and one part adds to that."""
    steps = (stmt for stmt in _steps(loop.body, lambda _: True) if walk.accesses(stmt, buffer))
    updates = [x for stmt in steps if (x := _Update.of(stmt)) and x.element.buffer == buffer]
    is_all = sum(len(walk.accesses(x.loop, buffer)) for x in updates) == len(walk.accesses(loop, buffer))
    if not is_all or len({x.row for x in updates}) != 1 or not (buffer.type.is_float and buffer.is_exact):
        return []
    span, element = updates[0].row
    is_fixed = walk.is_invariant((span, element.shape, element.indices), walk.varying((loop,)))
    is_wanted = a.as_int(span.count) is None and any(x.scale for x in updates)
    return updates if is_fixed and is_wanted and sum(bool(x.term) for x in updates) == 1 else []


def _factors(term: Expr | None) -> list[Expr]:
    if isinstance(term, Op) and term.name == "mul":
        return [factor for arg in term.args for factor in _factors(arg)]
    return [term] if term else []


class _Sweeps:
    """The loop as four: for its inner sums, its scalars, the terms' weights, and the row.

    `state` is what depends on earlier iterations. A step that is free of it may run in any of them.
    """

    def __init__(self, loop: For, updates: list[_Update], names: walk.Names) -> None:
        self.loop, self.updates, self.names = loop, updates, names
        self.addition = next(update for update in updates if update.term)
        column, factors = self.addition.loop.var, _factors(self.addition.term)
        self.own = [factor for factor in factors if walk.mentions(factor, [column])]
        self.shared = [factor for factor in factors if factor not in self.own]
        body = loop.body
        self.state: set[Var | Buffer] = {*walk.changed(body), *walk.written(body), *walk.allocated(body)}
        while more := walk.varying(tuple(filterfalse(self._is_free, self._steps()))) - {column, *self.state}:
            self.state |= more

    def _is_free(self, node: object) -> bool:
        return self.state.isdisjoint((*walk.variables(node), *walk.find(node, Buffer)))

    def _steps(self) -> Iterator[Stmt]:
        return _steps(self.loop.body, self._is_free)

    def can_part(self) -> bool:
        """Whether the last sweep can work out each term, but for its weight."""
        return bool(self.own) and self._is_free(self.own) and self.addition.loop in self._steps()

    def block(self, starts_at_zero: bool) -> Block:
        loop, row = self.loop, self.addition.element
        cell = partial(cell_of, loops=[never_negative(loop)], names=self.names)
        sums = (step for step in self._steps() if isinstance(step, For) and self._is_free(step))
        totals = Counter(total for step in sums for total in walk.changed((step,)))
        cells = {x: cell(x.name, x.type) for x in totals if x.type.is_float and totals[x] == 1}
        scales, factors, weights = (cell(name, row.type) for name in ("scale", "factor", "weight"))
        product = self.names.var("product", row.type)

        def kept(step: Stmt) -> list[Var]:
            changed = walk.changed((step,)) if isinstance(step, For) else []
            return changed if set(changed) <= cells.keys() else []

        def summed(step: Stmt) -> Block:
            return (step, *(Store(cells[x], x) for x in kept(step))) if self._is_free(step) else ()

        def recalled(step: Stmt) -> Block:
            return tuple(Set(x, cells[x]) for x in kept(step)) or (step,)

        def added(step: Stmt) -> Block:
            if step is self.addition.loop:
                return (replace(step, body=(Store(row, reduce(a.mul, (weights, *self.own)), adds=True),)),)
            return recalled(step) if self._is_free(step) else ()

        suffix = Store(weights, a.mul(factors, product)), Set(product, a.mul(product, scales))
        backwards = replace(loop, range=Range(a.last_of(loop.range), loop.range.count, a.size(-1)))
        scaled = replace(self.addition.loop, body=(Store(row, a.mul(row, product)),))
        return (
            *arrays_of([*cells.values(), scales, factors, weights]),
            *self._sweep(loop, self._mapped(loop.body, summed)),
            *self._sweep(loop, self._of_scalars(self._mapped(loop.body, recalled), scales, factors)),
            Declare(product, a.constant(1, row.type)),
            *self._sweep(backwards, (Assume(loop.var, loop.range), *suffix)),
            *(() if starts_at_zero else (If(a.runs(loop.range), self._sweep(scaled, scaled.body)),)),
            *self._sweep(loop, self._mapped(loop.body, added)),
        )

    def _of_scalars(self, body: Block, scales: Load, factors: Load) -> Block:
        """The body, which notes what it would multiply the row and its term by, and leaves the row alone."""
        scale, factor = (self.names.var(name, scales.type) for name in ("scale", "factor"))
        one, changes, scaled = a.constant(1, scales.type), dict[Stmt, Block](), [scale]
        for update in self.updates:
            changes[update.loop] = tuple(Set(x, a.mul(x, update.scale)) for x in scaled if update.scale)
            if update is self.addition:
                changes[update.loop] += (Set(factor, reduce(a.mul, (one, *self.shared))),)
                scaled.append(factor)
        first = Declare(scale, one), Declare(factor, a.zero(factor.type))
        return *first, *walk.transform(body, changes.get), Store(scales, scale), Store(factors, factor)

    def _mapped(self, block: Block, change: Callable[[Stmt], Block]) -> Block:
        """Changes each of the steps."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, If) and self._is_free(stmt.condition):
                result.append(walk.map_blocks(stmt, partial(self._mapped, change=change)))
            else:
                result += change(stmt)
        return tuple(result)

    def _sweep(self, loop: For, body: Block) -> Block:
        """That loop around what matters of the body, with variables of its own."""
        sweep = without_dead_code((replace(loop, body=body),), walk.changed(body))
        return walk.substitute(sweep, self.names.copies(walk.declared(sweep)))


def _steps(block: Block, is_open: Callable[[Expr], bool]) -> Iterator[Stmt]:
    """The statements, with the sides of each branch whose condition `is_open` in its place."""
    for stmt in block:
        if isinstance(stmt, If) and is_open(stmt.condition):
            yield from _steps((*stmt.then, *stmt.otherwise), is_open)
        else:
            yield stmt
