"""What generated packages need to run. Use these names through a pack, which exports them all."""

from ._library import get_num_threads, set_num_threads
from ._meta import Meta
from ._modes import CPUPlace, disable_static, enable_static, in_dynamic_mode, no_grad
from ._random import seed
from ._tensor import Tensor, grad, to_tensor

__all__ = [
    "CPUPlace",
    "Meta",
    "Tensor",
    "disable_static",
    "enable_static",
    "get_num_threads",
    "grad",
    "in_dynamic_mode",
    "no_grad",
    "seed",
    "set_num_threads",
    "to_tensor",
]
