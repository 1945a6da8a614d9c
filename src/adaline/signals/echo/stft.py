"""The short-time Fourier transform (STFT) and its inverse by weighted overlap-add, for compiled loops.

Of n bands, band k is centred on (k + ½)·π/n radians a sample, so none is purely real. Signals are rings: sample i
of a signal is element i modulo its length.
"""

from typing import NamedTuple

import numpy as np

from adaline._common.alignment import aligned
from adaline.signals.echo.compiled import realtime
from adaline.signals.echo.lanes import LANES
from adaline.signals.filters.fft import transform, twiddles

# Each sample lies in this many frames. A Hann window's main lobe then fits in a band's sample rate, so a band hardly
# aliases, and can be filtered without its neighbours.
OVERLAP = 4


class Stft(NamedTuple):
    """A transform's constants and scratch space. It serves one thread."""

    hop: int
    bands: int
    window: np.ndarray
    synthesis_window: np.ndarray
    twiddles: np.ndarray
    place: np.ndarray  # where the FFT leaves each band
    sign: np.ndarray  # −1 where it leaves the band's complex conjugate
    frame: np.ndarray
    scrambled: np.ndarray


def make_stft(hop: int) -> Stft:
    """A transform with Hann windows of `OVERLAP` hops, padded with zeros to a power of two."""
    length = OVERLAP * hop
    bands = max(LANES, 1 << (length // 2 - 1).bit_length())
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    synthesis_window = window * hop / (window @ window) / bands
    table = twiddles(bands, np.dtype(np.float32))
    frame, scrambled = aligned(np.zeros, (2, 2 * bands), np.float32)
    # The transform of a delay of one sample spells out the frequency at each place.
    frame[1] = 1
    transform(frame, scrambled, table, False)
    angles = np.arctan2(scrambled[bands:], scrambled[:bands])
    place = np.argsort(np.abs(angles)).astype(np.uint32)
    windows = window.astype(np.float32), synthesis_window.astype(np.float32)
    return Stft(hop, bands, *windows, table, place, -np.sign(angles[place]), frame, scrambled)


@realtime
def analyse(stft: Stft, signal: np.ndarray, end: int, spectrum: np.ndarray) -> None:
    """Fill `spectrum` from the frame of `signal` that stops before sample `end`."""
    start = (end - len(stft.window)) % len(signal)
    unwrapped = min(len(stft.window), len(signal) - start)
    _multiply(stft.window[:unwrapped], signal[start:], stft.frame)
    _multiply(stft.window[unwrapped:], signal, stft.frame[unwrapped:])
    stft.frame[len(stft.window) :] = 0
    transform(stft.frame, stft.scrambled, stft.twiddles, False)
    real, imaginary = stft.scrambled, stft.scrambled[stft.bands :]
    for k in range(stft.bands):
        spectrum[k] = complex(real[stft.place[k]], imaginary[stft.place[k]] * stft.sign[k])


@realtime
def invert(stft: Stft, spectrum: np.ndarray) -> None:
    """Leave in `stft.frame` the samples that have this spectrum, times the number of bands."""
    real, imaginary = stft.scrambled, stft.scrambled[stft.bands :]
    for k in range(stft.bands):
        real[stft.place[k]], imaginary[stft.place[k]] = spectrum[k].real, spectrum[k].imag * stft.sign[k]
    transform(stft.scrambled, stft.frame, stft.twiddles, True)


@realtime
def synthesise(stft: Stft, spectrum: np.ndarray, signal: np.ndarray, end: int) -> None:
    """Add to `signal` the frame that has this spectrum and stops before sample `end`."""
    invert(stft, spectrum)
    frame, window = stft.frame, stft.synthesis_window
    start = (end - len(window)) % len(signal)
    unwrapped = min(len(window), len(signal) - start)
    _multiply_add(window[:unwrapped], frame, signal[start:])
    _multiply_add(window[unwrapped:], frame[unwrapped:], signal)


@realtime
def _multiply(window: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(window)):
        out[i] = window[i] * samples[i]


@realtime
def _multiply_add(window: np.ndarray, samples: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(window)):
        out[i] += window[i] * samples[i]
