"""Finds the offsets that cancel out of a kernel's results, such as a maximum that keeps `exp` in range.

Their adjoints are zero. So their gradients are stopped, which spares the search for where they came from.
The proof follows the slope of every value by the offset, as one follows units through a formula.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, TypeVar

from .._analysis.dependence import covers, is_plain
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Allocate,
    Block,
    Buffer,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Set,
    Stmt,
    Store,
    Var,
)
from .._ir.types import Type

Key = TypeVar("Key")

_MAX_TRIED = 8

# The present value of an offset, times some constants: each with its power.
_Term: TypeAlias = tuple[Expr, frozenset[tuple[Expr, int]]]


@dataclass(frozen=True)
class _Slope:
    """A value is one that no offset changes, with the sum of the `terms` added, or scaled by its `exp`."""

    how: Literal["added", "scaled", "zero", "unknown"]
    terms: frozenset[tuple[_Term, int]] = frozenset()

    @staticmethod
    def of(how: Literal["added", "scaled"], terms: Iterable[tuple[_Term, int]]) -> _Slope:
        total = _totals(terms)
        return _Slope(how, total) if total else _FLAT

    def can_be(self, how: str) -> bool:
        return self.how == how or self in (_FLAT, _ZERO)

    def times(self, sign: int) -> list[tuple[_Term, int]]:
        return [(term, sign * count) for term, count in self.terms]

    def mentions(self, names: Collection[Var | Buffer]) -> bool:
        return any(node in names for (offset, _), _ in self.terms for node in walk.nodes(offset))

    def renamed(self, values: Mapping[Expr, Expr]) -> _Slope:
        terms = (((walk.substitute(x, values), factors), count) for (x, factors), count in self.terms)
        return replace(self, terms=_totals(terms))

    def either(self, other: _Slope) -> _Slope:
        if _ZERO in (self, other) and self.can_be("scaled") and other.can_be("scaled"):
            return other if self == _ZERO else self
        return self if self == other else _UNKNOWN


_FLAT, _ZERO, _UNKNOWN = _Slope("added"), _Slope("zero"), _Slope("unknown")
# That of each variable, and of all the elements of each array, in which `_axes` stand for their subscripts.
_State: TypeAlias = dict[Var | Buffer, _Slope]


def _totals(counts: Iterable[tuple[Key, int]]) -> frozenset[tuple[Key, int]]:
    total: Counter[Key] = Counter()
    for key, count in counts:
        total[key] += count
    return frozenset(item for item in total.items() if item[1])


def without_offsets(forward: Block) -> Block:
    """Each variable that is subtracted is tried, together with its copies, and so is each scratch array."""
    ops = walk.find(forward, Op)
    if not any(op.name == "exp" for op in ops) or not is_plain(forward):
        return forward
    subtracted = (op.args[1] for op in ops if op.name == "sub" and op.type.is_float)
    places = dict.fromkeys(x.buffer if isinstance(x, Load) else x for x in subtracted)
    own = {*walk.declared(forward), *walk.allocated(forward)}
    outputs = walk.written(forward) - walk.allocated(forward)
    for place in [x for x in places if isinstance(x, Var | Buffer) and x in own][:_MAX_TRIED]:
        offsets = {place, *(stmt.var for stmt in walk.find(forward, Set) if stmt.value == place)}
        after = _Proof(offsets, forward).block(forward, dict.fromkeys(outputs, _ZERO), {})
        if all(after[output] in (_FLAT, _ZERO) for output in outputs):
            forward = _stopped(forward, offsets)
    return forward


def _stopped(block: Block, offsets: set[Var | Buffer]) -> Block:
    def stopped(stmt: Stmt) -> Block | None:
        match stmt:
            case Definition(place) | Set(place) | Accumulate(place) | Store(Load(place)) if place in offsets:
                if stmt.value not in offsets:
                    return (replace(stmt, value=a.apply("stop_gradient", stmt.value)),)
        return None

    return walk.transform(block, stopped)


def _axes(element: Load) -> list[Var]:
    return [Var(f"axis {axis}", Type.SIZE) for axis in range(len(element.indices))]


def _without(state: _State, names: Collection[Var | Buffer]) -> _State:
    """What is still known once those have other values."""
    return {place: _UNKNOWN if slope.mentions(names) else slope for place, slope in state.items()}


class _Proof:
    """Whatever is assigned to one of the `offsets` may be any number, unless it is another of them.

    Within loops that take an array a part at a time, the state is that of the part: `picked` has those axes.
    """

    def __init__(self, offsets: set[Var | Buffer], kernel: Block) -> None:
        self.offsets = offsets
        shapes = {(use.buffer, use.shape) for use in walk.find(kernel, Load)}
        self.views = Counter(buffer for buffer, _ in shapes)
        self.varying = walk.declared(tuple(x for x in kernel if walk.blocks(x))).union(walk.assigned(kernel))
        self.changing = {*walk.assigned(kernel), *walk.written(kernel), *walk.allocated(kernel)}
        self.sizes: dict[Expr, Expr] = {}
        for let in walk.find(kernel, Let):
            if let.var.type is Type.SIZE and self._is_steady(let.value):
                self.sizes[let.var] = walk.substitute(let.value, self.sizes)

    def _subscripts(self, element: Load) -> tuple[Expr, ...] | None:
        """Those in terms of counters and inputs, if they mean the same wherever the array is used."""
        indices = walk.substitute(element.indices, self.sizes)
        return indices if self.views[element.buffer] == 1 and self._is_steady(indices) else None

    def _is_steady(self, node: object) -> bool:
        return self.changing.isdisjoint([*walk.variables(node), *walk.find(node, Buffer)])

    def _loaded(self, element: Load, state: _State) -> _Slope:
        slope, indices = state.get(element.buffer, _FLAT), self._subscripts(element)
        if indices is None:
            return _UNKNOWN if element.buffer in self.offsets or slope.mentions(_axes(element)) else slope
        if element.buffer in self.offsets:
            return _Slope.of("added", [((replace(element, indices=indices), frozenset()), 1)])
        return slope.renamed(dict(zip(_axes(element), indices, strict=True)))

    def _stored(self, element: Load, slope: _Slope) -> _Slope:
        indices = self._subscripts(element) or ()
        return slope.renamed(dict(zip(indices, _axes(element), strict=False)))

    def block(self, block: Block, state: _State, picked: Mapping[Buffer, set[int]]) -> _State:
        for stmt in block:
            state = self._statement(stmt, state, picked)
        return state

    def _statement(self, stmt: Stmt, state: _State, picked: Mapping[Buffer, set[int]]) -> _State:
        match stmt:
            case Accumulate():
                return self.block(a.assignments(stmt), state, picked)
            case Definition(var, value) | Set(var, value) if var in self.offsets:
                return self._with_offset(var, value, state)
            case Definition(var, value) | Set(var, value):
                return state | {var: self._slope(value, state)}
            case Allocate(buffer):
                return state | {buffer: _ZERO}
            case Store(target) if target.buffer in self.offsets:
                return _without(state, [target.buffer])
            case Store(target, value, adds):
                new = self._stored(target, self._slope(a.add(target, value) if adds else value, state))
                is_all = len(picked.get(target.buffer, ())) == len(target.shape)
                return state | {target.buffer: new if is_all else new.either(state[target.buffer])}
            case If(_, then, otherwise):
                return _joined(self.block(then, state, picked), self.block(otherwise, state, picked))
            case For():
                return self._loop(stmt, state, picked)
        return state

    def _with_offset(self, var: Var, value: Expr, state: _State) -> _State:
        own = _Slope.of("added", [((var, frozenset()), 1)])
        state = state if value == var else _without(state, [var])
        copied: dict[Expr, Expr] = {value: var} if value in self.offsets else {}
        return {place: slope.renamed(copied) for place, slope in state.items()} | {var: own}

    def _loop(self, loop: For, before: _State, picked: Mapping[Buffer, set[int]]) -> _State:
        """Each turn finds its own part of an array as it was before the loop."""
        axes = {
            x: axis for x in walk.written((loop,)) & before.keys() if (axis := _own_axis(loop, x)) is not None
        }
        inside = {**picked, **{array: {axis, *picked.get(array, ())} for array, axis in axes.items()}}
        changing: set[Var | Buffer] = {*walk.varying((loop,)), *walk.written((loop,))}

        def parts(state: _State) -> _State:
            return _without({array: state[array] for array in axes}, changing)

        start = before | parts(before)
        while True:
            end = _without(self.block(loop.body, start, inside), walk.declared((loop,)))
            if (either := _joined(start, end) | parts(before)) == start:
                return start | parts(end)
            start = either

    def _slope(self, value: Expr, state: _State) -> _Slope:
        if not value.type.is_differentiable:
            return _FLAT
        if isinstance(value, Var | Load):
            return self._loaded(value, state) if isinstance(value, Load) else state.get(value, _FLAT)
        if not isinstance(value, Op):
            return _ZERO if value.value == 0 else _FLAT
        slopes = [self._slope(arg, state) for arg in value.args]
        if value.name in ("select", "max", "min", "cast"):
            return slopes[-1].either(slopes[-2:][0])
        if value.name in ("add", "sub") and all(x.can_be("scaled") for x in slopes):
            return slopes[0].either(slopes[1])
        return self._through(value, *slopes) if any(x not in (_FLAT, _ZERO) for x in slopes) else _FLAT

    def _through(self, op: Op, *slopes: _Slope) -> _Slope:
        first, last, sign = slopes[0], slopes[-1], -1 if op.name in ("sub", "div") else 1
        match op.name:
            case "add" | "sub" if first.can_be("added") and last.can_be("added"):
                return _Slope.of("added", [*first.terms, *last.times(sign)])
            case "mul" | "div" if first == _ZERO or (last == _ZERO and op.name == "mul"):
                return _ZERO
            case "mul" | "div" if first.can_be("scaled") and last.can_be("scaled"):
                return _Slope.of("scaled", [*first.terms, *last.times(sign)])
            case "mul" | "div" if first.how == "added" and last == _FLAT:
                return self._times(first, op.args[1], sign)
            case "mul" if last.how == "added" and first == _FLAT:
                return self._times(last, op.args[0], sign)
            case "neg":
                return _Slope.of("added", first.times(-1)) if first.how == "added" else first
            case "exp" if first.how == "added":
                return replace(first, how="scaled")
            case "log" if first.how == "scaled":
                return replace(first, how="added")
        return _UNKNOWN

    def _times(self, slope: _Slope, factor: Expr, power: int) -> _Slope:
        if not walk.is_invariant(factor, self.varying):
            return _UNKNOWN
        terms = (((x, _totals([*factors, (factor, power)])), count) for (x, factors), count in slope.terms)
        return _Slope.of("added", terms)


def _joined(one: _State, other: _State) -> _State:
    """What only one of them has is out of scope."""
    return {place: slope.either(other[place]) for place, slope in one.items() if place in other}


def _own_axis(loop: For, array: Buffer) -> int | None:
    """The axis that the loop goes all along, with its variable for the subscript of every access."""
    uses = walk.accesses(loop, array)
    if len({use.shape for use in uses}) != 1:
        return None
    own = (axis for axis, length in enumerate(uses[0].shape) if covers(loop.range, length))
    return next((axis for axis in own if all(use.indices[axis] == loop.var for use in uses)), None)
