"""One numeric program, of any length, in Nadya, C++ and Rust. Each function is 20 lines in each language.

In Nadya each holds two interleaved subviews whose bounds differ between functions, so each asks isl a question.
"""

import random
from typing import NamedTuple

LINES_PER_FUNCTION = 20

_NADYA = """\
fun kernel{id}(x : &mut tensor<f32, (n,)>, y : &tensor<f32, (n,)>, scale : f32) -> f32 {{
    let mut total = {a}.5f
    let half = n / 2
    for (i from 0 to n) {{
        let v = x[i] * scale + y[i] {op} {b}.25f
        if (v > total) {{
            total <- total + v * {c}.0f
        }} else {{
            total <- total - y[i] / {a}.75f
        }}
        x[i] <- v
    }}
    let low = &mut x[{c}:half:2]
    let high = &mut x[{c} + 1:n:2]
    low[0] <- high[0] + total
    high[0] <- low[0] * scale
    let rest = {call}
    total + rest
}}

"""
_CPP = """\
float kernel{id}(float *x, const float *y, long n, float scale) {{
    float total = {a}.5f;
    long half = n / 2;
    for (long i = 0; i < n; i++) {{
        float v = x[i] * scale + y[i] {op} {b}.25f;
        if (v > total) {{
            total = total + v * {c}.0f;
        }} else {{
            total = total - y[i] / {a}.75f;
        }}
        x[i] = v;
    }}
    float *low = x + {c};
    float *high = x + half + 1;
    low[0] = high[0] + total;
    high[0] = low[0] * scale;
    float rest = {call};
    return total + rest;
}}

"""
_RUST = """\
pub fn kernel{id}(x: &mut [f32], y: &[f32], scale: f32) -> f32 {{
    let mut total = {a}.5f32;
    let half = x.len() / 2;
    for i in 0..x.len() {{
        let v = x[i] * scale + y[i] {op} {b}.25;
        if v > total {{
            total = total + v * {c}.0;
        }} else {{
            total = total - y[i] / {a}.75;
        }}
        x[i] = v;
    }}
    let halves = x[{c}..].split_at_mut(half);
    let (low, high) = halves;
    low[0] = high[0] + total;
    high[0] = low[0] * scale;
    let rest = {call};
    total + rest
}}

"""
_TEMPLATES = {"ndy": (_NADYA, "x, y, total"), "cpp": (_CPP, "x, y, n, total"), "rs": (_RUST, "x, y, total")}


class Mistake(NamedTuple):
    """A line to insert in a function, and the name to hover on the line above it."""

    line_in_function: int
    text: str
    hovered: str


MISTAKES = {
    "ndy": Mistake(14, "    x <- {}.0f\n", "high"),
    "cpp": Mistake(14, "    missing[0] = {}.0f;\n", "high"),
}


def program(language: str, lines: int) -> str:
    template, arguments = _TEMPLATES[language]
    choose = random.Random(1)
    functions = []
    for number in range(lines // LINES_PER_FUNCTION):
        constants = {name: choose.randint(1, 9999) for name in "abc"}
        call = f"kernel{choose.randrange(number)}({arguments})" if number else "scale"
        functions.append(template.format(id=number, op=choose.choice("+-*"), call=call, **constants))
    return "".join(functions)
