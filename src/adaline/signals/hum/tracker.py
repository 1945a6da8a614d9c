"""The hum neuron's state between calls, for recordings and live streams alike."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from adaline._common.options import option
from adaline._common.validation import check_count, check_number
from adaline.errors import InputError
from adaline.signals.hum.detection import (
    GRID_DRIFT,
    SEARCHED_HARMONICS,
    USUAL_DRIFT,
    Sighting,
    hum_evidence,
    look_for_hum,
)
from adaline.signals.hum.harmonics import SHORT_HOP, FilterBank, hop_length
from adaline.signals.hum.kernel import MOST_DRIFT, OSCILLATOR, follow_hum, unknown_lines

MOST_HARMONICS = 200

_GRIDS = (50.0, 60.0)
_DEFAULT_HARMONICS = 20
_LEAST_MAINS = 10.0
_SOUND_RATE = 8_000  # Hz; a signal sampled this fast is taken for speech or music
_LOCKED = 10.0  # information about the phase, in 1/rad² a second, from which the loop holds without help
_TRACE = 0.3  # the same for a line at the fundamental that stands 3 dB high
_MOST_HOPS = 400  # in one call of the kernel, after which the lock can be checked
_LEAST_STRETCH_SECONDS = 12  # a search needs this long
_STRAY_EVIDENCE = 6.0  # nats; so far from the nominal frequency, noise gives less than half of this
_STRAY_SECONDS = 8  # a shorter search may misplace hum that lies near the edge of its reach
_SAME_FREQUENCY = 0.05  # Hz; a search is not more exact than this on weak hum


class Search:
    """The settings of a job, checked, and the search for hum that they ask for."""

    def __init__(self, sample_rate: float, mains: float | None, harmonics: int | None) -> None:
        self.sample_rate = check_number("The sample rate", sample_rate)
        self.mains = None if mains is None else check_number("The mains frequency", mains)
        self.lowest = lowest = self.mains or _GRIDS[0]
        if lowest < _LEAST_MAINS:
            raise InputError(f"The mains frequency must be at least {_LEAST_MAINS:g} Hz, not {lowest:g}.")
        if sample_rate <= 2 * lowest:
            raise InputError(f"Hum at {lowest:g} Hz needs a sample rate above {2 * lowest:g} Hz, not {sample_rate:g}.")
        most = min(math.ceil(sample_rate / lowest / 2) - 1, MOST_HARMONICS)
        self.harmonics = None if harmonics is None else check_count(option("harmonics"), harmonics, 1, most)
        self.sound = sample_rate >= _SOUND_RATE
        self._grids = [grid for grid in _GRIDS if 2 * grid < sample_rate and abs(grid - (self.mains or 0)) > MOST_DRIFT]
        self._banks: dict[float, FilterBank] = {}
        self.reset()

    def reset(self) -> None:
        self.found: Sighting | None = None  # the first hum that was followed
        self.other_mains: float | None = None  # where the hum is, if not at the given frequency
        self._reaches: dict[float, float] = {}  # in Hz from each grid, where a stray tone has narrowed the search

    def harmonic_count(self, mains: float) -> int:
        """Those up to half the sample rate. A line exactly there is common: 180 Hz in an ECG at 360 Hz."""
        return min(int(self.sample_rate / mains / 2), self.harmonics or _DEFAULT_HARMONICS)

    def find(self, samples: np.ndarray, enough: float, hint: float | None = None) -> Sighting | None:
        """The hum to remove from samples × channels, if there is `enough` evidence for it, or at least a `hint`."""
        best = max((self._look(samples, grid) for grid in self._grids), default=Sighting(0, 0, 0))
        if self.mains is not None:
            rival, best = best, self._look(samples, self.mains)
            # 50 and 60 Hz share the harmonics 300 and 600 Hz, so hum at one is some evidence for the other.
            if rival.evidence > max(enough, 2 * best.evidence):
                self.other_mains = rival.mains
        return best if best.evidence > (hint or enough) else None

    def most_evidence(self, samples: np.ndarray, parts: int) -> np.ndarray:
        """For any line that `find` would weigh, in each of so many equal parts of samples × channels."""
        banks = map(self._bank, [*self._grids, self.mains] if self.mains else self._grids)
        return np.max([hum_evidence(samples, self.sample_rate, bank, parts) for bank in banks], axis=(0, 2))

    def _bank(self, mains: float) -> FilterBank:
        if mains not in self._banks:
            harmonics = min(self.harmonic_count(mains), SEARCHED_HARMONICS)
            hop = hop_length(self.sample_rate, mains, SHORT_HOP)
            self._banks[mains] = FilterBank(self.sample_rate, mains, harmonics, hop)
        return self._banks[mains]

    def _look(self, samples: np.ndarray, mains: float) -> Sighting:
        reach = MOST_DRIFT if mains == self.mains else self._reaches.get(mains, GRID_DRIFT)
        sighting = look_for_hum(samples, self.sample_rate, self._bank(mains), reach)
        if sighting.stray > _STRAY_EVIDENCE and len(samples) >= _STRAY_SECONDS * self.sample_rate:
            self._reaches[mains] = USUAL_DRIFT  # a device's tone may wander closer later
        return sighting

    def wrong_mains(self, setting: str) -> str | None:
        """The warning, if one is due, for a front whose `setting` gives the frequency."""
        if self.other_mains is None:
            return None
        return (
            f"The hum is at {self.other_mains:g} Hz, not {self.mains:g} Hz, so it was not removed. "
            f"Use {option(setting, round(self.other_mains))}."
        )


class Course(NamedTuple):
    """The hum at the boundaries between hops. A line's wave is its amplitude times its harmonic's carrier."""

    measured: np.ndarray  # (boundaries, channels, harmonics): the amplitudes with all else that lies near each line
    frequency: np.ndarray  # (boundaries,), in Hz
    carrier: np.ndarray  # (boundaries, 1, harmonics), of magnitude 1
    amplitudes: np.ndarray  # (boundaries, channels, harmonics)

    def rows(self, rows: slice) -> "Course":
        return Course(*(field[rows] for field in self))

    def advanced(self, seconds: float) -> "Course":
        """The same hum so many seconds later."""
        orders = np.arange(1, self.carrier.shape[2] + 1)
        return self._replace(
            carrier=self.carrier * np.exp(2j * np.pi * seconds * self.frequency[:, None, None] * orders)
        )


class Tracker:
    """Follows the hum that a search has found."""

    def __init__(self, search: Search, sighting: Sighting, channels: int, hop_seconds: float) -> None:
        self.sample_rate, self.harmonics = search.sample_rate, search.harmonic_count(sighting.mains)
        self.hop = hop_length(self.sample_rate, sighting.mains, hop_seconds)
        self.interval = self.hop / self.sample_rate
        self._lines, self._factors = unknown_lines(self.harmonics, channels), np.empty((self.harmonics, 2), complex)
        self.oscillator = np.zeros(1, OSCILLATOR)
        self.oscillator["frequency"] = self.oscillator["anchor"] = sighting.frequency
        self.oscillator["mains"], self.oscillator["sound"] = sighting.mains, search.sound
        self._tune()
        search.found = search.found or sighting

    def _tune(self) -> None:
        self.bank = FilterBank(self.sample_rate, float(self.oscillator["frequency"][0]), self.harmonics, self.hop)

    @property
    def locked(self) -> bool:
        """Whether the hum is strong enough for the loop to hold its frequency without a new search."""
        return bool(self.oscillator["information"][0] > _LOCKED)

    def agrees_with(self, sighting: Sighting | None) -> bool:
        """Whether to carry on after a search. Hum that has been found is followed while any trace of it is left."""
        if sighting is None:
            return bool(self.oscillator["information"][0] > _TRACE)
        return bool(abs(sighting.frequency - self.oscillator["frequency"][0]) < _SAME_FREQUENCY)

    def follow(self, samples: np.ndarray, backward: bool = False) -> Iterator[tuple[FilterBank, Course]]:
        """Learn the boundaries between the whole hops in samples × channels, with a new bank whenever hum drifts."""
        hop, interval = self.hop, -self.interval if backward else self.interval
        samples = samples[: len(samples) // hop * hop]
        most = _MOST_HOPS * hop
        while len(samples) > hop:
            measured = self.bank.demodulate(samples[-most:] if backward else samples[:most])
            measured = measured[::-1].copy() if backward else measured
            count = len(measured)
            course = Course(
                measured, np.empty(count), np.empty((count, 1, self.harmonics), complex), np.empty_like(measured)
            )
            done = follow_hum(
                measured.reshape(count, -1),
                interval,
                self.bank.frequency,
                self.bank.responses,
                self.oscillator,
                self._lines,
                self._factors,
                course.frequency,
                course.carrier[:, 0],
                course.amplitudes.reshape(count, -1),
            )
            if done:
                yield self.bank, course.rows(slice(done)) if done < count else course
            if done < count:
                self._tune()
            most = min(2 * (done + 1), _MOST_HOPS) * hop  # what is demodulated past the next tuning is wasted
            samples = samples[: len(samples) - done * hop] if backward else samples[done * hop :]

    def rehearse(self, samples: np.ndarray) -> None:
        """Learn `samples` from last to first, and so be locked at the first."""
        *_, (_, course) = self.follow(samples, backward=True)
        last = course.rows(slice(-1, None))
        self.oscillator["phase"] = np.angle(last.carrier[0, 0, 0])
        self._start = last.advanced(-self.interval)

    def follow_stretch(self, samples: np.ndarray, last: bool) -> tuple[Course, list[tuple[FilterBank, int]]]:
        """The course from the first sample on, and each bank with the number of hops that it serves.

        It ends a hop before the samples do, where the next stretch starts; the `last` one is carried on past them.
        If the loop loses the hum, it ends there, so that the search can start again.
        """
        parts, hops, was_locked = [], 0, self.locked
        for bank, course in self.follow(samples):
            parts.append((bank, course))
            hops += len(course.frequency)
            shorter_part = min(hops, len(samples) // self.hop - hops) * self.interval
            if was_locked and not self.locked and shorter_part > _LEAST_STRETCH_SECONDS:
                last = False
                break
        start, self._start = self._start, parts[-1][1].rows(slice(-1, None))
        if last:
            parts += [(self.bank, self._start.advanced(ahead * self.interval)) for ahead in (1, 2)]
        course = Course(*map(np.concatenate, zip(start, *(course for _, course in parts), strict=True)))
        return course, [(bank, len(course.frequency)) for bank, course in parts]
