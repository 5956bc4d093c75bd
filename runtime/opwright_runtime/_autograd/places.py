"""Where a Tensor's elements are: in a NumPy array on the CPU, or in a CuPy array on a GPU."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .._cuda.devices import device_of


class CPUPlace:
    """The CPU's memory."""

    def __repr__(self) -> str:
        return "Place(cpu)"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CPUPlace)

    def __hash__(self) -> int:
        return hash(CPUPlace)


@dataclass(frozen=True, repr=False)
class CUDAPlace:
    """The memory of GPU number `index`. Tensors there need CuPy."""

    index: int

    def __post_init__(self) -> None:
        if isinstance(self.index, bool) or not isinstance(self.index, int) or self.index < 0:
            raise ValueError(f"CUDAPlace: index must be an integer from 0 up, got {self.index!r}")

    def __repr__(self) -> str:
        return f"Place(gpu:{self.index})"

    def get_device_id(self) -> int:
        return self.index


Place: TypeAlias = CPUPlace | CUDAPlace

CPU = CPUPlace()
_working: ContextVar[Place] = ContextVar("working place", default=CPU)


def as_place(caller: str, place: object) -> Place:
    if isinstance(place, CPUPlace | CUDAPlace):
        return place
    if place is None or (isinstance(place, str) and place.lower() == "cpu"):
        return CPU
    if isinstance(place, str) and (gpu := re.fullmatch(r"gpu(?::([0-9]+))?", place.lower())):
        return CUDAPlace(int(gpu[1] or 0))
    raise ValueError(
        f'{caller}: place must be CPUPlace(), CUDAPlace(n), "cpu", "gpu:n" or None, got {place!r}'
    )


def place_of(array: object) -> Place:
    device = None if type(array) is np.ndarray else device_of(array)
    return CUDAPlace(device.index) if device else CPU


def working_at(place: Place) -> contextlib.AbstractContextManager[None]:
    """Inside it, arrays that are made from a shape alone are made there."""
    return contextlib.nullcontext() if place is CPU is _working.get() else _switched_to(place)


@contextlib.contextmanager
def _switched_to(place: Place) -> Iterator[None]:
    token = _working.set(place)
    try:
        with contextlib.nullcontext() if isinstance(place, CPUPlace) else _cupy().cuda.Device(place.index):
            yield
    finally:
        _working.reset(token)


def working_place() -> Place:
    return _working.get()


def library() -> Any:
    """NumPy or CuPy, for the working place."""
    return np if isinstance(_working.get(), CPUPlace) else _cupy()


def moved(array: Any, place: Place) -> Any:
    """The array itself, if it is there already."""
    if place_of(array) == place:
        return array
    on_host = array if place_of(array) == CPU else array.get()
    with working_at(place):
        return library().asarray(on_host)


def _cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except ModuleNotFoundError as error:
        if error.name != "cupy":
            raise
        raise ModuleNotFoundError(
            "a Tensor on a GPU needs CuPy: `pip install cupy-cuda13x`", name="cupy"
        ) from None
