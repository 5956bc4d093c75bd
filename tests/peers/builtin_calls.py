"""The `examples` of the built-in ops.yaml as calls, and what the pack's own Tensors give for them."""

import inspect
from pathlib import Path
from typing import NamedTuple

import numpy as np
import opwright_ops as ow
import pytest
import yaml
from opwright_ops._operators import PACK


class Call(NamedTuple):
    name: str
    arrays: dict
    attributes: dict

    @property
    def differentiable(self):
        operator = PACK.operators[self.name]
        names = [operator.inputs[position].name for position in sorted(operator.gradient.gives)]
        return [name for name in names if name in self.arrays]

    def run(self, module, tensors):
        """The outputs as a tuple."""
        result = getattr(module.ops, self.name)(**tensors, **self.attributes)
        return result if isinstance(result, tuple) else (result,)

    def arguments(self, tensors):
        bound = inspect.signature(getattr(ow.ops, self.name)).bind(**tensors, **self.attributes)
        bound.apply_defaults()
        return bound.args

    def expected(self):
        """The outputs, a gradient for the first of them, and the gradients that it gives."""
        tensors = {name: ow.to_tensor(array, stop_gradient=False) for name, array in self.arrays.items()}
        outputs = self.run(ow, tensors)
        seed = noise(outputs[0].shape, outputs[0].dtype)
        grads = ow.grad(outputs[0], [tensors[name] for name in self.differentiable], ow.to_tensor(seed))
        return [output.numpy() for output in outputs], seed, [grad.numpy() for grad in grads]


def noise(shape, dtype="float64"):
    real, imaginary = np.random.default_rng(len(shape)).standard_normal((2, *shape))
    return np.array(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def assert_same(got, expected):
    assert len(got) == len(expected)
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)


def _call(name, example):
    operator, attributes, arrays = PACK.operators[name], dict(example), {}
    element = "float64" if "float64" in operator.dtypes else "complex128"
    for arg in operator.inputs:
        if (given := attributes.pop(arg.name, None)) is not None:
            dtype = "int64" if arg.role == "index" else element
            is_shape = isinstance(given, list)
            arrays[arg.name] = noise(given, dtype) if is_shape else np.array(given["value"], dtype)
    return Call(name, arrays, attributes)


_ENTRIES = yaml.safe_load((Path(__file__).parents[2] / "ops.yaml").read_text("utf-8"))
_CALLS = [_call(entry["op"], entry["examples"][0]) for entry in _ENTRIES]
each_operator = pytest.mark.parametrize("call", _CALLS, ids=[call.name for call in _CALLS])
