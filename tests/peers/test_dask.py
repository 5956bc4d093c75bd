"""`PACK.dask`: the results are those in memory, and the axes that can be cut stay cut."""

import doctest
import sys
import tracemalloc
from pathlib import Path

import dask
import dask.array as da
import numpy as np
import opwright_ops as ow
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from fuzz.bodies import as_yaml, random_operator
from hypothesis import given, reject, settings
from hypothesis import strategies as st

ROOT = Path(__file__).resolve().parents[2]
RNG = np.random.default_rng(0)
ROWS, IMAGES, SIGNALS = (RNG.standard_normal(shape) for shape in [(4, 60), (3, 4, 30, 33), (4, 200)])
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=60)


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def blocks(build_pack):
    return build_pack(ROOT / "tests" / "packs" / "blocks")


def unevenly(array):
    """Chunks on every axis, some of them shorter than any halo, and one empty."""
    edges = [np.array([0, n // 3, n // 3, n // 3 + (n > 2), 2 * n // 3 + (n > 2), n]) for n in array.shape]
    return tuple(tuple(np.diff(each).tolist()) for each in edges)


def cut_axes(pack, name, *args, chunks=unevenly, **kwargs):
    """Compares the lazy call with the eager one, and gives the axes on which it has several chunks."""
    eager, lazy = pack, pack.dask
    for part in name.split("."):
        eager, lazy = getattr(eager, part), getattr(lazy, part)
    want = eager(*args, **kwargs)
    got = lazy(*(da.from_array(a, chunks(a)) if isinstance(a, np.ndarray) else a for a in args), **kwargs)
    want, got = (each if isinstance(each, tuple) else (each,) for each in (want, got))
    for array, result, expected in zip(got, dask.compute(*got), want, strict=True):
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind in "iu":
            np.testing.assert_array_equal(result, expected, strict=True)
        else:
            np.testing.assert_allclose(result, expected, rtol=1e-11, atol=1e-11, strict=True)
    last = got[0].blocks[(-1,) * got[0].ndim] if got[0].ndim else got[0]
    assert np.shape(last.compute()) == last.shape
    return [axis for axis, count in enumerate(got[0].numblocks) if count > 1]


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("dilated_max", (3, 2, 2, 3)),
        ("dilated_max", (2, 1, 9, 4)),  # some windows hold nothing but padding
        ("clamped_blur", (1,)),
        ("clamped_blur", (7,)),
        ("gaussian", (1.3,)),
        ("local_mean", (4,)),
        ("short_windows", ()),
        ("negative_divisors", ()),
        ("difference", ()),
        ("two_passes", ()),
        ("flip", ()),
        ("every_third", ()),
        ("repeat", (3,)),
        ("doubled", ()),
        ("ignoring", (ROWS[0],)),
        ("matmul", (RNG.standard_normal((60, 9)),)),
        ("matmul_swapped", (RNG.standard_normal((9, 4)),)),
    ],
)
def test_a_body_that_looks_nearby_is_cut_on_both_axes(blocks, name, args):
    assert cut_axes(blocks, f"ops.{name}", ROWS, *args) == [0, 1]


@pytest.mark.parametrize(
    "name", ["ramp", "over_length", "running_sum", "running_max", "weighted_position", "sparse_position"]
)
def test_an_axis_whose_whole_length_matters_is_joined(blocks, name):
    assert cut_axes(blocks, f"ops.{name}", ROWS) == [0]


def test_a_short_chunk_at_a_border_does_not_join_its_axis(blocks):
    signal = SIGNALS[0], None, 7, 2, 4, True, "constant"
    assert cut_axes(ow, "ops.windowed_frames", *signal, chunks=lambda _: ((2, 3, 195),)) == [0]
    assert cut_axes(blocks, "ops.difference", ROWS, chunks=lambda _: (4, (30, 29, 1))) == [1]


def test_an_assert_does_not_see_the_border_of_a_slice(blocks):
    x = np.pad(ROWS, [(0, 0), (1, 1)])
    assert cut_axes(blocks, "ops.checked_sum", x) == [0]
    x[3, 0] = 1
    with pytest.raises(ValueError, match="checked_sum: sample 0 is at a border") as caught:
        blocks.dask.checked_sum(da.from_array(x, 2)).compute()
    assert caught.value.__notes__ == ["Positions in x count from (2, 0), its block's corner."]


@pytest.mark.parametrize("shape", [(), (0, 5), (5, 1, 6, 7)])
def test_any_rank_through_a_flat_view(blocks, shape):
    axes = cut_axes(blocks, "ops.doubled", np.asarray(RNG.standard_normal(shape)))
    assert axes == ([0, 2, 3] if len(shape) == 4 else [])


@pytest.mark.parametrize(
    ("name", "args", "kwargs", "axes"),
    [
        ("max_pool2d", (3, 2, 1), {"return_mask": True}, [0, 1, 2, 3]),
        ("max_pool2d", (4, 3, "SAME"), {"return_mask": True}, [0, 1, 2, 3]),
        ("max_pool2d", (2, 2), {"return_mask": True, "ceil_mode": True, "data_format": "NHWC"}, [0, 1, 2, 3]),
        ("max_pool2d", (3, 2, 1), {"return_mask": True, "dilation": (2, 3)}, [0, 1, 2, 3]),
        ("avg_pool2d", (3, 2, 1), {"dilation": 2}, [0, 1, 2, 3]),
        ("avg_pool2d", (3, 2, 1), {"ceil_mode": True}, [0, 1, 2, 3]),
        ("avg_pool2d", (4, 3, [2, 0, 1, 3]), {"ceil_mode": True, "exclusive": False}, [0, 1, 2, 3]),
        ("lp_pool2d", (2.5, 3, 2), {"absolute": True}, [0, 1, 2, 3]),
        ("adaptive_max_pool2d", ((None, 4),), {"return_mask": True}, [0, 1, 2]),
        ("adaptive_avg_pool2d", ((10, 4),), {}, [0, 1]),
        ("fractional_max_pool2d", (7,), {"random_u": 0.3, "return_mask": True}, [0, 1]),
    ],
)
def test_pooling(name, args, kwargs, axes):
    assert cut_axes(ow, f"nn.functional.{name}", IMAGES, *args, **kwargs) == axes


@SEEDED
@given(st.data(), st.integers(1, 3), st.booleans(), st.booleans(), st.booleans())
def test_pooling_with_any_windows_and_chunks(data, rank, largest, ceil_mode, last):
    def each_axis(least, most):
        return data.draw(st.lists(st.integers(least, most), min_size=rank, max_size=rank))

    def chunks(array):
        inner = (data.draw(st.lists(st.integers(0, n), max_size=6 // rank)) for n in array.shape)
        edges = ([0, *sorted(each), n] for each, n in zip(inner, array.shape, strict=True))
        return tuple(tuple(np.diff(each).tolist()) for each in edges)

    lengths, kernel, strides = each_axis(5, 60 // rank), each_axis(1, 5), each_axis(1, 4)
    padding = [data.draw(st.integers(0, k - 1)) for k in kernel for _ in "lr"]
    x = np.random.default_rng(0).choice(
        [0.0, 1, 2, 3, -np.inf], (2, *lengths, 2) if last else (2, 2, *lengths)
    )
    letters = ("L", "HW", "DHW")[rank - 1]
    options = {"ceil_mode": ceil_mode, "data_format": f"N{letters}C" if last else f"NC{letters}"}
    options |= {"return_mask": True} if largest else {"exclusive": data.draw(st.booleans())}
    name = f"{'max' if largest else 'avg'}_pool{rank}d"
    try:
        getattr(ow.nn.functional, name)(x, kernel, strides, padding, **options)
    except ValueError:
        reject()
    cut_axes(ow, f"nn.functional.{name}", x, kernel, strides, padding, chunks=chunks, **options)


def test_unpooling_keeps_each_plane_whole():
    out, mask = ow.nn.functional.max_pool2d(IMAGES, 3, return_mask=True)
    assert cut_axes(ow, "nn.functional.max_unpool2d", out, mask, 3) == [0, 1]


def test_signals():
    assert cut_axes(ow, "signal.frame", IMAGES, 8, 3) == [0, 1, 2, 4]
    assert cut_axes(ow, "signal.overlap_add", IMAGES, 11) == [0, 1, 2]
    assert cut_axes(ow, "signal.overlap_add", IMAGES.T, 7, axis=0) == [0, 1, 2]
    for mode in ("reflect", "constant"):
        assert cut_axes(ow, "ops.windowed_frames", SIGNALS, np.hanning(16), 16, 4, pad_mode=mode) == [0, 1]
    assert cut_axes(ow, "signal.stft", SIGNALS, 16, 4, 16, np.hanning(16).astype("float32")) == [0, 2]
    assert cut_axes(ow, "signal.istft", ow.signal.stft(SIGNALS, 16), 16) == [0]


def test_library_calls_are_cut_as_they_declare():
    assert cut_axes(ow, "ops.fft_r2c", IMAGES, [1, -1], "ortho", True, True, transposed=True) == [0, 3]
    assert cut_axes(ow, "ops.stft", SIGNALS, np.hanning(16), 16, 4, False, True) == [0]


def test_a_gradient_that_spreads_over_windows():
    out = ow.nn.functional.avg_pool2d(IMAGES, 3, 2, 1)
    attributes = [3, 3], [2, 2], [1, 1], False, True, "NCHW", "avg", False, False, "EXPLICIT"
    assert cut_axes(ow, "ops.pool2d_grad", IMAGES, out, out, *attributes) == [0, 1, 2, 3]


def test_the_example_packs(build_pack):
    conv, sample = (
        build_pack(ROOT / "examples" / n, f"example_{n}") for n in ("depthwise_conv", "grid_sample")
    )
    weight, bias, points = (RNG.standard_normal(shape) for shape in [(8, 1, 3, 3), 8, (3, 9, 9, 2)])
    axes = cut_axes(conv, "ops.depthwise_conv2d", IMAGES, weight, bias, [2, 1], [2, 3], [2, 3])
    assert axes == cut_axes(sample, "ops.grid_sample", IMAGES, points) == [0, 1, 2, 3]


def test_random_bodies(build_pack):
    entries = [random_operator(seed) for seed in range(2, 26, 3)]
    for entry in entries:
        entry.pop("backward", None)
        entry["kernel"] = {"body": entry["kernel"]["body"], "dtypes": ["float64"]}
    pack, cuts = build_pack(as_yaml(entries)), 0
    for entry in entries:
        for example in entry["examples"]:
            x, w = (RNG.standard_normal(example.pop(name)) for name in "xw")
            cuts += len(cut_axes(pack, f"ops.{entry['op']}", x, w, **example))
    assert cuts >= 3 * len(entries)


def test_a_call_computes_nothing_and_checks_everything():
    huge = da.ones((2, 2, 40_000, 40_000), dtype="float32", chunks=(1, 1, 4000, 4000))
    with Callback(start=lambda graph: pytest.fail("it computed")):
        out, mask = ow.dask.max_pool2d_with_index(huge, [3, 3], [2, 2], [1, 1])
        assert out.chunks == mask.chunks == ((1, 1), (1, 1), (2000,) * 10, (2000,) * 10)
        with pytest.raises(ValueError, match="strides must be at least 1"):
            ow.dask.max_pool2d_with_index(huge, [3, 3], [0, 2])
    assert mask[1, 1, -1, -1].compute() == 39_997 * 40_000 + 39_997


@pytest.mark.parametrize(
    ("shape", "chunks", "call"),
    [
        ((1, 1, 4000, 4000), 500, lambda x: ow.dask.nn.MaxPool2D(3, 2, 1, return_mask=True)(x)[1]),
        # Every chunk holds a part of every plane, and the planes must be whole.
        ((1, 64, 500, 500), (1, 64, 100, 50), lambda x: ow.dask.nn.functional.adaptive_avg_pool2d(x, 7)),
    ],
)
def test_no_task_holds_much_more_than_a_chunk(shape, chunks, call):
    x, peaks = da.ones(shape, dtype="float32", chunks=chunks), []
    result = call(x).sum()

    def before(*_):
        tracemalloc.start()

    def after(*_):
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()

    with Callback(pretask=before, posttask=after):
        result.compute()
    assert x.nbytes / 100 < max(peaks) < x.nbytes / 10


def test_calls_that_differ_do_not_share_tasks():
    x = da.from_array(IMAGES, 16)
    pool = ow.dask.nn.functional.avg_pool2d
    assert pool(x, 3, 1, 1).name == pool(x, 3, 1, 1).name
    one, other = dask.compute(pool(x, 3, 1, 1), pool(x, 3, 1, 1, exclusive=False))
    np.testing.assert_allclose(one[..., 0, 0] * 4, other[..., 0, 0] * 9)


def test_numpy_arrays_may_stand_beside_dask_arrays(blocks):
    product = blocks.dask.matmul(da.from_array(ROWS, 2), ROWS.T)
    np.testing.assert_allclose(product.compute(), ROWS @ ROWS.T)
    assert isinstance(blocks.dask.flip(ROWS), da.Array)


def test_what_is_refused(blocks):
    x = da.from_array(ROWS, 2)
    with pytest.raises(ValueError, match=r"flip: x has chunks of unknown size; call its compute_chunk_sizes"):
        blocks.dask.flip(x[x[:, 0] > 0])
    with pytest.raises(TypeError, match=r"flip: the chunks of x must be NumPy arrays, got numpy\.ma"):
        blocks.dask.flip(da.ma.masked_less(x, 0))
    with pytest.raises(TypeError, match="flip: x must have dtype float64, got float32"):
        blocks.dask.flip(x.astype("float32"))
    with pytest.raises(TypeError, match="matmul: y must be"):
        blocks.dask.matmul(x, [[1.0]])


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    # The scheduler serves its health checks even with no dashboard.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def test_on_a_cluster_of_two_processes(client, build_pack, shared):
    box_max, rms_norm, segment_sum = (
        build_pack(shared / "packs" / name) for name in ("box_max", "rms_norm", "segment_sum")
    )
    paths = list(sys.path)
    client.run(lambda: sys.path.extend(paths))
    ids = RNG.integers(3, size=len(ROWS))
    with dask.config.set(scheduler=client):
        assert cut_axes(box_max, "ops.box_max", IMAGES, 3, 2, 1) == [0, 1, 2, 3]
        assert cut_axes(rms_norm, "ops.rms_norm", ROWS, ROWS[0]) == [0]
        assert cut_axes(segment_sum, "ops.segment_sum", ROWS, ids, 3) == [1]


def test_masks_on_a_cluster_of_two_processes(client):
    first, second = client.nthreads()  # named, since a busy machine's scheduler may leave one idle
    images = client.persist(da.from_array(IMAGES, 8), workers=[first])
    out, mask = ow.dask.nn.functional.max_pool2d(images, 3, 2, 1, True, True)
    held = client.persist(mask, workers=[second])
    got = client.compute([out, held], sync=True)
    np.testing.assert_equal(got, list(ow.nn.functional.max_pool2d(IMAGES, 3, 2, 1, True, True)))
    workers = client.who_has(client.futures_of(held)).values()
    assert {second in each for each in workers} == {True}


def test_the_manual():
    failed, tried = doctest.testfile(str(ROOT / "docs" / "dask.md"), module_relative=False)
    assert tried and not failed
