"""Whether a loop's iterations can run side by side in the lanes of a vector, and in what form."""

from __future__ import annotations

from dataclasses import replace

from ...._analysis.dependence import is_independent, shared_writes
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Allocate,
    Assume,
    Block,
    Expr,
    Fill,
    For,
    If,
    Item,
    Journal,
    Let,
    Load,
    Op,
    Produce,
    Range,
    Rewind,
    Sort,
    Stmt,
    Store,
    Var,
)
from ...._ir.polynomial import Polynomial, same
from ...._ir.types import Type
from ..nodes import Slide, Taps
from .private import tapes
from .reductions import is_reduction
from .search import as_search
from .varying import Varying


def candidate(loop: For, facts: Facts, names: walk.Names) -> For | str:
    """The loop marked as a vector loop, or why that would be wrong."""
    if walk.contains(loop.body, Journal, Rewind):
        return "it keeps a journal of what it overwrites"
    if walk.contains(loop.body, Produce, Slide):
        return "it holds a window"
    if walk.contains(loop.body, Item):
        return "it goes over the items of a list"
    if (count := a.as_int(loop.range.count)) is not None and count < 2:
        return "it is too short"
    loop = replace(_by_ones(loop, names), vector=True)
    marked = _in_step(loop, names)
    lanes = Varying(marked)
    if obstacle := _obstacle(marked, lanes):
        return obstacle
    carried = [var for var in lanes.reduced if not is_reduction(var, marked, lanes)]
    shared = shared_writes(loop.body)
    plain = walk.transform((loop,), lambda stmt: () if lanes.share_spill(stmt) else None)
    contested = [x for x in shared if not is_independent(loop.var, plain, x, facts, sums_commute=True)]
    if not carried and not contested:
        return marked
    # There the head's sums would no longer come before the next iteration's tail alone.
    ordered = {x for x in shared if x in contested or not is_independent(loop.var, (loop,), x, facts)}
    if search := as_search(marked, ordered):
        return search
    if carried:
        return f"`{carried[0].name}` is carried from one iteration to the next"
    return f"different iterations may touch the same element of `{contested[0].name}`"


def _by_ones(loop: For, names: walk.Names) -> For:
    """The loop with a step of 1."""
    span = loop.range
    if span.step == a.ONE:
        return loop
    value = a.add(a.first_of(span), a.mul(loop.var, span.step))
    body = walk.led_by((Assume(value, span),), walk.substitute(loop, {loop.var: value}).body, loop)
    return replace(loop, range=a.upto(a.count_of(span)), body=body)


def _in_step(loop: For, names: walk.Names) -> For:
    """Spells out the sizes that move evenly, and has inner loops that start apart count from zero."""
    lanes, changing = Varying(loop), set(walk.assigned(loop.body))

    def stepped(block: Block) -> Block:
        done: list[Stmt] = []
        rest = list(block)
        while rest:
            stmt = rest.pop(0)
            if isinstance(stmt, Let) and lanes.varies(stmt.value) and is_even(stmt.value):
                rest = list(walk.substitute(tuple(rest), {stmt.var: stmt.value}))
            else:
                done.append(walk.map_blocks(counted(stmt) if isinstance(stmt, For) else stmt, stepped))
        return tuple(done)

    def is_even(value: Expr) -> bool:
        return walk.is_invariant(value, changing) and lanes.slope(value) is not None

    def is_shared(inner: For) -> bool:
        """Whether the lanes had better meet at each value: they end together, or overlap and pick rows."""
        span = inner.range
        is_last = any(walk.mentions(x.indices[-1:], [inner.var]) for x in walk.find(inner.body, Load))
        start, end = (
            Polynomial.of(x).expr() for x in (span.start, a.add(span.start, a.mul(span.count, span.step)))
        )
        is_near = walk.is_invariant(span.start, changing) and _creeps(start, lanes) and not is_last
        return a.as_int(span.step) in (1, -1) and not span.limit and (is_near or not lanes.varies(end))

    def counted(inner: For) -> For:
        span = inner.range
        if (
            not lanes.varies(span)
            or not (span.limit or span.step != a.ONE or lanes.varies(span.start))
            or is_shared(inner)
        ):
            return inner
        tap = names.var(f"{inner.var.name}_tap")
        if not is_even(span.start) or lanes.varies((span.step, span.limit, span.limit and span.count)):
            return own_way(inner, tap)
        index = a.add(span.start, a.mul(tap, span.step))
        body = _cancelled(walk.substitute(inner.body, {inner.var: index}), loop.var, tap, span)
        if span.limit is None:
            return replace(inner, var=tap, range=a.upto(span.count), body=body)
        if walk.exit_test(inner):
            return own_way(inner, tap)
        guarded = (If(a.apply("within", index, span.limit), (Assume(index, span), *body)),)
        drift = lanes.slope(span.start) or a.ZERO
        return Taps(
            tap, a.upto(span.count), guarded, inner.position, inner.replayed, window=span, slope=drift
        )

    def own_way(inner: For, tap: Var) -> For:
        span = inner.range
        lanes.varying.add(inner.var)
        first = Let(inner.var, a.add(a.first_of(span), a.mul(tap, span.step))), Assume(inner.var, span)
        return replace(
            inner, var=tap, range=a.upto(a.count_of(span)), body=walk.led_by(first, inner.body, inner)
        )

    # Each round may show that more of the loop varies.
    while (body := stepped(loop.body)) != loop.body:
        loop = replace(loop, body=body)
        lanes = Varying(loop)
    return loop


def _creeps(size: Expr, lanes: Varying) -> bool:
    """Whether it changes by no more than one from lane to lane."""
    if isinstance(size, Op) and size.name in ("min", "max"):
        return all(_creeps(arg, lanes) for arg in size.args)
    return lanes.slope(size) in (a.ZERO, a.ONE)


def _cancelled(body: Block, lane: Var, tap: Var, span: Range) -> Block:
    """Spells an index's place in its window, `(index - start) // step`, so that all lanes share it."""

    def plain(expr: Expr) -> Expr | None:
        if a.is_op(expr, "fits"):
            return expr
        if not isinstance(expr, Op) or expr.type is not Type.SIZE or not walk.mentions(expr, [tap]):
            return None
        if expr.name == "floordiv" and span.limit and expr.args[1] == span.step:
            return tap if same(expr.args[0], a.mul(tap, span.step)) else None
        simple = Polynomial.of(expr).expr()
        return simple if walk.mentions(expr, [lane]) and not walk.mentions(simple, [lane]) else None

    return walk.rewrite(body, plain)


def _obstacle(loop: For, lanes: Varying) -> str | None:
    values = [node for node in walk.nodes(loop.body) if isinstance(node, Var | Op | Load)]
    if any(node.type.is_complex or (node.type > Type.FLOAT64 and lanes.varies(node)) for node in values):
        return "it has complex numbers, strings or shapes"
    own = walk.varying((loop,))
    for stmt in walk.statements(loop.body):
        if isinstance(stmt, Allocate) and not (walk.is_invariant(stmt.size, own) or stmt in tapes(loop)):
            return f"`{stmt.buffer.name}` has a different size in each iteration"
        if isinstance(stmt, Sort) and not walk.is_invariant(stmt.count, own):
            return "each iteration sorts a different number of items"
        if isinstance(stmt, Store) and stmt.adds and stmt.target.type is Type.SIZE and stmt.value == a.ONE:
            return "it counts"
        if isinstance(stmt, Fill) and stmt.first.buffer in lanes.private:
            return f"it zeroes `{stmt.first.buffer.name}`"
        if (
            isinstance(stmt, For)
            and walk.mentions(stmt.range, walk.changed(stmt.body))
            and lanes.varies(stmt.range)
        ):
            return f"the loop over `{stmt.var.name}` changes its own range"
    return None
