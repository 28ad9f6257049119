"""Runs the `nadya` command as a process, in the current folder."""

import subprocess
import sys
from pathlib import Path

NADYA = str(Path(sys.executable).with_name("nadya"))


def start(*arguments):
    return subprocess.Popen([NADYA, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8")


def nadya(*arguments, main=None):
    """Its status, output and errors. `main` is written to main.ndy first."""
    if main is not None:
        Path("main.ndy").write_bytes(main if isinstance(main, bytes) else main.encode())
    process = start(*arguments)
    output, errors = process.communicate(timeout=60)
    return process.returncode, output, errors
