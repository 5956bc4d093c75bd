"""The shared passes, against golden files."""

from pathlib import Path

import pytest
from golden import HEADING
from opwright._compiler.flow import FIRST_PASSES
from opwright._targets.cpu.pipeline import EARLY_PASSES, PASSES
from opwright._transforms.rounding import round_by_planes, round_once

TESTS = Path(__file__).parents[1]
BY_NAME = {
    each.__name__: each for each in (*FIRST_PASSES, *EARLY_PASSES, round_once, round_by_planes, *PASSES)
}


@pytest.mark.parametrize("path", sorted(TESTS.glob("transforms/golden/*.ir")), ids=lambda path: path.stem)
def test_a_pass_gives_its_golden_file(golden_case, path):
    golden_case(path, BY_NAME)


def test_every_pass_has_a_golden_file():
    texts = (path.read_text(encoding="utf-8") for path in TESTS.glob("*/golden/*.ir"))
    assert BY_NAME.keys() <= {name for text in texts for name in HEADING.findall(text)}
