"""The C that is the same for every pack: the runtime, and the routines of the window library.

Nothing of a pack reaches these units. So one object in the cache serves every pack, and a program that links
several packs may take a routine from any of them.
"""

from __future__ import annotations

from collections.abc import Collection

from opwright_runtime._fingerprint import INCLUDE

from .sources import Unit
from .toolchain import INSTRUCTION_SETS

_FOLDER = INCLUDE / "ow"
# For what every first build waits for. It compiles in half the time, and its few loops run as fast.
QUICK_FLAGS = ["-O1", "-ftree-vectorize"]
_CALLS = {"ow_scatter_float32": "ow_scatter_float64"}


def library_units(routines: Collection[str]) -> list[Unit]:
    """What a pack links if it calls these routines, such as `ow_slide_argmax_float32`."""
    needed = {*routines, *(_CALLS[name] for name in routines if name in _CALLS)}
    return [
        Unit("runtime", str(_FOLDER / "runtime.c"), QUICK_FLAGS),
        *[Unit("slide_plan", str(_FOLDER / "slide_plan.c"), [])] * bool(routines),
        *(_routine_unit(name, isa) for name in sorted(needed) for isa in INSTRUCTION_SETS),
    ]


def _routine_unit(name: str, isa: str) -> Unit:
    kind, _, lane = name.removeprefix("ow_").rpartition("_")
    defines = {"OW_NAME": name, "OW_ELEMENT": lane, "OW_ISA": isa}
    if kind == "scatter":
        source = "slide_scatter.c"
    else:
        source, fold = "slide_fold.c", kind.removeprefix("slide_")
        defines |= {"OW_FOLD": fold.removeprefix("arg"), "OW_POSITIONS": str(int(fold.startswith("arg")))}
    flags = [f"-D{macro}={value}" for macro, value in defines.items()]
    return Unit(f"{kind}_{lane}-{isa}", str(_FOLDER / source), flags, isa)
