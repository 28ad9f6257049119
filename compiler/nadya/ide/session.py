"""All that a language server needs: texts in, reports and hovers out. One thread at a time may use a session."""

from collections.abc import Callable

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Report
from nadya.files import is_core
from nadya.ide.hover import Hover, hover

_SAMPLE = "let mut t = tensor((2,), 0)\nlet a = &mut t[0:1]\nprint(t[t[1]] + a[0])\n"


class Session:
    def __init__(self, should_cancel: Callable[[], bool] = lambda: False) -> None:
        """While `should_cancel` is true, `reports` and `hover` raise Cancelled, and keep what they had finished."""
        self.workspace = Workspace()
        self.workspace.database.should_cancel = should_cancel

    def set_text(self, path: str, text: str) -> None:
        self.workspace.set_text(path, text)

    def close(self, path: str) -> None:
        self.workspace.remove(path)

    def refresh(self) -> bool:
        """Notice changes to imported files that are not open, and say whether there were any."""
        return self.workspace.refresh()

    @property
    def paths(self) -> list[str]:
        """Of the user's files: the open ones, and those that they import."""
        return [path for path in self.workspace.paths if not is_core(path)]

    def text(self, path: str) -> str:
        return self.workspace.text(path)

    def reports(self, path: str) -> list[Report]:
        return self.workspace.reports(path)

    def hover(self, path: str, line: int, column: int) -> Hover | None:
        """Lines and columns count from 1, in characters."""
        position = self.workspace.offset_at(path, line, column)
        return hover(self.workspace, *position) if position else None


def warm_up() -> None:
    """Load what the first borrow check and the first hover would otherwise wait for."""
    session = Session()
    session.set_text("sample", _SAMPLE)
    session.reports("sample")
    session.hover("sample", 3, 1)
