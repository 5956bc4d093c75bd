"""Loop-invariant code motion, for what the C compiler will not move by itself."""

from __future__ import annotations

from dataclasses import replace

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Assume,
    Block,
    Buffer,
    Check,
    Definition,
    Expr,
    Fault,
    For,
    If,
    Let,
    Load,
    Op,
    Rewind,
    Set,
    Stmt,
    Var,
)
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .dead_code import without_dead_code
from .simplify import propagated, simplified


def hoist_values(block: Block, context: Context) -> Block:
    """Takes out of each loop the variables, checks and counts that it does not change."""
    renamed = _named_apart(block, set(), context.names)
    flat = walk.transform(renamed, _as_choice)
    flat = renamed if flat == renamed else simplified(flat)
    new = walk.transform(flat, lambda stmt: _values_first(stmt) if isinstance(stmt, For) else None)
    return block if new == renamed else simplified(new)


def _named_apart(block: Block, seen: set[Var], names: walk.Names) -> Block:
    """A gradient has the same variables in each sweep, which may now come to stand in one block."""
    result: list[Stmt] = []
    rest = list(block)
    while rest:
        if isinstance(stmt := rest[0], Definition):
            if stmt.var in seen:
                rest = list(walk.substitute(tuple(rest), {stmt.var: names.var(stmt.var.name, stmt.var.type)}))
            seen.add(stmt.var)
        result.append(walk.map_blocks(rest.pop(0), lambda body: _named_apart(body, seen, names)))
    return tuple(result)


def _as_choice(stmt: Stmt) -> Block | None:
    """An `if` that only works out a flag, as an expression."""
    match stmt:
        case If(condition, (*first, Set(flag, x)), (*second, Set(other, y))) if flag == other:
            steps = (*first, *second)
            is_own = all(isinstance(step, Definition | Set) for step in steps) and not walk.changed(steps)
            if flag.type is Type.BOOL and is_own and not walk.contains(steps, Load):
                return *steps, Set(flag, a.select(condition, x, y))
    return None


def _values_first(loop: For) -> Block:
    if any(isinstance(stmt, Accumulate) and stmt.var.type is Type.SIZE for stmt in loop.body):
        loop = replace(loop, body=propagated(propagated(loop.body)))  # a count may now be a plain value
    varying = walk.varying((loop,))
    # An assert must get to speak before a subscript that it may be there to explain.
    asserts = (check for check in walk.find(loop, Check) if check.fault is Fault.VALUE)
    has_checks = not any(walk.mentions(check, [loop.var]) for check in asserts)
    first: list[Stmt] = []

    def is_fixed(node: object) -> bool:
        return walk.is_invariant(node, varying)

    def rest(block: Block, when: Expr | None) -> Block:
        """`when` is the condition on which the block runs, if that does not change."""
        kept: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, Let) and is_fixed(stmt.value):
                first.append(stmt)
                varying.remove(stmt.var)
            elif isinstance(stmt, Check) and when and has_checks and is_fixed(stmt):
                first.append(replace(stmt, when=a.both(*dict.fromkeys(a.conjuncts(a.both(when, stmt.when))))))
            elif isinstance(stmt, If):
                tests = (stmt.condition, a.negate(stmt.condition))
                known = [when and a.both(when, test) if is_fixed(test) else None for test in tests]
                kept.append(walk.with_blocks(stmt, list(map(rest, walk.blocks(stmt), known))))
            else:
                kept.append(stmt)
        return tuple(kept)

    match body := rest(loop.body, a.runs(loop.range)):
        case (Accumulate(var, "add", step),) if var.type is Type.SIZE and is_fixed(step):
            return *first, Accumulate(var, "add", a.mul(a.apply("max", a.count_of(loop.range), a.ZERO), step))
    return *first, replace(loop, body=body) if first else loop


def hoist_lookups(block: Block, context: Context) -> Block:
    """Does once what every iteration of a loop would read and work out alike: an index, or a whole sum."""
    return walk.transform(block, lambda stmt: looked_up_first(stmt) if isinstance(stmt, For) else None)


def looked_up_first(loop: For) -> Block | None:
    body, written = loop.body, walk.written(loop.body) | walk.allocated(loop.body)
    varying = {loop.var, *walk.changed(body)}
    while True:
        first, known = _fixed_part(body, varying, written), len(varying)
        # A variable that the rest changes, or reads before it has its last value, stays.
        for place, stmt in enumerate(body):
            if place not in first:
                later = tuple(body[at] for at in first if at > place)
                varying |= {*walk.changed((stmt,)), *walk.variables(stmt).intersection(walk.changed(later))}
        if len(varying) == known:
            break
    moved = tuple(body[place] for place in first)
    if not walk.contains(moved, Load) or walk.contains(body, Rewind):
        return None
    rest = replace(loop, body=tuple(stmt for place, stmt in enumerate(body) if place not in first))
    return (If(a.runs(loop.range), (*moved, rest)),)


def _fixed_part(body: Block, varying: set[Var], written: set[Buffer]) -> list[int]:
    """The places of the statements that need none of those variables and arrays, nor a check that stays."""
    places = []
    for place, stmt in enumerate(body):
        is_pure = all(
            isinstance(x, Definition | Set | Accumulate | If | For | Check) for x in walk.statements((stmt,))
        )
        if is_pure and not walk.mentions(stmt, varying) and written.isdisjoint(walk.find(stmt, Buffer)):
            places.append(place)
        elif isinstance(stmt, Check | Assume) or walk.contains(stmt, Check):
            break
        else:
            varying |= walk.declared((stmt,))
    return places


def hoist_invariants(block: Block, context: Context) -> Block:
    """Computes costly values ahead of the outermost loop that does not change them."""
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, For):
            *before, stmt = _hoisted(stmt, context.names)
            result += before
        result.append(walk.map_blocks(stmt, lambda body: hoist_invariants(body, context)))
    return tuple(result)


def _hoisted(loop: For, names: walk.Names) -> Block:
    varying = walk.varying((loop,))
    lets: dict[Expr, Var] = {}

    def named(expr: Expr) -> Expr | None:
        if a.is_op(expr, "fits"):
            return expr
        if not isinstance(expr, Op) or not walk.is_invariant(expr, varying):
            return None
        if not any(
            OPERATIONS[op.name].costly or (op.args and op.args[0].type is Type.TEXT)
            for op in walk.find(expr, Op)
        ):
            return expr
        if expr not in lets:
            lets[expr] = names.var("invariant", expr.type)
        return lets[expr]

    body = walk.rewrite(loop.body, named)
    return *(Let(var, value) for value, var in lets.items()), replace(loop, body=body)


def unswitch(block: Block, context: Context) -> Block:
    """Gives an innermost loop a copy for each value of the first flag that it tests and does not change."""
    copied = walk.transform(block, lambda stmt: _unswitched(stmt) if isinstance(stmt, For) else None)
    return block if copied == block else without_dead_code(copied, ())


def _unswitched(loop: For) -> Block | None:
    if any(stmt.ranges() for stmt in walk.statements(loop.body)):
        return None
    varying = walk.varying((loop,))
    tests = (branch.condition for branch in walk.find(loop.body, If) if branch.otherwise)
    flag = next((test for test in tests if isinstance(test, Var) and test not in varying), None)

    def copy(side: int) -> Block:
        def taken(stmt: Stmt) -> Block | None:
            is_switch = isinstance(stmt, If) and stmt.condition == flag
            return (If(a.TRUE, walk.blocks(stmt)[side]),) if is_switch else None

        return walk.transform((loop,), taken)

    return (If(flag, copy(0), copy(1)),) if flag else None
