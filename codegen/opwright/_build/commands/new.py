"""`opwright new`."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

import jinja2

from ..._errors import UsageError
from ..files import write
from ..project import package_name
from . import say

_STARTER = Path(__file__).parents[1] / "starter"
# A repository often has these before it has any code.
_MAY_EXIST = {".gitignore", "README.md"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="the folder to make or to fill")
    parser.add_argument("--package", metavar="NAME", help="the package's name (default: the folder's)")
    parser.add_argument(
        "--keep", action="store_true", help="add only the missing files, to make a pack ready for pip"
    )


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder")
    files = _starter_files(package_name(folder, args.package))
    existing = {name for name in files if os.path.lexists(folder / name)}
    if not args.keep and (clashes := sorted(existing - _MAY_EXIST)):
        raise UsageError(f"{folder} already has {', '.join(clashes)}; --keep adds only the missing files")
    if "ops.yaml" in existing:
        existing.add("README.md")  # it describes the starter's operator
    for name in sorted(files.keys() - existing):
        write(folder / name, files[name].encode())
        say(f"Wrote {folder / name}")
    quoted = shlex.quote(str(folder))
    say(f"\nWrite your operators in {folder / 'ops.yaml'}, then run")
    say(f"  opwright build {quoted}\n  opwright test {quoted}")
    return 0


def _starter_files(package: str) -> dict[str, str]:
    loader = jinja2.FileSystemLoader(_STARTER)
    environment = jinja2.Environment(loader=loader, keep_trailing_newline=True)
    files = {
        name.removesuffix(".jinja"): environment.get_template(name).render(package=package)
        for name in environment.list_templates(["jinja"])
    }
    files[".gitignore"] = files.pop("gitignore")  # packaging tools skip a name with a leading dot
    return files
