"""Passes that change a loop's range, so that its body has less to decide."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import starmap

from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Block,
    Check,
    Declare,
    Expr,
    Fault,
    Field,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Store,
    Var,
)
from .._ir.polynomial import Polynomial, same
from .._ir.types import Type
from . import Context
from .simplify import simplified

# No loop gets this far, and a few more can be added to it.
_NEVER = a.size(2**62)


def share_lengths(block: Block, context: Context) -> Block:
    """A size that the shape function has too takes its name, so that a loop plainly fills an axis."""
    given = [fact.args for fact in context.given if isinstance(fact, Op) and fact.name == "eq"]
    names = {x: context.facts.resolve(x) for x, _ in given if type(x) is Var and x.type is Type.SIZE}

    def named(stmt: Stmt, facts: Facts) -> Stmt:
        if not isinstance(stmt, Let) or not isinstance(stmt.value, Op) or stmt.var.type is not Type.SIZE:
            return stmt
        size: Expr = stmt.value
        match size:
            case Op("max", (count, a.ZERO)) if facts.proves(a.apply("le", a.ZERO, count)):
                size = count
        found = (name for name, value in names.items() if same(value, facts.resolve(size)))
        return replace(stmt, value=next(found, size))

    new = tuple(starmap(named, context.facts.through(block)))
    return block if new == block else simplified(new)


def unclamp_slices(block: Block, context: Context) -> Block:
    """A slice that is proven to end within its axis, as a frame of a signal does, has a fixed length."""

    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt in block:
            if any(map(_is_slice_bound, walk.find(stmt, Op))):
                plain = walk.rewrite(walk.header(stmt), partial(_unclamped, facts=facts))
                stmt = facts.map_blocks(walk.with_blocks(plain, walk.blocks(stmt)), visit)
            result.append(stmt)
            facts = facts.after(stmt)
        return tuple(result)

    return visit(block, context.facts)


def _is_slice_bound(size: Expr) -> bool:
    return a.is_op(size, "min") and isinstance(walk.children(size)[1], Field)


def _unclamped(size: Expr, facts: Facts) -> Expr | None:
    if size.type is not Type.SIZE or not isinstance(size, Op) or not walk.contains(size, Field):
        return None
    args = walk.rewrite(size.args, partial(_unclamped, facts=facts))
    if _is_slice_bound(size) and facts.proves(a.apply("le", *args)):
        return args[0]
    if size.name == "max" and args != size.args and facts.proves(a.apply("le", *reversed(args))):
        return Polynomial.of(args[0]).expr()
    return a.build(size.name, args, size.type)


def find_windows(block: Block, context: Context) -> Block:
    """A range from `max(i - r, 0)` to `min(i + r + 1, N)`, or the like, becomes a window."""
    return _with_windows(block, {}) if any(op.name == "min" for op in walk.find(block, Op)) else block


def _with_windows(block: Block, values: Mapping[Var, Expr]) -> Block:
    result: list[Stmt] = []
    values, changing = dict(values), walk.assigned(block)
    for stmt in block:
        if isinstance(stmt, Let) and stmt.var.type is Type.SIZE and walk.is_invariant(stmt.value, changing):
            values[stmt.var] = walk.substitute(stmt.value, values)
        stmt = walk.map_blocks(stmt, partial(_with_windows, values=values))
        if isinstance(stmt, For) and (window := _as_window(stmt, values)):
            check = Check(a.apply("fits", window.count), Fault.OVERFLOW, position=stmt.position)
            result += check, replace(stmt, range=window)
        else:
            result.append(stmt)
    return tuple(result)


def _as_window(loop: For, values: Mapping[Var, Expr]) -> Range | None:
    span = loop.range
    if span.limit or span.step != a.ONE or not walk.is_invariant(span, walk.assigned(loop.body)):
        return None
    places = (index for store in walk.find(loop, Store) for index in store.target.indices)
    if any(index != loop.var and walk.mentions(index, [loop.var]) for index in places):
        return None  # it fills a part of something, where the clamps are no array's borders
    lengths = [
        n for x in walk.find(loop, Load) for i, n in zip(x.indices, x.shape, strict=True) if i == loop.var
    ]
    match walk.substitute(span.start, values), walk.substitute(span.count, values):
        case Op("max", starts) as first, Op("sub", (Op("min", ends), same)) if (
            first == same and a.ZERO in starts
        ):
            start = starts[starts[0] == a.ZERO]
            for end, limit in (ends, ends[::-1]):
                size = Polynomial.of(a.sub(end, start)).expr()
                if limit in lengths and walk.variables(start) - walk.variables(size):
                    return Range(start, size, a.ONE, limit)
    return None


def bound_exits(block: Block, context: Context) -> Block:
    """A loop that breaks when its own variable passes a bound becomes one that ends there."""
    result: list[Stmt] = []
    for place, stmt in enumerate(block):
        if walk.contains(stmt, For):
            stmt = walk.map_blocks(stmt, lambda body: bound_exits(body, context))
        flag = walk.exit_test(stmt) if isinstance(stmt, For) else None
        if isinstance(stmt, For) and isinstance(flag, Var) and not walk.mentions(block[place + 1 :], [flag]):
            uses = [earlier for earlier in result if walk.mentions(earlier, [flag])]
            if uses == [Declare(flag, a.TRUE)] and (bounded := _bounded(stmt, flag, context.names)):
                result += bounded
                continue
        result.append(stmt)
    return tuple(result)


def _with_named_bound(loop: For, names: walk.Names) -> tuple[Block, For]:
    """A bound that the loop looks up, such as a sequence's length, is read once ahead of it."""
    match loop.body:
        case (If(Var(), (Let(test, Op("lt" | "le" as order, (bound, var))), If() as branch), ()) as turn,):
            is_steady = walk.written((loop,)).isdisjoint(load.buffer for load in walk.find(bound, Load))
            if var == loop.var and is_steady and not walk.mentions(bound, walk.varying((loop,))):
                end = Let(names.var("end"), a.select(a.runs(loop.range), bound, a.ZERO))
                then = walk.substitute((branch,), {test: a.apply(order, end.var, var)})
                return (end,), replace(loop, body=(replace(turn, then=then),))
    return (), loop


def _bounded(loop: For, flag: Var, names: walk.Names) -> Block | None:
    """The iteration that breaks is kept, for the checks in it."""
    first, loop = _with_named_bound(loop, names)
    match loop.body:
        case (If(Var(), (*checks, If(Op("lt" | "le", (bound, var)) as test, (Set() as stop,), rest)), ()),):
            is_plain = all(isinstance(each, Check) for each in checks) and loop.range == a.upto(
                loop.range.count
            )
            is_only_exit = stop == Set(flag, a.FALSE) and not walk.mentions((checks, rest), [flag])
            if (
                is_plain
                and is_only_exit
                and var == loop.var
                and walk.is_invariant(bound, walk.varying((loop,)))
            ):
                last = a.apply("min", a.apply("max", bound, a.size(-1)), _NEVER)
                count = a.apply("min", loop.range.count, a.add(last, a.size(2)))
                if not walk.mentions(tuple(checks), [var]):
                    return *first, replace(
                        loop, range=a.upto(count), body=(*checks, If(a.negate(test), rest))
                    )
    return None
