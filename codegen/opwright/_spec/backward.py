"""Holds each backward entry to its forward operator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .advice import for_typo
from .constants import same_default
from .invoke import can_feed
from .model import Argument, Forward, Operator, Output, Pack
from .report import Report
from .signature import format_args, format_argument, format_outputs
from .wiring import wire

_Items = Sequence[Argument | Output]


def check_backward(pack: Pack, report: Report) -> None:
    entries = pack.entries
    named_by: dict[str, set[str]] = {}
    for op in entries.values():
        if op.backward is None or (op.backward.text == "auto" and not op.further_backward):
            continue
        for word in (op.backward, *op.further_backward):
            name = word.text
            named_by.setdefault(name, set()).add(op.name)
            if name not in pack.backward and name not in pack.elsewhere and not pack.may_hold(name):
                fix = for_typo(name, ["auto"], pack.backward)
                fix = fix or "add that entry, or write `auto` to derive the gradient"
                report.add(word.position, "missing-backward", f"there is no backward entry `{name}`", fix)
    for entry in pack.backward.values():
        if entry.forward:
            _check_forward(entry, entry.forward, named_by.get(entry.name, set()), entries, pack, report)
            _check_wiring(entry, entry.forward, report)
            _check_gradients(entry, entry.forward, pack, report)


def _check_forward(
    entry: Operator,
    line: Forward,
    users: set[str],
    entries: Mapping[str, Operator],
    pack: Pack,
    report: Report,
) -> None:
    name = line.name
    if users and name.text not in users:
        message = f"`{entry.name}` is the backward of `{min(users)}`, not of `{name.text}`"
        report.add(name.position, "forward-mismatch", message)
    elif name.text not in entries:
        if op := pack.find(name.text):
            _compare(line, op, report)
        elif pack.lacks(name.text):
            fix = for_typo(name.text, entries)
            report.add(name.position, "unknown-operator", f"there is no operator `{name.text}`", fix)
    elif not users:
        message = f"no operator names `{entry.name}` as its `backward`"
        report.add(entry.position, "unused-backward", message)
    for user in sorted(users or {name.text} & entries.keys()):
        _compare(line, entries[user], report)


def _compare(line: Forward, op: Operator, report: Report) -> None:
    where = f"{op.position.file}:{op.position.line}"
    fix = f"write `{op.name}{format_args(op.args)} -> {format_outputs(op.outputs)}`"
    parts: list[tuple[str, _Items, _Items]] = [
        ("arguments", line.args, op.args),
        ("outputs", line.outputs, op.outputs),
    ]
    for what, ours, theirs in parts:
        if len(ours) != len(theirs):
            names = {own.name for own in ours}
            missing = [item.name for item in theirs if item.name not in names]
            message = f"`{op.name}` has {len(theirs)} {what} at {where}, and {len(ours)} here"
            message += f": `{missing[0]}` is missing" if len(ours) < len(theirs) and missing else ""
            report.add(line.name.position, "forward-mismatch", message, fix)
            continue
        for own, other in zip(ours, theirs, strict=True):
            if rule := _difference(own, other, theirs):
                message = f"`{own.type} {own.name}` is `{other.type} {other.name}` at {where}"
                report.add(own.position, rule, message, fix)
            elif isinstance(own, Argument) and isinstance(other, Argument):
                _compare_defaults(own, other, where, report)


def _difference(own: Argument | Output, other: Argument | Output, others: _Items) -> str | None:
    """The rule that is broken, if any. Tensors may be renamed, as Paddle's second derivatives do."""
    inners = {own.type.inner, other.type.inner} - {None}
    if (own.type.name, own.type.is_list) != (other.type.name, other.type.is_list) or len(inners) > 1:
        return "forward-mismatch"
    if own.name == other.name:
        return None
    if any(item.name == own.name for item in others):
        return "forward-mismatch"
    return None if own.type.is_tensor else "forward-name"


def _compare_defaults(own: Argument, other: Argument, where: str, report: Report) -> None:
    if own.default and other.default and not same_default(own.default, other.default, own.type):
        message = f"`{format_argument(own)}` is `{format_argument(other)}` at {where}"
        report.add(own.default.position, "forward-default", message)


def _check_wiring(entry: Operator, line: Forward, report: Report) -> None:
    wiring = wire(entry, entry)
    inputs = [arg for arg in line.args if arg.type.is_tensor]
    attributes = [arg for arg in line.args if not arg.type.is_tensor]
    sources: dict[str, _Items] = {
        "input": inputs,
        "output": line.outputs,
        "output_grad": line.outputs,
        "attribute": attributes,
    }
    tensors = [arg.name for arg in inputs] + [out.name + end for out in line.outputs for end in ("", "_grad")]
    for arg, origin in zip(entry.args, wiring.arguments, strict=True):
        if origin is None:
            known = tensors if arg.type.is_tensor else [attribute.name for attribute in attributes]
            kinds = "input, output or output's gradient" if arg.type.is_tensor else "attribute"
            message = f"`{line.name.text}` has no {kinds} `{arg.name}` to give `{entry.name}`"
            report.add(arg.position, "backward-argument", message, for_typo(arg.name, known))
        elif origin.kind != "default":
            given = sources[origin.kind][origin.index]
            if not can_feed(given.type, arg.type):
                message = f"`{arg.type} {arg.name}` is fed from `{given.type} {given.name}`"
                report.add(arg.position, "backward-argument", message)


def _check_gradients(entry: Operator, line: Forward, pack: Pack, report: Report) -> None:
    inputs = [arg for arg in line.args if arg.type.is_tensor]
    # Paddle gives an entry that runs only for its effects a dummy output, named after a gradient it takes.
    dummies = tuple(f"{output.name}_grad_" for output in line.outputs)
    # A fused kernel also gives the gradients of its own intermediate results, which it takes as arguments.
    taken = {arg.name for arg in entry.args if entry.kernel}
    spare = {f"{output.name}_grad" for output in line.outputs if output.name in taken} - taken
    spare |= {name.text for name in entry.intermediate}
    func = entry.kernel.func if entry.kernel else None
    is_written = entry.invoke or entry.gives("kernel") or (func and func.text in pack.functions)
    for output, index in zip(entry.outputs, wire(entry, entry).gradients, strict=True):
        if index is not None:
            if output.type.is_list != inputs[index].type.is_list:
                message = f"`{output.type}({output.name})` is the gradient of a `{inputs[index].type}`"
                report.add(output.position, "backward-output", message)
            continue
        rule = "unused-gradient" if output.name.startswith(dummies) else "backward-output"
        if output.name in spare or rule == "unused-gradient":
            if not is_written:
                message = f"`{output.name}` is the gradient of no input, so it cannot be derived"
                report.add(output.position, "unsupported", message, "give the entry a `kernel.body`")
            if output.name in spare:
                continue
        fix = for_typo(output.name, [f"{arg.name}_grad" for arg in inputs])
        report.add(
            output.position, rule, f"`{output.name}` is the gradient of no input of `{line.name.text}`", fix
        )
