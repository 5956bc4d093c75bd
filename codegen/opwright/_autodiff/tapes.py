"""Tapes: dense arrays, indexed by the counters of loops, of the values that the reverse sweep needs.

The reverse sweep computes each iteration's values again. It cannot do that for an element that has been
overwritten or for a variable that the loop carries, and should not for the result of an inner loop. A `Keep`
marks each of those in the forward kernel. Tapes that turn out not to be read are removed as dead code.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from .._analysis.activity import Place, effects
from .._analysis.dependence import is_final_when_read, is_independent
from .._analysis.facts import Facts
from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    Declare,
    Expr,
    Fault,
    Field,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Stmt,
    Var,
    While,
)
from .._ir.types import Type
from . import memory


@dataclass(frozen=True)
class Keep(Stmt):
    """Says that `var` equals `slot` here, so that it need not be computed again.

    The sweep that makes a tape notes `var` in the slot, `when` that holds. Every later sweep reads it there.
    """

    var: Var
    slot: Expr
    when: Expr = a.TRUE

    def operands(self) -> tuple[object, ...]:
        return self.slot, self.when


def is_passive(stmt: Stmt, active: Collection[Place]) -> bool:
    """Whether the reverse sweep has nothing to do in it. It does repeat the body's own assertions."""
    asserts = any(check.fault is Fault.VALUE for check in walk.find(stmt, Check))
    return not asserts and not any(place in active for place in effects(stmt))


def turn_of(loop: For) -> Block:
    """What one iteration does, unless the loop has ended early."""
    return next(filter(None, walk.blocks(loop.body[0]))) if walk.exit_test(loop) else loop.body


def with_turn(loop: For, turn: Block) -> For:
    if walk.exit_test(loop):
        return replace(loop, body=(walk.map_blocks(loop.body[0], lambda side: side and turn),))
    return replace(loop, body=turn)


def most_turns(loop: For) -> Expr | None:
    """A length for the loop's tapes. The range of one that ends early may be far longer than it runs."""
    count = a.count_of(loop.range)
    if not walk.exit_test(loop) or isinstance(count, Field):
        return count
    for stmt in turn_of(loop):
        match stmt:
            case Check(Op("within", (index, Field() as length)), when=a.TRUE) if index == loop.var:
                return a.apply("min", count, a.add(length, a.ONE))
    return None


@dataclass(frozen=True, eq=False)
class _Level:
    """A loop or a branch of a nest, and what is known before it. `values` are the nest's own definitions."""

    stmt: Stmt
    facts: Facts
    values: Mapping[Var, Expr]
    outer: tuple[_Level, ...]

    @cached_property
    def length(self) -> Expr | None:
        """A bound on the loop's turns that is known ahead of the nest."""
        most = most_turns(self.stmt) if isinstance(self.stmt, For) else None
        if most is None or not self.outer:
            return most
        assert isinstance(self.stmt, For)
        varying, span = walk.varying((self.outer[0].stmt,)), self.stmt.range
        most = walk.substitute(most, self.values)
        if walk.is_invariant(most, varying):
            return most
        if span.limit is not None:
            most = walk.substitute(a.apply("min", span.count, span.limit), self.values)
        parts = [node for node in walk.nodes(most) if isinstance(node, Op | Var) and node.type is Type.SIZE]
        guesses = [*parts, *(level.length for level in self.outer if level.length)]
        for guess in dict.fromkeys(guesses):
            if walk.is_invariant(guess, varying) and self.facts.proves(a.apply("le", most, guess)):
                return guess
        return None

    @property
    def position(self) -> Expr:
        """The number of the loop's turn."""
        assert isinstance(self.stmt, For)
        var, first, step = self.stmt.var, a.first_of(self.stmt.range), self.stmt.range.step
        return a.sub(first, var) if a.is_value(step, -1) else a.apply("floordiv", a.sub(var, first), step)

    @property
    def root(self) -> _Level:
        """That of the nest itself, ahead of which its tapes are made."""
        return (*self.outer, self)[0]

    def inside(self, stmt: Stmt, facts: Facts, values: Mapping[Var, Expr]) -> _Level:
        return _Level(stmt, facts, values, (*self.outer, self))

    def loops(self) -> list[_Level]:
        """Those around the blocks of this statement."""
        return [level for level in (*self.outer, self) if not isinstance(level.stmt, If)]


# From a statement, the rest of its block, its level and the definitions so far: what to put after it.
_Marker = Callable[[Stmt, Block, _Level, Mapping[Var, Expr]], Block]


@dataclass
class Tapes:
    """Makes a gradient's tapes. `subjects` names what is on each.

    The loops over `stretches` are there to save memory, so they keep only what each turn starts with.
    """

    names: walk.Names
    active: frozenset[Place]
    stretches: Collection[Var] = ()
    subjects: dict[Buffer, str] = field(default_factory=dict)
    _unproven: dict[Buffer, list[int]] = field(default_factory=dict)
    _scans: list[tuple[Expr, Var, Expr]] = field(default_factory=list)
    _made: list[Stmt] = field(default_factory=list)

    # Elements that are overwritten

    def keep_elements(
        self, block: Block, needed: Collection[Buffer], facts: Facts
    ) -> tuple[Block, set[Buffer]]:
        """Marks the loads of those arrays. It also gives the arrays for which no tape can be sized ahead."""
        unsized: set[Buffer] = set()
        for buffer in [stmt.buffer for stmt in block if isinstance(stmt, Allocate) and stmt.buffer in needed]:
            if not is_final_when_read(block, buffer):
                marked = self._with_loads_kept(block, buffer, facts)
                block = marked or block
                unsized |= set() if marked else {buffer}

        def inside(inner: Block, known: Facts) -> Block:
            inner, more = self.keep_elements(inner, needed, known)
            unsized.update(more)
            return inner

        return facts.map_inner(block, Allocate, inside), unsized

    def _with_loads_kept(self, home: Block, buffer: Buffer, facts: Facts) -> Block | None:
        home, loaded = memory.with_named_loads(home, buffer, self.names)
        unsized = []

        def is_overwritten(var: Var) -> bool:
            def others(stmt: Stmt) -> Block | None:
                if isinstance(stmt, Declare) and stmt.var in loaded - {var}:
                    return (Declare(stmt.var, Load(replace(buffer, name="another array"), (), ())),)
                return None

            return not is_final_when_read(walk.transform(home, others), buffer)

        def mark(stmt: Stmt, later: Block, level: _Level, values: Mapping[Var, Expr]) -> Block:
            if not isinstance(stmt, Declare) or stmt.var not in loaded or not is_overwritten(stmt.var):
                return ()
            same = [loop for loop in level.loops() if _repeats(loop, level, stmt.value, values, buffer)]
            own = [loop for loop in level.loops() if loop not in same]
            keep = self._keep(stmt.var, own, buffer.name)
            if keep is None:
                unsized.append(stmt)
                return ()
            root = level.root.stmt
            if isinstance(root, For) and len(own) > 1 and not own[0].outer and not _is_like_an_array(own):
                self._scans.append((keep.slot, root.var, a.product(x.length or a.ONE for x in own[1:])))
            return (replace(keep, when=a.both(*(a.apply("eq", loop.position, a.ZERO) for loop in same))),)

        result: list[Stmt] = []
        for stmt, known in facts.through(home):
            is_nest = walk.blocks(stmt) and walk.accesses(stmt, buffer) and not is_passive(stmt, self.active)
            result += self._marked(stmt, known, mark) if is_nest else (stmt,)
        return None if unsized else tuple(result)

    # Variables

    def keep_variables(
        self,
        nest: For,
        facts: Facts,
        carried: Collection[Var],
        computed: Collection[Var],
        depth: int | None,
        is_ordered: Callable[[For, Facts], bool],
    ) -> Block:
        """The nest, after its tapes. It keeps what it has `carried`, and others that it has `computed`.

        The others are the results of inner loops, and what the ordered ones carry, down to `depth` loops.
        """

        def keeps(variables: Collection[Var], level: _Level, there: Block) -> Iterator[Keep]:
            known = {stmt.var for stmt in _leading_keeps(there)}
            for var in variables:
                if var not in known and (keep := self._keep(var, level.loops(), var.name)):
                    yield keep

        def results(stmt: Stmt, later: Block, level: _Level, values: Mapping[Var, Expr]) -> Block:
            if not isinstance(stmt, For | While) or (depth and len(level.loops()) > depth):
                return ()
            read, changed = walk.reads(later), walk.changed((stmt,))
            is_run = any(var in computed for var in changed)
            return tuple(keeps([var for var in changed if is_run and var in read], level, later))

        def starts(level: _Level) -> Block:
            loop = level.stmt
            if not isinstance(loop, For):
                return ()
            if not level.outer:
                return tuple(keeps(carried, level, turn_of(loop)))
            wanted = [var for var in carried_by(loop) if var in computed]
            if not wanted or depth or walk.exit_test(loop) or not is_ordered(loop, level.facts):
                return ()
            return tuple(keeps(wanted, level, loop.body))

        return self._marked(nest, facts, results, starts)

    # Both

    def _marked(
        self, nest: Stmt, facts: Facts, mark: _Marker, starts: Callable[[_Level], Block] = lambda _: ()
    ) -> Block:
        def statement(level: _Level) -> Stmt:
            stmt, first = level.stmt, starts(level)
            stmt = level.facts.map_blocks(stmt, lambda inner, inside: block(inner, level, inside))
            return with_turn(stmt, (*first, *turn_of(stmt))) if first and isinstance(stmt, For) else stmt

        def block(inner: Block, level: _Level, facts: Facts) -> Block:
            result: list[Stmt] = []
            values = dict(level.values)
            for place, (stmt, known) in enumerate(facts.through(inner)):
                result.append(
                    statement(level.inside(stmt, known, dict(values))) if walk.blocks(stmt) else stmt
                )
                result += mark(stmt, inner[place + 1 :], level, values)
                if isinstance(stmt, Let) and stmt.var.type.is_integer and walk.is_invariant(stmt, mutable):
                    values[stmt.var] = walk.substitute(stmt.value, values)
            return tuple(result)

        mutable, self._made = walk.assigned((nest,)), []
        marked = statement(_Level(nest, facts, {}, ()))
        return *self._made, marked

    def _keep(self, var: Var, loops: list[_Level], subject: str) -> Keep | None:
        bounds = [loop.length for loop in loops if loop.length]
        if len(bounds) < len(loops):
            return None
        shape = tuple(self._length(x, loops[0].root.facts) for x in bounds) or (a.ONE,)
        tape = Buffer.of(self.names.fresh(f"{subject}_tape"), var.type)
        self._made.append(Allocate(tape, a.product(shape)))
        self.subjects[tape] = subject
        self._unproven[tape] = [axis for axis, loop in enumerate(loops) if not _spans(loop)]
        return Keep(var, Load(tape, shape, tuple(loop.position for loop in loops) or (a.ZERO,)))

    def _length(self, bound: Expr, facts: Facts) -> Expr:
        is_length = isinstance(bound, Var) and (
            isinstance(bound, Field) or facts.proves(a.apply("le", a.ZERO, bound))
        )
        length = bound if is_length else a.apply("max", bound, a.ZERO)
        if not isinstance(length, Op):
            return length
        known = next((stmt for stmt in self._made if isinstance(stmt, Let) and stmt.value == length), None)
        if known is None:
            self._made.append(known := Let(self.names.var("turns"), length))
        return known.var

    def long_scans(self, gradient: Block, forward: Block) -> dict[Var, Expr]:
        """The loops whose tapes of elements may outgrow every array, with the elements that a turn adds."""
        kept, loops = walk.allocated(gradient), [loop.var for loop in walk.find(forward, For)]
        return {
            var: row
            for slot, var, row in self._scans
            if kept & set(walk.find(slot, Buffer)) and loops.count(var) == 1
        }

    def secured(self, gradient: Block) -> Block:
        """Checks the size of each tape that is left, and states that its subscripts are in range."""

        def secure(stmt: Stmt) -> Block | None:
            if isinstance(stmt, Allocate) and stmt.buffer in self.subjects and isinstance(stmt.size, Op):
                message = (f"the gradient's tape for `{self.subjects[stmt.buffer]}` is too large",)
                return Check(a.apply("fits", stmt.size), Fault.OVERFLOW, message), stmt
            slots = (load for load in walk.find(walk.header(stmt), Load) if load.buffer in self.subjects)
            axes = ((x.indices[axis], x.shape[axis]) for x in slots for axis in self._unproven[x.buffer])
            return *(Assume(index, a.upto(length)) for index, length in dict.fromkeys(axes)), stmt

        return walk.transform(gradient, secure) if self.subjects else gradient


def carried_by(loop: For | While) -> list[Var]:
    """The variables in which one iteration may leave something for the next."""
    read = walk.reads((loop,))
    return [var for var in walk.changed(loop.body) if var in read]


def _leading_keeps(block: Block) -> Iterator[Keep]:
    for stmt in block:
        if not isinstance(stmt, Keep):
            return
        yield stmt


def _is_like_an_array(loops: list[_Level]) -> bool:
    """Whether the nest has an array with an axis for each loop, and so as large as their tape."""
    variables = {name for loop in loops for name in loop.stmt.binds()}
    for load in walk.find(loops[0].stmt, Load):
        axes = (variables & walk.variables(walk.substitute(x, loops[-1].values)) for x in load.indices)
        if variables == {var for axis in axes if len(axis) == 1 for var in axis}:
            return True
    return False


def _spans(level: _Level) -> bool:
    """Whether the loop plainly runs over a whole axis of its tapes."""
    loop = level.stmt
    return (
        isinstance(loop, For)
        and level.length is not None
        and loop.range == Range(a.ZERO, level.length, a.ONE)
    )


def _repeats(loop: _Level, level: _Level, load: Expr, values: Mapping[Var, Expr], buffer: Buffer) -> bool:
    """Whether each turn of the loop loads the same values, as in the product of a matrix and a vector."""
    if not isinstance(loop.stmt, For):
        return False
    inner = [each.stmt for each in (*level.outer, level)[len(loop.outer) + 1 :]]
    deciding = walk.substitute((load, tuple(stmt.operands() for stmt in inner)), values)
    moving = walk.varying((loop.stmt,)).difference(*(stmt.binds() for stmt in inner))
    if walk.mentions(deciding, moving):
        return False
    return is_independent(loop.stmt.var, (loop.stmt,), buffer, loop.facts)
