"""Traversal and rewriting of the IR."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from .._operations import FUNCTIONS
from .algebra import assignment, build, negate
from .nodes import LANE, Block, Buffer, Const, Expr, For, If, Load, Op, Stmt, Store, Var
from .types import Type

Node = TypeVar("Node")


class _FieldNames(dict[type, tuple[str, ...]]):
    """For each class of node, the fields that can hold other nodes."""

    def __missing__(self, node_type: type) -> tuple[str, ...]:
        is_leaf = issubclass(node_type, Const | Buffer | Var)
        own = fields(node_type) if is_dataclass(node_type) and not is_leaf else ()
        names = self[node_type] = tuple(item.name for item in own if item.compare)
        return names


class _Classes(dict[type, frozenset[type]]):
    def __missing__(self, node_type: type) -> frozenset[type]:
        classes = self[node_type] = frozenset(node_type.__mro__[:-1])
        return classes


_FIELD_NAMES, _CLASSES = _FieldNames(), _Classes()
_BLOCK_NAMES: dict[type, tuple[str, ...]] = {}


def children(node: Any) -> Sequence[Any]:
    if isinstance(node, Op):
        return node.args
    if isinstance(node, tuple | list):
        return node
    return [getattr(node, name) for name in _FIELD_NAMES[type(node)]]


def _summary(node: Any) -> tuple[frozenset[Var], frozenset[type]]:
    """The variables and the classes of node under this one. Passes ask so often that each node keeps them."""
    if known := getattr(node, "_summary", None):
        return known  # type: ignore[no-any-return]
    used = frozenset([node] if isinstance(node, Var) else [])
    classes = _CLASSES[type(node)]
    for child in children(node):
        more_used, more_classes = _summary(child)
        used, classes = used | more_used, classes | more_classes
    if hasattr(node, "__dataclass_fields__"):
        node.__dict__["_summary"] = used, classes
    return used, classes


def nodes(root: object) -> Iterator[Any]:
    """Every node under `root`, itself included, in the order written."""
    stack = [root]
    while stack:
        node = stack.pop()
        if not isinstance(node, tuple | list):
            yield node
        stack.extend(reversed(children(node)))


def find(root: object, wanted: type[Node]) -> list[Node]:
    found, stack = [], [root]
    while stack:
        node = stack.pop()
        if isinstance(node, wanted):
            found.append(node)
        if isinstance(node, tuple | list) or (_FIELD_NAMES[type(node)] and wanted in _summary(node)[1]):
            stack.extend(reversed(children(node)))
    return found


def contains(root: object, *wanted: type) -> bool:
    return not _summary(root)[1].isdisjoint(wanted)


def variables(root: object) -> set[Var]:
    return set(_summary(root)[0])


def mentions(root: object, wanted: Iterable[Var]) -> bool:
    return not _summary(root)[0].isdisjoint(wanted)


def rewrite(root: Node, change: Callable[[Expr], Expr | None], only: Collection[Var] | None = None) -> Node:
    """Replaces each outermost expression for which `change` gives one, and folds what that allows.

    With `only`, it looks at nothing that mentions none of those variables.
    """

    def visit(node: Any) -> Any:
        if isinstance(node, Const | Var | Op | Load) and (changed := change(node)) is not None:
            return changed
        names = _FIELD_NAMES[type(node)]
        if not (names or isinstance(node, tuple)) or (names and only and not mentions(node, only)):
            return node
        old = children(node)
        new = tuple(map(visit, old))
        if all(map(operator.is_, old, new)):
            return node
        if isinstance(node, Op):
            return build(node.name, new, node.type)
        return replace(node, **dict(zip(names, new, strict=True))) if names else new

    result: Node = visit(root)
    return result


def substitute(root: Node, values: Mapping[Any, Expr]) -> Node:
    only = set(values) if all(isinstance(key, Var) for key in values) else None
    return rewrite(root, values.get, only) if values else root


def block_names(cls: type) -> tuple[str, ...]:
    """The fields in which a class of statement holds blocks."""
    if cls not in _BLOCK_NAMES:
        _BLOCK_NAMES[cls] = tuple(item.name for item in fields(cls) if item.type == "Block")
    return _BLOCK_NAMES[cls]


def blocks(stmt: Stmt) -> tuple[Block, ...]:
    return tuple(getattr(stmt, name) for name in block_names(stmt.__class__))


def with_blocks(stmt: Node, new: Sequence[Block]) -> Node:
    assert isinstance(stmt, Stmt)
    if all(len(x) == len(y) and all(map(operator.is_, x, y)) for x, y in zip(blocks(stmt), new, strict=True)):
        return stmt
    return replace(stmt, **dict(zip(block_names(stmt.__class__), new, strict=True)))  # type: ignore[type-var]


def map_blocks(stmt: Node, change: Callable[[Block], Block]) -> Node:
    assert isinstance(stmt, Stmt)
    return with_blocks(stmt, tuple(map(change, blocks(stmt))))


def header(stmt: Node) -> Node:
    """The statement without the blocks that it holds."""
    return map_blocks(stmt, lambda _: ())


def statements(block: Block) -> Iterator[Stmt]:
    for stmt in block:
        yield stmt
        if block_names(stmt.__class__):
            yield from _nested(stmt)


def _nested(stmt: Stmt) -> list[Stmt]:
    if "_nested" not in stmt.__dict__:
        stmt.__dict__["_nested"] = [inner for block in blocks(stmt) for inner in statements(block)]
    return stmt.__dict__["_nested"]  # type: ignore[no-any-return]


def transform(block: Block, change: Callable[[Stmt], Block | None]) -> Block:
    """Replaces each statement for which `change` gives a block, innermost first."""
    result: list[Stmt] = []
    for stmt in block:
        if block_names(stmt.__class__):
            stmt = map_blocks(stmt, lambda inner: transform(inner, change))
        changed = change(stmt)
        result.extend((stmt,) if changed is None else changed)
    return tuple(result)


def redirect(block: Block, buffer: Buffer, place: Callable[[Load], Expr]) -> Block:
    """The block with another `place`, which may be a variable, for each element of the buffer."""

    def change(expr: Expr) -> Expr | None:
        if isinstance(expr, Load) and expr.buffer == buffer:
            return place(replace(expr, indices=rewrite(expr.indices, change)))
        return None

    def mended(stmt: Stmt) -> Block | None:
        return (assignment(stmt.target, stmt.value, stmt.adds),) if isinstance(stmt, Store) else None

    return transform(rewrite(block, change), mended)


def with_arrays(root: Node, arrays: Mapping[Buffer, Buffer]) -> Node:
    """The node with other buffers in place of those."""
    if isinstance(root, Buffer):
        return arrays.get(root, root)  # type: ignore[return-value]
    if arrays.keys().isdisjoint(find(root, Buffer)):
        return root
    new = tuple(with_arrays(child, arrays) for child in children(root))
    if isinstance(root, Op):
        return Op(root.name, new, root.type)  # type: ignore[return-value]
    names = _FIELD_NAMES[type(root)]
    return replace(root, **dict(zip(names, new, strict=True))) if names else new  # type: ignore[type-var, return-value]


def _introduced(block: Block) -> Iterator[Var | Buffer]:
    return (name for stmt in statements(block) for name in (*stmt.defines(), *stmt.binds()))


def declared(block: Block) -> set[Var]:
    return {name for name in _introduced(block) if isinstance(name, Var)}


def allocated(block: Block) -> set[Buffer]:
    return {name for name in _introduced(block) if isinstance(name, Buffer)}


def assigned(block: Block) -> list[Var]:
    return list(dict.fromkeys(var for stmt in statements(block) for var in stmt.assigns()))


def changed(block: Block) -> list[Var]:
    """The variables from outside the block that it changes."""
    found = assigned(block)
    inside = declared(block) if found else ()
    return [var for var in found if var not in inside]


def varying(block: Block) -> set[Var]:
    """The variables that need not keep one value while the block runs."""
    return declared(block).union(assigned(block))


def is_invariant(node: object, varying: Iterable[Var]) -> bool:
    """Whether the node depends neither on memory nor on those variables."""
    return not mentions(node, varying) and not contains(node, Load)


def exit_test(loop: For) -> Expr | None:
    """A test that guards the whole body, and that the body can make fail, after which the loop is idle."""
    match loop.body:
        case (If(test, then, otherwise),) if not (then and otherwise) and is_invariant(test, [loop.var]):
            return (test if then else negate(test)) if mentions(test, changed(loop.body)) else None
    return None


def reads(block: Block) -> set[Var]:
    return variables([stmt.operands() for stmt in statements(block)])


def loads(block: Block) -> list[Load]:
    return find([stmt.operands() for stmt in statements(block)], Load)


def is_call(op: Op) -> bool:
    """Whether it is a function such as `exp`, or a power of a float."""
    return op.name in FUNCTIONS or (op.name == "pow" and op.type.is_float)


def calls(root: object) -> list[Op]:
    return list(filter(is_call, find(root, Op)))


def written(block: Block) -> set[Buffer]:
    return {buffer for stmt in statements(block) for buffer in stmt.writes()}


def accesses(root: object, buffer: Buffer) -> list[Load]:
    """Every element of `buffer` that is read or written under `root`."""
    return [load for load in find(root, Load) if load.buffer == buffer]


def free(block: Block) -> list[Var | Buffer]:
    """The variables and buffers that the block uses and does not define, in order of first use."""
    inside = {LANE, *_introduced(block)}
    used = dict.fromkeys(node for node in nodes(block) if isinstance(node, Var | Buffer))
    return [node for node in used if node not in inside]


def depth(stmt: Stmt) -> int:
    """How many loops stand one in another there."""
    return isinstance(stmt, For) + max((depth(inner) for body in blocks(stmt) for inner in body), default=0)


def perfect_nest(nest: For) -> list[For]:
    """The nest, and each loop that is all that the one before holds."""
    match nest.body:
        case (For() as inner,):
            return [nest, *perfect_nest(inner)]
    return [nest]


def nested(loops: list[For], body: Block) -> For:
    """Those loops, one in the other, around that body."""
    outer, *rest = loops
    return replace(outer, body=(nested(rest, body),) if rest else body)


def led_by(first: Block, body: Block, loop: For) -> Block:
    """A body for the loop that starts with `first`. The test of an early exit stays outermost."""
    if exit_test(loop):
        return (map_blocks(body[0], lambda side: side and (*first, *side)),)
    return *first, *body


class Names:
    """Hands out variable and buffer names that are unique in one operator."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)

    @classmethod
    def around(cls, root: object) -> Names:
        return cls([*(var.name for var in variables(root)), *(buffer.name for buffer in find(root, Buffer))])

    def copy(self) -> Names:
        return Names(self._taken)

    def fresh(self, hint: str) -> str:
        name, number = hint, 1
        while name in self._taken:
            number += 1
            name = f"{hint}_{number}"
        self._taken.add(name)
        return name

    def var(self, hint: str, type_: Type = Type.SIZE) -> Var:
        return Var(self.fresh(hint), type_)

    def copies(self, variables: Iterable[Var]) -> dict[Var, Expr]:
        """A new variable for each of those, for another copy of the statements that define them."""
        return {var: self.var(var.name, var.type) for var in sorted(set(variables), key=lambda var: var.name)}
