"""The formatter's style, and its promises on every test program with its spacing disturbed."""

import random
import re

import pytest

from cases import ROOT, all_cases
from formatter_promises import check_promises, formatted, meaning
from nadya.diagnostics.model import Item
from nadya.syntax.formatting.lines import rewrite
from nadya.syntax.items import split_items
from nadya.syntax.parser import parse
from random_programs import random_program


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("let  mut a,b=- 1,&  mut t[ 0 : n + 1 , : ];", "let mut a, b = -1, &mut t[0:n + 1, :]"),
        (
            "fun f (t:&mut tensor< f32,(n,) >,mut & p:i32)->i32*i32{(1,2)}",
            "fun f(t : &mut tensor<f32, (n,)>, mut &p : i32) -> i32 * i32 { (1, 2) }",
        ),
        ("let p=Point(x : 1,y:tensor((2,),{ 1,2 }))", "let p = Point(x: 1, y: tensor((2,), {1, 2}))"),
        ("template</ T,n:idx />\nfun f( ){ }", "template </T, n : idx/>\nfun f() {}"),
        ("attr [Parallel:true]\nfor(i from 0 to n)\n\tf (i)", "attr[Parallel : true]\nfor (i from 0 to n)\n    f (i)"),
        ("if(a)\n{\n\n  b\n\n\n  c\n\n}\nelse\n{\nd\n}", "if (a) {\n    b\n\n    c\n} else {\n    d\n}"),
        ("let x = a +\nb\nf(a,\n  b)\ngo(a,\n b)", "let x = a +\n    b\nf(a,\n  b)\ngo(a,\n    b)"),
        ("let t = tensor((2,), {\n1,\n2,\n  })", "let t = tensor((2,), {\n    1,\n    2,\n})"),
        ("f({\n   1.0, -2.0,\n  -2.0,  1.0 })", "f({\n     1.0, -2.0,\n    -2.0,  1.0})"),
        (
            "{\n  /* a\n   * b\n   */\n  f(1) // c\n       // d\n}",
            "{\n    /* a\n     * b\n     */\n    f(1) // c\n         // d\n}",
        ),
        ("struct P {\nx:i32,\ny:i32\n}", "struct P {\n    x : i32,\n    y : i32\n}"),
        ("fun f( ) {\n b//c\n  d=e\n}\n", "fun f( ) {\n b//c\n  d=e\n}"),
        (
            "fun f() {\n// a\nb//c\nd(1,2)      // e\n// f\n}",
            "fun f() {\n    // a\n    b //c\n    d(1, 2) // e\n    // f\n}",
        ),
        ("let a=1      // one\nlet bc=2     // two", "let a = 1    // one\nlet bc = 2   // two"),
        ("print(t[a: :b] + t[ ::2] + & &x + ! {y})", "print(t[a: :b] + t[::2] + & &x + ! { y })"),
        ("opt[ select-max ,drop-nan-check]:(a-b)", "opt[select-max, drop-nan-check]:(a - b)"),
        ("opt [fma] :( a*b )\nnoopt:{a}", "opt[fma]:(a * b)\nnoopt: { a }"),
        ("type S =\n|A of f32*f32\n|B", "type S =\n    | A of f32 * f32\n    | B"),
        (
            "match a with\n  |h;t->match t with\n     |[1 ; 2]->1\n  |_->${x}",
            "match a with\n| h;t -> match t with\n    | [1; 2] -> 1\n| _ -> ${ x }",
        ),
        ("\n\n  print( 1 )\n\n\n\n  let = \n\n", "\n\n  print( 1 )\n\n\n\n  let = \n"),
        ("type T =  | A of T<a>;\n* a\n", "type T =  | A of T<a>;\n* a"),
        ("print( 1 )\n\n\nlet =  (\nprint( 2 )\n\n\n", "print(1)\n\nlet =  (\nprint(2)"),
    ],
)
def test_style(written, expected):
    assert formatted(written) == expected + "\n"


def disturbed(text, choose):
    """It need not mean the same, or even parse."""
    noise = ["", " ", "  ", "\t", " /* c */ ", "\n", "\n      ", " // c\n", ";\n"]
    weights = [choose.choice([0, 20]), 200, 40, 5, 4, choose.choice([0, 3]), 3, 1, 1]
    indent = choose.choice(["  ", "\t", "      ", "    "])
    lines = [re.sub(r"(?<=\S) ", lambda _: choose.choices(noise, weights)[0], line) for line in text.split("\n")]
    lines = [re.sub(r"^(    )+", lambda found: indent * (len(found[0]) // 4), line) for line in lines]
    return "".join(line + choose.choices(["\n", " \n", "\n\n\n", "\n  // c\n"], [20, 2, 1, 1])[0] for line in lines)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_idempotent_and_keeps_trees_and_comments(seed):
    choose = random.Random(seed)
    for text in [case.text for case in all_cases()] + [random_program(seed * 20 + n) for n in range(20)]:
        check_promises(disturbed(text, choose))


def test_a_declaration_that_moves_to_the_margin_splits_no_broken_item():
    check_promises("if (a) {\nb\n  fun f() {}\nc\nd :\n  fun g() {}\n")


def test_no_test_program_needs_the_last_check():
    for part in [part for case in all_cases() for part in split_items(case.text)]:
        statements, errors = parse(Item("", 0), part)
        assert errors or meaning(rewrite(part, statements)) == meaning(part), part


@pytest.mark.parametrize("path", [*ROOT.glob("examples/**/*.ndy"), *ROOT.glob("compiler/**/*.ndy")], ids=str)
def test_our_own_files_are_formatted(path):
    assert formatted(path.read_text()) == path.read_text()
