"""The three kinds of entry in a pack: a compiled kernel, a Python kernel, and `invoke`."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from types import MethodType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from .._cuda.devices import Device
from .._shapes.dtypes import Array
from .._shapes.meta import Meta, meta_of, shapes_agree
from .infer import Inferred, ShapeFunction, infer
from .lists import each, is_list, items_in, labelled
from .memo import remember, signature
from .native import NativeCall, Plan
from .operator import Operator, Values, overlaps
from .signature import Attribute, Input, Output, Required
from .unwanted import following_hints

if TYPE_CHECKING:
    from .._cuda.call import DeviceCall


class KernelOperator(Operator):
    """An entry with a kernel. It checks a call once, and keeps a plan for calls of that signature.

    `chooser` is the DataType attribute that gives the element type, if there is one.
    """

    def __init__(
        self,
        name: str,
        args: Sequence[Input | Attribute],
        outputs: Sequence[Output],
        dtypes: tuple[str, ...],
        shapes: ShapeFunction,
        independent: Mapping[str, str] | None = None,
        inplace: Mapping[str, str] | None = None,
        chooser: str | None = None,
    ) -> None:
        super().__init__(name, args, outputs, inplace)
        self.dtypes, self.chooser = dtypes, chooser
        #: For some tensors, the variable of the shape function that labels their axes.
        self.independent = independent or {}
        self._shapes = shapes
        self._plans: dict[Values, Plan] = {}
        self._updates: dict[Values, NativeCall] = {}
        self._device_calls: dict[Values, DeviceCall] = {}
        self._all_visible = len(self._visible) == len(self.outputs) > 1
        self._only_output = len(self._visible) == len(self.outputs) == 1

    def infer(self, metas: Sequence[Meta | None], attributes: Values) -> tuple[Meta | None, ...]:
        return self._infer(metas, attributes).outputs

    def variables(self, metas: Sequence[Meta | None], attributes: Values) -> Mapping[str, Any]:
        """Those of the shape function, where the entry has a use for them."""
        return self._infer(metas, attributes).variables

    def forget_calls(self) -> None:
        super().forget_calls()
        self._plans.clear()
        self._updates.clear()
        self._device_calls.clear()

    def call(self, inputs: Values, attributes: Values) -> Any:
        plan = self._plans.get(self._signature(inputs, attributes))
        outputs = plan(inputs) if plan else self.apply(inputs, attributes)
        return outputs[0] if self._only_output else outputs if self._all_visible else self.returned(outputs)

    def run(self, arrays: Values, attributes: Values) -> Values:
        key = self._signature(arrays, attributes)
        plan = self._plans.get(key)
        if plan is None:
            arrays = tuple(map(self.as_array, self.inputs, arrays))
            plan = self._plan(arrays, self.convert(attributes))
            remember(self._plans, key, attributes, plan)
        return plan(arrays)

    def compute(self, arrays: Values, attributes: Values) -> Values:
        return self._plan(arrays, attributes)(arrays)

    @cached_property
    def _signature(self) -> Callable[[Values, Values], Values]:
        """Makes the keys of the plans. A compiled library does the commonest several times as fast."""
        library = self.pack.library
        return MethodType(library.calls.signature, (ndarray, signature)) if library else signature

    def _infer(self, metas: Sequence[Any], attributes: Values) -> Inferred:
        self.pack.check_current()
        return infer(self, self._shapes, self.dtypes, self.chooser, metas, attributes)

    def _plan(self, arrays: Values, attributes: Values) -> Plan:
        key = self._signature(arrays, attributes)
        if not key and (device := self.device(arrays)):
            return self.plan_on(device, arrays, attributes)
        plan = self._plans.get(key)
        if plan is None:
            metas = [each(meta_of, array) for array in arrays]
            inferred = self._infer(metas, attributes)
            self._check_sizes(inferred.outputs)
            plan = self._make_plan(metas, attributes, inferred)
            if not all(array.dtype.isnative for array in items_in(arrays)):
                plan = _swapping_bytes(plan)
            remember(self._plans, key, attributes, plan)
        return plan

    @abstractmethod
    def _make_plan(self, metas: list[Any], attributes: Values, inferred: Inferred) -> Plan: ...

    @abstractmethod
    def plan_on(self, device: Device, arrays: Values, attributes: Values) -> Plan:
        """The plan for arrays on a GPU."""

    def _check_sizes(self, metas: Sequence[Any]) -> None:
        """NumPy raises MemoryError only for sizes that it can count."""
        for output, value in zip(self.outputs, metas, strict=True):
            for name, meta in labelled(output.name, value):
                if math.prod(filter(None, meta.shape)) * meta.dtype.itemsize >= 2**63:
                    raise MemoryError(f"{self.name}: {name} of shape {meta.shape} is too large for memory")


def _swapping_bytes(plan: Plan) -> Plan:
    def native(array: Any) -> Any:
        return array if array.dtype.isnative else array.astype(meta_of(array).dtype, "C")

    return lambda arrays: plan(tuple([each(native, array) for array in arrays]))


class CompiledOperator(KernelOperator):
    """An entry whose kernel is C."""

    def call_in_place(self, inputs: Values, attributes: Values) -> Any:
        if self._is_steady and (call := self._updates.get(signature(inputs, ()))):
            return self.returned(self._update(call, inputs, self.convert(attributes)))
        return super().call_in_place(inputs, attributes)

    def update(self, arrays: Values, attributes: Values) -> Values:
        values = self.convert(attributes)
        call = self._updates.get(self._update_key(arrays, values))
        if call is None and (device := self.device(arrays)):
            return self._update_on(device, tuple(map(self.as_array, self.inputs, arrays)), values)
        if call is None and any(output.data_dependent for output in self.outputs):
            return super().update(arrays, attributes)
        return self._update(call or self._plan_update(arrays, values), arrays, values)

    @cached_property
    def _is_steady(self) -> bool:
        """Whether the C refuses outputs that were inferred for other attributes, before it writes any."""
        return not any(output.optional for output in self.outputs)

    def _update_key(self, arrays: Values, attributes: Values) -> Values:
        """A step's number or a cache's position changes with each call, and seldom changes a shape."""
        return signature(arrays, () if self._is_steady else attributes)

    def _update(self, call: NativeCall, arrays: Values, attributes: Values) -> Values:
        try:
            return call.update(arrays, attributes)
        except (TypeError, ValueError, IndexError, ArithmeticError):
            try:
                checked = self._plan_update(arrays, attributes)
            except Exception as refusal:  # it says more than the C did
                raise refusal from None
            if checked.outputs == call.outputs:
                raise
        return checked.update(arrays, attributes)

    def _plan_update(self, arrays: Values, attributes: Values) -> NativeCall:
        metas = [each(meta_of, self.as_array(*pair)) for pair in zip(self.inputs, arrays, strict=True)]
        self.check_targets(arrays)
        outputs = self._infer(metas, attributes).outputs
        self._check_sizes(outputs)
        self.check_update(metas, outputs)
        call = NativeCall(self, metas, attributes, outputs)
        if all(array.dtype.isnative for array in items_in(arrays)):
            call.allow_direct_updates()
        remember(self._updates, self._update_key(arrays, attributes), attributes, call)
        return call

    def _make_plan(self, metas: list[Any], attributes: Values, inferred: Inferred) -> Plan:
        def plan_without(unwanted: tuple[int, ...]) -> Plan:
            return NativeCall(self, metas, attributes, inferred.outputs, unwanted).plan()

        has_choice = len(self.outputs) > 1 and self.name in self.pack.forward_of
        return following_hints(self, plan_without) if has_choice else plan_without(())

    def plan_on(self, device: Device, arrays: Values, attributes: Values) -> Plan:
        return partial(self._device_call(arrays, attributes).run_on, device, sources={})

    def _update_on(self, device: Device, arrays: Values, attributes: Values) -> Values:
        if any(output.data_dependent for output in self.outputs):
            raise NotImplementedError(
                f"{self.name}: on a GPU, a call whose sizes depend on data is not in place"
            )
        call = self._device_call(arrays, attributes)
        self.check_update(arrays, call.outputs)
        sources = {result: source for source, result in self.inplace if arrays[source] is not None}
        return call.run_on(device, arrays, sources)

    def _device_call(self, arrays: Values, attributes: Values) -> DeviceCall:
        metas = tuple([each(meta_of, array) for array in arrays])
        call = self._device_calls.get(key := signature(metas, attributes))
        if call is None:
            from .._cuda.call import DeviceCall

            outputs = self._infer(metas, attributes).outputs
            self._check_sizes(outputs)
            remember(
                self._device_calls, key, attributes, call := DeviceCall(self, metas, attributes, outputs)
            )
        return call


class PythonOperator(KernelOperator):
    """An entry with `kernel.python`, which takes the inputs and then `variables` of the shape function."""

    def __init__(
        self,
        name: str,
        args: Sequence[Input | Attribute],
        outputs: Sequence[Output],
        dtypes: tuple[str, ...],
        shapes: ShapeFunction,
        kernel: Callable[..., Values],
        variables: tuple[str, ...],
        independent: Mapping[str, str] | None = None,
        inplace: Mapping[str, str] | None = None,
        chooser: str | None = None,
    ) -> None:
        super().__init__(name, args, outputs, dtypes, shapes, independent, inplace, chooser)
        self._kernel = kernel
        self._variables = variables

    def _make_plan(self, metas: list[Any], attributes: Values, inferred: Inferred) -> Plan:
        rest = tuple(map(inferred.variables.get, self._variables))
        viewers = [partial(_read_only, arg) for arg in self.inputs]

        def plan(arrays: Values) -> Values:
            results = self._kernel(*map(each, viewers, arrays), *rest)
            outputs: Values = ()
            for output, meta, result in zip(self.outputs, inferred.outputs, results, strict=True):
                if meta is None or output.is_list:
                    outputs += (None if meta is None else self._checked_list(output.name, meta, result),)
                else:
                    others = tuple(items_in(arrays + outputs))
                    outputs += (_unaliased(self._checked(output.name, meta, result), others),)
            return outputs

        return plan

    def plan_on(self, device: Device, arrays: Values, attributes: Values) -> Plan:
        inferred = self._infer([each(meta_of, array) for array in arrays], attributes)
        rest = tuple(map(inferred.variables.get, self._variables))

        def plan(arrays: Values, module: Any) -> Values:
            def given(array: Any) -> Any:
                is_meta = type(array) is Meta
                return module.broadcast_to(module.zeros((), array.dtype), array.shape) if is_meta else array

            def owned(name: str, meta: Meta, result: Any) -> Any:
                self._check_result(name, meta, result, module.ndarray)
                return result.copy(order="C")

            results = self._kernel(*(each(given, array) for array in arrays), *rest)
            outputs: list[Any] = []
            for output, meta, result in zip(self.outputs, inferred.outputs, results, strict=True):
                if meta is not None and output.is_list:
                    self._check_length(output.name, meta, result)
                    pairs = zip(labelled(output.name, meta), result, strict=True)
                    outputs.append([owned(*named, item) for named, item in pairs])
                else:
                    outputs.append(meta and owned(output.name, meta, result))
            return tuple(outputs)

        return partial(device.run_python, self.name, plan)

    def _checked(self, name: str, meta: Meta, result: Any) -> Array:
        self._check_result(name, meta, result, ndarray | np.generic)
        return np.asarray(result, meta.dtype)

    def _check_result(self, name: str, meta: Meta, result: Any, kind: Any) -> None:
        got = meta_of(result) if isinstance(result, kind) else type(result).__name__
        if isinstance(got, str) or got.dtype != meta.dtype or not shapes_agree(got.shape, meta.shape):
            raise RuntimeError(f"{self.name}: infer_meta says that {name} is {meta}; the kernel gave {got}")

    def _check_length(self, name: str, metas: Any, results: Any) -> None:
        if not is_list(results) or len(results) != len(metas):
            got = len(results) if is_list(results) else type(results).__name__
            raise RuntimeError(
                f"{self.name}: infer_meta says that {name} has {len(metas)} items; the kernel gave {got}"
            )

    def _checked_list(self, name: str, metas: Any, results: Any) -> list[Array]:
        self._check_length(name, metas, results)
        pairs = zip(labelled(name, metas), results, strict=True)
        return [self._checked(label, meta, result).copy() for (label, meta), result in pairs]


def _unaliased(array: Array, others: Values) -> Array:
    """`array`, or a copy if writing to an element could fail, or change another of it or of `others`."""
    # A transposed array is kept as it is. Any other layout may hold an element twice.
    dense = array.flags.forc or array.transpose(np.argsort(array.strides)).flags.f_contiguous
    return array if dense and array.flags.writeable and not overlaps(array, others) else array.copy()


def _read_only(arg: Input, array: Any) -> Array:
    if not arg.needs_buffer:
        return np.broadcast_to(np.zeros((), array.dtype), array.shape)
    view: Array = array.view()
    view.flags.writeable = False
    return view


class InvokeOperator(Operator):
    """An entry that calls another. `passes` and `constants` give the target's arguments, by their names.

    What is passed is one of the entry's own arguments, or `x.dtype()` for the dtype of its input `x`.
    """

    def __init__(
        self,
        name: str,
        args: Sequence[Input | Attribute],
        outputs: Sequence[Output],
        target: str,
        passes: Mapping[str, str],
        constants: Mapping[str, Any],
        inplace: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(name, args, outputs, inplace)
        self._target = target
        self.passes = passes
        self.constants = constants

    @property
    def target(self) -> Operator:
        return self.pack.operators[self._target]

    @property
    def is_composite(self) -> bool:
        """With no backward of its own, a call is recorded as the target's, and so has that one's gradient."""
        return self.gradient is None and bool(self.target.inputs)

    @property
    def is_differentiable(self) -> bool:
        return self.gradient is not None or self.target.is_differentiable

    def infer(self, metas: Sequence[Meta | None], attributes: Values) -> tuple[Meta | None, ...]:
        return self.delegate(self.target.infer, metas, attributes)

    def compute(self, arrays: Values, attributes: Values) -> Values:
        target = self.target
        if not target.inputs and isinstance(target, KernelOperator) and (device := self.device(arrays)):
            # As with `zeros_like`, only this entry's own inputs say where the result belongs.
            return self.delegate(lambda _, values: target.plan_on(device, (), values)(()), arrays, attributes)
        return self.delegate(target.run, arrays, attributes)

    def apply(self, inputs: Values, attributes: Values) -> Values:
        if not self.is_composite:
            return super().apply(inputs, attributes)
        return self.delegate(self.target.apply, inputs, self.convert(attributes))

    def delegate(
        self, run: Callable[[Values, Values], Values], inputs: Sequence[Any], values: Values
    ) -> Values:
        """This entry's outputs, where `run` gives the target's."""
        names = [arg.name for arg in self.inputs] + [arg.name for arg in self.attributes]
        own = dict(zip(names, (*inputs, *values), strict=True))
        for arg, value in zip(self.inputs, inputs, strict=True):
            if (asked := f"{arg.name}.dtype()") in self.passes.values():
                own[asked] = next((meta.dtype for meta in items_in([self.as_meta(arg, value)])), None)
        given = {**self.constants, **{name: own[source] for name, source in self.passes.items()}}
        target = self.target
        tensors, attributes = target.split([given.get(arg.name, default_of(arg)) for arg in target.args])
        try:
            outputs = run(tensors, target.convert(attributes))
        except (TypeError, ValueError, IndexError, ArithmeticError) as error:
            if not str(error).startswith(f"{target.name}: "):
                raise
            raise self.blame(error) from None
        if len(outputs) == len(self.outputs):
            return outputs
        return tuple(
            value for value, spec in zip(outputs, target.outputs, strict=True) if not spec.intermediate
        )


def default_of(arg: Input | Attribute) -> Any:
    """What an argument is when nothing supplies it."""
    return None if isinstance(arg, Input) or arg.default is Required.REQUIRED else arg.default
