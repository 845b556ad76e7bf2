"""What the benchmarks share: timing, whole-command measurements, and Markdown tables."""

import compileall
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import affordant

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
AFFORDANT = (sys.executable, "-m", "affordant")


def median_times(jobs: Mapping[str, Callable[[], object]], rounds: int = 5, calls: int = 7) -> dict[str, float]:
    """Milliseconds a call. The jobs take turns, so that a slow spell of the machine falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            time.sleep(0.2)  # the last job's threads spin for a while
            job()
            for _ in range(calls):
                started = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - started)
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


# A child's peak memory starts from its parent's, so a small process in between does the measuring.
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_command(*command: str | os.PathLike[str], runs: int = 5) -> tuple[float, float]:
    """Median seconds and peak megabytes. The package has its bytecode, as it does once pip has installed it."""
    compileall.compile_dir(affordant.__path__[0], quiet=1)
    call = [sys.executable, "-c", _MEASURE, *map(os.fspath, command)]
    results = [subprocess.check_output(call, text=True).split() for _ in range(runs)]
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return statistics.median(float(seconds) for seconds, _ in results), max(int(peak) for _, peak in results) / unit


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
