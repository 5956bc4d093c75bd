"""Every pooling function and layer: on arrays, Tensors and static variables, in each layout and dtype."""

import doctest
import inspect
import pickle
import re
import typing
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import opwright_ops as ow
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from opwright_ops import nn
from opwright_ops.nn import functional as F

FIRST, LAST = ["NCL", "NCHW", "NCDHW"], ["NLC", "NHWC", "NDHWC"]
FLOATS = ["float16", ml_dtypes.bfloat16, "float32", "float64"]
INTEGERS = ["uint8", "int8", "int32", "int64"]
SETTINGS = {
    "max_pool": {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True},
    "avg_pool": {"kernel_size": 3, "stride": 2, "padding": "SAME", "exclusive": False},
    "lp_pool": {"norm_type": 3, "kernel_size": 2, "padding": 1},
    "adaptive_max_pool": {"output_size": 3},
    "adaptive_avg_pool": {"output_size": 3},
    "fractional_max_pool": {"output_size": 3, "random_u": 0.4},
}
POOLS = [name for name in F.__all__ if "unpool" not in name]
PAGES = sorted((Path(ow.__file__).parent / "reference").glob("*.*.md"))


def sample(rank):
    """Distinct values within each plane, so that no maximum is tied."""
    shape = (2, 3, *[4, 5, 6][-rank:])
    return np.random.default_rng(rank).permutation(np.prod(shape)).reshape(shape) / np.prod(shape) + 0.5


def pooling(name, **options):
    return partial(getattr(F, name), **SETTINGS[name[:-2]], **options), sample(int(name[-2]))


def layer_of(name):
    return next(getattr(nn, layer) for layer in nn.__all__ if layer.lower() == name.replace("_", ""))


def test_there_are_twenty_functions_with_hints():
    assert len(F.__all__) == 20
    for name in F.__all__:
        function = getattr(F, name)
        assert set(typing.get_type_hints(function)) == {*inspect.signature(function).parameters, "return"}


@pytest.mark.parametrize("name", POOLS)
def test_every_way_of_calling_and_both_layouts_agree(run, name):
    function, x = pooling(name, **({"return_mask": True} if "max" in name else {}))
    expected = function(x)
    last = run(partial(function, data_format=LAST[x.ndim - 3]), np.moveaxis(x, 1, -1))
    for want, first, other in zip(
        expected if "max" in name else [expected], run(function, x), last, strict=True
    ):
        assert_array_equal(first, want, strict=True)
        assert_allclose(np.moveaxis(other, -1, 1), want, 1e-13)


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("name", POOLS)
def test_gradients(check_gradient, name, last):
    function, x = pooling(name)
    if last:
        function, x = partial(function, data_format=LAST[x.ndim - 3]), np.moveaxis(x, 1, -1)
    check_gradient(function, x)


@pytest.mark.parametrize("formats", [FIRST, LAST])
@pytest.mark.parametrize("name", POOLS)
def test_element_types(name, formats):
    function, x = pooling(name, data_format=formats[int(name[-2]) - 1])
    for dtype in FLOATS + (INTEGERS if "max" in name else []):
        narrow = (x * 20).astype(dtype)
        got = function(narrow)
        assert got.dtype == dtype
        assert_allclose(
            got.astype("float64"), function(narrow.astype("float64")), 0 if "max" in name else 2**-8
        )


@pytest.mark.parametrize("dtype", FLOATS[:3])
@pytest.mark.parametrize("name", POOLS)
def test_gradients_in_narrow_types(name, dtype):
    function, x = pooling(name)
    narrow, wide = (
        ow.to_tensor(x.astype(dtype).astype(kind), stop_gradient=False) for kind in (dtype, "float64")
    )
    for tensor in (narrow, wide):
        function(tensor).sum().backward()
    assert narrow.grad.dtype == dtype
    assert_allclose(narrow.grad.numpy().astype("float64"), wide.grad.numpy(), 2**-6)


@pytest.mark.parametrize(
    ("size", "shape"), [([3, 3], (3, 3)), (5, (5, 5)), ([2, 5], (2, 5)), ([None, 3], (7, 3))]
)
def test_adaptive_max_pooling_keeps_its_mask(run, size, shape):
    x = np.random.default_rng(0).random((2, 3, 7, 7), "float32")
    out, mask = run(lambda x: F.adaptive_max_pool2d(x, size, return_mask=True), x)
    assert out.shape == mask.shape == (2, 3, *shape)
    assert_array_equal(
        np.take_along_axis(x.reshape(2, 3, -1), mask.reshape(2, 3, -1), 2).reshape(out.shape), out
    )


@pytest.mark.parametrize(
    ("shape", "pooled"), [((1, 3, 6), (2,)), ((2, 3, 33, 33), (7, 7)), ((1, 2, 6, 11, 6), (2, 3, 2))]
)
def test_ceil_mode_together_with_the_mask(run, shape, pooled):
    x = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    out, mask = run(lambda x: getattr(F, f"max_pool{len(pooled)}d")(x, 5, 5, 0, True, True), x)
    assert out.shape == mask.shape == shape[:2] + pooled
    assert (out.flat[-1], mask.flat[-1]) == (x.flat[-1], np.prod(shape[2:]) - 1)


def test_unpooling_integers_to_a_tuple(run):
    x, indices = np.array([[[7, 2**60 + 1]]]), np.array([[[1, 2]]], "int32")
    (out,) = run(lambda x, indices: F.max_unpool1d(x, indices, 2, output_size=(1, 1, 4)), x, indices)
    assert_array_equal(out, np.array([[[0, 7, 2**60 + 1, 0]]]), strict=True)


@pytest.mark.parametrize("size", ["absent", "spatial", "full"])
@pytest.mark.parametrize("formats", [FIRST, LAST])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling_with_int64_indices(run, check_gradient, rank, formats, size):
    spatial = [4, 6, 4 if size == "absent" else 5][-rank:]
    shape = (2, 3, *spatial) if formats is FIRST else (2, *spatial, 3)
    x = np.random.default_rng(0).random(shape)
    out, mask = getattr(F, f"max_pool{rank}d")(x, 2, return_mask=True, data_format=formats[rank - 1])
    indices, output_size = mask.astype("int64"), {"absent": None, "spatial": spatial, "full": shape}[size]
    unpool = partial(getattr(F, f"max_unpool{rank}d"), kernel_size=2, stride=None, output_size=output_size)
    unpool = partial(unpool, data_format=formats[rank - 1])
    assert_array_equal(run(unpool, out, indices)[0], np.where(np.isin(x, out), x, 0))
    check_gradient(lambda out: unpool(out, indices), out)


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_unpooling_keeps_the_element_type(rank, dtype):
    x = np.full((1,) * (rank + 2), 5, dtype)
    out = getattr(F, f"max_unpool{rank}d")(x, np.ones(x.shape, "int32"), 2)
    assert out.dtype == dtype
    assert out.ravel().tolist() == [0, 5] + [0] * (2**rank - 2)


@pytest.mark.parametrize("name", POOLS)
def test_a_layer_calls_its_function(name):
    function, x = pooling(name)
    layer = pickle.loads(pickle.dumps(layer_of(name)(**function.keywords)))
    assert isinstance(layer, nn.Layer)
    assert_array_equal(layer(x), function(x))
    assert all(f"{key}={value!r}" in repr(layer) for key, value in function.keywords.items())


def test_an_unpooling_layer_takes_a_size_at_the_call():
    out, mask = nn.MaxPool1D(2, return_mask=True)(np.arange(5.0).reshape(1, 1, 5))
    layer = nn.MaxUnPool1D(2, output_size=[5])
    assert layer(out, mask).ravel().tolist() == [0, 1, 0, 3, 0]
    assert layer(out, mask, output_size=[4]).ravel().tolist() == [0, 1, 0, 3]


def test_paddles_second_names_for_arguments():
    x = sample(2)
    expected = F.adaptive_max_pool2d(x, 2, True)
    assert_array_equal(F.adaptive_max_pool2d(input=x, output_size=2, return_indices=True), expected)
    assert_array_equal(nn.AdaptiveMaxPool2D(2, return_indices=True)(input=x), expected)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_example_of_a_reference_page(page):
    text = page.read_text("utf-8")
    assert all(f"\n## {title}\n" in text for title in ("Arguments", "Shapes", "Formula", "Example"))
    language, example = re.search(r"## Example\n\n```(\w+)\n(.*?)```", text, re.DOTALL).groups()
    if language == "python":
        exec(example, {})
    else:
        results = doctest.DocTestRunner().run(
            doctest.DocTestParser().get_doctest(example, {}, page.stem, None, 0)
        )
        assert results.attempted > 0
        assert results.failed == 0


def test_every_function_has_a_page():
    names = {f"nn.functional.{name}" for name in F.__all__} | {f"signal.{name}" for name in ow.signal.__all__}
    assert names < {page.stem for page in PAGES}
