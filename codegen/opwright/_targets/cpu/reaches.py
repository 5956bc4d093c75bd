"""Which subscripts of an input a nest reads, for each iteration of its outer loops."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import TypeAlias

from ..._analysis.dependence import is_short
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.lanes import even_lanes, one_lane
from ..._ir.nodes import LANE, Block, Buffer, Expr, For, Let, Load, Var
from ..._ir.polynomial import Polynomial, flatten, offset, same, slope
from ..._ir.types import Type
from .nodes import Reach, VectorLoop, lane_count

Loop: TypeAlias = For | VectorLoop


@dataclass(frozen=True)
class Read:
    """A load, and the loops `around` it. `element` is that of one lane, with the nest's values put in.

    `movers` are the variables that its subscripts, or the starts of those loops, depend on.
    """

    load: Load
    element: Load
    around: tuple[Loop, ...]
    movers: set[Var]


def reads_in(
    block: Block, inputs: set[Buffer], around: tuple[Loop, ...] = (), values: Mapping[Var, Expr] | None = None
) -> Iterator[Read]:
    known = dict(values or {})

    def resolved(expr: Expr) -> Expr | None:
        return walk.rewrite(one_lane(known[expr]), resolved) if expr in known else None

    for stmt in block:
        for load in walk.find(stmt.operands(), Load):
            if load.buffer in inputs:
                element = walk.rewrite(one_lane(load), resolved)
                starts = walk.rewrite(tuple(loop.range.start for loop in around), resolved)
                yield Read(load, element, around, walk.variables((element.indices, starts)))
        if isinstance(stmt, Let) and stmt.var.type.scalar is Type.SIZE:
            known[one_lane(stmt.var)] = stmt.value
        inside = (*around, stmt) if isinstance(stmt, For | VectorLoop) else around
        for inner in walk.blocks(stmt):
            yield from reads_in(inner, inputs, inside, known)


def reaches(reads: list[Read], loops: list[Loop], varying: set[Var]) -> tuple[Reach, ...] | None:
    """What the reads of one input reach on each axis, if they sweep it."""
    shape, varying = reads[0].element.shape, {*map(one_lane, varying), LANE}
    if not walk.is_invariant(shape, varying) or not all(_is_sweep(read, shape) for read in reads):
        return None
    axes = tuple(
        reduce(_union, (_reach(read, axis, loops, varying) for read in reads)) for axis in range(len(shape))
    )
    return axes if loops or not walk.variables([axis.span for axis in axes]) else None


def _is_sweep(read: Read, shape: tuple[Expr, ...]) -> bool:
    """Whether each long loop around it moves it. Subscripts whose divisions cancel are better left flat."""
    first, _ = even_lanes(read.load)
    is_even = not any(index.type.lane_bits for index in first.indices)
    if read.element.shape != shape or (is_even and offset(first) != flatten(first.indices, first.shape)):
        return False
    return all(is_short(loop.range) or loop.var in read.movers for loop in read.around)


def _reach(read: Read, axis: int, loops: list[Loop], varying: set[Var]) -> Reach:
    """A subscript that is not of the form `first + slope * turn + tap` may lie anywhere."""
    index, whole = read.element.indices[axis], Reach.whole(read.element.shape[axis])
    movers: list[tuple[Loop, Expr]] = []
    for loop in reversed(read.around):
        if (rate := slope(index, loop.var)) is None:
            return whole
        if rate != a.ZERO:
            movers.append((loop, a.mul(rate, loop.range.step)))
            # A lane's iteration is one of its loop's, or lies in the last vector of those.
            is_by_lane = isinstance(loop, VectorLoop) and slope(index, LANE) == rate
            start = {loop.var: a.first_of(loop.range), LANE: a.ZERO if is_by_lane else LANE}
            index = Polynomial.of(walk.substitute(index, start)).expr()
    found = replace(whole, first=index, span=a.ONE)
    if movers and movers[-1][0] in loops:
        loop, rate = movers.pop()
        found = replace(found, loop=loops.index(loop), slope=rate)
    if movers:
        (taps, rate), count = movers[0], a.count_of(movers[0][0].range)
        if len(movers) > 1 or rate != a.ONE or count == whole.length:
            return whole
        spare = lane_count(taps.lane_bits) if isinstance(taps, VectorLoop) else a.ZERO
        found = replace(found, span=a.add(count, spare))
    return found if walk.is_invariant(found, varying) else whole


def _union(x: Reach, y: Reach) -> Reach:
    """Two that move together at a known distance stay narrow."""
    if x == y:
        return x
    gap, spans = Polynomial.of(a.sub(y.first, x.first)).constant, (a.as_int(x.span), a.as_int(y.span))
    if gap is None or spans[0] is None or spans[1] is None or x.loop != y.loop or not same(x.slope, y.slope):
        return Reach.whole(x.length)
    span = max(spans[0], gap + spans[1]) - min(gap, 0)
    first = y.first if gap < 0 else x.first
    return replace(x, first=first, span=a.size(span)) if span < 2**32 else Reach.whole(x.length)
