"""The `lms` and `nlms` rules: Widrow and Hoff's step after every sample, and its filtered-x form.

Normalised LMS divides the step by ``epsilon + ‖u‖²``, as padasip's manual sets out under "Algorithm Explanation".

The result is that of the textbook loop, but the weights are swept only once for each group of 16 samples. The group's
outputs come from the weights at its start. A step ``gain·conj(uₖ)`` changes a later output by ``gain·uₖᴴuₙ``, so each
sample corrects the outputs after it by those lag products, and the steps are added to the weights at the end. Groups
do not depend on where a call ends, so neither does rounding.
"""

from typing import Any

import numpy as np

from adaline._common.alignment import aligned
from adaline._common.jit import uncounted_kernel
from adaline._common.subnormals import flush_subnormals, restore_mode
from adaline.errors import DIVERGENCE_FACTOR
from adaline.signals.filters import supervision, sweeps
from adaline.signals.filters.groups import Group, give
from adaline.signals.filters.guard import automatic_epsilon
from adaline.signals.filters.mixing import share
from adaline.signals.filters.slow import precondition
from adaline.signals.filters.state import (
    BEGIN,
    DIRECTION,
    DONE,
    FADE,
    FAST,
    GRADIENT,
    OUT_OF_RANGE,
    RESPONSE,
    SAMPLE_ROWS,
    SLOW,
    SLOW_OUTPUT,
    TINY,
    WEIGHTED_ERROR,
    Setup,
    clear,
    in_range,
    least_energy,
    nearest,
    power,
)
from adaline.signals.filters.supervision import Energy
from adaline.signals.filters.sweeps import LINE, PLAIN_LINE, PLAYED
from adaline.signals.filters.vectors import (
    LANES,
    add_multiple,
    correlate,
    first_lanes,
    load,
    pick,
    rest,
    store,
    where,
    zeros,
)

# The rows that follow the samples. The first five are for one group, and lag products take 16 places for each sample.
_LAGS, _PLAIN_LAGS, _RATES, _ERRORS, _GAINS, _FROZEN, _PLAYED_FAST, _PLAYED_SLOW = range(SAMPLE_ROWS, SAMPLE_ROWS + 8)

_FAST_STEP = 0.8  # of the automatic step's fast filter; 1 learns only a little faster, and is much noisier
_FIRST_CAUTION = 0.5  # shortens the first steps, as a first sample near zero would throw the weights far off
_SLACK = 256  # samples that the delay line takes in before it is moved back
_OVERRUN = 4 * LANES  # vectors reach this far past the last sample


def _review_period(taps: int) -> int:
    """Long enough to cost little, and short beside the time that learning takes."""
    return LANES * min(-(-taps // LANES), max(taps // 128, 4), 16)


class LeastMeanSquares:
    """`lms`. The weights are conjugated. They and the delay line hold the oldest sample first."""

    normalised = False

    def __init__(self, setup: Setup, state: np.ndarray) -> None:
        taps, path, period = setup.taps, setup.secondary_path, _review_period(setup.taps)
        self._taps, self._state = taps, state
        self._path = None if path is None else np.array(path[::-1].conj(), setup.dtype, order="C")
        history = max(taps, 0 if path is None else len(path))
        history += (taps - 1 - history) % LANES  # so that a group's first window starts on a cache line
        supervision.start(state, taps, period)
        state["normalised"], state["history"], state["origin"] = self.normalised, history, history
        rows, width = PLAIN_LINE if path is None else PLAYED + 1, (history + _SLACK + period + _OVERRUN) & -LANES
        self._memory = aligned(np.zeros, (rows, setup.channels, width), setup.dtype)
        self._samples = aligned(np.zeros, (_PLAYED_SLOW + 1, BEGIN + LANES * LANES), setup.dtype)

    def kernel(self, points: np.ndarray | None) -> tuple[Any, ...]:
        automatic = True if self._state["step"][0] < 0 else None
        return _filter_samples, self._memory, self._samples, self._state, automatic, points, self._path

    def get_weights(self) -> np.ndarray:
        state, taps = self._state[0], self._taps
        waiting = state.position % LANES
        start, fast = state.origin + state.position - waiting - (taps - 1), self._memory[FAST, :, :taps]
        for k, gain in enumerate(self._samples[_GAINS, :waiting], start):
            fast = float(state.keep) * fast + gain.conjugate() * self._memory[LINE, :, k : k + taps]
        return supervision.mixed_weights(self._state, fast, self._memory[SLOW, :, :taps]).T[::-1].conj()

    def set_weights(self, weights: np.ndarray) -> None:
        supervision.set_weights(self._memory, weights[::-1].T.conj())
        self._state["origin"] += self._state["position"]
        self._state["position"], self._state["regrouped"] = 0, True

    def stable_step(self) -> float:
        return 2.0 if self.normalised else 2 / self._state["peak_energy"][0]


class NormalisedLeastMeanSquares(LeastMeanSquares):
    """`nlms`."""

    normalised = True


@uncounted_kernel
def _filter_samples(
    memory: np.ndarray,
    samples: np.ndarray,
    states: np.ndarray,
    automatic: bool | None,
    points: np.ndarray | None,
    path: np.ndarray | None,
    reference: np.ndarray,
    desired: np.ndarray,
    all_outputs: np.ndarray,
    all_errors: np.ndarray,
) -> int:
    """See `Rule.kernel`. Numba compiles each combination of the optional arguments without the unused branches."""
    if not (in_range(reference) and in_range(desired)):
        return OUT_OF_RANGE
    mode, status = flush_subnormals(), DONE
    state, done, taken, watched = states[0], 0, 0, 0
    taps, learning, guarded = state.taps, state.learning, state.tolerance > 0 and points is None
    supervised = automatic is not None or (state.normalised and state.epsilon < 0)
    if not learning:
        sweeps.update(state, memory, samples[_GAINS], state.position % LANES)
        state.origin, state.position, state.regrouped = state.origin + state.position, 0, True
        clear(samples[_RATES, :LANES])
    while done < len(desired):
        if state.origin > state.history + _SLACK:
            sweeps.move_back(state, memory)
            taken = done
        lane = state.position & (LANES - 1)
        count, newest = min(LANES - lane, len(desired) - done), state.origin + state.position - lane
        start, here = newest - (taps - 1), slice(done, done + count)
        targets, outputs, errors = desired[here], all_outputs[here], all_errors[here]
        if taken < done + count:  # well ahead, since a vector that has just been written is slow to read at an offset
            taken = min(len(desired), done + state.history + _SLACK + state.period - (newest + lane))
            sweeps.take_in(memory[LINE if path is None else PLAIN_LINE], newest + lane, reference, done, taken - done)
        if path is not None:
            sweeps.filter_reference(memory, path, newest)
        if learning:
            sweeps.lag_products(samples[_LAGS], memory, LINE, start, taps, state.regrouped)
            _choose_rates(state, samples, lane, count, automatic)
        fast = played = _respond_at_start(state, memory, samples, LINE, start, automatic)
        if path is not None:
            sweeps.lag_products(samples[_PLAIN_LAGS], memory, PLAIN_LINE, start, taps, state.regrouped)
            played = _respond_at_start(state, memory, samples, PLAIN_LINE, start, automatic)
        wanted, missed = _step_through(
            state, memory, samples, fast, played, targets, outputs, errors, automatic, points, path
        )
        done += count
        if not learning:
            state.origin += count
            continue
        if automatic is None and not guarded:
            state.peak_desired = max(state.peak_desired * (1 - count * FADE), wanted)
            if not missed <= DIVERGENCE_FACTOR * state.peak_desired + TINY:
                status = done - count + _first_above(errors, DIVERGENCE_FACTOR * state.peak_desired / count)
                break
        state.position += count
        if lane + count == LANES:
            sweeps.update(state, memory, samples[_GAINS], LANES)
            state.regrouped = False
        if supervised and (state.position == state.period or done == len(desired)):
            here, watched = slice(watched, done), done
            _supervise(
                state, memory, samples, desired[here], all_outputs[here], all_errors[here], automatic, points, path
            )
        if state.position == state.period:
            if supervised:
                _review(state, memory, samples, automatic, guarded)
            state.origin, state.position = state.origin + state.period, 0
    restore_mode(mode)
    return status


@uncounted_kernel
def _supervise(
    state: Any,
    memory: np.ndarray,
    samples: np.ndarray,
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    automatic: bool | None,
    points: np.ndarray | None,
    path: np.ndarray | None,
) -> None:
    """Guard and mix the latest outputs. Several groups at once are quicker, as they need not wait for each other."""
    position = state.position - len(targets)
    if automatic is None:
        supervision.watch(state, samples, position, targets, outputs, errors, points)
    elif path is None:
        supervision.steer(state, samples, position, targets, outputs, errors, samples[_FROZEN], points, None)
    else:
        loudspeaker = samples[_PLAYED_FAST], samples[_PLAYED_SLOW]
        supervision.steer(state, samples, position, targets, outputs, errors, samples[_FROZEN], points, loudspeaker)
        for i in range(len(targets)):
            errors[i] = targets[i] - sweeps.play(memory[PLAYED, 0], path, state.origin + position + i, outputs[i])


@uncounted_kernel
def _step_through(
    state: Any,
    memory: np.ndarray,
    samples: np.ndarray,
    fast: Any,
    played: Any,
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    automatic: bool | None,
    points: np.ndarray | None,
    path: np.ndarray | None,
) -> tuple[float, float]:
    """Take each sample's step, as a correction of the outputs after it. Return the desired and the error's energy."""
    lane, wanted, missed, cast = state.position & (LANES - 1), 0.0, 0.0, memory.dtype.type
    keep, steering = state.keep if state.learning else 1.0, automatic is not None and state.learning
    for past in range(lane):  # these came in an earlier call
        fast = _corrected(fast, samples[_ERRORS, past], samples, _LAGS, past, keep)
        if path is not None:
            played = _corrected(played, samples[_ERRORS, past], samples, _PLAIN_LAGS, past, keep)
    for i in range(len(targets)):
        k, output, target = np.uint64(lane + i), pick(fast, 0), targets[i]
        place = np.uint64(BEGIN + state.position + i)
        if points is not None:
            slow = samples[SLOW_OUTPUT, place] if steering else output
            target = nearest(points, slow + state.usual_mix * (output - slow))
        error = target - output
        if path is not None:
            samples[_PLAYED_FAST, place] = pick(played, 0)
            # The automatic step learns from the error that its present weights would have left.
            if not steering:
                output = pick(played, 0)
                error = cast(target - sweeps.play(memory[PLAYED, 0], path, state.origin + state.position + i, output))
            played = _corrected(played, error, samples, _PLAIN_LAGS, k, keep)
        fast = _corrected(fast, error, samples, _LAGS, k, keep)
        outputs[i], errors[i], samples[_ERRORS, k] = output, error, error
        samples[_GAINS, k] = error * samples[_RATES, k].real
        wanted, missed = wanted + power(target), missed + power(error)
    return wanted, missed


@uncounted_kernel
def _corrected(outputs: Any, error: Any, samples: np.ndarray, lags: int, k: int, keep: float) -> Any:
    """The outputs that follow sample k, after its step."""
    nothing, later = zeros(samples[lags]), rest(outputs)
    if keep != 1:
        later = add_multiple(nothing, keep, later)
    return add_multiple(
        later, error, add_multiple(nothing, samples[_RATES, k], load(samples[lags], np.int64(k) * LANES + 1))
    )


@uncounted_kernel
def _choose_rates(state: Any, samples: np.ndarray, lane: int, count: int, automatic: bool | None) -> None:
    """Write each sample's step, as divided by the energy for `nlms`."""
    lags, rates = samples[_LAGS], samples[_RATES]
    if automatic is None and not state.normalised:
        state.peak_energy *= 1 - count * FADE
        for k in range(lane, lane + count):
            rates[k], state.peak_energy = state.step, max(state.peak_energy, lags[k * LANES].real)
        return
    if not state.position:
        state.present_epsilon = state.epsilon if state.epsilon >= 0 else state.taps * automatic_epsilon(state)
    step, energies = state.step if automatic is None else _FAST_STEP, first_lanes(lags) + state.present_epsilon
    divided = where(energies > least_energy(samples), step / energies, 0)
    give(Group(0, 0, lane, LANES), zeros(rates) + divided, rates)  # earlier samples may have had another step
    if state.epsilon < 0 and state.reference_power < np.sqrt(TINY):  # no level is known yet
        for k in range(lane, lane + count):
            rates[k] /= 1 + _FIRST_CAUTION * state.taps / (state.position - lane + k + 1) ** 2


@uncounted_kernel
def _respond_at_start(
    state: Any, memory: np.ndarray, samples: np.ndarray, line: int, start: int, automatic: bool | None
) -> Any:
    """The group's outputs before its steps. With the automatic step, keep them and the slow filter's."""
    if automatic is None:
        return sweeps.outputs_of(memory, FAST, line, start, state.taps)
    fast, slow = sweeps.fast_and_slow_outputs(memory, line, start, state.taps)
    if not state.learning:
        return slow + share(state) * (fast - slow)
    place = BEGIN + (state.position & -LANES)
    if line == LINE:
        store(samples[_FROZEN], place, fast)
    store(samples[SLOW_OUTPUT if line == LINE else _PLAYED_SLOW], place, slow)
    return fast


@uncounted_kernel
def _first_above(errors: np.ndarray, most: float) -> int:
    for i in range(len(errors)):
        if not power(errors[i]) <= most:
            return i
    return 0


@uncounted_kernel
def _review(state: Any, memory: np.ndarray, samples: np.ndarray, automatic: bool | None, guarded: bool) -> None:
    reference, start = Energy(0.0, 0.0), state.origin - (state.taps - 1)
    for channel in range(memory.shape[1]):
        reference = supervision.measure(memory[LINE, channel, state.origin - 1 :], state.period, reference)
    supervision.note_reference(state, reference)
    if automatic is None:
        supervision.review_given_step(state, memory, samples, guarded)
        return
    errors = samples[WEIGHTED_ERROR, BEGIN:]
    for channel in range(memory.shape[1]):
        line, gradient = memory[LINE, channel], memory[GRADIENT, channel]
        for j in range(0, state.taps, LANES):
            store(gradient, j + 1, correlate(zeros(line), errors, line[np.uint64(start + j) :], state.period))
    precondition(state, memory)
    for i in range(0, state.period, LANES):
        store(samples[RESPONSE], BEGIN + i, sweeps.outputs_of(memory, DIRECTION, LINE, start + i, state.taps))
    supervision.review(state, memory, samples, reference)
