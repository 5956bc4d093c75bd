"""From the subscripts of a reshaped view to those of the array itself."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import TypeAlias

from . import forms
from .forms import Value

Shape: TypeAlias = tuple[int, ...]
#: Runs of a view's axes, each with the run of the array's axes that holds the same elements.
Groups: TypeAlias = list[tuple[slice, slice]]


def group(view: Shape, shape: Shape) -> Groups:
    groups: Groups = []
    i = j = 0
    while i < len(view) or j < len(shape):
        first = i, j
        if view[i : i + 1] == shape[j : j + 1]:
            i, j = i + 1, j + 1
        elif (1,) in (view[i : i + 1], shape[j : j + 1]):
            i, j = (i + 1, j) if view[i : i + 1] == (1,) else (i, j + 1)
        else:
            i, j = i + 1, j + 1
            while (left := prod(view[first[0] : i])) != (right := prod(shape[first[1] : j])):
                i, j = (i + 1, j) if left < right else (i, j + 1)
                if i > len(view) or j > len(shape):
                    return [(slice(0, len(view)), slice(0, len(shape)))]
        groups.append((slice(first[0], i), slice(first[1], j)))
    return groups


def suits(groups: Groups, view: Shape, shape: Shape) -> bool:
    return all(prod(view[seen]) == prod(shape[real]) for seen, real in groups)


def flatten(indices: Sequence[Value], shape: Shape) -> Value:
    offset: Value = 0
    for index, length in zip(indices, shape, strict=True):
        offset = forms.times(offset, length) + index
    return offset


def unflatten(offset: Value, shape: Shape) -> list[Value]:
    indices: list[Value] = []
    for length in reversed(shape[1:]):
        indices.insert(0, forms.mod(offset, length))
        offset = forms.floordiv(offset, length)
    return [offset, *indices] if shape else []
