"""Works out ahead of a product of matrices the operands that it spells as formulas.

`exp(s[j] - top) * v[j, d]` becomes `p[j] * v[j, d]`. That comes before differentiation, so the gradient too
has plain products, and takes the formula's derivative once for each `j`.
"""

from __future__ import annotations

from dataclasses import replace

from .._analysis.dependence import only_sums
from .._analysis.facts import Facts, awaits_overflow_check
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Expr, For, Let, Load, Op, Stmt, Store
from .._ir.program import Note
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .cells import arrays_of, cell_of, never_negative


def hoist_factors(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if walk.depth(stmt) < 3:
                result.append(stmt)
                continue
            if (
                context.is_gradient
                and isinstance(stmt, For)
                and (nests := _with_whole_tables(stmt, known, context))
            ):
                result += nests
                continue
            new = known.map_blocks(stmt, visit)
            result += _with_tables(new, known, context) if isinstance(new, For) else (new,)
        return tuple(result)

    return visit(block, context.facts)


def _with_whole_tables(nest: For, facts: Facts, context: Context) -> Block:
    """A nest that only adds up products has a table for each formula of one of its arrays."""
    loops = walk.perfect_nest(nest)
    inner, tables = loops[-1], _Tables(nest, facts, context)
    is_box = all(x.range == a.upto(x.range.count) and a.as_int(x.range.count) is None for x in loops)
    if len(loops) < 3 or not is_box or not only_sums(inner) or awaits_overflow_check(nest):
        return ()
    for let in reversed([x for x in inner.body if isinstance(x, Let) and x.var.type is Type.BOOL]):
        inner = replace(
            inner, body=walk.substitute(tuple(x for x in inner.body if x != let), {let.var: let.value})
        )
    for load in dict.fromkeys(walk.loads(inner.body)):
        axes = tuple(walk.header(loop) for loop in loops if loop.var in load.indices)
        inner = tables.used_in(inner, axes) if 1 < len(axes) < len(loops) else inner
    return (*tables.statements, walk.nested(loops, inner.body)) if tables.statements else ()


def _with_tables(rows: For, facts: Facts, context: Context) -> Block:
    """A row's table stands ahead of its nest. A matrix's stands ahead of all the `rows`, in a gradient alone:
    the forward kernel gets one from `tabulate`, in strips that stay in the cache.
    """
    matrices, body = _Tables(rows, facts, context), list[Stmt]()
    for nest, known in facts.within(rows)[0].through(rows.body):
        if isinstance(nest, For):
            nest = _with_elements_spelled(nest, rows)
            vectors, inside = _Tables(nest, known, context), list[Stmt]()
            for inner in nest.body:
                if isinstance(inner, For) and _is_product(rows, nest, inner):
                    axes = walk.header(nest), walk.header(inner)
                    inner = vectors.used_in(vectors.used_in(inner, axes[:1]), axes[1:])
                    inner = matrices.used_in(inner, axes) if context.is_gradient else inner
                inside.append(inner)
            body += vectors.statements
            nest = replace(nest, body=tuple(inside))
        body.append(nest)
    return *matrices.statements, replace(rows, body=tuple(body))


def _with_elements_spelled(nest: For, rows: For) -> For:
    """A name for an element would have an adjoint, which would keep the gradient's sums in one nest."""
    match nest.body:
        case (Let(var, Load() as element), For() as inner) if var.type.is_float:
            if _is_product(rows, nest, inner) and element.buffer not in walk.written((nest,)):
                return replace(nest, body=(walk.substitute(inner, {var: element}),))
    return nest


def _is_product(rows: For, outer: For, inner: For) -> bool:
    """Whether the two loops only add up terms, with a matrix that all the rows share."""
    counters, spans = {outer.var, inner.var}, (outer.range, inner.range)
    others = walk.varying((rows,)) - counters
    places = (load.indices for load in walk.loads(inner.body))
    return (
        only_sums(inner)
        and all(span == a.upto(span.count) for span in spans)
        and all(a.as_int(span.count) is None for span in (rows.range, *spans))
        and not awaits_overflow_check(rows)
        and any(counters.issubset(place) and walk.is_invariant(place, others) for place in places)
    )


class _Tables:
    """Those that `statements` make ahead of a loop."""

    def __init__(self, loop: For, facts: Facts, context: Context) -> None:
        self.varying, self.written = walk.varying((loop,)), walk.written((loop,)) | walk.allocated((loop,))
        self.facts, self.context = facts, context
        self.cells: dict[Expr, Load] = {}
        self.statements: list[Stmt] = []

    def used_in(self, inner: For, axes: tuple[For, ...]) -> For:
        """The loop, with an element for each value that just those loops change."""
        if not walk.is_invariant([axis.range for axis in axes], self.varying):
            return inner
        return walk.rewrite(inner, lambda expr: self._cell(expr, axes) if self._fits(expr, axes) else None)

    def _fits(self, factor: Expr, axes: tuple[For, ...]) -> bool:
        """A gradient gains by any formula. The table is no larger than an array that it is made of."""
        counters, known = {axis.var for axis in axes}, self.facts
        if not isinstance(factor, Op) or not factor.type.is_float:
            return False
        if walk.variables(factor) & self.varying != counters:
            return False
        for axis in axes:
            known = known.inside(axis.var, axis.range)
        loads = walk.find(factor, Load)
        is_costly = any(op.type.is_float and OPERATIONS[op.name].costly for op in walk.find(factor, Op))
        has_gradient = self.context.is_gradient and any(load.type.is_float for load in loads)
        return (
            (is_costly or has_gradient)
            and any(counters.issubset(load.indices) for load in loads)
            and all(load.buffer not in self.written and known.allows(load) for load in loads)
        )

    def _cell(self, factor: Expr, axes: tuple[For, ...]) -> Load:
        if factor not in self.cells:
            names, counters = self.context.names, {axis.var for axis in axes}
            place = next(x.indices for x in walk.find(factor, Load) if counters.issubset(x.indices))
            loops = sorted(axes, key=lambda axis: place.index(axis.var))
            cell = self.cells[factor] = cell_of("factor", factor.type, [*map(never_negative, loops)], names)
            own = names.copies(counters)
            filling = walk.substitute(walk.nested(loops, (Store(cell, factor),)), own)
            self.statements += *arrays_of([cell]), filling
            text = f"a factor is worked out for each `{loops[-1].var.name}` ahead of its products"
            self.context.notes.append(Note("reused", text, loops[-1].position))
        return self.cells[factor]
