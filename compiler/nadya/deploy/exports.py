"""Which functions a library exports, under which names, and whether C can call them."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from nadya.analysis.checks import Used, at_rank_one
from nadya.analysis.constants import check_body
from nadya.analysis.marked import marked_functions
from nadya.analysis.reach import reachable_print
from nadya.codegen.standalone.interface import Export, Part
from nadya.deploy.c_names import is_reserved
from nadya.diagnostics.codes import Code
from nadya.diagnostics.model import Diagnostic, Note
from nadya.ir import nodes as ir
from nadya.ir import walk
from nadya.ir.types import UNIT, Aggregate, Reference, Scalar, Struct, Tensor, Type, leaves, target_of
from nadya.query.engine import Database
from nadya.semantics.bodies import Body, Script, body_of
from nadya.semantics.boundary import boundary_of, is_opaque
from nadya.semantics.definitions import Kind, definition_of
from nadya.semantics.signatures import Signature, signature_of
from nadya.semantics.sources import GlobalName, Instance, name_span
from nadya.semantics.templates import header_of

MAIN = "main"

_DEFINED_WHEN_LINKING = (MAIN, "end", "edata", "etext", "data_start", "atexit", "at_quick_exit", "pthread_atfork")


class Exported(NamedTuple):
    instance: Instance
    export: Export
    boundary: Body


def extern_instances(database: Database, paths: Sequence[str], reached: Sequence[Used]) -> list[Instance]:
    """A template stands for each of its instances among those that the files reach."""
    used = [key for key in reached if isinstance(key, Instance)]
    found: list[Instance] = []
    for _, declared in (marked for path in paths for marked in marked_functions(database, path, "Extern")):
        header = header_of(database, declared)
        is_template = header and header.template
        found += [key._replace(ranks=()) for key in used if key.item is declared.item] if is_template else [declared]
    return list(dict.fromkeys(found))


def has_nothing_to_run(database: Database, path: str) -> bool:
    """It has no `main`, and its top-level statements neither print, touch a file nor assert."""
    script = body_of(database, Script(path))
    statements = walk.statements(script.function.body)
    return not (
        definition_of(database, GlobalName(path, MAIN)).kind is Kind.FUNCTION
        or any(isinstance(statement, ir.Print | ir.Foreign | ir.Fail) for statement in statements)
        or any(reachable_print(database, callee) for callee in script.calls)
    )


def name_of(database: Database, instance: Instance) -> str:
    return body_of(database, at_rank_one(database, instance)).exported_name or signature_of(database, instance).name


def describe_exports(
    database: Database, instances: Sequence[Instance], own_paths: Sequence[str]
) -> tuple[list[Exported], list[Diagnostic]]:
    """Those of other files are weak, since another library of the same program may import them too."""
    by_name: dict[str, Exported] = {}
    errors: list[Diagnostic] = []
    for instance in instances:
        name, signature = name_of(database, instance), signature_of(database, instance)
        span = name_span(database, Instance(instance.item))
        if problem := _name_problem(name):
            hint = f'export it under another name, as with `attr[Extern : "my_{name if name.isascii() else "name"}"]`'
            errors.append(Diagnostic(Code.INVALID_ARGUMENT, span, f"`{name}` cannot be exported: {problem}", hint=hint))
        elif first := by_name.get(name):
            notes = (Note(first.export.span, "the first is here"),) * (first.export.span != span)
            hint = 'each instance of a template needs a name of its own, as in `attr[Extern : "f_" + toStr(T)]`'
            message = f"two functions are exported as `{name}`"
            errors.append(Diagnostic(Code.DUPLICATE_NAME, span, message, "", notes, hint * (not notes)))
        elif problem := _signature_problem(signature):
            hint = "export a `fun` that wraps it, with scalars, strings, tensors of a fixed rank, or tuples of those"
            errors.append(Diagnostic(Code.TYPE_MISMATCH, span, f"C cannot call `{name}`: {problem}", hint=hint))
        elif (body := boundary_of(database, instance, signature, span)).diagnostics or check_body(database, body):
            message = f"C cannot call `{name}`: its result borrows from a copy of a tuple or struct"
            errors.append(Diagnostic(Code.TYPE_MISMATCH, span, message, hint="pass the tensor on its own"))
        else:
            # The types are the boundary's, which knows what is copied and what stays borrowed.
            paths = [path for p in signature.parameters for path in _paths((p.name,), p.type)]
            parameters = [Part(path, local.type) for path, local in zip(paths, body.function.parameters, strict=True)]
            types = [leaf.type for leaf in leaves(body.function.result.type) if leaf.type is not UNIT]
            results = [Part(*pair) for pair in zip(_paths(("result",), signature.result), types, strict=True)]
            export = Export(name, span, parameters, results, is_weak=instance.item.path not in own_paths)
            by_name[name] = Exported(instance, export, body)
    return list(by_name.values()), errors


def _paths(path: tuple[str, ...], type_: Type) -> Iterator[tuple[str, ...]]:
    if isinstance(target := target_of(type_), Aggregate):
        names = target.info.fields if isinstance(target, Struct) else map(str, range(len(target.items)))
        for name, item in zip(names, target.items):
            yield from _paths((*path, name), item)
    else:
        yield path


def _name_problem(name: str) -> str:
    if not name.isascii():
        return "a name in C has only ASCII letters, digits and `_`"
    if is_reserved(name) or name in _DEFINED_WHEN_LINKING:
        return "C, C++, the linker or Nadya's run-time interface reserves that name"
    return "it would replace the C library's function in the whole program" * hasattr(_c_library(), name)


@cache
def _c_library() -> ctypes.CDLL:
    """libm, and libc behind it."""
    return ctypes.CDLL("libm.so.6")


def _signature_problem(signature: Signature) -> str:
    if signature.open_ranks:
        return "it takes a tensor of any rank, and a descriptor has one"
    for subject, type_ in [*((f"`{p.name}`", p.type) for p in signature.parameters), ("its result", signature.result)]:
        if is_opaque(type_):
            return f"{subject} is `{type_}`, and C has no vector, union, list, closure or struct with a `drop`"
    changed = next((p for p in signature.parameters if _changes_a_copy(p.type)), None)
    return f"`{changed.name}` is `{changed.type}`, and only a scalar or a tensor can be `&mut`" if changed else ""


def _changes_a_copy(type_: Type) -> bool:
    target = target_of(type_)
    if isinstance(type_, Reference) and type_.exclusive:
        return not isinstance(target, Scalar | Tensor)
    return isinstance(target, Aggregate) and any(map(_changes_a_copy, target.items))
