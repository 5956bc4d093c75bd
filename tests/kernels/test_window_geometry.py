"""Seeded random windows in each rank, layout and type, large enough to take many boxes, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import opwright_ops as ow
import pytest
from fenced import fenced
from numpy.testing import assert_allclose, assert_array_equal
from opwright._tools.conformance.compare import TOLERANCES

DTYPES = ["float32"] * 5 + ["float64", "float16", ml_dtypes.bfloat16, "uint8", "int8", "int32", "int64"]
CALLS = 150


def random_call(rng):
    """A shape with channels first, the attributes, and each axis's cells by [position, tap], or -1."""
    rank = int(rng.integers(1, 4))
    longest = rng.choice([[12, 300, 9000], [9, 40, 150], [5, 12, 30]][rank - 1])
    lengths = rng.integers(1, longest + 1, rank)
    planes = max(int(rng.choice([500, 40_000]) // lengths.prod()), 1)
    channels = min(int(rng.choice([1, 3, 8, 19, 70])), planes)
    shape = (int(rng.integers(1, planes // channels + 1)), channels, *lengths)
    if rng.random() < 0.2:
        counts = [int(rng.choice([1, rng.integers(1, min(size, 12) + 2)])) for size in lengths]
        tables = []
        for size, count in zip(lengths, counts, strict=True):
            starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
            cells = starts[:, None] + np.arange((ends - starts).max())
            tables.append(np.where(cells < ends[:, None], cells, -1))
        return shape, {"kernel_size": counts, "adaptive": True}, tables
    window, tables = {"kernel_size": [], "strides": [], "paddings": [], "dilation": []}, []
    for size in map(int, lengths):
        k = min(
            int(rng.choice([1, 2, 2, 3, 3, 4, 5, *[[6, 7, 9, 13, 25, 600], [6, 7, 9, 13], [6]][rank - 1]])),
            size,
        )
        s, d = int(rng.choice([1, 1, 1, 2, 2, 3, 4, 7, k])), int(rng.choice([1, 1, 1, 2, 3]))
        s, d = max(s, k // 30), d if (k - 1) * d < size else 1
        span = (k - 1) * d + 1
        lo, hi = (int(pad) for pad in rng.integers(span, size=2) * (rng.random() < 0.6))
        cells = np.arange((size + lo + hi - span) // s + 1)[:, None] * s - lo + np.arange(k) * d
        tables.append(np.where((cells >= 0) & (cells < size), cells, -1))
        for name, values in zip(window, ([k], [s], [lo, hi], [d]), strict=True):
            window[name] += values
    return shape, window, tables


def sparse_call(rng):
    """The same for windows of two or three cells, about as far apart, in rows that fill vectors."""
    rank = int(rng.integers(1, 4))
    lengths = [
        *rng.integers(3, 12, rank - 1),
        rng.choice([rng.integers(31, 70), rng.integers(70, 600 // rank)]),
    ]
    shape = (int(rng.integers(1, 4)), int(rng.choice([1, 5, 16, 21, 40])), *lengths)
    window, tables = {"kernel_size": [], "strides": [], "paddings": []}, []
    for size in map(int, lengths):
        k, s = (
            int(rng.integers(2, 3 if rank == 3 and len(tables) < 2 else 4)),
            int(rng.choice([2, 2, 2, 2, 3])),
        )
        lo, hi = map(int, rng.integers(k, size=2))
        cells = np.arange((size + lo + hi - k) // s + 1)[:, None] * s - lo + np.arange(k)
        tables.append(np.where((cells >= 0) & (cells < size), cells, -1))
        for name, values in zip(window, ([k], [s], [lo, hi]), strict=True):
            window[name] += values
    return shape, window, tables


def cells_of(lengths, tables):
    """For each tap in row-major order, the flat cell that each output position reads, or -1."""
    for taps in itertools.product(*(table.T for table in tables)):
        grids = np.meshgrid(*taps, indexing="ij")
        yield np.where(np.min(grids, 0) >= 0, np.ravel_multi_index(grids, lengths, mode="clip"), -1)


def expected_folds(x, tables):
    flat = x.astype("float64").reshape(*x.shape[:2], -1)
    best, mask, total, count = -np.inf, -1, 0.0, 0
    for cells in cells_of(x.shape[2:], tables):
        value, real = flat[..., cells], cells >= 0
        wins = real & ((mask < 0) | (value > best) | (np.isnan(value) & ~np.isnan(best)))
        best, mask = np.where(wins, value, best), np.where(wins, cells, mask)
        total, count = total + np.where(real, value, 0), count + real
    return best, mask, total / count, count


def expected_spread(shares, shape, tables):
    grad = np.zeros((np.prod(shape[2:]) + 1, *shape[:2]))
    for cells in cells_of(shape[2:], tables):
        np.add.at(grad, cells, np.moveaxis(shares, (0, 1), (-2, -1)))
    return np.moveaxis(grad[:-1], 0, -1).reshape(shape)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("seed", range(CALLS))
@pytest.mark.parametrize("draw", [random_call, sparse_call])
def test_a_random_window(draw, seed):
    rng = np.random.default_rng(seed)
    shape, window, tables = draw(rng)
    rank, dtype, last = len(tables), np.dtype(DTYPES[rng.integers(len(DTYPES))]), rng.random() < 0.4
    x = rng.integers(-20 * (dtype != "uint8"), 20, shape).astype(dtype)
    floating = dtype.name in TOLERANCES
    if floating and rng.random() < 0.5:
        x.flat[rng.integers(x.size, size=6)] = [np.nan, np.nan, np.nan, np.inf, -np.inf, -np.inf]
    best, mask, mean, count = expected_folds(x, tables)
    spatial = "DHW"[-rank:] if rank > 1 else "L"
    window["data_format"] = f"N{spatial}C" if last else f"NC{spatial}"

    def given(array):
        return fenced(
            np.ascontiguousarray(np.moveaxis(array, 1, -1)) if last else array,
            ("after", "before")[seed % 3 == 0],
        )

    def planar(array):
        return (np.moveaxis(array, -1, 1) if last else array).astype("float64")

    pool, with_index, pool_grad = (
        getattr(ow.ops, name.format(rank)) for name in ("pool{}d", "max_pool{}d_with_index", "pool{}d_grad")
    )
    library, x = ow.ops._PACK.library, given(x)
    usual = library.get_isa()
    try:
        for isa in library.isas():
            library.set_isa(isa)
            note = f"{isa}, {dtype} {shape}, {window}"
            assert_array_equal(planar(pool(x, **window)), best, note)
            for actual, expected in zip(with_index(x, **window), (best, mask), strict=True):
                assert_array_equal(planar(actual), expected, note)
            if not floating:
                continue
            tolerance, out = TOLERANCES[dtype.name], pool(x, **window, pooling_type="avg")
            assert_allclose(planar(out), mean, tolerance, tolerance, err_msg=note)
            out_grad = np.random.default_rng(0).integers(1, 9, mean.shape).astype(dtype)
            rest = {
                "strides": [1] * rank,
                "paddings": [0] * rank,
                "ceil_mode": False,
                "exclusive": True,
                "pooling_type": "avg",
                "global_pooling": False,
                "adaptive": False,
                "padding_algorithm": "EXPLICIT",
            }
            expected = expected_spread(out_grad.astype("float64") / count, shape, tables)
            assert_allclose(
                planar(pool_grad(x, out, given(out_grad), **rest | window)), expected, tolerance, err_msg=note
            )
    finally:
        library.set_isa(usual)
