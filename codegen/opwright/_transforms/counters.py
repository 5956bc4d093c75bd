"""A size that only counts turns, as `k += 1` and a list comprehension do, becomes a formula of the loops.

Its subscripts can then be proven, and its loops are independent.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Block,
    Check,
    Const,
    Declare,
    Expr,
    Fault,
    For,
    If,
    Let,
    Load,
    Op,
    Set,
    Stmt,
    Var,
    While,
)
from .._ir.polynomial import Polynomial, slope
from .._ir.types import Type
from . import Context


def count_turns(block: Block, context: Context) -> Block:
    """A `while` whose counter goes by fixed steps to a fixed bound becomes a `for`."""
    return walk.transform(block, lambda x: _counted(x, context.names) if isinstance(x, While) else None)


def _counted(loop: While, names: walk.Names) -> Block | None:
    match loop.body:
        case (*checks, Let(test, Op("lt" | "le" as order, (low, high))), If(condition, body, (stop,))):
            is_exit = stop == a.assignment(loop.running, a.FALSE)
            is_only_exit = is_exit and not walk.mentions(body, [*walk.variables(loop.running), test])
            if condition != test or not is_only_exit or low.type is not Type.SIZE:
                return None
        case _:
            return None
    varying, gap = walk.varying((loop,)), a.sub(high, low)
    counters = walk.variables(gap) & varying
    is_steady = all(isinstance(x, Check) and walk.is_invariant(x, varying) for x in checks)
    if len(counters) != 1 or not is_steady or walk.contains(gap, Load):
        return None
    (counter,) = counters
    gain, pace = _Counter(counter, varying, Facts()).gain(body), slope(gap, counter)
    if gain is None or pace is None or (step := -(a.as_int(a.mul(gain, pace)) or 0)) <= 0:
        return None
    left = gap if order == "le" else a.sub(gap, a.ONE)
    count = a.add(a.apply("floordiv", left, a.size(step)), a.ONE)
    turns = Let(names.var("turns"), Polynomial.of(count).expr())
    counted = For(names.var(f"{counter.name}_turn"), a.upto(turns.var), body, loop.position)
    return *checks, Check(a.apply("fits", count), Fault.OVERFLOW), turns, counted


def close_counters(block: Block, context: Context, facts: Facts | None = None) -> Block:
    done: list[Stmt] = []
    facts = facts or context.facts
    while block:
        stmt, block = block[0], block[1:]
        if isinstance(stmt, Declare) and stmt.var.type is Type.SIZE and stmt.var in walk.assigned(block):
            counter = _Counter(stmt.var, set(walk.assigned(block)), facts)
            if counter.gain(block) is not None:  # its name is left for its first value
                first = stmt.value if isinstance(stmt.value, Const) else stmt.var
                stmt, block = Let(stmt.var, stmt.value), counter.closed(block, first)
        if walk.contains(walk.blocks(stmt), Declare):
            stmt = facts.map_blocks(stmt, lambda body, inside: close_counters(body, context, inside))
        done.append(stmt)
        facts = facts.after(stmt)
    return tuple(done)


class _Counter:
    """`changing` are the variables that do not keep one value while it is in reach."""

    def __init__(self, var: Var, changing: set[Var], facts: Facts) -> None:
        self.var, self.changing, self.facts = var, changing, facts

    def gain(self, block: Block) -> Expr | None:
        """What the block adds to it, if that is the same in all the turns of each loop."""
        gains = [self._gain(stmt) for stmt in block if self.var in walk.assigned((stmt,))]
        known = [gain for gain in gains if gain is not None]
        return reduce(a.add, (a.ZERO, *known)) if known == gains else None

    def _gain(self, stmt: Stmt) -> Expr | None:
        match stmt:
            case Accumulate(_, "add", step) if walk.is_invariant(step, self.changing):
                return step
            case Set(_, Op("sub", (self.var, step))) if walk.is_invariant(step, self.changing):
                return a.apply("neg", step)
            case For(_, span, body) if (each := self.gain(body)) is not None:
                if walk.is_invariant((each, span), self.changing | walk.declared((stmt,))):
                    count = a.count_of(span)
                    is_natural = self.facts.proves(a.apply("le", a.ZERO, count))
                    return a.mul(count if is_natural else a.apply("max", count, a.ZERO), each)
        return None

    def closed(self, block: Block, value: Expr) -> Block:
        """The block without it, given its first value there."""
        result: list[Stmt] = []
        for stmt in block:
            if isinstance(stmt, For) and self.var in walk.assigned(stmt.body):
                at_start = a.add(value, a.mul(_turn(stmt), self.gain(stmt.body) or a.ZERO))
                result.append(replace(stmt, body=self.closed(stmt.body, at_start)))
            elif self.var not in stmt.assigns():
                if walk.mentions(stmt, [self.var]):
                    result.append(Check(a.apply("fits", value), Fault.OVERFLOW))
                result.append(walk.substitute(stmt, {self.var: value}))
            value = a.add(value, self.gain((stmt,)) or a.ZERO)
        return tuple(result)


def _turn(loop: For) -> Expr:
    """How many came before the present one."""
    moved, step = a.sub(loop.var, a.first_of(loop.range)), loop.range.step
    return a.apply("neg", moved) if a.is_value(step, -1) else a.apply("floordiv", moved, step)
