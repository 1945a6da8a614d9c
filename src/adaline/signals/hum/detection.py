"""Whether a stretch of signal has hum, and at which frequency."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from adaline.signals.hum.harmonics import FilterBank, as_series
from adaline.signals.hum.kernel import MOST_DRIFT

ENOUGH_EVIDENCE = 12.0  # nats; noise reaches about half of this
USUAL_DRIFT = 0.2  # Hz; the evidence for a line further off counts less, as it may be a musical note
GRID_DRIFT = 0.55  # Hz; a public grid keeps within half a hertz, and the rest is for the recorder's clock
SEARCHED_HARMONICS = 12  # higher ones drift out of their bands

_LEAST_HOPS = 8
_SEGMENT_SECONDS = 8.0  # the mains holds its frequency for about this long
_COMB_SECONDS = 0.9  # in less, a line is so wide that it would count as its own neighbour
_QUIET_SHARE = 0.3  # of the hops; louder ones weigh less, so that hum is found in the pauses of speech
_TELLING_HARMONICS = 3  # one line above these is a tone, and takes a second one to count as hum
_TONE_EVIDENCE = 0.7 * ENOUGH_EVIDENCE  # the most that one higher harmonic gives
_CHANCE = 2.0  # nats that are taken off each harmonic's evidence, so that noise in many does not add up
MOST_CHANNELS, _OPENING_HOPS = 8, 100  # of more channels, only those with the steadiest lines at first are searched
_OFFSETS = np.linspace(-MOST_DRIFT, MOST_DRIFT, 201)
_DOUBT = np.maximum(1, np.abs(_OFFSETS) / USUAL_DRIFT)


class Sighting(NamedTuple):
    evidence: float  # a log-likelihood ratio against noise
    frequency: float
    mains: float
    stray: float = 0.0  # the evidence for a stronger tone that is too far off to be hum


def look_for_hum(samples: np.ndarray, sample_rate: float, bank: FilterBank, reach: float) -> Sighting:
    """The likeliest frequency within `reach` Hz of the bank's, by summing the evidence of its harmonics."""
    mains = bank.frequency
    if len(samples) < _LEAST_HOPS * bank.hop:
        return Sighting(0.0, mains, mains)
    total = hum_evidence(samples, sample_rate, bank)[0]
    stray = 0.0
    if abs(_OFFSETS[total.argmax()]) > reach:  # a tone, whose flanks and leakage may lie within reach
        stray, total = float(total.max()), total * (np.abs(_OFFSETS) <= USUAL_DRIFT)
    return Sighting(float(total.max()), mains + float(_OFFSETS[total.argmax()]), mains, stray)


def hum_evidence(samples: np.ndarray, sample_rate: float, bank: FilterBank, parts: int = 1) -> np.ndarray:
    """For each of so many equal parts of samples × channels, the evidence for hum at each offset from the bank."""
    if samples.shape[1] > MOST_CHANNELS:
        opening = _baseband(samples[: _OPENING_HOPS * bank.hop], sample_rate, bank, _TELLING_HARMONICS)
        samples = samples.take(_steadiest(opening, samples.shape[1]), axis=1)
    baseband = _baseband(samples, sample_rate, bank, bank.harmonics, parts)
    frequencies, evidence = _line_evidence(baseband, sample_rate / bank.hop, bank.harmonics, parts)
    total = np.zeros((parts, len(_OFFSETS)))
    for harmonic, part in np.argwhere(evidence.any(axis=2)).tolist():
        order = harmonic + 1
        curve = np.interp(order * _OFFSETS, frequencies, evidence[harmonic, part], 0, 0)
        if order > _TELLING_HARMONICS:
            curve = _TONE_EVIDENCE * np.tanh(curve / _TONE_EVIDENCE)
        total[part] += curve / _DOUBT ** min(order, 2)
    return total


def _steadiest(amplitudes: np.ndarray, channels: int) -> np.ndarray:
    """The channels in which some line is most like itself a few hops later."""
    likeness = np.abs(np.vecdot(amplitudes[:, :-3], amplitudes[:, 3:])) / (
        np.vecdot(amplitudes, amplitudes).real + 1e-30
    )
    return np.argsort(likeness.reshape(-1, channels).max(axis=0))[-MOST_CHANNELS:]


def _baseband(samples: np.ndarray, sample_rate: float, bank: FilterBank, harmonics: int, parts: int = 1) -> np.ndarray:
    """Complex amplitudes, a row of hops for each line and part, with hops louder than the quiet ones weighted down."""
    measured = bank.demodulate(samples)[..., :harmonics].T
    hops = measured.shape[2] // parts
    measured = measured[..., : parts * hops].reshape(len(measured), -1, hops)
    amplitudes, _ = as_series(measured.reshape(-1, hops))
    if turn := bank.frequency * bank.hop / sample_rate % 1:  # a hop is not quite a whole number of periods
        amplitudes.reshape(measured.shape)[:] *= _unwinding(turn, len(measured), hops)
    power = amplitudes.real**2 + amplitudes.imag**2
    rank = int(_QUIET_SHARE * power.shape[1])
    limit = 6 * np.partition(power, rank, axis=1)[:, rank, None] + np.float32(1e-12)
    return amplitudes * (np.sqrt(limit) / np.maximum(power, limit))


@lru_cache(maxsize=8)
def _unwinding(turn: float, harmonics: int, count: int) -> np.ndarray:
    """What stops harmonics whose fundamental makes a `turn` in each hop."""
    fundamental = np.exp(-2j * np.pi * turn * np.arange(count))
    return np.cumprod(np.broadcast_to(fundamental, (harmonics, 1, count)), axis=0).astype(np.complex64)


def _line_evidence(
    amplitudes: np.ndarray, hop_rate: float, harmonics: int, parts: int
) -> tuple[np.ndarray, np.ndarray]:
    """Offsets in Hz from each harmonic, and the evidence for a line at each: harmonics × parts × offsets."""
    count = amplitudes.shape[1]
    length = min(count, round(_SEGMENT_SECONDS * hop_rate))
    pieces, size = math.ceil(count / length), fft.next_fast_len(max(2 * length, 128))
    padded, edge = np.zeros((len(amplitudes), pieces, size), np.complex64), size // 4
    for piece in range(pieces):
        start = piece * (count - length) // max(pieces - 1, 1)
        padded[:, piece, :length] = amplitudes[:, start : start + length]
    spectra = fft.fft(padded, overwrite_x=True)
    power = np.abs(np.concatenate([spectra[..., -edge:], spectra[..., : edge + 1]], axis=2)) ** 2
    frequencies = np.arange(-edge, edge + 1) * (hop_rate / size)
    # The share of each segment's power that a line explains gives the likelihood ratio. The neighbours of
    # a line count as noise, so the comb of a steady heartbeat is no evidence.
    bins = length / 2
    coherence = power / (power.sum(axis=-1, keepdims=True) * ((bins + 1) / len(frequencies)) + 1e-30)
    heights = -np.log1p(-np.minimum(coherence, 0.999))
    heights = np.sqrt(heights).sum(axis=1) ** 2 * (bins / pieces**2 * (4 / np.pi if pieces > 1 else 1))
    heights = heights.reshape(harmonics, -1, parts, len(frequencies))
    segments = count / length

    channels, rank = heights.shape[1], int(0.9 * len(frequencies))
    heights = np.array([heights.sum(axis=1) / channels, heights.max(axis=1)])  # hum is in all channels, or in one
    if length >= _COMB_SECONDS * hop_rate:
        # In noise, that quantile lies 1.3 standard deviations above the mean.
        heights /= np.maximum(np.partition(heights, rank)[..., rank, None] / (1 + 1.3 / math.sqrt(segments)), 1)
    heights = np.maximum(heights, 1)
    in_all, in_one = segments * (heights - 1 - np.log(heights))
    best = np.maximum(in_all, in_one - math.log(channels))
    return frequencies, np.maximum(best - _CHANCE, 0)
