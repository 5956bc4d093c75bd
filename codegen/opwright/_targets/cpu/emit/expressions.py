"""Expressions as C, scalar and vector, in the spellings that the table of operations gives."""

from __future__ import annotations

import ctypes
import math
import re
from dataclasses import replace
from functools import reduce

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.lanes import even_lanes
from ...._ir.nodes import LANE, Buffer, Const, Expr, Hole, Load, Message, Op, Range, Store, Var
from ...._ir.polynomial import offset, slope
from ...._ir.types import RANGES, Type
from ...._operations import OPERATIONS
from .names import Scope, dtype_token, string

_TYPES = {
    Type.BOOL: "bool",
    Type.INT32: "int32_t",
    Type.SIZE: "int64_t",
    Type.INT64: "int64_t",
    Type.DOUBLE: "double",
    Type.FLOAT32: "float",
    Type.FLOAT64: "double",
    Type.COMPLEX64: "ow_complex64",
    Type.COMPLEX128: "ow_complex128",
    Type.TEXT: "ow_text",
    Type.SIZES: "ow_ints",
    Type.DOUBLES: "ow_floats",
}
# Precedence. Comparisons and logic share levels so that compilers find enough parentheses.
_LEVELS = {"*": 5, "/": 5, "+": 4, "-": 4, "==": 3, "<": 3, "<=": 3, "&&": 2, "||": 2, "&": 2, "|": 2}
TIGHT = 6
_NARROW = ("boolean", "uint8", "int8", "int16", "int32")
# The type that fills a lane of so many bits.
LANE_TYPES = {8: "uint8", 16: "int16", 32: "float32", 64: "float64"}
_EXACT = ("add", "sub", "mul", "neg", "abs", "floordiv", "pow", "shl", "range_count")
_PRINTF_SPEC = re.compile(r"([+ ]?0?\d{0,2}(?:\.\d{1,2})?)([deEfFgG]?)")


def c_type(type_: Type) -> str:
    if not type_.lane_bits:
        return _TYPES[type_]
    if type_.scalar is Type.BOOL:
        return f"ow_vmask_{LANE_TYPES[type_.lane_bits]}"
    return f"ow_v_{_kind(type_)}"


def _kind(type_: Type) -> str:
    """The type's part in functions' names. A vector that is not one register has its lanes' width too."""
    if type_.lane_bits in (8, 16):
        return LANE_TYPES[type_.lane_bits]
    is_plain = not type_.lane_bits or type_.dtype.endswith(str(type_.lane_bits))
    return type_.dtype if is_plain else f"{type_.dtype}_x{type_.lane_bits}"


def lane_dtype(element: str) -> str:
    """The type in which the window library holds such elements."""
    return (
        "float32"
        if element.endswith("float16")
        else element
        if "float" in element or element == "int64"
        else "int32"
    )


def _enclosed(text: str, level: int, context: int) -> str:
    return f"({text})" if level < context else text


class Expressions:
    """`element` is the kernel's element type. `context` is the precedence that the text must have."""

    def __init__(self, scope: Scope, element: str = "") -> None:
        self.scope, self.element = scope, element

    def __call__(self, expr: Expr, context: int = 0) -> str:
        if isinstance(expr, Var):
            return self.variable(expr)
        if isinstance(expr, Const):
            return _constant(expr, context)
        return self._load(expr) if isinstance(expr, Load) else self._operation(expr, context)

    def variable(self, var: Var) -> str:
        return "ow_l" if var.name == LANE.name else self.scope.of(var)

    def type(self, value: Expr) -> str:
        return c_type(value.type)

    def call(self, name: str, *args: Expr) -> str:
        return f"{name}({', '.join(map(self, args))})"

    def _operation(self, op: Op, context: int) -> str:
        match op.name, op.args:
            case "select", (condition, then, otherwise) if not condition.type.lane_bits:
                # A choice between two small literals would be an `int`.
                is_narrow = (
                    op.type.dtype == "int64" and isinstance(then, Const) and isinstance(otherwise, Const)
                )
                first = f"(int64_t){self(then, TIGHT)}" if is_narrow else self(then, 2)
                return _enclosed(f"{self(condition, 2)} ? {first} : {self(otherwise, 1)}", 1, context)
            case "cast", (operand,):
                return self._cast(operand, op.type, context)
            case "eq", (x, y) if x.type is Type.TEXT:
                return self.call("ow_same_text", x, y)
            case "fits", (size,):
                return f"OW_FITS({self.exactly(size)})"
            case "least" | "greatest", _:
                return self(a.size(RANGES.get(self.element, RANGES["int64"])[op.name == "greatest"]), context)
            case "splat", (value,) if value.type is Type.BOOL:
                return self.call(f"ow_vtruth_{LANE_TYPES[op.type.lane_bits]}", value)
            case "lanes8" | "lanes16" | "lanes32" | "lanes64", _:
                return f"OW_LANES_{LANE_TYPES[int(op.name.removeprefix('lanes'))]}"
            case "per_lane", (value,) if value.type is Type.BOOL:
                return f"OW_PER_LANE({c_type(op.type)}, int{op.type.lane_bits}_t, -(int){self(value, TIGHT)})"
            case "per_lane", (value,):
                return f"OW_PER_LANE({c_type(op.type)}, {c_type(value.type)}, {self(value)})"
            case "extract", (vector, index):
                place = (
                    "ow_l" if index == LANE else f"{self(index, 5)} % OW_LANES_float{vector.type.lane_bits}"
                )
                if vector.type.registers == 2:
                    return f"ow_vlane_{_kind(vector.type)}({self(vector)}, {place})"
                lane = f"{self(vector, TIGHT)}[{place}]"
                return f"({lane} != 0)" if op.type is Type.BOOL else lane
        return self._spelled(op, context)

    def _spelled(self, op: Op, context: int) -> str:
        operation, args = OPERATIONS[op.name], op.args
        bits = op.type.lane_bits or args[0].type.lane_bits
        spelling = (bits and operation.vector) or operation.c
        typed = op.type
        if (operation.shared and op.name != "splat") or op.type.scalar is Type.BOOL:
            typed = args[next(iter(operation.shared), 0)].type
        if typed.registers == 2 and not spelling.startswith("ow_"):
            spelling = f"ow_v{op.name}_{{type}}"
        if spelling.startswith(("ow_", "OW_", "__")):
            suffix = "f" * (typed.part is Type.FLOAT32)
            return self.call(spelling.format(type=_kind(typed), f=suffix, lanes=LANE_TYPES.get(bits)), *args)
        if len(args) == 1:
            return _enclosed(f"{spelling}{self(args[0], TIGHT)}", 4 if spelling == "-" else 3, context)
        level = _LEVELS[spelling]
        if level == 2:
            sides = (self(arg, 2 if a.is_op(arg, op.name) else TIGHT if bits else 3) for arg in args)
            return _enclosed(f" {spelling} ".join(sides), level, context)
        text = f"{self(args[0], max(level, 4))} {spelling} {self(args[1], level + 1)}"
        if bits and level == 3:
            return f"ow_vholds_{LANE_TYPES[bits]}(({c_type(op.type)})({text}))"
        return _enclosed(text, level, context)

    def _cast(self, operand: Expr, type_: Type, context: int) -> str:
        if c_type(type_) == c_type(operand.type):
            return self(operand, context)
        if type_ is Type.INT32_X32 and isinstance(operand, Load) and self._is_narrow(operand):
            return self._move(operand, "load")
        if type_.lane_bits:
            return self.call(f"ow_v{_kind(type_)}_of_{_kind(operand.type)}", operand)
        if operand.type.is_float and type_.is_integer:
            return self.call("ow_truncate", operand)
        return f"({c_type(type_)}){self(operand, TIGHT)}"

    def exactly(self, expr: Expr) -> str:
        """Size arithmetic that notes an overflow, for OW_FITS."""
        return self._interval(expr) if _has_interval(expr) else self._exact(expr)

    def _exact(self, expr: Expr) -> str:
        if (
            not isinstance(expr, Op)
            or expr.type is not Type.SIZE
            or expr.name not in (*_EXACT, "min", "max", "mod")
        ):
            return self(expr)
        args = ", ".join(map(self._exact, expr.args))
        return (
            f"ow_exact_{expr.name}(&ow_over, {args})"
            if expr.name in _EXACT
            else f"ow_{expr.name}_int64({args})"
        )

    def _interval(self, expr: Expr) -> str:
        if not isinstance(expr, Op) or not _has_interval(expr):
            return f"ow_point({self._exact(expr)})"
        return f"ow_interval_{expr.name}(&ow_over, {', '.join(map(self._interval, expr.args))})"

    # ---- Memory

    def dtype(self, buffer: Buffer) -> str:
        """The buffer's part in names such as `ow_get_float16`."""
        if buffer.dtype == "lane":
            return lane_dtype(self.element)
        return dtype_token(self.element if buffer.dtype == "element" else buffer.dtype)

    def place(self, load: Load) -> str:
        return f"{self.scope.of(load.buffer)}[{self(offset(load))}]"

    def _load(self, load: Load) -> str:
        dtype, array = self.dtype(load.buffer), self.scope.of(load.buffer)
        if load.mask is None:
            if dtype == "index":
                return f"ow_index_get({array}, {self(offset(load))})"
            return self.place(load) if dtype == load.type.dtype else f"ow_get_{dtype}({self.place(load)})"
        return (
            f"ow_vint64_x32_of_int32({self._move(load, 'load')})"
            if self._is_narrow(load)
            else self._move(load, "load")
        )

    def _is_narrow(self, lanes: Load) -> bool:
        """Whether they are integers that are moved as one register of int32."""
        return lanes.type.registers == 2 and self.dtype(lanes.buffer) in _NARROW

    def _stored(self, target: Load, value: Expr) -> str:
        """The value as the move of those elements takes it."""
        if not self._is_narrow(target):
            return self(value)
        match value:
            case Op("cast", (narrow,)) if narrow.type is Type.INT32_X32:
                return self(narrow)
        return (
            self.call("ow_vtruths", value)
            if target.buffer.dtype == "bool"
            else self(a.cast(value, Type.INT32_X32))
        )

    def woven(self, stores: list[Store]) -> str:
        target = stores[0].target
        assert isinstance(target.mask, Op)
        lanes, adds = c_type(Type.INT32_X32 if self._is_narrow(target) else target.type), stores[0].adds
        parts = f"(const {lanes}[]){{{', '.join(self._stored(target, each.value) for each in stores)}}}"
        rest = f"{len(stores)}, {parts}, {self(target.mask.args[0])}, {str(adds).lower()}"
        return f"ow_vstore_woven_{self.dtype(target.buffer)}(&{self.place(even_lanes(target)[0])}, {rest});"

    def transposed(self, copy: Store, var: Var, span: Range) -> str:
        assert isinstance(copy.value, Load)
        is_in = even_lanes(copy.target)[1] == a.ONE
        rows, columns = (copy.value, copy.target) if is_in else (copy.target, copy.value)
        (row, stride), column = even_lanes(rows), even_lanes(columns)[0]
        pitch = slope(offset(column), var)
        assert stride and pitch and isinstance(rows.mask, Op)
        starts = (
            f"OW_LOOSE({self.scope.of(x.buffer)}, {self(walk.substitute(offset(x), {var: span.start}))})"
            for x in (row, column)
        )
        sizes = ", ".join(map(self, (stride, pitch, rows.mask.args[0], span.count)))
        name, last = ("read", "") if is_in else ("put", f", {str(copy.adds).lower()}")
        return f"ow_v{name}_rows_{self.dtype(rows.buffer)}({', '.join(starts)}, {sizes}{last});"

    def store(self, target: Load, value: Expr, adds: bool) -> str:
        dtype, array = self.dtype(target.buffer), self.scope.of(target.buffer)
        if target.mask is None and dtype == target.type.dtype:
            return f"{self.place(target)} {'+=' if adds else '='} {self(value)};"
        is_plain = dtype == target.type.dtype and target.type.is_float
        is_row = is_plain and isinstance(target.mask, Op) and target.mask.name == "first_lanes"
        if target.mask and adds and (is_row or even_lanes(target)[1] != a.ONE):
            return f"{self._move(target, 'add', value)};"
        value = Op("add", (target, value), value.type) if adds else value
        if target.mask:
            return f"{self._move(target, 'store', value)};"
        if dtype == "index":
            return f"ow_index_put({array}, {self(offset(target))}, {self(value)});"
        return f"{self.place(target)} = ow_put_{dtype}({self(value)});"

    def _move(self, lanes: Load, action: str, *value: Expr) -> str:
        """A call of one of the functions in moves.inc."""
        dtype, array, mask = self.dtype(lanes.buffer), self.scope.of(lanes.buffer), lanes.mask
        assert mask is not None
        bits, (first, stride) = mask.type.lane_bits, even_lanes(lanes)
        count = mask.args[0] if isinstance(mask, Op) and mask.name == "first_lanes" else None
        kind = dtype if lanes.type.dtype == f"float{bits}" or self._is_narrow(lanes) else f"{dtype}_x{bits}"
        values = [self._stored(lanes, each) for each in value]
        if stride is None and action == "load" and kind == dtype != "index" and bits == 32:
            return self._gather(lanes, mask)
        if stride is None:
            name = {"load": "gather", "store": "scatter", "add": "scatter_add"}[action]
            args = [self(_places(lanes)), *values, self(mask)]
        elif count and stride == a.ONE and dtype != "index":
            name = "add_to" if action == "add" else action
            return f"ow_v{name}_{kind}(&{self.place(first)}, {', '.join((*values, self(count)))})"
        elif count and action != "add":
            name, args = f"{action}_every", [self(offset(first)), self(stride), *values, self(count)]
        else:
            name, args = f"{action}_where", [self(offset(first)), self(stride), *values, self(mask)]
        operands = ", ".join([array, *args])
        if dtype == "index":
            return f"OW_INDEX_MOVE(ow_v{name}, x{bits}, {operands})"
        return f"ow_v{name}_{kind}({operands})"

    def _gather(self, lanes: Load, mask: Expr) -> str:
        """Within less than 2**31 elements, the offsets come out right in 32 bits, even if steps wrap."""
        dtype, array = self.dtype(lanes.buffer), self.scope.of(lanes.buffer)
        axis = next(axis for axis, index in enumerate(lanes.indices) if index.type.lane_bits)
        first = replace(lanes, indices=(*lanes.indices[:axis], *(a.ZERO for _ in lanes.indices[axis:])))
        rest = replace(lanes, shape=lanes.shape[axis:], indices=lanes.indices[axis:])
        start, extent = f"OW_LOOSE({array}, {self(offset(first))})", self(a.product(rest.shape))
        close, far = self(_places(rest, Type.INT32)), self(_places(rest))
        move = "OW_GATHER" if lanes.buffer.is_partial else "OW_LOOK_UP"
        return f"{move}({dtype}, {start}, {extent}, {close}, {far}, {self(mask)})"

    # ---- Messages

    def message(self, message: Message) -> str:
        """The arguments of a printf. Users' text is never part of a conversion."""
        parts = [
            self._hole(part) if isinstance(part, Hole) else (part.replace("%", "%%").replace("\0", " "), "")
            for part in message
        ]
        return ", ".join(
            [string("".join(text for text, _ in parts) or " "), *(value for _, value in parts if value)]
        )

    def _hole(self, hole: Hole) -> tuple[str, str]:
        value, type_ = self(hole.value, TIGHT), hole.value.type
        spec = _PRINTF_SPEC.fullmatch(hole.spec)
        flags, conversion = spec.groups() if spec else ("", "")
        if type_ <= Type.FLOAT64 and conversion not in ("", "d"):
            return f"%{flags}{conversion}", f"(double){value}"
        if type_ is Type.BOOL:
            return "%s", f'{value} ? "True" : "False"'
        if type_.is_integer:
            return f"%{flags}lld", f"(long long){value}"
        if type_.is_float:
            return "%s", f"ow_spell_float({value}, {'true' if type_ is Type.FLOAT32 else 'false'}).text"
        if type_.is_complex:
            return "(%g%+gj)", f"(double)__real__ {value}, (double)__imag__ {value}"
        if type_ is Type.TEXT:
            return "%s", value
        spelling = "shape" if hole.spec == "tuple" else "ints" if type_ is Type.SIZES else "floats"
        return "%s", f"ow_spell_{spelling}({value}).text"


def _has_interval(expr: Expr) -> bool:
    return any(op.name == "between" for op in walk.find(expr, Op))


def _places(lanes: Load, type_: Type = Type.SIZE) -> Expr:
    """Each lane's offset. The subscripts that all lanes share are added up as scalars."""
    bits = lanes.type.lane_bits

    def spread(size: Expr) -> Expr:
        return a.splat(Op("cast", (size,), type_) if type_ is not size.type else size, bits)

    shared = tuple(a.ZERO if index.type.lane_bits else index for index in lanes.indices)
    first = offset(replace(lanes, indices=shared))
    terms = [spread(first)] * (first != a.ZERO)
    for axis, index in enumerate(lanes.indices):
        if index.type.lane_bits:
            pitch, index = a.product(lanes.shape[axis + 1 :]), a.cast(index, type_.vector(bits))
            terms.append(index if pitch == a.ONE else a.mul(index, spread(pitch)))
    return reduce(a.add, terms)


def _constant(constant: Const, context: int) -> str:
    value, type_ = constant.value, constant.type
    if isinstance(value, str):
        return string(value)
    if type_ is Type.BOOL:
        return "true" if value else "false"
    if type_.is_integer:
        # Two literals meet only where folding them would overflow, and then they must be 64 bits wide.
        text = (
            "INT64_MIN" if value == a.INT64_MIN else str(value) if abs(value) < 2**15 else f"INT64_C({value})"
        )
    elif not math.isfinite(value) or type_.is_complex:
        text = f"({c_type(type_)}){repr(value).replace('inf', 'INFINITY').replace('nan', 'NAN')}"
    elif type_ is Type.FLOAT32:
        rounded = (float(f"{value:.{digits}g}") for digits in range(1, 18))
        text = f"{next(short for short in rounded if ctypes.c_float(short).value == value)!r}f"
    else:
        text = repr(value)
    return _enclosed(text, 4, context) if text.startswith("-") else text
