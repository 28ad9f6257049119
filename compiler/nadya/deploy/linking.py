"""Makes an executable or a library of one object file."""

import os
import shlex
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from nadya.deploy.cpus import is_native
from nadya.errors import Refusal

_OLDEST_GLIBC = "2.28"
_MEMBER = "nadya.o"


def find_linker(family: str, sysroot: str | None) -> list[str]:
    """A C compiler's command, with any options that make it link for the family."""
    try:
        gcc, chosen = f"{family}-linux-gnu-gcc", shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise Refusal(f"CC is not a command: {str(error).lower()}") from None
    options = [f"--sysroot={sysroot}"] * bool(sysroot)
    if sysroot and not os.path.isdir(sysroot):
        raise Refusal(f"the sysroot {sysroot} is not a folder")
    if chosen and (is_native(family) or any(family in word for word in chosen)):
        if not shutil.which(chosen[0]):
            raise Refusal(f"CC names `{chosen[0]}`, which is not installed; change it, or unset it to link with `cc`")
        return [*chosen, *options]
    for command in ["cc", "gcc", "clang"] if is_native(family) else [gcc]:
        if shutil.which(command):
            return [command, *options]
    if sysroot and shutil.which("clang"):
        return ["clang", f"--target={family}-linux-gnu", *options]
    if find_spec("ziglang"):
        # With -P, no file in the user's folder can stand in for the package.
        return [sys.executable, "-P", "-m", "ziglang", "cc", f"--target={family}-linux-gnu.{_OLDEST_GLIBC}", *options]
    wanted = "a C compiler such as gcc" if is_native(family) else f"`{gcc}`"
    raise Refusal(
        f"there is no linker for {family}; run `pip install ziglang` (the extra `cross`), or install {wanted}. "
        "`-static` and `--lowering-level=object` need none"
    )


def link(code: bytes, linker: Sequence[str], options: Sequence[str], log: Callable[[str], object]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="nadya-") as folder:
        object_file, output = Path(folder, _MEMBER), Path(folder, "linked")
        object_file.write_bytes(code)
        command = [*linker, str(object_file), "-o", str(output), *options, "-lm", "-pthread"]
        log(shlex.join(command))
        ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        said = (ended.stdout + ended.stderr).strip()
        if ended.returncode or not output.exists():
            raise Refusal(f"linking with `{shlex.join(linker)}` failed:\n{said or f'status {ended.returncode}'}")
        if said:
            log(said)
        return output.read_bytes()


def archive(code: bytes, symbols: Sequence[str]) -> bytes:
    """In GNU's format, with an index of the symbols. No `ar` is needed, so none for another CPU can be missing."""

    def member(name: str, content: bytes) -> bytes:
        date = owner = group = 0
        header = f"{name:16}{date:<12}{owner:<6}{group:<6}{644:<8}{len(content):<10}`\n"
        return header.encode() + content + b"\n" * (len(content) % 2)

    def start(offset: int) -> bytes:
        offsets = struct.pack(f">{len(symbols) + 1}I", len(symbols), *[offset] * len(symbols))
        return b"!<arch>\n" + member("/", offsets + b"".join(symbol.encode() + b"\0" for symbol in symbols))

    return start(len(start(0))) + member(f"{_MEMBER}/", code)
