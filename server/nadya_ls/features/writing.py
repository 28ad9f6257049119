"""What changes the text, or helps to: completion, signatures, renaming and formatting."""

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from nadya.diagnostics.model import Replacement
from nadya.errors import Refusal
from nadya.ide.assist.completion import Completion, Other, complete
from nadya.ide.assist.signatures import signature_at
from nadya.ide.formatting import formatting_edits
from nadya.ide.names.rename import prepare_rename, rename
from nadya.ide.names.symbols import Kind
from nadya_ls.features.registry import answers
from nadya_ls.snapshot import Snapshot

_ITEM = types.CompletionItemKind
_KINDS: dict[Kind | Other, types.CompletionItemKind] = {
    Kind.VARIABLE: _ITEM.Variable,
    Kind.PARAMETER: _ITEM.Variable,
    Kind.TYPE_PARAMETER: _ITEM.TypeParameter,
    Kind.FUNCTION: _ITEM.Function,
    Kind.METHOD: _ITEM.Method,
    Kind.STRUCT: _ITEM.Struct,
    Kind.FIELD: _ITEM.Field,
    Kind.UNION: _ITEM.Enum,
    Kind.CASE: _ITEM.EnumMember,
    Kind.MODULE: _ITEM.Module,
    Kind.TYPE: _ITEM.Class,
    Kind.ATTRIBUTE: _ITEM.Property,
    Other.KEYWORD: _ITEM.Keyword,
    Other.SNIPPET: _ITEM.Snippet,
}
# For a client that lists no kinds, and so knows only those of LSP 2.
_OLDER_KINDS = _KINDS | {Kind.TYPE_PARAMETER: _ITEM.Class, Kind.STRUCT: _ITEM.Class, Kind.CASE: _ITEM.Constructor}


@answers(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[".", ":"]))
def completions(at: Snapshot, params: types.CompletionParams) -> types.CompletionList:
    line, column = at.document.locate(params.position)
    is_colon = params.context and params.context.trigger_character == ":"
    if is_colon and not at.document.lines[line][:column].endswith("::"):
        return types.CompletionList(False, [])
    found = complete(at.workspace, at.cursor(params.position))
    has_snippets = at.settings.snippets and at.client.can("text_document.completion.completion_item.snippet_support")
    offered = [completion for completion in found.items if has_snippets or completion.kind is not Other.SNIPPET]
    kinds = _KINDS if at.client.can("text_document.completion.completion_item_kind.value_set") else _OLDER_KINDS
    items = [_item(at, rank, completion, kinds[completion.kind]) for rank, completion in enumerate(offered)]
    return types.CompletionList(found.is_partial, items)


def _item(
    at: Snapshot, rank: int, completion: Completion, shown_kind: types.CompletionItemKind
) -> types.CompletionItem:
    label, kind, detail, documentation, text = completion
    formats = "text_document.completion.completion_item.documentation_format"
    return types.CompletionItem(
        label,
        kind=shown_kind,
        detail=detail or None,
        documentation=at.documentation(documentation, formats),
        sort_text=f"{rank:04}",
        insert_text=text or None,
        insert_text_format=types.InsertTextFormat.Snippet if kind is Other.SNIPPET else None,
    )


@answers(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(["(", ","], [")"]))
def signature(at: Snapshot, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    found = signature_at(at.workspace, at.cursor(params.position))
    if found is None:
        return None
    label, places, active, documentation = found
    capability = "text_document.signature_help.signature_information"
    # Editors disagree on the unit of these offsets.
    by_offset = label.isascii() and at.client.can(f"{capability}.parameter_information.label_offset_support")
    parameters = [types.ParameterInformation((start, end) if by_offset else label[start:end]) for start, end in places]
    text = at.documentation(documentation, f"{capability}.documentation_format")
    return types.SignatureHelp([types.SignatureInformation(label, text, parameters)], 0, active)


@answers(types.TEXT_DOCUMENT_PREPARE_RENAME)
def prepare(at: Snapshot, params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
    try:
        found = prepare_rename(at.workspace, at.cursor(params.position))
    except Refusal as refusal:
        raise _failure(refusal) from None
    return types.PrepareRenamePlaceholder(at.to_range(found[0]), found[1]) if found else None


@answers(types.TEXT_DOCUMENT_RENAME)
def renaming(at: Snapshot, params: types.RenameParams) -> types.WorkspaceEdit | None:
    at.session.catch_up()
    try:
        places = rename(at.workspace, at.cursor(params.position), params.new_name, at.session.blind_spot())
    except Refusal as refusal:
        raise _failure(refusal) from None
    return at.workspace_edit(Replacement(place, params.new_name) for place in places) if places else None


def _failure(refusal: Refusal) -> JsonRpcException:
    return JsonRpcException(f"Cannot rename: {refusal}", types.LSPErrorCodes.RequestFailed)


@answers(types.TEXT_DOCUMENT_FORMATTING)
@answers(types.TEXT_DOCUMENT_RANGE_FORMATTING)
def formatting(
    at: Snapshot, params: types.DocumentFormattingParams | types.DocumentRangeFormattingParams
) -> list[types.TextEdit]:
    lines = at.lines(params.range) if isinstance(params, types.DocumentRangeFormattingParams) else None
    edits = map(at.text_edit, formatting_edits(at.workspace, at.path, lines))
    return [edit for edit in edits if edit.new_text or edit.range.start != edit.range.end]
