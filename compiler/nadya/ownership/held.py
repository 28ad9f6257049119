"""The loans in each slot at one point. Points share all but the few slots around a change, however many are live."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

_GROUP_BITS = 5


class _Group(NamedTuple):
    slots: dict[int, int]
    cells: int
    loans: int
    """With `cells`, those of all its slots together."""


class Held:
    """Loans and cells are sets of bits. Only a new copy may be changed."""

    __slots__ = ("_groups", "_slot_cells")

    def __init__(self, slot_cells: Sequence[int], groups: dict[int, _Group]) -> None:
        """`slot_cells` are the cells that each slot lies in."""
        self._slot_cells, self._groups = slot_cells, groups

    def __bool__(self) -> bool:
        return bool(self._groups)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Held) and self._groups == other._groups

    def __getitem__(self, slot: int) -> int:
        group = self._groups.get(slot >> _GROUP_BITS)
        return group.slots.get(slot, 0) if group else 0

    def __setitem__(self, slot: int, loans: int) -> None:
        group = self._groups.get(slot >> _GROUP_BITS)
        self._set_group(slot >> _GROUP_BITS, {**(group.slots if group else {}), slot: loans})

    def copy(self) -> "Held":
        return Held(self._slot_cells, self._groups.copy())

    def loans_of(self, cells: int) -> int:
        found = 0
        for slots, own_cells, loans in self._groups.values():
            if (common := own_cells & cells) == own_cells:
                found |= loans
            elif common:
                for slot, own in slots.items():
                    found |= own if self._slot_cells[slot] & cells else 0
        return found

    def holders_of(self, loans: int) -> int:
        found = 0
        for group in self._groups.values():
            for slot, own in group.slots.items() if group.loans & loans else ():
                found |= self._slot_cells[slot] if own & loans else 0
        return found

    def within(self, cells: int) -> "Held":
        slot_cells = self._slot_cells
        return self._changed(
            lambda group: group.cells & cells != group.cells, lambda slot, own: own if slot_cells[slot] & cells else 0
        )

    def replacing(self, loans: int, new: Callable[[int], int]) -> "Held":
        """`new` is given those of the loans that a slot holds."""
        return self._changed(lambda group: group.loans & loans, lambda _, own: own & ~loans | new(own & loans))

    def joined(self, other: "Held") -> "Held":
        if self is other or not other:
            return self
        result = self.copy()
        for number, theirs in other._groups.items():
            if (ours := result._groups.setdefault(number, theirs)) is not theirs:
                result._set_group(number, {**ours.slots, **{s: own | self[s] for s, own in theirs.slots.items()}})
        return result

    def _changed(self, may_change: Callable[[_Group], object], new: Callable[[int, int], int]) -> "Held":
        result = self
        for number, group in self._groups.items():
            if may_change(group) and (slots := {s: new(s, own) for s, own in group.slots.items()}) != group.slots:
                result = self.copy() if result is self else result
                result._set_group(number, slots)
        return result

    def _set_group(self, number: int, slots: dict[int, int]) -> None:
        slots, cells, loans = {slot: own for slot, own in slots.items() if own}, 0, 0
        for slot, own in slots.items():
            cells |= self._slot_cells[slot]
            loans |= own
        if slots:
            self._groups[number] = _Group(slots, cells, loans)
        else:
            self._groups.pop(number, None)
