"""Takes out of a nest the indices that it looks up and their checks, so that it can be tiled."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .._analysis.dependence import only_sums
from .._analysis.facts import Facts, all_run, awaits_overflow_check
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Buffer, Check, Expr, For, If, Let, Load, Stmt, Store, Var
from .._ir.program import Note
from .._ir.types import Type
from . import Context, map_nests
from .bounds import eliminate_checks, hoist_checks
from .cells import arrays_of, cell_of, never_negative
from .dead_code import without_dead_code
from .simplify import with_values_spelled


def name_lookups(block: Block, context: Context) -> Block:
    """An index that a deep nest does not change, as in `w[kind[b], d, o]`, is read and checked first."""

    def visit(block: Block, facts: Facts, is_inner: bool) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if walk.depth(stmt) < 2 or not walk.contains(stmt, Check):
                result.append(stmt)
            elif is_inner and isinstance(stmt, For) and (free := _without_checks(stmt, known, context)):
                result += free
            else:
                inside = is_inner or isinstance(stmt, For)
                result.append(walk.with_blocks(stmt, [visit(*pair, inside) for pair in known.blocks(stmt)]))
        return tuple(result)

    new = visit(block, context.facts, False)
    return eliminate_checks(new, context) if context.accepts(new, block) else block


def _without_checks(nest: For, facts: Facts, context: Context) -> Block | None:
    """The nest after its indices and all its checks, if it is long enough to repay them."""
    if sum(a.as_int(loop.range.count) is None for loop in walk.find(nest, For)) < 2:
        return None
    varying, written = walk.varying((nest,)), walk.written((nest,)) | walk.allocated((nest,))
    runs = all_run(walk.perfect_nest(nest), varying)

    def is_fixed(element: Load) -> bool:
        is_steady = element.buffer not in written and walk.is_invariant(element.indices, varying)
        return is_steady and not awaits_overflow_check(nest) and facts.assuming(runs).allows(element)

    def is_plain_size(value: Expr) -> bool:
        return value.type is Type.SIZE and walk.is_invariant(value, walk.assigned((nest,)))

    lookups = dict.fromkeys(x for x in walk.find(nest, Load) if x.type is Type.SIZE and is_fixed(x))
    names = {element: context.names.var(element.buffer.name) for element in lookups}
    *checks, free = hoist_checks((with_values_spelled(walk.substitute(nest, names), is_plain_size),), context)
    lets = (Let(name, facts.guarded(element, runs)) for element, name in names.items())
    return None if walk.contains(free, Check) else (*lets, *checks, free)


def gather_operands(block: Block, context: Context) -> Block:
    """A matrix such as `table[ids[k], d]` is copied ahead of its product, whose gradient then scatters once.

    A forward kernel gets such a copy from `tabulate`, a strip at a time.
    """
    notes: list[Note] = []

    def gathered(nest: For, _: Facts) -> Block:
        for path in _paths(nest, walk.varying((nest,))):
            for element in walk.find(path[-1], Load) if only_sums(_unchecked(path[-1], None)) else ():
                if copied := _with_copy(element, path, context.names):
                    text = f"the rows of `{element.buffer.name}` that it looks up are copied first"
                    notes.append(Note("reused", text, nest.position))
                    return copied
        return (nest,)

    new = map_nests(block, context.facts, gathered) if context.is_gradient else block
    return without_dead_code(new, ()) if context.accepts(new, block, notes) else block


def _paths(loop: For, varying: set[Var]) -> Iterator[list[For]]:
    """The loops from this one to each innermost one, where all have fixed ranges and always run."""
    if loop.range == a.upto(loop.range.count) and walk.is_invariant(loop.range, varying):
        inner = (path for stmt in loop.body if isinstance(stmt, For) for path in _paths(stmt, varying))
        yield from ([loop, *path] for path in (inner if walk.depth(loop) > 1 else [[]]))


def _unchecked(loop: For, indices: set[Var] | None) -> For:
    """The loop with no check of those indices, or of any."""

    def dropped(stmt: Stmt) -> Block | None:
        return () if isinstance(stmt, Check) and (indices is None or walk.mentions(stmt, indices)) else None

    return replace(loop, body=walk.transform(loop.body, dropped))


def _with_copy(element: Load, path: list[For], names: walk.Names) -> Block | None:
    nest, own = path[0], [stmt for loop in path for stmt in loop.body]
    lookups = [
        x for x in own if isinstance(x, Let) and isinstance(x.value, Load) and x.var in element.indices
    ]
    indices = {let.var for let in lookups}
    steps = *lookups, *(x for x in walk.find(nest, Check) if walk.mentions(x, indices))
    axes = [walk.header(loop) for loop in path if walk.mentions((steps, element), [loop.var])]
    others = walk.varying((nest,)) - indices - {axis.var for axis in axes}
    is_matrix = len(axes) == 2 < len(path) and all(a.as_int(loop.range.count) is None for loop in path)
    changing = walk.written((nest,)) | walk.allocated((nest,))
    if not (lookups and is_matrix and element.type.is_float) or walk.mentions((steps, element), others):
        return None
    if not changing.isdisjoint(walk.find((steps, element), Buffer)) or not all(x in own for x in steps):
        return None
    column = walk.substitute(element.indices[-1], {let.var: let.value for let in lookups})
    axes.sort(key=lambda axis: walk.mentions(column, [axis.var]))
    cell = cell_of(element.buffer.name, element.type, [*map(never_negative, axes)], names)
    filling = walk.nested(axes, (*steps, Store(cell, element)))
    runs = all_run(path, ())
    made = If(runs, (walk.substitute(filling, names.copies(walk.declared((filling,)))),))
    return *arrays_of([cell]), made, _unchecked(walk.substitute(nest, {element: cell}), indices)
