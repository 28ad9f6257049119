"""`nadya compile`."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Callable, Mapping

from nadya.analysis.workspace import Workspace
from nadya.cli.outputs import check_destinations, write_all
from nadya.cli.paths import listed_files
from nadya.cli.run import check_and_show, entry_file
from nadya.cli.terminal import complain, wants_colour, write_output
from nadya.deploy.build import Kind, Options, build
from nadya.deploy.cpus import targets_for
from nadya.diagnostics.render import render_all
from nadya.errors import ERRORS_IN_TEXT, WRONG_CALL, CompileError, Refusal
from nadya.files import Disk, named_like, read_source
from nadya.limits import MAX_THREADS
from nadya.project import find_project
from nadya.targets import GPU_LEVELS, Target, gpu_target

_SUFFIXES = {"runtime": ".txt", "nadya-dialect": ".txt", "llvmir": ".ll", "asm": ".s", "ptx": ".ptx", "object": ".o"}
_LIBRARY_SUFFIXES: dict[Kind, str] = {"shared": ".so", "static": ".a"}


def compile_program(
    arguments: argparse.Namespace, unsaved: Mapping[str, str] = {}, announce: Callable[[str], object] = len
) -> int:
    """`unsaved` texts stand in for files. `announce` is told of each file that has been written."""
    gc.disable()  # Nearly all that is built stays in use until the end.
    try:
        options, paths = _options(arguments), _inputs(arguments)
        texts = {path: unsaved[path] if path in unsaved else read_source(path) for path in paths}
        workspace, _ = check_and_show(paths, {**unsaved, **texts})
        if workspace is None:
            return ERRORS_IN_TEXT
        try:
            written = _build_and_write(workspace, paths, options, arguments)
        except CompileError as error:
            sys.stderr.write(render_all(error.diagnostics, workspace.text, wants_colour()))
            return ERRORS_IN_TEXT
    except Refusal as refusal:
        return complain(str(refusal), WRONG_CALL)
    for path in written:
        announce(path)
    return 0


def usual_name(path: str, kind: Kind | None, stage: str = "final") -> str:
    stem = os.path.splitext(os.path.basename(path))[0]
    if stage == "final" and kind in _LIBRARY_SUFFIXES:
        return f"lib{stem}{_LIBRARY_SUFFIXES[kind]}"
    return stem + _SUFFIXES.get(stage, "")


def _build_and_write(
    workspace: Workspace, paths: list[str], options: Options, arguments: argparse.Namespace
) -> list[str]:
    output, is_listing = arguments.output, options.stage not in ("object", "final")
    stage = "ptx" if options.gpu and options.stage == "asm" else options.stage
    if output == "-" or (output is None and is_listing):
        output = None
    elif not output or os.path.isdir(output):
        output = os.path.join(output or "", usual_name(paths[-1], options.kind, stage))
    check_destinations(list(filter(None, [output, arguments.header])), [*workspace.paths, *workspace.disk.snapshot()])
    built = build(workspace, paths, options)
    is_executable = options.stage == "final" and options.kind != "static"
    files = [(arguments.header, built.header.encode(), False)] if built.header else []
    files += [(output, built.output, is_executable)] * bool(output)
    write_all(files)
    if not output:
        write_output(built.output)
    return [path for path, *_ in files]


def _inputs(arguments: argparse.Namespace) -> list[str]:
    """The entry point comes last."""
    if arguments.path and arguments.file:
        raise Refusal(
            f"one build takes one input, not both {arguments.path} and {arguments.file}; import one in the other"
        )
    path, folder = arguments.path or arguments.file, arguments.workspace
    if folder and not os.path.isdir(folder):
        raise Refusal(f"the workspace {folder} is not a folder")
    if path and folder and (os.path.exists(inside := os.path.join(folder, path)) or not os.path.exists(path)):
        path = os.path.normpath(inside)
    path = path or folder or "."
    entry = entry_file(path)
    project = find_project(path, Disk()) if os.path.isdir(path) else None
    listed = listed_files(project) if project and project.entry == entry else []
    return [named_like(file, entry) for file in listed or [entry]]


def _gpu(arguments: argparse.Namespace) -> Target:
    if arguments.stage in ("object", "final") or arguments.header:
        raise Refusal(
            "`--device cuda` writes only listings, such as the PTX of `--lowering-level=asm`; "
            'run kernels with `nadya run --device cuda` or `nadya.load(device="cuda")`'
        )
    targets = {target.cpu: target for target in map(gpu_target, GPU_LEVELS)}
    name = arguments.cpu or arguments.arch or gpu_target().cpu
    if name not in targets or arguments.triple or arguments.features:
        raise Refusal(f"with `--device cuda`, only `-mcpu` chooses the target, and is one of {', '.join(targets)}")
    return targets[name]


def _options(arguments: argparse.Namespace) -> Options:
    if any(name is None for name, _ in arguments.functions):
        raise Refusal("`-a` gives the template arguments of a `--function`, and there is none")
    if arguments.header == "-" or (arguments.header and arguments.stage == "runtime"):
        raise Refusal("`--header` needs a file's name, and a lowering level after `runtime`")
    unversioned = re.sub(r"(\.\d+)*$", "", arguments.output or "")
    kinds = [kind for kind, suffix in _LIBRARY_SUFFIXES.items() if unversioned.endswith(suffix)]
    link_options = [f"-L{folder}" for folder in arguments.folders] + [f"-l{name}" for name in arguments.libraries]
    gpu = _gpu(arguments) if arguments.device == "cuda" else None
    return Options(
        targets=[] if gpu else targets_for(arguments.triple, arguments.cpu, arguments.arch, arguments.features),
        gpu=gpu,
        kind=arguments.kind or next(iter(kinds), None),
        stage=arguments.stage,
        functions=arguments.functions,
        wants_header=bool(arguments.header),
        level=3 * (not arguments.has_lines) if arguments.level is None else arguments.level,
        strict_fp=arguments.strict_fp,
        has_lines=arguments.has_lines,
        most_threads=arguments.threads or MAX_THREADS if arguments.has_threads else 1,
        sysroot=arguments.sysroot,
        link_options=link_options + [f"-fuse-ld={arguments.linker}"] * bool(arguments.linker),
        log=(lambda line: complain(line, 0)) if arguments.verbose else len,
    )
