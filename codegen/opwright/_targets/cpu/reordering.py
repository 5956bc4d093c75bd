"""Permutations of the loops of a perfect nest, for the sake of the registers and the cache."""

from __future__ import annotations

from dataclasses import replace

from ..._analysis.dependence import conflict, from_data, is_only_added_to, is_sweep, rows_added_to
from ..._analysis.facts import Facts
from ..._analysis.lengths import taps
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Block, Check, For, If, Let, Load, Stmt, Store
from ..._ir.program import Note
from ..._transforms import Context, map_nests
from ..._transforms.hoisting import looked_up_first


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


def lift_lookups(block: Block, context: Context) -> Block:
    """One that scatters to the rows that it looks up, as a gradient does, goes outside that loop."""

    def lifted(row: Stmt) -> Block | None:
        if not isinstance(row, For) or walk.depth(row) != 2 or not _scatters_rows(row):
            return None
        tidy = looked_up_first(row) or (row,)
        new = walk.transform(tidy, lambda x: _swapped(x) if isinstance(x, For) and x.var == row.var else None)
        if new == tidy:
            return None
        text = f"the loop over `{row.var.name}` runs inside the one that looks up its rows"
        context.notes.append(Note("reordered", text, row.position))
        return new

    return walk.transform(block, lifted)


def _scatters_rows(row: For) -> bool:
    looked_up = {var for loop in walk.find(row.body, For) for var in from_data(loop.body)}
    return walk.mentions(rows_added_to(row), looked_up) and not walk.mentions(
        walk.find(row, Check), [row.var]
    )


def _swapped(row: For) -> Block | None:
    """What the row's own body works out goes innermost, and so does its test for a gradient of zero."""
    *lets, last = row.body
    guard = last if isinstance(last, If) and not last.otherwise else If(a.TRUE, (last,))
    match guard.then:
        case (For() as loop,) if walk.is_invariant(loop.range, walk.varying((row,))):
            is_plain = all(isinstance(stmt, Let | Check) or stmt.adds for stmt in loop.body)
            if is_plain and all(isinstance(stmt, Let) for stmt in lets) and _only_adds(row):
                body = loop.body if guard.condition == a.TRUE else (replace(guard, then=loop.body),)
                return (walk.nested([loop, row], (*lets, *body)),)
    return None


def _only_adds(loop: For) -> bool:
    return all(is_only_added_to((loop,), buffer) for buffer in walk.written((loop,)))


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
