"""sum, prod, max, min and argmax: one expression where the items are known, else a variable in a loop."""

from __future__ import annotations

from ..ir import algebra as a
from ..ir.nodes import Accumulate, Const, Declare, Expr, Fold, Kind, Op, Set, Var
from . import numbers
from .builder import Builder
from .values import Value

# No loop runs long enough for steps of this size to overflow.
_SMALL_STEP = 2**12


def accumulate(b: Builder, cell: Var, fold: Fold, value: Expr) -> None:
    value = a.cast(value, cell.kind)
    if cell.kind is Kind.SIZE and fold in ("add", "mul") and not (fold == "add" and _is_small(value)):
        value = b.let("step", value)
        b.sized(a.binary(fold, cell, value))
    b.emit(Accumulate(cell, fold, value))


def _is_small(value: Expr) -> bool:
    if isinstance(value, Op) and value.name == "select":
        return all(map(_is_small, value.args[1:]))
    if isinstance(value, Op) and value.name == "cast":
        return value.args[0].kind is Kind.BOOL
    return isinstance(value, Const) and abs(int(value.value)) <= _SMALL_STEP


class Reduction:
    """Takes the items one by one, from wherever evaluation has got to."""

    def __init__(self, b: Builder, fold: Fold, hint: str) -> None:
        self.b, self.fold, self.hint = b, fold, hint
        self._start = b.block
        self._so_far: Expr | None = None
        self._cell: Var | None = None

    def take(self, item: Value) -> None:
        b = self.b
        value = numbers.number(b, item) if self.fold in ("add", "mul") else numbers.ordered(b, item)
        if self._cell is None and b.block is self._start:
            self._so_far = self._combined(value)
            return
        if self._cell is None:
            kind = max(value.kind, (self._so_far or value).kind)
            kind = max(kind, Kind.SIZE) if self.fold in ("add", "mul") else kind
            self._cell = b.fresh(self.hint, kind, is_cell=True)
            b.emit(
                Declare(self._cell, a.cast(self._so_far or a.identity(self.fold, kind), kind)), self._start
            )
        if value.kind > self._cell.kind:
            b.refuse("a reduction's items must all be integers or all be floats")
        accumulate(b, self._cell, self.fold, value)

    def _combined(self, value: Expr) -> Expr:
        if self.fold in ("add", "mul"):
            if self._so_far is None:
                return a.cast(value, max(value.kind, Kind.SIZE))
            return numbers.arithmetic(self.b, self.fold, self._so_far, value)
        if self._so_far is None:
            return value
        if value.kind is self._so_far.kind is Kind.BOOL:
            return (a.either if self.fold == "max" else a.both)(self._so_far, value)
        return a.binary(self.fold, self._so_far, value)

    def result(self, empty: Kind) -> Expr:
        if self._cell:
            return self.b.let(self.hint, self._cell)
        return self._so_far or a.identity(self.fold, empty)


class Argmax:
    def __init__(self, b: Builder) -> None:
        self.b = b
        self._start = b.block
        self._cells: tuple[Var, Var, Var] | None = None

    def take(self, pair: Value) -> None:
        b = self.b
        if not isinstance(pair, tuple) or len(pair) != 2:
            b.refuse("argmax takes (value, tag) pairs")
        value, tag = numbers.ordered(b, pair[0]), numbers.integer(b, pair[1])
        if self._cells is None:
            kind = max(value.kind, Kind.SIZE)
            starts = {
                "best": a.identity("max", kind),
                "tag": a.constant(-1, max(tag.kind, Kind.SIZE)),
                "found": a.FALSE,
            }
            cells = [b.fresh(hint, start.kind, is_cell=True) for hint, start in starts.items()]
            for cell, start in zip(cells, starts.values(), strict=True):
                b.emit(Declare(cell, start), self._start)
            self._cells = cells[0], cells[1], cells[2]
        best, winner, found = self._cells
        if value.kind > best.kind:
            b.refuse("argmax's values must all be integers or all be floats")
        b.emit(
            Accumulate(best, "max", a.cast(value, best.kind), (Set(winner, a.cast(tag, winner.kind)),), found)
        )

    def result(self) -> Value:
        if self._cells is None:
            return a.identity("max", self.b.real), a.size(-1)
        return self.b.let("best", self._cells[0]), self.b.let("tag", self._cells[1])
