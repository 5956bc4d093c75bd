"""The passes that any target wants, and the way that a list of passes is run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from .._analysis.facts import Facts
from .._analysis.verify import InvalidIR, is_valid, verify
from .._ir import walk
from .._ir.nodes import Block, Buffer, Expr, For, Function, If, Stmt
from .._ir.program import Note
from .._ir.types import Family

Observer: TypeAlias = Callable[[str, Function], None]


@dataclass
class Context:
    """What a pass knows beside the statements.

    `given` holds on entry to the kernel. `outputs` start as zeros. A kernel that `is_gradient` was derived.
    `observe` is shown the kernel after each pass, under the pass's name. `in_place` pairs inputs with the
    outputs that start with their values. `dtypes` are the family's members that the entry takes.
    """

    names: walk.Names
    family: Family = Family.FLOAT32
    given: tuple[Expr, ...] = ()
    outputs: tuple[Buffer, ...] = ()
    is_gradient: bool = False
    observe: Observer | None = None
    in_place: tuple[tuple[Buffer, Buffer], ...] = ()
    dtypes: tuple[str, ...] = ()
    notes: list[Note] = field(default_factory=list)

    @cached_property
    def facts(self) -> Facts:
        return Facts.of(self.given)

    def finished(self, name: str, body: Block, is_new: bool = True) -> Block:
        """With OPWRIGHT_VERIFY set, as it is in the tests, this runs the verifier."""
        function = Function(body, self.given)
        if self.observe:
            self.observe(name, function)
        if is_new and os.environ.get("OPWRIGHT_VERIFY"):
            try:
                verify(function)
            except InvalidIR as fault:
                raise InvalidIR(f"after {name}, {fault}") from None
        return body

    def accepts(self, new: Block, old: Block, notes: Iterable[Note] = ()) -> bool:
        """Whether a pass that may lose a fact has made a change that verifies. Its notes then count."""
        is_accepted = new != old and is_valid(new, self.given)
        self.notes += notes if is_accepted else ()
        return is_accepted


Pass: TypeAlias = Callable[[Block, Context], Block]


def run_passes(passes: Iterable[Pass], body: Block, context: Context) -> Block:
    for each in passes:
        new = each(body, context)
        body = context.finished(each.__name__, new, is_new=new != body)
    return body


def map_nests(block: Block, facts: Facts, change: Callable[[For, Facts], Block]) -> Block:
    """Replaces each loop that stands in no other, given what is known before it."""
    result: list[Stmt] = []
    for stmt, known in facts.through(block):
        if isinstance(stmt, If):
            stmt = known.map_blocks(stmt, lambda side, inside: map_nests(side, inside, change))
        result += change(stmt, known) if isinstance(stmt, For) else (stmt,)
    return tuple(result)
