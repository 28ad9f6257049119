"""The C signature of an exported function, which the entry point and the header both follow."""

from typing import NamedTuple

from nadya.diagnostics.model import Span
from nadya.ir.types import Scalar, Type


class Part(NamedTuple):
    """A parameter or a result, or a leaf of one that is a tuple or a struct."""

    path: tuple[str, ...]
    """The parameter's name, or "result", and then the fields."""
    type: Type


class Export(NamedTuple):
    name: str
    span: Span
    parameters: list[Part]
    results: list[Part]
    """Without any `()`."""
    is_weak: bool

    @property
    def returned(self) -> Scalar | None:
        """A result that is one scalar. Any other is written through a pointer for each part."""
        is_whole = len(self.results) == 1 and len(self.results[0].path) == 1
        return type_ if is_whole and isinstance(type_ := self.results[0].type, Scalar) else None

    @property
    def outputs(self) -> list[Part]:
        return [] if self.returned else self.results
