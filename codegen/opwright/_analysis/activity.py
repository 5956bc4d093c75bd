"""Activity analysis: which values of a kernel have a derivative, and which certainly reach an output.

A place is a variable, or a buffer by its name.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeAlias

from .._ir import walk
from .._ir.nodes import Accumulate, Block, Buffer, Definition, Expr, Load, Op, Set, Stmt, Store, Var
from .._operations import OPERATIONS

Place: TypeAlias = Var | str


def sources(expr: Expr) -> Iterator[Place]:
    """The places on which the expression depends smoothly."""
    if not expr.type.is_differentiable:
        return
    if isinstance(expr, Op):
        rules = OPERATIONS[expr.name].derivative
        for place, arg in enumerate(expr.args):
            if not rules or rules[place]:
                yield from sources(arg)
    elif isinstance(expr, Load | Var):
        yield expr.buffer.name if isinstance(expr, Load) else expr


def is_active(expr: Expr, active: Collection[Place]) -> bool:
    return any(place in active for place in sources(expr))


def effects(stmt: Stmt) -> list[Place]:
    """The places from outside the statement that it changes."""
    block = (stmt,)
    outliving = walk.written(block) - walk.allocated(block)
    return [*walk.changed(block), *sorted(buffer.name for buffer in outliving)]


def active_places(block: Block, inputs: Iterable[str], outputs: Iterable[str]) -> frozenset[Place]:
    """The places on a smooth path from one of the `inputs` to one of the `outputs`."""
    feeds: dict[Place, set[Place]] = {}
    fed_by: dict[Place, set[Place]] = {}
    for stmt in walk.statements(block):
        for update in (stmt, *(stmt.tags if isinstance(stmt, Accumulate) else ())):
            if isinstance(update, Definition | Set | Accumulate | Store):
                target = update.target.buffer.name if isinstance(update, Store) else update.var
                for source in sources(update.value):
                    feeds.setdefault(source, set()).add(target)
                    fed_by.setdefault(target, set()).add(source)
    return frozenset(reached(inputs, feeds) & reached(outputs, fed_by))


def reached(starts: Iterable[Place], edges: Mapping[Place, set[Place]]) -> set[Place]:
    found, waiting = set[Place](), list(starts)
    while waiting:
        if (place := waiting.pop()) not in found:
            found.add(place)
            waiting += edges.get(place, ())
    return found


def certainly_used(block: Block, outputs: Collection[Buffer], used: set[Var] | None = None) -> set[Var]:
    """The variables whose every value goes into one of the `outputs`, whichever way the branches go."""
    used = set() if used is None else used
    own = {stmt.var for stmt in block if isinstance(stmt, Definition)}
    own -= {stmt.var for stmt in walk.find(block, Set)}
    for stmt in reversed(block):
        for inner in walk.blocks(stmt):
            certainly_used(inner, outputs, used)
        # An earlier use of a sum does not see the terms that are added here.
        own.difference_update(walk.changed((stmt,)))
        is_kept = isinstance(stmt, Definition | Accumulate) and stmt.var in used
        if isinstance(stmt, Definition | Accumulate | Store) and (
            is_kept or any(map(outputs.__contains__, stmt.writes()))
        ):
            used.update(own.intersection(_unconditional(stmt.value)))
    return used


def _unconditional(expr: Expr) -> Iterator[Var]:
    if isinstance(expr, Var):
        yield expr
    elif isinstance(expr, Op) and expr.type.is_differentiable and expr.name not in ("select", "max", "min"):
        for arg in expr.args:
            yield from _unconditional(arg)
