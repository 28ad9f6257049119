"""The table of `library.py`. The arguments of a case are `a`, `b` and `c`, made from the side of a matrix."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from ml_dtypes import bfloat16

DTYPES = {"bool": np.bool_, "bf16": bfloat16, "f16": np.float16, "f32": np.float32, "f64": np.float64}
DTYPES |= {f"{sign}{bits}": np.dtype(f"{sign}{bits // 8}").type for sign in "iu" for bits in (8, 16, 32, 64)}
IMPORTS = {
    "list": "core.List.List",
    "bisect": "core.Algorithm.Bisect",
    "io": "core.IO",
    "random": "core.Random",
    "test": "core.Test",
    "time": "core.Time",
    "utils": "core.Math.Utils",
    "vector": "core.Vector",
}
Arguments = Callable[[int], tuple[Any, ...]]


class Case(NamedTuple):
    name: str
    nadya: str
    peer: Callable[..., Any]
    arguments: Arguments
    reference: Callable[..., Any] | None = None
    """Gives the right result, where the peer computes another in the same way."""


def filled(type_: str, shape: tuple[int, ...], seed: int = 0) -> np.ndarray:
    values = np.random.default_rng(seed).uniform(0.1, 3, shape)
    return values > 1.5 if type_ == "bool" else (values if "f" in type_ else 40 * values).astype(DTYPES[type_])


def given(type_: str, *shapes: str, view: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Arguments:
    """In a shape, `n` is the side, `N` its square, `m` a third of it and `k` a hundred times it."""

    def arguments(n: int) -> tuple[np.ndarray, ...]:
        extents = {"n": n, "N": n * n, "m": n // 3, "k": 100 * n, "1": 1, "3": 3, "8": 8}
        return tuple(view(filled(type_, tuple(map(extents.get, shape)), seed)) for seed, shape in enumerate(shapes))

    return arguments


def each(name: str, nadya: str, peer: Callable[..., Any], types: str, *shapes: str, **options: Any) -> Iterator[Case]:
    for type_ in types.split():
        yield Case(f"{name} {type_}", nadya, peer, given(type_, *shapes, **options))


def elementwise() -> Iterator[Case]:
    for sign, peer, types in [
        ("+", np.add, "f16 bf16 f32 f64 i8 i64"),
        ("*", np.multiply, "f32 u8 i64"),
        ("/", np.divide, "f16 f32 f64"),
        ("/", np.floor_divide, "u8 i32 i64"),
        ("%", np.fmod, "i32 f32 f64"),
        ("<", np.less, "f16 f32 f64 i8"),
        ("&", np.bitwise_and, "u32"),
        ("&&", np.logical_and, "bool"),
    ]:
        yield from each(f"a {sign} b", f"a {sign} b", peer, types, "N", "N")
    yield from each("a / 7", "a / 7", lambda a: a // 7, "i32", "N")
    yield from each("a / b[0]", "a / b[0]", lambda a, b: a // b[0], "u8 i32 i64", "N", "1")
    yield from each("a >> 3", "a >> 3", lambda a: a >> 3, "i8", "N")
    yield from each("-a", "-a", np.negative, "f16 f32", "N")
    for name, peer, types in [
        ("abs", np.abs, "f16 bf16 f32 i32"),
        ("sqrt", np.sqrt, "f16 f32 f64"),
        ("exp", np.exp, "f16 bf16 f32 f64"),
        *((name, getattr(np, name), "f32 f64") for name in ("log", "sin", "cos", "tanh")),
        ("erf", lambda a: np.fromiter(map(math.erf, a.tolist()), a.dtype), "f32 f64"),
        ("floor", np.floor, "f16 f32"),
        ("ceil", np.ceil, "f64"),
        ("round", np.rint, "f32"),
        ("isNaN", np.isnan, "f16 f32"),
        ("isInf", np.isinf, "f64"),
    ]:
        yield from each(name, f"{name}(a)", peer, types, "N")
    yield from each("min", "min(a, b)", np.minimum, "f32 u8", "N", "N")
    yield from each("max", "max(a, b)", np.maximum, "f16 f64", "N", "N")
    yield from each("pow", "pow(a, b)", np.power, "f32 f64", "N", "N")
    yield from each("pow(a, 2)", "pow(a, 2)", lambda a: a**2, "f32", "N")
    yield from each("pow(a, 0.5)", "pow(a, 0.5)", lambda a: a**0.5, "f32", "N")
    yield from each("fma", "fma(a, b, c)", lambda a, b, c: a * b + c, "f16 bf16 f32", "N", "N", "N")
    yield from each("select", "select(a < b, a, c)", lambda a, b, c: np.where(a < b, a, c), "f32 u8", "N", "N", "N")
    yield from each("bitcast to u32", "bitcast<u32>(a)", lambda a: a.view(np.uint32).copy(), "f32", "N")
    for target, types in [
        ("f16", "f32 f64 i32"),
        ("bf16", "f32 f64 i32"),
        ("f32", "f16 bf16 f64 u8 i64 bool"),
        ("f64", "f32 u64"),
        ("u8", "f32 i32"),
        ("i32", "f16 f32 f64"),
        ("i64", "f64 i8"),
    ]:
        yield from each(f"cast to {target}", f"cast<{target}>(a)", partial(np.array, dtype=DTYPES[target]), types, "N")
    for name, *shapes in [
        ("a row", "nn", "n"),
        ("a column", "nn", "n1"),
        ("an outer", "n1", "n"),
        ("a short row", "k3", "3"),
    ]:
        yield from each(f"adding {name}", "a + b", np.add, "f32", *shapes)
    yield from each("adding column-major", "a + b", np.add, "u8 f32 f64", "nn", "nn", view=np.transpose)
    yield from each("adding every other", "a + b", np.add, "f32", "N", "N", view=lambda a: a[::2])


def reductions() -> Iterator[Case]:
    ways = {"": ("nn", None), " by rows": ("nn", 1), " by columns": ("nn", 0)}
    short_ways = {" by short rows": ("k3", 1), " by few columns": ("k3", 0)}
    for name, peer, types, first_types in [
        ("sum", lambda a, axis: a.sum(axis, a.dtype), "f64 i32", "f32"),
        ("mean", np.mean, "f32", ""),
        ("reduceMax", np.max, "f16 f64 i8", "f32"),
        ("reduceMin", np.min, "f32 i64", ""),
        ("argMax", np.argmax, "f16 f64 u8 i32", "f32"),
    ]:
        for way, (shape, axis) in (ways | short_ways).items():
            call = f"{name}(a)" if axis is None else f"{name}(a, {axis})"
            chosen = f"{first_types} {types if way in ways else ''}"
            yield from each(name + way, call, partial(peer, axis=axis), chosen, shape)
        yield from each(
            f"{name} of column-major", f"{name}(a)", partial(peer, axis=None), first_types, "nn", view=np.transpose
        )
    yield from each("sum<f32>", "sum<f32>(a)", lambda a: a.sum(dtype=np.float32), "f16 bf16", "nn")
    yield from each("sum<i32>", "sum<i32>(a)", lambda a: a.sum(dtype=np.int32), "u8", "nn")
    yield from each("count", "sum(cast<idx>(a))", lambda a: int(np.count_nonzero(a)), "bool", "nn")
    for way, (shape, axis) in ways.items():
        place = "(a)" if axis is None else f"(a, {axis})"
        yield from each(
            f"any{way}, late", f"any{place}", partial(np.any, axis=axis), "bool", shape, view=lambda a: a & False
        )
        yield from each(f"all{way}, early", f"all{place}", partial(np.all, axis=axis), "bool", shape)
    yield from each("any(a < b), early", "any(a < b)", lambda a, b: np.any(a < b), "f32", "N", "N")


def products() -> Iterator[Case]:
    yield from each("matmul", "matmul(a, b)", np.matmul, "f32 f64 i32", "mm", "mm")
    for name, *shapes in [
        ("by a column", "nn", "n1"),
        ("of a row", "1n", "nn"),
        ("of a row by a column", "1N", "N1"),
        ("of a column by a row", "n1", "1n"),
        ("by three columns", "nn", "n3"),
        ("of three rows", "3n", "nn"),
        ("of short rows", "k3", "33"),
        ("of long rows", "8k", "k8"),
    ]:
        yield from each(f"matmul {name}", "matmul(a, b)", np.matmul, "f32 f64", *shapes)
    yield from each("matmul of column-major", "matmul(a, b)", np.matmul, "f32", "mm", "mm", view=np.transpose)
    for total, types in [("f32", "f16 bf16"), ("i32", "i8")]:
        widened = partial(lambda a, b, to: (a.astype("f4") @ b.astype("f4")).astype(to), to=DTYPES[total])
        yield from each(f"matmul<{total}>", f"matmul<{total}>(a, b)", widened, types, "mm", "mm")


def copies() -> Iterator[Case]:
    yield from each("copy", "copy(a)", np.copy, "u8 f32", "nn")
    yield from each("copy of short rows", "copy(a)", np.copy, "f32", "k3")
    yield from each("store", "a <- b", np.copyto, "u8 f32", "nn", "nn")
    yield from each(
        "store a shifted", "a <- a\na[1:] <- a[:size(a) - 1]", lambda a: np.copyto(a[1:], a[:-1]), "f32", "N"
    )
    yield from each("fill", "a <- 7", lambda a: a.fill(7), "u8 f16 f64", "nn")
    yield from each("tensor of sevens", "tensor(shape(a), 7.0f)", lambda a: np.full_like(a, 7), "f32", "nn")
    yield from each("tensor of zeros", "tensor(shape(a), 0.0f)", np.zeros_like, "f32", "nn")
    yield from each("slice", "a[1:, 1:]", lambda a: a[1:, 1:].copy(), "f32", "nn")
    yield from each("column", "a[:, 1]", lambda a: a[:, 1].copy(), "f32", "k3")
    yield from each("transpose", "transpose(a)", lambda a: a.T.copy(), "u8 f16 f32 f64", "nn")
    yield from each("transpose of short rows", "transpose(a)", lambda a: a.T.copy(), "u8 f32", "k3")
    yield from each("transpose to short rows", "transpose(a)", lambda a: a.T.copy(), "f32", "3k")
    yield from each("reverse", "reverse(a, 0)", lambda a: a[::-1].copy(), "f32", "nn")
    yield from each("reverse rows", "reverse(a, 1)", lambda a: a[:, ::-1].copy(), "u8 f32", "nn")
    yield from each("group", "group(a, 1)", lambda a: a[:, None].copy(), "f32", "nn")
    swapping = "let mut x, y = copy(a), copy(a)\nfor (_ from 0 to 100) { y <- replace(&mut x, move(y)) }\nx"
    yield from each("move, replace", swapping, lambda a: (a.copy(), a.copy())[0], "f32", "nn")
    asserting = "for (i from 0 to size(a)) assert(a[i] < maxOf<f32>(), toStr(i))\ntrue"
    yield from each("assert", asserting, lambda a: bool(np.all(a < np.finfo(a.dtype).max)), "f32", "N")
    yield from each("reshape", "reshape(a, (size(a),))", np.ndarray.flatten, "f32", "nn")
    yield from each(
        "shape, rank, size", "shape(a)[0] + rank(a) + size(a)", lambda a: len(a) + a.ndim + a.size, "u8", "nn"
    )


def _tensor_text(a: np.ndarray, write: Callable[[Any], str]) -> str:
    return f"tensor(({a.size},),{{{','.join(map(write, a.tolist()))}}})"


def _appended(pieces: int) -> str:
    text = ""
    for _ in range(pieces):
        text += "word "
    return text


def _print_each(a: np.ndarray) -> None:
    for value in a.tolist():
        print(value)


def text() -> Iterator[Case]:
    six_places, count = "{:f}".format, lambda n: (100 * n,)
    yield from each("toStr", "toStr(a)", partial(_tensor_text, write=six_places), "f32 f64", "k")
    yield from each("toStr", "toStr(a)", partial(_tensor_text, write=str), "i32", "k")
    yield from each("repr", "repr(a)", partial(_tensor_text, write=repr), "f64", "k")
    yield from each("print", "print(a)", lambda a: print(_tensor_text(a, six_places)), "f32", "k")
    yield from each("print lines", "for (i from 0 to size(a)) print(a[i])", _print_each, "i32", "k")
    appending = 'let mut s = ""\nfor (_ from 0 to a) { s <- s + "word " }\ns'
    yield Case("appending to a string", appending, _appended, count)
    repeated = "let mut total = 0i\nfor (_ from 0 to 100) { if (%s) total <- total + 1 }\ntotal"
    for name, test, peer in [
        ("==", "a == b", lambda a, b: a == b),
        ("<", "a < b", lambda a, b: a < b),
        ("+", "a + b == a", lambda a, b: a + b == a),
        ("Utils.min", "utils.min(a, b) == a", lambda a, b: min(a, b) == a),
    ]:
        counted = partial(lambda a, b, peer: sum(peer(a, b) for _ in range(100)), peer=peer)
        yield Case(f"strings, {name}", repeated % test, counted, lambda n: ("x" * 20 * n + "a", "x" * 20 * n + "b"))


def _pushed(a: np.ndarray) -> int:
    values = []
    for value in a.tolist():
        values.append(value)
    return sum(values.pop() for _ in range(len(values)))


def containers() -> Iterator[Case]:
    """A list's time includes building it, and adding up the result."""
    start = "let mut xs = []\nfor (i from size(a) - 1 to -1 step -1) { xs <- cast<idx>(a[i]);xs }\nlet n = size(a)\n"
    for name, call, peer in [
        ("fold", "xs", lambda xs: xs),
        ("len, item", "[list.len xs;list.item (n - 1) xs]", lambda xs: [len(xs), xs[-1]]),
        ("reverse", "list.reverse xs", lambda xs: xs[::-1]),
        ("concat", "list.concat xs xs", lambda xs: xs + xs),
        ("drop", "list.drop (n / 2) xs", lambda xs: xs[len(xs) // 2 :]),
        ("take", "list.take (n / 2) xs", lambda xs: xs[: len(xs) // 2]),
        ("init", "list.init n 1i", lambda xs: [1] * len(xs)),
        ("map", "list.map (lambda(x) { x + 1 }) xs", lambda xs: [x + 1 for x in xs]),
        ("filter", "list.filter (lambda(x) { x < 60 }) xs", lambda xs: [x for x in xs if x < 60]),
        ("forall", "if (list.forall (lambda(x) { x > 0 }) xs) [1i] else []", lambda xs: [1] * all(x > 0 for x in xs)),
        ("sort", "list.sort xs", sorted),
        ("merge", "list.merge (list.init n 1i) (list.init n 2i)", lambda xs: sorted([1] * len(xs) + [2] * len(xs))),
    ]:
        summed = partial(lambda a, peer: sum(peer(a.tolist())), peer=peer)
        yield from each(f"List.{name}", f"{start}list.fold (lambda(s, x) {{ s + x }}) 0i ({call})", summed, "i32", "k")
    pushing = "let mut v = vector.Vector::new<idx>()\nfor (i from 0 to size(a)) v.push(a[i])\nlet mut s = 0i\n"
    yield from each("Vector.push, pop", pushing + "while (v.len() > 0) { s <- s + v.pop() }\ns", _pushed, "i32", "k")
    for name in ("zeros", "ones"):
        made = partial(lambda a, make: make(a.size, a.dtype)[-1], make=getattr(np, name))
        yield from each(
            f"Vector.{name}", f"let v = vector.Vector::{name}<f32>(size(a))\ncopy(v.get(size(a) - 1))", made, "f32", "N"
        )
    stepping = (
        "let mut v = vector.Vector::ones<i32>(size(a))\nfor (i from 1 to v.len()) v.set(i, v.get(i - 1) + a[i])\n"
    )
    running = lambda a: np.cumsum(a, dtype=a.dtype)[-1] - a[0] + 1  # noqa: E731
    yield from each("Vector.get, set", stepping + "copy(v.get(size(a) - 1))", running, "i32", "N")


def modules() -> Iterator[Case]:
    for name, side in [("lowerBound", "left"), ("upperBound", "right")]:
        looking = f"let mut s = 0i\nfor (i from 0 to size(b)) {{ s <- s + bisect.{name}(a, b[i]) }}\ns"
        peer = partial(lambda a, b, side: int(np.searchsorted(a, b, side).sum()), side=side)
        yield Case(name, looking, peer, lambda n: (np.sort(filled("f32", (n * n,))), filled("f32", (10 * n,), 1)))
    generator = np.random.default_rng(0)
    for type_ in ("f32", "f64"):
        for name, peer in [("uniform", generator.random), ("normal", generator.standard_normal)]:
            # The streams differ, so only the range is compared.
            drawing = f"let t = random.{name}<{type_}>(1, (size(a),))\nt[0] < 9 && t[size(a) - 1] > -9"
            drawn = partial(lambda a, peer: bool(peer(a.size, a.dtype)[0] < 9), peer=peer)
            yield from each(f"Random.{name}", drawing, drawn, type_, "N")
    yield from each("allClose", "test.allClose a a 1e-6", lambda a: np.allclose(a, a), "f32", "N")
    yield from each("saveNpy over a file", 'io.saveNpy("saved.npy", a)', partial(np.save, "peer.npy"), "f32", "nn")
    for name, type_, order in [("", "f32", "C"), ("", "bool", "C"), (" of column-major", "f32", "F")]:
        saved = partial(
            lambda n, type_, order: np.save("a.npy", filled(type_, (n, n)).copy(order)) or ("a.npy",),
            type_=type_,
            order=order,
        )
        yield Case(f"loadNpy{name} {type_}", f"io.loadNpy<{type_}, 2>(a)", np.load, saved)
    clock = "let mut last = 0.0\nfor (_ from 0 to a) { last <- time.now() }\nlast > 0"
    yield Case("Time.now", clock, lambda a: [time.monotonic() for _ in range(a)][-1] > 0, lambda n: (n,))


CASES = [*elementwise(), *reductions(), *products(), *copies(), *text(), *containers(), *modules()]
