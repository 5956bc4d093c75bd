"""Cuts the loops of one nest into tiles: those whose iterations are independent, or share only sums."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from ...._analysis.dependence import is_independent, obstacle, only_fold, shared_writes
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    Expr,
    For,
    If,
    Let,
    Load,
    Range,
    Stmt,
    Store,
    Var,
)
from ...._ir.program import Note, Topic
from ...._transforms import Context
from ..nodes import MOST_LANES, Parallel, Sum, Tile, Unrolled
from .sums import apart_unless_broadcast, extent_of_sum
from .work import nanoseconds

# The most loops of a nest that are cut, the most of them that share sums, and the most sums.
# The runtime's OW_MAX_LOOPS, less one for the blocks, and its OW_MAX_SUMS have room for no more.
_MAX_TILED, _MAX_SUMMED, _MAX_SUMS = 7, 2, 16
_MOST_BLOCKS = a.size(16)
# Tasks that split an innermost loop take this many iterations at a time, so as not to share cache lines.
_INNERMOST_GRAIN = 64


@dataclass(frozen=True)
class Batch:
    """The threads share this loop, and have none to spare unless it has one iteration."""

    var: Var
    extent: Expr


def _chain(stmt: Stmt) -> list[For]:
    """The loop and those inside it, while nothing but values, checks and a guard stands between them."""
    own = [stmt] if isinstance(stmt, For) else []
    if not (own or (isinstance(stmt, If) and not stmt.otherwise)):
        return own
    others = [inner for inner in walk.blocks(stmt)[0] if not isinstance(inner, Let | Check | Assume)]
    inner = _chain(others[0]) if len(others) == 1 else []
    if own and own[0].vector:  # whose lanes may be a few channels, and have all the rows inside them
        inner = [loop for loop in inner[:1] if isinstance(stmt, Unrolled) and not walk.changed((loop,))]
    return [*own, *inner]


@dataclass(frozen=True)
class Nest:
    """`arrays` says when they exist. A nest that `is_inner` stands in a loop, which may be a `batch`."""

    nest: For
    facts: Facts
    arrays: dict[Buffer, Expr]
    context: Context
    is_inner: bool = False
    batch: Batch | None = None

    def threaded(self) -> Block | None:
        nest, varying = self.nest, walk.varying((self.nest,))
        if not walk.contains(nest, Store) and not walk.changed(nest.body):
            return None
        loops = _chain(nest)[:_MAX_TILED]
        fixed = [loop for loop in loops if walk.is_invariant(loop.range, varying)]
        contested = {loop.var: self._contested(loop) for loop in fixed}
        free = [loop for loop in fixed if not contested[loop.var] and not walk.changed(loop.body)]
        has_enough = sum(walk.contains(loop.body, For) for loop in free) > 1
        others = () if has_enough else (loop for loop in fixed if loop not in free)
        extent = cache(lambda array: extent_of_sum(array, nest, self.facts, self.arrays))
        summable = (x for x in others if self._has_only_totals(x) and all(map(extent, contested[x.var])))
        summed = list(islice(summable, _MAX_SUMMED))
        cut = [loop for loop in fixed if loop in free or loop in summed]
        for loop in () if self.is_inner else loops:
            is_block = cut and loop not in fixed and loop.position == nest.position  # of a loop that is cut
            if loop not in cut and not is_block:
                reason = obstacle(loop, contested.get(loop.var, ())) or "its range changes within the nest"
                self._note("not threaded", f"the loop over `{loop.var.name}`: {reason}", loop)
        self._explain(free, summed)
        sums = []
        for array in shared_writes((nest,)):
            sharing = [loop for loop in summed if array in contested[loop.var]]
            if sharing and (count := extent(array)):
                is_apart = apart_unless_broadcast(array, sharing, nest, self.facts)
                sums.append(Sum(array, a.select(is_apart, a.ZERO, count), tuple(map(cut.index, sharing))))
        return self._in_tasks(cut, sums) if cut else None

    def _contested(self, loop: For) -> list[Buffer]:
        nest = (self.nest,)
        return [x for x in shared_writes(nest) if not is_independent(loop.var, nest, x, self.facts)]

    def _has_only_totals(self, loop: For) -> bool:
        """Whether it is long, and the variables that it carries are a few sums."""
        nest, totals = (self.nest,), walk.changed((self.nest,))
        return (
            a.as_int(loop.range.count) is None
            and len(totals) + len(shared_writes(nest)) <= _MAX_SUMS
            and all(var in totals and only_fold(var, nest) == "add" for var in walk.changed(loop.body))
        )

    def _in_tasks(self, loops: list[For], sums: list[Sum]) -> Block:
        """A total passes through an array of one element, which is a sum like any other."""
        nest, names = self.nest, self.context.names
        tiles = {loop.var: _tile(loop, nest, names) for loop in loops}

        def narrowed(stmt: Stmt) -> Block | None:
            if not isinstance(stmt, For) or not (tile := tiles.get(stmt.var)):
                return None
            start = a.add(a.first_of(stmt.range), a.mul(tile.first, stmt.range.step))
            return (replace(stmt, range=Range(start, tile.count, stmt.range.step)),)

        body = walk.transform((nest,), narrowed)
        before: list[Stmt] = []
        after: list[Stmt] = []
        for total in walk.changed((nest,)):
            own = names.var(total.name, total.type)
            cell = Load(Buffer.of(names.fresh(f"{total.name}_sum"), total.type), (a.ONE,), (a.ZERO,))
            body = (
                Declare(own, a.zero(own.type)),
                *walk.substitute(body, {total: own}),
                Store(cell, own, True),
            )
            before.append(Allocate(cell.buffer, a.ONE))
            after.append(Accumulate(total, "add", cell))
            sums.append(Sum(cell.buffer, a.ONE, tuple(range(len(loops)))))
        is_wanted = a.apply("eq", self.batch.extent, a.ONE) if self.batch else a.TRUE
        blocks = a.select(is_wanted, _MOST_BLOCKS, a.ONE) if sums else a.ONE
        work = nanoseconds(nest, walk.varying((nest,)))
        return *before, Parallel(tuple(tiles.values()), work, body, tuple(sums), blocks), *after

    def _explain(self, free: list[For], summed: list[For]) -> None:
        when = f", if the loop over `{self.batch.var.name}` runs once" if self.batch else ""
        if free:
            self._note("threaded", f"over {_listed(free)}{when}", self.nest)
        if summed:
            how = "in blocks with sums of their own, at the sizes where that pays"
            self._note("threaded", f"over {_listed(summed)}, {how}{when}", self.nest)

    def _note(self, topic: Topic, text: str, loop: For) -> None:
        self.context.notes.append(Note(topic, text, loop.position))


def _listed(loops: list[For]) -> str:
    return ", ".join(f"`{loop.var.name}`" for loop in loops)


def _tile(loop: For, nest: For, names: walk.Names) -> Tile:
    first, count = (names.var(f"{loop.var.name}_{part}") for part in ("first", "count"))
    whole = (MOST_LANES if loop.vector else 1) * (loop.copies if isinstance(loop, Unrolled) else 1)
    if any(outer.vector and loop in walk.find(outer.body, For) for outer in walk.find(nest, For)):
        whole = max(whole, 2)  # each part packs the lanes' tables again, so there had better be few
    return Tile(
        first, count, a.count_of(loop.range), whole if walk.contains(loop.body, For) else _INNERMOST_GRAIN
    )
