"""Shortens the chains of additions in a loop that only folds vectors, so that it need not wait for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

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

    def visit(stmt: Stmt) -> Stmt:
        if isinstance(stmt, For | VectorLoop):
            return nest(stmt)
        return walk.map_blocks(stmt, lambda body: interleave_folds(body, context))

    return tuple(map(visit, block))


def _waits(loop: For | VectorLoop) -> bool:
    span, fewest = loop.range, _CHAINS * _TERMS // 2
    if span.step != a.ONE or span.limit or (a.as_int(span.count) or fewest) < fewest:
        return False
    work = [op for op in walk.find(loop.body, Op) if op.type.lane_bits and op.type.is_float]
    work = [op for op in work if op.name != "splat"]
    is_light = len(work) <= _MAX_OPERATIONS and not any(OPERATIONS[op.name].costly for op in work)
    match [stmt for stmt in loop.body if not isinstance(stmt, Let | Assume | Prefetch)]:
        case [Accumulate(total) as fold] if total.type.is_plain_floats and not fold.found:
            return is_light and total in walk.changed(loop.body) and total not in walk.reads((loop,))
    return False


def _interleaved(loop: For | VectorLoop, names: walk.Names) -> Block:
    """A **round** has a turn for each chain, and a **run** of rounds ends by adding them to the total."""
    (update,), span = walk.find(loop, Accumulate), loop.range
    total, fold = update.var, update.fold
    step = lane_count(loop.lane_bits) if isinstance(loop, VectorLoop) else a.ONE
    whole: dict[Var, Expr] = {loop.lanes: step} if isinstance(loop, VectorLoop) else {}
    rounds, run, turn = (names.var(f"{loop.var.name}_{word}") for word in ("rounds", "run", "round"))
    terms = {"start": span.start, "count": span.count, "rounds": rounds, "run": run, "turn": turn}
    terms |= {"size": a.mul(a.size(_CHAINS), step), "most": a.size(_TERMS)}
    size: Callable[..., Expr] = partial(formula, **terms)
    chains = [names.var(total.name, total.type) for _ in range(_CHAINS)]
    inside = tuple(Assume(value, within) for value, within in loop.ranges() if value not in whole)

    one_round: Block = ()
    for place, chain in enumerate(chains):
        counter = size("start + turn * size + skipped", skipped=a.mul(a.size(place), step))
        own = names.copies(walk.declared(loop.body)) | whole | {total: chain, loop.var: counter}
        one_round += walk.substitute((*inside, *loop.body), own)

    identity = a.splat(a.identity(fold, total.type.scalar), total.type.lane_bits)
    pairs = (a.combine(fold, *pair) for pair in (chains[:2], chains[2:]))
    one_run = (
        *(Declare(chain, identity) for chain in chains),
        For(turn, Range(size("run * most"), size("min(most, rounds - run * most)"), a.ONE), one_round),
        replace(update, value=a.combine(fold, *pairs)),
    )
    runs = For(run, a.upto(size("(rounds - 1) // most + 1")), one_run)
    rest = Range(size("start + rounds * size"), size("min(4 * size, count - rounds * size)"), a.ONE)
    return (
        Let(rounds, size("count // size if 4 * size <= count else 0")),
        If(a.apply("lt", a.ZERO, rounds), (runs,)),
        replace(loop, range=rest, body=(*inside, *loop.body)),
    )


def fuse_products(block: Block, context: Context) -> Block:
    """Adds a product to a vector of totals in one step, which need not round the product."""

    def fused(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Accumulate) or stmt.fold != "add" or not stmt.var.type.is_plain_floats:
            return None
        total, term, mask = stmt.var, stmt.value, None
        match term:
            case Op("select", (lanes, inside, other)) if lanes.type.lane_bits and other == a.zero(total.type):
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
        value = a.apply("fma_where", mask, *factors, total) if mask else a.apply("fma", *factors, total)
        return (Set(total, value),)

    return walk.transform(block, fused)
