"""Works out ahead of a nest each sum that only some of its loops change, such as the norm of a row."""

from __future__ import annotations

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
        if walk.depth(stmt) < 3:
            result.append(stmt)
        elif isinstance(stmt, For) and (nests := _Nest(stmt, context).hoisted()):
            result += nests
        else:
            result.append(walk.map_blocks(stmt, lambda body: hoist_sums(body, context)))
    return tuple(result)


class _Nest:
    """`tables` make an array of each such sum, with an axis for each loop that changes it."""

    def __init__(self, nest: For, context: Context) -> None:
        self.loops, self.context = walk.perfect_nest(nest), context
        self.own = walk.varying((nest,)) - {loop.var for loop in self.loops}
        self.written = walk.written((nest,))
        self.tables: list[Stmt] = []

    def hoisted(self) -> Block:
        loops, body = self.loops, self.loops[-1].body
        is_box = walk.is_invariant([loop.range for loop in loops], walk.varying((loops[0],)))
        if not is_box or any(isinstance(stmt, Check | Assume) for stmt in body):
            return ()
        body = tuple(new for stmt in body for new in self._without_sums(stmt))
        runs = a.both(*(a.runs(loop.range) for loop in loops))
        return (If(runs, (*self.tables, walk.nested(loops, body))),) if self.tables else ()

    def _without_sums(self, stmt: Stmt) -> Block:
        if not isinstance(stmt, For) or not only_totals(stmt):
            return (stmt,)
        cells = {var: cell for var in walk.changed((stmt,)) if (cell := self._tabulated(var, stmt))}
        rest = without_dead_code((stmt,), set(walk.changed((stmt,))) - cells.keys()) if cells else (stmt,)
        return *rest, *(Accumulate(var, "add", cell) for var, cell in cells.items())

    def _tabulated(self, total: Var, inner: For) -> Load | None:
        names, own = self.context.names, without_dead_code((inner,), {total})
        axes = [loop for loop in self.loops if walk.mentions(own, [loop.var])]
        is_repeated = any(a.as_int(loop.range.count) is None for loop in self.loops if loop not in axes)
        is_pure = self.written.isdisjoint(walk.find(own, Buffer)) and walk.contains(own, Load)
        if not (is_repeated and is_pure) or walk.mentions(own, self.own - walk.declared(own) - {total}):
            return None
        if not spans_an_array(axes, own):
            return None
        var, cell = names.var(total.name, total.type), cell_of(total.name, total.type, axes, names)
        made = (Declare(var, a.zero(var.type)), *walk.substitute(own, {total: var}), Store(cell, var))
        self.tables += *arrays_of([cell]), *((walk.nested(axes, made),) if axes else made)
        skipped = next(loop for loop in self.loops if loop not in axes)
        text = f"a sum over `{inner.var.name}` is worked out ahead of the loop over `{skipped.var.name}`"
        self.context.notes.append(Note("reused", text, inner.position))
        return cell
