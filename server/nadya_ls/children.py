"""Compiles and runs users' programs in other processes, which can do the server no harm."""

import asyncio
import json
import os
import signal
import sys
from contextlib import suppress
from typing import NamedTuple

MOST_OUTPUT_BYTES = 1 << 20
MOST_LISTING_BYTES = 64 << 20


class Outcome(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


async def run_child(job: dict[str, object], folder: str | None, seconds: float, most_bytes: int) -> Outcome:
    """`job` is for `nadya.cli.unsaved`. Cancelling this ends the child. With 0 seconds there is no time limit."""
    pipe = asyncio.subprocess.PIPE
    # With -P, no file in the user's folder can stand in for a Python module.
    command = sys.executable, "-P", "-m", "nadya.cli.unsaved"
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder)
    assert child.stdin and child.stdout and child.stderr
    reasons: list[str] = []

    def stop(reason: str) -> None:
        with suppress(ProcessLookupError):
            if child.returncode is None:
                os.kill(child.pid, signal.SIGKILL)
                reasons.append(reason)

    async def collect(stream: asyncio.StreamReader) -> str:
        kept = bytearray()
        while chunk := await stream.read(1 << 16):
            if len(kept) + len(chunk) > most_bytes:
                stop("")
                reasons.insert(0, f"it wrote more than {most_bytes >> 20} MiB")
            kept += chunk[: most_bytes - len(kept)]
        return kept.decode(errors="replace")

    timer = asyncio.get_running_loop().call_later(seconds, stop, f"it ran for {seconds:g} s") if seconds else None
    try:
        child.stdin.write(json.dumps(job).encode() + b"\n")
        stdout, stderr = await asyncio.gather(collect(child.stdout), collect(child.stderr))
        status = await child.wait()
    finally:
        stop("")
        child.stdin.close()
        if timer:
            timer.cancel()
    if reasons:
        stderr += f"nadya: stopped, because {reasons[0]}; `nadya` in a terminal has no such limit\n"
    elif status < 0:
        stderr += f"nadya: the program was ended by a signal: {signal.strsignal(-status)}\n"
    return Outcome(128 - status if status < 0 else status, stdout, stderr)
