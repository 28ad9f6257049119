"""The diagnostics that only editors show."""

from nadya.analysis.workspace import Workspace
from nadya.diagnostics.model import Diagnostic
from nadya.ide.names.unused import unused_names
from nadya.ide.strict_reductions import strict_reductions


def editor_diagnostics(workspace: Workspace, path: str, with_unused: bool = True) -> list[Diagnostic]:
    return [*(unused_names(workspace, path) if with_unused else ()), *strict_reductions(workspace, path)]
