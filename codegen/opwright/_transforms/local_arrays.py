"""Array contraction: an array of which each iteration of a loop has its own part becomes local to it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace

from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import Allocate, Block, Buffer, Declare, Expr, For, Load, Stmt, Store


@dataclass(frozen=True)
class Array:
    """An output is copied out once. Each part holds values as they are, if the array `is_exact`."""

    made: Allocate
    names: walk.Names
    _: KW_ONLY
    is_output: bool
    is_exact: bool

    def contracted(self, block: Block, facts: Facts, fixed: Mapping[int, Expr]) -> Block:
        """Every access in the block has the `fixed` subscripts."""
        users = [place for place, stmt in enumerate(block) if walk.accesses(stmt, self.made.buffer)]
        before, used, after = block[: users[0]], block[users[0] : users[-1] + 1], block[users[-1] + 1 :]
        if len(used) == 1 and isinstance(loop := used[0], For):
            *_, (_, known) = facts.through((*before, loop))
            (inside,) = known.within(loop)
            if (axis := self._own_axis(loop, known, inside)) is not None:
                body = self.contracted(loop.body, inside, {**fixed, axis: loop.var})
                return *before, replace(loop, body=body), *after
        if not fixed and not self.is_output:
            return block
        return *before, *self.local(used, fixed), *after

    def _own_axis(self, loop: For, known: Facts, inside: Facts) -> int | None:
        """The axis along which each iteration has its own part of the array, all of which exists."""
        uses = walk.accesses(loop, self.made.buffer)
        shape = uses[0].shape
        is_plain = not walk.exit_test(loop) and not walk.accesses(loop.range, self.made.buffer)
        is_alike = all(use.shape == shape for use in uses) and walk.is_invariant(shape, walk.varying((loop,)))
        for axis, length in enumerate(shape if is_plain and is_alike else ()):
            if all(use.indices[axis] == loop.var for use in uses):
                natural = (a.apply("le", a.ZERO, each) for each in shape)
                fits = a.both(a.apply("le", a.product(shape), self.made.size), *natural)
                if known.proves(fits) and inside.proves(a.apply("within", loop.var, length)):
                    return axis
        return None

    def local(self, used: Block, fixed: Mapping[int, Expr]) -> Block:
        whole, is_exact = self.made.buffer, self.is_exact
        name = self.names.fresh(f"{re.sub(r'_[0-9]+$', '', whole.name)}_own")
        local = Buffer.of(name, whole.type) if is_exact else replace(whole, name=name)
        shape = walk.accesses(used, whole)[0].shape if fixed else (self.made.size,)
        free = {axis: self.names.var("index") for axis in range(len(shape)) if axis not in fixed}
        var = self.names.var(name, whole.type) if is_exact and not free else None

        def place(load: Load) -> Expr:
            shape, indices = (
                tuple(x for axis, x in enumerate(part) if axis not in fixed)
                for part in (load.shape, load.indices)
            )
            return var or Load(local, shape, indices)

        element = Load(whole, shape, tuple({**fixed, **free}[axis] for axis in range(len(shape))))
        copy: Stmt = Store(element, place(element))
        for axis, index in reversed(free.items()):
            copy = For(index, a.upto(shape[axis]), (copy,))
        size = a.product(shape[axis] for axis in free)
        made = Declare(var, a.zero(var.type)) if var else Allocate(local, size)
        return made, *walk.redirect(used, whole, place), *[copy] * self.is_output
