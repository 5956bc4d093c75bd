"""Transposes, for a vector loop whose lanes each walk along a row of their own, as in a batch of scans.

Each lane copies a stretch of its row to an array of its own, or back. Those copies then move whole vectors.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

from ...._analysis.dependence import is_only_added_to
from ...._analysis.facts import Facts, awaits_overflow_check
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes
from ...._ir.nodes import Allocate, Assume, Block, Buffer, Expr, For, If, Let, Load, Range, Stmt, Store, Var
from ...._ir.parser import formula
from ...._ir.polynomial import flatten, offset, slope
from ...._ir.program import Note
from ...._transforms import Context
from ..nodes import Transposed, Unrolled
from .histories import History
from .tables import reusing_loop
from .varying import Varying

# The iterations of a stretch, and the most elements that each may have in a row.
_STRETCH, _MAX_WIDTH = a.size(64), 4


@dataclass(frozen=True)
class Row:
    """The elements of `view` along its last axis, of which each value of `position` has `width`."""

    view: Load
    position: Expr
    width: int

    @staticmethod
    def of(element: Load, var: Var) -> Row | None:
        """The row that the variable walks, if only short axes come after its own."""
        axis = next((axis for axis, index in enumerate(element.indices) if walk.mentions(index, [var])), None)
        if axis is None or slope(element.indices[axis], var) != a.ONE:
            return None
        width = a.as_int(a.product(element.shape[axis + 1 :])) or 0
        if (
            not 0 < width <= _MAX_WIDTH
            or walk.variables(element.indices[axis + 1 :])
            or not element.type.is_float
        ):
            return None
        view = Load(
            element.buffer, (*element.shape[:axis], a.product(element.shape[axis:])), element.indices[:axis]
        )
        return Row(view, element.indices[axis], width)

    def at(self, index: Expr) -> Load:
        return replace(self.view, indices=(*self.view.indices, index))


def stage_rows(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts, loops: tuple[For, ...]) -> Block:
        vector = next((loop for loop in loops if loop.vector), None)
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            inside = (*loops, stmt) if isinstance(stmt, For) else loops
            if vector:  # only a loop that all the lanes go through together, and no tile shares
                is_open = isinstance(stmt, For | If) and not Varying(vector).varies(stmt.operands())
                is_open &= not any(isinstance(loop, Unrolled) for loop in inside)
            else:
                is_open = any(loop.vector for loop in walk.find(stmt, For))
            is_filter = (
                is_open
                and vector
                and isinstance(stmt, For)
                and _Scan(stmt, inside, known, context).histories()
            )
            is_entered = is_open and not is_filter and walk.contains(stmt, For)
            new = known.map_blocks(stmt, partial(visit, loops=inside)) if is_entered else stmt
            if is_open and vector and isinstance(new, For):
                result += _Scan(new, inside, known, context).staged() or (new,)
            else:
                result.append(new)
        return tuple(result)

    return visit(block, context.facts, ())


class _Scan:
    """A loop inside a vector loop. `loops` end with it."""

    def __init__(self, loop: For, loops: tuple[For, ...], facts: Facts, context: Context) -> None:
        self.loop, self.loops, self.facts, self.context = loop, loops, facts, context
        self.lanes = Varying(next(each for each in loops if each.vector))

    def _elements(self) -> list[Load]:
        """There are none where an iteration is so long that its own elements hardly count."""
        loop, span = self.loop, self.loop.range
        match loop.body:
            case (Store(near, Load() as far, False),) if self.lanes.private & {near.buffer, far.buffer}:
                return []  # nor in a loop that is such a copy already
        is_plain = a.as_int(span.step) in (1, -1) and not span.limit and a.as_int(span.count) is None
        is_fixed = walk.is_invariant(span, walk.varying((loop,))) and not awaits_overflow_check(
            loop, [loop.var]
        )
        return walk.find(loop.body, Load) if is_plain and is_fixed and walk.depth(loop) < 3 else []

    def histories(self) -> list[History]:
        elements = (
            [] if walk.exit_test(self.loop) else [x for x in self._elements() if not self._is_packed(x)]
        )
        arrays = dict.fromkeys(x.buffer for x in elements if len(x.shape) > 1)
        return [each for x in arrays if (each := History.of(x, self.loop, self.lanes, self.facts))]

    def _rows(self, taken: list[Buffer]) -> list[Row]:
        rows = dict.fromkeys(Row.of(x, self.loop.var) for x in self._elements() if x.buffer not in taken)
        return [row for row in rows if row and self._is_worthwhile(row) and self._is_safe(row)]

    def _is_packed(self, element: Load) -> bool:
        """A row that a loop further out comes back to is better packed once."""
        return (
            element.buffer not in walk.written(self.loops[:1])
            and reusing_loop(element, self.loops) is not None
        )

    def _is_worthwhile(self, row: Row) -> bool:
        lanes, first = self.lanes, row.at(row.position)
        is_own = lanes.is_native(first.type) and lanes.slope(offset(row.at(a.ZERO))) not in (None, a.ZERO)
        return (
            is_own
            and first.buffer not in lanes.private
            and not lanes.varies(row.position)
            and not self._is_packed(first)
        )

    def _is_safe(self, row: Row) -> bool:
        """The whole stretch must exist, and be only read, only added to, or all overwritten."""
        loop, buffer = self.loop, row.view.buffer
        uses = walk.accesses(loop, buffer)
        stores = [x for x in walk.find(loop, Store) if buffer in x.writes() and not x.adds]
        is_filled = len(uses) == len(stores) and len(set(uses) & _always_stored(loop.body)) == row.width
        is_apart = is_filled or is_only_added_to(loop.body, buffer)
        if buffer in walk.written(loop.body) and not (
            is_apart and all(Row.of(x, loop.var) == row for x in uses)
        ):
            return False
        known, first = self.facts.inside(loop.var, loop.range), a.mul(row.position, a.size(row.width))
        ends = row.at(first), row.at(a.add(first, a.size(row.width - 1)))
        is_fixed = walk.is_invariant(
            (row.view.shape, row.view.indices, row.position), walk.varying(loop.body)
        )
        return is_fixed and all(map(known.allows, ends))

    def staged(self) -> Block | None:
        histories = self.histories()
        rows = self._rows([each.first.buffer for each in histories])
        if not rows and not histories:
            return None
        loop, names, span = self.loop, self.context.names, self.loop.range
        stretch, count, low = (names.var(f"{loop.var.name}_{part}") for part in ("stretch", "count", "low"))
        terms = {"start": span.start, "step": span.step, "all": span.count, "most": _STRETCH, "k": stretch}
        turns = Range(formula("start + k * most * step", **terms), count, span.step)
        made: list[Stmt] = []
        before: list[Stmt] = [
            Let(count, formula("min(most, all - k * most)", **terms)),
            Let(low, turns.start if span.step == a.ONE else a.last_of(turns)),
        ]
        body, after = loop.body, list[Stmt]()
        longest = a.apply("min", _STRETCH, span.count)
        for history in histories:
            array, first_steps, body, last_steps = history.staged(
                body, Range(low, count, a.ONE), longest, names
            )
            made, before, after = [*made, array], [*before, *first_steps], [*after, *last_steps]
        for row in rows:
            size = a.mul(longest, a.size(row.width))
            own, place = (
                Buffer.of(names.fresh(f"{row.view.buffer.name}_row"), row.view.type),
                names.var("place"),
            )
            first = a.mul(walk.substitute(row.position, {loop.var: low}), a.size(row.width))
            near, far = Load(own, (size,), (place,)), row.at(a.add(first, place))
            copy = For(place, a.upto(a.mul(count, a.size(row.width))), (), loop.position)
            adds = is_only_added_to(body, far.buffer) and far.buffer in walk.written(body)
            if far.buffer not in walk.written(body):
                before.append(replace(copy, body=(Store(near, far),)))
            else:
                after.append(replace(copy, body=(Store(far, near, adds),)))
                after += [replace(copy, body=(Store(near, a.zero(near.type)),))] * adds
            made.append(Allocate(own, size))
            body = walk.redirect(body, far.buffer, partial(self._in_stretch, row, near, low))
        for element in (*(each.first for each in histories), *(row.view for row in rows)):
            text = f"`{element.buffer.name}`, along `{loop.var.name}`"
            self.context.notes.append(Note("transposed", text, loop.position))
        inner = replace(loop, range=turns, body=walk.led_by((Assume(loop.var, span),), body, loop))
        stretches = a.upto(formula("(all - 1) // most + 1", **terms))
        return (If(a.runs(span), (*made, For(stretch, stretches, (*before, inner, *after), loop.position))),)

    def _in_stretch(self, row: Row, near: Load, low: Var, element: Load) -> Load:
        if Row.of(element, self.loop.var) != row:
            return element
        axis = len(row.view.indices)
        index = flatten((a.sub(self.loop.var, low), *element.indices[axis + 1 :]), element.shape[axis:])
        return replace(near, indices=(index,))


def _always_stored(block: Block) -> set[Load]:
    sides = (_always_stored(x.then) & _always_stored(x.otherwise) for x in block if isinstance(x, If))
    return {stmt.target for stmt in block if isinstance(stmt, Store)}.union(*sides)


def transpose_copies(block: Block, context: Context) -> Block:
    """Marks the loops that only copy vectors between rows of an array and the lanes of a scratch array."""

    def marked(loop: Stmt) -> Block | None:
        if isinstance(loop, For) and is_transpose(loop):
            return (Transposed(loop.var, loop.range, loop.body, loop.position),)
        return None

    return walk.transform(block, marked)


def is_transpose(loop: For) -> bool:
    match loop:
        case For(var, Range(step=a.ONE, limit=None), (Store(target, Load() as source, adds),)) if (
            type(loop) is For
        ):
            return _is_turned(target, source, var) or (_is_turned(source, target, var) and not adds)
    return False


def _is_turned(rows: Load, columns: Load, var: Var) -> bool:
    """Whether the variable walks along the first's rows, one for each lane, and down the second's columns."""
    if (
        not all(x.mask and a.is_op(x.mask, "first_lanes") for x in (rows, columns))
        or rows.buffer == columns.buffer
    ):
        return False
    (row, stride), (column, step) = even_lanes(rows), even_lanes(columns)
    is_native = columns.buffer.dtype == columns.type.dtype and columns.type.is_plain_floats
    is_even = (
        stride is not None and not walk.mentions(stride, [var]) and slope(offset(column), var) is not None
    )
    is_plain = not walk.contains((row.indices, column.indices), Load)
    return is_native and is_even and is_plain and step == a.ONE != stride and slope(offset(row), var) == a.ONE
