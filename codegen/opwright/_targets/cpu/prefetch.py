"""Fetches ahead where the hardware cannot guess: rows that are looked up, and the next part of a scatter."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._analysis.dependence import from_data
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.lanes import even_lanes
from ..._ir.nodes import Block, Const, Fill, For, If, Let, Load, Op, Range, Stmt, Store, Var
from ..._ir.polynomial import offset, slope
from ..._ir.types import Type
from ..._transforms import Context
from .nodes import Prefetch, PrefetchRow, VectorLoop

_ROWS_AHEAD, _STRIPS_AHEAD = a.size(12), a.size(2)


def prefetch(block: Block, context: Context) -> Block:
    return walk.transform(
        block, lambda stmt: (_next_sweep(_next_rows(_ahead(stmt))),) if isinstance(stmt, For) else None
    )


def prefetch_rows(block: Block, context: Context) -> Block:
    """Where a loop takes its rows in the order of an index array, it fetches one that comes later."""
    return _with_hints(block, ())


def _with_hints(block: Block, loops: tuple[For, ...]) -> Block:
    lane = next((loop.var for loop in loops if loop.vector), None)
    result: list[Stmt] = []
    for place, stmt in enumerate(block):
        inside = (*loops, stmt) if isinstance(stmt, For) else loops
        if isinstance(stmt, For) and stmt.vector and loops:
            result += _searched_rows(stmt, loops[-1])
        result.append(walk.map_blocks(stmt, partial(_with_hints, loops=inside)))
        match stmt:
            case Let(index, Load() as lookup) if loops and not loops[-1].vector and index.type is Type.SIZE:
                if lookup.indices[-1:] == (loops[-1].var,) and not (lane and walk.mentions(lookup, [lane])):
                    rest = block[place + 1 :]
                    hints = _parts(rest, index, lane) if lane else _rows(rest, index)
                    result += walk.substitute(tuple(dict.fromkeys(hints)), {index: _later(lookup)})
    return tuple(result)


def _searched_rows(loop: For, outer: For) -> Iterator[Prefetch]:
    """Where the lanes look up their places in a row, the next turn's row is fetched, unless it comes next."""
    looked_up, own = from_data(loop.body).union(walk.assigned(loop.body)), walk.varying((loop,))
    for load in dict.fromkeys(walk.find(loop.body, Load)):
        is_picked = load.indices[-1:] and load.indices[-1] in looked_up and outer.var in load.indices[:-2]
        if (
            is_picked
            and load.buffer.dtype != "index"
            and walk.is_invariant((load.shape, load.indices[:-1]), own)
        ):
            later = walk.substitute(load.indices[:-1], {outer.var: a.add(outer.var, outer.range.step)})
            yield PrefetchRow(replace(load, indices=(*later, a.ZERO)), load.shape[-1])


def _later(lookup: Load) -> Load:
    size = a.product(lookup.shape)
    return Load(
        lookup.buffer, (size,), (a.apply("min", a.add(offset(lookup), _ROWS_AHEAD), a.sub(size, a.ONE)),)
    )


def _picked(block: Block, index: Var, column: Var, own: set[Var]) -> Iterator[Load]:
    """The elements in that column of the rows that the index picks."""
    for load in walk.find(block, Load):
        is_picked = load.indices[-1:] == (column,) and index in load.indices and load.buffer.dtype != "index"
        if is_picked and walk.is_invariant((load.shape, load.indices[:-1]), own):
            yield load


def _parts(block: Block, index: Var, lane: Var) -> Iterator[Prefetch]:
    """Inside a vector loop, each vector fetches its own part of the row."""
    return (PrefetchRow(load, a.ONE) for load in _picked(block, index, lane, walk.declared(block)))


def _rows(block: Block, index: Var) -> Iterator[Prefetch]:
    return (
        PrefetchRow(replace(load, indices=(*load.indices[:-1], a.ZERO)), load.shape[-1])
        for loop in walk.find(block, For)
        for load in _picked(loop.body if loop.vector else (), index, loop.var, walk.declared(block))
        if load.buffer not in walk.allocated(block) and not _is_twin(load, loop)
    )


def _is_twin(load: Load, loop: For) -> bool:
    """Whether it is a float64 that only some rows add to, in place of another element."""
    sides = (branch.then for branch in walk.find(loop.body, If) if branch.otherwise)
    return load.type is Type.FLOAT64 and any(walk.accesses(side, load.buffer) for side in sides)


def _next_rows(loop: For) -> For:
    """A loop that takes only a strip of each row fetches that of a later row."""
    match loop.body:
        case (*lets, VectorLoop(range=Range(count=Op("min", (Const(), _)))) as strip):
            elements = (even_lanes(x) for x in dict.fromkeys(walk.find(strip, Load)) if x.mask)
            rows = [
                x
                for x, step in elements
                if step == a.ONE and walk.is_invariant(x.indices, walk.varying(strip.body))
            ]
            pitches = ((x, slope(offset(x), loop.var) or a.ZERO) for x in rows if x.buffer.dtype != "index")
            ahead = a.mul(_STRIPS_AHEAD, loop.range.step)
            hints = (Prefetch(x, a.mul(ahead, pitch)) for x, pitch in pitches if pitch != a.ZERO)
            body = (stmt for stmt in strip.body if not isinstance(stmt, Prefetch))
            return replace(loop, body=(*lets, replace(strip, body=(*hints, *body))))
    return loop


def _next_sweep(loop: For) -> For:
    """Of the loops that go over one row after another, the busiest fetches the next rows."""
    sweeps = [x for stmt in loop.body for x in _unconditional(stmt) if isinstance(x, VectorLoop)]
    if len(sweeps) < 2 or walk.contains(tuple(sweeps), For):
        return loop
    busiest = max(sweeps, key=lambda sweep: len(walk.find(sweep, Op)))
    rows = (
        walk.substitute(first, {sweep.var: busiest.var})
        for sweep in sweeps
        for first, step in (even_lanes(x) for x in walk.find(sweep.body, Load) if x.mask)
        if sweep.range == busiest.range and step == a.ONE and first.buffer.dtype == "element"
    )
    known = (
        row
        for row in dict.fromkeys(rows)
        if walk.is_invariant(row.indices, walk.varying(loop.body) - {busiest.var})
    )
    pitches = ((row, slope(offset(row), loop.var) or a.ZERO) for row in known)
    hints = tuple(Prefetch(row, a.mul(pitch, loop.range.step)) for row, pitch in pitches if pitch != a.ZERO)
    fetching = replace(busiest, body=(*hints, *busiest.body))
    return replace(
        loop, body=walk.transform(loop.body, lambda stmt: (fetching,) if stmt is busiest else None)
    )


def _unconditional(stmt: Stmt) -> Block:
    return (*stmt.then, *stmt.otherwise) if isinstance(stmt, If) else (stmt,)


def _ahead(loop: For) -> For:
    own = [part for stmt in loop.body for part in (stmt.then if isinstance(stmt, If) else (stmt,))]
    varying = walk.varying((loop,))
    parts = {
        stmt.first.buffer: stmt.count
        for stmt in own
        if isinstance(stmt, Fill) and not walk.mentions(stmt.count, varying)
    }
    if not parts:
        return loop
    looked_up = from_data(loop.body)

    def marked(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Store) or stmt.target.buffer.dtype != "element" or stmt.target.mask:
            return None
        scatters = stmt.target.buffer in parts and not walk.is_invariant(stmt.target.indices, looked_up)
        return (stmt, Prefetch(stmt.target, parts[stmt.target.buffer])) if scatters else None

    return replace(loop, body=walk.transform(loop.body, marked))
