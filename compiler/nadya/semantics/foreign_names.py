"""What to write for the functions, types and members that other languages have."""

from nadya.syntax.foreign_words import Advice, write


def _each(words: str, advice: Advice | str) -> dict[str, Advice]:
    return dict.fromkeys(words.split(), Advice(advice) if isinstance(advice, str) else advice)


_LENGTH = "write `size(t)` or `shape(t)[0]` for a tensor, and `v.len()` for a vector"
_VECTOR = "the growable array is `core::Vector<T>`, after `module core::Vector`"
_CAST = "convert with `cast<f32>(x)`"
_LOOP = "count with `for (i from 0 to n) { … }`, and take each element as `t[i]` or `v.get(i)`"
_FORMAT = 'join strings, as in `"x is " + toStr(x)`'
_RESULT = "return an `Option`, or a union such as `type Outcome = | Done of f64 | Failed of string`"
_NO_MAPS = "there are no maps or sets; use a tensor that is indexed by number, or a vector of pairs"
_COMMON = {
    **_each("Vec Array", _VECTOR),
    **_each("dict Dict set Set HashMap HashSet BTreeMap", _NO_MAPS),
    **_each("Box Rc Arc", "leave it out: a union may contain itself, and a struct may through a union"),
}

VALUES = {
    **_COMMON,
    **_each("len length", _LENGTH),
    **_each("range enumerate zip", _LOOP),
    **_each("str", Advice("write `toStr(x)`", "toStr")),
    **_each("String", 'a string is written `"text"`, and `toStr(x)` makes one of any value'),
    **_each("format", _FORMAT),
    **_each("int", Advice("write `cast<i32>(x)`", "cast<i32>")),
    **_each("float", Advice("write `cast<f64>(x)` or `cast<f32>(x)`", "cast<f64>")),
    **_each("zeros ones full empty array", "write `tensor((m, n), 0.0f)`, or `tensor((2,), {a, b})`"),
    **_each("list", f"a list is `[a; b]`, and {_VECTOR}"),
    **_each("np numpy torch math std", "leave it out: `tensor(shape, value)`, `matmul`, `sum` and `sqrt` are built in"),
    **_each("dot", "write `matmul(a, b)` for matrices, and `sum(a * b)` for rank 1"),
    **_each("where", write("select")),
    **_each("ln", write("log")),
    **_each("null nil NULL", "write `None`, where the type is an `Option`"),
    **_each("this", write("self")),
    **_each("Ok Err", _RESULT),
    **_each("panic exit", write("except")),
}

TYPES = {
    **_COMMON,
    **_each("int", write("i32")),
    **_each("long", write("i64")),
    **_each("float", write("f32")),
    **_each("double", write("f64")),
    **_each("usize isize size_t", write("idx")),
    **_each("str String char", write("string")),
    **_each("void", Advice("write `()`, or leave out a result's `->`", "()")),
    **_each("list", _VECTOR),
    **_each("Optional", write("Option")),
    **_each("Result", _RESULT),
    **_each("ndarray Tensor", Advice("write `tensor<f32, 2>`, with the element type and the rank", "tensor")),
}

MEMBERS = {
    **_each("len length", _LENGTH),
    **_each("is_empty isEmpty", "compare `v.len()` or `size(t)` with 0"),
    **_each("ndim dim", "write `rank(t)`"),
    **_each("T t", "write `transpose(t)`"),
    **_each("astype to into", _CAST),
    **_each("clone copy to_owned", "leave it out, since `let b = a` copies; `copy(r)` copies what a borrow points at"),
    **_each("to_string toString", "write `toStr(x)`"),
    **_each("format", _FORMAT),
    **_each("powf powi", "write `pow(x, y)`"),
    **_each("ln", "write `log(x)`"),
    **_each("dot", VALUES["dot"]),
    **_each("min max", "write `reduceMin(t)` or `reduceMax(t)`; `min(a, b)` and `max(a, b)` compare two values"),
    **_each("unwrap expect is_some is_none", "take an `Option` apart with `match`; any other value is used as it is"),
    **_each("iter into_iter enumerate", _LOOP),
    **_each("append", Advice("a `core::Vector` grows by `push`", "push")),
    **_each("push", _VECTOR),
    **_each("new", "a struct's name makes one, as in `Point(1, 2)`"),
}
