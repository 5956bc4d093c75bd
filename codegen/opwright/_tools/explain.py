"""`opwright explain`: how an operator's kernel was compiled, and why."""

from __future__ import annotations

import argparse
import difflib
import re
from collections.abc import Iterator
from pathlib import Path

from .._autodiff.entries import shortcut_name
from .._compiler import CompiledPack, compile_pack
from .._errors import UsageError
from .._ir import algebra, walk
from .._ir.nodes import ELEMENT_TYPE, Expr, Function, Op
from .._ir.printer import dump, show
from .._ir.program import Kernel, Program, Variant
from .._ir.types import Family
from .._lower.cases import Lowered, LoweredCase
from .._spec import load_pack
from .._targets.cpu.pipeline import PASSES as CPU
from .._targets.cuda.pipeline import PASSES as CUDA
from .notes import lines_of, words_of

_TARGETS = {"cpu": CPU, "cuda": CUDA}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the pack")
    parser.add_argument("operator", metavar="OP", help="an entry of ops.yaml or backward.yaml, or OP_grad")
    parser.add_argument("--device", choices=_TARGETS, default="cpu", help="whose kernels (default: cpu)")
    parser.add_argument("--ir", action="store_true", help="print each kernel's IR after each pass")


def run(args: argparse.Namespace) -> int:
    trace = _Trace()
    observe = trace.observe if args.ir else None
    compiled = compile_pack(load_pack(args.folder), args.operator, observe, _TARGETS[args.device])
    if args.operator not in compiled.pack.entries:
        close = difflib.get_close_matches(args.operator, compiled.pack.entries, n=1)
        raise UsageError(
            f"the pack has no `{args.operator}`" + (f"; did you mean `{close[0]}`?" if close else "")
        )
    print("\n".join(trace.lines() or _entry(compiled, args.operator)))
    return 0


class _Trace:
    """Each variant's IR after each pass, under the type that it computes in."""

    def __init__(self) -> None:
        self._variants: dict[int, list[str]] = {}
        self._last: dict[int, Function] = {}

    def observe(
        self, case: LoweredCase, family: Family, variant: Lowered, name: str, function: Function
    ) -> None:
        key, conditions = id(variant), (*case.conditions, *variant.conditions)
        where = f", where {_as_written(conditions)}" if conditions else ""
        lines = self._variants.setdefault(key, [f"# ==== {family.type}{where}"])
        if function == self._last.get(key):
            lines.append(f"# ---- after {name}: no change")
        else:
            lines += [f"# ---- after {name}", dump(function)]
        self._last[key] = function

    def lines(self) -> list[str]:
        return [line for lines in self._variants.values() for line in (*lines, "")]


def _entry(compiled: CompiledPack, name: str) -> Iterator[str]:
    entry = compiled.pack.entries[name]
    yield f"{name} ({entry.position.file}:{entry.position.line})"
    if entry.invoke:
        yield f"It has no kernel of its own: it invokes `{entry.invoke.operator.text}`."
        return
    program, interface = compiled.programs.get(name), compiled.interfaces[name]
    if program is None or not program.kernels:
        yield f"Its kernel is hand-written {'C' if program else 'Python'}, which no pass changes."
        return
    if interface.derived and entry.forward:
        yield f"Derived from the body of `{entry.forward.name.text}`."
    if program.revisits and {"float16", "bfloat16"} & set(interface.dtypes):
        yield "It comes back to its outputs, so the 16-bit types run on float32 copies."
    if program.strided:
        yield f"Read where they lie, whatever their strides: {', '.join(f'`{x}`' for x in program.strided)}."
    words = words_of(compiled.pack, name)
    for number, kernel in enumerate(program.kernels):
        yield from _kernel(program, number, kernel, interface.dtypes, words)
    if shortcut_name(name) in compiled.programs:
        yield from ("", "Under autograd, it is given copies of the forward call's outputs:")
        program = compiled.programs[shortcut_name(name)]
        for number, kernel in enumerate(program.kernels):
            yield from _kernel(program, number, kernel, interface.dtypes, words)


def _kernel(
    program: Program, number: int, kernel: Kernel, dtypes: tuple[str, ...], words: set[str]
) -> Iterator[str]:
    cases = [case for case in program.cases if case.kernel == number]
    ranks = "; or ".join(_as_written(case.conditions) for case in cases if case.conditions)
    reports: dict[tuple[str, ...], list[str]] = {}
    for family, variants in kernel.variants.items():
        lines = (
            line
            for place, variant in enumerate(variants, 1)
            for line in (
                f"  variant {place}{_when(variant, kernel, len(variants))}",
                *lines_of(variant.notes, words),
            )
        )
        reports.setdefault(tuple(lines), []).extend(dtype for dtype in dtypes if dtype in family.value)
    for report, names in reports.items():
        yield from ("", ", ".join(names) + (f", where {ranks}" if ranks else ""), *report)


def _as_written(conditions: tuple[Expr, ...]) -> str:
    """Conditions as a body would write them. The compiler gives an absent tensor the rank -1."""
    text = re.sub(r"not \((\w+)\.rank < 0\)", r"\1 is not None", show(algebra.both(*conditions)))
    return text.replace(".rank < 0", " is None").replace(".rank", ".ndim")


def _when(variant: Variant, kernel: Kernel, count: int) -> str:
    if variant.conditions:
        condition = algebra.both(*variant.conditions)
        tests = (op for op in walk.find(condition, Op) if op.name == "compiled_for")
        spelled = walk.substitute(
            condition, {op: algebra.apply("eq", ELEMENT_TYPE, *op.args) for op in tests}
        )
        return f", if {show(spelled, {**kernel.aliases, **variant.aliases})}"
    return ", otherwise" if count > 1 else ""
