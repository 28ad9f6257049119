"""`match`. The arms are tried in order, and LLVM turns their tests into jumps."""

from collections.abc import Sequence
from functools import partial, reduce

from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Edit, Fix, Span
from nadya.ir import build, failures
from nadya.ir import nodes as ir
from nadya.ir.operations import Op
from nadya.ir.types import BOOL, STRING, UNKNOWN, Buffer, Tensor, Type, Union, held_in_place, target_of
from nadya.semantics.context import DISCARDED, Branch, Context
from nadya.semantics.control import emit_branches, enter_branch
from nadya.semantics.declarations import report_duplicates
from nadya.semantics.exhaustiveness import TooHard, missing_cases
from nadya.semantics.literals import literal_kind, literals_last
from nadya.semantics.operators import apply
from nadya.semantics.ordering import hold_all, mark
from nadya.semantics.patterns import Pattern, bind_pattern, conditions_for, read_pattern
from nadya.semantics.sources import item_text
from nadya.semantics.values import dereference, own, place_of
from nadya.syntax import tree

_MOST_CASES_NAMED = 8


def check_match(context: Context, node: tree.Match, expected: Type | None) -> ir.Expr:
    span, (subjects, rows) = context.span(node), _columns(node)
    marked = [(_subject(context, subject), mark(context)) for subject in subjects]
    places = [place_of(context, value) for value in hold_all(context, marked)]
    arms = {arm: _read_row(context, arm, row, places) for arm, row in zip(node.arms, rows)}
    is_sound = all(part.type is not UNKNOWN for row in arms.values() for pattern in row for part in pattern.all())
    arms = {arm: row for arm, row in arms.items() if all(pattern.is_possible for pattern in row)}
    is_exhaustive = not is_sound or _check_exhaustive(context, node, list(arms.values()), places)
    checked, guide = dict[tree.Arm, Branch](), expected
    for arm in sorted(arms, key=lambda arm: literals_last(context, arm.body)):
        hint = (
            guide if expected is None or (literal_kind(context, arm.body) and expected is not DISCARDED) else expected
        )
        branch = checked[arm] = context.branch(partial(_check_arm, context, arm, arms[arm], places, is_sound, hint))
        guide = branch.value.type if branch.reachable and guide is expected else guide
    branches = [checked[arm] for arm in arms]
    if not (is_exhaustive and branches):
        branches.append(context.branch(partial(_fail, context, places, span)))
    tests = [_test(context, row, places, span) if is_sound else ir.Invalid(BOOL, span) for row in arms.values()]
    return emit_branches(context, node, tests[: len(branches) - 1], branches, "the arms of this `match`")


def _columns(node: tree.Match) -> tuple[Sequence[tree.Node], list[Sequence[tree.Node]]]:
    """`match (a, b)` is `match a, b` wherever it can be, so that it copies nothing either."""

    def spread(parts: Sequence[tree.Node]) -> Sequence[tree.Node]:
        only = tree.ungrouped(parts[0])
        return only.items if len(parts) == 1 and isinstance(only, tree.TupleOf) and len(only.items) > 1 else parts

    subjects = spread(node.subjects)
    rows = [
        list(row) * len(subjects) if [*map(tree.path_text, row)] == ["_"] else row
        for row in (spread(arm.patterns) for arm in node.arms)
    ]
    if len(subjects) > 1 and all(len(row) > 1 for row in rows):
        return subjects, rows
    return [_as_one(node.subjects)], [[_as_one(arm.patterns)] for arm in node.arms]


def _as_one(nodes: Sequence[tree.Node]) -> tree.Node:
    return nodes[0] if len(nodes) == 1 else tree.TupleOf(nodes[0].start, nodes[-1].end, nodes)


def _subject(context: Context, node: tree.Node) -> ir.Expr:
    """An index is computed once, and not in each test."""
    value = context.check(node)
    value = dereference(context, value) if not isinstance(value, ir.Borrow) else value
    is_indexed = isinstance(value, ir.Read) and (value.place.is_view or ir.ANY_SLOT in value.place.path)
    return context.bind(own(context, value)) if is_indexed else value


def _read_row(context: Context, arm: tree.Arm, row: Sequence[tree.Node], places: list[ir.Place]) -> list[Pattern]:
    if len(row) != len(places):
        context.report(
            Code.TYPE_MISMATCH,
            _as_one(arm.patterns),
            f"{len(places)} values are matched, but this has {len(row)} patterns",
        )
        return [read_pattern(context, _as_one(row), UNKNOWN)]
    patterns = [read_pattern(context, part, place.type) for part, place in zip(row, places)]
    report_duplicates(
        context, [part.name for pattern in patterns for part in pattern.all() if part.name], "variable of this pattern"
    )
    return patterns


def _check_arm(
    context: Context, arm: tree.Arm, row: list[Pattern], places: list[ir.Place], is_sound: bool, expected: Type | None
) -> ir.Expr:
    for pattern, place in zip(row, places):
        if is_sound:
            bind_pattern(context, pattern, place)
        for name in () if is_sound else [part.name for part in pattern.all() if part.name]:
            context.define(name, UNKNOWN, ir.Role.BINDING)
    return enter_branch(context, arm.body, expected)


def _test(context: Context, row: list[Pattern], places: list[ir.Place], span: Span) -> ir.Expr:
    conditions = [test for pair in zip(row, places) for test in conditions_for(context, *pair, span)]
    return reduce(partial(build.binary, Op.AND_THEN), conditions) if conditions else ir.Const(BOOL, span, True)


def _fail(context: Context, places: list[ir.Place], span: Span) -> ir.Expr:
    message: ir.Expr = ir.Const(STRING, span, failures.NO_ARM)
    for place in places if all(_is_short(target_of(place.type)) for place in places) else ():
        gap = ir.Const(STRING, span, " " if place is places[0] else ", ")
        for part in gap, context.bind(ir.Format(STRING, span, build.read(place, span), exact=False)):
            message = apply(context, Op.ADD, [message, part], span)
    context.emit(ir.Fail(span, message))
    return context.invalid(span)


def _is_short(type_: Type) -> bool:
    """When it is printed."""
    is_long = isinstance(type_, Tensor | Buffer) or (isinstance(type_, Union) and type_.is_shared)
    return not is_long and all(map(_is_short, held_in_place(type_)))


def _check_exhaustive(context: Context, node: tree.Match, rows: list[list[Pattern]], places: list[ir.Place]) -> bool:
    try:
        missing = missing_cases(rows, [place.type for place in places], _MOST_CASES_NAMED)
    except TooHard:
        return False  # It is still checked at run time.
    if missing:
        text, last = item_text(context.database, context.item), node.arms[-1]
        before = text[text.rfind("\n", 0, last.start) + 1 : last.start]
        lead = "\n" + before if before.strip() == "|" else " | "
        arms = "".join(f'{lead}{case} -> except("not written yet")' for case in missing)
        rest = text[last.end :].partition("\n")[0]
        end = last.end + len(rest) * (lead[0] == "\n" and rest.lstrip().startswith("//"))
        fix = Fix(f"Add the missing arm{'s' * (len(missing) > 1)}", (Edit(Span(context.item, end, end), arms),))
        message = "no arm of this `match` fits " + " or ".join(f"`{case}`" for case in missing)
        where = tree.Node(node.start, max(node.start, node.subjects[-1].end))
        context.report(Code.NON_EXHAUSTIVE, where, message, "reaching it is a run-time error", (), (fix,))
    return not missing
