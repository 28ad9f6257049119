"""Tensors that are on the GPU already. A stand-in library shows the protocol, and the real ones run where they can."""

import ctypes
import gc
import sys
from traceback import TracebackException
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from cuda.bindings import driver

import nadya
import simulator
from gpu_engines import IS_SIMULATED, needs_simulator
from nadya.api.dlpack import capsule_of
from nadya.api.results import array_at
from nadya.native.cuda.driver import open_gpu

TEXT = """
fun axpy(y : &mut tensor<f32, 1>, a : f32, x : tensor<f32, 1>) { y <- a * x + y }
fun square(x : tensor<f32, 2>) -> tensor<f32, 2> * f32 { (x * x, x[0, 1]) }
fun running(y : &mut tensor<f32, 1>) { for (i from 1 to size(y)) { y[i] <- y[i] + y[i - 1] } }
fun column(x : &tensor<f32, 2>) -> &tensor<f32, 1> { &x[:, 1] }
fun whole(x : &tensor<f32, 1>) -> &tensor<f32, 1> { x }
template </T/>
fun twice(x : tensor<T, 1>) -> tensor<T, 1> { x + x }
"""


@pytest.fixture(scope="module")
def module():
    return nadya.loads(TEXT, device="cuda")


def ok(answer):
    assert not answer[0], answer
    return answer[-1]


class Library:
    """All its work is on a stream that the default one does not wait for."""

    def __init__(self):
        self.stream = ok(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self.allocations, self.uploaded = [], []

    def tensor(self, array):
        self.allocations.append(address := int(ok(driver.cuMemAlloc(array.nbytes))))
        self.uploaded.append(array)
        ok(driver.cuMemcpyHtoDAsync(address, array.ctypes.data, array.nbytes, self.stream))
        return Tensor(self, array_at(self, address, array))

    def read(self, address, like):
        self.allocations.append(copy := int(ok(driver.cuMemAlloc(like.nbytes))))
        ok(driver.cuMemcpyDtoDAsync(copy, address, like.nbytes, self.stream))
        ok(driver.cuStreamSynchronize(self.stream))
        ok(driver.cuMemcpyDtoH((result := np.empty_like(like)).ctypes.data, copy, like.nbytes))
        return result


class Tensor:
    def __init__(self, library, far):
        self.library, self.far = library, far

    def __getitem__(self, key):
        return Tensor(self.library, self.far[key])

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None, max_version=None, copy=None):
        event = ok(driver.cuEventCreate(0))
        ok(driver.cuEventRecord(event, self.library.stream))
        ok(driver.cuStreamWaitEvent(stream or 0, event, 0))
        ok(driver.cuEventDestroy(event))
        return capsule_of(self.far, (2, 0), max_version)

    def tolist(self):
        return self.library.read(self.far.ctypes.data, self.far).tolist()


@pytest.fixture(params=["unknown", "torch", "cupy"])
def library(request, monkeypatch):
    with open_gpu().current():
        made = Library()
        stream = SimpleNamespace(cuda_stream=int(made.stream), ptr=int(made.stream))
        streams = SimpleNamespace(current_stream=lambda device: stream, get_current_stream=lambda device: stream)
        if request.param != "unknown":
            monkeypatch.setitem(
                sys.modules, request.param, SimpleNamespace(Tensor=Tensor, ndarray=Tensor, cuda=streams)
            )
        made.is_known = request.param != "unknown"
        yield made
        gc.collect()
        open_gpu().free_waiting()
        ok(driver.cuCtxSynchronize())
        for address in made.allocations:
            ok(driver.cuMemFree(address))
        ok(driver.cuStreamDestroy(made.stream))


def floats(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def test_work_is_ordered_with_the_librarys_stream(module, library):
    x, y = library.tensor(floats(300)), library.tensor(floats(300))
    module.axpy(y, 2.0, x)
    assert y.tolist() == (3 * floats(300)).tolist()


@needs_simulator
def test_nothing_is_copied_and_a_known_library_is_not_waited_for(module, library):
    x, y = library.tensor(floats(300)), library.tensor(floats(300))
    before = simulator.statistics()
    module.axpy(y, 2.0, x)
    after = simulator.statistics()
    assert after[1:3] == before[1:3] and (after.synchronisations == before.synchronisations) == library.is_known


def test_a_result_stays_on_the_gpu(module, library):
    result, element = module.square(library.tensor(floats(20, 30))[::2, ::-3])
    expected = floats(20, 30)[::2, ::-3]
    assert (element, result.shape, result.__dlpack_device__()) == (expected[0, 1], (10, 10), (2, 0))
    assert repr(result) == "<nadya tensor (10, 10) of float32 on cuda:0>"
    assert np.array_equal(np.asarray(module.square(result)[0]), (expected**2) ** 2)
    assert np.array_equal(np.from_dlpack(result, device="cpu"), expected**2)
    with pytest.raises(BufferError):
        result.__dlpack__(dl_device=(1, 0), copy=False)
    with pytest.raises(ValueError, match="from -1"):
        result.__dlpack__(stream=-2)


def pointer_in(capsule, name):
    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def exported(tensor, **options):
    """The capsule, and its flags, address, device and type code."""
    capsule = tensor.__dlpack__(max_version=(1, 0), **options)
    flags, address, device, kind = (ctypes.c_uint64 * 7).from_address(pointer_in(capsule, b"dltensor_versioned"))[3:]
    return capsule, flags, address, device, kind >> 32 & 0xFF


def test_a_copy_is_made_when_asked_for_and_says_so(module, library):
    result = module.whole(library.tensor(floats(6))[::-2])
    _capsule, flags, address, device, _ = exported(result, copy=True, stream=int(library.stream))
    assert (flags, device, library.read(address, floats(3)).tolist()) == (2, 2, [5, 3, 1])
    _capsule, flags, _, device, code = exported(
        module.twice(library.tensor(floats(6).astype(ml_dtypes.bfloat16))), dl_device=(1, 0)
    )
    assert (flags, device, code) == (2, 1, 4)
    assert exported(module.twice(library.tensor(floats(4))[:0]))[1:3] == (0, 0)


@pytest.mark.parametrize("is_subview", [False, True])
def test_a_consumer_on_another_stream_sees_the_result_while_it_needs_it(module, library, is_subview):
    result = module.twice(library.tensor(floats(500)))
    result = module.whole(result) if is_subview else result
    capsule = result.__dlpack__(stream=int(library.stream))
    address, device = (ctypes.c_uint64 * 2).from_address(pointer_in(capsule, b"dltensor"))
    del result
    copy = library.tensor(floats(500))
    ok(driver.cuMemcpyDtoDAsync(copy.far.ctypes.data, address, 2000, library.stream))
    del capsule
    module.twice(floats(500))
    assert device == 2 and copy.tolist() == (2 * floats(500)).tolist()


def test_a_traceback_can_show_its_locals(module, library):
    with pytest.raises(TypeError) as caught:
        module.square(library.tensor(floats(10)))
    shown = TracebackException(caught.type, caught.value, caught.tb, capture_locals=True).format()
    assert "(10,) of float32 on a GPU" in "".join(shown)


def test_a_reversed_subview_is_not_exported(module, library):
    result = module.whole(library.tensor(floats(3))[::-1])
    with pytest.raises(BufferError, match="reversed"):
        result.__dlpack__()
    assert np.asarray(module.twice(result)).tolist() == [4, 2, 0]


def test_host_code_may_change_part_of_a_tensor_on_the_gpu(module, library):
    whole = library.tensor(floats(8))
    module.running(whole[1::2])
    assert whole.tolist() == [0, 1, 2, 4, 4, 9, 6, 16]


def test_a_subview_of_an_argument_is_returned_in_place(module, library):
    assert np.asarray(module.column(library.tensor(floats(3, 4)))).tolist() == [1, 5, 9]


def test_arrays_and_tensors_on_the_gpu_mix(module, library):
    module.axpy(y := floats(40), 1.0, library.tensor(floats(40)))
    assert y.tolist() == (2 * floats(40)).tolist()
    assert np.asarray(module.twice(library.tensor(floats(4))[:0])).shape == (0,)


def test_the_checks_of_arguments_hold(module, library):
    x = library.tensor(floats(10))
    with pytest.raises(ValueError, match="`y` of `axpy` is taken as `&mut`, but overlaps"):
        module.axpy(x[:5], 1.0, x[4:9])
    with pytest.raises(TypeError, match="must be a 2-dimensional float32 array"):
        module.square(x)
    with pytest.raises(TypeError, match='load the module with `device="cuda"`'):
        nadya.loads(TEXT).twice(x)
    module.axpy(x[0::2], 1.0, x[1::2])
    assert x.tolist()[:4] == [1, 1, 5, 3]


def test_brain_floats_keep_their_type(module, library):
    result = module.twice(module.twice(library.tensor(floats(6).astype(ml_dtypes.bfloat16))))
    assert result.dtype == ml_dtypes.bfloat16 and np.asarray(result).tolist() == [0, 4, 8, 12, 16, 20]


@pytest.mark.skipif(IS_SIMULATED, reason="they need a real GPU")
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_real_libraries_on_a_stream_of_their_own(module, name):
    real = pytest.importorskip(name)
    stream = real.cuda.stream(real.cuda.Stream()) if name == "torch" else real.cuda.Stream(non_blocking=True)
    with stream:
        x = real.ones(1 << 24, dtype=real.float32, **{"device": "cuda"} if name == "torch" else {})
        module.axpy(y := x * 5, 2.0, x)
        assert bool((real.from_dlpack(module.twice(y)) == 14).all())
