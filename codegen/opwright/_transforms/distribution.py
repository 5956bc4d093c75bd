"""Loop distribution: sums of products leave a nest that also does other work, to become contractions.

The gradient of `f(sum(...))` is such a nest. Each iteration works out a factor, and an inner loop then adds
products of it. The factors go in an array, which is no larger than one that the nest reads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from .._analysis.dependence import is_only_added_to, spans_an_array
from .._analysis.lengths import taps
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Buffer, Check, For, Let, Load, Op, Set, Stmt, Store, Var
from . import Context
from .cells import arrays_of, cell_of, never_negative
from .contractions import would_reorder
from .simplify import simplified

_MAX_FACTORS = 3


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
    if any(isinstance(stmt, Check | Assume) for stmt in body):
        return None
    divides = any(op.name == "div" for stmt in body if isinstance(stmt, Let) for op in walk.find(stmt, Op))
    if len(walk.written(body)) == 1 and not divides and would_reorder(nest, context):
        return None  # one sum may as well work out its own factors
    short = taps(nest, context.facts) if len(loops) > 1 else set()  # a window's sums are worth only a row
    axes = loops if spans_an_array(loops, nest) else list(map(never_negative, loops))
    kept: list[Stmt] = []
    made: list[Load] = []
    sums: list[Stmt] = []
    for stmt in body:
        factors = sorted(walk.variables(stmt) & varying - {*counters, *walk.declared((stmt,))}, key=str)
        is_wanted = len(made) + len(factors) <= _MAX_FACTORS and _are_computed(factors, body)
        if is_wanted and _can_leave(stmt, nest, short):
            cells = {x: cell_of(x.name, x.type, axes, context.names) for x in factors}
            own = walk.nested(loops, (walk.substitute(stmt, cells),))
            if gains(own):
                kept += (Store(cell, factor) for factor, cell in cells.items())
                made += cells.values()
                sums.append(own)
                continue
        kept.append(stmt)
    if not sums:
        return None
    parts = _product_first(tuple(kept), made[0], nest)
    return *arrays_of(made), *(walk.nested(loops, part) for part in parts), *sums


def _product_first(body: Block, cell: Load, nest: For) -> list[Block]:
    """A sum that iterations share, as a bias's gradient is, would keep the body's product from its tiles.

    So the product gets a nest of its own, and waits in the `cell` that a factor will take.
    """
    place = next((place for place, stmt in enumerate(body) if walk.contains(stmt, For)), 0)
    first, rest, totals = body[: place + 1], body[place + 1 :], walk.changed(body[place : place + 1])
    is_pure = not walk.written(first) and walk.written((nest,)).isdisjoint(walk.find(first, Buffer))
    is_shared = any(stmt.adds for stmt in walk.statements(rest))
    if not is_pure or not is_shared or walk.changed(body) or [x.type for x in totals] != [cell.type]:
        return [body]
    parts = (*first, Store(cell, totals[0])), (*first[:-1], Set(totals[0], cell), *rest)
    return [simplified(part) for part in parts]


def _are_computed(factors: list[Var], body: Block) -> bool:
    """Whether they are floats, and more than names for elements that a contraction could read for itself."""
    lets = (stmt for stmt in body if isinstance(stmt, Let))
    elements = {x.var for x in lets if isinstance(x.value, Load) and x.value.buffer not in walk.written(body)}
    return all(var.type.is_float for var in factors) and not elements.issuperset(factors)


def _can_leave(stmt: Stmt, nest: For, short: set[Var]) -> bool:
    """Whether it is a long loop that nothing in the nest waits for, and that waits only for its factors."""
    own, written = walk.allocated((nest,)), walk.written((nest,))
    return (
        any(x.var not in short and a.as_int(x.range.count) is None for x in walk.find(stmt, For))
        and not walk.changed((stmt,))
        and all(x not in own and is_only_added_to((nest,), x) for x in walk.written((stmt,)))
        and all(x.buffer not in own and x.buffer not in written for x in walk.loads((stmt,)))
    )
