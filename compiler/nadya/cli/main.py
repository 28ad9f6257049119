"""Reads the command line."""

import argparse
import contextlib
import os
import sys

import nadya
from nadya.cli.process import finish_with, prepare_process
from nadya.cli.terminal import complain
from nadya.errors import WRONG_CALL
from nadya.limits import BUDGETS, budget_variable


def main() -> None:
    prepare_process()
    arguments = parse_command(sys.argv[1:])
    finish_with(lambda: _dispatch(arguments))


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.command == "explain":
        from nadya.cli.explain import explain

        return explain(arguments.code)
    if arguments.command == "fmt":
        from nadya.cli.fmt import format_files

        return format_files(arguments.paths, arguments.check)
    if arguments.device != "cpu" and (
        arguments.command == "fpcheck" or getattr(arguments, "fp_seed", None) is not None
    ):
        what = "`nadya fpcheck`" if arguments.command == "fpcheck" else "`--fp-seed`"
        return complain(f"{what} is for the CPU only; leave out `--device cuda`", WRONG_CALL)
    os.environ.update({budget_variable(name): str(getattr(arguments, name)) for name in BUDGETS})
    if arguments.command == "test":
        from nadya.cli.test import Options, test

        options = Options(
            arguments.level,
            arguments.strict_fp,
            arguments.threads,
            arguments.interpret,
            not arguments.no_cache,
            arguments.device,
        )
        return test(arguments.paths, arguments.words, options)
    if arguments.command == "check":
        from nadya.cli.check import check

        return check(arguments.paths, arguments.format == "json", arguments.watch, not arguments.no_cache)
    if arguments.command == "inspect":
        from nadya.cli.inspect import inspect

        return inspect(arguments.path, arguments.format == "json", arguments.strict_fp, arguments.device)
    if arguments.command == "compile":
        from nadya.cli.compile import compile_program

        return compile_program(arguments)
    if arguments.command == "fpcheck":
        from nadya.cli.fpcheck import fpcheck

        return fpcheck(arguments)
    from nadya.cli.run import interpret, run

    if arguments.interpret:
        return interpret(arguments.path, arguments.strict_fp, arguments.fp_seed, arguments.passed_on, arguments.device)
    if arguments.fp_seed is not None:
        return complain("`--fp-seed` needs `--interpret`", WRONG_CALL)
    return run(
        arguments.path,
        arguments.level,
        arguments.strict_fp,
        not arguments.no_cache,
        arguments.threads,
        arguments.passed_on,
        arguments.device,
    )


def parse_command(words: list[str]) -> argparse.Namespace:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument(
        "-O", dest="level", type=int, choices=range(4), default=3, help="optimisation level (default 3)"
    )
    shared.add_argument("--no-cache", action="store_true", help="neither read nor write the cache on disk")
    shared.add_argument("--strict-fp", action="store_true", help="ignore every `opt:` scope")
    shared.add_argument(
        "--threads",
        type=_positive,
        default=os.environ.get("NADYA_THREADS") or None,
        metavar="N",
        help="the most threads to use (default: the CPUs this process may use)",
    )
    shared.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="where to run loops (default cpu)")

    for name, default in BUDGETS.items():
        unit = " in MiB" * (name == "memory")
        shared.add_argument(
            f"--compile-time-{name}",
            dest=name,
            type=_positive,
            default=os.environ.get(budget_variable(name)) or default,
            metavar="N",
            help=f"the {name} that computing one value at compile time may take{unit} (default {default})",
        )

    parser = argparse.ArgumentParser(prog="nadya", description="Checks, runs and compiles Nadya programs.")
    parser.add_argument("--version", action="version", version=f"nadya {nadya.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    check = commands.add_parser("check", parents=[shared], help="report errors and warnings")
    check.add_argument("paths", nargs="*", metavar="PATH", help="files or folders (default: this project or folder)")
    check.add_argument("--format", choices=("text", "json"), default="text", help="text on stderr, or JSON on stdout")
    check.add_argument("--watch", action="store_true", help="stay on, and check again after each change")
    run = commands.add_parser("run", parents=[shared], help="compile for this CPU and run")
    run.add_argument(
        "path", nargs="?", default=".", metavar="PATH", help="a file, a project, or a folder with a main.ndy"
    )
    run.add_argument("--interpret", action="store_true", help="use the reference interpreter")
    run.add_argument("--fp-seed", type=int, metavar="N", help="with --interpret: pick allowed rewrites at random")
    if words[:1] != ["run"]:  # A cached run has no time to build these.
        compile_ = commands.add_parser(
            "compile", parents=[shared], allow_abbrev=False, help="write an executable, a library or a listing"
        )
        if words[:1] == ["compile"]:
            from nadya.cli.compile_options import add_compile, why_without_meaning

            add_compile(compile_)
            if reason := why_without_meaning(words):
                sys.exit(complain(reason, WRONG_CALL))
        inspect = commands.add_parser(
            "inspect", parents=[shared], help="show lifetimes, copies, subview maps and rewrites"
        )
        inspect.add_argument("path", nargs="?", default=".", metavar="PATH", help="as for `run`")
        inspect.add_argument("--format", choices=("text", "json"), default="text", help="annotated source, or JSON")
        test = commands.add_parser("test", parents=[shared], help="run the `attr[Test]` functions")
        test.add_argument("paths", nargs="*", metavar="PATH", help="as for `check`")
        test.add_argument("-k", dest="words", default="", metavar="TEXT", help="only those whose names hold this")
        test.add_argument("--interpret", action="store_true", help="use the reference interpreter")
        _add_fpcheck(commands.add_parser("fpcheck", parents=[shared], help="measure the `opt:` scopes of a function"))
        fmt = commands.add_parser("fmt", help="format files in place")
        fmt.add_argument("paths", nargs="*", metavar="PATH", help="as for `check`")
        fmt.add_argument("--check", action="store_true", help="only list the files that would change")
        explain = commands.add_parser("explain", help="explain a diagnostic, with a wrong and a right program")
        explain.add_argument("code", nargs="?", metavar="CODE", help="such as borrow-conflict (default: list them)")
    # What follows `--` belongs to the program.
    end = words.index("--") if words[:1] == ["run"] and "--" in words else len(words)
    arguments, rest = parser.parse_known_args(words[:end])
    arguments.passed_on = words[end + 1 :]
    if rest and (arguments.command not in ("check", "fmt", "test") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.paths += rest  # Paths may stand on both sides of an option.
    return arguments


def _add_fpcheck(command: argparse.ArgumentParser) -> None:
    command.add_argument("path", nargs="?", default=".", metavar="PATH", help="as for `run`")
    command.add_argument("--function", required=True, metavar="NAME", help="a top-level `fun` of that file")
    command.add_argument(
        "--range",
        dest="ranges",
        type=_named_range,
        action="append",
        default=[],
        metavar="NAME=LOW:HIGH",
        help="for a parameter or an extent; NAME=VALUE fixes it (default: from the function's asserts)",
    )
    command.add_argument("--size", type=_positive, metavar="N", help="every extent that the signature leaves open")
    command.add_argument("--samples", type=_positive, metavar="N", help="default: up to 1000, in some seconds")
    command.add_argument("--seed", type=_natural, default=0, metavar="N", help="for the samples (default 0)")
    command.add_argument("--format", choices=("text", "json"), default="text", help="a report, or JSON")


def _named_range(text: str) -> tuple[str, tuple[float, float]]:
    name, _, written = text.partition("=")
    with contextlib.suppress(ValueError):
        bounds = [float(bound) for bound in written.split(":", 1)]
        if -float("inf") < bounds[0] <= bounds[-1] < float("inf"):
            return name, (bounds[0], bounds[-1])
    raise argparse.ArgumentTypeError(f"expected NAME=LOW:HIGH with finite numbers in order, found {text!r}")


def _positive(text: str) -> int:
    return _natural(text, lowest=1)


def _natural(text: str, lowest: int = 0) -> int:
    if not text.isdecimal() or int(text) < lowest:
        raise argparse.ArgumentTypeError(f"expected a whole number from {lowest}, found {text!r}")
    return int(text)
