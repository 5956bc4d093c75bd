"""Where a pack is, what its package is called, and where the output goes."""

from __future__ import annotations

import keyword
import re
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from .._errors import CommandError, UsageError

# A package of one of these names would hide a module that it needs itself.
_TAKEN = sys.stdlib_module_names | {"cffi", "ml_dtypes", "numpy", "opwright", "opwright_runtime", "scipy"}


@dataclass(frozen=True)
class Project:
    """`root` is the folder to put on sys.path; the package is made inside it."""

    folder: Path
    package: str
    root: Path

    @classmethod
    def find(cls, folder: Path, package: str | None = None, root: Path | None = None) -> Project:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder")
        if not (folder / "ops.yaml").is_file():
            raise UsageError(f"{folder} has no ops.yaml; `opwright new DIR` starts a pack")
        if package is None:
            package = _configured_name(folder / "pyproject.toml")
        folder = folder.resolve()
        return cls(folder, package_name(folder, package), (root or folder / "generated").resolve())

    @property
    def destination(self) -> Path:
        return self.root / self.package

    @property
    def cache(self) -> Path:
        return self.root / ".build" / self.package

    @property
    def archive(self) -> str:
        return f"lib{self.package}.a"


def package_name(folder: Path, given: str | None) -> str:
    """`given`, or else the folder's name made fit for both Python and C: `my-ops` gives `my_ops`."""
    name = given
    if name is None:
        name = re.sub(r"\W+", "_", folder.resolve().name, flags=re.ASCII).strip("_")
        if name[:1].isdigit():
            name = f"pack_{name}"
        if not name:
            raise UsageError(f"cannot make a package name of {folder.name!r}; give one with --package")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        problem = "it must be ASCII letters, digits and underscores, and start with a letter"
    elif keyword.iskeyword(name):
        problem = "it is a Python keyword"
    elif name in _TAKEN:
        problem = "it would hide the module of that name"
    else:
        return name
    raise UsageError(f"the package cannot be called {name!r}: {problem}; give another name with --package")


def _configured_name(pyproject: Path) -> str | None:
    if not pyproject.is_file():
        return None
    try:
        document = tomllib.loads(pyproject.read_text("utf-8-sig"))
    except ValueError as error:
        raise CommandError(f"{pyproject}: {error}") from None
    match document:
        case {"tool": {"opwright": {"package": str(name)}}}:
            return name
        case {"tool": {"opwright": {"package": other}}}:
            raise CommandError(f"{pyproject}: tool.opwright.package must be a string, got {other!r}")
    return None
