"""A compiled pack: its entries, their cases and their kernels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .._spec.diagnostics import Position
from .._spec.model import STRING_TYPES, Argument, Pack
from .nodes import Block, Buffer, Const, Expr, Var
from .types import Family, Type

MAX_RANK = 8
LATE = Const(-1, Type.SIZE)


def attribute(arg: Argument) -> Var:
    """The variable that holds an attribute."""
    types = {
        "bool": Type.BOOL,
        "float": Type.DOUBLE,
        "double": Type.DOUBLE,
        **dict.fromkeys(("DataType", *STRING_TYPES), Type.TEXT),
    }
    type_ = types.get(arg.type.item, Type.SIZE)
    if arg.type.is_sequence:
        type_ = Type.DOUBLES if type_ is Type.DOUBLE else Type.SIZES
    return Var(arg.name, type_)


# In the order in which `opwright explain` lists them.
Topic: TypeAlias = Literal[
    "keeps",
    "separated",
    "not separated",
    "not copied",
    "merged",
    "vectorised",
    "not vectorised",
    "reordered",
    "unrolled",
    "tiled",
    "transposed",
    "reused",
    "threaded",
    "not threaded",
    "gathered",
    "reduced",
    "grid",
    "team",
    "atomic",
    "serial",
    "waits",
    "checked",
]


@dataclass(frozen=True)
class Note:
    """Something that a pass did or could not do, for `opwright explain`."""

    topic: Topic
    text: str
    position: Position | None = None


@dataclass(frozen=True)
class Variant:
    """The loops that run when `conditions` hold, and those of no earlier variant do.

    `aliases` are the names by which the YAML knows its variables.
    """

    conditions: tuple[Expr, ...]
    body: Block
    aliases: Mapping[Var, str] = field(default_factory=dict, compare=False)
    notes: tuple[Note, ...] = field(default=(), compare=False)


@dataclass(frozen=True)
class Kernel:
    """`parameters` are all that the variants need from the shape code, in order."""

    parameters: tuple[Var | Buffer, ...]
    variants: Mapping[Family, tuple[Variant, ...]]
    aliases: Mapping[Var, str]


@dataclass(frozen=True)
class OutputMeta:
    """`shape` is None for an optional output that is absent, and may be one list of sizes.

    A length that the kernel sets is LATE. A list has for its shape the "lengths" of a list.
    """

    name: str
    shape: tuple[Expr, ...] | Var | None
    dtype: Expr


@dataclass(frozen=True)
class Written:
    """A case's variants before they were scheduled, and as much of its shape code as they need."""

    shapes: Block
    variants: Mapping[Family, tuple[Variant, ...]]


@dataclass(frozen=True)
class Case:
    """One combination of ranks and optional inputs: its shape code, and the kernel that it calls."""

    conditions: tuple[Expr, ...]
    shapes: Block
    outputs: tuple[OutputMeta, ...]
    aliases: Mapping[Var, str]
    kernel: int | None
    arguments: tuple[Var | Buffer, ...]
    written: Written


@dataclass(frozen=True)
class Program:
    """`unread` inputs give only their shape, and `strided` ones need not be dense.

    A program that `revisits` an output reads or adds to it.
    """

    cases: tuple[Case, ...]
    kernels: tuple[Kernel, ...]
    unread: tuple[str, ...]
    revisits: bool
    wants_outputs: bool = False
    strided: tuple[str, ...] = ()


@dataclass(frozen=True)
class Interface:
    """What an entry accepts. An input that is not `element`, `index` or in `types` is checked by the kernel.

    `types` gives an input its dtypes, or the input whose dtype it shares. `chooser` is the attribute that
    names the element type.

    The fields from `ranks` on are found by compiling it: `element_outputs` always have the element type, and
    `float_outputs` may hold floats.
    """

    dtypes: tuple[str, ...]
    element: tuple[str, ...]
    index: tuple[str, ...]
    derived: bool
    native: bool
    types: Mapping[str, tuple[str, ...] | str] = field(default_factory=dict)
    chooser: str | None = None
    ranks: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    element_outputs: tuple[str, ...] = ()
    float_outputs: tuple[str, ...] = ()
    unread: tuple[str, ...] = ()
    #: The inputs that are read where they lie, whatever their strides.
    strided: tuple[str, ...] = ()
    #: Whether it is a made-up gradient that would have less to do if it were given the forward's outputs.
    wants_outputs: bool = False

    @property
    def own_dtypes(self) -> dict[str, tuple[str, ...]]:
        """The dtypes that each input of `types` can have."""
        found = {name: self.types.get(x, x) if isinstance(x, str) else x for name, x in self.types.items()}
        return {name: ("int32", "int64") if isinstance(x, str) else x for name, x in found.items()}

    #: The outputs with a length that depends on data.
    produced: tuple[str, ...] = ()


@dataclass(frozen=True)
class CompiledPack:
    """`pack` has a backward entry in place of each `backward : auto`."""

    pack: Pack
    interfaces: Mapping[str, Interface]
    programs: Mapping[str, Program]
