"""Gives each of the large nests that stand side by side a function of its own.

A C compiler's time grows faster than a function's length, and its registers go further in a short one.
"""

from __future__ import annotations

from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Block, Item, Journal, Produce, Rewind, Stmt
from ..._transforms import Context
from .nodes import Outlined, Parallel, Slide, Strips, VectorLoop

# The statements of a large nest, such as one with a register tile.
_LARGE = 60


def outline_nests(block: Block, context: Context) -> Block:
    has_several = sum(map(_is_large, block)) > 1

    def outlined(stmt: Stmt) -> Stmt:
        if not _is_large(stmt):
            return stmt
        if not isinstance(stmt, VectorLoop):
            stmt = walk.map_blocks(stmt, lambda body: outline_nests(body, context))
        return Outlined(a.TRUE, (stmt,)) if has_several and _can_stand_apart(stmt) else stmt

    return tuple(map(outlined, block))


def _is_large(stmt: Stmt) -> bool:
    return len(list(walk.statements((stmt,)))) >= _LARGE


def _can_stand_apart(stmt: Stmt) -> bool:
    """Whether it needs only values and arrays from the function around it."""
    is_tied = walk.contains(stmt, Parallel, Slide, Strips, Journal, Rewind, Produce, Item)
    return not is_tied and not walk.changed((stmt,))
