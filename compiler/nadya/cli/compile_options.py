"""The options of `nadya compile`, which are those of ENERZAi's `ndc` where they have a meaning here."""

import argparse
from collections.abc import Sequence
from typing import Any

import nadya

_STAGES = ("runtime", "nadya-dialect", "llvmir", "asm", "object", "final")
_NUMBERED_STAGES = ("compiletime", "runtime", "nadya-dialect", "llvm-dialect", "llvmir", "object", "final")
_STAGES_WITHOUT_MEANING = {
    "compiletime": "compile-time code runs during checking; `runtime` lists the program after it",
    "llvm-dialect": "there is no MLIR here; `nadya-dialect` lists the optimised IR, and `llvmir` what it becomes",
}
_NO_TOOLS = "this compiler runs no such tool: it calls LLVM as a library, and links with `cc` or `$CC`"
_WITHOUT_MEANING = {
    "--rtlib": "the output needs only libc, libm and pthreads, and no compiler's run-time library",
    "--print-log": "`-v` writes the log to standard error, which the shell can redirect",
    "-fopt-vectorize-size": "vector widths follow the CPU; give `-mcpu`, or put `attr[Vectorize : n]` before a loop",
    "-fopt-stack-threshold": "the optimiser decides what goes on the stack, within the room that each call checks for",
    "-fopt-full-pass": "there is no `nadya-opt` here; `-O0` to `-O3` choose the passes",
    **dict.fromkeys(("-fopci-path", "-fnadya-opt-path", "-fmlir-translate-path", "-fclang-path"), _NO_TOOLS),
    "-WClang": "no clang compiles anything here; options for the linker can go in `$CC`",
    "-WLinker": 'put options for the linker in `$CC`, as in CC="cc -Wl,-rpath,lib", or link an object yourself',
    "-mtune": "the default is tuned for several CPUs at once, and `-mcpu` compiles for one",
    **dict.fromkeys(("-m32", "-m64"), "all output is 64-bit"),
    "-mandroid-clang": "Android is not a target; the output is for Linux with glibc",
}


def add_compile(command: argparse.ArgumentParser) -> None:
    command.set_defaults(level=None, threads=None, functions=[], stage="final")
    add = command.add_argument
    add("path", nargs="?", metavar="PATH", help="a file, a project, or a folder with a main.ndy")
    add("--version", action="version", version=f"nadya {nadya.__version__}")
    add("-i", "--input", "-t", "--target", dest="file", metavar="FILE", help="a file, with all that it imports")
    add("-w", "--workspace", metavar="FOLDER", help="the project, or where the file of `-t` is")
    add("-o", "--output", metavar="OUT", help="a file or a folder (default: named after the input)")
    add("--header", metavar="FILE", help="write a library's header for C and C++")
    add("--object", dest="kind", choices=("executable", "shared", "static"), help="default: by the suffix of OUT")
    for kind in "shared", "static":
        add(f"-{kind}", dest="kind", action="store_const", const=kind, help=f"the same as --object={kind}")
    add("--lowering-level", dest="stage", type=_stage, metavar="LEVEL", help=f"where to stop: {', '.join(_STAGES)}")
    add("--ll", dest="stage", type=_numbered_stage, metavar="N", help="the same, by ndc's numbers")
    add("--function", dest="functions", action=_AddFunction, metavar="NAME", help="export this function too")
    add("-a", "--template-arguments", dest="functions", action=_AddFunction, metavar="{ARGS}", help="for --function")
    add("--triple", help="x86_64-unknown-linux-gnu or aarch64-unknown-linux-gnu (default: this machine's)")
    add("-mcpu", dest="cpu", help="the only CPU to run on, or `native` (default: any of the family)")
    add("-march", dest="arch", help="the same; for AArch64, a version such as armv8.2-a+dotprod")
    add("-m", dest="features", action="append", default=[], metavar="FEATURE", help="as in -mavx2 or -mno-avx512f")
    add("--sysroot", metavar="FOLDER", help="where the linker finds the target's libraries")
    add("-fuse-ld", dest="linker", metavar="NAME", help="such as lld")
    add("-l", dest="libraries", action="append", default=[], metavar="NAME", help="link with a library")
    add("-L", dest="folders", action="append", default=[], metavar="FOLDER", help="look for libraries there")
    add("-fPIC", "-fpic", action="store_true", help="all code is position-independent anyway")
    add("-fopenmp", dest="has_threads", action="store_true", default=True, help="use threads (the default)")
    add("-fno-openmp", dest="has_threads", action="store_false", help="never start a thread")
    for level in range(4):
        add(f"--O{level}", dest="level", action="store_const", const=level, help=f"the same as -O{level}")
    add("-g", dest="has_lines", action="store_true", help="line tables for debuggers; the level is then 0 unless given")
    add("-v", "--verbose", action="store_true", help="say what is compiled, and how it is linked")


def why_without_meaning(words: Sequence[str]) -> str | None:
    """Of the first of `ndc`'s or gcc's other flags. ndc's manual writes some without their dash."""
    for word in words:
        flag = word.replace(",", "=").partition("=")[0]
        if reason := _WITHOUT_MEANING.get(flag) or (flag != word and _WITHOUT_MEANING.get(f"-{flag}")):
            return f"`{flag}` does not apply: {reason}"
    return None


def _stage(name: str) -> str:
    if reason := _STAGES_WITHOUT_MEANING.get(name):
        raise argparse.ArgumentTypeError(f"`{name}` does not apply: {reason}")
    if name not in _STAGES:
        raise argparse.ArgumentTypeError(f"expected one of {', '.join(_STAGES)}, found {name!r}")
    return name


def _numbered_stage(text: str) -> str:
    names = {str(number): name for number, name in enumerate(_NUMBERED_STAGES)}
    return _stage(names.get(text, text))


class _AddFunction(argparse.Action):
    """Pairs each `-a` with the `--function` before it, or else with the first."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, text: Any, _: Any = None
    ) -> None:
        own, pairs = int("-a" in self.option_strings), [list(pair) for pair in namespace.functions]
        if not pairs or pairs[-1][own] is not None:
            pairs.append([pairs[-1][0] if pairs and own else None, None])
        pairs[-1][own] = text
        namespace.functions = list(map(tuple, pairs))
