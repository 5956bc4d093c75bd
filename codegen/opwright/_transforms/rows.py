"""Keeps a row of sums in a scratch array while a recurrence runs, as `promote_sums` keeps one in a variable.

It is the loops around a recurrence that are vectorised, and the lanes' copies of the row lie side by side.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from .._analysis.dependence import covers, is_only_added_to, shared_writes
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, For, Load, Stmt, Store
from . import Context


def promote_rows(block: Block, context: Context) -> Block:
    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            after: list[Stmt] = []
            for element in _rows(stmt, known) if isinstance(stmt, For) and walk.allocated(block) else ():
                length, (column,) = element.shape[-1], walk.variables(element.indices[-1])
                row = Buffer.of(context.names.fresh(f"{element.buffer.name}_own"), element.type)
                result.append(Allocate(row, length))
                after.append(For(column, a.upto(length), (Store(element, _in_row(row, element), adds=True),)))
                (stmt,) = walk.redirect((stmt,), element.buffer, partial(_in_row, row))
            result += known.map_blocks(stmt, visit) if walk.depth(stmt) > 1 else stmt, *after
        return tuple(result)

    return visit(block, context.facts) if context.is_gradient else block


def _rows(loop: For, facts: Facts) -> Iterator[Load]:
    """An element of each row that every turn adds to, and that exists even if there is none."""
    written = shared_writes((loop,))
    if not any(load.buffer in written for load in walk.loads((loop,))):
        return
    for buffer in written:
        element, *others = dict.fromkeys(walk.accesses(loop, buffer))
        columns = [x for x in walk.find(loop.body, For) if element.indices[-1:] == (x.var,)]
        if others or len(element.indices) < 2 or not columns or not is_only_added_to((loop,), buffer):
            continue
        is_fixed = walk.is_invariant((element.shape, element.indices[:-1]), walk.varying((loop,)))
        if (
            is_fixed
            and covers(columns[0].range, element.shape[-1])
            and facts.inside(columns[0].var, columns[0].range).allows(element)
        ):
            yield element


def _in_row(row: Buffer, element: Load) -> Load:
    return Load(row, element.shape[-1:], element.indices[-1:])
