"""The expressions of a vector loop, as vectors. What has no vector operation is computed lane by lane."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import LANE, Const, Expr, For, Load, Op, Var
from ...._ir.types import Type
from ...._operations import OPERATIONS
from ..nodes import lane_count
from .varying import Varying

Node = TypeVar("Node")

# Sums, products and products of three cannot overflow where their sizes are no longer than these.
_SMALL = (2**48, 2**28, 2**19)


class Vectors(Varying):
    """`count` lanes are in use. The loop's own variable stays a scalar, with the first lane's value.

    The masks that are `in_use` have a lane wherever they apply.
    """

    def __init__(self, loop: For, count: Var) -> None:
        super().__init__(loop)
        self.count = count
        self.all_lanes = Op("first_lanes", (count,), Type.BOOL.vector(self.bits))
        self.in_use: set[Expr] = {self.all_lanes}

    def variable(self, var: Var) -> Var:
        return Var(var.name, var.type.vector(self.bits))

    def lane(self, node: Node, own: frozenset[Var] = frozenset()) -> Node:
        """The node in the lane that the variable `lane` names. Its `own` variables are scalars already."""
        used = (walk.variables(node) & self.varying) - own - {self.var, LANE}
        values: dict[Var, Expr] = {var: Op("extract", (self.variable(var), LANE), var.type) for var in used}
        return walk.substitute(node, values | {self.var: a.add(self.var, LANE)})

    def holds(self, mask: Expr) -> Expr:
        """Whether that lane is one of the mask's."""
        if mask == self.all_lanes:
            return a.apply("lt", LANE, self.count)
        return Op("extract", (mask, LANE), Type.BOOL)

    def __call__(self, expr: Expr, mask: Expr) -> Expr:
        """The expression as a vector, which touches memory only in the lanes of the mask."""
        if not self.varies(expr):
            return a.splat(self._uniform(expr, mask), self.bits)
        if not walk.contains(expr, Load) and (ramp := self._ramp(expr)):
            return ramp
        if isinstance(expr, Var):
            return self.variable(expr)
        if isinstance(expr, Load) and (elements := self.elements(expr, mask)):
            return elements
        return (isinstance(expr, Op) and self._operation(expr, mask)) or self._per_lane(self.lane(expr), mask)

    def _ramp(self, expr: Expr) -> Expr | None:
        slope = self.slope(expr)
        return slope and Op(
            "ramp", (walk.substitute(expr, {LANE: a.ZERO}), slope), expr.type.vector(self.bits)
        )

    def elements(self, load: Load, mask: Expr) -> Load | None:
        """The lanes' elements as one access, if there is such a thing."""
        if not self.has_operations(load.type) or self.varies(load.shape):
            return None
        if self.is_own_row(load) and mask in self.in_use:
            mask = Op("first_lanes", (lane_count(self.bits),), mask.type)  # the idle lanes have copies too
        indices = (self._ramp(x) or self(x, mask) if self.varies(x) else x for x in load.indices)
        return replace(load, indices=tuple(indices), mask=mask)

    def is_own_row(self, load: Load) -> bool:
        """Whether each lane takes the same element of its own scratch array."""
        return load.buffer in self.private and not self.varies(load.indices[:-1])

    def blend(self, mask: Expr, inside: Expr, outside: Expr) -> Expr:
        """A vector that is `inside` in the mask's lanes, and `outside` in the others."""
        if self.has_operations(inside.type):
            return a.select(mask, self(inside, mask), self(outside, mask))
        if inside.type is Type.BOOL:
            return a.either(a.both(mask, self(inside, mask)), a.both(a.negate(mask), self(outside, mask)))
        return self._per_lane(a.select(self.holds(mask), self.lane(inside), self.lane(outside)), None)

    def _uniform(self, expr: Expr, mask: Expr) -> Expr:
        """A load that all lanes share has been checked only if one of them is in use."""
        if mask in self.in_use or not walk.contains(expr, Load):
            return expr
        return Op("select", (any_lane(mask), expr, a.zero(expr.type)), expr.type)

    def _per_lane(self, value: Expr, mask: Expr | None) -> Expr:
        if mask and walk.contains(value, Load):
            value = a.select(self.holds(mask), value, a.zero(value.type))
        return Op("per_lane", (value,), value.type.vector(self.bits))

    def _operation(self, op: Op, mask: Expr) -> Expr | None:
        def under(lanes: Expr, guarded: Expr) -> Expr:
            return self(guarded, a.both(mask, lanes) if walk.contains(guarded, Load) else mask)

        match op.name, op.args:
            case "lt" | "le" | "within", _ if self.is_border_test(op):
                return self._border_test(op.name, *op.args)
            case "select", (condition, then, otherwise) if not self.varies(condition):
                return a.select(self._uniform(condition, mask), self(then, mask), self(otherwise, mask))
            case "select", (condition, then, otherwise) if self.has_operations(op.type):
                lanes = self(condition, mask)
                return a.select(lanes, under(lanes, then), under(a.negate(lanes), otherwise))
            case "and" | "or", (left, right):
                lanes = self(left, mask)
                return a.apply(op.name, lanes, under(lanes if op.name == "and" else a.negate(lanes), right))
            case "not", (condition,):
                return a.negate(self(condition, mask))
            case "cast", (operand,) if operand.type is Type.BOOL:
                return self(a.select(operand, a.constant(1, op.type), a.zero(op.type)), mask)
            case "cast", (operand,) if op.type is not Type.BOOL:
                return Op("cast", (self(operand, mask),), op.type.vector(self.bits))
            case "fits", (size,):
                return self._fits(op, size, mask)
            case "pow", (base, Const(2)) if op.type.is_integer:
                return self(a.mul(base, base), mask)
            case "pow", _ if op.type.is_integer:
                return None
            case "floordiv" | "mod", (_, divisor) if self.varies(divisor) or op.type.is_float:
                return None
            case name, args if OPERATIONS[name].vector and self.has_operations(args[0].type):
                return Op(name, tuple(self(arg, mask) for arg in args), op.type.vector(self.bits))
        return None

    def _border_test(self, name: str, left: Expr, right: Expr) -> Expr:
        if name == "within":
            return a.both(self._border_test("le", a.ZERO, left), self._border_test("lt", left, right))
        if name == "le":
            return a.negate(self._border_test("lt", right, left))
        slope = a.sub(self.slope(left) or a.ZERO, self.slope(right) or a.ZERO)
        return Op("ramp_below", (left, slope, right), self.all_lanes.type)

    def _fits(self, test: Op, size: Expr, mask: Expr) -> Expr | None:
        """Arithmetic on small sizes needs no closer look."""
        operands = list(dict.fromkeys(_operands(size)))
        limit = next((limit for limit in _SMALL if _magnitude(size, limit) < 2**63), None)
        if limit is None:
            return None
        small = (a.apply("le", a.size(-limit), var) for var in operands)
        tests = a.both(*small, *(a.apply("le", var, a.size(limit)) for var in operands))
        doubtful = any_lane(a.both(mask, a.negate(self(tests, mask))))
        return a.select(doubtful, self._per_lane(self.lane(test), mask), a.splat(a.TRUE, self.bits))


def any_lane(mask: Expr) -> Expr:
    return Op("any", (mask,), Type.BOOL)


def _is_arithmetic(size: Expr) -> bool:
    is_square = isinstance(size, Op) and size.name == "pow" and a.is_value(size.args[1], 2)
    return is_square or a.is_op(size, "add", "sub", "mul", "neg", "abs", "min", "max", "floordiv", "mod")


def _operands(size: Expr) -> list[Expr]:
    """What its arithmetic starts from, constants aside."""
    if isinstance(size, Op) and _is_arithmetic(size):
        return [operand for arg in size.args for operand in _operands(arg)]
    return [] if isinstance(size, Const) else [size]


def _magnitude(size: Expr, limit: int) -> float:
    """A bound on the size and on each step towards it, if no operand is further from zero than `limit`."""
    if not isinstance(size, Op) or size.name in ("cast", "select"):
        return max(abs(a.as_int(size) or limit), 1)
    if not _is_arithmetic(size):
        return float("inf")
    parts = [_magnitude(arg, limit) for arg in size.args]
    return parts[0] * parts[1] if size.name == "mul" else parts[0] ** 2 if size.name == "pow" else sum(parts)
