"""Spells the tests of borders one way, however a body has put them."""

from __future__ import annotations

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Block, Expr, If, Op, Stmt
from .._ir.types import Type
from . import Context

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
