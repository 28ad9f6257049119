"""Stops compile-time code in a template that needs a new instance, whose code needs another, and so on."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from nadya.limits import MAX_INSTANCES
from nadya.query.engine import QueryCycle
from nadya.semantics.keys import Thunk

TOO_DEEP = f"computing this at compile time needs over {MAX_INSTANCES} instances of templates, each inside the last"

_depth = ContextVar("depth", default=0)


class TooDeep(QueryCycle):
    """Like a cycle, it depends on where checking started, so no query may cache it."""


def is_nested() -> bool:
    return _depth.get() > 0


@contextmanager
def computing(thunk: Thunk) -> Iterator[None]:
    depth = _depth.get() + bool(thunk.surroundings.arguments)
    if depth > MAX_INSTANCES:
        raise TooDeep(TOO_DEEP)
    token = _depth.set(depth)
    try:
        yield
    finally:
        _depth.reset(token)
