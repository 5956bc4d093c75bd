"""Reads the keys of a YAML mapping, and reports those that are unknown, repeated or of the wrong form."""

from __future__ import annotations

import re
from collections.abc import Collection

from . import limits
from .model import Name
from .report import Report
from .tree import Mapping, Node, Scalar, Sequence


def scalar(node: Node, what: str, report: Report, *, prose: bool = False) -> Scalar | None:
    if not isinstance(node, Scalar):
        report.add(
            node.position, "wrong-value", f"{what} must be text", "put it in quotes, or start code with `|`"
        )
    elif len(node.text) > limits.VALUE_CHARACTERS and not prose:
        report.add(node.position, "limit", f"{what} has at most {limits.VALUE_CHARACTERS:,} characters")
    else:
        return node
    return None


def words(node: Scalar, pattern: str = r"[^\s,]+") -> tuple[Name, ...]:
    return tuple(Name(match[0], node.locate(match.start())) for match in re.finditer(pattern, node.text))


class Fields:
    """A key with no value counts as absent. `known=None` takes any key."""

    def __init__(self, node: Node, what: str, known: Collection[str] | None, report: Report) -> None:
        self.node, self.what, self.report = node, what, report
        self.keys: dict[str, Scalar] = {}
        self.values: dict[str, Node] = {}
        if not isinstance(node, Mapping):
            fix = (
                "code goes under `body : |`"
                if known and "body" in known and isinstance(node, Scalar)
                else None
            )
            report.add(node.position, "wrong-value", f"{what} must be a mapping of keys to values", fix)
            return
        for key, value in node.pairs:
            if key.text in self.keys:
                first = self.keys[key.text].position.line
                report.add(key.position, "duplicate-key", f"`{key.text}` is already given on line {first}")
                continue
            self.keys[key.text] = key
            if known is not None and key.text not in known:
                fix = report.suggest(key.text, known)
                report.add(key.position, "unknown-key", f"unknown key `{key.text}` in {what}", fix)
            elif not (isinstance(value, Scalar) and value.is_null):
                self.values[key.text] = value

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def require(self, *keys: str) -> bool:
        missing = [key for key in keys if key not in self.values]
        if isinstance(self.node, Mapping):
            for key in missing:
                self.report.add(self.node.position, "missing-key", f"{self.what} needs `{key}`")
        return not missing

    def scalar(self, key: str) -> Scalar | None:
        return scalar(self.values[key], f"`{key}`", self.report) if key in self.values else None

    def text(self, key: str) -> str:
        node = scalar(self.values[key], f"`{key}`", self.report, prose=True) if key in self.values else None
        return node.text.strip() if node else ""

    def name(self, key: str) -> Name | None:
        node = self.scalar(key)
        return Name(node.text.strip(), node.locate(0)) if node else None

    def names(self, key: str) -> tuple[Name, ...]:
        """`a, b` and `[a, b]` alike."""
        node = self.values.get(key)
        if node is None:
            return ()
        if isinstance(node, Scalar):
            return words(node) if self.scalar(key) else ()
        items = [scalar(item, f"each item of `{key}`", self.report) for item in self.items(key)]
        return tuple(Name(item.text.strip(), item.locate(0)) for item in items if item)

    def items(self, key: str) -> list[Node]:
        node = self.values.get(key)
        if isinstance(node, Sequence):
            return node.items
        if node is not None:
            self.report.add(node.position, "wrong-value", f"`{key}` must be a list")
        return []

    def nested(self, key: str, known: Collection[str] | None) -> Fields | None:
        return Fields(self.values[key], f"`{key}`", known, self.report) if key in self.values else None
