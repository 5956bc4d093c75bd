"""`opwright build`."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path

from ..._errors import UsageError
from ..bundle import bundle
from ..native import Options
from ..pipeline import build
from . import add_project_arguments, project_of, say, shown


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_project_arguments(parser)
    parser.add_argument(
        "--portable", action="store_true", help="compile every instruction set, not just this CPU's"
    )
    product = parser.add_mutually_exclusive_group()
    product.add_argument(
        "--static", action="store_true", help="make only the static library; CC may be a cross compiler"
    )
    product.add_argument(
        "--bundle", metavar="DIR", type=Path, help="build portably, and lay a wheel's contents out in DIR"
    )
    parser.add_argument("-j", "--jobs", metavar="N", type=int, help="compilers at once (default: one a CPU)")


def _resolved(entry: str) -> Path:
    return Path(entry).resolve()


def run(args: argparse.Namespace) -> int:
    if args.jobs is not None and args.jobs < 1:
        raise UsageError(f"--jobs must be at least 1, got {args.jobs}")
    project = project_of(args)
    started = time.perf_counter()
    changed = build(project, Options(args.portable or args.bundle is not None, args.static, args.jobs), say)
    where = shown(project.destination)
    say(f"Built {where} in {time.perf_counter() - started:.1f} s" if changed else f"{where} is up to date")
    if args.bundle is not None:
        bundle(project, args.bundle)
    elif changed and not args.static and project.destination.parent not in map(_resolved, sys.path):
        say(f"To import it, put {shown(project.destination.parent)} on PYTHONPATH")
    return 0
