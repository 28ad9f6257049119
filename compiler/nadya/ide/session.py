"""All that a language server needs: texts in, reports and hovers out. One thread at a time may use a session."""

from collections.abc import Callable

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Report
from nadya.ide.hover import Hover, bodies_in, hover, hover_facts
from nadya.semantics.bodies import Script
from nadya.semantics.signatures import Instance

_HOVERED_BODIES_KEPT = 8
_SAMPLE = "let mut t = tensor((2,), 0)\nlet a = &mut t[0:1]\nprint(t[1] + a[0])\n"


class Session:
    def __init__(self, should_cancel: Callable[[], bool] = lambda: False) -> None:
        """While `should_cancel` is true, `reports` and `hover` raise Cancelled, and keep what they had finished."""
        self.workspace = Workspace()
        self.workspace.database.should_cancel = should_cancel
        self._hovered: dict[Instance | Script, None] = {}

    def set_text(self, path: str, text: str) -> None:
        self.workspace.set_text(path, text)

    def close(self, path: str) -> None:
        self._keep_hovered(0)
        self.workspace.remove(path)

    def reports(self, path: str) -> list[Report]:
        return self.workspace.reports(path)

    def hover(self, path: str, line: int, column: int) -> Hover | None:
        """Lines and columns count from 1, in characters."""
        if position := self.workspace.offset_at(path, line, column):
            for key in bodies_in(self.workspace.database, position[0]):
                self._hovered[key] = self._hovered.pop(key, None)
                self._keep_hovered(_HOVERED_BODIES_KEPT)
                if found := hover(self.workspace, key, *position):
                    return found
        return None

    def _keep_hovered(self, count: int) -> None:
        while len(self._hovered) > count:
            del self._hovered[oldest := next(iter(self._hovered))]
            self.workspace.database.forget(hover_facts, oldest)


def warm_up() -> None:
    """Load what the first borrow check and the first hover would otherwise wait for."""
    session = Session()
    session.set_text("sample", _SAMPLE)
    session.reports("sample")
    session.hover("sample", 3, 1)
