"""What differs between the lanes of a vector loop, and by how much."""

from __future__ import annotations

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import LANE, Accumulate, Allocate, Block, Definition, Expr, For, If, Load, Op, Stmt, Var
from ...._ir.polynomial import Polynomial, slope
from ...._ir.types import Type
from ...._transforms.scatters import is_spill
from ..nodes import InOrder, Most


class Varying:
    """`varying` variables have a value for each lane, and `private` scratch arrays a copy for each.

    `reduced` are the variables from outside the loop that the lanes fold into. A lane has 32 `bits` where
    float32 values vary, or else integers that may be narrow and no float64.
    """

    def __init__(self, loop: For) -> None:
        self.var = loop.var
        self.private = {stmt.buffer for stmt in walk.find(loop.body, Allocate)}
        self.reduced = walk.changed(tuple(stmt for stmt in loop.body if not isinstance(stmt, InOrder)))
        self.varying = {loop.var, LANE, *self.reduced}
        self._own = walk.declared(loop.body)
        count = 0
        while count != len(self.varying):
            count = len(self.varying)
            self._propagate(loop.body, set(), set())
        values = [
            node for node in walk.nodes(loop.body) if isinstance(node, Var | Op | Load) and self.varies(node)
        ]
        dtypes = {node.type.dtype for node in values}
        is_narrow = any(
            isinstance(x, Load) and x.type is Type.INT64 and x.buffer.dtype != "int64" for x in values
        )
        self.bits = 32 if "float32" in dtypes or (is_narrow and "float64" not in dtypes) else 64

    def _propagate(self, block: Block, declared: set[Var], diverged: set[Var]) -> None:
        """`diverged` are the variables that some lanes may change here while others do not."""
        for stmt in block:
            varies = self.varies(stmt.operands())
            if isinstance(stmt, Definition):
                declared.add(stmt.var)
                self.varying.update([stmt.var] * (varies and not isinstance(stmt, Most)))
            if varies or not diverged.isdisjoint(stmt.assigns()) or self._competes(stmt):
                self.varying.update(self._own.intersection(stmt.assigns()))
            for inner in walk.blocks(stmt):
                self._propagate(inner, set(declared), declared if varies else diverged)

    def _competes(self, stmt: Stmt) -> bool:
        return isinstance(stmt, Accumulate) and not self.varying.isdisjoint(stmt.assigns())

    def varies(self, node: object) -> bool:
        if walk.mentions(node, self.varying):
            return True
        return bool(self.private) and any(load.buffer in self.private for load in walk.find(node, Load))

    def is_native(self, type_: Type) -> bool:
        """Whether a vector of this type is one register of floats."""
        return type_.dtype == f"float{self.bits}"

    def has_operations(self, type_: Type) -> bool:
        """Whether there is arithmetic for vectors of this type."""
        return self.is_native(type_) or type_.dtype in ("int64", "float64")

    def share_spill(self, stmt: Stmt) -> bool:
        """Whether it empties a sum that all the lanes add to. They then do so together."""
        return isinstance(stmt, If) and is_spill(stmt) and not self.varies(stmt.then)

    def slope(self, expr: Expr) -> Expr | None:
        """The difference between neighbouring lanes of a size, if that is the same for all."""
        if not self.varies(expr):
            return a.ZERO
        if expr.type is not Type.SIZE or walk.mentions(expr, self.varying - {self.var, LANE}):
            return None
        if any(map(self.varies, walk.find(expr, Load))):
            return None
        along, across = slope(expr, self.var), slope(expr, LANE)
        return along and across and Polynomial.of(a.add(along, across)).expr()

    def is_border_test(self, test: Expr) -> bool:
        """Whether it compares sizes that change evenly from lane to lane."""
        if not isinstance(test, Op) or test.name not in ("lt", "le", "within") or walk.contains(test, Load):
            return False
        return all(side.type is Type.SIZE and self.slope(side) is not None for side in test.args)
