"""Splits one call of an operator into calls on blocks of its inputs, for the Dask adapter.

A block is computed by the ordinary kernel on a slice of each input, and then cropped. Which slices will do is
a guess. It is kept only if the kernel's loops for the slices, and those for the whole arrays, are the same
program once both are narrowed to the block. So a wrong guess costs a cut, and never gives a wrong result.

    forms       integer expressions in a normal form, with their bounds
    evaluate    the expressions and the shape code of a pack's loops/OP.json
    views       from the subscripts of a view to those of its array
    trace       a kernel's loops, with the shapes and attributes of one call filled in
    narrow      the iterations that a box of the outputs depends on
    periods     the axes that move together: the guess
    checks      that the iterations which are cropped away cannot raise
    positions   from a position in a slice to one in the whole array
    derived     the comparison
    declared    in place of all that, `kernel.independent`, for a kernel with no body
    judge       what those two have in common
    tiling      where to cut
"""

from .judge import Block, shape_of
from .narrow import Box
from .tiling import Tiling, tile

__all__ = ["Block", "Box", "Tiling", "shape_of", "tile"]
