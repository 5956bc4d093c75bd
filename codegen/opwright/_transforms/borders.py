"""Spells borders one way, however a body has put them: as clamps, or as tests in loops of fixed range."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

from .._analysis.facts import Facts
from .._analysis.lengths import origin
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Accumulate, Block, Check, Const, Expr, For, If, Let, Load, Op, Range, Stmt, Store, Var
from .._ir.polynomial import Polynomial, same
from .._ir.types import Type
from . import Context, map_nests

_OPPOSITE = {"lt": "le", "le": "lt"}


def find_clamps(block: Block, context: Context) -> Block:
    """`if i < 0: i = 0` becomes `max(i, 0)`, and so for `min` and `abs`, of which more can be proven."""

    def visit(block: Block, facts: Facts) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            if any(map(_is_choice, walk.find(stmt, Op))):
                clamped = partial(walk.rewrite, change=partial(_as_clamp, facts=known))
                stmt = known.map_blocks(stmt, visit) if walk.blocks(stmt) else clamped(stmt)
            result.append(stmt)
        return tuple(result)

    return visit(block, context.facts)


def _is_choice(expr: Expr) -> bool:
    return expr.type is Type.SIZE and a.is_op(expr, "select") and a.is_op(walk.children(expr)[0], "lt", "le")


def _as_clamp(choice: Expr, facts: Facts) -> Expr | None:
    if not _is_choice(choice):
        return None
    test, x, y = (walk.rewrite(part, partial(_as_clamp, facts=facts)) for part in walk.children(choice))
    compared = walk.children(test)

    def is_known(side: Expr) -> bool:
        """Whether it cannot overflow even where it is not chosen."""
        if a.is_op(side, "min", "max") and side not in compared:
            return all(map(is_known, walk.children(side)))
        return side in compared or isinstance(side, Const | Var)

    if y in compared and x == a.apply("neg", y) and compared == (y, a.ZERO):
        return a.apply("abs", y)
    for name, (low, high) in (("min", (x, y)), ("max", (y, x))) if is_known(x) and is_known(y) else ():
        sides = (test, a.apply("le", low, high)), (a.negate(test), a.apply("le", high, low))
        if all(facts.assuming(side).proves(order) for side, order in sides):
            return a.apply(name, y, x)
    return a.select(test, x, y)


def plain_borders(block: Block, context: Context) -> Block:
    """`if i < 0 or i >= N: continue` leaves the rest under `0 <= i and i < N`, as later passes expect."""

    def plain(stmt: Stmt) -> Block | None:
        if not isinstance(stmt, If) or not _compares_sizes(stmt.condition):
            return None
        if stmt.then:
            test, sides = stmt.condition, (stmt.then, stmt.otherwise)
        else:
            test, sides = a.negate(stmt.condition), (stmt.otherwise, ())
        parts = list(map(_affirmed, a.conjuncts(test)))
        return (If(a.both(*parts), *sides),) if (parts, sides[0]) != (a.conjuncts(test), stmt.then) else None

    return walk.transform(_with_tests_spelled(block, walk.assigned(block)), plain)


def _with_tests_spelled(block: Block, changing: list[Var]) -> Block:
    for place, stmt in enumerate(block):
        if isinstance(stmt, Let) and _compares_sizes(stmt.value) and walk.is_invariant(stmt.value, changing):
            rest = walk.substitute(block[place + 1 :], {stmt.var: stmt.value})
            return _with_tests_spelled((*block[:place], *rest), changing)
    return tuple(walk.map_blocks(stmt, partial(_with_tests_spelled, changing=changing)) for stmt in block)


def _compares_sizes(test: Expr) -> bool:
    """Whether some link of the chain does."""
    if a.is_op(test, "and", "or", "not"):
        return any(map(_compares_sizes, walk.children(test)))
    return a.is_op(test, "lt", "le", "eq", "within") and walk.children(test)[0].type is Type.SIZE


def _affirmed(test: Expr) -> Expr:
    match test:
        case Op("not", (Op("lt" | "le" as name, (low, high)),)) if low.type is Type.SIZE:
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
    return new if context.accepts(new, block) else block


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
