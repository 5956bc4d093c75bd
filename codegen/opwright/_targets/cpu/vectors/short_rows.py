"""Rows of three, as points have, are added to faster one element at a time than as part of a vector."""

from __future__ import annotations

from dataclasses import replace

from ...._analysis.dependence import from_data, rows_added_to
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Block, For, If, Op, Stmt
from ...._operations import FUNCTIONS
from ...._transforms import Context

_MOST = a.size(3)


def spare_short_rows(block: Block, context: Context) -> Block:
    """A vector loop that adds to a looked-up row gets a scalar copy, unless it calls a function."""
    looked_up = from_data(block)

    def versions(loop: Stmt) -> Block | None:
        if not isinstance(loop, For) or not loop.vector or a.as_int(loop.range.count) is not None:
            return None
        if (
            not walk.mentions(rows_added_to(loop), looked_up)
            or walk.depth(loop) > 1
            or walk.changed(loop.body)
        ):
            return None
        if any(op.name in FUNCTIONS or op.name == "pow" for op in walk.find(loop, Op)):
            return None
        return (If(a.apply("le", loop.range.count, _MOST), (replace(loop, vector=False),), (loop,)),)

    return walk.transform(block, versions) if looked_up else block
