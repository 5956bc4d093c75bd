"""The verifier: types agree, names are defined before use, and every access is in range.

An access is in range if that follows from what is given, and from the loops, branches and checks around it as
they stand now. So a pass that loses a check, or uses a fact before its check has run, is caught.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NoReturn

from .._ir import algebra as a
from .._ir import walk
from .._ir.lanes import one_lane
from .._ir.nodes import (
    LANE,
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
    Function,
    If,
    Item,
    Journal,
    Let,
    Load,
    Op,
    Set,
    Sort,
    Stmt,
    Store,
    UnknownNode,
    Var,
    While,
)
from .._ir.polynomial import same
from .._ir.printer import dump, show
from .._ir.types import Type
from .._operations import CLASSES, OPERATIONS
from .facts import Facts, in_bounds
from .solver import THOROUGH


class InvalidIR(Exception):
    """A fault of the compiler's own."""


def verify(function: Function) -> None:
    outside = {name.name: name for name in [LANE, *walk.free(function.body)]}
    _Scope(Facts.of(function.given), outside).block(function.body)


def is_valid(block: Block, given: tuple[Expr, ...]) -> bool:
    try:
        verify(Function(block, given))
    except InvalidIR:
        return False
    return True


def _fail(what: str, where: Expr | Stmt) -> NoReturn:
    text = dump(Function((where,))).strip() if isinstance(where, Stmt) else show(where)
    raise InvalidIR(f"{what}: {text}")


@dataclass(frozen=True)
class _Scope:
    """`trusted` buffers are those that a target's statement binds, and answers for.

    `witness` holds in some lane, which is enough for an access that all lanes share.
    """

    facts: Facts
    names: Mapping[str, Var | Buffer]
    mutable: frozenset[Var] = field(default_factory=frozenset)
    trusted: frozenset[Var | Buffer] = field(default_factory=frozenset)
    witness: Expr = a.TRUE

    def block(self, block: Block) -> None:
        scope = self
        for stmt in block:
            if not isinstance(stmt, Stmt):
                raise UnknownNode(stmt)
            scope.statement(stmt)
            facts = scope.facts.after(stmt)
            if isinstance(stmt, Set) and isinstance(stmt.value, Var) and stmt.var.type is Type.SIZE:
                facts = scope.facts.defining(stmt.var, stmt.value)  # as when a gradient restores it
            scope = replace(scope.introducing(stmt.defines(), stmt), facts=facts)

    def introducing(self, names: tuple[Var | Buffer, ...], stmt: Stmt) -> _Scope:
        for name in names:
            if name.name in self.names:
                _fail(f"`{name.name}` is defined twice", stmt)
        mutable = {stmt.var} if isinstance(stmt, Definition) and not isinstance(stmt, Let) else set()
        known = {**self.names, **{name.name: name for name in names}}
        return replace(
            self, names=known, mutable=self.mutable | mutable, trusted=self.trusted.union(stmt.binds())
        )

    def statement(self, stmt: Stmt) -> None:
        for var in stmt.assigns():
            if var not in self.mutable:
                _fail(f"`{var.name}` is not a variable that can change here", stmt)
        if not _is_well_typed(stmt):
            _fail("the types do not agree", stmt)
        if isinstance(stmt, Check):  # its message is made only where it fails
            self.operands((stmt.condition, stmt.when), stmt)
            self.assuming(stmt.when).operands(stmt.message, stmt)
        else:
            self.operands(stmt.operands(), stmt)
        match stmt:
            case Store(target) | Journal(target):
                self.access(target)
            case Sort(order, keys, count):
                self.require(a.apply("le", count, Field.of(keys.name, "size")), stmt)
                self.require(a.apply("le", a.add(count, count), Field.of(order.name, "size")), stmt)
            case Fill(first, count):
                self.fill(first, count)
        inner = self.introducing(stmt.binds(), stmt) if walk.blocks(stmt) else self
        usual = stmt.witness(self.witness)
        witnesses = [_witness(stmt.condition, usual)] if isinstance(stmt, If) else []
        for block, facts in self.facts.blocks(stmt):
            replace(inner, facts=facts, witness=witnesses.pop() if witnesses else usual).block(block)

    def fill(self, first: Load, count: Expr) -> None:
        for axis in range(len(first.shape) + 1):
            whole = a.product(first.shape[axis:])
            if set(first.indices[axis:]) <= {a.ZERO} and self.equals(count, whole):
                row = Load(first.buffer, (*first.shape[:axis], count), (*first.indices[:axis], a.ZERO))
                return self.assuming(a.apply("within", a.ZERO, count)).access(row)
        _fail(f"{show(count)} elements are not whole axes", first)

    def equals(self, x: Expr, y: Expr) -> bool:
        return same(x, y) or self.facts.proves(a.apply("eq", x, y))

    def assuming(self, condition: Expr) -> _Scope:
        return replace(self, facts=self.facts.assuming(condition), witness=_witness(condition, self.witness))

    def operands(self, node: object, stmt: Stmt) -> None:
        match node:
            case Var() | Buffer() if self.names.get(node.name) != node:
                _fail(f"`{node.name}` is not defined here", stmt)
            case Op():
                self.operation(node, stmt)
            case Load():
                self.operands((node.buffer, node.shape, node.indices, node.mask), stmt)
                self.access(node)
            case _:
                for child in walk.children(node):
                    self.operands(child, stmt)

    def operation(self, op: Op, stmt: Stmt) -> None:
        if not _fits_signature(op):
            _fail(f"`{op.name}` cannot make {op.type} of ({', '.join(str(arg.type) for arg in op.args)})", op)
        # C evaluates only the side of a scalar choice that is taken.
        guards: list[Expr] = []
        if op.name in ("and", "or", "select") and not op.args[0].type.lane_bits and walk.contains(op, Load):
            guards = [a.TRUE, a.negate(op.args[0]) if op.name == "or" else op.args[0], a.negate(op.args[0])]
        for place, arg in enumerate(op.args):
            (self.assuming(guards[place]) if guards else self).operands(arg, stmt)

    def access(self, load: Load) -> None:
        if self.names.get(load.buffer.name) != load.buffer:
            _fail(f"`{load.buffer.name}` is not defined here", load)
        if load.buffer.dtype == Item.LIST:
            _fail(f"`{load.buffer.name}` is a list, whose elements are in its items", load)
        if any(part.type.scalar is not Type.SIZE for part in (*load.shape, *load.indices)):
            _fail("a subscript or a length is not a size", load)
        if load.buffer in self.trusted:
            return
        if _takes_every_lane(load):
            load = Load(load.buffer, load.shape, (*load.indices[:-1], a.ZERO))
        is_shared = load.mask is None and not walk.mentions(load, [LANE])
        scope = self.assuming(self.witness if is_shared else load.mask or a.TRUE)
        for condition in in_bounds(load):
            scope.require(condition, load)

    def require(self, condition: Expr, load: Load | Stmt) -> None:
        if not self.facts.proves(condition, THOROUGH):
            _fail(f"nothing ensures that {show(condition)}", load)


def _takes_every_lane(load: Load) -> bool:
    """Whether it is one whole row, of an array whose last axis is as long as a vector."""
    if load.mask is None or load.shape[-1] != Op(f"lanes{load.type.lane_bits}", (), Type.SIZE):
        return False
    return one_lane(load.indices[-1]) == LANE and not any(x.type.lane_bits for x in load.indices[:-1])


def _witness(condition: Expr, otherwise: Expr) -> Expr:
    return condition.args[0] if isinstance(condition, Op) and condition.name == "any" else otherwise


def _fits_signature(op: Op) -> bool:
    operation = OPERATIONS.get(op.name)
    if operation is None or len(op.args) != len(operation.operands):
        return False
    bound: dict[str, Type] = {}
    for word, arg in zip(operation.operands, op.args, strict=True):
        if str(arg.type.scalar) not in CLASSES.get(word, [word]):
            return False
        if word in CLASSES and bound.setdefault(word, arg.type) is not arg.type:
            return False
    if operation.result == "given":
        return op.name != "cast" or op.type.lane_bits == op.args[0].type.lane_bits
    # One scalar may choose between two vectors.
    lanes = {
        arg.type.lane_bits
        for place, arg in enumerate(op.args)
        if place or op.name != "select" or arg.type.lane_bits
    }
    return len(lanes) <= 1 and op.type is a.result_type(op.name, op.args)


def _is_well_typed(stmt: Stmt) -> bool:
    pairs: list[tuple[Expr, Type]] = []
    match stmt:
        case Definition(target, value) | Set(target, value) | Store(target, value):
            pairs = [(value, target.type)]
        case Accumulate(var, _, value, tags, found):
            pairs = [
                (value, var.type),
                *((tag.value, tag.var.type) for tag in tags),
                (found or a.TRUE, Type.BOOL),
            ]
        case If(condition) | While(condition):
            pairs = [(condition, Type.BOOL)]
        case Check(condition, when=when):
            pairs = [(test, Type.BOOL.vector(condition.type.lane_bits)) for test in (condition, when)]
        case Allocate(_, count) | Fill(_, count):
            pairs = [(count, Type.SIZE)]
        case Item(buffer, owner, starts, index):
            if (owner.dtype, owner.type) != (Item.LIST, buffer.type):
                return False
            pairs = [(starts, Type.SIZES), (index, Type.SIZE)]
    spans = [stmt.range] if isinstance(stmt, Assume) else [span for _, span in stmt.ranges()]
    pairs += [
        (part, Type.SIZE)
        for span in spans
        for part in (span.start, span.count, span.step, span.limit)
        if part
    ]
    return all(value.type is type_ for value, type_ in pairs)
