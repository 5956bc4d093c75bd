"""Rewrites a row that a loop only scales and adds to, as a running softmax does, as a weighted sum.

Reversed as it was written, such a loop would need a tape of every state of the row. But each term's weight is
just the product of the scales that follow it, so the recurrence is one of scalars.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce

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
            new = _Recurrence(stmt, names).rewritten(tuple(done)) if isinstance(stmt, For) else None
            done += new or [walk.map_blocks(stmt, visit) if walk.depth(stmt) > 1 else stmt]
        return tuple(done)

    new = visit(forward)
    return new if new != forward and is_valid(new, given) else forward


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
    def row(self) -> object:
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


def _factors(term: Expr) -> list[Expr]:
    return (
        [x for arg in term.args for x in _factors(arg)]
        if isinstance(term, Op) and term.name == "mul"
        else [term]
    )


class _Recurrence:
    """`state` is what depends on earlier iterations. Statements that mention none of it may be repeated."""

    def __init__(self, loop: For, names: walk.Names) -> None:
        self.loop, self.names = loop, names
        self.state: set[Var | Buffer] = set()

    def rewritten(self, before: Block) -> Block | None:
        loop, span = self.loop, self.loop.range
        if span.step != a.ONE or span.limit or not walk.is_invariant(span, walk.varying((loop,))):
            return None
        if walk.exit_test(loop) or not is_plain(loop.body):
            return None
        for buffer in shared_writes(loop.body):
            if updates := self._updates(buffer):
                self._find_state()
                users = [stmt for stmt in before if buffer in walk.find(stmt, Buffer)]
                is_zero = len(users) == 1 and isinstance(users[0], Allocate)
                if new := self._in_sweeps(updates, is_zero):
                    return new
        return None

    def _updates(self, buffer: Buffer) -> list[_Update]:
        """They are all that touches the buffer. Some scale one long row of it, and one adds to that."""
        loop = self.loop
        steps = [stmt for stmt in _steps(loop.body, lambda _: True) if walk.accesses(stmt, buffer)]
        updates = [x for stmt in steps if (x := _Update.of(stmt)) and x.element.buffer == buffer]
        if sum(len(walk.accesses(x.loop, buffer)) for x in updates) < len(walk.accesses(loop, buffer)):
            return []
        is_one_row = len({x.row for x in updates}) == 1 and buffer.type.is_float and buffer.is_exact
        if not is_one_row or not walk.is_invariant(updates[0].loop.range, walk.varying((loop,))):
            return []
        place = updates[0].element.shape, updates[0].element.indices
        is_fixed = walk.is_invariant(place, walk.varying((loop,)) - {updates[0].loop.var})
        is_wanted = a.as_int(updates[0].loop.range.count) is None and any(x.scale for x in updates)
        return updates if is_fixed and is_wanted and sum(bool(x.term) for x in updates) == 1 else []

    def _find_state(self) -> None:
        body = self.loop.body
        self.state = {*walk.changed(body), *walk.written(body), *walk.allocated(body)}
        while True:
            tied = tuple(stmt for stmt in _steps(body, self._is_free) if not self._is_free(stmt))
            if walk.varying(tied) <= self.state:
                return
            self.state |= walk.varying(tied)

    def _is_free(self, node: object) -> bool:
        return self.state.isdisjoint((*walk.variables(node), *walk.find(node, Buffer)))

    def _in_sweeps(self, updates: list[_Update], is_zero: bool) -> Block | None:
        """One sweep makes the inner sums, one the scalars, one the weights, and the last the row."""
        loop, names = self.loop, self.names
        addition, term = next((x, x.term) for x in updates if x.term)
        column, row, steps = addition.loop.var, addition.element, list(_steps(loop.body, self._is_free))
        own = [x for x in _factors(term) if walk.mentions(x, [column])]
        moving = walk.variables(own) - {column}
        self.state -= {column}
        if not any(step is addition.loop for step in steps) or not own or not self._is_free((own, moving)):
            return None
        one, axes = a.constant(1, row.type), [never_negative(loop)]
        scale, factor, product = (names.var(name, row.type) for name in ("scale", "factor", "product"))
        scales, factors, weights = (cell_of(x, row.type, axes, names) for x in ("scale", "factor", "weight"))
        totals = [
            x
            for step in steps
            if isinstance(step, For) and self._is_free(step)
            for x in walk.changed((step,))
        ]
        cells = {
            x: cell_of(x.name, x.type, axes, names)
            for x in totals
            if x.type.is_float and totals.count(x) == 1
        }

        def kept(stmt: Stmt) -> list[tuple[Var, Load]]:
            changed = walk.changed((stmt,)) if isinstance(stmt, For) else []
            return [(x, cells[x]) for x in changed] if set(changed) <= cells.keys() else []

        def sums(stmt: Stmt) -> Block:
            return (stmt, *(Store(cell, x) for x, cell in kept(stmt))) if self._is_free(stmt) else ()

        def recalled(stmt: Stmt) -> Block:
            return tuple(Set(x, cell) for x, cell in kept(stmt)) or (stmt,)

        def scalars(stmt: Stmt) -> Block | None:
            place = next((at for at, x in enumerate(updates) if x.loop == stmt), None)
            if place is None:
                return None
            update, scaled = updates[place], [scale, *[factor] * (place > updates.index(addition))]
            weight = reduce(a.mul, (x for x in _factors(term) if x not in own), one)
            steps = (Set(x, a.mul(x, update.scale)) for x in scaled if update.scale)
            return *steps, *[Set(factor, weight)] * (update is addition)

        def terms(stmt: Stmt) -> Block:
            if stmt is addition.loop:
                return (replace(stmt, body=(Store(row, reduce(a.mul, own, weights), adds=True),)),)
            return recalled(stmt) if self._is_free(stmt) else ()

        state = (
            Declare(scale, one),
            Declare(factor, a.zero(row.type)),
            *walk.transform(self._mapped(loop.body, recalled), scalars),
            Store(scales, scale),
            Store(factors, factor),
        )
        suffixes = Store(weights, a.mul(factors, product)), Set(product, a.mul(product, scales))
        backwards = Range(a.last_of(loop.range), loop.range.count, a.size(-1))
        start = replace(addition.loop, body=(Store(row, a.mul(row, product)),))
        return (
            *arrays_of([*cells.values(), scales, factors, weights]),
            *self._sweep(self._mapped(loop.body, sums)),
            *self._sweep(state),
            Declare(product, one),
            *self._renamed(replace(loop, range=backwards, body=(Assume(loop.var, loop.range), *suffixes))),
            *(() if is_zero else (If(a.runs(loop.range), self._renamed(start)),)),
            *self._sweep(self._mapped(loop.body, terms)),
        )

    def _mapped(self, block: Block, change: Callable[[Stmt], Block]) -> Block:
        """Changes each of the steps."""
        result: list[Stmt] = []
        for stmt in block:
            is_open = isinstance(stmt, If) and self._is_free(stmt.condition)
            result += (
                [walk.map_blocks(stmt, partial(self._mapped, change=change))] if is_open else change(stmt)
            )
        return tuple(result)

    def _sweep(self, body: Block) -> Block:
        loop = replace(self.loop, body=body)
        return tuple(
            x for stmt in without_dead_code((loop,), walk.changed(body)) for x in self._renamed(stmt)
        )

    def _renamed(self, stmt: Stmt) -> Block:
        return walk.substitute((stmt,), self.names.copies(walk.declared((stmt,))))


def _steps(block: Block, is_open: Callable[[Expr], bool]) -> Iterator[Stmt]:
    """The statements, with the sides of each branch whose condition `is_open` in its place."""
    for stmt in block:
        if isinstance(stmt, If) and is_open(stmt.condition):
            yield from _steps((*stmt.then, *stmt.otherwise), is_open)
        else:
            yield stmt
