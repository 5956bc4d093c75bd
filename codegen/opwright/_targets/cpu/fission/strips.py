"""Runs each part of a loop's body for a strip of iterations, each with its own row of every array."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from ...._analysis.dependence import only_fold
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Allocate,
    Block,
    Buffer,
    Check,
    Declare,
    Definition,
    Expr,
    Fault,
    For,
    Let,
    Load,
    Op,
    Range,
    Stmt,
    Store,
    Var,
)
from ...._ir.parser import formula
from ...._ir.polynomial import Polynomial
from ..nodes import Tasks
from .bands import Bands

# The iterations of a register tile, the most of a strip, and the most elements of one of its arrays.
_TILE, _ROWS, _ELEMENTS = a.size(6), a.size(48), a.size(2**20)


class Strips:
    """`span` has the iterations of the present one, and `row` is the place of one among them."""

    def __init__(self, loop: For, names: walk.Names) -> None:
        self.loop, self.names, self.bands = loop, names, Bands(loop)
        self.strip, self.width = (names.var(f"{loop.var.name}_{word}") for word in ("strip", "width"))
        first = a.mul(self.strip, self.width)
        left = a.apply("min", _ROWS, a.sub(loop.range.count, first))  # so that a sum over it is plainly short
        self.span = Range(first, a.apply("min", self.width, left), a.ONE)
        self.row = a.sub(loop.var, first)
        self.lengths: dict[Expr, Var] = {}

    def width_for(self, arrays: list[Allocate], bands: list[For]) -> Let:
        """A band's box is longer than the band by the strip's width, so a short band gets a narrow strip."""
        rows: Expr = _ROWS
        if bands:
            longest = self._largest([band.range.count for band in bands])
            rows = formula("min(most, max(n // 2 // tile, 1) * tile)", most=_ROWS, n=longest, tile=_TILE)
        largest = self._largest([array.size for array in arrays])
        return Let(self.width, formula("max(min(rows, room // n), 1)", rows=rows, room=_ELEMENTS, n=largest))

    def _largest(self, sizes: list[Expr]) -> Expr:
        """A guess, from the loop's first and last iterations."""
        ends = a.ZERO, a.last_of(self.loop.range)
        values = (walk.substitute(size, {self.loop.var: end}) for size in sizes for end in ends)
        return reduce(partial(a.apply, "max"), dict.fromkeys((a.ONE, *values)))

    def tasks(self, arrays: list[Allocate], parts: list[Block]) -> For:
        count, width, position = self.loop.range.count, self.width, self.loop.position
        cells = {var: self._cell(var) for var in _passed_on(parts)}
        bodies = (tuple(_through(cells, part)) for part in parts)
        nests: Block = tuple(For(self.loop.var, self.span, body, position) for body in bodies)
        touched = set(walk.find(_recurrences(parts), Buffer))
        scanned = {array.size for array in arrays if array.buffer in touched}
        made: list[Allocate] = []
        for array in arrays:
            layout = _Layout(self, array, parts, is_turned=array.size in scanned)
            nests = walk.redirect(nests, array.buffer, layout.place)
            made.append(Allocate(array.buffer, a.mul(width, layout.length(array.size))))
        body = (
            *(Let(var, length) for length, var in self.lengths.items()),
            *(Check(a.apply("fits", a.mul(width, x)), Fault.OVERFLOW) for x in self.lengths),
            *made,
            *(Allocate(cell.buffer, width) for cell in cells.values()),
            *nests,
        )
        strips = a.upto(formula("(count - 1) // width + 1", count=count, width=width))
        return Tasks(self.strip, strips, body, position)

    def _cell(self, var: Var) -> Load:
        return Load(Buffer.of(self.names.fresh(f"{var.name}_each"), var.type), (self.width,), (self.row,))


def _recurrences(parts: list[Block]) -> list[For]:
    """The loops that cannot have vectors of their own. The strip's iterations can be their lanes."""
    loops = (loop for loop in walk.find(parts, For) if not walk.contains(loop.body, For))
    return [loop for loop in loops if not all(only_fold(x, loop.body) for x in walk.changed(loop.body))]


class _Layout:
    """Where a strip keeps each iteration's copy of an array: in a row, or if it `is_turned` in a column.

    A copy that starts where its band does is moved along by `shift`, so that all of them line up.
    """

    def __init__(self, strips: Strips, array: Allocate, parts: list[Block], is_turned: bool) -> None:
        self.strips, self.is_turned = strips, is_turned
        self.shift: Expr = a.ZERO
        uses, bands = walk.accesses(parts, array.buffer), strips.bands
        if uses and walk.mentions(array, [bands.var]):
            counters = dict.fromkeys((loop.var for loop in walk.find(parts, For)), a.ZERO)
            origin = Polynomial.of(walk.substitute(uses[0].indices[0], counters)).expr()
            if walk.mentions(origin, [bands.var]) and bands.creeps(origin):
                self.shift = a.sub(bands.extremes(origin, strips.span)[1], origin)

    def length(self, own: Expr) -> Expr:
        """One that holds every iteration's own."""
        strips, bands = self.strips, self.strips.bands
        if not walk.mentions(own, [bands.var]) or not bands.creeps(own):
            return own
        match own:
            case Op("max", (count, a.ZERO)) if bands.creeps(end := self._shifted(count)):
                most = a.apply("max", bands.extremes(end, strips.span)[1], a.ZERO)
            case _:
                most = bands.extremes(a.add(own, self.shift), strips.span)[1]
        if most not in strips.lengths:
            strips.lengths[most] = strips.names.var("length")
        return strips.lengths[most]

    def _shifted(self, place: Expr) -> Expr:
        return place if self.shift == a.ZERO else Polynomial.of(a.add(place, self.shift)).expr()

    def place(self, element: Load) -> Load:
        width, row = self.strips.width, self.strips.row
        shape, indices = tuple(map(self.length, element.shape)), tuple(map(self._shifted, element.indices))
        if self.is_turned:
            return Load(element.buffer, (*shape, width), (*indices, row))
        return Load(element.buffer, (width, *shape), (row, *indices))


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
