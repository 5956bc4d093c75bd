"""Works out ahead of a nest each sum that only some of its loops change, such as the norm of a row."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from .._analysis.dependence import spans_an_array
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    For,
    If,
    Load,
    Stmt,
    Store,
    Var,
)
from .._ir.program import Note
from . import Context
from .cells import arrays_of, cell_of
from .dead_code import without_dead_code
from .totals import only_totals


def hoist_sums(block: Block, context: Context) -> Block:
    result: list[Stmt] = []
    for stmt in block:
        if isinstance(stmt, For) and walk.depth(stmt) > 2:
            nest = _Nest(stmt, context)
            (stmt,) = nest.without_sums(stmt, ())
            result += nest.tables
        result.append(walk.map_blocks(stmt, partial(hoist_sums, context=context)))
    return tuple(result)


class _Nest:
    """`tables` make an array of each such sum, with an axis for each loop that changes it."""

    def __init__(self, nest: For, context: Context) -> None:
        self.varying, self.written = walk.varying((nest,)), walk.written((nest,)) | walk.allocated((nest,))
        self.context = context
        self.tables: list[Stmt] = []

    def without_sums(self, stmt: Stmt, loops: tuple[For, ...]) -> Block:
        """`loops` are those of the nest around the statement."""
        if not isinstance(stmt, For):
            return (stmt,)
        totals = walk.changed((stmt,)) if len(loops) > 1 and only_totals(stmt) else []
        if cells := {var: cell for var in totals if (cell := self._tabulated(var, stmt, loops))}:
            rest = without_dead_code((stmt,), set(totals) - cells.keys())
            return *rest, *(Accumulate(var, "add", cell) for var, cell in cells.items())
        has_checks = any(isinstance(x, Check | Assume) for x in stmt.body)
        if has_checks or not walk.is_invariant(stmt.range, self.varying):
            return (stmt,)
        body = (new for inner in stmt.body for new in self.without_sums(inner, (*loops, stmt)))
        return (replace(stmt, body=tuple(body)),)

    def _tabulated(self, total: Var, inner: For, loops: tuple[For, ...]) -> Load | None:
        names, own = self.context.names, without_dead_code((inner,), {total})
        axes = [loop for loop in loops if walk.mentions(own, [loop.var])]
        is_repeated = any(a.as_int(loop.range.count) is None for loop in loops if loop not in axes)
        is_pure = self.written.isdisjoint(walk.find(own, Buffer)) and walk.contains(own, Load)
        others = self.varying - walk.declared(own) - {total, *(x.var for x in axes)}
        if not (is_repeated and is_pure) or walk.mentions(own, others) or not spans_an_array(axes, own):
            return None
        var, cell = names.var(total.name, total.type), cell_of(total.name, total.type, axes, names)
        made = (Declare(var, a.zero(var.type)), *walk.substitute(own, {total: var}), Store(cell, var))
        runs = a.both(*(a.runs(loop.range) for loop in loops))
        self.tables += *arrays_of([cell]), If(runs, (walk.nested(axes, made),) if axes else made)
        skipped = next(loop for loop in loops if loop not in axes)
        text = f"a sum over `{inner.var.name}` is worked out ahead of the loop over `{skipped.var.name}`"
        self.context.notes.append(Note("reused", text, inner.position))
        return cell
