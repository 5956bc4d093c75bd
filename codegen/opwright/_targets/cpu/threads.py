"""Threading: cuts the independent loops of a nest into tiles, each of which is a task."""

from __future__ import annotations

from dataclasses import replace

from ..._analysis.dependence import conflict
from ..._analysis.facts import Facts
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Assume, Block, Check, Expr, For, If, Item, Let, Op, Range, Stmt, Store, Var
from ..._ir.program import Note
from ..._ir.types import Type
from ..._operations import OPERATIONS
from ..._transforms import Context, map_nests
from .nodes import MOST_LANES, Parallel, Tile, Unrolled

_MAX_TILED = 8
# Tasks that split an innermost loop take this many iterations at a time, so as not to share cache lines.
_INNERMOST_GRAIN = 64
# What one iteration costs, roughly in nanoseconds, and how often a loop of unknown length is taken to run.
_SCALAR_COST, _VECTOR_COST, _COSTLY_FACTOR, _GUESSED_COUNT = 0.75, 0.125, 4.0, 16.0


def parallelise(block: Block, context: Context) -> Block:
    return map_nests(block, context.facts, lambda nest, facts: (_threaded(nest, facts, context),))


def _threaded(nest: For, facts: Facts, context: Context) -> Stmt:
    """The items of a list may differ widely in size, so the threads share each one if they can."""
    if walk.contains(nest, Item):
        (inside,) = facts.within(nest)
        body = map_nests(nest.body, inside, lambda x, known: (_tiled(x, known, context),))
        if walk.contains(body, Parallel):
            return replace(nest, body=body)
    return _tiled(nest, facts, context)


def chain(stmt: Stmt) -> list[For]:
    """The loop and those inside it, while nothing but values, checks and a guard stands between them."""
    own = [stmt] if isinstance(stmt, For) else []
    if not (own or (isinstance(stmt, If) and not stmt.otherwise)) or (own and own[0].vector):
        return own
    others = [inner for inner in walk.blocks(stmt)[0] if not isinstance(inner, Let | Check | Assume)]
    return [*own, *chain(others[0])] if len(others) == 1 else own


def _tiled(nest: For, facts: Facts, context: Context) -> Stmt:
    if not walk.contains(nest, Store) and not walk.changed(nest.body):
        return nest
    varying = walk.varying((nest,))
    tiles: dict[Var, Tile] = {}
    for loop in chain(nest)[:_MAX_TILED]:
        reason = conflict(loop, (nest,), facts)
        if not walk.is_invariant(loop.range, varying):
            if tiles and loop.position == nest.position:  # one block of a loop that is threaded by blocks
                continue
            reason = "its range changes within the nest"
        if reason:
            context.notes.append(
                Note("not threaded", f"the loop over `{loop.var.name}`: {reason}", loop.position)
            )
            continue
        first, count = (context.names.var(f"{loop.var.name}_{part}") for part in ("first", "count"))
        tiles[loop.var] = Tile(first, count, a.count_of(loop.range), _grain(loop))
    if not tiles:
        return nest
    listed = ", ".join(f"`{var.name}`" for var in tiles)
    context.notes.append(Note("threaded", f"over {listed}", nest.position))

    def narrowed(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, For) or not (tile := tiles.get(stmt.var)):
            return None
        start = a.add(a.first_of(stmt.range), a.mul(tile.first, stmt.range.step))
        return (replace(stmt, range=Range(start, tile.count, stmt.range.step)),)

    return Parallel(tuple(tiles.values()), _work(nest, varying), walk.transform((nest,), narrowed))


def _grain(loop: For) -> int:
    if not walk.contains(loop.body, For):
        return _INNERMOST_GRAIN
    return (MOST_LANES if loop.vector else 1) * (loop.copies if isinstance(loop, Unrolled) else 1)


def _work(loop: For, varying: set[Var], vector: bool = False) -> Expr:
    vector = vector or loop.vector
    inner = [stmt for stmt in _unconditional(loop.body) if isinstance(stmt, For)]
    cost = _VECTOR_COST if vector else _SCALAR_COST
    if not inner and any(OPERATIONS[op.name].costly for op in walk.find(loop.body, Op)):
        cost *= _COSTLY_FACTOR
    total: Expr = a.constant(cost, Type.DOUBLE)
    for nested in inner:
        total = a.add(total, _work(nested, varying, vector))
    span = loop.range
    count = a.apply("min", span.count, span.limit) if span.limit else span.count
    known = walk.is_invariant(count, varying)
    return a.mul(a.cast(count, Type.DOUBLE) if known else a.constant(_GUESSED_COUNT, Type.DOUBLE), total)


def _unconditional(block: Block) -> list[Stmt]:
    return [
        part
        for stmt in block
        for part in (_unconditional((*stmt.then, *stmt.otherwise)) if isinstance(stmt, If) else [stmt])
    ]
