"""One `fun` as a Python callable."""

from collections.abc import Callable, Sequence
from typing import Any

from nadya.api.arguments import Arguments, converter
from nadya.api.arrays import Layouts, layout_of
from nadya.api.description import Description
from nadya.api.dispatcher import Dispatcher
from nadya.api.loaded import Loaded


class Function(Dispatcher):
    def __init__(self, description: Description, compile_for: Callable[[tuple[int, ...], Layouts], Loaded]) -> None:
        super().__init__(description)
        self._compile_for = compile_for
        self._converters = [converter(p.type, n) for p, n in zip(description.signature.parameters, self._shown_names)]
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
        signature = self._description.signature
        parameters = ", ".join(f"{p.name} : {p.type}" for p in signature.parameters)
        return f"<nadya fun {self.__name__}({parameters}) -> {signature.result}>"
