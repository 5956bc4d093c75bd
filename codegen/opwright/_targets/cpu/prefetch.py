"""Fetches what a loop's next turns will touch, where its sweeps are too broken up for the hardware to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..._analysis.dependence import from_data
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.lanes import even_lanes
from ..._ir.nodes import Block, Const, Expr, Fill, For, If, Load, Op, Range, Stmt, Store
from ..._ir.polynomial import offset, slope
from ..._transforms import Context
from .nodes import Prefetch, VectorLoop

_STRIPS_AHEAD = a.size(2)


def prefetch(block: Block, context: Context) -> Block:
    def fetching(stmt: Stmt) -> Block | None:
        return (_next_sweep(_next_rows(_next_part(stmt))),) if isinstance(stmt, For) else None

    return walk.transform(block, fetching)


def _neighbours(loop: VectorLoop) -> Iterator[Load]:
    """The first lane of each vector of neighbouring elements that it touches."""
    lanes = (even_lanes(load) for load in dict.fromkeys(walk.find(loop.body, Load)) if load.mask)
    return (first for first, step in lanes if step == a.ONE)


def _hints(elements: Iterable[Load], loop: For, turns: Expr) -> Block:
    """They fetch what stands for those elements so many turns of the loop later."""
    pitches = ((each, slope(offset(each), loop.var) or a.ZERO) for each in elements)
    steps = a.mul(turns, loop.range.step)
    return tuple(Prefetch(each, a.mul(steps, pitch)) for each, pitch in pitches if pitch != a.ZERO)


def _next_rows(loop: For) -> For:
    """A loop that takes only a strip of each row fetches that of a later row."""
    match loop.body:
        case (*lets, VectorLoop(range=Range(count=Op("min", (Const(), _)))) as strip):
            own = walk.varying(strip.body)
            rows = (x for x in _neighbours(strip) if x.buffer.dtype != "index")
            hints = _hints((x for x in rows if walk.is_invariant(x.indices, own)), loop, _STRIPS_AHEAD)
            body = (stmt for stmt in strip.body if not isinstance(stmt, Prefetch))
            return replace(loop, body=(*lets, replace(strip, body=(*hints, *body))))
    return loop


def _next_sweep(loop: For) -> For:
    """Of the loops that go over one row after another, the busiest fetches the next rows."""
    sweeps = [x for stmt in loop.body for x in _unconditional(stmt) if isinstance(x, VectorLoop)]
    if len(sweeps) < 2 or walk.contains(tuple(sweeps), For):
        return loop
    busiest = max(sweeps, key=lambda sweep: len(walk.find(sweep, Op)))
    own = walk.varying(loop.body) - {busiest.var}
    rows = dict.fromkeys(
        walk.substitute(first, {sweep.var: busiest.var})
        for sweep in sweeps
        for first in _neighbours(sweep)
        if sweep.range == busiest.range and first.buffer.dtype == "element"
    )
    hints = _hints((row for row in rows if walk.is_invariant(row.indices, own)), loop, a.ONE)
    fetching = replace(busiest, body=(*hints, *busiest.body))
    body = walk.transform(loop.body, lambda stmt: (fetching,) if stmt is busiest else None)
    return replace(loop, body=body)


def _unconditional(stmt: Stmt) -> Block:
    return (*stmt.then, *stmt.otherwise) if isinstance(stmt, If) else (stmt,)


def _next_part(loop: For) -> For:
    """A loop that zeroes a part of an output and scatters into it fetches the next part."""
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
