"""Runs a vector loop in lanes of 8 or 16 bits, where it only works on integers that fit them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ...._analysis.intervals import Intervals, stored_range
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes
from ...._ir.nodes import (
    Accumulate,
    Assume,
    Block,
    Definition,
    Expr,
    For,
    If,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Store,
    Var,
)
from ...._ir.types import RANGES, Type
from ...._transforms import Context
from ..nodes import Prefetch, VectorLoop, lane_count

_LANES = {8: RANGES["uint8"], 16: RANGES["int16"]}
_KNOWN = Definition | Set | Accumulate | Store | Assume | Prefetch | If | For
_TESTS = ("lt", "le", "eq", "not", "and", "or", "splat")


def pack_integers(block: Block, context: Context) -> Block:
    if not any(load.type is Type.INT64_X32 for load in walk.loads(block)):
        return block
    block = walk.rewrite(block, partial(_clamped, Intervals(block, context.dtypes)))
    intervals = Intervals(block, context.dtypes)

    def packed(loop: Stmt) -> Block | None:
        if not isinstance(loop, VectorLoop) or loop.running != a.TRUE or walk.changed(loop.body):
            return None
        if loop.range.count == lane_count(loop.lane_bits):  # one vector of a register tile
            return None
        attempts = (_Packing(loop, bits, intervals, context).loop() for bits in _LANES)
        return next(((new,) for new in attempts if new), None)

    return walk.transform(block, packed)


def _clamped(intervals: Intervals, test: Expr) -> Expr | None:
    """A scalar that narrow integers are compared with may as well lie just outside their interval."""
    if not isinstance(test, Op) or test.name not in ("lt", "le", "eq"):
        return None
    for lanes, bound in (test.args, test.args[::-1]):
        interval = intervals.of(lanes)
        if interval and isinstance(bound, Op) and bound.name == "splat" and not intervals.of(bound):
            low, high = (a.constant(end, Type.INT64) for end in (interval[0] - 1, interval[1] + 1))
            near = a.splat(a.apply("max", a.apply("min", bound.args[0], high), low), bound.type.lane_bits)
            return Op(test.name, tuple(near if arg is bound else arg for arg in test.args), test.type)
    return None


class _Packing:
    def __init__(self, loop: VectorLoop, bits: int, intervals: Intervals, context: Context) -> None:
        self.old, self.bits, self.intervals, self.context = loop, bits, intervals, context

    def loop(self) -> VectorLoop | None:
        old = self.old
        match old.body:
            case (If(is_inside, plain, clamped),) if clamped and walk.mentions(is_inside, [old.lanes]):
                if self._fits(plain):
                    choice = If(is_inside, self._retyped(plain), (self._in_parts(),))
                    return replace(old, lane_bits=self.bits, body=(choice,))
        if not self._fits(old.body):
            return None
        return replace(old, lane_bits=self.bits, body=self._retyped(old.body))

    def _in_parts(self) -> VectorLoop:
        """The old loop, over the lanes of one new vector that meets a border."""
        old = self.old
        own = self.context.names.copies((old.var, old.lanes))
        var, lanes = walk.find(walk.substitute((old.var, old.lanes), own), Var)
        inside = (Assume(end, old.range) for end in (var, a.sub(a.add(var, lanes), a.ONE)))
        body, span = (*inside, *walk.substitute(old.body, own)), Range(old.var, old.lanes, a.ONE)
        return replace(old, var=var, lanes=lanes, range=span, body=body, peeled=False)

    def _fits(self, block: Block) -> bool:
        is_known = all(isinstance(stmt, _KNOWN) for stmt in walk.statements(block))
        return is_known and all(map(self._has_room, block))

    def _has_room(self, node: object) -> bool:
        match node:
            case Load(buffer, mask=Op("first_lanes", (count,))):
                is_row = count == self.old.lanes and even_lanes(node)[1] == a.ONE
                return is_row and self._holds(stored_range(buffer, self.context.dtypes))
            case Var() | Op() | Load() if node.type is Type.BOOL_X32:
                if isinstance(node, Op) and node.name not in _TESTS:
                    return False
            case Var() | Op() | Load() if node.type.lane_bits:
                if not self._holds(self.intervals.of(node)):
                    return False
            case Op(args=args) if any(arg.type.lane_bits for arg in args):
                return False
        return all(map(self._has_room, walk.children(node)))

    def _holds(self, interval: tuple[int, int] | None) -> bool:
        least, greatest = _LANES[self.bits]
        return interval is not None and least <= interval[0] and interval[1] <= greatest

    def _retyped(self, block: Block) -> Block:
        def retyped(expr: Expr) -> Expr | None:
            if expr.type.lane_bits != 32 or not isinstance(expr, Var | Op):
                return None
            type_ = expr.type.vector(self.bits)
            if isinstance(expr, Var):
                return Var(expr.name, type_)
            return Op(expr.name, walk.rewrite(expr.args, retyped), type_)

        return walk.rewrite(block, retyped)
