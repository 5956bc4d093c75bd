"""Loop coalescing: one loop for two that walk adjacent axes together, so that short rows fill vectors."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from .._analysis.dependence import covers
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Expr, Field, For, Load, Stmt, Var
from .._ir.program import Note
from .._ir.types import Type
from . import Context


def coalesce(block: Block, context: Context) -> Block:
    merged = (
        walk.transform((stmt,), partial(_merged, facts, context))
        for stmt, facts in context.facts.through(block)
    )
    block = tuple(stmt for part in merged for stmt in part)
    # With a tensor's size for its only length, the loops are the same for every rank and compile once.
    scratch = walk.allocated(block)
    flat = (
        load
        for load in reversed(walk.find(block, Load))
        if len(load.shape) == 1 and load.buffer not in scratch
    )
    sizes = {load.shape[0]: Field.of(load.buffer.name, "size") for load in flat if walk.variables(load.shape)}
    # A view's length equals the size only from its check on.
    return tuple(
        walk.substitute(
            stmt, {x: y for x, y in sizes.items() if x != y and facts.proves(a.apply("eq", x, y))}
        )
        for stmt, facts in context.facts.through(block)
    )


def _tags(block: Block) -> list[Block]:
    return [stmt.tags for stmt in walk.find(block, Accumulate)]


def _merged(facts: Facts, context: Context, outer: Stmt) -> Block | None:
    if not isinstance(outer, For) or len(outer.body) != 1 or not isinstance(inner := outer.body[0], For):
        return None
    if walk.mentions(inner.range, walk.varying((outer,))):
        return None
    pair = (outer.var, inner.var)
    counts: list[Expr] = []

    def joined(load: Expr) -> Expr | None:
        if not isinstance(load, Load) or outer.var not in load.indices:
            return None
        axis = load.indices.index(outer.var)
        lengths = load.shape[axis : axis + 2]
        if load.indices[axis : axis + 2] != pair or not all(map(covers, (outer.range, inner.range), lengths)):
            return None
        counts.append(a.mul(*lengths))
        shape = (*load.shape[:axis], counts[-1], *load.shape[axis + 2 :])
        return Load(load.buffer, shape, (*load.indices[:axis], merged, *load.indices[axis + 2 :]))

    def retagged(stmt: Stmt) -> Block | None:
        """Only a winner's place is worked out again."""
        if not isinstance(stmt, Accumulate):
            return None
        places = (a.apply(name, merged, inner.range.count) for name in ("floordiv", "mod"))
        return (replace(stmt, tags=walk.substitute(stmt.tags, dict(zip(pair, places, strict=True)))),)

    merged = Var("merged index", Type.SIZE)
    body = walk.rewrite(inner.body, joined)
    body = body if walk.contains(_tags(body), Load) else walk.transform(body, retagged)
    if not counts or walk.mentions(body, pair):
        return None
    # Two negative counts have a positive product.
    if not any(facts.proves(a.apply("le", a.ZERO, loop.range.count)) for loop in (outer, inner)):
        return None
    if any(len({use.shape for use in walk.accesses(body, buffer)}) > 1 for buffer in walk.written(body)):
        return None
    context.notes.append(
        Note(
            "merged",
            f"the loop over `{outer.var.name}` takes in that over `{inner.var.name}`",
            outer.position,
        )
    )
    return (replace(outer, range=a.upto(counts[0]), body=walk.substitute(body, {merged: outer.var})),)
