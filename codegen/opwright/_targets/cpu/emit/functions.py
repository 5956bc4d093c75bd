"""The C functions of one variant: its own, and a closure for each part that threads or the library call back.

Only a function with vector loops is compiled for every instruction set.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...._ir import walk
from ...._ir.nodes import Block, Buffer, Var, While
from ..nodes import Parallel, Poll, Slide, VectorLoop
from .expressions import Expressions, c_type
from .lines import Lines
from .statements import Statements

# The C expression from which a function takes each of these.
Sources = Mapping[Var | Buffer, str]


@dataclass(frozen=True)
class Piece:
    """Text for the units with an instruction set (True), the unit without (False), or all (None)."""

    text: str
    vectors: bool | None


def has_own_vectors(block: Block) -> bool:
    own = (stmt for stmt in block if not isinstance(stmt, Parallel | Slide))
    return any(isinstance(stmt, VectorLoop) or any(map(has_own_vectors, walk.blocks(stmt))) for stmt in own)


class Functions(Statements):
    """Their names start with `name`. They may change the buffers that are `written`."""

    def __init__(self, c: Expressions, name: str, written: set[Buffer]) -> None:
        super().__init__(c, Lines())
        self.name, self.written = name, written
        self.pieces: list[Piece] = []
        self._in_vectors = False
        self._closures = 0

    @contextmanager
    def function(
        self, result: str, name: str, parameters: str, vectors: bool = False, remark: str = ""
    ) -> Iterator[str]:
        """Collects a function's lines, and gives the expression by which its caller names it."""
        is_chosen = vectors and not self._in_vectors
        outer = self.out, self._in_vectors
        self.out, self._in_vectors = Lines(), self._in_vectors or vectors
        self.out.add(*[f"/* {remark} */"] * bool(remark))
        head = f"{result} OW_FOR_ISA({name})" if is_chosen else f"static {result} {name}"
        with self.out.block(f"{head}({parameters})"):
            yield f"OW_BEST({name})" if is_chosen else name
        if is_chosen:
            self.pieces.append(Piece(f"OW_DECLARE_EVERY_ISA({result}, {name}, {parameters});", None))
        self.pieces.append(Piece(self.out.text(), self._in_vectors))
        self.out, self._in_vectors = outer

    def _declaration(self, item: Var | Buffer, qualifier: str = "") -> str:
        name = self.c.scope.of(item)
        if isinstance(item, Var) or item.dtype == "index":
            return f"{qualifier}{c_type(item.type) if isinstance(item, Var) else 'ow_index'} {name}"
        return f"{'' if item in self.written else 'const '}ow_{self.c.dtype(item)} *{qualifier}{name}"

    def take(self, sources: Sources, user: object) -> None:
        """Declares those of the variables and buffers that `user` uses."""
        used = {*walk.variables(user), *walk.find(user, Buffer)}
        for item, source in sources.items():
            if item in used:
                self.out.add(f"{self._declaration(item, 'const ')} OW_UNUSED = {source};")

    def capture(self, items: Sequence[Var | Buffer]) -> tuple[str, Sources]:
        """Declares `ow_closure`, which carries the items to a callback. Gives its type and its fields."""
        self._closures += 1
        closure, scope = f"{self.name}_{self._closures}", self.c.scope
        fields = Lines()
        with fields.block("typedef struct", f"}} {closure};"):
            fields.add("ow_context *ow_call_;", *(f"{self._declaration(item)};" for item in items))
        self.pieces.append(Piece(fields.text(), None))
        self.out.add(f"const {closure} ow_closure = {{{', '.join(['ow_call_', *map(scope.of, items)])}}};")
        return closure, {item: f"ow_closure->{scope.of(item)}" for item in items}

    def open_closure(self, closure: str) -> None:
        self.out.add(f"const {closure} *const ow_closure = ow_captured;")
        self.out.add("ow_context *const ow_call_ OW_UNUSED = ow_closure->ow_call_;")

    def callback(self, closure: str, role: str, parameters: str, sources: Sources, body: Block) -> str:
        """A function that runs `body` and returns an ow_code."""
        parameters = f"const void *ow_captured, {parameters}"
        with self.function("int", f"{closure}_{role}", parameters, has_own_vectors(body)) as name:
            self.open_closure(closure)
            self.take(sources, body)
            self.prepare(body)
            self.block(body)
            self.out.add("return OW_OK;")
        return name

    def outline(self, body: Block) -> None:
        """Calls a function that runs `body`. It goes on counting towards the caller's next poll."""
        self._closures += 1
        items, polls = walk.free(body), walk.contains(body, Poll, While)
        parameters = [
            "ow_context *ow_call_",
            *["uint64_t *ow_patience_left"] * polls,
            *map(self._declaration, items),
        ]
        declared = ", ".join(f"{parameter} OW_UNUSED" for parameter in parameters)
        with self.function(
            "__attribute__((noinline)) int", f"{self.name}_{self._closures}", declared
        ) as name:
            self.out.add(*["uint64_t ow_patience = *ow_patience_left;"] * polls)
            self.block(body)
            self.out.add(*["*ow_patience_left = ow_patience;"] * polls, "return OW_OK;")
        arguments = ["ow_call_", *["&ow_patience"] * polls, *map(self.c.scope.of, items)]
        self.out.add(f"OW_TRY({name}({', '.join(arguments)}));")
