"""Size arithmetic in a normal form, for comparing subscripts and finding their strides."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from . import algebra as a
from .nodes import Const, Expr, Load, Op, Var
from .printer import show
from .types import Type
from .walk import find, mentions

# A product of sums is left whole rather than multiplied out into more terms than this.
_MAX_TERMS = 64

Monomial = tuple[Expr, ...]
_order = lru_cache(maxsize=2**12)(show)


@dataclass(frozen=True)
class Polynomial:
    """Integer coefficients of products of atoms: variables, and operations other than +, - and *."""

    terms: Mapping[Monomial, int]

    @staticmethod
    @lru_cache(maxsize=2**14)
    def of(expr: Expr) -> Polynomial:
        if isinstance(expr, Const):
            return _sum([((), int(expr.value))])
        if isinstance(expr, Op) and expr.type is Type.SIZE and expr.name in ("add", "sub", "mul", "neg"):
            first, *rest = (Polynomial.of(arg) for arg in expr.args)
            if expr.name == "neg":
                return first.scaled(-1)
            if expr.name != "mul":
                return first + rest[0] if expr.name == "add" else first - rest[0]
            if len(first.terms) * len(rest[0].terms) <= _MAX_TERMS:
                return first * rest[0]
        return Polynomial({(expr,): 1})

    def __add__(self, other: Polynomial) -> Polynomial:
        return _sum([*self.terms.items(), *other.terms.items()])

    def __sub__(self, other: Polynomial) -> Polynomial:
        return _sum([*self.terms.items(), *((monomial, -c) for monomial, c in other.terms.items())])

    def __mul__(self, other: Polynomial) -> Polynomial:
        return _sum(
            (tuple(sorted(left + right, key=_order)) if left and right else left + right, c * d)
            for left, c in self.terms.items()
            for right, d in other.terms.items()
        )

    def __divmod__(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """Long division. No term of the remainder is a multiple of the divisor's highest."""
        quotient, rest = _sum([]), self
        highest = max(divisor.terms, key=_rank, default=None)
        while highest is not None:
            atoms, factor = Counter(highest), divisor.terms[highest]
            multiples = (x for x, c in rest.terms.items() if c % factor == 0 and atoms <= Counter(x))
            if (term := max(multiples, key=_rank, default=None)) is None:
                break
            part = _sum([(tuple((Counter(term) - atoms).elements()), rest.terms[term] // factor)])
            quotient, rest = quotient + part, rest - part * divisor
        return quotient, rest

    def scaled(self, factor: int) -> Polynomial:
        return _sum((monomial, c * factor) for monomial, c in self.terms.items())

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    def linear_in(self, var: Var) -> tuple[Polynomial, Polynomial] | None:
        """(slope, rest) such that this is `slope * var + rest`, if there are such."""
        slope: list[tuple[Monomial, int]] = []
        rest: list[tuple[Monomial, int]] = []
        for monomial, c in self.terms.items():
            others = tuple(atom for atom in monomial if atom != var)
            if len(monomial) - len(others) > 1 or mentions(others, [var]):
                return None
            (slope if var in monomial else rest).append((others, c))
        return _sum(slope), _sum(rest)

    def expr(self) -> Expr:
        result: Expr = a.ZERO
        for monomial, c in sorted(self.terms.items(), key=lambda term: (term[1] < 0, not term[0])):
            wrapped = (c - a.INT64_MIN) % 2**64 + a.INT64_MIN
            if a.INT64_MIN < wrapped < 0 and result != a.ZERO:
                result = a.sub(result, a.product((a.size(-wrapped), *monomial)))
            else:
                result = a.add(result, a.product((a.size(wrapped), *monomial)))
        return result


def _sum(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
    total: dict[Monomial, int] = {}
    for monomial, c in terms:
        total[monomial] = total.get(monomial, 0) + c
    return Polynomial({monomial: c for monomial, c in total.items() if c})


def _rank(monomial: Monomial) -> tuple[int, list[str]]:
    return len(monomial), [_order(atom) for atom in monomial]


def cofactor(size: Expr, divisor: Expr) -> Expr | None:
    """Their quotient, if the division leaves nothing whatever the variables are."""
    quotient, rest = divmod(Polynomial.of(size), Polynomial.of(divisor))
    return None if rest.terms or not Polynomial.of(divisor).terms else quotient.expr()


def same(left: Expr, right: Expr) -> bool:
    return left == right or (Polynomial.of(left) - Polynomial.of(right)).constant == 0


def slope(expr: Expr, var: Var) -> Expr | None:
    """How much `expr` grows with `var`, if by a fixed amount."""
    parts = Polynomial.of(expr).linear_in(var)
    return None if parts is None else parts[0].expr()


def flatten(indices: Iterable[Expr], shape: Iterable[Expr]) -> Expr:
    """The row-major offset of an element."""
    offset: Expr = a.ZERO
    for index, length in zip(indices, shape, strict=True):
        offset = a.add(a.mul(offset, length), index)
    return offset


def offset(load: Load) -> Expr:
    """The element's offset, multiplied out only where that cancels a division."""
    return _offset(load.indices, load.shape)


@lru_cache(maxsize=2**12)
def _offset(indices: tuple[Expr, ...], shape: tuple[Expr, ...]) -> Expr:
    def divisions(expr: Expr) -> int:
        return sum(op.name == "floordiv" for op in find(expr, Op))

    nested = flatten(indices, shape)
    return min(nested, Polynomial.of(nested).expr(), key=divisions) if divisions(nested) else nested


def unflatten(position: Expr, shape: tuple[Expr, ...]) -> tuple[Expr, ...]:
    """The indices of a row-major offset, in a form that `flatten` cancels."""
    indices: list[Expr] = []
    for length in reversed(shape[1:]):
        quotient = a.apply("floordiv", position, length)
        indices.append(a.sub(position, a.mul(quotient, length)))
        position = quotient
    return (position, *reversed(indices)) if shape else ()
