"""Cache blocks: a task takes its tile in strips, so that the tables which it makes stay in the cache."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Allocate, Assume, Block, Expr, For, Let, Stmt
from ..._ir.parser import formula
from ..._transforms import Context
from .nodes import Parallel

# The elements of a strip's table: a part of any second-level cache.
_TABLE = a.size(2**14)


def block_tables(block: Block, context: Context) -> Block:
    return walk.transform(block, lambda x: _in_strips(x, context.names) if isinstance(x, Parallel) else None)


def _in_strips(tasks: Parallel, names: walk.Names) -> tuple[Stmt] | None:
    """Any cut of a tile is as good as the threads' own, if like theirs it leaves no part below a grain."""
    sizes = [made.size for made in walk.find(tasks.body, Allocate)]
    for tile in tasks.tiles:
        rows = [
            walk.substitute(size, {tile.count: a.ONE}) for size in sizes if walk.mentions(size, [tile.count])
        ]
        rows = [
            row
            for row in dict.fromkeys(rows)
            if row != a.ONE and walk.is_invariant(row, walk.varying(tasks.body))
        ]
        if not rows:
            continue
        row = reduce(a.add, rows)
        name = tile.count.name.removesuffix("_count")
        strip, width = names.var(f"{name}_strip"), names.var(f"{name}_width")
        part = replace(tile, first=names.var(tile.first.name), count=names.var(tile.count.name))
        terms: dict[str, Expr] = {"first": tile.first, "count": tile.count, "strip": strip, "width": width}
        terms |= {"grain": a.size(tile.grain), "rest": formula("count - strip * width", **terms)}
        body = (
            Let(part.first, formula("first + strip * width", **terms)),
            Let(part.count, formula("rest if rest < width + grain else width", **terms)),
            *(Assume(*pair) for pair in part.ranges()),
            *walk.substitute(tasks.body, {tile.first: part.first, tile.count: part.count}),
        )
        widest = formula("max(table // max(row, 1) // grain, 1) * grain", table=_TABLE, row=row, **terms)
        strips = For(strip, a.upto(formula("max(count - grain, 0) // width + 1", **terms)), body)
        return (replace(tasks, body=(Let(width, widest), strips)),)
    return None
