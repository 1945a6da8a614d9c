"""The neuron that follows hum. Its inputs are a cosine and a sine for each harmonic, and its weights their amplitudes.

A line is one harmonic in one channel. Each line is averaged over several spans of time at once, by least squares
with exponential forgetting, and the averages are mixed by how well each has predicted the line: a convex
combination of adaptive filters. One more candidate says that there is no line. The best predictor leaves a flat
spectrum, so the notch is as wide as the line and no wider. One phase-locked loop, fed by all lines, follows the
mains frequency. It jumps when the fundamental turns suddenly in all channels, as where samples were lost.

The steps (frequency, oscillators, least squares for each harmonic) are those of Keshtkaran and Yang, "A fast, robust
algorithm for power line interference cancellation in neural recording", J. Neural Eng. 11 (2014). For the mixing, see
Arenas-García, Figueiras-Vidal and Sayed, "Mean-square performance of a convex combination of two adaptive filters",
IEEE Trans. Signal Processing (2006).
"""

from typing import Any, NamedTuple

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline._common.subnormals import flush_subnormals, restore_mode

MOST_DRIFT = 1.0  # Hz either side of the nominal frequency


class _Habits(NamedTuple):
    """How freely hum may change. Sound is allowed less, as its notes would pass for hum that changes."""

    spans: tuple[float, float, float, float, float]  # of the averages, in seconds
    steady_seconds: float  # the span of the steady amplitude; in 3 s, a note 1 Hz from a line shrinks to a twentieth
    headroom: float  # the ceiling, in steady amplitudes
    faint_wander: float  # the frequency's process noise while the fundamental is not clear
    jumps: bool  # whether the phase may jump


_WANDER = 1e-3  # process noise of the frequency, in Hz² a second; grids wander less, but recorders' clocks add to it
_ELECTRODES = _Habits((0.035, 0.18, 0.8, 3.2, 12.8), 3.0, 3.0, _WANDER, True)  # notches 3 to 0.01 Hz wide on each side
_SOUND = _Habits((0.25, 0.6, 1.5, 4.0, 12.8), 10.0, 2.0, _WANDER / 10, False)

_SCORE_SECONDS = 20.0  # long enough for a line 6 dB high to prove itself
_MOST_REGRET = 24.0  # nats; a candidate that is this far behind has no say, yet catches up within a few hops
_MOST_LOSS = 6.0  # nats in one hop, so that a click cannot overturn the scores
_LATEST_SHARE = 0.6  # in the scores; the hop before shares noise with the averages, which flatters quick ones
_LINE_COST = 0.1  # nats a second that a line must gain over "no line"; about a line 2 dB high
_FLOOR_RISE = 0.7  # of the noise floor's logarithm in a second (3 dB), so that it stays down through a sentence
_NOISE_RANGE = 1e4  # the most by which a quiet hop outweighs a loud one
_LEAKAGE = 1e-9  # of a channel's power, into each line; or a line of pure leakage would look clear, and lead the loop
_NOISE_SCALE = 0.6  # makes the estimate of steady noise about right
_SURPRISE = 0.25  # the share of the best candidate's error that counts as noise too, as in Student's t
_STEADY_START = 0.5  # seconds' worth of weight on an amplitude of 0 at first
_CEILING_SECONDS = 8.0  # it falls slowly, so that hum which jumps in phase keeps its room
_PLAIN_NOISE = 3.0  # variances by which noise alone may pass the ceiling
_MOST_LOOP_GAIN = 0.4  # in a hop; more would pass a hop's noise on to every line
_JUMP_EVIDENCE = 30.0  # nats by which a sudden turn of all channels must beat no turn
_JUMP_SHARE = 0.6  # of the error, that the turn must explain
_JUMP_RARITY, _JUMP_SECONDS = 100.0, 8.0  # it must also pass this multiple of the mean error, which QRS waves do not
_JUMP_DRIFT = 0.3  # Hz; as much of a jump as this error in frequency would explain is taken for one
_CLEAR = 100.0  # information in 1/rad² a second: a fundamental that stands about 25 dB high
_TETHER = 0.12  # Hz; without a clear fundamental, the loop keeps within the usual drift of a grid
_MOST_MISTUNING = 0.1  # Hz from the filter bank's frequency; the images of interpolation then stay 77 dB down
_TUNING_SECONDS = 1.5  # over which that is averaged, so that the loop's jitter does not call for new banks
_TINY = 1e-290

_GROUP = 8  # lines in one record, which the compiler turns into one vector for each field
_LANES = np.uint64(_GROUP)  # unsigned, so that dividing by it is a shift
_AVERAGES = len(_SOUND.spans)
_NO_LINE = _AVERAGES  # the last candidate

OSCILLATOR = np.dtype(
    (
        np.record,
        [
            ("phase", float),  # of the fundamental, at the next boundary
            ("frequency", float),  # in Hz
            ("anchor", float),  # the frequency at the search, or when the fundamental was last clear
            ("information", float),  # about the phase, in 1/rad² a second
            ("clear", bool),  # whether the fundamental stands high enough to be trusted alone
            ("usual_error", float),  # in the size of the fundamental, squared, over its noise floor
            ("mistuning", float),  # the recent mean of the frequency, less the filter bank's
            ("mains", float),  # the nominal frequency
            ("sound", bool),  # whether the signal is speech or music
        ],
    ),
    align=True,
)
LINES = np.dtype(
    (
        np.record,
        [
            (name, float, (*shape, _GROUP))
            for name, shape in {
                "order": (),  # of the line's harmonic, from 1; 0 in the last record's spare places
                "amplitude": (2,),  # the mix of the averages: real and imaginary part
                "measured": (2,),  # at the latest hop
                "previous": (2,),  # at the hop before
                "change": (2,),  # of the measured amplitude, squared, at the last two hops
                "leakage": (),  # the power that the channel's other lines may leave in the measurement
                "noise_floor": (),
                "noise": (),  # the variance of the latest measurement
                "steady": (2,),  # a slow average that never starts again
                "steady_information": (),
                "ceiling": (),  # on the squared amplitude
                "average": (_AVERAGES, 2),
                "gain": (_AVERAGES,),  # the latest hop's share in each average
                "information": (_AVERAGES,),  # the discounted sum of 1 / noise
                "regret": (_AVERAGES + 1,),  # each candidate's log loss above the best one's
            }.items()
        ],
    ),
    align=True,
)


def unknown_lines(harmonics: int, channels: int) -> np.ndarray:
    """The state of channels × harmonics lines before any sample, as records of `LINES`."""
    lines = np.zeros(-(-harmonics * channels // _GROUP), LINES)
    places = np.arange(len(lines) * _GROUP).reshape(-1, _GROUP)
    lines["order"] = (places % harmonics + 1) * (places < harmonics * channels)
    lines["noise_floor"] = np.inf
    return lines


@uncounted_kernel
def _estimate_noise(lines: Any, j: int, rise: float) -> None:
    """Hum changes little from hop to hop, so the change measures everything else. Speech and QRS waves weigh little."""
    change = (lines.measured[0, j] - lines.previous[0, j]) ** 2 + (lines.measured[1, j] - lines.previous[1, j]) ** 2
    # Overlapping windows correlate by 1/4, so white noise changes by 1.5 times its variance.
    recent = (change + lines.change[0, j] + lines.change[1, j]) / (3 * 1.5) + lines.leakage[j] + _TINY
    lines.change[1, j], lines.change[0, j] = lines.change[0, j], change
    # Three times the least of such means is about the mean of steady noise.
    lines.noise_floor[j] = max(min(lines.noise_floor[j] * rise, 3 * recent), recent * (1 / _NOISE_RANGE))
    lines.noise[j] = _NOISE_SCALE * (recent + lines.noise_floor[j])


@uncounted_kernel
def _set_ceiling(lines: Any, j: int, habits: _Habits, interval: float) -> None:
    """Hum holds its phase for seconds, and a note near a harmonic does not. What passes the ceiling counts as noise."""
    keep, fall = 1 - interval / habits.steady_seconds, 1 - interval / _CEILING_SECONDS
    re, im, noise, earlier = lines.measured[0, j], lines.measured[1, j], lines.noise[j], lines.steady_information[j]
    hops = min(keep * earlier * noise, _NOISE_RANGE) + 1 if earlier else _STEADY_START / interval
    lines.steady_information[j] = hops / noise
    lines.steady[0, j] += (re - lines.steady[0, j]) / hops
    lines.steady[1, j] += (im - lines.steady[1, j]) / hops
    ceiling = max(fall * lines.ceiling[j], habits.headroom**2 * (lines.steady[0, j] ** 2 + lines.steady[1, j] ** 2))
    lines.ceiling[j], lines.noise[j] = ceiling, max(noise, re**2 + im**2 - ceiling - _PLAIN_NOISE * noise)


@uncounted_kernel
def _score(lines: Any, j: int, interval: float) -> None:
    """Charge each candidate for its error on the last two hops, which the averages have not seen.

    The latest alone would reward quick averages for following a tone at half the hop rate from the line.
    """
    keep, cost = 1 - interval / _SCORE_SECONDS, _LINE_COST * interval
    re = _LATEST_SHARE * lines.measured[0, j] + (1 - _LATEST_SHARE) * lines.previous[0, j]
    im = _LATEST_SHARE * lines.measured[1, j] + (1 - _LATEST_SHARE) * lines.previous[1, j]
    least = re**2 + im**2
    for m in range(_AVERAGES):
        least = min(least, (re - lines.average[m, 0, j]) ** 2 + (im - lines.average[m, 1, j]) ** 2)
    scale = 1 / (lines.noise[j] + _SURPRISE * least)
    best = keep * lines.regret[_NO_LINE, j] + min((re**2 + im**2 - least) * scale, _MOST_LOSS)
    lines.regret[_NO_LINE, j] = best
    for m in range(_AVERAGES):
        loss = (re - lines.average[m, 0, j]) ** 2 + (im - lines.average[m, 1, j]) ** 2
        lines.regret[m, j] = keep * lines.regret[m, j] + min((loss - least) * scale, _MOST_LOSS) + cost
        best = min(best, lines.regret[m, j])
    for m in range(_AVERAGES + 1):
        lines.regret[m, j] = min(lines.regret[m, j] - best, _MOST_REGRET)


@uncounted_kernel
def _share(regret: float) -> float:
    """Close to exp(−regret), but quick, and exactly 0 from 8 nats on."""
    root = max(0.0, 1 - regret / 8)
    root *= root
    root *= root
    return root * root


@uncounted_kernel
def _average(lines: Any, j: int, habits: _Habits, interval: float) -> tuple[float, float]:
    """Add the previous hop to the averages, and mix them with the latest hop added too."""
    mix_re, mix_im, shares = 0.0, 0.0, _share(lines.regret[_NO_LINE, j])
    re, im, information, regret = 0.0, 0.0, 0.0, _MOST_REGRET
    noise, precision = lines.noise[j], 1 / lines.noise[j]
    for m in range(_AVERAGES):
        # An average that a sudden change has left behind starts again from the next quicker one.
        lost = (lines.regret[m, j] == _MOST_REGRET) & (regret < _MOST_REGRET / 2)
        own_re = lines.average[m, 0, j] + lines.gain[m, j] * (lines.previous[0, j] - lines.average[m, 0, j])
        own_im = lines.average[m, 1, j] + lines.gain[m, j] * (lines.previous[1, j] - lines.average[m, 1, j])
        own_information, regret = lines.information[m, j], lines.regret[m, j]
        re, im = re if lost else own_re, im if lost else own_im
        information = information if lost else own_information
        hops = min(habits.spans[m] / (habits.spans[m] + interval) * information * noise, _NOISE_RANGE) + 1
        gain, share = 1 / hops, _share(regret)
        lines.average[m, 0, j], lines.average[m, 1, j] = re, im
        lines.gain[m, j], lines.information[m, j] = gain, hops * precision
        mix_re += share * (re + gain * (lines.measured[0, j] - re))
        mix_im += share * (im + gain * (lines.measured[1, j] - im))
        shares += share
    scale = min(1 / shares, np.sqrt(lines.ceiling[j] / (mix_re**2 + mix_im**2 + _TINY)))
    return scale * mix_re, scale * mix_im


@uncounted_kernel
def _learn(lines: Any, habits: _Habits, rise: float, interval: float) -> tuple[float, float, float, float]:
    """Update a group's amplitudes, and return the sums that the phase-locked loop needs.

    They are the measurement's lead over the old amplitudes and the turn of the amplitudes, both as angles of the
    fundamental times their information, then that information, and the fundamental's own part of it.
    """
    lead, turn, information, fundamental = 0.0, 0.0, 0.0, 0.0
    for j in range(_GROUP):
        _estimate_noise(lines, j, rise)
        _set_ceiling(lines, j, habits, interval)
        _score(lines, j, interval)
        mix_re, mix_im = _average(lines, j, habits, interval)
        re, im, weight = lines.amplitude[0, j], lines.amplitude[1, j], 2 * lines.order[j] / lines.noise[j]
        lead += weight * (re * lines.measured[1, j] - im * lines.measured[0, j])
        turn += weight * (re * mix_im - im * mix_re)
        information += weight * lines.order[j] * (re**2 + im**2)
        fundamental += weight * (lines.order[j] == 1) * (re**2 + im**2)
        lines.amplitude[0, j], lines.amplitude[1, j] = mix_re, mix_im
        lines.previous[0, j], lines.previous[1, j] = lines.measured[0, j], lines.measured[1, j]
    return lead, turn, information, fundamental


@uncounted_kernel
def _steer(oscillator: Any, habits: _Habits, lead: float, turn: float, interval: float) -> None:
    """A second-order phase-locked loop, with the steady gains of a Kalman filter on phase and frequency."""
    wander = _WANDER if oscillator.clear else habits.faint_wander
    natural_frequency = np.sqrt(2 * np.pi * np.sqrt(wander * oscillator.information))
    gain = min(np.sqrt(2) * natural_frequency * abs(interval), _MOST_LOOP_GAIN)
    correction, turn = gain * max(-1.0, min(lead, 1.0)), max(-1.0, min(turn, 1.0))
    # Quick averages absorb part of an error in frequency, so their turning counts too.
    frequency = oscillator.frequency + gain / 2 * (correction + turn) / (2 * np.pi * interval)
    oscillator.frequency = max(oscillator.mains - MOST_DRIFT, min(frequency, oscillator.mains + MOST_DRIFT))
    corrected = oscillator.frequency + correction / (2 * np.pi * interval)
    if oscillator.clear:
        oscillator.anchor = oscillator.frequency
    else:  # notes near the higher harmonics must not lead the loop away
        lowest, highest = oscillator.anchor - _TETHER, oscillator.anchor + _TETHER
        oscillator.frequency = max(lowest, min(oscillator.frequency, highest))
        corrected = max(lowest, min(corrected, highest))
    phase = oscillator.phase + 2 * np.pi * corrected * interval
    oscillator.phase = phase - 2 * np.pi * np.rint(phase / (2 * np.pi))


@uncounted_kernel
def _measure(
    phase: float,
    offset: float,
    responses: np.ndarray,
    demodulated: np.ndarray,
    groups: np.ndarray,
    carrier: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Refer one boundary's amplitudes to the oscillator, and undo the filter bank's response `offset` Hz off tune."""
    wave, wave_k = complex(np.cos(phase), np.sin(phase)), 1 + 0j
    for k in range(len(carrier)):
        carrier[k] = wave_k = wave_k * wave
        own = responses[k, 0, 0] + offset * (responses[k, 0, 1] + offset * responses[k, 0, 2])
        mirror = responses[k, 1, 0] + offset * (responses[k, 1, 1] + offset * responses[k, 1, 2])
        factors[k, 0] = factor = (wave_k * own).conjugate() * (1 / (own.real**2 + own.imag**2))
        factors[k, 1] = factor * mirror * wave_k.conjugate()
    for first in range(0, len(demodulated), len(carrier)):
        power = 0.0
        for k in range(len(carrier)):
            power += demodulated[np.uint64(first + k)].real ** 2 + demodulated[np.uint64(first + k)].imag ** 2
        for k in range(len(carrier)):
            line = np.uint64(first + k)
            lines, j = groups[line // _LANES], line % _LANES
            value = (
                demodulated[line] * factors[k, 0]
                - complex(lines.amplitude[0, j], -lines.amplitude[1, j]) * factors[k, 1]
            )
            lines.measured[0, j], lines.measured[1, j], lines.leakage[j] = value.real, value.imag, _LEAKAGE * power


@uncounted_kernel
def _jump(oscillator: Any, groups: np.ndarray, total: int, harmonics: int, interval: float) -> float:
    """The angle by which the fundamental has just turned in all channels, if it clearly has; else 0."""
    along, across, error, energy = 0.0, 0.0, 0.0, _TINY
    for line in range(0, total, harmonics):
        lines, j = groups[np.uint64(line) // _LANES], np.uint64(line) % _LANES
        re, im, weight = lines.amplitude[0, j], lines.amplitude[1, j], 1 / lines.noise_floor[j]
        along += weight * (re * lines.measured[0, j] + im * lines.measured[1, j])
        across += weight * (re * lines.measured[1, j] - im * lines.measured[0, j])
        error += weight * ((re - lines.measured[0, j]) ** 2 + (im - lines.measured[1, j]) ** 2)
        energy += weight * (re**2 + im**2)
    length = np.sqrt(along**2 + across**2)
    explained = 2 * (length - along)
    enough = max(_JUMP_EVIDENCE, _JUMP_SHARE * error, _JUMP_RARITY * oscillator.usual_error)
    oscillator.usual_error += ((length - energy) ** 2 / energy - oscillator.usual_error) * interval / _JUMP_SECONDS
    return np.arctan2(across, along) if explained > enough else 0.0


@uncounted_kernel
def follow_hum(
    measured: np.ndarray,
    interval: float,
    tuning: float,
    responses: np.ndarray,
    oscillators: np.ndarray,
    groups: np.ndarray,
    factors: np.ndarray,
    frequency: np.ndarray,
    carrier: np.ndarray,
    amplitudes: np.ndarray,
) -> int:
    """Learn from the boundaries × lines that a filter bank has `measured`, `interval` seconds apart.

    Each boundary's `frequency`, `carrier` and `amplitudes` are written, and `measured` is referred to the carrier too.
    Returns how many were learnt: it stops early once the frequency has left the bank's `tuning`.
    """
    oscillator, total, seconds = oscillators[0], measured.shape[1], abs(interval)
    rise, share = np.exp(_FLOOR_RISE * seconds), 1 / seconds / np.sqrt(total / len(responses))
    habits = _SOUND if oscillator.sound else _ELECTRODES
    mode, done = flush_subnormals(), len(measured)
    for i in range(len(measured)):
        offset = oscillator.frequency - tuning
        oscillator.mistuning += (offset - oscillator.mistuning) * seconds / _TUNING_SECONDS
        if abs(oscillator.mistuning) > _MOST_MISTUNING:
            oscillator.mistuning, done = 0.0, i
            break
        jump = 0.0
        for attempt in range(2):
            _measure(oscillator.phase, offset, responses, measured[i], groups, carrier[i], factors)
            if attempt or not (habits.jumps and oscillator.clear):
                break
            jump = _jump(oscillator, groups, total, len(responses), seconds)
            if not jump:
                break
            oscillator.phase += jump
        lead, turn, information, fundamental = 0.0, 0.0, _TINY, 0.0
        for group in range(len(groups)):
            sums = _learn(groups[group], habits, rise, seconds)
            lead, turn, information = lead + sums[0], turn + sums[1], information + sums[2]
            fundamental += sums[3]
        for line in range(total):
            lines, j = groups[line // _GROUP], line % _GROUP
            measured[i, line] = complex(lines.measured[0, j], lines.measured[1, j])
            amplitudes[i, line] = complex(lines.amplitude[0, j], lines.amplitude[1, j])
        # Channels share part of their noise, so they count for less than their number.
        oscillator.information, oscillator.clear = information * share, fundamental * share > _CLEAR
        most = 2 * np.pi * _JUMP_DRIFT * seconds
        _steer(oscillator, habits, lead / information, turn / information + max(-most, min(jump, most)), interval)
        frequency[i] = oscillator.frequency
    restore_mode(mode)
    return done
