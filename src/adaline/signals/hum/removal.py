"""Removing and measuring mains hum in a recording, one stretch at a time so that memory stays constant."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.options import as_keyword, spell
from adaline._common.threads import ordered_map
from adaline.errors import InputError
from adaline.signals.hum.detection import ENOUGH_EVIDENCE, MOST_CHANNELS
from adaline.signals.hum.harmonics import LONG_HOP, SHORT_HOP, FilterBank
from adaline.signals.hum.height import LineMeter
from adaline.signals.hum.interpolation import flatten_remainder
from adaline.signals.hum.tracker import Course, Search, Tracker
from adaline.signals.samples import as_columns, real_columns
from adaline.signals.streams import BlockReader, Outcome

MOST_TRACK_VALUES = 2**28

_STRETCH_SECONDS = 24  # long enough to find a line that stands 6 dB high
_MOST_STRETCH_VALUES, _LEAST_STRETCH_SECONDS = 2**23, 4  # for many channels at a high rate
# Once the loop is locked, few channels go in long stretches, which saves calls, and many in short ones for two threads.
_LOCKED_VALUES, _LEAST_LOCKED_SECONDS, _MOST_LOCKED_SECONDS = 2**19, 12, 240
_THREADED_VALUES = 2**21  # with fewer, threads only wait for each other
_GLANCE_SECONDS, _PLAIN_EVIDENCE = 8, 100.0  # strong hum is plain at a glance
# A hint earns a second look, at four stretches, in which a line 6 dB high in one channel gives about 40 nats.
_HINT, _SECOND_LOOK, _SECOND_EVIDENCE = 0.4, 4, 20.0
_SCREENED_VALUES = 2**18  # in the stretches that are searched together; more would leave the cache
_NO_HINT = 0.3  # less than a hint, as stretches that are searched together are cut a little differently
_BRIEF_SECONDS = 1.5  # a shorter recording cannot give the usual evidence, however strong its hum
_LEAST_LONG_HOP_SECONDS = 4  # a shorter recording has too few long hops to learn from
_NOMINAL = 0.1  # Hz; hum this close to its nominal frequency is measured there, and may be faint
_CLEAR_LINE = 6.0  # dB; lower harmonics are not worth a mention


@dataclass(frozen=True)
class Hum:
    """Mains hum, sample by sample, as `track_hum` returns it.

    Attributes
    ----------
    cleaned : ndarray of shape (samples,)
        The signal without the hum.
    frequency : ndarray of shape (samples,)
        The mains frequency in Hz. Where there is no hum it is `mains`, or NaN if none was given.
    amplitudes : ndarray of shape (samples, harmonics)
        Peak amplitudes in the signal's units, the fundamental first.
    """

    cleaned: np.ndarray
    frequency: np.ndarray
    amplitudes: np.ndarray


def remove_hum(
    signal: ArrayLike, sample_rate: float, mains: float | None = None, harmonics: int | None = None
) -> np.ndarray:
    """Remove mains hum from a recording, and keep everything else, the offset included.

    Parameters
    ----------
    signal : array-like of shape (samples,) or (samples, channels)
        The channels share one mains frequency. A signal with no hum comes back unchanged.
    sample_rate : float
        In Hz.
    mains : float, optional
        The nominal frequency in Hz; the true one may be up to 1 Hz away. By default, hum is found within 0.55 Hz of
        50 or 60 Hz.
    harmonics : int, optional
        How many multiples of it to look at, the fundamental included. By default all that the sample rate
        can hold, up to 20.

    Returns
    -------
    ndarray
        Shaped like `signal`; float32 for float32, else float64.

    Warns
    -----
    UserWarning
        If the hum is at 50 or 60 Hz and `mains` says otherwise.

    See Also
    --------
    HumCanceller : The same for a live stream.

    Examples
    --------
    >>> import numpy as np
    >>> import adaline
    >>> time = np.arange(5000) / 1000
    >>> wave = np.sin(2 * np.pi * 3 * time)
    >>> cleaned = adaline.remove_hum(wave + 0.5 * np.sin(2 * np.pi * 60 * time), 1000)
    >>> print(np.abs(cleaned - wave).max() < 0.01)
    True
    """
    columns, cleaned = real_columns(signal, "signal")
    search, rows = Search(sample_rate, mains, harmonics), as_columns(cleaned)
    mapper = ordered_map if columns.size >= _THREADED_VALUES else map
    for _ in mapper(lambda stretch: stretch.clean(rows[stretch.span]), _stretches([columns], search)):
        pass
    _warn_of_other_mains(search)
    return cleaned


def track_hum(signal: ArrayLike, sample_rate: float, mains: float | None = None, harmonics: int | None = None) -> Hum:
    """Remove hum from one channel, and measure its frequency and the harmonics' amplitudes at every sample.

    Parameters
    ----------
    signal : array-like of shape (samples,)
    sample_rate, mains, harmonics
        As for `remove_hum`.

    Returns
    -------
    Hum
        With `cleaned` and `frequency`, of shape (samples,), and `amplitudes`, of shape (samples, harmonics).

    Examples
    --------
    >>> import numpy as np
    >>> import adaline
    >>> voltage = 325 * np.sin(2 * np.pi * 49.9 * np.arange(5000) / 1000)
    >>> hum = adaline.track_hum(voltage, 1000)
    >>> print(hum.frequency[-1].round(2), hum.amplitudes[-1, 0].round())
    49.9 325.0
    """
    columns, cleaned = real_columns(signal, "signal")
    search = Search(sample_rate, mains, harmonics)
    if columns.shape[1] != 1 or not len(columns):
        raise InputError(f"track_hum takes the samples of one channel, not shape {cleaned.shape}.")
    most = search.harmonic_count(search.lowest)
    if len(columns) * (most + 1) > MOST_TRACK_VALUES:
        raise InputError(f"The track would pass {MOST_TRACK_VALUES:,} values. Ask for fewer harmonics.")
    frequency, amplitudes = np.full(len(columns), mains or np.nan, float), np.zeros((len(columns), most))
    for stretch in _stretches([columns], search):
        if course := stretch.course:
            times, boundaries = (
                np.arange(len(stretch.samples)),
                stretch.banks[0][0].hop * np.arange(len(course.frequency)),
            )
            frequency[stretch.span] = np.interp(times, boundaries, course.frequency)
            for order, sizes in enumerate(np.abs(course.amplitudes[:, 0]).T):
                amplitudes[stretch.span, order] = np.interp(times, boundaries, sizes)
        stretch.clean(as_columns(cleaned)[stretch.span])
    _warn_of_other_mains(search)
    # At exactly half the sample rate, samples do not determine an amplitude.
    measurable = math.ceil(sample_rate / (search.found.mains if search.found else search.lowest) / 2) - 1
    return Hum(cleaned, frequency, amplitudes[:, : harmonics or measurable])


def hum_blocks(
    blocks: Iterable[np.ndarray], mains: float | None, outcome: Outcome
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield blocks of samples × channels, before and after, and note what was found in `outcome`."""
    search, meter = Search(outcome.sample_rate, mains, None), LineMeter(outcome.sample_rate)
    for stretch in _stretches(blocks, search):
        pair = stretch.samples, stretch.clean(np.empty(stretch.samples.shape))
        meter(*pair)
        yield pair
    if message := search.wrong_mains("hum"):
        outcome.notes.append(message)
    elif search.found is None:
        outcome.notes.append(f"No hum was found at {f'{mains:g}' if mains else '50 or 60'} Hz, so nothing was removed.")
    if (found := search.found) is not None:
        nominal = abs(found.frequency - found.mains) < _NOMINAL
        lines = meter.lines(found.mains if nominal else round(found.frequency, 2), search.harmonic_count(found.mains))
        outcome.mains, outcome.lines = found.mains, lines[:1] + [line for line in lines[1:] if line[1] >= _CLEAR_LINE]


def _warn_of_other_mains(search: Search) -> None:
    if message := search.wrong_mains("mains"):
        warnings.warn(spell(message, as_keyword), stacklevel=3)


class _Stretch(NamedTuple):
    span: slice
    samples: np.ndarray
    course: Course | None = None
    banks: Sequence[tuple[FilterBank, int]] = ()  # each with the number of hops that it serves
    interval: float = 0.0  # between the boundaries, in seconds
    sound: bool = False

    def clean(self, cleaned: np.ndarray) -> np.ndarray:
        if self.course is None:
            cleaned[:] = self.samples
            return cleaned
        flatten_remainder(self.course, self.banks[0][0], 1 / self.interval, self.sound)
        waves, start = self.course.amplitudes * self.course.carrier, 0
        for bank, hops in self.banks:
            span = slice(start * bank.hop, (start + hops) * bank.hop)
            bank.subtract(self.samples[span], waves[start : start + hops + 1], cleaned[span])
            start += hops
        return cleaned


def _stretches(blocks: Iterable[np.ndarray], search: Search) -> Iterator[_Stretch]:
    """Follow the hum from stretch to stretch. The tracker runs one hop ahead, to know the amplitudes at the end."""
    reader, rate, tracker = BlockReader(blocks), search.sample_rate, None
    if (first := reader.peek(1)) is None:
        return
    seconds = np.clip(_MOST_STRETCH_VALUES / first.shape[1] / rate, _LEAST_STRETCH_SECONDS, _STRETCH_SECONDS)
    longest = math.ceil(seconds * rate)
    shortest = min(math.ceil(_LEAST_LOCKED_SECONDS * rate), longest)
    locked = min(max(_LOCKED_VALUES // first.shape[1], shortest), math.ceil(_MOST_LOCKED_SECONDS * rate))
    empty: list[bool] = []  # for the coming stretches, while there is no hum
    while reader.peek(1) is not None:
        empty = (empty[1:] or _screen(reader, longest, search)) if tracker is None and reader.taken else []
        if not any(empty[:1]) and (tracker is None or not tracker.locked):
            tracker = _find_tracker(reader, longest, search, tracker)
        length = locked if tracker is not None and tracker.locked else longest
        samples, last = _next_stretch(reader, length, rate)
        start = reader.taken
        if tracker is None:
            count = len(samples) if last else length
            yield _Stretch(slice(start, start + count), samples[:count])
        else:
            course, banks = tracker.follow_stretch(samples if last else samples[: length + tracker.hop], last)
            count = min((len(course.frequency) - 1) * tracker.hop, len(samples))
            yield _Stretch(slice(start, start + count), samples[:count], course, banks, tracker.interval, search.sound)
        reader.take(count)


def _next_stretch(reader: BlockReader, length: int, rate: float) -> tuple[np.ndarray, bool]:
    """With some hops to spare, and whether it is the last. That takes in what is left, so that none is too short."""
    ahead = reader.peek(length + length // 2)
    assert ahead is not None
    last = len(ahead) < length + length // 2
    return ahead if last else ahead[: length + math.ceil(rate / 2)], last


def _screen(reader: BlockReader, length: int, search: Search) -> list[bool]:
    """Whether each of the next stretches is plainly free of hum. Small ones are searched together, to save calls."""
    first = reader.peek(1)
    assert first is not None
    most = _SCREENED_VALUES // (length * first.shape[1]) if first.shape[1] <= MOST_CHANNELS else 0
    ahead = reader.peek(most * length + length // 2)
    assert ahead is not None
    if (count := (len(ahead) - length // 2) // length) < 2:  # the last stretch, which is longer, is left out
        return []
    return (search.most_evidence(ahead[: count * length], count) < _NO_HINT * ENOUGH_EVIDENCE).tolist()


def _find_tracker(reader: BlockReader, length: int, search: Search, current: Tracker | None) -> Tracker | None:
    """The current tracker if it still fits, else one that has learnt the opening of the next stretch, if it has hum."""
    samples = _next_stretch(reader, length, search.sample_rate)[0]
    opening, seconds = samples[: math.ceil(_GLANCE_SECONDS * search.sample_rate)], len(samples) / search.sample_rate
    # Later searches mostly find nothing, and a glance before each would nearly double their cost.
    plain = search.find(opening, _PLAIN_EVIDENCE) if not reader.taken else None
    enough = ENOUGH_EVIDENCE * min(seconds / _BRIEF_SECONDS, 1)
    patient = not search.sound and samples.size * _SECOND_LOOK <= _MOST_STRETCH_VALUES
    sighting = plain or search.find(samples, enough, _HINT * enough if patient else None)
    if sighting is not None and sighting.evidence <= enough:
        more = _next_stretch(reader, _SECOND_LOOK * length, search.sample_rate)[0]
        sighting = search.find(more, _SECOND_EVIDENCE)
        if sighting is not None and abs(sighting.frequency - sighting.mains) > _NOMINAL:
            sighting = None  # a faint line that no grid would make
    if current is not None and current.agrees_with(sighting):
        return current
    if sighting is None:
        return None
    opening = opening if plain else samples
    quick = search.sound or seconds < _LEAST_LONG_HOP_SECONDS
    tracker = Tracker(search, sighting, samples.shape[1], SHORT_HOP if quick else LONG_HOP)
    tracker.rehearse(opening)
    return tracker
