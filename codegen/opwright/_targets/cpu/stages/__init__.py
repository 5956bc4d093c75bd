"""Cuts the body of a recurrence into stages, each of which runs for a strip of iterations at a time.

A running softmax is such a loop. Each iteration waits for a sum, then for an `exp` of it, and only then
changes a row. Apart, the sums overlap, the functions fill vectors, and what is left to wait for is short.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce

from ...._analysis.dependence import conflict, is_plain, only_fold
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    For,
    If,
    Let,
    Load,
    Stmt,
    Store,
    Var,
)
from ...._ir.parser import formula
from ...._ir.program import Note
from ...._transforms import Context
from ...._transforms.dead_code import without_dead_code
from ..vectors.candidates import candidate
from .groups import Body, Group, calls_in, stages_of

# The iterations of a strip, whose rows should stay in the first-level cache from one stage to the next.
_WIDTH = a.size(32)


def stage_recurrences(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts, is_outermost: bool) -> Block:
        """An outermost loop that carries no variable but sums is left whole for the threads."""
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if not any(map(_is_slow, _scalar_loops(stmt))):
                result.append(stmt)
                continue
            is_wanted = not is_outermost or any(only_fold(x, (stmt,)) != "add" for x in walk.changed((stmt,)))
            staged = _staged(stmt, known, context) if isinstance(stmt, For) and is_wanted else None
            inside = partial(visit, is_outermost=is_outermost and isinstance(stmt, If))
            result += staged or [known.map_blocks(stmt, inside)]
        return tuple(result)

    new = visit(block, context.facts, is_outermost=True)
    return block if new == block else without_dead_code(new, ())


def _scalar_loops(stmt: Stmt) -> Iterator[For]:
    """Those that stand in no vector loop."""
    if not (isinstance(stmt, For) and stmt.vector):
        yield from [stmt] if isinstance(stmt, For) else ()
        yield from (loop for body in walk.blocks(stmt) for inner in body for loop in _scalar_loops(inner))


def _is_slow(loop: For) -> bool:
    """Whether its iterations depend on each other, and call a function between their vector loops."""
    rows = walk.find(loop.body, For)
    return (
        type(loop) is For
        and not loop.vector
        and bool(rows and all(row.vector for row in rows))
        and bool(calls_in(loop.body, loop) - calls_in(rows, loop))
        and is_plain(loop.body)
        and a.as_int(loop.range.count) is None
        and walk.is_invariant(loop.range, walk.varying((loop,)))
        and conflict(loop, (loop,), Facts()) is not None
    )


def _staged(loop: For, facts: Facts, context: Context) -> Block | None:
    if not _is_slow(loop):
        return None
    body = Body(loop, context.names)
    floats = [let.var for let in walk.find(body.block, Let) if let.var.type.is_float]
    if len(set(floats)) < len(floats) or any(isinstance(step, Check | Assume) for step in body.steps):
        return None
    stages = stages_of(body)
    kinds = [stage.kind for stage in stages]
    # A loop that waits for no variable would only lose by going over its rows more than once.
    if "calls" not in kinds or (kinds.count("rows") > 1 and not walk.changed(loop.body)):
        return None
    text = f"the loop over `{loop.var.name}` runs in {len(stages)} stages, each for a strip at a time"
    context.notes.append(Note("reordered", text, loop.position))
    return _in_strips(loop, body, stages, facts, context.names)


def _in_strips(loop: For, body: Body, stages: list[Group], facts: Facts, names: walk.Names) -> Block:
    span, strip, place = loop.range, names.var(f"{loop.var.name}_strip"), names.var(loop.var.name)
    terms = {"first": a.first_of(span), "count": a.count_of(span), "width": _WIDTH, "strip": strip}
    value = formula("first + (strip * width + place) * step", place=place, step=span.step, **terms)
    passed = (
        x for y in stages for x in y.values if any(walk.mentions(z.steps, [x]) for z in stages if z is not y)
    )
    arrays = {var: Buffer.of(names.fresh(f"{var.name}_each"), var.type) for var in sorted(passed, key=str)}
    cells: dict[Var, Load] = {var: Load(array, (_WIDTH,), (place,)) for var, array in arrays.items()}
    made = tuple(Allocate(array, _WIDTH) for array in arrays.values())
    strips = For(strip, a.upto(formula("(count - 1) // width + 1", **terms)), (), loop.position)
    places = a.upto(formula("min(width, count - strip * width)", **terms))
    (inside,) = reduce(Facts.after, made, facts).within(strips)

    def stage_loop(stage: Group) -> For:
        others = {id(step) for step in body.steps} - {id(step) for step in stage.steps}
        own = _part(body.block, others, {var: cell for var, cell in cells.items() if var in stage.values})
        own = walk.substitute(own, {var: cell for var, cell in cells.items() if var not in stage.values})
        own = Assume(value, span), *walk.substitute(own, {loop.var: value})
        each = replace(loop, var=place, range=places, body=without_dead_code(own, walk.changed(loop.body)))
        marked = candidate(each, inside, names) if stage.kind == "calls" else each
        return marked if isinstance(marked, For) else each

    return *made, replace(strips, body=tuple(map(stage_loop, stages)))


def _part(block: Block, others: set[int], cells: dict[Var, Load]) -> Block:
    """The block without those steps. It leaves its values in the cells."""
    result: list[Stmt] = []
    for stmt in (stmt for stmt in block if id(stmt) not in others):
        result.append(walk.map_blocks(stmt, lambda x: _part(x, others, cells)))
        if isinstance(stmt, Let) and stmt.var in cells:
            result.append(Store(cells[stmt.var], stmt.var))
    return tuple(result)
