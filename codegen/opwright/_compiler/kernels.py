"""From an entry's lowered cases to its program: gradients, passes, and one kernel for cases that are alike."""

from __future__ import annotations

from collections.abc import Mapping

from .._spec.model import Operator
from .gradient.entries import refuse
from .gradient.reverse import differentiate
from .ir import walk
from .ir.nodes import Block, Buffer, Kind, Slide, Store, Var
from .lower.cases import Lowered, LoweredCase
from .lower.values import field
from .passes.bounds import check_less
from .passes.cleanup import tidy
from .passes.pipeline import schedule
from .program import Case, Family, Kernel, Program, Variant


def assemble(entry: Operator, cases: list[LoweredCase]) -> Program:
    sizes = {item.name: field(item.name, "size") for item in (*entry.inputs, *entry.outputs)}
    kernels: dict[object, tuple[int, Kernel]] = {}
    done: list[Case] = []
    read: set[str] = set()
    revisits = False
    for case in cases:
        variants: dict[Family, tuple[Variant, ...]] = {}
        for family, group in case.variants.items():
            plain = [(lowered, _derived(entry, lowered)) for lowered in group]
            read.update(load.buffer.name for _, body in plain for load in walk.loads(body))
            variants[family] = tuple(
                schedule(Variant(lowered.conditions, body), family, lowered.outputs, sizes)
                for lowered, body in plain
            )
            revisits |= family is Family.FLOAT and any(
                _revisits(variant.body) for variant in variants[family]
            )
        index: int | None = None
        arguments: tuple[Var | Buffer, ...] = ()
        if variants:
            kernel = Kernel(_parameters(variants), variants, case.aliases)
            index, arguments = (
                kernels.setdefault(_likeness(kernel), (len(kernels), kernel))[0],
                kernel.parameters,
            )
        live = walk.variables((arguments, [(output.shape, output.dtype) for output in case.outputs]))
        shapes = tidy(check_less(case.shapes, {}, ()), live)
        done.append(Case(case.conditions, shapes, case.outputs, case.aliases, index, arguments))
    unread = tuple(arg.name for arg in entry.inputs if kernels and arg.name not in read)
    for name in entry.no_need_buffer:
        if name.text in read:
            refuse(
                name.position,
                f"the kernel reads the elements of `{name.text}`",
                "take it off `no_need_buffer`",
            )
    return Program(tuple(done), tuple(kernel for _, kernel in kernels.values()), unread, revisits)


def _derived(entry: Operator, lowered: Lowered) -> Block:
    body = tidy(check_less(lowered.body, lowered.definitions or {}, lowered.assumed))
    for derivation in lowered.derivations:
        body = differentiate(body, derivation, entry.position)
    own = {item.name for item in (*entry.inputs, *entry.outputs)}
    for needed in walk.free(body):
        if isinstance(needed, Buffer) and needed.name not in own:
            refuse(entry.position, f"the gradient needs `{needed.name}`, which is not among the entry's args")
    return body


def _revisits(body: Block) -> bool:
    again = {load.buffer for load in walk.loads(body)}
    again |= {store.target.buffer for store in walk.find(body, Store) if store.adds}
    again |= {slide.array for slide in walk.find(body, Slide) if slide.spreads}
    return any(buffer.storage == "element" for buffer in again & walk.written(body))


def _parameters(variants: Mapping[Family, tuple[Variant, ...]]) -> tuple[Var | Buffer, ...]:
    """A tensor is passed once, however its elements are typed in each variant."""
    used: list[Var | Buffer] = []
    for variant in (variant for group in variants.values() for variant in group):
        used += [*walk.find(variant.conditions, Var), *walk.free(variant.body)]
    return tuple(
        dict.fromkeys(Buffer(item.name, "", Kind.INT) if isinstance(item, Buffer) else item for item in used)
    )


def _likeness(kernel: Kernel) -> object:
    """Equal for kernels that differ only in the names of their variables."""
    groups = tuple(kernel.variants.items())
    order = dict.fromkeys(
        (*(item for item in kernel.parameters if isinstance(item, Var)), *walk.find(groups, Var))
    )
    return walk.substitute(groups, {var: Var(str(place), var.kind) for place, var in enumerate(order)})
