"""The host CPU as a target, and loading object code into this process."""

import itertools
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

from llvmlite import binding

from nadya.native.host import ENTRY_SYMBOL, Entry
from nadya.native.threads import LINK_SYMBOL, connect

_lock = threading.Lock()
_library_numbers = itertools.count()


@cache
def host_cpu() -> tuple[str, str, str]:
    """The triple, the CPU's name and its features."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def vector_bits() -> int:
    features = host_cpu()[2].split(",")
    return 512 if "+avx512f" in features else 256 if "+avx" in features else 128


@cache
def target_machine(level: int) -> Any:
    triple, name, features = host_cpu()
    return binding.Target.from_triple(triple).create_target_machine(
        name, features, level, reloc="pic", codemodel="small"
    )


def load_entry(object_code: bytes, threads: int | None = None, replaced: Mapping[str, int] = {}) -> Entry:
    """`replaced` gives other addresses for functions of libc, so that a test can watch each allocation."""
    with _lock:
        library = binding.JITLibraryBuilder().add_object_img(object_code).add_current_process()
        for name, address in replaced.items():
            library.import_symbol(name, address)
        tracker = (
            library.export_symbol(ENTRY_SYMBOL)
            .export_symbol(LINK_SYMBOL)
            .link(_jit(), f"nadya{next(_library_numbers)}")
        )
        connect(tracker[LINK_SYMBOL], threads, tracker)
    return Entry(tracker[ENTRY_SYMBOL], keep_alive=tracker)


@cache
def _jit() -> Any:
    host_cpu()
    return binding.create_lljit_compiler(use_jit_link=True)
