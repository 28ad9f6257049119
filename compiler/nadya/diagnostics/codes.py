"""The registry of diagnostic codes. explanations.toml says what each one means."""

from enum import Enum


class Code(Enum):
    SYNTAX = "syntax"
    UNKNOWN_NAME = "unknown-name"
    DUPLICATE_NAME = "duplicate-name"
    TYPE_MISMATCH = "type-mismatch"
    INVALID_ARGUMENT = "invalid-argument"
    SHAPE_MISMATCH = "shape-mismatch"
    OUT_OF_BOUNDS = "out-of-bounds"
    IMMUTABLE_ASSIGN = "immutable-assign"
    USE_AFTER_MOVE = "use-after-move"
    MOVE_OUT_OF_BORROW = "move-out-of-borrow"
    NOT_COPYABLE = "not-copyable"
    BORROW_CONFLICT = "borrow-conflict"
    DANGLING_BORROW = "dangling-borrow"
    BORROW_OF_TEMPORARY = "borrow-of-temporary"
    DATA_RACE = "data-race"
    NOT_COMPILE_TIME = "not-compile-time"
    COMPILE_TIME_ERROR = "compile-time-error"
    IMPORT_ERROR = "import-error"
    LIMIT = "limit"
    INTERNAL_ERROR = "internal-error"
    MISSING_MUT = "missing-mut"
    REPOINTED_BORROW = "repointed-borrow"
    ENDANGERED_SUM = "endangered-sum"
    ENDANGERED_COMPARISON = "endangered-comparison"
    EMPTY_RANGE = "empty-range"
    NON_EXHAUSTIVE = "non-exhaustive"
    COMPILE_TIME_OUTPUT = "compile-time-output"
    UNUSED_NAME = "unused-name"
    STRICT_REDUCTION = "strict-reduction"

    @property
    def severity(self) -> str:
        return "warning" if self in _WARNINGS else _MILDER.get(self, "error")


_MILDER = {Code.STRICT_REDUCTION: "hint", Code.COMPILE_TIME_OUTPUT: "note"}
_WARNINGS = (
    Code.NON_EXHAUSTIVE,
    Code.EMPTY_RANGE,
    Code.MISSING_MUT,
    Code.REPOINTED_BORROW,
    Code.ENDANGERED_SUM,
    Code.ENDANGERED_COMPARISON,
    Code.UNUSED_NAME,
)
