"""Edits give the same results as a fresh start, and redo only what they must."""

from collections import Counter
from contextlib import suppress
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import all_cases
from nadya.analysis import constants
from nadya.diagnostics.model import Item
from nadya.ide.colouring import semantic_tokens
from nadya.ide.folding import folds
from nadya.ide.formatting import formatted_text
from nadya.ide.hints import Topic, inlay_hints
from nadya.ide.hover import hover
from nadya.ide.session import Session
from nadya.limits import MAX_INSTANCES
from nadya.query.engine import Cancelled
from nadya.semantics.keys import Thunk
from nadya.syntax.items import resplit, split_items
from nadya.syntax.parser import parse

PATH = "main.ndy"
EMPTY = len(Session().workspace.database)
TEXTS = [
    case.text
    for case in all_cases()
    if not any(slow in case.text for slow in ("spin", "20000000", "down<", "forever", "200000"))
]
LINES = sorted({line + "\n" for text in TEXTS for line in text.split("\n")})
FRAGMENTS = [
    "\n",
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    '"',
    "/*",
    "*/",
    "//",
    "/// doc\n",
    " ",
    "fun ",
    "let ",
    "mut ",
    "&",
    "1",
]
FRAGMENTS += ["else", ",", "+", "|", "attr[Test]\n", "\nfun main() { print(t) }\n", "\nlet t = 3\n", "é", "t"]

edits = st.tuples(
    st.floats(0, 1),
    st.sampled_from([0, 0, 1, 2, 10, 60]),
    st.sampled_from(["", *FRAGMENTS]) | st.sampled_from(LINES),
    st.booleans(),
)
texts = st.lists(st.sampled_from(TEXTS), min_size=1, max_size=3).map("".join)


def edited(text, where, removed, inserted, at_line_start):
    start = int(where * len(text))
    start = text.rfind("\n", 0, start) + 1 if at_line_start else start
    return text[:start] + inserted + text[start + removed :]


def opened(text):
    session = Session()
    session.set_text(PATH, text)
    return session


def hover_at(session, line):
    return hover(session.workspace, session.cursor(PATH, line, 9))


def decorations(session):
    """What editors ask for after each edit, and is kept for each item."""
    workspace, lines = session.workspace, range(1, 1000)
    tokens = list(semantic_tokens(workspace, PATH, lines, with_syntax=True))
    return (
        tokens,
        inlay_hints(workspace, PATH, lines, list(Topic)),
        folds(workspace, PATH),
        formatted_text(workspace, PATH),
    )


@settings(max_examples=400)
@given(texts, st.lists(edits, min_size=1, max_size=6))
def test_splitting_again_equals_splitting_afresh(text, changes):
    items = split_items(text)
    for change in changes:
        first, stop, texts = resplit(items, text, text := edited(text, *change))
        items[first:stop] = texts
        assert items == split_items(text)
        assert "".join(items) == text
    for statements, errors in [parse(Item(PATH, 0), item) for item in items if "*/" not in item]:
        assert errors or len(statements) < 2


@settings(max_examples=150)
@given(texts, st.lists(st.tuples(edits, st.integers(0, 30)), min_size=1, max_size=6))
def test_incremental_results_equal_cold_ones(deep, text, changes):
    deep(compare_with_cold, text, changes)


def compare_with_cold(text, changes):
    session = opened(text)
    database = session.workspace.database
    for change, polls_before_cancelling in changes:
        session.set_text(PATH, text := edited(text, *change))
        countdown = iter(range(polls_before_cancelling))
        database.should_cancel = lambda countdown=countdown: next(countdown, None) is None
        with suppress(Cancelled):
            session.reports(PATH, with_unused=True)
        database.should_cancel = lambda: False
        if polls_before_cancelling % 3:
            cold = opened(text)
            assert session.reports(PATH, with_unused=True) == cold.reports(PATH, with_unused=True)
            assert all(report.code != "internal-error" for report in cold.reports(PATH, with_unused=True))
            for line in range(1, text.count("\n") + 2, 2):
                assert hover_at(session, line) == hover_at(cold, line)
            assert decorations(session) == decorations(cold)
    session.close(PATH)
    assert len(database) == EMPTY


@pytest.mark.parametrize("polls", range(30))
def test_cancelling_while_a_function_stops_recursing_leaks_nothing(polls):
    session = opened("fun f(a : &i32) -> &i32 { f(a) }\nlet x = 1\nprint(f(&x))")
    session.reports(PATH, with_unused=True)
    session.set_text(PATH, "fun f(a : &i32) -> &i32 { a }\nlet x = 1\nprint(f(&x))")
    countdown = iter(range(polls))
    session.workspace.database.should_cancel = lambda: next(countdown, None) is None
    with suppress(Cancelled):
        session.reports(PATH, with_unused=True)
    session.close(PATH)
    assert len(session.workspace.database) == EMPTY


PROGRAM = """\
let scale = 2
fun first(t : &mut tensor<i32, 1>) -> &i32 {
    t <- t * scale
    &t[0]
}

fun second(t : &mut tensor<i32, 1>) -> i32 {
    let r = first(t)
    r + 1
}

fun third() -> i32 {
    let mut t = tensor((2,), 0)
    second(&mut t) + missing
}
print(third())
"""


@pytest.fixture
def reruns():
    """Makes an edit, and counts how many items were parsed, typed and ownership-checked again."""
    session, ran = opened(PROGRAM), Counter()
    session.reports(PATH, with_unused=True)
    session.workspace.database.on_execute = lambda name, key: ran.update([name])

    def after(old, new):
        assert old in PROGRAM
        session.set_text(PATH, PROGRAM.replace(old, new))
        assert session.reports(PATH, with_unused=True) == opened(PROGRAM.replace(old, new)).reports(
            PATH, with_unused=True
        )
        return ran["parsed"], ran["body_of"], ran["checked"]

    return after


def test_an_edit_in_a_function_redoes_that_function_alone(reruns):
    assert reruns("r + 1", "r + 2") == (1, 1, 1)


def test_even_when_it_adds_lines(reruns):
    assert reruns("    t <- t * scale\n", "    let a = 1\n\n    t <- t * scale + a\n") == (1, 1, 1)


def test_even_when_it_leaves_a_brace_open(reruns):
    assert reruns("    r + 1\n", "    if (true) {\n    r + 1\n") == (1, 1, 1)


def test_a_new_function_redoes_nothing_else(reruns):
    assert reruns("fun second", "fun added() {}\nfun second") == (1, 1, 1)


def test_a_new_signature_reaches_its_callers_only(reruns):
    assert reruns("fun second(t : &mut tensor<i32, 1>) -> i32", "fun second(t : &mut tensor<i32, 1>) -> idx") == (
        1,
        2,
        2,
    )


GENERATING = """\
let rec power base n = if (n == 1) base else !{ ${base} * ${ power base (n - 1) } }
let other x = x + 1
template </n : i32/>
fun raised(x : i32) -> i32 { ${ power !{x} n } }
fun caller() -> i32 { raised</3/>(2) + other 1 }
"""


@pytest.mark.parametrize(
    ("old", "new", "runs"),
    [
        ("(2) +", "(4) + 1 +", 0),
        ("x + 1", "x + 2", 0),
        ("let rec", "// A comment.\nfun first() {}\nlet rec", 0),
        ("</3/>", "</4/>", 1),
        ("${base} *", "${base} +", 1),
    ],
)
def test_a_splice_runs_again_only_when_what_it_uses_changes(old, new, runs):
    session = opened(GENERATING)
    assert session.reports(PATH, with_unused=False) == []
    with patch.object(constants, "run_at_compile_time", wraps=constants.run_at_compile_time) as run:
        session.set_text(PATH, GENERATING.replace(old, new))
        assert session.reports(PATH, with_unused=False) == []
    assert sum(isinstance(call.args[1], Thunk) for call in run.call_args_list) == runs


def test_a_new_function_in_a_long_file_redoes_nothing_else():
    text = "template </n : i32/>\nfun g() {}\n" + "".join(f"fun f{n}() {{ g</{n}/>() }}\n" for n in range(40))
    session, ran = opened(text), Counter()
    assert session.reports(PATH, with_unused=False) == []
    session.workspace.database.on_execute = lambda name, key: ran.update([name])
    session.set_text(PATH, "fun added() {}\n" + text)
    assert session.reports(PATH, with_unused=False) == [] and ran["checked"] == 1


def test_a_mistake_that_many_functions_lead_to_is_reported_once():
    callers = "".join(f"fun f{number}() {{ wrong(1) }}\n" for number in range(100))
    (report,) = opened("template </T/>\nfun wrong(x : T) { x + 1.5f }\n" + callers).reports(PATH, with_unused=False)
    assert [note.location.line for note in report.related] == [3]


def test_a_file_may_hand_one_template_many_closures():
    callers = "".join(f"fun f{number}() {{ each(lambda() {{ () }}) }}\n" for number in range(MAX_INSTANCES + 1))
    assert opened("template </F/>\nfun each(f : F) { f () }\n" + callers).reports(PATH, with_unused=False) == []


def test_typing_for_long_leaves_nothing_behind():
    session = opened(PROGRAM)
    sizes = []
    for number in range(60):
        session.set_text(
            PATH, PROGRAM.replace("missing", f"name{number}") + f"fun other{number}() {{}}\n" * (number % 2)
        )
        session.reports(PATH, with_unused=True)
        hover_at(session, 8)
        decorations(session)
        sizes.append(len(session.workspace.database))
    assert len(set(sizes[::2])) == 1 and set(sizes[40:]) <= set(sizes[:40])  # Some names start a part.


FILES = {
    "base.ndy": """\
let unit = 2
struct Cursor { at : &i32 }
fun pick(a : &i32, b : &i32) -> &i32 { a }
template </T/>
fun twice(x : T) -> T { x + x }
""",
    "middle.ndy": "module base\nfun aim(c : &mut base.Cursor, a : &i32, b : &i32) { c.at <- base.pick(a, b) }\n",
    PATH: """\
module base
module middle
fun unrelated() -> i32 { base.twice(base.unit) }
fun main() {
    let mut a, b = 1, 2
    let mut c = base.Cursor(&a)
    middle.aim(&mut c, &a, &b)
    b <- 3
    print(c.at)
}
""",
}


def opened_project(files):
    session = Session()
    session.workspace.set_texts(files)
    return session


@pytest.mark.parametrize(
    ("old", "new", "typed", "checked", "codes"),
    [
        ("-> &i32 { a }", "-> &i32 { &a }", 1, 1, []),
        ("-> &i32 { a }", "-> &i32 { b }", 1, 3, ["borrow-conflict"]),
        ("x + x", "x * x", 2, 2, []),
        ("let unit", "// A new line.\nlet unit", None, None, []),
        ("{ at : &i32 }", "{ on : &i32 }", None, None, ["unknown-name"] * 2),
    ],
)
def test_an_edit_reaches_other_files_only_through_signatures_and_summaries(old, new, typed, checked, codes):
    session, ran = opened_project(FILES), Counter()
    assert session.workspace.reports_with_imports(PATH) == []
    session.workspace.database.on_execute = lambda name, key: ran.update([name])
    session.set_text("base.ndy", FILES["base.ndy"].replace(old, new))
    assert [report.code for report in session.workspace.reports_with_imports(PATH)] == codes
    assert typed is None or (ran["parsed"], ran["body_of"], ran["checked"]) == (1, typed, checked)


project_edits = st.tuples(
    st.floats(0, 1),
    st.sampled_from([0, 1, 12, 40]),
    st.sampled_from(["", *FRAGMENTS, "module main\n", "module middle\n", *"".join(FILES.values()).splitlines(True)]),
    st.booleans(),
)


@settings(max_examples=120)
@given(st.lists(st.tuples(st.sampled_from(list(FILES)), project_edits), min_size=1, max_size=5))
def test_incremental_results_equal_cold_ones_across_files(changes):
    files, session = FILES.copy(), opened_project(FILES)
    for path, change in changes:
        files[path] = edited(files[path], *change)
        session.set_text(path, files[path])
        reports = [session.reports(path, with_unused=True) for path in files]
        cold = opened_project(files)
        assert reports == [cold.reports(path, with_unused=True) for path in files]
        assert all(report.code != "internal-error" for found in reports for report in found)
    for path in files:
        session.close(path)
    assert len(session.workspace.database) == EMPTY


def test_a_search_finds_a_file_saved_during_a_scan(tmp_path):
    session = Session()
    session.set_folders([str(tmp_path)], [])
    session.index_some()
    (tmp_path / "late.ndy").write_text("fun late() {}")
    session.catch_up()
    assert session.paths == [str(tmp_path / "late.ndy")]
