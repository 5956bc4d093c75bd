"""Which statements of a loop's body must stay together, and the stages in which they can run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from ...._ir import walk
from ...._ir.nodes import (
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Set,
    Stmt,
    Var,
)


def calls_in(node: object, loop: For) -> set[Op]:
    """The calls of functions there whose values the loop changes."""
    calls = {op for op in walk.calls(node) if op.type.is_float}
    fixed = walk.variables(loop) - walk.varying((loop,)) if calls else set()
    return {op for op in calls if not walk.is_invariant(op, walk.variables(op) - fixed)}


class Body:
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
        has_calls = bool(calls_in(node, self.loop))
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
        if isinstance(expr, Op) and expr in calls_in(expr, self.loop) and not walk.contains(expr, Load):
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
class Group:
    """Steps that stay together."""

    steps: list[Stmt]
    kind: Literal["rows", "state", "calls"] | None = None
    needs: list[Group] = field(default_factory=list)

    @property
    def values(self) -> set[Var]:
        return {step.var for step in self.steps if isinstance(step, Let) and step.var.type.is_float}


def _groups(body: Body) -> list[Group]:
    """In an order in which they can run. Only floats that keep their values pass from one to another."""

    def ties(steps: list[Stmt]) -> set[Var | Buffer]:
        variables = {var for var in walk.variables(steps) & body.bound if not var.type.is_float}
        return {
            *variables,
            *walk.variables(steps) & body.mutable,
            *body.written & set(walk.find(steps, Buffer)),
        }

    def joined(parts: list[Group]) -> list[Group]:
        return [*(x for x in groups if x not in parts), Group([step for x in parts for step in x.steps])]

    groups: list[Group] = []
    for step in body.steps:
        groups = joined([*(x for x in groups if ties(x.steps) & ties([step])), Group([step])])
    while True:
        for group in groups:
            group.needs = [x for x in groups if x is not group and walk.mentions(group.steps, x.values)]
        try:
            return list(TopologicalSorter({group: group.needs for group in groups}).static_order())
        except CycleError as cycle:
            groups = joined(cycle.args[1][1:])


def stages_of(body: Body) -> list[Group]:
    """Each group joins the first stage of its kind that has all it needs. Rows have a stage to themselves."""
    loop = body.loop
    stages: list[Group] = []
    places: dict[Group, int] = {}
    for group in _groups(body):
        if walk.contains(group.steps, For):
            group.kind = "rows"
        elif walk.changed(tuple(group.steps)) and walk.mentions(group.steps, walk.changed(loop.body)):
            group.kind = "state"
        elif calls_in(group.steps, loop):
            group.kind = "calls"
        first = max((places[x] for x in group.needs), default=0)
        fits = (at for at in range(first, len(stages)) if group.kind in (None, stages[at].kind))
        places[group] = len(stages) if group.kind == "rows" else next(fits, len(stages))
        stages += [Group([], group.kind)] * (places[group] == len(stages))
        stages[places[group]].steps += group.steps
    return stages
