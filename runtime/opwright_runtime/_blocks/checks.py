"""That the iterations which are cropped away cannot raise.

They see a border where the whole array has none, so an assert or a subscript could fail in them alone.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from math import prod
from typing import Any

import numpy as np

from . import forms
from .evaluate import Uncertain
from .forms import Atom, Value
from .trace import Loop, Narrowing, Step, Trace

_MAX_POINTS = 2**22

_FUNCTIONS: dict[Hashable, Callable[..., Any]] = {
    "mul": np.multiply,
    "min": np.minimum,
    "abs": np.abs,
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "natural": lambda value: np.where(value >= 0, 1, 0),
    "select": np.where,
}


def margins_pass(survey: Trace, narrowings: Mapping[Hashable, Narrowing]) -> bool:
    """Tries each check that the bounds left open on every iteration that `narrowings` leave out."""
    for check in (step for step in survey.steps if step.kind == "check"):
        for loop in check.loops:
            if kept := narrowings.get(loop.key):
                margins = range(kept.first - loop.first), range(kept.last + 1 - loop.first, loop.last + 1)
                if not all(_holds(check, loop, margin) for margin in margins if margin):
                    return False
    return True


def _holds(check: Step, loop: Loop, margin: range) -> bool:
    counters = {each.counter for each in check.loops}
    needed = forms.leaves(*check.values)
    if not needed <= counters:
        return False  # it depends on elements
    guards = [guard for guard in check.guards if forms.leaves(guard) <= counters]
    for guard in reversed(guards):
        if forms.leaves(guard) & needed:
            needed |= forms.leaves(guard)
    spans = {part: margin if part is loop.counter else range(part.high + 1) for part in needed}
    if prod(span.stop - span.start for span in spans.values()) > _MAX_POINTS:
        return False
    grids = np.ix_(*(np.arange(span.start, span.stop) for span in spans.values()))
    points = dict(zip(spans, grids, strict=True))
    try:
        fails = _at(check.values[0], points) == 0
        for guard in guards:
            if forms.leaves(guard) <= needed:
                fails = fails & (_at(guard, points) != 0)
    except (Uncertain, OverflowError):
        return False
    return not np.any(fails)


def _at(value: Value, points: dict[Atom, Any]) -> Any:
    total: Any = forms.constant(value)
    for part, factor in forms.terms(value).items():
        if part not in points:
            if part.name not in _FUNCTIONS:
                raise Uncertain
            points[part] = _FUNCTIONS[part.name](*(_at(arg, points) for arg in part.args))
        total = total + factor * points[part]
    return total
