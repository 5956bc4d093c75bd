"""The pooling calls that are timed. All are float32 and normally distributed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def normal(shape: tuple[int, ...], seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@dataclass(frozen=True)
class Pooling:
    """`shape` is channels first whatever the layout. For adaptive pooling, `size` is the output's."""

    name: str
    kind: Literal["max_pool", "avg_pool", "adaptive_avg_pool", "max_unpool"]
    shape: tuple[int, ...]
    size: int
    stride: int = 1
    padding: int = 0
    ceil_mode: bool = False
    mask: bool = False
    channels_last: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape) - 2

    @property
    def function(self) -> str:
        """The name in `nn.functional`, which Opwright, Paddle and torch share."""
        return f"{self.kind}{self.rank}d"

    @property
    def window(self) -> tuple[int, ...]:
        return (self.size,) if self.kind == "adaptive_avg_pool" else (self.size, self.stride, self.padding)

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments, under Paddle's names."""
        layout = self.channels_last and "NHWC"
        given = {"ceil_mode": self.ceil_mode, "return_mask": self.mask, "data_format": layout}
        return {name: value for name, value in given.items() if value}

    @property
    def description(self) -> str:
        flags = {"ceil": self.ceil_mode, "mask": self.mask, "NHWC": self.channels_last}
        words = [self.function, "/".join(map(str, self.window)), *(name for name in flags if flags[name])]
        return f"{' '.join(words)}, {'×'.join(map(str, self.shape))}"

    def inputs(self) -> tuple[Array, ...]:
        if self.channels_last:
            return (normal((self.shape[0], *self.shape[2:], self.shape[1])),)
        if self.kind != "max_unpool":
            return (normal(self.shape),)
        # Each value goes to a random cell of its own window, as after max pooling.
        height, width = self.shape[2:]
        down, across = np.random.default_rng(1).integers(self.size, size=(2, *self.shape))
        rows = np.arange(height)[:, np.newaxis] * self.stride + down
        columns = np.arange(width) * self.stride + across
        return normal(self.shape), (rows * width * self.stride + columns).astype(np.int32)


STANDARD = (
    Pooling("resnet", "max_pool", (8, 64, 112, 112), 3, 2, 1),
    Pooling("resnet-nhwc", "max_pool", (8, 64, 112, 112), 3, 2, 1, channels_last=True),
    Pooling("resnet-mask", "max_pool", (8, 64, 112, 112), 3, 2, 1, mask=True),
    Pooling("vgg", "max_pool", (8, 128, 112, 112), 2, 2),
    Pooling("googlenet", "max_pool", (8, 192, 56, 56), 3, 2, ceil_mode=True),
    Pooling("sppf", "max_pool", (8, 256, 20, 20), 5, 1, 2),
    Pooling("inception", "avg_pool", (8, 288, 35, 35), 3, 1, 1),
    Pooling("densenet", "avg_pool", (8, 128, 56, 56), 2, 2),
    Pooling("c3d", "max_pool", (2, 64, 16, 56, 56), 2, 2),
    Pooling("audio", "max_pool", (16, 128, 4096), 4, 4),
    Pooling("global", "adaptive_avg_pool", (8, 2048, 7, 7), 1),
    Pooling("psp", "adaptive_avg_pool", (2, 512, 65, 65), 6),
    Pooling("segnet", "max_unpool", (8, 64, 56, 56), 2, 2),
)

# Other windows, and odd, narrow and huge planes, each named for the network or the job that it comes from.
OTHER_SIZES = (
    Pooling("alexnet", "max_pool", (8, 256, 13, 13), 3, 2),
    Pooling("xception-batch1", "max_pool", (1, 128, 147, 147), 3, 2, 1),
    Pooling("googlenet-branch", "max_pool", (8, 832, 7, 7), 3, 1, 1),
    Pooling("yolo-spp9", "max_pool", (1, 512, 19, 19), 9, 1, 4),
    Pooling("yolo-spp13", "max_pool", (1, 512, 19, 19), 13, 1, 6),
    Pooling("yolo-tiny", "max_pool", (8, 512, 14, 14), 2, 1),
    Pooling("superpoint-nms", "max_pool", (1, 1, 480, 640), 9, 1, 4),
    Pooling("inception-aux", "avg_pool", (8, 768, 17, 17), 5, 3),
    Pooling("inception-head", "avg_pool", (8, 2048, 8, 8), 8, 1),
    Pooling("pvt-reduction", "avg_pool", (8, 64, 56, 56), 8, 8),
    Pooling("poolformer-nhwc", "avg_pool", (8, 128, 28, 28), 3, 1, 1, channels_last=True),
    Pooling("squeeze-excite", "adaptive_avg_pool", (8, 96, 56, 56), 1),
    Pooling("i3d", "max_pool", (1, 192, 16, 28, 28), 3, 1, 1),
    Pooling("sincnet", "max_pool", (32, 80, 2950), 3, 3),
    Pooling("textcnn", "max_pool", (64, 256, 397), 397, 1),
    Pooling("autoformer-trend", "avg_pool", (32, 321, 720), 25, 1, 12),
    Pooling("huge-plane", "max_pool", (1, 1, 4099, 4099), 5, 3, 2),
)

TINY = Pooling("tiny", "max_pool", (1, 1, 4, 4), 2, 2)
BY_NAME = {workload.name: workload for workload in (*STANDARD, *OTHER_SIZES, TINY)}
