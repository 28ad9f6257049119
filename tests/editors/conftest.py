"""`make test-editors` installs the editors that these tests drive."""

import os
import re
import sys
from pathlib import Path

import pytest

from cases import ROOT


@pytest.fixture
def setup_from_docs():
    """The code block in a language, so that what users are told is what is run."""
    page = (ROOT / "docs/editors.md").read_text()
    return lambda language: re.search(rf"```{language}\n(.*?)```", page, flags=re.S)[1]


@pytest.fixture
def environment(tmp_path):
    """With a home of its own, the editors, and `nadya-ls`."""
    programs = [str(Path(sys.executable).parent), str(ROOT / ".editors/bin"), os.environ["PATH"]]
    (tmp_path / "home").mkdir()
    return {"HOME": str(tmp_path / "home"), "PATH": os.pathsep.join(programs), "LANG": "C.UTF-8", "TERM": "xterm"}


@pytest.fixture
def program(tmp_path):
    """It lacks a `mut`, and has an emoji before the mistake."""
    path = tmp_path / "my work" / "main.ndy"
    path.parent.mkdir()
    path.write_text(
        "let image = tensor((3, 4), 0)\n/* 😀 */ image[0] <- 7\nlet window = &image[0:3:2, 1:4]\nprint( window )\n"
    )
    return path
