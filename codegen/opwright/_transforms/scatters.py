"""Keeps long sums in float32 arrays accurate, as sums.py does those in variables.

A nest that may add more than BLOCK terms to one element gets a float64 twin of the array, in the calls where
that is so. If each round of the nest sweeps the same rows, they are emptied into the twin now and then, at no
cost. Otherwise the terms go straight to the twin, which is slower, and is done only for a gradient's sums and
a scratch array's totals: in the rows that a census finds long, or where there is none, in all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

from .._analysis.additions import UNBOUNDED, Addition, additions
from .._analysis.dependence import covers, from_data, is_only_added_to, shared_writes
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Allocate,
    Block,
    Buffer,
    Const,
    Declare,
    Expr,
    Field,
    For,
    If,
    Let,
    Load,
    Op,
    Stmt,
    Store,
)
from .._ir.types import Type
from . import Context
from .census import census
from .sums import BLOCK, WIDER


def widen_scatters(block: Block, context: Context) -> Block:
    sizes: dict[Buffer, Expr] = {each: Field.of(each.name, "size") for each in context.outputs}
    return _widened(block, context.facts, sizes, context)


def _widened(block: Block, facts: Facts, sizes: dict[Buffer, Expr], context: Context) -> Block:
    """`sizes` are those of the arrays that last as long as the block. Only these get a twin here."""
    if not any(stmt.adds for stmt in walk.statements(block)):
        return block
    sizes = sizes | {stmt.buffer: stmt.size for stmt in block if isinstance(stmt, Allocate)}
    result: list[Stmt] = []
    for stmt, known in facts.through(block):
        inner = partial(_widened, sizes=sizes if isinstance(stmt, If) else {}, context=context)
        stmt = known.map_blocks(stmt, inner)
        nest: Block = (stmt,)
        for buffer in shared_writes(nest) if isinstance(stmt, For) else ():
            if buffer in sizes and _is_at_risk(stmt, buffer, context):
                nest = _Twin(buffer, sizes[buffer], context.names).around(nest, known)
        result += nest
    return tuple(result)


def _is_long(found: list[Addition]) -> Expr:
    terms = reduce(a.add, (each.most_terms() for each in found))
    is_bounded = UNBOUNDED not in walk.find(terms, Const) or any(
        x.name == "min" for x in walk.find(terms, Op)
    )
    return a.apply("lt", a.size(BLOCK), terms) if is_bounded else a.TRUE


def _is_at_risk(nest: Stmt, buffer: Buffer, context: Context) -> bool:
    found = list(additions((nest,), buffer))
    if buffer.type not in WIDER or not any(each.carriers for each in found):
        return False
    if context.is_gradient and buffer in context.outputs:  # whose other stores only zero it
        is_sum = all(load.buffer != buffer for load in walk.loads((nest,)))
    else:
        is_sum = is_only_added_to((nest,), buffer)
    # A scratch array may stand for a `sum` whose loops a pass has rearranged.
    looked_up = from_data((nest,))
    is_total = buffer not in context.outputs and all(
        walk.is_invariant(each.store.target.indices, looked_up) for each in found
    )
    is_wanted = context.is_gradient or is_total or all(each.is_sweep for each in found)
    return is_sum and is_wanted and _is_long(found) != a.FALSE


@dataclass(frozen=True)
class _Twin:
    """That of a buffer's `plane`, given by its leading subscripts, for the calls where a sum `is_long`.

    If the buffer `is_whole`, its shape is known to fit it, whatever tests its accesses stand under.
    """

    buffer: Buffer
    size: Expr
    names: walk.Names
    plane: tuple[Expr, ...] = ()
    is_long: Expr = a.TRUE
    is_whole: bool = False

    def around(self, block: Block, facts: Facts) -> Block:
        """Inside loops over the array's leading axes, the twin need be of one plane, which stays in cache."""
        found = list(additions(block, self.buffer))
        shape = found[0].store.target.shape
        # A window is seldom long, and its nest must stay whole for the passes that look for windows.
        is_plain = all(each.is_row or each.is_windowed for each in found)
        is_alike = all(use.shape == shape for use in walk.accesses(block, self.buffer))
        has_planes = not is_plain and is_alike and facts.proves(a.apply("eq", a.product(shape), self.size))
        (loop, known), *others = (x for x in facts.through(block) if any(additions(x[:1], self.buffer)))
        if has_planes and not others and isinstance(loop, For) and self._picks_planes(loop):
            inner = known.map_blocks(loop, replace(self, plane=(*self.plane, loop.var)).around)
            return tuple(inner if stmt is loop else stmt for stmt in block)
        if (is_long := _is_long(found)) == a.FALSE:
            return block
        # What the block defines ahead of the additions may bound them.
        place = next(place for place, stmt in enumerate(block) if stmt is loop)
        if not walk.is_invariant(is_long, walk.varying(block[place:])):
            is_long = a.TRUE
        flag = self.names.var(f"{self.buffer.name}_is_long", Type.BOOL)
        twin, rest = (
            replace(self, is_long=is_long if is_long == a.TRUE else flag, is_whole=has_planes),
            block[place:],
        )
        is_vague = has_planes and any(each.is_vague(from_data(rest)) for each in found)
        known = known.defining(flag, is_long)
        widened = (is_vague and twin._in_long_rows(rest, found, known)) or twin._in_all_rows(rest, found)
        return *block[:place], *[Let(flag, is_long)] * (is_long != a.TRUE), *widened

    def _picks_planes(self, loop: For) -> bool:
        uses, axis = walk.accesses(loop, self.buffer), len(self.plane)
        is_own = all(use.indices[axis : axis + 1] == (loop.var,) for use in uses)
        return is_own and covers(loop.range, uses[0].shape[axis])

    def _in_all_rows(self, block: Block, found: list[Addition]) -> Block:
        twin, index, axis = self._buffer(), self.names.var("index"), len(self.plane)
        shape = found[0].store.target.shape
        size = a.product(shape[axis:]) if axis else self.size
        found = [each for each in found if each.carriers]  # the others add one term
        rows = [each for each in found if each.is_row or (self.is_whole and each.guard)]
        spills = [(x.guard or x.store, self._emptied(x, twin, max(BLOCK // len(found), 1))) for x in rows]
        others = [each for each in found if not any(each is row for row in rows)]
        block = self._diverted(_followed(block, spills), others, twin, lambda _: self.is_long)
        merge = For(index, a.upto(size), (self._merged(twin, shape, (size,), (index,)),))
        return Allocate(twin, a.select(self.is_long, size, a.ZERO)), *block, *_when(self.is_long, merge)

    def _in_long_rows(self, block: Block, found: list[Addition], facts: Facts) -> Block | None:
        names, name, axis, shape = self.names, self.buffer.name, len(self.plane), found[0].store.target.shape
        if axis == len(shape) or not all(each.along_row for each in found):
            return None
        counts, rows, width = (
            Buffer.of(names.fresh(f"{name}_counts"), Type.SIZE),
            a.product(shape[axis:-1]),
            shape[-1],
        )

        def counter(element: Load) -> Load:
            return Load(counts, shape[axis:-1], element.indices[axis:-1])

        is_counted = a.both(self.is_long, a.apply("lt", a.ZERO, width))
        made = Allocate(counts, a.select(is_counted, rows, a.ZERO))
        if not (counting := census(block, found, counter, facts.after(made).assuming(is_counted), names)):
            return None
        twin, row, column, most = self._buffer(), names.var("row"), names.var("column"), names.var("most")
        has_long, count = names.var(f"{name}_has_long_rows", Type.BOOL), Load(counts, (rows,), (row,))
        merge = For(column, a.upto(width), (self._merged(twin, shape, (rows, width), (row, column)),))
        return (
            made,
            Declare(most, a.ZERO),
            If(is_counted, (*counting, For(row, a.upto(rows), (Accumulate(most, "max", count),)))),
            Let(has_long, a.both(is_counted, _is_over(most))),
            Allocate(twin, a.select(has_long, a.mul(rows, width), a.ZERO)),
            *self._diverted(block, found, twin, lambda element: a.both(has_long, _is_over(counter(element)))),
            If(has_long, (For(row, a.upto(rows), (If(_is_over(count), (merge,)),)),)),
        )

    def _buffer(self) -> Buffer:
        return Buffer.of(self.names.fresh(f"{self.buffer.name}_wide"), WIDER[self.buffer.type])

    def _wide(self, twin: Buffer, narrow: Load, value: Expr) -> Store:
        axis = len(self.plane)
        return Store(
            Load(twin, narrow.shape[axis:], narrow.indices[axis:]), a.cast(value, twin.type), adds=True
        )

    def _emptied(self, addition: Addition, twin: Buffer, period: int) -> If:
        """It stands outside any guard, and so has its own copy of the loops under that."""
        narrow, path = addition.store.target, addition.path
        guarded = path[path.index(addition.guard) :] if addition.guard else ()
        loops = [For(x.var, x.range, ()) for x in guarded if isinstance(x, For)]
        spill: Block = (self._wide(twin, narrow, narrow), Store(narrow, a.zero(narrow.type)))
        is_due = a.apply("eq", a.apply("mod", addition.turn, a.size(period)), a.ZERO)
        return If(a.both(self.is_long, is_due), (walk.nested(loops, spill),) if loops else spill)

    def _diverted(
        self, block: Block, found: list[Addition], twin: Buffer, is_long: Callable[[Load], Expr]
    ) -> Block:
        def diverted(stmt: Stmt) -> Block | None:
            if not isinstance(stmt, Store) or not any(each.store is stmt for each in found):
                return None
            test, direct = is_long(stmt.target), self._wide(twin, stmt.target, stmt.value)
            if not walk.contains(test, Load):
                return (direct,) if test == a.TRUE else (If(test, (direct,), (stmt,)),)
            return Let(flag := self.names.var("is_long", Type.BOOL), test), If(flag, (direct,), (stmt,))

        return walk.transform(block, diverted)

    def _merged(
        self, twin: Buffer, whole: tuple[Expr, ...], shape: tuple[Expr, ...], at: tuple[Expr, ...]
    ) -> Store:
        narrow = Load(self.buffer, (*whole[: len(self.plane)], *shape), (*self.plane, *at))
        return Store(narrow, a.cast(Load(twin, shape, at), narrow.type), adds=True)


def is_spill(stmt: Stmt) -> bool:
    """Whether it moves an element's total into its twin, which is right at any time, and as often."""
    match walk.blocks(stmt):
        case [(Store(_, Op("cast", (moved,)), True), Store(narrow, zero, False)), *others]:
            return not any(others) and moved == narrow and a.is_value(zero, 0)
    return False


def without_spills(block: Block) -> Block:
    return walk.transform(block, lambda stmt: () if is_spill(stmt) else None)


def _is_over(terms: Expr) -> Expr:
    return a.apply("lt", a.size(BLOCK), terms)


def _when(condition: Expr, stmt: Stmt) -> Block:
    return (stmt if condition == a.TRUE else If(condition, (stmt,)),)


def _followed(block: Block, pairs: Sequence[tuple[Stmt, Stmt]]) -> Block:
    """With the second of each pair at the end of the block that holds the first."""
    last = (second for first, second in pairs if any(stmt is first for stmt in block))
    return *(walk.map_blocks(stmt, partial(_followed, pairs=pairs)) for stmt in block), *last
