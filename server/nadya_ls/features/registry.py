"""Which function answers which request."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from nadya_ls.snapshot import Snapshot

Answer = TypeVar("Answer", bound=Callable[[Snapshot, Any], Any])


class Feature(NamedTuple):
    answer: Callable[[Snapshot, Any], Any]
    options: object
    """For the server's capabilities."""


FEATURES: dict[str, Feature] = {}


def answers(method: str, options: object = None) -> Callable[[Answer], Answer]:
    def register(answer: Answer) -> Answer:
        FEATURES[method] = Feature(answer, options)
        return answer

    return register
