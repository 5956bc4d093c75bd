"""Fixtures for all the tests."""

import importlib
import os
import shutil
import sys
import textwrap
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pytest
from opwright._build import Options, Project, build
from opwright._build.files import digest
from opwright_runtime._call.pack import imported_packs

pytest_plugins = ["commands", "golden"]

# The kernels that the tests compile, here or in another process, are verified after each pass.
os.environ["OPWRIGHT_VERIFY"] = "1"

ROOT = Path(__file__).resolve().parents[1]


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the slow tests, and build packs as `opwright build` does",
    )


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(scope="session")
def shared():
    """The folder of public test data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the test data in ../shared is not here")
    return folder


@pytest.fixture
def untouched(monkeypatch):
    """Fills each new output with NaN, and gives the shapes of those that still hold nothing else."""
    made = []

    def marked(shape, dtype):
        made.append(np.full(shape, np.nan, dtype))
        return made[-1]

    def forget_plans():
        """Each holds the function that it was made with."""
        for pack in imported_packs.values():
            for operator in pack.operators.values():
                operator.forget_calls()

    monkeypatch.setattr("opwright_runtime._call.native.empty", marked)
    forget_plans()
    yield lambda: [array.shape for array in made if np.isnan(array).all()]
    forget_plans()


@pytest.fixture(scope="session")
def write_pack(tmp_path_factory):
    """Makes a new pack folder from a folder, from the text of ops.yaml, or from texts by file name."""

    def write(source):
        folder = tmp_path_factory.mktemp("pack")
        if isinstance(source, Path):
            # File by file, because copytree would carry over a read-only folder's mode.
            for path in source.rglob("*"):
                name = path.relative_to(source)
                if path.is_file() and name.parts[0] != "generated":
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, folder / name)
            return folder
        for name, text in (source if isinstance(source, Mapping) else {"ops.yaml": source}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
        return folder

    return write


@pytest.fixture(scope="session")
def new_project(write_pack):
    """A project for what `write_pack` takes. The source decides its name, so that the cache knows its C."""
    return lambda source, package=None: Project.find(
        write_pack(source), package or f"pack_{digest(repr(source))}"
    )


@pytest.fixture(scope="session")
def build_pack(new_project, pytestconfig):
    """Builds what `write_pack` takes, and returns the imported package. Each source is built once.

    The package gets a name of its own unless `package` gives one. Its pack is `Path(p.__file__).parents[2]`.
    """
    built = {}

    def build_and_import(source, package=None):
        key = repr(source), package
        if key not in built:
            project = new_project(source, package)
            build(project, Options(quick=pytestconfig.option.quick))
            sys.path.append(str(project.root))
            built[key] = importlib.import_module(project.package)
        return built[key]

    return build_and_import
