"""Takes out of a tiled sum the test that skips each term with a factor of zero, as a gradient's sums have.

The test only keeps 0 * inf out of the total. So the sum is made without it, and again if that gives a NaN.
"""

from __future__ import annotations

from dataclasses import replace

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Accumulate, Block, Declare, Expr, For, If, Op, Set, Stmt
from ..._transforms import Context
from .nodes import Repair, Unrolled


def drop_zero_tests(block: Block, context: Context) -> Block:
    return _without_tests(block, is_tiled=False)


def _without_tests(block: Block, is_tiled: bool) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        match result[-1:], stmt:
            case [Declare(total, start)], For(
                body=(If(test, (Accumulate(var, "add", term) as add,), ()),)
            ) if is_tiled and var == total and start == a.zero(total.type) and _is_about_a_factor(test, term):
                result += (
                    replace(stmt, body=(add,)),
                    Repair(a.apply("isnan", total), (Set(total, start), stmt)),
                )
            case _:
                inside = [
                    _without_tests(body, is_tiled or isinstance(stmt, Unrolled)) for body in walk.blocks(stmt)
                ]
                result.append(walk.with_blocks(stmt, inside))
    return tuple(result)


def _is_about_a_factor(test: Expr, term: Expr) -> bool:
    match test:
        case Op("not", (Op("eq", (factor, zero)),)) if factor.type.is_float and a.is_value(zero, 0):
            return _vanishes(term, factor)
    return False


def _vanishes(term: Expr, factor: Expr) -> bool:
    """Whether it is zero or NaN wherever the factor is zero."""
    match term:
        case Op("mul" | "neg", args):
            return any(_vanishes(arg, factor) for arg in args)
        case Op("add", args):
            return all(_vanishes(arg, factor) for arg in args)
    return term == factor
