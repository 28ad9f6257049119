"""Other libraries' tensors as NumPy arrays over the same memory. NumPy reads the capsule, and owns what it holds."""

import ctypes
from typing import Any

import numpy as np

from nadya.interpreter.values import dtype_of
from nadya.ir.types import BF16

_VERSION = (1, 0)
_UNSIGNED, _BFLOAT = 1, 4
# By a capsule's name, where its `DLTensor` starts.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
_TYPE_CODE_OFFSET = 20

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def holds_foreign_tensor(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(map(holds_foreign_tensor, value))
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def with_arrays(value: Any, name: str) -> Any:
    """`name` says which argument it is, for errors."""
    if not holds_foreign_tensor(value):
        return value
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)([with_arrays(item, name) for item in value])
    if hasattr(value, "is_neg") and value.is_neg():  # PyTorch would export it without its sign.
        raise TypeError(f"{name} is a lazily negated tensor; pass its `resolve_neg()`")
    try:
        array = np.from_dlpack(exporter := _Exporter(value))
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} cannot be shared through DLPack as a tensor in the CPU's memory: {error}") from None
    if array.size and not exporter.has_data:  # NumPy has put uninitialised memory in its place.
        raise TypeError(f"{name} has no memory of its own, as PyTorch's lazy zeros have none; pass a copy")
    return array.view(dtype_of(BF16)) if exporter.is_bfloat else array


class _Exporter:
    """NumPy has no bf16 of its own, so it is shown such elements as their bits."""

    def __init__(self, tensor: Any) -> None:
        self._tensor, self.is_bfloat, self.has_data = tensor, False, True

    def __dlpack__(self, **_: Any) -> Any:
        try:
            capsule = self._tensor.__dlpack__(max_version=_VERSION, copy=False)
        except TypeError:  # The protocol asks for this, since a producer from before 1.0 takes neither.
            capsule = self._tensor.__dlpack__()
        name = _name_of(capsule)
        address = _pointer_in(capsule, name)
        is_readable = name == b"dltensor" or ctypes.c_uint32.from_address(address).value == _VERSION[0]
        if name in _TENSOR_OFFSETS and is_readable:
            self.has_data = bool(ctypes.c_void_p.from_address(start := address + _TENSOR_OFFSETS[name]))
            code = ctypes.c_uint8.from_address(start + _TYPE_CODE_OFFSET)
            if code.value == _BFLOAT:
                code.value, self.is_bfloat = _UNSIGNED, True
        return capsule
