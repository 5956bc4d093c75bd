"""`dilation`, which Paddle lacks: a window takes every d-th cell."""

from pathlib import Path

import numpy as np
import opwright_ops as ow
import pytest
from opwright_ops.nn import functional as F

X = np.array([[[1, 5, 4, 2, 3, 9, 0]]], "float32")


def test_max_and_its_mask(run):
    out, mask = run(lambda x: F.max_pool1d(x, 2, 1, return_mask=True, dilation=2), X)
    assert out.ravel().tolist() == [4, 5, 4, 9, 3]
    assert mask.ravel().tolist() == [2, 1, 2, 5, 4]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"padding": 2}, [5 / 2, 8 / 3, 7 / 3, 3 / 2]),
        ({"padding": 2, "exclusive": False}, [5 / 3, 8 / 3, 7 / 3, 3 / 3]),
        ({"padding": "SAME"}, [5 / 2, 8 / 3, 7 / 3, 3 / 2]),
        ({"padding": [1, 0], "exclusive": False, "ceil_mode": True}, [7 / 3, 16 / 3, 11 / 2]),
        ({"divisor_override": 2}, [8 / 2, 7 / 2]),
    ],
)
def test_an_average_counts_the_cells_taken(run, options, expected):
    (out,) = run(lambda x: F.avg_pool1d(x, 3, 2, dilation=2, **options), X)
    np.testing.assert_allclose(out.ravel(), expected, rtol=1e-6)


def test_lp_and_the_layers():
    x = np.array([[[[3, 0, 4], [1, 1, 1], [12, 0, 0]]]], "float64")
    assert ow.nn.LPPool2D(2, 2, dilation=2)(x).ravel().tolist() == [13]
    assert ow.nn.MaxPool2D(2, 1, dilation=(1, 2))(x).ravel().tolist() == [4, 12]
    assert ow.nn.AvgPool3D((1, 2, 2), dilation=2)(x[None]).ravel().tolist() == [19 / 4]


@pytest.mark.parametrize("pool", [F.max_pool2d, F.avg_pool2d, lambda x, *a, **k: F.lp_pool2d(x, 2, *a, **k)])
def test_gradient(check_gradient, pool):
    x = np.random.default_rng(0).standard_normal((2, 2, 7, 9))
    check_gradient(lambda x: pool(x, 3, 2, 1, dilation=(2, 3)), x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: F.max_pool1d(X, 2, dilation=0), "dilation must be at least 1"),
        (lambda: F.max_pool1d(X, 2, dilation=7), "does not fit"),
        (lambda: F.max_pool1d(X, 2, dilation=[1, 1]), "dilation must be one integer or a list of 1"),
        (lambda: F.max_pool1d(X, 2, 1, 1, dilation=8), "nothing but padding"),
        (lambda: F.avg_pool1d(X, 2, 1, [3, 3], dilation=8), "nothing but padding"),
        (lambda: ow.ops.pool1d(X, [2], adaptive=True, dilation=[2]), "take no dilation"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_program_saved_without_it():
    executor = ow.static.Executor()
    prefix = str(Path(__file__).with_name("before_dilation"))
    program, (name,), fetches = ow.static.load_inference_model(prefix, executor)
    x = np.arange(16, dtype="float32").reshape(1, 1, 4, 4)
    results = executor.run(program, feed={name: x}, fetch_list=fetches)
    expected = [[5, 7, 13, 15], [5, 7, 13, 15], [2.5, 4.5, 10.5, 12.5], [10, 18, 42, 50]]
    assert [result.ravel().tolist() for result in results] == expected
