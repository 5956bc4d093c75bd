"""The commands that make a package, and the arguments that they share."""

from __future__ import annotations

import argparse
from pathlib import Path

from ..project import Project


def add_project_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", type=Path, nargs="?", default=Path(), help="the pack (default: this folder)"
    )
    parser.add_argument(
        "--package",
        metavar="NAME",
        help="the package's name (default: tool.opwright.package in pyproject.toml, else the folder's name)",
    )
    parser.add_argument(
        "--output", metavar="DIR", type=Path, help="where to put the package (default: DIR/generated)"
    )


def project_of(args: argparse.Namespace) -> Project:
    return Project.find(args.folder, args.package, args.output)


def say(message: str) -> None:
    print(message, flush=True)


def shown(path: Path) -> Path:
    """The path as one would type it from the current folder."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
