"""Calls an entry's C for one signature: its slots, the memory of its outputs, and the copies that C needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, TypeAlias

import numpy as np
from numpy import empty

from .._shapes.dtypes import NAMES, Array, name_of
from .._shapes.meta import Meta
from .in_place import written
from .lists import each
from .memo import remember
from .operator import Operator, Values
from .signature import Attribute, Input

# A plan runs the kernel on inputs of one set of shapes and dtypes, with one set of attributes.
Plan: TypeAlias = Callable[[Values], Values]
# The positions of some inputs, each with its strides in bytes.
Strides: TypeAlias = tuple[tuple[int, tuple[int, ...]], ...]

_MISALIGNED = 7  # OW_MISALIGNED


class NativeCall:
    """`inputs` and `outputs` hold a Meta, a list of them or None for each of the operator's.

    The outputs at the `unwanted` positions may be left holding anything.
    """

    def __init__(
        self,
        operator: Operator,
        inputs: Sequence[Any],
        attributes: Values,
        outputs: Sequence[Any],
        unwanted: Sequence[int] = (),
    ) -> None:
        assert operator.pack.library is not None
        self._operator, self._library = operator, operator.pack.library
        self._ffi = ffi = self._library.ffi
        self._kernel = getattr(self._library.lib, f"ow_call_{operator.name}")
        self._inputs, self.outputs = inputs, outputs
        pairs = zip(operator.outputs, outputs, strict=True)
        self._input_fields = [_tensor_slot(ffi, meta) for meta in inputs]
        self._output_fields = [
            _tensor_slot(ffi, None if each.data_dependent else meta) for each, meta in pairs
        ]
        for position in unwanted:
            self._output_fields[position]["unwanted"] = True
        self._attributes, self._slots = attributes, self._new_slots(attributes)
        self._tables = [_table(ffi, meta) if type(meta) is list else None for meta in (*inputs, *outputs)]
        self._read = [
            arg.needs_buffer and meta is not None for arg, meta in zip(operator.inputs, inputs, strict=True)
        ]
        self._strided = [i for i, arg in enumerate(operator.inputs) if arg.strided and self._read[i]]
        self._strided_slots: dict[Strides, Any] = {}
        self._targets: list[int] = []
        self._produced = [i for i, output in enumerate(operator.outputs) if output.data_dependent]

    def plan(self) -> Plan:
        """The fastest way to make new outputs."""
        if self._operator.has_lists or self._produced:
            return self.general
        entry = self._library.lib.ow_find_entry(self._operator.name.encode())
        addresses = (int(self._ffi.cast("uintptr_t", pointer)) for pointer in (entry, self._slots))
        layouts = tuple([meta and (meta.shape, meta.dtype) for meta in self.outputs])
        return MethodType(
            self._library.calls.run, (*addresses, tuple(self._read), layouts, empty, self._recover)
        )

    def _recover(self, code: int, arrays: Values) -> Values:
        """The C leaves a strided or misaligned array to the general way."""
        if code != _MISALIGNED:
            raise self._library.error(code)
        return self.general(arrays)

    def general(self, arrays: Values) -> Values:
        return tuple(self._run(self._attributes, arrays, {}))

    def allow_direct_updates(self) -> None:
        """Lets `update` hand the caller's arrays straight to the C, where the signature is that simple."""
        sources = {result: source for source, result in self._operator.inplace}
        is_simple = all(self._read) and not self._operator.has_lists and len(sources) == len(self.outputs)
        if is_simple and all(self.outputs[i] == self._inputs[source] for i, source in sources.items()):
            self._targets = [sources[i] for i in range(len(sources))]

    def update(self, arrays: Values, attributes: Values) -> Values:
        """Writes into the inputs of `inplace`."""
        if self._targets:
            slots = self._slots if attributes is self._attributes else self._new_slots(attributes)
            # cffi refuses a strided or read-only array, and the C a misaligned one, or two that overlap.
            from_buffer, targets = self._ffi.from_buffer, tuple(map(arrays.__getitem__, self._targets))
            try:
                pointers = [from_buffer("char[]", target, True) for target in targets]
                code = self._kernel(slots, *map(from_buffer, arrays), *pointers)
            except (ValueError, TypeError):
                code = _MISALIGNED
            if not code:
                return targets
            if code != _MISALIGNED:
                raise self._library.error(code)
        self._operator.check_targets(arrays)
        sources = {result: source for source, result in self._operator.inplace if arrays[source] is not None}
        outputs = self._run(attributes, arrays, sources)
        for result, source in sources.items():
            outputs[result] = written(arrays[source], outputs[result])
        return tuple(outputs)

    def _slots_for(self, attributes: Values, strides: Strides = ()) -> Any:
        if attributes is not self._attributes:
            return self._new_slots(attributes, strides)
        slots = self._strided_slots.get(strides) if strides else self._slots
        if slots is None:
            remember(self._strided_slots, strides, (), slots := self._new_slots(attributes, strides))
        return slots

    def _new_slots(self, attributes: Values, strides: Strides = ()) -> Any:
        ffi, inputs = self._ffi, self._input_fields.copy()
        for i, steps in strides:
            itemsize = self._inputs[i].dtype.itemsize
            inputs[i] = {**inputs[i], "strides": ffi.new("int64_t[8]", [step // itemsize for step in steps])}
        tensors, values = iter(inputs), iter(attributes)
        fields = [
            next(tensors) if isinstance(arg, Input) else attribute_slot(ffi, arg, next(values))
            for arg in self._operator.args
        ]
        fields += self._output_fields
        # The slots only point at the items in `fields`, so their destructor keeps those alive.
        return ffi.gc(ffi.new("ow_slot[]", fields), lambda _: fields)

    def _run(
        self, attributes: Values, arrays: Values, sources: dict[int, int], copy: bool | None = None
    ) -> list[Any]:
        """`sources` has, for some outputs, the input whose memory they take. That of its copy, if need be."""
        ffi, given = self._ffi, list(arrays)
        strides: Strides = ()
        for i in self._strided:
            if _has_own_strides(array := arrays[i]) and not copy and i not in sources.values():
                strides += ((i, array.strides),)
                given[i] = array[(slice(1),) * array.ndim]  # its first element, whose address cffi takes
        dense = [
            _dense(array, meta, copy) if read else None
            for array, meta, read in zip(given, self._inputs, self._read, strict=True)
        ]
        outputs = [
            None
            if meta is None or i in self._produced
            else _shaped(dense[sources[i]], meta)
            if i in sources
            else each(_empty, meta)
            for i, meta in enumerate(self.outputs)
        ]
        held: list[Any] = []
        pairs = zip((*dense, *outputs), self._tables, strict=True)
        pointers = [self._pointer(value, table, held) for value, table in pairs]
        for i in self._produced:
            pointers[len(dense) + i] = ffi.gc(ffi.new("ow_tensor *"), self._library.lib.ow_free_result)
        code = self._kernel(self._slots_for(attributes, strides), *pointers)
        # Only the C can tell: NumPy takes a complex array for aligned at half of its element size.
        if code == _MISALIGNED and not copy:
            del dense, outputs, pointers, held, pairs
            return self._run(attributes, arrays, sources, copy=True)
        if code:
            raise self._library.error(code)
        for i in self._produced:
            outputs[i] = self.outputs[i] and _adopted(ffi, pointers[len(dense) + i], self.outputs[i])
        return outputs

    def _pointer(self, value: Any, table: bytes | None, held: list[Any]) -> Any:
        """`held` gets the buffers of a list's items, so that none is resized during the call."""
        ffi = self._ffi
        if table is None:
            return ffi.NULL if value is None else ffi.from_buffer(value)
        items = ffi.from_buffer("ow_tensor[]", bytearray(table))
        if value is not None:
            held.append(buffers := list(map(ffi.from_buffer, value)))
            for item, buffer in zip(items, buffers, strict=True):
                item.data = buffer
        return items


def _has_own_strides(array: Any) -> bool:
    """Whether it is not dense, but the C can read it: its elements are native, and whole ones apart."""
    if type(array) is not np.ndarray or array.flags.c_contiguous:
        return False
    return array.dtype.isnative and not math.gcd(*array.strides) % array.itemsize


def _dense(value: Any, meta: Any, copy: bool | None) -> Any:
    if type(meta) is list:
        return [
            np.array(item, like.dtype, order="C", copy=copy) for item, like in zip(value, meta, strict=True)
        ]
    return np.array(value, meta.dtype, order="C", copy=copy)


def _shaped(value: Any, meta: Any) -> Any:
    if type(meta) is list:
        return list(map(_shaped, value, meta))
    return value if value.shape == meta.shape else value.reshape(meta.shape)


def _empty(meta: Any) -> Array:
    return empty(meta.shape, meta.dtype)


def _adopted(ffi: Any, tensor: Any, meta: Meta) -> Array:
    """An array over the memory that the C allocated, which goes when `tensor` does."""
    shape = tuple(tensor.shape[0 : tensor.rank])
    data = ffi.gc(tensor.data, lambda _: tensor)
    return np.ndarray(shape, meta.dtype, ffi.buffer(data, math.prod(shape) * meta.dtype.itemsize))


def _code(meta: Meta) -> int:
    return NAMES.index(name_of(meta.dtype))


def _table(ffi: Any, metas: list[Meta]) -> bytes:
    """A list's `ow_tensor`s, with no data."""
    items = ffi.new("ow_tensor[]", [(ffi.NULL, _code(meta), meta.ndim, meta.shape) for meta in metas])
    return bytes(ffi.buffer(items))


def _tensor_slot(ffi: Any, meta: Any) -> dict[str, Any]:
    if meta is None or type(meta) is list:
        return {"length": -1 if meta is None else len(meta)}
    return {"integer": _code(meta), "items": ffi.new("int64_t[]", meta.shape), "length": meta.ndim}


def attribute_slot(ffi: Any, attribute: Attribute, value: Any) -> dict[str, Any]:
    real, text = attribute.kind in ("float", "double"), attribute.kind in ("str", "dtype")
    if attribute.is_list and text:
        texts = [ffi.new("char[]", (item or "").encode()) for item in value]
        return {"items": ffi.gc(ffi.new("char *[]", texts), lambda _: texts), "length": len(value)}
    if attribute.is_list:
        return {"items": ffi.new("double[]" if real else "int64_t[]", value), "length": len(value)}
    if text:
        return {"items": ffi.new("char[]", (value or "").encode())}
    return {"real": value} if real else {"integer": value, "real": float(value)}
