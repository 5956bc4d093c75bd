"""A kernel as C: for each element type its variants, and the function that picks one."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from itertools import groupby, takewhile

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import (
    Block,
    Buffer,
    Check,
    Const,
    Expr,
    Fill,
    Item,
    Let,
    Load,
    Op,
    Produce,
    Stmt,
    Var,
)
from ...._ir.printer import show
from ...._ir.program import Kernel, Variant
from ...._ir.types import Family, Type
from ...._transforms.dead_code import without_dead_code
from ..nodes import Outlined, Parallel, Slide, Strips, Sum
from .expressions import Expressions, c_type
from .functions import Functions, Piece, Sources, has_own_vectors
from .names import Scope, comment, dtype_code, dtype_token, string
from .slides import write_slide
from .strips import declare_rooms, write_strips


class KernelWriter:
    """`name_DTYPE` is the function that picks a variant, and `name_frame` the type of its argument.

    `checks` are the functions that check sizes ahead of a variant, which all the element types share.
    """

    def __init__(self, name: str, kernel: Kernel) -> None:
        self.name, self.kernel = name, kernel
        self.scope = Scope(kernel.aliases)
        self.fields = [
            ("const ow_descriptor *" if isinstance(item, Buffer) else f"{c_type(item.type)} ")
            + self.scope.of(item)
            for item in kernel.parameters
        ]
        self.checks: list[str] = []
        self._check_names: dict[Block, str] = {}
        self._parts: dict[int, tuple[Block, Block]] = {}
        self._parameters = f"const {name}_frame *ow_frame OW_UNUSED, ow_context *ow_call_ OW_UNUSED"

    def pieces(self, dtype: str) -> list[Piece]:
        name, variants = f"{self.name}_{dtype_token(dtype)}", self.kernel.variants[Family.of(dtype)]
        tests = (_for_element(a.both(*variant.conditions), dtype) for variant in variants)
        chosen = [(test, variant) for test, variant in zip(tests, variants, strict=True) if test != a.FALSE]
        pieces: list[Piece] = []
        choice = Functions(Expressions(self.scope, dtype), name, set())
        with choice.function("int", name, self._parameters):
            choice.take(self._from_frame(self.kernel.parameters), [test for test, _ in chosen[:-1]])
            for number, (test, variant) in enumerate(chosen, 1):
                if id(variant) not in self._parts:
                    self._parts[id(variant)] = _opening_checks(variant.body)
                checks, body = self._parts[id(variant)]
                with choice.out.block(f"if ({choice.c(test)})") if number < len(chosen) else nullcontext():
                    if checks:
                        choice.out.add(f"OW_TRY({self._checks(variant, checks)}(ow_frame, ow_call_));")
                    function = self._variant(f"{name}_v{number}", variant, body, dtype, pieces)
                    choice.out.add(f"return {function}(ow_frame, ow_call_);")
        runs = groupby((*pieces, *choice.pieces), key=lambda piece: piece.vectors)
        return [Piece("\n\n".join(piece.text for piece in run), vectors) for vectors, run in runs]

    def writer(self, c: Expressions, name: str, written: set[Buffer]) -> VariantWriter:
        return VariantWriter(c, name, written)

    def _from_frame(self, items: Iterable[Var | Buffer]) -> Sources:
        def source(item: Var | Buffer) -> str:
            field = f"ow_frame->{self.scope.of(item)}"
            if isinstance(item, Var) or item.dtype == Item.LIST:
                return field
            return f"ow_index_of({field})" if item.dtype == "index" else f"{field}->data"

        return {item: source(item) for item in items}

    def _checks(self, variant: Variant, checks: Block) -> str:
        if checks not in self._check_names:
            name = self._check_names[checks] = f"{self.name}_checks{len(self.checks) + 1}"
            f = Functions(Expressions(Scope({**self.kernel.aliases, **variant.aliases})), name, set())
            with f.function("__attribute__((noinline)) int", name, self._parameters):
                f.take(self._from_frame(walk.free(checks)), checks)
                f.block(checks)
                f.out.add("return OW_OK;")
            self.checks.append(f.pieces[0].text)
        return self._check_names[checks]

    def _variant(self, name: str, variant: Variant, body: Block, dtype: str, pieces: list[Piece]) -> str:
        scope = Scope({**self.kernel.aliases, **variant.aliases})
        f = self.writer(Expressions(scope, dtype), name, walk.written(body))
        remark = (
            variant.conditions and f"Where {comment(show(a.both(*variant.conditions), self.kernel.aliases))}."
        )
        with f.function("int", name, self._parameters, has_own_vectors(body), remark or "") as function:
            f.take(self._from_frame(walk.free(body)), body)
            f.prepare(body)
            f.block(body)
            f.out.add("return OW_OK;")
        pieces += f.pieces
        return function


def _for_element(condition: Expr, dtype: str) -> Expr:
    def decided(expr: Expr) -> Expr | None:
        return (
            a.apply("eq", *expr.args, a.text(dtype))
            if isinstance(expr, Op) and expr.name == "compiled_for"
            else None
        )

    return walk.rewrite(condition, decided)


def _opening_checks(body: Block) -> tuple[Block, Block]:
    """The first checks that are the same for every element type, with their operands; and the rest."""

    def is_plain(stmt: Stmt) -> bool:
        types = {node.type for node in walk.nodes(stmt) if isinstance(node, Const | Var | Op)}
        is_typed = walk.contains(stmt, Load) or Type.INT64 in types
        return isinstance(stmt, Fill) or (isinstance(stmt, Let | Check) and not is_typed)

    opening = tuple(takewhile(is_plain, body))
    checks, rest = tuple(stmt for stmt in opening if not isinstance(stmt, Fill)), body[len(opening) :]
    kept = tuple(stmt for stmt in opening if not isinstance(stmt, Check))
    return without_dead_code(checks, ()), (*without_dead_code(kept, walk.variables(rest)), *rest)


class VariantWriter(Functions):
    def prepare(self, body: object) -> None:
        super().prepare(body)
        declare_rooms(self, body)

    def statement(self, stmt: Stmt) -> None:
        if isinstance(stmt, Produce):
            c, lengths = self.c, [str(len(stmt.shape)), *map(self.c, stmt.shape)]
            given = (
                f"ow_{c.dtype(stmt.buffer)}",
                c.scope.of(stmt.buffer),
                string(stmt.output.name),
                f"ow_frame->{c.scope.of(stmt.output)}",
            )
            return self.out.add(f"OW_PRODUCE({', '.join((*given, *lengths))});")
        if isinstance(stmt, Item):
            c, (_, size) = self.c, a.extent_of_item(stmt.starts, stmt.index)
            data = f"ow_item_data({c.scope.of(stmt.owner)}, {c(stmt.starts)}, {c(stmt.index)})"
            return self.take({stmt.buffer: data, stmt.size: c(size)}, stmt.defines())
        if isinstance(stmt, Outlined):
            return self.outline(stmt.then)
        if isinstance(stmt, Strips):
            return write_strips(self, stmt)
        if not isinstance(stmt, Parallel | Slide):
            return super().statement(stmt)
        with self.out.block(""):
            return self._parallel(stmt) if isinstance(stmt, Parallel) else write_slide(self, stmt)

    def _parallel(self, stmt: Parallel) -> None:
        c, out, rank = self.c, self.out, len(stmt.tiles)
        box: dict[Var | Buffer, str] = {}
        for place, tile in enumerate(stmt.tiles):
            box |= {tile.first: f"ow_box_[{place}].first", tile.count: f"ow_box_[{place}].count"}
        closure, captured = self.capture([item for item in walk.free(stmt.body) if item not in box])
        for place, each in enumerate(stmt.sums, rank):
            box[each.buffer] = f"OW_COPY_OF({captured[each.buffer]}, ow_box_[{place}])"
        task = self.callback(closure, "task", "const ow_span *ow_box_", {**captured, **box}, stmt.body)
        loops = ", ".join(f"{{{c(tile.extent)}, {tile.grain}}}" for tile in stmt.tiles)
        out.add(f"const ow_loop ow_loops[] = {{{loops}}};")
        job = f"{task}, &ow_closure, {rank}, ow_loops, {c(stmt.work)}"
        if not stmt.sums:
            return out.add(f"OW_TRY(ow_parallel({job}));")
        out.add(f"const ow_sum ow_sums[] = {{{', '.join(map(self._sum, stmt.sums))}}};")
        out.add(f"OW_TRY(ow_parallel_sums(ow_call_, {job}, {c(stmt.blocks)}, {len(stmt.sums)}, ow_sums));")

    def _sum(self, each: Sum) -> str:
        c, tiles = self.c, sum(1 << place for place in each.tiles)
        dtype = c.element if each.buffer.dtype == "element" else each.buffer.dtype
        return f"{{{c.scope.of(each.buffer)}, {c(each.count)}, {dtype_code(dtype)}, {tiles}}}"
