"""The one way that trees and graphs declare their nodes."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A slotted dataclass that compares and hashes by identity."""
    # Without a docstring, dataclass builds one through `inspect`, which doubles its cost at start-up.
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(slots=True, eq=False, repr=False)(cls)
