"""Gives an output that a last sweep overwrites, as with `out[i] /= total`, a draft for its earlier values.

That sweep then overwrites nothing, so it needs no tape, and its gradient reads the seed where it lies.
"""

from __future__ import annotations

from dataclasses import replace

from .._analysis.dependence import covers
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, Expr, For, Stmt, Store
from . import memory


def with_draft(block: Block, output: Buffer, facts: Facts, names: walk.Names) -> Block:
    """The output is allocated in the block, as a scratch array is."""
    made = next((x for x in block if isinstance(x, Allocate) and x.buffer == output), None)
    if not (made and output.is_exact) or memory.is_written_once(block, output):
        return block
    draft = Buffer.of(names.fresh(f"{output.name}_draft"), output.type)

    def finished(block: Block, facts: Facts, counters: frozenset[Expr]) -> Block | None:
        """The draft's last store goes to the output, if it comes to every element once."""
        users = [pair for pair in facts.through(block) if walk.accesses(pair[0], draft)]
        last, known = users[-1]
        new: Stmt | None = None
        match last:
            case Store(target, value, False) if target.buffer == draft and set(target.indices) == counters:
                is_whole = known.proves(a.apply("eq", a.product(target.shape), made.size))
                if is_whole and len(target.indices) == len(counters):
                    new = Store(replace(target, buffer=output), value)
            case For(var, _, body) if _sweeps_an_axis(last, draft):
                inner = finished(body, known.within(last)[0], counters | {var})
                new = replace(last, body=inner) if inner else None
        place = max(place for place, stmt in enumerate(block) if stmt is last)
        return (*block[:place], new, *block[place + 1 :]) if new else None

    drafted = finished(walk.with_arrays(block, {output: draft}), facts, frozenset())
    if drafted is None:
        return block
    place = block.index(made)
    return *drafted[:place], made, *drafted[place:]


def _sweeps_an_axis(loop: For, buffer: Buffer) -> bool:
    """Whether each place along some axis is used by one iteration, and by no other."""
    uses = walk.accesses(loop, buffer)
    shape = uses[0].shape
    axes = (axis for axis, length in enumerate(shape) if covers(loop.range, length))
    is_alike = all(use.shape == shape for use in uses)
    return is_alike and any(all(use.indices[axis] == loop.var for use in uses) for axis in axes)
