"""Simplification: propagates copies and constants, turns branches into selects, and removes dead code."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Const, Declare, Expr, For, If, Let, Set, Stmt, Var
from .._ir.types import Type
from . import Context
from .dead_code import without_dead_code


def simplify(block: Block, context: Context) -> Block:
    return simplified(block)


def simplified(block: Block, live: Iterable[Var] = ()) -> Block:
    """`live` variables are read after the block."""
    live = frozenset(live)
    while True:
        simpler = without_dead_code(propagated(block, live), live)
        if simpler == block:
            return block
        block = simpler


def propagated(block: Block, keep: frozenset[Var] = frozenset()) -> Block:
    rest = [
        plain
        for stmt in block
        for plain in _choices(walk.map_blocks(stmt, lambda inner: propagated(inner, keep)))
    ]
    changing = set(walk.assigned(tuple(rest)))
    done: list[Stmt] = []
    while rest:
        stmt = rest.pop(0)
        if isinstance(stmt, Declare) and stmt.var not in changing:
            stmt = Let(stmt.var, stmt.value)
        elif isinstance(stmt, Declare) and _sink(stmt, rest):
            continue
        if (
            isinstance(stmt, Let)
            and stmt.var not in keep
            and isinstance(stmt.value, Const | Var)
            and stmt.value not in changing
        ):
            rest = list(walk.substitute(tuple(rest), {stmt.var: stmt.value}))
            continue
        done.append(stmt)
    return tuple(done)


def with_values_spelled(loop: For, is_wanted: Callable[[Expr], bool]) -> For:
    """The loop with no names for the wanted values, which must stay as they are while it runs."""
    body: list[Stmt] = []
    values: dict[Var, Expr] = {}
    for stmt in (walk.substitute(each, values) for each in loop.body):
        if isinstance(stmt, Let) and is_wanted(stmt.value):
            values[stmt.var] = stmt.value
        else:
            body.append(with_values_spelled(stmt, is_wanted) if isinstance(stmt, For) else stmt)
    return replace(loop, body=tuple(body))


def _choices(stmt: Stmt) -> Block:
    """An `if` that only picks between two values, as an expression."""
    match stmt:
        case If(Const(value)):
            return stmt.then if value else stmt.otherwise
        case If(condition, (Set(var, x),), (Set(other, y),)) if var == other:
            return (Set(var, a.select(condition, x, y)),)
        case If(_, then, otherwise) if (sides := (_spelled(then), _spelled(otherwise))) != (then, otherwise):
            return _choices(walk.with_blocks(stmt, sides))
    return (stmt,)


def _spelled(side: Block) -> Block:
    """A link of a long `and` or `or`, without its name for the links that follow."""
    match side:
        case (Let(Var(type=Type.BOOL) as name, value), Set(var, copy)) if copy == name:
            return (Set(var, value),)
    return side


def _sink(declaration: Declare, rest: list[Stmt]) -> bool:
    """Merges a constant declaration into the first statement that uses it, if that just changes it."""
    var = declaration.var
    place = next((place for place, stmt in enumerate(rest) if walk.mentions(stmt, [var])), None)
    if place is None or walk.variables(declaration.value) or walk.loads((declaration,)):
        return False
    user = rest[place]
    if not isinstance(user, Set | Accumulate) or user.var != var or walk.mentions(user.value, [var]):
        return False
    if isinstance(user, Accumulate) and (user.found or declaration.value != a.identity(user.fold, var.type)):
        return False
    rest[place] = Declare(var, user.value)
    return True
