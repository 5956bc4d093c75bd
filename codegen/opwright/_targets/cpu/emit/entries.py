"""An entry's launcher: it checks the tensors, runs the shape code, readies memory and calls the kernel."""

from __future__ import annotations

from ...._ir import algebra as a
from ...._ir import walk
from ...._ir.nodes import Buffer, Expr, Field, Item, Var
from ...._ir.program import Case, Interface, OutputMeta, Program
from ...._spec.model import Operator
from ..strips import owners
from .dispatch import compiled_dtypes
from .expressions import Expressions, c_type
from .inputs import InputChecks, list_names
from .kernels import KernelWriter
from .lines import Lines
from .names import Scope, dtype_code, string
from .signatures import argument_scope
from .statements import Statements


def _spelled_out(shape: tuple[Expr, ...] | None, c: Expressions) -> str:
    lengths = f"(const int64_t[]){{{', '.join(map(c, shape))}}}" if shape else "NULL"
    return f"(ow_ints){{{lengths}, {-1 if shape is None else len(shape)}}}"


def _late_axes(meta: OutputMeta) -> int:
    """A bit for each length that the kernel sets."""
    lengths = meta.shape if isinstance(meta.shape, tuple) else ()
    return sum(1 << axis for axis, length in enumerate(lengths) if length == a.size(-1))


class EntryWriter:
    def __init__(
        self, entry: Operator, interface: Interface, program: Program, kernels: list[KernelWriter]
    ) -> None:
        self.entry, self.interface, self.program, self.kernels = entry, interface, program, kernels
        self.scope, self.lists = argument_scope(entry, {}), list_names(entry)
        self.direct = _Direct(self.scope, self.lists)
        #: The input that each output starts from.
        self.sources = {result.text: source.text for source, result in entry.inplace}
        self.out = Lines()

    def body(self) -> str:
        InputChecks(self.entry, self.interface, self.program, self.out).write()
        for case in self.program.cases:
            c = Expressions(argument_scope(self.entry, case.aliases))
            with self.out.block(f"if ({self.direct(a.both(*case.conditions))})"):
                self._case(case, c)
        shapes = ", ".join(f"{arg.name}{' of ranks' * arg.type.is_list} %s" for arg in self.entry.inputs)
        spelled = "".join(f", {self._spelled(arg.name)}" for arg in self.entry.inputs)
        text = string(f"these ranks or attributes are not supported: {shapes}".rstrip(": "))
        self.out.add(f"return ow_fail(ow_call_, OW_VALUE_ERROR, {text}{spelled});")
        return self.out.text()

    def _spelled(self, tensor: str) -> str:
        name = self.scope.of(tensor)
        is_list = tensor in self.lists
        words = (
            f"ow_spell_ints(ow_ranks(&ow_list_{name}))" if is_list else f"ow_spell_shape(ow_shape({name}))"
        )
        return f'ow_rank({name}) < 0 ? "absent" : {words}.text'

    def _case(self, case: Case, c: Expressions) -> None:
        outputs = {output.name for output in case.outputs}
        shapes = [meta.shape for meta in case.outputs if meta.name not in self.lists]
        used = walk.find((case.shapes, shapes, [meta.dtype for meta in case.outputs], case.arguments), Field)
        for var in dict.fromkeys(used):
            if var.tensor not in outputs:
                self.out.add(f"const {c_type(var.type)} {c(var)} = {self.direct(var)};")
        shape_code = Statements(c, self.out)
        shape_code.prepare(case.shapes)
        shape_code.block(case.shapes)
        for meta in case.outputs:
            self._check_output(meta, c)
        self.out.add("if (ow_describing) return OW_OK;")
        present = [meta.name for meta in case.outputs if meta.shape is not None]
        self._ready(present, self._read(case), self._by_items(case))
        call = self._call_handwritten(present) if case.kernel is None else self._call(case, c)
        endings = [
            f"OW_TRY(ow_check_produced(ow_call_, {string(meta.name)}, {self.scope.of(meta.name)}));"
            for meta in case.outputs
            if _late_axes(meta)
        ]
        endings += [f"ow_unpack(&ow_list_{self.scope.of(name)});" for name in present if name in self.lists]
        self.out.add(*[f"OW_TRY({call});", *endings, "return OW_OK;"] if endings else [f"return {call};"])

    def _check_output(self, meta: OutputMeta, c: Expressions) -> None:
        name, dtype = self.scope.of(meta.name), c(meta.dtype)
        if meta.name in self.lists and meta.shape is None:
            self.out.add(f"if (ow_describing && ow_given_{name}) ow_given_{name}->length = -1;")
        elif meta.name in self.lists:
            assert isinstance(meta.shape, Field)
            like = (
                "NULL" if meta.shape.tensor == meta.name else f"&ow_list_{self.scope.of(meta.shape.tensor)}"
            )
            given = f"&ow_list_{name}, {like}, ow_describing, {dtype}, &ow_size_{name}"
            self.out.add(f"OW_TRY(ow_check_output_list({given}));")
        else:
            shape = _spelled_out(meta.shape, c) if isinstance(meta.shape, tuple | None) else c(meta.shape)
            given = f"ow_call_, {string(meta.name)}, {name}, ow_describing, {dtype}, {shape}"
            if meta.name in self.interface.produced:
                self.out.add(f"OW_TRY(ow_expect_output({given}, {_late_axes(meta)}, &ow_size_{name}));")
            else:
                self.out.add(f"OW_TRY(ow_check_output({given}, &ow_size_{name}));")

    def _read(self, case: Case) -> list[str]:
        """The inputs whose elements the kernel reads."""
        inputs = [arg.name for arg in self.entry.inputs]
        if case.kernel is None:
            return [name for name in inputs if all(name != each.text for each in self.entry.no_need_buffer)]
        passed = {item.name for item in case.arguments if isinstance(item, Buffer)}
        return [name for name in inputs if name in passed and name not in self.program.unread]

    def _by_items(self, case: Case) -> set[str]:
        """The lists that no variant of the kernel needs flat."""
        kernel = None if case.kernel is None else self.program.kernels[case.kernel]
        variants = tuple(kernel.variants.values()) if kernel else ()
        buffers = walk.find(variants, Buffer)
        flat = {buffer.name for buffer in buffers if buffer.dtype != Item.LIST}
        return {buffer.name for buffer in buffers} - flat - {owner.name for owner in owners(variants)}

    def _arguments(self, names: list[str], feeds: dict[str, str]) -> str:
        """The tensors and lists as a count and an array. `feeds` has the outputs that some only start."""

        def address(name: str | None) -> str:
            return f"&ow_list_{self.scope.of(name)}" if name and name in self.lists else "NULL"

        each = (f"{{{string(x)}, {self.scope.of(x)}, {address(x)}, {address(feeds.get(x))}}}" for x in names)
        return f"{len(names)}, (ow_argument[]){{{', '.join(each) or '{0}'}}}"

    def _pack(self, given: list[str], read: list[str], by_items: set[str]) -> None:
        """A list that is taken `by_items` is packed only for a call that is widened, or that is tangled."""
        out, of = self.out, self.scope.of
        if by_items:
            compiled = compiled_dtypes(self.interface, self.program)
            tests = [f"ow_dtype_ == {dtype_code(x)}" for x in self.interface.dtypes if x not in compiled]
            out.add(f"bool ow_packs = {' || '.join(tests) or 'false'};")
        if by_items and self.sources:
            feeds = {x: name for name, x in self.sources.items() if name in given and x not in read}
            arguments = f"{self._arguments([*read, *feeds], feeds)}, {self._arguments(given, {})}"
            out.add(f"OW_TRY(ow_find_tangle(ow_call_, {arguments}, &ow_packs));")
        for name in (name for name in self.lists if name in read or name in given):
            source = name if name in read else self.sources.get(name)
            lists = f"&ow_list_{of(name)}, {f'&ow_list_{of(source)}' if source else 'NULL'}"
            out.add(f"{'if (ow_packs) ' * (name in by_items)}OW_TRY(ow_pack({lists}));")

    def _ready(self, present: list[str], read: list[str], by_items: set[str]) -> None:
        """Packs the lists and starts the in-place outputs. Every input is safe before anything is written."""
        out, of = self.out, self.scope.of
        given = [name for name in present if name not in self.interface.produced]
        written = [name for name in given if name not in self.lists]
        if self.sources and (len(given) > 1 or given != written):
            out.add(f"OW_TRY(ow_check_apart(ow_call_, {self._arguments(given, {})}));")
        self._pack(given, read, by_items)
        started = {self.sources[name]: name for name in written if name in self.sources}
        for source in dict.fromkeys((*read, *started)) if self.sources and written else ():
            if source not in self.lists:
                name = of(source)
                tests = {output: f"ow_overlap({name}, {of(output)})" for output in written}
                if source not in read:
                    own = started[source]
                    tests[own] = f"({tests[own]} && !ow_is_same({name}, {of(own)}))"
                test = " || ".join(tests.values())
                out.add(f"OW_ASIDE(ow_aside_{name});")
                out.add(f"if ({test}) OW_TRY(ow_set_aside(&ow_aside_{name}, &{name}));")
        for source, name in started.items():
            out.add(f"ow_start_from(ow_call_, {of(name)}, {of(source)});")
        for name in (name for name in given if name in by_items):
            items = f"&ow_list_{of(self.sources[name])}" if name in self.sources else "NULL"
            out.add(f"if (!ow_packs) ow_start_items(&ow_list_{of(name)}, {items});")

    def _call(self, case: Case, c: Expressions) -> str:
        assert case.kernel is not None
        outputs = {output.name for output in case.outputs}
        values = (
            self.direct(item) if isinstance(item, Field) and item.tensor in outputs else c.scope.of(item)
            for item in case.arguments
        )
        kernel = self.kernels[case.kernel].name
        return f"{kernel}(({kernel}_frame){{{', '.join(values) or 0}}}, ow_dtype_, ow_call_)"

    def _call_handwritten(self, present: list[str]) -> str:
        """Writes the call, and gives an expression for its code."""
        out, produced, arguments = self.out, self.interface.produced, []
        for given in self.entry.names:
            name = self.scope.of(given)
            if given in self.lists:
                out.add(f"OW_TRY(ow_view_list(&ow_list_{name}));")
                arguments.append(f"&ow_list_{name}.views")
            elif given in produced:
                out.add(f"ow_tensor *const ow_made_{name} = ow_tensor_of(&(ow_tensor){{0}}, {name});")
                arguments.append(f"ow_made_{name}")
            elif given in self.entry.tensor_names:
                if given in present and given not in self.sources:
                    out.add(f"ow_zero({name}->data, 0, ow_size_{name}, ow_item_size({name}->dtype));")
                arguments.append(f"ow_tensor_of(&(ow_tensor){{0}}, {name})")
            else:
                arguments.append(name)
        arguments += [*["ow_results_of(ow_call_)"] * bool(produced), "&ow_reason"]
        out.add(
            'ow_error ow_reason = {OW_OK, "the kernel failed"};',
            f"const int ow_result = ow_handwritten({', '.join(arguments)});",
        )
        code = 'ow_result ? ow_fail(ow_call_, (ow_code)ow_result, "%s", ow_reason.message) : OW_OK'
        for given in (name for name in present if name in produced):
            name = self.scope.of(given)
            code = f"ow_adopt(ow_call_, {string(given)}, {name}, ow_made_{name}, {code})"
        return code


class _Direct(Expressions):
    """Reads a tensor's fields from the tensor itself."""

    def __init__(self, scope: Scope, lists: list[str]) -> None:
        super().__init__(scope)
        self._lists = lists

    def variable(self, var: Var) -> str:
        if not isinstance(var, Field):
            return super().variable(var)
        if not var.tensor:
            return "ow_dtype_names[ow_dtype_]"
        name = self.scope.of(var.tensor)
        forms = {
            "rank": f"ow_list_{name}.rank" if var.tensor in self._lists else f"ow_rank({name})",
            "size": f"ow_size_{name}",
            "shape": f"ow_shape({name})",
            "dtype": f"ow_dtype_names[{name}->dtype]",
            "wanted": f"!{name}->unwanted",
            **{what: f"ow_{what}(&ow_list_{name})" for what in ("starts", "ranks", "lengths")},
        }
        return forms.get(str(var.what), f"{name}->shape[{var.what}]")
