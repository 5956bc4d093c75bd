"""Turns a pack's C into the static library and the Python extension."""

from __future__ import annotations

import io
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

import cffi
from opwright_runtime._fingerprint import INCLUDE, runtime_fingerprint

from .._errors import CommandError
from .files import Report, digest, file_digest, load_record, save_record, write
from .objects import ObjectCache
from .project import Project
from .sources import Sources, Unit
from .toolchain import Toolchain, python_include_flags, run

EXTENSION = "_native.abi3.so"

_STAMP_DECLARATIONS = "const char *ow_fingerprint(void);\nconst char *ow_runtime_fingerprint(void);\n"
# -iquote, so that a header named after the pack cannot hide a system header. Hidden symbols, so that a
# function of the same name in libc or in another pack cannot stand in for one of this pack's.
_COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden", "-pthread", "-iquote", "c", f"-I{INCLUDE}"]


@dataclass(frozen=True)
class Options:
    """`portable` compiles every instruction set, and `static` leaves out the Python extension."""

    portable: bool = False
    static: bool = False
    jobs: int | None = None


def compile_libraries(
    project: Project, sources: Sources, options: Options, report: Report
) -> dict[str, bytes]:
    """Works in the cache alone, so a failure leaves the package as it was. Returns files by name."""
    toolchain = Toolchain.from_environment()
    if toolchain.is_cross and not options.static:
        raise CommandError("CC compiles for another processor, which this Python cannot load: add --static")
    _stage(project.cache, sources)
    units = _kernel_units(project, sources, toolchain.instruction_sets(portable=options.portable))
    glue = [] if options.static else _glue_units(project, sources)
    objects = ObjectCache(project.cache, toolchain).compile(units + glue, options.jobs, report)

    archive = [*toolchain.archiver(), "rcs"]
    libraries = {project.archive: _link(project, project.archive, archive, objects[: len(units)], [], report)}
    if not options.static:
        kind = ["-bundle", "-undefined", "dynamic_lookup"] if toolchain.is_apple else ["-shared"]
        link = [*toolchain.cc, *toolchain.cflags, *kind, "-o"]
        after = [*toolchain.ldflags, "-lm", "-pthread"]
        libraries[EXTENSION] = _link(project, EXTENSION, link, objects, after, report)
    return libraries


def _stage(cache: Path, sources: Sources) -> None:
    staged = {cache / name: text for name, text in sources.files.items() if name.startswith("c/")}
    for path in list((cache / "c").rglob("*")):
        if path.is_file() and path not in staged:
            path.unlink()
    for path, text in staged.items():
        write(path, text.encode())


def _kernel_units(project: Project, sources: Sources, isas: list[str]) -> list[Unit]:
    available = [f"-DOW_HAVE_{isa.upper()}" for isa in isas if isa != "baseline"]
    units = [
        replace(unit, flags=[*unit.flags, *_COMMON_FLAGS, *([] if unit.isa else available)])
        for unit in sources.units
        if unit.isa is None or unit.isa in isas
    ]
    # With the pack's header forced in, a function whose parameters are wrong does not compile.
    declarations = ["-include", f"c/{project.package}.h", "-iquote", str(project.folder)]
    for unit in sources.handwritten:
        flags = [*unit.flags, *_COMMON_FLAGS, *declarations]
        units.append(replace(unit, source=str(project.folder / unit.source), flags=flags))
    return units


def _glue_units(project: Project, sources: Sources) -> list[Unit]:
    """The cffi module, and the fingerprints, which are apart from it because they change more often."""
    python = python_include_flags()
    stamp = (
        f"{_STAMP_DECLARATIONS}"
        f'const char *ow_fingerprint(void) {{ return "{sources.fingerprint}"; }}\n'
        f'const char *ow_runtime_fingerprint(void) {{ return "{runtime_fingerprint()}"; }}\n'
    )
    write(project.cache / "fingerprint.c", stamp.encode())
    _write_binding(project, sources)
    return [
        Unit("fingerprint", "fingerprint.c", _COMMON_FLAGS),
        Unit("binding", "binding.c", ["-O2", *_COMMON_FLAGS, *python]),
    ]


def _write_binding(project: Project, sources: Sources) -> None:
    path, note = project.cache / "binding.c", project.cache / "binding.json"
    inputs = digest(sources.cdef, sources.binding, _STAMP_DECLARATIONS, cffi.__version__)
    if load_record(note) == {"inputs": inputs, "output": file_digest(path)}:
        return
    ffi = cffi.FFI()
    ffi.cdef(f"{sources.cdef}\n{_STAMP_DECLARATIONS}")
    ffi.set_source(f"{project.package}._native", f"{sources.binding}\n{_STAMP_DECLARATIONS}")
    with redirect_stdout(io.StringIO()):  # cffi announces the file
        ffi.emit_c_code(str(path))
    save_record(note, {"inputs": inputs, "output": file_digest(path)})


def _link(
    project: Project, name: str, before: list[str], objects: list[Path], after: list[str], report: Report
) -> bytes:
    """Runs `before OUTPUT objects after`, unless the cache has its result."""
    path, note = project.cache / name, project.cache / f"{name}.json"
    names = [str(found.relative_to(project.cache)) for found in objects]
    inputs = digest(before, names, after, [file_digest(found) for found in objects])
    if load_record(note) != {"inputs": inputs, "output": file_digest(path)}:
        with tempfile.TemporaryDirectory(dir=project.cache / "tmp") as scratch:
            output = Path(scratch, name)
            warnings = run([*before, str(output), *names, *after], project.cache, doing=f"linking {name}")
            output.replace(path)
        save_record(note, {"inputs": inputs, "output": file_digest(path)})
        report(f"Linked {name}\n{warnings}".rstrip())
    return path.read_bytes()
