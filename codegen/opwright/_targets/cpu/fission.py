"""Loop fission: the products of a matrix and a row that a loop makes become products of two matrices.

Attention is such a loop: each query has a row of scores. The loop takes a strip of iterations at a time, and
each part of its body runs for the whole strip. What passes between the parts gets an axis for the strip.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from itertools import groupby

from ..._analysis.dependence import is_independent, shared_writes
from ..._analysis.facts import Facts
from ..._analysis.lengths import taps
from ..._analysis.verify import is_valid
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Store,
    Var,
)
from ..._ir.parser import formula
from ..._ir.program import Note
from ..._ir.types import Type
from ..._operations import FUNCTIONS
from ..._transforms import Context, map_nests
from ..._transforms.distribution import distributed
from .nodes import Tasks

# The most iterations of a strip, which whole register tiles fill, and the most elements of its arrays.
_ROWS, _ELEMENTS = a.size(48), a.size(2**20)
_KNOWN = Definition | Set | Accumulate | Store | Check | Assume | If | For | Allocate


def split_bodies(block: Block, context: Context) -> Block:
    """A check may guard an access in a later part. Then the verifier objects, and the kernel stays."""
    notes: list[Note] = []
    new = map_nests(block, context.facts, partial(_split_nest, context=context, notes=notes))
    if not notes or not is_valid(new, context.given):
        return block
    context.notes += notes
    return new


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
    if len(loop.body) < 2 or loop.range != a.upto(loop.range.count) or a.as_int(loop.range.count) is not None:
        return None
    is_product = partial(_is_product, loop=loop, short=taps(loop, facts))
    if not any(map(is_product, loop.body)) or not _can_split(loop, facts):
        return None
    body: Block = ()
    for stmt in loop.body:
        pieces = distributed(stmt, context, [loop]) if isinstance(stmt, For) and is_product(stmt) else None
        body += tuple(pieces or [stmt])
    arrays = [stmt for stmt in body if isinstance(stmt, Allocate)]
    if not arrays or not walk.is_invariant(tuple(x.size for x in arrays), walk.varying((loop,))):
        return None
    rest = _with_sizes_spelled(tuple(stmt for stmt in body if stmt not in arrays))
    parts: list[Block] = []
    for is_alone, group in groupby(rest, key=partial(is_product, loop=replace(loop, body=body))):
        run = tuple(group)
        parts += [(stmt,) for stmt in run] if is_alone else [run]
    return _Strips(loop, context.names).block(arrays, parts)


def _can_split(loop: For, facts: Facts) -> bool:
    if walk.changed(loop.body) or not all(isinstance(stmt, _KNOWN) for stmt in walk.statements(loop.body)):
        return False
    written = shared_writes(loop.body)
    return all(is_independent(loop.var, (loop,), array, facts, sums_commute=True) for array in written)


def _is_product(stmt: Stmt, loop: For, short: set[Var]) -> bool:
    """Whether it adds up products with a matrix that is the same in each iteration of the loop."""
    inner = walk.find(stmt, For)
    counters, written = {each.var for each in inner}, walk.written((stmt,))
    read = {load.buffer for load in walk.loads((stmt,))}
    own, private = walk.varying((loop,)), walk.allocated(loop.body)

    def is_matrix(x: Load) -> bool:
        is_fixed = x.buffer not in private and walk.is_invariant(x.indices, own - counters)
        return is_fixed and len(counters.intersection(x.indices) - short) > 1

    return (
        any(_is_sum(each) and any(map(is_matrix, walk.find(each, Load))) for each in inner)
        and all(walk.is_invariant(each.range, own) for each in inner)
        and all(is_independent(each.var, (each,), x) for each in inner for x in written & read)
    )


def _is_sum(loop: For) -> bool:
    """Whether it does nothing but add up terms that are cheap."""

    def adds(stmt: Stmt) -> bool:
        return stmt.adds or (isinstance(stmt, Accumulate) and stmt.fold == "add")

    calls = [op for op in walk.find(loop, Op) if op.name in FUNCTIONS]
    effects = [stmt for stmt in walk.statements(loop.body) if not isinstance(stmt, Let | If)]
    return all(map(adds, effects)) and not any(walk.contains(call, Load) for call in calls)


def _with_sizes_spelled(block: Block) -> Block:
    """The analyses could not follow a size through memory."""
    for place, stmt in enumerate(block):
        match stmt:
            case Let(Var(type=Type.SIZE) as var, value) if walk.is_invariant(value, walk.varying(block)):
                rest = walk.substitute(block[place + 1 :], {var: value})
                return _with_sizes_spelled((*block[:place], *rest))
    return block


class _Strips:
    def __init__(self, loop: For, names: walk.Names) -> None:
        self.loop, self.names = loop, names
        self.strip, self.width = (names.var(f"{loop.var.name}_{word}") for word in ("strip", "width"))
        self.first = a.mul(self.strip, self.width)

    def block(self, arrays: list[Allocate], parts: list[Block]) -> tuple[Let, For]:
        count, width, position = self.loop.range.count, self.width, self.loop.position
        cells = {var: self._cell(var) for var in _passed_on(parts)}
        span = Range(self.first, a.apply("min", width, a.sub(count, self.first)), a.ONE)
        bodies = (tuple(_through(cells, part)) for part in parts)
        nests: Block = tuple(For(self.loop.var, span, body, position) for body in bodies)
        for array in arrays:
            nests = walk.redirect(nests, array.buffer, self._row)
        body = (
            *(Allocate(array.buffer, a.mul(width, array.size)) for array in arrays),
            *(Allocate(cell.buffer, width) for cell in cells.values()),
            *nests,
        )
        largest = reduce(partial(a.apply, "max"), dict.fromkeys((a.ONE, *(array.size for array in arrays))))
        widest = formula("max(min(rows, room // largest), 1)", rows=_ROWS, room=_ELEMENTS, largest=largest)
        strips = a.upto(formula("(count - 1) // width + 1", count=count, width=width))
        return Let(width, widest), Tasks(self.strip, strips, body, position)

    def _cell(self, var: Var) -> Load:
        return self._row(Load(Buffer.of(self.names.fresh(f"{var.name}_each"), var.type), (), ()))

    def _row(self, element: Load) -> Load:
        """That of the loop's present iteration, in the strip's array."""
        place = a.sub(self.loop.var, self.first)
        return Load(element.buffer, (self.width, *element.shape), (place, *element.indices))


def _passed_on(parts: list[Block]) -> Iterator[Var]:
    """The variables of each part that a later one uses."""
    for place, part in enumerate(parts):
        own = (stmt.var for stmt in part if isinstance(stmt, Definition))
        yield from (var for var in own if walk.mentions(tuple(parts[place + 1 :]), [var]))


def _through(cells: dict[Var, Load], part: Block) -> Iterator[Stmt]:
    """The part, which finds in those cells the variables of earlier parts, and leaves them there."""
    own, changed = walk.declared(part), walk.changed(part)
    used = {var: cell for var, cell in cells.items() if walk.mentions(part, [var])}
    read: dict[Var, Expr] = {
        x: used[x] for x in used if x.type.is_float and x not in own and x not in changed
    }
    yield from (Declare(var, cell) for var, cell in used.items() if var not in own and var not in read)
    yield from walk.substitute(part, read)
    yield from (Store(cell, var) for var, cell in used.items() if var in own or var in changed)
