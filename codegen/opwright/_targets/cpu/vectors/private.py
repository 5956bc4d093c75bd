"""The scratch arrays of a vector loop, of which each lane has a copy."""

from __future__ import annotations

from dataclasses import replace

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    LANE,
    Accumulate,
    Allocate,
    Assume,
    Block,
    Declare,
    Expr,
    For,
    Let,
    Load,
    Op,
    Stmt,
    Var,
)
from ...._ir.types import Type
from ..nodes import Most, lane_count
from .varying import Varying


def tapes(loop: For) -> list[Allocate]:
    """Those that have an element for each turn that an inner loop has taken, however many that is."""
    counts = {x.var for x in walk.find(loop.body, Let) if _is_count(x.value, loop.body)}
    made = (x for x in walk.find(loop.body, Allocate) if x.size in counts)
    return [x for x in made if all(use.shape == (x.size,) for use in walk.accesses(loop, x.buffer))]


def _is_count(size: Expr, body: Block) -> bool:
    """Whether it only goes up by one from zero. No call lasts until that overflows, times the lanes."""
    match size:
        case Op("max", (Var(type=Type.SIZE) as turns, a.ZERO)):
            steps = {x for x in walk.statements(body) if turns in (*x.defines(), *x.assigns())}
            return steps == {Declare(turns, a.ZERO), Accumulate(turns, "add", a.ONE)}
    return False


def with_private_arrays(loop: For, names: walk.Names) -> For:
    """Each gets a last axis for the lanes. A tape is as long as the longest lane's."""
    lanes = Varying(loop)
    rooms = {x.buffer: names.var("room") for x in tapes(loop) if lanes.varies(x.size)}

    def own(expr: Expr) -> Expr | None:
        if not isinstance(expr, Load) or expr.buffer not in lanes.private:
            return None
        shape = (rooms[expr.buffer],) if expr.buffer in rooms else expr.shape
        return Load(expr.buffer, (*shape, lane_count(lanes.bits)), (*walk.rewrite(expr.indices, own), LANE))

    def made(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, Allocate) or not (room := rooms.get(stmt.buffer)):
            return None
        return Most(room, stmt.size), Assume(stmt.size, a.upto(a.add(room, a.ONE))), replace(stmt, size=room)

    return replace(loop, body=walk.transform(walk.rewrite(loop.body, own), made)) if lanes.private else loop
