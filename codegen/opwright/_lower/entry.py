"""One run through an entry: its shape code and then, from a copy of what that left, its kernel.

A derived entry runs the shape code and the kernel of its forward operator too, on its own arguments.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from .._autodiff.derivation import Derivation, Result
from .._autodiff.entries import tensor_types
from .._ir import algebra as a
from .._ir.nodes import ELEMENT_TYPE, Buffer, Const, Expr, Fault, Field, For, Hole, If, Load, Store, Var
from .._ir.program import MAX_RANK, Interface, OutputMeta, attribute
from .._ir.types import Type
from .._spec.model import DTYPES, HALF_DTYPES, Argument, Body, Operator, Output, Pack
from .._spec.model import Value as Literal
from .._spec.wiring import wire
from . import lists, outputs, tensors
from .builder import Builder
from .flow import is_open, lengths_of, resolve
from .statements import Interpreter
from .values import Fork, Poison, Role, Shape, Tensor, TensorList, Value

Tensors = Tensor | TensorList


@dataclass(frozen=True)
class Link:
    """A forward operator's tensors, each with the backward entry's tensor for its gradient, if any.

    `saved` has, by the names of some outputs, the backward entry's tensors that hold their values.
    If it `is_forward`, tangents stand in place of the gradients.
    """

    inputs: tuple[tuple[Tensors, Tensors], ...]
    outputs: tuple[tuple[Tensors, Tensors | None], ...]
    saved: Mapping[str, Tensors]
    is_forward: bool


@dataclass(frozen=True)
class Plan:
    """The entry whose kernel.body runs, its arguments and variables, and what to derive, innermost first."""

    entry: Operator
    given: Mapping[str, Value]
    scope: dict[str, Value]
    links: tuple[Link, ...] = ()

    @property
    def body(self) -> Body | None:
        return self.entry.kernel.body if self.entry.kernel else None


def is_derived(entry: Operator) -> bool:
    kernel = entry.kernel
    written = kernel is not None and (kernel.body or kernel.python or kernel.source)
    return entry.forward is not None and entry.invoke is None and not written


def literal(arg: Argument, value: Literal) -> Value:
    """A value from the YAML, as the attribute would hold it."""
    type_ = {Type.SIZES: Type.SIZE, Type.DOUBLES: Type.DOUBLE}.get(attribute(arg).type, attribute(arg).type)
    if isinstance(value, tuple):
        return tuple(literal(arg, item) for item in value)
    if value is None or isinstance(value, str):
        return a.text(value or "")
    return a.cast(a.constant(value, Type.FLOAT32 if arg.type.item == "float" else type_), type_)


def _named(declared: Argument | Output, role: Role, name: str | None = None) -> Tensors:
    return (TensorList if declared.type.is_list else Tensor)(name or declared.name, role)


def _used_names(entry: Operator) -> set[str]:
    """Each optional input among them doubles the cases."""
    trees = (part.body.tree for part in (entry.infer_meta, entry.kernel) if part and part.body)
    named = {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}
    if entry.is_tangent:  # a tangent is there when its input is
        return {name for name in entry.names if not name.endswith("_tangent")}
    return set(entry.names) if is_derived(entry) else named


def arguments(b: Builder, entry: Operator, interface: Interface) -> dict[str, Value]:
    scope: dict[str, Value] = {arg.name: attribute(arg) for arg in entry.attributes}
    used = _used_names(entry) | {like for like in interface.types.values() if isinstance(like, str)}
    for arg in entry.inputs:
        rank = Field.of(arg.name, "rank")
        test = a.apply("eq", rank, a.size(-1)) if arg.type.is_list else a.apply("lt", rank, a.ZERO)
        absent = b.known.simplify(test) if entry.is_optional(arg.name) and arg.name in used else a.FALSE
        if not isinstance(absent, Const):
            raise Fork(absent, (a.TRUE, a.FALSE), outer=True)
        scope[arg.name] = (
            None if absent.value else _named(arg, "index" if arg.name in interface.index else "input")
        )
    for name in (arg.name for arg in entry.inputs if arg.name not in interface.element):
        like = interface.types.get(name)
        b.meta[name, "dtype"] = Field.of(like if isinstance(like, str) and scope[like] else name, "dtype")
    return scope | {output.name: _named(output, "output") for output in entry.outputs}


def run_shapes(e: Interpreter, pack: Pack, entry: Operator, given: Mapping[str, Value]) -> Plan:
    """`given` holds the entry's arguments and outputs by name."""
    scope, b = dict(given), e.b
    if entry.infer_meta and entry.infer_meta.body:
        e.run(entry.infer_meta.body, scope)
    for output in entry.outputs:
        tensor = given[output.name]
        assert isinstance(tensor, Tensors)
        if tensor.name in b.poisoned:
            scope[output.name] = Poison()
        elif not entry.is_optional(output.name) and not tensors.has_shape(b, tensor):
            b.body, b.node, b.origin = None, None, (entry.infer_meta or entry).position
            b.mismatch(
                f"infer_meta does not set `{output.name}.shape{'s' * output.type.is_list}`", "output-shape"
            )
    return _run_forward(e, pack, entry, given) if is_derived(entry) else Plan(entry, given, scope)


def _run_forward(e: Interpreter, pack: Pack, entry: Operator, given: Mapping[str, Value]) -> Plan:
    b = e.b
    assert entry.forward is not None
    forward = pack.entries[entry.forward.name.text]
    wiring = wire(forward, entry)
    passed = {
        (origin.kind, origin.index): given[arg.name]
        for arg, origin in zip(entry.args, wiring.arguments, strict=True)
        if origin
    }
    scope: dict[str, Value] = {}
    for index, arg in enumerate(forward.attributes):
        if ("attribute", index) in passed:
            scope[arg.name] = passed["attribute", index]
    for index, arg in enumerate(forward.inputs):
        scope[arg.name] = passed.get(("input", index), _named(arg, "missing", b.names.fresh(arg.name)))
    pairs = []
    for output, place in zip(entry.outputs, wiring.gradients, strict=True):
        source, gradient = scope[forward.inputs[place or 0].name], given[output.name]
        assert isinstance(gradient, Tensors)
        if isinstance(source, Tensors) and tensors.has_shape(b, gradient) and not entry.is_tangent:
            _require_like(b, source, gradient)
            pairs.append((source, gradient))
    results = [_named(output, "output", b.names.fresh(output.name)) for output in forward.outputs]
    scope |= {output.name: tensor for output, tensor in zip(forward.outputs, results, strict=True)}
    for at, (output, result) in enumerate(zip(forward.outputs, results, strict=True)):
        tangent = given.get(f"{output.name}_tangent") if entry.is_tangent else None
        is_made = isinstance(tangent, Tensor) and tensors.has_shape(b, tangent)
        b.meta[result.name, "seed"] = tangent if is_made else passed.get(("output_grad", at))
    plan = run_shapes(e, pack, forward, scope)
    pairs += _input_tangents(b, forward, scope, given) if entry.is_tangent else []
    seeds, saved = [], {}
    for at, result in ((at, result) for at, result in enumerate(results) if tensors.has_shape(b, result)):
        seed, value = b.meta[result.name, "seed"], passed.get(("output", at))
        if entry.is_private and isinstance(value, Tensors) and not tensors.is_late(b, result):
            _require_like(b, value, result)
            _require_dtype(b, value, tensors.dtype_of(b, result))
            saved[result.name] = value
        elif entry.is_tangent and isinstance(value, Tensor) and isinstance(seed, Tensor):
            # The kernel finds the result's lengths, but its tangent needs its memory beforehand.
            _require_like(b, value, result)
            b.meta[seed.name, "shape"] = b.meta[value.name, "shape"]
        if isinstance(result, TensorList):
            b.meta[result.name, "size"] = Field.of(lists.layout_of(b, result), "size")
        elif not tensors.is_late(b, result):
            b.meta[result.name, "size"] = b.let(f"{result.name}_size", tensors.size_of(b, result))
        if isinstance(seed, Tensors):
            _require_like(b, seed, result)
            _require_dtype(b, seed, tensors.dtype_of(b, result))
        seeds.append((result, seed if isinstance(seed, Tensors) else None))
    return replace(plan, links=(*plan.links, Link(tuple(pairs), tuple(seeds), saved, entry.is_tangent)))


def _input_tangents(
    b: Builder, forward: Operator, scope: Mapping[str, Value], given: Mapping[str, Value]
) -> Iterator[tuple[Tensors, Tensors]]:
    for arg in forward.inputs:
        source, tangent = scope[arg.name], given.get(f"{arg.name}_tangent")
        if isinstance(source, Tensor) and isinstance(tangent, Tensor):
            is_there = a.apply("le", a.ZERO, Field.of(tangent.name, "rank"))
            b.check(is_there, Fault.VALUE, (f"{tangent.name} must be given with {source.name}",))
            _require_like(b, tangent, source)
            _require_dtype(b, tangent, tensors.dtype_of(b, source))
            yield source, tangent


def _require_like(b: Builder, tensor: Tensors, model: Tensors) -> None:
    """Checks the tensor against a shape that is known already, which saves compiling for each rank."""
    if isinstance(tensor, TensorList) or isinstance(model, TensorList):
        assert isinstance(tensor, TensorList) and isinstance(model, TensorList)
        return lists.require_like(b, tensor, model)
    shape = tensors.declared_shape(b, model)
    shape = Shape.of(model.name) if shape is None else shape
    if shape == Shape.of(tensor.name):
        return None
    if isinstance(shape, Shape) and not is_open(b, shape):
        shape = tensors.shape_of(b, model)
    if tensor.role != "missing" and isinstance(shape, tuple) and not tensors.has_shape(b, tensor):
        own = Shape.of(tensor.name)
        message = (
            f"{tensor.name} must have shape ",
            *tensors.spelled(shape),
            ", got ",
            *tensors.spelled(own),
        )
        b.check(a.apply("eq", own.rank, a.size(len(shape))), Fault.VALUE, message)
        b.meta[tensor.name, "shape"] = tuple(Field.of(tensor.name, axis) for axis in range(len(shape)))
    if not tensors.is_late(b, model):
        if tensor.role != "missing":
            outputs.require_shape(b, tensor, shape)
        b.meta[tensor.name, "shape"] = shape


def _require_dtype(b: Builder, tensor: Tensors, dtype: Expr) -> None:
    if tensor.role != "missing":
        actual = tensors.dtype_of(b, tensor)
        message = (f"{tensor.name} must have dtype ", Hole(dtype), ", got ", Hole(actual))
        b.check(a.apply("eq", actual, dtype), Fault.TYPE, message)
    b.meta[tensor.name, "dtype"] = dtype


def output_metas(b: Builder, entry: Operator) -> tuple[OutputMeta, ...]:
    """Ends the shape code. From here on an output's size is a variable of its own, as an input's is."""
    found = []
    for output in entry.outputs:
        tensor = _named(output, "output")
        declared, dtype = tensors.declared_shape(b, tensor), tensors.dtype_of(b, tensor)
        shape = declared.lengths if isinstance(declared, Shape) else declared
        if isinstance(layout := resolve(b, b.meta.get((output.name, "layout"))), TensorList):
            shape = Field.of(layout.name, "lengths")
        if shape is not None:
            b.meta[output.name, "size"] = Field.of(output.name, "size")
            if not isinstance(dtype, Const) and dtype != ELEMENT_TYPE:
                named = a.either(*(a.apply("eq", dtype, a.text(name)) for name in DTYPES))
                b.check(named, Fault.TYPE, (f"{output.name} cannot have dtype '", Hole(dtype), "'"))
        assert shape is None or isinstance(shape, tuple | Var)
        found.append(OutputMeta(output.name, shape, dtype))
    return tuple(found)


def in_place(plan: Plan) -> list[tuple[Tensors, Tensors]]:
    """The inputs of the kernel that runs, each with the output that starts with its values."""
    pairs = ((plan.given[source.text], plan.given[target.text]) for source, target in plan.entry.inplace)
    return [(x, y) for x, y in pairs if isinstance(x, Tensors) and isinstance(y, Tensors)]


def zeroed_outputs(b: Builder, entry: Operator) -> tuple[Buffer, ...]:
    """The outputs that the kernel must give their first values."""
    updated = {target.text for _, target in entry.inplace}
    own = (_named(output, "output") for output in entry.outputs if output.name not in updated)
    return tuple(
        tensors.buffer_of(b, x) for x in own if tensors.has_shape(b, x) and not tensors.is_late(b, x)
    )


def run_kernel(e: Interpreter, plan: Plan) -> None:
    """In a gradient the forward outputs are its own, so it makes the copies that an entry otherwise does."""
    b = e.b
    assert plan.body is not None
    for source, target in in_place(plan) if plan.links else ():
        size, index = tensors.size_of(b, target), b.names.var("index")
        old, new = (Load(tensors.buffer_of(b, each), (size,), (index,)) for each in (source, target))
        same = (a.apply("eq", of(b, source), of(b, target)) for of in (tensors.size_of, tensors.dtype_of))
        copy = For(index, a.upto(size), (Store(new, a.cast(old, new.type)),))
        b.emit(If(b.known.simplify(a.both(*same)), (copy,)))
    e.run(plan.body, dict(plan.scope))
    for output in (plan.scope[output.name] for output in plan.entry.outputs):
        if isinstance(output, Tensor) and tensors.is_late(b, output) and not b.memory.poisoned:
            b.origin = (plan.entry.kernel or plan.entry).position
            b.refuse(
                f"kernel.body does not set `{output.name}.shape`, which infer_meta left open", "output-shape"
            )


def derivation(b: Builder, link: Link, is_last: bool) -> Derivation:
    def result(tensor: Tensors, seed: Tensors | None) -> Result:
        buffer, saved = tensors.buffer_of(b, tensor), link.saved.get(tensor.name)
        dtypes = b.known.dtypes if buffer.dtype == "element" else (buffer.dtype,)
        return Result(
            buffer,
            tensors.size_of(b, tensor),
            tensors.buffer_of(b, seed) if seed else None,
            tensors.buffer_of(b, saved) if saved else None,
            set(dtypes).isdisjoint(HALF_DTYPES),
        )

    gradients = tuple((source.name, tensors.buffer_of(b, gradient)) for source, gradient in link.inputs)
    results = tuple(result(*pair) for pair in link.outputs if not tensors.is_late(b, pair[0]))
    return Derivation(gradients, results, is_last, link.is_forward)


def tensor_sizes(b: Builder, entry: Operator) -> list[Expr]:
    """What the size of each tensor is known to equal, once the shape code has run."""
    found = []
    listed = {name for name, kind in tensor_types(entry).items() if kind.is_list}
    for name in dict.fromkeys((*entry.tensor_names, *(name for name, _ in b.meta))):
        tensor = Tensor(name, "input" if any(arg.name == name for arg in entry.inputs) else "output")
        size, shape = Field.of(name, "size"), tensors.declared_shape(b, tensor)
        if isinstance(layout := resolve(b, b.meta.get((name, "layout"))), TensorList):
            found.append(a.apply("eq", size, Field.of(layout.name, "size")))
        elif isinstance(shape, Shape):
            found.append(a.apply("eq", size, shape.size))
            found += [] if shape.owner or is_open(b, shape) else [_has_size(b, tensor)]
        elif (shape is not None or not is_open(b, Shape.of(name))) and name not in listed:
            found += [] if tensors.is_late(b, tensor) else [_has_size(b, tensor)]
    return found


def _has_size(b: Builder, tensor: Tensor) -> Expr:
    shape = tensors.whole_shape(b, tensor)
    if isinstance(shape, Shape):
        shape = lengths_of(shape, b.require_count(shape.rank, MAX_RANK))
    return a.apply("eq", Field.of(tensor.name, "size"), a.product(shape))
