"""Runs pytest with every pack, the built-in one too, compiled under AddressSanitizer and UBSan."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OUTPUT = ROOT / "build" / "sanitized"
FLAGS = "-O1 -g1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
# The runtime must be loaded before Python starts, but the compilers that the tests run need not inherit it.
PYTEST = "import os, sys, pytest; del os.environ['LD_PRELOAD']; sys.exit(pytest.main(sys.argv[1:]))"


def main():
    compiler = os.environ.get("CC", "gcc")
    runtime = subprocess.check_output(
        [*shlex.split(compiler), "-print-file-name=libasan.so"], text=True
    ).strip()
    if not Path(runtime).is_file():
        return f"{compiler} has no libasan.so: use gcc on Linux"
    environment = {**os.environ, "CC": compiler, "CFLAGS": FLAGS}
    build = [sys.executable, "-m", "opwright", "build", ROOT, "--output", OUTPUT]
    environment_of_tests = {
        **environment,
        "LD_PRELOAD": runtime,
        "PYTHONPATH": os.pathsep.join([str(OUTPUT), *filter(None, [os.environ.get("PYTHONPATH")])]),
        # Python frees little at exit, and an allocation that is too large must come back as MemoryError.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    # A report goes to the real stderr, which pytest must leave alone.
    tests = [sys.executable, "-c", PYTEST, "--capture=sys", *sys.argv[1:]]
    return subprocess.call(build, env=environment) or subprocess.call(tests, env=environment_of_tests)


if __name__ == "__main__":
    sys.exit(main())
