"""Fetches the rows that a loop is about to look up, which the hardware cannot guess."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._analysis.dependence import from_data, is_short, is_sweep
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Block, For, If, Let, Load, Stmt, Var
from ..._ir.polynomial import offset, slope
from ..._ir.types import Type
from ..._transforms import Context
from .nodes import Prefetch, PrefetchRow, lane_count
from .vectors.varying import Varying

_ROWS_AHEAD, _PIECES_AHEAD, _COLUMNS_AHEAD = a.size(32), a.size(2), a.size(32)


def prefetch_rows(block: Block, context: Context) -> Block:
    """Where a loop takes its rows in the order of an index array, it fetches one that comes later."""
    return _with_hints(block, ())


def _with_hints(block: Block, loops: tuple[For, ...]) -> Block:
    lane = next((loop for loop in loops if loop.vector), None)
    result: list[Stmt] = []
    for place, stmt in enumerate(block):
        inside = (*loops, stmt) if isinstance(stmt, For) else loops
        if isinstance(stmt, For) and stmt.vector and loops:
            result += _searched_rows(stmt, loops[-1])
        new = walk.map_blocks(stmt, partial(_with_hints, loops=inside))
        if isinstance(new, For) and not lane and loops and (pieces := _pieces(new, loops[-1])):
            new = replace(new, body=walk.led_by(pieces, new.body, new))
        if isinstance(new, For) and new.vector and is_sweep(inside[0]):
            new = _with_columns(new)
        result.append(new)
        match stmt:
            case Let(index, Load() as lookup) if loops and not loops[-1].vector and index.type is Type.SIZE:
                if lookup.indices[-1:] == (loops[-1].var,) and not (
                    lane and walk.mentions(lookup, [lane.var])
                ):
                    rest = block[place + 1 :]
                    hints = _parts(rest, index, lane) if lane else _rows(rest, index)
                    result += walk.substitute(tuple(dict.fromkeys(hints)), {index: _later(lookup, loops[-1])})
    return tuple(result)


def _with_columns(loop: For) -> For:
    """A vector that goes down the rows of an input has more streams than the hardware follows."""
    seen, own = walk.written((loop,)), walk.declared(loop.body)

    def hinted(rows: Stmt) -> Block | None:
        if not isinstance(rows, For) or walk.contains(rows.body, For) or is_short(rows.range):
            return None
        hints: list[Stmt] = []
        for load in walk.loads(rows.body):
            is_column = load.indices[-1:] == (loop.var,) and rows.var in load.indices
            is_plain = walk.is_invariant((load.shape, load.indices), own - {rows.var})
            if is_column and is_plain and load.buffer.dtype == "element" and load.buffer not in seen:
                hints.append(Prefetch(load, _COLUMNS_AHEAD))
                seen.add(load.buffer)
        return (replace(rows, body=walk.led_by(tuple(hints), rows.body, rows)),)

    return replace(loop, body=walk.transform(loop.body, hinted))


def _searched_rows(loop: For, outer: For) -> Iterator[Prefetch]:
    """Where the lanes look up their places in a row, the next turn's row is fetched, unless it comes next."""
    looked_up, own = from_data(loop.body).union(walk.assigned(loop.body)), walk.varying((loop,))
    for load in dict.fromkeys(walk.find(loop.body, Load)):
        is_picked = load.indices[-1:] and load.indices[-1] in looked_up and outer.var in load.indices[:-2]
        is_fixed = walk.is_invariant((load.shape, load.indices[:-1]), own)
        if is_picked and is_fixed and load.buffer.dtype != "index":
            later = walk.substitute(load.indices[:-1], {outer.var: a.add(outer.var, outer.range.step)})
            yield PrefetchRow(replace(load, indices=(*later, a.ZERO)), load.shape[-1])


def _pieces(loop: For, outer: For) -> Block:
    """A loop that takes a short piece of each row, as one head's, fetches the next while it gathers."""
    inner = [each.var for each in walk.find(loop.body, For)]
    if loop.vector or not inner or not any(x.type is Type.SIZE for x in from_data(loop.body)):
        return ()
    hints, own = list[Stmt](), walk.varying(loop.body)
    for load in walk.find(loop.body, Load):
        axis = load.indices.index(loop.var) + 1 if loop.var in load.indices[:-1] else 0
        if axis and load.buffer.dtype == "element" and walk.mentions(load.indices[axis], [outer.var]):
            is_whole = load.indices[axis] == outer.var
            first = (*load.indices[: axis + 1], *[a.ZERO] * len(load.indices[axis + 1 :]))
            lengths = load.shape[axis + 1 :] if is_whole else (slope(load.indices[axis], outer.var) or a.ONE,)
            ahead = {
                loop.var: a.add(loop.var, a.mul(_PIECES_AHEAD, loop.range.step)),
                **dict.fromkeys(inner, a.ZERO),
            }
            hint = PrefetchRow(replace(load, indices=walk.substitute(first, ahead)), a.product(lengths))
            hints += [hint] * walk.is_invariant((load.shape, hint.operands()), own)
    return tuple(dict.fromkeys(hints))


def _later(lookup: Load, loop: For) -> Load:
    size = a.product(lookup.shape)
    if a.is_value(loop.range.step, -1):
        place = a.apply("max", a.sub(offset(lookup), _ROWS_AHEAD), a.ZERO)
    else:
        place = a.apply("min", a.add(offset(lookup), _ROWS_AHEAD), a.sub(size, a.ONE))
    return Load(lookup.buffer, (size,), (place,))


def _picked(block: Block, index: Var, column: Var, own: set[Var]) -> Iterator[Load]:
    """The elements in that column of the rows that the index picks."""
    for load in walk.find(block, Load):
        is_picked = load.indices[-1:] == (column,) and index in load.indices and load.buffer.dtype != "index"
        if is_picked and walk.is_invariant((load.shape, load.indices[:-1]), own):
            yield load


def _parts(block: Block, index: Var, loop: For) -> Iterator[Prefetch]:
    """Inside a vector loop, each vector fetches where its part of the row ends. Rows are seldom aligned."""
    last = a.sub(a.add(loop.var, lane_count(Varying(loop).bits)), a.ONE)
    for load in _picked(block, index, loop.var, walk.declared(block)):
        for column in (a.first_of(loop.range), last):
            yield PrefetchRow(walk.substitute(load, {loop.var: column}), a.ONE)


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
