"""The iterations that a box of the outputs depends on."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TypeAlias

from . import forms
from .evaluate import Uncertain
from .trace import Access, Loop, Narrowing, Trace

#: Where it starts and stops on each axis.
Box: TypeAlias = tuple[tuple[int, int], ...]
Ranges: TypeAlias = dict[Loop, tuple[int, int]]

_MAX_ROUNDS = 12


def narrowings(survey: Trace, wanted: Mapping[str, Box]) -> dict[Hashable, Narrowing]:
    """Leaves out iterations that write to nothing that is `wanted`. `survey` is the trace of all of them."""
    stores: dict[Loop, list[Access]] = {}
    for access in survey.accesses:
        for loop in access.outlives:
            if access.writes and not loop.pinned:
                stores.setdefault(loop, []).append(access)
    ranges: Ranges = {}
    for _ in range(_MAX_ROUNDS):
        before = dict(ranges)
        for loop, accesses in stores.items():
            reaches = [
                _reach(loop, each, wanted[each.buffer], ranges) for each in accesses if each.buffer in wanted
            ]
            firsts, lasts = zip(*([reach for reach in reaches if reach] or [(0, -1)]), strict=True)
            if (min(firsts), max(lasts)) != (0, loop.last):
                ranges[loop] = min(firsts), max(lasts)
        if ranges == before:
            break
    return {
        loop.key: Narrowing(loop.by_value, loop.first + first, loop.first + last)
        for loop, (first, last) in ranges.items()
    }


def _reach(loop: Loop, store: Access, box: Box, ranges: Ranges) -> tuple[int, int] | None:
    """The values of the loop's counter for which the store may fall in the box."""
    narrowed = {each.counter: ranges[each] for each in store.loops if each in ranges}
    if any(first > last for first, last in narrowed.values()):
        return None
    first, last = ranges.get(loop, (0, loop.last))
    for index, (start, stop) in zip(store.indices, box, strict=True):
        low, high, slope = start - forms.constant(index), stop - 1 - forms.constant(index), 0
        for part, factor in forms.terms(index).items():
            if part is loop.counter:
                slope = factor
            else:
                ends = [factor * end for end in narrowed.get(part, (part.low, part.high))]
                low, high = low - max(ends), high - min(ends)
        if slope < 0:
            low, high, slope = -high, -low, -slope
        if slope:
            first, last = max(first, -(-low // slope)), min(last, high // slope)
        elif not low <= 0 <= high:
            return None
    return (first, last) if first <= last else None


def narrowed(survey: Trace, boxes: Mapping[str, Box]) -> tuple[Trace, dict[str, Box]]:
    """The trace of all that the outputs' `boxes` depend on, and the box of each array that it needs."""
    written = {access.buffer for access in survey.accesses if access.writes}
    wanted = dict(boxes)
    for _ in range(_MAX_ROUNDS):
        trace = Trace(survey.call, narrowings(survey, wanted))
        needed = dict(wanted)
        for access in trace.accesses:
            if not access.writes and (box := _hull(access, survey.call.shapes[access.buffer])) is not None:
                both = zip(box, needed.get(access.buffer, box), strict=True)
                needed[access.buffer] = tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in both)
        if all(needed.get(name) == wanted.get(name) for name in written):
            return trace, needed
        wanted = {name: box for name, box in needed.items() if name in written or name in boxes}
    raise Uncertain


def _hull(access: Access, shape: tuple[int, ...]) -> Box | None:
    ends = zip(map(forms.bounds, access.indices), shape, strict=True)
    box = tuple((max(low, 0), min(high + 1, length)) for (low, high), length in ends)
    return box if all(start < stop for start, stop in box) else None
