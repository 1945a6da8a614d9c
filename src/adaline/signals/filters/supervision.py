"""The automatic step of `lms`, `nlms` and `block`: a fast filter, a slow one and a mix of their outputs.

The fast filter is the rule itself with a large step, so the mix converges and tracks as that does. The slow filter
(`slow.py`) settles low. `mixing.py` chooses between them. A rule notes each sample's errors here, and asks for a review
after every period of 8 to 4,096 samples.
"""

from typing import Any, NamedTuple

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters import guard, mixing, slow
from adaline.signals.filters.state import (
    DESIRED,
    FADE,
    FAST,
    FAST_ERROR,
    FROZEN_ERROR,
    MEAN_CHANGE,
    NOISE,
    NOISE_RATE,
    PRECISION,
    RESPONSE,
    SLOW,
    SLOW_ERROR,
    TINY,
    WEIGHT_ROWS,
    WEIGHTED_ERROR,
    clipped,
    nearest,
    power,
    real_product,
)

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
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    points: np.ndarray | None,
) -> None:
    """With a given step: note the next samples of the period, and guard their outputs."""
    place, guarded = state.position + 1, state.tolerance > 0 and points is None
    desired, fast_errors, noise = samples[DESIRED, place:], samples[FAST_ERROR, place:], state.recent_error
    levels = guard.read(state)
    for i in range(len(outputs)):
        target = targets[i] if points is None else outputs[i] + errors[i]
        desired[i], fast_errors[i] = target, errors[i]
        noise = (1 - NOISE_RATE) * noise + (NOISE_RATE * power(errors[i]) + TINY)
        trust, levels = guard.judge(levels, outputs[i], target)
        if trust < 1 and guarded:
            outputs[i] *= trust
            errors[i] = target - outputs[i]
    state.recent_error = noise
    guard.write(state, levels)


@uncounted_kernel
def steer(
    state: Any,
    samples: np.ndarray,
    targets: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
    frozen: np.ndarray,
    slow: np.ndarray,
    points: np.ndarray | None,
    played: tuple[np.ndarray, np.ndarray] | None,
) -> None:
    """With the automatic step: note the next samples of the period, and replace the fast filter's outputs by the mix.

    `frozen` holds the outputs of its weights of some samples ago. With `played`, those two signals are mixed instead.
    """
    rows, real, noise, lead = samples[:, state.position + 1 :], samples.real.dtype.type, state.recent_error, state.lead
    levels, usual_mix, leading_mix = guard.read(state), real(state.usual_mix), real(state.trusted)
    for i in range(len(outputs)):
        fast, mix = outputs[i], leading_mix if lead > 0 else usual_mix
        output = slow[i] + mix * (fast - slow[i])
        target = targets[i] if points is None else nearest(points, output)
        trust, levels = guard.judge(levels, output, target)
        if played is not None:
            output = played[1][i] + mix * (played[0][i] - played[1][i])
        if trust < 1 and points is None:
            output *= real(trust)
        fast_error, slow_error = target - fast, target - slow[i]
        rows[DESIRED, i], rows[FAST_ERROR, i], rows[SLOW_ERROR, i] = target, fast_error, slow_error
        rows[FROZEN_ERROR, i] = target - frozen[i]
        outputs[i], errors[i] = output, target - output
        noise = (1 - NOISE_RATE) * noise + (NOISE_RATE * power(slow_error) + TINY)
        rows[NOISE, i], lead = noise, mixing.next_lead(lead, power(fast_error), power(slow_error))
    state.recent_error, state.lead = noise, lead
    guard.write(state, levels)


@uncounted_kernel
def weigh_errors(state: Any, samples: np.ndarray) -> None:
    """Divide the slow filter's errors by their recent power. Samples with no error do not count."""
    real = samples.real.dtype.type
    for i in range(state.period):
        noise, error = samples[NOISE, i + 1].real, samples[SLOW_ERROR, i + 1]
        precision = real(1) / noise if (noise > np.finfo(real).tiny) & (error != 0) else real(0)
        samples[PRECISION, i + 1], samples[WEIGHTED_ERROR, i + 1] = precision, precision * error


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
    error, frozen = measure(samples[SLOW_ERROR], period, nothing), measure(samples[FROZEN_ERROR], period, nothing)
    samples[SLOW_ERROR, 0], samples[FROZEN_ERROR, 0] = samples[SLOW_ERROR, period], samples[FROZEN_ERROR, period]
    product = difference = precision = curvature = 0.0
    for i in range(period):
        apart = samples[SLOW_ERROR, i + 1] - samples[FAST_ERROR, i + 1]
        product += real_product(samples[SLOW_ERROR, i + 1], apart)
        difference += power(apart)
        precision += samples[PRECISION, i + 1].real
        curvature += samples[PRECISION, i + 1].real * power(samples[RESPONSE, i + 1])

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
    elif reference.total and 0 < state.slope < np.inf and curvature < np.inf:
        slow.learn(state, weights, white / (weights.shape[1] * period) * precision, curvature, independence, rate)
    if guard.is_lost(state, fast, desired):
        _scale_row(state, weights, FAST, SLOW, 1.0)


@uncounted_kernel
def _note_desired(state: Any, samples: np.ndarray) -> tuple[float, float]:
    """Return the energies of the desired signal and of the fast filter's error."""
    desired = error = TINY
    for i in range(state.period):
        desired += power(samples[DESIRED, i + 1])
        error += power(samples[FAST_ERROR, i + 1])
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
