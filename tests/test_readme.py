"""The README's first screen, and the links of the manual."""

import doctest
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_first_entry_gives_the_call_that_is_shown(build_pack):
    blocks = dict(
        re.findall(r"```(yaml|pycon)\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    )
    build_pack(blocks["yaml"], "my_ops")
    example = doctest.DocTestParser().get_doctest(blocks["pycon"], {}, "README.md", None, 0)
    assert doctest.DocTestRunner().run(example) == (0, 2)


def anchors(page):
    titles = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{path}#{anchor}"
