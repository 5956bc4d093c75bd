"""Rows that a scan reads around its place, or reads back, as a filter does its inputs and its outputs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial, reduce

from ...._analysis.dependence import is_read_back
from ...._analysis.facts import Facts
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Allocate, Block, Buffer, Expr, Field, Fill, For, Let, Load, Range, Stmt, Store, Var
from ...._ir.parser import formula
from ...._ir.polynomial import Polynomial, slope
from .varying import Varying

_FARTHEST = 64


@dataclass(frozen=True)
class History:
    """Each lane has the row of `first` to itself. A turn reaches from `least` to `most` past its place."""

    first: Load
    least: Expr
    most: Expr

    @staticmethod
    def of(array: Buffer, scan: For, lanes: Varying, facts: Facts) -> History | None:
        uses = list(dict.fromkeys(walk.accesses(scan, array)))
        rows = {replace(use, indices=(*use.indices[:-1], a.ZERO)) for use in uses}
        first, ends = rows.pop(), [_ends(use.indices[-1], scan) for use in uses if use.indices]
        leading = [index for index in first.indices if index != lanes.var]
        is_own = len(leading) == len(first.indices) - 1 and not lanes.varies((first.shape, leading))
        if (
            rows
            or not is_own
            or not all(ends)
            or not lanes.is_native(array.type)
            or walk.contains(scan, Fill)
        ):
            return None
        offsets = list(dict.fromkeys(offset for pair in ends if pair for offset in pair))
        if not (len(offsets) > 1 or is_read_back(array, scan)) or array in lanes.private:
            return None
        place = Var("any place", a.ZERO.type)
        exists = facts.inside(place, a.upto(first.shape[-1])).allows(_at(first, place))
        if not exists or not walk.is_invariant((first.shape, first.indices), walk.varying((scan,))):
            return None
        return History(first, *(reduce(partial(a.apply, name), offsets) for name in ("min", "max")))

    def staged(
        self, body: Block, turns: Range, longest: Expr, names: walk.Names
    ) -> tuple[Stmt, Block, Block, Block]:
        """Its array, and what comes before those `turns`, in each of them, and after them."""
        array, start, place = self.first.buffer, names.var("start"), names.var("place")
        size = formula("longest + most - least", longest=longest, most=self.most, least=self.least)
        own = Buffer.of(names.fresh(f"{array.name}_row"), array.type)
        terms = {"start": start, "length": self.first.shape[-1], "most": self.most, "low": turns.start}
        skipped = formula("max(-start, 0)", **terms)
        count = a.sub(formula("min(low + count + most, length) - start", count=turns.count, **terms), skipped)
        copy = For(place, Range(skipped, count, a.ONE), ())
        near, far = Load(own, (size,), (place,)), _at(self.first, a.add(start, place))
        return (
            Allocate(own, size),
            (Let(start, a.add(turns.start, self.least)), replace(copy, body=(Store(near, far),))),
            walk.redirect(body, array, lambda x: replace(near, indices=(a.sub(x.indices[-1], start),))),
            (replace(copy, body=(Store(far, near),)),) * (array in walk.written(body)),
        )


def _at(first: Load, place: Expr) -> Load:
    return replace(first, indices=(*first.indices[:-1], place))


def _ends(index: Expr, scan: For) -> tuple[Expr, Expr] | None:
    """How far it lies past the scan's place, at either end of the loop over taps that moves it, if one does.

    They are made of arrays' lengths, so that a copy is never far larger than an array.
    """
    offset = Polynomial.of(a.sub(index, scan.var)).expr()
    taps = {(x.var, x.range) for x in walk.find(scan.body, For) if walk.mentions(offset, [x.var])}
    ends = offset, offset
    if len(taps) == 1:
        ((tap, span),) = taps
        if span != a.upto(span.count) or a.as_int(slope(offset, tap) or a.ZERO) not in (1, -1):
            return None
        first, last = (
            Polynomial.of(walk.substitute(offset, {tap: x})).expr() for x in (a.ZERO, a.last_of(span))
        )
        ends = first, last
    is_modest = all(isinstance(var, Field) for var in walk.variables(ends)) and not walk.contains(ends, Load)
    return ends if is_modest and all(_is_linear(end) for end in ends) else None


def _is_linear(size: Expr) -> bool:
    constants = (a.as_int(node) for node in walk.nodes(size))
    slopes = (slope(size, var) for var in walk.variables(size))
    return all(abs(x or 0) <= _FARTHEST for x in constants) and all(
        x and not walk.variables(x) for x in slopes
    )
