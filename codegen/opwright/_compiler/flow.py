"""A variant's way from lowering on: the first passes, differentiation, and the target's passes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from .._autodiff.entries import refuse
from .._autodiff.gradient import differentiate, would_read_outputs
from .._autodiff.tangent import push_forward
from .._ir import walk
from .._ir.nodes import Assume, Block, Buffer, Check, Fault, Function, Var
from .._ir.program import Note, Variant
from .._ir.types import Family
from .._lower.cases import Lowered, LoweredCase
from .._spec.model import Operator
from .._targets import Unsupported
from .._transforms import Context, Pass, run_passes
from .._transforms.borders import find_clamps
from .._transforms.bounds import eliminate_checks, hoist_checks
from .._transforms.counters import close_counters, count_turns
from .._transforms.dead_code import without_dead_code
from .._transforms.in_place import read_in_place
from .._transforms.ranges import bound_exits, find_windows, unclamp_slices
from .._transforms.simplify import simplify

# Is shown a variant of a case's kernel after each pass, under the pass's name.
Observer = Callable[[LoweredCase, Family, Lowered, str, Function], None]

# What runs on a body as it was written, before its gradient is derived and a target's passes take over.
FIRST_PASSES: tuple[Pass, ...] = (
    count_turns,
    close_counters,
    unclamp_slices,
    find_clamps,
    find_windows,
    eliminate_checks,
    hoist_checks,
    simplify,
    eliminate_checks,
    simplify,
    read_in_place,
    bound_exits,
)


class Flow:
    """`written` is the variant as it stands before the target's passes."""

    def __init__(
        self,
        entry: Operator,
        dtypes: tuple[str, ...],
        case: LoweredCase,
        family: Family,
        lowered: Lowered,
        observe: Observer | None,
    ) -> None:
        self.entry, self.lowered = entry, lowered
        self.written = Variant(lowered.conditions, lowered.body, lowered.aliases)
        observer = observe and partial(observe, case, family, lowered)
        self.context = Context(
            self._names(lowered.body),
            family,
            lowered.given,
            lowered.outputs,
            bool(lowered.derivations) and not lowered.derivations[-1].is_forward,
            observer,
            lowered.in_place,
            tuple(x for x in dtypes if x in family.value),
        )

    def _names(self, body: Block) -> walk.Names:
        lowered = self.lowered
        return walk.Names.around((body, lowered.derivations, lowered.outputs, lowered.given))

    def derive(self, passes: tuple[Pass, ...], early: tuple[Pass, ...]) -> None:
        """The `early` passes are a target's own."""
        entry, context = self.entry, self.context
        plain = run_passes(passes, context.finished("lower", self.lowered.body), context)
        context.names = self._names(plain)
        self._forward = body = run_passes(early, plain, context)
        for derivation in self.lowered.derivations:
            if derivation.is_forward:
                body = context.finished("push_forward", push_forward(body, derivation, context))
            else:
                body = differentiate(body, derivation, context, entry.position)
                body = context.finished("differentiate", body)
        for needed in walk.free(body):
            if isinstance(needed, Buffer) and needed.name not in entry.tensor_names:
                refuse(
                    entry.position, f"the gradient needs `{needed.name}`, which is not among the entry's args"
                )
        self._derived, written = body, body if self.lowered.derivations else plain
        self.written = replace(self.written, body=_without_assumptions(written))

    def wants_outputs(self) -> bool:
        """Whether it is a gradient that would have less to do if it were given the forward call's outputs."""
        derivations = self.lowered.derivations
        return len(derivations) == 1 and would_read_outputs(self._forward, derivations[0], self.context)

    def schedule(self, passes: tuple[Pass, ...]) -> Variant:
        context = replace(
            self.context,
            notes=list(self.context.notes),
            names=walk.Names.around((self._derived, self.written, self.context.outputs, self.context.given)),
        )
        try:
            body = run_passes(passes, self._derived, context)
        except Unsupported as reason:
            refuse(self.entry.position, str(reason))
        notes = dict.fromkeys((*context.notes, *_remaining_checks(body, None)))
        return replace(self.written, body=_without_assumptions(body), notes=tuple(notes))


def _without_assumptions(block: Block) -> Block:
    """Only the analyses need them."""
    if not walk.contains(block, Assume):
        return block
    return without_dead_code(walk.transform(block, lambda stmt: () if isinstance(stmt, Assume) else None), ())


def _remaining_checks(block: Block, loop: Var | None) -> list[Note]:
    notes = []
    for stmt in block:
        if isinstance(stmt, Check) and stmt.fault is Fault.INDEX:
            what = "".join(part for part in stmt.message if isinstance(part, str)).partition(" for ")[2]
            where = f"in the loop over `{loop.name}`" if loop else "once, before the loops"
            notes.append(
                Note(
                    "checked",
                    f"{what.partition(',')[0].rstrip(' =') or 'a subscript'}: {where}",
                    stmt.position,
                )
            )
        counters = [loop, *(var for var, _ in stmt.ranges() if isinstance(var, Var))]
        for inner in walk.blocks(stmt):
            notes += _remaining_checks(inner, getattr(stmt, "var", counters[-1]))
    return notes
