"""The `rls` rule: recursive least squares with exponential forgetting.

It keeps the inverse of the reference's correlation matrix, as padasip's manual sets out under "Algorithm Explanation".
"""

from typing import Any

import numpy as np

from adaline._common.delta_rule import adapt, respond
from adaline._common.jit import uncounted_kernel
from adaline._common.subnormals import flush_subnormals, restore_mode
from adaline.signals.filters import supervision
from adaline.signals.filters.state import (
    BEGIN,
    DONE,
    FADE,
    MUTE,
    NOISE_RATE,
    OUT_OF_RANGE,
    SAMPLE_ROWS,
    TINY,
    Setup,
    clear,
    clipped,
    in_range,
    least_energy,
    nearest,
    power,
    real_product,
)
from adaline.signals.filters.vectors import LANES

MOST_WEIGHTS = 1024  # a second of sound then takes 4 s; with 4,096 it would take 4 minutes

_START = 1e-3  # the automatic epsilon, in the power of the first sample
_MOST_SCALE = 1024.0  # rounding's asymmetry grows with the scale, and is removed at this
# The most variance of a weight, over the reference's peak power, and of the output, in that of the noise.
_WIND_UP, _MOST_SURPRISE = 1e3, 1e8
_LOOSE_WIND_UP, _LOST_PRECISION = 1e8, 1e14  # with a given epsilon, where the textbook holds as long as it can
_WILD = 1e4  # an output with this many times the desired power after a surprise shows weights learnt from hiss
_YOUNG = 3  # samples for each weight; until then the weights are too wild to be held where they are
_QUIETEST = 1 / 8  # of the usual noise; trusting pauses more would make the filter slow to forget them
_WEIGHTS, _LINE, _GAIN = range(3)


class RecursiveLeastSquares:
    """`rls`, always in double precision. Weights and the delay line hold the newest sample first."""

    def __init__(self, setup: Setup, state: np.ndarray) -> None:
        size, dtype = setup.taps * setup.channels, np.promote_types(setup.dtype, float)
        self._setup, self._state, self._vectors = setup, state, np.zeros((3, size), dtype)
        self._inverse = np.eye(size, dtype=dtype)  # of the reference's correlation matrix, over state.scale
        self._samples = np.zeros((SAMPLE_ROWS, BEGIN + LANES), setup.dtype)  # for the guard

    def kernel(self, points: np.ndarray | None) -> tuple[Any, ...]:
        return _filter_samples, self._setup.channels, self._vectors, self._inverse, self._samples, self._state, points

    def get_weights(self) -> np.ndarray:
        return self._vectors[_WEIGHTS].reshape(self._setup.taps, -1).astype(self._setup.dtype)

    def set_weights(self, weights: np.ndarray) -> None:
        self._vectors[_WEIGHTS] = weights.ravel()

    def stable_step(self) -> float:
        return np.nan


@uncounted_kernel
def _filter_samples(
    channels: int,
    vectors: np.ndarray,
    inverse: np.ndarray,
    samples: np.ndarray,
    states: np.ndarray,
    points: np.ndarray | None,
    reference: np.ndarray,
    desired: np.ndarray,
    outputs: np.ndarray,
    errors: np.ndarray,
) -> int:
    """See `Rule.kernel`. The inverse is kept as a matrix times a scale, so that forgetting touches only the scale."""
    if not (in_range(reference) and in_range(desired)):
        return OUT_OF_RANGE
    mode, status = flush_subnormals(), DONE
    state, weights, line, gain, size = states[0], vectors[_WEIGHTS], vectors[_LINE], vectors[_GAIN], len(inverse)
    for n in range(len(desired)):
        for j in range(size - 1, channels - 1, -1):
            line[np.uint64(j)] = line[np.uint64(j - channels)]
        for j in range(channels):
            line[j] = reference[n * channels + j]
            state.peak_energy = max(state.peak_energy * (1 - FADE), power(line[j]))
        output = respond(weights, line)
        target = desired[n] if points is None else nearest(points, output)
        outputs[n] = output
        errors[n] = target - outputs[n]
        if not state.scale and (state.epsilon > 0 or state.peak_energy > least_energy(line)):
            state.scale = 1 / (state.epsilon if state.epsilon > 0 else _START * state.peak_energy)
        if not (state.learning and state.scale):
            continue
        _note_silence(state, inverse, line[0], target)
        variance = _project(inverse, line, gain)
        if not 0 <= variance * state.scale < (_MOST_SURPRISE if state.epsilon < 0 else _LOST_PRECISION):
            _start_again(state, inverse)
            if power(output) > _WILD * power(target):
                clear(weights)
                output = respond(weights, line)
                outputs[n], errors[n] = output, target
            variance = _project(inverse, line, gain)
        share = 1 / (state.forgetting * _relative_noise(state, target - output, size) / state.scale + variance)
        if state.keep != 1:
            for j in range(size):
                weights[j] *= state.keep
        adapt(weights, share * (target - output), gain)
        _downdate(inverse, gain, share)
        _forget(state, inverse, gain)
        if not np.isfinite(output):
            status = n
            break
    if status == DONE and state.tolerance and state.learning and points is None:
        _guard(state, samples, desired, outputs, errors)
    restore_mode(mode)
    return status


@uncounted_kernel
def _guard(state: Any, samples: np.ndarray, desired: np.ndarray, outputs: np.ndarray, errors: np.ndarray) -> None:
    """Learning does not depend on the guard, so it can follow afterwards, for one group of samples after another."""
    done = 0
    while done < len(desired):
        here = slice(done, min(done + LANES - state.position, len(desired)))
        supervision.watch(state, samples, state.position, desired[here], outputs[here], errors[here], None)
        state.position, done = (state.position + here.stop - done) % LANES, here.stop


@uncounted_kernel
def _note_silence(state: Any, inverse: np.ndarray, reference: Any, target: Any) -> None:
    """After a muted microphone, start again, or the silence would hold the weights at zero until it is forgotten."""
    if target == 0:
        state.silence += reference != 0
        return
    if state.weighted and state.silence > len(inverse) + MUTE:
        _start_again(state, inverse)
    state.silence = 0


@uncounted_kernel
def _relative_noise(state: Any, error: Any, size: int) -> float:
    """With default settings, a sample counts more where the error is quiet, as in the pauses of the wanted signal."""
    if not state.weighted or state.seen <= _YOUNG * size:
        return 1.0
    rate = max(1 - state.forgetting, 1 / (state.seen - _YOUNG * size))
    state.recent_error += max(rate, NOISE_RATE) * (power(error) - state.recent_error) + TINY
    state.mean_error += rate * (power(error) - state.mean_error) + TINY
    return clipped(state.recent_error / state.mean_error, _QUIETEST, 1.0)


@uncounted_kernel
def _project(inverse: np.ndarray, line: np.ndarray, gain: np.ndarray) -> float:
    """Write the conjugate of ``inverse @ conj(line)`` to `gain`, and return the output's variance."""
    for j in range(len(gain)):
        gain[j] = 0
    for i in range(len(gain)):
        row, sample = inverse[i], line[i]
        for j in range(len(gain)):
            gain[j] += row[j] * sample
    variance = 0.0
    for j in range(len(gain)):
        variance += real_product(gain[j], line[j])
    return variance


@uncounted_kernel
def _start_again(state: Any, inverse: np.ndarray) -> None:
    """What came before says nothing, as when the reference has become far louder. The weights stay."""
    for i in range(len(inverse)):
        for j in range(len(inverse)):
            inverse[i, j] = i == j
    state.scale, state.growth, state.seen = 1 / (_START * state.peak_energy + TINY), 1.0, 0.0


@uncounted_kernel
def _downdate(inverse: np.ndarray, gain: np.ndarray, share: float) -> None:
    for i in range(len(gain)):
        row, factor = inverse[i], share * gain[i].conjugate()
        for j in range(len(gain)):
            row[j] -= factor * gain[j]


@uncounted_kernel
def _forget(state: Any, inverse: np.ndarray, spare: np.ndarray) -> None:
    """Inflate the inverse, but not without bound in the directions that silence or a tone leaves unexcited."""
    size, i = len(inverse), state.next_checked
    state.scale, state.next_checked = state.scale / state.forgetting, (i + 1) % size
    state.growth = max(state.growth, 1.0) / state.forgetting  # the growth since the last tidying
    most = (_WIND_UP if state.epsilon < 0 else _LOOSE_WIND_UP) / state.peak_energy if state.peak_energy else 0.0
    most = max(most, _MOST_SCALE / state.epsilon)
    variance = inverse[i, i].real
    state.seen += 1
    if variance * state.scale > most and state.seen > _YOUNG * size:
        # As if this weight had been measured at its present value.
        for j in range(size):
            spare[j] = inverse[i, j]
        _downdate(inverse, spare, 1 / (variance + max(most / state.scale, 1e-6 * variance)))
    if state.growth > _MOST_SCALE:
        for i in range(size):
            for j in range(i + 1):
                inverse[i, j] = state.growth / 2 * (inverse[i, j] + inverse[j, i].conjugate())
                inverse[j, i] = inverse[i, j].conjugate()
        state.scale, state.growth = state.scale / state.growth, 1.0
