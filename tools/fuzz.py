"""Fuzzes the layout pass, parser, checker and formatter, guided by coverage. tests/README.md says how to run it.

    python tools/fuzz.py FOLDER [libFuzzer's options]

FOLDER/corpus keeps the inputs between runs. The shortest input for each kind of failure goes to FOLDER/failures.
"""

import gc
import os
import random
import re
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from hashlib import sha1
from pathlib import Path
from typing import NoReturn

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))


def _raise_again(error: Exception, item: object) -> NoReturn:
    raise error


_UNGUIDED = ("query", "interpreter", "codegen", "kernels", "optimize", "native")
with atheris.instrument_imports(include=["nadya"], exclude=[f"nadya.{package}" for package in _UNGUIDED]):
    from nadya.diagnostics import model

    # The checker turns an exception into a diagnostic, which has no traceback to tell failures apart by.
    model.internal_error = _raise_again
    from cases import PATH, ROOT, all_cases
    from engines import checked_program, lowered, open_text
    from formatter_promises import check_promises
    from nadya.analysis.checks import file_diagnostics
    from nadya.diagnostics.render import render_all
    from nadya.semantics.sources import item_text
    from nadya.syntax.foreign_words import FOREIGN_WORDS
    from nadya.syntax.tokens import KEYWORDS

_MAX_BYTES = 1_500
_CPU_SECONDS = 20
_BUDGETS = (3_000, 16, 300)
_PIECE = re.compile(r'\w+(?:\.\d\w*)?|"[^"\n]*"|<-|->|::|</|/>|<\||[<>=!]=|&&|\|\||\n *|[ ]+|.', re.S)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_ODD_VALUES = "0 -1 1i 255u8 1e999 0.5f 9223372036854775807 99999999999999999999 () [] {} _ Self self"
_ODD_SIGNS = '= += ** .. => @ # \' \\ ? $ ` /* */ " """ é \t \r \0 \ufeff'
_ODD_PIECES = [*_ODD_VALUES.split(), *_ODD_SIGNS.split(" "), *FOREIGN_WORDS]


class Hang(BaseException):
    """Not an Exception, so that no query caches it."""


def check(text: str) -> None:
    """Raises if anything that holds for every text does not."""
    workspace = open_text(text)
    workspace.allow(_BUDGETS)
    for found in file_diagnostics(workspace.database, PATH):
        edits = [edit for fix in found.fixes for edit in fix.edits]
        for item, start, end in (part.span for part in (found, *found.related, *edits)):
            assert 0 <= start <= end <= len(item_text(workspace.database, item)), "a span is outside its text"
    reports = workspace.reports_with_imports(PATH)
    render_all(reports, workspace.text)
    if not model.has_errors(reports):
        lowered(checked_program(workspace), 0)
    if len(text) % 4 == 0:  # It costs more than all the rest.
        check_promises(workspace.text(PATH))


class Mutator:
    """Swaps tokens for their like, and bracketed groups and lines for other programs', so that most mutants parse."""

    def __init__(self, seeds: list[str]) -> None:
        self.seeds, self.random = [_PIECE.findall(seed) for seed in seeds], random.Random()
        self.changes: list[Callable[[list[str], list[str]], None]] = [
            *[self.swap_token] * 4,
            *[self.swap_operand] * 4,
            *[self.swap_lines] * 3,
            self.wrap_operand,
            self.damage,
        ]

    def mutate(self, data: bytes, max_size: int, seed: int) -> bytes:
        self.random.seed(seed)
        if self.random.random() < 0.02:
            return bytes(atheris.Mutate(data, max_size))
        # The corpus drifts towards broken programs, and only one with few errors gets to the later checks.
        pieces = self.random.choice([_pieces(data), self.random.choice(self.seeds).copy()])
        for _ in range(self.random.choice([1, 1, 1, 2, 3])):
            donor = self.random.choice([pieces.copy(), self.random.choice(self.seeds)])
            if pieces and donor:
                self.random.choice(self.changes)(pieces, donor)
        return "".join(pieces).encode()[:max_size]

    def cross_over(self, first: bytes, second: bytes, max_size: int, seed: int) -> bytes:
        self.random.seed(seed)
        pieces, donor = _pieces(first), _pieces(second)
        if pieces and donor:
            self.random.choice([self.swap_lines, self.swap_operand])(pieces, donor)
        return "".join(pieces).encode()[:max_size]

    def swap_token(self, pieces: list[str], donor: list[str]) -> None:
        at = self.random.choice([at for at, piece in enumerate(pieces) if not piece.isspace()] or [0])
        pieces[at] = self.random.choice([piece for piece in donor if _kind(piece) == _kind(pieces[at])] or donor)

    def swap_operand(self, pieces: list[str], donor: list[str]) -> None:
        pieces[self.operand(pieces)] = donor[self.operand(donor)]

    def wrap_operand(self, pieces: list[str], donor: list[str]) -> None:
        inner, outer = self.operand(pieces), donor[self.operand(donor)]
        outer[self.operand(outer)] = pieces[inner]
        pieces[inner] = self.random.choice([outer, [self.random.choice(["&", "&mut ", "-"]), *pieces[inner]]])

    def swap_lines(self, pieces: list[str], donor: list[str]) -> None:
        pieces[self.lines(pieces, [0, 0, 1, 2])] = donor[self.lines(donor, [0, 1, 1, 2, 5])]

    def damage(self, pieces: list[str], donor: list[str]) -> None:
        at = self.random.randrange(len(pieces))
        added = self.random.choice([[], [self.random.choice(donor)], [self.random.choice(_ODD_PIECES)]])
        pieces[at : at + self.random.choice([0, 1, 1, 3])] = added

    def operand(self, pieces: list[str]) -> slice:
        """A word or a bracket, with the bracketed groups that follow it directly."""
        starts = [at for at, piece in enumerate(pieces) if _kind(piece) in ("name", "number", "opener")]
        start = end = self.random.choice(starts or [0])
        depth = 0
        while end < len(pieces) and (end == start or depth > 0 or pieces[end] in _CLOSERS):
            depth += (pieces[end] in _CLOSERS) - (pieces[end] in _CLOSERS.values())
            end += 1
        return slice(start, end)

    def lines(self, pieces: list[str], counts: list[int]) -> slice:
        breaks = [0, *(at for at, piece in enumerate(pieces) if piece[0] == "\n"), len(pieces)]
        first = self.random.randrange(len(breaks))
        return slice(breaks[first], breaks[min(first + self.random.choice(counts), len(breaks) - 1)])


def _pieces(data: bytes) -> list[str]:
    return _PIECE.findall(data.decode(errors="ignore"))


def _kind(piece: str) -> str:
    if piece in KEYWORDS:
        return "keyword"
    if piece[0].isdigit() or piece[0] == '"':
        return "number"
    return "name" if piece.isidentifier() else "opener" if piece in _CLOSERS else "sign"


def seed_texts() -> list[str]:
    """Long files are cut at blank lines. Comments go, since changing one reaches nothing new."""
    files = [path.read_text("utf-8") for folder in ("examples", "compiler") for path in ROOT.glob(f"{folder}/**/*.ndy")]
    texts = [re.sub(r" *//[~>!/].*", "", text) for text in [*(case.text for case in all_cases()), *files]]
    parts = [part for text in texts for part in ([text] if len(text) < _MAX_BYTES else text.split("\n\n"))]
    return [part[:_MAX_BYTES] for part in parts]


def note_failure(folder: Path, text: str, error: BaseException) -> None:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, Hang | RecursionError) else f"-{Path(frame.filename).stem}-{frame.lineno}"
    path = folder / f"{type(error).__name__}{place}.ndy"
    if not path.exists():
        print(f"new failure: {path}", file=sys.stderr)
    if not path.exists() or len(text.encode()) < path.stat().st_size:
        path.write_bytes(text.encode())
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error, limit=-12)), "utf-8")


def _stop_hang(*_: object) -> NoReturn:
    raise Hang


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    corpus, failures, seeds = folder / "corpus", folder / "failures", seed_texts()
    for made in (corpus, failures):
        made.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        (corpus / sha1(seed.encode()).hexdigest()).write_bytes(seed.encode())
    os.chdir(folder)

    def test(data: bytes) -> None:
        text = data.decode(errors="ignore")
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        try:
            check(text)
        except (Exception, Hang) as error:
            note_failure(failures, text, error)
        signal.setitimer(signal.ITIMER_PROF, 0)

    # Only the main thread can be interrupted, so that gets the deep stack.
    resource.setrlimit(resource.RLIMIT_STACK, (128 << 20, resource.getrlimit(resource.RLIMIT_STACK)[1]))
    sys.setrecursionlimit(50_000)
    gc.set_threshold(200_000, 20, 100)
    signal.signal(signal.SIGPROF, _stop_hang)
    mutator = Mutator(seeds)
    options = [f"-max_len={_MAX_BYTES}", "-print_final_stats=1", *sys.argv[2:]]
    atheris.Setup(
        [sys.argv[0], str(corpus), *options], test, custom_mutator=mutator.mutate, custom_crossover=mutator.cross_over
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
