"""Kernels of each kind, at sizes around each tile, vector and block, against the CPU's bits."""

import re
from math import prod
from pathlib import Path

import numpy as np
import pytest

import nadya
from cases import ROOT
from gpu_engines import launches_in, verified
from gpu_nests import GpuSubject, check
from gpu_programs import check as check_program
from nadya.gpu import launches
from nadya.gpu.pipeline import with_kernels
from nadya.interpreter.device import DeviceMachine
from nadya.interpreter.values import dtype_of
from nadya.ir.types import target_of
from nest_inputs import bits_of

TEXTS = {
    re.match(r"fun (\w+)", text)[1]: text
    for text in re.split(r"\n(?=fun )", Path(__file__).with_name("kernels.ndy").read_text())[1:]
}
MATRICES = [(1, 1), (3, 5), (5, 33), (70, 66), (2, 1027)]
PRODUCTS = [[(m, k), (k, n)] for m, k, n in ((3, 4, 2), (17, 0, 16), (16, 7, 17), (17, 19, 18), (70, 25, 130))]
SHAPES = {
    "elementwise": [0, 1, 3, 4, 1023, 1030],
    "mixedWidths": [7, 64, 515],
    "halfFloats": [9, 1000],
    "transcendentals": [5, 700],
    "roundings": [9, 500],
    "broadcast": [[(5, 8), shape] for shape in ((5, 8), (1, 8), (5, 1))],
    "total": [0, 31, 32, 1025, 8192, 8193, 300_001],
    "sums": [*MATRICES, (0, 3), (3, 0), (300, 91), (2, 3 * 8192 + 37)],
    "extremes": [*MATRICES, (600, 500)],
    "integerSums": MATRICES,
    "softmax": [*MATRICES, (3, 13_000)],
    "transposed": [*MATRICES, (16, 17), (129, 200)],
    "twoTransposed": [(3, 5), (16, 35), (70, 66)],
    "stencil": MATRICES,
    "product": [*PRODUCTS, [(1290, 17), (17, 1281)]],
    "doubleProduct": PRODUCTS,
    "byteProduct": PRODUCTS,
    "layer": PRODUCTS,
    "distances": [[(m, k), (n, k), (k,)] for m, k, n in ((2, 3, 4), (16, 10, 17), (65, 30, 20))],
    "convolution": [[(b, c, h, w), (o, c, 3, 3)] for b, c, h, w, o in ((1, 1, 2, 2, 2), (2, 3, 9, 7, 18))],
}
_MOST_INTERPRETED = 600
"""Elements of all the arguments."""


def numbers(rng, element, shape, layout):
    """In rows, in rows that are one element off their alignment, with gaps, or in columns."""
    room = [2 * extent + 1 for extent in shape] if layout == "gaps" else shape[::-1] if layout == "columns" else shape
    values = rng.standard_normal(prod(room) + 1)
    values = values > 0 if element.name == "bool" else values * (1 if "f" in element.name else 30)
    array = values.astype(dtype_of(element))[layout == "shifted" :][: prod(room)].reshape(room)
    return array[(slice(1, None, 2),) * len(shape)] if layout == "gaps" else array.T if layout == "columns" else array


def arguments_for(subject, shapes, layout):
    parameters, rng = subject.signature.parameters, np.random.default_rng(0)
    shapes = (
        shapes if isinstance(shapes, list) else [shapes if isinstance(shapes, tuple) else (shapes,)] * len(parameters)
    )
    return [numbers(rng, target_of(p.type).element, shape, layout) for p, shape in zip(parameters, shapes)]


def bits(results):
    return list(map(bits_of, results))


@pytest.mark.parametrize("name", TEXTS)
def test_a_kernel_gives_the_bits_of_the_cpu(name):
    subject = GpuSubject(TEXTS[name])
    mapped, on_cpu, for_any_layout = verified(with_kernels(subject.program)), subject.compiled(0), subject.on_gpu(3)
    on_gpu = getattr(nadya.loads(TEXTS[name], device="cuda"), name)
    assert launches_in(mapped)
    for shapes in SHAPES[name]:
        for layout in "rows", "shifted", "gaps", "columns":
            arguments = arguments_for(subject, shapes, layout)
            expected, size = bits(on_cpu(arguments)), sum(argument.size for argument in arguments)
            if layout == "rows" or size < 40_000:
                assert bits(for_any_layout(arguments)) == expected, (shapes, layout)
            if layout in ("rows", "columns") and shapes == SHAPES[name][-1]:
                assert bits(on_gpu(*arguments)) == expected, (shapes, layout)
            if layout == "rows" and size <= _MOST_INTERPRETED:
                assert bits(subject.interpret(arguments, DeviceMachine, mapped)) == expected, shapes


@pytest.mark.parametrize(
    "name, shapes", [("total", 8193 + 1024 + 40), ("softmax", (1, 1100)), ("transposed", (65, 18))]
)
def test_the_interpreter_runs_kernels_of_several_warps_and_blocks(name, shapes):
    subject = GpuSubject(TEXTS[name])
    arguments = arguments_for(subject, shapes, "rows")
    assert bits(subject.interpret(arguments, DeviceMachine, with_kernels(subject.program))) == bits(
        subject.interpret(arguments)
    )


@pytest.mark.parametrize("name, shapes", [("elementwise", 5000), ("softmax", (5, 13_000)), ("sums", (300, 91))])
def test_a_loop_that_needs_more_blocks_than_a_launch_has(name, shapes, monkeypatch):
    monkeypatch.setattr(launches, "_MOST_BLOCKS", 2)
    subject = GpuSubject(TEXTS[name])
    arguments = arguments_for(subject, shapes, "rows")
    assert bits(subject.on_gpu(3)(arguments)) == bits(subject.compiled(0)(arguments))


def test_a_total_in_a_scope_is_accurate_and_the_same_in_the_interpreter():
    subject = GpuSubject("fun f(x : tensor<f32, 2>) -> f32 * tensor<f32, 1> { (opt:(sum(x * x)), opt:(sum(x, 1))) }")
    mapped, (x,) = with_kernels(subject.program), arguments_for(subject, (5, 700), "rows")
    total, rows = results = subject.on_gpu(3)([x])
    assert len(launches_in(mapped)) >= 2
    assert bits(results) == bits(subject.on_gpu(0)([x])) == bits(subject.interpret([x], DeviceMachine, mapped))
    assert total == pytest.approx((x.astype(float) ** 2).sum(), rel=1e-6)
    assert rows == pytest.approx(x.astype(float).sum(1), abs=1e-4)


@pytest.mark.parametrize("size", [0, 1, 257, 3841, 70_001])
def test_descends_programs_at_other_sizes(size):

    reduce, scan, transpose, product = (
        nadya.load(ROOT / f"examples/gpu/{name}.ndy", device="cuda")
        for name in ("reduce", "scan", "transpose", "matmul")
    )
    x = np.random.default_rng(size).integers(-9, 9, size).astype(np.float32)
    scan.prefixSum(out := np.empty_like(x), x)
    assert reduce.treeSum(x) == x.sum() and np.array_equal(out, x.cumsum())
    a = x[: min(size, 4000) // 37 * 37].reshape(-1, 37)
    transpose.tiledTranspose(b := np.empty(a.shape[::-1], np.float32), a)
    product.tiledProduct(c := np.empty((len(a), len(a)), np.float32), a, b)
    assert np.array_equal(b, a.T) and np.array_equal(c, a @ a.T)


@pytest.mark.parametrize("seed", [*range(24), 513])
def test_random_loop_nests(seed, deep):
    assert deep(check, seed)


@pytest.mark.parametrize("seed", range(1, 24, 2))
def test_the_host_and_the_device_take_turns(seed, deep):
    assert deep(check_program, seed)["programs"]
