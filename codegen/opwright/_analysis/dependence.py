"""Dependence analysis: which iterations of a loop touch the same memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement, takewhile

from .._ir import algebra as a
from .._ir import walk
from .._ir.nodes import (
    Accumulate,
    Allocate,
    Assume,
    Block,
    Buffer,
    Check,
    Definition,
    Expr,
    Field,
    Fill,
    Fold,
    For,
    If,
    Let,
    Load,
    Op,
    Range,
    Set,
    Stmt,
    Store,
    Var,
    While,
)
from .._ir.parser import formula
from .._ir.polynomial import flatten, same, slope
from .._ir.types import Type
from .facts import Facts
from .solver import is_impossible

# Beyond this many different accesses, a buffer's iterations are taken to overlap.
_MAX_ACCESSES = 12
# A loop of a fixed length up to this does not count as going over an array again.
_SHORT = 64


@dataclass(frozen=True)
class _Access:
    element: Load
    writes: bool
    facts: Facts
    adds: bool = False


def _accesses(block: Block, buffer: Buffer, facts: Facts) -> Iterator[_Access]:
    for stmt, known in facts.through(block):
        if not walk.accesses(stmt, buffer):
            continue
        yield from (_Access(load, False, known) for load in walk.accesses(stmt.operands(), buffer))
        if isinstance(stmt, Store) and stmt.target.buffer == buffer:
            yield _Access(stmt.target, True, known, stmt.adds)
        elif isinstance(stmt, Fill) and stmt.first.buffer == buffer:
            axes = tuple(Var(f"axis {axis}", Type.SIZE) for axis in range(len(stmt.first.indices)))
            swept = (
                x if index == a.ZERO else index for x, index in zip(axes, stmt.first.indices, strict=True)
            )
            yield _Access(replace(stmt.first, indices=tuple(swept)), True, known.forgetting(axes))
        for inner, inside in known.blocks(stmt):
            yield from _accesses(inner, buffer, inside)


def is_independent(
    var: Var, nest: Block, buffer: Buffer, facts: Facts | None = None, *, sums_commute: bool = False
) -> bool:
    """Whether no element that the nest writes at one value of `var` is touched at another.

    The nest holds the loop over `var`, and the answer holds whatever values its other variables take.
    `facts` are what is known before it. Where `sums_commute`, two iterations may add to one element.
    """
    uses = walk.accesses(nest, buffer)
    if buffer not in walk.written(nest) or _is_own_axis(var, uses):
        return True
    if any(_is_own_axis(own, uses) for own in (*_counters_of_blocks(var, nest), *rotations(var, nest))):
        return True
    if sums_commute and is_only_added_to(nest, buffer):
        return True
    if len(set(uses)) > _MAX_ACCESSES:
        return False
    facts = facts or Facts()
    varying = _own_variables(nest)
    accesses = list(_accesses(nest, buffer, facts))
    if any(each.writes and not (sums_commute and each.adds) and _may_stay(var, each) for each in accesses):
        return False
    pairs = combinations_with_replacement(accesses, 2)
    return all(
        _are_apart(var, x, y, facts, varying) and (x is y or _are_apart(var, y, x, facts, varying))
        for x, y in pairs
        if (x.writes or y.writes) and not (sums_commute and x.adds and y.adds)
    )


def _may_stay(var: Var, access: _Access) -> bool:
    """Whether it moves only by a step that may be 0, as a broadcast does. The solver would be slow."""
    moving = [index for index in access.element.indices if walk.mentions(index, [var])]
    match moving:
        case [Op("mul", (first, Var() as step))] if first == var:
            return not access.facts.proves(a.negate(a.apply("eq", step, a.ZERO)))
    return False


def is_final_when_read(block: Block, buffer: Buffer, facts: Facts | None = None) -> bool:
    """Whether no element is written after it has been read, as in a table that a recurrence fills."""
    facts = facts or Facts()
    if buffer not in walk.written(block) or all(load.buffer != buffer for load in walk.loads(block)):
        return True
    if len(set(walk.accesses(block, buffer))) > _MAX_ACCESSES:
        return False
    varying, earlier = _own_variables(block), list[_Access]()
    for stmt, known in facts.through(block):
        found = list(_accesses((stmt,), buffer, known))
        reads, writes = ([each for each in found if each.writes is kind] for kind in (False, True))
        header = [each for each in reads if each.facts is known]
        if not all(_are_apart(None, x, y, facts, varying) for x in (*earlier, *header) for y in writes):
            return False
        var = stmt.var if isinstance(stmt, For) else None
        if isinstance(stmt, While) or (var and not _is_own_axis(var, walk.accesses(stmt, buffer))):
            own = _own_variables((stmt,))
            pairs = (pair for x in reads for y in writes for pair in _by_value(x, y, stmt, known))
            if not all(_are_apart(var, *pair, known, own) for pair in pairs):
                return False
        if not all(is_final_when_read(inner, buffer, inside) for inner, inside in known.blocks(stmt)):
            return False
        earlier += reads
    return True


def _by_value(earlier: _Access, later: _Access, loop: Stmt, facts: Facts) -> list[tuple[_Access, _Access]]:
    """The two with that at the lesser value of the loop's variable first, for each way that it may count."""
    step = loop.range.step if isinstance(loop, For) else a.ONE
    ways = ((earlier, later), a.apply("lt", step, a.ZERO)), ((later, earlier), a.apply("le", a.ZERO, step))
    return [pair for pair, is_other_way in ways if not facts.proves(is_other_way)]


def _own_variables(block: Block) -> set[Var]:
    return walk.declared(block) | {Field.of(each.name, "size") for each in walk.allocated(block)}


def _is_own_axis(var: Expr, uses: list[Load]) -> bool:
    """The commonest case, which needs no solver: `var` itself is one subscript of every access."""
    axes = zip(*(zip(use.shape, use.indices, strict=True) for use in uses), strict=False)
    shared = takewhile(lambda axis: len({length for length, _ in axis}) == 1, axes)
    return any(all(index == var for _, index in axis) for axis in shared)


def rotations(var: Var, nest: Block) -> Iterator[Expr]:
    """The sizes `(var + shift) % N` there. If the variable counts to N, they take each value once."""
    spans = {loop.range for loop in walk.find(nest, For) if loop.var == var}
    for op in walk.find(nest, Op):
        is_whole = op.name == "mod" and op.type is Type.SIZE and spans == {a.upto(op.args[1])}
        is_even = is_whole and a.as_int(slope(op.args[0], var) or a.ZERO) in (1, -1)
        if is_even and walk.is_invariant(op, walk.varying(nest) - {var}):
            yield op


def _counters_of_blocks(var: Var, nest: Block) -> set[Var]:
    """Those of the loops that start at `var * length`, and end before the next value of `var` would start."""
    varying, loops = walk.varying(nest), walk.find(nest, For)

    def is_block(span: Range) -> bool:
        match span:
            case Range(Op("mul", (first, length)), count, a.ONE, None) if first == var:
                is_short = count == length or (
                    isinstance(count, Op) and count.name == "min" and length in count.args
                )
                return is_short and walk.is_invariant(length, varying)
        return False

    blocks = {loop.var: loop.range for loop in loops if is_block(loop.range)}
    defined = {name for stmt in walk.statements(nest) for name in stmt.defines()}
    return blocks.keys() - defined - {loop.var for loop in loops if loop.range != blocks.get(loop.var)}


def _are_apart(var: Var | None, first: _Access, second: _Access, outside: Facts, varying: set[Var]) -> bool:
    """Whether `first` at one value of `var`, and `second` at a greater one, are different elements.

    With no `var`, it is whether they ever are the same.
    """
    # Views hold the same number of elements, so the leading axes that they share mean the same in each.
    alike = zip(first.element.shape, second.element.shape, strict=False)
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1] and not walk.mentions(pair, varying), alike)))

    def describe(access: _Access, copy: str) -> tuple[list[Expr], list[Expr]]:
        """The access's place, and what is known there, with its own copy of all that varies."""
        indices, shape = access.element.indices, access.element.shape
        known = access.facts.assuming(a.both(*map(a.apply, ["within"] * len(shape), indices, shape)))
        place = [*indices[:shared], flatten(indices[shared:], shape[shared:])]
        parts = tuple(map(known.resolve, place)), known.conditions[len(outside.conditions) :]
        own = {*varying, *known.unknowns[len(outside.unknowns) :]}
        renamed = walk.substitute(parts, {each: Var(f"{each.name} {copy}", each.type) for each in own})
        return list(renamed[0]), list(renamed[1])

    (here, known_here), (there, known_there) = describe(first, "before"), describe(second, "after")
    equal = (a.apply("eq", x, y) for x, y in zip(here, there, strict=True) if not walk.contains((x, y), Load))
    # Where another loop has the longer stride, the answer depends on which of its iterations comes first.
    others = sorted(
        (each for each in walk.variables(first.element.indices) & varying - {var} if each.type is Type.SIZE),
        key=lambda each: each.name,
    )
    orders = [(var, "x < y"), *((other, "x < y or x == y or y < x") for other in others)] if var else []
    cases = [
        formula(order, x=Var(f"{each.name} before", each.type), y=Var(f"{each.name} after", each.type))
        for each, order in orders
    ]
    question = a.both(*cases[:1], *equal, *cases[1:])
    return is_impossible(question, (*outside.conditions, *known_here, *known_there))


def is_only_added_to(body: Block, buffer: Buffer) -> bool:
    """Whether the order of the body's writes to `buffer` matters only to rounding."""
    writes = (stmt for stmt in walk.statements(body) if buffer in stmt.writes())
    is_read = any(load.buffer == buffer for load in walk.loads(body))
    return not is_read and all(isinstance(stmt, Store) and stmt.adds for stmt in writes)


def sums_can_wait(stmt: Stmt, nest: For, buffer: Buffer) -> bool:
    """Whether the statement only adds to elements of the array that the nest does nothing else with."""
    if is_only_added_to((nest,), buffer):
        return True
    own, facts, varying = walk.accesses(stmt, buffer), Facts(), _own_variables((nest,))
    if not is_only_added_to((stmt,), buffer) or len(set(walk.accesses(nest, buffer))) > _MAX_ACCESSES:
        return False
    found = list(_accesses((nest,), buffer, facts))
    pairs = ((x, y) for x in found if x.adds and x.element in own for y in found if not y.adds)
    return all(_are_apart(None, x, y, facts, varying) for x, y in pairs)


def is_read_back(buffer: Buffer, loop: For) -> bool:
    """Whether the loop's body both writes the array and reads it."""
    return buffer in walk.written(loop.body) and any(x.buffer == buffer for x in walk.loads(loop.body))


def rows_added_to(loop: For) -> list[tuple[Expr, ...]]:
    """The leading subscripts of each row that the loop adds to as it goes along it."""
    places = (store.target.indices for store in walk.find(loop, Store) if store.adds)
    return [place[:-1] for place in places if place[-1:] == (loop.var,)]


def only_sums(loop: For) -> bool:
    """Whether its own statements do nothing but work out terms and add them up."""
    effects = [stmt for stmt in loop.body if not isinstance(stmt, Let)]
    return all(stmt.adds or (isinstance(stmt, Accumulate) and stmt.fold == "add") for stmt in effects)


def only_fold(var: Var, body: Block) -> Fold | None:
    """The one way in which the body folds values into the variable, if it does nothing else with it."""
    updates = (stmt for stmt in walk.statements(body) if var in stmt.assigns())
    folds = {stmt.fold if isinstance(stmt, Accumulate) else None for stmt in updates}
    return folds.pop() if len(folds) == 1 and var not in walk.reads(body) else None


def from_data(block: Block) -> set[Var]:
    """The variables whose first values depend on memory, or on a rounded float, as hard to follow."""
    found: set[Var] = set()
    for stmt in walk.find(block, Definition):
        casts = (op for op in walk.find(stmt.value, Op) if op.name == "cast" and op.type is Type.SIZE)
        is_rounded = any(op.args[0].type.is_float for op in casts)
        if is_rounded or walk.contains(stmt.value, Load) or walk.mentions(stmt.value, found):
            found.add(stmt.var)
    return found


def is_plain(body: Block) -> bool:
    """Whether it has no statements but those whose variables and elements say all that they depend on."""
    plain = Definition | Set | Accumulate | Store | Check | Assume | If | For | Allocate
    return all(isinstance(stmt, plain) for stmt in walk.statements(body))


def shared_writes(body: Block) -> list[Buffer]:
    """The buffers that the body writes and that outlast it."""
    return sorted(walk.written(body) - walk.allocated(body), key=lambda buffer: buffer.name)


def conflict(loop: For, nest: Block, facts: Facts) -> str | None:
    """Why the loop's iterations cannot run at the same time, each with all of the `nest` around it."""
    return obstacle(loop, (x for x in shared_writes(nest) if not is_independent(loop.var, nest, x, facts)))


def obstacle(loop: For, contested: Iterable[Buffer]) -> str | None:
    """The same, given the arrays that its iterations may share."""
    if carried := walk.changed(loop.body):
        return f"`{carried[0].name}` is carried from one iteration to the next"
    texts = (f"different iterations may touch the same element of `{array.name}`" for array in contested)
    return next(texts, None)


def covers(span: Range, length: Expr) -> bool:
    """Whether the range is all of an axis of that length."""
    return span == a.upto(span.count) and same(span.count, length)


def spans_an_array(loops: list[For], root: object) -> Load | None:
    """An element there whose array has a whole axis for each of the loops."""
    axes: set[tuple[Expr, Expr]] = {(loop.var, loop.range.count) for loop in loops}
    loads = walk.find(root, Load) if all(loop.range == a.upto(loop.range.count) for loop in loops) else ()
    return next((x for x in loads if axes.issubset(zip(x.indices, x.shape, strict=True))), None)


def is_short(span: Range) -> bool:
    return (count := a.as_int(span.count)) is not None and count <= _SHORT


def is_sweep(stmt: Stmt, around: tuple[Expr, ...] = (), turns: int = 1) -> bool:
    """Whether each loop under it has an element with a subscript for itself and for each loop around it.

    It then takes no longer than going over an array. Loops of few fixed `turns` in all do not count.
    """
    if stmt.ranges():
        var, span = stmt.ranges()[0]
        if (count := a.as_int(span.count)) is not None and turns * count <= _SHORT:
            turns *= count
        else:
            around += (var,)

        def is_own(load: Load) -> bool:
            moving = [index for index in load.indices if walk.mentions(index, walk.variables(around))]
            return len(moving) >= len(around) and walk.variables(moving) >= set(around)

        if around and not any(map(is_own, walk.find(stmt, Load))):
            return False
    return all(is_sweep(inner, around, turns) for block in walk.blocks(stmt) for inner in block)
