"""Writes a build's files, each all at once, and none unless all can be written."""

import errno
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress


def check_destinations(paths: Sequence[str], inputs: Sequence[str]) -> None:
    """Before the work is done. Raises OSError with the cause."""
    sources, taken = set(map(os.path.realpath, inputs)), set[str]()
    for path in paths:
        real = os.path.realpath(path)
        if (real in sources and os.path.exists(real)) or real.endswith(".ndy"):
            raise OSError(errno.EEXIST, "an output must not replace a source file", path)
        if os.path.isdir(real):
            raise OSError(errno.EISDIR, "this is a folder", path)
        if not os.path.isdir(os.path.dirname(real)) or path.endswith("/"):
            raise OSError(errno.ENOENT, "its folder does not exist; create that first", path)
        if real in taken and not _is_device(real):
            raise OSError(errno.EEXIST, "the header and the output cannot be one file", path)
        taken.add(real)


def write_all(files: Sequence[tuple[str, bytes, bool]]) -> None:
    """Each is a path, its content, and whether it is executable. A running program keeps its old file."""
    with ExitStack() as unfinished:
        renamings = []
        for path, content, is_executable in files:
            real = os.path.realpath(path)
            draft = path if _is_device(path) else os.path.join(os.path.dirname(real), f".nadya-{os.urandom(8).hex()}")
            try:
                flags = os.O_WRONLY | (os.O_CREAT | os.O_EXCL) * (draft != path)
                with open(os.open(draft, flags, 0o777 if is_executable else 0o666), "wb") as file:
                    if draft != path:
                        unfinished.callback(_remove, draft)
                        renamings.append((draft, real))
                    file.write(content)
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
        for draft, real in renamings:
            os.replace(draft, real)


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def _remove(path: str) -> None:
    with suppress(FileNotFoundError):
        os.remove(path)
