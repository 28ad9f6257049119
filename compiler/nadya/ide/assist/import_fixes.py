"""The imports that might give a name a meaning."""

from collections.abc import Iterator

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Edit, Fix, Span, respelling
from nadya.ide.assist.modules import modules_offering, modules_under
from nadya.ide.names.index import index_of
from nadya.ide.names.resolution import path_to
from nadya.ide.names.symbols import Role
from nadya.query.engine import Database
from nadya.semantics.sources import file_imports, file_items, item_text, parsed
from nadya.semantics.suggestions import similar_names

_LONGEST_PATH = 8


def respelt_imports(workspace: Workspace, span: Span) -> Iterator[Fix]:
    for name in index_of(workspace.database, span.item).occurrences:
        if span.start <= name.start < span.end:
            existing = modules_under(workspace, span.item.path, path_to(name)[1][:-1])
            for meant in similar_names(name.text, existing) if name.text not in existing else ():
                yield respelling(name.span(span.item), meant)


def new_imports(workspace: Workspace, span: Span) -> Iterator[Fix]:
    database, index = workspace.database, index_of(workspace.database, span.item)
    root = index.at(span.start)
    if root is None or root.role is Role.MEMBER:
        return
    last = root
    for name in index.occurrences:
        last = name if name.base is last and name.role is Role.MEMBER else last
    segments = path_to(last)[1]
    for length in range(min(len(segments), _LONGEST_PATH), 0, -1):
        yield _import(database, span.item.path, segments[:length])
    for module, is_named_so in modules_offering(workspace, span.item.path, root.text):
        if is_named_so and len(module) > 1:
            yield _import(database, span.item.path, module, f" as {root.text}")
        elif not is_named_so:
            fix, path = _import(database, span.item.path, module), "::".join(module)
            yield Fix(
                f"Import `{root.text}` from `{path}`", (*fix.edits, Edit(span._replace(end=span.start), f"{path}::"))
            )


def _import(database: Database, path: str, segments: tuple[str, ...], alias: str = "") -> Fix:
    """It goes after the last import, or else above the first statement and its comment."""
    written = "::".join(segments) + alias
    for item, _, end in [found.span for found in file_imports(database, path)[-1:]]:
        text = item_text(database, item)
        line_end = text.find("\n", end) % (len(text) + 1)
        return Fix(f"Import `{written}`", (Edit(Span(item, line_end, line_end), f"\nmodule {written}"),))
    item = next(item for item in file_items(database, path) if parsed(database, item).statements)
    text = item_text(database, item)
    start = text.rfind("\n", 0, parsed(database, item).statements[0].start) + 1
    while start and text[(above := text.rfind("\n", 0, start - 1) + 1) : start].lstrip().startswith("///"):
        start = above
    return Fix(f"Import `{written}`", (Edit(Span(item, start, start), f"module {written}\n\n"),))
