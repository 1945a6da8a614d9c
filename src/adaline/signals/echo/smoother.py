"""The echo in one stretch of a recording, from the subband Kalman filter run forward and then backward.

Every frame's echo is a forecast, by weights that have seen none of that frame's samples. Weights that had seen them
would explain part of the wanted signal as well, and remove it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from adaline._common.jit import kernel
from adaline._common.subnormals import flush_subnormals, restore_mode
from adaline.signals.echo.blend import blend
from adaline.signals.echo.compiled import power
from adaline.signals.echo.delays import MOST_DELAY_SECONDS, Segment, centred, excerpt, find_delay, find_segments
from adaline.signals.echo.lanes import LANES, read, store, table
from adaline.signals.echo.stft import OVERLAP, Stft, analyse, make_stft, synthesise
from adaline.signals.echo.subband_kalman import Kalman, learn, make_kalman, measure_levels, predict, restart, rotate

MOST_REFERENCES = 16
_WANTED_HOP, _HOP_SECONDS = 32, (0.008, 0.024)  # short hops learn fastest, but slow signals need enough bands
_LEAST_FRAMES = 100  # a short signal gets shorter frames, so that there are enough to learn from
_TAPS, _TREBLE_TAPS = 56, 40  # 450 and 320 ms
_LEAD = 2  # taps before the direct path
_MOST_WEIGHTS = 112  # in a band, over all channels
_BLOCK_TAPS, _MOST_BLOCK = 8, 48  # of the covariance, whose work grows with the square of a block's weights
_FIRST_DECAYS = (0.3, 0.6)  # of the first prior from tap to tap, before and after the direct path
_FIRST_TAIL = (0.02, 0.87)  # the share and the decay of its reverberation
_LEAST_SHAPE = 1e-3  # of the first prior, so that the learnt one rules no tap out
_NEGLIGIBLE_TAIL = 3e-5  # the last taps are dropped as far as they hold only this share of the echo
_LEAST_GAIN = 0.995  # a path, or any filter at all, must cut the forecast error to this share
_UNIQUE_PEAK = 50  # times the correlation's mean magnitude; a periodic signal's many peaks stay lower
_PERIOD_FRAMES = 128  # over which a path's error is summed before it is compared with doing nothing
_GUARD_SECONDS, _MOST_GUARD_HOPS = 0.4, 50  # no span of this length may come out louder
_MOST_RISE = 1.15  # in power; an echo that happens to oppose the wanted signal allows a little
_LEAST_DISTORTION = 0.03  # the share of the error that a curve for the loudspeaker must explain
_MOST_REFITS = 2
_SCOUTED_GROUPS = 6  # of bands, from the lowest up, in which that curve is fitted
# The terms of that curve, beside the signal itself: a Hammerstein model.
_DISTORTIONS: tuple[Callable[[np.ndarray], np.ndarray], ...] = (np.square, lambda x: x * np.abs(x), lambda x: x * x * x)


@dataclass(frozen=True)
class Echo:
    """What the reference explains, with the delay and the filter's length in samples."""

    samples: np.ndarray
    delay: int
    taps: int


@dataclass(frozen=True)
class _Path:
    """What is assumed of the way from the reference to the primary."""

    channels: list[np.ndarray]
    delays: list[int]  # for each channel
    segments: list[Segment]
    shape: np.ndarray  # each weight's share of the prior
    drift: float = 0.0  # in samples a frame
    distorted: bool = False  # whether the last pass found a distortion, which `channels` now have


class _Part(NamedTuple):
    """A segment, widened to where its neighbours start."""

    frames: slice
    teaching: np.ndarray  # for each of those frames
    history: np.ndarray  # a table of the reference's spectra
    distorted: np.ndarray  # a table of the lowest bands for each distortion


def find_echo(primary: np.ndarray, reference: np.ndarray, sample_rate: float) -> Echo | None:
    """The echo in `primary` of the columns of `reference`, or None if they explain nothing."""
    channels = [centred(column)[0] for column in reference.T if np.ptp(column)]
    if not channels or not np.ptp(primary):
        return None
    scaled, scale = centred(primary)
    hop = max(
        1, min(round(np.clip(_WANTED_HOP, *np.multiply(_HOP_SECONDS, sample_rate))), len(primary) // _LEAST_FRAMES)
    )
    stretch = _Stretch(scaled, hop, len(channels))
    most = min(round(MOST_DELAY_SECONDS * sample_rate), len(primary) * 3 // 4)
    delays, clarities = zip(*(find_delay(scaled, channel, -most, most) for channel in channels), strict=True)
    paths = [_Path(channels, list(delays), [Segment(0, len(primary), 0)], stretch.first_shape)]
    clearest = int(np.argmax(clarities))
    if len(segments := find_segments(scaled, channels[clearest], delays[clearest], sample_rate)) > 1:
        paths.append(replace(paths[0], segments=segments))
    # A periodic signal, such as a heartbeat, has a peak at every period.
    if max(map(abs, delays)) > hop and min(clarities) < _UNIQUE_PEAK:
        paths.append(replace(paths[0], delays=[0] * len(channels)))
    path = min(map(stretch.scout, paths), key=lambda scouted: scouted[0])[1]
    # The filter absorbs part of a distortion, so one fit finds only the rest.
    for _ in range(_MOST_REFITS):
        if path.distorted:
            path = stretch.scout(path)[1]
    if (samples := stretch.estimate(path)) is None:
        return None
    samples[_muted(scaled, max(hop, _WANTED_HOP))] = 0
    samples[_louder(scaled, scaled - samples, min(round(_GUARD_SECONDS * sample_rate), _MOST_GUARD_HOPS * hop) | 1)] = 0
    return Echo(
        samples * np.float64(scale), path.delays[0] + path.segments[-1].offset, len(path.shape) // len(channels) * hop
    )


def _muted(signal: np.ndarray, least: int) -> np.ndarray:
    """Which samples lie in a run of at least `least` equal ones."""
    lengths = np.diff(np.flatnonzero(np.r_[True, signal[1:] != signal[:-1], True]))
    return np.repeat(lengths >= least, lengths)


def _louder(before: np.ndarray, after: np.ndarray, width: int) -> np.ndarray:
    """Which samples lie in some window, `width` long, that cancelling would make louder."""
    both = np.stack([before, after], dtype=float)
    variance = ndimage.uniform_filter1d(both**2, width) - ndimage.uniform_filter1d(both, width) ** 2
    rises = variance[1] > _MOST_RISE * variance[0]
    return ndimage.maximum_filter1d(rises, width) if rises.any() else rises


class _Stretch:
    """The primary's spectra, and the passes over them. Frame t stops before sample (t + 1)·hop."""

    def __init__(self, primary: np.ndarray, hop: int, channels: int) -> None:
        self._primary, self._stft = primary, make_stft(hop)
        self._ends = np.arange(1, -(-len(primary) // hop) + OVERLAP) * hop
        moving = excerpt(np.diff(primary), 0, len(self._ends) * hop).reshape(-1, hop).any(axis=1)
        unmuted = np.convolve(moving, np.ones(OVERLAP))[: len(self._ends)] > 0
        self._whole = unmuted & (self._ends >= OVERLAP * hop) & (self._ends <= len(primary))
        self._spectra = self._analyse(primary, 0, len(self._ends))
        taps = min(_TAPS, _MOST_WEIGHTS // channels)
        self._block_taps = min(_BLOCK_TAPS, _MOST_BLOCK // channels)
        self._untouched = _distances(self._spectra, np.zeros_like(self._spectra)) * self._whole
        self._lead = min(_LEAD, taps // 4)
        lags = np.repeat(np.arange(taps) - self._lead, channels)
        shape = np.where(lags < 0, *_FIRST_DECAYS) ** np.abs(lags) + _FIRST_TAIL[0] * _FIRST_TAIL[1] ** np.abs(lags)
        self.first_shape = shape / shape.sum()

    def scout(self, path: _Path) -> tuple[float, _Path]:
        """Try a path in one pass. Return its error, and the path with the prior, drift and distortion it showed."""
        distortions = _DISTORTIONS if len(path.channels) == 1 else ()
        parts = self._parts(path, distortions)
        kalman, echoes, distorted_echoes = self._run(path, parts, 1)
        drift = float(kalman.scalars[0]["shift"]) / len(self._ends)
        path = replace(path, shape=self._learnt_shape(kalman, path.shape), drift=drift, distorted=False)
        if distortions:
            frames = []
            for part, echo, distorted in zip(parts, echoes, distorted_echoes, strict=True):
                linear = [
                    spectra[::OVERLAP, None, : distorted.shape[2]] for spectra in (self._spectra[part.frames], echo)
                ]
                frames.append(np.concatenate([*linear, distorted], axis=1)[part.teaching[::OVERLAP]])
            if (weights := _fit_distortion(np.concatenate(frames))).any():
                played = path.channels[0] + weights.astype(np.float32) @ [
                    term(path.channels[0]) for term in distortions
                ]
                path = replace(path, channels=[played], distorted=True)
        return self._error(parts, echoes), path

    def _learnt_shape(self, kalman: Kalman, prior: np.ndarray) -> np.ndarray:
        """The share of the echo that each weight came to hold, which is a better prior than any guess."""
        powers = np.square(kalman.weights, dtype=float).sum(axis=2)
        # Loud bands count more, so that bands with nothing to learn from do not blur the result.
        levels = np.sqrt(kalman.reference_level.reshape(-1, 1, LANES) / (powers.sum(axis=1, keepdims=True) + 1e-30))
        shares = (powers * levels).sum(axis=(0, 2)) + 1e-30 * prior
        shares /= shares.sum()
        needed = np.count_nonzero(np.cumsum(shares[::-1]) > _NEGLIGIBLE_TAIL)
        return (shares + _LEAST_SHAPE * prior)[: -(-needed // kalman.block) * kalman.block]

    def estimate(self, path: _Path) -> np.ndarray | None:
        """The echo's samples, or None if the path explains nothing."""
        parts = self._parts(path, ())
        echoes = self._run(path, parts, 1)[1]
        for part, forward, backward in zip(parts, echoes, self._run(path, parts, -1)[1], strict=True):
            blend(self._spectra[part.frames], self._whole[part.frames], forward, backward)
        if self._error(parts, echoes) >= _LEAST_GAIN:
            return None
        pieces = [self._synthesise(echo, part.frames.start) for echo, part in zip(echoes, parts, strict=True)]
        samples = pieces[0]
        for (earlier, later), piece in zip(pairwise(path.segments), pieces[1:], strict=True):
            gap = slice(earlier.stop, later.start)
            excess = (self._primary[gap] - samples[gap]) ** 2 - (self._primary[gap] - piece[gap]) ** 2
            jump = earlier.stop + np.argmin(np.r_[0, np.cumsum(excess, dtype=float)])
            samples[jump:] = piece[jump:]
        return samples

    def _error(self, parts: list[_Part], echoes: list[np.ndarray]) -> float:
        """The share of the primary's magnitude that is left, with the best of the parts that cover each frame."""
        untouched = self._untouched
        left = np.full(len(untouched), np.inf)
        for part, echo in zip(parts, echoes, strict=True):
            left[part.frames] = np.minimum(left[part.frames], _distances(self._spectra[part.frames], echo))
        # A period made worse is later left alone, so it must not count against the others.
        periods = np.add.reduceat([left * self._whole, untouched], np.arange(0, len(left), _PERIOD_FRAMES), axis=1)
        return float((periods.min(axis=0).sum() + 1e-30) / (untouched.sum() + 1e-30))

    def _parts(self, path: _Path, distortions: tuple[Callable[[np.ndarray], np.ndarray], ...]) -> list[_Part]:
        hop, parts, count = self._stft.hop, [], len(path.channels)
        starts = [0] + [segment.stop for segment in path.segments[:-1]]
        stops = [segment.start for segment in path.segments[1:]] + [len(self._primary)]
        taps, groups = len(path.shape) // count, self._stft.bands // LANES
        for segment, start, stop in zip(path.segments, starts, stops, strict=True):
            frames = slice(start // hop, -(-stop // hop) + OVERLAP - 1)
            ends = self._ends[frames]
            teaching = self._whole[frames] & (ends - OVERLAP * hop >= segment.start) & (ends <= segment.stop)
            length, scouted = len(ends) + taps, min(groups, _SCOUTED_GROUPS)
            history = table(groups, length * count)
            distorted = table(len(distortions) * scouted, length).reshape(-1, scouted, length, 2, LANES)
            for channel, (played, delay) in enumerate(zip(path.channels, path.delays, strict=True)):
                first = (frames.start - taps + self._lead) * hop - delay - segment.offset
                samples = excerpt(played, first - (OVERLAP - 1) * hop, (length + OVERLAP - 1) * hop)
                _fill_history(self._stft, samples, history, channel, count)
                for term, lowest_bands in zip(distortions, distorted, strict=True):
                    _fill_history(self._stft, term(samples), lowest_bands, 0, 1)
            parts.append(_Part(frames, teaching, history, distorted))
        return parts

    def _run(
        self, path: _Path, parts: list[_Part], direction: int
    ) -> tuple[Kalman, list[np.ndarray], list[np.ndarray]]:
        """One pass, from nothing. Return the filter, each part's echo, and its distortions in every fourth frame."""
        count = len(path.channels)
        taps = len(path.shape) // count
        kalman = make_kalman(self._stft.bands, count, taps, self._block_taps, 1, min(taps, _TREBLE_TAPS))
        kalman.shape[:] = path.shape
        echoes, distorted_echoes = [], []
        for i, part in enumerate(parts[::direction]):
            heard, (terms, groups) = self._spectra[part.frames], part.distorted.shape[:2]
            echoes.append(np.empty_like(heard))
            distorted_echoes.append(np.empty((len(heard[::OVERLAP]), terms, groups * LANES), np.complex64))
            given = kalman._replace(history=part.history), heard, part.teaching, part.distorted
            _pass(*given, direction, not i, self._lead, path.drift, echoes[-1], distorted_echoes[-1])
        return kalman, echoes[::direction], distorted_echoes[::direction]

    def _analyse(self, signal: np.ndarray, start: int, frames: int) -> np.ndarray:
        hop = self._stft.hop
        return _analyse_all(self._stft, excerpt(signal, start - (OVERLAP - 1) * hop, (frames + OVERLAP - 1) * hop))

    def _synthesise(self, spectra: np.ndarray, first_frame: int) -> np.ndarray:
        start = (first_frame - OVERLAP + 1) * self._stft.hop
        return excerpt(_synthesise_all(self._stft, spectra), -start, len(self._primary))


def _fit_distortion(frames: np.ndarray) -> np.ndarray:
    """The weight of each distortion, by least squares; zeros if they explain too little.

    `frames` holds, for each frame, the spectra of the primary, of the echo, and of each distortion's echo.
    """
    error = frames[:, 0] - frames[:, 1]
    # Loud errors count less, as they are mostly the wanted signal, or a filter that is still learning.
    size = ndimage.uniform_filter(np.abs(error), 3)
    weight = 1 / (size + size.sum() / max(size.size, 1) + np.float32(1e-30))
    rows = np.stack([(term * weight).view(np.float32).ravel() for term in frames.swapaxes(0, 1)[1:]], dtype=float)
    target = (error * weight).view(np.float32).ravel().astype(float)
    gram, moments = rows @ rows.T, rows @ target
    weights = np.linalg.lstsq(gram, moments, rcond=1e-6)[0]
    explained = weights @ moments - moments[0] ** 2 / (gram[0, 0] + 1e-30)
    return weights[1:] / (1 + weights[0]) * (explained > _LEAST_DISTORTION * (target @ target))


@kernel
def _distances(heard: np.ndarray, echo: np.ndarray) -> np.ndarray:
    """For each frame, the sum of the error's magnitudes."""
    sums = np.empty(len(heard))
    for frame in range(len(heard)):
        total = np.float32(0)
        for k in range(heard.shape[1]):
            total += np.sqrt(power(heard[frame, k] - echo[frame, k]))
        sums[frame] = total
    return sums


@kernel
def _analyse_all(stft: Stft, signal: np.ndarray) -> np.ndarray:
    spectra = np.empty((len(signal) // stft.hop - OVERLAP + 1, stft.bands), np.complex64)
    for frame in range(len(spectra)):
        analyse(stft, signal, (frame + OVERLAP) * stft.hop, spectra[frame])
    return spectra


@kernel
def _fill_history(stft: Stft, signal: np.ndarray, history: np.ndarray, channel: int, channels: int) -> None:
    spectrum = np.empty(stft.bands, np.complex64)
    for frame in range(history.shape[1] // channels):
        analyse(stft, signal, (frame + OVERLAP) * stft.hop, spectrum)
        for group in range(len(history)):
            store(history, group, frame * channels + channel, read(spectrum, group))


@kernel
def _synthesise_all(stft: Stft, spectra: np.ndarray) -> np.ndarray:
    signal = np.zeros((len(spectra) + OVERLAP - 1) * stft.hop, np.float32)
    for frame in range(len(spectra)):
        synthesise(stft, spectra[frame], signal, (frame + OVERLAP) * stft.hop)
    return signal


@kernel
def _pass(
    kalman: Kalman,
    heard: np.ndarray,
    teaching: np.ndarray,
    distorted: np.ndarray,
    direction: int,
    fresh: bool,
    lead: int,
    drift: float,
    echo: np.ndarray,
    distorted_echoes: np.ndarray,
) -> None:
    """Learn from the `teaching` frames in one direction, and forecast every frame's echo and its distortions."""
    state, count, taps = kalman.scalars[0], len(heard), len(kalman.rows) // kalman.channels
    first, mode = 0 if direction > 0 else count - 1, flush_subnormals()
    if fresh:
        restart(kalman, lead)
        state.drift, state.shift = direction * drift, -direction * drift * count / 2
        for step in range(count - 1, -1, -1):
            if teaching[first + direction * step]:
                measure_levels(kalman, first + direction * step + taps, heard[first + direction * step])
    # After `learn` the weights hold the frames before this one, and the last of those ends where `ahead` begins.
    for step in range(1 - OVERLAP, count):
        frame = first + direction * step
        if step >= 0 and teaching[frame]:
            measure_levels(kalman, frame + taps, heard[frame])
            learn(kalman, frame + taps, heard[frame])
        elif step >= 0:
            state.shift += state.drift
        if step + OVERLAP - 1 < count:
            ahead, shift = frame + direction * (OVERLAP - 1), state.shift
            state.shift += (OVERLAP - 2) * state.drift
            rotate(kalman)
            predict(kalman, kalman.weights, kalman.history, ahead + taps, echo[ahead])
            for i in range(len(distorted) if ahead % OVERLAP == 0 else 0):
                predict(kalman, kalman.weights, distorted[i], ahead + taps, distorted_echoes[ahead // OVERLAP, i])
            state.shift = shift
            rotate(kalman)
    restore_mode(mode)
