"""The automatic step of `lms`, `nlms` and `block`: a fast filter, a slow one and a mix of their outputs.

The fast filter is the rule itself with a large step, so the mix converges and tracks as that does. The slow filter
(`slow.py`) settles low. `mixing.py` chooses between them. A rule notes each sample's errors here, and asks for a review
after every period of 8 to 4,096 samples.
"""

from typing import Any, NamedTuple

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters import guard, mixing, slow
from adaline.signals.filters.groups import follow, give, group_at, take
from adaline.signals.filters.state import (
    BEGIN,
    DESIRED,
    FADE,
    FAST,
    FAST_ERROR,
    FAST_OUTPUT,
    FROZEN_ERROR,
    MEAN_CHANGE,
    MUTE,
    NOISE_RATE,
    PRECISION,
    RESPONSE,
    SLOW,
    SLOW_ERROR,
    SLOW_OUTPUT,
    TINY,
    WEIGHT_ROWS,
    WEIGHTED_ERROR,
    clipped,
    least_energy,
    nearest,
    power,
    real_product,
)
from adaline.signals.filters.vectors import LANES, inner, load, store, where, zeros

_MEAN_SAMPLES = 64.0  # over which the means of the last few reviews are taken
_MOST_CORRELATION = 0.99  # of successive samples; whitening then spans 46 dB, which float32 can bear
_LEAST_INDEPENDENT = 0.07  # of the error's samples
_EAGER_TAPS = 128  # up to these, the first review is too long to wait for, and the output starts as the fast filter's


class Energy(NamedTuple):
    """Of a stretch of signal, and of its differences from sample to sample."""

    total: float
    roughness: float


def start(state: np.ndarray, taps: int, period: int) -> None:
    state["taps"], state["period"], state["trusted"] = taps, period, True
    state["usual_mix"] = taps <= _EAGER_TAPS


def mixed_weights(state: np.ndarray, fast: np.ndarray, slow: np.ndarray) -> np.ndarray:
    """The weights that give the next output."""
    return slow + mixing.share(state[0]) * (fast - slow) if state["step"][0] < 0 else fast.copy()


def set_weights(weights: np.ndarray, values: np.ndarray) -> None:
    weights[:WEIGHT_ROWS] = 0
    weights[[FAST, SLOW], :, : values.shape[1]] = values


@uncounted_kernel
def watch(
    state: Any,
    samples: np.ndarray,
    position: int,
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    points: np.ndarray | None,
) -> None:
    """With a given step: note samples, which start at a `position` in the period, and guard their outputs."""
    count = len(outputs)
    for start in range(position & -LANES, position + count, LANES):
        group = group_at(start, position, count)
        output, error = take(group, outputs, samples[FAST_OUTPUT]), take(group, errors, samples[FAST_ERROR])
        target = take(group, targets, samples[DESIRED]) if points is None else output + error
        store(samples[DESIRED], group.place, target)
        follow(group, state.noise, 1 - NOISE_RATE, NOISE_RATE * inner(error, error))
        gain = guard.judge(state, group, output, target)
        if state.tolerance > 0 and points is None:
            give(group, gain * output, outputs)
            give(group, target - gain * output, errors)


@uncounted_kernel
def steer(
    state: Any,
    samples: np.ndarray,
    position: int,
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    frozen: np.ndarray,
    points: np.ndarray | None,
    played: tuple[np.ndarray, np.ndarray] | None,
) -> None:
    """With the automatic step: note samples, and replace the fast filter's outputs by the mix.

    The slow filter's outputs are in their row of `samples`. The row `frozen` holds those of the fast filter's weights
    of some samples ago. With `played`, those two rows are mixed instead.
    """
    count, tiny = len(outputs), np.finfo(samples.real.dtype).tiny
    if points is not None:  # the present mix depends on the errors, so the usual one makes the decisions
        targets = errors
        for i in range(count):
            settled = samples[SLOW_OUTPUT, BEGIN + position + i]
            targets[i] = nearest(points, settled + state.usual_mix * (outputs[i] - settled))
    for start in range(position & -LANES, position + count, LANES):
        group = group_at(start, position, count)
        target, fast = take(group, targets, samples[DESIRED]), take(group, outputs, samples[FAST_OUTPUT])
        place, settled_outputs = group.place, load(samples[SLOW_OUTPUT], group.place)
        fast_error, slow_error = target - fast, target - settled_outputs
        store(samples[FAST_ERROR], place, fast_error)
        store(samples[SLOW_ERROR], place, slow_error)
        store(samples[FROZEN_ERROR], place, target - load(frozen, place))

        # The slow filter's errors are divided by their recent power. Samples with no error do not count.
        slow_power = inner(slow_error, slow_error)
        _, noise = follow(group, state.noise, 1 - NOISE_RATE, NOISE_RATE * slow_power)
        precision = where(noise > tiny, where(slow_power > 0, 1 / noise, 0), 0)
        store(samples[PRECISION], place, zeros(targets) + precision)
        store(samples[WEIGHTED_ERROR], place, precision * slow_error)

        leading = mixing.leads(state, group, inner(fast_error, fast_error), slow_power)
        output = mixing.mixed(state, leading, fast, settled_outputs)
        gain = guard.judge(state, group, output, target)
        if played is not None:
            output = mixing.mixed(state, leading, load(played[0], place), load(played[1], place))
        if points is None:
            output = gain * output
        give(group, output, outputs)
        give(group, target - output, errors)
    if points is not None:
        for i in range(count):
            errors[i] = nearest(points, outputs[i]) - outputs[i]


@uncounted_kernel
def measure(signal: np.ndarray, count: int, before: Energy) -> Energy:
    """Add the energies of the `count` samples after the first."""
    total, roughness = before
    for i in range(count):
        total += power(signal[i + 1])
        roughness += power(signal[i + 1] - signal[i])
    return Energy(total, roughness)


@uncounted_kernel
def note_reference(state: Any, reference: Energy) -> None:
    """The first part of a review. With the automatic step, `slow.precondition` follows."""
    fade = 1 - state.period * FADE
    state.surging = reference.total * state.seen > guard.SURGE * state.reference_power * state.period
    state.seen = state.seen * fade + state.period
    state.reference_power = state.reference_power * fade + reference.total + TINY
    state.reference_roughness = state.reference_roughness * fade + reference.roughness + TINY
    state.correlation = _correlation(state.reference_power, state.reference_roughness)


@uncounted_kernel
def review_given_step(state: Any, weights: np.ndarray, samples: np.ndarray, guarded: bool) -> None:
    desired, error = _note_desired(state, samples)
    if guarded and guard.is_lost(state, error, desired):
        _scale_row(state, weights, FAST, FAST, 0.0)


@uncounted_kernel
def review(state: Any, weights: np.ndarray, samples: np.ndarray, reference: Energy) -> None:
    """Compare the two filters, and let the slow one learn. The response is the delay line times its direction."""
    period, nothing, (desired, fast) = state.period, Energy(TINY, 0.0), _note_desired(state, samples)
    slow_errors, frozen_errors = samples[SLOW_ERROR, BEGIN - 1 :], samples[FROZEN_ERROR, BEGIN - 1 :]
    error, frozen = measure(slow_errors, period, nothing), measure(frozen_errors, period, nothing)
    slow_errors[0], frozen_errors[0] = slow_errors[period], frozen_errors[period]
    product = difference = precision = curvature = 0.0
    for i in range(period):
        apart = samples[SLOW_ERROR, BEGIN + i] - samples[FAST_ERROR, BEGIN + i]
        product += real_product(samples[SLOW_ERROR, BEGIN + i], apart)
        difference += power(apart)
        precision += samples[PRECISION, BEGIN + i].real
        curvature += samples[PRECISION, BEGIN + i].real * power(samples[RESPONSE, BEGIN + i])

    rate, white = min(period / _MEAN_SAMPLES, 0.5), _whitened(reference, state.correlation) / (1 - state.correlation**2)
    state.mean_energy += rate * (white * state.taps - state.mean_energy)
    state.mean_error += rate * (error.total - state.mean_error)
    state.mean_roughness += rate * (error.roughness - state.mean_roughness) + TINY
    smoothness = _correlation(state.mean_error, state.mean_roughness)
    independence = max((1 - smoothness**2) / (1 + smoothness**2), _LEAST_INDEPENDENT)  # speech has few such samples
    plain_gain = np.log(error.total / frozen.total)
    white_gain = np.log(_whitened(error, smoothness) / _whitened(frozen, smoothness))

    changed = mixing.proves_better(state, plain_gain, white_gain, independence)
    promise = max(product, 0.0) / (difference + TINY) * product / error.total
    mixing.weigh_doubt(state, plain_gain, white_gain, promise, error.total)
    mixing.decide_trust(state, reference.total, fast, desired)
    mixing.choose_mix(state, product, difference, error.total)

    if state.keep != 1:
        _scale_row(state, weights, SLOW, SLOW, state.keep**period)
    if changed or guard.is_lost(state, error.total, desired):
        _scale_row(state, weights, SLOW, FAST, 1.0 if changed else 0.0)
        _scale_row(state, weights, MEAN_CHANGE, MEAN_CHANGE, 0.0)
        if changed:
            slow.start_afresh(state)
    elif reference.total > least_energy(samples) and 0 < state.slope < np.inf and curvature < np.inf:
        slow.learn(state, weights, white / (weights.shape[1] * period) * precision, curvature, independence, rate)
    if guard.is_lost(state, fast, desired):
        _scale_row(state, weights, FAST, SLOW, 1.0)
    state.silence = 0 if desired > TINY else state.silence + period * (reference.total > 0)
    if state.silence > state.taps + MUTE:  # a muted microphone has taught nothing about the noise or the system
        state.uncertainty = state.least_noise = 0.0
        _scale_row(state, weights, MEAN_CHANGE, MEAN_CHANGE, 0.0)


@uncounted_kernel
def _note_desired(state: Any, samples: np.ndarray) -> tuple[float, float]:
    """Return the energies of the desired signal and of the fast filter's error."""
    desired = error = TINY
    for i in range(state.period):
        desired += power(samples[DESIRED, BEGIN + i])
        error += power(samples[FAST_ERROR, BEGIN + i])
    state.desired_power = state.desired_power * (1 - state.period * FADE) + desired
    return desired, error


@uncounted_kernel
def _correlation(total: float, roughness: float) -> float:
    """Of successive samples."""
    return clipped(1 - roughness / (2 * total), -_MOST_CORRELATION, _MOST_CORRELATION)


@uncounted_kernel
def _whitened(energy: Energy, correlation: float) -> float:
    """The energy of ``x[n] − correlation·x[n − 1]``. The bound only matters where the level jumps."""
    whitened = (1 - correlation) ** 2 * energy.total + correlation * energy.roughness
    return max(whitened, (1 - abs(correlation)) ** 2 * energy.total) + TINY


@uncounted_kernel
def _scale_row(state: Any, weights: np.ndarray, target: int, source: int, factor: float) -> None:
    """A factor of 0 clears even weights that have overflowed."""
    for channel in range(weights.shape[1]):
        for j in range(state.taps):
            weights[target, channel, j] = factor * weights[source, channel, j] if factor else 0
