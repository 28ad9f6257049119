"""What each code means, for `nadya explain` and for docs/diagnostics.md, which running this module prints."""

import os
import re
import tomllib
from functools import cache
from textwrap import indent
from typing import NamedTuple

from nadya.diagnostics.codes import Code

_PAGE_HEADING = """\
# Diagnostics

<!-- `make docs` writes this page from compiler/nadya/diagnostics/explanations.toml. -->

`nadya explain CODE` prints the same text. The codes are stable. Each example runs as a test; `//~` marks the line that
is reported, and `//>` a line of output.
"""


class Explanation(NamedTuple):
    title: str
    text: str
    wrong: str = ""
    right: str = ""


@cache
def explanations() -> dict[str, Explanation]:
    with open(os.path.join(os.path.dirname(__file__), "explanations.toml"), "rb") as file:
        entries = tomllib.load(file)
    return {code.value: Explanation(**entries[code.value]) for code in Code}


def write_as_text(code: str) -> str:
    title, text, wrong, right = explanations()[code]
    severity = Code(code).severity
    wrong = re.sub(r"//~.*", f"// {severity}", wrong)
    programs = [
        f"{name}:\n\n{indent(program, '    ')}" for name, program in (("Wrong", wrong), ("Right", right)) if program
    ]
    return "\n".join([f"{severity}[{code}]: {title}\n", text, *programs]).replace("//>", "// prints").rstrip()


def write_page() -> str:
    parts = [_PAGE_HEADING]
    for code, (title, text, wrong, right) in explanations().items():
        parts += [f"## {code}\n", f"**{Code(code).severity.capitalize()}: {title}.**\n", text]
        parts += [f"```nadya\n{wrong}```\n", "Put right:\n", f"```nadya\n{right}```\n"] * bool(wrong)
    return "\n".join(parts)


if __name__ == "__main__":
    print(write_page(), end="")
