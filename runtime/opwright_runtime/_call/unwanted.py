"""Tells a backward entry's C which of its outputs the caller will drop.

A call may pass through a framework, or be recorded, on its way to the C. So the hint lies beside the call,
and not among its arguments: wherever it does not arrive, every output is computed.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache

from .native import Plan
from .operator import Operator, Values

_hint: ContextVar[tuple[Operator | None, tuple[int, ...]]] = ContextVar("unwanted", default=(None, ()))


def apply_without(
    operator: Operator, unwanted: tuple[int, ...], inputs: Values, attributes: Values
) -> Values:
    """`operator.apply`, but that the outputs at the `unwanted` positions may hold anything."""
    token = _hint.set((operator, unwanted))
    try:
        return operator.apply(inputs, attributes)
    finally:
        _hint.reset(token)


def following_hints(operator: Operator, plan_without: Callable[[tuple[int, ...]], Plan]) -> Plan:
    plans = cache(plan_without)

    def plan(arrays: Values) -> Values:
        hinted, unwanted = _hint.get()
        return plans(unwanted if hinted is operator else ())(arrays)

    return plan
