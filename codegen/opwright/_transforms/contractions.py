"""Contractions: nests that only add up products of their arrays' elements, as a matrix product does.

Their loops can be taken in any order. Each sum gets a nest of its own, with the loops that pick its element
outermost, so that the element stays in a register and threads can share those loops out.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial, reduce

from .._analysis.dependence import is_only_added_to, is_sweep, spans_an_array
from .._analysis.facts import Facts
from .._analysis.lengths import taps
from .._analysis.solver import GLANCE
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Expr, For, If, Let, Load, Op, Stmt, Store, Var
from .._ir.polynomial import Polynomial, slope
from .._ir.program import Note
from .._ir.types import Type
from . import Context
from .cells import arrays_of, cell_of

# Each sum repeats the nest's loops and tests, and each of its terms the values that it is made of.
_MAX_SUMS, _MAX_OPERATIONS = 8, 32


def reorder_contractions(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts, short: set[Var] | None, around: tuple[Expr, ...]) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            own = taps(stmt, known) if short is None and isinstance(stmt, For) else short
            if isinstance(stmt, For) and (nests := _reordered(stmt, known, own or set(), around, context)):
                result += nests
            elif walk.contains(walk.blocks(stmt), For):
                inside = (*around, *(var for var, _ in stmt.ranges()))
                result.append(known.map_blocks(stmt, partial(visit, short=own, around=inside)))
            else:
                result.append(stmt)
        return tuple(result)

    return visit(block, context.facts, None, ())


@dataclass(frozen=True)
class _Sum:
    """An addition, with every loop and condition that it stands under."""

    loops: tuple[For, ...]
    conditions: tuple[Expr, ...]
    addition: Store | Accumulate

    @property
    def place(self) -> tuple[Expr, ...]:
        return self.addition.target.indices if isinstance(self.addition, Store) else ()

    @property
    def walks_columns(self) -> bool:
        """Whether its innermost loop goes down a column that an outer one picks."""
        *outer, inner = (loop.var for loop in self.loops)
        return bool(self.place) and self.place[-1] in outer and inner in self.place

    def ordered(self, short: set[Var]) -> _Sum:
        """Among the loops that add to one element, short ones go first, as do those that a test divides."""
        tests = [test for test in self.conditions if not walk.contains(test, Load)]
        divided = walk.variables([op for op in walk.find(tests, Op) if op.name in ("mod", "floordiv")])

        def rank(loop: For) -> tuple[int, bool]:
            axes = (axis for axis, index in enumerate(self.place) if walk.mentions(index, [loop.var]))
            axis = max(axes, default=len(self.place))
            return axis, axis == len(self.place) and loop.var not in short | divided

        return replace(self, loops=tuple(sorted(self.loops, key=rank)))

    def gathering(self, short: set[Var], names: walk.Names) -> _Sum:
        """Where a subscript is `i + offset`, one loop runs over that subscript and works out `i`."""
        result = self
        for axis in range(len(self.place)):
            assert isinstance(result.addition, Store)
            index, length = result.place[axis], result.addition.target.shape[axis]
            movers = [loop for loop in result.loops if walk.mentions(index, [loop.var])]
            long = [loop for loop in movers if loop.var not in short]
            others = (*result.place[:axis], *result.place[axis + 1 :])
            if len(movers) < 2 or len(long) != 1 or slope(index, long[0].var) != a.ONE:
                continue
            old, at = long[0], names.var(f"{long[0].var.name}_to")
            if walk.mentions(others, [loop.var for loop in movers]):
                continue
            value = a.sub(at, a.sub(index, old.var))
            inside = (
                a.apply("le", old.range.start, value),
                a.apply("lt", value, a.add(old.range.start, old.range.count)),
            )
            loops = tuple(replace(old, var=at, range=a.upto(length)) if x is old else x for x in result.loops)
            conditions, addition = walk.substitute((result.conditions, result.addition), {old.var: value})
            result = _Sum(loops, *_collected(((*inside, *conditions), addition), at))
        return result

    def nest(self, facts: Facts) -> Stmt:
        """Each condition stands as far out as it can, unless the loops imply it."""
        for loop in self.loops:
            facts = facts.inside(loop.var, loop.range)
        waiting = [test for test in self.conditions if not facts.proves(test, GLANCE)]
        block: Block = (self.addition,)
        for place, loop in reversed(list(enumerate(self.loops))):
            here = [
                x for x in waiting if not place or walk.mentions(x, [loop.var]) or walk.loads((If(x, ()),))
            ]
            waiting = [test for test in waiting if test not in here]
            block = (replace(loop, body=(If(a.both(*here), block),) if here else block),)
        return block[0]

    def factored(self, names: walk.Names) -> Stmt | None:
        """A sum of `g[i, j] * x[i, d]` over `j` is one of `g[i, j]`, which then scales the row of `x`."""
        picking = [loop for loop in self.loops if walk.mentions(self.place, [loop.var])]
        summed, outer = [loop for loop in self.loops if loop not in picking], picking[:-1]
        match self.addition:
            case Store(target, Op("mul", (term, scale))) if summed and outer and not self.conditions:
                if walk.mentions(scale, [x.var for x in summed]) or walk.mentions(term, [picking[-1].var]):
                    return None
                if not spans_an_array(outer, target):
                    return None
                total = cell_of("total", term.type, outer, names)
                scaled = a.select(a.apply("eq", total, a.zero(term.type)), total, a.mul(total, scale))
                nests = (
                    *arrays_of([total]),
                    walk.nested([*outer, *summed], (Store(total, term, adds=True),)),
                    walk.nested(picking, (Store(target, scaled, adds=True),)),
                )
                return If(a.both(*(a.runs(loop.range) for loop in self.loops)), nests)
        return None

    def times(self, count: int) -> _Sum:
        """The first factor takes the count, so that the term keeps its form."""
        value = self.addition.value
        first, *rest = value.args if isinstance(value, Op) and value.name == "mul" else (value,)
        product = reduce(a.mul, rest, reduce(a.add, [first] * count))
        return replace(self, addition=replace(self.addition, value=product))


def _collected(parts: tuple[tuple[Expr, ...], Store], var: Var) -> tuple[tuple[Expr, ...], Store]:
    """With like terms collected in the sizes that mention the variable."""
    return walk.rewrite(parts, lambda x: Polynomial.of(x).expr() if x.type is Type.SIZE else None, [var])


def _reordered(nest: For, facts: Facts, short: set[Var], around: tuple[Expr, ...], context: Context) -> Block:
    sums = _ordered_sums(nest, short, context.names, around)
    for each in sums:
        order = ", ".join(f"`{loop.var.name}`" for loop in each.loops)
        total = each.addition.target.buffer if isinstance(each.addition, Store) else each.addition.var
        context.notes.append(Note("reordered", f"the sum into `{total.name}`, over {order}", nest.position))
    return tuple((context.is_gradient and each.factored(context.names)) or each.nest(facts) for each in sums)


def would_reorder(nest: For, context: Context) -> bool:
    return bool(_ordered_sums(nest, taps(nest, context.facts), context.names.copy()))


def _ordered_sums(nest: For, short: set[Var], names: walk.Names, around: tuple[Expr, ...] = ()) -> list[_Sum]:
    """There are none, unless the nest is a contraction that gains by another order.

    One that sweeps its arrays does so only if the loops `around` it keep them in the cache.
    """
    if not _is_contraction(nest):
        return []
    sums = [each.times(count) for each, count in Counter(_sums((nest,), (), (), {})).items()]
    if not 0 < len(sums) <= _MAX_SUMS or not all(_is_cheap(each.addition.value) for each in sums):
        return []
    if walk.calls([each.conditions for each in sums]):
        return []
    new = [each.gathering(short, names).ordered(short) for each in sums]
    has_sum = any(not walk.mentions(each.place, [each.loops[-1].var]) for each in new)
    reuses = not is_sweep(nest) or _comes_back(nest, around)
    gains = (any(each.place for each in sums) and reuses) or any(x.walks_columns for x in sums)
    is_same = new == sums[:1] and len(sums[0].conditions) < 2
    if not has_sum or is_same or not (gains or all(x.conditions and not x.place for x in sums)):
        return []
    return new


def _comes_back(nest: For, around: tuple[Expr, ...]) -> bool:
    """Whether one of those loops takes the nest over the same matrix again."""
    own = [loop.var for loop in walk.find(nest, For)]
    matrices = [x for x in walk.loads((nest,)) if sum(var in x.indices for var in own) > 1]
    return bool(matrices) and not walk.variables(matrices) >= walk.variables(around)


def _is_contraction(nest: For) -> bool:
    varying, totals = walk.varying((nest,)), set(walk.changed((nest,)))

    def fits(stmt: Stmt) -> bool:
        match stmt:
            case For(range=span):
                return span.limit is None and span.step == a.ONE and walk.is_invariant(span, varying)
            case Accumulate(var, fold):
                return fold == "add" and var in totals and var.type.is_float
        return isinstance(stmt, Let | If) or (isinstance(stmt, Store) and stmt.adds)

    return (
        walk.contains(nest.body, For)
        and not any(load.type is Type.SIZE for load in walk.loads((nest,)))
        and all(map(fits, walk.statements((nest,))))
        and totals.isdisjoint(walk.reads((nest,)))
        and all(is_only_added_to((nest,), buffer) for buffer in walk.written((nest,)))
    )


def _is_cheap(term: Expr) -> bool:
    """A function of the loops' own variables counts as an array, which a table will make of it."""
    return len(walk.find(term, Op)) <= _MAX_OPERATIONS and not walk.contains(walk.calls(term), Load)


def _sums(
    block: Block, loops: tuple[For, ...], conditions: tuple[Expr, ...], values: Mapping[Var, Expr]
) -> Iterator[_Sum]:
    values = dict(values)
    for stmt in block:
        match stmt:
            case Let(var, value):
                values[var] = walk.substitute(value, values)
            case For():
                yield from _sums(stmt.body, (*loops, walk.header(stmt)), conditions, values)
            case If():
                test = walk.substitute(stmt.condition, values)
                for side, holds in ((stmt.then, test), (stmt.otherwise, a.negate(test))):
                    yield from _sums(side, loops, (*conditions, *a.conjuncts(holds)), values)
            case Store() | Accumulate():
                yield _Sum(loops, conditions, walk.substitute(stmt, values))
