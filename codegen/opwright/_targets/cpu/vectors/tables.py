"""Tables: what a vector loop would work out again in each iteration of a loop around it is worked out once.

That is a costly function of the inner loop's variable, or an array that the lanes do not walk along its last
axis. The table of such an array is a packed copy, in which they do.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...._analysis.dependence import is_short
from ...._analysis.facts import Facts, all_run, awaits_overflow_check
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Allocate, Block, Buffer, Expr, For, If, Let, Load, Op, Range, Stmt, Store, Var
from ...._ir.parser import formula
from ...._ir.polynomial import same, slope
from ...._ir.program import Note
from ...._ir.types import Type
from ...._operations import OPERATIONS
from ...._transforms import Context
from ...._transforms.dead_code import without_dead_code
from ..nodes import InOrder, Unrolled, VectorLoop
from .varying import Varying

# A table's rows are not a multiple of 512 bytes apart, at which a column would have few of a cache's sets.
_PITCH = "count + 16 * size(count % 128 == 0)"


def reusing_loop(expr: Expr, loops: Block) -> int | None:
    """The place of the outermost of those loops that does not change the expression, given the inner ones."""
    nest = [loop for loop in loops if isinstance(loop, For | VectorLoop)]
    subscripts = {index for load in walk.find(expr, Load) for index in load.indices}
    for place, loop in enumerate(nest):
        axes = [inner for inner in nest[place + 1 :] if walk.mentions(expr, [inner.var])]
        varying = walk.varying((loop,))
        is_serial = isinstance(loop, For) and not loop.vector and (a.as_int(loop.range.count) or 4) >= 4
        if not is_serial or walk.mentions(expr, varying - {inner.var for inner in axes}):
            continue
        # A table is no larger than the array that it is made of, or has two axes at most.
        is_copy = any(_has_an_axis_for_each(load, axes) for load in walk.find(expr, Load))
        is_small = is_copy or len(axes) <= (1 if isinstance(expr, Load) else 2)
        is_bounded = all(_is_box(x.range, varying) or x.var in subscripts for x in axes)
        if axes and is_small and is_bounded and all(_extent(x, expr, varying) for x in axes):
            return place
    return None


def _has_an_axis_for_each(element: Load, loops: Sequence[For | VectorLoop]) -> bool:
    """Whether each loop walks a subscript of its own, perhaps from an offset."""
    counters = {loop.var for loop in loops}
    own = ((x, walk.variables(x) & counters) for x in element.indices)
    return counters == {var for x, used in own if len(used) == 1 for var in used if slope(x, var) == a.ONE}


def is_costly(expr: Expr) -> bool:
    """Whether it is worth a table of its own. A quotient is so only as a part of a longer formula."""
    ops = [op for op in walk.find(expr, Op) if op.type.is_float]
    is_call = any(OPERATIONS[op.name].costly and op.name != "div" for op in ops)
    is_long = len(ops) > 2 and any(op.name == "div" for op in ops)
    return expr.type.is_float and (is_call or is_long)


def joins_arrays(expr: Expr) -> bool:
    """Whether it is a formula of several arrays, which is better packed whole than an array at a time."""
    return expr.type.is_float and len({load.buffer for load in walk.find(expr, Load)}) > 1


def _is_box(span: Range, varying: set[Var]) -> bool:
    return span.step == a.ONE and span.limit is None and walk.is_invariant(span, varying)


def _extent(loop: For | VectorLoop, expr: Expr, varying: set[Var]) -> Range | None:
    """The values that a table has for the loop's variable: its own, or if they change, all that it may index.

    That is more than it needs in one iteration, so such a loop must run to the end of that axis.
    """
    span = loop.range
    if _is_box(span, varying):
        return span
    axes = (pair for load in walk.find(expr, Load) for pair in zip(load.indices, load.shape, strict=True))
    length = next(length for index, length in axes if index == loop.var)
    is_long = span.step == a.ONE and span.limit is None and same(a.add(span.start, span.count), length)
    return a.upto(length) if is_long and walk.is_invariant(length, varying) else None


def _is_followed(value: Expr) -> bool:
    """Whether a variable's definition is worth seeing through: an index from data, or a short formula."""
    return isinstance(value, Load) or (value.type.is_float and len(walk.find(value, Op)) < 16)


def _walks_an_array(loop: For) -> bool:
    """Whether it is no longer than some array. Another may be endless but for a `break`."""
    certain = [stmt for stmt in loop.body if not walk.blocks(stmt)]
    return any(_has_an_axis_for_each(load, [loop]) for load in walk.find(certain, Load))


def _is_column(element: Load, lane: For, loops: tuple[For, ...]) -> bool:
    """Whether it is a scalar of a tiled sum, which would take each term from another cache line."""
    is_tiled = any(isinstance(loop, Unrolled) and loop.var in element.indices[:-1] for loop in loops)
    return is_tiled and loops[-1].var in element.indices[:-1] and not walk.mentions(element, [lane.var])


def tabulate(block: Block, context: Context) -> Block:
    tables = _Tables(context)
    new = tables.block(block, (), {}, context.facts)
    return without_dead_code(new, ()) if tables.count else block


class _Tables:
    """`loops` are those around a statement, and `values` the definitions that are in reach.

    A table with an axis as long as one of the `tiles` is kept small by `block_tables`. They map to
    their loops' whole lengths.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.count = context, 0
        self.entries: dict[tuple[Var, Expr, Expr], Load] = {}
        self.setups: dict[Var, list[Stmt]] = {}
        self.facts: dict[Var, Facts] = {}
        self.tiles: dict[Expr, Expr] = {}

    def block(self, block: Block, loops: tuple[For, ...], values: Mapping[Var, Expr], facts: Facts) -> Block:
        result: list[Stmt] = []
        values = dict(values)
        for stmt, known in facts.through(block):
            if isinstance(stmt, For):
                result += self._loop(stmt, loops, values, known)
            elif walk.blocks(stmt):
                self.tiles.update((tile.count, tile.extent) for tile in getattr(stmt, "tiles", ()))
                around = loops if isinstance(stmt, If | InOrder) else ()
                inner = known.blocks(stmt)
                if isinstance(stmt, If) and any(loop.vector for loop in loops):
                    test = walk.rewrite(stmt.condition, lambda expr: self._entry(expr, loops, values))
                    stmt = replace(stmt, condition=test)
                result.append(walk.with_blocks(stmt, [self.block(x, around, values, y) for x, y in inner]))
            elif any(loop.vector for loop in loops):
                result.append(walk.rewrite(stmt, lambda expr: self._entry(expr, loops, values)))
            else:
                result.append(stmt)
            if isinstance(stmt, Let) and _is_followed(stmt.value):
                values[stmt.var] = walk.substitute(stmt.value, values)
        return tuple(result)

    def _loop(self, loop: For, loops: tuple[For, ...], values: Mapping[Var, Expr], facts: Facts) -> Block:
        if not any(each.vector for each in (*loops, *walk.find(loop, For))):
            return (loop,)
        self.facts[loop.var] = facts
        (inside,) = facts.within(loop)
        new = replace(loop, body=self.block(loop.body, (*loops, loop), values, inside))
        self.entries = {key: entry for key, entry in self.entries.items() if key[0] != loop.var}
        if not (setups := self.setups.pop(loop.var, None)):
            return (new,)
        # A table may itself repeat work across the loops further out.
        return (
            If(
                a.runs(loop.range),
                (*self.block(tuple(setups), loops, {}, facts.assuming(a.runs(loop.range))), new),
            ),
        )

    def _entry(self, expr: Expr, loops: tuple[For, ...], values: Mapping[Var, Expr]) -> Expr | None:
        lane = next(loop for loop in loops if loop.vector)
        value: Load | Op
        if isinstance(expr, Load):
            value = walk.substitute(expr, values)
            is_slow = self._is_worth_packing(value, lane, loops)
        elif isinstance(expr, Op) and is_costly(expr):
            value = walk.substitute(expr, values)
            is_slow = walk.mentions(value, [lane.var]) or not walk.contains(value, Load)
        elif isinstance(expr, Op) and joins_arrays(expr):
            value = walk.substitute(expr, values)
            is_slow = any(self._is_worth_packing(x, lane, loops) for x in walk.find(value, Load))
        else:
            return expr if a.is_op(expr, "fits") else None
        if not is_slow or (place := reusing_loop(value, loops)) is None:
            return None
        loads = walk.find(value, Load)
        is_gathered = not is_costly(value) and walk.mentions([x.indices[:-1] for x in loads], [lane.var])
        if not is_gathered and any(isinstance(loop, Unrolled) and not loop.vector for loop in loops[:place]):
            return None  # each of a tile's iterations would need its own
        outer = loops[place]
        varying, written = walk.varying((outer,)), walk.written((outer,))
        used = (loop for loop in loops[place + 1 :] if walk.mentions(value, [loop.var]))
        axes = [replace(loop, range=_extent(loop, value, varying) or loop.range) for loop in used]
        if lane in loops[:place] and Varying(lane).varies([loop.range for loop in axes]):
            return None  # the lanes' tables would differ in size
        is_copy = any(_has_an_axis_for_each(x, axes) for x in loads)
        is_cut = len(axes) == 1 or any(loop.range.count in self.tiles for loop in axes)
        if not (isinstance(value, Load) or is_copy or (is_cut and all(map(self._is_bounded, axes)))):
            return None
        axes.sort(key=lambda loop: loop.vector)
        known = self.facts[outer.var].assuming(a.runs(outer.range))
        for loop in axes:
            known = known.inside(loop.var, loop.range)
        if any(load.buffer in written for load in loads):
            return None
        if loads and awaits_overflow_check(outer, [loop.var for loop in axes]):
            return None
        for guard in (a.TRUE, all_run(loops[place + 1 :], varying)):
            key = outer.var, value, guard
            if key not in self.entries and (filling := self._filling(value, known.assuming(guard))):
                self.entries[key] = self._table(value, filling, outer, axes, guard)
            if key in self.entries:
                return self.entries[key]
        return None

    def _is_worth_packing(self, element: Load, lane: For, loops: tuple[For, ...]) -> bool:
        is_gathered = walk.mentions((element.indices[:-1], walk.find(element.indices, Load)), [lane.var])
        return is_gathered or self._is_panel(element, lane, loops) or _is_column(element, lane, loops)

    def _is_bounded(self, loop: For) -> bool:
        return is_short(a.upto(self.tiles.get(loop.range.count, loop.range.count))) or _walks_an_array(loop)

    def _is_panel(self, element: Load, lane: For, loops: tuple[For, ...]) -> bool:
        """Whether a sum goes down its columns, which is slow unless their rows are short."""
        used = [loop.var for loop in loops if walk.mentions(element, [loop.var])]
        is_tiled = any(isinstance(loop, Unrolled) for loop in loops)
        return (
            lane.range.count in self.tiles
            and used[-2:] == [lane.var, loops[-1].var]
            and element.indices[-1] == lane.var
            and loops[-1].var in element.indices[: -1 if is_tiled else -2]
        )

    def _filling(self, value: Expr, known: Facts) -> tuple[Block, Expr] | None:
        """The indices that the value looks up, and the value, or zero where one of those is out of range."""
        names = self.context.names
        lookups = {x: names.var("index") for x in getattr(value, "indices", ()) if isinstance(x, Load)}
        if not all(map(known.allows, lookups)) or any(walk.contains(x.indices, Load) for x in lookups):
            return None
        value = walk.substitute(value, lookups)
        axes = zip(value.indices, value.shape, strict=True) if isinstance(value, Load) else ()
        inside = a.both(*(a.apply("within", *pair) for pair in axes if pair[0] in lookups.values()))
        if not all(map(known.assuming(inside).allows, walk.find(value, Load))):
            return None
        lets = tuple(Let(var, lookup) for lookup, var in lookups.items())
        return lets, a.select(inside, value, a.zero(value.type))

    def _table(
        self, value: Load | Op, content: tuple[Block, Expr], outer: For, axes: list[For], guard: Expr
    ) -> Load:
        calls = (op.name for op in walk.find(value, Op) if OPERATIONS[op.name].costly)
        loads = walk.find(value, Load)
        packed = None if is_costly(value) else max(loads, key=lambda load: len(walk.variables(load.indices)))
        packed = value if isinstance(value, Load) else packed
        name = packed.buffer.name if packed else next(calls)
        table = Buffer.of(self.context.names.fresh(f"{name}_table"), value.type)
        if isinstance(value, Load) and value.type is Type.INT64:  # whose elements may be narrow
            table = replace(value.buffer, name=table.name)
        shape = tuple(loop.range.count for loop in axes)
        if len(axes) > 1 and axes[-1].vector and shape[-1] not in self.tiles:
            shape = (*shape[:-1], formula(_PITCH, count=shape[-1]))
        entry = Load(table, shape, tuple(a.sub(loop.var, loop.range.start) for loop in axes))
        filling = *content[0], Store(entry, content[1])
        # Where the lanes each read a row, it is read whole, which is a transpose.
        last = [loop for loop in axes if not loop.vector and packed and packed.indices[-1] == loop.var]
        for loop in (*last, *(loop for loop in reversed(axes) if loop not in last)):
            filling = (For(loop.var, loop.range, filling, loop.position, vector=loop.vector),)
        filling = filling if guard == a.TRUE else (If(guard, filling),)
        self.setups.setdefault(outer.var, []).extend((Allocate(table, a.product(shape)), *filling))
        what = f"`{name}` is packed" if packed else f"`{name}` is worked out"
        what += ", with its formula," if packed and packed is not value else ""
        self.context.notes.append(
            Note("reused", f"{what} ahead of the loop over `{outer.var.name}`", outer.position)
        )
        self.count += 1
        return entry
