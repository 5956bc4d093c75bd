"""The nodes of the IR that all targets share.

Expressions are pure and total. Whatever can go wrong is an explicit `Check` before the statement that needs
it, so a pass can prove it, move it or report it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, Literal, TypeAlias
from weakref import WeakValueDictionary

from .._spec.diagnostics import Position
from .types import Type

# ---- Expressions


class _Interned(type):
    """Makes one node of all that are equal, so that they compare and hash by identity."""

    _nodes: ClassVar[WeakValueDictionary[object, Any]] = WeakValueDictionary()

    def __call__(cls, *args: Any) -> Any:
        # A NaN is the same constant as a NaN, and -0.0 is not 0.0.
        key = cls, args[1:], repr(args[0]) if type(args[0]) is float else args[0]
        node = _Interned._nodes.get(key)
        if node is None:
            node = _Interned._nodes[key] = super().__call__(*args)
        return node


@dataclass(frozen=True, eq=False)
class Const(metaclass=_Interned):
    value: bool | int | float | str
    type: Type


@dataclass(frozen=True, eq=False)
class Var(metaclass=_Interned):
    name: str
    type: Type


@dataclass(frozen=True, eq=False)
class Field(Var):
    """A tensor's "rank", "shape", "dtype" or "size", or the length of one of its axes.

    A gradient's output also says whether it is "wanted".
    A list of tensors is one flat buffer. It has "starts", "ranks", and MAX_RANK "lengths" for each item.
    """

    tensor: str
    what: str | int

    @staticmethod
    def of(tensor: str, what: str | int) -> Field:
        name = f"{tensor}.shape[{what}]" if isinstance(what, int) else f"{tensor}.{what}"
        return Field(name, _FIELD_TYPES.get(what, Type.SIZE), tensor, what)


_FIELD_TYPES: dict[str | int, Type] = {
    "dtype": Type.TEXT,
    "wanted": Type.BOOL,
    **dict.fromkeys(("shape", "starts", "ranks", "lengths"), Type.SIZES),
}


@dataclass(frozen=True, eq=False)
class Op(metaclass=_Interned):
    """An operation of the table, applied."""

    name: str
    args: tuple[Expr, ...]
    type: Type


@dataclass(frozen=True)
class Buffer:
    """An array in memory, of `dtype`, whose elements are read and written as values of `type`.

    Beside a dtype's name, `dtype` may be "index", for int32 or int64 as the caller likes, or "element", which
    stands for each member of the kernel's family in turn.

    Of one that `is_partial`, only the elements that the kernel uses exist, and not all that its shape spans.
    """

    name: str
    dtype: str
    type: Type
    is_partial: bool = False

    @staticmethod
    def of(name: str, type_: Type) -> Buffer:
        """One that holds values as they are."""
        return Buffer(name, type_.dtype, type_)

    @property
    def is_exact(self) -> bool:
        """Whether an element reads back as it was stored. A kernel rounds its floats only when it ends."""
        return self.dtype == self.type.dtype or (self.dtype == "element" and self.type.is_differentiable)


@dataclass(frozen=True)
class Load:
    """An element of `buffer`, seen as a row-major array of `shape`.

    With a `mask` it is a vector of elements, those of the mask's lanes, and some of its indices are vectors.
    """

    buffer: Buffer
    shape: tuple[Expr, ...]
    indices: tuple[Expr, ...]
    mask: Expr | None = None

    @property
    def type(self) -> Type:
        return self.buffer.type.vector(self.mask.type.lane_bits) if self.mask else self.buffer.type


Expr: TypeAlias = Const | Var | Op | Load

ELEMENT_TYPE = Field("dtype", Type.TEXT, "", "dtype")
LANE = Var("vector.lane", Type.SIZE)


@dataclass(frozen=True)
class Range:
    """`start + k * step` for k below `count`. With a `limit` it is a window: only those in [0, limit)."""

    start: Expr
    count: Expr
    step: Expr
    limit: Expr | None = None


class Fault(Enum):
    VALUE = auto()
    INDEX = auto()
    ZERO_DIVISION = auto()
    OVERFLOW = auto()
    TYPE = auto()


@dataclass(frozen=True)
class Hole:
    """A value in a message, with its Python format specification."""

    value: Expr
    spec: str = ""


Message: TypeAlias = tuple[str | Hole, ...]
Fold: TypeAlias = Literal["add", "mul", "max", "min"]

# ---- Statements


class Stmt:
    """A statement. Its methods declare its effects, so that analyses can read a target's own too."""

    adds = False  # whether it adds to what it writes

    def defines(self) -> tuple[Var | Buffer, ...]:
        """The names that it brings into the rest of its block."""
        return ()

    def binds(self) -> tuple[Var | Buffer, ...]:
        """The names that it brings into the blocks that it holds."""
        return ()

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        """Values that lie in these ranges, wherever the blocks that it holds run."""
        return ()

    def witness(self, outer: Expr) -> Expr:
        """What holds in at least one lane, wherever the blocks that it holds run. `outer` does around it."""
        return outer

    def assigns(self) -> tuple[Var, ...]:
        """The existing variables that it changes."""
        return ()

    def writes(self) -> tuple[Buffer, ...]:
        return ()

    def operands(self) -> tuple[object, ...]:
        """What it evaluates, outside its blocks. To fold into a variable or an element is not to read it."""
        raise NotImplementedError(type(self).__name__)


Block: TypeAlias = tuple[Stmt, ...]


@dataclass(frozen=True)
class Definition(Stmt):
    var: Var
    value: Expr

    def defines(self) -> tuple[Var, ...]:
        return (self.var,)

    def operands(self) -> tuple[object, ...]:
        return (self.value,)


class Let(Definition):
    """Introduces a variable that keeps its value."""


class Declare(Definition):
    """Introduces a variable that `Set` and `Accumulate` may change."""


@dataclass(frozen=True)
class Set(Stmt):
    var: Var
    value: Expr

    def assigns(self) -> tuple[Var, ...]:
        return (self.var,)

    def operands(self) -> tuple[object, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Accumulate(Stmt):
    """Folds `value` into `var`. The first value to win a max or min sets `found` and the `tags`."""

    var: Var
    fold: Fold
    value: Expr
    tags: tuple[Set, ...] = ()
    found: Var | None = None

    def assigns(self) -> tuple[Var, ...]:
        return self.var, *(tag.var for tag in self.tags), *([self.found] if self.found else [])

    def operands(self) -> tuple[object, ...]:
        return self.value, *(tag.value for tag in self.tags)


@dataclass(frozen=True)
class Store(Stmt):
    target: Load
    value: Expr
    adds: bool = False

    def writes(self) -> tuple[Buffer, ...]:
        return (self.target.buffer,)

    def operands(self) -> tuple[object, ...]:
        return self.target.shape, self.target.indices, self.target.mask, self.value


@dataclass(frozen=True)
class Check(Stmt):
    """Fails the call if `when` holds and `condition` does not; of vectors, at the first such lane."""

    condition: Expr
    fault: Fault = Fault.INDEX
    message: Message = ()
    when: Expr = Const(True, Type.BOOL)
    position: Position | None = field(default=None, compare=False)

    def operands(self) -> tuple[object, ...]:
        return self.condition, self.message, self.when


@dataclass(frozen=True)
class Assume(Stmt):
    """States what a pass has made true by construction: that `value` lies in `range`, `when` that holds."""

    value: Expr
    range: Range
    when: Expr = Const(True, Type.BOOL)

    def operands(self) -> tuple[object, ...]:
        return self.value, self.range, self.when


@dataclass(frozen=True)
class If(Stmt):
    """A branch. A `replayed` one repeats work that is checked elsewhere, so its checks don't keep it."""

    condition: Expr
    then: Block
    otherwise: Block = ()
    replayed: bool = False

    def operands(self) -> tuple[object, ...]:
        return (self.condition,)


@dataclass(frozen=True)
class For(Stmt):
    """A loop, which may be `replayed` as an `If` may. `vector` marks one that is to be vectorised."""

    var: Var
    range: Range
    body: Block
    position: Position | None = field(default=None, compare=False)
    replayed: bool = False
    vector: bool = False

    def binds(self) -> tuple[Var, ...]:
        return (self.var,)

    def ranges(self) -> tuple[tuple[Expr, Range], ...]:
        return ((self.var, self.range),)

    def operands(self) -> tuple[object, ...]:
        return (self.range,)


@dataclass(frozen=True)
class While(Stmt):
    """Repeats its body until that has cleared `running`. It may be `replayed` as an `If` may."""

    running: Expr
    body: Block
    replayed: bool = False
    position: Position | None = field(default=None, compare=False)

    def operands(self) -> tuple[object, ...]:
        return (self.running,)


@dataclass(frozen=True)
class Allocate(Stmt):
    """Zeroed scratch memory that lasts to the end of the block."""

    buffer: Buffer
    size: Expr

    def defines(self) -> tuple[Buffer, ...]:
        return (self.buffer,)

    def operands(self) -> tuple[object, ...]:
        return (self.size,)


@dataclass(frozen=True)
class Produce(Stmt):
    """Gives `output` its shape and zeroed memory, which is `buffer` from here on."""

    buffer: Buffer
    output: Buffer
    shape: tuple[Expr, ...]

    def defines(self) -> tuple[Buffer, ...]:
        return (self.buffer,)

    def writes(self) -> tuple[Buffer, ...]:
        return (self.output,)

    def operands(self) -> tuple[object, ...]:
        return (self.shape,)


@dataclass(frozen=True)
class Item(Stmt):
    """Item `index` of the list `owner` is `buffer` from here on. It has no elements if there is no such item.

    `owner` has the dtype LIST, and no elements of its own. `starts` says how its items would lie end to end.
    """

    LIST: ClassVar[str] = "descriptor"

    buffer: Buffer
    owner: Buffer
    starts: Expr
    index: Expr

    @property
    def size(self) -> Field:
        return Field.of(self.buffer.name, "size")

    def defines(self) -> tuple[Var | Buffer, ...]:
        return self.buffer, self.size

    def operands(self) -> tuple[object, ...]:
        return self.owner, self.starts, self.index


@dataclass(frozen=True)
class Append(Stmt):
    """In shape code, gives the list `output` one more item. Its shape is a tuple, or one list of sizes."""

    output: str
    shape: tuple[Expr, ...]

    def operands(self) -> tuple[object, ...]:
        return (self.shape,)


@dataclass(frozen=True)
class Sort(Stmt):
    """Puts in `order` the places of `count` keys: ascending, stable, NaN last. It needs room for twice that.

    Both are scratch arrays of the same block, and nothing changes either of them afterwards.
    """

    order: Buffer
    keys: Buffer
    count: Expr

    def writes(self) -> tuple[Buffer, ...]:
        return (self.order,)

    def operands(self) -> tuple[object, ...]:
        return self.keys, self.count


@dataclass(frozen=True)
class Fill(Stmt):
    """Zeroes `count` elements from `first` on: whole trailing axes, at which `first` has the index 0."""

    first: Load
    count: Expr

    def writes(self) -> tuple[Buffer, ...]:
        return (self.first.buffer,)

    def operands(self) -> tuple[object, ...]:
        return self.first.shape, self.first.indices, self.count


@dataclass(frozen=True)
class Journal(Stmt):
    """Notes `target`'s value at place `top` of the call's journal, and moves `top` on."""

    target: Load
    top: Var

    def assigns(self) -> tuple[Var, ...]:
        return (self.top,)

    def operands(self) -> tuple[object, ...]:
        return self.target.shape, self.target.indices, self.top


@dataclass(frozen=True)
class Rewind(Stmt):
    """Puts back what the journal noted from place `to` up to `top`."""

    top: Var
    to: Expr

    def assigns(self) -> tuple[Var, ...]:
        return (self.top,)

    def operands(self) -> tuple[object, ...]:
        return self.top, self.to


@dataclass(frozen=True)
class Function:
    """A kernel's statements, and the conditions that hold whenever it is called."""

    body: Block
    given: tuple[Expr, ...] = ()


class UnknownNode(TypeError):
    """A pass has met a statement that it has no rule for."""

    def __init__(self, node: object) -> None:
        super().__init__(f"this pass does not know the statement {type(node).__name__}")
