"""Joins the strided stores of a vector loop that together leave no gap, so that they move whole vectors."""

from __future__ import annotations

from dataclasses import replace

from ...._analysis.intervals import stored_range
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes
from ...._ir.nodes import Block, Let, Stmt, Store
from ...._ir.polynomial import Polynomial, offset
from ...._transforms import Context
from ..nodes import VectorLoop, Woven

MOST_WAYS = 4


def weave_stores(block: Block, context: Context) -> Block:
    if not walk.contains(block, VectorLoop) and not any(stmt.target.mask for stmt in walk.find(block, Store)):
        return block
    rest, done = (
        [walk.map_blocks(stmt, lambda body: weave_stores(body, context)) for stmt in block],
        list[Stmt](),
    )
    while rest:
        if places := _group(rest, context):
            # Each value is worked out where it was, and all are stored after the last.
            stores = []
            for place, store in places.items():
                rest[place] = Let(value := context.names.var("woven", store.value.type), store.value)
                stores.append(replace(store, value=value))
            rest.insert(max(places) + 1, Woven(tuple(stores)))
        done.append(rest.pop(0))
    return tuple(done)


def _group(block: list[Stmt], context: Context) -> dict[int, Store] | None:
    """The stores that go with the first statement, by their places in the block, in the order of memory."""
    first = block[0]
    if not isinstance(first, Store) or not first.target.mask or not a.is_op(first.target.mask, "first_lanes"):
        return None
    target, (start, stride) = first.target, even_lanes(first.target)
    ways = (stride and a.as_int(stride)) or 0
    is_narrow = target.type.registers == 2 and stored_range(target.buffer, context.dtypes)
    if not 1 < ways <= MOST_WAYS or not (is_narrow or target.type.is_plain_floats):
        return None
    found: dict[int, tuple[int, Store]] = {}
    for place, stmt in enumerate(block):
        if len(found) == ways or walk.mentions(target, walk.changed((stmt,))):
            break
        if not (uses := walk.accesses(stmt, target.buffer)):
            continue
        if not isinstance(stmt, Store) or uses != [stmt.target] or stmt.adds != first.adds:
            break
        own, step = even_lanes(stmt.target)
        gap = (Polynomial.of(offset(own)) - Polynomial.of(offset(start))).constant
        if gap is None or gap in found or step != stride or stmt.target.mask != target.mask:
            break
        found[gap] = place, stmt
    is_whole = len(found) == ways and max(found) - min(found) == ways - 1
    return (
        dict(found[gap] for gap in sorted(found))
        if is_whole and walk.is_invariant(start.indices, ())
        else None
    )
