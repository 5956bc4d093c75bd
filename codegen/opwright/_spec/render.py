"""Diagnostics as text for a terminal."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .diagnostics import Diagnostic
from .report import Report
from .tree import decode, read_bytes

_WIDTH = 160
_MESSAGE = 2000


def printable(text: str) -> str:
    """One line, with nothing in it that a terminal or a CI log would act on."""
    shown = text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return shown.replace("##[", "##\\[")


def source_lines(path: Path) -> list[str]:
    ignored = Report(strict=False)
    data = read_bytes(path, ignored)
    source = None if data is None else decode(path.name, data, ignored)
    return source.text.split("\n") if source else []


def _excerpt(line: str, column: int) -> list[str]:
    start = max(0, column - 1 - _WIDTH // 2) if len(line) > _WIDTH else 0
    line = line.replace("\t", " ")
    lead = "…" if start else ""
    before = lead + printable(line[start : column - 1])
    shown = lead + printable(line[start : start + _WIDTH]) + ("…" if len(line) > start + _WIDTH else "")
    width = sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in before
    )
    return [f"  | {shown}".rstrip(), f"  | {' ' * width}^"]


def render(diagnostics: Iterable[Diagnostic], folder: Path) -> str:
    """Each diagnostic with its source line, a caret and its fix. There is no newline at the end."""
    lines_of = cache(lambda file: source_lines(folder / file))
    out = []
    for found in diagnostics:
        message = found.message if len(found.message) <= _MESSAGE else found.message[:_MESSAGE] + "…"
        out.append(printable(f"{found.position}: {found.severity}: {message} [{found.rule}]"))
        lines = lines_of(found.position.file)
        if 0 < found.position.line <= len(lines):
            out += _excerpt(lines[found.position.line - 1], found.position.column)
        if found.fix:
            out.append(f"  fix: {printable(found.fix)}")
    return "\n".join(out)
