"""Works out ahead of a product of matrices the operands that it spells as formulas.

`exp(s[j] - top) * v[j, d]` becomes `p[j] * v[j, d]`. That comes before differentiation, so the gradient too
has plain products, and takes the formula's derivative once for each `j`. A plane of functions that the items
of a batch share, such as a position code, is worked out in the same way.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .._analysis.dependence import conflict, only_sums
from .._analysis.facts import Facts, all_run, awaits_overflow_check
from .._analysis.lengths import taps
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Buffer, Expr, For, If, Let, Load, Op, Stmt, Store, Var
from .._ir.program import Note
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .cells import arrays_of, cell_of, never_negative
from .grouping import with_factors_grouped
from .simplify import with_values_spelled

# The most operations of a named value that is written out, to see whether it is a part of a factor.
_MAX_SPELLED = 16


def hoist_factors(block: Block, context: Context) -> Block:
    """Each table stands ahead of the outermost loop that it can."""

    def visit(block: Block, facts: Facts, around: tuple[For, ...]) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if len(around) + walk.depth(stmt) < 3:
                result.append(stmt)
                continue
            if isinstance(stmt, For) and not any(map(awaits_overflow_check, (*around[-1:], stmt))):
                tables = _Tables(stmt, around, known, context)
                stmt = tables.used_in(stmt, (), {})
                stmt = _with_rows_outside(stmt, known) if context.is_gradient else stmt
                result += tables.statements
            inside = (*around, stmt) if isinstance(stmt, For) else around
            result.append(known.map_blocks(stmt, partial(visit, around=inside)))
        return tuple(result)

    return visit(block, context.facts, ())


def _with_rows_outside(outer: For, facts: Facts) -> For:
    """Of two loops, that which changes a function goes outside. A table then holds only one turn of it."""
    match outer.body:
        case (For() as rows,) if walk.is_invariant(rows.range, [outer.var]):
            sums = [loop.var for loop in walk.find(rows.body, For) if only_sums(loop)]
            sums = (
                sums
                if walk.is_invariant([x.range for x in walk.find(rows, For)], walk.varying((outer,)))
                else []
            )
            calls = (x for x in walk.calls(rows) if walk.contains(x, Load) and walk.mentions(x, sums))
            is_repeated = any(walk.variables(x) & {outer.var, rows.var} == {rows.var} for x in calls)
            if is_repeated and not any(conflict(loop, (outer,), facts) for loop in (outer, rows)):
                return walk.nested([rows, outer], rows.body)
    return outer


def _is_product(loops: tuple[For, ...]) -> bool:
    """Whether the last of them only adds up terms, with a matrix that one of the others comes back to."""
    long = [loop for loop in loops if a.as_int(loop.range.count) is None]
    counters, others = {x.var for x in long}, walk.varying(loops[:1]) - {x.var for x in loops}
    places = (x.indices for x in walk.find(loops[-1].body, Load) if walk.is_invariant(x.indices, others))
    return only_sums(loops[-1]) and any(
        len(used) > 1 and used < counters for used in (walk.variables(place) & counters for place in places)
    )


def _is_shared_plane(factor: Op, axes: list[For], path: tuple[For, ...]) -> bool:
    """Whether a batch's items all call one function of data across a plane. `tabulate` takes a mere row."""
    calls = [call for call in walk.calls(factor) if walk.contains(call, Load)]
    return len(axes) > 1 and walk.mentions(calls, [path[-1].var]) and not walk.mentions(factor, [path[0].var])


def _with_element_spelled(loop: For, written: set[Buffer]) -> For:
    """A name for an element would have an adjoint, which would keep the gradient's sums in one nest."""
    match loop.body:
        case (Let(var, Load() as element), For() as inner) if var.type.is_float:
            is_steady = element.buffer not in written and not walk.mentions(element, walk.changed((inner,)))
            if only_sums(inner) and is_steady:
                return replace(loop, body=(walk.substitute(inner, {var: element}),))
    return loop


class _Tables:
    """Those that `statements` make ahead of a loop, which has others `around` it."""

    def __init__(self, loop: For, around: tuple[For, ...], facts: Facts, context: Context) -> None:
        self.varying, self.written = walk.varying((loop,)), walk.written((loop,)) | walk.allocated((loop,))
        self.around, self.facts, self.context = around, facts, context
        self.assigned, self.taps = walk.assigned((loop,)), taps(loop, facts)
        self.cells: dict[Expr, Load] = {}
        self.statements: list[Stmt] = []

    def used_in(self, loop: For, path: tuple[For, ...], values: Mapping[Var, Expr]) -> For:
        """The loop, with an element for each factor of its products that not all the `path` changes.

        `values` are those that the `path` has named, and that may be a part of a factor.
        """
        if loop.range != a.upto(loop.range.count) or not walk.is_invariant(loop.range, self.varying):
            return loop
        inner = [x for x in loop.body[-1:] if isinstance(x, For)]
        if inner and _is_product((*self.around, *path, loop, *inner)):
            loop = _with_element_spelled(loop, self.written)
        path = (*path, loop)
        is_product = _is_product((*self.around, *path))
        if is_product or (walk.depth(loop) == 1 and len(path) > 2 and walk.calls(loop)):
            spelled = with_values_spelled(loop, self._is_short)
            spelled = walk.substitute(spelled, values)
            new = with_factors_grouped(spelled, (*self.around, *path)) if is_product else spelled
            new = walk.rewrite(new, partial(self._entry, path=(*path[:-1], new), is_product=is_product))
            return loop if new == spelled else new
        body, values = [], dict(values)
        for stmt in loop.body:
            body.append(self.used_in(stmt, path, values) if isinstance(stmt, For) else stmt)
            if isinstance(stmt, Let) and self._is_short(value := walk.substitute(stmt.value, values)):
                values[stmt.var] = value
        return replace(loop, body=tuple(body))

    def _is_short(self, value: Expr) -> bool:
        """Whether it is a step of a formula that can be written out where it is used."""
        if walk.mentions(value, self.assigned) or not self.written.isdisjoint(walk.find(value, Buffer)):
            return False
        return value.type is not Type.SIZE and len(walk.find(value, Op)) <= _MAX_SPELLED

    def _entry(self, factor: Expr, path: tuple[For, ...], is_product: bool) -> Load | None:
        if not isinstance(factor, Op) or not factor.type.is_float:
            return None
        axes = [walk.header(loop) for loop in path if walk.mentions(factor, [loop.var])]
        counters = {axis.var for axis in axes}
        is_repeated = any(a.as_int(loop.range.count) is None for loop in path if loop.var not in counters)
        if not (axes and is_repeated) or walk.variables(factor) & self.varying != counters:
            return None
        # But for a filter's taps, a table is no larger than one of the product's arrays, and is in its order.
        loads = walk.find((factor, path[-1]), Load)
        models = (x for own in (counters, counters - self.taps) for x in loads if own.issubset(x.indices))
        gains = self._gains(factor, axes, path[-1]) if is_product else _is_shared_plane(factor, axes, path)
        if not gains or not (model := next(models, None)):
            return None
        runs = all_run(path, self.varying)
        guard = a.TRUE if is_product and self._is_readable(factor, axes, a.TRUE) else runs
        if not self._is_readable(factor, axes, guard):
            return None
        if factor not in self.cells:
            axes.sort(key=lambda x: (*model.indices, x.var).index(x.var))
            self.cells[factor] = self._table(factor, axes, guard)
        return self.cells[factor]

    def _gains(self, factor: Op, axes: list[For], loop: For) -> bool:
        """A forward kernel gets a matrix's table from `tabulate`.

        A gradient gains by a cheap formula too, unless the terms read its arrays anyway: it is one more sum.
        """
        loads = walk.find(factor, Load)
        is_costly = any(op.type.is_float and OPERATIONS[op.name].costly for op in walk.find(factor, Op))
        rest = () if is_costly else walk.find(walk.substitute(loop, {factor: a.zero(factor.type)}), Load)
        has_gradient = self.context.is_gradient and any(x.type.is_float and x not in rest for x in loads)
        has_taps = any(axis.var in self.taps for axis in axes)
        return has_gradient or (is_costly and bool(loads) and (len(axes) == 1 or has_taps))

    def _is_readable(self, factor: Op, axes: list[For], guard: Expr) -> bool:
        known = self.facts.assuming(guard)
        for axis in axes:
            known = known.inside(axis.var, axis.range)
        return all(load.buffer not in self.written and known.allows(load) for load in walk.find(factor, Load))

    def _table(self, factor: Expr, loops: list[For], guard: Expr) -> Load:
        names = self.context.names
        cell = cell_of("factor", factor.type, [*map(never_negative, loops)], names)
        filling: Stmt = walk.nested(loops, (Store(cell, factor),))
        filling = filling if guard == a.TRUE else If(guard, (filling,))
        self.statements += *arrays_of([cell]), walk.substitute(filling, names.copies(x.var for x in loops))
        text = f"a factor is worked out for each `{loops[-1].var.name}` ahead of the loops that share it"
        self.context.notes.append(Note("reused", text, loops[-1].position))
        return cell
