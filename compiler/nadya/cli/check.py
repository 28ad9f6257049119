"""`nadya check`."""

import sys
import time

from nadya.analysis.workspace import Workspace
from nadya.cli.paths import source_files
from nadya.cli.terminal import complain, wants_colour
from nadya.diagnostics.model import has_errors
from nadya.diagnostics.render import render_all
from nadya.errors import ERRORS_IN_TEXT, WRONG_CALL
from nadya.files import named_like, read_source, stamp

_SECONDS_BETWEEN_POLLS = 0.05


def check(paths: list[str], as_json: bool, watch: bool) -> int:
    workspace = Workspace()
    if not watch:
        return _check_files(workspace, source_files(paths), as_json)
    seen: object = None
    while True:
        started = time.perf_counter()
        try:
            stamps = {path: stamp(path) for path in source_files(paths)}
        except OSError as error:  # The project's file is being edited.
            if (failure := (error.strerror, stamp(error.filename))) != seen:
                complain(f"{error.filename}: {error.strerror}; watching for changes", WRONG_CALL)
                seen = failure
            time.sleep(_SECONDS_BETWEEN_POLLS)
            continue
        # A large folder is polled less often.
        pause = max(_SECONDS_BETWEEN_POLLS, 10 * (time.perf_counter() - started))
        if stamps != seen or workspace.refresh():
            status = _check_files(workspace, list(stamps), as_json)
            milliseconds = (time.perf_counter() - started) * 1000
            complain(f"{'errors' if status else 'no errors'} ({milliseconds:.0f} ms); watching for changes", status)
            seen = stamps
        time.sleep(pause)


def _check_files(workspace: Workspace, files: list[str], as_json: bool) -> int:
    status = 0 if files else complain("there is no .ndy file to check", WRONG_CALL)
    texts = {}
    for path in files:
        try:
            texts[named_like(path, files[0])] = read_source(path)
        except OSError as error:
            status = complain(f"{path}: {error.strerror}", WRONG_CALL)
    workspace.set_texts(texts)
    reports = workspace.reports_with_imports(*texts)
    if as_json:
        import json

        print(json.dumps([report.as_json() for report in reports]), flush=True)
    else:
        sys.stderr.write(render_all(reports, workspace.text, wants_colour()))
    return status or ERRORS_IN_TEXT * has_errors(reports)
