"""How far each line of hum stands above the spectrum beside it."""

from functools import lru_cache

import numpy as np
from scipy import fft

from adaline.signals.streams import by_channel

BESIDE = (2.0, 4.0)  # Hz from a line, where the level is measured

_SEGMENT_SECONDS = 8
_MOST_SEGMENT = 2**21  # samples
_LINE_WIDTH = 0.26  # Hz either side: two bins


class LineMeter:
    """Welch's spectrum of a signal before and after cleaning, summed over its channels, in constant memory."""

    def __init__(self, sample_rate: float) -> None:
        self._sample_rate, self._segment = sample_rate, min(round(_SEGMENT_SECONDS * sample_rate), _MOST_SEGMENT)
        self._waiting: np.ndarray | None = None  # before and after × channels × samples
        self._power: np.ndarray | None = None

    def __call__(self, before: np.ndarray, after: np.ndarray) -> None:
        waiting = by_channel(before, after)
        if self._waiting is not None:
            waiting = np.concatenate([self._waiting, waiting], axis=2)
        while waiting.shape[2] >= self._segment:
            power = _periodogram(waiting[..., : self._segment])
            self._power = power if self._power is None else self._power + power
            waiting = waiting[..., self._segment - self._segment // 2 :]
        self._waiting = waiting

    def lines(self, fundamental: float, harmonics: int) -> list[tuple[float, float, float]]:
        """Each harmonic's frequency, and its peak before and after, in dB over the input's median beside it."""
        assert self._waiting is not None
        length = self._waiting.shape[2] if self._power is None else self._segment
        power = _periodogram(self._waiting) if self._power is None else self._power
        frequencies, lines = np.fft.rfftfreq(length, 1 / self._sample_rate), []
        for line in fundamental * np.arange(1, harmonics + 1):
            distance = np.abs(frequencies - line)
            beside = power[0, (distance >= BESIDE[0]) & (distance <= BESIDE[1])]
            if len(beside) and (level := np.median(beside)) > 0:
                peaks = power[:, distance <= max(_LINE_WIDTH, distance.min())].max(axis=1)
                before, after = (10 * np.log10(peaks / level + 1e-30)).tolist()
                lines.append((float(line), before, after))
        return lines


@lru_cache(maxsize=1)
def _window(length: int) -> np.ndarray:
    return np.hanning(length + 1)[:-1].astype(np.float32)


def _periodogram(both: np.ndarray) -> np.ndarray:
    """In single precision, which shows lines up to 130 dB high."""
    length, unit = both.shape[2], max(both.max(), -both.min()) or 1.0
    windowed = np.empty(both.shape, np.float32)
    np.divide(both - both.mean(axis=2, keepdims=True), unit, out=windowed)
    windowed *= _window(length)
    power = (np.abs(fft.rfft(windowed, overwrite_x=True)) ** 2).sum(axis=1) * np.float64(unit) ** 2
    power[:, 1 : (length + 1) // 2] *= 2  # the negative frequencies
    return power
