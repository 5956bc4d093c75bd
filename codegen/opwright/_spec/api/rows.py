"""Expands an entry's `each` into one entry for each row, keeping every position."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, replace

from .. import limits
from ..diagnostics import Position
from ..fields import Fields
from ..report import Report
from ..tree import Mapping, Node, Scalar, Sequence

_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(eq=False)
class _Filled(Scalar):
    """Text made of pieces. Each piece is (where it starts here, the scalar it came from, where in that)."""

    pieces: list[tuple[int, Scalar, int]]

    def locate(self, offset: int) -> Position:
        found = bisect_right(self.pieces, offset, key=lambda piece: piece[0]) - 1
        start, origin, origin_start = self.pieces[max(found, 0)]
        return origin.locate(origin_start + offset - start)


class _Row:
    def __init__(self, row: Fields, report: Report) -> None:
        self.row, self.report = row, report
        self.used: set[str] = set()

    def fill(self, node: Node) -> Node:
        if isinstance(node, Mapping):
            return replace(node, pairs=[(key, self.fill(value)) for key, value in node.pairs])
        if isinstance(node, Sequence):
            return replace(node, items=[self.fill(item) for item in node.items])
        assert isinstance(node, Scalar)
        text, done, pieces = "", 0, [(0, node, 0)]
        for match in _VARIABLE.finditer(node.text):
            if value := self.value(match[1], node.locate(match.start())):
                text += node.text[done : match.start()]
                pieces += [(len(text), value, 0), (len(text) + len(value.text), node, match.end())]
                text, done = text + value.text, match.end()
            if len(text) > limits.VALUE_CHARACTERS:
                message = f"`each` expands this past {limits.VALUE_CHARACTERS:,} characters"
                self.report.add(node.position, "limit", message)
                return node
        return _Filled(node.source, node.start, node.end, text + node.text[done:], node.style, pieces)

    def value(self, name: str, position: Position) -> Scalar | None:
        self.used.add(name)
        if name not in self.row:
            message = f"the row on line {self.row.node.position.line} gives no `{name}`"
            self.report.add(position, "unknown-name", message, self.report.suggest(name, self.row.keys))
        return self.row.scalar(name)


def expand(entry: Mapping, keys: Collection[str], report: Report) -> list[Fields]:
    """A key of a row replaces the entry's key of that name, or else is a variable for `${name}`."""
    fields = Fields(entry, "an entry", [*keys, "each"], report)
    if "each" not in fields:
        return [fields]
    expanded = []
    for node in fields.items("each"):
        row = _Row(Fields(node, "a row of `each`", None, report), report)
        values = {**fields.values, **row.row.values}
        names = {**fields.keys, **row.row.keys}
        pairs = [(names[key], row.fill(values[key])) for key in keys if key in values]
        for key in row.row.keys.keys() - row.used - set(keys):
            fix = report.suggest(key, keys)
            report.add(names[key].position, "unknown-key", f"the entry has no `${{{key}}}`", fix)
        expanded.append(Fields(replace(entry, pairs=pairs), "an entry", keys, report))
    return expanded
