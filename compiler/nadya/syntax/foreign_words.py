"""The keywords of other languages. They are plain names here, so the parser or the checker may meet them."""

from typing import NamedTuple

from nadya.diagnostics.model import Fix, Span, respelling


class Advice(NamedTuple):
    hint: str
    replacement: str | None = None
    """What could take the word's place as it stands."""

    def fixes(self, span: Span) -> tuple[Fix, ...]:
        return () if self.replacement is None else (respelling(span, self.replacement),)


def write(replacement: str) -> Advice:
    return Advice(f"write `{replacement}`", replacement)


FUNCTION_WORDS = ("fn", "def", "func", "function")
BINDING_WORDS = ("var", "val", "const", "static")
IMPORT_WORDS = ("import", "use", "from", "mod")
LATER_CLAUSES = ("elif", "elseif", "catch", "except", "finally")

_NO_EXCEPTIONS = Advice('`except("…")` stops the program; to recover, return an `Option` or a union')

BETWEEN_OPERANDS = {
    "and": write("&&"),
    "or": write("||"),
    "as": Advice("convert with `cast<f32>(x)`"),
    "in": Advice("search a tensor with `any(t == x)`, and anything else with a loop"),
    "is": Advice("compare with `==`, or take a union apart with `match`"),
    "then": Advice("the body follows the condition directly: `if (c) a else b`", ""),
    **dict.fromkeys(("elif", "elseif"), write("else if")),
}
FOREIGN_WORDS = {
    **BETWEEN_OPERANDS,
    "not": write("!"),
    **dict.fromkeys(FUNCTION_WORDS, Advice("a function starts with `fun`: `fun f(x : f32) -> f32 { … }`", "fun")),
    **dict.fromkeys(("var", "val"), Advice("define a name with `let`, or with `let mut` if it will change", "let mut")),
    **dict.fromkeys(("const", "static"), Advice("a top-level `let` is a constant", "let")),
    **dict.fromkeys(IMPORT_WORDS, Advice("import a file with `module`, as in `module core.Random as random`")),
    "pub": Advice("leave it out, since everything is public", ""),
    "class": Advice("write `struct Point { x : f32, y : f32 }`, with its methods inside the braces", "struct"),
    "enum": Advice("write a union: `type Shape = | Dot | Box of f32 * f32`"),
    "impl": Advice("methods go inside the braces of their `struct`"),
    **dict.fromkeys(("trait", "interface"), Advice("after `template </T/>`, a `fun` takes any type that suits it")),
    "loop": write("while (true)"),
    **dict.fromkeys(("switch", "case"), Advice("write `match x with`, and then each arm as `| pattern -> value`")),
    **dict.fromkeys(("try", "catch", "raise", "throw"), _NO_EXCEPTIONS),
    "unsafe": Advice("leave it out, since nothing is unchecked", ""),
    "new": Advice("leave it out: a struct's name makes one, as in `Point(1, 2)`", ""),
    "pass": Advice("write `()` for a statement that does nothing", "()"),
    "del": Advice("a value is destroyed after its last use"),
    **dict.fromkeys(("global", "nonlocal"), Advice("a closure can change an outer `let mut`; pass a `fun` a `&mut`")),
    "yield": Advice("return a vector, or take a closure and call it for each value"),
}
