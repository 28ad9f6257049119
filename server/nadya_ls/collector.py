"""When Python looks for garbage cycles, so that no edit waits for a look at the whole project."""

import gc
import sys

_NEW_OBJECTS_PER_LOOK = 20_000
"""More than an edit makes, so it is usually a rest that collects them."""
_EDITS_PER_LOOK, _EDITS_PER_LONGER_LOOK = 4, 400
_GROWTH_BETWEEN_FULL_LOOKS = 1.25
_GROWTH_BETWEEN_FREEZES = 1.5


class Collector:
    def __init__(self) -> None:
        self._frozen_results = self._edits_since_rest = self._blocks_after_full_look = 0

    def start(self) -> None:
        gc.freeze()  # What start-up made lives for ever.
        gc.set_threshold(_NEW_OBJECTS_PER_LOOK, 10, 250)
        gc.enable()

    def before_edit(self) -> None:
        """Python counts new objects less freed ones, so unaided it lets the results of dozens of edits pile up."""
        self._edits_since_rest += 1
        if self._edits_since_rest % _EDITS_PER_LOOK == 0:
            self._look(0 if self._edits_since_rest % _EDITS_PER_LONGER_LOOK else 1)

    def after_checks(self, results: int) -> None:
        """The caches have few cycles. Those that are frozen are never freed, so that happens only as they grow."""
        if results > _GROWTH_BETWEEN_FREEZES * self._frozen_results:
            self._frozen_results = results
            gc.freeze()

    def rest(self) -> None:
        self._edits_since_rest = 0
        self._look(1)

    def _look(self, generation: int) -> None:
        """The flow graph of a long function is a cycle that grows old before its check ends."""
        gc.collect(generation)
        if sys.getallocatedblocks() > _GROWTH_BETWEEN_FULL_LOOKS * self._blocks_after_full_look:
            gc.collect()
            self._blocks_after_full_look = sys.getallocatedblocks()
