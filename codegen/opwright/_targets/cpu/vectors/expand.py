"""Rewrites each chosen loop in vector operations.

Branches become masks. A loop inside it runs for as long as any lane's does, and a scratch array gets a last
axis for the lanes.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...._analysis.dependence import only_fold
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes
from ...._ir.nodes import (
    LANE,
    Accumulate,
    Allocate,
    Assume,
    Block,
    Check,
    Declare,
    Definition,
    Expr,
    Fill,
    Fold,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Set,
    Sort,
    Stmt,
    Store,
    UnknownNode,
    Var,
    While,
)
from ...._ir.polynomial import Polynomial
from ...._ir.types import Type
from ...._transforms import Context
from ..nodes import EachLane, InOrder, Most, Prefetch, Repair, SortLanes, Taps, VectorLoop, lane_count
from .borders import in_all_lanes, interior, is_at_border, moves_across, only_folds
from .private import with_private_arrays
from .reductions import Partials
from .search import probe
from .values import Vectors, any_lane

# How far ahead of its stores an output is fetched.
_ELEMENTS_AHEAD = a.size(512)
# The most statements of a body that is worth a second copy for the last vector.
_MAX_PEELED = 48


def vectorise(block: Block, context: Context) -> Block:
    return vectorised(block, context.names)


def vectorised(block: Block, names: walk.Names, outer: Mapping[Var, Partials] = {}) -> Block:
    """The lanes of a reduction stay apart through the loops around it, as far as `outer` says."""
    result: list[Stmt] = []
    for stmt in block:
        own = Partials(names)
        if isinstance(stmt, For) and stmt.vector:
            stmt = _Loop(stmt, names, own, outer).expanded()
        elif any(loop.vector for loop in walk.find(stmt, For)):
            folds = [
                var for var in walk.changed((stmt,)) if isinstance(stmt, For) and only_fold(var, stmt.body)
            ]
            inner = {**dict.fromkeys(folds, own), **outer}
            stmt = walk.with_blocks(stmt, [vectorised(body, names, inner) for body in walk.blocks(stmt)])
        result += [*own.before, stmt, *own.after]
    return tuple(result)


class _Loop:
    """A `mask` is a vector of the lanes that run a statement. `homes` has each variable's own."""

    def __init__(self, loop: For, names: walk.Names, own: Partials, outer: Mapping[Var, Partials]) -> None:
        self.names, self.own, self.outer = names, own, outer
        self.found = names.var("found", Type.BOOL)
        self.loop = with_private_arrays(loop, names)
        tried = (new for stmt in self.loop.body for new in self._with_probe(stmt))
        self.v = Vectors(replace(self.loop, body=tuple(tried)), names.var("lanes"))
        self.homes: dict[Var, Expr] = {}

    def _with_probe(self, stmt: Stmt) -> Block:
        return probe(stmt.body, self.found) if isinstance(stmt, InOrder) else (stmt,)

    def expanded(self) -> VectorLoop:
        loop, v = self.loop, self.v
        body = self.block(loop.body, v.all_lanes)
        span = Range(a.first_of(loop.range), a.count_of(loop.range), a.ONE)
        is_small = len(list(walk.statements(body))) <= _MAX_PEELED and span.count != lane_count(v.bits)
        match loop.body:
            case (InOrder(tail),) if running := walk.exit_test(replace(loop, body=tail)):
                return VectorLoop(loop.var, v.count, span, v.bits, body, is_small, running)
        return VectorLoop(loop.var, v.count, span, v.bits, body, is_small)

    def block(self, block: Block, mask: Expr) -> Block:
        if not any(stmt.ranges() or isinstance(stmt, InOrder) for stmt in walk.statements(block)):
            is_inside, plain = interior(block, self.v)
            if is_inside != a.TRUE and not any(map(self._is_unique, walk.statements(block))):
                return (If(is_inside, self._each(plain, mask), self._each(block, mask)),)
        return self._each(block, mask)

    def _is_unique(self, stmt: Stmt) -> bool:
        """Whether it cannot stand twice: an argmax has one set of lanes, and a search's probe one flag."""
        is_probe = self.found in stmt.defines()
        return is_probe or (
            isinstance(stmt, Accumulate) and stmt.found is not None and stmt.var in self.v.reduced
        )

    def _each(self, block: Block, mask: Expr) -> Block:
        return tuple(new for stmt in block for new in self.statement(stmt, mask))

    def statement(self, stmt: Stmt, mask: Expr) -> Block:
        v = self.v
        match stmt:
            case Accumulate(var, found=found) if var in v.reduced:
                if found:
                    return self.own.compete(stmt, v, mask, a.first_of(self.loop.range))
                return self.outer.get(var, self.own).fold(stmt, v, mask)
            case Most(var, value):
                return (Let(var, Op("fold_max", (v.blend(mask, value, a.ZERO),), var.type)),)
            case Definition(var) | Set(var) | Accumulate(var) if not v.varies(var):
                return (stmt,)
            case Definition(var, value):
                self.homes[var] = mask
                return (replace(stmt, var=v.variable(var), value=v(value, mask)),)
            case Set(var, value):
                whole = mask == self.homes[var]
                return (Set(v.variable(var), v(value, mask) if whole else v.blend(mask, value, var)),)
            case Accumulate(var, "add", value) if v.has_operations(var.type):
                term = v(value, mask) if mask == self.homes[var] else v.blend(mask, value, a.zero(var.type))
                return (Accumulate(v.variable(var), "add", term),)
            case Accumulate(var, _, value, found=Var()) if not isinstance(value, Var) and v.varies(value):
                v.varying.add(named := self.names.var("value", var.type))
                return self._each((Let(named, value), replace(stmt, value=named)), mask)
            case Accumulate():
                return self.block(a.assignments(stmt), mask)
            case Store():
                return self._store(stmt, mask)
            case Prefetch(place):
                is_even = walk.variables(place) & v.varying <= {v.var} and not v.private
                return (stmt,) if is_even and mask in v.in_use else ()
            case Allocate(buffer, size):
                assert not v.varies(size), f"the lanes' copies of `{buffer.name}` would differ in size"
                return (Allocate(buffer, a.mul(size, lane_count(v.bits))),)
            case Sort(order, keys, count):
                return (SortLanes(order, keys, count, lane_count(v.bits)),)
            case Fill():
                return (self._each_lane(v.lane((stmt,)), mask),)
            case Check(condition, _, message, when) if v.varies(stmt):
                applies = a.both(mask, v(when, mask)) if when != a.TRUE else mask
                return (
                    replace(stmt, condition=v(condition, applies), message=v.lane(message), when=applies),
                )
            case Assume() if mask in v.in_use and not v.varies(stmt):
                return (stmt,)
            case Assume(value, span, when):
                return (Assume(v.lane(value), v.lane(span), a.both(v.holds(mask), v.lane(when))),)
            case InOrder(body):
                turns = self._each_lane(v.lane(body, frozenset(walk.declared(body))), mask)
                looks = self.block(self._with_probe(stmt), mask)
                return self._in_order(looks, turns, mask)
            case If(condition) if v.share_spill(stmt):
                return (replace(stmt, condition=any_lane(a.both(mask, v(condition, mask)))),)
            case Repair(condition, then) if v.varies(condition):
                return (If(any_lane(a.both(mask, v(condition, mask))), self.block(then, mask)),)
            case If() if v.varies(stmt.condition):
                return self._branch(stmt, mask)
            case While(running, body) if v.varies(running):
                return self._until(running, mask, self.block((If(running, body),), mask), stmt)
            case For(body=(If() as branch,)) if is_at_border(branch, mask, v) and moves_across(
                stmt, branch, v
            ):
                return self._taps(stmt, branch, mask)
            case For():
                return self._inner_loop(stmt, mask)
            case Check() | If() | While():
                return (walk.map_blocks(stmt, lambda body: self.block(body, mask)),)
        raise UnknownNode(stmt)

    def _each_lane(self, body: Block, mask: Expr) -> Stmt:
        return EachLane(self.v.bits, (If(self.v.holds(mask), body),))

    def _in_order(self, looks: Block, turns: Stmt, mask: Expr) -> Block:
        """The probe's variables end with it, since the turns have the same ones as scalars."""
        is_found = self.names.var("is_found", Type.BOOL)
        note = Set(is_found, any_lane(a.both(mask, self.v(self.found, mask))))
        return Declare(is_found, a.FALSE), If(a.TRUE, (*looks, note)), If(is_found, (turns,))

    def _inner_loop(self, loop: For, mask: Expr) -> Block:
        """It runs over all that any lane's does. Where the lanes' ranges differ, its step is 1 or -1."""
        v, span, body = self.v, loop.range, loop.body
        before: list[Stmt] = []

        def extreme(fold: Fold, hint: str, value: Expr) -> Expr:
            if not v.varies(value):
                return value
            var = self.names.var(f"{loop.var.name}_{hint}")
            lanes = v.blend(mask, value, a.identity(fold, Type.SIZE))
            before.append(Let(var, Op(f"fold_{fold}", (lanes,), Type.SIZE)))
            return var

        if v.varies(span):
            end = Polynomial.of(a.add(span.start, a.mul(span.count, span.step))).expr()
            is_up = span.step == a.ONE
            low, high = (span.start, end) if is_up else (a.add(end, a.ONE), a.add(span.start, a.ONE))
            tests = a.apply("le", low, loop.var), a.apply("lt", loop.var, high)
            body = (If(a.both(*filter(v.varies, tests)), body),)
            low, high = extreme("min", "low", low), extreme("max", "high", high)
            count = a.sub(a.apply("max", low, high), low)
            span = Range(low if is_up else a.sub(high, a.ONE), count, span.step)
        test = walk.exit_test(loop)
        loop = replace(loop, range=span, body=self.block(body, mask))
        loop = replace(loop, lanes=v.count) if isinstance(loop, Taps) else loop
        return *before, *(self._until(test, mask, loop.body, loop) if test and v.varies(test) else (loop,))

    def _until(self, running: Expr, mask: Expr, body: Block, loop: For | While) -> Block:
        """The loop with that body, made to end when no lane is running."""
        going = self.names.var("going", Type.BOOL)
        body = (*body, Set(going, any_lane(a.both(mask, self.v(running, mask)))))
        if isinstance(loop, For):
            return Declare(going, a.TRUE), replace(loop, body=(If(going, body),))
        return Declare(going, a.TRUE), replace(loop, running=going, body=body)

    def _store(self, store: Store, mask: Expr) -> Block:
        v, target = self.v, store.target
        if not v.varies(target) and store.adds and v.has_operations(target.type):
            term = store.value
            if isinstance(term, Op) and term.name == "cast" and v.is_native(term.args[0].type):
                term = term.args[0]  # so few terms can be added up before they are widened
            total = Op("fold_add", (v.blend(mask, term, a.zero(term.type)),), term.type)
            return (Store(target, a.cast(total, target.type), adds=True),)
        is_odd = store.adds and target.buffer.dtype == "bool"  # whose sum is no sum of the lanes' own truths
        if is_odd or not v.varies(target) or (lanes := v.elements(target, mask)) is None:
            values = self.names.var("stored", target.type.vector(v.bits))
            one = Store(v.lane(target), Op("extract", (values, LANE), target.type), store.adds)
            return Let(values, v(store.value, mask)), self._each_lane((one,), mask)
        if lanes.mask != mask != v.all_lanes:  # a blend is far quicker than a store under a mask
            value = a.add(target, store.value) if store.adds else store.value
            return (Store(lanes, v.blend(mask, value, target)),)
        whole = Store(lanes, v(store.value, mask), store.adds)
        is_output = target.buffer.dtype == "element" and target.buffer not in v.private
        is_stream = is_output and mask == v.all_lanes and even_lanes(lanes)[1] == a.ONE
        return (whole, Prefetch(target, _ELEMENTS_AHEAD)) if is_stream and not store.adds else (whole,)

    def _branch(self, branch: If, mask: Expr) -> Block:
        v, parts = self.v, a.conjuncts(branch.condition)
        shared = [part for part in parts if not v.varies(part) and not walk.contains(part, Load)]
        if shared and not branch.otherwise:
            own = a.both(*(part for part in parts if part not in shared))
            return (If(a.both(*shared), self._branch(If(own, branch.then), mask)),)
        is_small = len(list(walk.statements((branch,)))) <= _MAX_PEELED // 3
        is_hot = walk.contains(branch, For) and only_folds(branch.then)
        if not (is_small or is_hot) or not is_at_border(branch, mask, v):
            return self._masked(branch, mask)
        inside = in_all_lanes(branch.condition, v, is_whole=is_hot)
        return (If(inside, self.block(branch.then, mask), self._masked(branch, mask)),)

    def _taps(self, loop: For, branch: If, mask: Expr) -> Block:
        """A loop that holds nothing but a border's test needs no mask if the test holds at its own ends."""
        at_ends = [{loop.var: end(loop.range)} for end in (a.first_of, a.last_of)]
        ends = a.both(*(walk.substitute(branch.condition, end) for end in at_ends))
        plain, masked = self.block(branch.then, mask), self._masked(branch, mask)
        inside = in_all_lanes(ends, self.v, is_whole=True)
        return (If(inside, (replace(loop, body=plain),), (replace(loop, body=masked),)),)

    def _masked(self, branch: If, mask: Expr) -> Block:
        holds = self.names.var("holds", mask.type)
        result: list[Stmt] = [Let(holds, self.v(branch.condition, mask))]
        for side, lanes in ((branch.then, holds), (branch.otherwise, a.negate(holds))):
            if side:
                active = self.names.var("active", mask.type)
                is_run = any_lane(active) if self._needs_a_lane(side) else a.TRUE
                self.v.in_use.update([active] * (is_run != a.TRUE))
                result += [Let(active, a.both(mask, lanes)), If(is_run, self.block(side, active))]
        return tuple(result)

    def _needs_a_lane(self, block: Block) -> bool:
        """What all lanes share has been checked, and may be done, only if one of them is here."""
        is_costly = bool(walk.calls(block))
        is_shared = any(self.v.is_own_row(x) or not self.v.varies(x) for x in walk.find(block, Load))
        return is_costly or is_shared or walk.contains(block, For, While, Check, Allocate)
