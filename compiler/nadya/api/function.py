"""One `fun` as a Python callable."""

from collections.abc import Callable, Sequence
from typing import Any

from nadya.api.arguments import Arguments, converter
from nadya.api.dispatcher import Dispatcher
from nadya.api.loaded import Loaded
from nadya.semantics.signatures import Signature


class Function(Dispatcher):
    def __init__(self, signature: Signature, compile_for: Callable[[tuple[int, ...]], Loaded]) -> None:
        super().__init__(signature.name, [parameter.name for parameter in signature.parameters])
        self._signature, self._compile_for = signature, compile_for
        self._converters = [
            converter(p.type, f"the argument `{p.name}` of `{signature.name}`") for p in signature.parameters
        ]
        self._by_ranks: dict[tuple[int, ...], Loaded] = {}

    def prepare(self, values: Sequence[Any]) -> tuple[Loaded, Arguments]:
        call = Arguments()
        for convert, value in zip(self._converters, values):
            convert(value, call)
        if call.exclusive:
            call.check_exclusive()
        ranks = tuple(call.ranks)
        return self._by_ranks.get(ranks) or self._by_ranks.setdefault(ranks, self._compile_for(ranks)), call

    def __repr__(self) -> str:
        parameters = ", ".join(f"{p.name} : {p.type}" for p in self._signature.parameters)
        return f"<nadya fun {self.__name__}({parameters}) -> {self._signature.result}>"
