"""Outputs start as zeros: this zeroes only what is not certainly overwritten, just before its first use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import combinations

from .._analysis.dependence import covers, is_independent, is_sweep
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Buffer, Expr, Field, Fill, For, If, Let, Load, Range, Stmt, Store
from .._ir.polynomial import offset, same
from . import Context

_MAX_STORES = 16


def zero_outputs(block: Block, context: Context) -> Block:
    for buffer in context.outputs:
        block = _zeroed(block, buffer, context)
    return block


def _zeroed(block: Block, buffer: Buffer, context: Context) -> Block:
    size = Field.of(buffer.name, "size")
    shapes = list({use.shape for use in walk.accesses(block, buffer)})
    # A view covers the output only once its check has passed, which may be later than the zeroing, or never.
    users = (pair for pair in context.facts.through(block) if walk.accesses(pair[0], buffer))
    first, facts = next(users, (None, None))
    if first and facts and len(shapes) == 1 and facts.proves(a.apply("eq", a.product(shapes[0]), size)):
        ones = {axis: a.ZERO for axis, length in enumerate(shapes[0]) if length == a.ONE}
        zeroed = _Output(buffer, shapes[0], block).initialised(block, ones)
        if zeroed is not None and not walk.accesses(walk.find(zeroed, Fill), buffer):
            return zeroed
        if isinstance(first, For) and (nest := _overwriting(first, buffer, facts)):
            return tuple(nest if stmt is first else stmt for stmt in block)
        if zeroed is not None:
            return zeroed
    return Fill(Load(buffer, (size,), (a.ZERO,)), size), *block


def _overwriting(nest: For, buffer: Buffer, facts: Facts) -> For | None:
    """The nest with plain stores, if it makes as many as there are elements, and none twice."""
    loops = walk.perfect_nest(nest)
    stores = [stmt for stmt in loops[-1].body if isinstance(stmt, Store) and stmt.target.buffer == buffer]
    own = walk.varying((nest,))
    is_box = all(x.range == a.upto(x.range.count) and walk.is_invariant(x.range, own) for x in loops)
    if not is_box or len(stores) != len(walk.accesses(nest, buffer)) or len(stores) > _MAX_STORES:
        return None
    counts, places = [loop.range.count for loop in loops], [offset(store.target) for store in stores]
    is_all = a.apply("eq", a.product((a.size(len(stores)), *counts)), Field.of(buffer.name, "size"))
    if not facts.proves(a.both(is_all, *(a.apply("le", a.ZERO, count) for count in counts))):
        return None
    inside = reduce(lambda known, loop: known.inside(loop.var, loop.range), loops, facts)
    apart = a.both(*(a.negate(a.apply("eq", *pair)) for pair in combinations(places, 2)))
    if not walk.is_invariant(tuple(places), walk.varying(loops[-1].body)) or not inside.proves(apart):
        return None
    if not all(is_independent(loop.var, (nest,), buffer, facts) for loop in loops):
        return None
    plain: dict[Stmt, Stmt] = {store: replace(store, adds=False) for store in stores}
    return walk.nested(loops, tuple(plain.get(stmt, stmt) for stmt in loops[-1].body))


def _is_deep(stmt: Stmt) -> bool:
    """Whether it takes far longer than zeroing, which had better not keep threads from sharing its loops."""
    has_windows = any(loop.range.limit for loop in walk.find(stmt, For))
    return walk.depth(stmt) > 2 and not is_sweep(stmt) and not has_windows


class _Output:
    """`sizes` are the kernel's own names for formulas of its arguments."""

    def __init__(self, buffer: Buffer, shape: tuple[Expr, ...], kernel: Block) -> None:
        self.buffer, self.shape, varying = buffer, shape, walk.varying(kernel)
        self.sizes = {
            x.var: x.value for x in kernel if isinstance(x, Let) and walk.is_invariant(x.value, varying)
        }

    def initialised(self, block: Block, fixed: Mapping[int, Expr]) -> Block | None:
        """The block, made to give a value to every element that has the `fixed` indices before using any."""
        place = next((place for place, stmt in enumerate(block) if walk.accesses(stmt, self.buffer)), None)
        if place is not None and (first := self._initialising(block[place], fixed)) is not None:
            return (*block[:place], first, *block[place + 1 :])
        free = [axis for axis in range(len(self.shape)) if axis not in fixed]
        if free and any(self.shape[axis] != a.ONE for axis in fixed if axis > free[0]):
            return None
        if free and fixed and place is not None and _is_deep(block[place]):
            return None
        corner = tuple(fixed.get(axis, a.ZERO) for axis in range(len(self.shape)))
        start = Load(self.buffer, self.shape, corner)
        count = a.product(self.shape[axis] for axis in free)
        zero = Fill(start, count) if free else Store(start, a.constant(0, start.type))
        return (*block[: place or 0], zero, *block[place or 0 :])

    def _initialising(self, stmt: Stmt, fixed: Mapping[int, Expr]) -> Stmt | None:
        match stmt:
            case Store(target, value) if len(fixed) == len(self.shape) and target.buffer == self.buffer:
                return None if walk.accesses(value, self.buffer) else Store(target, value)
            case If() if not walk.accesses(stmt.condition, self.buffer):
                then, otherwise = (self.initialised(side, fixed) for side in walk.blocks(stmt))
                if then is not None and otherwise is not None:
                    return replace(stmt, then=then, otherwise=otherwise)
            case For() if not walk.accesses(stmt.range, self.buffer):
                uses = walk.accesses(stmt, self.buffer)
                for axis, length in enumerate(self.shape):
                    is_own = axis not in fixed and all(use.indices[axis] == stmt.var for use in uses)
                    if is_own and covers(self._upwards(stmt), length):
                        body = self.initialised(stmt.body, {**fixed, axis: stmt.var})
                        return None if body is None else replace(stmt, body=body)
        return None

    def _upwards(self, loop: For) -> Range:
        span = loop.range
        is_reversed = a.is_value(span.step, -1) and not span.limit
        starts_last = same(walk.substitute(span.start, self.sizes), a.sub(span.count, a.ONE))
        return a.upto(span.count) if is_reversed and starts_last else span
