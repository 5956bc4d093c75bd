"""Turns a pack's C into the static library and the Python extension."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path

import cffi
from opwright_runtime._fingerprint import INCLUDE, runtime_fingerprint

from .._errors import CommandError
from .cache import Cache
from .files import Report, digest, file_digest, load_record, save_record, write
from .library import QUICK_FLAGS, library_units
from .objects import Compiler
from .project import Project
from .sources import Sources, Unit
from .toolchain import Toolchain, python_include_flags, run

EXTENSION, CUDA_LIBRARY = "_native.abi3.so", "_cuda.so"

_GLUE = ("map", "xla", "xla_cpu", "xla_relay")
_STAMP_DECLARATIONS = "const char *ow_fingerprint(void);\nconst char *ow_runtime_fingerprint(void);\n"
# -iquote, so that a header named after the pack cannot hide a system header. Hidden symbols, so that a
# function of the same name in libc or in another pack cannot stand in for one of this pack's.
COMMON_FLAGS = ["-fPIC", "-fvisibility=hidden", "-pthread", "-iquote", "c", "-I", str(INCLUDE)]


@dataclass(frozen=True)
class Options:
    """`portable` compiles every instruction set, not just this CPU's, and `static` leaves out the extension.

    `quick` compiles only the best set in earnest. The baseline stays as a slow fallback, and the others go.
    `cuda` adds the library for the GPU.
    """

    portable: bool = False
    static: bool = False
    jobs: int | None = None
    quick: bool = False
    cuda: bool = False


def compile_libraries(
    project: Project, sources: Sources, options: Options, report: Report
) -> dict[str, bytes]:
    """Works outside the package, so a failure leaves the package as it was. Returns files by name."""
    toolchain = Toolchain.from_environment()
    if toolchain.is_cross and not options.static:
        raise CommandError("CC compiles for another processor, which this Python cannot load: add --static")
    if not options.static:
        toolchain.check_link(project.cache)
    cache = Cache.open(project.cache / "cache")
    stage(project.cache, sources.files, "c")
    isas = toolchain.instruction_sets(portable=options.portable)
    if options.quick and len(isas) > 1:
        kernels = _kernel_units(project, sources, {"baseline": ["-Og"], isas[-1]: []})
    else:
        kernels = _kernel_units(project, sources, {isa: [] for isa in isas})
    units = kernels if options.static else kernels + _glue_units(project, sources, cache)
    codes = Compiler(project, toolchain, cache).compile(units, options.jobs, report)
    # Numbered, because an archive keeps one member of a name, and two hand-written files may share theirs.
    objects = [(f"{place}-{unit.name}.o", codes[place]) for place, unit in enumerate(units)]

    def archive_command(output: str, members: list[str]) -> list[str]:
        return [*toolchain.archiver(), "rcs", output, *members]

    libraries = {
        project.archive: link(
            project, project.archive, archive_command, dict(objects[: len(kernels)]), report
        )
    }
    if not options.static:
        libraries[EXTENSION] = link(project, EXTENSION, toolchain.link_command, dict(objects), report)
    return libraries


def stage(cache: Path, files: Mapping[str, str], folder: str) -> None:
    staged = {cache / name: text for name, text in files.items() if name.startswith(f"{folder}/")}
    for path in list((cache / folder).rglob("*")):
        if path.is_file() and path not in staged:
            path.unlink()
    for path, text in staged.items():
        write(path, text.encode())


def _kernel_units(project: Project, sources: Sources, isas: Mapping[str, list[str]]) -> list[Unit]:
    """`isas` has the instruction sets to compile, each with flags of its own."""
    available = [f"-DOW_HAVE_{isa.upper()}" for isa in isas if isa != "baseline"]
    units = [
        replace(unit, flags=[*unit.flags, *COMMON_FLAGS, *(isas[unit.isa] if unit.isa else available)])
        for unit in (*sources.units, *library_units(sources.routines))
        if unit.isa is None or unit.isa in isas
    ]
    # With the pack's header forced in, a function whose parameters are wrong does not compile.
    declarations = ["-include", f"c/{project.package}.h", "-iquote", str(project.folder)]
    for unit in sources.handwritten:
        flags = [*unit.flags, *COMMON_FLAGS, *declarations]
        units.append(replace(unit, source=str(project.folder / unit.source), flags=flags))
    return units


def _glue_units(project: Project, sources: Sources, cache: Cache) -> list[Unit]:
    """The cffi module, what only it calls, and the fingerprints, which change more often than it does."""
    python = python_include_flags()
    stamp = (
        f"{_STAMP_DECLARATIONS}"
        f'const char *ow_fingerprint(void) {{ return "{sources.fingerprint}"; }}\n'
        f'const char *ow_runtime_fingerprint(void) {{ return "{runtime_fingerprint()}"; }}\n'
    )
    write(project.cache / "fingerprint.c", stamp.encode())
    write(project.cache / "binding.c", _binding(project, sources, cache))
    return [
        Unit("fingerprint", "fingerprint.c", COMMON_FLAGS),
        *(Unit(name, str(INCLUDE / "ow" / f"{name}.c"), [*QUICK_FLAGS, *COMMON_FLAGS]) for name in _GLUE),
        Unit("python", str(INCLUDE / "ow" / "python.c"), ["-O2", *COMMON_FLAGS, *python]),
        Unit("binding", "binding.c", ["-O1", *COMMON_FLAGS, *python]),
    ]


def _binding(project: Project, sources: Sources, cache: Cache) -> bytes:
    """The C of the cffi module."""
    name = f"{project.package}._native"
    declarations, source = (f"{text}\n{_STAMP_DECLARATIONS}" for text in (sources.cdef, sources.binding))
    key = digest(name, declarations, source, cffi.__version__)
    if (known := cache.get(key)) is not None:
        return known
    ffi, path = cffi.FFI(), project.cache / "tmp" / "binding.c"
    ffi.cdef(declarations)
    ffi.set_source(name, source)
    with redirect_stdout(io.StringIO()):  # cffi announces the file
        ffi.emit_c_code(str(path))
    cache.put(key, path.read_bytes())
    return path.read_bytes()


def link(
    project: Project,
    name: str,
    command: Callable[[str, list[str]], list[str]],
    objects: Mapping[str, bytes],
    report: Report,
) -> bytes:
    """Runs `command(output, objects)`, unless the last build ran the same on the same."""
    path, note = project.cache / name, project.cache / f"{name}.json"
    inputs = digest(command(name, list(objects)), hashlib.sha256(b"".join(objects.values())).hexdigest())
    if load_record(note) != {"inputs": inputs, "output": file_digest(path)}:
        with tempfile.TemporaryDirectory(dir=project.cache / "tmp") as scratch:
            for member, code in objects.items():
                Path(scratch, member).write_bytes(code)
            words = command(f"{scratch}/{name}", [f"{scratch}/{member}" for member in objects])
            warnings = run(words, project.cache, doing=f"linking {name}")
            Path(scratch, name).replace(path)
        save_record(note, {"inputs": inputs, "output": file_digest(path)})
        report(f"Linked {name}\n{warnings}".rstrip())
    return path.read_bytes()
