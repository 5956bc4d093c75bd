"""Sums: keeps them in registers, and keeps long ones accurate.

Each addition in float32 may be off by 2**-24 of the sum so far. So no float32 takes more than BLOCK terms
before it is emptied into a float64, which keeps a sum within 1e-5 of the exact one, relative to its terms'
magnitudes.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import islice

from .._analysis.dependence import is_only_added_to, only_fold, shared_writes
from .._analysis.facts import Facts
from .._analysis.lengths import most_terms
from .._analysis.solver import PATIENT
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Block,
    Buffer,
    Declare,
    Expr,
    For,
    If,
    Let,
    Load,
    Set,
    Stmt,
    Store,
    Var,
    While,
)
from .._ir.types import Type
from . import Context

BLOCK = 128
WIDER = {Type.FLOAT32: Type.FLOAT64, Type.COMPLEX64: Type.COMPLEX128, Type.FLOAT32_X32: Type.FLOAT64_X32}


def merge_additions(block: Block, context: Context) -> Block:
    """A block that stores to an element and then adds to it, as a gradient does for its uses, stores once."""
    if not any(stmt.adds for stmt in walk.statements(block)):
        return block
    result: list[Stmt] = []
    latest: dict[Load, int] = {}  # the places of the stores that a later addition may still take over
    for each in _with_branches_merged(block, context.names):
        stmt = walk.map_blocks(each, partial(merge_additions, context=context))
        latest = {x: at for x, at in latest.items() if not _spoils(stmt, x, result[at])}
        if isinstance(stmt, Store) and not walk.contains(stmt.target.indices, Load):
            if (at := latest.get(stmt.target)) is not None and isinstance(earlier := result[at], Store):
                result[at] = Let(term := context.names.var("term", earlier.value.type), earlier.value)
                is_spent = context.is_gradient and a.is_value(earlier.value, 0)
                stmt = Store(stmt.target, stmt.value if is_spent else a.add(term, stmt.value), earlier.adds)
            if stmt.target.type.is_differentiable and (stmt.adds or stmt.target.buffer.is_exact):
                latest[stmt.target] = len(result)
        result.append(stmt)
    return tuple(result)


def _spoils(stmt: Stmt, element: Load, waiting: Stmt) -> bool:
    """Whether the `waiting` store cannot move past the statement. A plain one would wipe out a term."""
    if element.buffer in walk.find(stmt.operands() if stmt.adds else stmt, Buffer):
        return True
    is_other = isinstance(stmt, Store) and stmt.target != element and stmt.target.buffer == element.buffer
    return (is_other and not waiting.adds) or walk.mentions(element, walk.changed((stmt,)))


def _with_branches_merged(block: Block, names: walk.Names) -> Block:
    """What branches add to an element that the block adds to in any case goes through a variable."""
    branches = [stmt for stmt in block if isinstance(stmt, If)]
    certain = (stmt.target for stmt in block if isinstance(stmt, Store) and stmt.adds and branches)
    for target in dict.fromkeys(x for x in certain if x.type.is_differentiable):
        inner = walk.declared(tuple(stmt for stmt in block if walk.blocks(stmt)))
        is_fixed = walk.is_invariant((target.shape, target.indices), inner.union(walk.assigned(block)))
        if is_fixed and target in walk.find(branches, Load) and is_only_added_to(block, target.buffer):
            total = names.var("total", target.type)
            rest = walk.redirect(block, target.buffer, partial(_as_variable, target, total))
            block = Declare(total, a.zero(total.type)), *rest, Store(target, total, adds=True)
    return block


def promote_sums(block: Block, context: Context, facts: Facts | None = None) -> Block:
    """Keeps each element that a loop only adds to in a variable while the loop runs."""
    result: list[Stmt] = []
    for stmt, known in (facts or context.facts).through(block):
        after: list[Stmt] = []
        for target, when in _fixed_sums(stmt, known) if isinstance(stmt, For) else ():
            total = context.names.var("total", target.type)
            result.append(Declare(total, a.zero(total.type)))
            store = Store(target, total, adds=True)
            after.append(store if when == a.TRUE else If(when, (store,)))
            (stmt,) = walk.redirect((stmt,), target.buffer, partial(_as_variable, target, total))
        if walk.contains(walk.blocks(stmt), For):
            stmt = known.map_blocks(stmt, lambda body, inside: promote_sums(body, context, inside))
        result += [stmt, *after]
    return tuple(result)


def _fixed_sums(loop: For, facts: Facts) -> Iterator[tuple[Load, Expr]]:
    """Those elements, and when each exists: it may have been checked only if the loop runs."""
    varying = walk.varying((loop,))
    guards = a.TRUE, *[a.runs(loop.range)] * walk.is_invariant(loop.range, varying)
    for buffer in shared_writes((loop,)):
        for target in dict.fromkeys(walk.accesses(loop, buffer)):
            if walk.is_invariant((target.shape, target.indices), varying) and is_only_added_to(
                (loop,), buffer
            ):
                safe = ((target, when) for when in guards if facts.assuming(when).allows(target, PATIENT))
                yield from islice(safe, 1)


def _as_variable(target: Load, total: Var, element: Load) -> Expr:
    return total if element == target else element


def block_sums(block: Block, context: Context, done: frozenset[Var] = frozenset()) -> Block:
    """Empties each float32 variable that a loop only adds to into a float64, after every BLOCK terms."""
    result: list[Stmt] = []
    for stmt in block:
        is_loop = bool(stmt.ranges()) or isinstance(stmt, While)
        totals = [var for var in walk.changed((stmt,)) if is_loop and var not in done and _is_sum(var, stmt)]
        nest: Block = (walk.map_blocks(stmt, partial(block_sums, context=context, done=done.union(totals))),)
        long = [total for total in totals if most_terms(nest, total) > BLOCK]
        result += _blocked(nest, long, context.names) if long else nest
    return tuple(result)


def _is_sum(var: Var, loop: Stmt) -> bool:
    return var.type in WIDER and only_fold(var, (loop,)) == "add"


def _blocked(nest: Block, totals: list[Var], names: walk.Names) -> Block:
    wide = {total: names.var(f"{total.name}_wide", WIDER[total.type]) for total in totals}
    spilled = names.var(f"{totals[0].name}_spilled", Type.BOOL)
    whole = {total: a.add(wide[total], a.cast(total, wide[total].type)) for total in totals}
    emptied = (stmt for x in totals for stmt in (Set(wide[x], whole[x]), Set(x, a.zero(x.type))))
    return (
        *(Declare(var, a.zero(var.type)) for var in (*wide.values(), spilled)),
        *in_blocks(nest, totals, (*emptied, Set(spilled, a.TRUE)), names),
        If(spilled, tuple(Set(total, a.cast(whole[total], total.type)) for total in totals)),
    )


def in_blocks(nest: Block, totals: list[Var], spill: Block, names: walk.Names) -> Block:
    """The nest, made to run `spill` before any of the totals has had more than BLOCK terms.

    They share a count, which goes up after each run of statements that adds to any of them once.
    """
    terms = names.var(f"{totals[0].name}_terms")
    count = (
        Accumulate(terms, "add", a.ONE),
        If(a.apply("eq", terms, a.size(BLOCK)), (*spill, Set(terms, a.ZERO))),
    )

    def counted(block: Block) -> Block:
        result: list[Stmt] = []
        added: set[Var] = set()
        for stmt in block:
            is_long = any(most_terms((stmt,), total) > 1 for total in totals)
            own = set(totals).intersection(walk.changed((stmt,)))
            if added and (is_long or added & own):
                result += count
                added.clear()
            result.append(walk.map_blocks(stmt, counted) if is_long else stmt)
            added.update(() if is_long else own)
        return *result, *(count if added else ())

    return Declare(terms, a.ZERO), *counted(nest)
