"""Machine code, from the cache if it is there. Only a miss loads the back end."""

from collections.abc import Callable, Sequence

from nadya import cache
from nadya.analysis.workspace import Workspace
from nadya.ir.nodes import Layout
from nadya.native.jit import code_key, host_target
from nadya.semantics.bodies import Body
from nadya.semantics.sources import file_imports
from nadya.targets import Target


def cached_code(
    workspace: Workspace,
    body: Body,
    level: int,
    strict_fp: bool,
    identity: object,
    layouts: Sequence[Layout | None] = (),
    gpu: Target | None = None,
) -> bytes:
    """`identity` tells the body from the others of these texts. With None, the cache is left alone."""

    def build() -> bytes:
        from nadya.compilation import compile_body

        return compile_body(workspace, body, level, strict_fp, layouts, gpu)

    if identity is None:
        return build()
    sources = [(path, workspace.text(path)) for path in workspace.paths]
    links = [[found.target for found in file_imports(workspace.database, path)] for path in workspace.paths]
    return _load_or_build(code_key("call", level, strict_fp, sources, links, identity, layouts, gpu), build)


def cached_trampoline(use_cache: bool) -> bytes:
    def build() -> bytes:
        from nadya.codegen.machine_code import Module, emit_object
        from nadya.codegen.trampoline.call import emit_trampoline

        return emit_object(Module(emit_trampoline()), 1, host_target())

    # Builds of CPython differ in the size of an object's header.
    return _load_or_build(code_key("trampoline", object.__basicsize__), build) if use_cache else build()


def _load_or_build(key: str, build: Callable[[], bytes]) -> bytes:
    if (code := cache.load(key)) is None:
        cache.store(key, code := build())
    return code
