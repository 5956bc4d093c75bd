"""Lays a built package out as it goes into a wheel."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from opwright_runtime._fingerprint import INCLUDE

from .._errors import CommandError
from .files import write
from .package import owned_files
from .project import Project


def copy_package(project: Project, site: Path) -> None:
    """Copies what Python needs of the package: all but the C and the static library."""
    for name in sorted(owned_files(project) - {project.archive}):
        if not name.startswith("c/"):
            write(site / project.package / name, (project.destination / name).read_bytes())


def bundle(project: Project, site: Path) -> None:
    """Copies the package, and a runtime for the machines that have no Opwright.

    A .pth file puts that copy after site-packages on sys.path. An installed Opwright therefore comes first,
    all the packs in a process use one runtime, and no two wheels own the same file.
    """
    fallback, hook = site / f"{project.package}.runtime", site / f"{project.package}.pth"
    for path in (site / project.package, fallback, hook):
        if os.path.lexists(path):
            raise CommandError(f"{path} already exists: --bundle needs a folder without it")
    copy_package(project, site)
    runtime = INCLUDE.parent
    shutil.copytree(runtime, fallback / runtime.name, ignore=shutil.ignore_patterns("__pycache__"))
    write(hook, f"{fallback.name}\n".encode())
