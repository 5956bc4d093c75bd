"""A kernel's loops, with the shapes and attributes of one call filled in.

A trace is the whole program as a list of steps, each loop's body once. Every loop counts from zero, and what
the bounds of those counters decide is left out. Equal traces therefore do the same to the same elements.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

from . import forms, views
from .evaluate import Evaluator, Node, Uncertain
from .forms import Atom, Value
from .views import Shape


@dataclass(eq=False)
class Loop:
    """`counter` runs from 0 to `last`, though maybe not all the way each time.

    `first + counter` is the variable itself where the loop goes `by_value`, and else the number of the
    iteration. A `pinned` loop carries a variable, so none of its iterations can be left out.
    """

    key: Hashable
    counter: Atom | None
    first: int
    last: int
    by_value: bool
    start: Value
    variable: Value
    bounds: tuple[int, int]
    pinned: bool = False


class Narrowing(NamedTuple):
    """Keeps the iterations from `first` to `last`, counted as the `Loop` was."""

    by_value: bool
    first: int
    last: int


@dataclass(frozen=True)
class Step:
    """It runs where all `guards` hold. An element's `values` are its subscripts, then what is stored."""

    kind: str
    name: Hashable
    values: tuple[Value, ...]
    loops: tuple[Loop, ...] = field(compare=False)
    guards: tuple[Value, ...] = field(compare=False)


class Access(NamedTuple):
    """`outlives` are the loops that the array was made outside of."""

    buffer: str
    indices: tuple[Value, ...]
    writes: bool
    loops: tuple[Loop, ...]
    outlives: tuple[Loop, ...]


@dataclass
class Hints:
    """How the whole call's views were read, so that a slice's are read alike. None changes the meaning."""

    groups: dict[int, views.Groups] = field(default_factory=dict)
    #: The loops that walk several axes of a tensor at once, and are traced as one loop for each.
    splits: dict[Hashable, tuple[str, slice]] = field(default_factory=dict)


class Call(NamedTuple):
    """`shapes` gains those of the scratch arrays, as they are met."""

    body: Sequence[Node]
    variables: Mapping[str, Any]
    shapes: dict[str, Shape]
    hints: Hints


def result_of(place: int) -> Value:
    """What the step at that place reads from memory or from a variable."""
    return forms.atom(("result", place))


class Trace(Evaluator):
    """`origins` are added to the subscripts of the arrays that they name."""

    def __init__(
        self,
        call: Call,
        narrowings: Mapping[Hashable, Narrowing] | None = None,
        origins: Mapping[str, Shape] | None = None,
    ) -> None:
        super().__init__(dict(call.variables))
        self.call = call
        self.steps: list[Step] = []
        self.accesses: list[Access] = []
        self.divisions: list[tuple[Value, int, tuple[Loop, ...]]] = []
        self.splits: dict[Hashable, tuple[str, slice]] = {}
        self._narrowings, self._origins = narrowings or {}, origins or {}
        self._loops: tuple[Loop, ...] = ()
        self._guards: tuple[Value, ...] = ()
        # How many loops lie around each variable that changes, and around each scratch array.
        self._cells: dict[str, int] = {}
        self._scratch: dict[str, int] = {}
        self._block(call.body)

    def _step(self, kind: str, name: Hashable = None, *values: Value) -> None:
        self.steps.append(Step(kind, name, values, self._loops, self._guards))

    def variable(self, name: str) -> Any:
        if name not in self._cells:
            return super().variable(name)
        self._step("get", name)
        return result_of(len(self.steps) - 1)

    def element(self, buffer: str, shape: Sequence[Node], indices: Sequence[Node]) -> Value:
        self._step("load", buffer, *self._access(buffer, shape, indices, writes=False))
        return result_of(len(self.steps) - 1)

    def apply(self, name: str, *args: Any) -> Any:
        if name in ("floordiv", "mod") and isinstance(args[1], int) and args[1]:
            self.divisions.append((args[0], args[1], self._loops))
        return super().apply(name, *args)

    def _block(self, block: Sequence[Node]) -> None:
        for statement in block:
            match statement:
                case ["let", name, value]:
                    self.variables[name] = self.evaluate(value)
                    self._cells.pop(name, None)
                case ["declare", name, value]:
                    self._step("declare", name, self.value(value))
                    self._cells[name] = len(self._loops)
                case ["set", name, value]:
                    self._change("set", name, self.value(value))
                case ["fold", name, fold, value, tags, found]:
                    self._change(fold, name, self.value(value))
                    for tag, tagged in tags:
                        self._change("tag", tag, self.value(tagged))
                    if found is not None:
                        self._change("found", found)
                case ["store" | "add" as kind, buffer, shape, indices, value]:
                    stored = self.value(value)
                    self._step(kind, buffer, *self._access(buffer, shape, indices, writes=True), stored)
                case ["check", condition, when]:
                    if (holds := forms.maximum(self.value(condition), 1 - self.value(when))) != 1:
                        self._step("check", None, holds)
                case ["allocate", buffer]:
                    self._scratch[buffer] = len(self._loops)
                    self._step("allocate", buffer)
                case ["if", condition, then, otherwise]:
                    self._branch(self.value(condition), then, otherwise)
                case ["for", *_]:
                    self._for(statement)
                case _:
                    raise Uncertain

    def _change(self, kind: str, name: str, *values: Value) -> None:
        if name not in self._cells:
            raise Uncertain
        for loop in self._loops[self._cells[name] :]:
            loop.pinned = True
        self._step(kind, name, *values)

    def _branch(self, condition: Value, then: Sequence[Node], otherwise: Sequence[Node] = ()) -> None:
        if isinstance(condition, int):
            self._block(then if condition else otherwise)
            return
        outside = self._guards
        for kind, guard, block in (("if", condition, then), ("else", 1 - condition, otherwise)):
            self._step(kind, None, guard)
            self._guards = (*outside, guard)
            self._block(block)
        self._guards = outside
        self._step("end")

    def _for(self, statement: Node) -> None:
        _, name, *span, limit, body = statement
        start, count, step = map(self.value, span)
        limit = None if limit is None else self.value(limit)
        outside = self._loops, self._guards
        key = id(statement)
        split = self.call.hints.splits.get(key)
        lengths = self.call.shapes[split[0]][split[1]] if split else ()
        if lengths and (start, count, step) == (0, prod(lengths), 1):
            parts = [self._enter((key, axis), 0, length, 1, None) for axis, length in enumerate(lengths)]
        else:
            parts, lengths = [self._enter(key, start, count, step, limit)], (1,)
        entered = [part for part in parts if part is not None]
        if len(entered) == len(parts):
            variable = self.variables[name] = views.flatten(entered, lengths)
            self._branch(1 if limit is None else forms.within(variable, limit), body)
        self._loops, self._guards = outside
        for _ in entered:
            self._step("end")

    def _enter(
        self, key: Hashable, start: Value, count: Value, step: Value, limit: Value | None
    ) -> Value | None:
        """Opens a loop and gives its variable, unless it never runs."""
        if kept := self._narrowings.get(key):
            origin = start if kept.by_value else 0
            skipped = forms.maximum(kept.first - origin, 0)
            start, count = (
                start + forms.times(skipped, step),
                forms.minimum(count, kept.last + 1 - origin) - skipped,
            )
        by_value = step == 1 and not isinstance(count, int)
        begin = start if by_value else 0
        first = forms.bounds(begin)[0]
        last = forms.bounds(begin + count)[1] - 1 - first
        if forms.bounds(count)[1] <= 0 or last < 0:
            return None
        counter = forms.atom(("counter", len(self._loops)), (), 0, last)
        variable = first + counter if by_value else start + forms.times(counter, step)
        low, high = forms.bounds(variable)
        if limit is not None:
            low, high = max(low, 0), min(high, forms.bounds(limit)[1] - 1)
        self._step("for", None, begin - first, count)
        guards = forms.at_most(begin, first + counter), forms.at_most(first + counter + 1, begin + count)
        self._guards += tuple(guard for guard in guards if guard != 1)
        own = next(iter(forms.terms(counter)), None)
        self._loops += (Loop(key, own, first, last, by_value, start, variable, (low, high)),)
        return variable

    def _access(
        self, buffer: str, lengths: Sequence[Node], subscripts: Sequence[Node], writes: bool
    ) -> tuple[Value, ...]:
        view = tuple(map(self.integer, lengths))
        indices = [self.value(subscript) for subscript in subscripts]
        shape = self.call.shapes.setdefault(buffer, view)
        if view != shape:
            groups = self.call.hints.groups.setdefault(id(lengths), views.group(view, shape))
            groups = groups if views.suits(groups, view, shape) else views.group(view, shape)
            offsets = [(views.flatten(indices[seen], view[seen]), real) for seen, real in groups]
            indices = [index for offset, real in offsets for index in views.unflatten(offset, shape[real])]
            for offset, real in offsets:
                if len(shape[real]) > 1 and buffer not in self._scratch:
                    self.splits |= {
                        loop.key: (buffer, real) for loop in self._loops if loop.variable == offset
                    }
        origin = self._origins.get(buffer)
        placed = tuple(indices if origin is None else (i + o for i, o in zip(indices, origin, strict=True)))
        outlives = self._loops[self._scratch.get(buffer, 0) :]
        self.accesses.append(Access(buffer, placed, writes, self._loops, outlives))
        return placed
