"""Loop distribution: sums of products leave a nest that also does other work, to become contractions.

The gradient of `f(sum(...))` is such a nest. Each iteration works out a factor, and an inner loop then adds
products of it. The factors go in an array, which is no larger than one that the nest reads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .._analysis.dependence import spans_an_array, sums_can_wait
from .._analysis.lengths import taps
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Buffer, Check, For, Let, Load, Op, Rewind, Set, Stmt, Store, Var
from . import Context
from .cells import arrays_of, cell_of, never_negative
from .contractions import would_reorder
from .dead_code import without_dead_code
from .simplify import simplified

_MAX_FACTORS = 4


def distribute(block: Block, context: Context) -> Block:
    result: list[Stmt] = []
    gains = partial(would_reorder, context=context)
    for stmt in block:
        if not walk.contains(walk.blocks(stmt), For):
            result.append(stmt)
        elif (
            isinstance(stmt, For)
            and spans_an_array(walk.perfect_nest(stmt), stmt)
            and (nests := distributed(stmt, context, gains))
        ):
            result += nests
        else:
            result.append(walk.map_blocks(stmt, lambda body: distribute(body, context)))
    return tuple(result)


def distributed(nest: For, context: Context, gains: Callable[[For], bool]) -> Block | None:
    """A sum leaves if it `gains` by a nest of its own."""
    loops, varying = walk.perfect_nest(nest), walk.varying((nest,))
    body, counters = loops[-1].body, tuple(loop.var for loop in loops)
    if any(isinstance(stmt, Check | Assume) for stmt in body) or walk.contains(body, Rewind):
        return None
    divides = any(op.name == "div" for stmt in body if isinstance(stmt, Let) for op in walk.find(stmt, Op))
    if len(walk.written(body)) == 1 and not divides and would_reorder(nest, context):
        return None  # one sum may as well work out its own factors
    short = taps(nest, context.facts) if len(loops) > 1 else set()  # a window's sums are worth only a row
    axes = list(map(never_negative, loops))
    if model := spans_an_array(loops, nest):  # whose order the factors' arrays follow
        axes = sorted(loops, key=lambda loop: model.indices.index(loop.var))
    kept: list[Stmt] = []
    cells: dict[Var, Load] = {}
    sums: list[Stmt] = []
    for place, stmt in enumerate(body):
        stays, leaves = _apart(stmt)
        factors = sorted(walk.variables(leaves) & varying - {*counters, *walk.declared((leaves,))}, key=str)
        is_wanted = len({*cells, *factors}) <= _MAX_FACTORS and _are_computed(factors, body)
        is_steady = not any(x in cells and x in walk.assigned(body[:place]) for x in factors)
        if is_wanted and is_steady and _can_leave(leaves, nest, short):
            own = {x: cell_of(x.name, x.type, axes, context.names) for x in factors if x not in cells}
            if gains(new := walk.nested(loops, (walk.substitute(leaves, cells | own),))):
                kept += *(Store(cell, factor) for factor, cell in own.items()), *stays
                cells |= own
                sums.append(new)
                continue
        kept.append(stmt)
    if not sums:
        return None
    made = list(cells.values())
    parts = _products_first(tuple(kept), made, nest)
    return *arrays_of(made), *(walk.nested(loops, part) for part in parts), *sums


def _apart(stmt: Stmt) -> tuple[Block, Stmt]:
    """What a loop adds to variables, and what it adds to arrays, if neither waits for the other."""
    totals = walk.changed((stmt,))
    is_mixed = totals and walk.written((stmt,)) and not walk.allocated((stmt,))
    if not is_mixed or not walk.reads((stmt,)).isdisjoint(totals):
        return (), stmt
    stays = walk.transform((stmt,), lambda x: () if isinstance(x, Store) else None)
    (leaves,) = without_dead_code((stmt,), ())
    return without_dead_code(stays, totals), leaves


def _products_first(body: Block, cells: list[Load], nest: For) -> list[Block]:
    """A sum that iterations share, as a bias's gradient is, would keep the body's products from their tiles.

    So the products get a nest of their own, and wait in the `cells` that the factors will take.
    """
    end = max((place + 1 for place, stmt in enumerate(body) if walk.contains(stmt, For)), default=0)
    first, rest, free = body[:end], body[end:], list(cells)
    is_pure = not walk.written(first) and walk.written((nest,)).isdisjoint(walk.find(first, Buffer))
    is_shared = any(stmt.adds for stmt in walk.statements(rest))
    if not (first and is_pure and is_shared) or walk.changed(body):
        return [body]
    stored: list[Stmt] = []
    read: list[Stmt] = []
    for stmt in first:
        totals = walk.changed((stmt,)) if walk.contains(stmt, For) else []
        own, free = free[: len(totals)], free[len(totals) :]
        if [x.type for x in own] != [x.type for x in totals]:
            return [body]
        stored += stmt, *map(Store, own, totals)
        read += list(map(Set, totals, own)) or [stmt]
    return [simplified(tuple(stored)), simplified((*read, *rest))]


def _are_computed(factors: list[Var], body: Block) -> bool:
    """Whether they are floats, and more than names for elements that a contraction could read for itself."""
    lets = (stmt for stmt in body if isinstance(stmt, Let))
    elements = {x.var for x in lets if isinstance(x.value, Load) and x.value.buffer not in walk.written(body)}
    return all(var.type.is_float for var in factors) and not elements.issuperset(factors)


def _can_leave(stmt: Stmt, nest: For, short: set[Var]) -> bool:
    """Whether it is a long loop that nothing in the nest waits for, and that waits only for its factors."""
    own, written = walk.allocated((nest,)), walk.written((nest,))
    loops = [x.var for x in walk.find(stmt, For) if a.as_int(x.range.count) is None]
    return (
        (len(loops) > 1 or not short.issuperset(loops))
        and not walk.changed((stmt,))
        and all(x not in own and sums_can_wait(stmt, nest, x) for x in walk.written((stmt,)))
        and all(x.buffer not in own and x.buffer not in written for x in walk.loads((stmt,)))
    )
