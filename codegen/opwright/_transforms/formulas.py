"""Names the costly formulas that a body repeats, or spells out inside a loop that does not change them.

That comes before differentiation. A name has one adjoint, so the formula's derivative is taken once too.
"""

from __future__ import annotations

from dataclasses import replace

from .._analysis.facts import Facts, all_run, awaits_overflow_check
from .._ir import walk
from .._ir.nodes import Block, Expr, For, Let, Load, Op, Stmt, Var
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .common import with_shared
from .dead_code import without_dead_code


def name_formulas(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if isinstance(stmt, For):
                *lets, stmt = _with_formulas_ahead(stmt, known, context.names)
                result += lets
            result.append(known.map_blocks(stmt, visit) if walk.contains(walk.blocks(stmt), For) else stmt)
        return tuple(result)

    if not any(map(_is_costly, walk.find(block, Op))):
        return block
    new = visit(block, context.facts)
    new = block if new == block else without_dead_code(new, ())
    return with_shared(new, _is_costly_step, context.names) if context.is_gradient else new


def _with_formulas_ahead(loop: For, facts: Facts, names: walk.Names) -> Block:
    varying, written = walk.varying((loop,)), walk.written((loop,)) | walk.allocated((loop,))
    lets: dict[Expr, Var] = {}
    fixed: dict[Var, Expr] = {}  # the loop's own names for tests and elements that it does not change
    for let in walk.find(loop.body, Let):
        if (
            let.var.type is not Type.SIZE
            and not walk.mentions(let.value, varying)
            and not _is_costly(let.value)
        ):
            fixed[let.var] = let.value

    runs = all_run(walk.perfect_nest(loop), varying)

    def exists(element: Load) -> bool:
        is_steady = element.buffer not in written and not awaits_overflow_check(loop)
        return is_steady and facts.assuming(runs).allows(element)

    def named(expr: Expr) -> Expr | None:
        expr = walk.substitute(expr, fixed) if isinstance(expr, Op) else expr
        if (
            walk.mentions(expr, varying)
            or not _is_costly(expr)
            or not all(map(exists, walk.find(expr, Load)))
        ):
            return None
        if expr not in lets:
            lets[expr] = names.var("invariant", expr.type)
        return lets[expr]

    body = walk.rewrite(loop.body, named)
    return *(Let(var, facts.guarded(value, runs)) for value, var in lets.items()), replace(loop, body=body)


def _is_costly(expr: Expr) -> bool:
    return expr.type.is_float and any(map(_is_costly_step, walk.find(expr, Op)))


def _is_costly_step(expr: Expr) -> bool:
    """Whether it is a function or a quotient of data. Attributes and sizes have no gradient."""
    if not isinstance(expr, Op) or not expr.type.is_float or not OPERATIONS[expr.name].costly:
        return False
    operands: list[Expr] = [*walk.variables(expr), *walk.find(expr, Load)]
    return any(x.type.is_float and x.type is not Type.DOUBLE for x in operands)
