"""Builds executables and libraries in this process, and runs them on this machine or on an emulated one."""

import os
import subprocess

from cases import PATH
from engines import THREADS, checked_program, interpret, open_text
from nadya.deep_stack import call_on_deep_stack
from nadya.deploy.build import Options, build
from nadya.deploy.cpus import targets_for

ARM = "aarch64-unknown-linux-gnu"
VALGRIND = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full", "--show-leak-kinds=all"]
# With longer blocks, valgrind 3.19 runs out of room for unrolled vector code.
VALGRIND += ["--errors-for-leak-kinds=all", "--vex-guest-max-insns=15"]
ON_ARM = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
# It has no AVX, no FMA and no SSE4.
ON_OLD_X86 = ["qemu-x86_64", "-cpu", "qemu64"]
ON_AVX2 = ["qemu-x86_64", "-cpu", "max"]
STRICT_WARNINGS = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror"]


def built(text, triple=None, cpu=None, **options):
    def work():
        workspace = open_text(text)
        checked_program(workspace)
        return build(workspace, [PATH], Options(targets_for(triple, cpu, None, []), **options))

    return call_on_deep_stack(work)


def executable(folder, text, name="program", **options):
    path = folder / name
    path.write_bytes(built(text, kind="executable", **options).output)
    path.chmod(0o755)
    return path


def execute(*command, **environment):
    """The output, the errors and the exit status."""
    variables = {**os.environ, "NADYA_THREADS": str(THREADS), **environment}
    ended = subprocess.run(
        command, capture_output=True, text=True, errors="surrogateescape", env=variables, timeout=200
    )
    return ended.stdout, ended.stderr, ended.returncode


def interpreted(text):
    """What `execute` must give."""

    def work():
        workspace = open_text(text)
        return interpret(workspace, checked_program(workspace))

    output, status, failure = call_on_deep_stack(work)
    return (output, "{}:{}:{}: error: {}\n".format(*failure), 70) if failure else (output, "", status & 0xFF)


def library(folder, text, name="kernels", kind="static", **options):
    """With its header."""
    output, header = built(text, kind=kind, wants_header=True, **options)
    path = folder / f"lib{name}{'.a' if kind == 'static' else '.so'}"
    path.write_bytes(output)
    (folder / f"{name}.h").write_text(header, "utf-8")
    return path


def host_program(folder, source, *inputs, compiler=("cc", "-std=gnu99"), suffix=".c"):
    (folder / f"host{suffix}").write_text(source, "utf-8")
    command = [*compiler, "-g", "-Wall", "-Werror", folder / f"host{suffix}", *inputs, "-lm", "-pthread"]
    _, errors, status = execute(*command, "-o", folder / "host")
    assert (errors, status) == ("", 0), errors
    return folder / "host"
