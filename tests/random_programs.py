"""Random programs over small integer tensors, dense in borrows, moves and overlapping stores. Many are refused."""

import random

_PRELUDE = """\
fun hide(n : idx) -> idx { n }
fun front(t : &mut tensor<i32, 1>) -> &mut tensor<i32, 1> { &mut t[:size(t) / 2 + 1] }
fun second(a : &tensor<i32, 1>, b : &tensor<i32, 1>) -> &tensor<i32, 1> { b }
fun eat(mut t : tensor<i32, 1>) -> tensor<i32, 1> {
    t <- t + 1
    t
}
fun mix(into : &mut tensor<i32, 1>, source : tensor<i32, 1>) {
    for (i from 0 to min(size(into), size(source))) { into[i] <- into[i] * 3 + source[i] }
}
"""
_LENGTH = 6


def random_program(seed):
    return _PRELUDE + "\n".join(_Generator(seed).program()) + "\n"


class _Generator:
    """Owners have _LENGTH elements, so ranges of 3 always fit; a borrow has at least 2."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = {"owner": [], "shared": [], "exclusive": [], "index": [], "text": [], "pair": []}
        self.count = self.loops = 0

    def program(self):
        lines = [self.define(kind) for kind in ("index", "owner", "owner", "text")]
        lines += self.statements(self.random.randint(4, 10), depth=0)
        return lines + [f"print({name})" for names in self.names.values() for name in names if self.chance(0.3)]

    def chance(self, probability):
        return self.random.random() < probability

    def one_of(self, *makers):
        return self.random.choice(makers)()

    def name(self, *kinds):
        return self.random.choice([name for kind in kinds for name in self.names[kind]] or self.names["owner"])

    def owner(self):
        return self.name("pair") + "[0]" if self.names["pair"] and self.chance(0.2) else self.name("owner")

    def index(self):
        """From 0 to 1."""
        return self.one_of(
            lambda: str(self.random.randint(0, 1)),
            lambda: f"{self.name('index')} % 2",
            lambda: f"hide({self.random.randint(0, 1)})",
        )

    def three(self):
        """A place with three elements."""
        start = self.index()
        ranges = [":3", "3:", "0::2", "1::2", "::-2", "4:1:-1", f"{start}:{start} + 3", f"{start} + 2:{start} + 5"]
        return f"{self.owner()}[{self.random.choice(ranges)}]"

    def two(self, *kinds):
        """A place with two elements."""
        name = self.name(*kinds)
        return self.random.choice([f"{name}[:2]", f"{name}[1::-1]", f"{name}[size({name}) - 2:]"])

    def scalar(self):
        return self.one_of(
            lambda: str(self.random.randint(0, 9)),
            lambda: f"{self.name('owner', 'shared', 'exclusive')}[{self.index()}]",
            lambda: f"{self.owner()}[{self.random.randint(0, 5)}]",
            lambda: f"sum({self.name('owner', 'shared', 'exclusive')})",
        )

    def borrow(self, exclusive):
        sign = "&mut " if exclusive else "&"
        others = ("exclusive",) if exclusive else ("exclusive", "shared")
        return self.one_of(
            lambda: sign + self.three(),
            lambda: sign + self.three(),
            lambda: sign + self.two(*others),
            lambda: f"reverse({sign}{self.three()}, 0)",
            lambda: f"{sign}group({sign}{self.owner()}, 2)[:, {self.index()}]",
            lambda: f"front(&mut {self.three()})" if exclusive else f"second(&{self.three()}, &{self.three()})",
            lambda: f"if ({self.condition()}) {{ {sign}{self.three()} }} else {{ {sign}{self.three()} }}",
        )

    def condition(self):
        return self.one_of(lambda: f"{self.scalar()} % 2 == 0", lambda: f"hide({self.name('index')}) > 0")

    def whole(self):
        if not self.names["owner"]:
            return self.listed()
        return self.one_of(
            self.listed,
            self.owner,
            self.owner,
            lambda: f"move({self.owner()})" if self.chance(0.4) else f"eat({self.owner()})",
            lambda: f"reverse({self.owner()}, 0) * 2 + {self.owner()} - {self.scalar()}",
        )

    def listed(self):
        return f"tensor(({_LENGTH},), {{{', '.join(str(self.random.randint(0, 99)) for _ in range(_LENGTH))}}})"

    def value(self, kind):
        return {
            "owner": self.whole,
            "shared": lambda: self.borrow(exclusive=False),
            "exclusive": lambda: self.borrow(exclusive=True),
            "index": lambda: f"hide({self.random.randint(0, 3)})",
            "text": lambda: f"toStr({self.scalar()}) + " + (self.name("text") if self.names["text"] else '"."'),
            "pair": lambda: f"({self.whole()}, {self.name('text')})",
        }[kind]()

    def define(self, kind):
        self.count += 1
        line = f"let mut {kind}{self.count} = {self.value(kind)}"
        self.names[kind].append(f"{kind}{self.count}")
        return line

    def reassign(self):
        kind = self.random.choice([kind for kind, names in self.names.items() if names])
        name = self.name(kind)
        return f"{name} <- {self.value(kind)}" if not name.startswith("i_") else f"print({name})"

    def statements(self, count, depth):
        return [line for _ in range(count) for line in self.statement(depth)]

    def block(self, header, depth, counter=None):
        outer = {kind: names.copy() for kind, names in self.names.items()}
        self.names["index"] += [counter] if counter else []
        self.loops += bool(counter)
        lines = self.statements(self.random.randint(1, 4), depth + 1)
        if self.loops and self.chance(0.3):
            lines.append(f"if ({self.condition()}) {self.random.choice(['break', 'continue'])}")
        self.loops -= bool(counter)
        self.names = outer
        return [header + " {", *("    " + line for line in lines), "}"]

    def statement(self, depth):
        if depth < 2 and self.chance(0.12):
            self.count += 1
            return self.block(
                f"for (i_{self.count} from 0 to hide({self.random.randint(0, 3)}))", depth, f"i_{self.count}"
            )
        if depth < 2 and self.chance(0.12):
            return self.block(f"if ({self.condition()})", depth) + self.block("else", depth) * self.chance(0.5)
        readable, writable = ("owner", "shared", "exclusive"), ("owner", "exclusive")
        return [
            self.one_of(
                lambda: self.define(self.random.choice(list(self.names))),
                lambda: self.define(self.random.choice(["shared", "exclusive"])),
                self.reassign,
                lambda: f"{self.three()} <- {self.three()} + {self.three()} * {self.scalar()}",
                lambda: f"{self.two(*writable)} <- {self.two(*readable)} - {self.two(*readable)}",
                lambda: f"{self.name(*writable)}[{self.index()}] <- {self.scalar()} + 1",
                lambda: f"mix(&mut {self.two(*writable)}, {self.two(*readable)})",
                lambda: f"print({self.name(*self.names)})",
            )
        ]
