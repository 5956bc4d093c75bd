"""The edges of strips, register tiles, gathers and narrow lanes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

PACK = Path(__file__).parents[1] / "packs" / "schedules"


@pytest.fixture(scope="module")
def ops(build_pack):
    return build_pack(PACK).ops


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype("float32") / 4 for shape in shapes]


@pytest.mark.parametrize("rows", [1, 7, 48, 49, 101])
@pytest.mark.parametrize("poison", [0.5, np.nan, np.inf])
def test_a_rejected_key_gives_its_queries_no_gradient_whatever_it_holds(ops, rows, poison):
    query, key, seed = normal((rows, 37), (41, 37), (rows,))
    allowed = np.arange(41) % 3
    kept = key[allowed > 0].astype("float64")
    key[allowed == 0] = poison
    slopes = seed[:, None] / np.cosh(query @ kept.T) ** 2
    assert_allclose(ops.attend(query, key, allowed), np.tanh(query @ kept.T).sum(1), atol=1e-5)
    query_grad, key_grad = ops.attend_grad(query, key, allowed, seed)
    assert_allclose(query_grad, slopes @ kept, atol=1e-5)
    assert_allclose(key_grad[allowed > 0], slopes.T @ query, atol=1e-5)
    assert not key_grad[allowed == 0].any()


@pytest.mark.parametrize("step", [1, -1])
def test_a_gather_from_a_small_view_whose_rows_lie_more_than_32_bits_apart(ops, step, tmp_path):
    whole = np.memmap(tmp_path / "sparse", "float32", "w+", shape=(3, 2**30 + 64))
    x, rows = np.asarray(whole)[::step, :40], np.arange(40) % 3
    x[:] = normal((3, 40))[0]
    assert_allclose(ops.pick(x, rows), np.exp(x[rows, np.arange(40)]), rtol=1e-6)


@pytest.mark.parametrize("size", [1, 31, 33, 200])
@pytest.mark.parametrize("limit", [-(2**31), -1, 0, 100, 254, 255, 65636])
def test_bytes_are_compared_with_any_integer_and_wrap_when_stored(ops, size, limit):
    x = np.random.default_rng(0).integers(256, size=size)
    x[::5], x[::7] = 0, 255
    left, right = np.pad(x, 1, "edge")[:-2], np.pad(x, 1, "edge")[2:]
    expected = np.where(x > limit, (left - right) // 3, np.minimum(left, right))
    assert_array_equal(ops.spread(x.astype("uint8"), limit), expected.astype("uint8"))


def test_a_16_bit_output_that_is_read_back_is_rounded_once(ops):
    x = np.arange(5 * 33).reshape(5, 33).astype("float16") / 8
    assert_allclose(ops.centre(x), x - x.astype("float64").mean(1, keepdims=True), atol=4e-3)


@pytest.mark.parametrize("tokens", [1, 13, 49, 150])
@pytest.mark.parametrize("size", [1, 5, 100, 2**62])
def test_the_gradient_of_a_running_softmax_over_a_band(ops, tokens, size):
    query, key, seed = normal(*[(tokens, 21)] * 3)
    ages = np.subtract.outer(np.arange(tokens), np.arange(tokens))
    weights = np.exp(query.astype("float64") @ key.T) * ((ages >= 0) & (ages < size))
    weights /= weights.sum(1, keepdims=True)
    slopes = weights * (seed @ key.T - (seed * (weights @ key)).sum(1, keepdims=True))
    query_grad, key_grad = ops.look_back_grad(query, key, seed, size)
    assert_allclose(query_grad, slopes @ key, atol=1e-5)
    assert_allclose(key_grad, slopes.T @ query + weights.T @ seed, atol=1e-5)


@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_key_reaches_only_the_gradients_of_the_queries_in_its_band(ops, poison):
    query, key, seed = normal(*[(120, 37)] * 3)
    clean, _ = ops.look_back_grad(query, key, seed, 30)
    key[50] = poison
    spoilt, _ = ops.look_back_grad(query, key, seed, 30)
    assert_allclose(np.delete(spoilt, range(50, 80), 0), np.delete(clean, range(50, 80), 0), atol=1e-6)
    assert np.isnan(spoilt[50:80]).any(1).all()


@pytest.mark.parametrize("rows", [1, 7, 101])
@pytest.mark.parametrize("shift", [-(2**62), -3, 0, 60, 2**62])
def test_a_triangular_product_reads_nothing_beyond_its_triangle(ops, rows, shift):
    a, x = normal((rows, rows), (rows, 35))
    inside = np.tri(rows, k=np.clip(shift, -rows, rows), dtype=bool)
    result = ops.lower_product(np.where(inside, a, np.float32("nan")), x, shift)
    assert_allclose(result, (a * inside).astype("float64") @ x, atol=1e-5)


@pytest.mark.parametrize("queries", [2, 900])
def test_each_head_takes_its_own_rows_with_a_copy_or_without(ops, queries):
    x, seed = normal((5, 3, 19), (queries, 3, 19))
    rows, heads = np.random.default_rng(0).integers(5, size=(queries, 3)), np.arange(3)
    assert_array_equal(ops.take_by_head(x, rows), x[rows, heads])
    expected = np.zeros(x.shape)
    np.add.at(expected, (rows, heads), seed)
    assert_allclose(ops.take_by_head_grad(x, rows, seed), expected, atol=1e-5)
    rows[-1, -1] = 5
    with pytest.raises(IndexError, match="index 5 is out of range for axis 0 of x"):
        ops.take_by_head(x, rows)


@pytest.mark.parametrize("stride", [1, 2, 5, 6, 2**50])
@pytest.mark.parametrize("count", [0, 1, 37])
def test_a_clamped_filter_with_any_stride(ops, count, stride):
    """A padded copy for the longest would not fit in any memory."""
    x, weight, seed = normal((50,), (5,), (count,))
    taps = np.clip(np.arange(count)[:, None] * stride + np.arange(5) - 2, 0, 49)
    assert_allclose(ops.clamped_filter(x, weight, count, stride), x[taps] @ weight, atol=1e-6)
    x_grad, weight_grad = ops.clamped_filter_grad(x, weight, seed, count, stride)
    assert_allclose(x_grad, np.bincount(taps.ravel(), np.outer(seed, weight).ravel(), 50), atol=1e-6)
    assert_allclose(weight_grad, seed @ x[taps], atol=1e-6)


@pytest.mark.parametrize("length", [5, 17, 31, 50, 63])
@pytest.mark.parametrize("poison", [-1e3, -np.inf])
def test_a_filter_that_its_activation_rejects_gives_no_gradient_whatever_it_holds(ops, length, poison):
    x, weight, seed = normal((2, 19, length), (14, 19, 3), (14, length))
    x, dead = np.abs(x), np.arange(14) % 5 == 0
    weight[dead] = 0
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1)]), 3, axis=2)
    totals = np.einsum("fctk,fck->ft", windows.repeat(7, axis=0), weight)
    slopes = seed * (totals > 0)
    terms = np.einsum("gft,gfck->gctk", slopes.reshape(2, 7, -1), weight.reshape(2, 7, 19, 3))
    expected = sum(np.pad(terms[..., k], [(0, 0), (0, 0), (k, 2 - k)]) for k in range(3))[..., 1:-1]
    weight[dead] = poison
    assert_allclose(ops.grouped_filters(x, weight), np.maximum(totals, 0), atol=1e-5)
    assert_allclose(ops.grouped_filters_grad(x, weight, seed)[0], expected, atol=1e-5)


def test_weights_with_too_few_channels_are_refused_only_if_they_are_read(ops):
    x, weight = normal((2, 4, 9), (6, 3, 2))
    with pytest.raises(IndexError, match="axis 1 of weight"):
        ops.grouped_filters(x, weight)
    assert not ops.grouped_filters(x[..., :1], weight[..., :1]).any()
