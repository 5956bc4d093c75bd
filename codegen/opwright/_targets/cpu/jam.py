"""Unroll and jam: several iterations of a loop go in step through the loops inside it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Assume,
    Block,
    Buffer,
    Declare,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Stmt,
    Var,
)
from ..._ir.parser import formula
from ..._ir.polynomial import slope
from ..._ir.types import Type
from ..._transforms import Context
from ..._transforms.common import with_shared
from .nodes import Repair, Unrolled, lane_count
from .vectors.varying import Varying

_End = TypeVar("_End")


def unroll_and_jam(block: Block, context: Context) -> Block:
    def jammed(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Unrolled):
            return None
        return (_vectors if stmt.vector else _iterations)(stmt, context.names)

    def loaded_once(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, For) or walk.contains(stmt.body, For) or not walk.changed((stmt,)):
            return None
        body = with_shared(stmt.body, lambda x: x.type.is_float and walk.contains(x, Load), context.names)
        return (replace(stmt, body=body),)

    def nest(stmt: Stmt) -> Block:
        if isinstance(stmt, Unrolled):
            return walk.transform(walk.transform((stmt,), jammed), loaded_once)
        return (walk.map_blocks(stmt, lambda body: unroll_and_jam(body, context)),)

    return tuple(new for stmt in block for new in nest(stmt))


def is_border(stmt: Stmt) -> bool:
    """Whether it is a test of sizes alone, which most often holds in all of a tile's iterations."""
    if not isinstance(stmt, If) or stmt.otherwise or walk.contains(stmt.condition, Load):
        return False
    return all(var.type is Type.SIZE for var in walk.variables(stmt.condition))


class Own:
    """The `variables` and `arrays` of which each iteration of a loop needs a copy."""

    def __init__(self, loop: For) -> None:
        self.variables, self.arrays = {loop.var}, walk.allocated(loop.body)
        self.written = walk.written(loop.body)
        for stmt in walk.find(loop.body, Definition):
            if isinstance(stmt, Declare) or self.differs(stmt.value):
                self.variables.add(stmt.var)

    def differs(self, node: object) -> bool:
        return walk.mentions(node, self.variables) or any(
            x.buffer in self.written for x in walk.find(node, Load)
        )


def _iterations(loop: Unrolled, names: walk.Names) -> Block:
    """Where the last tile is not whole, its spare copies repeat the last iteration, and store nothing."""
    span, tile = loop.range, names.var(f"{loop.var.name}_tile")
    terms = {"start": span.start, "count": span.count, "tile": tile, "size": a.size(loop.copies)}
    counters = [names.var(loop.var.name) for _ in range(loop.copies)]
    places = [formula("tile * size + k", k=a.size(k), **terms) for k in range(loop.copies)]
    first: list[Stmt] = []
    for var, place in zip(counters, places, strict=True):
        first += Let(var, formula("start + min(place, count - 1)", place=place, **terms)), Assume(var, span)
    is_real = [a.TRUE, *(a.apply("lt", place, span.count) for place in places[1:])]
    body = _Jam(loop, zip(counters, is_real, strict=True), names).block(loop.body)
    tiles = a.upto(formula("(count - 1) // size + 1", **terms))
    return (If(a.runs(span), (For(tile, tiles, (*first, *body), loop.position),)),)


def _vectors(loop: Unrolled, names: walk.Names) -> Block:
    """A loop over tiles of whole vectors, and one over what is left.

    Where it may, a last tile overlaps the one before, or an only tile's last vector does, and leaves nothing.
    No part of a loop that threads or strips cut is shorter than a tile, so the cut does not decide which of
    the two loops has an iteration.
    """
    span, tile, lanes = loop.range, names.var(f"{loop.var.name}_tile"), lane_count(Varying(loop).bits)
    size = a.mul(a.size(loop.copies), lanes)
    terms = {"start": span.start, "count": span.count, "tile": tile, "size": size}
    offsets, ahead = [a.mul(a.size(k), lanes) for k in range(loop.copies)], list[Stmt]()
    first, tiles, rest = "start + tile * size", "count // size", "count % size"
    if _is_repeatable(loop):
        terms |= {"lanes": lanes, "least": offsets[-1]}
        offsets[-1] = offset = names.var(f"{loop.var.name}_last")
        ahead.append(Let(offset, formula("min(size, count) - lanes", **terms)))
        first = "start + max(min(tile * size, count - size), 0)"
        tiles, rest = "(count - 1) // size + 1 if least < count else 0", "0 if least < count else count"
    counters = [a.add(loop.var, each) for each in offsets]
    inside = tuple(Assume(counter, span) for counter in counters)
    body = _Jam(loop, ((counter, a.TRUE) for counter in counters), names).block(loop.body, has_borders=False)
    whole = Range(formula(first, **terms), lanes, a.ONE)
    left = Range(formula("start + count // size * size", **terms), formula(rest, **terms), a.ONE)
    one = For(loop.var, whole, (*inside, *body), loop.position, vector=True)
    last = For(loop.var, left, (inside[0], *loop.body), loop.position, vector=True)
    every = For(tile, a.upto(formula(tiles, **terms)), (one,), loop.position)
    return (If(a.runs(span), (*ahead, every, last)),)


def _is_repeatable(loop: For) -> bool:
    """Whether an iteration that runs twice has the effect of one."""
    written = walk.written(loop.body)
    adds = any(stmt.adds for stmt in walk.statements(loop.body))
    return not adds and all(load.buffer not in written for load in walk.loads(loop.body))


def _deciding(test: Expr, var: Var, ends: list[_End]) -> list[_End]:
    """Those of a rising variable's two ends at which a test must hold, if it is to hold in between.

    There are none unless the variable moves it evenly.
    """
    match test:
        case Op("lt" | "le", (low, high)) if step := slope(a.sub(high, low), var):
            known = a.as_int(step)
            return ends if known is None else ends[:1] if known >= 0 else ends[1:]
    return []


@dataclass(frozen=True)
class _Copy:
    """One iteration of a tile, under its own names. It writes to the loop's arrays only if it `is_real`."""

    variables: dict[Var, Expr]
    arrays: dict[Buffer, Buffer]
    is_real: Expr

    def of(self, stmt: Stmt) -> Stmt:
        def guarded(stmt: Stmt) -> Block | None:
            return (If(self.is_real, (stmt,)),) if set(stmt.writes()) - set(self.arrays.values()) else None

        stmt = walk.with_arrays(walk.substitute(stmt, self.variables), self.arrays)
        return stmt if self.is_real == a.TRUE else walk.transform((stmt,), guarded)[0]


class _Jam:
    """`counters` has each copy's value of the loop's variable, and whether that copy is real."""

    def __init__(self, loop: For, counters: Iterable[tuple[Expr, Expr]], names: walk.Names) -> None:
        self.var, self.own = loop.var, Own(loop)
        arrays = sorted(self.own.arrays, key=lambda array: array.name)
        self.copies = [
            _Copy(
                names.copies(self.own.variables - {loop.var}) | {loop.var: counter},
                {array: replace(array, name=names.fresh(array.name)) for array in arrays},
                is_real,
            )
            for counter, is_real in counters
        ]

    def block(self, block: Block, has_borders: bool = True) -> Block:
        result: list[Stmt] = []
        for is_sum, group in groupby(block, key=lambda stmt: isinstance(stmt, Accumulate)):
            run = tuple(group)
            # The operands of the shorter side of a tile then stay in registers.
            if is_sum and len(run) < len(self.copies):
                result += (copy.of(stmt) for copy in self.copies for stmt in run)
            else:
                result += (new for stmt in run for new in self._statement(stmt, has_borders))
        return tuple(result)

    def _statement(self, stmt: Stmt, has_borders: bool) -> Block:
        own = self.own
        is_shared = not own.differs(stmt.operands())
        if has_borders and is_shared and (taps := self._over_taps(stmt)):
            return (taps,)
        if is_shared and walk.blocks(stmt):
            return (walk.map_blocks(stmt, lambda body: self.block(body, has_borders)),)
        if isinstance(stmt, Repair):
            tests = (walk.substitute(stmt.condition, copy.variables) for copy in self.copies)
            return (Repair(a.either(*tests), self.block(stmt.then, has_borders=False)),)
        if has_borders and isinstance(stmt, If) and is_border(stmt) and walk.contains(stmt, Accumulate):
            return (self._across(stmt),)
        touched = {*stmt.defines(), *stmt.assigns()}
        if is_shared and not stmt.writes() and touched.isdisjoint({*own.variables, *own.arrays}):
            return (stmt,)
        return tuple(copy.of(stmt) for copy in self.copies)

    def _across(self, border: If) -> If:
        """Unless the test holds in all the copies, each makes it in the innermost loop."""
        tests = a.conjuncts(border.condition)
        own = a.both(*filter(self.own.differs, tests))
        tested = self.block(self._sunk(own, border.then), has_borders=False)
        choice = If(self._in_all(a.conjuncts(own)), self.block(border.then), tested)
        shared = [test for test in tests if not self.own.differs(test)]
        return If(a.both(*shared), (choice,)) if shared else choice

    def _over_taps(self, loop: Stmt) -> If | None:
        """An innermost loop needs no test of a border that holds at its own ends, in all the copies."""
        match loop:
            case For(var, span, (If(test, work) as border,)) if span == a.upto(span.count):
                deciding = [(x, _deciding(x, var, [a.ZERO, a.last_of(span)])) for x in a.conjuncts(test)]
                is_inner = is_border(border) and self.own.differs(test) and not walk.contains(work, For)
                if is_inner and walk.contains(work, Accumulate) and all(ends for _, ends in deciding):
                    tests = (walk.substitute(x, {var: end}) for x, ends in deciding for end in ends)
                    plain = replace(loop, body=self.block(work))
                    return If(self._in_all(tests), (plain,), self.block((loop,), has_borders=False))
        return None

    def _in_all(self, tests: Iterable[Expr]) -> Expr:
        """Whether they hold in every copy."""

        def copies(test: Expr) -> list[_Copy]:
            is_simple = walk.variables(test) & self.own.variables <= {self.var}
            return (is_simple and _deciding(test, self.var, [self.copies[0], self.copies[-1]])) or self.copies

        return a.both(*dict.fromkeys(walk.substitute(x, y.variables) for x in tests for y in copies(x)))

    def _sunk(self, test: Expr, block: Block) -> Block:
        match block:
            case (For() | If() as inner,) if walk.is_invariant(inner.operands(), self.own.variables):
                return (walk.map_blocks(inner, lambda body: body and self._sunk(test, body)),)
        return (If(test, block),)
