"""`opwright generate`."""

from __future__ import annotations

import argparse

from ..._errors import CommandError
from ..pipeline import generate, stale_files
from . import add_project_arguments, project_of, say, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_arguments(parser)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the output is stale")


def run(args: argparse.Namespace) -> int:
    project = project_of(args)
    where = shown(project.destination)
    if args.check and (stale := stale_files(project)):
        listing = "".join(f"\n  {name}" for name in stale)
        raise CommandError(f"{where} is stale; `opwright generate` would change{listing}")
    changed = not args.check and generate(project, say)
    say(f"Wrote {where}" if changed else f"{where} is up to date")
    return 0
