"""The types of values, and the families of element types that share them."""

from __future__ import annotations

from enum import Enum, IntEnum
from functools import cached_property

from .._spec.model import HALF_DTYPES, INTEGER_DTYPES

# The least and the greatest value of each integer dtype.
RANGES = {
    "bool": (0, 1),
    "uint8": (0, 255),
    **{f"int{n}": (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (8, 16, 32, 64)},
}
_LANE_BITS = (0, 32, 64, 16, 8)


class Type(IntEnum):
    """The type of a value. The numbers stand in the order in which they widen each other.

    A vector has as many lanes as a register has words of so many bits. In those of 32 or 64 it may hold
    anything. Narrower lanes hold only integers that are known to fit: int16 in 16 bits, and uint8 in 8.
    """

    BOOL = 1
    INT32 = 2  # only in vectors
    SIZE = 3  # an int64 whose overflow is an error
    INT64 = 4  # an int64 that wraps
    DOUBLE = 5  # a float64 made of attributes, sizes and constants, which widens no other float
    FLOAT32 = 6
    FLOAT64 = 7
    COMPLEX64 = 8
    COMPLEX128 = 9
    TEXT = 10
    SIZES = 11  # list attributes
    DOUBLES = 12

    BOOL_X32, INT32_X32, SIZE_X32, INT64_X32, DOUBLE_X32, FLOAT32_X32, FLOAT64_X32 = range(33, 40)
    BOOL_X64, INT32_X64, SIZE_X64, INT64_X64, DOUBLE_X64, FLOAT32_X64, FLOAT64_X64 = range(65, 72)
    BOOL_X16, SIZE_X16, INT64_X16 = 97, 99, 100
    BOOL_X8, SIZE_X8, INT64_X8 = 129, 131, 132

    def __str__(self) -> str:
        return self.name.lower()

    def __format__(self, spec: str) -> str:
        return format(str(self), spec)

    @cached_property
    def scalar(self) -> Type:
        """The type of one lane."""
        return Type(self % 32)

    @cached_property
    def lane_bits(self) -> int:
        """0 for all but vectors."""
        return _LANE_BITS[self // 32]

    @property
    def registers(self) -> int:
        """A vector of 64-bit values in 32-bit lanes takes two."""
        return 2 if self.lane_bits == 32 and self.dtype.endswith("64") else 1

    @property
    def is_plain_floats(self) -> bool:
        """Whether it is a vector of floats that are as wide as its lanes."""
        return self.dtype == f"float{self.lane_bits}"

    def vector(self, lane_bits: int) -> Type:
        return Type(self.scalar + 32 * _LANE_BITS.index(lane_bits))

    @property
    def is_integer(self) -> bool:
        return self.scalar <= Type.INT64

    @property
    def is_float(self) -> bool:
        return Type.DOUBLE <= self.scalar <= Type.FLOAT64

    @property
    def is_complex(self) -> bool:
        return Type.COMPLEX64 <= self <= Type.COMPLEX128

    @property
    def is_number(self) -> bool:
        return self.scalar <= Type.COMPLEX128

    @property
    def is_differentiable(self) -> bool:
        """Whether a value can depend smoothly on a tensor's elements."""
        return Type.FLOAT32 <= self.scalar <= Type.COMPLEX128

    @property
    def part(self) -> Type:
        """The type of the real part."""
        return Type(self - 2) if self.is_complex else self

    @property
    def whole(self) -> Type:
        """The complex type with parts of this precision."""
        return Type.COMPLEX64 if self.part is Type.FLOAT32 else Type.COMPLEX128

    @cached_property
    def dtype(self) -> str:
        """How memory holds such a value."""
        return {Type.SIZE: "int64", Type.DOUBLE: "float64"}.get(self.scalar, str(self.scalar))


def promote(*types: Type) -> Type:
    """The type of arithmetic on values of these types."""
    widest = max(types)
    return Type.COMPLEX128 if widest is Type.COMPLEX64 and Type.FLOAT64 in types else widest


class Family(Enum):
    """Element types that are computed in one type, and so share a lowering of a body."""

    FLOAT32 = (*HALF_DTYPES, "float32")
    FLOAT64 = ("float64",)
    INT64 = INTEGER_DTYPES
    COMPLEX64 = ("complex64",)
    COMPLEX128 = ("complex128",)

    @staticmethod
    def of(dtype: str) -> Family:
        return next(family for family in Family if dtype in family.value)

    @property
    def type(self) -> Type:
        return Type[self.name]

    @property
    def real(self) -> Type:
        """The least precision of the floats that a kernel computes from elements."""
        return Type.FLOAT64 if self is Family.INT64 else self.type.part
