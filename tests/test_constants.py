"""A top-level `let` has one value, whether the script computes it or a `fun` reads it as a constant."""

import random

from cases import PATH
from engines import checked_program, interpret, open_text

SCRIPTS = 60
NAMES = ["a", "b", "abs"]
DECLARATIONS = ["fun {name}(x : i32) -> i32 {{ x + 100 }}", "type Of{name} = {name} of i32"]
STATEMENTS = [
    *["let {name} = {value}", "let mut {name} = {value}", "{name} <- {value}", "{{ print({value}) }}"],
    *["let {name} x = x + {value}", "let {name} = {other}", "let {name} = lambda(x) {{ {other}(x) + 1 }}"],
    *["let {name} = !{{ {value} }}", "let mut {name} = !{{ {value} }}", "{name} <- !{{ {value} }}"],
]
VALUES = [
    *["{number}", "{number}", "{name}", "{name} + 1", "{name}(-{number})", "{name}(-{number})", "${{ {name} }}"],
    *["${{ !{{ {name} }} }}", "${{ !{{ {name}(-{number}) }} }}", "${{ if ({name} > 4) !{{ 1 }} else !{{ 2 }} }}"],
]


def outcome_of(lines):
    """None if the script is refused."""
    workspace = open_text("\n".join(lines))
    codes = {report.code for report in workspace.reports_with_imports(PATH) if report.severity == "error"}
    assert "internal-error" not in codes, lines
    return None if codes else interpret(workspace, checked_program(workspace))


def random_script(chance):
    """Each line is kept only if the script is still accepted."""

    def filled(form):
        name, other = chance.choices(NAMES, k=2)
        value = chance.choice(VALUES).format(name=chance.choice(NAMES), number=chance.randrange(9))
        return form.format(name=name, other=other, value=value)

    lines = []
    for forms in [DECLARATIONS, *[STATEMENTS] * 6, *[["let last = {value}"]] * 5]:
        if not any(line.startswith("let last") for line in lines):
            line = filled(chance.choice(forms))
            lines += [line] * bool(outcome_of([*lines, line]))
    return lines


def is_constant(seed):
    chance = random.Random(seed)
    script = [*random_script(chance), "print(last)"]
    expected = outcome_of(script)
    indented = [" " * chance.randrange(3) + line for line in script]
    assert outcome_of(indented) == expected, indented
    as_constant = outcome_of([*script[:-1], "fun main() { print(last) }"])
    assert as_constant in (expected, None), script
    return as_constant is not None


def test_a_constant_has_the_value_that_the_script_gives_it(deep):
    assert deep(lambda: sum(map(is_constant, range(SCRIPTS)))) > SCRIPTS // 2
