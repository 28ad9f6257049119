"""Puts users' text into Markdown so that it stays text."""

import re

_CODE_SPAN_OR_PUNCTUATION = re.compile(r"(`[^`]+`)(?!`)|([!-/:-@\[-`{-~])")


def code_block(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def prose(lines: list[str]) -> str:
    """Only `code` keeps its meaning: a comment cannot add a link, an image or HTML to a hover."""
    return "\n".join(_CODE_SPAN_OR_PUNCTUATION.sub(lambda found: found[1] or "\\" + found[2], line) for line in lines)
