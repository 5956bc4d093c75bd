"""From an entry's lowered cases to its program: gradients, passes, and one kernel for like cases."""

from __future__ import annotations

from collections.abc import Mapping

from .._spec.model import Operator
from .gradient.entries import refuse
from .gradient.reverse import differentiate
from .ir import walk
from .ir.nodes import Block, Buffer, Check, Kind, Slide, Stmt, Store, Var
from .lower.cases import Lowered, LoweredCase
from .lower.values import field
from .passes.bounds import check_less
from .passes.cleanup import tidy
from .passes.pipeline import schedule
from .program import Case, Family, Kernel, Program, Variant, Written


def assemble(entry: Operator, cases: list[LoweredCase], scheduled: bool) -> Program:
    """Without `scheduled`, this goes only as far as it takes to find mistakes."""
    sizes = {name: field(name, "size") for name in entry.tensor_names}
    kernels: dict[object, tuple[int, Kernel]] = {}
    done: list[Case] = []
    read: set[str] = set()
    for case in cases:
        variants: dict[Family, tuple[Variant, ...]] = {}
        written: dict[Family, tuple[Variant, ...]] = {}
        for family, group in case.variants.items():
            plain = [(lowered, _derived(entry, lowered, scheduled)) for lowered in group]
            read.update(load.buffer.name for _, body in plain for load in walk.loads(body))
            written[family] = tuple(Variant(lowered.conditions, body) for lowered, body in plain)
            variants[family] = tuple(
                schedule(Variant(lowered.conditions, body), family, lowered.outputs, sizes)
                for lowered, body in plain
                if scheduled
            )
        index: int | None = None
        arguments: tuple[Var | Buffer, ...] = ()
        if variants:
            kernel = Kernel(_parameters(variants), variants, case.aliases)
            index, _ = kernels.setdefault(_likeness(kernel), (len(kernels), kernel))
            arguments = kernel.parameters
        live = walk.variables((arguments, [(output.shape, output.dtype) for output in case.outputs]))
        shapes = tidy(_once(case.shapes), live) if scheduled else ()
        source = Written(_feeding(case.shapes, tuple(written.values())) if scheduled else (), written)
        done.append(Case(case.conditions, shapes, case.outputs, case.aliases, index, arguments, source))
    for name in entry.no_need_buffer:
        if name.text in read:
            message = f"the kernel reads the elements of `{name.text}`"
            refuse(name.position, message, "take it off `no_need_buffer`")
    distinct = tuple(kernel for _, kernel in kernels.values())
    unread = tuple(arg.name for arg in entry.inputs if kernels and arg.name not in read)
    floats = (variant for kernel in distinct for variant in kernel.variants.get(Family.FLOAT, ()))
    return Program(tuple(done), distinct, unread, any(_revisits(variant.body) for variant in floats))


def _feeding(shapes: Block, users: object) -> Block:
    """The shape code that computes what `users` read, without its checks."""
    unchecked = walk.transform(shapes, lambda stmt: () if isinstance(stmt, Check) else None)
    return tidy(unchecked, walk.variables(users))


def _once(block: Block) -> Block:
    """The block without the checks that it repeats."""
    kept: dict[object, Stmt] = {}
    for place, stmt in enumerate(block):
        steady = isinstance(stmt, Check) and not any(var.is_cell for var in walk.variables(stmt))
        kept.setdefault(stmt if steady else place, walk.map_blocks(stmt, _once))
    return tuple(kept.values())


def _derived(entry: Operator, lowered: Lowered, scheduled: bool) -> Block:
    body = check_less(lowered.body, lowered.definitions or {}, lowered.assumed) if scheduled else lowered.body
    body = tidy(body)
    for derivation in lowered.derivations:
        body = differentiate(body, derivation, entry.position)
    for needed in walk.free(body):
        if isinstance(needed, Buffer) and needed.name not in entry.tensor_names:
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
