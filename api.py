"""The Python that the functions of api.yaml share."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias

import numpy as np

if TYPE_CHECKING:  # the generator provides these
    from opwright_ops import ops
    from opwright_runtime._api import as_int, generator, memoised

Integers: TypeAlias = np.ndarray[Any, np.dtype[np.integer[Any]]]
Sizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex] | Integers
OutputSizes: TypeAlias = SupportsIndex | Sequence[SupportsIndex | None] | Integers
Padding: TypeAlias = str | Sizes | Sequence[Sequence[SupportsIndex]]


# ---- Sizes


def items(value):
    """The items of a list, a tuple, an array or a shape, or None for anything else."""
    if isinstance(value, list | tuple | range):
        return list(value)
    return np.asarray(value).tolist() if getattr(value, "ndim", 0) > 0 else None


def integer(value, name):
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if isinstance(number, bool) or not hasattr(number, "__index__"):
        raise TypeError(f"{name} takes integers, got {value!r}")
    return as_int(number)


def each_axis(value, rank, name):
    values = items(value)
    if values is not None and len(values) != rank:
        raise ValueError(f"{name} must be one integer or a list of {rank}, got {value!r}")
    return values or [value] * rank


def sizes(value, rank, name):
    return tuple(integer(item, name) for item in each_axis(value, rank, name))


def paddings(padding, rank, data_format):
    """Any form of padding, as the operators' `paddings` and `padding_algorithm`."""
    if isinstance(padding, str):
        if padding.upper() not in ("SAME", "VALID"):
            raise ValueError(f"padding must be SAME, VALID or integers, got {padding!r}")
        return (0,) * rank, padding.upper()
    values = items(padding)
    if values is None:
        values = [padding] * rank
    elif len(values) == rank + 2 and all(len(items(pair) or ()) == 2 for pair in values):
        pairs = [sizes(pair, 2, "padding") for pair in values]
        if pairs.pop(-1 if str(data_format).endswith("C") else 1) != (0, 0) or pairs.pop(0) != (0, 0):
            raise ValueError(f"padding must be 0 on the batch and channel axes, got {padding!r}")
        values = [side for pair in pairs for side in pair]
    elif len(values) not in (rank, 2 * rank):
        raise ValueError(
            f"padding must have {rank} or {2 * rank} integers, or {rank + 2} pairs, got {padding!r}"
        )
    return tuple(integer(item, "padding") for item in values), "EXPLICIT"


@memoised
def sliding(rank, kernel_size, stride, padding, data_format, dilation=1):
    """The operators' `kernel_size`, `strides`, `paddings`, `padding_algorithm` and `dilation`."""
    kernel = sizes(kernel_size, rank, "kernel_size")
    strides = kernel if stride is None else sizes(stride, rank, "stride")
    return kernel, strides, *paddings(padding, rank, data_format), sizes(dilation, rank, "dilation")


@memoised
def output_sizes(rank, output_size):
    """None keeps an axis, which the operators spell -1."""
    values = each_axis(output_size, rank, "output_size")
    wanted = [None if item is None else integer(item, "output_size") for item in values]
    if any(size is not None and size < 0 for size in wanted):
        raise ValueError(f"output_size must not be negative, got {output_size!r}")
    return tuple(-1 if size is None else size for size in wanted)


@memoised
def unpooled_sizes(rank, output_size):
    """None asks for the default, which the operators spell as zeros. A static shape may have unknowns."""
    if output_size is None:
        return (0,) * rank
    values = items(output_size)
    values = [output_size] * rank if values is None else values
    wanted = tuple(-1 if item is None else integer(item, "output_size") for item in values)
    if not any(wanted):
        raise ValueError(f"output_size must be positive, got {output_size!r}")
    return wanted


def fraction(random_u):
    """A float32 strictly between 0 and 1."""
    if random_u is None:
        return int(generator().integers(1, 2**24)) / 2**24
    if not 0 < random_u < 1:
        raise ValueError(f"random_u must be strictly between 0 and 1, got {random_u!r}")
    return min(float(random_u), 1 - 2**-24)


# ---- Layouts

CHANNELS_LAST = {("NCHW", 4): "NHWC", ("NCDHW", 5): "NDHWC"}


def is_stored_channels_last(x, data_format):
    """Whether x is a torch tensor whose channels come first in its shape, and last in its memory."""
    if not hasattr(x, "movedim") or (str(data_format), x.ndim) not in CHANNELS_LAST:
        return False
    return not x.is_contiguous() and x.movedim(1, -1).is_contiguous()


def as_stored(x, data_format):
    """x with its axes in the order of its memory, that format, and what puts results' axes back."""
    if is_stored_channels_last(x, data_format):
        return x.movedim(1, -1), CHANNELS_LAST[data_format, x.ndim], channels_first
    return x, data_format, unchanged


def channels_first(result):
    return tuple(map(channels_first, result)) if isinstance(result, tuple) else result.movedim(-1, 1)


def unchanged(result):
    return result


def is_trained(x):
    """Whether x is an eager tensor on the CPU that wants a gradient.

    That of a maximum is then faster from a mask than from x, and keeps less memory.
    """
    return not getattr(x, "stop_gradient", True) and hasattr(x, "backward") and str(x.place) == "Place(cpu)"


# ---- Signals


def dtype_name(tensor, name):
    if not hasattr(tensor, "dtype"):
        raise TypeError(f"{name} must be an array or a tensor, got a {type(tensor).__name__}")
    return (getattr(tensor.dtype, "name", None) or str(tensor.dtype).rpartition(".")[2]).lower()


def widened(tensor, name):
    """A 16-bit tensor in float32, which `cast` allows under torch.autocast. Anything else is unchanged."""
    if tensor is not None and dtype_name(tensor, name) in ("float16", "bfloat16"):
        with suppress(TypeError):
            return ops.cast(tensor, "float32")
    return tensor


def promoted(x, window):
    """The signal and the window in one dtype, and whether that is complex."""
    x, window = widened(x, "x"), widened(window, "window")
    own = dtype_name(x, "x")
    other = own if window is None else dtype_name(window, "window")
    if not {own, other} <= {"float32", "float64", "complex64", "complex128"}:
        got = own if window is None else f"{own} and {other}"
        raise TypeError(f"x and window must be float32, float64, complex64 or complex128, got {got}")
    common = np.promote_types(own, other).name
    if window is not None and other != common:
        window = ops.cast(window, common)
    return x if own == common else ops.cast(x, common), window, common.startswith("complex")


def framing(n_fft, hop_length, win_length):
    n_fft = integer(n_fft, "n_fft")
    win_length = n_fft if win_length is None else integer(win_length, "win_length")
    if min(n_fft, win_length) < 1:
        raise ValueError(f"n_fft and win_length must be at least 1, got {n_fft} and {win_length}")
    return n_fft, n_fft // 4 if hop_length is None else hop_length, win_length


def spectrum(x, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided):
    """What `signal.stft` does."""
    x, window, is_complex = promoted(x, window)
    if is_complex and onesided:
        raise ValueError("onesided must be False where x or window is complex")
    frames = ops.windowed_frames(x, window, *framing(n_fft, hop_length, win_length), center, pad_mode)
    normalization = "ortho" if normalized else "backward"
    if is_complex:
        return ops.fft_c2c(frames, (-1,), normalization, True, transposed=True)
    return ops.fft_r2c(
        frames, (-1,), normalization, True, True if onesided is None else onesided, transposed=True
    )


def recovered(x, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex):
    """What `signal.istft` does."""
    n_fft, hop_length, win_length = framing(n_fft, hop_length, win_length)
    if not dtype_name(x, "x").startswith("complex"):
        raise TypeError(f"x must be complex64 or complex128, got {x.dtype}")
    if x.ndim not in (2, 3):
        raise ValueError(f"x must have 2 or 3 dimensions, got shape {tuple(x.shape)}")
    if length is not None and integer(length, "length") < 0:
        raise ValueError(f"length must not be negative, got {length}")
    if return_complex and onesided:
        raise ValueError("onesided must be False with return_complex")
    normalization = "ortho" if normalized else "backward"
    if return_complex:
        frames = ops.fft_c2c(x, (-2,), normalization, False)
    else:
        frames = ops.fft_c2r(x, (-2,), normalization, False, n_fft, onesided)
    frames, window, is_complex = promoted(frames, window)
    if is_complex and not return_complex:
        raise ValueError("a complex window needs return_complex")
    return ops.windowed_overlap_add(
        frames, window, n_fft, hop_length, win_length, center, -1 if length is None else length
    )
