"""Gives a flat view its axes back: `x[i * K + k]`, of `N * K` elements, becomes `x[i, k]`."""

from __future__ import annotations

from collections.abc import Iterator

from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Buffer, For, Load, Var
from .._ir.polynomial import Polynomial, cofactor, slope
from . import Context
from .simplify import simplified


def find_axes(block: Block, context: Context) -> Block:
    """All the uses of an array must take the same shape, and be proven to lie in it."""
    counters = [loop.var for loop in walk.find(block, For)]
    flat = (x for x in walk.find(block, Load) if len(x.shape) == 1 and x.indices[0] not in counters)
    new = block
    for buffer in dict.fromkeys(x.buffer for x in flat if walk.variables(x.indices)):
        uses = [(use, _shaped(use, facts, counters)) for use, facts in _uses(new, buffer, context.facts)]
        if len({shaped.shape for _, shaped in uses}) == 1 and all(use != shaped for use, shaped in uses):
            new = walk.redirect(new, buffer, dict(uses).__getitem__)
    return simplified(new) if context.accepts(new, block) else block


def _uses(block: Block, buffer: Buffer, facts: Facts) -> Iterator[tuple[Load, Facts]]:
    for stmt, known in facts.through(block):
        yield from ((use, known) for use in walk.accesses(walk.header(stmt), buffer))
        if walk.accesses(walk.blocks(stmt), buffer):
            yield from (use for body, inside in known.blocks(stmt) for use in _uses(body, buffer, inside))


def _shaped(element: Load, facts: Facts, counters: list[Var]) -> Load:
    """Its first axis is cut, and then the first of that, wherever a loop's pitch divides the length."""
    if not element.shape or walk.contains(element.indices, Load):
        return element
    index, length = facts.spelled(element.indices[0]), facts.spelled(element.shape[0])
    pitches = (slope(index, var) for var in reversed(counters) if walk.mentions(index, [var]))
    for pitch in pitches:
        if pitch and pitch != a.ONE and (rows := cofactor(length, pitch)):
            row, column = (part.expr() for part in divmod(Polynomial.of(index), Polynomial.of(pitch)))
            cut = Load(element.buffer, (rows, pitch, *element.shape[1:]), (row, column, *element.indices[1:]))
            if walk.mentions(column, counters) and facts.allows(cut):
                return _shaped(cut, facts, counters)
    return element
