"""Generated C compiles without a warning, for every instruction set."""

from pathlib import Path

import pytest
from fuzz.bodies import as_yaml, random_operator
from opwright._build import Options, Project, build

ROOT = Path(__file__).parents[2]
PACKS = {
    "built-in": ROOT,
    **{path.parent.name: path.parent for path in sorted(ROOT.glob("tests/packs/*/ops.yaml"))},
    "random": as_yaml([random_operator(seed) for seed in (*range(10), 60_064, 60_071)]),
}


@pytest.fixture(scope="module", params=PACKS)
def project(request, new_project, tmp_path_factory):
    pack = PACKS[request.param]
    return Project.find(ROOT, root=tmp_path_factory.mktemp("strict")) if pack == ROOT else new_project(pack)


# Some of gcc's warnings come from its optimiser, and none of clang's. gcc goes by the name `cc`, as in
# other builds, so that those find its objects in the cache.
@pytest.mark.parametrize(("compiler", "flags"), [("cc", ""), ("clang", "-Xclang -disable-llvm-passes -O0")])
def test_a_pack_has_no_warning(project, compiler, flags, monkeypatch):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("CFLAGS", f"-Wall -Wextra -Werror {flags}")
    build(project, Options(portable=True, static=True))
    assert (project.destination / project.archive).is_file()
