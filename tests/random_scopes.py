"""Random code in fast-math scopes, and what must hold of it. tests/README.md says how to run more."""

import math
import random
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np

import nadya
from cases import PATH
from engines import checked_program, interpret, open_text, rewritten, run_natively
from nadya.analysis.programs import program_from
from nadya.deep_stack import call_on_deep_stack
from nadya.fastmath.allowed import WIDENING, Budget, judge
from nadya.fastmath.expression import identity_of
from nadya.fastmath.lazy import LazyMachine
from nadya.fastmath.scopes import rewrite_scopes
from nadya.fastmath.seeded import SeededChoices
from nadya.interpreter.lowered import LoweredMachine
from nadya.interpreter.machine import Machine
from nadya.interpreter.values import dtype_of
from nadya.ir.fast_math import Rewrite
from nadya.ir.floats import largest, smallest_normal
from nadya.ir.types import SCALARS
from nadya.semantics.bodies import body_of
from nadya.semantics.definitions import definition_of
from nadya.semantics.sources import GlobalName, Instance

BATCH, INPUTS = 50, 8
_TYPES = ("f32", "f32", "f64", "f64", "f16", "bf16")
_CONSTANTS = ("0.0", "1.0", "-1.0", "2.0", "3.0", "0.1", "1000.0")
_GUARDS = (
    "abs({}) < 100",
    "{0} > 0.5 && {0} < 8",
    "abs({0}) > 0.25 && abs({0}) <= 50",
    "!isNaN({})",
    "{0} == {0}",
    "!({} > 3)",
    "{} >= 0",
    "!isInf({})",
)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def scope(self):
        roll = self.random.random()
        listed = ", ".join(self.random.sample(list(Rewrite), self.random.randint(1, 8)))
        return "opt:" if roll < 0.7 else f"opt[{listed}]:" if roll < 0.88 else "noopt:"

    def expression(self, names, size):
        choice, roll = self.random.choice, self.random.random()
        if not size:
            return choice(names) if roll < 0.85 else f"({choice(_CONSTANTS)})"
        inner = partial(self.expression, names)
        if roll < 0.1:
            return f"{self.scope()}({inner(size)})"
        if roll < 0.15:
            return f"(-{inner(size - 1)})"
        if roll < 0.2:
            return f"{choice(('sqrt', 'abs', 'exp', 'tanh', 'log', 'sin', 'floor'))}({inner(size - 1)})"
        if roll < 0.25:
            x, y = self.random.sample(names, 2)
            return f"(if ({x} {choice('<>')} {y}) {' else '.join(self.random.sample([x, y], 2))})"
        if roll < 0.3:
            x = choice(names)
            test = choice([f"isNaN({inner(min(size - 1, 1))} + {x})", f"{x} != {x}", f"isNaN({x})"])
            return f"select({test}, {choice(names)}, {inner(size - 1)})"
        if roll < 0.42 and size > 2:
            shared, sign = choice(names), choice("+-")
            form = choice(["{0} * {1} {3} {0} * {2}", "{1} * {0} {3} {2} * {0}", "{1} / {0} {3} {2} / {0}"])
            return "(" + form.format(shared, inner(size - 3), inner(0), sign) + ")"
        left = self.random.randrange(size)
        return f"({inner(left)} {choice('++++----*****/')} {inner(size - 1 - left)})"

    def function(self, name, type_):
        names, lines, size = ["a", "b", "c"], [], self.random.randint(2, 6)
        for binding in "pq"[: self.random.choice((0, 0, 1, 2))]:
            value = self.expression(names, self.random.randint(1, 2))
            lines.append(f"let {binding} : {type_} = {value}")
            names, size = [*names, binding, binding], min(size, 3)
        lines.append(self.expression(names, size))
        body = f"{self.scope()} {{ " + "\n    ".join(lines) + " }"
        guards = [self.random.choice(_GUARDS).format(x) for x in "abc" if self.random.random() < 0.35]
        body = f"if ({' && '.join(guards)}) {{ {body} }} else {{ {body} }}" if guards else body
        return f"fun {name}(a : {type_}, b : {type_}, c : {type_}) -> {type_} {{\n    {body}\n}}\n"

    def number(self, type_, is_wild):
        tiny, huge = smallest_normal(type_), largest(type_)
        special = (math.nan, math.inf, 0.0, tiny / 4, tiny * 2.0 ** (1 - type_.precision), tiny, huge, huge / 3, 1.0)
        if is_wild and self.random.random() < 0.5:
            return self.random.choice(special) * self.random.choice((1, -1))
        return self.random.uniform(-4, 4) * self.random.choice((1, 1, 1, 1, 1, 1, 1e3, 1e-3))

    def arguments(self, type_, count):
        values = [dtype_of(type_).type(self.number(type_, count % 2)) for _ in range(3)]
        return values if self.random.random() < 0.8 else self.random.choices(values, k=3)


def check_expressions(seed, tally):
    """One batch. Each compiled result must be allowed, and have the bits that the replayed steps give."""
    writer, type_ = Writer(seed), SCALARS[_TYPES[seed % len(_TYPES)]]
    texts = [writer.function(f"f{k}", type_) for k in range(BATCH)]
    calls = " else ".join(f"if (k == {k}) f{k}(a, b, c)" for k in range(BATCH))
    text = "".join(texts) + f"fun any(k : i32, a : {type_}, b : {type_}, c : {type_}) -> {type_} {{ {calls} else 0 }}"
    database = open_text(text).database
    compiled, strict = (nadya.loads(text, strict_fp=strict_fp).any for strict_fp in (False, True))
    for k, function in enumerate(texts):
        body = body_of(database, Instance(definition_of(database, GlobalName(PATH, f"f{k}")).item))
        program = program_from(database, body)
        derivations = rewrite_scopes(program.entry, {})[1].formulas.values()
        tally.update({step.rewrite for derivation in derivations for step in derivation.steps})
        replayed = rewritten(program)
        for count in range(INPUTS):
            arguments = writer.arguments(type_, count)

            def run(choices, program=program, arguments=arguments):
                return identity_of(LazyMachine(program, len, choices).run(*arguments))

            case, expected = f"{function}on {arguments}", identity_of(Machine(program, len).run(*arguments))
            result = identity_of(compiled(k, *arguments))
            assert identity_of(strict(k, *arguments)) == expected, case
            assert identity_of(LoweredMachine(replayed, len).run(*arguments)) == result, case
            verdict = judge(run, result, [*WIDENING, Budget(40_000, 20_000)])
            assert verdict.value != "forbidden", case
            if verdict.value == "undecided":
                print(f"The budget cut the search short for seed {seed}:\n{case}", flush=True)
            tally.update([verdict.value] + ["not the strict result"] * (result != expected))
            if count == 0:
                tally[f"seeded: {judge(run, run(SeededChoices(seed)), WIDENING[:3]).value}"] += 1
        tally["expressions"] += 1


def loop_program(seed, is_exact):
    """With `is_exact`, its numbers are small and whole, so that every order gives the strict result."""
    writer = Writer(seed)
    choice, type_ = writer.random.choice, writer.random.choice(("f32", "f64") if is_exact else _TYPES)
    names = ["x[i]", "y[i]", "v", "d", "x[i]", "scales[1]"]

    def value():
        if not is_exact:
            return writer.expression(names, writer.random.randint(0, 3))
        return choice(["{} * {}", "{} - {}", "{} / 4 + {}", "{} / d - {} / scales[1]"]).format(
            *map(choice, [names] * 2)
        )

    is_parallel = writer.random.random() < 0.35
    totals = ["s", "t", "pair[0]", "through"] + ["out[n]", "out[n]"] * (not is_parallel)
    forms = ["{0} <- {0} + ({1})", "{0} <- ({1}) + {0}", "if (i % 3 != 1) {0} <- {0} + ({1})"]
    forms += (
        []
        if is_parallel
        else ["{0} <- {0} - ({1})", "{0} <- fma(v, {1}, {0})", "let w = v + ({1})\n{0} <- {0} + w - v"]
    )
    statements = [choice(forms).format(choice(totals), value()) for _ in range(writer.random.randint(1, 3))]
    others = [f"z[i] <- {value()}", "if (i % 7 == 3) continue", "count <- count + 1", "top <- max(top, v)"]
    others += ["product <- product * select(i % 29 == 0, -1, 1)", f"for (j from 0 to i % 3) {{ t <- t + ({value()}) }}"]
    others += (
        [] if is_parallel else ["if (i == 70) break", "noopt: { t <- t + v }", "z[i] <- s", "z[i] <- z[i / 2] + 1"]
    )
    statements += writer.random.sample(others, writer.random.randint(0, 2))
    writer.random.shuffle(statements)
    header = choice(["0 to n", "0 to n", "n - 1 to -1 step -1", "1 to n step 2"])
    fill = "(i * 7) % 5 - 2" if is_exact else "(i * 7919) % 1009 - 400"
    step, body = choice((1, 1, 2)), "\n".join(statements)
    sizes = writer.random.sample((0, 1, 7, 8, 33, 64, 75, 139, 300), 2) + [4500] * (is_parallel and seed % 8 == 0)
    divisors = ("2", "-0.5") if is_exact else ("3", "0", "1e-3", "inf<{0}>()", f"maxOf<{type_}>()")
    return f"""
fun kernel(x : &tensor<{type_}, (n,)>, y : &tensor<{type_}, (n,)>, d : {type_}) {{
    let mut s : {type_}, t : {type_}, top : {type_}, product : {type_}, owner : {type_}, count = 1, 0, 0, 1, 2, 0
    let mut pair : {type_} * i32 = (3, 0)
    let mut out, z = tensor<{type_}>((n + 1,), 1), tensor<{type_}>((n,), 0)
    let scales, through = tensor((2,), d), &mut owner
    opt: {{
        {"attr[Parallel : true]" * is_parallel}
        for (i from {header}) {{
            let v = y[i]
            {body}
        }}
    }}
    print(repr((s, t, top, product, owner, count, pair, out[n], sum(z), opt:(sum(x * y + z / d)))))
}}
let mut data = tensor<{type_}>((9001,), 0)
for (i from 0 to {2 * max(sizes) + 1}) {{ data[i] <- cast<{type_}>({fill}){"" if is_exact else " / 97"} }}
""" + "".join(
        f"kernel(&data[0:{n * step}:{step}], &data[1:{n + 1}], {choice(divisors).format(type_)})\n" for n in sizes
    )


def check_loop(seed, levels=(0, 3)):
    """The result has the same bits at each level, on any threads, and when the replayed steps are interpreted."""
    text = loop_program(seed, is_exact := seed % 2 == 0)
    workspace = open_text(text)
    program = checked_program(workspace)
    expected = interpret(workspace, rewritten(program), LoweredMachine)
    assert expected.failure is None, text
    for level in levels:
        assert run_natively(workspace, program, level) == expected, text
    if is_exact:
        seeded = partial(LazyMachine, choices=SeededChoices(seed))
        outputs = [expected, interpret(workspace, program), interpret(workspace, program, seeded)]
        assert len({outcome.output.replace("-0.0", "0.0") for outcome in outputs}) == 1, text


def main(what, count, first=0):
    tally, first = Counter(), int(first)
    for seed in range(first, first + int(count) // (BATCH if what == "expressions" else 1)):
        check_expressions(seed, tally) if what == "expressions" else check_loop(seed)
        tally["seeds"] += 1
    print(*(f"{name}: {number}" for name, number in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with np.errstate(all="ignore"):
        call_on_deep_stack(lambda: main(*sys.argv[1:]))
