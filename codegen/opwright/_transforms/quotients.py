"""Passes that give the quotient `i // K` a loop of its own."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from .._analysis.facts import Facts, awaits_overflow_check
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Expr, For, If, Load, Op, Range, Stmt, Store
from .._ir.parser import formula
from .._ir.polynomial import cofactor, slope
from .._ir.types import Type
from . import Context, map_nests
from .bounds import eliminate_checks
from .simplify import simplify

# A quotient that changes more often than this is not worth a loop.
_SHORTEST_RUN = 8


def split_whole_runs(block: Block, context: Context) -> Block:
    """A loop of `N * K` iterations whose subscripts have `i // K` becomes one of N around one of K.

    They are then affine, so that later passes can see what the K share: a group's operand, or a sum.
    """

    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if any(op.name == "floordiv" for op in walk.find(_places(stmt), Op)):
                stmt = known.map_blocks(stmt, visit)
                while isinstance(stmt, For) and (new := _in_whole_runs(stmt, known, context.names)):
                    stmt = new
            result.append(stmt)
        return tuple(result)

    new = visit(block, context.facts)
    # What had to be assumed of a quotient may now follow from the loops, and would keep them in their order.
    bare = walk.transform(new, lambda stmt: () if isinstance(stmt, Assume) else None)
    valid = (each for each in dict.fromkeys((bare, new)) if new != block and context.accepts(each, block))
    return next((simplify(eliminate_checks(each, context), context) for each in valid), block)


def _places(stmt: Stmt) -> list[tuple[Expr, ...]]:
    """An innermost loop's loads do not count, since a vector can pick their lanes."""
    stores = [store.target for store in walk.find(stmt, Store)]
    return [x.indices for x in (walk.find(stmt, Load) if walk.depth(stmt) > 1 else stores)]


def _in_whole_runs(loop: For, facts: Facts, names: walk.Names) -> For | None:
    """The least divisor is taken first. A quotient by a multiple of it is then one of the new loop's."""
    found = _quotients(loop, _places(loop))
    quotients = [op for op in found if op.args[0] == loop.var]
    phases = [op for op in found if _is_phase(op, loop)]
    for quotient in sorted((*quotients, *phases), key=lambda op: len(walk.find(facts.resolve(op), Op))):
        count, length = loop.range.count, quotient.args[1]
        runs = whole = _runs(count, length, facts)
        if not whole and quotient in phases and facts.proves(a.apply("lt", a.ZERO, length)):
            runs = formula("(count - 1) // length + 1", count=count, length=length)
        if not runs or not any(facts.proves(a.apply("le", a.ZERO, each)) for each in (runs, length)):
            continue
        run, rest = (names.var(f"{loop.var.name}_{word}") for word in ("run", "tap"))
        place = a.add(a.mul(run, length), rest)
        values: dict[Expr, Expr] = {loop.var: place}
        for other in found:
            dividend, divisor = other.args
            if divisor == length and dividend == loop.var:
                values |= {other: run, Op("mod", other.args, Type.SIZE): rest}
            elif divisor == length and other in phases:
                phase = walk.substitute(other.args, {loop.var: rest})
                values[other] = a.add(run, a.apply("floordiv", *phase))
                values[Op("mod", other.args, Type.SIZE)] = a.apply("mod", *phase)
            elif other in quotients:
                times = cofactor(facts.spelled(divisor), facts.spelled(length))
                if times and facts.proves(a.apply("le", a.ZERO, times)):
                    values[other] = a.apply("floordiv", run, times)
        body = walk.substitute(loop.body, values)
        if not whole:  # a stride may be far longer than the loop
            body = (If(a.apply("lt", place, count), body),)
            length = length if a.as_int(length) else a.apply("min", length, count)
        inner = replace(loop, var=rest, range=a.upto(length), body=body)
        return replace(loop, var=run, range=a.upto(runs), body=(inner,))
    return None


def _is_phase(quotient: Op, loop: For) -> bool:
    """Whether it is `(i + tap) // K`, of an output's place and a stride, as in a transposed convolution."""
    (dividend, divisor), count = quotient.args, loop.range.count
    is_tested = a.apply("eq", Op("mod", quotient.args, Type.SIZE), a.ZERO) in walk.find(loop, Op)
    is_stride = is_tested or 0 < (a.as_int(divisor) or 0) < _SHORTEST_RUN
    is_shifted = dividend != loop.var and slope(dividend, loop.var) == a.ONE
    has_runs = divisor not in (walk.children(count) if a.is_op(count, "min") else [count])
    is_output = any(loop.var in store.target.indices for store in walk.find(loop, Store))
    return is_stride and is_shifted and has_runs and is_output and not walk.contains(dividend, Load)


def _runs(count: Expr, length: Expr, facts: Facts) -> Expr | None:
    """How many of that length make up the count, if none is left over."""
    if runs := cofactor(facts.spelled(count), facts.spelled(length)):
        return runs
    match facts.spelled(length):
        case Op("floordiv", (whole, groups)) if whole == facts.spelled(count):
            runs, divisor = groups, groups
        case _:
            runs, divisor = a.apply("floordiv", count, length), length
    return runs if facts.proves(a.apply("eq", a.apply("mod", count, divisor), a.ZERO)) else None


def _quotients(loop: For, root: object) -> list[Op]:
    """Those there of something that the loop moves, by a size that it does not change."""
    span, varying = loop.range, walk.varying((loop,))
    if span != a.upto(span.count) or walk.exit_test(loop) or awaits_overflow_check(loop, [loop.var]):
        return []
    found = (op for op in walk.find(root, Op) if op.name == "floordiv" and op.type is Type.SIZE)
    return [
        x for x in found if walk.mentions(x, [loop.var]) and walk.is_invariant((x.args[1], span), varying)
    ]


def split_at_quotients(block: Block, context: Context) -> Block:
    """A loop that uses `i // K` becomes one over that quotient, around one over the `i` that have it."""

    def versions(nest: For, facts: Facts) -> Block:
        tests: list[Expr] = []
        new = _split_inside((nest,), facts, tests, context.names)
        is_long = a.both(*(test for test in tests if walk.is_invariant(test, walk.varying((nest,)))))
        return new if is_long == a.TRUE else (If(is_long, new, (nest,)),)

    return map_nests(block, context.facts, versions)


def _split_inside(block: Block, facts: Facts, tests: list[Expr], names: walk.Names) -> Block:
    """Adds to `tests` the conditions on which the runs are long enough."""
    result: list[Stmt] = []
    for stmt, known in facts.through(block):
        new = stmt
        if walk.contains(walk.blocks(stmt), For) and any(x.name == "floordiv" for x in walk.find(stmt, Op)):
            new = known.map_blocks(stmt, partial(_split_inside, tests=tests, names=names))
        result.append((isinstance(stmt, For) and new is stmt and _split(stmt, known, tests, names)) or new)
    return tuple(result)


def _split(loop: For, facts: Facts, tests: list[Expr], names: walk.Names) -> For | None:
    count = loop.range.count
    for quotient in _quotients(loop, loop.body):
        dividend, divisor = quotient.args
        factor = a.as_int(slope(dividend, loop.var) or a.ZERO) or 0
        if not 0 < factor <= _SHORTEST_RUN or dividend != a.mul(a.size(factor), loop.var):
            continue
        is_long = a.apply("le", a.size(_SHORTEST_RUN * factor), divisor)
        if is_long == a.FALSE or not facts.assuming(a.runs(loop.range)).proves(
            a.apply("lt", a.ZERO, divisor)
        ):
            continue
        tests.append(is_long)
        run = names.var(f"{loop.var.name}_run")
        start, end = (_ceiling(a.mul(each, divisor), factor) for each in (run, a.add(run, a.ONE)))
        rest = {Op("mod", quotient.args, Type.SIZE): a.sub(dividend, a.mul(run, divisor))}
        span = Range(start, a.sub(a.apply("min", end, count), start), a.ONE)
        inner = replace(loop, range=span, body=walk.substitute(loop.body, {quotient: run, **rest}))
        last = walk.substitute(quotient, {loop.var: a.sub(count, a.ONE)})
        return For(
            run, a.upto(a.select(a.runs(loop.range), a.add(last, a.ONE), a.ZERO)), (inner,), loop.position
        )
    return None


def _ceiling(value: Expr, divisor: int) -> Expr:
    if divisor == 1:
        return value
    return a.add(a.apply("floordiv", a.sub(value, a.ONE), a.size(divisor)), a.ONE)
