"""What a loop nest's own text says of how long its loops are."""

from __future__ import annotations

import math
from itertools import combinations

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Const, Expr, Field, For, Load, Op, Stmt, Var, While
from .._ir.polynomial import same, slope
from .._ir.types import Type
from .facts import Facts


def taps(nest: Stmt, facts: Facts) -> set[Var]:
    """The loops that are most likely short: windows, and offsets from another loop's place."""
    loops = {loop.var: loop for loop in walk.find(nest, For)}
    found = {var for var, loop in loops.items() if loop.range.limit}
    axes = [pair for load in walk.find(nest, Load) for pair in zip(load.indices, load.shape, strict=True)]
    # A place between elements has no one axis.
    places = (op.args[0] for op in walk.find(nest, Op) if op.name == "cast")
    axes += ((place, a.ONE) for place in places if place.type is Type.SIZE)
    for index, length in dict.fromkeys(axes):
        movers = [loop for var, loop in loops.items() if walk.mentions(index, [var])]
        if length == a.ZERO or any(loop.range.limit for loop in movers):
            continue
        if length == a.ONE and not any(walk.variables(slope(index, loop.var)) for loop in movers):
            continue
        # The `k` of `i * K + k` only completes the place that `i` gives.
        steps = [slope(index, loop.var) for loop in movers]
        movers = [x for x in movers if len(movers) < 3 or x.range.count not in steps]
        offsets = (_offset(*pair, index, length, facts) for pair in combinations(movers, 2))
        found.update(loop.var for loop in offsets if loop)
    return found


def _offset(outer: For, inner: For, index: Expr, length: Expr, facts: Facts) -> For | None:
    """Of two loops that move a subscript, the one that does not walk its axis. `i * K + k` has none.

    The count of one that does follows from the axis's length, or else it is the one with a stride.
    """
    step = slope(index, outer.var)
    if step is None or walk.contains(step, Field) or walk.mentions(step, walk.variables(inner.range.count)):
        return None
    if step != a.ONE and step in walk.find(inner.range.count, Const):
        return None
    walks = [origin(loop.range.count, facts) == origin(length, facts) for loop in (outer, inner)]
    if walks[0] != walks[1]:
        return inner if walks[0] else outer
    is_strided = bool(walk.variables(slope(index, inner.var))) and not walk.variables(step)
    return outer if is_strided or same(inner.range.count, length) else inner


def origin(size: Expr, facts: Facts) -> list[Var]:
    """What it is worked out from, as `(H - K) // stride + 1` is from `H`."""
    return walk.find(facts.resolve(size), Var)[:1]


def bound_on(count: Expr, known: set[Var]) -> Expr | None:
    """A loop's count, or roughly the most that it can be, in terms of those variables."""
    if walk.variables(count) <= known and not walk.contains(count, Load):
        return count if (a.as_int(count) or 0) < 2**32 else None
    match count:
        case Op("min", (x, y)):
            return bound_on(x, known) or bound_on(y, known)
        case Op("add" | "sub", (x, Const())) | Op("window_count", (_, x, _, _)) | Op("max", (x, Const())):
            return bound_on(x, known)
    return None


def most_terms(block: Block, total: Var) -> float:
    """How often at most the block changes the variable, which may be infinite."""

    def terms(stmt: Stmt) -> float:
        inside = max((most_terms(body, total) for body in walk.blocks(stmt)), default=0)
        counts = [math.inf] if isinstance(stmt, While) else [most_turns(x.count) for _, x in stmt.ranges()]
        return (total in stmt.assigns()) + (inside and inside * math.prod(counts))

    return sum(map(terms, block))


def most_turns(count: Expr) -> float:
    """A bound on a loop's count that its own text gives, which may be infinite."""
    if isinstance(count, Op) and count.name == "min":
        return min(map(most_turns, count.args))
    return max(a.as_int(count) or math.inf, 1)
