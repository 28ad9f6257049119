"""The tables that tell the trampoline how to make one kind of call from Python, and what else it is given.

nadya/api/planning.py fills them in, and the code of nadya/codegen/trampoline/ reads them.
"""

from ctypes import POINTER, Structure, c_int64, c_void_p, py_object

METHOD_SYMBOL = "nadya_trampoline"
"""A `PyMethodDef`. Its `self` is a tuple that starts with the first Plan's address, and what to call if none fits."""

# What the trampoline imports, beside libc and CPython's stable ABI.
WRITER_SYMBOL, RECEIVER_SYMBOL = "nadya_writer", "nadya_receiver"
"""Python functions: one is given output as bytes, and the other the address of any other message."""
THREAD_SYMBOL, STACK_LIMIT_NAME_SYMBOL = "nadya_thread", "nadya_stack_limit_name"
"""An object, and the name of its attribute that holds this thread's stack limit."""
ARRAY_TYPE_SYMBOL, NEW_ARRAY_SYMBOL, SET_BASE_SYMBOL = "PyArray_Type", "PyArray_NewFromDescr", "PyArray_SetBaseObject"

NOTHING, BOOLEAN, SIGNED, UNSIGNED, SINGLE, DOUBLE, ARRAY = range(7)


class Slot(Structure):
    """An argument, or a part of the result."""

    _fields_ = (
        ("kind", c_int64),
        ("first_word", c_int64),
        ("python_type", py_object),  # An argument has exactly this one.
        ("item_bytes", c_int64),
        ("minimum", c_int64),
        ("maximum", c_int64),
        ("dtype", py_object),
        ("rank", c_int64),
        ("is_exclusive", c_int64),
        ("extents", POINTER(c_int64)),  # Null if any will do.
        ("unit_axes", c_int64),  # A bit for each extent of 1, if there are several axes.
        ("fixed_axis", c_int64),
        ("fixed_stride", c_int64),  # That of the fixed axis, or 0 if any will do.
    )


class Plan(Structure):
    _fields_ = (
        ("next", c_void_p),
        ("entry", c_void_p),
        ("word_count", c_int64),
        ("arguments", POINTER(Slot)),
        ("argument_count", c_int64),
        ("results", POINTER(Slot)),
        ("result_count", c_int64),
        ("gives_tuple", c_int64),
    )
