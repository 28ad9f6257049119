"""Other libraries' tensors as arguments, and what Python's tools see of a function."""

import ctypes
import gc
import inspect
import pydoc
import subprocess
import sys
import typing
import weakref

import ml_dtypes
import numpy as np
import pytest

import nadya

SOURCE = """
/// Scales in place.
fun scale(t : &mut tensor<f32, 2>, by : f32) { t <- t * by }
fun last(t : &mut tensor<bf16, 1>, count : &mut i8) -> &mut tensor<bf16, 1> * string { (&mut t[1:], "") }
template </T/>
fun added(pair : tensor<T, 1> * tensor<T, 1>) -> tensor<T, 1> { pair[0] + pair[1] }
template </T/>
fun odd(t : &tensor<T>, in : T, _ : u8, _ : bool, z : idx) -> T { in }
"""


@pytest.fixture(scope="module")
def module():
    return nadya.loads(SOURCE)


class Foreign:
    """Has only what DLPack asks for. `patch` changes bytes of the `DLTensor`, by their offsets."""

    def __init__(self, array, patch={}):  # noqa: B006
        self.array, self.patch = array, patch

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        pointer_in = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)
        for offset, byte in self.patch.items():
            self.start = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned") + 32
            ctypes.c_uint8.from_address(self.start + offset).value = byte
        return capsule


class Older(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def as_bfloat(array):
    return Foreign(array.view(np.uint16), {20: 4})


def test_a_tensor_is_borrowed_with_its_strides(module):
    array = np.ones((2, 4), np.float32)
    for _ in range(3):
        module.scale(Foreign(array[::-1, ::2]), by=2.0)
    assert array.tolist() == [[8, 1, 8, 1]] * 2
    for dtype in np.float16, np.int8, np.float64:
        result = module.added((Older(np.ones(2, dtype)), Foreign(np.arange(2, dtype=dtype))))
        assert result.dtype == dtype and result.tolist() == [1, 2]


def test_a_view_of_bf16_keeps_the_tensor_alive(module):
    array = np.arange(3).astype(ml_dtypes.bfloat16)
    view, _ = module.last(as_bfloat(array), Foreign(np.zeros((), np.int8)))
    view[0] = 7
    assert array.tolist() == [0, 7, 2]
    array = weakref.ref(array)
    gc.collect()
    assert array() is not None and view.tolist() == [7, 2]
    del view
    assert array() is None


def test_what_cannot_be_borrowed_is_refused(module):
    array, negated = np.ones((2, 2), np.float32), type("Negated", (Foreign,), {"is_neg": lambda self: True})
    for read_only in Foreign(np.broadcast_to(array, (2, 2))), Older(array):
        with pytest.raises(ValueError, match="`t` of `scale` is read-only"):
            module.scale(read_only, 2.0)
    for tensor, cause in (Foreign(array, {8: 2}), "CPU's memory: Unsupported device"), (negated(array), "resolve_neg"):
        with pytest.raises(TypeError, match=cause):
            module.scale(tensor, 2.0)
    with pytest.raises(TypeError, match="no memory of its own"):
        module.scale(Foreign(array, dict.fromkeys(range(8), 0)), 2.0)
    for patch, cause in ({-32: 2}, "DLPack 2"), ({20: 4}, "Unsupported dtype"), ({22: 4}, "lanes"):
        with pytest.raises(TypeError, match=cause):
            module.scale(Foreign(array, patch), 2.0)
    assert array.sum() == 4


def test_the_producers_record_is_left_as_it_was_and_its_offset_counts(module):
    tensor = Foreign(np.arange(4).astype(ml_dtypes.bfloat16).view(np.uint16)[:3], {20: 4, 40: 2})
    view, _ = module.last(tensor, np.zeros((), np.int8))
    assert view.tolist() == [2, 3] and ctypes.c_uint8.from_address(tensor.start + 20).value == 4


def test_only_bf16_pays_for_importing_its_dtype():
    script = "import nadya, sys; nadya.loads('fun f() {}').f(); sys.exit('ml_dtypes' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_pytorch(module):
    torch = pytest.importorskip("torch")
    tensor, halves = torch.ones(2, 4), torch.ones(3, dtype=torch.bfloat16)
    module.scale(tensor.T[::2], 3.0)
    module.last(halves, torch.zeros((), dtype=torch.int8))[0][:] = 5
    assert tensor[1].tolist() == [3, 1, 3, 1] and halves.tolist() == [1, 5, 5]
    with pytest.raises(TypeError, match="detach"):
        module.scale(tensor.requires_grad_(), 2.0)


def test_signatures_and_type_hints(module):
    def array(element, *shape):
        return np.ndarray[tuple[shape], np.dtype[element]]

    assert typing.get_type_hints(module.scale) == {"t": array(np.float32, int, int), "by": float, "return": type(None)}
    halves, signature = array(ml_dtypes.bfloat16, int), inspect.signature(module.last)
    assert (
        signature.parameters["count"].annotation == array(np.int8) and signature.return_annotation == tuple[halves, str]
    )
    for template in module.odd, module.odd[np.float32]:
        assert str(inspect.signature(template)) == "(t: numpy.ndarray, in_: Any, _: int, __: bool, /, z: int) -> Any"


def test_help(module):
    own, whole = (pydoc.render_doc(thing, renderer=pydoc.plaintext) for thing in (module.scale, module))
    for words in "scale(t: numpy.ndarray[", "Scales in place.", "fun scale(t : &mut tensor<f32, 2>, by : f32)":
        assert words in own and words in whole
    assert "template </T/> fun added(pair : tensor<T, 1> * tensor<T, 1>) -> tensor<T, 1>" in whole
