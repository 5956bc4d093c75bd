"""Bounds-check elimination: removes the checks that can be proven, and hoists the others out of loops."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

from .._analysis.dependence import is_sweep
from .._analysis.facts import Facts, awaits_overflow_check, is_member
from .._analysis.solver import GLANCE
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Check, Expr, Fault, For, If, Let, Load, Op, Stmt, Var
from .._ir.polynomial import slope
from .._ir.types import Type
from . import Context, map_nests

_ARITHMETIC = ("add", "sub", "mul", "neg", "abs", "min", "max", "floordiv", "mod")
_SMALL_POWERS = (2, 3, 4)


def eliminate_checks(block: Block, context: Context) -> Block:
    return _unproven(block, context.facts)


def _unproven(block: Block, facts: Facts) -> Block:
    kept: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, Check):
            if (
                stmt in kept
                and not walk.contains(stmt, Load)
                and not walk.mentions(stmt, walk.assigned(block))
            ):
                continue
            if not a.is_op(stmt.condition, "fits") and facts.assuming(stmt.when).proves(stmt.condition):
                continue
            stmt = replace(
                stmt,
                when=a.both(*(part for part in a.conjuncts(stmt.when) if not facts.proves(part, GLANCE))),
            )
        elif isinstance(stmt, Assume) and _is_needless(stmt, facts):
            continue
        elif walk.contains(stmt, Check, Assume):
            stmt = facts.map_blocks(stmt, _unproven)
        kept.append(stmt)
        facts = facts.after(stmt)
    return tuple(kept)


def _is_needless(assumption: Assume, facts: Facts) -> bool:
    """One about a product with a choice, as a broadcast's subscript is, would be slow to prove each time."""
    factors = walk.children(assumption.value) if a.is_op(assumption.value, "mul") else ()
    equations = (fact.args for fact in facts.conditions if isinstance(fact, Op) and fact.name == "eq")
    is_hard = factors and any(var in factors and a.is_op(value, "select") for var, value in equations)
    return not is_hard and facts.proves(is_member(assumption.value, assumption.range))


def hoist_checks(block: Block, context: Context) -> Block:
    block = tuple(moved for stmt in block for moved in _check_overflow_first(stmt))
    return walk.transform(block, lambda stmt: _hoist(stmt) if isinstance(stmt, For) else None)


def _check_overflow_first(nest: Stmt) -> Block:
    """Checks a nest's size arithmetic once, ahead of it, for all the values that its loops give."""
    varying = walk.varying((nest,))
    first: list[Check] = []

    def interval(expr: Expr, known: Mapping[Var, Expr]) -> Expr | None:
        if walk.is_invariant(expr, varying):
            return expr
        if not isinstance(expr, Op):
            return known.get(expr) if isinstance(expr, Var) else None
        if expr.name == "pow" and (times := a.as_int(expr.args[1]) or 0) in _SMALL_POWERS:
            return interval(reduce(a.mul, [expr.args[0]] * times), known)
        if expr.name in ("window_count", "cast"):
            most = (
                expr.args[2]
                if expr.name == "window_count"
                else a.ONE
                if expr.args[0].type is Type.BOOL
                else None
            )
            return most and interval(Op("between", (a.ZERO, most), Type.SIZE), known)
        name, args = ("between", expr.args[1:]) if expr.name == "select" else (expr.name, expr.args)
        parts = tuple(part for arg in args if (part := interval(arg, known)) is not None)
        return (
            Op(name, parts, Type.SIZE)
            if name in (*_ARITHMETIC, "between") and len(parts) == len(args)
            else None
        )

    def visit(stmt: Stmt, known: dict[Var, Expr], when: Expr) -> Block:
        match stmt:
            case Let() if stmt.var.type is Type.SIZE and (bound := interval(stmt.value, known)):
                known[stmt.var] = bound
            case Check(Op("fits", (size,))) if stmt is not nest and (bound := interval(size, known)):
                first.append(replace(stmt, condition=a.apply("fits", bound), when=when))
                return ()
            case If():
                guards = (
                    (stmt.condition, a.negate(stmt.condition))
                    if walk.is_invariant(stmt.condition, varying)
                    else (a.TRUE,) * 2
                )
                then, otherwise = (
                    visit_all(side, known, a.both(when, guard))
                    for side, guard in zip(walk.blocks(stmt), guards, strict=True)
                )
                return (replace(stmt, then=then, otherwise=otherwise),)
            case For(var, span) if walk.exit_test(stmt) is None:
                last = a.add(span.start, a.mul(a.sub(span.count, a.ONE), span.step))
                ends = (a.ZERO, a.sub(span.limit, a.ONE)) if span.limit else (span.start, last)
                bound = interval(Op("between", ends, Type.SIZE), known)
                when = a.both(when, a.runs(span)) if walk.is_invariant(span, varying) else when
                return (
                    replace(stmt, body=visit_all(stmt.body, known | {var: bound} if bound else known, when)),
                )
        return (stmt,)

    def visit_all(block: Block, known: dict[Var, Expr], when: Expr) -> Block:
        known = dict(known)
        return tuple(kept for stmt in block for kept in visit(stmt, known, when))

    rest = visit(nest, {}, a.TRUE)
    return (*_outermost(first), *rest)


def _outermost(checks: list[Check]) -> list[Check]:
    """Arithmetic that is part of another check's is checked with it."""

    def operands(size: Expr) -> list[Expr]:
        args = size.args if isinstance(size, Op) and size.name in (*_ARITHMETIC, "between") else ()
        return [*args, *(part for arg in args for part in operands(arg))]

    sizes = {check: check.condition.args[0] for check in checks if isinstance(check.condition, Op)}
    covered = {(part, check.when) for check, size in sizes.items() for part in operands(size)}
    return [check for check, size in sizes.items() if (size, check.when) not in covered]


def _hoist(loop: For) -> Block:
    varying = walk.varying(loop.body)
    before: list[Stmt] = []
    body: list[Stmt] = []
    asserted: set[Var] = set()
    for stmt in loop.body:
        # An assert that stays must get to speak before a subscript that it may be there to explain.
        if (
            isinstance(stmt, Check)
            and walk.is_invariant(stmt, varying | asserted)
            and (moved := _outside(stmt, loop, body))
        ):
            before += moved
            body += _between_the_ends(stmt, loop.var)
            continue
        if (
            isinstance(stmt, Check)
            and stmt.fault is Fault.VALUE
            and loop.var in walk.variables(stmt.condition)
        ):
            asserted.add(loop.var)
        body.append(stmt)
    return (*before, replace(loop, body=tuple(body)))


def _between_the_ends(check: Check, var: Var) -> Block:
    """What a moved check leaves behind, since the solver may not see that a quotient is monotone."""
    match check.condition:
        case Op("within", (index, length)):
            if any(op.name == "floordiv" and walk.mentions(op, [var]) for op in walk.find(index, Op)):
                return (Assume(index, a.upto(length), check.when),)
    return ()


def _outside(check: Check, loop: For, staying: list[Stmt]) -> list[Check]:
    """Checks that stand for this one ahead of the loop; none if there are no such."""
    var, span = loop.var, loop.range
    check = replace(
        check, when=a.both(*dict.fromkeys([*a.conjuncts(a.runs(span)), *a.conjuncts(check.when)]))
    )
    if not walk.mentions(check, [var]):
        return [check]
    match check.condition:
        case Op("within", (index, length)) if not walk.mentions((length, check.when), [var]):
            # The two ends speak for the rest only if nothing between them can wrap.
            may_wrap = any(isinstance(stmt, Check) and a.is_op(stmt.condition, "fits") for stmt in staying)
            if may_wrap or not _is_monotone(index, var):
                return []
            return [walk.substitute(check, {var: end}) for end in (a.first_of(span), a.last_of(span))]
    return []


def _is_monotone(expr: Expr, var: Var) -> bool:
    if expr.type is not Type.SIZE:
        return False
    if slope(expr, var) is not None:
        return True
    if not isinstance(expr, Op) or expr.name not in ("add", "sub", "mul", "neg", "min", "max", "floordiv"):
        return False
    moving = [arg for arg in expr.args if walk.mentions(arg, [var])]
    return (
        len(moving) == 1
        and (expr.name != "floordiv" or moving[0] is expr.args[0])
        and _is_monotone(moving[0], var)
    )


def version_checks(block: Block, context: Context) -> Block:
    """A subscript under a border's test is checked in vain if it is in range even without that test.

    A nest that goes over its arrays many times gets a copy with no checks, for the calls where that is so.
    """

    def versions(nest: For, facts: Facts) -> Block:
        if not walk.contains(nest, Check) or is_sweep(nest) or awaits_overflow_check(nest):
            return (nest,)
        checks = _unguarded((nest,))
        if not checks or not walk.is_invariant(tuple(checks), walk.varying((nest,))):
            return (nest,)
        needed = (test for each in checks for test in (*a.conjuncts(each.when), each.condition))
        holds = a.both(*dict.fromkeys(needed))
        free = _unproven((nest,), facts.assuming(holds))
        return (nest,) if walk.contains(free, Check) else (If(holds, free, (nest,)),)

    return map_nests(block, context.facts, versions)


def _unguarded(block: Block) -> list[Check]:
    """Its checks, as far out as they can go past the tests that do not look at their loops."""
    checks = [stmt for stmt in block if isinstance(stmt, Check)]
    for stmt in block:
        inner = [check for body in walk.blocks(stmt) for check in _unguarded(body)]
        if isinstance(stmt, For):
            tests = [branch.condition for branch in walk.find(stmt, If)]
            is_tested = walk.mentions(tests, [stmt.var]) and walk.mentions(tuple(inner), [stmt.var])
            inner = inner if is_tested else [x for each in inner for x in _outside(each, stmt, []) or [each]]
        checks += inner
    return checks
