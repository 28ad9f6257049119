"""Puts users' text into Markdown so that it stays text."""

import re

_CODE_SPAN_OR_PUNCTUATION = re.compile(r"(`[^`]+`)(?!`)|([!-/:-@\[-`{-~])")
_CODE_SPAN_OR_ESCAPE = re.compile(r"(`[^`]+`)|\\(.)")


def code_block(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def prose(lines: list[str]) -> str:
    """Only `code` keeps its meaning: a comment cannot add a link, an image or HTML to a hover."""
    return "\n".join(_CODE_SPAN_OR_PUNCTUATION.sub(lambda found: found[1] or "\\" + found[2], line) for line in lines)


def join_paragraphs(paragraphs: list[str]) -> str:
    """A line break is enough next to a code block, but two paragraphs of prose need an empty line."""
    text = "".join(paragraphs[:1])
    for paragraph in paragraphs[1:]:
        text += ("\n" if text.endswith("```") or paragraph.startswith("```") else "\n\n") + paragraph
    return text


def plain_text(markdown: str) -> str:
    """For an editor that shows no Markdown."""
    lines, fence = [], ""
    for line in markdown.split("\n"):
        if line == fence or (not fence and line.startswith("```")):
            fence = "" if fence else line.rstrip("abcdefghijklmnopqrstuvwxyz")
        else:
            lines.append(line if fence else _CODE_SPAN_OR_ESCAPE.sub(lambda found: found[1] or found[2], line))
    return "\n".join(lines)
