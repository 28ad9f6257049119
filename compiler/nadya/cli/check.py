"""`nadya check`."""

import os
import sys
import time

from nadya import cache
from nadya.cli.paths import source_files
from nadya.cli.terminal import complain, wants_colour
from nadya.errors import ERRORS_IN_TEXT, WRONG_CALL
from nadya.files import named_like, read_source, stamp
from nadya.limits import budgets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from nadya.analysis.workspace import Workspace
    from nadya.diagnostics.model import Report

_SECONDS_BETWEEN_POLLS = 0.05


def check(paths: list[str], as_json: bool, watch: bool, use_cache: bool) -> int:
    """An answer from the cache imports nothing of the compiler."""
    if watch:
        return _watch(paths, as_json)
    texts, status = _read(source_files(paths))
    key = cache.cache_key("check", _folder_of_names(texts), list(texts), as_json, wants_colour(), budgets())
    if not (answer := use_cache and cache.recall(key, texts)):
        workspace = _new_workspace()
        reports = _reports(workspace, texts)
        answer = _answer(workspace, reports, as_json)
        if use_cache and not any(map(_may_not_recur, reports)):
            cache.remember(key, workspace.disk.snapshot() | texts, answer)
    return max(status, _show(answer, as_json))


def _may_not_recur(report: "Report") -> bool:
    from nadya.ir.failures import OUT_OF_MEMORY

    return report.code == "internal-error" or OUT_OF_MEMORY in report.message


def _folder_of_names(texts: dict[str, str]) -> str:
    return "" if all(map(os.path.isabs, texts)) else os.getcwd()


def _watch(paths: list[str], as_json: bool) -> int:
    workspace = _new_workspace()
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
            texts, status = _read(list(stamps))
            status = max(status, _show(_answer(workspace, _reports(workspace, texts), as_json), as_json))
            milliseconds = (time.perf_counter() - started) * 1000
            complain(f"{'errors' if status else 'no errors'} ({milliseconds:.0f} ms); watching for changes", status)
            seen = stamps
        time.sleep(pause)


def _read(files: list[str]) -> tuple[dict[str, str], int]:
    status = 0 if files else complain("there is no .ndy file to check", WRONG_CALL)
    texts = {}
    for path in files:
        try:
            texts[named_like(path, files[0])] = read_source(path)
        except OSError as error:
            status = complain(f"{path}: {error.strerror}", WRONG_CALL)
    return texts, status


def _new_workspace() -> "Workspace":
    from nadya.analysis.workspace import Workspace

    return Workspace(may_run=lambda path: False)


def _reports(workspace: "Workspace", texts: dict[str, str]) -> "list[Report]":
    workspace.set_texts(texts)
    return workspace.reports_with_imports(*texts)


def _answer(workspace: "Workspace", reports: "list[Report]", as_json: bool) -> tuple[str, int]:
    """What to print, and the status."""
    import json

    from nadya.diagnostics.model import has_errors
    from nadya.diagnostics.render import render_all

    status = ERRORS_IN_TEXT * has_errors(reports)
    if as_json:
        return json.dumps([report.as_json() for report in reports]) + "\n", status
    return render_all(reports, workspace.text, wants_colour()), status


def _show(answer: tuple[str, int], as_json: bool) -> int:
    output, status = answer
    print(output, end="", file=sys.stdout if as_json else sys.stderr, flush=True)
    return status
