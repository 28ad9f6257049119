"""`nadya fmt`."""

import codecs
import errno
import os
import shutil
import sys
import tempfile
from contextlib import suppress

from nadya.analysis.workspace import Workspace
from nadya.cli.paths import source_files
from nadya.cli.terminal import complain, wants_colour
from nadya.diagnostics.render import render_all
from nadya.errors import ERRORS_IN_TEXT, WRONG_CALL
from nadya.files import read_source, stamp
from nadya.ide.formatting import formatted_text


def format_files(paths: list[str], only_check: bool) -> int:
    files = source_files(paths)
    status = 0 if files else complain("there is no .ndy file to format", WRONG_CALL)
    for path in files:
        try:
            status = max(status, _format_file(path, only_check))
        except OSError as error:
            status = complain(f"{path}: {error.strerror}", WRONG_CALL)
    return status


def _format_file(path: str, only_check: bool) -> int:
    before, text, workspace = stamp(path), read_source(path), Workspace()
    workspace.include(path, text)
    formatted, reports = formatted_text(workspace, path), workspace.syntax_reports(path)
    sys.stderr.write(render_all(reports, workspace.text, wants_colour()))
    if formatted != text and only_check:
        return complain(f"{path} is not formatted", ERRORS_IN_TEXT)
    if formatted != text:
        _replace(os.path.realpath(path), formatted, before)
    return ERRORS_IN_TEXT * bool(reports)


def _replace(path: str, text: str, expected_stamp: object) -> None:
    """All at once or not at all. The file keeps its BOM, its kind of line end, its owner and its permissions."""
    with open(path, "r+b") as file:  # A file that may not be written is refused here.
        first_line, status = file.readline(), os.fstat(file.fileno())
    encoding = "utf-8-sig" if first_line.startswith(codecs.BOM_UTF8) else "utf-8"
    newline = "\r\n" if first_line.endswith(b"\r\n") else "\n"
    descriptor, unfinished = tempfile.mkstemp(prefix=".nadya-fmt-", dir=os.path.dirname(path))
    try:
        with open(descriptor, "w", encoding=encoding, newline=newline) as new:
            new.write(text)
            new.flush()
            os.fsync(descriptor)
        with suppress(PermissionError):
            os.chown(unfinished, status.st_uid, status.st_gid)
        shutil.copymode(path, unfinished)
        if stamp(path) != expected_stamp:
            raise OSError(errno.EBUSY, "it changed while it was being formatted, so it is left alone")
        os.replace(unfinished, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(unfinished)
