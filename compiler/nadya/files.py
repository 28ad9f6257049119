"""Reading source files."""

import contextlib
import errno
import os

from nadya.limits import MAX_FILE_BYTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

CORE_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "core", "")
_PACKAGE_FOLDERS = ("node_modules", "site-packages")


def is_core(path: str) -> bool:
    return path.startswith(CORE_FOLDER)


def read_source(path: str) -> str:
    """The file's text, without a BOM and with `\\n` line ends. Raises OSError with the cause."""
    with open(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise OSError(errno.EFBIG, f"a file has at most {MAX_FILE_BYTES:,} bytes; split it into modules", path)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"line {line} is not UTF-8 (byte 0x{error.object[error.start]:02x}); save the file as UTF-8"
        raise OSError(errno.EILSEQ, cause, path) from None


def sources_by_folder(root: str, is_skipped: "Callable[[str], bool]" = lambda path: False) -> "Iterator[list[str]]":
    """The `.ndy` files under a folder, but for hidden ones, installed packages' and those behind links to folders."""
    for folder, subfolders, names in os.walk(root):

        def is_wanted(name: str, folder: str = folder) -> bool:
            return (
                not name.startswith(".") and name not in _PACKAGE_FOLDERS and not is_skipped(os.path.join(folder, name))
            )

        subfolders[:] = sorted(filter(is_wanted, subfolders))
        paths = [os.path.join(folder, name) for name in sorted(names) if name.endswith(".ndy") and is_wanted(name)]
        yield list(filter(os.path.isfile, paths))


class Disk:
    """Reads each file once, and remembers what it found, or did not find, so that a change can be noticed."""

    def __init__(self) -> None:
        self._found: dict[str, tuple[object, str | OSError | None]] = {}

    def read(self, path: str) -> str | None:
        """None if there is no such file. Raises OSError if it cannot be read."""
        path = path if path in self._found else os.path.abspath(path)
        if path not in self._found:
            before = stamp(path)
            try:
                if before and not os.path.isfile(path):  # Reading a pipe or a device might never end.
                    raise OSError(errno.EINVAL, "it is not a regular file")
                self._found[path] = before, read_source(path)
            except OSError as error:
                self._found[path] = before, error if before else None
        found = self._found[path][1]
        if isinstance(found, OSError):
            raise OSError(found.errno, found.strerror, path)
        return found

    def forget_changed(self) -> bool:
        changed = [path for path, (before, _) in self._found.items() if stamp(path) != before]
        for path in changed:
            del self._found[path]
        return bool(changed)

    def text_or_cause(self, path: str) -> str | None:
        """Two failures to read a file are equal if their causes are."""
        try:
            return self.read(path)
        except OSError as error:
            return f"\0{error.strerror}"

    def snapshot(self) -> dict[str, str | None]:
        return {path: self.text_or_cause(path) for path in self._found}


def stamp(path: str) -> object:
    """Changes whenever the file does. None if there is none."""
    with contextlib.suppress(OSError, ValueError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
    return None


def named_like(path: str, example: str) -> str:
    """The one name of a file: absolute, or relative to the current folder, as the example is."""
    return os.path.abspath(path) if os.path.isabs(example) else os.path.relpath(path or ".")
