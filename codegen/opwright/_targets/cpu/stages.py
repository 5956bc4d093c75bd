"""Cuts the body of a recurrence into stages, each of which runs for a strip of iterations at a time.

A running softmax is such a loop. Each iteration waits for a sum, then for an `exp` of it, and only then
changes a row. Apart, the sums overlap, the functions fill vectors, and what is left to wait for is short.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from ..._analysis.dependence import conflict
from ..._analysis.facts import Facts
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Set,
    Stmt,
    Store,
    Var,
)
from ..._ir.parser import formula
from ..._ir.program import Note
from ..._operations import FUNCTIONS
from ..._transforms import Context
from ..._transforms.dead_code import without_dead_code
from .vectors.candidates import candidate

# The iterations of a strip, whose rows should stay in the first-level cache from one stage to the next.
_WIDTH = a.size(32)
_KNOWN = Definition | Set | Accumulate | Store | Check | Assume | If | For | Allocate


def stage_recurrences(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts, is_outermost: bool) -> Block:
        """An outermost loop that carries no variable is left whole for the threads."""
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if not any(map(_is_slow, _scalar_loops(stmt))):
                result.append(stmt)
                continue
            is_wanted = (
                isinstance(stmt, For) and _is_slow(stmt) and (walk.changed(stmt.body) or not is_outermost)
            )
            inside = partial(visit, is_outermost=is_outermost and isinstance(stmt, If))
            result += (is_wanted and _staged(stmt, known, context)) or [known.map_blocks(stmt, inside)]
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
        and bool(_calls(loop.body, loop) - _calls(rows, loop))
        and all(isinstance(stmt, _KNOWN) for stmt in walk.statements(loop.body))
        and a.as_int(loop.range.count) is None
        and walk.is_invariant(loop.range, walk.varying((loop,)))
        and conflict(loop, (loop,), Facts()) is not None
    )


def _calls(node: object, loop: For) -> set[Op]:
    """The calls of functions there whose values the loop changes."""
    calls = {op for op in walk.find(node, Op) if op.name in FUNCTIONS and op.type.is_float}
    fixed = walk.variables(loop) - walk.varying((loop,)) if calls else set()
    return {op for op in calls if not walk.is_invariant(op, walk.variables(op) - fixed)}


def _staged(loop: For, facts: Facts, context: Context) -> Block | None:
    body = _Body(loop, context.names)
    floats = [let.var for let in walk.find(body.block, Let) if let.var.type.is_float]
    if len(set(floats)) < len(floats) or any(isinstance(step, Check | Assume) for step in body.steps):
        return None
    stages = _scheduled(_groups(body), loop)
    kinds = [stage.kind for stage in stages]
    # A loop that waits for no variable would only lose by going over its rows more than once.
    if "calls" not in kinds or (kinds.count("rows") > 1 and not walk.changed(loop.body)):
        return None
    text = f"the loop over `{loop.var.name}` runs in {len(stages)} stages, each for a strip at a time"
    context.notes.append(Note("reordered", text, loop.position))
    return _in_strips(loop, body, stages, facts, context.names)


class _Body:
    """The loop's `block`, in which a step that only reads a changing float reads a copy of its value.

    `steps` are the statements that one stage must take. The others depend on none of them, and may repeat.
    """

    def __init__(self, loop: For, names: walk.Names) -> None:
        self.loop, self.names = loop, names
        self.steps: list[Stmt] = []
        self.written = walk.written(loop.body) | walk.allocated(loop.body)
        self.mutable = {*walk.assigned(loop.body), *(x.var for x in walk.find(loop.body, Declare))}
        self.bound = set(self.mutable)
        self.block = self._block(loop.body, {})

    def _is_free(self, node: object) -> bool:
        has_calls = bool(_calls(node, self.loop))
        return not (
            has_calls or walk.mentions(node, self.bound) or self.written & set(walk.find(node, Buffer))
        )

    def _block(self, block: Block, known: Mapping[Var, Expr]) -> Block:
        """`known` has the copies that are up to date."""
        result: list[Stmt] = []
        copies = dict(known)
        for stmt in block:
            changed = set(walk.changed((stmt,)))
            if isinstance(stmt, If) and self._is_free(stmt.condition):
                result.append(walk.map_blocks(stmt, partial(self._block, known=copies)))
                copies = {var: copy for var, copy in copies.items() if var not in changed}
                continue
            read = walk.reads((stmt,)) & self.mutable - changed - walk.declared((stmt,))
            for var in sorted((var for var in read if var.type.is_float and var not in copies), key=str):
                copies[var] = self._named(var.name, var, result)
            stmt = walk.substitute(stmt, {var: copies[var] for var in read & copies.keys()})
            copies = {var: copy for var, copy in copies.items() if var not in changed}
            if not walk.blocks(stmt):
                stmt = walk.rewrite(stmt, partial(self._named_call, result=result))
            if isinstance(stmt, Set) and stmt.var.type.is_float:
                copies[stmt.var] = self._named(stmt.var.name, stmt.value, result)
                stmt = Set(stmt.var, copies[stmt.var])
            result.append(self._step(stmt))
        return tuple(result)

    def _named_call(self, expr: Expr, result: list[Stmt]) -> Var | None:
        if isinstance(expr, Op) and expr in _calls(expr, self.loop) and not walk.contains(expr, Load):
            return self._named(expr.name, expr, result)
        return None

    def _named(self, hint: str, value: Expr, result: list[Stmt]) -> Var:
        var = self.names.var(hint, value.type)
        result.append(self._step(Let(var, value)))
        return var

    def _step(self, stmt: Stmt) -> Stmt:
        if not (isinstance(stmt, Let | Check | Assume) and self._is_free(stmt)):
            self.steps.append(stmt)
            self.bound.update(name for name in stmt.defines() if isinstance(name, Var))
        return stmt


@dataclass(eq=False)
class _Group:
    """Steps that stay together."""

    steps: list[Stmt]
    kind: Literal["rows", "state", "calls"] | None = None
    needs: list[_Group] = field(default_factory=list)

    @property
    def values(self) -> set[Var]:
        return {step.var for step in self.steps if isinstance(step, Let) and step.var.type.is_float}


def _groups(body: _Body) -> list[_Group]:
    """In an order in which they can run. Only floats that keep their values pass from one to another."""

    def ties(steps: list[Stmt]) -> set[Var | Buffer]:
        variables = {var for var in walk.variables(steps) & body.bound if not var.type.is_float}
        return {
            *variables,
            *walk.variables(steps) & body.mutable,
            *body.written & set(walk.find(steps, Buffer)),
        }

    def joined(parts: list[_Group]) -> list[_Group]:
        return [*(x for x in groups if x not in parts), _Group([step for x in parts for step in x.steps])]

    groups: list[_Group] = []
    for step in body.steps:
        groups = joined([*(x for x in groups if ties(x.steps) & ties([step])), _Group([step])])
    while True:
        for group in groups:
            group.needs = [x for x in groups if x is not group and walk.mentions(group.steps, x.values)]
        try:
            return list(TopologicalSorter({group: group.needs for group in groups}).static_order())
        except CycleError as cycle:
            groups = joined(cycle.args[1][1:])


def _scheduled(groups: list[_Group], loop: For) -> list[_Group]:
    """Each group joins the first stage of its kind that has all it needs. Rows have a stage to themselves."""
    stages: list[_Group] = []
    places: dict[_Group, int] = {}
    for group in groups:
        if walk.contains(group.steps, For):
            group.kind = "rows"
        elif walk.changed(tuple(group.steps)) and walk.mentions(group.steps, walk.changed(loop.body)):
            group.kind = "state"
        elif _calls(group.steps, loop):
            group.kind = "calls"
        first = max((places[x] for x in group.needs), default=0)
        fits = (at for at in range(first, len(stages)) if group.kind in (None, stages[at].kind))
        places[group] = len(stages) if group.kind == "rows" else next(fits, len(stages))
        stages += [_Group([], group.kind)] * (places[group] == len(stages))
        stages[places[group]].steps += group.steps
    return stages


def _in_strips(loop: For, body: _Body, stages: list[_Group], facts: Facts, names: walk.Names) -> Block:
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
    *_, (_, before) = facts.through((*made, strips))

    def stage_loop(stage: _Group) -> For:
        others = {id(step) for step in body.steps} - {id(step) for step in stage.steps}
        own = _part(body.block, others, {var: cell for var, cell in cells.items() if var in stage.values})
        own = walk.substitute(own, {var: cell for var, cell in cells.items() if var not in stage.values})
        own = Assume(value, span), *walk.substitute(own, {loop.var: value})
        each = replace(loop, var=place, range=places, body=without_dead_code(own, walk.changed(loop.body)))
        marked = candidate(each, *before.within(strips), names) if stage.kind == "calls" else each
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
