"""The CPU's passes, against golden files."""

from pathlib import Path

import pytest
from opwright._targets.cpu import outlining
from opwright._targets.cpu.pipeline import PASSES


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("golden/*.ir")), ids=lambda path: path.stem
)
def test_a_pass_gives_its_golden_file(golden_case, path, monkeypatch):
    monkeypatch.setattr(outlining, "_LARGE", 4)  # so that its case fits a screen
    golden_case(path, {each.__name__: each for each in PASSES})
