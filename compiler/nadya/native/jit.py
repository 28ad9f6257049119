"""The host CPU as a target, and loading object code into this process."""

import itertools
import os
import threading
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

from nadya.cache import cache_key
from nadya.native.host import ENTRY_SYMBOL, Entry
from nadya.native.threads import LINK_SYMBOL, connect
from nadya.targets import Target

_LEVEL2_CACHE_SIZE = 191
"""A name of `sysconf` in glibc, which Python does not list."""

_lock = threading.Lock()
_library_numbers = itertools.count()


@cache
def host_cpu() -> tuple[str, str, str]:
    """The triple, the CPU's name and its features."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def code_key(*parts: object) -> str:
    """For the cache. The parts must decide the code, given this compiler and this CPU."""
    return cache_key(llvmlite.__version__, host_cpu(), parts)


@cache
def host_target() -> Target:
    usual = Target(*host_cpu())
    return usual._replace(own_cache_bytes=size) if (size := os.sysconf(_LEVEL2_CACHE_SIZE)) > 0 else usual


@cache
def target_machine(level: int, target: Target) -> Any:
    if target.triple != host_cpu()[0]:
        binding.initialize_all_targets()
        binding.initialize_all_asmprinters()
    return binding.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, level, reloc="pic", codemodel="small"
    )


def load_entry(object_code: bytes, threads: int | None = None, replaced: Mapping[str, int] = {}) -> Entry:
    """`replaced` gives other addresses for functions of libc, so that a test can watch each allocation."""
    library = link(object_code, [ENTRY_SYMBOL, LINK_SYMBOL], replaced)
    with _lock:
        connect(library[LINK_SYMBOL], threads, library)
    return Entry(library[ENTRY_SYMBOL], keep_alive=library)


def link(object_code: bytes, exports: Iterable[str], imports: Mapping[str, int]) -> Any:
    """The result gives the address of each export, and the code is unloaded with it."""
    builder = binding.JITLibraryBuilder().add_object_img(object_code).add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    with _lock:
        return builder.link(_jit(), f"nadya{next(_library_numbers)}")


@cache
def _jit() -> Any:
    host_cpu()
    return binding.create_lljit_compiler(use_jit_link=True)
