"""Fast-math scopes as the IR carries them. `nadya.fastmath` says what each rewrite does."""

from enum import StrEnum
from typing import NamedTuple

from nadya.diagnostics.model import Span


class Rewrite(StrEnum):
    FMA = "fma"
    COMMUTE = "commute"
    REASSOCIATE = "reassociate"
    DISTRIBUTE = "distribute"
    NEGATE = "negate"
    IDENTITY = "identity"
    RECIPROCAL = "reciprocal"
    APPROXIMATE = "approximate"
    CANCEL = "cancel"
    SELECT_MAX = "select-max"
    DROP_NAN_CHECK = "drop-nan-check"


class FastScope(NamedTuple):
    """One `opt:` of the text. Each float operation names the innermost around it, and a rewrite stays within one."""

    span: Span
    allowed: frozenset[Rewrite]


def may_reorder(scope: FastScope | None) -> bool:
    return scope is not None and Rewrite.REASSOCIATE in scope.allowed
