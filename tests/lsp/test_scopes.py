"""Fast-math scopes in the editor."""

import pytest

from nadya.ide.markdown import plain_text

HEADER = "fun f(a : f32, b : f32, t : &mut tensor<f32, (n,)>) -> f32 {\n    t[0] <- a + b\n"


async def hover(editor, body):
    found = await editor.open(f"{HEADER}{body}\n}}").ask("hover")
    return found["contents"]["value"]


async def test_a_scope_shows_before_after_and_each_rewrite(editor):
    assert (await hover(editor, "o$pt:(t[n - 1] * 0.1 + (b - b))")).split("\n") == [
        "A fast-math scope that allows every rewrite.",
        "```nadya",
        "// Line 3, as written",
        "t[n - 1] * 0.1 + (b - b)",
        "// As compiled",
        "fma(t[n - 1], 0.1, b - b)",
        "```",
        r"- Applied `fma`\: `t[n - 1] * 0.1 + (b - b)` → `fma(t[n - 1], 0.1, b - b)`\.",
        r"- Withheld `cancel` from `b - b`\: `b` may be NaN or infinite\.",
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("$opt[commute]:(a * b + 1)", "Withheld fma from a * b + 1: the scope does not list it."),
        ("$opt:(a / b)", "Withheld reciprocal from a / b: it is not known to divide by the same b"),
        ("$opt:(max(a / b, t[0] / b))", "b may be NaN, infinite or zero."),
        ("$opt: { t <- t / b }\na", "Applied reciprocal: t / b → t * (1 / b), behind a test before the loop"),
        ("$opt:(sum(t * t))", "Applied reassociate to the sum: it runs in pieces on any threads, each in 64 lanes."),
        ("let mut s = a\n$opt: { for (i from 0 to n) { s <- s * t[i]\n print(i) } }\ns", "product into s: it prints."),
        ("let mut s = a\n$opt: { while (t[1] < 9) s <- s + t[0] }\ns", "it is a while loop."),
        ("$opt:(a + b)", "No rewrite applies to what it holds."),
        ("$opt:(a + noopt:(a * b))", "(a * b) is a rounded product, since it is not made in this scope."),
        ("$opt: { let p = a * b\n if (p > 0) p + 1 else 0 }", "p is a rounded product, since another use forces it."),
        ("cast<f32>($opt:(cast<f16>(a) * 3 + 1))", "in 16 bits it is slower"),
        ("let k = 3.0f\n$opt:(a / k)", "Applied reciprocal"),
        (
            "let m = tensor((2, n), a)\nlet q = $opt:(m / sum(m, 1, keep: true))\nq[0, 0]",
            "behind a test before the loop",
        ),
        ("let mut s = a\nfor (i from 0 to n) s <- $opt:(fma(t[i], b, s))\ns", "each in 64 lanes."),
        ("let mut s = a\nfor (i from 0 to 3) s <- $opt:(s + t[i])\ns", "at most 3 iterations"),
        ("let mut s = a\n$opt: { for (i from 0 to n) { s <- s + b\n t[i] <- s } }\ns", "not only used as s <- s + …"),
        ("opt:(a + $noopt:(a * b))", "each operation is rounded as it is written."),
        ("$opt:(a * b + missing)", "once the code around it has no errors."),
        ("opt[fma, sel$ect-max]:(a)", "Only where x is not NaN and y is not NaN"),
        ("opt:(a $* b)", "f32"),
        ("$exp(a)", "within 2 ulp"),
    ],
)
async def test_hovers(editor, body, words):
    assert words in plain_text(await hover(editor, body)).replace("`", "")


@pytest.mark.parametrize(
    ("body", "code", "severity", "fixed"),
    [
        (
            "opt: { let s = a + b\n (s - a) - b + 2 * a }",
            "endangered-sum",
            2,
            "let s = noopt:(a + b)\n noopt:((s - a) - b + 2 * a)",
        ),
        ("opt:(if (a * a - b == 0) a else b)", "endangered-comparison", 2, "(noopt:(a * a - b) == 0)"),
        ("let mut s = a\nfor (i from 0 to n) s <- s + t[i]\ns", "strict-reduction", 4, "s <- opt:(s + t[i])"),
        ("let mut s = a\nattr[Parallel]\nfor (i from 0 to n) s <- t[i] * s\ns", "data-race", 1, "s <- opt:(t[i] * s)"),
    ],
)
async def test_diagnostics_and_their_fixes(editor, body, code, severity, fixed):
    (found,) = await editor.open(f"{HEADER}{body}\n}}").diagnostics()
    assert (found["code"], found["severity"]) == (code, severity)
    (action,) = await editor.ask("codeAction", range=found["range"], context={"diagnostics": [], "only": ["quickfix"]})
    result = editor.text().edited(action["edit"]["changes"][editor.uri])
    assert fixed in result and await editor.open(result).codes() == []
    assert action["isPreferred"] == ("noopt" in fixed)


async def test_a_constant_is_not_rewritten(editor):
    found = await editor.open("let a = 0.1\nlet d = $opt:(a * 10 - 1)\nfun f() -> f64 { d }").ask("hover")
    assert "computed strictly" in found["contents"]["value"] and "fma" not in found["contents"]["value"]
