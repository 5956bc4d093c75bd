"""The stores that add to an array, and how many terms each may give one element."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Buffer, Expr, For, If, Op, Range, Stmt, Store, Var
from .._ir.polynomial import flatten, offset, same, slope
from .._ir.types import Type
from .dependence import covers, is_independent, rotations

_ONCE: Expr = a.constant(1, Type.DOUBLE)
# Elements that lie further apart than this are no row to a vector.
_MAX_PITCH = 4
UNBOUNDED: Expr = a.constant(math.inf, Type.DOUBLE)


@dataclass(frozen=True)
class Addition:
    """A store that adds, under the loops, branches and assumptions of `path`."""

    store: Store
    path: Block

    @property
    def loops(self) -> list[For]:
        return [stmt for stmt in self.path if isinstance(stmt, For)]

    @cached_property
    def carriers(self) -> list[For]:
        """The loops that can come back to an element."""
        return [loop for loop in self.loops if not self._moves_on(loop)]

    def _moves_on(self, loop: For) -> bool:
        target = self.store.target
        if loop.var in target.indices:
            return True
        windows = self._windows(loop)
        if any(a.as_int(x) and not taps for x, taps in windows):
            return True
        if any(place in target.indices for place in rotations(loop.var, (self.loops[0],))):
            return True
        # Such as a loop over groups, whose inner loop has a range of its own in each, or fills its stride.
        inside = [x.range for x in self.loops if x.var in target.indices and not x.range.limit]
        is_filled = any(same(x, a.product(tap.count for tap in taps)) for x, taps in windows if taps)
        is_likely = is_filled or walk.mentions(inside, [loop.var])
        return is_likely and is_independent(loop.var, (loop,), target.buffer)

    @property
    def along_row(self) -> For | None:
        """The innermost loop that walks the last axis, and leaves the other subscripts alone."""
        *leading, last = self.store.target.indices or (a.ZERO,)
        loops = (x for x in reversed(self.loops) if x is self.loops[-1] or x.var == last)
        return next(
            (x for x in loops if slope(last, x.var) == a.ONE and not walk.mentions(leading, [x.var])), None
        )

    @property
    def is_sweep(self) -> bool:
        """Whether every iteration of the carriers adds once to each of the same elements."""
        varying, (outer, *inner) = walk.varying(self.path), self.carriers or self.loops
        moving = varying - {loop.var for loop in self.loops if loop not in self.carriers}
        is_plain = all(
            isinstance(x, For) and (x is outer or walk.is_invariant(x.range, varying)) for x in self.path
        )
        # The iterations then have consecutive numbers.
        is_counted = all(a.as_int(x.range.step) in (1, -1) for x in (outer, *inner))
        is_counted = is_counted and not any(x.range.limit for x in inner)
        return is_plain and is_counted and walk.is_invariant(self.store.target.indices, moving)

    @property
    def turn(self) -> Expr:
        """The number of a sweep's present round."""
        outer, *inner = self.carriers
        places = (a.mul(a.sub(x.var, x.range.start), x.range.step) for x in inner)
        return flatten((a.mul(outer.var, outer.range.step), *places), (x.range.count for x in self.carriers))

    @property
    def is_row(self) -> bool:
        """Whether it is a sweep whose innermost loop walks the last axis, where float32 is twice as fast."""
        moving = [index for index in self.store.target.indices if a.as_int(index) is None]
        if not self.is_sweep or not any(slope(last, self.loops[-1].var) == a.ONE for last in moving[-1:]):
            return False
        pitch = a.as_int(slope(offset(self.store.target), self.loops[-1].var) or a.ONE) or 1
        return pitch <= _MAX_PITCH and not self._is_beside_columns

    @property
    def _is_beside_columns(self) -> bool:
        """Whether that loop also stores down columns that a carrier picks, or at a filter's taps.

        Some loop around it had then better be the lanes.
        """
        inner, carriers = self.loops[-1], [loop.var for loop in self.carriers]
        places = [store.target.indices for store in walk.find(inner, Store)]
        has_taps = any(walk.mentions(x[-1:], [inner.var]) and walk.mentions(x[-1:], carriers) for x in places)
        return has_taps or any(walk.mentions(x[:-1], [inner.var]) and x[-1] in carriers for x in places)

    @property
    def guard(self) -> Stmt | None:
        """The first of the tests that alone keep it from being a row, if its elements exist without them."""
        target, spans = self.store.target, {loop.var: loop.range for loop in self.loops}
        place = next((at for at, stmt in enumerate(self.path) if isinstance(stmt, If)), None)
        if place is None or any(stmt in self.carriers for stmt in self.path[place:]):
            return None
        is_whole = all(
            x in spans and covers(spans[x], n) for x, n in zip(target.indices, target.shape, strict=True)
        )
        return self.path[place] if is_whole and replace(self, path=tuple(self.loops)).is_row else None

    @property
    def is_windowed(self) -> bool:
        """Whether it adds to windows of a known size, or to a winner within one."""
        picked = set(self.store.target.indices) - {loop.var for loop in self.loops}
        has_winner = any(isinstance(stmt, Assume) and stmt.value in picked for stmt in self.path)
        return has_winner or (
            all(map(self._windows, self.carriers)) and UNBOUNDED not in walk.nodes(self.most_terms())
        )

    def is_vague(self, looked_up: set[Var]) -> bool:
        """Whether `most_terms` says little: data picks its elements, or its loops have no known lengths."""
        indices = self.store.target.indices
        starts = [loop.range.start for loop in self.loops if walk.mentions(indices, [loop.var])]
        is_picked = not walk.is_invariant((indices, starts), looked_up)
        return is_picked or UNBOUNDED in walk.nodes(self.most_terms())

    def most_terms(self) -> Expr:
        """A bound on the terms that one element gets. It lies in no more windows than one has taps."""
        terms, indices = _ONCE, self.store.target.indices
        if any(op.name == "broadcast_source" for op in walk.find(indices, Op)):  # which spreads them evenly
            terms = a.apply("div", terms, a.cast(a.product(self.store.target.shape), Type.DOUBLE))
        borders = [op for op in walk.find(indices, Op) if op.name in ("min", "max", "mod")]
        for loop in self.carriers:
            # A whole axis may be clamped to one element, and is too seldom short to be worth the question.
            most = UNBOUNDED if walk.mentions(borders, [loop.var]) else self._length(loop.range)
            for stride, taps in self._windows(loop):
                width = reduce(a.mul, map(self._length, taps), _ONCE)
                most = a.select(a.apply("eq", stride, a.ZERO), most, a.apply("min", most, width))
            terms = a.mul(terms, most)
        return terms

    def _length(self, span: Range) -> Expr:
        varying = walk.varying(self.path)
        known = [part for part in (span.count, span.limit) if part and walk.is_invariant(part, varying)]
        return a.cast(known[0], Type.DOUBLE) if known else UNBOUNDED

    def _windows(self, loop: For) -> list[tuple[Expr, list[Range]]]:
        """The stride and the taps of each subscript that is a window which the loop moves evenly."""
        inside = self.path[self.path.index(loop) + 1 :]
        spans = {stmt.value: stmt.range for stmt in inside if isinstance(stmt, Assume)}
        spans |= {var: span for stmt in inside for var, span in stmt.ranges()}
        found = []
        for index in self.store.target.indices:
            taps = {tap: spans[tap] for tap in walk.find(index, Var) if tap in spans and tap != loop.var}
            start = walk.substitute(index, {tap: span.start for tap, span in taps.items()})
            stride = slope(start, loop.var) or a.ZERO
            is_affine = all(slope(index, var) for var in (*taps, loop.var))
            is_even = walk.is_invariant(
                (stride, [span.step for span in taps.values()]), walk.varying(self.path)
            )
            if (
                stride != a.ZERO
                and is_affine
                and is_even
                and walk.is_invariant(start, walk.varying(loop.body))
            ):
                found.append((stride, list(taps.values())))
        return found


def additions(block: Block, buffer: Buffer, path: Block = ()) -> Iterator[Addition]:
    for place, stmt in enumerate(block):
        here = (*path, *(before for before in block[:place] if isinstance(before, Assume)))
        if isinstance(stmt, Store) and stmt.adds and buffer in stmt.writes():
            yield Addition(stmt, here)
        for body in walk.blocks(stmt) if walk.accesses(stmt, buffer) else ():
            yield from additions(body, buffer, (*here, stmt))
