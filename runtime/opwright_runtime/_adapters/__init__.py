"""Lets a pack's operators and functions take another framework's tensors.

The module `_NAME` here imports the framework NAME and defines `ADAPTER`. Nothing loads it until a program
asks for `PACK.NAME`, which is one call of `expose`.
"""

from ._modules import expose

__all__ = ["expose"]
