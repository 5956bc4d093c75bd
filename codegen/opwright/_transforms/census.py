"""A census of a scatter: a nest that only counts how often the scatter will come to each row."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from .._analysis.additions import Addition
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Assume, Block, Buffer, Check, Definition, For, If, Item, Let, Load, Stmt, Store
from .simplify import simplified


class _TooCostly(Exception):
    """The rows are known only by doing the work itself."""


def census(
    block: Block, additions: list[Addition], counter: Callable[[Load], Load], facts: Facts, names: walk.Names
) -> Block | None:
    """`counter` gives the count of an element's row. Both sides of a costly test add to it."""
    try:
        counting = simplified(_Census(block, additions, counter, names).block(block, is_certain=True))
    except _TooCostly:
        return None
    return counting if _is_safe(counting, facts) else None


class _Census:
    """`costly` variables are those that it cannot know."""

    def __init__(
        self, block: Block, additions: list[Addition], counter: Callable[[Load], Load], names: walk.Names
    ) -> None:
        self.counter, self.names = counter, names
        self.written, self.costly = walk.written(block) | walk.allocated(block), set(walk.assigned(block))
        self.stores = [each.store for each in additions]
        self.columns = [each.along_row for each in additions]

    def _is_cheap(self, node: object) -> bool:
        return (
            not walk.mentions(node, self.costly)
            and self.written.isdisjoint(walk.find(node, Buffer))
            and not walk.calls(node)
        )

    def block(self, block: Block, is_certain: bool) -> Block:
        """Unless it `is_certain` that the scatter runs the block too, nothing may be assumed in it."""
        result: list[Stmt] = []
        for place, stmt in enumerate(block):
            match stmt:
                case Let(var, value) if self._is_cheap(value):
                    self.costly.discard(var)
                    result.append(stmt)
                case Definition(var):
                    self.costly.add(var)
                case Check(condition, when=when) if self._is_cheap((condition, when)):
                    if not (is_certain and self._is_cheap(stmt)):
                        passes = a.either(a.negate(when), condition)
                        return *result, If(passes, self.block(block[place + 1 :], is_certain))
                    result.append(stmt)
                case Check():
                    is_certain = False
                case Assume() if is_certain and self._is_cheap(stmt):
                    result.append(stmt)
                case Item():
                    raise _TooCostly
                case _ if any(store in self.stores for store in walk.find(stmt, Store)):
                    result += self._counting(stmt, is_certain)
        return tuple(result)

    def _counting(self, stmt: Stmt, is_certain: bool) -> Block:
        match stmt:
            case Store(target) if self._is_cheap(target.indices[:-1]):
                return (Store(self.counter(target), a.ONE, adds=True),)
            case If(condition) if self._is_cheap(condition):
                return (walk.map_blocks(stmt, lambda side: self.block(side, is_certain)),)
            case If(_, then, otherwise):
                sides = (self.block(side, is_certain=False) for side in (then, otherwise))
                apart = (walk.substitute(side, self.names.copies(walk.declared(side))) for side in sides)
                return tuple(each for side in apart for each in side)
            case For(var, span, body) if self._is_cheap(span) and not walk.exit_test(stmt):
                if not any(stmt is loop for loop in self.columns):
                    return (replace(stmt, body=self.block(body, is_certain), position=None),)
                self.costly.add(var)  # one turn stands for the whole row
                once = self.block(body, is_certain)
                self.costly.remove(var)
                return (If(a.runs(span), once),)
        raise _TooCostly


def _is_safe(block: Block, facts: Facts) -> bool:
    """A test that was left out may have kept a subscript in range."""
    return all(
        all(map(known.allows, walk.find(walk.header(stmt), Load)))
        and all(_is_safe(*pair) for pair in known.blocks(stmt))
        for stmt, known in facts.through(block)
    )
