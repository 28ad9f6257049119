"""One build, from checked files to the bytes of its output and its header."""

import os
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from llvmlite import binding

from nadya.analysis.checks import at_rank_one, findings_of, gather, reached_from
from nadya.analysis.programs import program_from
from nadya.analysis.workspace import Workspace
from nadya.codegen.line_tables import LineTables
from nadya.codegen.machine_code import optimize_module
from nadya.codegen.standalone.module import Entries, emit_standalone
from nadya.codegen.standalone.process import INTERFACE
from nadya.deploy.cpus import family_of
from nadya.deploy.exports import MAIN, Exported, describe_exports, extern_instances, has_nothing_to_run, name_of
from nadya.deploy.header import write_header
from nadya.deploy.instances import requested_instance
from nadya.deploy.linking import archive, find_linker, link
from nadya.deploy.spliced import spliced_text
from nadya.diagnostics.model import Report, has_errors
from nadya.diagnostics.render import render_all
from nadya.errors import CompileError, Refusal
from nadya.files import is_core
from nadya.ir.nodes import Program
from nadya.ir.printer import print_function
from nadya.ir.walk import with_copies
from nadya.limits import MAX_THREADS
from nadya.native.jit import target_machine
from nadya.optimize.cpu_versions import Version, cpu_versions
from nadya.semantics.bodies import Script, body_of
from nadya.semantics.definitions import definition_of, modules_in_order
from nadya.semantics.sources import GlobalName, Instance, file_items
from nadya.targets import Target

Kind = Literal["executable", "shared", "static"]
Stage = Literal["runtime", "nadya-dialect", "llvmir", "asm", "object", "final"]


class Options(NamedTuple):
    targets: Sequence[Target]
    kind: Kind | None = None
    """With none, the last stage gives an executable, and the others a library if there is anything to export."""
    stage: Stage = "final"
    functions: Sequence[tuple[str, str | None]] = ()
    """To export too, each with the text of its template arguments."""
    wants_header: bool = False
    level: int = 3
    strict_fp: bool = False
    has_lines: bool = False
    most_threads: int = MAX_THREADS
    sysroot: str | None = None
    link_options: Sequence[str] = ()
    log: Callable[[str], object] = len
    gpu: Target | None = None
    """Then only the kernels are listed."""


class Built(NamedTuple):
    output: bytes
    header: str | None = None


def build(workspace: Workspace, paths: Sequence[str], options: Options) -> Built:
    """The last path is the entry point. Raises Refusal, or CompileError for a function that C cannot call."""
    database, entry = workspace.database, paths[-1]
    modules = list(dict.fromkeys(m for path in paths for m in modules_in_order(database, path) if not is_core(m)))
    items = {path: file_items(database, path) for path in modules}
    reached = [key for path in modules for key in reached_from(database, path)]
    marked = extern_instances(database, modules, reached)
    requested = [requested_instance(workspace, entry, *function) for function in options.functions]
    for instance in requested:
        _require(workspace, workspace.reports_of_instance(at_rank_one(database, instance)))
    if options.stage == "runtime":
        reached += gather(database, entry, [findings_of(database, instance) for instance in requested]).reached
        texts = [f"// file: {path}\n{spliced_text(database, items[path], reached)}" for path in modules]
        return Built("\n".join(texts).encode(errors="surrogateescape"))

    has_main, exported = _choose_entries(workspace, paths, list(dict.fromkeys([*marked, *requested])), options)
    if options.gpu:
        from nadya.deploy.kernels import list_kernels

        program = _program(workspace, entry, has_main, exported, options)
        return Built(list_kernels(program, workspace.locate, options.gpu, options.stage, options.level))
    links = options.stage == "final" and options.kind != "static"
    linker = find_linker(family_of(options.targets[0].triple), options.sysroot) if links else []
    output = _lower(workspace, entry, has_main, exported, options)
    if links:
        output = link(output, linker, ["-shared"] * (options.kind == "shared") + [*options.link_options], options.log)
    elif options.stage == "final":
        output = archive(
            output, [each.export.name for each in exported] + [*INTERFACE] * bool(exported) + [MAIN] * has_main
        )
    return Built(output, write_header(database, exported) if options.wants_header else None)


def _choose_entries(
    workspace: Workspace, paths: Sequence[str], instances: list[Instance], options: Options
) -> tuple[bool, list[Exported]]:
    """Whether the output has C's `main`, and what else it exports."""
    database, entry = workspace.database, paths[-1]
    main = definition_of(database, GlobalName(entry, MAIN)).item
    mains = [i for i in instances if name_of(database, i) == MAIN and (i.item is main or i.item.path != entry)]
    others, exports_main = [i for i in instances if i not in mains], any(i.item is main for i in mains)
    if options.kind == "executable" or (options.kind is None and (options.stage == "final" or not others)):
        if options.wants_header or options.functions:
            asked = "`--header`" if options.wants_header else "`--function`"
            raise Refusal(
                f"{asked} is for a library, which needs `-shared` or `-static` and an `attr[Extern]` function"
            )
        if others and not options.kind and has_nothing_to_run(database, entry):
            raise Refusal(f"{entry} has nothing to run; add `-shared`, `-static` or `--lowering-level=object`")
        return True, []
    if not others and (options.wants_header or not exports_main):
        raise Refusal(
            "this library would export nothing; put `attr[Extern]` before a `fun`, "
            "or give `--function NAME`, with `-a '{ARGUMENTS}'` for a template"
        )
    exported, errors = describe_exports(database, others, paths)
    _require(workspace, list(map(workspace.report, errors)))
    return exports_main, exported


def _require(workspace: Workspace, reports: list[Report]) -> None:
    if has_errors(reports):
        raise CompileError(render_all(reports, workspace.text), reports)


def _program(workspace: Workspace, path: str, has_main: bool, exported: list[Exported], options: Options) -> Program:
    first, *others = [body_of(workspace.database, Script(path))] * has_main + [each.boundary for each in exported]
    return program_from(workspace.database, first, options.strict_fp, others)


def _lower(workspace: Workspace, path: str, has_main: bool, exported: list[Exported], options: Options) -> bytes:
    """As far as the stage, or to an object file."""
    level, oldest, program = options.level, options.targets[0], _program(workspace, path, has_main, exported, options)
    versions = cpu_versions(program, level, options.targets if level >= 2 else [oldest], bool(exported))
    for version in versions:
        options.log(f"{_title(version)}: {len(version.own)} function{'s' * (len(version.own) != 1)}")
    if options.stage == "nadya-dialect":
        texts = [
            t for v in versions for t in (f"// For {_title(v)}", *map(print_function, with_copies(v.own.values())))
        ]
        return "\n\n".join(texts).encode(errors="surrogateescape") + b"\n"
    lines = LineTables(path, os.getcwd(), level > 0) if options.has_lines else None
    entries = Entries(has_main, [each.export for each in exported])
    emitted = emit_standalone(versions, entries, workspace.locate, options.most_threads, lines)
    module, machine = optimize_module(emitted, level, oldest), target_machine(level, oldest)
    if options.stage == "llvmir":
        return str(module).encode()
    binding.initialize_native_asmparser()  # For `cpuid`.
    return machine.emit_assembly(module).encode() if options.stage == "asm" else bytes(machine.emit_object(module))


def _title(version: Version) -> str:
    target = version.target
    return f"{target.triple}, {target.cpu}" + " with VNNI" * (target.dot_group(8) == 4)
