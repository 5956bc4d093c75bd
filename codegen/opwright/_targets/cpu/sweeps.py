"""Keeps in a row the values of a costly function that one sweep works out, for the sweeps that follow.

A softmax has two sweeps with the same `exp`, and its gradient three.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import (
    Accumulate,
    Allocate,
    Block,
    Buffer,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Stmt,
    Store,
    Var,
)
from ..._ir.program import Note
from ..._ir.types import Type
from ..._transforms import Context
from ..._transforms.common import certainly_computed
from .nodes import Parallel, Unrolled

# A longer row would not stay in the second-level cache, and is worked out again.
_LONGEST = a.size(2**15)
_TURN = Var("the sweep's turn", Type.SIZE)


def keep_rows(block: Block, context: Context) -> Block:
    """Each task has its own row, which serves all its iterations."""

    def task(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Parallel) or walk.contains(stmt.body, Parallel):
            return None
        rows = _Rows(walk.varying(stmt.body), context)
        body = rows.block(stmt.body)
        return (replace(stmt, body=(*rows.made, *body)),) if rows.made else None

    return walk.transform(block, task)


def _is_sweep(stmt: Stmt) -> bool:
    is_plain = type(stmt) is For and stmt.vector and stmt.range == a.upto(stmt.range.count)
    return is_plain and all(
        isinstance(x, Definition | Accumulate | Store | If) for x in walk.statements(walk.blocks(stmt)[0])
    )


def _calls(sweep: For, parts: Iterable[Expr]) -> dict[Op, Expr]:
    """The calls among those parts of the sweep, each with a spelling that is the same in any sweep."""
    values: dict[Var, Expr] = {sweep.var: _TURN}
    for let in walk.find(sweep.body, Let):
        values[let.var] = walk.substitute(let.value, values)
    spelled = {
        x: walk.substitute(x, values)
        for x in parts
        if isinstance(x, Op) and x.type.is_float and walk.is_call(x)
    }
    own = walk.varying((sweep,))
    return {op: x for op, x in spelled.items() if walk.mentions(x, [_TURN]) and not walk.mentions(x, own)}


class _Rows:
    """`made` are the statements that make them, ahead of all that is `varying`."""

    def __init__(self, varying: set[Var], context: Context) -> None:
        self.varying, self.context = varying, context
        self.made: list[Stmt] = []

    def block(self, block: Block) -> Block:
        done: list[Stmt] = []
        while block:
            stmt, block = block[0], block[1:]
            if isinstance(stmt, For) and _is_sweep(stmt) and walk.is_invariant(stmt.range, self.varying):
                stmt, block = self._kept(stmt, block)
            elif not isinstance(stmt, Unrolled) and not (isinstance(stmt, For) and stmt.vector):
                stmt = walk.map_blocks(stmt, self.block)
            done.append(stmt)
        return tuple(done)

    def _kept(self, sweep: For, later: Block) -> tuple[For, Block]:
        names, count = self.context.names, sweep.range.count
        body: list[Stmt] = []
        for stmt in sweep.body:
            parts = (
                certainly_computed(stmt.value) if isinstance(stmt, Definition | Accumulate | Store) else []
            )
            for call, spelled in reversed(_calls(sweep, parts).items()):
                row = Load(Buffer.of(names.fresh(f"{call.name}_row"), call.type), (count,), (_TURN,))
                is_kept = a.apply("le", count, _LONGEST)
                if (new := _reading(later, sweep, spelled, a.select(is_kept, row, spelled))) != later:
                    later, value = new, names.var(f"{call.name}_value", call.type)
                    body += Let(value, call), If(is_kept, (Store(replace(row, indices=(sweep.var,)), value),))
                    stmt = walk.substitute(stmt, {call: value})
                    self.made.append(Allocate(row.buffer, a.select(is_kept, count, a.ZERO)))
                    text = f"`{call.name}` is kept for the loops after that over `{sweep.var.name}`"
                    self.context.notes.append(Note("reused", text, sweep.position))
                    break
            body.append(stmt)
        return replace(sweep, body=tuple(body)), later


def _reading(later: Block, first: For, spelled: Expr, kept: Expr) -> Block:
    """The statements, with `kept` for that call in their sweeps, until one changes its operands."""

    def changes_it(stmt: Stmt) -> bool:
        is_written = not walk.written((stmt,)).isdisjoint(walk.find(spelled, Buffer))
        return is_written or walk.mentions(spelled, walk.varying((stmt,)))

    def read(stmt: Stmt) -> Stmt:
        if not isinstance(stmt, For) or not stmt.vector:
            return (
                stmt if isinstance(stmt, Unrolled) else walk.map_blocks(stmt, lambda x: tuple(map(read, x)))
            )
        if not _is_sweep(stmt) or stmt.range != first.range:
            return stmt
        same = (call for call, other in _calls(stmt, walk.find(stmt, Op)).items() if other == spelled)
        return walk.substitute(stmt, dict.fromkeys(same, walk.substitute(kept, {_TURN: stmt.var})))

    end = next((place for place, stmt in enumerate((first, *later)) if changes_it(stmt)), len(later) + 1)
    return (*map(read, later[: end - 1]), *later[end - 1 :]) if end else later
