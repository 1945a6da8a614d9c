"""Streams of sample blocks: regrouping them, and measuring what cleaning did to them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np


class BlockReader:
    """Takes samples from blocks of samples × channels, whatever their sizes."""

    def __init__(self, blocks: Iterable[np.ndarray]) -> None:
        self.rest: Iterator[np.ndarray] = iter(blocks)
        self.taken = 0
        self._held: list[np.ndarray] = []

    def at_least(self, count: int) -> np.ndarray | None:
        """Whole blocks, until they hold `count` samples or the stream ends. None if nothing is left."""
        blocks, self._held = self._held, []
        length = sum(map(len, blocks))
        while length < count and (block := next(self.rest, None)) is not None:
            blocks.append(block)
            length += len(block)
        if not length:
            return None
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def peek(self, count: int) -> np.ndarray | None:
        """The next `count` samples, or all that are left, without passing them."""
        if (samples := self.at_least(count)) is None:
            return None
        self._held = [samples]
        return samples[:count]

    def take(self, count: int) -> np.ndarray | None:
        if (samples := self.peek(count)) is not None:
            self._held = [self._held[0][count:]]
            self.taken += len(samples)
        return samples


@dataclass
class Outcome:
    """What a cleaning job did. Delay and taps are in samples, from the last stretch that had an echo."""

    sample_rate: float
    samples: int = 0
    reduction_db: float = 0.0
    delay: int | None = None
    taps: int | None = None
    notes: list[str] = field(default_factory=list)
    mains: float | None = None  # the nominal frequency of the hum that was removed
    lines: list[tuple[float, float, float]] = field(default_factory=list)  # Hz, and dB high before and after


def by_channel(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Before and after × channels × samples, laid out in that order so that sums over time are quick."""
    return np.stack([before.T, after.T], out=np.empty((2, *before.shape[::-1])))


def drain(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]],
    outcome: Outcome,
    *watchers: Callable[[np.ndarray, np.ndarray], None] | None,
) -> None:
    """Show each (before, after) block to the watchers, and measure the fall in power, offsets aside."""
    sums = squares = np.zeros((2, 1))
    for before, after in pairs:
        for watch in filter(None, watchers):
            watch(before, after)
        both = by_channel(before, after)
        if not outcome.samples:
            origin = both[0].mean(axis=1, keepdims=True)
        both -= origin
        sums, squares = sums + both.sum(axis=2), squares + np.vecdot(both, both)
        outcome.samples += len(before)
    power_before, power_after = (squares - sums**2 / max(outcome.samples, 1)).sum(axis=1)
    if power_before > 0:
        outcome.reduction_db = float(10 * np.log10(power_before / max(power_after, 1e-30 * power_before)))
