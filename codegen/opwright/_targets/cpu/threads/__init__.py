"""Threading: cuts the loops of a nest into tiles, each of which is a task."""

from __future__ import annotations

from functools import partial

from ...._analysis.facts import Facts
from ...._ir import walk
from ...._ir.nodes import Block, For, If, Item, Stmt
from ...._transforms import Context, map_nests
from ..nodes import Parallel, Slide, Unrolled
from .sums import conditions_of_arrays
from .tiles import Batch, Nest
from .work import degree

# A nest inside a loop is worth a call of the pool if its time is a product of this many lengths.
_LEAST_DEGREE = 3


def parallelise(block: Block, context: Context) -> Block:
    arrays = conditions_of_arrays(block)

    def tiled(nest: For, facts: Facts) -> Block:
        return Nest(nest, facts, arrays, context).threaded() or (nest,)

    def threaded(nest: For, facts: Facts) -> Block:
        """The items of a list may differ widely in size, so the threads share each one if they can."""
        if walk.contains(nest, Item):
            each = facts.map_blocks(nest, partial(map_nests, change=tiled))
            if walk.contains(each, Parallel):
                return (each,)
        return tiled(nest, facts)

    return map_nests(block, context.facts, threaded)


def parallelise_inside(block: Block, context: Context) -> Block:
    """Threads the large nests inside a loop that has no threads, or may have one iteration, as a batch may.

    It follows `tabulate`, which could take no table out of a task.
    """
    arrays = conditions_of_arrays(block)

    def inside(loop: For, facts: Facts, batch: Batch | None) -> For:
        def tiled(nest: For, known: Facts) -> Block:
            own = Nest(nest, known, arrays, context, is_inner=True, batch=batch)
            return (degree(nest) >= _LEAST_DEGREE and own.threaded()) or (inside(nest, known, batch),)

        if loop.vector or isinstance(loop, Unrolled) or degree(loop) <= _LEAST_DEGREE:
            return loop
        return facts.map_blocks(loop, partial(map_nests, change=tiled))

    def visit(stmt: Stmt, facts: Facts, tasks: Parallel | None) -> Stmt:
        match stmt:
            case If() | Parallel(tiles=(_,)):
                around = stmt if isinstance(stmt, Parallel) else tasks
                return facts.map_blocks(stmt, partial(each, tasks=around))
            case For() if not tasks and not walk.contains(stmt, Parallel, Slide):
                return inside(stmt, facts, None)
            case For(var, span) if tasks and span.count == tasks.tiles[0].count:
                return inside(stmt, facts, Batch(var, tasks.tiles[0].extent))
        return stmt

    def each(block: Block, facts: Facts, tasks: Parallel | None) -> Block:
        return tuple(visit(stmt, known, tasks) for stmt, known in facts.through(block))

    return each(block, context.facts, None)
