"""What a pack says, as frozen data. Nothing here knows C or Python wrappers."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .api.model import Api
from .diagnostics import Position

Value: TypeAlias = "bool | int | float | str | tuple[Value, ...] | None"

PYTHON_FILE = "functions.py"
DTYPE_OF = ".dtype()"

INTEGER_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64")
HALF_DTYPES = ("float16", "bfloat16")
FLOAT_DTYPES = (*HALF_DTYPES, "float32", "float64")
COMPLEX_DTYPES = ("complex64", "complex128")
DTYPES = INTEGER_DTYPES + FLOAT_DTYPES + COMPLEX_DTYPES
DEFAULT_DTYPES = COMPUTE_DTYPES = ("float32", "float64")
STRING_TYPES = ("str", "Place", "DataLayout", "Backend")


@dataclass(frozen=True)
class Name:
    """A word of the spec, and where it stands."""

    text: str
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Type:
    """`int[]` is Type("int", is_list=True); `Scalar(int)` is Type("Scalar", inner="int").

    An output such as `Tensor(out@StringTensor)` has what follows the `@` as `inner`.
    """

    name: str
    is_list: bool = False
    inner: str | None = None

    def __str__(self) -> str:
        return self.name + (f"({self.inner})" if self.inner else "") + ("[]" if self.is_list else "")

    @property
    def is_tensor(self) -> bool:
        return self.name == "Tensor"

    @property
    def is_sequence(self) -> bool:
        return self.is_list or self.name == "IntArray"

    @property
    def item(self) -> str:
        """The plain type of the value, or of each item of a sequence."""
        if self.name == "IntArray":
            return "int64_t"
        if self.name == "Scalar":
            return self.inner or "double"
        return self.name


@dataclass(frozen=True)
class Default:
    """A C++ constant and its value. A DataType's value is its NumPy name, or None if undefined.

    `unread` holds the text of a constant that has no value; a pack that builds has none.
    """

    value: Value
    text: str = field(compare=False)
    position: Position = field(compare=False)
    unread: str | None = None


@dataclass(frozen=True)
class Argument:
    name: str
    type: Type
    default: Default | None
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Output:
    """A lone `Tensor` with no name is called `out`."""

    name: str
    type: Type
    size: str | None
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Forward:
    """A backward entry's `forward` line. Its names stand for the operator's, by position."""

    name: Name
    args: tuple[Argument, ...]
    outputs: tuple[Output, ...]


@dataclass(frozen=True)
class Body:
    """Parsed Python. Each node's `lineno` and `col_offset` are its place in `file`, in characters."""

    tree: ast.Module = field(compare=False)
    text: str
    file: str = field(compare=False)

    def position(self, node: ast.AST) -> Position:
        return Position(self.file, getattr(node, "lineno", 1), getattr(node, "col_offset", 0) + 1)


@dataclass(frozen=True)
class Function:
    """A `func` entry, or a `def` of functions.py: a body that other bodies call, or that `func :` names."""

    name: str
    args: tuple[str, ...]
    body: Body
    doc: str
    position: Position = field(compare=False)
    #: Constants, for the last of `args`.
    defaults: tuple[ast.expr, ...] = field(default=(), compare=False)

    @property
    def is_def(self) -> bool:
        return self.position.file == PYTHON_FILE


@dataclass(frozen=True)
class InferMeta:
    """`body` is always set for a pack that builds: `func` and `param` are spliced into it."""

    body: Body | None
    func: Name | None
    param: tuple[Name, ...] | None
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Specialization:
    """Attribute values that get a compiled variant, for `dtypes` or, if that is empty, for all."""

    values: tuple[tuple[str, Value], ...]
    dtypes: tuple[str, ...]
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Kernel:
    """One of `body` (given, or spliced from `func`), `python`, or `source` with its C `symbol`."""

    body: Body | None
    python: Body | None
    source: Name | None
    symbol: Name | None
    func: Name | None
    param: tuple[Name, ...] | None
    data_type: Name | None
    dtypes: tuple[str, ...]
    index: tuple[Name, ...]
    specialize: tuple[Specialization, ...]
    #: Tensors, each with the variable of `infer_meta.body` that labels its axes.
    independent: tuple[tuple[Name, Name], ...]
    position: Position = field(compare=False)
    #: Inputs that are not of the element type, each with its dtypes or with the input that it is tied to.
    types: tuple[tuple[Name, tuple[str, ...] | Name], ...] = ()
    compute: str | None = None


@dataclass(frozen=True)
class Invoke:
    """A call of another operator. An argument is one of the entry's own, `x.dtype()`, or a constant."""

    operator: Name
    args: tuple[Name | Default, ...]


@dataclass(frozen=True)
class TensorExample:
    """A shape to fill with seeded random values, or the values themselves."""

    shape: tuple[int, ...]
    value: Value = None


@dataclass(frozen=True)
class Example:
    arguments: tuple[tuple[str, TensorExample | tuple[TensorExample, ...] | Value], ...]
    position: Position = field(compare=False)


@dataclass(frozen=True)
class Mention:
    """A name under a key such as `inplace`, and what it must be the name of."""

    key: str
    name: Name
    role: Literal["input", "output", "input or output", "argument", "argument or output"]


@dataclass(frozen=True)
class Operator:
    """An entry of ops.yaml or, with `forward` set, of backward.yaml."""

    name: str
    args: tuple[Argument, ...]
    outputs: tuple[Output, ...]
    position: Position = field(compare=False)
    doc: str = ""
    infer_meta: InferMeta | None = None
    kernel: Kernel | None = None
    invoke: Invoke | None = None
    backward: Name | None = None
    further_backward: tuple[Name, ...] = ()  # Paddle's dialect allows several
    forward: Forward | None = None
    optional: tuple[Name, ...] = ()
    intermediate: tuple[Name, ...] = ()
    no_need_buffer: tuple[Name, ...] = ()
    #: Inputs, each with the output that is written into it.
    inplace: tuple[tuple[Name, Name], ...] = ()
    examples: tuple[Example, ...] = ()
    mentions: tuple[Mention, ...] = ()
    #: Whether the compiler made it up for the runtime alone, so that it has no function in Python or in C.
    is_private: bool = False
    #: Whether it is the private entry that gives the tangents of its forward's outputs.
    is_tangent: bool = False
    # Where each key that was written stands, as "inplace" or "kernel.body".
    keys: Mapping[str, Position] = field(default_factory=dict, compare=False)

    @property
    def inputs(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if arg.type.is_tensor)

    @property
    def attributes(self) -> tuple[Argument, ...]:
        return tuple(arg for arg in self.args if not arg.type.is_tensor)

    @property
    def tensor_names(self) -> tuple[str, ...]:
        return *(arg.name for arg in self.inputs), *(output.name for output in self.outputs)

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the arguments, then of the outputs."""
        return *(arg.name for arg in self.args), *(output.name for output in self.outputs)

    @property
    def is_made_up(self) -> bool:
        """Whether the compiler made it, for a `backward : auto`."""
        return not self.keys

    @property
    def in_place_name(self) -> str | None:
        """That of the form which writes into its inputs: the operator's own, or its twin's."""
        return self.name.removesuffix("_") + "_" if self.inplace and not self.forward else None

    def is_optional(self, name: str) -> bool:
        """The gradient of an optional input is optional too, without being listed."""
        is_gradient = self.forward is not None and any(output.name == name for output in self.outputs)
        names = (name, name.removesuffix("_grad")) if is_gradient else (name,)
        return any(listed.text in names for listed in self.optional)

    def is_result(self, passed: Name | Default) -> bool:
        """Whether an argument of `invoke` is one of the entry's outputs, for a C++ function to fill."""
        return isinstance(passed, Name) and passed.text in set(self.names) - {arg.name for arg in self.args}

    def gives(self, part: Literal["infer_meta", "kernel"]) -> bool:
        """Whether the entry itself writes that part out, even with mistakes, in place of naming a `func`."""
        return any(f"{part}.{key}" in self.keys for key in ("body", "python", "source"))


@dataclass(frozen=True)
class Action:
    """One step of a checkpoint, such as `add_attr : ceil_mode`."""

    kind: str
    name: Name
    comment: str = ""
    default: Default | None = None
    new_name: Name | None = None

    @property
    def verb(self) -> str:
        """One of add, delete, modify, rename and fix."""
        return self.kind.partition("_")[0]

    @property
    def subject(self) -> str:
        """One of attr, input, output and bug."""
        return self.kind.partition("_")[2]


@dataclass(frozen=True)
class Checkpoint:
    text: str
    actions: tuple[Action, ...]
    position: Position = field(compare=False)


@dataclass(frozen=True)
class History:
    """An operator's version is the number of its checkpoints."""

    operator: Name
    checkpoints: tuple[Checkpoint, ...]


@dataclass(frozen=True)
class Pack:
    """Everything in a pack's YAML files, by name and in the order written."""

    operators: Mapping[str, Operator]
    backward: Mapping[str, Operator]
    functions: Mapping[str, Function]
    histories: Mapping[str, History]
    # Entries and files with mistakes that kept them out. A pack that builds has neither.
    unreadable: frozenset[str] = frozenset()
    unreadable_files: frozenset[str] = frozenset()
    api: Api = field(default_factory=Api)
    # The entries of the folder's other families, with None for a name that has several signatures there.
    elsewhere: Mapping[str, Operator | None] = field(default_factory=dict)

    def find(self, name: str) -> Operator | None:
        """The entry that a name refers to: the pack's own, or else another family's."""
        own = self.operators.get(name) or self.backward.get(name)
        return own or (None if self.may_hold(name) else self.elsewhere.get(name))

    def lacks(self, name: str) -> bool:
        """Whether a name certainly refers to no entry."""
        return not (self.find(name) or name in self.elsewhere or self.may_hold(name))

    def may_hold(self, name: str) -> bool:
        """Whether a name that is not found could be in what was unreadable, so that it is no new mistake."""
        return name in self.unreadable or bool(self.unreadable_files - {"op_version.yaml"})

    @property
    def entries(self) -> dict[str, Operator]:
        return {**self.operators, **self.backward}
