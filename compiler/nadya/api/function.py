"""One `fun` as a Python callable."""

from collections.abc import Callable, Sequence
from typing import Any

from nadya.api.arguments import Arguments, Layouts, converter, layout_of
from nadya.api.dispatcher import Dispatcher
from nadya.api.loaded import Loaded
from nadya.semantics.signatures import Signature


class Function(Dispatcher):
    def __init__(self, signature: Signature, compile_for: Callable[[tuple[int, ...], Layouts], Loaded]) -> None:
        super().__init__(signature.name, [parameter.name for parameter in signature.parameters])
        self._signature, self._compile_for = signature, compile_for
        self._converters = [
            converter(p.type, f"the argument `{p.name}` of `{signature.name}`") for p in signature.parameters
        ]
        self._compiled: dict[tuple[tuple[int, ...], Layouts], Loaded] = {}

    def prepare(self, values: Sequence[Any]) -> tuple[Loaded, Arguments]:
        call = Arguments()
        for convert, value in zip(self._converters, values):
            convert(value, call)
        if call.exclusive:
            call.check_exclusive()
        key = tuple(call.ranks), tuple(map(layout_of, values))
        return self._compiled.get(key) or self._compiled.setdefault(key, self._compile_for(*key)), call

    def __repr__(self) -> str:
        parameters = ", ".join(f"{p.name} : {p.type}" for p in self._signature.parameters)
        return f"<nadya fun {self.__name__}({parameters}) -> {self._signature.result}>"
