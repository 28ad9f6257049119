"""Limits of size and nesting. docs/limits.md lists them for users."""

import os

MAX_FILE_BYTES = 32_000_000
MAX_TOKENS = 1_000_000
MAX_TREE_DEPTH = 10_000
MAX_BRACKET_DEPTH = 256
MAX_RANK = 16
MAX_TYPE_SIZE = 4_096
MAX_CASES = 1_024
MAX_INSTANCES = 512
MAX_TYPE_DEPTH = 64
MAX_THREADS = 1_024
MAX_NUMBER_LENGTH = 1_000
MAX_TENSOR_BYTES = 1 << 46
MAX_INTERPRETED_CALL_DEPTH = 100_000
MAX_REWRITTEN_OPERATIONS = 128
MAX_GENERATED_SIZE = 2_000_000
MAX_RECHECKS = 24
MAX_INDEXED_FILES = 10_000
MAX_PARENTS = 1_024
MAX_ERROR_BYTES = 4_095


BUDGETS = {"steps": 500_000, "memory": 256, "depth": 100_000}
"""For computing one value at compile time. Memory is in MiB."""


def budget_variable(name: str) -> str:
    return f"NADYA_COMPILE_TIME_{name.upper()}"


def budgets() -> tuple[int, ...]:
    """The environment may change them. Raises ValueError if it is wrong."""
    return tuple([count_in(budget_variable(name)) or default for name, default in BUDGETS.items()])


def count_in(variable: str) -> int | None:
    """None unless the environment sets it. Raises ValueError if it is wrong."""
    text = os.environ.get(variable)
    if text and not (text.isdecimal() and int(text) > 0):
        raise ValueError(f"{variable} must be a whole number from 1, not {text!r}")
    return int(text) if text else None
