"""Makes each array that is read or overwritten local to the loop whose iterations each have a part of it.

Its gradient and its tapes are then those of one iteration too. An output that the kernel reads or overwrites
first becomes a scratch array, which is copied out once, so that a seed is only ever read.
"""

from __future__ import annotations

from collections.abc import Collection

from .._analysis.facts import Facts
from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, Sort
from .._transforms.local_arrays import Array
from . import memory


def contract(block: Block, outputs: Collection[Buffer], facts: Facts, names: walk.Names) -> Block:
    """The outputs are allocated in the block, as scratch arrays are."""
    sorted_ = {buffer for stmt in walk.find(block, Sort) for buffer in (stmt.order, stmt.keys)}
    for made in [stmt for stmt in block if isinstance(stmt, Allocate) and stmt.buffer not in sorted_]:
        buffer, is_output = made.buffer, made.buffer in outputs
        if memory.is_read(block, buffer) or memory.is_overwritten(block, buffer):
            block = Array(made, names, is_output=is_output, is_exact=buffer.is_exact).contracted(
                block, facts, {}
            )
    return facts.map_inner(block, Allocate, lambda inner, known: contract(inner, (), known, names))
