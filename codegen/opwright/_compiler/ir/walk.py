"""Traversal and rewriting of the IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any, TypeVar

from .algebra import build
from .nodes import (
    Accumulate,
    Allocate,
    Block,
    Buffer,
    Const,
    Declare,
    Expr,
    Fill,
    For,
    If,
    Journal,
    Let,
    Load,
    Op,
    Parallel,
    Rewind,
    Set,
    Slide,
    Stmt,
    Store,
    Var,
)

Node = TypeVar("Node")


@cache
def _field_names(node_type: type) -> tuple[str, ...]:
    if not hasattr(node_type, "__dataclass_fields__") or node_type in (Const, Buffer):
        return ()
    return tuple(item.name for item in fields(node_type) if item.compare)


def nodes(root: object) -> Iterator[Any]:
    """Every node under `root`, itself included, in the order written."""
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, tuple | list):
            stack.extend(reversed(node))
            continue
        yield node
        if isinstance(node, Op):
            stack.extend(reversed(node.args))
        elif not isinstance(node, Var):
            stack.extend(getattr(node, name) for name in reversed(_field_names(type(node))))


def find(root: object, wanted: type[Node]) -> list[Node]:
    return [node for node in nodes(root) if isinstance(node, wanted)]


def contains(root: object, *wanted: type) -> bool:
    return any(isinstance(node, wanted) for node in nodes(root))


def variables(root: object) -> set[Var]:
    return set(find(root, Var))


def mentions(root: object, wanted: Iterable[Var]) -> bool:
    return not variables(root).isdisjoint(wanted)


def rewrite(root: Node, change: Callable[[Expr], Expr | None]) -> Node:
    """Replaces each outermost expression for which `change` gives one, and folds what that allows."""

    def visit(node: Any) -> Any:
        if isinstance(node, tuple):
            return tuple(visit(item) for item in node)
        if isinstance(node, Const | Var | Op | Load) and (changed := change(node)) is not None:
            return changed
        if isinstance(node, Op):
            return build(node.name, visit(node.args), node.kind)
        if isinstance(node, Var) or not (names := _field_names(type(node))):
            return node
        return replace(node, **{name: visit(getattr(node, name)) for name in names})

    result: Node = visit(root)
    return result


def substitute(root: Node, values: Mapping[Any, Expr]) -> Node:
    return rewrite(root, values.get) if values else root


def blocks(stmt: Stmt) -> tuple[Block, ...]:
    match stmt:
        case If():
            return stmt.then, stmt.otherwise
        case For() | Parallel():
            return (stmt.body,)
        case Slide():
            return stmt.body, stmt.mapping
    return ()


def map_blocks(stmt: Stmt, change: Callable[[Block], Block]) -> Stmt:
    match stmt:
        case If():
            return replace(stmt, then=change(stmt.then), otherwise=change(stmt.otherwise))
        case For() | Parallel():
            return replace(stmt, body=change(stmt.body))
        case Slide():
            return replace(stmt, body=change(stmt.body), mapping=change(stmt.mapping))
    return stmt


def header(stmt: Stmt) -> Stmt:
    """The statement without the blocks that it holds."""
    return map_blocks(stmt, lambda _: ())


def statements(block: Block) -> Iterator[Stmt]:
    for stmt in block:
        yield stmt
        for inner in blocks(stmt):
            yield from statements(inner)


def transform(block: Block, change: Callable[[Stmt], Block | None]) -> Block:
    """Replaces each statement for which `change` gives a block, innermost first."""
    result: list[Stmt] = []
    for stmt in block:
        stmt = map_blocks(stmt, lambda inner: transform(inner, change))
        changed = change(stmt)
        result.extend((stmt,) if changed is None else changed)
    return tuple(result)


def declared(block: Block) -> set[Var]:
    found: set[Var] = set()
    for stmt in statements(block):
        match stmt:
            case Let() | Declare() | For():
                found.add(stmt.var)
            case Parallel():
                found.update(var for share in stmt.shares for var in (share.first, share.count))
            case Slide():
                found.update(variables((stmt.box, stmt.pitches, stmt.map_first, stmt.map_count)))
                found.update(axis.var for axis in stmt.axes)
    return found


def targets(stmt: Stmt) -> tuple[Var, ...]:
    """The existing variables that the statement itself changes."""
    match stmt:
        case Set():
            return (stmt.var,)
        case Accumulate():
            return stmt.var, *(tag.var for tag in stmt.tags), *([stmt.found] if stmt.found else [])
        case Journal() | Rewind():
            return (stmt.top,)
    return ()


def changed(block: Block) -> list[Var]:
    """The variables from outside the block that it changes."""
    inside = declared(block)
    found = (var for stmt in statements(block) for var in targets(stmt))
    return [var for var in dict.fromkeys(found) if var not in inside]


def operands(stmt: Stmt) -> tuple[object, ...]:
    """What the statement itself evaluates. Folding into a variable or an element is not a read of it."""
    match stmt:
        case Let() | Declare() | Set():
            return (stmt.value,)
        case Accumulate():
            return stmt.value, *(tag.value for tag in stmt.tags)
        case Store():
            return stmt.target.shape, stmt.target.indices, stmt.value
        case Fill():
            return stmt.first.shape, stmt.first.indices, stmt.count
        case Journal():
            return stmt.target.shape, stmt.target.indices, stmt.top
        case For():
            return (stmt.range,)
    return (header(stmt),)


def reads(block: Block) -> set[Var]:
    return variables([operands(stmt) for stmt in statements(block)])


def loads(block: Block) -> list[Load]:
    return find([operands(stmt) for stmt in statements(block)], Load)


def written(block: Block) -> set[Buffer]:
    found: set[Buffer] = set()
    for stmt in statements(block):
        match stmt:
            case Store():
                found.add(stmt.target.buffer)
            case Fill():
                found.add(stmt.first.buffer)
            case Slide():
                found.update((stmt.array,) if stmt.spreads else stmt.direct)
    return found


def allocated(block: Block) -> set[Buffer]:
    found = {stmt.buffer for stmt in statements(block) if isinstance(stmt, Allocate)}
    for stmt in statements(block):
        if isinstance(stmt, Slide):
            found.update(find((stmt.values, stmt.positions), Buffer))
    return found


def accesses(root: object, buffer: Buffer) -> list[Load]:
    """Every element of `buffer` that is read or written under `root`."""
    return [load for load in find(root, Load) if load.buffer == buffer]


def free(block: Block) -> list[Var | Buffer]:
    """The variables and buffers that the block uses and does not define, in order of first use."""
    inside = declared(block) | allocated(block)
    used = dict.fromkeys(node for node in nodes(block) if isinstance(node, Var | Buffer))
    return [node for node in used if node not in inside]


class Names:
    """Hands out variable and buffer names that are unique in one operator."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    @classmethod
    def around(cls, root: object) -> Names:
        return cls(node.name for node in nodes(root) if isinstance(node, Var | Buffer))

    def copy(self) -> Names:
        return Names(self._taken)

    def fresh(self, hint: str) -> str:
        name, number = hint, 1
        while name in self._taken:
            number += 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name
