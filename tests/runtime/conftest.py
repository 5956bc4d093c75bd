import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def pack(build_pack):
    return build_pack(Path(__file__).parent / "pack", "runtime_pack")


@pytest.fixture
def program(pack):
    """Static mode, with a new default program."""
    pack.enable_static()
    main = pack.static.Program()
    with pack.static.program_guard(main, pack.static.Program()):
        yield main
    pack.disable_static()


@pytest.fixture(scope="session")
def python():
    """Runs code in a new interpreter that can import packages from `roots`, and returns what it printed."""

    def run(code, *roots, options=()):
        path = os.pathsep.join([*map(str, roots), *filter(None, [os.environ.get("PYTHONPATH")])])
        command = [sys.executable, *options, "-c", textwrap.dedent(code)]
        result = subprocess.run(
            command, env={**os.environ, "PYTHONPATH": path}, capture_output=True, text=True, timeout=120
        )
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    return run
