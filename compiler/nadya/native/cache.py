"""Object code on disk.

An entry appears by one rename, so runs at the same time never see half of one. Its checksum covers its key
and its content, so a damaged one counts as missing and is replaced. A cache that cannot be written is skipped.
"""

import contextlib
import os
import threading
from _blake2 import blake2b  # `hashlib` would load OpenSSL, which is a twentieth of a cached run.
from functools import cache

import llvmlite

import nadya
from nadya.native.jit import host_cpu

_CHECKSUM_BYTES = 32
_SUFFIX = ".nadya-code"
_MOST_BYTES = 256 << 20
_DECIDING_NO_CODE = ("__pycache__", "ide", "fpcheck")


def cache_key(*parts: object) -> str:
    """The parts must decide the code, given this compiler and this CPU."""
    return blake2b(repr((_compiler_version(), host_cpu(), parts)).encode(), digest_size=20).hexdigest()


def load(key: str) -> bytes | None:
    with contextlib.suppress(OSError), open(os.path.join(_folder(), key + _SUFFIX), "rb") as file:
        checksum, content = file.read(_CHECKSUM_BYTES), file.read()
        if checksum == _checksum(key, content):
            return content
    return None


def store(key: str, content: bytes) -> None:
    folder = _folder()
    unfinished = os.path.join(folder, f"{key}.{os.getpid()}.{threading.get_ident()}{_SUFFIX}")
    with contextlib.suppress(OSError):
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with open(unfinished, "wb") as file:
            file.write(_checksum(key, content) + content)
        os.replace(unfinished, os.path.join(folder, key + _SUFFIX))
        if key.endswith("0") or len(content) > _MOST_BYTES // 256:
            prune(folder, _MOST_BYTES)
    with contextlib.suppress(OSError):
        os.remove(unfinished)


def prune(folder: str, most_bytes: int) -> None:
    """Remove the oldest entries until the rest fit."""
    entries = [(entry.stat(), entry.path) for entry in os.scandir(folder) if entry.name.endswith(_SUFFIX)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > most_bytes:
            os.remove(path)


def _folder() -> str:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.environ.get("NADYA_CACHE_DIR") or os.path.join(base, "nadya")


def _checksum(key: str, content: bytes) -> bytes:
    return blake2b(content, key=key.encode(), digest_size=_CHECKSUM_BYTES).digest()


@cache
def _compiler_version() -> object:
    """The state of the source files counts too, since a checkout changes without changing its version."""
    sources = []
    for folder, subfolders, names in os.walk(os.path.dirname(nadya.__file__)):
        subfolders[:] = [name for name in subfolders if name not in _DECIDING_NO_CODE]
        statuses = [os.stat(os.path.join(folder, name)) for name in names]
        sources += [(status.st_mtime_ns, status.st_size) for status in statuses]
    return nadya.__version__, llvmlite.__version__, sorted(sources)
