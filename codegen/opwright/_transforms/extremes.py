"""`if x > best: best = x` is a maximum that passes over NaN. As a fold, it can be taken in any order."""

from __future__ import annotations

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Expr, Fold, If, Let, Op, Set, Stmt, Var
from . import Context


def fold_extremes(block: Block, context: Context) -> Block:
    """It follows differentiation, since a fold would give a gradient to a first value that only ties."""

    result: list[Stmt] = []
    for stmt in block:
        match result[-1:], stmt:
            case [Let(name, test)], If(condition) if name == condition and (fold := _folded(test, stmt)):
                result[-1:] = [*result[-1:] * (walk.find(block, Var).count(name) > 2), fold]
            case _, If(condition) if fold := _folded(condition, stmt):
                result.append(fold)
            case _:
                result.append(walk.map_blocks(stmt, lambda inner: fold_extremes(inner, context)))
    return tuple(result)


def _folded(test: Expr, branch: If) -> Accumulate | None:
    match test, branch.then, branch.otherwise:
        case Op("lt" | "le", (low, high)), (Set(best, value),), () if best.type.is_float:
            new = value.args[0] if isinstance(value, Op) and value.name == "stop_gradient" else value
            fold: Fold = "max" if best == low else "min"
            if {low, high} == {best, new} and not walk.mentions(new, [best]):
                return Accumulate(
                    best, fold, a.select(a.apply("eq", new, new), new, a.identity(fold, best.type))
                )
    return None
