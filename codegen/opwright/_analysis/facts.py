"""Range analysis: what is known about sizes at each point of a kernel, and what follows from it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar

from .._ir import algebra as a
from .._ir import walk
from .._ir.lanes import one_lane
from .._ir.nodes import (
    LANE,
    Allocate,
    Assume,
    Block,
    Check,
    Definition,
    Expr,
    Field,
    For,
    If,
    Item,
    Load,
    Op,
    Produce,
    Range,
    Stmt,
    Var,
)
from .._ir.parser import formula
from .._ir.types import Type
from .solver import USUAL, Effort, is_impossible

Node = TypeVar("Node", bound=Stmt)

_MAX_INLINED = 64


@lru_cache(maxsize=2**12)
def is_member(value: Expr, span: Range) -> Expr:
    """The condition that the value is one of the range's."""
    names = {"v": value, "start": span.start, "count": span.count, "step": span.step}
    if span.step == a.ONE:
        inside = formula("start <= v < start + count", **names)
    else:
        turn = formula("(v - start) // step", **names)
        inside = formula("within(k, count) and v == start + k * step", k=turn, **names)
    if span.limit is None:
        return a.both(inside, a.runs(span))
    # The ends of a window are spelled as a choice, so that only a question that needs them pays for them.
    ends = formula(
        "not runs or first <= v <= last",
        v=value,
        runs=a.runs(span),
        first=a.first_of(span),
        last=a.last_of(span),
    )
    return a.both(a.apply("within", value, span.limit), inside, a.runs(span), ends)


def in_bounds(load: Load) -> list[Expr]:
    """What makes the element exist: its shape fits its buffer, and its subscripts fit its shape."""
    inside = (a.apply("within", *pair) for pair in zip(load.indices, load.shape, strict=True))
    return [a.apply("le", a.product(load.shape), Field.of(load.buffer.name, "size")), *inside]


def awaits_overflow_check(loop: Stmt, own: Iterable[Var] = ()) -> bool:
    """Whether it checks sizes that depend on nothing in it but its `own` variables.

    Facts take sizes not to overflow, so ahead of such a loop they may be false.
    """
    varying = walk.varying((loop,)).difference(own)
    checks = (check.condition for check in walk.find(loop, Check))
    return any(a.is_op(test, "fits") and walk.is_invariant(test, varying) for test in checks)


@dataclass(frozen=True)
class Facts:
    """`conditions` hold here. In them each variable stands replaced by its entry in `values`, if it has one.

    When a variable changes it gets a new unknown for its value, so nothing has to be forgotten.
    """

    conditions: tuple[Expr, ...] = ()
    values: Mapping[Var, Expr] = field(default_factory=dict)
    unknowns: tuple[Var, ...] = ()

    @staticmethod
    @lru_cache(maxsize=64)
    def of(given: tuple[Expr, ...]) -> Facts:
        """An equation that is the first to mention a variable defines it."""
        facts, seen = Facts((a.apply("le", a.ZERO, LANE),)), set[Var]()
        for fact in given:
            match fact:
                case Op("eq", (Var() as var, value)) if var not in seen and not walk.mentions(value, [var]):
                    facts = facts.defining(var, value)
                case _:
                    facts = facts.assuming(fact)
            seen |= walk.variables(fact)
        return facts

    def resolve(self, expr: Expr) -> Expr:
        """The expression in the terms that the conditions use."""
        return walk.substitute(one_lane(expr), self.values)

    def spelled(self, size: Expr) -> Expr:
        """With its variables' definitions, unless those rest on values that have no name here."""
        resolved = self.resolve(size)
        return size if walk.mentions(resolved, self.unknowns) else resolved

    def proves(self, condition: Expr, effort: Effort = USUAL) -> bool:
        return not walk.contains(one_lane(condition), Load) and all(
            part in self.conditions or is_impossible(a.negate(part), self.conditions, effort)
            for part in a.conjuncts(self.resolve(condition))
        )

    def allows(self, load: Load, effort: Effort = USUAL) -> bool:
        """Whether the element exists."""
        return all(self.proves(condition, effort) for condition in in_bounds(load))

    def guarded(self, value: Expr, condition: Expr) -> Expr:
        """The value, or zero where the condition fails, if its elements exist only on that condition."""
        is_safe = all(map(self.allows, walk.find(value, Load)))
        return value if is_safe else a.select(condition, value, a.zero(value.type))

    def assuming(self, condition: Expr) -> Facts:
        """Memory may change, so what reads it is left out."""
        parts = (part for part in a.conjuncts(self.resolve(condition)) if not walk.contains(part, Load))
        conditions = (*self.conditions, *parts)
        # A check that was moved out of a branch holds again inside it, which needs no search of cases.
        guarded = [x.args for x in self.conditions if a.is_op(x, "or") and isinstance(x, Op)]
        held = set(conditions) if guarded else ()
        freed = (fact for unless, fact in guarded if all(x in held for x in a.conjuncts(a.negate(unless))))
        return replace(self, conditions=(*conditions, *(fact for fact in freed if fact not in held)))

    def inside(self, value: Expr, span: Range) -> Facts:
        return self.assuming(is_member(value, span))

    def forgetting(self, variables: Iterable[Var]) -> Facts:
        old = [var for var in map(one_lane, variables) if var.type in (Type.BOOL, Type.SIZE)]
        new = [Var(f"{var.name}'{place}", var.type) for place, var in enumerate(old, len(self.unknowns))]
        values = {**self.values, **dict(zip(old, new, strict=True))}
        return Facts(self.conditions, values, (*self.unknowns, *new)) if old else self

    def defining(self, var: Var, value: Expr) -> Facts:
        var, value = one_lane(var), one_lane(value)
        if var.type not in (Type.BOOL, Type.SIZE):
            return self
        read = {
            load: Var(f"{var.name}[{place}]", load.type) for place, load in enumerate(walk.find(value, Load))
        }
        value = self.resolve(walk.substitute(value, read))
        known = replace(self, unknowns=(*self.unknowns, *read.values()))
        # A plain quotient is written out too, so that it is the same unknown with a name and without.
        names = [op.name for op in walk.find(value, Op)]
        is_plain = names[:1] in ([], ["add"], ["sub"], ["mul"], ["neg"]) or set(names) == {"floordiv"}
        if (is_plain or var.type is Type.BOOL) and len(names) <= _MAX_INLINED:
            return replace(known, values={**self.values, var: value})
        if var.type is Type.BOOL:  # such as a deeply nested mask, of which the first terms say the most
            first = [x for x in a.conjuncts(value)[: _MAX_INLINED // 8] if x != value]
            return replace(known, values={**self.values, var: a.both(*first, var)})
        return replace(known, conditions=(*self.conditions, a.apply("eq", var, value)))

    def within(self, stmt: Stmt) -> tuple[Facts, ...]:
        """What holds at the start of each block of the statement."""
        if isinstance(stmt, If):
            return self.assuming(stmt.condition), self.assuming(a.negate(stmt.condition))
        if not walk.blocks(stmt):
            return ()
        known = self
        for value, span in stmt.ranges():
            known = known.inside(value, span)
        return (known.forgetting(walk.changed((stmt,))),) * len(walk.blocks(stmt))

    def blocks(self, stmt: Stmt) -> list[tuple[Block, Facts]]:
        """Each block of the statement, with what holds at its start."""
        return list(zip(walk.blocks(stmt), self.within(stmt), strict=True))

    def map_blocks(self, stmt: Node, change: Callable[[Block, Facts], Block]) -> Node:
        return walk.with_blocks(stmt, [change(*pair) for pair in self.blocks(stmt)])

    def map_inner(self, block: Block, wanted: type, change: Callable[[Block, Facts], Block]) -> Block:
        """Changes the blocks of those of the block's statements that hold a `wanted` node."""
        return tuple(
            known.map_blocks(stmt, change) if walk.contains(walk.blocks(stmt), wanted) else stmt
            for stmt, known in self.through(block)
        )

    def after(self, stmt: Stmt) -> Facts:
        match stmt:
            case Definition(var, value):
                return self.defining(var, value)
            case Allocate(buffer, size):
                return self.defining(Field.of(buffer.name, "size"), size)
            case Produce(buffer, _, shape):
                return self.defining(Field.of(buffer.name, "size"), a.product(shape))
            case Item(starts=starts, index=index):
                return self.defining(stmt.size, a.extent_of_item(starts, index)[1])
            case Check(condition, when=when) | Assume(condition, when=when):
                fact = is_member(condition, stmt.range) if isinstance(stmt, Assume) else condition
                guard = (part for part in a.conjuncts(self.resolve(when)) if part not in self.conditions)
                return (
                    self
                    if a.is_op(fact, "fits")
                    else self.assuming(a.either(a.negate(a.both(*guard)), one_lane(fact)))
                )
        return self.forgetting(walk.changed((stmt,)))

    def through(self, block: Block) -> Iterator[tuple[Stmt, Facts]]:
        """Each statement of the block, with what holds just before it."""
        known = self
        for stmt in block:
            yield stmt, known
            known = known.after(stmt)


def all_run(loops: Iterable[For], varying: Collection[Var]) -> Expr:
    """That those of the loops run whose ranges are fixed. A check that has left them speaks only then."""
    return a.both(*(a.runs(loop.range) for loop in loops if walk.is_invariant(loop.range, varying)))
