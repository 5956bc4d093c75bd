"""The packs in examples/, and their derived gradients, against torch."""

import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from opwright._cli import main

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
TOLERANCES = {"float32": 2e-4, "float64": 1e-10}
DTYPES = pytest.mark.parametrize("dtype", TOLERANCES)


@pytest.fixture(scope="module")
def example(build_pack):
    return lambda name: build_pack(EXAMPLES / name, f"example_{name}")


def assert_same_with_gradients(pack, ours, theirs, arrays, dtype):
    arrays = [array.astype(dtype) for array in arrays]
    mine = [pack.to_tensor(array, stop_gradient=False) for array in arrays]
    peers = [torch.tensor(array, requires_grad=True) for array in arrays]
    got, want = ours(*mine), theirs(*peers)
    seed = np.random.default_rng(1).standard_normal(got.shape).astype(dtype)
    got.backward(pack.to_tensor(seed))
    want.backward(torch.tensor(seed))
    for a, b in [(got, want.detach()), *((a.grad, b.grad) for a, b in zip(mine, peers, strict=True))]:
        tolerance = TOLERANCES[dtype]
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", ["depthwise_conv", "grid_sample", "roi_align"])
def test_the_conformance_tests_pass(example, name):
    folder = Path(example(name).__file__).parents[2]
    assert main(["test", str(folder), "--package", f"example_{name}"]) == 0


@DTYPES
@pytest.mark.parametrize("mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("shape", [(2, 3, 6, 9), (1, 2, 1, 5), (2, 1, 4, 1)])
def test_grid_sample(example, shape, align_corners, mode, dtype):
    pack, rng = example("grid_sample"), np.random.default_rng(0)
    points = rng.uniform(-1, 1, (shape[0], 7, 8, 2)) * rng.choice([1, 1.3, 6], (shape[0], 7, 8, 1))
    assert_same_with_gradients(
        pack,
        lambda x, points: pack.ops.grid_sample(x, points, mode, align_corners),
        lambda x, points: F.grid_sample(x, points, "bilinear", mode, align_corners),
        [rng.standard_normal(shape), points],
        dtype,
    )


@pytest.mark.parametrize("mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("align_corners", "size"), [(False, 4), (True, 5)])
def test_grid_sample_takes_the_same_side_of_each_pixel_centre(example, align_corners, size, mode):
    pack, steps = example("grid_sample"), np.arange(-14, 15) / 8
    assert_same_with_gradients(
        pack,
        lambda x, points: pack.ops.grid_sample(x, points, mode, align_corners),
        lambda x, points: F.grid_sample(x, points, "bilinear", mode, align_corners),
        [
            np.random.default_rng(0).standard_normal((1, 2, size, size)),
            np.stack(np.meshgrid(steps, steps), -1)[None],
        ],
        "float64",
    )


def test_grid_sample_far_away_and_at_nan(example):
    grid_sample, x = example("grid_sample").ops.grid_sample, np.arange(1.0, 5.0).reshape(1, 1, 2, 2)
    points = np.array([[[[1e300, 1], [-np.inf, -1], [np.nan, 0]]]])
    np.testing.assert_array_equal(grid_sample(x, points).ravel(), [0, 0, np.nan])
    np.testing.assert_array_equal(grid_sample(x, points, "border").ravel(), [4, 1, np.nan])


def test_grid_sample_runs_on_threads(capsys):
    assert main(["explain", str(EXAMPLES / "grid_sample"), "grid_sample"]) == 0
    text = capsys.readouterr().out
    assert text.count(" threaded:       over `n`") == text.count("  variant ") > 0


@DTYPES
@pytest.mark.parametrize(
    ("shape", "filters", "stride", "padding", "dilation", "biased"),
    [
        ((2, 5, 12, 37), (5, 1, 3, 3), (1, 1), (1, 1), (1, 1), True),
        ((2, 3, 17, 40), (3, 1, 7, 7), (2, 2), (3, 3), (1, 1), False),
        ((1, 2, 11, 23), (6, 1, 2, 4), (3, 2), (0, 5), (4, 3), True),
        ((3, 1, 2, 1), (2, 1, 1, 1), (1, 2), (2, 2), (1, 1), True),
    ],
)
def test_depthwise_conv(example, shape, filters, stride, padding, dilation, biased, dtype):
    pack, rng = example("depthwise_conv"), np.random.default_rng(0)
    assert_same_with_gradients(
        pack,
        lambda x, weight, bias=None: pack.ops.depthwise_conv2d(x, weight, bias, stride, padding, dilation),
        lambda x, weight, bias=None: F.conv2d(x, weight, bias, stride, padding, dilation, groups=shape[1]),
        [rng.standard_normal(each) for each in (shape, filters, filters[:1])[: 2 + biased]],
        dtype,
    )


def roi_align_from_grid_sample(x, rois, size, scale, ratio, aligned):
    """Samples each region on a regular grid, zeroes what is over a pixel outside the image, and averages."""
    pooled = []
    for image, *corners in rois:
        axes, counts = [], []
        for first, last, bins, length in zip(
            corners[:2], corners[2:], size[::-1], x.shape[:1:-1], strict=True
        ):
            extent = (last - first) * scale if aligned else ((last - first) * scale).clamp(min=1)
            counts.append(ratio if ratio > 0 else math.ceil(extent.item() / bins))
            samples = bins * counts[-1]
            places = (
                first * scale - aligned / 2 + (torch.arange(samples, dtype=x.dtype) + 0.5) * extent / samples
            )
            axes.append((2 * places + 1) / length - 1)
        points = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)
        near = (points.abs() <= 1 + 1 / torch.tensor(x.shape[:1:-1], dtype=x.dtype)).all(-1)
        sampled = F.grid_sample(x[int(image.item())][None], points[None], "bilinear", "border", False)
        pooled.append(F.avg_pool2d(sampled * near, counts[::-1]))
    return torch.cat(pooled)


@DTYPES
@pytest.mark.parametrize(
    ("scale", "ratio", "aligned"), list(itertools.product([1.0, 0.25], [-1, 1, 3], [False, True]))
)
def test_roi_align(example, scale, ratio, aligned, dtype):
    pack, rng = example("roi_align"), np.random.default_rng(0)
    corners = rng.uniform(-4, 12, (9, 2))
    boxes = np.hstack([corners, corners + rng.uniform(0.1, 1, (9, 2)) * rng.choice([1, 12], (9, 2))]) / scale
    assert_same_with_gradients(
        pack,
        lambda x, rois: pack.ops.roi_align(x, rois, (2, 3), scale, ratio, aligned),
        lambda x, rois: roi_align_from_grid_sample(x, rois, (2, 3), scale, ratio, aligned),
        [rng.standard_normal((2, 3, 11, 14)), np.column_stack([rng.integers(2, size=9), boxes])],
        dtype,
    )


def test_roi_align_of_an_empty_region_and_of_a_missing_image(example):
    roi_align, x = example("roi_align").ops.roi_align, np.ones((1, 1, 4, 4))
    assert roi_align(x, np.array([[0.0, 2, 2, 2, 2]]), (1, 1), aligned=True).item() == 0
    with pytest.raises(IndexError, match="index 1 is out of range for axis 0 of x"):
        roi_align(x, np.array([[1.0, 0, 0, 2, 2]]), (1, 1))
