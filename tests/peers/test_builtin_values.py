"""Values and gradients against Paddle and torch, on seeded random calls.

Each generator keeps to the calls that its peer gets right. Paddle crashes on some of the others, which
docs/paddle-differences.md lists.
"""

import math

import numpy as np
import opwright_ops as ow
import paddle
import pytest
import torch

CALLS = 120
FIRST, LAST = ["NCL", "NCHW", "NCDHW"], ["NLC", "NHWC", "NDHWC"]
RANKS = pytest.mark.parametrize("rank", [1, 2, 3])
F = ow.nn.functional

# Paddle's gradient of an average multiplies by a float32 reciprocal, in float64 too.
PADDLES_AVERAGE = 2e-7


def evaluate(module, function, arrays, gradients):
    """The outputs as arrays, then the gradients for the first `gradients` inputs."""
    if module is torch:
        tensors = [torch.tensor(array, requires_grad=i < gradients) for i, array in enumerate(arrays)]
    else:
        tensors = [module.to_tensor(array, stop_gradient=i >= gradients) for i, array in enumerate(arrays)]
    result = function(*tensors)
    outputs = list(result) if isinstance(result, tuple | list) else [result]
    values = [output.detach().numpy() for output in outputs]
    real, imaginary = np.random.default_rng(0).standard_normal((2, *values[0].shape))
    seed = (real + 1j * imaginary if values[0].dtype.kind == "c" else real).astype(values[0].dtype)
    seed = np.ascontiguousarray(seed)
    outputs[0].backward(torch.tensor(seed) if module is torch else module.to_tensor(seed))
    grads = [tensor.grad.resolve_conj() if module is torch else tensor.grad for tensor in tensors[:gradients]]
    return values + [grad.numpy() for grad in grads]


def agree(peer, ours, theirs, *arrays, gradients=1, tolerance=1e-10):
    """`ours` and `theirs` are each a function and its keyword arguments."""
    got, expected = (
        evaluate(module, lambda *tensors, call=call: call[0](*tensors, **call[1]), arrays, gradients)
        for module, call in ((ow, ours), (peer, theirs))
    )
    tolerance = max(tolerance, 3e-5 if arrays[0].dtype in ("float32", "complex64") else 0)
    for mine, other in zip(got, expected, strict=True):
        assert mine.shape == other.shape, ours
        np.testing.assert_allclose(mine, other, tolerance, tolerance, err_msg=f"{arrays[0].shape} {ours}")


def like_paddle(name, options, *arrays, **how):
    owner = (ow.signal, paddle.signal) if name in ow.signal.__all__ else (F, paddle.nn.functional)
    agree(paddle, *((getattr(module, name), options) for module in owner), *arrays, **how)


def like_torch(name, options, renamed, *arrays):
    theirs = {renamed.get(key, key): value for key, value in options.items()}
    if "exclusive" in theirs:
        theirs["count_include_pad"] = not theirs.pop("exclusive")
    agree(torch, (getattr(F, name), options), (getattr(torch.nn.functional, name), theirs), *arrays)


class Draw:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def one_of(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flag(self):
        return self.one_of(False, True)

    def image(self, lengths, last=False):
        batch, channels = self.between(1, 2), self.between(1, 3)
        shape = (batch, *lengths, channels) if last else (batch, channels, *lengths)
        return self.rng.standard_normal(shape).astype(self.one_of("float32", "float64"))

    def signal(self, shape, is_complex):
        real, imaginary = self.rng.standard_normal((2, *shape))
        return real + 1j * imaginary if is_complex else real

    def windows(self, rank, allowed):
        """Lengths and options whose every axis passes `allowed(length, k, s, lo, hi, ceil_mode)`."""
        ceil_mode, axes = self.flag(), []
        while len(axes) < rank:
            k = self.between(1, 5)
            lo = self.between(0, k - 1)
            hi = self.one_of(lo, self.between(0, k - 1))
            axis = self.between(1, [40, 14, 7][rank - 1]), k, self.between(1, 4), lo, hi
            if axis[0] + lo + hi >= k and allowed(*axis, ceil_mode):
                axes.append(axis)
        lengths, kernel, stride, lo, hi = map(list, zip(*axes, strict=True))
        padding = lo if lo == hi else [side for pair in zip(lo, hi, strict=True) for side in pair]
        return lengths, {"kernel_size": kernel, "stride": stride, "padding": padding, "ceil_mode": ceil_mode}


@pytest.fixture
def draws(request):
    return (Draw([*request.node.name.encode(), call]) for call in range(CALLS))


def none_dropped(length, k, s, lo, hi, ceil_mode):
    return not ceil_mode or math.ceil((length + lo + hi - k) / s) * s < length + lo


def even(length, k, s, lo, hi, ceil_mode):
    return lo == hi and none_dropped(length, k, s, lo, hi, ceil_mode)


def fits_torch(length, k, s, lo, hi, ceil_mode):
    return lo == hi <= k // 2 and k <= length


def layout(draw, rank, has_last):
    last = has_last and draw.flag()
    return last, {"data_format": LAST[rank - 1]} if last else {}


@RANKS
def test_max_pooling_is_paddles(draws, rank):
    for draw in draws:
        return_mask = draw.flag()
        lengths, options = draw.windows(rank, even if return_mask else none_dropped)
        last, where = layout(draw, rank, rank > 1 and not return_mask)
        if not return_mask and draw.between(0, 4) == 0:
            options |= {"padding": "SAME", "ceil_mode": False}
        like_paddle(
            f"max_pool{rank}d", options | where | {"return_mask": return_mask}, draw.image(lengths, last)
        )


@RANKS
def test_average_pooling_is_paddles(draws, rank):
    for draw in draws:
        exclusive = draw.flag()
        lengths, options = draw.windows(rank, none_dropped if exclusive else even)
        last, where = layout(draw, rank, rank > 1)
        options |= where | {"exclusive": exclusive}
        like_paddle(f"avg_pool{rank}d", options, draw.image(lengths, last), tolerance=PADDLES_AVERAGE)


@pytest.mark.parametrize("rank", [1, 2])
def test_lp_pooling_is_paddles(draws, rank):
    for draw in draws:
        lengths, options = draw.windows(rank, none_dropped)
        last, where = layout(draw, rank, True)
        options |= where | {"norm_type": draw.one_of(1.0, 2.0, 2.5, 3.0, math.inf)}
        like_paddle(f"lp_pool{rank}d", options, abs(draw.image(lengths, last)) + 0.1, tolerance=1e-5)


@RANKS
@pytest.mark.parametrize("peer", ["paddle", "torch"])
def test_adaptive_pooling(draws, rank, peer):
    for draw in draws:
        x = draw.image([draw.between(1, [40, 12, 6][rank - 1]) for _ in range(rank)])
        sizes = [draw.one_of(None, *range(1, 8)) for _ in range(rank)] if rank > 1 else draw.between(1, 9)
        name, options = draw.one_of(("max", {"return_mask": True}), ("avg", {}))
        if peer == "paddle":
            like_paddle(
                f"adaptive_{name}_pool{rank}d", options | {"output_size": sizes}, x, tolerance=PADDLES_AVERAGE
            )
        else:
            renamed = {"return_mask": "return_indices"}
            like_torch(f"adaptive_{name}_pool{rank}d", options | {"output_size": sizes}, renamed, x)


@pytest.mark.parametrize("rank", [2, 3])
def test_fractional_pooling_is_paddles(draws, rank):
    for draw in draws:
        # A kernel of 2 or more keeps every window's start inside the input, whatever the rounding.
        kernel = draw.one_of(None, [draw.between(2, 4) for _ in range(rank)])
        sizes = [draw.between(2, 7) for _ in range(rank)]
        lengths = [
            size + k + draw.between(0, 18 // rank)
            for size, k in zip(sizes, kernel or [1] * rank, strict=True)
        ]
        options = {"output_size": sizes, "kernel_size": kernel, "random_u": draw.between(1, 19) / 20}
        like_paddle(f"fractional_max_pool{rank}d", options | {"return_mask": True}, draw.image(lengths))


@RANKS
@pytest.mark.parametrize("peer", ["paddle", "torch"])
def test_unpooling(draws, rank, peer):
    for draw in draws:
        lengths, options = draw.windows(rank, fits_torch)
        del options["ceil_mode"]
        image = draw.image(lengths)
        x, indices = getattr(F, f"max_pool{rank}d")(image, return_mask=True, **options)
        options["output_size"] = list(image.shape)
        if peer == "paddle":
            like_paddle(f"max_unpool{rank}d", options, x, indices)
        else:
            like_torch(f"max_unpool{rank}d", options, {}, x, indices.astype("int64"))


@RANKS
def test_max_pooling_is_torchs(draws, rank):
    for draw in draws:
        lengths, options = draw.windows(rank, fits_torch)
        x = draw.image(lengths).round(draw.one_of(0, 6))  # with ties, and without
        like_torch(
            f"max_pool{rank}d", options | {"return_mask": draw.flag()}, {"return_mask": "return_indices"}, x
        )


@RANKS
def test_average_pooling_is_torchs(draws, rank):
    for draw in draws:
        lengths, options = draw.windows(rank, fits_torch)
        options |= {"exclusive": draw.flag()} | (
            {"divisor_override": draw.one_of(None, 1, 3)} if rank > 1 else {}
        )
        like_torch(f"avg_pool{rank}d", options, {}, draw.image(lengths))


@RANKS
def test_lp_pooling_of_whole_windows_is_torchs(draws, rank):
    for draw in draws:
        lengths, options = draw.windows(rank, lambda length, k, s, lo, hi, ceil_mode: lo == hi == 0)
        sizes = {key: options[key] if rank > 1 else options[key][0] for key in ("kernel_size", "stride")}
        x = abs(draw.image(lengths)) + 0.1
        like_torch(f"lp_pool{rank}d", sizes | {"norm_type": draw.one_of(1, 1.7, 2, 3)}, {}, x)


def test_framing_is_paddles(draws):
    for draw in draws:
        options = {"hop_length": draw.between(1, 6), "axis": draw.one_of(0, -1)}
        x = draw.signal([draw.between(5, 9) for _ in range(draw.between(1, 3))], draw.flag())
        like_paddle("frame", options | {"frame_length": draw.between(1, 5)}, x)
        if x.ndim > 1:
            like_paddle("overlap_add", options | {"hop_length": draw.between(1, 5)}, x)


def transform(draw, n_fft):
    """Options and a window with which a transform can be undone."""
    center = draw.flag()
    win_length = draw.between(n_fft // 2 + 2, n_fft) if center else n_fft
    options = {"n_fft": n_fft, "hop_length": draw.between(1, win_length // 2), "win_length": win_length}
    return options | {"center": center, "normalized": draw.flag()}, draw.rng.uniform(0.5, 1, win_length)


def windowed(function):
    return lambda x, window, **options: function(x, window=window, **options)


@pytest.mark.parametrize("peer", [paddle, torch], ids=["paddle", "torch"])
def test_stft(draws, peer):
    for draw in draws:
        n_fft, is_complex = draw.between(4, 20), draw.flag()
        options, window = transform(draw, n_fft)
        shortest = n_fft // 2 + 1 if peer is torch and options["center"] else n_fft
        x = draw.signal([*draw.one_of((), (2,)), draw.between(shortest, 60)], is_complex)
        options |= {
            "pad_mode": draw.one_of("reflect", "constant"),
            "onesided": not is_complex and draw.flag(),
        }
        if peer is torch and not options["onesided"] and draw.flag():
            window = window * draw.signal(window.shape, True)
        theirs = (
            (torch.stft, options | {"return_complex": True})
            if peer is torch
            else (paddle.signal.stft, options)
        )
        ours = windowed(ow.signal.stft), options
        agree(peer, ours, (windowed(theirs[0]), theirs[1]), x, window, gradients=2 if peer is torch else 1)


@pytest.mark.filterwarnings("ignore:The length of signal is shorter")
@pytest.mark.parametrize("peer", [paddle, torch], ids=["paddle", "torch"])
def test_istft(draws, peer):
    for draw in draws:
        n_fft = draw.between(4, 20) if peer is torch else 2 * draw.between(2, 10)
        options, window = transform(draw, n_fft)
        onesided, count = draw.flag(), draw.between(3, 8)
        x = draw.signal([*draw.one_of((), (2,)), n_fft // 2 + 1 if onesided else n_fft, count], True)
        longest = (
            99 if peer is torch and options["win_length"] == n_fft else (count - 1) * options["hop_length"]
        )
        options |= {"onesided": onesided, "return_complex": not onesided and draw.flag()}
        options["length"] = draw.one_of(None, draw.between(1, longest))
        theirs = windowed(torch.istft if peer is torch else paddle.signal.istft), options
        agree(
            peer, (windowed(ow.signal.istft), options), theirs, x, window, gradients=2 if peer is torch else 1
        )
