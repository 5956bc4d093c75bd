"""Borders: most vectors lie wholly inside them, and need neither a clamp nor a mask."""

from __future__ import annotations

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Accumulate, Allocate, Block, Check, Expr, For, If, Let, Load, Op, Stmt, While
from ...._ir.parser import formula
from ...._ir.polynomial import slope
from ...._ir.types import Type
from ..nodes import lane_count
from .values import Vectors

# What clamps, reflects or wraps a subscript: the operands that it may leave as they are, and where it does.
_BORDERS = {
    "min": {"x": "x <= y", "y": "y <= x"},
    "max": {"x": "y <= x", "y": "x <= y"},
    "abs": {"x": "0 <= x"},
    "mod": {"x": "within(x, y)"},
    "select": {"y": "x", "z": "not x"},
}


def interior(block: Block, v: Vectors) -> tuple[Expr, Block]:
    """A condition on which no lane meets a clamp of the block's statements, and the block without them."""
    own, tests = walk.varying(block), list[Expr]()
    last = {v.var: a.sub(a.add(v.var, v.count), a.ONE)}

    def step(size: Expr) -> int:
        return a.as_int(v.slope(size) or a.ZERO) or 0

    def is_even(test: Expr) -> bool:
        """Whether it holds in all the lanes if it does at both ends."""
        (inner,) = walk.children(test) if a.is_op(test, "not") else (test,)
        return v.is_border_test(inner) and not (inner is not test and a.is_op(inner, "within"))

    def unclamped(expr: Expr) -> Expr | None:
        if a.is_op(expr, "fits"):
            return expr
        if not isinstance(expr, Op) or expr.name not in _BORDERS or expr.type is not Type.SIZE:
            return None
        args = walk.rewrite(expr.args, unclamped)
        terms = dict(zip("xyz", args, strict=False))
        ways = [(terms[name], formula(test, **terms)) for name, test in _BORDERS[expr.name].items()]
        ways = [(x, test) for x, test in ways if step(x) and is_even(test) and walk.is_invariant(args, own)]
        if not ways or (expr.name == "mod" and v.varies(args[1])):
            return a.apply(expr.name, *args)
        # The plainest one that goes the lanes' way is most likely the interior's.
        moving, test = min(ways, key=lambda way: (step(way[0]) < 0, len(walk.find(way[0], Op))))
        tests.extend((test, walk.substitute(test, last)))
        return moving

    done: list[Stmt] = []
    rest = list(block)
    while rest:
        stmt = rest.pop(0)
        is_size = isinstance(stmt, Let) and stmt.var.type is Type.SIZE
        is_subscript = is_size or walk.contains(stmt, Load, Check)
        new = walk.rewrite(stmt, unclamped) if is_subscript and not walk.blocks(stmt) else stmt
        if (
            isinstance(new, Let)
            and new is not stmt
            and walk.is_invariant(new.value, own)
            and v.slope(new.value)
        ):
            rest = list(walk.substitute(tuple(rest), {new.var: new.value}))
        else:
            done.append(new)
    return a.both(*dict.fromkeys(tests)), tuple(done)


def is_at_border(branch: If, mask: Expr, v: Vectors) -> bool:
    return mask == v.all_lanes and all(map(v.is_border_test, a.conjuncts(branch.condition)))


def in_all_lanes(test: Expr, v: Vectors, is_whole: bool) -> Expr:
    """A border's test holds in every lane if it does at both ends."""
    last = walk.substitute(test, {v.var: a.sub(a.add(v.var, v.count), a.ONE)})
    return a.both(*[a.apply("eq", v.count, lane_count(v.bits))] * is_whole, test, last)


def moves_across(loop: For, border: If, v: Vectors) -> bool:
    """Whether the loop moves all the lanes evenly across the border, and folds what lies inside it."""
    if type(loop) is not For or loop.range != a.upto(loop.range.count) or v.varies(loop.range):
        return False
    tests = a.conjuncts(border.condition)
    is_even = all(slope(side, loop.var) for test in tests for side in walk.children(test))
    is_plain = not border.otherwise and not walk.contains(border.then, For) and only_folds(border.then)
    return is_plain and is_even and all(map(v.varies, tests))


def only_folds(block: Block) -> bool:
    folds = walk.find(block, Accumulate)
    is_plain = not walk.contains(block, Check, While, Allocate)
    return is_plain and bool(folds) and not any(fold.found for fold in folds)
