"""Libraries, as C sees them."""

import ctypes
import random
import sys
from itertools import product

import numpy as np
import pytest

from binaries import STRICT_WARNINGS, built, execute, host_program, library
from nadya.errors import CompileError

SOURCE = """
struct Box { low : f32, high : f32 }
attr[Extern]
fun copied(t : tensor<i32, 2>) -> tensor<i32, 2> { t + 0 }
attr[Extern]
fun both(a : &mut tensor<i32, 2>, b : tensor<u8, 1>, c : tensor<i32, 2>) {}
attr[Extern]
fun same(a : tensor<i32, (n, 2)>, b : tensor<i32, (n, _)>) -> idx { n }
attr[Extern]
fun count(total : &mut i32, t : tensor<i32, 2>) { total <- total + sum(t) }
attr[Extern]
fun column(t : &mut tensor<i32, 2>, at : idx) -> &mut tensor<i32, 1> { &mut t[::-1, at] }
attr[Extern]
fun narrow(a : i8, b : u16, flag : bool, half : f16, wide : &f64) -> i8 {
    if (flag && half == 1.5 && wide == 0.25 && b == 65535) a - 1 else 0
}
attr[Extern]
fun parts(box : Box, name : string, mut own : tensor<f32, 1>) -> string * (f32 * tensor<f32, 1>) * () * string {
    own <- own * box.high
    print(name)
    assert(box.low < 9, name + " is too low")
    (name + "é", (box.high - box.low, own), (), "fixed")
}
attr[Extern]
fun down(n : i64) -> i64 { if (n == 0) 0 else down(n - 1) * 3 + down(n / 999999999999) }
attr[Extern]
fun squares(t : &mut tensor<i64, 1>, bad : idx) {
    attr[Parallel]
    for (i from 0 to size(t)) {
        let own = tensor((2,), cast<i64>(i))
        t[i] <- own[0] * own[if (i == bad) 2i else 1i]
    }
}
"""
START = """
#include <assert.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include "kernels.h"
static inline void show(const nadya_error *e, void *jump) {
    printf("%s:%d:%d: %s\\n", e->file, (int)e->line, (int)e->column, e->message);
    if (jump) longjmp(*(jmp_buf *)jump, 1);
}
"""
SANITISED = ("cc", "-std=gnu99", "-fsanitize=address")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    archive = library(folder, SOURCE)
    command = ["cc", "-shared", "-Wl,--whole-archive", archive, "-Wl,--no-whole-archive", "-o", folder / "plugin.so"]
    assert execute(*command, "-lm", "-pthread") == ("", "", 0)
    return folder


def run_c(folder, body, *more, before="", compiler=SANITISED):
    source = f"{START}{before}\nint main(void) {{\n{body}\n}}"
    return execute(host_program(folder, source, folder / "libkernels.a", *more, compiler=compiler))


class Loaded:
    """Calls give their result, or the message of their error."""

    def __init__(self, path):
        self.library, self.errors = ctypes.CDLL(path), []
        self._handler = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_char_p), ctypes.c_void_p)(
            lambda error, _: self.errors.append(error[3].decode())
        )
        self.library.nadya_set_error_handler(self._handler, None)

    def __call__(self, name, *descriptors):
        result = getattr(self.library, name)(
            *[None if d is None else ctypes.c_void_p(d.ctypes.data) for d in descriptors]
        )
        return self.errors.pop() if self.errors else result


@pytest.fixture(scope="module")
def call(folder):
    return Loaded(folder / "plugin.so")


def descriptor(data, shape, stride, offset=None, parent=None):
    links = 0 if parent is None else parent.ctypes.data
    return np.array([data, *shape, *stride, *(offset or [0] * len(shape)), links], np.int64)


def test_a_chain_of_parents_is_a_slice_of_a_slice(call):
    rng, memory = random.Random(1), np.arange(20 * 30, dtype=np.int32).reshape(20, 30)
    for _ in range(300):
        chain = [descriptor(memory.ctypes.data, (14, 9), (1, 30), (2, 3))]
        expected, result = memory.T[2:16, 3:12], np.zeros(8, np.int64)
        for _ in range(rng.randrange(5)):
            picked = [range(n)[rng.randint(-n, n) :: rng.choice([1, 1, 2, -1, -3])] for n in expected.shape]
            fields = [[len(r) for r in picked], [r.step for r in picked], [r.start for r in picked]]
            chain.append(descriptor(0, *fields, parent=chain[-1]))
            expected = expected[np.ix_(*map(list, picked))] if all(picked) else np.zeros(fields[0], np.int32)
        assert not isinstance(call("copied", chain[-1], result), str)
        assert result[1:].tolist() == [*expected.shape, expected.shape[1], 1, 0, 0, 0]
        assert ctypes.string_at(int(result[0]), expected.nbytes) == expected.tobytes()
        for _ in range(2):
            call("nadya_free", result)
        assert result[0] == 0


def test_overlap_is_decided_exactly(call):
    rng, memory, verdicts = random.Random(2), np.zeros(4096, np.uint8), set()

    def view(rank, size):
        shape, steps = [rng.choice([0, 1, 2, 2, 3, 3, 4, 5]) for _ in range(rank)], rng.choices(range(-24, 25), k=rank)
        start = 2048 + rng.randrange(-60, 60) * rng.choice([1, size])
        firsts = [start + size * int(np.dot(at, steps)) for at in product(*map(range, shape))]
        return descriptor(memory.ctypes.data + start, shape, steps), [b + k for b in firsts for k in range(size)]

    for _ in range(4000):
        (a, ours), (b, bytes_), (c, words) = view(2, 4), view(1, 1), view(2, 4)
        cases = {"itself": len(set(ours)) < len(ours), "`b`": set(ours) & set(bytes_), "`c`": set(ours) & set(words)}
        expected, outcome = next((name for name, holds in cases.items() if holds), None), call("both", a, b, c)
        assert f"overlaps {expected}" in outcome if expected else not isinstance(outcome, str)
        verdicts.add(expected)
    assert len(verdicts) == 4


def test_large_interleaved_views_are_apart(call):
    rows, nothing = 100_000, descriptor(0, [0], [0])
    left, right = (descriptor(4096 + 4 * at, [rows // by, 500], [2000 * by, 2]) for at, by in ((0, 2), (1000, 3)))
    odd = descriptor(4096 + 4, [rows, 1000], [2000, 2])
    assert not isinstance(call("both", left, nothing, right), str) and not isinstance(
        call("both", left, nothing, odd), str
    )
    assert "overlaps `c`" in call("both", right, nothing, descriptor(4096, [rows // 7, 501], [14000, 2]))


def test_a_wrong_descriptor_is_refused(call):
    memory, result = np.zeros((4, 6), np.int32), np.ones(8, np.int64)
    whole, endless = descriptor(memory.ctypes.data, (4, 6), (6, 1)), descriptor(0, (1, 1), (1, 1))
    endless[-1] = endless.ctypes.data
    wrong = {
        "the pointer is null, in the argument `t` of `copied`": None,
        "shape (4, -1) has a negative extent": descriptor(memory.ctypes.data, (4, -1), (6, 1)),
        "is too large": descriptor(memory.ctypes.data, (1 << 40, 1 << 40), (0, 0)),
        "neither data nor a parent": descriptor(0, (4, 6), (6, 1)),
        "beyond any memory": descriptor(memory.ctypes.data, (4, 6), (1 << 50, 1)),
        "the strides reach": descriptor(memory.ctypes.data, (4, 6), (1 << 62, 1)),
        "axis 1 leaves its parent: 3 indices from 2 in steps of 2, of 6": descriptor(0, (4, 3), (1, 2), (0, 2), whole),
        "axis 0 leaves its parent: 2 indices from 0 in steps of -1": descriptor(0, (2, 3), (-1, 1), (0, 0), whole),
        "axis 0 leaves its parent: 5 indices": descriptor(0, (5, 3), (1 << 62, 1), (0, 0), whole),
        "is a cycle": endless,
    }
    for cause, argument in wrong.items():
        result[:] = 1
        assert cause in call("copied", argument, result) and not result.any()
    assert "null, in the place for `result` of `copied`" in call("copied", whole, None)
    assert "`a` of `same` has shape (4, 6), but its type says (4, 2)" in call("same", whole, whole)
    assert "`total` of `count` is taken as `&mut`, but overlaps `t`" in call("count", memory[3, 5:], whole)


def test_each_kind_of_value(folder):
    body = """
    int32_t grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, total = 100;
    nadya_tensor_i32_2 t = nadya_tensor_i32_2_of(&grid[0][0], 2, 3);
    nadya_tensor_i32_1 view;
    count(&total, &t);
    column(&t, 1, &view);
    assert(total == 121 && view.data == &grid[1][1] && view.shape[0] == 2 && view.stride[0] == -3 && !view.parent);
    assert(narrow(-7, 65535, true, 0x3e00, 0.25) == -8);

    float values[] = {1, 2}, width;
    nadya_tensor_f32_1 given = nadya_tensor_f32_1_of(values, 2), scaled;
    nadya_string text, fixed;
    printf("before\\n");
    parts(1, 4, "a %s", &given, &text, &width, &scaled, &fixed);
    printf("%s %d %g %g %g %s\\n", text.data, (int)text.length, width, scaled.data[1], values[1], fixed.data);
    nadya_free(&text), nadya_free(&scaled), nadya_free(&fixed), nadya_free(NULL);

    jmp_buf jump;
    nadya_set_error_handler(show, &jump);
    if (!setjmp(jump)) parts(9, 4, "b", &given, &text, &width, &scaled, &fixed);
    assert(!text.data && !scaled.data && !width);
    nadya_set_error_handler(NULL, NULL);
    column(&t, 3, &view);
    """
    output = "before\na %s\na %sé 6 3 8 2 fixed\nb\nmain.ndy:21:5: b is too low\n"
    assert run_c(folder, body) == (output, "main.ndy:12:85: error: index 3 is out of bounds for extent 3\n", 70)


@pytest.mark.parametrize("cpu", [None, "x86-64"])
def test_the_copies_for_likely_layouts_give_the_same_bits(cpu, tmp_path):
    text = """
attr[Extern]
fun product(c : &mut tensor<f32, 2>, a : tensor<f32, 2>, b : tensor<f32, 2>) { c <- matmul(a, b) }
attr[Extern]
fun added(c : &mut tensor<f32, 2>, a : tensor<f32, 2>, b : tensor<f32, 2>) { c <- a * 3 + b }
"""
    assert built(text, cpu="x86-64", stage="nadya-dialect").output.count(b"is_transposed=True") == 2 + 3
    call, rng = Loaded(library(tmp_path, text, kind="shared", cpu=cpu)), np.random.default_rng(3)
    for (m, k, n), orders in product(product([1, 19], [1, 33], [1, 70]), product("CF", repeat=3)):
        for name, shapes in ("product", [(m, n), (m, k), (k, n)]), ("added", [(m, n), (m, n), (1, n)]):
            c, a, b = arrays = [rng.integers(-9, 9, s).astype(np.float32, order) for s, order in zip(shapes, orders)]
            call(name, *[descriptor(t.ctypes.data, t.shape, [stride // 4 for stride in t.strides]) for t in arrays])
            assert np.array_equal(c, a @ b if name == "product" else a * 3 + b)


def test_threads_stacks_and_forks(folder):
    before = """
    #include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static void *work(void *bad) {
        int64_t values[999];
        nadya_tensor_i64_1 t = nadya_tensor_i64_1_of(values, 999);
        for (int round = 0; round < 50; round++) squares(&t, -1);
        assert(values[998] == 998 * 998);
        if (bad) { squares(&t, 500); assert(down(1LL << 40) == 0); }
        return NULL;
    }
    """
    body = """
    nadya_set_error_handler(show, NULL);
    nadya_set_threads(4);
    pthread_t other;
    pthread_create(&other, NULL, work, "bad");
    work(NULL);
    pthread_join(other, NULL);
    work(&other);
    fflush(stdout);
    int status;
    if (!fork()) return work(NULL), 7;
    wait(&status);
    return WEXITSTATUS(status);
    """
    failures = "main.ndy:31:30: index 2 is out of bounds for extent 2\n"
    failures += "main.ndy:25:47: stack overflow: the recursion is too deep\n"
    assert run_c(folder, body, before=before, compiler=["cc"]) == (failures * 2, "", 7)


@pytest.mark.parametrize("linker", ["cc", f"{sys.executable} -m ziglang cc"], ids=["cc", "zig"])
def test_loading_starts_workers_and_unloading_ends_them(folder, linker, monkeypatch):
    monkeypatch.setenv("CC", linker)
    plugin = library(folder, SOURCE, "plugin", "shared", level=0)
    source = f"""{START}
    #include <dlfcn.h>
    #include <glob.h>
    #include <sys/wait.h>
    #include <unistd.h>
    static int threads(void) {{ glob_t found; glob("/proc/self/task/*", 0, NULL, &found); return found.gl_pathc; }}
    int main(void) {{
        int64_t values[999];
        nadya_tensor_i64_1 t = nadya_tensor_i64_1_of(values, 999);
        for (int round = 0; round < 20; round++) {{
            void *plugin = dlopen("{plugin}", RTLD_NOW);
            ((__typeof__(&squares))dlsym(plugin, "squares"))(&t, -1);
            assert(threads() == 3);
            dlclose(plugin);
            while (threads() > 1) usleep(100);
        }}
        int status;
        if (!fork()) return 0;
        wait(&status);
        return status != 0;
    }}"""
    assert execute(host_program(folder, source, "-ldl")) == ("", "", 0)


@pytest.mark.parametrize("kind", ["static", "shared"])
def test_two_libraries_share_one_handler_and_one_free(folder, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "common.ndy").write_text("attr[Extern]\nfun version() -> i32 { 3 }")
    text = "module common\nattr[Extern]\nfun {}(n : idx) -> tensor<i32, 2> {{ tensor((n, 2), 5) }}"
    paths = [library(folder, text.format(name), name, own) for name, own in (("first", "static"), ("second", kind))]
    body = """
    nadya_tensor_i32_2 a, b, c;
    nadya_set_error_handler(show, NULL);
    first(1, &a), second(2, &b), copied(&b, &c);
    assert(a.data[1] + c.data[3] == 10 && version() == 3);
    nadya_free(&a), nadya_free(&b), nadya_free(&c);
    first(-1, &a), second(-2, &b);
    """
    output = "main.ndy:3:40: extent -1 is negative\nmain.ndy:3:41: extent -2 is negative\n"
    assert run_c(folder, body, *paths, before='#include "first.h"\n#include "second.h"') == (output, "", 0)


def test_only_the_interface_is_exported_and_only_libc_is_needed(folder):
    names = {"copied", "both", "same", "count", "column", "narrow", "parts", "down", "squares"}
    names |= {"nadya_free", "nadya_set_error_handler", "nadya_set_threads", "nadya_settings_1"}
    for options in ["-g", folder / "libkernels.a"], ["-D", folder / "plugin.so"]:
        assert set(execute("nm", "--defined-only", "-j", *options)[0].split()) == names
    link = [
        "cc",
        "-shared",
        "-nostdlib",
        "-Wl,-z,defs,--whole-archive",
        folder / "libkernels.a",
        "-Wl,--no-whole-archive",
    ]
    assert execute(*link, "-lc", "-lm", "-lpthread", "-o", folder / "bare.so")[2] == 0


def test_the_header_says_which_results_to_free():
    text = """
let model = (tensor((9,), 1.0), 3)
attr[Extern]
fun both(t : &tensor<f64, 1>) -> &(tensor<f64, 1> * i32) * &tensor<f64, 1> { (&model, t) }
"""
    header = built(text, kind="static", level=0, wants_header=True).header
    assert "Free `result_0_0` with" in header and "`result_1` is a subview" in header


def test_a_header_keeps_users_text_as_text(tmp_path):
    text = """
/// It ends */ here /* or not??/
/// and a backslash \\
attr[Extern]
fun f(int : i32, class : bf16, I : idx, _ : bool, _ : u64, größe : f32, result : tensor<bool, 16>) -> u8 * f64 {
    (1, 2)
}
"""
    library(tmp_path, text, level=0)
    (tmp_path / "use.c").write_text('#include <complex.h>\n#include "kernels.h"\n#include "kernels.h"\n')
    for language in ["-xc", "-std=c99"], ["-xc", "-std=c2x"], ["-xc++", "-std=c++11"], ["-xc++", "-std=c++20"]:
        assert execute("cc", *language, *STRICT_WARNINGS, "-fsyntax-only", tmp_path / "use.c") == ("", "", 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fun free() {}", "would replace the C library's function"),
        ("fun new() {}", "reserves that name"),
        ("fun end() {}", "reserves that name"),
        ("fun SIZE_MAX() {}", "reserves that name"),
        ("fun nadya_free() {}", "reserves that name"),
        ("fun größe() {}", "only ASCII"),
        ('fun f() {}\nattr[Extern : "f"]\nfun g() {}', "two functions are exported as `f`"),
        ("template </T/>\nfun f(x : T) {}\nf(1)\nf(1.0)", "each instance of a template needs a name of its own"),
        ("fun f(t : tensor<f32>) {}", "any rank"),
        ("fun f() -> Option<i32> { None }", "its result is `Option<i32>`"),
        ("fun f(pair : i32 * &mut string) {}", "only a scalar or a tensor can be `&mut`"),
        ("fun f(p : &(tensor<i32, 1> * i32)) -> &tensor<i32, 1> { &p[0] }", "borrows from a copy"),
    ],
)
def test_what_c_cannot_call_is_an_error(text, cause):
    with pytest.raises(CompileError, match=cause):
        built(f"attr[Extern]\n{text}", kind="static")
