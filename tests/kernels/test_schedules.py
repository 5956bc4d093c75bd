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
