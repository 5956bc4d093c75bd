"""Lets a gradient leave out the work for inputs that want none, such as a frozen weight or a loss's target.

It runs on the finished schedule, so one kernel serves every choice of inputs, with the same bits in each.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby

from ..._analysis.activity import Place, effects, reached
from ..._ir import algebra as a
from ..._ir import walk
from ..._ir.nodes import Assume, Block, Buffer, Check, Field, If, Item, Journal, Stmt, Var, While
from ..._transforms import Context
from .nodes import Parallel

# Stands for all that keeps the kernel inside its arrays, and its loops finite. No buffer has this name.
_SAFETY = ""


def skip_unwanted(block: Block, context: Context) -> Block:
    outputs = [output.name for output in context.outputs]
    # A journal and an item reach memory under other names than the arrays' own.
    if not context.is_gradient or len(outputs) < 2 or walk.contains(block, Journal, Item):
        return block
    sources = _sources(block)
    needs = {goal: reached([goal], sources) for goal in (_SAFETY, *outputs)}

    def guarded(block: Block, wanted: list[str]) -> Block:
        """The block runs only if one of the `wanted` outputs is."""

        def served(stmt: Stmt) -> list[str]:
            places = effects(stmt)
            if not _is_worth_a_test(stmt) or not needs[_SAFETY].isdisjoint(places):
                return wanted
            return [output for output in wanted if not needs[output].isdisjoint(places)] or wanted

        result: list[Stmt] = []
        for users, run in groupby(block, served):
            inner = tuple(walk.map_blocks(stmt, partial(guarded, wanted=users)) for stmt in run)
            test = a.either(*(Field.of(output, "wanted") for output in users))
            result += inner if users == wanted else (If(test, inner),)
        return tuple(result)

    return guarded(block, outputs)


def _is_worth_a_test(stmt: Stmt) -> bool:
    return any(inner.writes() or inner.ranges() for inner in walk.statements((stmt,)))


def _sources(block: Block) -> dict[Place, set[Place]]:
    """For each place, those whose values go into it or decide whether it is written, in any order."""
    sources: dict[Place, set[Place]] = defaultdict(set)
    for stmt in walk.statements(block):
        targets = [*effects(stmt), *_places((stmt.defines(), stmt.binds()))]
        if walk.contains(stmt, Check, Assume, While):
            targets.append(_SAFETY)
        read = {*_places(stmt.operands()), *(x.name for x in stmt.binds() if isinstance(x, Buffer))}
        if isinstance(stmt, Parallel):  # which names its sums only to copy them
            read -= {each.buffer.name for each in stmt.sums}
        for target in targets:
            sources[target] |= read
    return sources


def _places(node: object) -> Iterator[Place]:
    yield from walk.find(node, Var)
    yield from (buffer.name for buffer in walk.find(node, Buffer))
