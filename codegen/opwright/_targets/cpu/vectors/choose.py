"""Chooses the loops whose iterations run side by side in the lanes of a vector, by the cost model.

The best choice may depend on which loops turn out to be short. A nest then gets a version for each such case,
and the call takes the one that the model finds cheapest for its sizes.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from ...._analysis.dependence import is_sweep, only_fold
from ...._analysis.facts import Facts
from ...._analysis.lengths import taps
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Allocate,
    Block,
    Expr,
    For,
    If,
    Op,
    Sort,
    Stmt,
    Store,
    Var,
)
from ...._ir.program import Note
from ...._transforms import Context
from ..nodes import InOrder, Slide, Tasks
from ..zero_tests import without_zero_tests
from .candidates import candidate
from .costs import Cost, Model, cycles
from .expand import vectorised
from .private import tapes
from .reductions import Partials
from .short_rows import LONGEST, ShortRow, short_rows, with_copies
from .traits import (
    hop_of_frames,
    may_gain_by_copies,
    shares_a_matrix,
    stores_along_rows,
    waits_for_functions,
    walks_last_axis,
    walks_only_rows,
)

# What a length is taken to be where nothing says that it is short, and where something does.
_LONG, _SHORT = 96, 3
# A further version must be this many times as fast as the others, in the case that it is for.
_LEAST_GAIN, _MAX_VERSIONS = 2.0, 2
# All the vector versions of a nest together have at most this many statements, since each is slow to compile.
_MAX_STATEMENTS = 100
# Lanes that walk no last axis have a stream of memory each, or need a table that little else repays.
_ACROSS = 1.5
# An outer loop must be this much better than those inside it, being more often short and its code longer.
# So must a further version be than the first, in the call that takes it.
_MARGIN = 1.15
# Taps that are added at such a stride are many.
_FAR = a.size(8)
# The most elements of which each lane may have a copy, and that it may sort.
_MAX_PRIVATE, _MAX_SORTED = a.size(2**20), a.size(128)


def choose_vector_loops(block: Block, context: Context) -> Block:
    """A nest in a window's box shares its rows with the other boxes, and so cannot copy them."""

    def visit(block: Block, facts: Facts, is_boxed: bool) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if isinstance(stmt, For):
                short = taps(stmt, known)
                chosen = _Nest(stmt, short, known, context).versions(may_copy=not is_boxed)
                if hop := hop_of_frames(stmt, short):
                    long = _Nest(stmt, set(), known, context).versions(may_copy=False)
                    chosen = chosen if long == chosen else If(a.apply("le", _FAR, hop), (long,), (chosen,))
                result.append(chosen)
            else:
                inside = partial(visit, is_boxed=is_boxed or isinstance(stmt, Slide))
                result.append(known.map_blocks(stmt, inside))
        return tuple(result)

    return visit(block, context.facts, False)


@dataclass(frozen=True)
class _Plan:
    """A statement with its vector loops marked. Its lanes have copies of the `rows`."""

    stmt: Stmt
    cost: Cost = field(compare=False)
    rows: tuple[ShortRow, ...] = ()

    @property
    def loops(self) -> list[For]:
        return [loop for loop in walk.find(self.stmt, For) if loop.vector]

    @property
    def scalar_loops(self) -> list[For]:
        """The innermost loops that have no lanes."""
        covered = walk.find(self.loops, For)
        return [x for x in walk.find(self.stmt, For) if not walk.contains(x.body, For) and x not in covered]


class _Nest:
    """`plans` has each loop as a vector loop, by its id, and `reasons` why the others cannot be one."""

    def __init__(self, nest: For, tap_variables: set[Var], facts: Facts, context: Context) -> None:
        self.nest, self.facts, self.context = nest, facts, context
        self.model, self.tap_variables = Model(nest), tap_variables
        self.taps = {
            self.model.count(loop) for loop in walk.find(nest, For) if loop.var in self.tap_variables
        }
        sweeps = all(map(is_sweep, nest.body if isinstance(nest, Tasks) else [nest]))
        self.is_streaming = sweeps and not any(map(waits_for_functions, walk.find(nest, For)))
        self.reasons: dict[Var, str] = {}
        self.plans: dict[int, _Plan | None] = {}

    def versions(self, may_copy: bool) -> Stmt:
        plans = [self._best(frozenset())]
        scalar = _Plan(self.nest, self.model.statement(self.nest, ()))
        room = _MAX_STATEMENTS // len(list(walk.statements((self.nest,))))
        for short, is_open in self._cases(plans):
            guess = partial(self._guess, short)
            plan = self._best(short) if is_open and len(plans) < min(room, _MAX_VERSIONS) else scalar
            if all(each.cost.at(guess) >= _LEAST_GAIN * plan.cost.at(guess) for each in plans):
                plans.append(replace(plan, cost=plan.cost.times(_MARGIN)))
        loops = walk.perfect_nest(self.nest) if may_copy else []
        for place in reversed(range(len(loops))):
            plans = self._with_copies(plans, loops[place], loops[:place]) if len(plans) <= room else plans
        plans += [scalar] * all(self._fits(plan) != a.TRUE for plan in plans)
        self._explain(plans)
        plans.sort(key=lambda plan: self._fits(plan) == a.TRUE)
        result = plans[-1].stmt
        for place, plan in reversed(list(enumerate(plans[:-1]))):
            wins = (self._beats(plan, other) for other in plans[place + 1 :])
            result = If(a.both(self._fits(plan), *wins), (plan.stmt,), (result,))
        return result

    def _with_copies(self, plans: list[_Plan], loop: For, outer: list[For]) -> list[_Plan]:
        """A version whose lanes copy their rows joins the others, if it is the best where those are short."""
        facts = reduce(lambda known, each: known.inside(each.var, each.range), outer, self.facts)
        rows = short_rows(loop, outer, facts) if may_gain_by_copies(loop) else []
        if not rows or not walk.is_invariant((_limits([loop]), [x.shape for x in rows]), self.model.varying):
            return plans
        marked = candidate(with_copies(loop, rows, self.context.names), facts, self.context.names)
        if isinstance(marked, str) or walk.contains(marked, InOrder):
            return plans
        nest = walk.nested(outer, (marked,)) if outer else marked
        cost = Model(nest).block(vectorised((nest,), self.context.names.copy()), ())
        plan = _Plan(nest, cost, tuple(rows))
        guess = partial(self._guess, frozenset(length for row in rows for length in row.shape))
        if any(each.cost.at(guess) <= cost.at(guess) for each in plans):
            return plans
        # Another with the same lanes is needed only for the rows that are too long for this.
        is_flat = all(len(row.shape) == 1 for row in rows)
        spare = plans if self._fits(plan) == a.TRUE else plans[1:] if is_flat else []
        return [*(x for x in plans if x not in spare or [y.var for y in x.loops] != [loop.var]), plan]

    def _beats(self, plan: _Plan, other: _Plan) -> Expr:
        """One that does not fit the call is no rival, however cheap it looks."""
        return a.either(a.negate(self._fits(other)), a.apply("le", plan.cost.formula(), other.cost.formula()))

    def _fits(self, plan: _Plan) -> Expr:
        tests = *_limits(plan.loops), *(a.apply("le", row.size, LONGEST) for row in plan.rows)
        return a.both(*dict.fromkeys(x for x in tests if walk.is_invariant(x, self.model.varying)))

    def _cases(self, plans: list[_Plan]) -> Iterator[tuple[frozenset[Expr], bool]]:
        """Sets of lengths that may be short, and whether each is worth other vector loops, or only none.

        A sweep along an array's rows is bound by memory, and is seldom worth them.
        """
        loops = walk.find(self.nest, For)
        outer = {self.model.count(loop) for loop in loops if walk.contains(loop.body, For)}
        yield frozenset(map(self.model.count, loops)) - outer, not self.is_streaming
        chosen = [loop for plan in plans for loop in plan.loops]
        is_outer = any(walk.contains(loop.body, For) and not stores_along_rows(loop) for loop in chosen)
        yield frozenset(map(self.model.count, chosen)), is_outer

    def _guess(self, short: frozenset[Expr], count: Expr) -> float:
        if (known := a.as_int(count)) is not None:
            return max(known, 0)
        if isinstance(count, Op) and count.name == "mul" and short.intersection(count.args):
            return math.prod(self._guess(short, factor) for factor in count.args)
        return _SHORT if count in short or count in self.taps else _LONG

    def _best(self, short: frozenset[Expr]) -> _Plan:
        """The cheapest plan if those lengths are short: each loop as a vector, or around its body's best."""
        guess = partial(self._guess, short)

        def best(stmt: Stmt, loops: Block, facts: Facts) -> _Plan:
            bodies, inside = [], iter(facts.within(stmt) if walk.contains(walk.blocks(stmt), For) else ())

            def block(body: Block, around: Block) -> Cost:
                parts = [best(inner, around, known) for inner, known in _through(next(inside, None), body)]
                bodies.append(tuple(part.stmt for part in parts))
                return reduce(Cost.__add__, (part.cost for part in parts), cycles(0))

            cost = self.model.statement(stmt, loops, block)
            plan = _Plan(walk.with_blocks(stmt, bodies) if bodies else stmt, cost)
            whole = self._vector(stmt, loops, facts, plan) if type(stmt) is For else None
            margin = _MARGIN if plan.loops else 1
            return whole if whole and whole.cost.at(guess) * margin < cost.at(guess) else plan

        return best(self.nest, (), self.facts)

    def _vector(self, loop: For, loops: Block, facts: Facts, inner: _Plan) -> _Plan | None:
        if id(loop) not in self.plans:
            self.plans[id(loop)] = None
            has_scan = inner.scalar_loops and walk.depth(loop) == 2
            is_flowing = inner.loops and self.is_streaming and all(map(walks_only_rows, inner.loops))
            # Lanes across whole planes would gain nothing by a parameter that they can read side by side.
            is_across = not walks_last_axis(loop) or (walk.depth(loop) > 2 and not stores_along_rows(loop))
            if is_flowing and not has_scan and is_across:
                return None
            # A few neighbours that are added to one iteration after another make the next load wait.
            if loop.var in self.tap_variables and any(stmt.adds for stmt in walk.statements(loop.body)):
                return None
            marked = candidate(loop, facts, self.context.names)
            if isinstance(marked, str):
                self.reasons[loop.var] = marked
            else:
                cost = self._price(marked, loops)
                late = [test for test in _limits([marked]) if not walk.is_invariant(test, self.model.varying)]
                stmt = If(a.both(*late), (marked,), (loop,)) if late else marked
                self.plans[id(loop)] = _Plan(
                    stmt, cost.times(1 if walks_last_axis(loop) or shares_a_matrix(loop) else _ACROSS)
                )
        return self.plans[id(loop)]

    def _price(self, marked: For, loops: Block) -> Cost:
        """The lanes of a total that the loop around it folds into too are not combined here."""
        names = self.context.names.copy()
        outer = {var: Partials(names) for var in walk.changed(loops[-1:]) if only_fold(var, loops[-1:])}
        plain = without_zero_tests((marked,), walk.declared(marked.body))  # as a register tile will be
        return self.model.block(vectorised(plain, names, outer), loops)

    def _explain(self, plans: list[_Plan]) -> None:
        notes = self.context.notes
        for loop in (loop for plan in plans for loop in plan.loops):
            kind = ", as a search" if walk.contains(loop, InOrder) else ""
            is_always = all(loop.var in [each.var for each in plan.loops] for plan in plans)
            when = "" if is_always else ", at the sizes where that is fastest"
            notes.append(Note("vectorised", f"the loop over `{loop.var.name}`{kind}{when}", loop.position))
        for plan in (plan for plan in plans if plan.rows):
            arrays = ", ".join(f"`{row.start.buffer.name}`" for row in plan.rows)
            notes.append(Note("transposed", f"{arrays}, where the rows are short", self.nest.position))
        covered = {inner.position for plan in plans for inner in walk.find(plan.loops, For)}
        for loop in walk.find(self.nest, For):
            does_work = walk.contains(loop.body, Store) or walk.changed(loop.body)
            if does_work and loop.position not in covered and not walk.contains(loop.body, For):
                reason = self.reasons.get(loop.var, "that would be no faster")
                notes.append(
                    Note("not vectorised", f"the loop over `{loop.var.name}`: {reason}", loop.position)
                )


def _limits(loops: list[For]) -> list[Expr]:
    """The conditions on which the lanes' own arrays are small enough."""
    unlimited = [tape for loop in loops for tape in tapes(loop)]
    sizes = [(stmt.size, _MAX_PRIVATE) for stmt in walk.find(loops, Allocate) if stmt not in unlimited]
    counts = [(stmt.count, _MAX_SORTED) for stmt in walk.find(loops, Sort)]
    return [a.apply("le", *pair) for pair in dict.fromkeys((*sizes, *counts))]


def _through(facts: Facts | None, block: Block) -> Iterator[tuple[Stmt, Facts]]:
    return facts.through(block) if facts else ((stmt, Facts()) for stmt in block)
