"""Turns an array so that its channels come last, where a nest samples all of them at places that data picks.

One place's channels are then a row, so a vector takes the place of a gather or a scatter. The nest works on a
turned copy, in the calls where it comes to the array often enough to repay that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce

from ..._analysis.dependence import (
    covers,
    from_data,
    is_independent,
    is_only_added_to,
    is_plain,
    shared_writes,
)
from ..._analysis.facts import Facts
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Allocate, Block, Buffer, Expr, Field, For, If, Load, Stmt, Store
from ..._ir.program import Note
from ..._ir.types import Type
from ..._transforms import Context, map_nests
from .vectors.varying import Varying

# The fewest channels that are worth it, and how often the nest must come to each element.
_CHANNELS, _VISITS = a.size(8), 3
# How often a loop runs whose length is not known ahead of the nest.
_GUESS = a.size(2)


def turn_channels(block: Block, context: Context) -> Block:
    def versions(nest: For, facts: Facts) -> Block:
        if not from_data((nest,)) or walk.exit_test(nest):
            return (nest,)
        starts = [output for _, output in context.in_place]
        own = (x for x in context.outputs if len(walk.accesses(nest, x)) == len(walk.accesses(block, x)))
        return (_Nest(nest, facts, [x for x in own if x not in starts]).versions(context),)

    return map_nests(block, context.facts, versions)


@dataclass(frozen=True)
class _Array:
    """Its channels are on `axis`. A copy holds all of it, or if it `has_planes` the nest's present plane."""

    uses: list[Load]
    axis: int
    has_planes: bool

    @property
    def buffer(self) -> Buffer:
        return self.uses[0].buffer

    @property
    def channels(self) -> set[Expr]:
        return {use.indices[self.axis] for use in self.uses}

    def turned(self, copy: Buffer, element: Load) -> Load:
        shape, indices = (
            (*parts[self.has_planes : self.axis], *parts[self.axis + 1 :], parts[self.axis])
            for parts in (element.shape, element.indices)
        )
        return Load(copy, shape, indices)


class _Nest:
    """`zeros` are the arrays that hold nothing before it."""

    def __init__(self, nest: For, facts: Facts, zeros: list[Buffer]) -> None:
        self.nest, self.facts, self.zeros = nest, facts, zeros
        self.varying, self.written = walk.varying((nest,)), walk.written((nest,))

    def versions(self, context: Context) -> Stmt:
        """The arrays of which the loop over channels would walk down a column are turned too."""
        nest, looked_up = self.nest, from_data((self.nest,))
        buffers = dict.fromkeys(x.buffer for x in walk.find(nest, Load) if len(x.shape) > 1)

        def arrays(is_channel: Callable[[Load, int], bool]) -> list[_Array]:
            return [array for buffer in buffers if (array := self._array(buffer, is_channel))]

        sampled = arrays(lambda use, _: walk.mentions(use.indices[-1], looked_up))
        if not sampled:
            return nest
        channels = {channel for array in sampled for channel in array.channels}
        new = self._with_channels_inside(sampled[0]) if len(channels) == 1 else nest
        inner = walk.declared(tuple(loop for loop in walk.find(new, For) if loop.var in channels))
        swept = arrays(
            lambda use, axis: use.indices[axis] in channels and not walk.mentions(use.indices[-1], inner)
        )
        swept = [array for array in swept if array not in sampled]
        block: Block = (new,)
        for array in sorted((*sampled, *swept), key=lambda array: not array.has_planes):
            text = f"`{array.buffer.name}`, to have its channels last, at the sizes where that pays"
            context.notes.append(Note("transposed", text, nest.position))
            turn = partial(self._with_copy, array, context.names)
            block = (walk.map_blocks(block[0], turn),) if array.has_planes else turn(block)
        tests = (*(self._pays(x, _VISITS) for x in sampled), *(self._pays(x, 1) for x in swept))
        return If(
            a.both(*dict.fromkeys(part for test in tests for part in a.conjuncts(test))), block, (nest,)
        )

    def _array(self, buffer: Buffer, is_channel: Callable[[Load, int], bool]) -> _Array | None:
        """It must be only read, only added to, or only stored in."""
        nest, uses = self.nest, walk.accesses(self.nest, buffer)
        shape, is_read = uses[0].shape, any(load.buffer == buffer for load in walk.loads((nest,)))
        is_simple = (
            buffer not in self.written
            or is_only_added_to((nest,), buffer)
            or (buffer in self.zeros and not is_read)
        )
        is_alike = all(use.shape == shape for use in uses) and walk.is_invariant(shape, self.varying)
        if not (is_simple and is_alike and buffer.type.is_float) or buffer in walk.allocated((nest,)):
            return None

        def has_channels(use: Load, axis: int) -> bool:
            loops = (
                x for x in self._around(use) if x.var == use.indices[axis] and covers(x.range, shape[axis])
            )
            return is_channel(use, axis) and any(
                not Varying(x).varies((*use.indices[:axis], *use.indices[axis + 1 :])) for x in loops
            )

        has_planes = all(use.indices[0] == nest.var for use in uses) and covers(nest.range, shape[0])
        axes = [
            x
            for x in range(len(shape) - 1)
            if a.as_int(shape[x]) is None and all(has_channels(use, x) for use in uses)
        ]
        if not axes or not self.facts.proves(a.apply("le", a.product(shape), Field.of(buffer.name, "size"))):
            return None
        return _Array(uses, axes[-1], has_planes and axes[-1] > 0)

    def _around(self, use: Load) -> Iterator[For]:
        return (loop for loop in walk.find(self.nest, For) if any(x is use for x in walk.find(loop, Load)))

    def _with_channels_inside(self, array: _Array) -> For:
        """Each place is then worked out once, and a scatter adds whole rows, which a census can count."""
        nest, loops = self.nest, walk.perfect_nest(self.nest)
        channels = [loop for loop in loops if loop.var in array.channels]
        is_box = walk.is_invariant([loop.range for loop in loops], self.varying)
        if not channels or not is_box or walk.changed((nest,)) or not is_plain(loops[-1].body):
            return nest
        free = partial(is_independent, channels[0].var, (nest,), facts=self.facts, sums_commute=True)
        others = [loop for loop in loops if loop not in channels]
        return (
            walk.nested([*others, *channels], loops[-1].body)
            if all(map(free, shared_writes((nest,))))
            else nest
        )

    def _pays(self, array: _Array, visits: int) -> Expr:
        first = array.uses[0]
        counts = (x.range.count for x in self._around(first))
        known = (count if walk.is_invariant(count, self.varying) else _GUESS for count in counts)
        made, needed = (
            reduce(a.mul, (a.cast(factor, Type.DOUBLE) for factor in factors))
            for factors in ((a.size(len(set(array.uses))), *known), (a.size(visits), *first.shape))
        )
        return a.both(a.apply("le", _CHANNELS, first.shape[array.axis]), a.apply("le", needed, made))

    def _with_copy(self, array: _Array, names: walk.Names, block: Block) -> Block:
        buffer, shape, axis = array.buffer, array.uses[0].shape, array.axis
        turned = partial(array.turned, Buffer.of(names.fresh(f"{buffer.name}_turned"), buffer.type))
        flat = (*shape[: axis + 1], a.product(shape[axis + 1 :]))
        loops = [For(names.var("index"), a.upto(length), ()) for length in flat[array.has_planes :]]
        element = Load(buffer, flat, (*[self.nest.var] * array.has_planes, *(loop.var for loop in loops)))
        made = Allocate(turned(element).buffer, a.product(flat[array.has_planes :]))
        work = walk.redirect(block, buffer, turned)
        if buffer not in self.written:
            return made, walk.nested(loops, (Store(turned(element), element),)), *work
        return made, *work, walk.nested(loops, (Store(element, turned(element), buffer not in self.zeros),))
