"""Reads language tests from Markdown. tests/README.md describes the format."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass
class Case:
    name: str
    text: str

    def marks(self, sign):
        lines = enumerate(self.text.split("\n"), 1)
        return [(number, found[1].rstrip()) for number, line in lines if (found := re.search(f"//{sign} ?(.*)", line))]


def read_cases(path):
    """Each `nadya` block is one program, named after the heading above it."""
    cases, heading, count = [], "", 0
    for match in re.finditer(r"^#+ ([^\n]*)|^(```+)(\w*)\n(.*?)^\2", path.read_text("utf-8"), flags=re.M | re.S):
        if match[1]:
            heading, count = match[1], 0
        elif match[3] == "nadya":
            count += 1
            cases.append(Case(f"{path.stem}: {heading}" + f" ({count})" * (count > 1), match[4]))
    return cases


def all_cases():
    pages = [*sorted(ROOT.glob("tests/language/*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "README.md"]
    examples = [Case(f"examples: {path.name}", path.read_text("utf-8")) for path in sorted(ROOT.glob("examples/*.ndy"))]
    return [case for page in pages for case in read_cases(page)] + examples
