"""Scratch arrays that hold a value for each iteration of some loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, Check, Fault, Field, For, Load
from .._ir.types import Type


def cell_of(name: str, type_: Type, loops: Sequence[For], names: walk.Names) -> Load:
    """The present iteration's element, in a new array. The loops count by ones, and not below zero."""
    array = Buffer.of(names.fresh(f"{name}_each"), type_)
    places = tuple(a.sub(loop.var, loop.range.start) for loop in loops)
    return Load(array, tuple(loop.range.count for loop in loops), places)


def never_negative(loop: For) -> For:
    if isinstance(loop.range.count, Field):
        return loop
    return replace(loop, range=replace(loop.range, count=a.apply("max", loop.range.count, a.ZERO)))


def arrays_of(cells: Sequence[Load]) -> Block:
    """The statements that make their arrays."""
    products = dict.fromkeys(a.product(cell.shape) for cell in cells if len(cell.shape) > 1)
    checks = (Check(a.apply("fits", size), Fault.OVERFLOW) for size in products)
    return *checks, *(Allocate(cell.buffer, a.product(cell.shape)) for cell in cells)
