"""A variable that only hands a value to the next turn, as `previous = x[t]` does, is worked out there.

The turns then wait for nothing, and a gradient needs no tape.
"""

from __future__ import annotations

from dataclasses import replace

from .._analysis.dependence import only_fold
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Declare, Expr, For, If, Let, Load, Set, Stmt, Var
from . import Context
from .simplify import simplified


def undo_delays(block: Block, context: Context) -> Block:
    def change(stmt: Stmt) -> Block | None:
        return _without_delays(stmt, context.names) if isinstance(stmt, For) else None

    new = walk.transform(block, change)
    return simplified(new) if context.accepts(new, block) else block


def _without_delays(loop: For, names: walk.Names) -> Block | None:
    """Nothing is gained unless the loop then carries no variable but its totals."""
    span, after = loop.range, list[Stmt]()
    carried = [var for var in walk.changed((loop,)) if not only_fold(var, loop.body)]
    if not carried or span.limit or not walk.is_invariant(span, walk.varying((loop,))):
        return None
    while carried:
        found = next(((var, value) for var in carried if (value := _handed_on(var, loop))), None)
        if found is None:
            return None
        var, value = found
        carried.remove(var)
        before = walk.substitute(value, {loop.var: a.sub(loop.var, span.step)})
        own, is_first = names.var(var.name, var.type), a.apply("eq", loop.var, span.start)
        body = Declare(own, a.select(is_first, var, before)), *walk.substitute(loop.body, {var: own})
        loop = replace(loop, body=simplified(body, walk.changed((loop,))))
        after.insert(0, Set(var, walk.substitute(value, {loop.var: a.last_of(span)})))
    return loop, If(a.runs(span), tuple(after))


def _handed_on(var: Var, loop: For) -> Expr | None:
    """What each turn leaves in the variable, if that is a formula of the turn and of arrays that stay."""
    values: dict[Var, Expr] = {}
    for stmt in loop.body:
        if isinstance(stmt, Let):
            values[stmt.var] = walk.substitute(stmt.value, values)
    match [stmt for stmt in loop.body if var in walk.assigned((stmt,))]:
        case [Set(_, value)]:
            value = walk.substitute(value, values)
            is_steady = walk.written((loop,)).isdisjoint(load.buffer for load in walk.find(value, Load))
            if is_steady and not walk.mentions(value, walk.varying(loop.body)):
                return value
    return None
