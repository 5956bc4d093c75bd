"""Sums that threads share by adding to copies. Small integers make every order of addition exact."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PACK = Path(__file__).parents[1] / "packs" / "shared_sums"


@pytest.fixture(scope="module")
def pack(build_pack):
    return build_pack(PACK)


@pytest.fixture(params=[1, 2, 3, 8])
def ops(request, pack):
    before = pack.get_num_threads()
    pack.set_num_threads(request.param)
    yield pack.ops
    pack.set_num_threads(before)


def integers(shape, dtype="float32", below=4, start=-3):
    return np.random.default_rng(len(shape)).integers(start, below, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "uint8", "int32", "int64"])
@pytest.mark.parametrize(("shape", "rows"), [((100_003, 31), 7), ((90_001, 67), 1001), ((3, 1_000_003), 2)])
def test_each_block_joins_the_sums_once(ops, dtype, shape, rows):
    x, ids = integers(shape, dtype), integers(shape[:1], "int64", rows, 0)
    x = x * (1 + 2j) if dtype == "complex64" else x
    out, whole = ops.tally(x, ids, rows)
    assert_array_equal(out, [x[ids == row].sum(0, dtype) for row in range(rows)])
    assert whole == x.sum(dtype=dtype)


def test_a_large_call_has_blocks_whose_bits_do_not_depend_on_the_threads(ops, pack):
    x, ids = np.ones((200_000, 16)), np.zeros(200_000, "int64")
    x[0] = 2.0**54  # beside which a one is lost
    out, _ = ops.tally(x, ids, 1)
    pack.set_num_threads(1)
    assert (out > 2.0**54).all()
    assert_array_equal(out, ops.tally(x, ids, 1)[0])


def test_an_error_in_a_late_block_is_raised(ops):
    ids = np.zeros(200_000, "int64")
    ids[-5] = 9
    with pytest.raises(IndexError, match="index 9"):
        ops.tally(np.ones((200_000, 16), "float32"), ids, 2)


@pytest.mark.parametrize("shape", [(1001, 2003), (2003,), (1001, 1), (1,)])
def test_the_gradient_of_an_input_that_may_be_broadcast(ops, shape):
    x, y, seed = integers((1001, 2003)), integers(shape), integers((1001, 2003), start=0)[::-1].copy()
    x_grad, y_grad = ops.scale_grad(x, y, seed)
    axes = tuple(axis for axis, length in enumerate((1, *shape)[-2:]) if length == 1)
    assert_array_equal(x_grad, seed * y)
    assert_array_equal(y_grad, (seed * x).sum(axes, dtype="float64").reshape(shape))


@pytest.mark.parametrize("batch", [1, 2])
def test_a_scatter_inside_a_batch(ops, batch):
    ids, seed = integers((batch, 301, 403), "int64", 500, 0), integers((batch, 301, 403))
    x_grad = ops.sample_grad(np.zeros((batch, 19, 500), "float32"), ids, seed)
    for n in range(batch):
        assert_array_equal(x_grad[n], np.tile(np.bincount(ids[n].ravel(), seed[n].ravel(), 500), (19, 1)))


def test_the_gradient_of_a_long_recurrences_weight_does_not_drift(pack):
    x, w = np.full((300_000, 9), 0.3), np.full((9, 9), 0.02)
    narrow, wide = (
        pack.ops.recur_grad(*(each.astype(dtype) for each in (x, w, x)))[1]
        for dtype in ("float32", "float64")
    )
    assert_allclose(narrow, wide, rtol=1e-5)
