"""Reads one entry of a file into the model, knowing nothing of the others."""

from __future__ import annotations

import re

from . import keys, limits, signature
from .bodies import parse_body
from .fields import Fields, words
from .model import (
    COMPUTE_DTYPES,
    DEFAULT_DTYPES,
    DTYPES,
    Action,
    Argument,
    Body,
    Checkpoint,
    Default,
    Function,
    History,
    InferMeta,
    Kernel,
    Mention,
    Name,
    Operator,
)
from .report import Report
from .tree import Node, Scalar
from .values import constant_text, read_dtypes, read_example, read_specialization

# Of `dtype > x` and `complex(out_grad)`, the arguments; of `DataType::FLOAT32`, nothing.
_ARGUMENT_WORD = r"(?<![\w:.])[^\W\d]\w*+(?!\s*[(:])"
# `(a -> b), (c -> d)`, `(a -> b, c -> d)` or `a -> b`
_PAIR = r"\s*+\w++\s*+->\s*+\w++\s*+"
_PAIRS = rf"(?:(?:\s*+\({_PAIR}(?:,{_PAIR})*+\)|{_PAIR})[\s,]*+)++"


def _body(fields: Fields, key: str) -> Body | None:
    node = fields.scalar(key)
    return parse_body(node, fields.report) if node else None


def _param(fields: Fields) -> tuple[Name, ...] | None:
    return fields.names("param") if "param" in fields else None


def _refuse_together(fields: Fields, *exclusive: str) -> None:
    given = [key for key in fields.values if key in exclusive]
    for key in given[1:]:
        message = f"`{key}` and `{given[0]}` exclude each other"
        fields.report.add(fields.keys[key].position, "conflicting-keys", message)


def _infer_meta(fields: Fields) -> InferMeta:
    return InferMeta(_body(fields, "body"), fields.name("func"), _param(fields), fields.node.position)


def _kernel(fields: Fields, args: tuple[Argument, ...], *, backward: bool) -> Kernel:
    report = fields.report
    _refuse_together(fields, "body", "python", "source")
    if "source" in fields:
        fields.require("func")
    dtypes = read_dtypes(fields.names("dtypes"), report)
    if "dtypes" in fields and not fields.names("dtypes"):
        report.add(fields.values["dtypes"].position, "wrong-value", "`dtypes` is empty")
    variants = fields.items("specialize")
    if len(variants) > limits.SPECIALIZATIONS:
        message = f"`specialize` has at most {limits.SPECIALIZATIONS} items"
        report.add(fields.keys["specialize"].position, "limit", message)
        variants = []
    inherits = backward and not any(key in fields for key in ("body", "python", "source"))
    return Kernel(
        body=_body(fields, "body"),
        python=_body(fields, "python"),
        source=fields.name("source"),
        symbol=fields.name("func") if "source" in fields else None,
        func=None if "source" in fields else fields.name("func"),
        param=_param(fields),
        data_type=fields.name("data_type"),
        dtypes=dtypes or (() if inherits else DEFAULT_DTYPES),
        index=fields.names("index"),
        specialize=tuple(read_specialization(node, args, report) for node in variants),
        independent=_independent(fields),
        position=fields.node.position,
        types=_types(fields, args),
        compute=_compute(fields),
    )


def _types(kernel: Fields, args: tuple[Argument, ...]) -> tuple[tuple[Name, tuple[str, ...] | Name], ...]:
    fields = kernel.nested("types", None)
    if fields is None:
        return ()
    others = {arg.name for arg in args if arg.type.is_tensor}.difference(DTYPES)
    found: list[tuple[Name, tuple[str, ...] | Name]] = []
    for key, node in fields.keys.items():
        names = fields.names(key)
        if not names:
            kernel.report.add(node.position, "wrong-value", f"`{key}` needs dtypes, or another input's name")
        elif len(names) == 1 and names[0].text in others:
            found.append((Name(key, node.position), names[0]))
        elif dtypes := read_dtypes(names, kernel.report):
            found.append((Name(key, node.position), dtypes))
    return tuple(found)


def _compute(kernel: Fields) -> str | None:
    name = kernel.name("compute")
    if name and name.text not in COMPUTE_DTYPES:
        kernel.report.add(name.position, "wrong-value", "`compute` is float32 or float64")
        return None
    return name.text if name else None


def _independent(kernel: Fields) -> tuple[tuple[Name, Name], ...]:
    fields = kernel.nested("independent", None)
    if fields is None:
        return ()
    if "python" not in kernel and "source" not in kernel:
        message = "`independent` is for `python` and `source`: the axes of a body are derived from it"
        kernel.report.add(kernel.keys["independent"].position, "conflicting-keys", message)
    fields.require(*fields.keys)
    pairs = ((Name(key, node.position), fields.name(key)) for key, node in fields.keys.items())
    return tuple((tensor, variable) for tensor, variable in pairs if variable)


def _pairs(entry: Fields, key: str) -> tuple[tuple[Name, Name], ...]:
    node = entry.scalar(key)
    if node is None:
        return ()
    if not re.fullmatch(_PAIRS, node.text):
        entry.report.add(node.position, "wrong-value", f"`{key}` takes pairs such as `(x -> out)`")
        return ()
    names = words(node, r"\w+")
    return tuple(zip(names[::2], names[1::2], strict=True))


def _mentions(entry: Fields, infer_meta: Fields | None, kernel: Fields | None) -> tuple[Mention, ...]:
    found: list[Mention] = []
    for key in ("inplace", "view"):
        for source, result in _pairs(entry, key):
            found += [Mention(key, source, "input"), Mention(key, result, "output")]
    if node := entry.scalar("composite"):
        found += [Mention("composite", name, "argument or output") for name in words(node, _ARGUMENT_WORD)]
    if transform := entry.nested("data_transform", keys.DATA_TRANSFORM):
        found += [Mention(key, name, "input") for key in transform.values for name in transform.names(key)]
    found += [Mention("support_tensor", name, "argument") for name in entry.names("support_tensor")]
    for key in ("local_shape", "global_shape"):
        found += [
            Mention(key, name, "argument or output") for name in (infer_meta.names(key) if infer_meta else ())
        ]
    for key in ("data_type", "backend", "force_backend", "layout"):
        if kernel and (node := kernel.scalar(key)):
            found += [Mention(key, name, "argument") for name in words(node, _ARGUMENT_WORD)]
    return tuple(found)


def read_operator(fields: Fields, name: Name, *, backward: bool) -> Operator | None:
    """None where the signature cannot be read. The other keys are read first, for their mistakes."""
    report = fields.report
    is_void = "output" in fields.keys and "output" not in fields
    fields.require("args", *([] if is_void else ["output"]), *(["forward"] if backward else []))
    args = signature.parse_args(node, report) if (node := fields.scalar("args")) else None
    outputs = signature.parse_outputs(node, report) if (node := fields.scalar("output")) else None
    outputs = () if is_void else outputs
    forward = signature.parse_forward(node, report) if (node := fields.scalar("forward")) else None
    invoke = signature.parse_invoke(node, report) if (node := fields.scalar("invoke")) else None
    meta, kernel = fields.nested("infer_meta", keys.INFER_META), fields.nested("kernel", keys.KERNEL)
    infer_meta = _infer_meta(meta) if meta else None
    gradients = words(node) if (node := fields.scalar("backward")) else ()
    if args is None or outputs is None or (backward and forward is None):
        if kernel:
            _body(kernel, "body")
            read_dtypes(kernel.names("dtypes"), report)
        return None
    optional = fields.names("optional")
    absent = {listed.text for listed in optional}
    return Operator(
        name=name.text,
        args=args,
        outputs=outputs,
        position=name.position,
        doc=fields.text("doc"),
        infer_meta=infer_meta,
        kernel=_kernel(kernel, args, backward=backward) if kernel else None,
        invoke=invoke,
        backward=gradients[0] if gradients else None,
        further_backward=tuple(gradients[1:]),
        forward=forward,
        optional=optional,
        intermediate=fields.names("intermediate"),
        no_need_buffer=fields.names("no_need_buffer"),
        inplace=_pairs(fields, "inplace"),
        examples=tuple(read_example(node, args, absent, report) for node in fields.items("examples")),
        mentions=_mentions(fields, meta, kernel),
        keys={
            prefix + key: part.keys[key].position
            for prefix, part in (("", fields), ("infer_meta.", meta), ("kernel.", kernel))
            if part
            for key in part.values
        },
    )


def read_function(fields: Fields, name: Name) -> Function | None:
    node = fields.values.get("args")
    args = words(node, r"[^\s,()]+") if isinstance(node, Scalar) else fields.names("args")
    seen: set[str] = set()
    for arg in args:
        if not arg.text.isidentifier():
            message = "a function's arguments are plain names, such as `(a, b)`"
            fields.report.add(arg.position, "signature-syntax", message)
            return None
        if arg.text in seen:
            fields.report.add(arg.position, "duplicate-argument", f"`{arg.text}` is already an argument")
        seen.add(arg.text)
    body = _body(fields, "body") if fields.require("body") else None
    if body is None:
        return None
    return Function(name.text, tuple(arg.text for arg in args), body, fields.text("doc"), name.position)


def read_history(fields: Fields, name: Name) -> History:
    fields.require("version")
    return History(name, tuple(_checkpoint(node, fields.report) for node in fields.items("version")))


def _checkpoint(node: Node, report: Report) -> Checkpoint:
    fields = Fields(node, "a checkpoint", keys.CHECKPOINT, report)
    fields.require("checkpoint", "action")
    actions = (_action(item, report) for item in fields.items("action"))
    return Checkpoint(fields.text("checkpoint"), tuple(filter(None, actions)), node.position)


def _action(node: Node, report: Report) -> Action | None:
    fields = Fields(node, "an action", keys.ACTION, report)
    _refuse_together(fields, *keys.ACTION_KINDS)
    kind = next((key for key in fields.keys if key in keys.ACTION_KINDS), None)
    if kind is None:
        if fields.keys and all(key in keys.ACTION for key in fields.keys):
            report.add(node.position, "missing-key", "an action needs a kind, such as `add_attr`")
        return None
    if kind != "fix_bug" and not fields.require(kind, *(["to"] if kind.startswith("rename") else [])):
        return None
    default = None
    if value := fields.values.get("default"):
        text = constant_text(value)
        default = Default(None, text, value.position, unread=text)
    name = fields.name(kind) or Name("", node.position)
    return Action(kind, name, fields.text("comment"), default, fields.name("to"))
