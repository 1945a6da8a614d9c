"""Running levels, such as a recent power, followed sample by sample but computed for 16 samples at a time.

A call may end inside a group. The next call then computes the whole group again, from the samples that were kept and
the levels at its start, so that rounding does not depend on where calls end.
"""

from typing import Any, NamedTuple

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.state import AT_GROUP, BEGIN, FADE, LATEST
from adaline.signals.filters.vectors import LANES, load, peaks_before, pick, store, sums_before, where


class Group(NamedTuple):
    """Sixteen samples, of which the lanes from `first` up to `stop` are new."""

    place: int  # of lane 0 in the rows of samples
    offset: int  # of lane 0 in the new samples; it may be negative
    first: int
    stop: int


@uncounted_kernel
def group_at(start: int, position: int, count: int) -> Group:
    """The group from `start` on, when `count` new samples arrive at a `position` in the period."""
    offset = start - position
    return Group(BEGIN + start, offset, max(-offset, 0), min(count - offset, LANES))


@uncounted_kernel
def take(group: Group, values: np.ndarray, row: np.ndarray) -> Any:
    """Keep the group's new values in a row of samples, and return the whole group."""
    if group.stop - group.first == LANES:
        store(row, group.place, load(values, group.offset))
    else:
        for lane in range(group.first, group.stop):
            row[np.uint64(group.place + lane)] = values[np.uint64(group.offset + lane)]
    return load(row, group.place)


@uncounted_kernel
def give(group: Group, vector: Any, values: np.ndarray) -> None:
    """Write the group's new lanes to the values."""
    if group.stop - group.first == LANES:
        store(values, group.offset, vector)
    else:
        for lane in range(group.first, group.stop):
            values[np.uint64(group.offset + lane)] = pick(vector, lane)


@uncounted_kernel
def follow(group: Group, level: np.ndarray, keep: float, terms: Any) -> tuple[Any, Any]:
    """Take ``level = keep·level + term`` for each sample. Return the levels before and after each."""
    before = sums_before(terms, _start(group, level), keep)
    after = keep * before + terms
    level[LATEST] = _last(group, after)
    return before, after


@uncounted_kernel
def follow_peak(group: Group, level: np.ndarray, powers: Any) -> Any:
    """The peak up to and including each sample. It fades slowly."""
    before = peaks_before(powers, _start(group, level))
    after = where(powers > before, powers, before)
    level[LATEST] = _last(group, after) * (1 - group.stop * FADE)
    return after


@uncounted_kernel
def _start(group: Group, level: np.ndarray) -> float:
    if not group.first:
        level[AT_GROUP] = level[LATEST] if np.isfinite(level[LATEST]) else 0  # one overflow must not last for ever
    return level[AT_GROUP]


@uncounted_kernel
def _last(group: Group, levels: Any) -> float:
    return pick(levels, LANES - 1) if group.stop == LANES else pick(levels, group.stop - 1)  # a fixed lane is quicker
