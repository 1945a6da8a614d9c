"""Timing and the result row that every benchmark module yields from its `run()`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any


@dataclass
class Row:
    job: str
    seconds: float
    peer: str
    peer_seconds: float
    goal: float = 2.0
    limit_seconds: float | None = None  # one read of the data, or peak multiply-adds
    remark: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def best_time(job: Callable[[], Any], budget: float = 1.5, least: int = 3) -> tuple[float, Any]:
    """The fastest of at least `least` runs, repeated for `budget` seconds, and the job's answer."""
    times: list[float] = []
    while len(times) < least or sum(times) < budget:
        started = perf_counter()
        answer = job()
        times.append(perf_counter() - started)
    return min(times), answer


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def table_line(row: Row) -> str:
    ratio = f"{row.ratio:,.0f}×" if row.ratio >= 20 else f"{row.ratio:.1f}×"
    cells = [
        row.job,
        duration(row.seconds),
        row.peer,
        duration(row.peer_seconds),
        ratio if row.ratio >= row.goal else f"**{ratio}**",
        f"{row.goal:g}×",
        duration(row.limit_seconds),
        row.remark,
    ]
    return f"| {' | '.join(cells)} |"


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(table_line(row), flush=True)
