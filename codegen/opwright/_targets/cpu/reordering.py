"""Permutations of the loops of a perfect nest, for the sake of the registers and the cache."""

from __future__ import annotations

from ..._analysis.dependence import conflict, is_sweep
from ..._analysis.facts import Facts
from ..._analysis.lengths import taps
from ..._ir import walk
from ..._ir.nodes import Block, Check, For, Let, Load, Stmt, Store
from ..._ir.program import Note
from ..._transforms import Context, map_nests


def sink_lookups(block: Block, context: Context) -> Block:
    """A loop that looks up rows and adds them up goes inside the loop along the row, to sum in registers."""

    def swapped(stmt: Stmt) -> Block | None:
        match stmt:
            case For(body=(For(body=(*lookups, Store(adds=True) as store)) as row,)) if lookups:
                if _sums_rows(stmt, row, tuple(lookups), store):
                    text = (
                        f"the sum into `{store.target.buffer.name}`, over `{row.var.name}`, `{stmt.var.name}`"
                    )
                    context.notes.append(Note("reordered", text, stmt.position))
                    return (walk.nested([row, stmt], row.body),)
        return None

    return walk.transform(block, swapped)


def _sums_rows(loop: For, row: For, lookups: Block, store: Store) -> bool:
    varying, target = walk.varying((loop,)), store.target
    return (
        all(isinstance(stmt, Let | Check) for stmt in lookups)
        and walk.contains(lookups, Load)
        and not walk.mentions(lookups, [row.var])
        and target.indices[-1:] == (row.var,)
        and walk.is_invariant((row.range, target.shape, target.indices[:-1]), varying)
        and all(load.buffer != target.buffer for load in walk.loads((loop,)))
    )


def sink_taps(block: Block, context: Context) -> Block:
    """Short loops that shift a subscript go inside the long ones, so that their data stays in cache."""
    return map_nests(block, context.facts, lambda nest, facts: (_with_taps_inside(nest, facts),))


def _with_taps_inside(nest: For, facts: Facts) -> For:
    loops, short = walk.perfect_nest(nest), taps(nest, facts)
    *outer, last = loops
    ordered = sorted(outer, key=lambda loop: loop.var in short)
    if ordered == outer or is_sweep(nest) or walk.contains(nest, Check):
        return nest
    if any(
        conflict(x, (nest,), facts) or not walk.is_invariant(x.range, walk.varying((nest,))) for x in outer
    ):
        return nest
    return walk.nested([*ordered, last], last.body)
