"""The cost model: about how many cycles a block takes, as a polynomial in the trip counts of its loops."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from ...._analysis.dependence import from_data, is_read_back
from ...._analysis.lengths import bound_on
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes, one_lane
from ...._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Check,
    Expr,
    Fill,
    For,
    If,
    Load,
    Op,
    Sort,
    Stmt,
    Store,
    Var,
    While,
)
from ...._ir.polynomial import offset
from ...._ir.types import Type
from ...._operations import OPERATIONS
from ..nodes import EachLane, Prefetch, VectorLoop
from .tables import is_costly, joins_arrays, reusing_loop
from .transposes import Row, is_transpose
from .weaving import MOST_WAYS

# The lanes of AVX2, which lies between the other instruction sets.
LANES = {32: 8, 64: 4}
# The cycles of a call such as `exp`, of a division, and of folding the lanes into one.
_FUNCTION, _VECTOR_FUNCTION, _DIVISION, _FOLD = 32.0, 16.0, 5.0, 24.0
# Those of waiting for a total, of a branch, and of starting a loop.
_LATENCY, _BRANCH, _LOOP = 2.0, 2.0, 4.0
# Those of a branch on data, which goes the other way now and then.
_GUESS = 6.0
# A core starts more scalar operations in a cycle than vector ones.
_SCALAR = 0.5
# For each lane of a load or a store whose lanes are not next to each other.
_APART = 1.25
# How much worse that is where each lane has another row, and so another line of the cache.
_ROWS = 1.5
# For a vector of a row that is transposed for one loop, for one of a whole short row, and of a packed copy.
_TRANSPOSED, _COPIED, _TABLE = 5.0, 3.0, 1.25
# How often a loop of unknown length runs, and in how many of a search's vectors the lanes take turns.
_UNKNOWN, _FOUND = a.size(32), 1 / 16
# The share of vectors that meet no border.
_INTERIOR = 0.8


@dataclass(frozen=True)
class Trips:
    """A loop of `count` iterations that takes `lanes` at a time."""

    count: Expr
    lanes: int = 1


@dataclass(frozen=True)
class Cost:
    terms: dict[tuple[Trips, ...], float]

    def __add__(self, other: Cost) -> Cost:
        terms = defaultdict(float, self.terms)
        for loops, cycles in other.terms.items():
            terms[loops] += cycles
        return Cost(dict(terms))

    def times(self, factor: float, *trips: Trips) -> Cost:
        return Cost({(*trips, *loops): cycles * factor for loops, cycles in self.terms.items()})

    def at(self, guess: Callable[[Expr], float]) -> float:
        return sum(
            cycles * math.prod(math.ceil(guess(each.count) / each.lanes) for each in loops)
            for loops, cycles in self.terms.items()
        )

    def formula(self) -> Expr:
        """The cost at run time, in Horner's form."""
        inner: dict[Trips, Cost] = {}
        for loops, cycles in self.terms.items():
            if loops:
                inner[loops[0]] = inner.get(loops[0], Cost({})) + Cost({loops[1:]: cycles})
        total: Expr = a.constant(round(self.terms.get((), 0)), Type.DOUBLE)
        for trips, cost in inner.items():
            rounds = a.apply("floordiv", a.add(trips.count, a.size(trips.lanes - 1)), a.size(trips.lanes))
            total = a.add(total, a.mul(a.cast(rounds, Type.DOUBLE), cost.formula()))
        return total


def cycles(count: float) -> Cost:
    return Cost({(): count})


class Model:
    """Costs within one loop nest. `loops` are those around a statement."""

    def __init__(self, nest: For) -> None:
        self.varying, self.written = walk.varying((nest,)), walk.written((nest,))
        tests = (test for branch in walk.find(nest, If) for test in a.conjuncts(branch.condition))
        borders = [test.args[1] for test in tests if isinstance(test, Op) and test.name == "lt"]
        self.lengths = walk.variables([*(loop.range.count for loop in walk.find(nest, For)), *borders])
        self.looked_up = from_data((nest,))
        self.known = walk.variables(nest) - self.varying
        self.bounds = {loop.var: bound_on(loop.range.count, self.known) for loop in walk.find(nest, For)}

    def count(self, loop: For | VectorLoop) -> Expr:
        """The loop's length or a bound on it, in terms of what is known before the nest.

        One that runs for as long as any lane's does has the bound that it had without lanes.
        """
        return bound_on(loop.range.count, self.known) or self.bounds.get(loop.var) or _UNKNOWN

    def block(self, block: Block, loops: Block) -> Cost:
        return reduce(Cost.__add__, (self.statement(stmt, loops) for stmt in block), cycles(0))

    def statement(
        self, stmt: Stmt, loops: Block, inside: Callable[[Block, Block], Cost] | None = None
    ) -> Cost:
        """`inside` gives the cost of the statement's blocks."""
        inside = inside or self.block
        match stmt:
            case For() if is_transpose(stmt):
                return cycles(_LOOP) + cycles(_COPIED).times(1, Trips(self.count(stmt)))
            case For() | VectorLoop():
                trips = Trips(self.count(stmt), LANES[stmt.lane_bits] if isinstance(stmt, VectorLoop) else 1)
                return cycles(_LOOP) + (cycles(1) + inside(stmt.body, (*loops, stmt))).times(1, trips)
            case While():
                return (cycles(4 * _BRANCH) + inside(stmt.body, loops)).times(8)
            case If(_, (EachLane(bits, body),)) if stmt.condition != a.TRUE and not a.is_op(
                stmt.condition, "any"
            ):
                return inside(body, loops).times(LANES[bits] * _FOUND)
            case EachLane(bits, body):
                return inside(body, loops).times(LANES[bits])
            case If(condition, then, otherwise):
                # A test of lanes seldom lets a vector off.
                lanes = [loop.lanes for loop in loops if isinstance(loop, VectorLoop)]
                share = _INTERIOR if walk.mentions(condition, lanes) else 0.5
                shares = (share, 1 - share) if then and otherwise else (1, 1)
                test = 0 if condition == a.TRUE else _BRANCH + self.expression(condition, loops)
                taken = inside(then, loops).times(shares[0])
                return cycles(test) + taken + inside(otherwise, loops).times(shares[1])
            case Assume() | Prefetch():
                return cycles(0)
            case Check(condition):
                return cycles(_SCALAR + self.expression(condition, loops))
            case Sort():  # for a few dozen items
                return cycles(2000)
            case Allocate() | Fill():
                return cycles(40)
            case Store(target, value) if target.mask is None and any(
                x.name == "fold_add" for x in walk.find(value, Op)
            ):
                return cycles(self.expression(value, loops) - _FOLD * 2 / 3)  # nothing waits for it
            case Store(target, value, adds):
                moves = self._access(target, loops, is_stored=True) * (1.5 + adds)
                waits = 2 * _LATENCY * (adds and target.mask is None and _is_clamped(target, loops[-1:]))
                return cycles(moves + waits + self.expression(value, loops))
        operands = sum(self.expression(x, loops) for x in stmt.operands() if isinstance(x, Op | Load))
        if isinstance(stmt, Accumulate) and stmt.found:
            return cycles(operands + _GUESS)
        return cycles(operands + _LATENCY * isinstance(stmt, Accumulate))

    def expression(self, expr: Expr, loops: Block) -> float:
        if isinstance(expr, Load):
            return self._access(expr, loops)
        if not isinstance(expr, Op) or self._is_hoisted(expr, loops):
            return 0
        if (
            expr.type.lane_bits
            and (is_costly(expr) or joins_arrays(expr))
            and self._is_tabulated(expr, loops)
        ):
            return expr.type.registers
        operands = sum(self.expression(arg, loops) for arg in expr.args)
        if expr.name == "per_lane":
            return LANES[expr.type.lane_bits] * (operands + 2)
        if expr.name == "select" and a.is_op(expr.args[0], "any") and a.is_op(expr.args[1], "per_lane"):
            return self.expression(expr.args[0], loops)  # the closer look at an overflow
        return operands + _operation(expr)

    def _is_hoisted(self, expr: Expr, loops: Block) -> bool:
        """A vector can leave only a loop that stands inside the vector loop."""
        has_lanes = any(each.type.lane_bits for each in (expr, *walk.variables(expr)))
        can_leave = not has_lanes or any(isinstance(loop, VectorLoop) for loop in loops[:-1])
        return bool(loops) and can_leave and walk.is_invariant(expr, walk.varying(loops[-1:]))

    def _is_tabulated(self, expr: Expr, loops: Block) -> bool:
        counts = {loop.lanes: a.ONE for loop in loops if isinstance(loop, VectorLoop)}
        is_fixed = self.written.isdisjoint(load.buffer for load in walk.find(expr, Load))
        return is_fixed and reusing_loop(walk.substitute(expr, counts), loops) is not None

    def _is_near(self, lanes: Load) -> bool:
        """Whether a formula places them along one row, so that whole vectors most often hold them."""
        is_one_row = not any(index.type.lane_bits for index in lanes.indices[:-1])
        return is_one_row and walk.is_invariant(one_lane(lanes.indices[-1]), self.looked_up)

    def _access(self, load: Load, loops: Block, is_stored: bool = False) -> float:
        if load.mask is None:
            quotients = (op for op in walk.find(offset(load), Op) if op.name in ("floordiv", "mod"))
            return _SCALAR + sum(self.expression(op, loops) for op in quotients)
        lanes, (first, stride) = LANES[load.type.lane_bits], even_lanes(load)
        registers = load.type.registers
        if stride is None:
            rows = _ROWS if is_stored or any(x.type.lane_bits for x in load.indices[:-1]) else 1
            each = rows * _APART * (1.5 if is_stored else 0.5 if self._is_near(load) else 1)
            return 4 + each * lanes + sum(self.expression(index, loops) for index in load.indices)
        if stride == a.ONE:
            return registers
        # A stride along the last axis that is no loop's length is most often 1 or 2.
        is_last = not any(x.type.lane_bits for x in load.indices[:-1])
        if is_last and not walk.mentions(stride, self.lengths) and abs(a.as_int(stride) or 1) <= 2:
            return 2.5 * registers
        reuse = None if load.buffer in self.written else reusing_loop(first, loops)
        if reuse is None and 2 <= (ways := a.as_int(stride) or 0) <= MOST_WAYS:
            return 1.25 * ways * registers
        if reuse is None and _is_staged(first, loops, self.varying):
            return _TRANSPOSED * registers
        if reuse is None:
            return 2 + _APART * lanes * (1 if is_last else _ROWS)
        return _TABLE * registers


def _is_clamped(element: Load, loops: Block) -> bool:
    """Whether those loops may stay at one element for many turns."""
    clamps = [op for op in walk.find(element.indices, Op) if op.name in ("min", "max")]
    return walk.mentions(clamps, [loop.var for loop in loops if isinstance(loop, For)])


def _is_staged(element: Load, loops: Block, varying: set[Var]) -> bool:
    """Whether `stage_rows` is likely to take it: a scan walks its row, perhaps with a loop over taps."""
    scans = [loop for loop in loops[-2:] if isinstance(loop, For)]
    rows = {use.indices[:-1] for use in walk.accesses(scans[-1:], element.buffer)}
    if len(rows) > 1 and is_read_back(element.buffer, scans[-1]):
        return False
    if len(scans) == 2 and walk.mentions(element.indices[-1:], [scans[1].var]):
        row = Row.of(element, scans[0].var)
        if row and element.indices[-1] == row.position and isinstance(loops[-3:][0], VectorLoop):
            return True
    if not scans or loops[-1] is not scans[-1] or walk.mentions(scans[-1].range, varying):
        return False
    row = Row.of(element, scans[-1].var)
    return row is not None and len(walk.variables(row.position)) == 1


def _operation(op: Op) -> float:
    operation, bits = OPERATIONS[op.name], op.type.lane_bits
    registers = max(each.type.registers for each in (op, *op.args))
    if op.name.startswith(("fold_", "first_m")):
        return _FOLD if op.name.startswith("fold_") else 3 * _FOLD
    if op.name in ("splat", "first_lanes"):
        return 0
    if op.name in ("div", "sqrt", "floordiv", "mod"):
        by_size = 2 * _DIVISION if walk.variables(op.args[-1]) else 1
        return registers * (_DIVISION if op.type.is_float else by_size)
    if operation.costly:
        return _VECTOR_FUNCTION * registers if bits else _FUNCTION if op.type.is_float else _DIVISION
    return registers if bits else _SCALAR / 2 if op.type is Type.SIZE else _SCALAR
