"""The code in the docs runs. A page's Python blocks share their variables."""

import re
import runpy
from pathlib import Path

import pytest

from tests.support import published

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The time limit")  # That depends on the machine.
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "__main__"}
    for number, block in enumerate(python_blocks(page), start=1):
        with published.if_offered():
            exec(compile(block, f"{page.name}, block {number}", "exec"), variables)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_api_reference_is_up_to_date():
    assert (
        runpy.run_path(ROOT / "docs" / "make_api.py")["page"]()
        == (ROOT / "docs" / "api.md").read_text()
    )
