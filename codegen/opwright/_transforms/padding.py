"""Pads a copy of an operand that a sum reads past its borders, so that the sum itself has none.

`x[min(max(i + p - 1, 0), H - 1)]` becomes `x_padded[i + p]`. So does a subscript that wraps or reflects,
and a choice between an element and a constant. That comes before differentiation: the gradient then has a
plain convolution too, and folds the padding back once.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import reduce
from itertools import takewhile

from .._analysis.dependence import only_sums
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Check, Expr, Fault, For, If, Load, Op, Stmt, Store, Var
from .._ir.polynomial import Polynomial, same, slope
from .._ir.program import Note
from .._ir.types import Type
from . import Context, map_nests
from .bounds import eliminate_checks, hoist_checks
from .cells import arrays_of, cell_of, never_negative

_MAX_COPIES = 2
_BENDS = ("min", "max", "mod", "abs", "select")


def pad_operands(block: Block, context: Context) -> Block:
    notes: list[Note] = []

    def padded(nest: For, facts: Facts) -> Block:
        sums = [] if walk.contains(nest, Check) else list(filter(only_sums, walk.find(nest, For)))
        copies = [_Copy(operand, nest, facts, context.names) for operand in _bordered(sums)]
        if not 0 < len(copies) <= _MAX_COPIES or not all(copy.is_possible for copy in copies):
            return (nest,)
        new: Block = (nest,)
        for copy in copies:
            new = copy.used_in(new)
            notes.append(Note("reused", f"`{copy.source}` is copied with its padding", nest.position))
        is_small = a.both(*dict.fromkeys(axis.is_dense() for copy in copies for axis in copy.axes))
        return new if is_small == a.TRUE else (If(is_small, new, (nest,)),)

    new = map_nests(block, context.facts, padded)
    if not context.accepts(new, block, notes):
        return block
    return eliminate_checks(hoist_checks(new, context), context)


def _bordered(sums: list[For]) -> list[Expr]:
    """The outermost floats there that are such an element, or such a choice."""
    found: list[Expr] = []

    def visit(expr: Expr) -> Expr | None:
        is_bent = isinstance(expr, Load) and any(op.name in _BENDS for op in walk.find(expr.indices, Op))
        is_choice = a.is_op(expr, "select") and not walk.contains(walk.children(expr)[0], Load)
        if not (is_bent or is_choice) or not expr.type.is_float or len(walk.find(expr, Load)) != 1:
            return None
        found.append(expr)
        return expr

    walk.rewrite(tuple(sums), visit)
    return list(dict.fromkeys(found))


@dataclass
class _Axis:
    """The values of a sum of loops' variables, each times its step, from the least on."""

    steps: dict[For, Expr]
    rising: set[For]

    @property
    def value(self) -> Expr:
        return reduce(a.add, (a.mul(loop.var, step) for loop, step in self.steps.items()))

    def times(self, sign: int) -> Expr:
        return a.mul(a.size(sign), self.value)

    def _end(self, loops: set[For]) -> Expr:
        ends = (a.mul(a.last_of(loop.range), step) for loop, step in self.steps.items() if loop in loops)
        return reduce(a.add, (a.ZERO, *ends))

    @property
    def least(self) -> Expr:
        return self._end(self.steps.keys() - self.rising)

    @property
    def length(self) -> Expr:
        return a.add(a.sub(self._end(self.rising), self.least), a.ONE)

    @property
    def overlaps(self) -> bool:
        """Whether different iterations may come to one value, as those of `i * K + k` do not."""
        return len(self.steps) > 1 and not same(self.length, a.product(x.range.count for x in self.steps))

    def is_dense(self) -> Expr:
        """Whether it has no more values than its loops have iterations. A long stride may leave gaps."""
        if all(a.as_int(step) in (1, -1) for step in self.steps.values()):
            return a.TRUE
        counts = [a.cast(loop.range.count, Type.DOUBLE) for loop in self.steps]
        steps = [a.apply("abs", a.cast(step, Type.DOUBLE)) for step in self.steps.values()]
        spans = (a.mul(a.sub(x, a.constant(1, Type.DOUBLE)), y) for x, y in zip(counts, steps, strict=True))
        return a.apply("lt", reduce(a.add, spans), reduce(a.mul, counts))


class _Copy:
    """That of an `operand`. Each of its `parts` is a size that moves with one of the `axes`, or against it.

    The loops `around` it hold all its uses.
    """

    def __init__(self, operand: Expr, nest: For, facts: Facts, names: walk.Names) -> None:
        self.operand, self.nest, self.facts, self.names = operand, nest, facts, names
        self.varying, (element,) = walk.varying((nest,)), walk.find(operand, Load)
        self.source = element.buffer.name
        whole = (loop for loop in walk.find(nest, For) if self._uses(loop.body) == self._uses(nest))
        self.around = list(map(walk.header, whole))
        self.axes: list[_Axis] = []
        self.parts: dict[Expr, tuple[_Axis, int]] = {}
        walk.rewrite((element, operand), self._part)
        counters = [loop.var for axis in self.axes for loop in axis.steps]
        self.is_possible = (
            any(axis.overlaps for axis in self.axes)
            and len(counters) == len(set(counters))
            and not walk.mentions(self._without_parts(), self.varying)
            and all(walk.is_invariant(loop.range, self.varying) for loop in self.around)
            and not any(map(walk.exit_test, walk.find(nest, For)))
            and element.buffer not in walk.written((nest,)) | walk.allocated((nest,))
        )

    def _uses(self, root: object) -> int:
        return sum(node == self.operand for node in walk.nodes(root))

    def _without_parts(self) -> Expr:
        return walk.substitute(self.operand, dict.fromkeys(self.parts, Var("a part", Type.SIZE)))

    def _part(self, size: Expr) -> Expr | None:
        """Notes a size that loops move evenly, each in a known direction."""
        movers = [loop for loop in self.around if walk.mentions(size, [loop.var])]
        if size.type is not Type.SIZE or not movers:
            return None
        steps = {x: step for x in movers if (step := slope(size, x.var)) and x.range == a.upto(x.range.count)}
        rest = walk.substitute(size, {loop.var: a.ZERO for loop in steps})
        if not walk.is_invariant((rest, *steps.values()), self.varying):
            return None
        rising = {loop for loop, step in steps.items() if self.facts.proves(a.apply("le", a.ZERO, step))}
        if not all(self.facts.proves(a.apply("le", steps[loop], a.ZERO)) for loop in steps.keys() - rising):
            return None
        own = _Axis(steps, rising)
        ways = [(x, sign) for x in self.axes for sign in (1, -1) if same(own.value, x.times(sign))]
        self.parts[size] = ways[0] if ways else (own, 1)
        self.axes += [] if ways else [own]
        return size

    def used_in(self, block: Block) -> Block:
        """The outer loops that only pick a plane stay outside, so that the copy is of one plane."""
        alone = {loop.var: axis for axis in self.axes for loop in axis.steps if len(axis.steps) == 1}
        loops = walk.perfect_nest(self.nest)
        outside = list(takewhile(lambda loop: loop.var in alone, loops[:-1]))
        axes = [axis for axis in self.axes if not any(axis is alone[loop.var] for loop in outside)]
        own = [For(self.names.var(next(iter(x.steps)).var.name), a.upto(x.length), ()) for x in axes]
        cell = cell_of(f"{self.source}_padded", self.operand.type, [*map(never_negative, own)], self.names)
        values: dict[Expr, Expr] = {}
        for axis, loop in zip(axes, own, strict=True):
            shift = a.sub(a.add(loop.var, axis.least), axis.value)
            moved = ((size, sign) for size, (each, sign) in self.parts.items() if each is axis)
            values |= {x: Polynomial.of(a.add(x, a.mul(a.size(sign), shift))).expr() for x, sign in moved}
        filling = walk.nested(own, (Store(cell, walk.substitute(self.operand, values)),))
        runs = a.both(*(a.runs(loop.range) for loop in self.around))
        checks = (Check(a.apply("fits", axis.length), Fault.OVERFLOW) for axis in axes)
        made = *checks, *arrays_of([cell]), If(runs, (filling,))
        element = replace(cell, indices=tuple(a.sub(axis.value, axis.least) for axis in axes))

        def ahead(stmt: Stmt) -> Block | None:
            is_first = isinstance(stmt, For) and stmt.var == loops[len(outside)].var
            return (*made, walk.substitute(stmt, {self.operand: element})) if is_first else None

        return walk.transform(block, ahead)
