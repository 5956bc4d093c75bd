"""ONNX's own node tests for pooling, unpooling and the STFT, through a thin adapter."""

import math
import warnings

import numpy as np
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx.helper import get_attribute_value
from opwright_ops import signal
from opwright_ops.nn import functional as F


def pool(family, x, **options):
    return getattr(F, f"{family}{x.ndim - 2}d")(x, **options)


def windows(x, kernel_shape, strides=1, pads=None, auto_pad=b"NOTSET", ceil_mode=0, dilations=1):
    """ONNX's attributes as ours. Its pads list all the starts first, and we have no SAME_LOWER."""
    padding = {b"NOTSET": 0, b"VALID": "VALID", b"SAME_UPPER": "SAME"}.get(auto_pad)
    if pads:
        padding = np.reshape(pads, (2, -1)).T.ravel()
    elif auto_pad == b"SAME_LOWER":
        lengths = np.array(x.shape[2:])
        span = (np.array(kernel_shape) - 1) * dilations + 1
        total = np.maximum((-(-lengths // strides) - 1) * strides + span - lengths, 0)
        padding = np.stack([total - total // 2, total // 2], 1).ravel()
    return {
        "kernel_size": kernel_shape,
        "stride": strides,
        "padding": padding,
        "ceil_mode": bool(ceil_mode),
        "dilation": dilations,
    }


def plane_offsets(x, plane):
    """ONNX's indices count through the samples and the channels too."""
    return plane * np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2] + (1,) * (x.ndim - 2))


def max_pool(x, storage_order=0, **attributes):
    out, mask = pool("max_pool", x, return_mask=True, **windows(x, **attributes))
    np.testing.assert_array_equal(pool("max_pool", x, **windows(x, **attributes)), out)
    mask = np.ravel_multi_index(np.unravel_index(mask, x.shape[2:]), x.shape[2:], order="CF"[storage_order])
    return out, mask + plane_offsets(x, math.prod(x.shape[2:]))


def average_pool(x, count_include_pad=0, **attributes):
    return [pool("avg_pool", x, exclusive=not count_include_pad, **windows(x, **attributes))]


def lp_pool(x, p=2, **attributes):
    return [pool("lp_pool", x, norm_type=p, absolute=True, **windows(x, **attributes))]


def max_unpool(x, indices, output_shape=None, *, kernel_shape, strides):
    """More than three spatial axes are folded into one, which flat indices allow."""
    default = (np.array(x.shape[2:]) - 1) * strides + kernel_shape
    wanted = default if output_shape is None else output_shape[2:]
    indices = indices - plane_offsets(x, wanted.prod())
    if x.ndim <= 5:
        return [
            pool(
                "max_unpool", x, indices=indices, kernel_size=kernel_shape, stride=strides, output_size=wanted
            )
        ]
    flat = (*x.shape[:2], -1)
    out = F.max_unpool1d(
        x.reshape(flat), indices.reshape(flat), math.prod(strides), output_size=[wanted.prod()]
    )
    return [out.reshape(*x.shape[:2], *wanted)]


def stft(x, hop, window_or_length):
    window = window_or_length if np.ndim(window_or_length) else np.ones(window_or_length, x.dtype)
    out = signal.stft(x[..., 0], len(window), hop, window=window, center=False).mT
    return [np.stack([out.real, out.imag], -1)]


ADAPTERS = {
    "MaxPool": max_pool,
    "AveragePool": average_pool,
    "LpPool": lp_pool,
    "GlobalMaxPool": lambda x: [pool("adaptive_max_pool", x, output_size=1)],
    "GlobalAveragePool": lambda x: [pool("adaptive_avg_pool", x, output_size=1)],
    "GlobalLpPool": lambda x, p=2: lp_pool(x, p, kernel_shape=x.shape[2:]),
    "MaxUnpool": max_unpool,
    "STFT": stft,
}

DIFFERENT = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "its expected averages count the cells by which ceil_mode overhangs the input, which ours never do"
    ),
}

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # making the cases of other operators overflows on purpose
    CASES = [
        case
        for case in load_model_tests(kind="node")
        if len(case.model.graph.node) == 1 and case.model.graph.node[0].op_type in ADAPTERS
    ]


def test_all_cases_are_found():
    assert len(CASES) == 65


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case, request):
    if case.name in DIFFERENT:
        request.applymarker(
            pytest.mark.xfail(reason=DIFFERENT[case.name], raises=AssertionError, strict=True)
        )
    (node,) = case.model.graph.node
    attributes = {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}
    for inputs, outputs in case.data_sets:
        results = ADAPTERS[node.op_type](*inputs, **attributes)
        for got, expected in zip(results[: len(outputs)], outputs, strict=True):
            np.testing.assert_allclose(got, expected, case.rtol, case.atol, strict=True)
