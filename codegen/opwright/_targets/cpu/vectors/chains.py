"""Shortens the chains of additions in a loop that only folds vectors, so that it need not wait for them."""

from __future__ import annotations

from dataclasses import replace

from ...._analysis.lengths import taps
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Accumulate, Assume, Block, Declare, Expr, For, If, Let, Op, Range, Set, Stmt, Var
from ...._ir.parser import formula
from ...._operations import OPERATIONS
from ...._transforms import Context
from ..nodes import Prefetch, VectorLoop, lane_count

# The chains that take turns, and the terms of each before it joins the total.
_CHAINS, _TERMS = 4, 16
# A body with more operations on vectors than this has enough to do while it waits.
_MAX_OPERATIONS = 6


def interleave_folds(block: Block, context: Context) -> Block:
    """An outermost loop stays, for `strip_mine` to cut where it likes."""

    def nest(loop: Stmt) -> Stmt:
        short = taps(loop, context.facts)

        def inner(stmt: Stmt) -> Block | None:
            if isinstance(stmt, For | VectorLoop) and stmt.var not in short and _waits(stmt):
                return _interleaved(stmt, context.names)
            return None

        return walk.map_blocks(loop, lambda body: walk.transform(body, inner))

    return tuple(
        nest(stmt)
        if isinstance(stmt, For | VectorLoop)
        else walk.map_blocks(stmt, lambda x: interleave_folds(x, context))
        for stmt in block
    )


def _waits(loop: For | VectorLoop) -> bool:
    span, totals = loop.range, walk.changed(loop.body)
    ops = [
        op for op in walk.find(loop.body, Op) if op.type.lane_bits and op.type.is_float and op.name != "splat"
    ]
    return (
        len(totals) == 1
        and totals[0].type.dtype == f"float{totals[0].type.lane_bits}"
        and totals[0] not in walk.reads((loop,))
        and [type(stmt) for stmt in loop.body if not isinstance(stmt, Let | Assume | Prefetch)]
        == [Accumulate]
        and len(ops) <= _MAX_OPERATIONS
        and not any(OPERATIONS[op.name].costly for op in ops)
        and span.step == a.ONE
        and not span.limit
        and (a.as_int(span.count) or _CHAINS * _TERMS) >= _CHAINS * _TERMS // 2
    )


def _interleaved(loop: For | VectorLoop, names: walk.Names) -> Block:
    (update,), span = walk.find(loop, Accumulate), loop.range
    total, fold = update.var, update.fold
    step = lane_count(loop.lane_bits) if isinstance(loop, VectorLoop) else a.ONE
    whole = {loop.lanes: step} if isinstance(loop, VectorLoop) else {}
    rounds, run, turn = (names.var(f"{loop.var.name}_{word}") for word in ("rounds", "run", "round"))
    terms = {"start": span.start, "count": span.count, "rounds": rounds, "run": run, "turn": turn}
    terms |= {"size": a.mul(a.size(_CHAINS), step), "most": a.size(_TERMS)}
    chains = [names.var(total.name, total.type) for _ in range(_CHAINS)]
    inside = tuple(Assume(value, within) for value, within in loop.ranges() if value not in whole)
    body: list[Stmt] = []
    for place, chain in enumerate(chains):
        value = formula("start + turn * size + skipped", skipped=a.mul(a.size(place), step), **terms)
        own: dict[Var, Expr] = {
            **names.copies(walk.declared(loop.body)),
            **whole,
            total: chain,
            loop.var: value,
        }
        body += walk.substitute((*inside, *loop.body), own)
    first = a.splat(a.identity(fold, total.type.scalar), total.type.lane_bits)
    pairs = (a.combine(fold, *pair) for pair in (chains[:2], chains[2:]))
    turns = Range(formula("run * most", **terms), formula("min(most, rounds - run * most)", **terms), a.ONE)
    one_run = (
        *(Declare(x, first) for x in chains),
        For(turn, turns, tuple(body)),
        replace(update, value=a.combine(fold, *pairs)),
    )
    rest = Range(
        formula("start + rounds * size", **terms),
        formula("min(4 * size, count - rounds * size)", **terms),
        a.ONE,
    )
    return (
        Let(rounds, formula("count // size if 4 * size <= count else 0", **terms)),
        If(
            a.apply("lt", a.ZERO, rounds),
            (For(run, a.upto(formula("(rounds - 1) // most + 1", **terms)), one_run),),
        ),
        replace(loop, range=rest, body=(*inside, *loop.body)),
    )


def fuse_products(block: Block, context: Context) -> Block:
    """Adds a product to a vector of totals in one step, which need not round the product."""

    def fused(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Accumulate) or stmt.fold != "add":
            return None
        total, term, mask = stmt.var, stmt.value, None
        if total.type.dtype != f"float{total.type.lane_bits}":
            return None
        match term:
            case Op("select", (lanes, inside, outside)) if lanes.type.lane_bits and outside == a.zero(
                total.type
            ):
                term, mask = inside, lanes
        match term:
            case Op("mul", (x, y)):
                factors = x, y
            case Op("neg", (Op("mul", (x, y)),)):
                factors = a.apply("neg", x), y
            case Op("square", (x,)):
                factors = x, x
            case _:
                return None
        return (
            Set(
                total,
                a.apply("fma_where", mask, *factors, total) if mask else a.apply("fma", *factors, total),
            ),
        )

    return walk.transform(block, fused)
