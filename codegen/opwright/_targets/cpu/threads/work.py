"""Guesses at the time of a nest, which decide whether it is worth threads."""

from __future__ import annotations

from ...._analysis.lengths import bound_on
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Assume, Block, Check, Expr, For, If, Load, Op, Stmt, Var
from ...._ir.types import Type

# Roughly in nanoseconds: an operation, and one lane of it. A function such as `exp` is so many operations.
_SCALAR_COST, _VECTOR_COST, _FUNCTION = 0.25, 0.0625, 12
# How often a loop of unknown length is taken to run.
_GUESSED_COUNT = a.size(16)


def degree(stmt: Stmt) -> int:
    """How many lengths that are not constants its time is a product of."""
    inner = max((degree(each) for body in walk.blocks(stmt) for each in body), default=0)
    return inner + (_factors(stmt.range.count) if isinstance(stmt, For) else 0)


def _factors(count: Expr) -> int:
    if isinstance(count, Op) and count.name == "mul":
        return sum(map(_factors, count.args))
    return a.as_int(count) is None


def nanoseconds(loop: For, varying: set[Var], vector: bool = False) -> Expr:
    vector, steps = vector or loop.vector, _unconditional(loop.body)
    own = tuple(stmt for stmt in steps if not isinstance(stmt, For | Assume | Check))
    operations = [op for op in set(walk.find(own, Op)) if op.type.is_float]
    count = len(set(walk.find(own, Load))) + sum(_FUNCTION if walk.is_call(op) else 1 for op in operations)
    total: Expr = a.constant(max(count, 2) * (_VECTOR_COST if vector else _SCALAR_COST), Type.DOUBLE)
    for inner in steps:
        total = a.add(total, nanoseconds(inner, varying, vector)) if isinstance(inner, For) else total
    span = loop.range
    length = a.apply("min", span.count, span.limit) if span.limit else span.count
    turns = bound_on(length, walk.variables(length) - varying) or _GUESSED_COUNT
    return a.mul(a.cast(turns, Type.DOUBLE), total)


def _unconditional(block: Block) -> list[Stmt]:
    return [
        part
        for stmt in block
        for part in (_unconditional((*stmt.then, *stmt.otherwise)) if isinstance(stmt, If) else [stmt])
    ]
