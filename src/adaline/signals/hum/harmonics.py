"""From samples to the complex amplitude of each mains harmonic, and back: demodulation and synthesis.

Time is cut into hops, and amplitudes belong to the boundaries between them. They are measured through a triangular
window of two hops, and interpolated linearly. The window has double zeros at multiples of the hop rate, which is where
other harmonics lie and where the signal would alias onto the line.

Amplitudes are complex arrays of boundaries × channels × harmonics. Near its boundary, harmonic k with amplitude w is
the wave ``Re(w·exp(i·k·ω·n))``, with n counted from that boundary. Every hop therefore uses the same waves, and both
directions are matrix products.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import numpy as np

SHORT_HOP = 0.04  # seconds; short enough to find the pauses in speech, and to keep up with hum live
LONG_HOP = 0.12  # the longest whose amplitudes still show the spectrum 4 Hz either side of a line

_LEAST_PERIODS = 2  # in a hop, so that neighbouring harmonics lie far outside the window's main lobe
_MANY_CHANNELS = 8  # from here on, each hop is a matrix worth multiplying; below, each channel's hops are
_SMALL_HOP = 256  # samples; a single hop this short takes less time to multiply than to lay out
_CACHED_VALUES, _LEAST_HOPS = 2**16, 16  # samples in one product, so that the next step finds them in the cache


def hop_length(sample_rate: float, mains: float, seconds: float) -> int:
    """The samples in a whole number of mains periods."""
    return round(max(_LEAST_PERIODS, round(seconds * mains)) * sample_rate / mains)


def as_series(amplitudes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lines × time in single precision, and the units that bring each line within its range."""
    parts = np.ascontiguousarray(amplitudes).view(float)
    units = np.abs(parts).max(axis=1, keepdims=True) + 1e-290
    return np.multiply(parts, 1 / units, out=np.empty(parts.shape, np.float32)).view(np.complex64), units


def _order(channels: int) -> Literal["C", "F"]:
    """How samples × channels are laid out for the products."""
    return "F" if channels < _MANY_CHANNELS else "C"


class FilterBank:
    """Demodulates and synthesises the harmonics of one fixed frequency."""

    def __init__(self, sample_rate: float, frequency: float, harmonics: int, hop: int) -> None:
        self.frequency, self.harmonics, self.hop = frequency, harmonics, hop
        self._angles = 2 * np.pi / sample_rate * np.arange(-hop, hop)  # of a wave of 1 Hz
        fundamental = np.exp(1j * frequency * self._angles)
        self._waves = np.cumprod(np.broadcast_to(fundamental[:, None], (2 * hop, harmonics)), axis=1)
        windowed = self._waves.conj() * (1 - np.abs(np.arange(-hop, hop)) / hop)[:, None]
        self._synthesis = np.concatenate([windowed[hop:].view(float), windowed[:hop].view(float)], axis=1)
        self._analysis = windowed * (
            2 / hop / (1 - self._waves[hop - 1])
        )  # undoes the window's sum and the differencing

    @cached_property
    def responses(self) -> np.ndarray:
        """What hum that is δ Hz off the frequency gives, as quadratics in δ: harmonics × 2 × coefficients.

        The first is its gain through demodulation and synthesis. The second is the gain of its mirror image, which
        overlaps a line near half the sample rate.
        """
        terms = np.array([np.ones(2 * self.hop), 1j * self._angles, -(self._angles**2) / 2]) / 2
        differenced = self._analysis - np.r_[self._analysis[1:], np.zeros((1, self.harmonics))]
        own, mirror = terms @ (differenced * self._waves), terms.conj() @ (differenced * self._waves.conj())
        own[2] *= 2  # interpolation loses as much as the window does
        orders = np.arange(1, self.harmonics + 1)
        return np.stack([own.T, mirror.T], axis=1) * orders[:, None, None] ** np.arange(3)

    def demodulate(self, samples: np.ndarray) -> np.ndarray:
        """The amplitudes between the whole hops in samples × channels.

        Samples are differenced first, which keeps offsets and slow waves out.
        """
        hop, channels, weights = self.hop, samples.shape[1], self._analysis.view(float)
        # One boundary, as a live stream mostly brings, is one product.
        if len(samples) == 2 * hop and (hop <= _SMALL_HOP or channels < _MANY_CHANNELS):
            return np.dot(np.subtract(samples[1:], samples[:-1], dtype=float).T, weights[1:]).view(complex)[None]
        order = _order(channels)
        amplitudes = np.empty((max(len(samples) // hop - 1, 0), channels, 2 * self.harmonics))
        for start, stop in self._runs(len(amplitudes), channels):
            part = samples[start * hop : (stop + 1) * hop]
            changes = np.empty(part.shape, order=order)
            changes[0] = 0  # the window is 0 there
            np.subtract(part[1:], part[:-1], out=changes[1:], dtype=float, order=order)
            if order == "F":
                hops = changes.T.reshape(channels, -1, hop)
                amplitudes[start:stop] = (hops[:, :-1] @ weights[:hop] + hops[:, 1:] @ weights[hop:]).swapaxes(0, 1)
            else:
                hops = changes.reshape(-1, hop, channels).swapaxes(1, 2)
                np.add(hops[:-1] @ weights[:hop], hops[1:] @ weights[hop:], out=amplitudes[start:stop])
        return amplitudes.view(complex)

    def synthesise(self, amplitudes: np.ndarray) -> np.ndarray:
        """The samples × channels from the first boundary to the last."""
        if len(amplitudes) == 2:  # BLAS is up to three times as quick with the second factor in C order
            return np.dot(self._synthesis, amplitudes.view(float).transpose(0, 2, 1).reshape(-1, amplitudes.shape[1]))
        ends, channels = np.concatenate([amplitudes[:-1], amplitudes[1:]], axis=2).view(float), amplitudes.shape[1]
        if _order(channels) == "F":
            return (ends.swapaxes(0, 1) @ self._synthesis.T).reshape(channels, -1).T
        return (self._synthesis @ ends.swapaxes(1, 2)).reshape(-1, channels)

    def subtract(self, samples: np.ndarray, amplitudes: np.ndarray, cleaned: np.ndarray) -> None:
        """Write samples × channels, less the hum, to `cleaned`. They begin at the first boundary."""
        order = _order(samples.shape[1])
        for start, stop in self._runs(len(amplitudes) - 1, samples.shape[1]):
            span, hum = slice(start * self.hop, stop * self.hop), self.synthesise(amplitudes[start : stop + 1])
            np.subtract(samples[span], hum[: len(samples[span])], out=cleaned[span], order=order)

    def _runs(self, hops: int, channels: int) -> Iterator[tuple[int, int]]:
        step = max(_CACHED_VALUES // (self.hop * channels), _LEAST_HOPS)
        return ((start, min(start + step, hops)) for start in range(0, hops, step))
