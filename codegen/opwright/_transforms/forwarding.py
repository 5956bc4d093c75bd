"""Hands a value that a block has just stored straight to the loads that follow.

The C compiler does that for whole vectors alone. Part of one is stored in pieces, which a load waits for.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeAlias

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Definition, Let, Load, Set, Stmt, Store
from . import Context
from .simplify import simplified

_Plain: TypeAlias = Definition | Set | Accumulate | Store


def forward_stores(block: Block, context: Context) -> Block:
    new = _forwarded(block, context.names)
    return block if new == block else simplified(new)


def _forwarded(block: Block, names: walk.Names) -> Block:
    rest = [walk.map_blocks(stmt, lambda inner: _forwarded(inner, names)) for stmt in block]
    done: list[Stmt] = []
    while rest:
        stmt = rest.pop(0)
        if isinstance(stmt, Store) and (run := _while_it_stands(stmt.target, rest)):
            target = stmt.target
            if target in walk.loads(run):
                var = names.var(f"{target.buffer.name}_value", target.type)
                done.append(Let(var, a.add(target, stmt.value) if stmt.adds else stmt.value))
                run = tuple(replace(x, value=walk.substitute(x.value, {target: var})) for x in run)
                stmt, rest[: len(run)] = Store(target, var), run
                if _overwrites(run, target):
                    continue
        done.append(stmt)
    return tuple(done)


def _while_it_stands(element: Load, later: list[Stmt]) -> tuple[_Plain, ...]:
    """The plain statements that start with the element as it is now."""
    is_fixed = not walk.contains((element.shape, element.indices), Load)
    if not (is_fixed and element.type.is_float and element.buffer.is_exact):
        return ()
    run: list[_Plain] = []
    for stmt in later:
        if not isinstance(stmt, _Plain):
            break
        run.append(stmt)
        if element.buffer in stmt.writes() or walk.mentions(element, stmt.assigns()):
            break
    return tuple(run)


def _overwrites(run: Block, element: Load) -> bool:
    """Whether it stores in the element again before it reads any of that array."""
    is_read = any(load.buffer == element.buffer for load in walk.loads(run))
    return isinstance(last := run[-1], Store) and last.target == element and not (last.adds or is_read)
