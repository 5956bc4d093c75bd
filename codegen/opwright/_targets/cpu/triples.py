"""Rows of three, as points have, are the commonest that no part of a vector fits. They are written out."""

from __future__ import annotations

from ..._analysis.dependence import from_data, rows_added_to
from ..._analysis.facts import Facts
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Block, Field, For, If, Load
from ..._ir.program import Note
from ..._transforms import Context, map_nests
from ..._transforms.unrolling import unroll_short_axes

_THREE = a.size(3)
# The most statements of a nest that is worth the time to compile it twice.
_MAX_STATEMENTS = 48


def unroll_triples(block: Block, context: Context) -> Block:
    """A nest that adds to rows gets a version for the calls where those have three, if it has more to do
    for each row than the addition: to look the row up, or to work out its weight by a function.
    So does one over the colours of an image of bytes.
    """
    notes: list[Note] = []

    def versions(nest: For, facts: Facts) -> Block:
        looked_up = from_data((nest,))
        rows = [x for x in walk.find(nest, For) if walk.depth(x) == 1 and isinstance(x.range.count, Field)]
        is_weighed = walk.depth(nest) > 2 and walk.calls(nest)
        sums = [x for x in rows if (to := rows_added_to(x)) and (is_weighed or walk.mentions(to, looked_up))]
        rows = sums or [x for x in rows if "uint8" in context.dtypes and _is_pixel(x)]
        lengths = {row.range.count for row in rows}
        if len(lengths) != 1 or len(list(walk.statements((nest,)))) > _MAX_STATEMENTS:
            return (nest,)
        if walk.calls(rows):
            return (nest,)  # one vector takes all three calls
        (length,) = lengths
        text = f"the loop over `{rows[0].var.name}` is written out, where it has three turns"
        notes.append(Note("unrolled", text, rows[0].position))
        unrolled = unroll_short_axes(walk.substitute((nest,), {length: _THREE}), context)
        return (If(a.apply("eq", length, _THREE), unrolled, (nest,)),)

    new = map_nests(block, context.facts, versions)
    # The solver cannot square a length that it knows.
    return new if context.accepts(new, block, notes) else block


def _is_pixel(loop: For) -> bool:
    """Whether it walks the last axis of an image, beside something that all the colours or pixels share."""
    places = {x.indices for x in walk.find(loop, Load)}
    return len(places) > 1 and any(len(place) > 2 and place[-1] == loop.var for place in places)
