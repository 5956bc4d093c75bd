"""Names for elements and costly values, so that each is had once, and as plainly as can be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from .._analysis.dependence import from_data
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Block,
    Check,
    Const,
    Definition,
    Expr,
    For,
    If,
    Let,
    Load,
    Op,
    Set,
    Stmt,
    Store,
    Var,
    While,
)
from .._ir.types import Type
from .._operations import OPERATIONS
from . import Context
from .simplify import simplified


def share_values(block: Block, context: Context) -> Block:
    """An element that is looked up by data is read, and checked, once. A costly function of one runs once.

    The C compiler shares the rest, but cannot tell that a store leaves these as they were. Nor can it spare
    a second load to a narrow integer under a mask, or to a field of short rows, and those are slow.
    """
    indices = {var for var in from_data(block) if var.type is Type.SIZE}

    def is_wanted(expr: Expr) -> bool:
        if isinstance(expr, Op):
            return expr.type.is_float and OPERATIONS[expr.name].costly and walk.contains(expr, Load)
        is_field = isinstance(expr, Load) and len(expr.indices) > 1 and isinstance(expr.indices[-1], Const)
        return is_field or expr.type is Type.INT64 or walk.mentions(expr, indices)

    repeats = (expr for expr, count in _uses(block).items() if count > 1)
    if not any(load.type.is_integer for load in walk.loads(block)) and not any(map(is_wanted, repeats)):
        return block
    new = with_shared(block, is_wanted, context.names)
    return block if new == block else simplified(new)


def with_shared(
    block: Block,
    is_wanted: Callable[[Expr], bool],
    names: walk.Names,
    known: Mapping[Expr | Check, Var | None] = {},
) -> Block:
    """Names the wanted values that repeat. `known` has those with names, and the checks that have passed."""
    known, rest = dict(known), list(block)
    result: list[Stmt] = []
    counts = _uses(block)
    while rest:
        stmt = rest.pop(0)
        if isinstance(stmt, Let) and (same := known.get(stmt.value)):
            rest = list(walk.substitute(tuple(rest), {stmt.var: same}))
            counts = _uses(tuple(rest))
            continue
        if isinstance(stmt, Check) and stmt in known:
            continue
        if isinstance(stmt, Definition | Set | Accumulate | Store):
            for part in certainly_computed(stmt.value):
                is_named = part in known or (isinstance(stmt, Let) and part == stmt.value)
                if counts[part] > 1 and not is_named and is_wanted(part):
                    value = walk.rewrite(part, known.get)
                    hint = part.buffer.name if isinstance(part, Load) else "common"
                    known[part] = var = names.var(hint, part.type)
                    result.append(Let(var, value))
            whole, stmt = stmt.value, replace(stmt, value=walk.rewrite(stmt.value, known.get))
            if isinstance(stmt, Let) and (isinstance(whole, Load) or is_wanted(whole)):
                known[whole] = stmt.var
        changed, written = walk.changed((stmt,)), walk.written((stmt,))
        known = {
            key: var
            for key, var in known.items()
            if not walk.mentions(key, changed) and all(x.buffer not in written for x in walk.find(key, Load))
        }
        result.append(
            walk.map_blocks(stmt, partial(with_shared, known=known, is_wanted=is_wanted, names=names))
        )
        if isinstance(stmt, Check):
            known[stmt] = None
    return tuple(result)


def _uses(block: Block) -> Counter[Expr]:
    return Counter((*walk.loads(block), *walk.find(block, Op)))


def certainly_computed(expr: Expr) -> Iterator[Load | Op]:
    """Operands come first."""
    if isinstance(expr, Op):
        for arg in expr.args[:1] if a.is_op(expr, "select", "and", "or") else expr.args:
            yield from certainly_computed(arg)
    if isinstance(expr, Load | Op):
        yield expr


def merge_stores(block: Block, context: Context) -> Block:
    """Two sides of a branch that only store cheap values in one element store a choice of them."""
    looked_up = from_data(block)

    def merged(stmt: Stmt) -> Block | None:
        match stmt:
            case If(test, (Store(target, x, adds),), (Store(other, y, also),)) if target == other:
                is_cheap = not walk.calls((x, y))
                is_plain = adds == also and walk.is_invariant((target.shape, target.indices), looked_up)
                return (Store(target, a.select(test, x, y), adds),) if is_cheap and is_plain else None
        return None

    return walk.transform(block, merged)


def speculate_loads(block: Block, context: Context) -> Block:
    """Reads ahead of a choice the elements that exist on both sides of it, which then need no mask.

    Ahead of a short branch, it reads those that the loop around it does not change.
    """
    written, indices = walk.written(block), from_data(block)

    def visit(block: Block, facts: Facts, varying: set[Var] | None) -> Block:
        result: list[Stmt] = []
        for stmt, known in facts.through(block):
            fixed: list[Load] = []
            if isinstance(stmt, If) and varying and not walk.contains(stmt, For, While, Check):
                fixed = [
                    x for x in walk.loads((*stmt.then, *stmt.otherwise)) if not walk.mentions(x, varying)
                ]
            if isinstance(stmt, Definition | Set | Accumulate | Store | If):
                own = dict.fromkeys((*_guarded(walk.header(stmt)), *fixed))
                plain = (x for x in own if walk.is_invariant((x.shape, x.indices), indices))
                safe = (x for x in plain if x.buffer not in written and known.allows(x))
                lets = {load: context.names.var(load.buffer.name, load.type) for load in safe}
                result += (Let(var, load) for load, var in lets.items())
                stmt = walk.substitute(stmt, lets)
            if walk.contains(walk.blocks(stmt), If) or _guarded(walk.blocks(stmt)):
                inner = walk.varying((stmt,)) if isinstance(stmt, For) else varying
                stmt = known.map_blocks(stmt, partial(visit, varying=inner))
            result.append(stmt)
        return tuple(result)

    return visit(block, context.facts, None)


def _guarded(node: object) -> list[Load]:
    choices = (op for op in walk.find(node, Op) if op.name in ("select", "and", "or"))
    return list(dict.fromkeys(load for op in choices for load in walk.find(op.args[1:], Load)))
