"""Compiles the C files whose text, headers, flags or compiler have changed, several at a time."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .files import Report, digest, file_digest, load_record, save_record
from .sources import Unit
from .toolchain import Toolchain, run


class ObjectCache:
    """Object files under `cache`, each with a record of the files that it was made from.

    The compiler and the flags are in an object's name, so builds with different ones do not evict each other.
    """

    def __init__(self, cache: Path, toolchain: Toolchain) -> None:
        self._cache = cache
        self._toolchain = toolchain
        self._digest = functools.cache(lambda path: file_digest(cache / path))

    def compile(self, units: Sequence[Unit], jobs: int | None, report: Report) -> list[Path]:
        """Returns each unit's object file."""
        stale = [unit for unit in units if not self._is_fresh(unit)]
        # Longest first, so that no core is left alone with a long one at the end.
        stale.sort(key=lambda unit: -(self._cache / unit.source).stat().st_size)
        pool = ThreadPoolExecutor(jobs or _usable_cpus())
        try:
            running = {pool.submit(self._compile, unit): unit for unit in stale}
            for count, future in enumerate(as_completed(running), 1):
                unit, (warnings, record) = running[future], future.result()
                save_record(self._object(unit).with_suffix(".json"), record)
                report(f"[{count}/{len(stale)}] Compiled {unit.name}\n{warnings}".rstrip())
        finally:
            pool.shutdown(cancel_futures=True)
        return [self._object(unit) for unit in units]

    def _object(self, unit: Unit) -> Path:
        key = digest(self._toolchain.identity, unit.source, unit.flags)
        return self._cache / "objects" / f"{unit.name}-{key}.o"

    def _is_fresh(self, unit: Unit) -> bool:
        record = load_record(self._object(unit).with_suffix(".json"))
        return bool(record) and all(self._digest(path) == known for path, known in record.items())

    def _compile(self, unit: Unit) -> tuple[str, dict[str, str | None]]:
        target = self._object(unit)
        target.parent.mkdir(exist_ok=True)
        # A folder of its own, because a compiler that outlived a killed build may still be writing.
        with tempfile.TemporaryDirectory(dir=self._cache / "tmp") as name:
            scratch = Path(name)
            started = scratch.stat().st_mtime_ns
            command = [*self._toolchain.cc, *unit.flags, *self._toolchain.cflags, "-c", unit.source]
            command += ["-MMD", "-MT", "object", "-MF", f"{scratch}/rule", "-o", f"{scratch}/object.o"]
            warnings = run(command, self._cache, doing=f"compiling {unit.source}")
            finished = scratch.stat().st_mtime_ns
            inputs = prerequisites(os.fsdecode((scratch / "rule").read_bytes()))
            (scratch / "object.o").replace(target)
        record = {path: file_digest(self._cache / path) for path in inputs}
        record[str(target.relative_to(self._cache))] = file_digest(target)
        # The compiler may have read the old text of a file that was saved meanwhile.
        if any(started < (self._cache / path).stat().st_mtime_ns <= finished for path in inputs):
            return warnings, {}
        return warnings, record


def prerequisites(rule: str) -> list[str]:
    """The files in a make rule for one target, as the compiler's -MMD writes it."""
    line = rule.replace("\\\n", " ").partition("\n")[0]
    words = re.findall(r"(?:\\[ \t]|[^ \t])+", line)[1:]
    return [re.sub(r"\\([ \t#:])", r"\1", word).replace("$$", "$") for word in words]


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
