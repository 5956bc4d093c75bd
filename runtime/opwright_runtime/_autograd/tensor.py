"""Eager tensors, which record the calls that made them."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import numpy as np

from .._call.operator import Operator, Values, register_handler
from .._call.signature import show
from .._shapes.dtypes import Array, DType, as_dtype, is_differentiable, name_of
from .chain_rule import accumulate, as_list, check_seed, gives_gradient, seeds_for, takes_gradient
from .graph import CallNode, Edge, Node, Sweep, note_overwritten, reachable
from .methods import Methods
from .modes import Recording, in_dynamic_mode, is_recording
from .places import CPU, CUDAPlace, Place, as_place, library, moved, place_of, working_at
from .primitives import add, cast, cast_to


class Tensor(Methods):
    """An array that can carry a gradient. Make one with `to_tensor`."""

    # Tensors and the graph share `_array`. Only a call in place writes to it, and tells the graph.
    __slots__ = ("__weakref__", "_array", "_edge", "_grad", "_stop_gradient")
    _array: Array
    _edge: Edge | None
    _grad: Tensor | None
    _stop_gradient: bool

    def __init__(self, data: Any, dtype: Any = None, stop_gradient: bool = True, place: Any = None) -> None:
        """Without a `place`, it is where `data` is."""
        target = _place_of(data) if place is None else as_place("to_tensor", place)
        self._array, self._edge, self._grad = _placed(data, dtype, target), None, None
        self.stop_gradient = stop_gradient

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = self._array.dtype
        return dtype

    @property
    def place(self) -> Place:
        return place_of(self._array)

    def cpu(self) -> Tensor:
        """The values on the CPU. A gradient does not pass between places."""
        return self._moved("cpu", CPU)

    def cuda(self, device_id: int = 0) -> Tensor:
        """The values on that GPU. A gradient does not pass between places."""
        return self._moved("cuda", CUDAPlace(device_id))

    @property
    def stop_gradient(self) -> bool:
        """If true, calls from now on treat this Tensor as a constant."""
        return self._stop_gradient

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        self._stop_gradient = bool(stop)
        if not stop and self._edge is None and is_differentiable(self.dtype):
            self._edge = (Node(), 0)
            self.retain_grads()

    @property
    def is_leaf(self) -> bool:
        return self._edge is None or not isinstance(self._edge[0], CallNode)

    @property
    def grad(self) -> Tensor | None:
        """The sum of what `backward` has sent here. Only leaves keep it, unless `retain_grads` was called."""
        return self._grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        self._grad = None if value is None else _wrap(_placed(_seed("grad", self, value), None, self.place))

    def retain_grads(self) -> None:
        """Has `backward` fill in `grad`, though this Tensor is not a leaf."""
        if self._edge is not None:
            self._edge[0].holders[self._edge[1]] = weakref.ref(self)

    def backward(self, grad_tensor: Tensor | Array | None = None, retain_graph: bool = False) -> None:
        """Adds to the `grad` of every leaf that this Tensor depends on. `grad_tensor` defaults to ones."""
        seed = _seed("backward", self, grad_tensor)
        root = _edge_of(self)
        if root is None:
            return
        nodes = reachable([root])
        holders = {(node, i): holder() for node in nodes for i, holder in node.holders.items()}
        tensors = {edge: tensor for edge, tensor in holders.items() if tensor is not None}
        with working_at(self.place):
            grads = Sweep(nodes, tensors).run({root: seed._array}, retain_graph, _as_kept)
        for edge, array in zip(grads, _unshared(grads.values(), [seed]), strict=True):
            tensors[edge]._add_grad(array)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Sets `grad` to zeros if there is one, or with `set_to_zero=False` to None."""
        keep = set_to_zero and self._grad is not None
        self._grad = _filled(self, 0) if keep else None

    clear_gradient = clear_grad

    def detach(self) -> Tensor:
        """The same values, with no gradient."""
        return _wrap(self._array)

    def set_value(self, value: Tensor | Array) -> None:
        """Replaces the values with as many of the same dtype. Calls already made keep the old ones."""
        array = _placed(value, None if hasattr(value, "dtype") else self.dtype, self.place)
        if array.shape != self._array.shape or array.dtype != self.dtype:
            raise ValueError(
                f"set_value: value must be {self.dtype} of shape {self._array.shape}, "
                f"got {array.dtype} of shape {array.shape}"
            )
        self._array = array

    def numpy(self) -> Array:
        """A copy of the values, on the CPU."""
        return np.array(self._on_cpu, order="C")

    def item(self, *index: int) -> Any:
        return self._on_cpu.item(*index)

    def tolist(self) -> Any:
        return self._array.tolist()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is not False:
            return np.array(self._on_cpu, dtype)
        if self.place != CPU:
            raise ValueError("a Tensor on a GPU cannot be seen as a NumPy array without a copy")
        view = np.asarray(self._array, dtype, copy=False).view()
        view.flags.writeable = False
        return view

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()

    def __eq__(self, other: object) -> Any:
        return self._compare(np.equal, other)

    def __ne__(self, other: object) -> Any:
        return self._compare(np.not_equal, other)

    def __lt__(self, other: object) -> Any:
        return self._compare(np.less, other)

    def __le__(self, other: object) -> Any:
        return self._compare(np.less_equal, other)

    def __gt__(self, other: object) -> Any:
        return self._compare(np.greater, other)

    def __ge__(self, other: object) -> Any:
        return self._compare(np.greater_equal, other)

    def __hash__(self) -> int:
        return id(self)

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(self._array)

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __repr__(self) -> str:
        place = "" if self.place == CPU else f"place={self.place}, "
        head = f"Tensor(shape={self.shape}, dtype={name_of(self.dtype)}, {place}"
        head += f"stop_gradient={self.stop_gradient},"
        indent = " " * len("Tensor(")
        return f"{head}\n{indent}{np.array2string(self._on_cpu, separator=', ', prefix=indent)})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a new leaf."""
        return Tensor, (self._array, None, self.stop_gradient)

    @property
    def _wants_gradient(self) -> bool:
        """Whether a call that took these values as a constant would lose a gradient."""
        return _edge_of(self) is not None and is_recording()

    @property
    def _on_cpu(self) -> Array:
        array: Array = moved(self._array, CPU)
        return array

    def _moved(self, caller: str, place: Place) -> Tensor:
        if place != self.place and self._wants_gradient:
            raise ValueError(f"{caller}: no gradient passes between places, so detach() the Tensor first")
        return self if place == self.place else _wrap(moved(self._array, place))

    def _compare(self, test: Callable[[Any, Any], Any], other: object) -> Any:
        if not isinstance(other, Tensor | np.ndarray | np.generic | int | float | complex):
            return NotImplemented
        result = test(self._array, other._array if isinstance(other, Tensor) else other)
        return _wrap(np.asarray(result) if self.place == CPU else result)

    def _add_grad(self, array: Array) -> None:
        with _grad_lock:
            self._grad = _wrap(array if self._grad is None else add(self._grad._array, array))


# Threads may run `backward` towards one leaf at once. A child must not inherit the lock while it is held.
_grad_lock = threading.Lock()
os.register_at_fork(
    before=_grad_lock.acquire, after_in_parent=_grad_lock.release, after_in_child=_grad_lock.release
)


def to_tensor(data: Any, dtype: Any = None, place: Any = None, stop_gradient: bool = True) -> Any:
    """A Tensor with a copy of `data`. Python's floats become float32, and an array keeps its dtype.

    In static mode it is a constant of the default main program instead.
    """
    as_place("to_tensor", place)
    if in_dynamic_mode():
        return Tensor(data, dtype, stop_gradient, place)
    from ..static._program import as_variable

    return as_variable(data, dtype, stop_gradient)


def _place_of(data: Any) -> Place:
    return place_of(data._array if isinstance(data, Tensor) else data)


def _placed(data: Any, dtype: Any, place: Place) -> Any:
    """A copy of `data` at that place."""
    if place == CPU or _place_of(data) != place:
        return moved(new_array(data, dtype), place)
    array = data._array if isinstance(data, Tensor) else data
    return cast(array, as_dtype(array.dtype if dtype is None else dtype))


def _filled(like: Tensor, value: int) -> Tensor:
    with working_at(like.place):
        return _wrap(library().full(like.shape, value, like.dtype))


def new_array(data: Any, dtype: Any = None) -> Array:
    """A C-contiguous, native-endian copy of `data`, in one of the element types."""
    try:
        array = np.asarray(moved(data._array if isinstance(data, Tensor) else data, CPU))
        found = as_dtype(array.dtype) if dtype is None or array.dtype.kind in "OSU" else array.dtype
    except (TypeError, ValueError) as error:
        raise type(error)(f"to_tensor: cannot make a tensor of {show(data)}: {error}") from None
    if dtype is None and not _has_dtype(data):
        dtype = {"f": "float32", "c": "complex64"}.get(found.kind)
    target = found if dtype is None else as_dtype(dtype)
    return np.array(array if target.kind in "cb" else array.real, target, order="C")


def _has_dtype(data: Any) -> bool:
    while isinstance(data, list | tuple) and data:
        data = data[0]
    return hasattr(data, "dtype")


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
) -> list[Any]:
    """The gradient of the sum of `outputs` by each of `inputs`, as a list. No `Tensor.grad` changes.

    `grad_outputs` weights the outputs, and defaults to ones. With `create_graph` the result can be
    differentiated in turn; `retain_graph` defaults to the same. An input that the outputs do not depend on
    is an error, or with `allow_unused` gets None. No gradient passes through `no_grad_vars`.
    """
    if not only_inputs:
        raise ValueError("grad: only_inputs must be True")
    roots = as_list("grad", "outputs", outputs, Tensor, "a Tensor")
    targets = list(map(_edge_of, as_list("grad", "inputs", inputs, Tensor, "a Tensor")))
    constants = as_list(
        "grad", "no_grad_vars", [] if no_grad_vars is None else no_grad_vars, Tensor, "a Tensor"
    )
    blocked = set(filter(None, map(_edge_of, constants)))
    with Recording(create_graph), working_at(roots[0].place if roots else CPU):
        sums: dict[Edge, Any] = {}
        given = seeds_for("grad", "grad_outputs", grad_outputs, len(roots))
        seeds = [_seed("grad", root, seed) for root, seed in zip(roots, given, strict=True)]
        for root, seed in zip(roots, seeds, strict=True):
            if edge := _edge_of(root):
                accumulate(sums, edge, seed if create_graph else seed._array)
        nodes = reachable(sums, blocked)
        if not allow_unused:
            _check_used(targets, {*sums, *(edge for node in nodes for edge in node.edges)})
        sweep = Sweep(nodes, set(filter(None, targets)), blocked)
        retain = create_graph if retain_graph is None else retain_graph
        grads = sweep.run(sums, retain, _revive if create_graph else _as_kept)
        if not allow_unused:
            _check_used(targets, grads)
        found = _unshared((edge and grads.get(edge) for edge in targets), seeds)
        return [_revive(value, None) for value in found]


def _unshared(grads: Iterable[Any], seeds: list[Tensor]) -> Iterator[Any]:
    """The gradients, each in memory of its own. A sum hands its one gradient, maybe a seed, to both terms."""
    taken = {id(seed._array) for seed in seeds}
    for value in grads:
        memory = id(value._array if isinstance(value, Tensor) else value)
        yield cast(value, value.dtype) if value is not None and memory in taken else value  # a recorded copy
        taken.add(memory)


def _check_used(targets: list[Edge | None], used: Container[Edge | None]) -> None:
    for position, edge in enumerate(targets):
        if edge is None or edge not in used:
            reason = (
                "has stop_gradient set, or is not floating" if edge is None else "is not used by the outputs"
            )
            raise ValueError(f"grad: inputs[{position}] {reason}. Pass allow_unused=True to get None for it.")


def _seed(caller: str, output: Tensor, given: Any) -> Tensor:
    if given is None:
        return _filled(output, 1)
    if not isinstance(given, Tensor | np.ndarray):
        raise TypeError(f"{caller}: a gradient must be a Tensor or an array, got {show(given)}")
    check_seed(caller, output._array, given._array if isinstance(given, Tensor) else given)
    if _place_of(given) != output.place:
        raise ValueError(f"{caller}: the gradient is at {_place_of(given)}, but its Tensor at {output.place}")
    seed: Tensor = cast_to(given if isinstance(given, Tensor) else Tensor(given), output.dtype)
    return seed


def _wrap(array: Array, edge: Edge | None = None) -> Tensor:
    tensor = Tensor.__new__(Tensor)
    tensor._array, tensor._edge, tensor._grad, tensor._stop_gradient = array, edge, None, edge is None
    return tensor


def _edge_of(value: object) -> Edge | None:
    return value._edge if isinstance(value, Tensor) and not value._stop_gradient else None


def _as_kept(value: Any, edge: Edge | None) -> Any:
    return value


def _revive(value: Any, edge: Edge | None) -> Any:
    return _wrap(value, edge) if isinstance(value, np.ndarray) or place_of(value) != CPU else value


def _call_eagerly(operator: Operator, inputs: Values, attributes: Values) -> Values:
    arrays = tuple([value._array if isinstance(value, Tensor) else value for value in inputs])
    outputs = operator.run(arrays, attributes)
    edges = list(map(_edge_of, inputs))
    if not (
        any(edges) and is_recording() and any(gives_gradient(operator, i) for i, e in enumerate(edges) if e)
    ):
        return tuple([None if array is None else _wrap(array) for array in outputs])
    # The caller may write to a plain array before the backward pass reads it.
    kept = operator.gradient.kept_inputs if operator.gradient else ()
    arrays = tuple(
        _copy(array) if i in kept and array is value and array is not None else array
        for i, (array, value) in enumerate(zip(arrays, inputs, strict=True))
    )
    tracked = [takes_gradient(operator, i, array) for i, array in enumerate(outputs)]
    copied = operator.gradient.copied_outputs if operator.gradient else ()
    saved = tuple(_copy(x) if i in copied else x for i, x in enumerate(outputs)) if copied else outputs
    node = CallNode(operator, edges, arrays, saved, operator.convert(attributes), tracked)
    return tuple(_revive(array, (node, i) if tracked[i] else None) for i, array in enumerate(outputs))


def _copy(array: Any) -> Any:
    return np.array(array) if place_of(array) == CPU else array.copy()


def _update_eagerly(operator: Operator, inputs: Values, attributes: Values) -> Values:
    arrays = tuple([value._array if isinstance(value, Tensor) else value for value in inputs])
    records = _records_update(operator, inputs)
    recorded = operator.apply(inputs, attributes) if records else ()
    try:
        if records:
            outputs = operator.write(
                arrays, tuple([None if each is None else each._array for each in recorded])
            )
        else:
            outputs = operator.update(arrays, attributes)
    finally:  # a kernel that fails may have written a part
        for source, _ in operator.inplace:
            if isinstance(inputs[source], Tensor):
                note_overwritten(arrays[source])
    results = list(recorded or [_revive(array, None) for array in outputs])
    for source, result in operator.inplace:
        target, array = inputs[source], outputs[result]
        if isinstance(target, Tensor) and array is not None:
            if records:
                _move_to(target, results[result]._edge)
            target._array, results[result] = array, target
        elif not records and target is not None and array is not None:
            results[result] = Tensor(array)  # the caller keeps the plain array
    return tuple(results)


def _records_update(operator: Operator, inputs: Values) -> bool:
    """An operator with no gradient may write a leaf, as an optimiser does, and is then not recorded."""
    if not (is_recording() and any(map(_edge_of, inputs))):
        return False
    leaf = next((i for i, _ in operator.inplace if _edge_of(inputs[i]) and inputs[i].is_leaf), None)
    if leaf is not None and operator.is_differentiable:
        raise ValueError(
            f"{operator.name}: {operator.inputs[leaf].name} is a leaf that wants a gradient, so it can be "
            "written in place only under no_grad()"
        )
    return leaf is None


def _move_to(tensor: Tensor, edge: Edge | None) -> None:
    """The Tensor stands for another value of the graph from now on."""
    retained = tensor._edge and tensor._edge[0].holders.pop(tensor._edge[1], None)
    tensor._edge, tensor._stop_gradient = edge, edge is None
    if retained:
        tensor.retain_grads()


register_handler(Tensor, _call_eagerly, _update_eagerly)
