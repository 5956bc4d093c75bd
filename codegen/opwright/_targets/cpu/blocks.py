"""Lets threads share a sum across iterations, such as the gradient of a weight.

The iterations are cut into blocks, each with totals of its own, which are then added up in order. The blocks
follow from the sizes alone, so the bits do not depend on the number of threads.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..._analysis.dependence import conflict, is_independent, is_only_added_to, only_fold, shared_writes
from ..._analysis.facts import Facts
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Block,
    Buffer,
    Declare,
    Expr,
    Field,
    For,
    Let,
    Load,
    Range,
    Stmt,
    Store,
    Var,
)
from ..._ir.types import Type
from ..._transforms import Context, map_nests
from .nodes import MOST_LANES, Slide, Tasks
from .threads import chain

_MOST_BLOCKS = 16


def split_sums(block: Block, context: Context) -> Block:
    sizes: dict[Buffer, Expr] = {each: Field.of(each.name, "size") for each in context.outputs}
    sizes |= {made.buffer: made.size for made in block if isinstance(made, Allocate)}
    return map_nests(block, context.facts, lambda x, facts: _split(x, facts, sizes, context.names) or (x,))


def _split(nest: For, facts: Facts, sizes: dict[Buffer, Expr], names: walk.Names) -> Block | None:
    totals = walk.changed((nest,))
    loops = [loop for loop in chain(nest) if walk.contains(loop.body, For)]
    if walk.contains(nest, Slide) or not all(only_fold(var, (nest,)) == "add" for var in totals):
        return None
    if not all(conflict(loop, (nest,), facts) for loop in loops) or any(
        x.range.limit for x in walk.find(nest, For)
    ):
        return None
    for loop in reversed(loops):
        is_plain = loop.range == a.upto(loop.range.count) and walk.is_invariant(
            loop.range, walk.varying((nest,))
        )
        if not is_plain or not set(walk.changed(loop.body)) <= set(totals):
            continue
        sums = [x for x in shared_writes((nest,)) if not is_independent(loop.var, (nest,), x, facts)]
        if all(x in sizes and _is_dense_sum(x, loop, nest, facts) for x in sums):
            return _Blocks(nest, loop, names).split(totals, {x: sizes[x] for x in sums})
    return None


def _is_dense_sum(buffer: Buffer, loop: For, nest: For, facts: Facts) -> bool:
    """Whether each iteration adds to all of the array. A copy for a scatter could cost far more than it."""
    others = {x.var for x in walk.find(nest, For) if walk.is_invariant(x.range, walk.varying((nest,)))} - {
        loop.var
    }
    places = walk.accesses(nest, buffer)
    is_dense = walk.is_invariant(tuple(place.indices for place in places), walk.varying((nest,)) - others)
    size = Field.of(buffer.name, "size")
    is_whole = all(facts.proves(a.apply("eq", a.product(place.shape), size)) for place in places)
    return is_dense and is_whole and is_only_added_to((nest,), buffer)


class _Blocks:
    def __init__(self, nest: For, loop: For, names: walk.Names) -> None:
        self.nest, self.loop, self.names = nest, loop, names
        self.block, self.count, self.length = (
            self.names.var(f"{loop.var.name}_{x}") for x in ("block", "blocks", "each")
        )

    def split(self, totals: list[Var], sums: dict[Buffer, Expr]) -> Block:
        loop, block, names = self.loop, self.block, self.names
        last = a.sub(a.apply("max", loop.range.count, a.ONE), a.ONE)
        # A long loop's blocks are whole vectors. A short one's are few, since each has its own totals.
        long = a.size(_MOST_BLOCKS * MOST_LANES)
        vectors = a.mul(a.add(a.apply("floordiv", last, long), a.ONE), a.size(MOST_LANES))
        root = a.cast(a.apply("sqrt", a.cast(last, Type.DOUBLE)), Type.SIZE)
        first = a.mul(block, self.length)
        span = Range(first, a.apply("min", self.length, a.sub(loop.range.count, first)), a.ONE)
        body = walk.transform((self.nest,), lambda x: (replace(x, range=span),) if x is loop else None)
        before: list[Stmt] = [
            Let(self.length, a.apply("max", a.select(a.apply("lt", last, long), root, vectors), a.ONE)),
            Let(self.count, a.add(a.apply("floordiv", last, self.length), a.ONE)),
        ]
        after: list[Stmt] = []
        for total in totals:
            own = names.var(total.name, total.type)
            part = Load(Buffer.of(names.fresh(f"{total.name}_parts"), total.type), (self.count,), (block,))
            before.append(Allocate(part.buffer, self.count))
            body = Declare(own, a.zero(own.type)), *walk.substitute(body, {total: own}), Store(part, own)
            after.append(self._each_block((Accumulate(total, "add", part),)))
        for buffer, size in sums.items():
            parts = Buffer.of(names.fresh(f"{buffer.name}_parts"), buffer.type)
            before.append(Allocate(parts, a.mul(self.count, size)))
            body = walk.redirect(body, buffer, partial(self._in_part, parts))
            index, whole = names.var("index"), names.var("total", buffer.type)
            adds = self._each_block(
                (Accumulate(whole, "add", Load(parts, (self.count, size), (block, index))),)
            )
            store = Store(Load(buffer, (size,), (index,)), whole, adds=True)
            after.append(For(index, a.upto(size), (Declare(whole, a.zero(whole.type)), adds, store)))
        return *before, Tasks(block, a.upto(self.count), body, loop.position), *after

    def _each_block(self, body: Block) -> For:
        return For(self.block, a.upto(self.count), body)

    def _in_part(self, parts: Buffer, element: Load) -> Load:
        return Load(parts, (self.count, *element.shape), (self.block, *element.indices))
