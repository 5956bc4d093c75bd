"""Takes out of a tiled sum the test that skips each term with a factor of zero, as a gradient's sums have.

The test only keeps 0 * inf out of the total. So the sum is made without it, and again if that gives a NaN.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Accumulate, Block, Declare, Expr, For, If, Let, Op, Set, Stmt, Var
from ..._transforms import Context
from .nodes import Repair, Unrolled


def drop_zero_tests(block: Block, context: Context) -> Block:
    return _without_tests(block, is_tiled=False)


def _without_tests(block: Block, is_tiled: bool) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        if is_tiled and result and (unchecked := _unchecked(result[-1], stmt)):
            result += unchecked
        else:
            inside = partial(_without_tests, is_tiled=is_tiled or isinstance(stmt, Unrolled))
            result.append(walk.map_blocks(stmt, inside))
    return tuple(result)


def _unchecked(before: Stmt, nest: Stmt) -> Block | None:
    """What takes the nest's place, if it is such a sum, and starts from zero."""
    match before, nest:
        case Declare(total, start), For() if start == a.zero(total.type):
            is_sum = all(isinstance(x, For | If | Let | Accumulate) for x in walk.statements((nest,)))
            if is_sum and walk.changed((nest,)) == [total] and total not in walk.reads((nest,)):
                plain = without_zero_tests((nest,), {total})
                again = Repair(a.apply("isnan", total), (Set(total, start), nest))
                return (*plain, again) if plain != (nest,) else None
    return None


def without_zero_tests(block: Block, totals: Collection[Var]) -> Block:
    return walk.transform(block, partial(_without_test, totals=totals))


def _without_test(step: Stmt, totals: Collection[Var]) -> Block | None:
    """The test may be a branch or a choice, and stand beside others."""
    match step:
        case If(test, (Accumulate(var, "add", term),) as adds, ()) if var in totals:
            others = [part for part in a.conjuncts(test) if not _is_about_a_factor(part, term)]
            if others != a.conjuncts(test):
                return (If(a.both(*others), adds),) if others else adds
        case Accumulate(var, "add", Op("select", (test, zero, term))) if var in totals and a.is_value(
            zero, 0
        ):
            return (replace(step, value=term),) if _is_about_a_factor(a.negate(test), term) else None
    return None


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
