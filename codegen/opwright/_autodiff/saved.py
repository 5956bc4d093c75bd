"""Reads in the forward call's outputs what the gradient would otherwise compute again."""

from __future__ import annotations

from dataclasses import replace

from .._analysis.dependence import is_final_when_read
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Block,
    Declare,
    Definition,
    Expr,
    For,
    Let,
    Load,
    Op,
    Stmt,
    Store,
    Var,
    While,
)
from .._ir.types import Type
from . import memory
from .derivation import Result
from .tags import uncast
from .tapes import Keep


def with_outputs_read(block: Block, result: Result, names: walk.Names) -> Block:
    """Marks the loads of an output that is a table, and the costly values that are stored in it."""
    buffer, saved = result.buffer, result.saved
    if saved is None or not result.is_exact or not is_final_when_read(block, buffer):
        return block
    holds_values = buffer.type.is_float or buffer.dtype == "bool"
    is_written_once = holds_values and memory.is_written_once(block, buffer)
    loaded: set[Var] = set()
    if memory.is_read(block, buffer):
        block, loaded = memory.with_named_loads(block, buffer, names)

    def in_saved(expr: Expr) -> Expr | None:
        return replace(expr, buffer=saved) if isinstance(expr, Load) and expr.buffer == buffer else None

    def visit(block: Block) -> Block:
        done: list[Stmt] = []
        costly: set[Var] = set()
        for stmt in block:
            match stmt:
                case _ if walk.contains(stmt, For, While):
                    costly.update(walk.changed((stmt,)))
                case Definition(var, value) if _is_costly(value, costly):
                    costly.add(var)
                case Store(target, value) if target.buffer == buffer and is_written_once:
                    if _is_costly(value, costly):
                        stmt = _kept(stmt, done, replace(target, buffer=saved), names)
            done.append(walk.map_blocks(stmt, visit))
            if isinstance(stmt, Declare) and stmt.var in loaded:
                done.append(Keep(stmt.var, walk.rewrite(stmt.value, in_saved)))
        return tuple(done)

    return visit(block)


def _is_costly(value: Expr, costly: set[Var]) -> bool:
    """Whether it takes a loop or a random draw."""
    return walk.mentions(value, costly) or any(op.name == "random" for op in walk.find(value, Op))


def _kept(store: Store, before: list[Stmt], slot: Load, names: walk.Names) -> Store:
    """Marks the stored value where it is defined, among the statements `before` the store."""
    value = uncast(store.value)
    if value.type is Type.BOOL:
        known = a.negate(a.apply("eq", slot, a.zero(slot.type)))
    elif value.type.is_float:
        known = slot
    else:
        return store
    if not isinstance(value, Var):
        before.append(Let(named := names.var(store.target.buffer.name, value.type), value))
        value, store = named, replace(store, value=a.cast(named, slot.type))
    for place, stmt in enumerate(before):
        if isinstance(stmt, Let) and stmt.var == value:
            if walk.is_invariant((slot.shape, slot.indices), walk.varying(tuple(before[place:]))):
                before[place : place + 1] = Declare(value, stmt.value), Keep(value, known)
            break
    return store
