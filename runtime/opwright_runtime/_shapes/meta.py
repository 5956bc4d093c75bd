"""What is known of a tensor without its elements."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from .dtypes import DType, as_dtype, name_of


class Meta:
    """A shape and a dtype. A dimension given as None or -1 is unknown, and reads back as None."""

    __slots__ = ("_dtype", "_shape")

    def __init__(self, shape: Iterable[int | None], dtype: Any = "float32") -> None:
        if isinstance(shape, str | bytes) or not isinstance(shape, Iterable):
            raise TypeError(f"shape must be a list or a tuple, got {shape!r}")
        sizes = tuple(shape)
        self._shape = tuple(_dimension(size, sizes) for size in sizes)
        self._dtype = as_dtype(dtype)

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self._shape

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Meta):
            return NotImplemented
        return self._shape == other._shape and self._dtype == other._dtype

    def __hash__(self) -> int:
        return hash((self._shape, self._dtype))

    def __repr__(self) -> str:
        return f"Meta({self._shape}, {name_of(self._dtype)!r})"


def trusted_meta(shape: tuple[Any, ...], dtype: DType) -> Meta:
    """Skips the checks, so a dimension may also be a framework's symbolic integer."""
    meta = Meta.__new__(Meta)
    meta._shape, meta._dtype = shape, dtype
    return meta


def meta_of(value: Any) -> Meta:
    """The Meta of an array, a Tensor, a static variable or an adapted framework's tensor."""
    if type(value) is np.ndarray and value.dtype.isnative:
        return trusted_meta(value.shape, value.dtype)
    if isinstance(value, Meta):
        return value
    shape = value.shape
    if -1 in shape or float in map(type, shape):  # Dask spells an unknown size NaN
        shape = (None if type(size) is float or size == -1 else size for size in shape)
    dtype = value.dtype if isinstance(value.dtype, np.dtype) else as_dtype(value.dtype)
    return trusted_meta(tuple(shape), dtype if dtype.isnative else dtype.newbyteorder("="))


def shapes_agree(left: tuple[int | None, ...], right: tuple[int | None, ...]) -> bool:
    """Whether the two could be one shape, once their unknown dimensions are known."""
    if len(left) != len(right):
        return False
    return left == right or all(a is None or b is None or a == b for a, b in zip(left, right, strict=True))


def _dimension(size: object, shape: tuple[object, ...]) -> int | None:
    if size is None:
        return None
    if isinstance(size, bool) or not isinstance(size, int | np.integer):
        raise TypeError(f"shape must hold integers or None, got {shape}")
    if not -1 <= size < 2**63:
        raise ValueError(f"shape must hold sizes that fit int64, or -1 for an unknown one, got {shape}")
    return None if size == -1 else int(size)
