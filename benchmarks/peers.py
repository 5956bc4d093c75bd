"""One pooling call in each framework, on that framework's own tensors.

The frameworks are imported on use, so that a run without one of them starts sooner.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import opwright_ops as ow

from .measure import Contender, arrays
from .workloads import Array, Pooling


def pool(module: Any, workload: Pooling, *inputs: Any) -> Callable[[], Any]:
    """The call in `module`, which has Paddle's API."""
    function = getattr(module.nn.functional, workload.function)
    return partial(function, *inputs, *workload.window, **workload.options)


def gradient(module: Any, forward: Callable[..., Any], inputs: list[Array], out_grad: Array) -> Contender:
    """The backward pass alone in `module`, which has Paddle's API."""
    tensors = [module.to_tensor(array, stop_gradient=False) for array in inputs]
    seed = module.to_tensor(out_grad)
    return Contender(partial(module.grad, [forward(*tensors)], tensors, [seed], retain_graph=True))


def our_backward(workload: Pooling, x: Array, out_grad: Array) -> Contender:
    return gradient(ow, lambda tensor: pool(ow, workload, tensor)(), [x], out_grad)


def load_paddle(threads: int) -> Any:
    import paddle

    paddle.base.core.set_num_threads(threads)
    return paddle


def paddle_forward(workload: Pooling, inputs: tuple[Array, ...], threads: int) -> Contender:
    paddle = load_paddle(threads)
    return Contender(pool(paddle, workload, *map(paddle.to_tensor, inputs)))


def paddle_backward(workload: Pooling, x: Array, out_grad: Array) -> Contender:
    paddle = load_paddle(1)
    return gradient(paddle, lambda tensor: pool(paddle, workload, tensor)(), [x], out_grad)


def load_torch(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    return torch


def torch_forward(workload: Pooling, inputs: tuple[Array, ...], threads: int) -> Contender:
    torch = load_torch(threads)
    x, *indices = map(torch.tensor, inputs)
    if workload.channels_last:
        call = _torch_pool(torch, workload, x.permute(0, 3, 1, 2))
        return Contender(call, lambda out: arrays(out.permute(0, 2, 3, 1)))
    return Contender(_torch_pool(torch, workload, x, *(tensor.long() for tensor in indices)))


def torch_backward(workload: Pooling, x: Array, out_grad: Array) -> Contender:
    torch = load_torch(1)
    tensor = torch.tensor(x, requires_grad=True)
    out = _torch_pool(torch, workload, tensor)()
    return Contender(partial(torch.autograd.grad, out, tensor, torch.tensor(out_grad), retain_graph=True))


def _torch_pool(torch: Any, workload: Pooling, *tensors: Any) -> Callable[[], Any]:
    options = {"ceil_mode": True} if workload.ceil_mode else {}
    if workload.mask:
        options["return_indices"] = True
    if workload.kind == "avg_pool":
        options["count_include_pad"] = False
    return partial(getattr(torch.nn.functional, workload.function), *tensors, *workload.window, **options)


def onnx_forward(workload: Pooling, inputs: tuple[Array, ...], threads: int) -> Contender | None:
    """None where ONNX has no such operator: channels last, and adaptive pooling to more than one cell."""
    if workload.channels_last or (workload.kind == "adaptive_avg_pool" and workload.size > 1):
        return None
    batch, channels, *spatial = workload.shape
    plane = math.prod(spatial)
    feed = {"x": inputs[0]}
    # ONNX's indices count from the start of the tensor, and everyone else's from the start of the plane.
    if workload.kind == "max_unpool":
        starts = np.arange(batch * channels).reshape(batch, channels, 1, 1) * plane * workload.stride**2
        feed["indices"] = inputs[1] + starts
    call = partial(_onnx_session(workload, feed, threads).run, None, feed)
    return Contender(call, lambda outputs: [outputs[0], *(mask % plane for mask in outputs[1:])])


def _onnx_session(workload: Pooling, feed: dict[str, Array], threads: int) -> Any:
    import onnxruntime
    from onnx import TensorProto, helper

    window: dict[str, Any] = {
        "kernel_shape": [workload.size] * workload.rank,
        "strides": [workload.stride] * workload.rank,
        "pads": [workload.padding] * 2 * workload.rank,
    }
    operator, attributes = {
        "max_pool": ("MaxPool", {**window, "ceil_mode": int(workload.ceil_mode)}),
        "avg_pool": ("AveragePool", {**window, "ceil_mode": int(workload.ceil_mode)}),
        "adaptive_avg_pool": ("GlobalAveragePool", {}),
        "max_unpool": ("MaxUnpool", window),
    }[workload.kind]
    outputs = {"out": TensorProto.FLOAT, **({"mask": TensorProto.INT64} if workload.mask else {})}
    graph = helper.make_graph(
        [helper.make_node(operator, list(feed), list(outputs), **attributes)],
        workload.name,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in feed.items()
        ],
        [helper.make_tensor_value_info(name, dtype, None) for name, dtype in outputs.items()],
    )
    # At opset 19 AveragePool gains dilations, and ONNX Runtime moves it to a slower kernel.
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or they spin in others' turns
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


FORWARD = {"torch": torch_forward, "Paddle": paddle_forward, "ONNX Runtime": onnx_forward}
BACKWARD = {"torch": torch_backward, "Paddle": paddle_backward}
