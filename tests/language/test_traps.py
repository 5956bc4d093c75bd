"""Bodies that tempt a pass to assume too much: views, ties, early exits, mixed types and long sums."""

from pathlib import Path

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from opwright import reference

PACK = Path(__file__).parents[1] / "packs" / "traps"


@pytest.fixture(scope="module")
def compiled(build_pack):
    return build_pack(PACK).ops


@pytest.fixture(scope="module", params=["reference", "compiled"])
def ops(request):
    return reference.load(PACK) if request.param == "reference" else request.getfixturevalue("compiled")


def floats(items):
    return np.array(items, "float32")


def full(shape, value=1):
    return np.full(shape, value, "float32")


# ---- Views


@pytest.mark.parametrize("size", [0, 2, 4, 10**6])
def test_a_flat_view_of_the_wrong_size_is_refused(ops, size):
    assert ops.add_bias(full((2, 3)), floats([1, 2, 3])).tolist() == [[2, 3, 4]] * 2
    with pytest.raises(ValueError, match="view"):
        ops.add_bias(full((2, 3)), full(size))


def test_a_view_under_a_condition_matters_only_where_it_holds(ops):
    x = -floats(np.arange(1, 41).reshape(2, 20))
    assert_array_equal(ops.add_bias_if_positive(x, full(2)), x)
    assert_array_equal(ops.add_bias_if_positive(-x, full((4, 5))), 1 - x)
    with pytest.raises(ValueError, match="view"):
        ops.add_bias_if_positive(-x, full(2))


@pytest.mark.parametrize(
    ("first", "rows", "columns"), [(-1, 1000, 1000), (-1, 1, 1), (1, -1000, -1000), (1, 0, 7)]
)
def test_an_output_whose_view_is_never_reached_is_zeros(ops, first, rows, columns):
    assert_array_equal(ops.fill_if_positive(full(6, first), rows, columns), np.zeros(6))
    assert_array_equal(ops.count_into_view(full(6, -1), rows), np.zeros(6))


def test_an_empty_max_over_a_view_that_does_not_fit_is_still_a_float(ops):
    assert ops.max_of_view(full(3), 0) == -inf


def test_views_of_one_tensor_may_be_mixed(ops):
    assert ops.two_views(full((2, 2))).tolist() == [[2, 0], [0, 0]]


def test_the_gradient_goes_through_mixed_views(compiled):
    x = floats([[2, 3], [4, 5]])
    assert compiled.scale_by_first_grad(x, full((2, 2))).tolist() == [[16, 2], [2, 2]]


# ---- Order


def test_an_argmax_may_run_over_several_windows(ops):
    x = floats(np.random.default_rng(0).integers(0, 4, 40))
    windows = ([j for d in (-4, 2) for j in range(i + d, i + d + 3) if 0 <= j < 40] for i in range(40))
    assert ops.best_of_two_windows(x).tolist() == [max(each, key=x.__getitem__) for each in windows]


def test_a_tie_goes_to_the_first_in_the_loops_order(ops):
    assert ops.best_by_columns(floats([[0, 1], [1, 0]]))[1].tolist() == [[2]]


def test_the_gradient_of_a_tie_follows_it(compiled):
    assert compiled.best_by_columns_grad(floats([[0, 1], [1, 0]]), full((1, 1))).tolist() == [[0, 0], [1, 0]]


def test_a_search_stops_at_its_answer(ops):
    assert ops.searches(full(4)).tolist() == [[1] * 4, [0] * 4, [1] * 4, [1] * 4]
    with pytest.raises(IndexError):
        ops.searches(floats([1, 1, 1, 0]))


# ---- Types


def test_an_integer_beside_a_float_is_stored_whole(ops):
    big = 2**53 + 1
    x = np.array([big, 2**63 - 1, -3, 0])
    assert ops.positive_or_minus_one(x).tolist() == [[big, 2**63 - 1, -1, -1], [big, 2**63 - 1, -2, -1]]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_power_of_a_half_is_not_quite_a_square_root(ops, dtype):
    assert_array_equal(ops.root(np.array([-inf, 4, -1, inf] * 9, dtype)), [inf, 2, np.nan, inf] * 9)


def test_float64_arrays_and_values_are_computed_in_float64(ops):
    assert ops.wide_sums(floats([2**24, 1, 1])).tolist() == [16777218] * 3


def test_an_expression_of_attributes_is_rounded_once(ops):
    assert_array_equal(ops.decay(full(19), 0.9999999), full(19, 1 - 0.9999999))


# ---- Long sums


def assert_exact_enough(found, terms, count):
    assert_allclose(found, np.float64(terms) * count, rtol=1e-5)


@pytest.mark.parametrize("shape", [(20_000_000, 1), (1_000_000, 19), (300_000, 70)])
def test_sums_down_columns_do_not_drift(compiled, shape):
    x = full(shape, 0.1)
    assert_exact_enough(compiled.column_means(x), x[0], 1)
    assert_exact_enough(compiled.column_sums(x), x[0], len(x))
    assert_exact_enough(compiled.positive_column_sums(x), x[0], len(x))


@pytest.mark.parametrize("shape", [(1, 2**25), (4000, 6000), (2**23, 3)])
def test_a_sum_of_everything_does_not_drift(compiled, shape):
    assert_exact_enough(compiled.total(full(shape, 0.1)), np.float32(0.1), np.prod(shape))


def test_a_complex_sum_does_not_drift(compiled):
    assert_allclose(compiled.total(np.full((2000, 3000), 0.1 - 0.3j, "complex64")), 6e5 - 18e5j, rtol=1e-5)


def test_the_references_sum_does_not_drift():
    assert_exact_enough(reference.load(PACK).total(full((1, 20_000), 0.1)), np.float32(0.1), 20_000)


@pytest.mark.parametrize("shape", [(4_000_000, 1), (500_000, 19)])
def test_the_gradients_of_a_scale_and_a_bias_do_not_drift(compiled, shape):
    g = full(shape, 0.1)
    _, scale_grad, b_grad = compiled.affine_grad(full(shape), full(()), full(shape[1]), g)
    assert_exact_enough(scale_grad, g[0, 0], g.size)
    assert_exact_enough(b_grad, g[0], len(g))


def test_the_gradient_of_a_gather_does_not_drift(compiled):
    ids, g = np.arange(6_000_000) % 2 * 2, full(6_000_000, 0.1)
    assert_exact_enough(compiled.gather_grad(full(3), ids, g), [g[0], 0, g[0]], 3_000_000)


def test_a_row_that_is_gathered_often_does_not_drift_among_rows_that_are_not(compiled):
    ids = np.arange(400_000)
    ids[ids % 100 != 0] = 7
    found = compiled.gather_rows_grad(full((len(ids), 19)), ids, full((len(ids), 19), 0.1))
    assert_exact_enough(found, full(19, 0.1), np.bincount(ids, minlength=len(ids))[:, None])


def test_the_gradients_of_a_long_correlation_do_not_drift(compiled):
    g = full(6000, 0.1)
    x_grad, w_grad = compiled.correlate_grad(full(6000), full(6000), g)
    assert_exact_enough(x_grad, g, np.arange(1, 6001))
    assert_exact_enough(w_grad, g, np.arange(6000, 0, -1))


# ---- Values that are not used


@pytest.mark.parametrize("repeats", [1, 20])
def test_a_rejected_value_has_no_gradient(compiled, repeats):
    x = floats([1, 0] * repeats)
    assert compiled.reciprocals_grad(x, full(())).tolist() == [-1, 0] * repeats
    assert compiled.reciprocals_in_scratch_grad(x, full(())).tolist() == [-1, 0] * repeats
    assert compiled.softplus_grad(100 * x, full(len(x))).tolist() == [1, 0.5] * repeats
    assert compiled.root_or_zero_grad(2 * x - 1, full(len(x))).tolist() == [0.5, 0] * repeats
