"""Fixtures for the tests of the built-in pack."""

import numpy as np
import opwright_ops as ow
import pytest


def _flat(result):
    return list(result) if isinstance(result, tuple) else [result]


def _statically(function, *arrays, unknown=0):
    ow.enable_static()
    try:
        with ow.static.program_guard(program := ow.static.Program()):
            feed = {f"x{i}": array for i, array in enumerate(arrays)}
            variables = [
                ow.static.data(
                    name, [None] * min(unknown, array.ndim) + list(array.shape[unknown:]), array.dtype
                )
                for name, array in feed.items()
            ]
            result = function(*variables)
        fetched = ow.static.Executor().run(program, feed=feed, fetch_list=[result])
    finally:
        ow.disable_static()
    for variable, array in zip(_flat(result), fetched, strict=True):
        assert all(size in (-1, real) for size, real in zip(variable.shape, array.shape, strict=True))
        assert unknown or -1 not in variable.shape
    return fetched


@pytest.fixture(params=["arrays", "tensors", "static", "static-unknown"])
def run(request):
    """Calls a function of arrays in each of the ways that there are, and returns a list of arrays."""
    return {
        "arrays": lambda function, *arrays: _flat(function(*arrays)),
        "tensors": lambda function, *arrays: [
            part.numpy() for part in _flat(function(*map(ow.to_tensor, arrays)))
        ],
        "static": _statically,
        "static-unknown": lambda function, *arrays: _statically(function, *arrays, unknown=8),
    }[request.param]


@pytest.fixture
def check_gradient():
    """Holds the gradient of a real loss on `function` to central differences, along random directions."""

    def check(function, *arrays):
        rng = np.random.default_rng(0)

        def like(array):
            values = rng.standard_normal(array.shape)
            return values + 1j * rng.standard_normal(array.shape) if array.dtype.kind == "c" else values

        weights = like(function(*arrays))
        tensors = [ow.to_tensor(array, stop_gradient=False) for array in arrays]
        out = function(*tensors)
        if weights.dtype.kind == "c":
            (out.real() * weights.real + out.imag() * weights.imag).sum().backward()
        else:
            (out * weights).sum().backward()
        for i, tensor in enumerate(tensors):
            step = 1e-6 * like(arrays[i])
            above, below = (
                function(*arrays[:i], arrays[i] + sign * step, *arrays[i + 1 :]) for sign in (1, -1)
            )
            expected = np.vdot(weights, above - below).real / 2
            assert np.vdot(tensor.grad.numpy(), step).real == pytest.approx(expected, rel=1e-5)

    return check
