"""From an entry's lowered cases to its program: gradients, passes, and one kernel for like cases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from .._autodiff.entries import refuse
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Buffer, Check, Op, Produce, Stmt, Var
from .._ir.program import Case, Kernel, Note, Program, Variant, Written
from .._ir.types import Family, Type
from .._lower.cases import LoweredCase
from .._spec.model import HALF_DTYPES, Operator
from .._targets.cpu import pipeline as cpu
from .._targets.cpu.strips import needed_dense, owners, strip_mine
from .._transforms import Pass
from .._transforms.rounding import has_own_halves, revisited, round_by_planes, round_once
from .._transforms.simplify import simplified, simplify
from .flow import FIRST_PASSES, Flow, Observer

Variants = Mapping[Family, tuple[Variant, ...]]
Scheduled = Mapping[Flow, tuple[Variant, ...]]

# Beyond so many statements in all its variants, a second derivative's vectors are not worth their build time.
_MAX_SECOND_DERIVATIVE = 500
_IS_HALF = a.either(*(Op("compiled_for", (a.text(name),), Type.BOOL) for name in HALF_DTYPES))


def assemble(
    entry: Operator,
    dtypes: tuple[str, ...],
    cases: list[LoweredCase],
    target: tuple[Pass, ...],
    observe: Observer | None = None,
) -> Program:
    """Without a `target`'s passes, this goes only as far as it takes to find mistakes."""
    flows = [
        {
            family: [Flow(entry, dtypes, case, family, each, observe) for each in group]
            for family, group in case.variants.items()
        }
        for case in cases
    ]
    every = [flow for groups in flows for group in groups.values() for flow in group]
    early = cpu.EARLY_PASSES if target is cpu.PASSES else ()
    for flow in every:
        flow.derive(FIRST_PASSES if target else (simplify,), early)
    unread = _unread(entry, [flow.written.body for flow in every])
    if not target:
        return Program((), (), unread, revisits=False)
    if target is cpu.PASSES and (reason := _why_plain(entry, every)):
        target = cpu.PLAIN_PASSES
        for flow in every:
            flow.context.notes.append(Note("not vectorised", reason))
    scheduled, revisits = _scheduled(every, target, has_halves=not set(HALF_DTYPES).isdisjoint(dtypes))
    distinct: dict[object, tuple[int, Kernel]] = {}
    done = tuple(_case(case, groups, scheduled, distinct) for case, groups in zip(cases, flows, strict=True))
    kernels = tuple(kernel for _, kernel in distinct.values())
    wants_outputs = entry.is_made_up and not entry.is_private and any(flow.wants_outputs() for flow in every)
    strided = _strided(entry, kernels) if strip_mine in target else ()
    return Program(done, kernels, unread, revisits, wants_outputs, strided)


def _scheduled(flows: list[Flow], target: tuple[Pass, ...], has_halves: bool) -> tuple[Scheduled, bool]:
    """Each flow's variants, and whether a call with 16-bit tensors must be made on float32 copies."""
    # A kernel with 16-bit arrays or outputs of its own making keeps wide copies, and is not run in float32.
    bodies = [flow.written.body for flow in flows]
    rounds = any(has_own_halves(body) or walk.contains(body, Produce) for body in bodies)
    rounding = round_by_planes if strip_mine in target else round_once
    scheduled = {flow: (flow.schedule((rounding, *target) if rounds else target),) for flow in flows}
    narrow = (variant for flow, (variant,) in scheduled.items() if flow.context.family is Family.FLOAT32)
    revisits = not rounds and any(map(_revisits, narrow))
    if revisits and has_halves and target is cpu.PASSES and (rounded := _with_halves(scheduled)):
        return rounded, False
    return scheduled, revisits


def _why_plain(entry: Operator, flows: list[Flow]) -> str | None:
    if entry.is_tangent:
        return "it is for forward mode"
    second = (flow.written.body for flow in flows if len(flow.lowered.derivations) > 1)
    is_large = sum(1 for body in second for _ in walk.statements(body)) > _MAX_SECOND_DERIVATIVE
    return "it is a second derivative with many variants" if is_large else None


def _unread(entry: Operator, bodies: list[Block]) -> tuple[str, ...]:
    """The inputs of which the kernels need only the shape, as they must of any `no_need_buffer`."""
    read = {load.buffer.name for body in bodies for load in walk.loads(body)}
    for name in entry.no_need_buffer:
        if name.text in read:
            message = f"the kernel reads the elements of `{name.text}`"
            refuse(name.position, message, "take it off `no_need_buffer`")
    return tuple(arg.name for arg in entry.inputs if bodies and arg.name not in read)


def _strided(entry: Operator, kernels: tuple[Kernel, ...]) -> tuple[str, ...]:
    """The inputs that every variant reads in pieces, or through the output that starts with their values."""
    variants = [tuple(kernel.variants.values()) for kernel in kernels]
    read = {owner.name for owner in owners(variants)}
    read |= {source.text for source, _ in entry.inplace if kernels}
    free = read - needed_dense(variants) if read else read
    return tuple(arg.name for arg in entry.inputs if arg.name in free and not arg.type.is_list)


def _case(
    case: LoweredCase,
    flows: Mapping[Family, list[Flow]],
    scheduled: Scheduled,
    distinct: dict[object, tuple[int, Kernel]],
) -> Case:
    """Adds the case's kernel to the `distinct` ones unless one of them is like it."""
    variants = {
        family: tuple(x for flow in group for x in scheduled[flow]) for family, group in flows.items()
    }
    kernel = Kernel(_parameters(variants), variants, case.aliases)
    index = distinct.setdefault(_likeness(kernel), (len(distinct), kernel))[0] if variants else None
    live = walk.variables((kernel.parameters, [(output.shape, output.dtype) for output in case.outputs]))
    shapes = simplified(_once(case.shapes, set(walk.assigned(case.shapes))), live)
    written = {family: tuple(flow.written for flow in group) for family, group in flows.items()}
    source = Written(_feeding(case.shapes, tuple(written.values())), written)
    return Case(case.conditions, shapes, case.outputs, case.aliases, index, kernel.parameters, source)


def _with_halves(scheduled: Scheduled) -> Scheduled | None:
    """Gives the 16-bit types variants that round each plane, where copies of whole tensors would be slow.

    They are not, beside the arithmetic of a register tile. The window library works best on whole tensors.
    """
    notes = {note.topic for variants in scheduled.values() for variant in variants for note in variant.notes}
    if notes & {"tiled", "separated"}:
        return None
    result = dict(scheduled)
    for flow, (variant,) in scheduled.items():
        if flow.context.family is Family.FLOAT32 and _revisits(variant):
            rounded = flow.schedule((round_by_planes, *cpu.PASSES))
            if _revisits(rounded):
                return None
            pairs = (rounded, _IS_HALF), (variant, a.negate(_IS_HALF))
            result[flow] = tuple(replace(each, conditions=(test, *each.conditions)) for each, test in pairs)
    return result


def _revisits(variant: Variant) -> bool:
    return any(buffer.dtype == "element" for buffer in revisited(variant.body))


def _feeding(shapes: Block, users: object) -> Block:
    """The shape code that computes what `users` read, without its checks."""
    unchecked = walk.transform(shapes, lambda stmt: () if isinstance(stmt, Check) else None)
    return simplified(unchecked, walk.variables(users))


def _once(block: Block, changing: set[Var]) -> Block:
    """The block without the checks that it repeats."""
    kept: dict[object, Stmt] = {}
    for place, stmt in enumerate(block):
        is_steady = isinstance(stmt, Check) and not walk.mentions(stmt, changing)
        kept.setdefault(
            stmt if is_steady else place, walk.map_blocks(stmt, partial(_once, changing=changing))
        )
    return tuple(kept.values())


def _parameters(variants: Variants) -> tuple[Var | Buffer, ...]:
    """A tensor is passed once, however its elements are typed in each variant."""
    used: list[Var | Buffer] = []
    for variant in (variant for group in variants.values() for variant in group):
        used += [*walk.find(variant.conditions, Var), *walk.free(variant.body)]
    return tuple(
        dict.fromkeys(
            Buffer(item.name, "", Type.INT64) if isinstance(item, Buffer) else item for item in used
        )
    )


def _likeness(kernel: Kernel) -> object:
    """Equal for kernels that differ only in the names of their variables."""
    groups = tuple(kernel.variants.items())
    order = dict.fromkeys(
        (*(item for item in kernel.parameters if isinstance(item, Var)), *walk.find(groups, Var))
    )
    anonymous = walk.substitute(groups, {var: Var(str(place), var.type) for place, var in enumerate(order)})
    return anonymous, tuple(item if isinstance(item, Buffer) else None for item in kernel.parameters)
