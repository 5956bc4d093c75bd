"""Classifies a photograph with a pretrained ResNet-18, first with torch's pooling and then with ours.

It needs torch, huggingface_hub, safetensors and Matplotlib, and downloads the weights (47 MB) once.
"""

import json
import timeit
from collections import OrderedDict
from functools import partial
from pathlib import Path

import opwright_ops.torch as ow
import torch
from huggingface_hub import hf_hub_download
from matplotlib import cbook, image
from safetensors.torch import load_file
from torch import Tensor, nn

MODEL = "timm/resnet18.a1_in1k"


class Block(nn.Module):
    """A residual block. The attributes have the names that the weights use."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1, self.bn1 = nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after)
        self.conv2, self.bn2 = nn.Conv2d(after, after, 3, 1, 1, bias=False), nn.BatchNorm2d(after)
        resize = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.downsample = nn.Sequential(*resize if stride > 1 else [])

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (self.downsample(x) + change).relu()


def load_model() -> nn.Sequential:
    widths = [64, 64, 128, 256, 512]
    stages = {
        f"layer{i}": nn.Sequential(Block(widths[i - 1], widths[i]), Block(widths[i], widths[i]))
        for i in range(1, 5)
    }
    layers = OrderedDict(
        conv1=nn.Conv2d(3, 64, 7, 2, 3, bias=False),
        bn1=nn.BatchNorm2d(64),
        relu=nn.ReLU(),
        maxpool=nn.MaxPool2d(3, 2, 1),
        **stages,
        avgpool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
        fc=nn.Linear(512, 1000),
    )
    model = nn.Sequential(layers)
    model.load_state_dict(load_file(hf_hub_download(MODEL, "model.safetensors")))
    return model.eval()


def load_photograph() -> Tensor:
    """Matplotlib's portrait of Grace Hopper, prepared as the model expects."""
    settings = json.loads(Path(hf_hub_download(MODEL, "config.json")).read_text())["pretrained_cfg"]
    pixels = torch.tensor(image.imread(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))))
    square = pixels[: pixels.shape[1]].permute(2, 0, 1)[None] / 255
    x = nn.functional.interpolate(square, settings["input_size"][1:], mode="bicubic", antialias=True)
    mean, deviation = (torch.tensor(settings[key]).view(3, 1, 1) for key in ("mean", "std"))
    return ((x - mean) / deviation).contiguous()


def milliseconds(module: nn.Module, x: Tensor) -> float:
    return 1e3 * min(timeit.repeat(partial(module, x), number=1, repeat=15))


def classify(title: str, model: nn.Sequential, x: Tensor) -> Tensor:
    logits = model(x)
    pooling = sum(
        milliseconds(layer, model[:place](x))
        for place, (name, layer) in enumerate(model.named_children())
        if name.endswith("pool")
    )
    total = milliseconds(model, x)
    print(
        f"{title:8}  ImageNet class {logits.argmax()}  in {total:.1f} ms, of which pooling {pooling:.2f} ms"
    )
    return logits


@torch.no_grad()
def main() -> None:
    model, x = load_model(), load_photograph()
    theirs = classify("torch", model, x)

    model.maxpool = ow.nn.MaxPool2D(3, stride=2, padding=1)
    model.avgpool = ow.nn.AdaptiveAvgPool2D(1)
    ours = classify("opwright", model, x)

    print(f"The largest difference between the logits is {(ours - theirs).abs().max():.1e}")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)


if __name__ == "__main__":
    main()
