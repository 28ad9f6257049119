"""The type of what stands before a dot, in a statement that is only half typed."""

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Edit, Span
from nadya.ide.bodies import body_at
from nadya.ide.body_facts import expression_types
from nadya.ide.names.resolution import Resolver, path_to
from nadya.ide.names.symbols import Cursor, Occurrence, Role
from nadya.ir.types import UNKNOWN, Type, target_of
from nadya.semantics.sources import item_text, nodes_at
from nadya.syntax import tree
from nadya.syntax.layout import CLOSERS, OPENERS, laid_out
from nadya.syntax.parser import parse
from nadya.syntax.tokens import Token

_PLACEHOLDER = "member_being_typed"
_JOINED_TO_THE_LEFT = frozenset({"_CALL", "_INDEX", "_OPEN_ANGLE", "</", ".", "::"})


def receiver_type(workspace: Workspace, resolver: Resolver, member: Occurrence, written: Span) -> Type | None:
    """`written` is the member's name in the item, and may be empty. The item may have another identity afterwards."""
    is_named = member.base and path_to(member)[0].role is not Role.MEMBER
    if (known := resolver.type_of(member.base) if member.base and is_named else None) not in (None, UNKNOWN):
        return known
    item, text = written.item, item_text(workspace.database, written.item)
    edit, completed = Edit(written, _PLACEHOLDER), text[: written.start] + _PLACEHOLDER + text[written.end :]
    for broken in tree.nodes_at(parse(item, completed).statements, written.start)[-1:]:
        if isinstance(broken, tree.Broken):  # The receiver alone takes the statement's place.
            before = [
                token for token in laid_out(completed) if token.text and broken.start <= token.start < written.start
            ]
            receiver = (
                completed[before[start_of_operand(before, len(before) - 2)].start : before[-1].start]
                if before[1:]
                else ""
            )
            end = broken.end - len(completed) + len(text)
            edit = Edit(Span(item, broken.start, end), f"{' '.join(receiver.split())}.{_PLACEHOLDER}")
    where = workspace.locate(edit.span)
    with workspace.trying(item.path, workspace.text_with(item.path, [edit])):
        cursor = Cursor(*workspace.offset_at(item.path, where.line, where.column + len(edit.text) - 1))
        nodes, key = (
            nodes_at(workspace.database, cursor.item, cursor.offset),
            body_at(workspace.database, cursor),
        )
        for base in [tree.ungrouped(node.base) for node in nodes[-2:-1] if isinstance(node, tree.Member)]:
            found = key and expression_types(workspace.database, key).get(Span(cursor.item, base.start, base.end))
            return target_of(found[0]) if found else None
    return None


def start_of_operand(tokens: list[Token], last: int) -> int:
    """Of the chain of calls, indices and members that ends with a token."""
    position = matching_opener(tokens, last)
    while position > 0 and (tokens[position].kind in _JOINED_TO_THE_LEFT or tokens[position - 1].kind in (".", "::")):
        position = matching_opener(tokens, position - 1)
    return position


def matching_opener(tokens: list[Token], position: int) -> int:
    """The position itself, unless a bracket closes there."""
    depth = 0
    while (depth := depth + (tokens[position].kind in CLOSERS) - (tokens[position].kind in OPENERS)) > 0 and position:
        position -= 1
    return position
