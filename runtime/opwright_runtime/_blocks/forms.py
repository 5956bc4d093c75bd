"""Integer expressions in a normal form, with their bounds. False is 0 and True is 1.

Two expressions that differ by a constant have the same atoms, wherever in them that constant was added. That
is what lets a slice's subscripts be compared with the whole array's.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import TypeAlias
from weakref import WeakValueDictionary

LEAST, GREATEST = -(2**63), 2**63 - 1


class Atom:
    """What is not a sum. There is one object for each, so that comparing two takes no time."""

    __slots__ = ("__weakref__", "args", "high", "leaves", "low", "name")

    def __init__(self, name: Hashable, args: tuple[Value, ...], low: int, high: int) -> None:
        self.name, self.args, self.low, self.high = name, args, low, high
        self.leaves: frozenset[Atom] = leaves(*args) if args else frozenset([self])


class Form:
    """`constant` plus a multiple of each of at least one atom."""

    __slots__ = ("constant", "high", "low", "terms")

    def __init__(self, terms: Mapping[Atom, int], constant: int) -> None:
        self.terms, self.constant = terms, constant
        self.low = self.high = constant
        for part, factor in terms.items():
            self.low += factor * (part.low if factor > 0 else part.high)
            self.high += factor * (part.high if factor > 0 else part.low)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((self.constant, frozenset(self.terms.items())))

    def __add__(self, other: Value) -> Value:
        if isinstance(other, int):
            return Form(self.terms, self.constant + other) if other else self
        terms = dict(self.terms)
        for part, factor in other.terms.items():
            terms[part] = terms.get(part, 0) + factor
        return _sum(terms, self.constant + other.constant)

    __radd__ = __add__

    def __sub__(self, other: Value) -> Value:
        return self + times(other, -1)

    def __rsub__(self, other: Value) -> Value:
        return times(self, -1) + other


Value: TypeAlias = int | Form

_atoms: WeakValueDictionary[Hashable, Atom] = WeakValueDictionary()


def atom(name: Hashable, args: tuple[Value, ...] = (), low: int = LEAST, high: int = GREATEST) -> Value:
    if low == high:
        return low
    key = name, args, low, high
    return Form({_atoms.get(key) or _atoms.setdefault(key, Atom(*key)): 1}, 0)


def _sum(terms: Mapping[Atom, int], constant: int) -> Value:
    terms = {part: factor for part, factor in terms.items() if factor}
    return Form(terms, constant) if terms else constant


def bounds(value: Value) -> tuple[int, int]:
    return (value, value) if isinstance(value, int) else (value.low, value.high)


def terms(value: Value) -> Mapping[Atom, int]:
    return {} if isinstance(value, int) else value.terms


def constant(value: Value) -> int:
    return value if isinstance(value, int) else value.constant


def leaves(*values: Value) -> frozenset[Atom]:
    """The atoms without arguments that the values depend on."""
    return frozenset().union(*(part.leaves for value in values for part in terms(value)))


def times(a: Value, b: Value) -> Value:
    if isinstance(b, int):
        if isinstance(a, int):
            return a * b
        return a if b == 1 else _sum({part: factor * b for part, factor in a.terms.items()}, a.constant * b)
    if isinstance(a, int):
        return times(b, a)
    corners = [x * y for x in bounds(a) for y in bounds(b)]
    return atom("mul", (a, b), min(corners), max(corners))


def minimum(a: Value, b: Value) -> Value:
    low, high = bounds(a - b)
    if high <= 0 or low >= 0:
        return a if high <= 0 else b
    shift = constant(a)
    a, b = a - shift, b - shift
    low, high = map(min, bounds(a), bounds(b))
    return shift + atom("min", (a, b), low, high)


def maximum(a: Value, b: Value) -> Value:
    return times(minimum(times(a, -1), times(b, -1)), -1)


def absolute(a: Value) -> Value:
    low, high = bounds(a)
    return a if low >= 0 else times(a, -1) if high <= 0 else atom("abs", (a,), 0, max(-low, high))


def _divide(a: Value, divisor: int) -> tuple[Value, Value]:
    """(q, r) such that `a` is `q * divisor + r`, where r keeps only what the divisor does not divide."""
    whole = {part: factor // divisor for part, factor in terms(a).items() if factor % divisor == 0}
    quotient = _sum(whole, constant(a) // divisor)
    rest = a - times(quotient, divisor)
    carry = bounds(rest)[0] // divisor
    return quotient + carry, rest - carry * divisor


def floordiv(a: Value, b: Value) -> Value:
    if not isinstance(b, int):
        return atom("floordiv.size", (a, b))
    if b <= 0:
        return b and floordiv(times(a, -1), -b)
    quotient, rest = _divide(a, b)
    return quotient + atom("floordiv", (rest, b), 0, bounds(rest)[1] // b)


def mod(a: Value, b: Value) -> Value:
    if not isinstance(b, int):
        return atom("mod.size", (a, b))
    if b <= 0:
        return b and times(mod(times(a, -1), -b), -1)
    _, rest = _divide(a, b)
    return rest if bounds(rest)[1] < b else atom("mod", (rest, b), 0, b - 1)


def at_most(a: Value, b: Value) -> Value:
    low, high = bounds(room := b - a)
    return 1 if low >= 0 else 0 if high < 0 else atom("natural", (room,), 0, 1)


def within(index: Value, length: Value) -> Value:
    return minimum(at_most(0, index), at_most(index + 1, length))


def select(condition: Value, a: Value, b: Value) -> Value:
    if isinstance(condition, int) or a == b:
        return a if condition else b
    shift = constant(a)
    ends = (*bounds(a - shift), *bounds(b - shift))
    return shift + atom("select", (condition, a - shift, b - shift), min(ends), max(ends))
