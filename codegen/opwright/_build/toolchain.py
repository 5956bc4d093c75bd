"""The C compiler named by CC and CFLAGS, and what it targets."""

from __future__ import annotations

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._errors import CommandError, UsageError
from .files import digest

# In rising order, each with its features: `-mavx2` turns one on, and `__AVX2__` says that it is on.
INSTRUCTION_SETS = {
    "baseline": (),
    "avx2": ("avx2", "fma", "f16c"),
    "avx512": ("avx2", "fma", "f16c", "avx512f", "avx512bw", "avx512dq", "avx512vl"),
}

_DEFAULTS = ("-std=gnu11", "-O2", "-pipe", "-Wno-psabi")
# Integers wrap, and each float operation rounds by itself, as in the reference. These come after the user's
# flags, because no macro tells of fused operations, nor under clang of most other liberties.
ARITHMETIC = ("-fwrapv", "-fno-fast-math", "-ffp-contract=off", "-fno-math-errno")


@dataclass(frozen=True)
class Toolchain:
    """`macros` are the compiler's predefined ones, which tell its target."""

    cc: tuple[str, ...]
    cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    macros: Mapping[str, str]
    identity: str

    @classmethod
    def from_environment(cls) -> Toolchain:
        cc = _program("CC", ("cc", "gcc", "clang"), "C compiler")
        cflags = words_of("CFLAGS")
        macros = _macros([*cc, *cflags])
        if not _is_ieee(macros):
            raise CommandError(
                "kernels rely on IEEE arithmetic: take -ffast-math and its kin out of CFLAGS and CC"
            )
        search_paths = [os.environ.get(name) for name in ("CPATH", "C_INCLUDE_PATH")]
        identity = digest(macros, run([*cc, "--version"]), search_paths)
        return cls(cc, cflags, words_of("LDFLAGS"), macros, identity)

    @property
    def is_apple(self) -> bool:
        return "__APPLE__" in self.macros

    @property
    def is_cross(self) -> bool:
        """Whether the output is for another processor than the one that runs this Python."""
        macro = {"x86_64": "__x86_64__", "aarch64": "__aarch64__", "arm64": "__aarch64__"}
        host = macro.get(platform.machine())
        return host is not None and host not in self.macros

    def instruction_sets(self, *, portable: bool) -> list[str]:
        """All that the target has, or for a local build those that this CPU and OPWRIGHT_ISA allow."""
        names = list(INSTRUCTION_SETS)
        cap = names[-1] if portable else os.environ.get("OPWRIGHT_ISA") or names[-1]
        if cap not in names:
            raise UsageError(f"OPWRIGHT_ISA must be one of {', '.join(names)}, got {cap!r}")
        if "__x86_64__" not in self.macros:
            return ["baseline"]
        names = names[: names.index(cap) + 1]
        if portable or self.is_cross:
            return names
        native = _macros([*self.cc, "-march=native"])
        return [name for name in names if all(f"__{on.upper()}__" in native for on in INSTRUCTION_SETS[name])]

    def compile_command(self, isa: str | None, flags: Sequence[str]) -> list[str]:
        """All of the command but its files."""
        features = [f"-m{feature}" for feature in INSTRUCTION_SETS[isa or "baseline"]]
        return [*self.cc, *_DEFAULTS, *features, *flags, *self.cflags, *ARITHMETIC]

    def link_command(self, output: str, objects: Sequence[str]) -> list[str]:
        """The command that links a Python extension."""
        kind = ["-bundle", "-undefined", "dynamic_lookup"] if self.is_apple else ["-shared"]
        return [*self.cc, *self.cflags, *kind, "-o", output, *objects, *self.ldflags, "-lm", "-pthread"]

    def check_link(self, folder: Path) -> None:
        """Refuses flags that link in the start-up code which sets flush-to-zero, or the x87's precision."""
        plan = run([*self.link_command(os.devnull, [os.devnull]), "-###"], folder, doing="checking LDFLAGS")
        if re.search(r"\bcrt(fastmath|prec\d+)\.o\b", plan):
            raise CommandError(
                "importing the package would change the floating-point mode of the whole process: "
                "take -ffast-math and its kin out of CFLAGS, LDFLAGS and CC"
            )

    def archiver(self) -> tuple[str, ...]:
        # A cross compiler knows the `ar` of its own binutils.
        return _program("AR", (run([*self.cc, "-print-prog-name=ar"]).strip(), "ar"), "archiver")


def python_include_flags() -> list[str]:
    folders = dict.fromkeys(sysconfig.get_path(name) for name in ("include", "platinclude"))
    if not any((Path(folder) / "Python.h").is_file() for folder in folders):
        raise CommandError(
            f"Python.h is not in {next(iter(folders))}: install Python's headers "
            f"(`apt install python3.{sys.version_info.minor}-dev` or `dnf install python3-devel`)"
        )
    return [f"-I{folder}" for folder in folders]


def run(command: Sequence[str], cwd: Path | None = None, *, doing: str | None = None) -> str:
    """Runs a tool and returns all that it printed."""
    done = subprocess.run(
        command,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        what = doing or f"`{shlex.join(command)}`"
        raise CommandError(f"{what} failed with status {done.returncode}\n{done.stdout}".rstrip())
    return done.stdout


def _is_ieee(macros: Mapping[str, str]) -> bool:
    """Whether the compiler owns up to no liberty with floats. gcc's two macros cover all of its flags."""
    return (
        "__FAST_MATH__" not in macros
        and macros.get("__FINITE_MATH_ONLY__") != "1"
        and "0" not in (macros.get("__GCC_IEC_559"), macros.get("__GCC_IEC_559_COMPLEX"))
        and macros.get("__FLT_EVAL_METHOD__", "0") in ("0", "16")  # or floats are computed in a wider type
    )


def _macros(command: list[str]) -> dict[str, str]:
    listing = run([*command, "-dM", "-E", "-x", "c", os.devnull])
    return dict(re.findall(r"^#define (\w+) (.*)$", listing, re.MULTILINE))


def words_of(variable: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(os.environ.get(variable, "")))
    except ValueError as error:
        raise UsageError(f"cannot read {variable}: {error}") from None


def _program(variable: str, defaults: Sequence[str], what: str) -> tuple[str, ...]:
    """The command in `variable`, or else the first default that is installed."""
    given = words_of(variable)
    for name, *arguments in [given] if given else [(default,) for default in defaults]:
        if found := shutil.which(name):
            return (os.path.abspath(found), *arguments)
    if given:
        raise CommandError(f"the {what} {given[0]!r} was not found: install it, or set {variable} to another")
    remedy = "xcode-select --install" if sys.platform == "darwin" else "apt install build-essential"
    raise CommandError(f"no {what} was found: install one (`{remedy}`), or name it in {variable}")
