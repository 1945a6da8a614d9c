"""`EchoCanceller`: the live canceller's checks, its queue of played samples, and its threads."""

from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.jit import kernel
from adaline._common.options import option
from adaline._common.subnormals import flush_subnormals, restore_mode
from adaline._common.validation import check_choice, check_number
from adaline.errors import InputError
from adaline.signals.echo.compiled import box
from adaline.signals.echo.follower import TAPS, make_follower
from adaline.signals.echo.pipeline import clean, make_pipeline
from adaline.signals.echo.resampler import Resampler
from adaline.signals.echo.stft import OVERLAP
from adaline.signals.samples import as_samples, check_finite

_LEAST_RATE, _MOST_RATE, _MOST_REFERENCE_RATE = 8_000, 48_000, 192_000
_MOST_LATENCY_MS = 32
_MOST_CHANNELS = 2
_QUEUE_SECONDS = 60
_PAST_SECONDS = 2  # of the reference, kept for the longest delay and the filter behind it
_ROUNDING = 4  # the samples by which a caller's blocks at two rates may be out of step
_LARGEST_SAMPLE = 1e10  # 32-bit integers fit, and a band's power stays within float32
INT16_SCALE = 32768
_FLOAT32 = np.dtype(np.float32)
_SCALES = {np.dtype(np.int16): 1 / INT16_SCALE, _FLOAT32: 1.0, np.dtype(float): 1.0}  # of the types that are kept
_NO_SAMPLES = np.zeros(0, np.float32)
_BACKLOG_SECONDS = 2  # a queue that never empties for so long, with no echo found, is out of step with the room
_LEAST_REFILLS = 4  # in that time, for playback to count as a steady stream


class EchoCanceller:
    """Removes a loudspeaker's echo from a live microphone, and keeps the person who talks over it.

    It finds and follows a delay of up to 500 ms, dropped buffers, clock drift and a changing room, at any signal
    level. Any chunking gives the same output. The constructor compiles everything, so `process` and `play` can run
    in audio callbacks, also on two threads.

    Parameters
    ----------
    sample_rate : float
        The microphone's, from 8,000 to 48,000 Hz.
    suppress : bool, default True
        Also turn down what the filter leaves of the echo, and the background noise while there is an echo.
    reference_rate : float, optional
        The loudspeaker's sample rate, from 8,000 to 192,000 Hz, if it differs.

    Attributes
    ----------
    latency : int
        The samples by which the output is late; at most 32 ms.
    filter_length : int
        The samples of echo that the filter spans; about 320 ms.

    Examples
    --------
    >>> import numpy as np
    >>> from adaline import EchoCanceller
    >>> loudspeaker = np.random.default_rng(0).normal(0, 0.1, 32_000)
    >>> microphone = 0.5 * np.r_[np.zeros(1600), loudspeaker[:-1600]]
    >>> canceller = EchoCanceller(16_000)
    >>> for start in range(0, 32_000, 160):
    ...     cleaned = canceller.process(microphone[start : start + 160], loudspeaker[start : start + 160])
    >>> canceller.delay, bool(cleaned.std() < 1e-4)
    (1600, True)
    """

    def __init__(self, sample_rate: float, suppress: bool = True, reference_rate: float | None = None) -> None:
        self.sample_rate = _check_rate("The sample rate", sample_rate, _MOST_RATE)
        self.reference_rate = self.sample_rate
        if reference_rate is not None:
            self.reference_rate = _check_rate("The reference's sample rate", reference_rate, _MOST_REFERENCE_RATE)
        check_choice(option("suppress"), suppress, (True, False))
        self._suppress, self._lock = bool(suppress), Lock()
        self._second = int(self.sample_rate)
        self._ring = np.empty((_MOST_CHANNELS, (_QUEUE_SECONDS + _PAST_SECONDS) * self._second), np.float32)
        self.reset()
        # A first call compiles the kernels, or loads them.
        self.process([0.0], [0.0])
        self.reset()

    def reset(self) -> None:
        """Forget the room and the queued samples, as for a new call."""
        with self._lock:
            self._resampler, look_ahead = None, 0
            if self.reference_rate != self.sample_rate:
                self._resampler = Resampler(self.reference_rate, self.sample_rate, _MOST_CHANNELS)
                look_ahead = self._resampler.look_ahead + 2 * _ROUNDING
            hop = (self._second * _MOST_LATENCY_MS // 1000 - look_ahead) // OVERLAP
            self.latency: int = OVERLAP * hop - 1 + look_ahead
            self.filter_length: int = TAPS * hop
            self._ring.fill(0)
            self._pipeline = make_pipeline(hop, self._suppress, look_ahead, self._ring)
            self._boxed = box(self._pipeline)
            # Counts of the reference, in samples at the microphone's rate.
            self._written = self._consumed = 0
            self._backlog, self._watched, self._refills, self._refilled = len(self._ring[0]), 0, 0, False

    @property
    def delay(self) -> int | None:
        """The echo's delay in the microphone's samples, or None while none is known."""
        state = self._pipeline.follower.scalars[0]
        return int(state["delay"]) if state["located"] else None

    def play(self, loudspeaker: ArrayLike) -> None:
        """Queue what is being sent to the loudspeaker.

        `process` takes as much sound from the queue as its block is long, and treats an empty queue as silence.
        So pass either each block as it is played, or a whole utterance as it starts. The queue holds the newest 60 s.

        Parameters
        ----------
        loudspeaker : array of shape (samples,) or (samples, channels)
            Floats or int16, with one or two channels.
        """
        samples = _played(loudspeaker)
        with self._lock:
            self._refilled = True
            for start in range(0, len(samples), int(self.reference_rate)):
                self._enqueue(samples[start : start + int(self.reference_rate)])

    def stop_playing(self) -> None:
        """Empty the queue. Call this when playback is cut short, as when the user interrupts."""
        with self._lock:
            self._written = min(self._written, self._consumed)

    def process(self, microphone: ArrayLike, loudspeaker: ArrayLike | None = None) -> np.ndarray:
        """Clean the microphone's next samples.

        Parameters
        ----------
        microphone : array of shape (samples,) or (samples, 1)
            Floats or int16, of any length.
        loudspeaker : array of shape (samples,) or (samples, channels), optional
            What was sent to the loudspeaker in the same span of time. Without it, the queue of `play` is used.

        Returns
        -------
        array
            Shaped like `microphone`, and late by `latency` samples. Int16 and float32 keep their type; anything else
            becomes float64.

        Raises
        ------
        InputError
            For a NaN, an infinity or a wrong shape. The canceller is then untouched.
        """
        if (cleaned := self._process_plain_block(microphone, loudspeaker)) is not None:
            return cleaned
        columns, given = _as_float32(microphone, "microphone", 1)
        samples, scale, played = columns.ravel(), _SCALES.get(given.dtype, 1.0), None
        if loudspeaker is not None:
            played = _played(loudspeaker)
            self._check_spans(len(samples), len(played))
        # In pieces, so that the queue cannot overflow and `play` never waits long.
        ratio = self.reference_rate / self.sample_rate
        for start in range(0, max(len(samples), 1), self._second):
            stop = start + self._second
            span = slice(round(start * ratio), round(stop * ratio) if stop < len(samples) else None)
            self._clean(samples[start:stop], scale, None if played is None else played[span])
        return samples.astype(given.dtype if given.dtype in _SCALES else float, copy=False).reshape(given.shape)

    def _process_plain_block(self, heard: ArrayLike, played: ArrayLike | None) -> np.ndarray | None:
        """The usual call, in one step: with 10 ms blocks, each step in Python costs 5% of the time. Else None."""
        if type(heard) is not np.ndarray or type(played) is not np.ndarray or self._resampler:
            return None
        scale, played_scale = _SCALES.get(heard.dtype), _SCALES.get(played.dtype)
        if not (scale and played_scale and heard.shape == played.shape == (heard.size,) and heard.size <= self._second):
            return None
        samples, sent = heard.astype(_FLOAT32), played.astype(_FLOAT32)
        with self._lock:
            if self._written != self._consumed or not _exchange(self._boxed, samples, scale, sent, played_scale):
                return None
            self._written = self._consumed = self._consumed + len(samples)
        return samples.astype(heard.dtype, copy=False)

    def _check_spans(self, heard: int, played: int) -> None:
        ratio = self.reference_rate / self.sample_rate
        if abs(played - heard * ratio) > (0 if ratio == 1 else _ROUNDING * max(ratio, 1)):
            raise InputError(
                f"The microphone has {heard:,} samples, so the loudspeaker should have {round(heard * ratio):,}, not "
                f"{played:,}. If its sample rate differs, give {option('reference_rate')}. "
                "If its blocks differ in length, pass them to play()."
            )

    def _enqueue(self, samples: np.ndarray) -> None:
        if samples.shape[1] > self._pipeline.follower.kalman.channels:
            follower = make_follower(self._pipeline.stft.bands, samples.shape[1])
            self._pipeline = self._pipeline._replace(follower=follower)
            self._boxed = box(self._pipeline)
        if self._resampler:
            samples = self._resampler.process(samples)
        _write_ring(self._ring, self._written, samples)
        self._written += len(samples)
        if (excess := self._written - self._consumed - _QUEUE_SECONDS * self._second) > 0:
            self._skip(excess)

    def _skip(self, count: int) -> None:
        self._consumed += count
        self._pipeline.scalars["skipped"] += count

    def _clean(self, samples: np.ndarray, scale: float, played: np.ndarray | None) -> None:
        with self._lock:
            if played is not None:
                self._enqueue(played)
            self._consumed += len(samples)
            if (missing := self._consumed - self._written) > self._pipeline.look_ahead:
                # Nothing was played. A resampler holds samples back, so it is fed until they are out.
                late = self._resampler.look_ahead if self._resampler else 0
                count = round((missing - late) * self.reference_rate / self.sample_rate)
                self._enqueue(np.zeros((count, 1), np.float32))
            _exchange(self._boxed, samples, scale, _NO_SAMPLES, 1.0)
            if played is None:
                self._watch_backlog(len(samples))

    def _watch_backlog(self, count: int) -> None:
        """Skip a backlog that hides the echo, as when playback started before capture, or its clock is faster.

        An utterance that was queued whole is no backlog: its queue is not refilled again and again.
        """
        self._backlog = min(self._backlog, self._written - self._consumed)
        self._refills += self._refilled
        self._watched, self._refilled = self._watched + count, False
        if self._watched >= _BACKLOG_SECONDS * self._second:
            steady = (
                self._refills >= _LEAST_REFILLS and self._written - self._consumed - self._backlog < self._second / 2
            )
            if steady and self._backlog > 0 and not self._pipeline.follower.scalars[0]["found"]:
                self._skip(self._backlog)
            self._backlog, self._watched, self._refills = len(self._ring[0]), 0, 0


def _check_rate(name: str, rate: float, most: int) -> float:
    if not _LEAST_RATE <= check_number(name, rate) <= most:
        raise InputError(f"{name} must be from {_LEAST_RATE:,} to {most:,} Hz, not {rate:g}.")
    return rate


def _as_float32(values: ArrayLike, name: str, most_channels: int) -> tuple[np.ndarray, np.ndarray]:
    """A checked copy as samples × channels, and the array as it was given."""
    given = values if type(values) is np.ndarray and values.dtype.kind in "fi" and values.ndim == 1 else None
    if given is None:
        if isinstance(values, bytes | bytearray):
            raise InputError(f"The {name} is bytes. Pass numpy.frombuffer(data, numpy.int16).")
        given = as_samples(values, name)
        if given.dtype.kind == "c":
            raise InputError(f"The {name} is complex. Only AdaptiveFilter takes complex signals.")
        if given.ndim == 2 and given.shape[1] > most_channels:
            advice = "Use one canceller for each" if most_channels == 1 else "Mix them down to two"
            raise InputError(
                f"The {name} has shape {given.shape}, that is {given.shape[1]:,} channels. {advice}, or transpose "
                "the array if it is channels × samples."
            )
    columns = (given[:, None] if given.ndim == 1 else given).astype(_FLOAT32, "C")
    if not _within_range(columns.ravel()):
        check_finite(given, name)
        raise InputError(f"The {name} reaches {np.abs(given).max():g}. Samples must be within ±{_LARGEST_SAMPLE:g}.")
    return columns, given


def _played(loudspeaker: ArrayLike) -> np.ndarray:
    columns, given = _as_float32(loudspeaker, "loudspeaker", _MOST_CHANNELS)
    columns *= _SCALES.get(given.dtype, 1.0)
    return columns


@kernel
def _within_range(samples: np.ndarray) -> bool:
    within = True
    for i in range(len(samples)):
        within &= abs(samples[i]) <= _LARGEST_SAMPLE
    return within


@kernel
def _write_ring(ring: np.ndarray, start: int, samples: np.ndarray) -> None:
    """One channel fills both, so that a stream may turn from mono to stereo and back."""
    for channel in range(len(ring)):
        column, place = min(channel, samples.shape[1] - 1), start % ring.shape[1] - ring.shape[1]
        for i in range(len(samples)):
            ring[channel, place + i] = samples[i, column]  # a negative index counts from the end


@kernel
def _exchange(boxed: Any, samples: np.ndarray, scale: float, played: np.ndarray, played_scale: float) -> bool:
    """Replace `samples` by the output, with `played` as their reference unless it is empty. False for bad samples."""
    if not (_within_range(samples) and _within_range(played)):
        return False
    pipeline = boxed.state
    for i in range(len(played)):
        played[i] *= played_scale
    for i in range(len(samples)):
        samples[i] *= scale
    counts = pipeline.scalars[0]
    _write_ring(pipeline.reference, counts.samples + counts.skipped, played.reshape(-1, 1))
    mode = flush_subnormals()
    clean(pipeline, samples)
    restore_mode(mode)
    for i in range(len(samples) if scale != 1 else 0):
        samples[i] = min(max(np.rint(samples[i] * INT16_SCALE), -INT16_SCALE), INT16_SCALE - 1)
    return True
