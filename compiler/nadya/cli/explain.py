"""`nadya explain`."""

from difflib import get_close_matches

from nadya.cli.terminal import complain, write_output
from nadya.diagnostics.explanations import explanations, write_as_text
from nadya.errors import WRONG_CALL


def explain(code: str | None) -> int:
    known = explanations()
    if code is None:
        text = "\n".join(f"{name:<20} {entry.title}" for name, entry in known.items())
    elif (name := code.removeprefix("error").removeprefix("warning").strip("[]")) in known:
        text = write_as_text(name)
    else:
        hint = "".join(f"did you mean `{near}`? " for near in get_close_matches(name, known, n=1))
        return complain(f"there is no diagnostic `{code}`; {hint}`nadya explain` lists them all", WRONG_CALL)
    write_output(text.encode() + b"\n")
    return 0
