"""Gives each lane a copy of its own short rows, such as a point or a small matrix, for all of an iteration.

Each array is then transposed once, however often and in whatever order the iteration goes over it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from ...._analysis.dependence import spans_an_array
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Allocate, Block, Buffer, Expr, Fill, For, Load, Stmt, Store, Var
from .weaving import MOST_WAYS

# The most elements of a row, and the most axes.
LONGEST, _MAX_AXES = a.size(256), 2


@dataclass(frozen=True)
class ShortRow:
    """An iteration's part of an array: what has the subscripts of `start`, and then any within `shape`."""

    start: Load
    shape: tuple[Expr, ...]

    @property
    def size(self) -> Expr:
        return a.product(self.shape)

    def at(self, place: Expr) -> Load:
        return Load(self.start.buffer, (*self.start.shape, self.size), (*self.start.indices, place))

    def within(self, copy: Buffer, element: Load) -> Load:
        return Load(copy, self.shape, element.indices[len(self.start.indices) :])


def short_rows(loop: For, outer: list[For], facts: Facts) -> list[ShortRow]:
    """Those of its iterations, if these use nothing else that moves, and each loop in them walks one."""
    own = walk.allocated(loop.body)
    elements = [x for x in walk.find(loop.body, Load) if x.buffer not in own]
    indices = {index for x in elements for index in x.indices}
    counters = {each.var for each in walk.find(loop, For)}
    if walk.mentions(tuple(indices - counters), counters) or not counters <= indices:
        return []
    rows = []
    for buffer in dict.fromkeys(x.buffer for x in elements if loop.var in x.indices[:-1]):
        row, *others = {_row_of(x, loop.var) for x in walk.accesses(loop, buffer)}
        if others or not row or not _can_copy(row, loop, outer, facts):
            return []
        if buffer.type.is_float and not 0 < (a.as_int(row.size) or 0) <= MOST_WAYS:
            rows.append(row)
    return rows


def _row_of(element: Load, var: Var) -> ShortRow | None:
    if var not in element.indices[:-1]:
        return None
    end = element.indices.index(var) + 1
    return ShortRow(Load(element.buffer, element.shape[:end], element.indices[:end]), element.shape[end:])


def _can_copy(row: ShortRow, loop: For, outer: list[For], facts: Facts) -> bool:
    """A row is put back whole, so no other turn of the `outer` loops, on another thread, may have it."""
    place = Var("a place in the row", loop.var.type)
    is_own = all(each.var in row.start.indices for each in outer)
    return (
        len(row.shape) <= _MAX_AXES
        and walk.is_invariant(row.start.indices, walk.varying(loop.body))
        and (is_own or row.start.buffer not in walk.written(loop.body))
        and facts.inside(loop.var, loop.range).inside(place, a.upto(row.size)).allows(row.at(place))
    )


def with_copies(loop: For, rows: list[ShortRow], names: walk.Names) -> For:
    """A row that the loop would zero needs no reading, and nor does one that it first overwrites."""
    body = loop.body
    for row in rows:
        buffer = row.start.buffer
        fills: list[Stmt] = [fill for fill in walk.find(body, Fill) if buffer in fill.writes()]
        copy, place = Buffer.of(names.fresh(f"{buffer.name}_row"), buffer.type), names.var("place")
        near, far = Load(copy, (row.size,), (place,)), row.at(place)
        each = partial(For, place, a.upto(row.size), position=loop.position)
        read = () if fills or _is_overwritten(row, body) else (each((Store(near, far),)),)
        put = (each((Store(far, near),)),) if buffer in walk.written(body) else ()
        body = walk.transform(body, dict.fromkeys(fills, ()).get)
        work = walk.redirect(body, buffer, partial(row.within, copy))
        body = Allocate(copy, row.size), *read, *work, *put
    return replace(loop, body=body)


def _is_overwritten(row: ShortRow, body: Block) -> bool:
    """Whether its first uses store every element: one use in a nest, or one for each."""
    buffer, size = row.start.buffer, a.as_int(row.size)
    users = [stmt for stmt in body if walk.accesses(stmt, buffer)]
    loops = walk.perfect_nest(users[0]) if isinstance(users[0], For) else []
    first = users[: 1 if loops else size]
    certain = loops[-1].body if loops else first
    stored = [x.target for x in certain if isinstance(x, Store) and not x.adds and buffer in x.writes()]
    if stored != walk.accesses(first, buffer):
        return False
    if loops:
        return len(loops) == len(row.shape) and spans_an_array(loops, stored) is not None
    places = {row.within(buffer, element).indices for element in stored}
    return len(places) == size and not walk.variables(tuple(places))
