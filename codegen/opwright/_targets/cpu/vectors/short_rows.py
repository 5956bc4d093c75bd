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


def short_rows(loop: For, facts: Facts) -> list[ShortRow]:
    """Those of its iterations, if these use nothing else that moves, and each loop in them walks one."""
    own = walk.allocated(loop.body)
    elements = [x for x in walk.find(loop.body, Load) if x.buffer not in own]
    indices = {index for x in elements for index in x.indices}
    is_direct = not walk.mentions(tuple(indices - {loop.var}), [loop.var])
    if not is_direct or not indices.issuperset(inner.var for inner in walk.find(loop.body, For)):
        return []
    rows = []
    for buffer in dict.fromkeys(x.buffer for x in elements if loop.var in x.indices[:-1]):
        row, *others = {_row_of(x, loop.var) for x in walk.accesses(loop, buffer)}
        if others or not row or not _can_copy(row, loop, facts):
            return []
        if buffer.type.is_float and not 0 < (a.as_int(row.size) or 0) <= MOST_WAYS:
            rows.append(row)
    return rows


def _row_of(element: Load, var: Var) -> ShortRow | None:
    if var not in element.indices[:-1]:
        return None
    end = element.indices.index(var) + 1
    return ShortRow(Load(element.buffer, element.shape[:end], element.indices[:end]), element.shape[end:])


def _can_copy(row: ShortRow, loop: For, facts: Facts) -> bool:
    """A row that is only written in part may have other parts that another thread writes."""
    place = Var("a place in the row", loop.var.type)
    is_whole = _fills(row, loop.body) or _first_stores(row, loop.body)
    return (
        len(row.shape) <= _MAX_AXES
        and walk.is_invariant(row.start.indices, walk.varying(loop.body))
        and bool(is_whole or row.start.buffer not in walk.written(loop.body))
        and facts.inside(loop.var, loop.range).inside(place, a.upto(row.size)).allows(row.at(place))
    )


def with_copies(loop: For, rows: list[ShortRow], names: walk.Names) -> For:
    """A row that the loop would zero needs no reading, and nor does one that it first overwrites."""
    body = loop.body
    for row in rows:
        buffer, fills = row.start.buffer, _fills(row, body)
        copy, place = Buffer.of(names.fresh(f"{buffer.name}_row"), buffer.type), names.var("place")
        near, far = Load(copy, (row.size,), (place,)), row.at(place)
        each = partial(For, place, a.upto(row.size), position=loop.position)
        read = () if fills or _is_overwritten(row, body) else (each((Store(near, far),)),)
        put = (each((Store(far, near),)),) if buffer in walk.written(body) else ()
        body = walk.transform(body, dict.fromkeys(fills, ()).get)
        work = walk.redirect(body, buffer, partial(row.within, copy))
        body = Allocate(copy, row.size), *read, *work, *put
    return replace(loop, body=body)


def _fills(row: ShortRow, body: Block) -> list[Stmt]:
    return [fill for fill in walk.find(body, Fill) if row.start.buffer in fill.writes()]


def _first_stores(row: ShortRow, body: Block) -> list[Store]:
    """Those that first come to it, if they come to every element: one in a nest, or one for each."""
    buffer = row.start.buffer
    users = [stmt for stmt in body if walk.accesses(stmt, buffer)]
    loops = walk.perfect_nest(users[0]) if isinstance(users[0], For) else []
    certain = loops[-1].body if loops else users
    stores = [stmt for stmt in certain if isinstance(stmt, Store) and buffer in stmt.writes()]
    if loops:
        is_whole = len(loops) == len(row.shape) and bool(spans_an_array(loops, [x.target for x in stores]))
    else:
        places = {row.within(buffer, x.target).indices for x in stores}
        is_whole = len(places) == a.as_int(row.size) and not walk.variables(tuple(places))
    return stores if is_whole else []


def _is_overwritten(row: ShortRow, body: Block) -> bool:
    """Whether that happens before any of it is read."""
    stores = _first_stores(row, body)
    if not stores or any(store.adds for store in stores):
        return False
    end = next(place for place, stmt in enumerate(body) if stores[-1] in walk.statements((stmt,)))
    return len(walk.accesses(body[: end + 1], row.start.buffer)) == len(stores)
