"""The driver: takes each entry of a pack through lowering, differentiation and the passes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from .._autodiff import entries
from .._ir import algebra as a
from .._ir.nodes import ELEMENT_TYPE, Const, Expr, Field, Op
from .._ir.program import MAX_RANK, CompiledPack, Interface, Program
from .._lower.cases import Explorer, LoweredCase
from .._lower.entry import is_derived
from .._spec.diagnostics import Diagnostic, SpecError
from .._spec.model import DEFAULT_DTYPES, INTEGER_DTYPES, Name, Operator, Pack
from .._spec.wiring import wire
from .._targets.cpu.pipeline import PASSES as CPU
from .._transforms import Pass
from .flow import Observer
from .kernels import assemble

__all__ = ["CompiledPack", "check_bodies", "compile_entries", "compile_pack", "outline_pack", "root_of"]


def compile_pack(
    pack: Pack, only: str | None = None, observe: Observer | None = None, target: tuple[Pass, ...] = CPU
) -> CompiledPack:
    """With `only`, the result need hold nothing but that entry's program."""
    # A made-up entry comes with the operator whose name is part of its own.
    names = [
        name
        for name in pack.entries
        if only in (None, name) or (only not in pack.entries and name in str(only))
    ]
    return _Compilation(pack, "schedule", only=only, observe=observe, target=target).run(names).result()


def compile_entries(pack: Pack, names: Iterable[str], target: tuple[Pass, ...] = CPU) -> CompiledPack:
    """Those entries, and the gradients that are made up for them."""
    return _Compilation(pack, "schedule", target=target).run(names).result()


def outline_pack(pack: Pack, known: Mapping[str, Interface] | None = None) -> CompiledPack:
    """The entries and their interfaces, with no programs. Those that are `known` need no lowering."""
    return _Compilation(pack, "lower", known or {}).run(pack.entries).result()


def check_bodies(pack: Pack) -> list[Diagnostic]:
    """The mistakes in the entries that have bodies, and what looks like one."""
    done = _Compilation(pack, "check").run(pack.entries)
    return _sorted([*done.mistakes, *done.warnings])


def root_of(pack: Pack, name: str) -> str:
    """The operator of which the entry is a gradient, of whatever order."""
    seen = set()
    while name not in seen and (forward := pack.entries[name].forward) and forward.name.text in pack.entries:
        seen.add(name)
        name = forward.name.text
    return name


def _sorted(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    return sorted(set(diagnostics), key=lambda found: (found.position, found.message))


@dataclass
class _Compilation:
    """Compiles each entry after its forward operator, and goes on past mistakes."""

    pack: Pack
    goal: Literal["lower", "check", "schedule"]
    known: Mapping[str, Interface] = field(default_factory=dict)
    only: str | None = None
    observe: Observer | None = None
    target: tuple[Pass, ...] = ()
    interfaces: dict[str, Interface] = field(default_factory=dict)
    programs: dict[str, Program] = field(default_factory=dict)
    mistakes: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)

    def run(self, names: Iterable[str]) -> _Compilation:
        for name in names:
            self._compile(name)
        return self

    def result(self) -> CompiledPack:
        if self.mistakes:
            raise SpecError(_sorted(self.mistakes))
        return CompiledPack(self.pack, self.interfaces, self.programs)

    def _compile(self, name: str) -> None:
        entry = self.pack.entries.get(name)
        if entry is None or name in self._tried:
            return
        self._tried.add(name)
        try:
            if is_derived(entry):
                self._compile_derived(entry)
            elif entry.kernel and entry.infer_meta and entry.infer_meta.body:
                self._lower(entry, _declared_interface(entry))
            if entry.backward and entry.backward.text == "auto" and (entry.invoke or name in self.interfaces):
                self._make_up_backward(self.pack.entries[name])
            if is_derived(entry) and not entry.is_private and name in self.interfaces:
                self._make_up_tangents(entry)
        except SpecError as error:
            self.mistakes += error.diagnostics
        except RecursionError:
            self.mistakes.append(
                Diagnostic(entry.position, "body-limit", f"`{name}` is nested too deeply to compile")
            )

    def _replace(self, entry: Operator) -> None:
        if entry.forward:
            self.pack = replace(self.pack, backward={**self.pack.backward, entry.name: entry})
        else:
            self.pack = replace(self.pack, operators={**self.pack.operators, entry.name: entry})

    def _lower(self, entry: Operator, interface: Interface) -> None:
        if entry.name in self.known:
            self.interfaces[entry.name] = self.known[entry.name]
            return
        explorer = Explorer(self.pack, entry, interface)
        cases = explorer.cases()
        self.warnings += explorer.warnings(cases)
        if interface.native and self.goal != "lower" and self._is_wanted(entry.name):
            program = self.programs[entry.name] = assemble(
                entry,
                interface.dtypes,
                cases,
                self.target,
                self.observe if self.only in (None, entry.name) else None,
            )
            interface = replace(
                interface, unread=program.unread, strided=program.strided, wants_outputs=program.wants_outputs
            )
        self.interfaces[entry.name] = _described(entry, interface, cases)

    def _is_wanted(self, name: str) -> bool:
        """A gradient and its shortcut come together."""
        names = (name, entries.shortcut_name(name))
        return self.only is None or self.only in names or entries.shortcut_name(self.only) == name

    def _require_body(self, forward: Operator, place: Name) -> None:
        if not is_derived(forward) and not (forward.kernel and forward.kernel.body):
            message = f"`{forward.name}` has no kernel.body to derive a gradient from"
            entries.refuse(place.position, message, "write the gradient in backward.yaml")

    def _compile_derived(self, entry: Operator) -> None:
        assert entry.forward is not None
        name = entry.forward.name.text
        self._compile(name)
        if name not in self.interfaces:
            return
        forward, inherited = self.pack.entries[name], self.interfaces[name]
        self._require_body(forward, entry.forward.name)
        own = entry.kernel.dtypes if entry.kernel else ()
        dtypes = tuple(dtype for dtype in own or inherited.dtypes if dtype not in INTEGER_DTYPES)
        if not dtypes:
            entries.refuse(entry.position, f"`{name}` has no floating element type, so it has no gradient")
        element, index = [], []
        types: dict[str, tuple[str, ...] | str] = {}
        chooser = None
        wiring = wire(forward, entry)
        for arg, origin in zip(entry.args, wiring.arguments, strict=True):
            if origin and origin.kind == "input":
                given = forward.inputs[origin.index].name
                element += [arg.name] * (given in inherited.element)
                index += [arg.name] * (given in inherited.index)
                types |= {arg.name: inherited.own_dtypes[given]} if given in inherited.types else {}
            elif (
                origin
                and origin.kind == "attribute"
                and forward.attributes[origin.index].name == inherited.chooser
            ):
                chooser = arg.name
            elif origin and origin.kind in ("output", "output_grad"):
                element += [arg.name] * (forward.outputs[origin.index].name in inherited.element_outputs)
        for output, place in zip(entry.outputs, wiring.gradients, strict=True):
            if place is not None and forward.inputs[place].name in inherited.index:
                entries.refuse(
                    output.position, f"`{output.name}` is the gradient of an index, which has none"
                )
        if entry.is_tangent:
            element += [
                f"{name}_tangent" for name in element if f"{name}_tangent" in {x.name for x in entry.inputs}
            ]
        entry = entries.with_shapes(self.pack, entry)
        self._replace(entry)
        self._lower(entry, Interface(dtypes, tuple(element), tuple(index), True, True, types, chooser))

    def _make_up_backward(self, forward: Operator) -> None:
        assert forward.backward is not None
        self._require_body(forward, forward.backward)
        interface = self.interfaces[forward.name]
        floating = [
            *(arg.name for arg in forward.inputs if not _holds_integers(interface, arg.name)),
            *interface.float_outputs,
        ]
        backward = entries.made_up(self.pack, forward, floating, [name.text for name in forward.optional])
        self._replace(replace(forward, backward=Name(backward.name, forward.backward.position)))
        self._replace(backward)
        self._compile(backward.name)
        made = self.interfaces.get(backward.name)
        if made and made.wants_outputs and entries.may_have_shortcut(self.pack, forward, backward):
            self._add_private(entries.shortcut(forward, backward))

    def _make_up_tangents(self, backward: Operator) -> None:
        """Where the gradient has a gradient of its own, the runtime can get forward mode from that."""
        assert backward.forward is not None
        forward = self.pack.entries[backward.forward.name.text]
        is_its_own = forward.backward is not None and forward.backward.text == backward.name
        is_needed = backward.is_made_up or not (backward.backward or forward.forward)
        if is_its_own and is_needed and (entry := entries.tangent_entry(self.pack, forward, backward)):
            self._add_private(entry)

    def _add_private(self, entry: Operator) -> None:
        """The pack did not ask for it, so one that is beyond the compiler's limits is left out."""
        if entry.name in self.known or (self.goal == "schedule" and self._is_wanted(entry.name)):
            pack, count = self.pack, len(self.mistakes)
            self._replace(entry)
            self._compile(entry.name)
            if self.mistakes[count:]:
                self.pack, self.mistakes = pack, self.mistakes[:count]


def _declared_interface(entry: Operator) -> Interface:
    kernel = entry.kernel
    assert kernel is not None
    index = tuple(name.text for name in kernel.index)
    listed = {name.text: x.text if isinstance(x, Name) else x for name, x in kernel.types}
    # An input that is tied to one of the element type has the element type.
    types = {name: x for name, x in listed.items() if isinstance(x, tuple) or x in listed or x in index}
    element = tuple(arg.name for arg in entry.inputs if arg.name not in index and arg.name not in types)
    named = kernel.data_type.text if kernel.data_type else None
    if kernel.python:
        element = (named,) if named in element else element[:1]
    chooser = next((arg.name for arg in entry.attributes if arg.name == named), None)
    return Interface(
        kernel.dtypes or DEFAULT_DTYPES, element, index, False, not kernel.python, types, chooser
    )


def _holds_integers(interface: Interface, name: str) -> bool:
    return name in interface.index or set(interface.own_dtypes.get(name, DEFAULT_DTYPES)) <= set(
        INTEGER_DTYPES
    )


def _described(entry: Operator, interface: Interface, cases: list[LoweredCase]) -> Interface:
    def is_integer(dtype: Expr) -> bool:
        is_index = isinstance(dtype, Field) and _holds_integers(interface, dtype.tensor)
        return is_index or (isinstance(dtype, Const) and dtype.value in INTEGER_DTYPES)

    dtypes = {
        output.name: {case.outputs[place].dtype for case in cases}
        for place, output in enumerate(entry.outputs)
    }
    return replace(
        interface,
        ranks=_ranks(entry, cases),
        element_outputs=tuple(name for name in dtypes if dtypes[name] == {ELEMENT_TYPE}),
        float_outputs=tuple(name for name in dtypes if not all(map(is_integer, dtypes[name]))),
        produced=tuple(
            dict.fromkeys(
                meta.name
                for case in cases
                for meta in case.outputs
                if isinstance(meta.shape, tuple) and a.size(-1) in meta.shape
            )
        ),
    )


def _ranks(entry: Operator, cases: list[LoweredCase]) -> dict[str, tuple[int, ...]]:
    """The ranks that each input can have, where every case that has the input fixes its rank."""
    found: dict[str, tuple[int, ...]] = {}
    for arg in (arg for arg in entry.inputs if not arg.type.is_list):
        ranks: set[int] = set()
        for case in cases:
            about = [
                test
                for test in case.conditions
                if isinstance(test, Op) and Field.of(arg.name, "rank") in test.args
            ]
            fixed = [
                rank for test in about if test.name == "eq" and (rank := a.as_int(test.args[1])) is not None
            ]
            ranks.update(fixed or (() if any(test.name == "lt" for test in about) else range(MAX_RANK + 1)))
        if ranks:
            found[arg.name] = tuple(sorted(ranks))
    for arg in (arg for arg in entry.inputs if arg.type.is_list):
        shared = {_shared_rank(arg.name, case) for case in cases} - {-1}
        if shared and None not in shared:
            found[arg.name] = tuple(sorted(rank for rank in shared if rank is not None))
    return found


def _shared_rank(name: str, case: LoweredCase) -> int | None:
    """The rank that the case gives all of a list's items, unless there are none. It is -1 for no list."""
    for condition in case.conditions:
        for test in condition.args if isinstance(condition, Op) and condition.name == "or" else (condition,):
            if isinstance(test, Op) and test.name == "eq" and test.args[0] == Field.of(name, "rank"):
                return a.as_int(test.args[1])
    return None
