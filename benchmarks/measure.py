"""The method: check that the contenders agree, then time them in turns."""

from __future__ import annotations

import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .workloads import Array

_TURN_SECONDS = 0.02
# After a threaded call, OpenMP's workers spin for a few milliseconds. They must not slow the next contender.
_PAUSE_SECONDS = 0.01


def arrays(result: Any) -> list[Array]:
    """A call's outputs, whichever framework made them."""
    outputs = result if isinstance(result, list | tuple) else [result]
    return [output.numpy() if hasattr(output, "numpy") else output for output in outputs]


@dataclass(frozen=True)
class Contender:
    """`call` is timed. `outputs` brings its result into Opwright's form, for the check alone."""

    call: Callable[[], Any]
    outputs: Callable[[Any], list[Array]] = arrays

    def result(self) -> list[Array]:
        return self.outputs(self.call())


@dataclass(frozen=True)
class Case:
    """`yardsticks` are timed with the rest, but are not peers and are not checked."""

    description: str
    ours: Contender
    peers: Mapping[str, Contender]
    yardsticks: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    tolerance: float = 1e-5


@dataclass(frozen=True)
class Result:
    """Seconds a call."""

    name: str
    description: str
    ours: float
    peers: Mapping[str, float]
    yardsticks: Mapping[str, float]

    @property
    def speedup(self) -> float:
        return min(self.peers.values()) / self.ours


def floor(inputs: Iterable[Array], outputs: Iterable[Array]) -> Callable[[], None]:
    """Reads each input once, and allocates and writes each output once."""
    sources = [array.reshape(-1).view(np.uint8) for array in inputs]
    sizes = [array.nbytes for array in outputs]

    def touch() -> None:
        for source in sources:
            source.max()
        for size in sizes:
            np.empty(size, np.uint8).fill(1)

    return touch


def measure(name: str, case: Case, rounds: int) -> Result:
    expected = case.ours.result()
    for peer, contender in case.peers.items():
        for ours, theirs in zip(expected, contender.result(), strict=True):
            _check(f"{name}: Opwright and {peer}", ours, theirs, case.tolerance)
    calls = [case.ours.call, *(peer.call for peer in case.peers.values()), *case.yardsticks.values()]
    seconds = iter(take_turns(calls, rounds))
    return Result(
        name,
        case.description,
        next(seconds),
        {peer: next(seconds) for peer in case.peers},
        {yardstick: next(seconds) for yardstick in case.yardsticks},
    )


def take_turns(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    """Each call's median time. In a turn it runs once to warm the caches, and then against the clock."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, samples, strict=True):
            time.sleep(_PAUSE_SECONDS)
            warm_up = timeit.timeit(call, number=1)
            count = max(1, int(_TURN_SECONDS / (taken[-1] if taken else warm_up)))
            taken.append(timeit.timeit(call, number=count) / count)
    return [statistics.median(taken) for taken in samples]


def _check(who: str, ours: Array, theirs: Array, tolerance: float) -> None:
    """Integers must be equal, and floats within `tolerance` of the largest magnitude."""
    if ours.shape != theirs.shape:
        raise SystemExit(f"{who} give the shapes {ours.shape} and {theirs.shape}")
    wide = np.complex128 if ours.dtype.kind == "c" else np.float64
    error = np.abs(ours.astype(wide) - theirs.astype(wide)).max()
    allowed = 0 if ours.dtype.kind in "iu" else tolerance * np.abs(theirs.astype(wide)).max()
    if not error <= allowed:
        raise SystemExit(f"{who} differ by {error:g}, where {allowed:g} is allowed")
