"""Spells borders one way, however a body has put them: as tests, inside loops whose ranges are fixed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product

from .._analysis.facts import Facts
from .._analysis.lengths import origin
from .._analysis.verify import is_valid
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Check, Expr, For, If, Load, Op, Range, Stmt, Store, Var
from .._ir.polynomial import Polynomial, same
from .._ir.types import Type
from . import Context, map_nests

_OPPOSITE = {"lt": "le", "le": "lt"}


def plain_borders(block: Block, context: Context) -> Block:
    """`if i < 0 or i >= N: continue` leaves the rest under `0 <= i and i < N`, as later passes expect."""

    def plain(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, If) or not _compares_sizes(stmt.condition):
            return None
        if stmt.then:
            test, sides = stmt.condition, (stmt.then, stmt.otherwise)
        else:
            test, sides = a.negate(stmt.condition), (stmt.otherwise, ())
        parts = _parts(test)
        return (If(a.both(*parts), *sides),) if (parts, sides[0]) != (a.conjuncts(test), stmt.then) else None

    return walk.transform(block, plain)


def _compares_sizes(test: Expr) -> bool:
    if a.is_op(test, "and", "or", "not"):
        return all(map(_compares_sizes, walk.children(test)))
    return a.is_op(test, "lt", "le", "eq", "within") and walk.children(test)[0].type is Type.SIZE


def _parts(test: Expr) -> list[Expr]:
    """Its conjuncts, in each of which the earlier ones are taken to hold."""
    parts: list[Expr] = []
    for part in a.conjuncts(test):
        parts += a.conjuncts(walk.substitute(part, dict.fromkeys(parts, a.TRUE)))
    return list(map(_affirmed, parts))


def _affirmed(test: Expr) -> Expr:
    match test:
        case Op("not", (Op("lt" | "le" as name, (low, high)),)):
            return a.apply(_OPPOSITE[name], high, low)
    return test


def box_taps(block: Block, context: Context) -> Block:
    """A loop that takes a filter's weights only as far as the border goes over all of them, under a test."""

    def boxed(nest: For, facts: Facts) -> Block:
        loops, varying = walk.find(nest, For), walk.varying((nest,))

        def one(loop: Stmt) -> Block | None:
            if not isinstance(loop, For) or walk.exit_test(loop) or not _adds_products(loop):
                return None
            # A box whose length those loops follow is the image's, not the filter's.
            long = [origin(x.range.count, facts) for x in loops if walk.mentions(loop.range, [x.var])]
            boxes = (x for x in _boxes(loop.range) if long and walk.is_invariant(x.count, varying))
            short = (box for box in boxes if origin(box.count, facts) not in long)
            tried = (box.loop(loop, context.names) for box in short)
            new = [each for each in tried if _takes_weights(each, varying, facts)]
            return (new[0],) if len(new) == 1 else None

        return (nest,) if walk.contains(nest, Check) else walk.transform((nest,), one)

    new = map_nests(block, context.facts, boxed)
    return new if new != block and is_valid(new, context.given) else block


def _adds_products(loop: For) -> bool:
    terms = [stmt.value for stmt in walk.find(loop, Accumulate) if stmt.fold == "add"]
    terms += (stmt.value for stmt in walk.find(loop, Store) if stmt.adds)
    return any(op.name == "mul" and op.type.is_float for op in walk.find(terms, Op))


def _takes_weights(loop: For, varying: set[Var], facts: Facts) -> bool:
    """Whether it goes along an axis of one array by itself, and slides along another's."""
    axes = (pair for load in walk.find(loop, Load) for pair in zip(load.indices, load.shape, strict=True))
    moved = [(index, length) for index, length in axes if walk.mentions(index, [loop.var])]
    own = [length for index, length in moved if walk.is_invariant(index, varying)]
    return len(own) < len(moved) and any(facts.proves(a.apply("le", loop.range.count, x)) for x in own)


@dataclass(frozen=True)
class _Box:
    """A range that holds a loop's, and the lower and upper bounds on that which it leaves out."""

    start: Expr
    count: Expr
    lows: list[Expr]
    highs: list[Expr]

    def loop(self, old: For, names: walk.Names) -> For:
        tap, step = names.var(f"{old.var.name}_tap"), old.range.step

        def collected(size: Expr) -> Expr | None:
            """A place within the window comes out as the tap alone."""
            if size.type is not Type.SIZE or not walk.mentions(size, [tap]):
                return None
            if isinstance(size, Op) and size.name == "floordiv" and size.args[1] == step:
                return tap if same(size.args[0], a.mul(tap, step)) else None
            plain = Polynomial.of(size).expr()
            return plain if walk.variables(plain) < walk.variables(size) else None

        value = a.add(self.start, a.mul(tap, step))
        tests = *(a.apply("le", x, value) for x in self.lows), *(a.apply("lt", value, x) for x in self.highs)
        body = walk.rewrite(walk.substitute(old.body, {old.var: value}), collected)
        return replace(old, var=tap, range=a.upto(self.count), body=(If(a.both(*tests), body),))


def _boxes(span: Range) -> list[_Box]:
    if span.step != a.ONE:
        return [_Box(span.start, span.count, [a.ZERO], [span.limit])] if span.limit else []
    end = Polynomial.of(a.add(span.start, span.count)).expr()
    lows = [span.start, a.ZERO] if span.limit else _sides(span.start, "max")
    highs = [end, span.limit] if span.limit else _sides(end, "min")
    return [
        _Box(low, Polynomial.of(a.sub(high, low)).expr(), _without(lows, low), _without(highs, high))
        for low, high in (product(lows, highs) if len(lows) + len(highs) > 2 else ())
    ]


def _sides(bound: Expr, name: str) -> list[Expr]:
    return list(walk.children(bound)) if a.is_op(bound, name) else [bound]


def _without(bounds: list[Expr], one: Expr) -> list[Expr]:
    return [bound for bound in bounds if bound != one]
