"""The installed commands, and the time that a whole process takes."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

NADYA, NADYA_LS = (str(Path(sys.executable).with_name(name)) for name in ("nadya", "nadya-ls"))


def time_command(command: list[str], folder: Path, runs: int = 7, cold: bool = False) -> float:
    """Median milliseconds, after one run that is not timed. A cold run has an empty cache folder of its own."""
    times = []
    for run in range(runs + 1):
        quiet = {"MODULAR_TELEMETRY_ENABLED": "false", "MODULAR_CRASH_REPORTING_ENABLED": "false"}
        environment = {**os.environ, **quiet, "NADYA_CACHE_DIR": str(folder / f"cache{run * cold}{cold}")}
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return 1000 * median(times[1:])
