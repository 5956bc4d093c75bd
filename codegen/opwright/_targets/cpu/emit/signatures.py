"""An entry's C functions: their parameters, and how Python's slots become those."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ...._ir.nodes import Var
from ...._ir.program import Interface, attribute
from ...._ir.types import Type
from ...._spec.model import STRING_TYPES, Argument, Operator, Output
from .names import Scope, comment, identifier

_TEXTS = (*STRING_TYPES, "DataType")
_TYPES = {
    Type.BOOL: "bool ",
    Type.SIZE: "int64_t ",
    Type.DOUBLE: "double ",
    Type.TEXT: "const char *",
    Type.SIZES: "ow_ints ",
    Type.DOUBLES: "ow_floats ",
}
_FROM_SLOT = {
    Type.BOOL: "{0}.integer != 0",
    Type.SIZE: "{0}.integer",
    Type.DOUBLE: "{0}.real",
    Type.TEXT: "{0}.items",
    Type.SIZES: "(ow_ints){{{0}.items, {0}.length}}",
    Type.DOUBLES: "(ow_floats){{{0}.items, {0}.length}}",
}


@dataclass(frozen=True)
class Signature:
    """`function` and `describer` are public. `binding` is what Python calls.

    All three call the `launcher`, which takes descriptors and a context. `tensors` holds C's names for those
    that are not lists. `launch_parameters` and each list of arguments end with a comma, unless empty.
    """

    name: str
    doc: str
    remarks: list[str]
    function: str
    describer: str
    binding: str
    parameters: str
    describer_parameters: str
    launcher: str
    launch_parameters: str
    tensors: list[str]
    outputs: list[str]
    produced: list[str]
    described: str  # the launcher's arguments, from the public ones
    detailed: str  # the same, with what only Python's slots can say
    arguments: str  # the public parameters' names
    binding_parameters: str
    from_slots: tuple[str, ...]
    handwritten: str | None


@dataclass(frozen=True)
class _Parameter:
    """`from_slot` has a field for the slot, and one for the pointer that comes with a tensor or a list."""

    name: str
    type: str
    from_slot: str

    @property
    def is_tensor(self) -> bool:
        return self.type.endswith("ow_tensor *")

    @property
    def is_list(self) -> bool:
        return self.type.endswith("ow_tensors *")

    def for_launcher(self) -> str:
        if self.is_list:
            return f"{self.type}ow_given_{self.name}"
        return self.type.replace("ow_tensor", "ow_descriptor") + self.name


def argument_scope(entry: Operator, aliases: Mapping[Var, str]) -> Scope:
    scope = Scope(aliases)
    for name in entry.names:
        scope.of(name)
    return scope


def _parameter(item: Argument | Output, name: str, is_produced: bool) -> _Parameter:
    const = "const " * isinstance(item, Argument)
    if item.type.is_tensor and item.type.is_list:
        return _Parameter(name, f"{const}ow_tensors *", "&(ow_tensors){{{1}, {0}.length}}")
    if isinstance(item, Output) or item.type.is_tensor:
        from_slot = "{1}" if is_produced else "ow_slot_tensor(&(ow_tensor){{0}}, &{0}, {1})"
        return _Parameter(name, f"{const}ow_tensor *", from_slot)
    if item.type.item in _TEXTS and item.type.is_list:
        return _Parameter(name, "ow_strings ", "(ow_strings){{{0}.items, {0}.length}}")
    type_ = Type.TEXT if item.type.item in _TEXTS else attribute(item).type
    is_single = item.type.item == "float" and not item.type.is_sequence
    return _Parameter(name, "float " if is_single else _TYPES[type_], _FROM_SLOT[type_])


def signature(package: str, entry: Operator, interface: Interface, placed: str = "{}") -> Signature:
    """`placed` goes around each descriptor, to say which device it is on."""
    scope = argument_scope(entry, {})
    items: list[Argument | Output] = [*entry.args, *entry.outputs]
    parameters = [_parameter(item, scope.of(item.name), item.name in interface.produced) for item in items]
    tensors = [each.name for each in parameters if each.is_tensor]
    produced = [scope.of(name) for name in interface.produced]
    described = {
        name: placed.format(f"ow_describe{'_unmade' * (name in produced)}(&ow_views[{place}], {name})")
        for place, name in enumerate(tensors)
    }
    may_be_unwanted = [x.name for x in entry.outputs if interface.derived and len(entry.outputs) > 1]
    detailed = described | {
        each.name: f"ow_slot_details({described[each.name]}, ow_slots, {place})"
        for place, (item, each) in enumerate(zip(items, parameters, strict=True))
        if each.is_tensor and item.name in (*interface.strided, *may_be_unwanted)
    }
    public = [each.type + each.name for each in parameters]
    allocator = ["const ow_allocator *ow_allocator_"] * bool(produced)
    pointers = [f"void *{each.name}" for each in parameters if each.is_tensor or each.is_list]
    from_slots = [
        each.from_slot.format(f"ow_slots[{place}]", each.name) for place, each in enumerate(parameters)
    ]
    remarks = [f"{name} gets its data from the allocator, or from calloc for NULL." for name in produced]
    remarks += [
        f"{scope.of(result.text)} may share the data of {scope.of(source.text)}, which updates that in place."
        for source, result in entry.inplace
    ]
    kernel, stem = entry.kernel, identifier(f"{package}_{entry.name}")
    return Signature(
        name=entry.name,
        doc=comment(entry.doc.strip() or entry.name),
        remarks=remarks,
        function=stem,
        describer=f"{stem}_infer_meta",
        binding=f"ow_call_{entry.name}",
        parameters=", ".join([*public, *allocator, "ow_error *ow_error_"]),
        describer_parameters=", ".join([*public, "ow_error *ow_error_"]),
        launcher=f"ow_{stem}_launch",
        launch_parameters="".join(f"{each.for_launcher()}, " for each in parameters),
        tensors=tensors,
        outputs=[scope.of(output.name) for output in entry.outputs],
        produced=produced,
        described="".join(f"{described.get(each.name, each.name)}, " for each in parameters),
        detailed="".join(f"{detailed.get(each.name, each.name)}, " for each in parameters),
        arguments="".join(f"{each.name}, " for each in parameters) + "ow_allocator_, " * bool(produced),
        binding_parameters=", ".join(["const ow_slot *ow_slots", *pointers]),
        from_slots=(*from_slots, *["NULL"] * bool(produced)),
        handwritten=kernel.symbol.text if kernel and kernel.symbol else None,
    )
