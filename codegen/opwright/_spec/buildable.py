"""What a pack needs beyond being a right spec, if it is to be built. Nothing is ignored in silence."""

from __future__ import annotations

import ast
import keyword
import os
import re
import unicodedata
from pathlib import Path, PurePosixPath

from .advice import for_typo
from .data_types import reduce_data_type
from .diagnostics import Position
from .model import Argument, Name, Operator, Output, Pack, Type
from .report import Report
from .splice import LIKE_INPUTS


def check_buildable(pack: Pack, report: Report) -> None:
    for function in pack.functions.values():
        for name in (function.name, *function.args):
            check_name(name, function.position, report)
    entries = pack.entries
    for op in entries.values():
        check_signature(op, report)
        _check_keys(op, report)
        _check_inplace(op, report)
        if op.invoke is None and "invoke" not in op.keys:
            _check_kernel(op, pack, report)
            _check_infer_meta(op, pack, report)
            _check_independent(op, pack, report)
        if op.backward and op.backward.text == "auto" and (taken := entries.get(f"{op.name}_grad")):
            message = f"`backward : auto` makes `{taken.name}`, which is already at {taken.position}"
            fix = f"write `backward : {taken.name}`"
            report.add(op.backward.position, "duplicate-operator", message, fix)
        if op.in_place_name and op.in_place_name != op.name and (twin := entries.get(op.in_place_name)):
            message = f"`inplace` makes `{twin.name}`, which is already at {twin.position}"
            report.add(op.keys["inplace"], "duplicate-operator", message)
        if clash := entries.get(f"{op.name}_infer_meta"):
            message = f"in C, `{clash.name}` is the name of the shape function of `{op.name}`"
            report.add(clash.position, "duplicate-operator", message, "rename it")


def check_sources(pack: Pack, folder: Path, report: Report) -> None:
    for op in pack.entries.values():
        if op.kernel and (source := op.kernel.source):
            path = PurePosixPath(source.text)
            if path.is_absolute() or ".." in path.parts or path.suffix != ".c":
                report.add(source.position, "wrong-value", "`source` is a .c file inside the pack's folder")
            elif not os.path.isfile(folder / path):
                report.add(source.position, "file", f"the pack has no file `{source.text}`")


def check_name(name: str, position: Position, report: Report) -> None:
    if keyword.iskeyword(name):
        report.add(position, "python-name", f"`{name}` is a Python keyword", f"call it `{name}_`")
    elif not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        report.add(position, "python-name", f"Python cannot take `{name}` as a name")
    elif name.startswith("__"):
        report.add(position, "python-name", f"`{name}`: a name cannot start with two underscores")


def _can_build(kind: Type) -> bool:
    return not kind.inner if kind.is_tensor else not (kind.is_list and kind.name in ("DataType", "IntArray"))


def check_signature(op: Operator, report: Report) -> None:
    check_name(op.name, op.position, report)
    declared: list[Argument | Output] = [*op.args, *op.outputs]
    for item in declared:
        check_name(item.name, item.position, report)
        if not _can_build(item.type):
            report.add(item.position, "unsupported", f"the type `{item.type}` cannot be built yet")
    for arg in op.args:
        if arg.default and isinstance(arg.default.value, str) and "\0" in arg.default.value:
            report.add(arg.default.position, "unsupported", "a string cannot hold a NUL character")
    for output in op.outputs:
        if output.size is not None and not output.type.is_list:
            report.add(output.position, "unsupported", "only a `Tensor[]` has a size in braces")
        if op.invoke is None and any(arg.name == output.name for arg in op.args):
            message = f"`{output.name}` is both an argument and an output, so a body cannot tell them apart"
            report.add(output.position, "duplicate-argument", message)


def _check_keys(op: Operator, report: Report) -> None:
    for key in ("infer_meta", "kernel"):
        if "invoke" in op.keys and key in op.keys:
            report.add(op.keys[key], "conflicting-keys", f"`{key}` and `invoke` exclude each other")
    for passed in filter(op.is_result, op.invoke.args if op.invoke else ()):
        report.add(passed.position, "unsupported", "an output as an argument of `invoke` cannot be built yet")
    if op.backward and op.further_backward:
        report.add(op.backward.position, "unsupported", "several `backward` entries cannot be built yet")
    if op.kernel and (chosen := op.kernel.data_type) and reduce_data_type(op, op.kernel) is None:
        undeclared = chosen.text.isidentifier() and all(arg.name != chosen.text for arg in op.args)
        if not undeclared:
            message = f"`data_type : {chosen.text}` gives no element type among `dtypes`"
            fix = "name a `DataType` attribute, or an input that is not under `index`"
            report.add(chosen.position, "unsupported", message, fix)


def _check_inplace(op: Operator, report: Report) -> None:
    inputs, outputs = ({item.name: item.type for item in items} for items in (op.inputs, op.outputs))
    for side in zip(*op.inplace, strict=True):
        for place, name in enumerate(side):
            if name in side[:place]:
                report.add(name.position, "wrong-value", f"`{name.text}` is in two pairs of `inplace`")
    for source, result in op.inplace:
        given, made = inputs.get(source.text), outputs.get(result.text)
        if given and made and given.is_list != made.is_list:
            message = f"`{made}({result.text})` cannot be written into `{given} {source.text}`"
            report.add(result.position, "wrong-value", message)


def _has_kernel(op: Operator, pack: Pack) -> bool:
    func = op.kernel and op.kernel.func
    return op.gives("kernel") or bool(func and (func.text in pack.functions or pack.may_hold(func.text)))


def _unknown_function(func: Name, known: list[str], report: Report) -> None:
    fix = for_typo(func.text, known) or "write that `func` entry, or a `body` here"
    report.add(func.position, "unknown-function", f"there is no `func` entry `{func.text}`", fix)


def _check_kernel(op: Operator, pack: Pack, report: Report) -> None:
    kernel = op.kernel
    if kernel and (symbol := kernel.symbol) and not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", symbol.text):
        report.add(symbol.position, "wrong-value", f"`{symbol.text}` is no name for a C function")
    if _has_kernel(op, pack) or op.forward:
        return
    if kernel and kernel.func and pack.functions:
        _unknown_function(kernel.func, list(pack.functions), report)
    else:
        position = op.keys.get("kernel", op.position)
        report.add(position, "no-body", f"`{op.name}` has no `kernel.body`, so it cannot be built")


def _check_infer_meta(op: Operator, pack: Pack, report: Report) -> None:
    func = op.infer_meta and op.infer_meta.func
    if op.gives("infer_meta"):
        return
    if func:
        if func.text not in pack.functions and func.text not in LIKE_INPUTS and not pack.may_hold(func.text):
            _unknown_function(func, [*pack.functions, *LIKE_INPUTS], report)
    elif op.inplace and len(op.inplace) == len(op.outputs) and op.infer_meta is None:
        return
    elif op.forward is None or _has_kernel(op, pack):
        position = op.keys.get("infer_meta", op.position)
        report.add(position, "no-body", f"`{op.name}` has no `infer_meta.body`, so it cannot be built")


def _check_independent(op: Operator, pack: Pack, report: Report) -> None:
    func = op.infer_meta.func if op.infer_meta and not op.gives("infer_meta") else None
    if func and (function := pack.functions.get(func.text)) and function.is_def:
        for _, variable in op.kernel.independent if op.kernel else ():
            message = f"`independent` cannot see the variables of `{func.text}`"
            report.add(variable.position, "unknown-name", message, "set them in an `infer_meta.body`")
    if op.kernel and op.infer_meta and (body := op.infer_meta.body):
        names = (node for node in ast.walk(body.tree) if isinstance(node, ast.Name))
        assigned = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        for _, variable in op.kernel.independent:
            if variable.text not in assigned:
                message = f"`{variable.text}` in `independent` is not a variable of `infer_meta.body`"
                report.add(variable.position, "unknown-name", message, for_typo(variable.text, assigned))
