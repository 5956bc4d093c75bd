"""Reverse-mode differentiation of a kernel: the steps, in order."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from .._analysis.activity import Place
from .._analysis.facts import Facts
from .._analysis.verify import is_valid
from .._ir import walk
from .._ir.nodes import (
    Block,
    Buffer,
    For,
    Journal,
    Set,
    Var,
    While,
)
from .._spec.diagnostics import Diagnostic, Position, SpecError
from .._transforms import Context
from . import memory, prepare, saved
from .checkpoints import with_checkpoints
from .contraction import contract
from .derivation import Derivation, Result
from .drafts import with_draft
from .notes import what_is_kept
from .offsets import without_offsets
from .pruning import pruned
from .reverse import Reversal
from .searches import Rewriting, search_in
from .tapes import Keep, Tapes
from .weighted_sums import with_weighted_sums
from .winners import Winners


def differentiate(forward: Block, derivation: Derivation, context: Context, origin: Position) -> Block:
    _refuse_journal(forward, origin)
    names = walk.Names.around((forward, derivation, context.given))
    forward = with_weighted_sums(without_offsets(forward), context.given, names)
    forward = _prepared(forward, derivation, context, names)
    gradient, tapes = _taped(forward, derivation, context.facts, names.copy())
    if derivation.is_last and (scans := tapes.long_scans(gradient, forward)):
        forward, stretches = with_checkpoints(forward, scans, names)
        gradient, tapes = _taped(forward, derivation, context.facts, names, stretches)
    if derivation.is_last:
        context.notes += what_is_kept(gradient, derivation, tapes.subjects)
    return tapes.secured(gradient)


def _taped(
    forward: Block, derivation: Derivation, facts: Facts, names: walk.Names, stretches: Collection[Var] = ()
) -> tuple[Block, Tapes]:
    """A first reversal, without tapes for elements or for results, shows what the second must keep."""
    active = derivation.active_in(forward)
    first, second = Tapes(names.copy(), active, stretches), Tapes(names, active, stretches)
    gradient = _reversed(forward, derivation, first, facts)
    marked, journaled = second.keep_elements(forward, walk.allocated(gradient), facts)
    sweeps = (loop for loop in walk.find(gradient, For) if loop.replayed)
    if marked == forward and not journaled and not any(walk.contains(x.body, For, While) for x in sweeps):
        return gradient, first
    needed: set[Var | Buffer] = {*walk.variables(gradient), *walk.allocated(gradient)}
    return _reversed(marked, derivation, second, facts, journaled, needed), second


def would_read_outputs(forward: Block, derivation: Derivation, context: Context) -> bool:
    """Whether the gradient would gain by the forward call's outputs, if it were given them."""
    results = tuple(
        replace(x, saved=replace(x.buffer, name=f"{x.buffer.name}_saved")) for x in derivation.results
    )
    derivation, outputs = replace(derivation, results=results), {x.saved for x in results}
    names = walk.Names.around((forward, derivation, context.given))
    forward = _Preparation(derivation, context.facts, names, drops_tests=True).run(forward)
    if outputs.isdisjoint(walk.find(forward, Buffer)):
        return False
    tapes = Tapes(names, derivation.active_in(forward))
    gradient = _reversed(forward, derivation, tapes, context.facts)
    return not outputs.isdisjoint(walk.find(gradient, Buffer))


def _refuse_journal(forward: Block, origin: Position) -> None:
    if walk.contains(forward, Journal):
        loop = next(loop for loop in walk.find(forward, For) if walk.contains(loop, Journal))
        message = "this loop overwrites values that its gradient needs, so it has no second derivative"
        fix = "use a scratch array, or a loop whose length is known ahead"
        raise SpecError([Diagnostic(loop.position or origin, "gradient", message, fix=fix)])


def _prepared(forward: Block, derivation: Derivation, context: Context, names: walk.Names) -> Block:
    """An output may hold anything, and a test that a winner skips may have kept a subscript in range.

    So a form that rests on either is taken only if the verifier can still prove every access.
    """
    unsaved = replace(derivation, results=tuple(replace(x, saved=None) for x in derivation.results))
    for attempt in dict.fromkeys((derivation, unsaved)):
        preparation = _Preparation(attempt, context.facts, names, drops_tests=True)
        prepared = preparation.run(forward)
        if (attempt == unsaved and not preparation.has_dropped) or _is_safe(prepared, context):
            return prepared
    return _Preparation(unsaved, context.facts, names, drops_tests=False).run(forward)


def _is_safe(block: Block, context: Context) -> bool:
    read = walk.transform(block, lambda stmt: (Set(stmt.var, stmt.slot),) if isinstance(stmt, Keep) else None)
    return is_valid(read, context.given)


class _Preparation:
    """Rewrites the forward kernel into one that computes the same, and whose reversal is cheap."""

    def __init__(self, derivation: Derivation, facts: Facts, names: walk.Names, drops_tests: bool) -> None:
        self.derivation, self.facts, self.names = derivation, facts, names
        self.drops_tests, self.has_dropped = drops_tests, False
        self.results: dict[Buffer, Result] = {}

    def run(self, block: Block) -> Block:
        derivation, names = self.derivation, self.names
        block = prepare.with_results(block, derivation.results)
        for result in derivation.results:
            block = saved.with_outputs_read(block, result, names)
            block = with_draft(block, result.buffer, self.facts, names)
        block = contract(block, [result.buffer for result in derivation.results], self.facts, names)
        self.results = {
            x.buffer: x for x in derivation.results if x.saved and memory.is_written_once(block, x.buffer)
        }
        block = self._with_winners(block, self.facts, derivation.active_in(block))
        block = prepare.with_plain_updates(block, derivation.active_in(block), names)
        return prepare.with_steady_ranges(block, names)

    def _with_winners(self, block: Block, facts: Facts, active: Collection[Place]) -> Block:
        """The outermost search is taken first, and then those in its winners."""
        place = 0
        while place < len(block):
            before, stmt, after = block[:place], block[place], block[place + 1 :]
            search = search_in(stmt, before, active)
            if search and (search.is_whole or self.drops_tests):
                self.has_dropped |= not search.is_whole
                rewriting = Rewriting(search, self.names, self.derivation.is_last)
                *_, (_, known) = facts.through((*before, stmt))
                read = (
                    Winners(rewriting, before, after, self.results, known).block() if self.results else None
                )
                if read is None:
                    first, nest = rewriting.searching(before)
                    read = *first, *rewriting.starts(), *nest, *rewriting.winners(before), *after
                block = read
            place = len(block) - len(after)
        return facts.map_inner(block, For, partial(self._with_winners, active=active))


def _reversed(
    forward: Block,
    derivation: Derivation,
    tapes: Tapes,
    facts: Facts,
    journaled: Collection[Buffer] = (),
    needed: Collection[Var | Buffer] = (),
) -> Block:
    gradient = Reversal(forward, derivation, tapes, journaled, needed).run(facts)
    return pruned(gradient, walk.allocated(forward).union(tapes.subjects))
