"""What a loop's form says about its lanes, where the cost model has no price for it."""

from __future__ import annotations

from itertools import filterfalse

from ...._ir import walk
from ...._ir.nodes import Accumulate, Allocate, Fill, For, Load, Op, Store, Var, While
from ...._ir.types import Type
from .varying import Varying


def hop_of_frames(nest: For, short: set[Var]) -> Var | None:
    """The stride at which its only taps are added to a row, as a signal's frames are."""
    places = [x.target.indices[-1:] for x in walk.find(nest, Store) if x.adds]
    ops = walk.find([place for place in places if walk.mentions(place, short)], Op)
    products = [op for op in ops if op.name == "mul" and op.type is Type.SIZE]
    hops = {x for op in products for x in op.args if isinstance(x, Var)} - walk.varying((nest,))
    return hops.pop() if len(short) == len(hops) == 1 else None


def may_gain_by_copies(loop: For) -> bool:
    """Rows that are only swept go as fast one at a time, and a matrix that they share is better tiled."""
    has_work = walk.contains(loop, Accumulate) or walk.calls(loop)
    only_sweeps = walk.contains(loop.body, For, Fill) and not has_work
    is_small = type(loop) is For and not walk.contains(loop, Allocate)
    return is_small and not only_sweeps and not shares_a_matrix(loop)


def waits_for_functions(rows: For) -> bool:
    """Whether a function takes a row's only fold, or feeds one of several. A short row is all waiting."""
    sweeps = [stmt for stmt in rows.body if isinstance(stmt, For) and walk.depth(stmt) == 1]
    folds = [sweep for sweep in sweeps if walk.changed((sweep,))]
    once = [stmt for stmt in rows.body if not walk.blocks(stmt)]
    return bool(folds and walk.calls(folds if len(sweeps) > 1 else once))


def stores_along_rows(loop: For) -> bool:
    stores = (stmt.target for stmt in walk.find(loop.body, Store))
    own = walk.allocated(loop.body)
    return all(walk.mentions(each.indices[-1:], [loop.var]) for each in stores if each.buffer not in own)


def walks_last_axis(loop: For) -> bool:
    return any(walk.mentions(load.indices[-1:], [loop.var]) for load in walk.find(loop.body, Load))


def walks_only_rows(loop: For) -> bool:
    return not Varying(loop).varies([load.indices[:-1] for load in walk.find(loop.body, Load)])


def shares_a_matrix(loop: For) -> bool:
    """Whether its iterations all go over the same elements, to the end, as those of a product's rows do."""
    inner = walk.find(loop.body, For)
    counters = {each.var for each in inner}
    shared = filterfalse(Varying(loop).varies, walk.loads(loop.body))
    is_even = not any(map(walk.exit_test, inner)) and not walk.contains(loop, While)
    return is_even and any(len(walk.variables(x.indices) & counters) > 1 for x in shared)
