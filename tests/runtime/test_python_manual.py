import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["python.md", "static.md"])
def test_the_examples_run_and_print_what_the_page_shows(page):
    text = (DOCS / page).read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert any("assert" in example for example in examples)
    scope = {}
    exec("\n".join(examples), scope)
    for shown in re.findall(r"```text\n(.*?)…", text, re.DOTALL):
        assert str(scope["main"]).startswith(shown)
