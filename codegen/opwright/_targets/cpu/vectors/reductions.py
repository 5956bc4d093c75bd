"""Reductions across the lanes of a vector loop: each folds by itself, and they are combined at the end."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from ...._analysis.dependence import only_fold
from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Accumulate, Block, Declare, Expr, For, If, Let, Op, Set, Stmt, Var
from ...._ir.types import Type
from .values import Vectors
from .varying import Varying


def is_reduction(var: Var, loop: For, lanes: Varying) -> bool:
    folds = [stmt for stmt in walk.find(loop.body, Accumulate) if var in stmt.assigns()]
    if not only_fold(var, loop.body):
        return False
    if not any(stmt.found for stmt in folds):
        return lanes.has_operations(var.type)
    # The tags are worked out afterwards, from the number of the iteration that won.
    plain = walk.is_invariant([tag.value for tag in folds[0].tags], walk.declared(loop.body))
    return len(folds) == 1 and folds[0] in loop.body and plain and lanes.is_native(folds[0].var.type)


@dataclass
class Partials:
    """The lanes' own results, which start `before` a loop and are combined `after` it."""

    names: walk.Names
    before: list[Stmt] = field(default_factory=list)
    after: list[Stmt] = field(default_factory=list)
    _vectors: dict[tuple[Var, int], Var] = field(default_factory=dict)

    def _start(self, hint: str, value: Expr) -> Var:
        var = self.names.var(hint, value.type)
        self.before.append(Declare(var, value))
        return var

    def fold(self, update: Accumulate, v: Vectors, mask: Expr) -> Block:
        var, fold = update.var, update.fold
        # An integer's own identity is the element type's extreme, which a computed value may pass.
        identity = a.cast(a.identity(fold, Type.SIZE if var.type.is_integer else var.type), var.type)
        key = var, v.bits
        if key not in self._vectors:
            self._vectors[key] = self._start(f"{var.name}_lanes", a.splat(identity, v.bits))
            self.after.append(replace(update, value=Op(f"fold_{fold}", (self._vectors[key],), var.type)))
        return (Accumulate(self._vectors[key], fold, v.blend(mask, update.value, identity)),)

    def compete(self, update: Accumulate, v: Vectors, mask: Expr, first: Expr) -> Block:
        """Each lane keeps its best value and the round that it came in. The tags follow from the winner.

        A round waits for one comparison only. Any value displaces the NaN that a lane starts with, and a lane
        that has met one of its own is no longer open.
        """
        name, names = update.var.name, self.names
        counter = Type.INT32 if v.bits == 32 else Type.INT64
        never = a.zero(counter.vector(v.bits))
        best = self._start(f"{name}_lanes", a.splat(a.constant(math.nan, update.var.type), v.bits))
        is_open = self._start(f"{name}_open", a.splat(a.TRUE, v.bits))
        rounds, turn = self._start(f"{name}_rounds", never), self._start(f"{name}_round", a.zero(counter))
        value, wins, winner = names.var("value", best.type), names.var("wins", mask.type), names.var("winner")
        tags = walk.substitute(update.tags, {v.var: a.add(first, winner)})
        won = replace(update, value=Op("extract", (best, winner), update.var.type), tags=tags)
        self.after += [
            Let(winner, Op(f"first_{update.fold}", (best, rounds), Type.SIZE)),
            If(a.apply("le", a.ZERO, winner), (won,)),
        ]
        is_no_better = a.apply("le", *((value, best) if update.fold == "max" else (best, value)))
        return (
            Let(value, v(update.value, mask)),
            Let(wins, a.both(mask, is_open, a.negate(is_no_better))),
            Set(is_open, a.both(is_open, a.either(a.negate(mask), a.apply("eq", value, value)))),
            Accumulate(turn, "add", a.constant(1, counter)),
            Set(best, a.select(wins, value, best)),
            Set(rounds, a.select(wins, a.splat(turn, v.bits), rounds)),
        )
