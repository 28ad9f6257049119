"""The names that a misspelt one may have been meant as."""

from collections.abc import Iterable
from heapq import nsmallest

from nadya.query.engine import Database, Query
from nadya.semantics.sources import GlobalName, file_names

_MOST_COMPARED, _MOST_SUGGESTED = 12, 3
_LEAST_LIKENESS = 0.66
_SHORTEST_GUESSED = 3


def similar_names(name: str, candidates: Iterable[str]) -> list[str]:
    """The most alike come first. A very short name is like too many, so only its case is corrected."""
    from difflib import SequenceMatcher

    folded, slack = name.casefold(), max(1, len(name) // 3)
    letters = set(folded)
    possible = {other for other in candidates if abs(len(other) - len(name)) <= slack and other != name}
    nearest = nsmallest(_MOST_COMPARED, possible, key=lambda other: (len(letters ^ set(other.casefold())), other))
    likeness = {other: SequenceMatcher(None, folded, other.casefold()).ratio() for other in nearest}
    least = _LEAST_LIKENESS if len(name) >= _SHORTEST_GUESSED else 1
    alike = [other for other in nearest if likeness[other] >= least]
    return sorted(alike, key=likeness.__getitem__, reverse=True)[:_MOST_SUGGESTED]


@Query
def similar_globals(database: Database, name: GlobalName) -> list[str]:
    """A query, so that a new name in the file rechecks only the mistakes that it is like."""
    return similar_names(name.name, file_names(database, name.path))
