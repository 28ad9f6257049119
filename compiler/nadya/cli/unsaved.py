"""Runs, tests, compiles or lists a program for the language server, in a process of its own.

The job is one line of JSON on standard input. The process ends as soon as that input closes, so it cannot outlive
the server.
"""

import argparse
import json
import os
import sys
import threading
from contextlib import suppress

from nadya.analysis.marked import marked_functions
from nadya.analysis.workspace import Workspace
from nadya.cli.main import parse_command
from nadya.cli.process import finish_with, prepare_process
from nadya.cli.run import check_and_show, run_code
from nadya.cli.terminal import complain, write_output
from nadya.cli.test import Options, run_tests
from nadya.compilation import compile_script, listing
from nadya.diagnostics.model import has_errors
from nadya.errors import ERRORS_IN_TEXT, WRONG_CALL
from nadya.ide.examples import shown_bodies
from nadya.limits import BUDGETS, budget_variable

_LEVEL = 3
_BUILD_FOLDER = "build"


def _do(path: str, texts: dict[str, str], stage: str | None = None, function: str | None = None) -> int:
    """With no `stage`, it runs the program. With "test", it runs that function, or all the file's tests."""
    workspace, _ = check_and_show([path], texts)
    if workspace is None:
        return ERRORS_IN_TEXT
    if stage is None:
        return run_code(compile_script(workspace, path, _LEVEL), None, [])
    if stage == "test":
        return run_tests(workspace, [path], lambda name: function in (None, name), Options())
    bodies = shown_bodies(workspace.database, path, function)
    if not bodies:
        return complain(f"there is no function `{function}`, or no instance of it to show", WRONG_CALL)
    write_output(listing(workspace, bodies, stage, _LEVEL).encode())
    return 0


def _compile(path: str, texts: dict[str, str], arguments: argparse.Namespace) -> int:
    """By default into a folder of its own, so that no file of the user's is replaced."""
    from nadya.cli.compile import compile_program, usual_name
    from nadya.deploy.exports import has_nothing_to_run

    if not arguments.output and arguments.stage in ("object", "final"):
        os.makedirs(_BUILD_FOLDER, exist_ok=True)
        arguments.output, workspace = _BUILD_FOLDER, Workspace()
        workspace.set_texts(texts)
        exports = arguments.functions or marked_functions(workspace.database, path, "Extern")
        may_be_library = not arguments.kind and exports and not has_errors(workspace.reports_with_imports(path))
        if may_be_library and has_nothing_to_run(workspace.database, path):
            arguments.kind = "shared"
        if arguments.kind in ("shared", "static") and not arguments.header:
            arguments.header = os.path.join(_BUILD_FOLDER, usual_name(path, None) + ".h")
    return compile_program(arguments, texts, lambda file: write_output(os.fsencode(f"Wrote {os.path.abspath(file)}\n")))


def _end_with_the_input() -> None:
    os.read(0, 1)
    os._exit(WRONG_CALL)


if __name__ == "__main__":
    prepare_process()
    job = json.loads(sys.stdin.buffer.readline())
    os.environ.update({budget_variable(name): str(amount) for name, amount in zip(BUDGETS, job.pop("budgets"))})
    threading.Thread(target=_end_with_the_input, daemon=True).start()
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # If memory runs out, this goes before the editor does.
    if "flags" in job:
        parsed = parse_command(["compile", f"--input={job['path']}", *job["flags"]])
        finish_with(lambda: _compile(job["path"], job["texts"], parsed))
    finish_with(lambda: _do(**job))
