"""Groups the factors of a sum's terms by the loops that change them.

`x[b, k] * w[o, k] / norm[o]` becomes `x[b, k] * (w[o, k] / norm[o])`. That is a plain product of two
operands, and each is worked out less often than the term.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Expr, For, Op, Stmt, Store, Var


def with_factors_grouped(loop: For, nest: tuple[For, ...]) -> For:
    """The loop only adds up terms. It is the last of the `nest`."""
    counters = {each.var for each in nest if a.as_int(each.range.count) is None}
    others = walk.varying(nest[:1]) - {each.var for each in nest}

    def grouped(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Accumulate | Store) and not walk.mentions(stmt.value, others):
            return replace(stmt, value=_grouped(stmt.value, counters)) if stmt.value.type.is_float else stmt
        return stmt

    return replace(loop, body=tuple(map(grouped, loop.body)))


def _grouped(term: Expr, counters: set[Var]) -> Expr:
    """A factor joins an operand that has all its counters. A term stays unless that leaves just two."""
    factors = [(name, x, walk.variables(x) & counters) for name, x in _factors(term, counters)]
    moved = [own for name, _, own in factors if name == "mul"]
    operands = {frozenset(own) for own in moved if not any(own < other for other in moved)}
    if len(factors) < 3 or len(operands) != 2:
        return term
    groups: dict[frozenset[Var], list[tuple[str, Expr]]] = {}
    for name, factor, own in factors:
        homes = sorted((x for x in operands if own <= x), key=lambda x: (len(x), sorted(v.name for v in x)))
        if not homes:
            return term
        groups.setdefault(homes[0], []).append((name, factor))
    return a.mul(*map(_product, groups.values()))


def _factors(term: Expr, counters: set[Var]) -> Iterator[tuple[str, Expr]]:
    """Each comes with the operation that applies it. A part that some loop does not change stays whole."""
    if not isinstance(term, Op) or term.name not in ("mul", "div") or not counters <= walk.variables(term):
        yield "mul", term
        return
    first, second = term.args
    yield from _factors(first, counters)
    yield from _factors(second, counters) if term.name == "mul" else [("div", second)]


def _product(factors: list[tuple[str, Expr]]) -> Expr:
    (_, first), *rest = sorted(factors, key=lambda factor: factor[0] == "div")
    return reduce(lambda product, factor: a.apply(factor[0], product, factor[1]), rest, first)
