"""Loads the trampoline, once for the process, and links it to CPython and NumPy."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from nadya.api.messages import receive, write
from nadya.cached_code import cached_trampoline
from nadya.native import plans
from nadya.native.host import keep_for_ever, this_thread
from nadya.native.jit import link

Trampoline: TypeAlias = Callable[[tuple[object, ...]], Callable[..., Any]]
"""Makes a built-in function, given its `self`: see nadya/native/plans.py."""

_NUMPY_ABI = 0x2000000
# Positions in NumPy's table of C functions, from `__multiarray_api.h`.
_ABI_VERSION, _NEW_FROM_DESCR, _SET_BASE_OBJECT = 0, 94, 282


@cache
def load_trampoline(use_cache: bool) -> Trampoline | None:
    """None under a NumPy whose arrays it could misread."""
    table_in = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p)
    capsule = import_module("numpy._core._multiarray_umath")._ARRAY_API
    numpy_api = table_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    if ctypes.PYFUNCTYPE(ctypes.c_uint)(numpy_api[_ABI_VERSION])() != _NUMPY_ABI:
        return None
    objects = {
        plans.WRITER_SYMBOL: write,
        plans.RECEIVER_SYMBOL: receive,
        plans.THREAD_SYMBOL: this_thread,
        plans.STACK_LIMIT_NAME_SYMBOL: sys.intern("stack_limit"),
        plans.ARRAY_TYPE_SYMBOL: np.ndarray,
    }
    imports = {symbol: id(value) for symbol, value in objects.items()}
    imports |= {plans.NEW_ARRAY_SYMBOL: numpy_api[_NEW_FROM_DESCR], plans.SET_BASE_SYMBOL: numpy_api[_SET_BASE_OBJECT]}
    library = link(cached_trampoline(use_cache), [plans.METHOD_SYMBOL], imports)
    # Any array that it has made calls into it when it is freed, which may be the last thing that Python does.
    keep_for_ever((library, *objects.values()))
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    new_function = prototype(("PyCFunction_NewEx", ctypes.pythonapi))
    return lambda state: new_function(library[plans.METHOD_SYMBOL], state, None)
