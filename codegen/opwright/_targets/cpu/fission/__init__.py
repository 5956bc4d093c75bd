"""Loop fission: the products of a matrix and a row that a loop makes become products of two matrices.

Attention is such a loop: each query has a row of scores. The loop takes a strip of iterations at a time, and
each part of its body runs for the whole strip. What passes between the parts gets an axis for the strip.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import groupby

from ...._analysis.dependence import is_independent, is_plain, shared_writes, spans_an_array
from ...._analysis.facts import Facts
from ...._analysis.lengths import taps
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Accumulate, Allocate, Block, For, If, Let, Load, Stmt, Var
from ...._ir.program import Note
from ...._ir.types import Type
from ...._transforms import Context, map_nests
from ...._transforms.contractions import would_reorder
from ...._transforms.distribution import distributed
from .bands import Bands
from .strips import Strips


def split_bodies(block: Block, context: Context) -> Block:
    """A check may guard an access in a later part. Then the verifier objects, and the kernel stays."""
    notes: list[Note] = []
    new = map_nests(block, context.facts, partial(_split_nest, context=context, notes=notes))
    return new if notes and context.accepts(new, block, notes) else block


def _split_nest(nest: For, facts: Facts, context: Context, notes: list[Note]) -> Block:
    """The widths of the strips stand ahead of the whole nest."""
    widths: list[Stmt] = []

    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            found = _in_strips(stmt, known, context) if isinstance(stmt, For) else None
            if found and walk.is_invariant(found[0].value, walk.varying((nest,))):
                width, stmt = found
                widths.append(width)
                text = f"the loop over `{stmt.var.name}` runs each part of its body for a strip at a time"
                notes.append(Note("reordered", text, stmt.position))
            elif walk.depth(stmt) > 2:
                stmt = known.map_blocks(stmt, visit)
            result.append(stmt)
        return tuple(result)

    new = visit((nest,), facts)
    return *widths, *new


def _in_strips(loop: For, facts: Facts, context: Context) -> tuple[Let, For] | None:
    span = a.upto(loop.range.count)
    if walk.depth(loop) < 3 or replace(loop.range, start=a.ZERO) != span or a.as_int(span.count) is not None:
        return None
    if loop.range != span:
        shifted = walk.substitute(loop.body, {loop.var: a.add(loop.range.start, loop.var)})
        loop = replace(loop, range=span, body=shifted)
    short, bands = taps(loop, facts), Bands(loop)
    loop = replace(loop, body=bands.from_guards(_with_sizes_spelled(loop.body), short))
    products = [stmt for stmt in loop.body if _is_product(stmt, loop, short)]
    ragged = [inner for inner in walk.find(products, For) if walk.mentions(inner.range, [loop.var])]
    if not products or not _can_split(loop, facts):
        return None

    def gains(nest: For) -> bool:
        return would_reorder(replace(loop, body=bands.boxed((nest,), span)), context)

    def pieces(stmt: Stmt) -> Block | None:
        if isinstance(stmt, For) and stmt in products:
            loops = walk.perfect_nest(stmt)
            if (loops == [stmt] and stmt in ragged) or spans_an_array(loops, stmt):
                return distributed(stmt, context, gains)
        return None

    body = tuple(piece for stmt in loop.body for piece in pieces(stmt) or [stmt])
    arrays = [stmt for stmt in body if isinstance(stmt, Allocate)]
    nests = [stmt for stmt in body if isinstance(stmt, For)]
    are_nests = 1 < len(nests) == len(body) and any(gains(nest) for nest in nests if nest in products)
    if not (arrays or ragged or are_nests) or not all(bands.can_hold(array, body) for array in arrays):
        return None
    is_product = partial(_is_product, loop=replace(loop, body=body), short=short)
    strips = Strips(loop, context.names)
    parts: list[Block] = []
    for is_alone, group in groupby((stmt for stmt in body if stmt not in arrays), key=is_product):
        run = tuple(group)
        parts += [bands.boxed((stmt,), strips.span) for stmt in run] if is_alone else [run]
    return strips.width_for(arrays, ragged), strips.tasks(arrays, parts)


def _can_split(loop: For, facts: Facts) -> bool:
    if walk.changed(loop.body) or not is_plain(loop.body):
        return False
    written = shared_writes(loop.body)
    return all(is_independent(loop.var, (loop,), array, facts, sums_commute=True) for array in written)


def _is_product(stmt: Stmt, loop: For, short: set[Var]) -> bool:
    """Whether it adds up products with a matrix that is the same in each iteration of the loop."""
    inner = walk.find(stmt, For)
    counters, written = {each.var for each in inner}, walk.written((stmt,))
    read = {load.buffer for load in walk.loads((stmt,))}
    bands = Bands(loop)
    own, private = bands.varying, bands.private

    def is_matrix(x: Load) -> bool:
        is_fixed = x.buffer not in private and walk.is_invariant(x.indices, own - counters)
        return is_fixed and len(counters.intersection(x.indices) - short) > 1

    return (
        any(_is_sum(each) and any(map(is_matrix, walk.find(each, Load))) for each in inner)
        and all(walk.is_invariant(each.range, own) or bands.is_band(each) for each in inner)
        and all(is_independent(each.var, (each,), x) for each in inner for x in written & read)
    )


def _is_sum(loop: For) -> bool:
    """Whether it does nothing but add up terms that are cheap."""

    def adds(stmt: Stmt) -> bool:
        return stmt.adds or (isinstance(stmt, Accumulate) and stmt.fold == "add")

    effects = [stmt for stmt in walk.statements(loop.body) if not isinstance(stmt, Let | If)]
    return all(map(adds, effects)) and not walk.contains(walk.calls(loop), Load)


def _with_sizes_spelled(block: Block) -> Block:
    """The analyses could not follow a size through memory."""
    for place, stmt in enumerate(block):
        match stmt:
            case Let(Var(type=Type.SIZE) as var, value) if walk.is_invariant(value, walk.varying(block)):
                rest = walk.substitute(block[place + 1 :], {var: value})
                return _with_sizes_spelled((*block[:place], *rest))
    return block
