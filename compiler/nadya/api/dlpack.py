"""Other libraries' tensors as NumPy arrays over the same memory, and back. NumPy reads and writes the capsules."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from nadya.interpreter.values import Array, dtype_of
from nadya.ir.types import BF16

CPU, CUDA, _CUDA_MANAGED = 1, 2, 13
DEFAULT_STREAM = 1
"""CUDA's legacy one."""
_VERSION = (1, 0)
_UNSIGNED, _BFLOAT = 1, 4
# By a capsule's name, where its `DLTensor` starts.
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}
_FLAGS_BYTES, _IS_COPIED = 8, 2
"""Only a versioned capsule has flags, just before its `DLTensor`."""

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class FarArray(np.ndarray[Any, Any]):
    """It has a GPU's addresses, so a debugger or a traceback that printed its elements would crash."""

    def __repr__(self) -> str:
        return f"<{self.shape} of {self.dtype} on a GPU>"

    __str__ = __repr__


def holds_foreign_tensor(value: object) -> bool:
    if isinstance(value, tuple | list):
        return any(map(holds_foreign_tensor, value))
    return hasattr(type(value), "__dlpack__") and not isinstance(value, np.ndarray)


def map_tensors(value: Any, name: str, convert: Callable[[Any, str], Array]) -> Any:
    """Those of other libraries, in tuples too. `name` says which argument it is, for errors."""
    if not holds_foreign_tensor(value):
        return value
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)([map_tensors(item, name, convert) for item in value])
    return convert(value, name)


def gpu_of(tensor: Any) -> int | None:
    """Its number, if the tensor is on an NVIDIA GPU."""
    with suppress(AttributeError, BufferError, RuntimeError, ValueError):
        kind, ordinal = tensor.__dlpack_device__()
        return int(ordinal) if kind in (CUDA, _CUDA_MANAGED) else None
    return None


def as_array(tensor: Any, name: str, is_on_gpu: bool = False) -> Array:
    """For a tensor on a GPU, the array has the device's addresses, and the default stream waits for its elements."""
    if hasattr(tensor, "is_neg") and tensor.is_neg():  # PyTorch would export it without its sign.
        raise TypeError(f"{name} is a lazily negated tensor; pass its `resolve_neg()`")
    try:
        capsule = _capsule_from(tensor, is_on_gpu)
        with _as_numpy_takes_it(header := _header_in(capsule), is_on_gpu):
            array = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **_: capsule))
    except (BufferError, RuntimeError, ValueError) as error:
        where = "the GPU's" if is_on_gpu else "the CPU's"
        advice = '; load the module with `device="cuda"`' * (not is_on_gpu and gpu_of(tensor) is not None)
        raise TypeError(
            f"{name} cannot be shared through DLPack as a tensor in {where} memory: {error}{advice}"
        ) from None
    if array.size and not header.data:  # NumPy has put uninitialised memory in its place.
        raise TypeError(f"{name} has no memory of its own, as PyTorch's lazy zeros have none; pass a copy")
    array = array.view(FarArray) if is_on_gpu else array
    return array.view(dtype_of(BF16)) if header.is_bfloat else array


def capsule_of(
    array: Array, device: tuple[int, int], max_version: tuple[int, int] | None, is_copy: bool = False
) -> Any:
    """The array has that device's addresses."""
    is_bfloat = array.dtype.kind == "V"
    capsule = (array.view(np.uint16) if is_bfloat else array).__dlpack__(max_version=max_version)
    header = _header_in(capsule)
    header.data, (header.device, header.ordinal) = header.data if array.size else None, device
    header.code = _BFLOAT if is_bfloat else header.code
    if is_copy and _TENSOR_OFFSETS[_name_of(capsule)]:
        ctypes.c_uint64.from_address(ctypes.addressof(header) - _FLAGS_BYTES).value |= _IS_COPIED
    return capsule


class _Header(ctypes.Structure):
    """The start of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32),
        ("ordinal", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )

    @property
    def is_bfloat(self) -> bool:
        return (self.code, self.bits) == (_BFLOAT, BF16.bits)


def _header_in(capsule: Any) -> _Header:
    if (name := _name_of(capsule)) not in _TENSOR_OFFSETS:
        raise BufferError("its capsule has been used already, or is not DLPack's")
    address = _pointer_in(capsule, name)
    if _TENSOR_OFFSETS[name] and (major := ctypes.c_uint32.from_address(address).value) != _VERSION[0]:
        raise BufferError(f"its capsule is of DLPack {major}, whose layout is not known")
    return _Header.from_address(address + _TENSOR_OFFSETS[name])


def _capsule_from(tensor: Any, is_on_gpu: bool) -> Any:
    stream = {"stream": DEFAULT_STREAM} if is_on_gpu else {}
    try:
        return tensor.__dlpack__(max_version=_VERSION, copy=False, **stream)
    except TypeError:  # The protocol asks for this, since a producer from before 1.0 takes neither.
        return tensor.__dlpack__(**stream)


@contextmanager
def _as_numpy_takes_it(header: _Header, is_on_gpu: bool) -> Iterator[None]:
    """With bf16 as bits, and a GPU's memory as the CPU's. The producer's deleter must find it as it was."""
    before = header.code, header.device, header.ordinal
    header.code = _UNSIGNED if header.is_bfloat else header.code
    if is_on_gpu:
        header.device, header.ordinal = CPU, 0
    try:
        yield
    finally:
        header.code, header.device, header.ordinal = before
