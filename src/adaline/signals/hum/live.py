"""Removing mains hum from a live stream."""

import copy
import math
import warnings
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.options import as_keyword, spell
from adaline._common.text import counted
from adaline.errors import InputError
from adaline.signals.hum.harmonics import SHORT_HOP
from adaline.signals.hum.prediction import MOST_DEPTH, PREDICTION, predict
from adaline.signals.hum.tracker import Search, Tracker
from adaline.signals.samples import as_columns, real_samples

_TICK_SECONDS = 0.5  # between searches, while no hum is locked
_RECENT_TICKS, _REMEMBERED_TICKS = 4, 32  # strong hum shows within 2 s, and weak hum within 16 s
_LONG_SEARCH_EVERY = 8  # ticks
_PREDICTED_HOPS = 4  # of the past, from which prediction starts; before them the neuron was still learning
_RECENT_EVIDENCE, _REMEMBERED_EVIDENCE = 25.0, 15.0  # nats; more than for a recording, as the search is repeated


class HumCanceller:
    """Remove mains hum from a live stream, with no latency.

    Samples pass unchanged until hum is found, which takes a second if it is strong.

    Parameters
    ----------
    sample_rate, mains, harmonics
        As for `remove_hum`.

    Examples
    --------
    >>> import numpy as np
    >>> import adaline
    >>> time = np.arange(5000) / 1000
    >>> wave = np.sin(2 * np.pi * 3 * time)
    >>> signal = wave + 0.5 * np.sin(2 * np.pi * 60 * time)
    >>> canceller = adaline.HumCanceller(1000)
    >>> cleaned = np.concatenate([canceller.process(block) for block in np.split(signal, 500)])
    >>> print(round(canceller.frequency, 1), np.abs(cleaned - wave)[2000:].max() < 0.01)
    60.0 True
    """

    def __init__(self, sample_rate: float, mains: float | None = None, harmonics: int | None = None) -> None:
        self._search = Search(sample_rate, mains, harmonics)
        self._tick_length = math.ceil(_TICK_SECONDS * sample_rate)
        self.reset()

    def __copy__(self) -> "HumCanceller":
        return copy.deepcopy(self)

    @property
    def frequency(self) -> float | None:
        """The mains frequency in Hz, or None while there is no hum."""
        return None if self._tracker is None else float(self._tracker.oscillator["frequency"][0])

    def reset(self) -> None:
        """Forget the hum, the past samples and the number of channels."""
        self._tracker: Tracker | None = None
        self._past: deque[np.ndarray] = deque(maxlen=_REMEMBERED_TICKS)
        self._tick = np.empty((0, 0))  # the samples since the last tick
        self._waiting: list[np.ndarray] = []  # the samples of the last whole hop, and of the unfinished one
        self._hum = np.empty((0, 0))  # what is predicted for the rest of that hop
        self._wave = np.empty((1, 0, 0), complex)  # the lines at its end
        self._lines = np.zeros((0, 0), PREDICTION)
        self._filled = self._ticks = 0
        self._warned = False
        self._search.reset()

    def process(self, samples: ArrayLike) -> np.ndarray:
        """Clean the next samples. Any chunking gives the same result.

        Parameters
        ----------
        samples : array-like of shape (samples,) or (samples, channels)
            The first call fixes the number of channels.

        Returns
        -------
        ndarray
            Shaped like `samples`; float32 for float32, else float64.

        Raises
        ------
        InputError
            The canceller is then as it was before the call.

        Warns
        -----
        UserWarning
            Once, if the hum is at 50 or 60 Hz and `mains` says otherwise.
        """
        given, result = real_samples(samples, "signal")
        if not len(given):
            return result
        columns, cleaned = as_columns(given), as_columns(result)
        if not self._tick.size:
            self._tick = np.empty((self._tick_length, columns.shape[1]))
        if columns.shape[1] != self._tick.shape[1]:
            raise InputError(
                f"The signal has shape {given.shape}, but had {counted(self._tick.shape[1], 'channel')} before. "
                "Pass samples × channels."
            )
        done = 0
        while done < len(columns):
            count = min(self._tick_length - self._filled, len(columns) - done)
            arrived = self._tick[self._filled : self._filled + count]
            arrived[:] = columns[done : done + count]
            self._clean(arrived, cleaned[done : done + count])
            done, self._filled = done + count, self._filled + count
            if self._filled == self._tick_length:
                self._end_tick()
        if not self._warned and (message := self._search.wrong_mains("mains")):
            self._warned = True
            warnings.warn(spell(message, as_keyword), stacklevel=2)
        return result

    def _clean(self, samples: np.ndarray, cleaned: np.ndarray) -> None:
        if self._tracker is None:
            cleaned[:] = samples
            return
        self._waiting.append(samples)
        if len(samples) >= len(self._hum):
            self._hum = np.concatenate([self._hum, *self._predict(self._tracker)])
        np.subtract(samples, self._hum[: len(samples)], out=cleaned)
        self._hum = self._hum[len(samples) :]

    def _predict(self, tracker: Tracker) -> list[np.ndarray]:
        """Learn the waiting samples. A boundary is known a hop after it, and gives the hum up to a hop after that."""
        samples, hum = np.concatenate(self._waiting), []
        for bank, course in tracker.follow(samples):
            waves = np.concatenate([self._wave, course.amplitudes])
            predict(*course, tracker.interval, 0.0 if self._search.sound else MOST_DEPTH, self._lines, waves[1:])
            hum.append(bank.synthesise(waves))
            self._wave = waves[-1:]
        self._waiting = [samples[(len(samples) // tracker.hop - 1) * tracker.hop :]]
        return hum

    def _end_tick(self) -> None:
        self._past.append(self._tick)
        self._tick, self._filled, self._ticks = np.empty_like(self._tick), 0, self._ticks + 1
        if self._tracker is not None and self._tracker.locked:
            return
        if long_search := self._ticks % _LONG_SEARCH_EVERY == 0:
            past = np.concatenate(self._past)
            sighting = self._search.find(past, _REMEMBERED_EVIDENCE)
        if not long_search or sighting is None:
            past = np.concatenate(list(self._past)[-_RECENT_TICKS:])
            sighting = self._search.find(past, _RECENT_EVIDENCE)
        if self._tracker is not None and self._tracker.agrees_with(sighting):
            return
        if sighting is None:
            self._tracker = None
            return
        self._tracker = tracker = Tracker(self._search, sighting, past.shape[1], SHORT_HOP)
        self._wave = np.zeros((1, past.shape[1], tracker.harmonics), complex)
        self._lines = np.zeros(self._wave.shape[1:], PREDICTION)
        settled = (len(past) // tracker.hop - _PREDICTED_HOPS) * tracker.hop
        deque(tracker.follow(past[: settled + tracker.hop]), maxlen=0)
        self._waiting = [past[settled:]]
        self._hum = self._predict(tracker)[-1][len(past) % tracker.hop - tracker.hop :]
