"""Generated code: it gives the right value, and the work grows no faster than the text."""

import re
from collections import Counter

import pytest

from cases import PATH, all_cases, write_files
from engines import checked_program, interpret, llvm_module, open_text, reports_of, run_everywhere, run_natively
from nadya.analysis.workspace import Workspace
from nadya.cli.run import check_and_show
from nadya.codegen import cutting
from nadya.files import read_source
from nadya.ide.names.rename import rename
from nadya.ide.session import Session
from nadya.limits import MAX_FILE_BYTES
from nadya.query.engine import Database


def function(body, parameters="x : i32", result="i32", arguments="3"):
    return f"fun f({parameters}) -> {result} {{\n{body}\n}}\nprint(f({arguments}))\n"


def chain_of_borrows(count, is_callee_first=True):
    signature = "(x : &tensor<i32, 1>) -> &tensor<i32, 1>"
    functions = [f"fun f0{signature} {{ x }}\n", *(f"fun f{i + 1}{signature} {{ f{i}(x) }}\n" for i in range(count))]
    return "".join(functions[:: 1 if is_callee_first else -1]) + f"let t = tensor((2,), 7)\nprint(f{count}(&t)[1])\n"


@pytest.fixture
def short_parts(monkeypatch):
    monkeypatch.setattr(cutting, "LONGEST_WHOLE", 0)
    monkeypatch.setattr(cutting, "LONGEST_PART", 6)


_WAYS_OUT_OF_A_PART = """
struct Noisy { name : string
    fun drop(&mut self) { print("drop " + self.name) } }
fun walk(n : i32, text : string, mut t : tensor<i32, 1>) -> string {
    let mut total, pair = 0, (1, 2)
    let first = &mut pair[0]
    let _guard = Noisy(text)
    for (i from 0 to 9) {
        if (i == 1) continue
        let row = &mut t[i:]
        row[0] <- row[0] + n * 2 + total
        while (true) { total <- total + 1
            if (total % 3 == 0) break }
        if (i == n + 3) break
        first <- first + total
        if (total > 20) return text + "!" + toStr(pair)
    }
    if (n == 0) text + toStr(t) else walk(n - 1, text + toStr(n), t)
}
print(walk(2, "a", tensor((9,), 1)))
print(walk(6, "b", tensor((9,), 1)))
let mut out = tensor((40,), 0)
let mut found = 0i
attr[Parallel : true]
for (i from 0 to 40) {
    let mut own = 0
    for (k from 0 to i) { own <- own + k * 2 + 1 }
    out[i] <- own
    found <- found + i * i + 1
}
print((sum(out), found))
print(out[sum(out)] + out[found] + out[1] * out[2])
"""


def test_each_way_out_of_a_part(deep, short_parts):
    outcome = deep(run_everywhere, _WAYS_OUT_OF_A_PART)
    assert "(20540,20580)" in outcome.output and "index 20540 is out" in outcome.failure[3]


@pytest.mark.parametrize("jump", ["return 7", 'except("no")', 'while (true) { if (x == 0) return 7 }\nexcept("no")'])
def test_a_branch_in_parts_that_gives_no_value(jump, deep, monkeypatch):
    monkeypatch.setattr(cutting, "LONGEST_WHOLE", 0)
    monkeypatch.setattr(cutting, "LONGEST_PART", 60)
    lines = "print(x)\n" * 8
    text = function(f"let y = if (x > 0) {{ 6 / x }} else {{\n{lines}{jump}\n}}\ny")
    assert deep(run_everywhere, text).output == "2\n"


_CUT_CASES = [case for case in all_cases() if case.name.startswith(("destructors", "scalars: endless"))]


@pytest.mark.parametrize("case", [c for c in _CUT_CASES if not c.marks("~")], ids=lambda case: case.name)
def test_a_case_gives_the_same_in_parts(case, deep, short_parts):
    assert deep(run_everywhere, case.text, [3]).output.splitlines() == [text for *_, text in case.marks(">")]


LONG = {
    "sum of elements": (
        function(" + ".join(f"x[{i}] * {i}" for i in range(1200)), "x : tensor<i32, 1>", "i32", "tensor((1200,), 2)"),
        1200 * 1199,
    ),
    "else ifs": (
        function("".join(f"if (x == {i}) {{ {i} / x }}\nelse " for i in range(600, 0, -1)) + "{ 0 }"),
        1,
    ),
    "chain of calls": (
        "fun f0(x : i32) -> i32 { x }\n"
        + "".join(f"fun f{i + 1}(x : i32) -> i32 {{ f{i}(x) + 6 / x }}\n" for i in range(400))
        + "let mut t = tensor((1,), 1)\nfor (i from 0 to 2) t[0] <- f400(t[0])\nprint(t[0])\n",
        2401,
    ),
}


@pytest.mark.parametrize("name", LONG)
def test_no_function_that_llvm_sees_is_long(name, deep):
    def run(text):
        workspace = open_text(text)
        program = checked_program(workspace)
        functions = llvm_module(workspace, program).functions
        longest = max(sum(1 for _ in function.blocks) for function in functions)
        return longest, interpret(workspace, program), run_natively(workspace, program, 0)

    longest, interpreted, compiled = deep(run, LONG[name][0])
    assert interpreted == compiled and compiled.output == f"{LONG[name][1]}\n"
    assert longest < 800


def test_a_long_list_of_literals_is_data(deep):
    numbers, words = "; ".join(map(str, range(3000))), "; ".join(f'"w{i}"' for i in range(20))
    text = f"""module core.List.List as list
        let mut numbers : List<i64> = [{numbers}]
        numbers <- 5;numbers
        print((list.fold (lambda(a, b) {{ a + b }}) 0i64 numbers, list.item 19 (list.map toStr [{words}])))"""
    assert deep(run_everywhere, re.sub("(?m)^ +", "", text)).output == "(4498505,w19)\n"
    assert len(deep(checked_program, open_text(f"print([{numbers}])")).entry.body) < 10


def fetches_in(work, monkeypatch):
    counts, fetch = Counter(), Database.fetch

    def counted(self, query, key):
        counts[query.name] += 1
        return fetch(self, query, key)

    with monkeypatch.context() as patched:
        patched.setattr(Database, "fetch", counted)
        work()
    return counts.total()


def fetches_to_check(text, monkeypatch):
    def check():
        assert open_text(text).reports_with_imports(PATH) == []

    return fetches_in(check, monkeypatch)


CHAINS = {
    "borrows, callee first": chain_of_borrows,
    "borrows, caller first": lambda count: chain_of_borrows(count, is_callee_first=False),
    "moves": lambda count: (
        "let t0 = tensor((2,), 1)\n"
        + "".join(f"let t{i + 1} = move(t{i})\n" for i in range(count))
        + f"print(t{count})"
    ),
    "constants": lambda count: (
        "let c0 = sqrt(1.0)\n"
        + "".join(f"let c{i + 1} = sqrt(c{i})\n" for i in range(count))
        + function(f"c{count}", "", "f64", "")
    ),
}


@pytest.mark.parametrize("name", CHAINS)
def test_checking_a_chain_is_linear(name, deep, monkeypatch):
    short, long = (deep(fetches_to_check, CHAINS[name](count), monkeypatch) for count in (50, 200))
    assert long < 4.2 * short


def test_many_borrows_that_are_live_at_once(deep):
    taken = "".join(
        f"let t{i} = tensor((x,), {i})\nlet r{i} = &t{i}\nfor (_i from 0 to x) s <- s + 1\n" for i in range(70)
    )
    used = "".join(f"s <- s + r{i}[0]\n" for i in range(70))
    assert deep(run_everywhere, function(f"let mut s = 0\n{taken}{used}s"), [0]).output == "2625\n"
    for number in 0, 31, 32, 69:
        (report,) = deep(reports_of, function(f"let mut s = 0\n{taken}let _gone = move(t{number})\n{used}s"))
        assert report.code == "borrow-conflict" and f"`r{number}`" in report.message


def project(count):
    first = "let mut calls = 0\nfun f() -> i32 { 0 }\n"
    return {"m0.ndy": first} | {
        f"m{i + 1}.ndy": f"module m{i}\nlet gain = {i}\nfun f() -> i32 {{ m{i}.f() + gain }}\n" for i in range(count)
    }


def test_a_file_is_checked_without_the_constants_that_it_does_not_name(deep, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, project(120))
    short, long = (deep(fetches_to_check, f"module m{n}\nprint(m{n}.f())", monkeypatch) for n in (30, 120))
    assert long < 4.2 * short


def test_only_the_entry_point_is_checked_with_all_its_imports(deep, tmp_path, monkeypatch):
    def fetches(count):
        texts = project(count)
        return fetches_in(lambda: check_and_show(list(texts), texts), monkeypatch)

    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, project(120))
    assert deep(fetches, 120) < 4.2 * deep(fetches, 30)


@pytest.mark.parametrize(
    ("binding", "first", "code"),
    [
        ("t", "let taken = move(shared.t)", "use-after-move"),
        ("mut t", "let taken = move(shared.t)", "use-after-move"),
        ("mut t", "let r = &mut shared.t", "borrow-conflict"),
    ],
)
def test_what_two_modules_do_to_a_third_shows_where_both_are_imported(binding, first, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    modules = {"a.ndy": f"module shared\n{first}", "b.ndy": "module shared\nlet total = sum(shared.t)"}
    write_files(tmp_path, {"shared.ndy": f"let {binding} = tensor((2,), 1)", **modules})
    workspace = Workspace(may_run=lambda path: False)
    workspace.set_text(PATH, "module a\nmodule b\n" + "print(a.r)" * (code == "borrow-conflict"))
    assert [(report.file, report.code) for report in workspace.reports_with_imports(PATH)] == [(PATH, code)]


def test_an_exclusive_borrow_in_a_plain_let_is_followed_through_all_modules(tmp_path, monkeypatch):
    shared = "module core::Vector\nlet r = core::Vector::ones<i32>(3).getMut(0)"
    monkeypatch.chdir(tmp_path)
    modules = {"a.ndy": "module shared\nlet q = &mut shared.r", "b.ndy": "module shared\nlet x = shared.r + 1"}
    write_files(tmp_path, {"shared.ndy": shared, **modules, "c.ndy": "module a\nlet y = a.q + 1"})
    workspace = Workspace(may_run=lambda path: False)
    workspace.set_text(PATH, "module a\nmodule b\nmodule c")
    assert [report.code for report in workspace.reports_with_imports(PATH)] == ["borrow-conflict"]


def test_a_check_agrees_with_a_run_after_an_import_that_never_ends(tmp_path, monkeypatch):
    def codes(may_run):
        workspace = Workspace(may_run)
        workspace.set_text(PATH, "module spin\nlet t = tensor((2,), 1)\nlet u = move(t)\nprint(t + u)")
        return [report.code for report in workspace.reports_with_imports(PATH)]

    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"spin.ndy": "let never = { while (true) {}\n1 }"})
    assert codes(lambda path: False) == codes(lambda path: True)


def test_renaming_across_files_is_linear(tmp_path, monkeypatch):
    def fetches(count):
        session, user = Session(), "module m0\nfun g() -> i32 { m0.f() }\n"
        session.set_text(str(tmp_path / "m0.ndy"), "fun f() -> i32 { 0 }")
        for number in range(count):
            session.set_text(str(tmp_path / f"user{number}.ndy"), user)
        cursor, places = session.cursor(str(tmp_path / "m0.ndy"), 1, 5), []
        total = fetches_in(lambda: places.extend(rename(session.workspace, cursor, "h")), monkeypatch)
        assert len(places) == count + 1
        return total

    assert fetches(60) < 4.2 * fetches(15)


@pytest.mark.parametrize("line", ["fun fresh() {}", "print(missing)"])
def test_an_edit_does_not_read_each_item_of_its_file(line, monkeypatch):
    def fetches(count):
        session, text = Session(), "".join(f"fun f{i}() {{}}\n" for i in range(count))
        session.set_text(PATH, text)
        assert session.reports(PATH, with_unused=True) == []
        session.set_text(PATH, text.replace("fun f9()", f"{line}\nfun f9()"))
        return fetches_in(lambda: session.reports(PATH, with_unused=True), monkeypatch)

    assert fetches(900) - fetches(100) < 800


def test_past_the_limits_of_size(deep, tmp_path):
    (report,) = deep(reports_of, f"let table = tensor((600000,), {{{'1,' * 600_000}}})\nprint(table[0])")
    assert (report.code, report.line) == ("limit", 1) and "loadNpy" in report.hint
    (tmp_path / "huge.ndy").write_bytes(b"\n" * (MAX_FILE_BYTES + 1))
    with pytest.raises(OSError, match="at most 32,000,000 bytes"):
        read_source(str(tmp_path / "huge.ndy"))


def test_instances_that_double_stop_at_the_first_limit(deep):
    steps = "".join(
        f"template </T/>\nfun f{i + 1}(x : T) -> i32 {{ f{i}((x, 1)) + f{i}((x, 1.0)) }}\n" for i in range(30)
    )
    reports = deep(reports_of, f"template </T/>\nfun f0(x : T) -> i32 {{ 1 }}\n{steps}print(f30(1))\n")
    assert [report.code for report in reports] == ["limit"]
