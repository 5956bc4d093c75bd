"""A kernel's variants as C functions, with a function of its own for each part that threads or boxes call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..._compiler.ir import algebra as a
from ..._compiler.ir import walk
from ..._compiler.ir.nodes import Block, Buffer, For, Journal, Parallel, Rewind, Slide, Stmt, Var
from ..._compiler.ir.show import show
from ..._compiler.program import Family, Kernel, Variant
from .names import Scope, comment
from .scalars import TYPES, Scalars, element_type
from .statements import Lines, Statements
from .vector_loops import VectorLoop


@dataclass(frozen=True)
class Slider:
    """One instance of the runtime's window code, before its lane type is chosen."""

    fold: str
    positions: bool
    spreads: bool

    @staticmethod
    def of(slide: Slide) -> Slider:
        return Slider(slide.fold, slide.positions is not None, slide.spreads)

    def name(self, package: str) -> str:
        return f"ow_{package}_" + ("spread" if self.spreads else f"slide_{'arg' * self.positions}{self.fold}")


def frame_fields(kernel: Kernel) -> list[tuple[str, str]]:
    """The C type and the name of each of the kernel's parameters."""
    scope = Scope(kernel.aliases)
    return [
        ("const ow_tensor *" if isinstance(item, Buffer) else f"{TYPES[item.kind]} ", scope.of(item))
        for item in kernel.parameters
    ]


def write_kernel(package: str, name: str, kernel: Kernel, family: Family) -> str:
    """`name` is that of the function that picks a variant, and `name_frame` that of its argument's type."""
    parts: list[str] = []
    choice = Lines()
    c = Scalars(parameter_scope(kernel))
    with choice.block(
        f"int OW_FOR_ISA(OW_FOR_ELEMENT({name}))(const {name}_frame *ow_frame, ow_call *ow_call_)"
    ):
        variants = kernel.variants[family]
        for var in dict.fromkeys(walk.find([variant.conditions for variant in variants[:-1]], Var)):
            choice.add(f"const {TYPES[var.kind]} {c(var)} = ow_frame->{c(var)};")
        for number, variant in enumerate(variants, 1):
            writer = _VariantWriter(package, f"{name}_v{number}", kernel, variant)
            parts += writer.functions(f"{name}_frame")
            guard = f"if ({c(a.both(*variant.conditions))}) " if number < len(variants) else ""
            choice.add(f"{guard}return OW_FOR_ELEMENT({writer.name})(ow_frame, ow_call_);")
    return "\n\n".join([*parts, choice.text()])


def parameter_scope(kernel: Kernel) -> Scope:
    scope = Scope(kernel.aliases)
    for item in kernel.parameters:
        scope.of(item)
    return scope


class _VariantWriter(Statements):
    def __init__(self, package: str, name: str, kernel: Kernel, variant: Variant) -> None:
        super().__init__(parameter_scope(kernel), Lines())
        self.package, self.name, self.kernel, self.variant = package, name, kernel, variant
        self.written = walk.written(variant.body)
        self.parts: list[str] = []
        self.count = 0

    def functions(self, frame: str) -> list[str]:
        body = self.variant.body
        if self.variant.conditions:
            self.out.add(
                f"/* Where {comment(show(a.both(*self.variant.conditions), self.kernel.aliases))}. */"
            )
        arguments = f"const {frame} *ow_frame OW_UNUSED, ow_call *ow_call_ OW_UNUSED"
        with self.out.block(f"static int OW_FOR_ELEMENT({self.name})({arguments})"):
            for item in walk.free(body):
                source = f"ow_frame->{self.scope.of(item)}"
                if isinstance(item, Buffer):
                    source = f"ow_index_of({source})" if item.storage == "index" else f"{source}->data"
                self._take(item, source)
            if walk.contains(body, Journal, Rewind):
                self.out.add("ow_journal ow_journal_ __attribute__((cleanup(ow_release))) = {NULL, 0};")
            self.block(body)
            self.out.add("return OW_OK;")
        return [*self.parts, self.out.text()]

    def _declaration(self, item: Var | Buffer, qualifier: str = "") -> str:
        if isinstance(item, Var) or item.storage == "index":
            return f"{TYPES[item.kind] if isinstance(item, Var) else 'ow_index'} {self.scope.of(item)}"
        return f"{'' if item in self.written else 'const '}{element_type(item)} *{qualifier}{self.scope.of(item)}"

    def _take(self, item: Var | Buffer, source: str) -> None:
        pointer = isinstance(item, Buffer) and item.storage != "index"
        self.out.add(
            f"{'' if pointer else 'const '}{self._declaration(item, 'const ')} OW_UNUSED = {source};"
        )

    def statement(self, stmt: Stmt) -> None:
        match stmt:
            case For(vector=True):
                VectorLoop(self.scope, self.out, stmt).write()
            case Parallel():
                with self.out.block(""):
                    self._parallel(stmt)
            case Slide():
                with self.out.block(""):
                    self._slide(stmt)
            case _:
                super().statement(stmt)

    def _capture(self, items: Sequence[Var | Buffer]) -> str:
        """Declares `ow_shared`, which holds the items for the functions of a new part, and gives that part's name."""
        self.count += 1
        part = f"{self.name}_{self.count}"
        fields = " ".join(f"{self._declaration(item)};" for item in items)
        self.parts.append(
            f"typedef struct {{ ow_call *ow_call_; {fields} }} OW_FOR_ELEMENT({part});".replace("  ", " ")
        )
        values = ", ".join(["ow_call_", *map(self.scope.of, items)])
        self.out.add(f"const OW_FOR_ELEMENT({part}) ow_shared = {{{values}}};")
        return part

    def _outlined(
        self, part: str, signature: str, items: Sequence[Var | Buffer], write: Callable[[], None]
    ) -> None:
        outer, self.out = self.out, Lines()
        with self.out.block(f"static {signature}"):
            self.out.add(f"const OW_FOR_ELEMENT({part}) *const ow_shared = ow_context;")
            self.out.add("ow_call *const ow_call_ OW_UNUSED = ow_shared->ow_call_;")
            for item in items:
                self._take(item, f"ow_shared->{self.scope.of(item)}")
            write()
        self.parts.append(self.out.text())
        self.out = outer

    def _run(self, given: dict[Var | Buffer, str], body: Block) -> None:
        used = set(walk.free(body))
        for item, source in given.items():
            if item in used:
                self._take(item, source)
        self.block(body)
        self.out.add("return OW_OK;")

    def _parallel(self, stmt: Parallel) -> None:
        given: dict[Var | Buffer, str] = {}
        for place, share in enumerate(stmt.shares):
            given |= {share.first: f"ow_box_[{place}].first", share.count: f"ow_box_[{place}].count"}
        items = [item for item in walk.free(stmt.body) if item not in given]
        part = self._capture(items)
        task = f"OW_FOR_ELEMENT({part}_task)"
        self._outlined(
            part,
            f"int {task}(const void *ow_context, const ow_span *ow_box_)",
            items,
            lambda: self._run(given, stmt.body),
        )
        shares = ", ".join(f"{{{self.c(share.extent)}, {share.grain}}}" for share in stmt.shares)
        self.out.add(f"const ow_share ow_shares[] = {{{shares}}};")
        self.out.add(
            f"OW_TRY(ow_parallel({task}, &ow_shared, {len(stmt.shares)}, ow_shares, {self.c(stmt.work)}));"
        )

    def _slide(self, slide: Slide) -> None:
        c, scope = self.c, self.scope
        captured = walk.free((slide,))
        uneven = [axis.cells for axis in slide.axes if axis.stride is None]
        needed = {*walk.free(slide.body), *walk.free(slide.mapping), *walk.variables(uneven)}
        part = self._capture([item for item in captured if item in needed])

        def outlined(kind: str, result: str, arguments: str, uses: object, write: Callable[[], None]) -> str:
            name = f"OW_FOR_ELEMENT({part}_{kind})"
            items = [item for item in captured if item in needed and item in list(walk.nodes(uses))]
            self._outlined(part, f"{result} {name}(const void *ow_context, {arguments})", items, write)
            return name

        axes = ["OW_UNIT_AXIS"] * (3 - len(slide.axes))
        for axis in slide.axes:
            cells = axis.cells
            shape = ", ".join(
                c(value) for value in (axis.length, axis.count, cells.limit or axis.length, cells.step)
            )
            if axis.stride is not None:
                axes.append(f"{{{shape}, {c(axis.offset)}, {c(axis.stride)}, {c(cells.count)}, NULL}}")
                continue
            line = f"return (ow_span){{{c(cells.start)}, {c(cells.count)}}};"
            name = outlined(
                f"cells{len(axes)}",
                "ow_span",
                f"int64_t {c(axis.var)}",
                cells,
                lambda line=line: self.out.add(line),
            )  # type: ignore[misc]
            axes.append(f"{{{shape}, 0, 0, 0, {name}}}")
        fields = {
            "call": "ow_call_",
            "context": "&ow_shared",
            "dtype": "OW_DTYPE",
            "planes": c(slide.planes),
            "inner": c(slide.inner),
        }
        fields |= {"axes": f"{{{', '.join(axes)}}}", "split": f"OW_SPLIT_{slide.split.upper()}"}
        self.written |= {slide.values}
        if slide.mapping:
            given: dict[Var | Buffer, str] = {
                slide.map_first: "ow_first",
                slide.map_count: "ow_count",
                slide.values: "ow_values",
            }
            arguments = "int64_t ow_first, int64_t ow_count, void *ow_values"
            fields["map"] = outlined(
                "map", "int", arguments, slide.mapping, lambda: self._run(given, slide.mapping)
            )
        else:
            fields["array"] = f"(void *){scope.of(slide.array)}"
        if not slide.direct:
            fields["visit"] = outlined(
                "visit",
                "int",
                "const ow_box *ow_box_ OW_UNUSED",
                slide.body,
                lambda: self._run(_box_of(slide), slide.body),
            )
        for key, buffer in zip(("out", "positions"), slide.direct, strict=False):
            wide = str(buffer.storage == "int64").lower()
            fields[key] = scope.of(buffer) if key == "out" else f"{{{scope.of(buffer)}, {wide}}}"
        with self.out.block("const ow_slide ow_slide_ =", "};"):
            self.out.add(*(f".{key} = {value}," for key, value in fields.items()))
        self.out.add(f"OW_TRY(OW_BEST(OW_FOR_LANE({Slider.of(slide).name(self.package)}))(&ow_slide_));")


def _box_of(slide: Slide) -> dict[Var | Buffer, str]:
    """Where a box holds each of the slide's variables. A slide's axes are the last of the box's three."""
    places = [0, *range(4 - len(slide.axes), 4)]
    given: dict[Var | Buffer, str] = {slide.values: "ow_box_->values"}
    given |= {slide.positions: "ow_box_->positions"} if slide.positions else {}
    for (first, count), place in zip(slide.box, places, strict=True):
        given |= {first: f"ow_box_->along[{place}].first", count: f"ow_box_->along[{place}].count"}
    return given | {
        pitch: f"ow_box_->pitch[{place}]" for pitch, place in zip(slide.pitches, places, strict=False)
    }
