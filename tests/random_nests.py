"""Makes a function of loop nests and tensor expressions from a seed. `nest_checks.py` runs it.

The function is `kernel`. It takes the sizes m, n, k and r, a scalar, and whatever tensors its statements ask for.
"""

import random
import re
from contextlib import contextmanager
from typing import NamedTuple

FLOATS = ["f32"] * 8 + ["f64"] * 3 + ["f16", "bf16"]
INTEGERS = ["i32"] * 3 + ["i8", "u8", "i16", "u16", "u32", "i64", "u64"]
NARROW = ["i8", "u8", "i16", "i8", "u8", "u16"]
SIZES = "mnk"
USUAL_SIZES = [
    0,
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    31,
    32,
    33,
    48,
    64,
    67,
    100,
    129,
    200,
    260,
    333,
    530,
    1024,
    1100,
    40000,
]

HELPERS = """
struct Pair { first : tensor<T, 2>, second : tensor<T, 2> }
struct Lent { to : &mut tensor<T, 2>, of : &tensor<T, 2> }
fun dot(x : tensor<T, (n,)>, y : tensor<T, (n,)>) -> T {
    let mut s : T = 0
    for (i from 0 to n) { s <- s + x[i] * y[i] }
    s
}
fun axpy(y : &mut tensor<T, 1>, a : T, x : tensor<T, 1>) { for (i from 0 to shape(y)[0]) { y[i] <- y[i] + a * x[i] } }
fun twice(x : tensor<T>) -> tensor<T> { x + x }
fun bumped(mut x : tensor<T>, by : T) -> tensor<T> {
    x <- x + by
    x
}
fun either(x : tensor<T>, is_early : bool) -> tensor<T> {
    let t = x + 1
    if (is_early) return t * t
    t
}
fun clipped(x : T) -> T {
    if (x > 3) return 3
    x
}
"""


class Index(NamedTuple):
    text: str
    need: str
    """The extent that it stays below, as Python and Nadya both read it."""


class Tensor(NamedTuple):
    name: str
    element: str
    needs: tuple[list[str], ...]
    """Each extent is the largest of its needs."""
    is_mutable: bool
    is_exact: bool = True

    @property
    def shape(self):
        return tuple(needs[0] for needs in self.needs)


class Nest(NamedTuple):
    text: str
    element: str
    tensors: list[Tensor]
    fixed: dict[str, int]
    """The sizes that the text gives as constants."""
    work: list[str]


def nest(seed):
    return _Writer(random.Random(seed), is_quantised=seed % 23 == 22).nest()


def written(body, **shapes):
    """A function of f32 that is given as text. Each shape is a list of extents, and only `y` and `z` may change."""
    tensors = [Tensor(name, "f32", tuple([e] for e in shape), name in "yz") for name, shape in shapes.items()]
    declared = "".join(f", {t.name} : {'&mut ' * t.is_mutable}tensor<f32, {len(t.needs)}>" for t in tensors)
    header = f"fun kernel(m : idx, n : idx, k : idx, r : idx, alpha : f32{declared}) -> (f32,)"
    text = f"{header} {{\n    let mut s = 0f32\n{body}\n    (s,)\n}}\n{HELPERS.replace('T', 'f32')}"
    return Nest(text, "f32", tensors, {}, ["m * n * k" if re.search(r"\bk\b", body) else "m * n"])


def _tuple(items):
    return f"({', '.join(items)},)" if len(items) == 1 else f"({', '.join(items)})"


class _Writer:
    def __init__(self, rng, is_quantised):
        """One that is quantised holds only contractions of small integers, which chance seldom makes."""
        self.rng, self.pick, self.is_quantised = rng, rng.choice, is_quantised
        self.type = self.pick(FLOATS if self.chance(0.7) else INTEGERS)
        self.type = self.pick(["i32", "i32", "u32"]) if is_quantised else self.type
        self.is_float = self.type in FLOATS
        self.is_fast = self.chance(0.35)
        self.lines, self.parameters, self.work, self.names = [], [], ["1"], 0
        self.locals, self.scalars, self.variables, self.loops = [], ["alpha"], [], []
        self.is_parallel = self.is_by_columns = False

    def chance(self, share):
        return self.rng.random() < share

    def name(self, letter):
        self.names += 1
        return f"{letter}{self.names}"

    def say(self, line):
        self.lines.append(line)
        self.work.append(" * ".join(f"({loop.need})" for loop in self.loops) or "1")

    def nest(self):
        fixed = {size: self.pick(USUAL_SIZES[: self.pick([9, 20])]) for size in SIZES if self.chance(0.2)}
        fixed = dict.fromkeys(SIZES, self.pick([2, 3, 4, 17, 33])) if self.chance(0.1) else fixed
        fixed |= {"r": self.pick([1, 2, 3])} if self.chance(0.5) else {}
        self.variable()
        parts = [self.general, self.general, self.contraction, self.chain, self.chain, self.stencil, self.rows]
        parts += [self.contraction, self.convolution, self.subviews, self.reduction, self.copy]
        parts += [self.passes, self.passes, self.scan, self.search, self.tally, self.elimination]
        for _ in range(self.pick([1, 1, 2, 2, 3])):
            self.contraction() if self.is_quantised else self.pick(parts)()
        owned = [t.name for t in self.locals if t.name[0] == "t" and self.chance(0.5)]
        results = _tuple([*self.variables, *owned])
        types = [self.type] * len(self.variables)
        types += [f"tensor<{t.element}, {len(t.needs)}>" for t in self.locals if t.name in owned]
        declared = [f"{size} : idx" for size in "mnkr" if size not in fixed] + ["alpha : T"]
        for tensor in self.parameters:
            is_shaped = tensor.is_exact and set(tensor.shape) <= set("mnkr1") and self.chance(0.4)
            shape = _tuple([str(fixed.get(e, e)) for e in tensor.shape]) if is_shaped else len(tensor.needs)
            declared.append(f"{tensor.name} : {'&mut ' * tensor.is_mutable}tensor<{tensor.element}, {shape}>")
        body = [*(f"let {size} = {value}i" for size, value in fixed.items()), *self.lines, results]
        result = " * ".join(types) if len(types) > 1 else f"({types[0]},)"
        text, depth = f"fun kernel({', '.join(declared)}) -> {result} {{\n", 1
        for line in [*body, "}"]:
            depth -= line.startswith("}")
            text += "    " * depth + line + "\n"
            depth += line.endswith("{")
        text += HELPERS
        for before in "<", " ":
            text = text.replace(f"{before}T", before + self.type)
        return Nest(text, self.type, self.parameters, fixed, list(set(self.work)))

    # Operands

    def tensor(self, shape, mutable=False, element=None, fresh=0.35, loose=False):
        element, shape = element or self.type, tuple(shape)
        self.work.append(" * ".join(f"({extent})" for extent in shape))
        known = [
            t
            for t in self.parameters + self.locals * 3
            if t.element == element and t.is_mutable >= mutable and t.is_exact != loose
            if (len(t.needs) == len(shape) if loose else t.shape == shape)
        ]
        if known and not self.chance(fresh):
            found = self.pick(known)
        else:
            is_mutable = mutable or self.chance(0.3)
            found = Tensor(self.name("a"), element, tuple([] for _ in shape), is_mutable, not loose)
            self.parameters.append(found)
        for needs, extent in zip(found.needs, shape):
            needs.append(extent)
        return found.name

    def element(self, indices, mutable=False, **options):
        name = self.tensor([index.need for index in indices], mutable, **options)
        return f"{name}[{', '.join(index.text for index in indices)}]"

    def index(self, loops):
        (i, n), (j, m) = self.pick(loops), self.pick(loops)
        c = self.pick([1, 1, 2, 3, 5])
        return Index(*self.pick([
            (f"{i} + {c}", f"{n} + {c}"), (f"{i} + 1", f"{n} + 1"), (f"{n} - 1 - {i}", n),
            (f"{c} * {i}", f"{c} * ({n})"),
            (f"2 * {i} + 1", f"2 * ({n})"), (f"{i} / {c}", n), (f"{i} % {c}", str(c)), (f"{i} + {j}", f"{n} + {m}"),
            (f"max({i} - {c}, 0)", n), (f"min({i} + {c}, {n} - 1)", n), (str(c - 1), str(c)), (f"{i} + r", f"{n} + r"),
            (f"({i} + {c}) % ({n})", n), (f"{i} * r", f"({n}) * r + 1"), (f"({i} - {c}) / 2 + {c}", f"{n} + {c}"),
            (f"{i} - {j} + {m}", f"{n} + {m}"), (f"{i} * ({m}) + {j}", f"({n}) * ({m})"),
            (f"{i} * ({m} - 2) + {j} + 2 * {n}", f"({n}) * ({m} + 2) + {m}"), (f"({i} + {n} - 1) % ({n})", n),
            (f"({i} + r) / {self.pick([2, 4, 16, 64])}", f"{n} + r"), (f"{i} / {self.pick([2, 8, 32])}", n),
        ]))  # fmt: skip

    def access(self, mutable=False, loops=None):
        loops = loops or self.loops or [Index("0", "1")]
        count = min(len(loops), self.pick([1, 2, 2, 3, 3] if mutable else [1, 2, 2]))
        indices = loops[-count:] if self.chance(0.6) else self.rng.sample(loops, count)
        indices = indices[::-1] if self.is_by_columns else indices
        if self.is_parallel and mutable:
            return self.element([self.loops[0], *[i for i in indices if i != self.loops[0]]], True)
        if len(indices) > 2 or self.chance(0.55):
            return self.element(indices, mutable, fresh=0.8 if self.is_parallel else 0.35)
        indices = [self.index(loops) if self.chance(0.5) else index for index in indices]
        return self.element(indices, mutable, loose=True, fresh=0.2)

    def leaf(self):
        if self.chance(0.7):
            return self.access()
        if self.chance(0.2) and self.loops:
            other = self.element(self.loops[-1:], element=self.pick([*FLOATS, *INTEGERS, "bool"]))
            return f"cast<T>({self.pick([other, self.pick(self.loops).text])})"
        return self.pick(self.scalars + self.variables * (not self.is_parallel and self.chance(0.3)))

    def value(self, depth=2, leaf=None, is_scalar=True):
        leaf = leaf or self.leaf
        if depth <= 0 or self.chance(0.2):
            return leaf()
        forms = ["(@ + @)", "(@ + @)", "(@ - @)", "(@ * @)", "(@ * @)", "(@ + 1)", "(@ * alpha)", "max(@, @)"]
        forms += ["min(@, 2)", "select(@ > @, @, 1)", "(@ / 3)"]
        if self.is_float:
            forms += ["(@ / @)", "sqrt(abs(@))", "-@", f"{self.pick(['exp', 'tanh', 'sin', 'erf'])}(@)", "fma(@, @, @)"]
        else:
            forms += ["(@ ^ @)", "(@ >> 1)", "(@ % 5)", self.pick(["(@ / alpha)", "(@ << @)"])]
        if is_scalar:
            forms += ["(if (?) @ else @)", "clipped(@)"]
        text = ""
        for letter in self.pick(forms):
            is_operand = letter == "@"
            text += self.value(depth - 1, leaf, is_scalar) if is_operand else self.test() if letter == "?" else letter
        return text.replace("--", "- -")

    def test(self):
        if self.chance(0.2):
            return f"({self.test()} {self.pick(['&&', '||'])} {self.test()})"
        if self.chance(0.5) or not self.loops:
            return f"{self.leaf()} {self.pick(['<', '>', '>=', '!='])} {self.pick(['1', 'alpha'])}"
        i, j = self.pick(self.loops).text, self.pick(self.loops).text
        return self.pick(
            [f"{i} % 2 == 0", f"{i} < {j}", f"{i} != {j}", f"{i} > 2", f"{i} + 1 < n", "r > 1", f"{i} == r"]
        )

    # Statements

    def variable(self, start=None):
        self.say(f"let mut {(name := self.name('s'))} : T = {start or self.pick(['0', '1', 'alpha'])}")
        self.variables.append(name)
        return name

    @contextmanager
    def block(self, header):
        saved = [list(own) for own in (self.locals, self.scalars, self.variables, self.loops)], self.is_parallel
        self.say(header + " {")
        yield
        (self.locals, self.scalars, self.variables, self.loops), self.is_parallel = saved
        self.say("}")

    @contextmanager
    def loop(self, size=None, plain=0.75, name=None, parallel=0.1):
        size, name = size or self.pick([*SIZES, *SIZES, "r", "3"]), name or self.name("i")
        bounds = [f"1 to {size}", f"0 to {size} - 1", f"0 to {size} step 2", f"{size} - 1 to -1 step -1"]
        bounds += [f"0 to {size} step r + 1", f"r to {size}", f"{size} - 1 to 0 step -3"]
        for outer, _ in self.loops:
            bounds += [f"{outer} to {size}", f"0 to min({outer} + 1, {size})", f"{outer} + 1 to {size}"]
        for outer in [outer for outer, need in self.loops if need == size]:
            bounds += [f"0 to {outer}", f"0 to {outer} + 1"] * 3
        if is_parallel := not self.loops and self.chance(parallel):
            self.say("attr[Parallel]")
        elif self.chance(0.03):
            self.say(self.pick(["attr[Unroll : 4]", "attr[Vectorize : 8]", "attr[Vectorize : 1]"]))
        with self.block(f"for ({name} from {f'0 to {size}' if self.chance(plain) else self.pick(bounds)})"):
            self.loops.append(Index(name, size))
            if is_parallel:
                self.is_parallel, self.variables = True, []
            yield self.loops[-1]

    @contextmanager
    def nested(self, indices, plain=0.85):
        if not indices:
            yield
            return
        with self.loop(indices[0].need, plain, indices[0].text), self.nested(indices[1:], plain):
            yield

    def fast(self, text):
        return f"opt:({text})" if self.is_float and self.is_fast and self.chance(0.7) else text

    def update(self, target):
        value = self.value(self.pick([0, 1, 2]))
        forms = [f"{target} + {value}"] * 4 + [f"{target} - {value}", f"max({target}, {value})", f"{value} - {target}"]
        self.say(f"{target} <- {self.fast(self.pick([*forms, f'{target} * alpha + {value}']))}")

    def statement(self, depth):
        kind = self.pick(["store"] * 5 + ["update"] * 3 + ["total"] * 3 + ["let", "mut", "extreme", "rare", "rare"])
        if depth and len(self.loops) < 3 and self.chance(0.5):
            with self.loop():
                self.statements(depth - 1)
        elif depth and self.chance(0.15):
            with self.block(f"if ({self.test()})"):
                self.statements(depth - 1)
            if self.chance(0.4):
                self.lines.pop()
                with self.block("} else"):
                    self.statements(depth - 1)
        elif kind == "store":
            self.say(f"{self.access(True)} <- {self.fast(self.value())}")
        elif kind == "update":
            self.update(self.access(True))
        elif kind == "let":
            self.say(f"let {(name := self.name('v'))} = {self.value()}")
            self.scalars += [name] * 3
        elif kind == "mut" or not self.variables:
            self.scalars.append(self.variable(self.leaf()))
        elif kind == "total":
            self.update(self.pick(self.variables))
        elif kind == "extreme":
            best, value, op = self.pick(self.variables), self.value(1), self.pick(["<", ">", ">="])
            self.say(f"if ({value} {op} {best}) {best} <- {value}")
        else:
            self.pick([self.skip, self.check, self.listed, self.padded, self.padded, self.carry])()

    def statements(self, depth):
        for _ in range(self.pick([1, 1, 2, 3])):
            self.statement(depth)

    def skip(self):
        self.say(f"if ({self.test()}) continue")
        self.statement(0)

    def check(self):
        i = self.pick(self.loops).text
        self.say(f"assert({self.pick([f'{i} < 300', f'{i} + r != 200', 'alpha != 2', f'{i} <= m + n', 'r < 4'])})")

    def carry(self):
        self.say(f"{self.pick(self.variables)} <- {self.value(1)}")

    def padded(self):
        (i, size), by = self.pick(self.loops), self.pick(["1", "2", "r"])
        at, inside = self.pick([(f"{i} - {by}", f"{i} >= {by}"), (f"{i} + {by}", f"{i} + {by} < {size}")])
        source = self.element([Index(at, size)], self.chance(0.3))
        self.say(self.pick([
            f"if ({inside}) {self.access(True)} <- {source}",
            f"{self.access(True)} <- if ({inside}) {source} else {self.leaf()}",
            f"if ({inside} && {source} > 0) {self.access(True)} <- {self.leaf()}",
            f"if ({inside}) {self.element([Index(at, size)], True)} <- {self.value(1)}",
        ]))  # fmt: skip

    def listed(self):
        name = self.name("w")
        self.say(f"let mut {name} = tensor<T>((3,), {{{self.leaf()}, 2, {self.pick([self.leaf(), '1'])}}})")
        self.locals.append(Tensor(name, self.type, (["3"],), True))
        picked = f"{name}[{self.pick(self.loops).text} % 3]"
        self.say(f"{self.access(True)} <- {self.pick([f'sum({name} * {name})', picked, f'reduceMax({name})'])}")

    # Loop nests

    def general(self):
        with self.loop():
            self.statements(3)

    def copy(self):
        indices = [Index(self.name("i"), self.pick(SIZES)) for _ in range(self.pick([2, 2, 3]))]
        with self.nested(indices):
            target, source = (self.rng.sample(indices, len(indices)) for _ in range(2))
            value = self.value(self.pick([0, 1]), lambda: self.element(source))
            value = self.where_it_exists(source, "@") if self.chance(0.3) else value
            element = self.pick([*FLOATS, *INTEGERS, *NARROW]) if self.chance(0.4) else self.type
            self.say(f"{self.element(target, True, element=element)} <- cast<{element}>({value})")

    def where_it_exists(self, indices, form):
        """`form` has @ for an element that is shifted, and so may lie outside its tensor."""
        own, by = self.pick(indices), self.pick([1, 9])
        at, inside = self.pick([(f"{own.text} + {by}", f"< {own.need}"), (f"{own.text} - {by}", ">= 0")])
        element = self.element([Index(at, own.need) if index is own else index for index in indices])
        return f"(if ({at} {inside}) {form.replace('@', element)} else 0)"

    def scan(self):
        self.is_by_columns = self.chance(0.7)
        with self.loop():
            own = [self.variable(self.leaf()) for _ in range(self.pick([1, 2]))]
            for _ in range(self.pick([1, 1, 2])):
                with self.loop():
                    self.scalars += own * 3
                    self.update(self.pick(own))
                    self.say(f"{self.element(self.loops[::-1], True)} <- {self.pick(own)}") if self.chance(0.6) else 0
                    self.statement(0) if self.chance(0.4) else None
            self.statement(0) if self.chance(0.5) else None
        self.is_by_columns = False

    def search(self):
        with self.nested([Index(self.name("i"), self.pick(SIZES))] * self.chance(0.6)):
            bests, at = [self.variable() for _ in range(self.pick([1, 1, 2]))], self.variable()
            with self.loop(parallel=0) as (i, _):
                for best in bests:
                    value = self.value(self.pick([0, 0, 1]), lambda: self.element(self.loops[-2:]))
                    with self.block(f"if ({value} {self.pick(['<', '>', '>='])} {best})"):
                        self.say(f"{best} <- {value}")
                        self.say(f"{at} <- cast<T>({i})") if self.chance(0.7) else self.statement(0)
            self.say(f"{self.access(True)} <- {bests[-1]} + {at}")

    def tally(self):
        self.say(f"let mut {(count := self.name('c'))} = {self.pick(['0i', 'r', '9223372036854775800i'])}")
        with self.nested([Index(self.name("i"), "m")] * self.chance(0.4)), self.loop(parallel=0):
            term = self.pick(
                ["1", "3", f"cast<idx>({self.test()})", f"cast<idx>({self.element(self.loops, element='i8')})"]
            )
            self.say(f"if ({self.test()}) " * self.chance(0.6) + f"{count} <- {count} {self.pick('++-')} {term}")
            self.statement(0) if self.chance(0.5) else None
        self.say(f"{self.variables[0]} <- {self.variables[0]} + cast<T>({count} % 1000)")

    def elimination(self):
        """Loops that read one element of the row that they write, or update one beside those that they read."""
        size, (i, j) = self.pick(SIZES), (self.name("i") for _ in range(2))
        x, a = self.tensor([size], True), self.tensor([size, size])
        bounds = self.pick([f"0 to {size}", f"0 to {i}", f"{i} + 1 to {size}", f"0 to {i} + 1", f"{i} to {size}"])
        target, source = self.rng.sample([f"{x}[{i}]", f"{x}[{j}]"], 2)
        value = self.pick([f"{target} - {a}[{i}, {j}] * {source}", f"min({target}, {source} + {a}[{i}, {j}])"])
        self.say(f"for ({i} from 0 to {size}) for ({j} from {bounds}) {target} <- {self.fast(value)}")

    def passes(self):
        """Several over each row, as in a softmax."""
        size = self.pick(SIZES)
        with self.loop():
            for _ in range(self.pick([2, 2, 3])):
                total, inner = self.variable(), [Index(self.name("i"), size)]
                with self.nested([Index(self.name("i"), "r")] * self.chance(0.2) + inner):
                    value = self.value(self.pick([0, 1]))
                    self.say(self.pick([
                        f"{total} <- {self.fast(f'{total} + {value}')}",
                        f"{total} <- max({total}, {value})",
                        f"if ({value} > {total}) {total} <- {value}",
                        f"{self.element(self.loops, True)} <- {value}",
                        f"{(column := self.element(inner, True))} <- {column} + {value}",
                    ]))  # fmt: skip
                self.scalars += [total] * 2
            self.say(f"{self.element(self.loops, True)} <- {total}")

    def reduction(self):
        with self.nested([Index(self.name("i"), size) for size in self.rng.sample(SIZES, self.pick([1, 1, 2]))]):
            total = self.variable()
            for _ in range(self.pick([1, 1, 2])):
                with self.loop():
                    value, best = self.value(), f"if (@ {self.pick('<>')} {total}) {total} <- @"
                    self.say(self.pick([best, f"{total} <- {self.fast(f'{total} + @')}"]).replace("@", value))
                    self.statement(0) if self.chance(0.3) else None
            self.say(f"{self.element(self.loops, True)} <- {total}")
            self.update(self.variables[0]) if self.chance(0.3) and not self.is_parallel else None

    def contraction(self):
        i, j, p, b = (Index(self.name("i"), size) for size in ("m", self.pick("nnnm"), "k", "r"))
        groups = [[i], [j], [p], []]
        if self.chance(0.4):
            self.pick(groups).insert(self.pick([0, 1]), b)
        rows, columns, depth, batch = groups
        narrow = self.type in ("i32", "u32") and self.chance(0.8)

        def operand(*groups):
            indices = batch + [index for group in self.rng.sample(groups, 2) for index in group]
            if narrow:
                return f"cast<T>({self.element(indices, element=self.pick(NARROW))})"
            return self.value(self.pick([0, 0, 0, 1]), lambda: self.element(indices, fresh=0.85), is_scalar=False)

        def term():
            left, right = operand(rows, depth), operand(depth, columns)
            if self.chance(0.15):
                return self.where_it_exists(batch + depth + columns, self.pick([f"{left} * @", "@"])) + f" * {left}"
            return self.pick([f"{left} * {right}"] * 6 + [f"alpha * {left} * {right}", f"max({left}, {right})"])

        self.products(batch + rows + columns, depth, term)

    def products(self, outer, depth, term, test=None):
        target = self.element(outer if self.chance(0.8) else outer[::-1], True, fresh=0.8)

        def add(total):
            line = f"{total} <- {self.fast(f'{total} + {term()}')}"
            self.say(f"if ({test}) {line}" if test else line)

        if self.chance(0.4):
            with self.nested(self.rng.sample(outer + depth, len(outer + depth))):
                add(target)
            return
        with self.nested(outer if self.chance(0.6) else self.rng.sample(outer, len(outer)), plain=0.8):
            self.statement(0) if self.chance(0.2) else None
            total = self.variable(self.pick(["0", target, self.leaf()]))
            with self.nested(depth):
                add(total)
            self.say(f"{target} <- {self.pick([total, f'max({total}, 0)', f'{total} * alpha + {self.leaf()}'])}")
            self.statement(0) if self.chance(0.2) else None

    def convolution(self):
        out, y, x, c, dy, dx = (Index(self.name("i"), size) for size in ("k", "m", "n", self.pick("kr"), "r", "3"))
        step, is_padded, is_deep = self.pick([1, 1, 2]), self.chance(0.5), self.chance(0.7)
        at = [
            Index(f"{step} * {i.text} + {d.text} - 1", f"{step} * {i.need}")
            if is_padded
            else Index(f"{step} * {i.text} + {d.text}", f"{step} * {i.need} + {d.need}")
            for i, d in ((y, dy), (x, dx))
        ]
        test = " && ".join(f"{i.text} >= 0 && {i.text} < {i.need}" for i in at) * is_padded
        depth = [c] * is_deep + [dy, dx]
        pixel, weight = self.element([c if is_deep else out, *at], fresh=1), self.element([out, *depth], fresh=1)
        if is_padded and self.chance(0.5):
            pixel, test = f"(if ({test}) {pixel} else 0)", None
        self.products([out, y, x], depth, lambda: f"{pixel} * {weight}", test)

    def stencil(self):
        sizes = self.rng.sample(SIZES, self.pick([1, 2, 2]))
        grids = [self.tensor([f"{size} + 2" for size in sizes], True, fresh=0.9) for _ in range(2)]
        with self.loop(self.pick(["r", "1", "k", "9"]), parallel=0):
            for source, target in (grids, grids[::-1], grids)[: self.pick([1, 2, 2, 2, 3])]:
                with self.nested(indices := [Index(self.name("i"), size) for size in sizes]):
                    *others, own = (
                        ", ".join(f"{i.text} + {self.pick([0, 1, 1, 2]) if shifts else 1}" for i in indices)
                        for shifts in (True, True, True, False)
                    )
                    self.say(f"{target}[{own}] <- {self.fast(' + '.join(f'{source}[{at}]' for at in others))}")

    # Whole tensors

    def whole(self, shape, depth=1):
        """An operand of this shape."""
        kind = self.pick(["plain"] * 8 + ["slice", "transpose", "reverse", "reduce", "reduce", "matmul", "call"])
        axis, other = self.rng.randrange(len(shape) + 1), self.pick([*SIZES, "r"])
        if kind == "slice":
            size, step = shape[0], self.pick([2, 3])
            text, need = self.pick([("1:", f"{size} + 1"), (f"::{step}", f"{step} * {size}"), ("::-1", size)])
            return f"{self.tensor([need, *shape[1:]])}[{text}]"
        if kind == "transpose":
            return f"transpose({self.pick(['&', ''])}{self.tensor(shape[::-1])})"
        if kind == "reverse":
            return f"reverse(&{self.tensor(shape)}, {axis % len(shape)})"
        if kind == "reduce" and depth and len(shape) < 3:
            return f"{self.reducer()}({self.expression([*shape[:axis], other, *shape[axis:]], depth - 1)}, {axis})"
        if kind == "matmul" and depth and len(shape) == 2:
            self.work.append(f"({shape[0]}) * ({shape[1]}) * {other}")
            return f"matmul({self.whole([shape[0], other], 0)}, {self.whole([other, shape[1]], 0)})"
        if kind == "call" and depth:
            return self.pick(["twice(@)", "bumped(@, alpha)", "either(@, r > 2)"]).replace(
                "@", self.expression(shape, 0)
            )
        return self.tensor(shape)

    def reducer(self):
        return self.pick(["sum", "sum", "sum", "reduceMax", "reduceMin", "mean" if self.is_float else "sum"])

    def expression(self, shape, depth=1):
        def operand():
            axis = self.rng.randrange(len(shape))
            if self.chance(0.6):
                return self.whole(shape, depth)
            if self.chance(0.3):
                return f"{self.reducer()}({self.tensor(shape)}, {axis}, keep: true)"
            return self.whole(self.pick([shape[axis:], [*shape[:axis], "1", *shape[axis + 1 :]]]), 0)

        text = self.whole(shape, depth)
        if self.chance(0.75):
            text = f"({text} {self.pick('+-*')} {self.value(self.pick([0, 0, 1, 2]), operand, is_scalar=False)})"
        return text

    def chain(self, shape=None):
        shape = shape or [self.pick(SIZES) for _ in range(self.pick([1, 2, 2, 2, 3]))]
        for _ in range(self.pick([1, 2, 3, 4])):
            value, kind = (
                self.fast(self.expression(shape)),
                self.pick(["let"] * 3 + ["store", "store", "total", "loop"]),
            )
            if self.chance(0.15):  # No kernel goes past it.
                self.say("while (r > 9) break")
            if kind == "let":
                name, is_mutable = self.name("t"), self.chance(0.4)
                value = f"tensor<T>({_tuple(shape)}, alpha)" if is_mutable and self.chance(0.4) else value
                self.say(
                    f"let {'mut ' * is_mutable}{name} = {value}{' + 1' * value.startswith(('a', 'rev', 'tra', 'o'))}"
                )
                self.locals.append(Tensor(name, self.type, tuple([size] for size in shape), is_mutable))
            elif kind == "total" and self.variables:
                total = self.pick([f"{self.reducer()}({value})"] * 4 + [f"cast<T>(argMax({value}))"])
                self.say(f"{(name := self.pick(self.variables))} <- {self.fast(f'{name} + {total}')}")
                self.scalars.append(name)
            elif kind == "loop":
                with self.nested([Index(self.name("i"), size) for size in shape]):
                    self.statements(0)
            elif self.loops:
                name = self.tensor([self.loops[0].need, *shape], True)
                self.say(f"{name}[{self.loops[0].text}] <- {value}")
            else:
                self.say(f"{self.tensor(shape, True)}{self.pick(['', '', '[:]', '[::-1]'])} <- {value}")
            self.work.append(" * ".join(f"({extent})" for extent in [*shape, *(loop.need for loop in self.loops)]))

    def rows(self):
        size = self.pick([*SIZES, "3"])
        with self.loop() as (i, count):
            for _ in range(self.pick([1, 2])):
                is_mutable, name = self.chance(0.5), self.name("u")
                row, shape = self.pick([(i, [count, size])] * 2 + [(f":, {i}", [size, count])])
                self.say(f"let {name} = &{'mut ' * is_mutable}{self.tensor(shape, is_mutable, fresh=0.7)}[{row}]")
                self.locals.append(Tensor(name, self.type, ([size],), is_mutable))
            if self.chance(0.3):
                target = self.pick([self.access(True), *self.variables])
                self.say(f"{target} <- {self.fast(f'{target} + dot({name}, {self.whole([size], 0)})')}")
            if self.chance(0.3) and is_mutable:
                self.say(f"axpy({name}, {self.leaf()}, {self.tensor([size], fresh=1)})")
            if self.chance(0.2):
                self.say(f"{self.access(True)} <- sum({name}[{self.pick([':', ''])}min({i}, {size}):] * alpha)")
            self.chain([size]) if self.chance(0.7) else self.statements(1)

    def subviews(self):
        first, second = self.name("u"), self.name("u")
        one, other = (self.tensor(["m", "n"], True, fresh=1) for _ in range(2))
        double = self.tensor(["2 * m", "n"], True, fresh=1)
        wide = self.tensor(["m", "2 * n"], True, fresh=1)
        with self.block("if (r >= 0)"):
            self.say(self.pick([
                f"let {first} = &mut {double}[::2]; let {second} = &mut {double}[1::2]",
                f"let {first} = &mut {wide}[:, ::2]; let {second} = &mut {wide}[:, 1::2]",
                f"let {first} = &mut {double}[:m]; let {second} = reverse(&mut {double}[m:], 1)",
                f"let g = group(&mut {double}, 2); let {first} = &mut g[:, 0]; let {second} = &mut g[:, 1]",
                f"let {first} = if (r > 1) &mut {wide}[:, ::2] else &mut {one}; let {second} = &mut {wide}[:, 1::2]",
                f"let {first} = if (r > 1) &mut {one} else &mut {other}; let {second} = &mut {double}[m:]",
                f"let mut p = Pair({one} + 1, {other} + 1); let {first} = &mut p.first; let {second} = &mut p.second",
                f"let p = Lent(&mut {one}, &{other}); let {first} = &mut p.to[:]; let {second} = &mut {wide}[:, n:]",
            ]).replace("; ", "\n"))  # fmt: skip
            self.locals += [Tensor(name, self.type, (["m"], ["n"]), True) for name in (first, second)] * 2
            self.chain(["m", "n"])
            with self.nested([Index(self.name("i"), size) for size in "mn"]):
                self.statements(0)


if __name__ == "__main__":
    from nest_checks import check
    from seeds import main

    main(check, __doc__, lambda seed: nest(seed).text)
