"""Early exits, views, scratch arrays, bits, broadcasts and lists, against values worked out another way."""

import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from opwright import reference
from opwright._compiler import compile_entries
from opwright._spec import load_pack

PACK = Path(__file__).parents[1] / "packs" / "flow"


@pytest.fixture(scope="module")
def compiled(build_pack):
    return build_pack(PACK).ops


@pytest.fixture(scope="module", params=["reference", "compiled"])
def ops(request):
    return reference.load(PACK) if request.param == "reference" else request.getfixturevalue("compiled")


def floats(items):
    return np.array(items, "float64")


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape)


# ---- Control flow


def test_a_while_loop_and_its_gradient(ops, compiled):
    x = normal(7)
    assert_allclose(ops.newton_root(x), np.hypot(x, 1))
    assert_allclose(compiled.newton_root_grad(x, np.ones(7)), x / np.hypot(x, 1), rtol=1e-6)


def test_a_while_loop_that_counts_leaves_the_names_of_the_body_alone(ops, compiled):
    x = floats([1, 10, 100, 1000, 10000])
    assert ops.sum_every_other(x) == 20201
    assert_array_equal(compiled.sum_every_other_grad(x, floats(1)), [1, 0, 2, 0, 2])


def test_break_leaves_a_whole_grid_and_continue_skips_the_rest(ops, compiled):
    x = floats([[2, -9, 3], [-5, 99, 7], [4, 4, 4]])
    assert ops.product_until(x, 50) == -60
    gradient = compiled.product_until_grad(x, floats(1), 50)
    assert gradient.tolist() == [[-30, 0, -20], [12, 0, 0], [0, 0, 0]]


def test_a_gradient_sees_a_variable_as_it_was_before_a_branch_changed_it(compiled):
    assert compiled.scale_by_count_grad(floats([2, -1, 3]), np.ones(3)).tolist() == [3, 3, 3]


def test_a_function_returns_from_its_loops(ops):
    x = floats([[-1, 0.5, 2], [-3, -2, -1]])
    assert ops.searches(x, 6).tolist() == [[1, 0.5, 2, 8, 2], [-1, 0, 0, 16, 1]]


def test_a_loop_that_ends_early_is_checked_only_as_far_as_it_goes(ops):
    assert ops.first_square(floats([0, -1, 5, 5, 2])) == 2
    with pytest.raises(IndexError):
        ops.first_square(floats([0, -1, 5]))


@pytest.mark.parametrize("counted", [False, True])
def test_ctrl_c_stops_a_loop_that_would_not_end(compiled, counted, request):
    # A test run in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        compiled.spin(floats([1]), counted)
    assert compiled.spin(floats([7]), False) == 7


def test_anything_that_a_loop_runs_over_can_be_reversed(ops):
    x = floats([1, 2, 3, 4])
    assert ops.backwards(x, -1).tolist() == [42, 4321, 10, 321]
    assert ops.backwards(x, 2).tolist() == [3, 4321, 10, 3]


def test_shape_code_has_while_loops_and_lists_too(ops):
    assert ops.padded_shape(normal(3, 5), -1).shape == (3, 8)
    assert ops.padded_shape(normal(3, 5), 0).shape == (4, 5)


# ---- Views


@pytest.mark.parametrize(("start", "stop"), [(0, 4), (1, 3), (2, 99), (3, 1), (99, 200)])
def test_a_slice_is_clamped(ops, start, stop):
    x = normal(3, 4)
    expected = [[len(row[start:stop]), row[start:stop].sum(), row[1:3].sum()] for row in x]
    assert_allclose(ops.slices(x, start, stop), expected)


@pytest.mark.parametrize(("start", "stop"), [(-1, 2), (0, -1)])
def test_a_negative_bound_raises(ops, start, stop):
    with pytest.raises(IndexError, match="negative"):
        ops.slices(normal(3, 4), start, stop)


def test_a_copy_reads_before_it_writes_and_needs_equal_shapes(ops):
    x = np.arange(9.0).reshape(3, 3)
    assert ops.shift_rows(x, 2).tolist() == [[-1, -1, -1], [0, 1, 2], [4, 3, 5]]
    with pytest.raises(ValueError, match="shape"):
        ops.shift_rows(x, 1)


BROADCASTS = [
    ((), (), ()),
    ((19,), (1,), (2, 1)),
    ((2, 1, 19), (3, 1), (2, 3, 19)),
    ((2, 3, 1), (2, 3, 1), (1,)),
    ((4, 1), (0,), ()),
    ((1, 2, 1, 2, 1, 2, 1, 2), (2, 1, 2, 1, 2, 1), (2,)),
]


@pytest.mark.parametrize("shapes", BROADCASTS, ids=str)
def test_inputs_broadcast_as_in_numpy(ops, compiled, shapes):
    x, y, mask = normal(*shapes[0]), normal(*shapes[1]) + 1, np.asarray(normal(*shapes[2]) > 0)
    x, y, expected = np.asarray(x), np.asarray(y), np.where(mask, x * y, y)
    assert_allclose(ops.blend(x, y, mask), expected)
    x_grad, y_grad = compiled.blend_grad(x, y, mask, np.ones_like(expected))
    assert (x_grad.shape, y_grad.shape) == shapes[:2]
    assert_allclose([(x_grad * x).sum(), (y_grad * y).sum()], [(expected * mask).sum(), expected.sum()])


def test_shapes_that_do_not_broadcast_are_refused(ops):
    with pytest.raises(ValueError, match=r"broadcast"):
        ops.blend(normal(2, 3), normal(2), np.array(True))
    with pytest.raises(ValueError):
        ops.add_to_rows(normal(2, 3), normal(1, 2, 3))


@pytest.mark.parametrize("shapes", [((3, 1), (5,)), ((5,), ()), ((2, 17), (2, 17))])
def test_a_broadcast_view_takes_subscripts_of_its_own(ops, shapes):
    x, y = (np.asarray(normal(*shape)) for shape in shapes)
    rows = np.arange(np.broadcast_shapes(*shapes, (1, 1))[0])[:, np.newaxis]
    assert_allclose(ops.add_to_rows(x, y), x + rows * y)


def test_broadcast_inputs_are_compiled_once():
    programs = compile_entries(load_pack(PACK), ["blend"]).programs
    assert {len(program.cases) for program in programs.values()} == {1} and "blend_grad" in programs


# ---- Scratch arrays and types


@pytest.mark.parametrize("steps", range(4))
def test_two_scratch_arrays_swap_names_and_a_third_name_stays_with_its_array(ops, steps):
    states = [x := floats([1, 2, 3])]
    for _ in range(steps):
        states.append(states[-1] * np.roll(states[-1], -1))
    assert_array_equal(ops.diffuse(x, steps), states[-1] + 1000 * states[steps // 2 * 2])


def test_a_list_holds_the_widest_type_that_is_put_in_it(ops):
    assert ops.widening(np.array([0.75, 1], "float32"), 2**53 + 1).tolist() == [2**53 + 1, 3, 1]


def test_compute_is_the_type_of_floats(ops):
    assert ops.small_part(np.array([0.25], "float32")) == 0.25
    assert ops.thirds(np.array([1], "uint8")).item() == float(np.float32(1 / 3))


# ---- Built-ins


@pytest.mark.parametrize("size", [0, 1, 16, 17, 100, 1000])
def test_a_sort_is_stable_with_nan_last(ops, size):
    x = np.random.default_rng(size).choice([nan, -inf, inf, -0.0, 0.0, 1, 2, 3], size)
    values, places = ops.order(x)
    assert_array_equal(places, np.argsort(x, kind="stable"))
    assert_array_equal(values, np.sort(x))


def test_reductions_take_views(ops, compiled):
    x = floats([[1, 700, 700, -3], [-inf, -inf, -inf, -inf], [0, -inf, 0, -inf]])
    expected = [[1, 3, 3, 700 + np.log(2)], [0, 0, 0, -inf], [0, 1, 0, np.log(2)]]
    assert_allclose(ops.extremes(x), expected)
    gradient = compiled.extremes_grad(x, np.ones((3, 4)))
    assert_allclose(gradient, [[0, 0.5, 0.5, 0], [0, 0, 0, 0], [0.5, 0, 0.5, 0]], atol=1e-300)


@pytest.mark.parametrize("shift", [0, 3, 60])
def test_bits(ops, shift):
    x, k = np.array([0, 1, -1, 77, -(2**63), 2**63 - 1]), -6
    columns = [x & k, x | k, x ^ k, ~x, x << shift, x >> shift, np.full(6, (k << shift) & 255)]
    assert_array_equal(ops.bits(x, k, shift), np.stack(columns, axis=1))


def test_a_shift_may_overflow_and_may_not_be_negative(ops):
    x = np.array([-5])
    assert ops.bits(x, 0, 200)[0, 4:].tolist() == [0, -1, 0]
    with pytest.raises(OverflowError):
        ops.bits(x, 1, 63)
    with pytest.raises(ValueError, match="negative shift"):
        ops.bits(x, 1, -1)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_random_is_splitmix(ops, compiled, dtype):
    """These are the generator's well-known first outputs for the seed 1234567."""
    words = [6457827717110365317, 3203168211198807973, 9817491932198370423, 4593380528125082431]
    assert ops.chances(1234567, 0, 4, dtype).tolist() == [(word >> 40) / 2**24 for word in words]
    values = ops.chances(-3, 2**32 - 500, 1000, dtype)
    assert_array_equal(values, compiled.chances(-3, 2**32 - 500, 1000, "float64"))
    assert values.dtype == dtype and abs(values.mean() - 0.5) < 0.03 and len(set(values)) == 1000


# ---- Outputs and lists


def test_the_kernel_sets_a_length(ops, compiled):
    x = floats([3, -1, 2])
    assert ops.positive_squares(x).tolist() == [[3, 9], [2, 4]]
    assert compiled.positive_squares_grad(x, np.ones((2, 2))).tolist() == [7, 0, 5]
    with pytest.raises(ValueError, match="negative"):
        ops.positive_squares(x, -3)
    with pytest.raises(ValueError, match="must have shape"):
        compiled.positive_squares_grad(x, np.ones((1, 2)))


def test_a_list_has_any_length(ops):
    items = [normal(rows % 3, 2) for rows in range(1000)]
    assert_array_equal(ops.join(items), np.concatenate(items))
    assert ops.join([]).shape == (0, 0)
    with pytest.raises(ValueError, match="expected 2 columns"):
        ops.join([normal(1, 2), normal(1, 3)])


def test_a_list_of_outputs_and_its_gradient(ops, compiled):
    x = floats([1, 2, 3])
    assert [part.tolist() for part in ops.cut(x, [1, 0, 2])] == [[1], [], [4, 9]]
    assert compiled.cut_grad(x, [floats([1]), floats([10, 100])], [1, 2]).tolist() == [2, 40, 600]
    with pytest.raises(ValueError, match="must have shape"):
        compiled.cut_grad(x, [floats([1, 10]), floats([100])], [1, 2])


def test_items_may_differ_in_rank(ops, compiled):
    xs = [normal(2, 3), np.asarray(normal()), normal(19)]
    for result, x in zip(ops.multiply_each(xs, xs), xs, strict=True):
        assert_allclose(result, x * x)
    with pytest.raises(ValueError, match="must have shape"):
        compiled.multiply_each(xs, xs[::-1])


def test_an_update_in_place_reads_the_old_values(ops, compiled):
    x = floats([2, 3, 5, 7])
    assert ops.mirror_sum(x).tolist() == [2, 15, 15, 14]
    assert compiled.mirror_sum_grad(x, np.ones(4)).tolist() == [8, 10, 6, 2]
    assert compiled.mirror_sum_(x) is x and x.tolist() == [2, 15, 15, 14]
