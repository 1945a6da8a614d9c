"""Spectrum interpolation: the last step for a recording, which needs the samples that follow.

The neuron lags behind hum that jumps, as where pieces of a recording were joined, and it digs a hole where it
follows hum closely. So within the band that the hum fills, what remains is scaled to the level beside that band.
"""

import numpy as np
from scipy import fft, ndimage

from adaline.signals.hum.harmonics import FilterBank, as_series
from adaline.signals.hum.height import BESIDE
from adaline.signals.hum.tracker import Course

_LEAST_BAND = 0.4  # Hz either side of a line, which its drift may cover
_IN_BAND = 2.0  # the band goes on from there while the spectrum stands this many times above the level
_RESOLUTION = 0.25  # Hz
_FLAT = (0.6, 0.9)  # the remainder's power is brought within these multiples of the level
# The spectrum of fewer seconds than this, summed over channels, has peaks by chance, so they are brought down further.
_SMOOTH_SECONDS, _LOWEST_AIM = 36.0, 0.5
_MOST_GAIN = 3.0  # in a hole; more would bring the hum back
_LOCAL_SECONDS, _QUIET = 0.5, 0.15  # moments below this share of the mean power are changed less
_LEAST_SECONDS = 2.0  # in less, the spectrum is too coarse
_FAINT, _LEAST_TIME = 0.002, 0.3  # hum is worth the work with this share of the power, overall or this often
_STEADY = 0.55  # the least median of the remainder's power, over its mean; steady noise gives 0.69
_DOMINANT = 200.0  # hum with this many times the power of all around it leaves a remainder that is mostly hum too
_TINY = np.float32(1e-30)


def flatten_remainder(course: Course, bank: FilterBank, hop_rate: float, sound: bool) -> None:
    """Correct the course's amplitudes in place. The first and last stay, as the neighbouring stretches share them."""
    learnt, measured = (each.reshape(len(each), -1)[1:-1] for each in (course.amplitudes, course.measured))
    if len(learnt) < _LEAST_SECONDS * hop_rate or not len(lines := _clear_lines(learnt, measured, sound)):
        return
    hum, measured = learnt.T[lines], measured.T[lines]
    # Halfway between the prediction and the update, the neuron leaves the spectrum beside a line at its level.
    hum[:, 1:] = (hum[:, 1:] + hum[:, :-1]) / 2
    given, units = as_series(measured)
    remainder = ((measured - hum) * (1 / units)).astype(np.complex64)
    aim = float(np.clip(np.sqrt(len(learnt) / hop_rate * course.measured.shape[1] / _SMOOTH_SECONDS), _LOWEST_AIM, 1))
    # Near half the sample rate, what is taken from a line is taken from its mirror image too.
    overlap = np.abs(bank.responses[lines % bank.harmonics, 1, :1])
    learnt.T[lines] = hum + units / (1 + overlap) * _excess(remainder, given, hop_rate, aim)


def _excess(remainder: np.ndarray, given: np.ndarray, rate: float, aim: float) -> np.ndarray:
    """What to take from the remainder, lines × time, to leave about `aim` times the level beside each line."""
    count = remainder.shape[1]
    size = fft.next_fast_len(count + round(rate / _RESOLUTION))
    distance, width = np.abs(fft.fftfreq(size, 1 / rate)), round(_RESOLUTION * size / rate) | 1
    spectrum = fft.fft(remainder, size)
    left = _local_power(spectrum, width, "wrap")
    # Hann's window, with a mean power of 1, keeps a strong line from leaking over the whole band.
    window = np.sin(np.arange(count, dtype=np.float32) * np.float32(np.pi / count)) ** 2 * np.float32(np.sqrt(8 / 3))
    before = _local_power(fft.fft(given * window, size), width, "wrap")
    near = (distance >= BESIDE[0]) & (distance <= BESIDE[1])
    # Triangular windows that overlap by half tilt a flat spectrum by (2 + cos) / 3.
    beside = left[:, near] * (3 / (2 + np.cos(2 * np.pi * distance[near] / rate))).astype(np.float32)
    level = np.sort(beside)[:, beside.shape[1] // 2, None]
    lowest, highest = (np.float32(aim * share) * level for share in _FLAT)
    gain = np.minimum(np.sqrt(np.minimum(np.maximum(left, lowest), highest) / left), _MOST_GAIN)
    band = ((np.maximum(before, left) > _IN_BAND * level) & (distance < BESIDE[0])) | (distance < _LEAST_BAND)
    for side in (band[:, : size // 2], band[:, : size // 2 : -1]):
        np.logical_and.accumulate(side, axis=1, out=side)
    spectrum *= (1 - gain) * band
    # It is taken where the remainder is loud, so that an artefact's share does not ring in the quiet around it.
    local = _local_power(remainder, round(_LOCAL_SECONDS * rate) | 1, "reflect")
    loudness = np.minimum(local / local.mean(axis=1, keepdims=True) / _QUIET, 1)
    return fft.ifft(spectrum, overwrite_x=True)[:, :count] * loudness


def _local_power(values: np.ndarray, width: int, ends: str) -> np.ndarray:
    return np.maximum(ndimage.uniform_filter1d(np.abs(values) ** 2, width, mode=ends), _TINY)


def _clear_lines(learnt: np.ndarray, measured: np.ndarray, sound: bool) -> np.ndarray:
    """Those with some hum.

    The spectrum of speech or music is rough by itself, and smoothing it can be heard. In sound, a line must
    therefore outweigh steady noise around it, and anything else by far.
    """
    learnt, measured = learnt[::7], measured[::7]
    hum, rest = np.abs(learnt) ** 2, np.abs(measured - learnt) ** 2
    hum_power, power = hum.mean(axis=0), rest.mean(axis=0)
    if sound:
        steady = np.median(rest, axis=0) > _STEADY * power
        return np.flatnonzero(hum_power > np.where(steady, 1, _DOMINANT) * power)
    # A loud artefact may hide hum from the first test, and hum that is brief fails the second.
    clear = (hum_power > _FAINT * power) | ((hum > _FAINT * rest).mean(axis=0) > _LEAST_TIME)
    return np.flatnonzero(clear)
