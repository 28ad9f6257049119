"""`loadNpy` and `saveNpy` against NumPy. One program, whose arguments say what to do, runs in both engines."""

import ctypes
import io
import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from allocations import Allocations
from engines import checked_program, interpret, object_code, open_text
from nadya.deep_stack import call_on_deep_stack
from nadya.errors import RunError
from nadya.interpreter.machine import Machine
from nadya.native.jit import load_entry

DTYPES = {
    "bool": np.bool_,
    "idx": np.int64,
    "bf16": ml_dtypes.bfloat16,
    **{f"{kind}{bits}": f"{kind}{bits // 8}" for kind in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
}
VIEWS = {
    "&cube[:, ::2, 1:]": lambda cube: cube[:, ::2, 1:],
    "&cube[1:]": lambda cube: cube[1:],
    "&cube[:, 1, 2]": lambda cube: cube[:, 1, 2],
    "&cube[:, 1:1, :]": lambda cube: cube[:, 1:1, :],
    "transpose(&cube)": lambda cube: cube.T,
    "reverse(&cube, 1)": lambda cube: cube[:, ::-1],
}
ACTIONS = {
    **{name: f'io.saveNpy("out.npy", io.loadNpy<{name}, 1>("in.npy"))' for name in DTYPES},
    **{view: f'io.saveNpy("out.npy", {view})' for view in VIEWS},
    "copy": 'io.saveNpy("out.npy", io.loadNpy<i32, 3>("in.npy"))',
    "show": 'print(io.loadNpy<i32, 3>("in.npy"))',
    "save": 'io.saveNpy("out.npy", cube)',
    "save deep": 'io.saveNpy("absent/out.npy", cube)',
}
CUBE = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
LISTED = "{" + ",".join(map(str, CUBE.flat)) + "}"
PROGRAM = "\n".join(
    [
        "module core.IO as io",
        f"let cube = tensor((2, 3, 4), {LISTED})",
        "match io.args() with",
        *(f'| ["{name}"] -> {action}' for name, action in ACTIONS.items()),
        '| _ -> except("no such action")',
    ]
)


pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def checked():
    workspace = open_text(PROGRAM)
    return workspace, call_on_deep_stack(lambda: checked_program(workspace))


def interpreted(workspace, program):
    def run(action):
        def machine(*arguments):
            made = Machine(*arguments)
            made.arguments = [action]
            return made

        output, _, failure = interpret(workspace, program, machine)
        if failure:
            raise RunError(*failure)
        return output

    return run


def native(workspace, program):
    allocations = Allocations()
    entry = load_entry(object_code(workspace, program, 0), 1, allocations.symbols)

    def run(action):
        entry.arguments, output = action.encode() + b"\0", []
        try:
            entry.call(ctypes.create_string_buffer(8), output.append)
        finally:
            assert not allocations.live and not allocations.faults
        return b"".join(output).decode()

    return run


@pytest.fixture(scope="module", params=[interpreted, native])
def run(request, checked):
    return call_on_deep_stack(lambda: request.param(*checked))


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + CUBE.tobytes()


def with_shape(shape):
    return with_header(f"{{'descr': '<i4', 'fortran_order': False, 'shape': {shape}, }}\n")


def assert_saved(expected, path="out.npy"):
    found = np.load(path)
    # NumPy has no name for bfloat16, and reads it back as pairs of bytes.
    assert found.dtype == ("V2" if expected.dtype == ml_dtypes.bfloat16 else expected.dtype)
    assert (found.shape, found.tobytes()) == (expected.shape, expected.tobytes())


def failure_of(run, action):
    """It is on the line of the call, and leaves no file open."""
    open_files = os.listdir("/proc/self/fd")
    with pytest.raises(RunError) as caught:
        run(action)
    assert caught.value.file == "main.ndy" and PROGRAM.split("\n")[caught.value.line - 1].endswith(ACTIONS[action])
    assert len(os.listdir("/proc/self/fd")) <= len(open_files)
    return caught.value.message


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("version", [1, 2, 3])
def test_each_version_and_order(run, version, order):
    Path("in.npy").write_bytes(saved(np.asarray(CUBE, order=order), (version, 0)))
    assert run("show") == f"tensor((2,3,4),{LISTED})\n"


@pytest.mark.parametrize("name", DTYPES)
def test_each_type_keeps_its_bits(run, name):
    noise = np.frombuffer(np.random.default_rng(0).bytes(64) + b"\xff" * 8, np.uint8)
    array = noise > 127 if name == "bool" else noise.view(DTYPES[name])
    np.save("in.npy", array)
    run(name)
    assert_saved(array)


def test_any_byte_but_zero_is_true(run):
    np.save("in.npy", np.array([0, 1, 2, 255], np.uint8).view(np.bool_))
    run("bool")
    assert_saved(np.array([False, True, True, True]))


@pytest.mark.parametrize(("action", "shape"), [("i32", (0,)), ("copy", (0, 2, 3)), ("copy", (2, 3, 0)), ("i32", ())])
def test_no_elements_or_no_axes(run, action, shape):
    np.save("in.npy", np.full(shape, 7, np.int32))
    run(action)
    assert_saved(np.full(shape or (1,), 7, np.int32))


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(with_shape("(2L, 3L, 4L)"), id="from Python 2"),
        pytest.param(with_header('{"shape":(2,3,4,),"fortran_order":False,"descr":"<i4"}'), id="from another writer"),
        pytest.param(with_header("{'descr': 'i4',\n\t'fortran_order': False, 'shape': (2, 3, 4)}"), id="on two lines"),
        pytest.param(saved(CUBE).replace(b"'<i4', ", b"'=i',  "), id="with a letter for the type"),
        pytest.param(saved(CUBE).replace(b"': '<i4', ", b"':'int32',"), id="with a name for the type"),
        pytest.param(saved(CUBE) + saved(CUBE + 1), id="with a second array"),
    ],
)
def test_other_files_that_numpy_reads(run, data):
    Path("in.npy").write_bytes(data)
    run("copy")
    assert_saved(CUBE)


def test_a_damaged_length_does_not_have_gigabytes_read_as_the_header(run):
    Path("in.npy").write_bytes(b"\x93NUMPY\x02\x00\x00\x00\x00\xf0{")
    os.truncate("in.npy", 1 << 32)
    assert failure_of(run, "show").endswith("its header is damaged")


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_is_saved_as_its_elements(run, view):
    run(view)
    assert_saved(VIEWS[view](CUBE))


def test_the_elements_are_aligned_for_mapping(run):
    run("save")
    mapped = np.load("out.npy", mmap_mode="r")
    assert mapped.offset % 64 == 0 and os.path.getsize("out.npy") == mapped.offset + CUBE.nbytes


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (saved(CUBE.astype("f4")), "its elements are f32, but i32 is asked for"),
        (saved(CUBE.astype("u4")), "its elements are u32, but i32 is asked for"),
        (saved(CUBE.astype("c8")), "its elements are NumPy's `c8`"),
        (saved(CUBE.astype(object)), "its elements are NumPy's `O`"),
        (saved(CUBE.astype([("a", "i4")])), "its elements are records"),
        (saved(CUBE[0]), "its rank is 2, but 3 is asked for"),
        (saved(np.array(1, np.int32)), "its rank is 0, but 3 is asked for"),
        (saved(CUBE.astype(">i4")), "its byte order is big-endian"),
        (saved(CUBE)[:-1], "too short: it has 95 bytes of elements, and its shape needs 96"),
        (saved(CUBE)[:60], "ends inside its header"),
        (saved(CUBE)[:3], "ends inside its header"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "ends inside its header"),
        (b"", "it is not a .npy file"),
        (b"1, 2, 3\n4, 5, 6\n", "it is not a .npy file"),
        (saved(CUBE).replace(b"Y\x01", b"Y\x04"), "its format version 4.0 is not 1.0, 2.0 or 3.0"),
        (saved(CUBE).replace(b"Y\x01\x00", b"Y\x01\x01"), "its format version 1.1 is not"),
        (saved(CUBE).replace(b"'<i4'", b"'<f' "), "its elements are f32, but i32 is asked for"),
        (saved(CUBE).replace(b"False", b"Maybe"), "its header is damaged"),
        (saved(CUBE).replace(b"shape", b"shade"), "its header is damaged"),
        (saved(CUBE).replace(b"}", b" "), "its header is damaged"),
        (with_header("{'descr': '<i4', 'shape': (2, 3, 4)}"), "its header is damaged"),
        (with_header("{'descr': '<i4"), "its header is damaged"),
        (with_header(""), "its header is damaged"),
        (with_shape((-2, 3, 4)), "its header is damaged"),
        (with_shape((2**64 + 2, 3, 4)), "its header is damaged"),
        (with_shape((10**4,) * 3), "it has 96 bytes of elements, and its shape needs 4000000000000"),
        (with_shape((2**32, 2**32, 1)), "its shape is too large"),
        (with_shape((0, 10**17, 1)), "its shape is too large"),
        (with_shape("(2, 3, 0 4)"), "its header is damaged"),
        (saved(CUBE).replace(b"<i4", b"xi4"), "its elements are NumPy's `xi4`"),
    ],
    ids=lambda value: value if isinstance(value, str) else f"{len(value)} bytes",
)
def test_a_wrong_file_is_refused_with_the_cause(run, data, cause):
    Path("in.npy").write_bytes(data)
    message = failure_of(run, "show")
    assert message.startswith("cannot load in.npy: ") and cause in message


def test_paths_that_are_no_files(run):
    assert failure_of(run, "show") == "cannot load in.npy: No such file or directory"
    assert failure_of(run, "save deep") == "cannot save absent/out.npy: No such file or directory"
    os.mkdir("in.npy")
    os.mkdir("out.npy")
    assert failure_of(run, "show") == "cannot load in.npy: it is not a regular file"
    assert failure_of(run, "save") == "cannot save out.npy: Is a directory"
    assert sorted(map(str, Path().rglob("*"))) == ["in.npy", "out.npy"]


def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_permissions(run):
    Path("plain").touch()
    run("save")
    assert os.stat("out.npy").st_mode == os.stat("plain").st_mode
    os.chmod("out.npy", 0o606)
    run("&cube[1:]")
    assert_saved(CUBE[1:])
    assert os.stat("out.npy").st_mode & 0o777 == 0o606 and sorted(os.listdir()) == ["out.npy", "plain"]


def test_saving_goes_through_a_link(run):
    os.mkdir("store")
    Path("store/real.npy").write_text("earlier")
    os.symlink("store/real.npy", "out.npy")
    run("save")
    assert_saved(CUBE, "store/real.npy")
    assert os.readlink("out.npy") == "store/real.npy" and os.listdir("store") == ["real.npy"]


def test_saving_follows_links_to_a_file_that_is_not_there_yet(run):
    os.mkdir("store")
    os.symlink("store/next.npy", "out.npy")
    os.symlink("real.npy", "store/next.npy")
    run("save")
    assert_saved(CUBE, "store/real.npy")
    os.remove("store/real.npy")
    os.symlink("next.npy", "store/real.npy")
    assert failure_of(run, "save") == "cannot save out.npy: Too many levels of symbolic links"


@pytest.mark.parametrize("engine", ["-O3", "--interpret"])
def test_a_save_that_cannot_finish_leaves_the_earlier_file_whole(engine):
    np.save("out.npy", CUBE)
    Path("main.ndy").write_text('module core.IO as io\nio.saveNpy("out.npy", tensor((9999,), 1))')
    command = [sys.executable, "-B", "-m", "nadya", "run", "--no-cache", engine]
    done = subprocess.run(["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", *command], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (70, "main.ndy:2:1: error: cannot save out.npy: File too large\n")
    assert_saved(CUBE)
    assert sorted(os.listdir()) == ["main.ndy", "out.npy"]
