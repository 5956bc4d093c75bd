"""The arrays that the iterations of a nest share only by adding to them, as with the gradient of a weight."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...._analysis.dependence import is_independent, is_only_added_to
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Allocate, Block, Buffer, Expr, Field, For, Op
from ...._ir.types import Type
from ...._transforms.scatters import without_spills


def conditions_of_arrays(block: Block) -> dict[Buffer, Expr]:
    """When each of the arrays exists that only some calls need."""
    sizes = {made.buffer: made.size for made in walk.find(block, Allocate)}
    choices = {buffer: x.args for buffer, x in sizes.items() if isinstance(x, Op) and x.name == "select"}
    return {buffer: test for buffer, (test, _, otherwise) in choices.items() if otherwise == a.ZERO}


def extent_of_sum(buffer: Buffer, nest: For, facts: Facts, conditions: Mapping[Buffer, Expr]) -> Expr | None:
    """How many elements a copy of the array needs, if the nest only adds to it."""
    has_any_order = buffer.is_exact or (buffer.type is Type.INT64 and buffer.dtype != "index")  # which wraps
    if not has_any_order or not is_only_added_to(without_spills((nest,)), buffer):
        return None
    count, *others = {a.product(use.shape) for use in walk.accesses(nest, buffer)}
    if others or not walk.is_invariant(count, walk.varying((nest,))):
        return None
    exists, fits = conditions.get(buffer, a.TRUE), a.apply("le", count, Field.of(buffer.name, "size"))
    return a.select(exists, count, a.ZERO) if facts.assuming(exists).proves(fits) else None


def apart_unless_broadcast(buffer: Buffer, loops: list[For], nest: For, facts: Facts) -> Expr:
    """When those loops share none of an input's gradient after all, because the input has the whole shape."""
    sources = (op for op in walk.find(walk.accesses(nest, buffer), Op) if op.name == "broadcast_source")
    shapes = next((op.args[:2] for op in sources), None)
    if shapes is None or not walk.is_invariant(shapes, walk.varying((nest,))):
        return a.FALSE

    def in_place(expr: Expr) -> Expr | None:
        match expr:
            case Op("broadcast_source", (own, whole, place)) if (own, whole) == shapes:
                return place
        return None

    known = replace(facts, conditions=walk.rewrite(facts.conditions, in_place))
    if not all(is_independent(loop.var, walk.rewrite((nest,), in_place), buffer, known) for loop in loops):
        return a.FALSE
    return a.apply("eq", *(a.apply("size_of", shape) for shape in shapes))
