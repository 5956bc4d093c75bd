"""Generated C compiles without a warning."""

from pathlib import Path

import pytest
from fuzz.bodies import as_yaml, random_operator
from opwright._build import Options, Project, build

ROOT = Path(__file__).parents[2]
PACKS = [ROOT, *sorted(path.parent for path in ROOT.glob("tests/packs/*/ops.yaml"))]


@pytest.fixture(params=["gcc", "clang"], autouse=True)
def compiler(request, monkeypatch):
    monkeypatch.setenv("CC", request.param)
    monkeypatch.setenv("CFLAGS", "-Wall -Wextra -Werror")


def builds(folder, output):
    project = Project.find(folder, "strict", output)
    build(project, Options(portable=True, static=True))
    return (project.destination / project.archive).is_file()


@pytest.mark.parametrize("folder", PACKS, ids=lambda folder: "built-in" if folder == ROOT else folder.name)
def test_a_pack(folder, tmp_path):
    assert builds(folder, tmp_path)


def test_random_bodies(write_pack, tmp_path):
    assert builds(write_pack(as_yaml([random_operator(seed) for seed in range(24)])), tmp_path)
