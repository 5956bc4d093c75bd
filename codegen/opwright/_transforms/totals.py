"""Gives each total of a loop that adds up several kinds of product a loop of its own.

`gate += x * a; value += x * b` is two products of matrices. That comes before differentiation, so that each
gets its register tiles, and its gradient its own contractions. In a gradient a maximum gets its own loop too,
which can then be taken as a search.
"""

from __future__ import annotations

from functools import partial

from .._analysis.dependence import is_sweep
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Definition, Expr, For, If, Let, Load, Op, Set, Stmt
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .dead_code import without_dead_code
from .simplify import with_values_spelled

# How many times the arithmetic of the one loop all the new ones may have, and what a function counts as.
_MAX_GROWTH, _COSTLY = 1.5, 16
# The operations below which a term is written out in full.
_SHORT_TERM = 8


def split_totals(block: Block, context: Context, around: tuple[Expr, ...] = ()) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, For) and around and only_totals(stmt) and not is_sweep(stmt, around):
            spelled = with_values_spelled(stmt, partial(_is_operand, loop=stmt))
            gains = context.is_gradient or _shares_operands(spelled, around)
            result += _one_for_each_total(spelled, context.names) if gains else (spelled,)
        elif context.is_gradient and isinstance(stmt, For) and _holds_searches(stmt):
            result += _one_for_each_total(stmt, context.names)
        else:
            inside = (*around, *(var for var, _ in stmt.ranges()))
            result.append(walk.map_blocks(stmt, partial(split_totals, context=context, around=inside)))
    return tuple(result)


def _shares_operands(loop: For, around: tuple[Expr, ...]) -> bool:
    """The moments of a window share none with their neighbours, and so had better share their loads."""
    return not all(walk.variables(x.indices) >= walk.variables(around) for x in walk.find(loop, Load))


def _holds_searches(loop: For) -> bool:
    """Whether it only carries variables that know nothing of each other, and not all of them are sums."""
    carried = walk.changed((loop,))
    is_plain = all(isinstance(x, Definition | Set | Accumulate | If) for x in walk.statements(loop.body))
    if not is_plain or len(carried) < 2 or only_totals(loop):
        return False
    return all(walk.changed(without_dead_code((loop,), {var})) == [var] for var in carried)


def _is_operand(value: Expr, loop: For) -> bool:
    """Whether it is better written out: an element, a formula of counters, or a step of a short term.

    A name would have an adjoint, which no contraction has, or keep an angle's cosine from its table.
    """
    is_counted = all(var.type in (Type.SIZE, Type.DOUBLE) for var in walk.variables(value))
    if is_counted and (isinstance(value, Load) or not walk.contains(value, Load)):
        return value.type.is_float
    return value.type.is_float and _arithmetic((loop,)) < _SHORT_TERM


def _one_for_each_total(loop: Stmt, names: walk.Names) -> Block:
    totals = walk.changed((loop,))
    if len(totals) < 2:
        return (loop,)
    loops = [without_dead_code((loop,), {total}) for total in totals]
    if sum(map(_arithmetic, loops)) > _MAX_GROWTH * _arithmetic((loop,)):
        return (loop,)
    return tuple(stmt for own in loops for stmt in walk.substitute(own, names.copies(walk.declared(own))))


def only_totals(loop: Stmt) -> bool:
    """Whether it does nothing but add terms to variables, which it does not read."""

    def fits(stmt: Stmt) -> bool:
        if isinstance(stmt, Accumulate):
            return stmt.fold == "add" and stmt.var.type.is_float
        return isinstance(stmt, For | If | Let)

    return all(map(fits, walk.statements((loop,)))) and walk.reads((loop,)).isdisjoint(walk.changed((loop,)))


def _arithmetic(block: Block) -> int:
    ops = (op for op in set(walk.find(block, Op)) if op.args and op.args[0].type.is_float)
    return len(walk.find(block, Accumulate)) + sum(_COSTLY if OPERATIONS[op.name].costly else 1 for op in ops)
