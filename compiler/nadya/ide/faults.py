"""Keeps an internal error in one item from the results of the others."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from nadya.query.engine import QueryCycle

P = ParamSpec("P")
V = TypeVar("V")
S = TypeVar("S")


def on_fault(substitute: Callable[[], S]) -> Callable[[Callable[P, V]], Callable[P, V | S]]:
    """For a part of what is only shown. What changes the text, as renaming does, must fail as a whole."""

    def guard(compute: Callable[P, V]) -> Callable[P, V | S]:
        @wraps(compute)
        def guarded(*arguments: P.args, **named: P.kwargs) -> V | S:
            try:
                return compute(*arguments, **named)
            except QueryCycle:
                raise
            except Exception as error:
                import logging

                logging.error("internal error in %s, please report it: %r", compute.__name__, error)
                return substitute()

        return guarded

    return guard
