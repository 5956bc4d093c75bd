"""A 16-bit output is rounded once, when the kernel is done with it."""

from __future__ import annotations

from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, Field
from .._ir.types import Type
from .._spec.model import HALF_DTYPES
from . import Context
from .local_arrays import Array


def revisited(body: Block) -> set[Buffer]:
    """The arrays that the kernel writes, and also reads or adds to."""
    again = {load.buffer for load in walk.loads(body)}
    again |= {buffer for stmt in walk.statements(body) if stmt.adds for buffer in stmt.writes()}
    return again & walk.written(body)


def has_own_halves(body: Block) -> bool:
    """Whether an array has a 16-bit type whatever the element type, so that widening a call would miss it."""
    return any(buffer.dtype in HALF_DTYPES for buffer in walk.find(body, Buffer))


def round_once(body: Block, context: Context) -> Block:
    """Works on a wider copy of each output that is revisited and may have 16 bits."""
    for output in _rounded(body, context):
        body = output.local(body, {})
    return body


def round_by_planes(body: Block, context: Context) -> Block:
    """The same, with a copy of no more than an iteration of the outer loops works on."""
    for output in _rounded(body, context):
        body = output.contracted(body, context.facts, {})
    return body


def _rounded(body: Block, context: Context) -> list[Array]:
    return [
        Array(Allocate(output, Field.of(output.name, "size")), context.names, is_output=True, is_exact=True)
        for output in context.outputs
        if output.type is Type.FLOAT32 and output.dtype != "float32" and output in revisited(body)
    ]
