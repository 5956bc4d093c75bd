"""Pooling and unpooling at their edges. Each one-dimensional case runs in every rank and layout."""

import weakref
from itertools import pairwise

import ml_dtypes
import numpy as np
import opwright_ops as ow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opwright_ops import infer_meta
from opwright_ops.nn import functional as F

inf, nan = np.inf, np.nan
# What the other axes get, where a case gives a value for its own.
NEUTRAL = {"kernel_size": 1, "stride": 1, "output_size": 1, "padding": 0}


class Line:
    """Lays a line of values along one spatial axis, and calls the function of that rank."""

    def __init__(self, data_format, axis):
        self.data_format, self.rank, self.axis = data_format, len(data_format) - 2, axis

    def spread(self, value, other):
        return [value if axis == self.axis else other for axis in range(self.rank)]

    def array(self, values, dtype="float32"):
        spatial = self.spread(len(values), 1)
        return np.array(values, dtype).reshape(
            (1, *spatial, 1) if self.data_format[-1] == "C" else (1, 1, *spatial)
        )

    def call(self, family, *tensors, **options):
        if family == "fractional_max_pool" and self.rank == 1:
            pytest.skip("fractional pooling has no 1-D form")
        for name in options.keys() & NEUTRAL.keys():
            if isinstance(options[name], tuple):
                options[name] = [side for pair in self.spread(options[name], (0, 0)) for side in pair]
            elif isinstance(options[name], int):
                options[name] = self.spread(options[name], NEUTRAL[name])
        return getattr(F, f"{family}{self.rank}d")(*tensors, data_format=self.data_format, **options)

    def __call__(self, family, values, dtype="float32", **options):
        result = self.call(family, self.array(values, dtype), **options)
        return (
            [part.ravel().tolist() for part in result]
            if isinstance(result, tuple)
            else result.ravel().tolist()
        )

    def gradient(self, family, values, *others, **options):
        x = ow.to_tensor(self.array(values, "float64"), stop_gradient=False)
        self.call(family, x, *others, **options).sum().backward()
        return x.grad.numpy().ravel().tolist()


@pytest.fixture(params=["NCL-0", "NLC-0", "NCHW-0", "NCHW-1", "NHWC-1", "NCDHW-2", "NDHWC-0"])
def line(request):
    data_format, axis = request.param.split("-")
    return Line(data_format, int(axis))


@pytest.mark.parametrize(("length", "count"), [(6, 2), (33, 7)])
def test_ceil_mode_with_and_without_the_mask(line, length, count):
    ends = [min(5 * i + 4, length - 1) for i in range(count)]
    options = {"kernel_size": 5, "stride": 5, "ceil_mode": True}
    assert line("max_pool", range(length), **options) == ends
    assert line("max_pool", range(length), return_mask=True, **options) == [ends, ends]


def test_a_last_window_that_starts_past_the_input_is_dropped(line):
    options = {"kernel_size": 2, "stride": 2, "padding": 1, "ceil_mode": True}
    assert line("max_pool", [1, 2, 3, 4, 5], return_mask=True, **options) == [[1, 3, 5], [0, 2, 4]]
    assert line("avg_pool", [1, 2, 3], **options) == [1, 2.5]


@pytest.mark.parametrize("family", ["max_pool", "avg_pool", "lp_pool"])
@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2], {"kernel_size": 3}, "kernel_size 3 does not fit"),
        ([1, 2], {"kernel_size": 0, "stride": 1}, "kernel_size must be at least 1"),
        ([1, 2], {"kernel_size": 1, "padding": -1}, "must not be negative"),
        ([1, 2], {"kernel_size": 2, "padding": (2, 0)}, "nothing but padding"),
        ([1, 2], {"kernel_size": 2, "padding": (0, 2)}, "nothing but padding"),
        ([], {"kernel_size": 2, "padding": 1}, "empty spatial axis"),
        ([1, 2], {"kernel_size": 1, "stride": 0}, "strides must be at least 1"),
        ([1, 2], {"kernel_size": 1, "padding": "VALID", "ceil_mode": True}, "ceil_mode"),
        ([1, 2], {"kernel_size": 1, "padding": "FULL"}, "FULL"),
    ],
)
def test_bad_windows_are_refused(line, family, values, options, message):
    extra = {"norm_type": 2} if family == "lp_pool" else {}
    with pytest.raises(ValueError, match=f"^{family}{line.rank}d: .*{message}"):
        line(family, values, **options, **extra)


def test_padding_above_half_the_kernel(line):
    assert line("max_pool", [1, 2, 3], kernel_size=3, stride=1, padding=2) == [1, 2, 3, 3, 3]


@pytest.mark.parametrize("lead", [(0, 3), (2, 0)])
def test_an_empty_batch_or_channel_axis(lead):
    x = np.ones((*lead, 4, 4), "float32")
    out, mask = F.max_pool2d(x, 2, return_mask=True)
    for result in (out, mask, F.avg_pool2d(x, 2), F.lp_pool2d(x, 2, 2), F.adaptive_avg_pool2d(x, 2)):
        assert result.shape == (*lead, 2, 2)
    assert F.max_unpool2d(out, mask, 2).shape == x.shape


@pytest.mark.parametrize(
    ("padding", "data_format", "pairs"),
    [
        (1, "NCHW", [(1, 1), (1, 1)]),
        ([1, 2], "NCHW", [(1, 1), (2, 2)]),
        ([1, 0, 2, 1], "NCHW", [(1, 0), (2, 1)]),
        ([[0, 0], [0, 0], [1, 0], [2, 1]], "NCHW", [(1, 0), (2, 1)]),
        (np.array([[0, 0], [1, 0], [2, 1], [0, 0]]), "NHWC", [(1, 0), (2, 1)]),
        ("same", "NCHW", [(1, 1), (0, 1)]),
        ("Valid", "NHWC", [(0, 0), (0, 0)]),
    ],
)
def test_padding_forms(padding, data_format, pairs):
    x = np.random.default_rng(0).random((2, 3, 5, 6))
    padded = np.pad(x, [(0, 0), (0, 0), *pairs])
    expected = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, ::2].max((4, 5))
    order = (0, 2, 3, 1) if data_format == "NHWC" else (0, 1, 2, 3)
    got = F.max_pool2d(x.transpose(order), 3, 2, padding, data_format=data_format)
    assert_array_equal(got, expected.transpose(order))


@pytest.mark.parametrize(
    "padding", [[1, 1, 1], [[0, 0], [1, 0], [0, 0], [0, 0]], [[1, 0], [0, 0], [0, 0], [0, 0]], []]
)
def test_malformed_padding_is_refused(padding):
    with pytest.raises(ValueError, match="padding must"):
        F.max_pool2d(np.ones((1, 1, 4, 4)), 2, padding=padding)


def test_same_and_uneven_padding_with_the_mask(line):
    for padding in ("SAME", (0, 1)):
        got = line("max_pool", [1, 2, 3, 4, 5], kernel_size=2, padding=padding, return_mask=True)
        assert got == [[2, 4, 5], [1, 3, 4]]


@pytest.mark.parametrize(
    "size",
    [[2, 2], (2, 2), np.array([2, 2]), np.int32(2), [np.int64(2), 2], ow.to_tensor(np.ones((2, 2))).shape],
)
def test_every_spelling_of_a_size(size):
    x = np.arange(16.0).reshape(1, 1, 4, 4)
    assert F.max_pool2d(x, size, size).ravel().tolist() == [5, 7, 13, 15]
    assert F.adaptive_max_pool2d(x, size).ravel().tolist() == [5, 7, 13, 15]


@pytest.mark.parametrize(("good", "bad"), [(2, 2.0), ((2, 2), (2.0, 2.0)), (1, True), ([1, 1], [1, True])])
def test_a_size_that_only_equals_an_integer_is_refused(good, bad):
    x = np.ones((1, 1, 4, 4))
    F.max_pool2d(x, good)
    with pytest.raises(TypeError, match="max_pool2d: kernel_size takes integers"):
        F.max_pool2d(x, bad)


@pytest.mark.parametrize(
    ("values", "dtype", "value", "position"),
    [
        ([5, nan, 2], "float32", nan, 1),
        ([nan, 7, nan], "float32", nan, 0),
        ([-inf, -inf], "float32", -inf, 0),
        ([-1e300, -2e300], "float64", -1e300, 0),
        ([1, 3, 3], "float32", 3, 1),
        ([-128, -128], "int8", -128, 0),
        ([2**62, 2**62 + 1], "int64", 2**62 + 1, 1),
    ],
)
def test_maximum(line, values, dtype, value, position):
    out, mask = line("max_pool", values, dtype, kernel_size=len(values), return_mask=True)
    assert_array_equal(out, [value])
    assert mask == [position]
    assert_array_equal(line("max_pool", values, dtype, kernel_size=len(values)), [value])


@pytest.mark.parametrize("return_mask", [False, True])
def test_the_first_tie_in_row_major_order_takes_the_gradient(return_mask):
    x = ow.to_tensor(np.array([[[[0.0, 1.0], [1.0, 1.0]]]]), stop_gradient=False)
    result = F.max_pool2d(x, 2, return_mask=return_mask)
    (result[0] if return_mask else result).sum().backward()
    assert x.grad.numpy().ravel().tolist() == [0, 1, 0, 0]


def test_a_plane_too_large_for_the_mask_is_refused():
    assert (
        infer_meta.max_pool2d_with_index(ow.Meta((1, 1, 2**16, 2**15), "uint8"), [2, 2])[1].dtype == "int32"
    )
    with pytest.raises(ValueError, match="int32 mask"):
        infer_meta.max_pool2d_with_index(ow.Meta((1, 1, 2**16, 2**15 + 1), "uint8"), [2, 2])


def test_what_an_average_counts(line):
    options = {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}
    assert_allclose(line("avg_pool", [1, 2, 3, 4], **options), [1.5, 3, 4], 1e-6)
    assert_allclose(line("avg_pool", [1, 2, 3, 4], exclusive=False, **options), [1, 3, 2], 1e-6)
    assert line("avg_pool", [1, 2, 3, 4], divisor_override=1, **options) == [3, 9, 4]
    assert line("avg_pool", [1, 2, 3], kernel_size=2, padding="SAME", exclusive=False) == [1.5, 1.5]
    with pytest.raises(ValueError, match="divisor_override"):
        line("avg_pool", [1, 2, 3, 4], divisor_override=0, **options)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16])
def test_16_bit_floats_accumulate_in_float32(line, dtype):
    assert line("avg_pool", [1] * 5000, dtype, kernel_size=5000) == [1]
    assert line("avg_pool", [49152] * 4, dtype, kernel_size=4) == [49152]


def test_integers_are_not_averaged(line):
    with pytest.raises((TypeError, ValueError), match="int32"):
        line("avg_pool", [1, 2], "int32", kernel_size=2)


def test_adaptive_windows(line):
    assert line("adaptive_avg_pool", range(1, 11), output_size=3) == [2.5, 5.5, 8.5]
    assert line("adaptive_avg_pool", [1, 3], output_size=3) == [1, 2, 3]
    assert line("adaptive_max_pool", [1, 3], output_size=4, return_mask=True) == [[1, 1, 3, 3], [0, 0, 1, 1]]
    assert line("adaptive_max_pool", [1, 3], output_size=0) == []


def test_adaptive_output_sizes():
    x = np.ones((2, 3, 7, 5))
    assert F.adaptive_avg_pool2d(x, [None, 3]).shape == (2, 3, 7, 3)
    assert F.adaptive_avg_pool2d(x, (2, None), "NHWC").shape == (2, 2, 7, 5)
    assert F.adaptive_avg_pool2d(x, [0, 3]).shape == (2, 3, 0, 3)
    for size in ([3], [3, 3, 3], [], -1):
        with pytest.raises(ValueError, match="output_size"):
            F.adaptive_max_pool2d(x, size)


@pytest.mark.parametrize(
    ("values", "p", "plain", "absolute"),
    [
        ([-3, 1], 1, -2, 4),
        ([-3, 1], inf, 1, 3),
        ([-3, 4], 2, 5, 5),
        ([-3, 1], 3, nan, 28 ** (1 / 3)),
        ([0, 2], -1, 0, 0),
    ],
)
def test_lp(line, values, p, plain, absolute):
    assert_allclose(line("lp_pool", values, norm_type=p, kernel_size=2), [plain], 1e-6)
    assert_allclose(line("lp_pool", values, norm_type=p, kernel_size=2, absolute=True), [absolute], 1e-6)


def test_lp_edges(line):
    assert line("lp_pool", [3, 4, 5], norm_type=2, kernel_size=2, ceil_mode=True) == [5, 5]
    exact = (0.3**1.7 + 0.7**1.7) ** (1 / 1.7)
    assert_allclose(line("lp_pool", [0.3, 0.7], "float64", norm_type=1.7, kernel_size=2), [exact], 1e-14)
    with pytest.raises(ValueError, match="norm_type"):
        line("lp_pool", [3, 4], norm_type=0, kernel_size=2)


@pytest.mark.parametrize(("p", "slope"), [(1, 1), (1.5, 0), (2, 0), (3, 0)])
def test_the_lp_gradient_of_an_all_zero_window(line, p, slope):
    assert line.gradient("lp_pool", [0, 0], norm_type=p, kernel_size=2) == [slope, slope]


def fractional_windows(line, length, **options):
    """Rising values show where each window ends, and falling ones where it starts."""
    lasts = line("fractional_max_pool", range(length), return_mask=True, **options)[1]
    firsts = line("fractional_max_pool", range(length, 0, -1), return_mask=True, **options)[1]
    return [(first, last + 1) for first, last in zip(firsts, lasts, strict=True)]


def test_fractional_windows(line):
    assert fractional_windows(line, 24, output_size=4, kernel_size=4, random_u=0.45)[-1] == (21, 24)
    assert fractional_windows(line, 11, output_size=4, kernel_size=1, random_u=0.9)[-1] == (10, 11)
    assert fractional_windows(line, 9, output_size=1, kernel_size=4, random_u=0.9) == [(0, 4)]
    assert line("fractional_max_pool", range(5), output_size=0, random_u=0.5) == []


@pytest.mark.parametrize(("length", "count", "u"), [(10, 7, 0.9), (25, 18, 0.5), (7, 7, 0.2), (13, 2, 0.99)])
def test_fractional_edges_are_computed_in_float32(line, length, count, u):
    f = np.float32
    alpha, base = f(length) / f(count), length // count
    v = f(u) * min(f(base + 2) / alpha - 1, f(length + 1 - base) / alpha - (count - 1))
    edges = [min(int((f(i) + v) * alpha) - int(v * alpha), length) for i in range(count + 1)]
    assert fractional_windows(line, length, output_size=count, random_u=u) == list(pairwise(edges))


@pytest.mark.parametrize(
    "options",
    [
        {"output_size": 6},
        {"output_size": 4, "kernel_size": 3},
        {"output_size": 2, "kernel_size": -1},
        {"output_size": 2, "random_u": 0.0},
        {"output_size": 2, "random_u": 1.0},
    ],
)
def test_bad_fractional_windows_are_refused(line, options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        line("fractional_max_pool", range(5), **options)


def test_fractional_draws_repeat_after_seed():
    x = np.arange(400.0).reshape(1, 1, 20, 20)

    def draws(seed):
        ow.seed(seed)
        return [F.fractional_max_pool2d(x, 13).tobytes() for _ in range(6)]

    assert draws(1) == draws(1) != draws(2)
    assert len(set(draws(1))) > 1


def unpool(line, values, indices, **options):
    return (
        line.call("max_unpool", line.array(values), line.array(indices, "int64"), **options).ravel().tolist()
    )


def test_unpool_sizes(line):
    assert unpool(line, [7, 8], [1, 2], kernel_size=2) == [0, 7, 8, 0]
    assert unpool(line, [7, 8], [0, 2], kernel_size=3, stride=2, padding=1) == [7, 0, 8]
    assert unpool(line, [7, 8], [1, 4], kernel_size=2, output_size=5) == [0, 7, 0, 0, 8]
    full = list(line.array([0] * 3).shape)
    assert unpool(line, [7, 8], [1, 2], kernel_size=2, output_size=full) == [0, 7, 8]
    for options in ({"output_size": 2}, {"output_size": 6}, {"output_size": 0}, {"padding": 2}):
        with pytest.raises(ValueError, match=next(iter(options))):
            unpool(line, [7, 8], [0, 1], kernel_size=2, **options)
    with pytest.raises(ValueError, match="indices must have the shape of x"):
        unpool(line, [7, 8], [0], kernel_size=2)


def test_duplicate_indices(line):
    assert unpool(line, [7, 8], [1, 1], kernel_size=2) == [0, 8, 0, 0]
    assert line.gradient("max_unpool", [7, 8], line.array([1, 1], "int32"), kernel_size=2) == [1, 1]


@pytest.mark.parametrize("index", [-1, 4, 2**32 + 1])
def test_an_index_outside_the_plane(line, index):
    with pytest.raises(IndexError):
        unpool(line, [7, 8], [0, index], kernel_size=2)
    backward = [ow.ops.unpool1d_grad, ow.ops.unpool_grad, ow.ops.unpool3d_grad][line.rank - 1]
    out, sizes, zeros = line.array([0] * 4), line.spread(2, 1), [0] * line.rank
    with pytest.raises(IndexError):
        backward(
            line.array([7, 8]),
            line.array([0, index], "int64"),
            out,
            out,
            sizes,
            sizes,
            zeros,
            zeros,
            line.data_format,
        )


@pytest.mark.parametrize(("pool", "expected"), [(F.max_pool1d, [20, 20]), (F.avg_pool1d, [15, 25])])
def test_the_gradient_of_the_gradient(pool, expected):
    x = ow.to_tensor(np.array([[[1.0, 3, 2]]]), stop_gradient=False)
    seed = ow.to_tensor(np.ones((1, 1, 2)), stop_gradient=False)
    (first,) = ow.grad([pool(x, 2, 1)], [x], [seed], create_graph=True)
    (second,) = ow.grad([first], [seed], [ow.to_tensor(np.array([[[10.0, 20, 30]]]))])
    assert second.numpy().ravel().tolist() == expected


@pytest.mark.parametrize(("pool", "size"), [(F.max_pool2d, (3, 2, 1)), (F.adaptive_max_pool2d, (3,))])
def test_a_maximum_that_is_trained_keeps_a_mask_and_not_its_input(pool, size):
    values = np.random.default_rng(0).integers(0, 3, (2, 3, 7, 8)).astype("float32")
    x = ow.to_tensor(values, stop_gradient=False)
    hidden = x * 1
    memory = weakref.ref(hidden._array)
    out = pool(hidden, *size)
    del hidden
    assert memory() is None
    expected, mask = pool(values, *size, return_mask=True)
    assert_array_equal(out.numpy(), expected)
    out.sum().backward()
    wins = [np.bincount(plane, minlength=56) for plane in mask.reshape(6, -1)]
    assert_array_equal(x.grad.numpy(), np.reshape(wins, values.shape))
