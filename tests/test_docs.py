import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_models_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text("utf-8"), re.S)
    names = {}
    exec(code, names)
    assert names["coupling"] > 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./]+)#?([\w-]*)\)", page.read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.M)
        assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
