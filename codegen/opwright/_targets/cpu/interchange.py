"""Loop interchange: a nest that walks down the columns of its arrays comes to walk along their rows.

It takes a strip of columns at a time. What each column carries from row to row is then an array.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import TypeGuard

from ..._analysis.dependence import conflict, is_sweep
from ..._analysis.facts import Facts
from ..._analysis.lengths import bound_on
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Buffer,
    Definition,
    Expr,
    For,
    If,
    Load,
    Range,
    Set,
    Stmt,
    Store,
    Var,
)
from ..._ir.parser import formula
from ..._ir.program import Note
from ..._ir.types import Type
from ..._transforms import Context, map_nests
from ..._transforms.hoisting import looked_up_first
from .nodes import Tasks

# The columns of a strip. Fewer columns, or fewer rows, are better taken a vector of columns at a time.
_STRIP, _FEW_COLUMNS, _FEW_ROWS = a.size(512), a.size(64), a.size(16)


def interchange(block: Block, context: Context) -> Block:
    return map_nests(block, context.facts, lambda nest, facts: _versions(nest, facts, context))


def _versions(nest: For, facts: Facts, context: Context) -> Block:
    """What all the columns look up alike, such as the number of rows, is first taken out of their loop."""
    (tidy,) = walk.transform(
        (nest,), lambda x: looked_up_first(x) if _has_rows(x) and x.var != nest.var else None
    )
    assert isinstance(tidy, For)
    known = walk.variables(tidy) - walk.varying((tidy,))
    for loop in walk.find(tidy, For) if is_sweep(nest) else ():
        rows = _rows(loop)
        if not rows or not walk.is_invariant(loop.range, walk.varying((tidy,))):
            continue
        if not walk.is_invariant(tuple(row.range for row in rows), walk.varying((loop,))):
            continue
        is_free = not conflict(loop, (loop,), Facts()) or not conflict(loop, (tidy,), facts)
        if not is_free or not (strips := _Strips(loop, context.names).loop()):
            continue
        text = (
            f"the loop over `{loop.var.name}` runs inside that over `{rows[0].var.name}`, where both are long"
        )
        context.notes.append(Note("reordered", text, loop.position))
        is_long = a.both(
            a.apply("le", _FEW_COLUMNS, loop.range.count), a.apply("le", _FEW_ROWS, _height(loop, known))
        )
        return (If(is_long, _replaced(tidy, loop, strips), (nest,)),)
    return (nest,)


def _has_rows(stmt: Stmt) -> TypeGuard[For]:
    return isinstance(stmt, For) and bool(_rows(stmt))


def _replaced(nest: For, old: For, new: For) -> Block:
    return walk.transform((nest,), lambda stmt: (new,) if stmt is old else None)


def _rows(loop: For) -> list[For]:
    """The loops inside it, if they all go down columns that it picks."""
    rows, elements = walk.find(loop.body, For), walk.find(loop.body, Load)
    moving = [x for x in elements if walk.mentions(x.indices, [row.var for row in rows])]
    is_column = [x.indices[-1] == loop.var for x in moving if walk.mentions(x, [loop.var])]
    is_plain = not any(each.range.limit or walk.exit_test(each) for each in (loop, *rows))
    is_fixed = any(a.as_int(each.range.count) is not None for each in (loop, *rows))
    return (
        rows
        if is_column
        and all(is_column)
        and is_plain
        and not is_fixed
        and loop.range == a.upto(loop.range.count)
        else []
    )


def _height(loop: For, known: set[Var]) -> Expr:
    """About how many rows it has, in terms of the `known` variables."""
    inner = next((stmt for stmt in loop.body if isinstance(stmt, For)), None)
    return a.mul(bound_on(inner.range.count, known) or _FEW_ROWS, _height(inner, known)) if inner else a.ONE


class _Strips:
    def __init__(self, loop: For, names: walk.Names) -> None:
        self.columns = replace(loop, body=walk.transform(loop.body, _guard_inside))
        self.names, self.strip = names, names.var(f"{loop.var.name}_strip")
        terms: dict[str, Expr] = {"strip": self.strip, "width": _STRIP, "count": loop.range.count}
        self.span = Range(
            formula("strip * width", **terms), formula("min(width, count - strip * width)", **terms), a.ONE
        )
        self.strips = a.upto(formula("(count - 1) // width + 1", **terms))

    def loop(self) -> For | None:
        """None if one part of the body needs more of another than its floats."""
        parts = list(self._parts(self.columns.body))
        uses = [walk.variables(part) for part in parts]
        shared = [
            x
            for x in walk.declared(self.columns.body)
            if x not in self._counters and sum(x in each for each in uses) > 1
        ]
        is_plain = all(
            isinstance(stmt, Definition | Set | Accumulate | Store | If | Assume)
            for part in parts
            for stmt in walk.statements(part)
        )
        if not is_plain or not all(var.type.is_float or var.type is Type.INT64 for var in shared):
            return None
        place = self.columns.var
        arrays = {
            var: Buffer.of(self.names.fresh(f"{var.name}_columns"), var.type)
            for var in sorted(shared, key=lambda var: var.name)
        }
        cells = {var: Load(array, (_STRIP,), (place,)) for var, array in arrays.items()}
        body = self._distributed(
            _in_memory(walk.substitute(self.columns.body, {place: a.add(self.span.start, place)}), cells)
        )
        return Tasks(
            self.strip,
            self.strips,
            (*(Allocate(x, _STRIP) for x in arrays.values()), *body),
            self.columns.position,
        )

    @property
    def _counters(self) -> set[Var]:
        return {loop.var for loop in walk.find(self.columns, For)}

    def _parts(self, block: Block) -> Iterator[Block]:
        """The runs of statements between the loops."""
        for is_loop, run in groupby(block, key=lambda stmt: isinstance(stmt, For)):
            if is_loop:
                yield from (part for loop in run for body in walk.blocks(loop) for part in self._parts(body))
            else:
                yield tuple(run)

    def _distributed(self, block: Block) -> Block:
        result: list[Stmt] = []
        for is_loop, run in groupby(block, key=lambda stmt: isinstance(stmt, For)):
            if is_loop:
                result += (walk.map_blocks(loop, self._distributed) for loop in run)
            else:
                result.append(replace(self.columns, range=a.upto(self.span.count), body=tuple(run)))
        return tuple(result)


def _guard_inside(stmt: Stmt) -> Block | None:
    """A test around a loop, which each column makes for itself, moves into the loop."""
    match stmt:
        case If(test, (For() as loop,), ()) if walk.is_invariant(test, walk.changed((loop,))):
            return (replace(loop, body=walk.transform((If(test, loop.body),), _guard_inside)),)
    return None


def _in_memory(block: Block, cells: dict[Var, Load]) -> Block:
    def stored(stmt: Stmt) -> Block | None:
        match stmt:
            case Definition(var, value) | Set(var, value) if var in cells:
                return (Store(cells[var], value),)
            case Accumulate(var, "add", value) if var in cells:
                return (Store(cells[var], value, adds=True),)
            case Accumulate() if not cells.keys().isdisjoint(stmt.assigns()):
                return walk.transform(a.assignments(stmt), stored)
        return None

    return walk.substitute(walk.transform(block, stored), cells)
