"""PyTorch: each entry becomes the torch.library operator `torch.ops.PACK.ENTRY`."""

from ._adapter import TorchAdapter

ADAPTER = TorchAdapter()
