"""Lists, trees, strings and recursions that are too long for the interpreter, as machine code on a small stack."""

import threading

import numpy as np
import pytest

import nadya

MILLION = 1_000_000
SOURCE = """
module core.List.List as list
type Tree = | Leaf | Node of Tree * string * Tree
struct Link { name : string, next : Option<Link> }

fun sorted(values : &mut tensor<i32, (n,)>) -> idx {
    let mut xs = []
    for (i from 0 to n) { xs <- values[i];xs }
    let place at x = {
        values[at] <- x
        at + 1
    }
    list.fold place 0i (list.sort xs)
}
fun walked(n : idx) -> bool {
    let xs = list.map toStr (list.init n 1)
    let ys = list.concat (list.take (n / 2) xs) (list.drop (n / 2) (list.reverse xs))
    xs == ys && list.len (list.merge xs ys) == 2 * n && list.forall (lambda(s) { s == "1" }) ys
}
fun leaning(n : idx) -> idx {
    let mut left, right, chain = Leaf, Leaf, Link("", None)
    for (i from 0 to n) {
        left <- Node (left, toStr(i), Leaf)
        right <- Node (Leaf, toStr(i), right)
        chain <- Link(toStr(i), Some chain)
    }
    let rec depth total tree = match tree with | Leaf -> total | Node (l, _, _) -> depth (total + 1) l
    depth 0i left + depth 0i right
}
fun counted(n : idx) -> string {
    let rec go left text = if (left == 0) text else go (left - 1) (toStr(left))
    go n ""
}
struct Text {
    all : string
    fun add(&mut self, i : idx) { self.all <- self.all + digit(i) + (if (i < 0) "" else ",") }
}
fun digit(i : idx) -> string { toStr(i % 10) }
fun appended(n : idx) -> string * string {
    let mut local, field = "", Text("")
    for (i from 0 to n) {
        local <- local + toStr(i % 10) + ","
        field.add(i)
    }
    (local, field.all)
}
fun summed(n : idx) -> idx {
    let rec total xs = match xs with | [] -> 0i | h;t -> h + total t
    total (list.init n 1i)
}
"""


@pytest.fixture(scope="module")
def call():
    module = nadya.loads(SOURCE)

    def on_small_stack(name, argument):
        results = []

        def run():
            try:
                results.append(getattr(module, name)(argument))
            except nadya.RunError as error:
                results.append(str(error))

        getattr(module, name)(argument[:1] if isinstance(argument, np.ndarray) else 1)  # Compiling needs more.
        usual = threading.stack_size(1 << 20)
        thread = threading.Thread(target=run)
        thread.start()
        threading.stack_size(usual)
        thread.join()
        return results[0]

    return on_small_stack


def test_a_million_elements_are_sorted_folded_and_freed(call):
    values = np.random.default_rng(0).integers(-MILLION, MILLION, MILLION, np.int32)
    expected = np.sort(values)
    assert call("sorted", values) == MILLION and np.array_equal(values, expected)


@pytest.mark.parametrize(("name", "result"), [("walked", True), ("leaning", MILLION + 1), ("counted", "1")])
def test_no_stack_is_needed(call, name, result):
    assert call(name, MILLION) == result


def test_a_string_is_not_copied_for_each_piece(call):
    """That would take hours."""
    assert call("appended", 2 * MILLION) == ("0,1,2,3,4,5,6,7,8,9," * (MILLION // 5),) * 2


def test_any_other_recursion_ends_in_an_error(call):
    assert "stack overflow" in call("summed", MILLION) and call("summed", 100) == 100
