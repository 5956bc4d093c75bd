"""Gives a nest that samples an array, at places which data picks, a copy with its axes in a better order.

Channels that are all taken at each place go last, so that a vector takes the place of a gather or a scatter.
Heads that each have places of their own go first, and are copied one at a time, to stay in the cache.
The copy is made in the calls where the nest comes to the array often enough to repay it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import takewhile

from ..._analysis.dependence import (
    covers,
    from_data,
    is_independent,
    is_only_added_to,
    is_plain,
    shared_writes,
)
from ..._analysis.facts import Facts
from ..._analysis.lengths import bound_on
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Allocate, Block, Buffer, Expr, Field, For, If, Load, Stmt, Store
from ..._ir.program import Note
from ..._ir.types import Type
from ..._transforms import Context, map_nests
from .vectors.varying import Varying

# The shortest last axis that is worth a copy, and how often the nest must come to each element. An array of
# points needs more visits, since one lookup serves all of a point.
_SHORTEST, _VISITS = 8, 3
# How often a loop runs whose length is not known ahead of the nest.
_GUESS = a.size(2)


def turn_arrays(block: Block, context: Context) -> Block:
    def versions(nest: For, facts: Facts) -> Block:
        if not from_data((nest,)) or walk.exit_test(nest):
            return (nest,)
        starts = [output for _, output in context.in_place]
        own = (x for x in context.outputs if len(walk.accesses(nest, x)) == len(walk.accesses(block, x)))
        each = _Nest(nest, facts, context, [output for output in own if output not in starts])
        return (each.by_channels() or each.by_heads() or nest,)

    return map_nests(block, context.facts, versions)


def _point(element: Load) -> list[int]:
    """The lengths of the last axes that are too short for a vector, such as a point's three coordinates."""
    lengths = (a.as_int(length) or _SHORTEST for length in reversed(element.shape))
    return list(takewhile(lambda length: length < _SHORTEST, lengths))


def _along_row(element: Load) -> tuple[Expr, ...]:
    """Its last subscript, ahead of those axes."""
    return element.indices[: len(element.indices) - len(_point(element))][-1:]


@dataclass(frozen=True)
class _Copy:
    """It holds the `axes` of an array, in that order. The nest's outermost loops pick the others."""

    uses: list[Load]
    axes: tuple[int, ...]
    visits: int = _VISITS

    @property
    def depth(self) -> int:
        return len(self.uses[0].shape) - len(self.axes)

    def place(self, buffer: Buffer, element: Load) -> Load:
        shape, indices = (tuple(parts[x] for x in self.axes) for parts in (element.shape, element.indices))
        return Load(buffer, shape, indices)


class _Nest:
    """`zeros` are the arrays that hold nothing before it."""

    def __init__(self, nest: For, facts: Facts, context: Context, zeros: list[Buffer]) -> None:
        self.nest, self.facts, self.context, self.zeros = nest, facts, context, zeros
        self.varying, self.written = walk.varying((nest,)), walk.written((nest,))
        self.loops, self.looked_up = walk.perfect_nest(nest), from_data((nest,))

    def by_channels(self) -> Stmt | None:
        """The arrays of which the loop over channels would walk down a column are turned too."""

        def copies(is_wanted: Callable[[Load, For], bool], visits: int) -> Iterator[_Copy]:
            def is_channel(use: Load, axis: int, loop: For) -> bool:
                others = (*use.indices[:axis], *use.indices[axis + 1 :])
                return is_wanted(use, loop) and not Varying(loop).varies(others)

            for uses, axis in self._axes(is_channel):
                rest = (x for x in range(axis and self._has_planes(uses), len(uses[0].shape)) if x != axis)
                yield _Copy(uses, (*rest, axis), visits * math.prod(_point(uses[0])))

        sampled = list(copies(lambda use, _: walk.mentions(_along_row(use), self.looked_up), _VISITS))
        channels = {use.indices[copy.axes[-1]] for copy in sampled for use in copy.uses}
        if not channels:
            return None
        order = sorted(self.loops, key=lambda loop: len(channels) == 1 and loop.var in channels)
        nest = self._reordered(order) or self.nest
        inner = self.looked_up | walk.declared(tuple(x for x in walk.find(nest, For) if x.var in channels))
        swept = copies(lambda use, x: x.var in channels and not walk.mentions(_along_row(use), inner), 1)
        return self._versions(nest, [*sampled, *swept], "with its channels last")

    def by_heads(self) -> Stmt | None:
        def is_head(use: Load, axis: int, loop: For) -> bool:
            places = [index for index in use.indices[:axis] if walk.mentions(index, self.looked_up)]
            return loop in self.loops[1:] and Varying(loop).varies(places)

        found = list(self._axes(is_head))
        heads = {use.indices[axis] for uses, axis in found for use in uses}
        if len(heads) != 1:
            return None
        first = int(all(self._has_planes(uses) for uses, _ in found))
        order = [*self.loops[:first], *sorted(self.loops[first:], key=lambda loop: loop.var not in heads)]
        copies = [_Copy(x, tuple(k for k in range(first, len(x[0].shape)) if k != axis)) for x, axis in found]
        nest = self._reordered(order)
        return nest and self._versions(nest, copies, "a head at a time")

    def _axes(self, is_wanted: Callable[[Load, int, For], bool]) -> Iterator[tuple[list[Load], int]]:
        """The uses of each array that can be copied, and an axis before the last that such a loop covers."""

        def is_covered(use: Load, axis: int) -> bool:
            loops = (x for x in self._around(use) if x.var == use.indices[axis])
            return any(covers(x.range, use.shape[axis]) and is_wanted(use, axis, x) for x in loops)

        for buffer in dict.fromkeys(load.buffer for load in walk.find(self.nest, Load)):
            uses = walk.accesses(self.nest, buffer)
            long = [axis for axis, length in enumerate(uses[0].shape[:-1]) if a.as_int(length) is None]
            is_alike = all(use.shape == uses[0].shape for use in uses)
            axes = [axis for axis in long if is_alike and all(is_covered(use, axis) for use in uses)]
            if axes and self._can_copy(buffer, uses[0].shape):
                yield uses, axes[-1]

    def _can_copy(self, buffer: Buffer, shape: tuple[Expr, ...]) -> bool:
        """The nest must only read it, only add to it, or be the first to store in it."""
        nest = (self.nest,)
        is_filled = buffer in self.zeros and all(load.buffer != buffer for load in walk.loads(nest))
        return (
            (buffer not in self.written or is_only_added_to(nest, buffer) or is_filled)
            and buffer.type.is_float
            and buffer not in walk.allocated(nest)
            and walk.is_invariant(shape, self.varying)
            and self.facts.proves(a.apply("le", a.product(shape), Field.of(buffer.name, "size")))
        )

    def _has_planes(self, uses: list[Load]) -> bool:
        return all(use.indices[0] == self.nest.var and covers(self.nest.range, use.shape[0]) for use in uses)

    def _around(self, use: Load) -> Iterator[For]:
        return (loop for loop in walk.find(self.nest, For) if any(x is use for x in walk.find(loop, Load)))

    def _reordered(self, loops: list[For]) -> For | None:
        """The nest with its loops in that order, if the iterations of all that move are independent."""
        nest, body = (self.nest,), self.loops[-1].body
        moved = [loop.var for loop, old in zip(loops, self.loops, strict=True) if loop is not old]
        is_box = walk.is_invariant([loop.range for loop in loops], self.varying)
        is_free = (
            is_independent(x, nest, y, self.facts, sums_commute=True)
            for x in moved
            for y in shared_writes(nest)
        )
        is_legal = is_box and not walk.changed(body) and is_plain(body) and all(is_free)
        return walk.nested(loops, body) if is_legal or not moved else None

    def _versions(self, nest: For, copies: list[_Copy], how: str) -> If:
        def inside(block: Block, copy: _Copy, depth: int) -> Block:
            if depth == 0:
                return self._with_copy(copy, block)
            return (walk.map_blocks(block[0], partial(inside, copy=copy, depth=depth - 1)),)

        block: Block = (nest,)
        for copy in sorted(copies, key=lambda copy: -copy.depth):
            text = f"`{copy.uses[0].buffer.name}` is copied, {how}, at the sizes where that pays"
            self.context.notes.append(Note("transposed", text, nest.position))
            block = inside(block, copy, copy.depth)
        return If(a.both(*dict.fromkeys(x for copy in copies for x in self._pays(copy))), block, (self.nest,))

    def _pays(self, copy: _Copy) -> tuple[Expr, Expr]:
        first = copy.uses[0]
        fixed = walk.variables(self.nest) - self.varying
        known = (bound_on(loop.range.count, fixed) or _GUESS for loop in self._around(first))
        made, needed = (
            reduce(a.mul, (a.cast(factor, Type.DOUBLE) for factor in factors))
            for factors in ((a.size(len(set(copy.uses))), *known), (a.size(copy.visits), *first.shape))
        )
        return a.apply("le", a.size(_SHORTEST), first.shape[copy.axes[-1]]), a.apply("le", needed, made)

    def _with_copy(self, copy: _Copy, block: Block) -> Block:
        first, names = copy.uses[0], self.context.names
        buffer, axes = first.buffer, sorted(copy.axes)
        place = partial(copy.place, Buffer.of(names.fresh(f"{buffer.name}_turned"), buffer.type))
        loops = {axis: For(names.var("index"), a.upto(first.shape[axis]), ()) for axis in axes}
        indices = (loops[axis].var if axis in loops else index for axis, index in enumerate(first.indices))
        element = Load(buffer, first.shape, tuple(indices))
        made, work = (
            Allocate(place(element).buffer, a.product(place(element).shape)),
            walk.redirect(block, buffer, place),
        )
        if buffer not in self.written:
            return made, walk.nested(list(loops.values()), (Store(place(element), element),)), *work
        store = Store(element, place(element), adds=buffer not in self.zeros)
        return made, *work, walk.nested(list(loops.values()), (store,))
