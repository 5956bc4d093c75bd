"""The table of operations: all that any stage knows about one of them.

A signature names its operands' types and its result's. A word of CLASSES stands for one type of that class,
the same wherever it is repeated. Any operation also applies lane by lane to vectors. A result may be

    part    the float that the complex operand is made of
    whole   the complex number that the float operands make
    item    what the list operand holds
    given   whatever the node says

A derivative gives each operand's gradient, in the IR's text form: `x` and `y` are the operands, `r` is the
result and `g` its gradient. Complex gradients are conjugated, as in Paddle and PyTorch.

A spelling in C is an operator or a function's name. There `{type}` is the type of the operands' class, `{f}`
is the suffix that libm gives it, and `{lanes}` is the type that fills a lane. C has no
operators for vectors of two registers, so there an operator is spelled `ow_vNAME_{type}`.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

_INTEGERS = ("bool", "int32", "size", "int64")
_FLOATS = ("double", "float32", "float64")
_COMPLEX = ("complex64", "complex128")
CLASSES = {
    "integer": _INTEGERS,
    "float": _FLOATS,
    "complex": _COMPLEX,
    "ordered": (*_INTEGERS, *_FLOATS),
    "inexact": (*_FLOATS, *_COMPLEX),
    "number": (*_INTEGERS, *_FLOATS, *_COMPLEX),
    "scalar": (*_INTEGERS, *_FLOATS, *_COMPLEX, "text"),
    "list": ("sizes", "doubles"),
}


@dataclass(frozen=True)
class Operation:
    """A pure, total function: integers wrap, and a zero divisor gives zero.

    `python` is its meaning, where constants are folded or a body calls it. Without `vector`, the lanes are
    computed one at a time. A `costly` one is a call or might trap, so the C compiler will not move it out of
    a loop. One with a `doc` is a function of floats that bodies call by its name.
    """

    signature: str
    c: str = ""
    python: Callable[..., Any] | None = None
    derivative: tuple[str | None, ...] = ()
    vector: str = ""
    costly: bool = False
    doc: str = ""

    @cached_property
    def operands(self) -> list[str]:
        return self.signature.partition("->")[0].split()

    @cached_property
    def shared(self) -> list[int]:
        """The places of the operands that have one type, of the signature's first class."""
        word = next((word for word in self.operands if word in CLASSES), None)
        return [place for place, other in enumerate(self.operands) if other == word]

    @cached_property
    def result(self) -> str:
        return self.signature.partition("->")[2].strip()


def _math(python: Callable[..., float], doc: str, *derivative: str, vector: bool = False) -> Operation:
    """A function that Python's `math` and C's libm know by the same name, and loops.h if it is `vector`."""
    signature, name = f"{'float ' * len(derivative)}-> float", python.__name__
    lanes = f"ow_v{name}_{{type}}" * vector
    return Operation(signature, f"__builtin_{name}{{f}}", python, derivative, lanes, True, doc)


def _own(python: Callable[..., float], doc: str, *derivative: str, vector: bool = False) -> Operation:
    """A function that libm lacks, and scalar.h has."""
    return replace(_math(python, doc, *derivative, vector=vector), c=f"ow_{python.__name__}_{{type}}")


def sigmoid(x: float) -> float:
    small = math.exp(-abs(x))
    return (small if x < 0 else 1) / (1 + small)


def softplus(x: float) -> float:
    return logaddexp(x, 0.0)


def logaddexp(x: float, y: float) -> float:
    return x + math.log(2) if x == y else max(x, y) + math.log1p(math.exp(-abs(x - y)))


def _splitmix(seed: int, counter: int) -> float:
    """The top 24 bits of SplitMix64's output number `counter`, from that seed."""
    bits = (seed + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> shift) * factor % 2**64
    return (bits >> 40) / 2**24


def _power(base: int, exponent: int) -> int | None:
    return base**exponent if 0 <= exponent < 64 else None


def _range_count(start: int, stop: int, step: int) -> int:
    return max(-((start - stop) // step), 0) if step else 0


# fmt: off
OPERATIONS: dict[str, Operation] = {
    # The functions of floats that bodies call
    "sqrt": _math(math.sqrt, "The square root of `x`.", "g / (r + r)", vector=True),
    "exp": _math(math.exp, "e to the power `x`.", "g * r", vector=True),
    "log": _math(math.log, "The natural logarithm of `x`.", "g / x", vector=True),
    "exp2": _math(math.exp2, "2 to the power `x`.", "g * r * 0.6931471805599453", vector=True),
    "expm1": _math(math.expm1, "`exp(x) - 1`, accurate for a small `x` too.", "g * exp(x)", vector=True),
    "log2": _math(math.log2, "The logarithm of `x` to base 2.", "g / (x * 0.6931471805599453)", vector=True),
    "log10": _math(math.log10, "The logarithm of `x` to base 10.", "g / (x * 2.302585092994046)",
                   vector=True),
    "log1p": _math(math.log1p, "`log(1 + x)`, accurate for a small `x` too.", "g / (x + 1)",
                   vector=True),
    "tanh": _math(math.tanh, "The hyperbolic tangent of `x`.", "g * (1 - square(r))",
                  vector=True),
    "erf": _math(math.erf, "The error function of `x`.", "g * (1.1283791670955126 * exp(-square(x)))",
                 vector=True),
    "erfc": _math(math.erfc, "`1 - erf(x)`, accurate for a large `x` too.",
                  "g * (-1.1283791670955126 * exp(-square(x)))"),
    "lgamma": _own(math.lgamma, "The logarithm of the magnitude of Γ(x).", "g * polygamma(x, 0)"),
    "sinh": _math(math.sinh, "The hyperbolic sine of `x`.", "g * cosh(x)", vector=True),
    "cosh": _math(math.cosh, "The hyperbolic cosine of `x`.", "g * sinh(x)", vector=True),
    "sin": _math(math.sin, "The sine of `x` radians.", "g * cos(x)", vector=True),
    "cos": _math(math.cos, "The cosine of `x` radians.", "-(g * sin(x))", vector=True),
    "tan": _math(math.tan, "The tangent of `x` radians.", "g * (1 + square(r))", vector=True),
    "asin": _math(math.asin, "The angle from -π/2 to π/2 whose sine is `x`.", "g / sqrt((1 - x) * (1 + x))",
                  vector=True),
    "acos": _math(math.acos, "The angle from 0 to π whose cosine is `x`.", "-g / sqrt((1 - x) * (1 + x))",
                  vector=True),
    "atan": _math(math.atan, "The angle from -π/2 to π/2 whose tangent is `x`.", "g / (1 + square(x))",
                  vector=True),
    "atan2": _math(math.atan2, "The angle from -π to π whose tangent is `x / y`, in the quadrant of (y, x).",
                   "g * y / (square(x) + square(y))", "-(g * x / (square(x) + square(y)))", vector=True),
    "hypot": _math(math.hypot, "`sqrt(x * x + y * y)`, without overflow. Its gradient at the origin is 0.",
                   "0 if r == 0 or r == inf else g * (x / r)", "0 if r == 0 or r == inf else g * (y / r)"),
    "copysign": _math(math.copysign, "The magnitude of `x` with the sign of `y`.",
                      "0 if x == 0 else g if r == x else -g", "", vector=True),
    # The C compiler finds this derivative's `exp` in the sigmoid itself.
    "sigmoid": _own(sigmoid, "`1 / (1 + exp(-x))`, without overflow.",
                    "g * (r * (1 - r if x <= 0 else r * exp(-abs(x))))", vector=True),
    "softplus": _own(softplus, "`log(1 + exp(x))`, without overflow.", "g * sigmoid(x)",
                     vector=True),
    "logaddexp": _own(logaddexp, "`log(exp(x) + exp(y))`, without overflow.",
                      "0 if x == -inf else g * (0.5 if x == y and x == inf else sigmoid(x - y))",
                      "0 if y == -inf else g * (0.5 if x == y and y == inf else sigmoid(y - x))",
                      vector=True),
    # Derivative number y + 1 of lgamma
    "polygamma": Operation("float size -> float", "ow_polygamma_{type}", None,
                           ("g * polygamma(x, y + 1)", None), costly=True),
    "stop_gradient": Operation("float -> float", "+", None, (None,), "+"),
    "random": Operation("size size -> double", "ow_random", _splitmix, (), "ow_vrandom_{type}", True),

    # Arithmetic
    "add": Operation("number number -> number", "+", operator.add, ("g", "g"), "+"),
    "sub": Operation("number number -> number", "-", operator.sub, ("g", "-g"), "-"),
    "mul": Operation("number number -> number", "*", operator.mul, ("g * conj(y)", "g * conj(x)"), "*"),
    "div": Operation("inexact inexact -> inexact", "/", None, ("g / conj(y)", "-(g / conj(y) * conj(r))"),
                     "/", costly=True),
    "neg": Operation("number -> number", "-", operator.neg, ("-g",), "-"),
    "square": Operation("inexact -> inexact", "ow_square_{type}", None, ("(g + g) * conj(x)",),
                        "ow_vsquare_{type}"),
    "floordiv": Operation("ordered ordered -> ordered", "ow_floordiv_{type}", lambda x, y: y and x // y,
                          (None, None), "ow_vfloordiv_{type}", costly=True),
    "mod": Operation("ordered ordered -> ordered", "ow_mod_{type}", lambda x, y: y and x % y,
                     ("g", "-(g * (x // y))"), "ow_vmod_{type}", costly=True),
    "pow": Operation("ordered ordered -> ordered", "ow_pow_{type}", _power,
                     ("g * (0 if y == 0 else y * x ** (y - 1))", "g * (0 if x == 0 else r * log(x))"),
                     "ow_vpow_{type}", costly=True),
    "abs": Operation("ordered -> ordered", "ow_abs_{type}", abs, ("-g if x < 0 else 0 if x == 0 else g",),
                     "ow_vabs_{type}"),
    # The gradient of a choice goes to the operand that was chosen.
    "min": Operation("ordered ordered -> ordered", "ow_min_{type}", min, vector="ow_vmin_{type}"),
    "max": Operation("ordered ordered -> ordered", "ow_max_{type}", max, vector="ow_vmax_{type}"),
    "select": Operation("bool scalar scalar -> scalar", "?", vector="ow_vselect_{type}"),

    # Bits. No shift is negative.
    "bitand": Operation("integer integer -> integer", "ow_and", operator.and_, vector="ow_vbitand_{type}"),
    "bitor": Operation("integer integer -> integer", "ow_or", operator.or_, vector="ow_vbitor_{type}"),
    "bitxor": Operation("integer integer -> integer", "ow_xor", operator.xor, vector="ow_vbitxor_{type}"),
    "shl": Operation("integer integer -> integer", "ow_shl", lambda x, y: x << y if 0 <= y < 64 else None,
                     vector="ow_vshl_{type}"),
    "shr": Operation("integer integer -> integer", "ow_shr", lambda x, y: x >> max(y, 0),
                     vector="ow_vshr_{type}"),

    # Rounding and conversion
    "floor": Operation("float -> float", "__builtin_floor{f}", None, (None,), "ow_vfloor_{type}"),
    "ceil": Operation("float -> float", "__builtin_ceil{f}", None, (None,), "ow_vceil_{type}"),
    "round": Operation("float -> float", "__builtin_rint{f}", None, (None,), "ow_vround_{type}"),
    "round_to_float32": Operation("float -> float", "ow_round_to_float32_{type}", derivative=("g",)),
    "cast": Operation("number -> given", derivative=("g",)),
    "convertible": Operation("float -> bool", "ow_convertible", vector="ow_vconvertible_{type}"),  # to int64

    # Complex numbers
    "complex": Operation("float float -> whole", "ow_complex_{type}", derivative=("real(g)", "imag(g)")),
    "real": Operation("complex -> part", "__builtin_creal{f}", derivative=("g",)),
    "imag": Operation("complex -> part", "__builtin_cimag{f}", derivative=("complex(0, g)",)),
    "conj": Operation("inexact -> inexact", "__builtin_conj{f}", derivative=("conj(g)",)),
    "magnitude": Operation("complex -> part", "__builtin_cabs{f}",
                           derivative=("0 if r == 0 else g / r * x",)),

    # Tests
    "eq": Operation("scalar scalar -> bool", "==", operator.eq, vector="=="),
    "lt": Operation("ordered ordered -> bool", "<", operator.lt, vector="<"),
    "le": Operation("ordered ordered -> bool", "<=", operator.le, vector="<="),
    "isnan": Operation("float -> bool", "ow_isnan", math.isnan, vector="ow_visnan_{type}"),
    "not": Operation("bool -> bool", "!", operator.not_, vector="~"),
    "and": Operation("bool bool -> bool", "&&", operator.and_, vector="&"),
    "or": Operation("bool bool -> bool", "||", operator.or_, vector="|"),
    "within": Operation("size size -> bool", "ow_within", lambda index, length: 0 <= index < length,
                        vector="ow_vwithin_{type}"),
    # No step of the operand's arithmetic overflows. There `between(x, y)` stands for any value from x to y.
    "fits": Operation("size -> bool"),
    "between": Operation("size size -> size"),

    # Attributes
    "length": Operation("list -> size", "OW_LENGTH"),
    "item": Operation("list size -> item", "ow_item_{type}", costly=True),
    "contains": Operation("sizes size -> bool", "ow_contains"),
    "same_items": Operation("sizes sizes -> bool", "ow_same_items", costly=True),
    "items": Operation("sizes size size -> sizes", "ow_items"),  # z items, from place y on
    "substring": Operation("text text -> bool", "ow_substring", lambda x, y: x in y, costly=True),

    # Whole shapes. The last two take a shape, and one that it broadcasts to.
    "size_of": Operation("sizes -> size", "ow_size_of", costly=True),  # or -1, if that overflows
    "broadcast": Operation("sizes sizes -> sizes", "OW_BROADCAST"),
    "broadcasts_to": Operation("sizes sizes -> bool", "ow_broadcasts_to", costly=True),
    # How many elements at a time are adjacent, or all the same one; and where element z comes from.
    "broadcast_run": Operation("sizes sizes -> size", "ow_broadcast_run", costly=True),
    "broadcast_source": Operation("sizes sizes size -> size", "ow_broadcast_source", costly=True),

    # What a loop runs over: (start, stop, step), (start, step) and (start, size, limit, step)
    "range_count": Operation("size size size -> size", "ow_range_count", _range_count, costly=True),
    "window_first": Operation("size size -> size", "ow_window_first", costly=True),
    "window_count": Operation("size size size size -> size", "ow_window_count", costly=True),

    # The element type's range, and whether it is the one named. They are constants in C.
    "least": Operation("-> int64"),
    "greatest": Operation("-> int64"),
    "compiled_for": Operation("text -> bool"),

    # Making vectors. `per_lane` evaluates its operand once for each value of `vector.lane`.
    "splat": Operation("ordered -> given", "ow_vsplat_{type}"),
    "per_lane": Operation("ordered -> given"),
    "ramp": Operation("size size -> given", "ow_vramp_{type}"),  # x + lane * y
    "first_lanes": Operation("size -> given", "ow_vfirst_{lanes}"),  # lane < x
    "ramp_below": Operation("size size size -> given", "ow_vbelow_{lanes}"),  # x + lane * y < z
    **{f"lanes{bits}": Operation("-> size") for bits in (8, 16, 32, 64)},  # how many lanes are that wide
    # x * y + z, rounded once or twice; and the same in a mask's lanes, with z in the others
    "fma": Operation("float float float -> float", vector="ow_vfma_{type}"),
    "fma_where": Operation("bool float float float -> float", vector="ow_vfma_where_{type}"),

    # Taking them apart
    "extract": Operation("ordered size -> given"),  # lane y, modulo the number of lanes
    "any": Operation("bool -> given", "ow_vany"),
    "fold_add": Operation("ordered -> given", "ow_vfold_add_{type}"),
    "fold_mul": Operation("ordered -> given", "ow_vfold_mul_{type}"),
    "fold_max": Operation("ordered -> given", "ow_vfold_max_{type}"),
    "fold_min": Operation("ordered -> given", "ow_vfold_min_{type}"),
    # Given each lane's best value and the round in which it came, from 1: the iteration that won, or -1.
    "first_max": Operation("float integer -> given", "ow_vfirst_max_{type}"),
    "first_min": Operation("float integer -> given", "ow_vfirst_min_{type}"),
}
# fmt: on

FUNCTIONS = {name: operation for name, operation in OPERATIONS.items() if operation.doc}
