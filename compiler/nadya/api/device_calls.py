"""A call with `device="cuda"`.

A tensor that is on the GPU already gets a stand-in: an array over host memory that stays untouched unless host code
reads or writes its elements. So the checks of arguments, and the compiled code, see only the host's addresses.
"""

import mmap
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nadya.api.arguments import Arguments
from nadya.api.arrays import address_of
from nadya.api.device_tensors import DeviceMemory, DeviceTensor, box_around
from nadya.api.dlpack import DEFAULT_STREAM, as_array, gpu_of, map_tensors
from nadya.api.loaded import Loaded
from nadya.api.results import array_at
from nadya.errors import DeviceError
from nadya.interpreter.values import Array
from nadya.ir.types import Aggregate, Tensor, Type, target_of
from nadya.native.cuda.boxes import Box
from nadya.native.cuda.driver import Gpu, open_gpu
from nadya.native.cuda.mirrors import ALIGNMENT, Mirrors
from nadya.native.cuda.session import open_session
from nadya.needs import Need

_MAP_NORESERVE = 0x4000
"""A GPU may have more memory than its host."""


class _Region(NamedTuple):
    """Of the device's memory, for arguments that may overlap."""

    start: int
    memory: Array
    tensors: list[Array]

    @property
    def shift(self) -> int:
        return self.start - address_of(self.memory)

    def holds(self, stand_in: Array) -> bool:
        return 0 <= address_of(stand_in) - address_of(self.memory) < len(self.memory)


def call_on_gpu(
    prepare: Callable[[Sequence[Any]], tuple[Loaded, Arguments]],
    values: Sequence[Any],
    names: Sequence[str],
    level: int,
) -> Any:
    """`level` is the compute capability that the code is for."""
    far: dict[int, Array] = {}
    owners: dict[int, Sequence[object]] = {}
    ordinals, streams = set[int](), set[int | None]()

    def imported(tensor: Any, name: str) -> Array:
        ordinal, is_ours = gpu_of(tensor), isinstance(tensor, DeviceTensor)
        array: Array = tensor.far if is_ours else as_array(tensor, name, is_on_gpu=ordinal is not None)
        if ordinal is not None:
            ordinals.add(ordinal)
            streams.add(_current_stream(tensor, ordinal))
            far[id(array)], owners[id(array)] = array, tensor.owners if is_ours else [array]
        return array

    values = [map_tensors(value, name, imported) for value, name in zip(values, names)]
    if len(ordinals) > 1:
        raise ValueError(
            f"the arguments of one call must be on one GPU, not on {' and '.join(map(str, sorted(ordinals)))}"
        )
    regions = list(_regions(list(far.values())))
    stand_ins = {id(own): array_at(r.memory, address_of(own) - r.shift, own) for r in regions for own in r.tensors}
    stand_ins |= {key: np.empty(array.shape, array.dtype) for key, array in far.items() if not array.size}
    loaded, call = prepare([_replaced(value, stand_ins) for value in values])
    for array, name in zip(call.arrays, call.names):
        if array.size and any(n % array.itemsize for n in (address_of(array), *array.strides)):
            raise ValueError(f"{name} has elements that are not aligned, which a GPU cannot read; pass a copy")
    gpu = open_gpu(next(iter(ordinals), None))
    if gpu.level < level:
        raise DeviceError(f"GPU {gpu.ordinal} is older than the one that was current when the module was loaded")
    with open_session(gpu, waits=not streams or None in streams) as mirrors:
        written = [call.arrays[position] for position in call.exclusive]
        for region in regions:
            start, own = address_of(region.memory), [stand_ins[id(tensor)] for tensor in region.tensors]
            mirrors.borrow(
                start,
                start + len(region.memory),
                region.shift,
                _boxes(own),
                _boxes(list(filter(region.holds, written))),
            )
        try:
            return _Results(gpu, mirrors, regions, owners).given(loaded.run(call), loaded.result)
        finally:
            for box in _boxes([array for array in written if not any(region.holds(array) for region in regions)]):
                mirrors.for_host(box, Need.READ)
            mirrors.give_back_borrowed()
            for stream in streams - {0, DEFAULT_STREAM}:
                gpu.wait() if stream is None else gpu.hold_back(stream)


def _current_stream(tensor: Any, ordinal: int) -> int | None:
    """DLPack orders our work after its library's. To order that library's later work, one must know its stream."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(tensor, torch.Tensor):
        return int(torch.cuda.current_stream(ordinal).cuda_stream)
    if cupy and isinstance(tensor, cupy.ndarray):
        return int(cupy.cuda.get_current_stream(ordinal).ptr)
    return DEFAULT_STREAM if isinstance(tensor, DeviceTensor) else None


def _boxes(arrays: list[Array]) -> list[Box]:
    return list(filter(None, map(box_around, arrays)))


def _regions(tensors: list[Array]) -> Iterator[_Region]:
    placed = sorted(
        ((box, tensor) for tensor in tensors if (box := box_around(tensor))), key=lambda pair: pair[0].start
    )
    while placed:
        start, end, own = placed[0][0].start, placed[0][0].end, list[Array]()
        while placed and placed[0][0].start < end:
            box, tensor = placed.pop(0)
            end, own = max(end, box.end), [*own, tensor]
        memory = mmap.mmap(-1, end - start + ALIGNMENT, mmap.MAP_PRIVATE | _MAP_NORESERVE)
        yield _Region(start, np.frombuffer(memory, np.uint8, end - start, start % ALIGNMENT), own)


def _replaced(value: Any, stand_ins: dict[int, Array]) -> Any:
    if isinstance(value, tuple | list):
        return tuple([_replaced(item, stand_ins) for item in value])
    return stand_ins.get(id(value), value)


class _Results(NamedTuple):
    gpu: Gpu
    mirrors: Mirrors
    regions: list[_Region]
    owners: dict[int, Sequence[object]]
    """Of each argument that is on the GPU."""

    def given(self, value: Any, type_: Type) -> Any:
        """A subview is where its argument is."""
        if isinstance(type_, Aggregate) and type_.items:
            return tuple(map(self.given, value, type_.items))
        if not isinstance(target_of(type_), Tensor):
            return value
        box = box_around(value)
        if isinstance(type_, Tensor) and self.owners:
            memory, shift = (
                self.mirrors.take(box) if box else ((empty := self.gpu.allocate(1)), empty - address_of(value))
            )
            return DeviceTensor(self.gpu, [DeviceMemory(self.gpu, memory, value.nbytes)], value, shift)
        for region in [region for region in self.regions if region.holds(value)]:
            return DeviceTensor(
                self.gpu, [own for t in region.tensors for own in self.owners[id(t)]], value, region.shift
            )
        if box:
            self.mirrors.for_host(box, Need.READ)
        return value
