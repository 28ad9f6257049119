"""What the pages hold besides Nadya programs, which `test_language.py` runs."""

import re
import tomllib

import pytest

from cases import ROOT, read_cases, write_files
from engines import rendered

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "tests/README.md"]
TUTORIAL = ROOT / "docs/tutorial.md"


def without_blocks(page):
    return re.sub(r"^(```+).*?^\1", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", without_blocks(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub("`.*?`", "", without_blocks(page))):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"](docs/{page.name})" not in readme] == []


def test_the_tutorial_shows_errors_as_they_are_printed():
    shown = re.findall(r"```nadya\n([^`]*)```\n\n```\n(.*?)\n```", TUTORIAL.read_text("utf-8"), re.S)
    assert shown
    for program, error in shown:
        assert rendered(re.sub(" *//~.*", "", program)).strip() == error


def test_the_tutorial_can_be_called_from_python(tmp_path, monkeypatch):
    write_files(tmp_path, read_cases(TUTORIAL)[-1].imported)
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", TUTORIAL.read_text("utf-8"), re.S)
    exec(example, {})


def test_the_architecture_lists_the_layers_of_the_import_contract():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"][0]
    first_table = re.search(r"(^\|.*\n)+", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M)[0]
    rows = re.findall(r"^\| (`.*?) \|", first_table, re.M)
    assert [row.replace("`", "").replace(",", " |") for row in rows] == contract["layers"][::-1]
