"""The axes that move together when a loop goes on. All of this is a guess, which `derived` then tests."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import lcm
from typing import TypeAlias

from . import forms
from .forms import Atom, Value
from .trace import Access, Loop, Trace

Axis: TypeAlias = tuple[str, int]
#: How far each axis moves before the kernel does the same again. A stride of 2 gives {x: 2, out: 1}.
Period: TypeAlias = dict[Axis, int]


def periods(survey: Trace, inputs: Sequence[str], outputs: Sequence[str]) -> list[Period]:
    """For each axis of the first output along which every output moves forward, the likeliest first."""
    shapes = survey.call.shapes
    touched = {access.buffer for access in survey.accesses}
    used = [name for name in (*outputs, *inputs) if name in touched]
    unused = [name for name in (*outputs, *inputs) if name not in touched]
    found: list[Period] = []
    for axis in range(len(shapes[outputs[0]])):
        period = _period(survey, (outputs[0], axis))
        # A tensor that gives only its shape may be tied to another of that shape, or to an axis as long.
        twins: Period = {}
        lengths: Period = {}
        for name in unused:
            for (other, own), step in period.items():
                if other in used and shapes[other] == shapes[name]:
                    twins.setdefault((name, own), step)
                elif other in used and shapes[other][own] in shapes[name]:
                    lengths.setdefault((name, shapes[name].index(shapes[other][own])), step)
        for guess in (period | twins, period | lengths | twins, period):
            moves = [[step for (each, _), step in guess.items() if each == name] for name in outputs]
            if guess not in found and all(len(steps) == 1 and steps[0] > 0 for steps in moves):
                found.append(guess)
    return found


def _period(survey: Trace, first: Axis) -> Period:
    speeds = {first: Fraction(1)}
    queue, seen, multiple = [first], set[Loop](), 1
    for buffer, axis in queue:
        for access in sorted(survey.accesses, key=lambda each: not each.writes):
            if (
                access.buffer != buffer
                or seen.intersection(access.loops)
                or not (lead := _lead(access, axis))
            ):
                continue
            seen.add(lead)
            rate = speeds[buffer, axis] / _drift(access.indices[axis], lead, access.loops)
            for other in (each for each in survey.accesses if lead in each.loops):
                for place, index in enumerate(other.indices):
                    if (drift := _drift(index, lead, other.loops)) and (other.buffer, place) not in speeds:
                        speeds[other.buffer, place] = drift * rate
                        queue.append((other.buffer, place))
            for dividend, divisor, loops in survey.divisions:
                if lead in loops:
                    multiple = lcm(multiple, (_drift(dividend, lead, loops) * rate / divisor).denominator)
    multiple = lcm(multiple, *(speed.denominator for speed in speeds.values()))
    return {axis: int(speed * multiple) for axis, speed in speeds.items()}


def _lead(access: Access, axis: int) -> Loop | None:
    """The loop that takes the subscript furthest."""
    index = access.indices[axis]
    reaches = {
        loop: abs(_drift(index, loop, access.loops)) * loop.last
        for loop in access.loops
        if not loop.pinned and loop.counter in forms.terms(index)
    }
    return max(reaches, key=reaches.__getitem__) if any(reaches.values()) else None


def _drift(value: Value, lead: Loop, loops: Sequence[Loop]) -> Fraction:
    """How fast the value grows with the loop's counter, away from the borders."""

    def of_atom(part: Atom) -> Fraction:
        if part is lead.counter:
            return Fraction(1)
        match part.name, part.args:
            case "floordiv", (dividend, int(divisor)):
                return of(dividend) / divisor
            case "min", (a, b):
                return of(a if _middle(a - b) < 0 else b)
            case "abs", (a,):
                return of(a if _middle(a) > 0 else 0 - a)
            case "select", (_, *sides):
                return of(max(sides, key=_spread))
        starts = (loop.start for loop in loops if loop.counter is part and loop.by_value)
        return of(next(starts, 0))

    def of(value: Value) -> Fraction:
        return sum((factor * of_atom(part) for part, factor in forms.terms(value).items()), Fraction(0))

    return of(value)


def _middle(value: Value) -> int:
    return sum(forms.bounds(value))


def _spread(value: Value) -> int:
    low, high = forms.bounds(value)
    return high - low
