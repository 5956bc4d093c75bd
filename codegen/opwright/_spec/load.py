"""The stages of reading a pack, in order."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from .diagnostics import Position
from .history import link_histories
from .invoke import link_invokes
from .model import Pack
from .reader import folder_files, read_files
from .report import Report
from .splice import splice_pack


def analyse(files: Mapping[str, bytes], report: Report) -> Pack:
    """As much of a pack as can be read. Its mistakes go to the report."""
    if "ops.yaml" not in files:
        report.add(Position("ops.yaml", 1, 1), "file", "a pack needs an ops.yaml, and this folder has none")
    pack = read_files(files, report)
    return splice_pack(link_invokes(link_histories(pack, report), report), report)


def load_pack(folder: Path) -> Pack:
    """A pack that can be built. Raises SpecError with every mistake."""
    report = Report(strict=True)
    pack = analyse(folder_files(folder, report), report)
    report.raise_errors()
    return pack
