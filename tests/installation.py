"""Installs the committed tree as users would, and uses it from outside the checkout. It needs a package index."""

import json
import shutil
import subprocess
import sys

import pytest

from cases import ROOT

COMPLETE_AND_CALL = """
import numpy, nadya
from nadya.ide.assist.completion import complete
from nadya.ide.session import Session
session = Session()
session.set_text("a", "")
assert {"print", "parallel"} <= {item.label for item in complete(session.workspace, session.cursor("a", 1, 1)).items}
assert nadya.loads("fun f(t : tensor<f64, 1>) -> f64 { sum(t) }").f(numpy.ones(3)) == 3
assert "site-packages" in nadya.__file__
"""


def library_of(package):
    return {path.relative_to(package) for path in package.rglob("*.ndy")}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed(source, tmp_path):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    programs = tmp_path / "environment/bin"
    run(sys.executable, "-m", "venv", programs.parent)
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(programs / "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("nadya-*.whl")
    run(programs / "pip", "install", "--quiet", requirement)
    (installed,) = programs.parent.glob("lib/*/site-packages/nadya")
    assert library_of(installed) == library_of(ROOT / "compiler/nadya") != set()
    assert {path.name for path in installed.glob("*/*")} >= {"nadya.lark", "nadya.tables", "explanations.toml"}

    shutil.copy(ROOT / "examples/blur.ndy", tmp_path)
    run(programs / "nadya", "check", "blur.ndy")
    assert "####" in run(programs / "nadya", "run", "blur.ndy")
    run(programs / "nadya", "compile", "blur.ndy")
    assert "####" in run(tmp_path / "blur")
    assert "Right:" in run(programs / "nadya", "explain", "data-race")
    run(programs / "python", "-c", COMPLETE_AND_CALL)
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}})
    shutdown = json.dumps({"jsonrpc": "2.0", "id": 2, "method": "shutdown"})
    messages = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in (request, shutdown))
    assert '"hoverProvider": true' in run(programs / "nadya-ls", "--stdio", input=messages)
