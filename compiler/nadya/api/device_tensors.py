"""Tensors in a GPU's memory. Each is held as a NumPy array of the device's addresses, which nothing may read."""

import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from nadya.api.arrays import address_of
from nadya.api.dlpack import CPU, CUDA, DEFAULT_STREAM, FarArray, capsule_of
from nadya.api.results import array_at
from nadya.errors import DeviceError
from nadya.interpreter.values import Array
from nadya.native.cuda.boxes import Box, box_of
from nadya.native.cuda.driver import Gpu

_NO_ORDERING = -1


class DeviceMemory:
    """It is freed in the order of Nadya's stream, unless another library, which may use any stream, has had it."""

    def __init__(self, gpu: Gpu, address: int, size: int) -> None:
        self.was_shared = [False]
        weakref.finalize(self, _free, gpu, address, size, self.was_shared).atexit = False


def _free(gpu: Gpu, address: int, size: int, was_shared: list[bool]) -> None:
    with suppress(DeviceError), gpu.current():
        if was_shared[0]:
            gpu.free_after_all_streams(address, size)
        else:
            gpu.free(address)


class DeviceTensor:
    """A result on the GPU. `torch.from_dlpack` and `cupy.from_dlpack` share it, and `numpy.asarray` copies it."""

    def __init__(self, gpu: Gpu, owners: Sequence[object], like: Array, shift: int) -> None:
        """`like` has its layout, at addresses that are lower by `shift`."""
        self._gpu, self.owners, self.shape, self.dtype = gpu, owners, like.shape, like.dtype
        self.far: Array = array_at(owners, address_of(like) + shift, like).view(FarArray)

    def __repr__(self) -> str:
        return f"<nadya tensor {self.shape} of {self.dtype} on cuda:{self._gpu.ordinal}>"

    def __dlpack_device__(self) -> tuple[int, int]:
        return CUDA, self._gpu.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if stream is not None and stream < _NO_ORDERING:
            raise ValueError(f"a CUDA stream is a number from -1, not {stream}")
        if dl_device and dl_device[0] == CPU and copy is not False:
            return capsule_of(self.__array__(), (CPU, 0), max_version, is_copy=True)
        if dl_device and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError("a Nadya tensor can be shared on its own GPU, or copied to the CPU")
        given = self._copied() if copy else self
        if min(given.far.strides) < 0:  # PyTorch would abort the process.
            raise BufferError("a reversed subview cannot be shared through DLPack; ask for a copy of it")
        if stream and stream not in (DEFAULT_STREAM, _NO_ORDERING):
            with self._gpu.current():
                self._gpu.hold_back(stream)
        for memory in [owner for owner in given.owners if isinstance(owner, DeviceMemory)]:
            memory.was_shared[0] = True
        return capsule_of(given.far, self.__dlpack_device__(), max_version, is_copy=bool(copy))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a tensor on the GPU cannot become a NumPy array without a copy")
        if not (box := box_around(self.far)):
            return np.empty(self.shape, dtype or self.dtype)
        memory = np.empty(box.end - box.start, np.uint8)
        with self._gpu.current():
            self._gpu.copy(box._replace(start=address_of(memory)), box.start - address_of(memory), to_device=False)
        near = array_at(memory, address_of(self.far) - box.start + address_of(memory), self.far)
        return np.require(near, dtype, ["C", "W"])

    def _copied(self) -> "DeviceTensor":
        """By way of the host, which closes any gaps."""
        near, gpu = self.__array__(), self._gpu
        with gpu.current():
            memory = DeviceMemory(gpu, address := gpu.allocate(max(near.nbytes, 1)), near.nbytes)
            if box := box_around(near):
                gpu.copy(box, address - box.start, to_device=True)
        return DeviceTensor(gpu, [memory], near, address - address_of(near))


def box_around(array: Array) -> Box | None:
    return box_of(address_of(array), array.itemsize, array.shape, array.strides)
