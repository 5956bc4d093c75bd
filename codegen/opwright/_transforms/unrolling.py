"""Writes out short loops of a fixed length, and keeps the short arrays that they went over in variables."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._analysis.lengths import taps
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Allocate,
    Block,
    Buffer,
    Declare,
    Fill,
    For,
    Journal,
    Load,
    Op,
    Stmt,
    Store,
    Var,
    While,
)
from .._ir.polynomial import Polynomial, offset
from . import Context
from .simplify import simplified

# The most iterations that each pass writes out, and the most statements that they may come to.
_AXIS, _LOOP, _MAX_UNROLLED = 4, 7, 96
# The most elements that become variables.
_MAX_SCALARS = 16


def unroll_short_axes(block: Block, context: Context) -> Block:
    """Such as a loop over three colours, or over a tuple. A window's loops stay, for its own passes."""
    nests = (stmt for stmt in block if any(_is_short(loop, _AXIS) for loop in walk.find(stmt, For)))
    choosers = walk.variables([op.args[0] for op in walk.find(block, Op) if op.name == "select"])
    windows = (var for nest in nests for var in taps(nest, context.facts) if var not in choosers)
    return _unrolled(block, _AXIS, set(windows), context.names)


def unroll_short_loops(block: Block, context: Context) -> Block:
    """Innermost ones only, and with no branches: each copy may be copied again for borders and vectors."""
    large = (loop.var for loop in walk.find(block, For) if any(map(walk.blocks, loop.body)))
    return _unrolled(block, _LOOP, set(large), context.names)


def _unrolled(block: Block, most: int, spared: Collection[Var], names: walk.Names) -> Block:
    def written_out(loop: Stmt) -> Block | None:
        if not _is_short(loop, most) or not isinstance(loop, For) or loop.var in spared:
            return None
        span, own = loop.range, walk.declared(loop.body)
        values = (
            a.add(span.start, a.mul(a.size(turn), span.step)) for turn in range(a.as_int(span.count) or 0)
        )
        copies = (walk.substitute(loop.body, names.copies(own) | {loop.var: value}) for value in values)
        turns = simplified(tuple(stmt for copy in copies for stmt in copy), walk.changed(loop.body))
        return turns if len(list(walk.statements(turns))) <= _MAX_UNROLLED else None

    return walk.transform(block, written_out)


def _is_short(loop: Stmt, most: int) -> bool:
    return (
        isinstance(loop, For)
        and 0 < (a.as_int(loop.range.count) or 0) <= most
        and not (loop.range.limit or walk.exit_test(loop))
        and not (walk.contains(loop.body, For, While) or walk.allocated(loop.body))
        and walk.is_invariant(loop.range, walk.changed(loop.body))
    )


def scalarise(block: Block, context: Context) -> Block:
    """Makes variables of a short scratch array, or row of an output, whose subscripts are constants."""
    if not walk.contains(block, Allocate, Fill):
        return block
    block = tuple(walk.map_blocks(stmt, lambda inner: scalarise(inner, context)) for stmt in block)
    for place, stmt in reversed(list(enumerate(block))):
        if isinstance(stmt, Allocate | Fill) and (
            new := _in_variables(stmt, block[place + 1 :], context.names)
        ):
            block = *block[:place], *new
    return block


def _in_variables(zeroing: Allocate | Fill, rest: Block, names: walk.Names) -> Block | None:
    if isinstance(zeroing, Fill):
        first, count = zeroing.first, a.as_int(zeroing.count) or 0
    else:
        first, count = Load(zeroing.buffer, (zeroing.size,), (a.ZERO,)), a.as_int(zeroing.size) or 0
    buffer = first.buffer
    if not 0 < count <= _MAX_SCALARS or not _has_plain_uses(buffer, rest):
        return None

    def place(element: Load) -> int | None:
        return (Polynomial.of(offset(element)) - Polynomial.of(offset(first))).constant

    is_steady = walk.is_invariant((first.shape, first.indices), walk.assigned(rest))
    if not is_steady or any(place(use) not in range(count) for use in walk.accesses(rest, buffer)):
        return None
    variables = [names.var(f"{buffer.name}_{k}", buffer.type) for k in range(count)]
    stores = (Store(_element(first, k), var) for k, var in enumerate(variables) if isinstance(zeroing, Fill))
    body = walk.redirect(rest, buffer, lambda element: variables[place(element) or 0])
    return *(Declare(var, a.zero(var.type)) for var in variables), *body, *stores


def _has_plain_uses(buffer: Buffer, block: Block) -> bool:
    """Whether only single elements are used, and none is read back that a store would have changed."""
    is_read = any(load.buffer == buffer for load in walk.loads(block))
    if not buffer.is_exact and (is_read or buffer.dtype == "bool"):
        return False
    whole = walk.find(block, Buffer).count(buffer) - len(walk.accesses(block, buffer))
    return not whole and not walk.accesses((walk.find(block, Fill), walk.find(block, Journal)), buffer)


def _element(first: Load, place: int) -> Load:
    """The one that many on from the first, along axes of fixed lengths."""
    indices = list(first.indices)
    for axis in reversed(range(len(indices))):
        if place:
            place, index = divmod(place, a.as_int(first.shape[axis]) or 1)
            indices[axis] = a.size(index)
    return replace(first, indices=tuple(indices))
