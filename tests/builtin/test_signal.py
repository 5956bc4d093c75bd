"""Framing and the short-time Fourier transform, against their definitions in NumPy."""

from functools import partial

import numpy as np
import opwright_ops as ow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opwright_ops import ops
from opwright_ops.signal import frame, istft, overlap_add, stft

DTYPES = ["float32", "float64", "complex64", "complex128"]


def noise(shape, dtype="float64"):
    real, imaginary = np.random.default_rng(0).standard_normal((2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def by_definition(x, n_fft, hop, window, center=True, pad_mode="reflect"):
    left = (n_fft - len(window)) // 2
    window = np.pad(window, (left, n_fft - len(window) - left))
    if center:
        x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(n_fft // 2, n_fft // 2)], pad_mode)
    frames = np.stack([x[..., t : t + n_fft] * window for t in range(0, x.shape[-1] - n_fft + 1, hop)], -1)
    return np.exp(-2j * np.pi * np.outer(range(n_fft), range(n_fft)) / n_fft) @ frames


@pytest.mark.parametrize("dtype", [*DTYPES, "int64"])
@pytest.mark.parametrize("batch", [(), (2,), (2, 3), (0,)])
def test_frames_and_their_sum_on_both_axes(run, batch, dtype):
    x = (noise((*batch, 12), dtype) * 9).round()
    expected = np.stack([x[..., t : t + 4] for t in (0, 3, 6)], -1)
    total = (x * [1, 1, 1, 2, 1, 1, 2, 1, 1, 1, 0, 0])[..., :10].astype(dtype)
    assert_array_equal(run(lambda x: frame(x, 4, 3), x)[0], expected, strict=True)
    assert_array_equal(run(lambda x: frame(x, 4, 3, axis=0), x.T)[0], expected.T, strict=True)
    assert_array_equal(run(lambda x: overlap_add(x, 3), expected)[0], total, strict=True)
    assert_array_equal(run(lambda x: overlap_add(x, 3, axis=0), expected.T)[0], total.T, strict=True)


def test_a_hop_longer_than_the_frame_leaves_zeros():
    assert overlap_add(np.ones((2, 2)), 3).tolist() == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"pad_mode": "constant"}, {"center": False}])
@pytest.mark.parametrize(("n_fft", "win_length"), [(8, 8), (8, 5), (7, 4)])
def test_stft(run, n_fft, win_length, options, dtype):
    x, window = noise((2, 21), dtype), np.hamming(win_length).astype(np.finfo(dtype).dtype)
    (got,) = run(lambda x, window: stft(x, n_fft, 3, win_length, window, **options), x, window)
    expected = by_definition(x, n_fft, 3, window, **options)[
        :, : None if "complex" in dtype else n_fft // 2 + 1
    ]
    assert got.dtype == np.promote_types(dtype, "complex64")
    assert_allclose(got, expected, atol=100 * np.finfo(dtype).eps)


def test_stft_defaults_and_options():
    x = noise((30,))
    expected = by_definition(x, 8, 2, np.ones(8))
    assert_allclose(stft(x, 8), expected[:5], atol=1e-12)
    assert_allclose(stft(x, 8, onesided=False, normalized=True), expected / 8**0.5, atol=1e-12)
    assert_allclose(stft(x, 8, win_length=3), by_definition(x, 8, 2, np.ones(3))[:5], atol=1e-12)
    assert stft(x.astype("float32"), 8, window=np.hanning(8)).dtype == "complex128"


def test_a_complex_window_on_a_real_signal(run):
    x, window = noise((20,)), noise((8,), "complex128")
    (got,) = run(lambda x, window: stft(x, 8, window=window), x, window)
    assert_allclose(got, by_definition(x, 8, 2, window), atol=1e-12)


@pytest.mark.parametrize(("length", "pad_mode"), [(5, "reflect"), (1, "constant")])
def test_a_centred_signal_may_be_shorter_than_a_frame(length, pad_mode):
    x = noise((length,))
    expected = by_definition(x, 8, 2, np.ones(8), pad_mode=pad_mode)[:5]
    assert_allclose(stft(x, 8, pad_mode=pad_mode), expected, atol=1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("options", [{}, {"normalized": True, "onesided": False}, {"center": False}])
@pytest.mark.parametrize("n_fft", [8, 7])
def test_istft_undoes_stft(run, n_fft, options, dtype):
    x, window = noise((2, n_fft + 12), dtype), np.hamming(n_fft).astype(np.finfo(dtype).dtype)
    options = {"window": window, "onesided": "complex" not in dtype, **options}
    inverse = partial(istft, n_fft=n_fft, hop_length=2, length=x.shape[-1], return_complex="complex" in dtype)
    (got,) = run(partial(inverse, **options), stft(x, n_fft, 2, **options))
    assert got.dtype == dtype
    assert_allclose(got, x, atol=1000 * np.finfo(dtype).eps)


def test_the_length_of_istft():
    x = noise((16,))
    spectrum = stft(x, 8, 4, pad_mode="constant")
    assert_allclose(istft(spectrum, 8, 4), x)
    assert_allclose(istft(spectrum, 8, 4, length=5), x[:5])
    assert_allclose(istft(spectrum, 8, 4, length=40), np.pad(x, (0, 24)), atol=1e-12)


def test_istft_refuses_a_window_that_vanishes_at_a_kept_sample(run):
    spectrum, window = noise((5, 4), "complex128"), np.hanning(8)
    assert run(lambda x: istft(x, 8, 4, window=window), spectrum)[0].shape == (12,)
    with pytest.raises(ValueError, match="NOLA"):
        run(lambda x: istft(x, 8, 4, window=window, center=False), spectrum)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients_of_framing(check_gradient, dtype):
    for axis in (0, -1):
        check_gradient(partial(frame, frame_length=4, hop_length=3, axis=axis), noise((9, 8), dtype))
        check_gradient(partial(overlap_add, hop_length=2, axis=axis), noise((3, 4, 5), dtype))


@pytest.mark.parametrize("options", [{}, {"onesided": False, "normalized": True}, {"pad_mode": "constant"}])
@pytest.mark.parametrize(
    ("dtype", "window_dtype"), [("float64", "float64"), ("complex128", "float64"), ("float64", "complex128")]
)
@pytest.mark.parametrize("n_fft", [8, 7])
def test_the_gradient_of_stft_through_both_parts(check_gradient, n_fft, dtype, window_dtype, options):
    x, window = noise((2, 19), dtype), noise((6,), window_dtype)
    check_gradient(lambda x, window: stft(x, n_fft, 3, 6, window, **options), x, window)


@pytest.mark.parametrize("options", [{}, {"onesided": False}, {"onesided": False, "return_complex": True}])
@pytest.mark.parametrize("n_fft", [8, 7])
def test_the_gradient_of_istft(check_gradient, n_fft, options):
    spectrum = noise((2, n_fft if options else n_fft // 2 + 1, 5), "complex128")
    check_gradient(lambda x, window: istft(x, n_fft, 2, 6, window, **options), spectrum, np.hamming(6))


@pytest.mark.parametrize("forward", [True, False])
@pytest.mark.parametrize("norm", ["backward", "ortho", "forward"])
def test_the_fourier_operators(check_gradient, norm, forward):
    real, axes = noise((2, 3, 5)), (0, 2)
    whole = (np.fft.fftn if forward else np.fft.ifftn)(real, axes=axes, norm=norm)
    assert_allclose(ops.fft_c2c(real + 0j, axes, norm, forward), whole, atol=1e-12)
    assert_allclose(ops.fft_r2c(real, axes, norm, forward, True, True), whole[..., :3].mT, atol=1e-12)
    assert_allclose(ops.fft_c2r(whole[..., :3], axes, norm, not forward, 5), real, atol=1e-12)
    check_gradient(lambda x: ops.fft_c2c(x, axes, norm, forward), whole)
    check_gradient(lambda x: ops.fft_r2c(x, axes, norm, forward, True), real)
    check_gradient(lambda x: ops.fft_c2r(x, axes, norm, forward), whole)


@pytest.mark.parametrize("onesided", [True, False])
def test_the_stft_operator(check_gradient, onesided):
    x, window = noise((2, 21)), np.hamming(8)
    expected = by_definition(x, 8, 3, window, center=False)[:, : 5 if onesided else 8]
    assert_allclose(ops.stft(x, window, 8, 3, False, onesided), expected, atol=1e-12)
    check_gradient(lambda x: ops.stft(x, window, 8, 3, onesided, onesided), x)


X, SPECTRUM = noise((16,)), noise((5, 4), "complex128")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (partial(frame, X, 17, 1), ValueError, "from 1 to 16 samples, got 17"),
        (partial(frame, X, 0, 1), ValueError, "got 0"),
        (partial(frame, X, 4, 0), ValueError, "hop_length"),
        (partial(frame, X, 4, 1, axis=1), ValueError, "axis"),
        (partial(overlap_add, X, 1), ValueError, "dimensions"),
        (partial(stft, X, 0), ValueError, "n_fft"),
        (partial(stft, X, 8, 0), ValueError, "hop_length"),
        (partial(stft, X, 8, win_length=9), ValueError, "win_length"),
        (partial(stft, X, 8, window=np.ones(7)), ValueError, "window must have shape"),
        (partial(stft, X, 8, window=[1.0] * 8), TypeError, "window must be an array"),
        (partial(stft, X, 8, pad_mode="edge"), ValueError, "pad_mode"),
        (partial(stft, X, 32), ValueError, "more than 16 samples"),
        (partial(stft, X, 17, center=False), ValueError, "got 17"),
        (partial(stft, X + 0j, 8, onesided=True), ValueError, "onesided"),
        (partial(stft, X.astype("int64"), 8), TypeError, "int64"),
        (partial(stft, X.reshape(1, 1, 16), 8), ValueError, "dimensions"),
        (partial(istft, SPECTRUM.real, 8), TypeError, "float64"),
        (partial(istft, SPECTRUM, 12), ValueError, "7 bins"),
        (partial(istft, SPECTRUM, 8, onesided=False, return_complex=True), ValueError, "n_fft"),
        (partial(istft, SPECTRUM, 8, 9), ValueError, "hop_length"),
        (partial(istft, SPECTRUM, 8, length=-1), ValueError, "length"),
        (partial(istft, SPECTRUM, 8, return_complex=True), ValueError, "onesided"),
        (partial(istft, SPECTRUM, 8, window=np.ones(8, complex)), ValueError, "return_complex"),
    ],
)
def test_mistakes_are_named(call, error, message):
    with pytest.raises(error, match=f"^{call.func.__name__}: .*{message}"):
        call()


def test_a_tensor_takes_an_array_as_its_window():
    assert isinstance(stft(ow.to_tensor(X), 8, window=np.hanning(8)), ow.Tensor)
