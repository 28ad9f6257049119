"""Reading source files."""

import errno


def read_source(path: str) -> str:
    """The file's text, without a BOM and with `\\n` line ends. Raises OSError with the cause."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"line {line} is not UTF-8 (byte 0x{error.object[error.start]:02x}); save the file as UTF-8"
        raise OSError(errno.EILSEQ, cause, path) from None
