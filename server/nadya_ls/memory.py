"""The diagnostics of an earlier session. While no file has changed, they are shown until the first check has ended."""

import pickle
from collections.abc import Iterable, Mapping, Sequence

from lsprotocol import types

from nadya import cache
from nadya.files import stamp
from nadya_ls.documents import Document, path_of
from nadya_ls.snapshot import Client, Snapshot

Subject = str | Sequence[str]
"""The URI of an open document, or the folders, which stand for their other files."""
ByUri = dict[str, list[types.Diagnostic]]


def remember(at: Snapshot, subject: Subject, diagnostics: ByUri) -> None:
    sources = at.workspace.sources_of([path_of(subject)] if isinstance(subject, str) else at.workspace.paths)
    sources |= _texts(document for path, document in at.opened.items() if path in sources)
    cache.remember(_key(at.client, subject), sources, pickle.dumps(diagnostics))


def recall(client: Client, subject: Subject, opened: Iterable[Document]) -> ByUri:
    remembered = cache.recall(_key(client, subject), _texts(opened))
    return pickle.loads(remembered) if remembered else {}


def _texts(documents: Iterable[Document]) -> Mapping[str, str]:
    return {path_of(document.uri): document.text for document in documents}


def _key(client: Client, subject: Subject) -> str:
    return cache.cache_key("editor", subject, client.encoding, stamp(types.__file__))
