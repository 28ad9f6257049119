"""Machine code and diagnostics on disk.

An entry appears by one rename, so runs at the same time never see half of one. Its checksum covers its key
and its content, so a damaged one counts as missing and is replaced. A cache that cannot be written is skipped.
"""

import contextlib
import marshal
import os
import threading
from _blake2 import blake2b  # `hashlib` would load OpenSSL, which is a twentieth of a cached run.
from functools import cache

import nadya
from nadya.files import Disk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_CHECKSUM_BYTES = 32
_SUFFIX = ".nadya-code"
_MOST_BYTES = 256 << 20


def cache_key(*parts: object) -> str:
    """The parts must decide the content, given this compiler."""
    return blake2b(repr((_compiler_version(), parts)).encode(), digest_size=20).hexdigest()


def remember(key: str, sources: "Mapping[str, str | None]", value: "Any") -> None:
    """Plain data that holds while some files have these texts, as in a snapshot of a Disk."""
    store(key, marshal.dumps(({path: _digest(text) for path, text in sources.items()}, value)))


def recall(key: str, texts: "Mapping[str, str]") -> "Any":
    """None unless all its sources are unchanged. `texts` stand in for files."""
    digests, value = marshal.loads(content) if (content := load(key)) else ({}, None)
    disk = Disk()
    now = (_digest(texts[path] if path in texts else disk.text_or_cause(path)) for path in digests)
    return value if all(map(bytes.__eq__, now, digests.values())) else None


def _digest(text: str | None) -> bytes:
    return b"" if text is None else blake2b(text.encode(errors="surrogatepass"), digest_size=20).digest()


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
        subfolders[:] = [name for name in subfolders if name != "__pycache__"]
        statuses = [os.stat(os.path.join(folder, name)) for name in names]
        sources += [(status.st_mtime_ns, status.st_size) for status in statuses]
    return nadya.__version__, sorted(sources)
