"""Timing and the result row that every benchmark module yields from its `run()`."""

import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf
from time import perf_counter
from typing import Any, NamedTuple
from unittest.mock import patch

from adaline.linear.statistics import compiling

NOISE = 0.25  # how far times move from run to run on a shared host
_SLACK = 0.05  # a limit further above our own time was measured in a noisy moment
ADALINE = "from adaline.cli.main import main; main()"
# Linux resets this mark when a program starts; the one that getrusage gives is inherited from the parent.
_PRINT_PEAK = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
"""


@dataclass
class Row:
    job: str
    seconds: float
    peer: str
    peer_seconds: float
    goal: float = 2.0
    limit_seconds: float | None = None  # measured: one read of the data, peak multiply-adds, a bare parse or import
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def at_limit(self) -> bool:
        """Whether even the machine's limit would miss the goal, and the time is within noise of that limit."""
        limit = self.limit_seconds or 0.0
        return limit * self.goal > self.peer_seconds and 1 - _SLACK <= self.seconds / limit <= 1 + NOISE


def best_time(job: Callable[[], Any], budget: float = 1.0, least: int = 3) -> tuple[float, Any]:
    """The fastest of at least `least` runs, repeated for `budget` seconds, and the job's answer."""
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        started = perf_counter()
        answer = job()
        times.append(perf_counter() - started)
    return min(times), answer


def first_and_later(job: Callable[[], Any]) -> tuple[float, Any, str]:
    """The job's time and answer as in a new process, with NumPy alone, and a remark with its time after that."""
    with patch.object(compiling, "_missed_seconds", -inf):
        first, answer = best_time(job, 0.7)
    with patch.object(compiling, "_missed_seconds", inf):
        later = best_time(job, 0.3)[0]
    return first, answer, f"{duration(later)} with compiled loops" if first / later > 1.15 else ""


class Process(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def best_process(script: str, *arguments: Any, least: int = 3) -> Process:
    """A whole Python process, with its start-up."""
    command = [sys.executable, "-c", _PRINT_PEAK + script, *map(str, arguments)]
    seconds, done = best_time(lambda: subprocess.run(command, check=True, capture_output=True, text=True), least=least)
    return Process(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout)


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def table_line(row: Row) -> str:
    ratio = f"{row.ratio:,.0f}×" if row.ratio >= 20 else f"{row.ratio:.1f}×"
    if row.ratio < row.goal:
        ratio = f"{ratio}, at its limit" if row.at_limit else f"**{ratio}**"
    cells = [
        row.job,
        duration(row.seconds),
        row.peer,
        duration(row.peer_seconds),
        ratio,
        f"{row.goal:g}×",
        duration(row.limit_seconds),
        row.remark,
    ]
    return f"| {' | '.join(cells)} |"


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(table_line(row), flush=True)
