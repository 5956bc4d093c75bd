"""The expressions and the shape code of a pack's loops/OP.json, for one call.

An expression is a number, a variable's name, or [operation, *operands]. An operation's name ends in the kind
of its result, as in "add.real", unless it is exact integer arithmetic. Whatever is not known here stays an
atom, which is equal only to the same operation on equal operands.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from . import forms
from .forms import Form, Value, at_most, floordiv, maximum, minimum, times

Node: TypeAlias = Any

_MAX_STEPS = 10_000


class Uncertain(Exception):
    """The analysis cannot tell, so the cut is not made."""


def _range_count(start: Value, stop: Value, step: Value) -> Value:
    return maximum(0 - floordiv(start - stop, step), 0)


def _skipped(start: Value, step: Value) -> Value:
    return maximum(0 - floordiv(start, step), 0)


def _window_count(start: Value, size: Value, limit: Value, step: Value) -> Value:
    return maximum(minimum(size, 0 - floordiv(start - limit, step)) - _skipped(start, step), 0)


_EXACT: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": times,
    "neg": lambda a: 0 - a,
    "abs": forms.absolute,
    "min": minimum,
    "max": maximum,
    "floordiv": floordiv,
    "mod": forms.mod,
    "select": forms.select,
    "le": at_most,
    "lt": lambda a, b: at_most(a + 1, b),
    "eq": lambda a, b: minimum(at_most(a, b), at_most(b, a)),
    "not": lambda a: 1 - a,
    "and": minimum,
    "or": maximum,
    "within": forms.within,
    "range_count": _range_count,
    "window_first": lambda start, step: start + times(_skipped(start, step), step),
    "window_count": _window_count,
}

# For operands that are all known. None leaves the result unknown.
_KNOWN: dict[str, Callable[..., Any]] = {
    "pow": lambda a, b: a**b if 0 <= b < 64 else None,
    "length.size": len,
    "item.size": operator.getitem,
    "item.double": operator.getitem,
    "contains.bool": operator.contains,
    "substring.bool": lambda part, whole: part in whole,
    "eq.bool": operator.eq,
    "lt.bool": operator.lt,
    "le.bool": operator.le,
    "cast.size": lambda a: int(a) if abs(a) < 2**62 else None,
    "isnan.bool": math.isnan,
    "convertible.bool": lambda a: abs(a) < 2**62 or None,
}

# On known floats. IEEE 754 fixes each result, so it is the kernel's once it is rounded to the kernel's type.
_FLOATS: dict[str, Callable[..., Any]] = {
    "cast": lambda a: a if isinstance(a, float) or abs(a) < 2**53 else None,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "abs": np.abs,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "float32": np.float32,
    "max": lambda a, b: b if b > a or b != b else a,
    "min": lambda a, b: b if b < a or b != b else a,
}
_SINGLE = ("float16", "bfloat16", "float32", "complex64")


def as_value(value: object) -> Value:
    """A float or a string as a term that can be compared."""
    return value if isinstance(value, int | Form) else forms.atom(("constant", repr(value)))


class Evaluator:
    """`variables` holds Python's own values, and forms for those that are not known."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables

    def variable(self, name: str) -> Any:
        if name not in self.variables:
            raise Uncertain
        return self.variables[name]

    def element(self, buffer: str, shape: Sequence[Node], indices: Sequence[Node]) -> Value:
        raise Uncertain

    def value(self, node: Node) -> Value:
        return as_value(self.evaluate(node))

    def evaluate(self, node: Node) -> Any:
        if type(node) is not list:
            return self.variable(node) if type(node) is str else node
        name, *operands = node
        if name == "load":
            return self.element(*operands)
        if name == "text" or name == "double":
            return operands[0] if name == "text" else float(operands[0])
        if name == "constant" and operands[0] == "real":
            return self.apply("cast.real", float(operands[1]))
        if name == "constant":
            return forms.atom(("literal", *operands))
        args = [self.evaluate(operand) for operand in operands[:1]]
        if name.startswith("select") and isinstance(args[0], int):
            return self.evaluate(operands[1 if args[0] else 2])
        return self.apply(name, *args, *map(self.evaluate, operands[1:]))

    def apply(self, name: str, *args: Any) -> Any:
        if name in _EXACT:
            low, high = forms.bounds(result := _EXACT[name](*args))
            if low >= forms.LEAST and high <= forms.GREATEST:
                return result
            name += ".size"
        elif (
            not any(isinstance(arg, Form) for arg in args) and (known := self._known(name, args)) is not None
        ):
            return known
        ends = (0, 1) if name.endswith(".bool") else (forms.LEAST, forms.GREATEST)
        return forms.atom(name, tuple(map(as_value, args)), *ends)

    def _known(self, name: str, args: Sequence[Any]) -> Any:
        operation, _, kind = name.partition(".")
        if kind in ("double", "real") and operation in _FLOATS:
            with np.errstate(all="ignore"):
                value = _FLOATS[operation](*args)
                single = kind == "real" and self.variables[".dtype"] in _SINGLE
                return None if value is None else float(np.float32(value) if single else value)
        try:
            return _KNOWN[name](*args) if name in _KNOWN else None
        except (ArithmeticError, IndexError, ValueError):
            return None  # C has an answer where Python raises

    def integer(self, node: Node) -> int:
        if not isinstance(value := self.evaluate(node), int):
            raise Uncertain
        return value

    def run(self, block: Sequence[Node]) -> None:
        """Runs shape code."""
        for statement in block:
            match statement:
                case ["let" | "declare" | "set", name, value]:
                    self.variables[name] = self.evaluate(value)
                case ["fold", name, fold, value, [], None]:
                    self.variables[name] = self.apply(fold, self.variable(name), self.evaluate(value))
                case ["if", condition, then, otherwise]:
                    self.run(then if self.integer(condition) else otherwise)
                case ["for", name, *span, limit, body]:
                    start, count, step = map(self.integer, span)
                    if count > _MAX_STEPS:
                        raise Uncertain
                    for value in (start + k * step for k in range(count)):
                        if limit is None or 0 <= value < self.integer(limit):
                            self.variables[name] = value
                            self.run(body)
                case _:
                    raise Uncertain
