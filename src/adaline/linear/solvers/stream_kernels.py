"""The Widrow–Hoff rule on a stream, whose means and variances are learnt row by row along with the weights.

Weights are kept in the user's units and the bias as the output at the running mean, so a change of scale never
changes what a neuron predicts.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from adaline._common.jit import inline, kernel, uncounted_kernel
from adaline._common.limits import LARGEST_LOSS, LARGEST_VALUE, TINY
from adaline.errors import DIVERGENCE_FACTOR
from adaline.linear.statistics.row_access import column, row

# Records, since Numba takes microseconds to work out the type of a named tuple on each call.
OPTIONS = np.dtype(
    (
        np.record,
        [
            ("rate", float),  # 0 where the step is derived
            ("alpha", float),
            ("intercept", float),  # 1 or 0
            ("centring", float),  # 1 or 0
            ("precision", float),  # the relative rounding of the input's own type
            ("batch", np.int64),
            ("scaling", bool),
            ("stops_at_divergence", bool),
        ],
    ),
    align=True,
)
STATE = np.dtype(
    (
        np.record,
        [
            ("bias", float),
            ("count", float),  # rows so far
            ("weight", float),  # the sum of their weights
            # For a derived step:
            ("level", float),  # the step times the mean squared length of a row
            ("mean_norm", float),  # that mean squared length
            ("bias_trace", float),
            ("agreement", float),  # the running size of what `_follow_drift` is given
            # For a given rate:
            ("largest_norm", float),
            ("target_power", float),
            ("start_error", float),
            ("running_error", float),
            ("diverged", bool),  # in this call
        ],
    ),
    align=True,
)


class Vectors(NamedTuple):
    """A neuron's state for each feature. They are stored as the rows of one array.

    Write to them only in a kernel that takes the tuple as an argument. Numba drops writes through a tuple that was
    built in the same function, as if nothing read them.
    """

    weights: np.ndarray
    centre: np.ndarray
    scatter: np.ndarray  # Σ weight·(x − centre)²
    trace: np.ndarray  # a fading sum of the recent steps
    pending: np.ndarray  # the steps of a batch that is not yet full
    direction: np.ndarray  # of the step on the current row, for each of its stored values


class _Response(NamedTuple):
    """The products of a row, less the centre, with three of the vectors; and its standardised squared length."""

    output: float
    traced: float
    pending: float
    norm: float


# The excess error (misadjustment) is half the level: 0.5% on a steady stream.
LOWEST_LEVEL, HIGHEST_LEVEL = 0.01, 0.5
_LEVEL_SPEED = 0.02  # the level needs some 200 agreeing rows to cross its range, so noise alone does not move it far
_LARGEST_PUSH = 3.0  # an outlier moves the level no more than three ordinary rows do
_AGREEMENT_ROWS = 100
_YOUNG_LEVEL = 3.0  # times features / rows: early on, steps of order 1/rows are needed to leave the start
_RUNNING_ERROR_ROWS = 64  # long enough that one outlier is not divergence
# With a given rate, a column that starts to vary late is scaled as if it lay at most this many deviations out.
_MOST_DEVIATIONS = 4.0


@inline
def _vectors_of(own: np.ndarray) -> Vectors:
    return Vectors(own[0], own[1], own[2], own[3], own[4], own[5])


@uncounted_kernel
def _observe(own: Vectors, state: Any, options: Any, values: np.ndarray, columns: Any, row_weight: float) -> _Response:
    """Respond to a row, and in the same sweep add it to the means and variances by Welford's update."""
    state.count += 1
    state.weight += row_weight
    per_weight = 1 / state.weight
    move, precision, scaling = row_weight * per_weight * options.centring, options.precision, options.scaling
    least = 1 / _MOST_DEVIATIONS**2 if options.rate else 0.0
    output, traced, pending, norm = 0.0, 0.0, 0.0, options.intercept
    for k in range(len(values)):
        j = column(columns, k)
        before = values[k] - own.centre[j]
        output += own.weights[j] * before
        traced += own.trace[j] * before
        pending += own.pending[j] * before
        after = before * (1 - move)
        own.centre[j] += before * move
        own.scatter[j] += row_weight * before * after
        variance = max(own.scatter[j] * per_weight, least * after * after)
        real = variance > (precision * own.centre[j]) ** 2
        direction = (after / variance if real else 0.0) if scaling else after
        own.direction[k] = direction
        norm += direction * after
    return _Response(output, traced, pending, norm)


@uncounted_kernel
def _forget_unfounded(own: Vectors, values: np.ndarray, columns: Any, row_weight: float) -> float:
    """Clear the weights of columns that had hardly moved before this row, and return their part of the output."""
    output = 0.0
    for k in range(len(values)):
        j = column(columns, k)
        deviation = values[k] - own.centre[j]
        if 2 * row_weight * deviation * deviation > own.scatter[j]:
            output += own.weights[j] * deviation
            own.weights[j] = own.trace[j] = 0.0
    return output


@inline
def _must_stop(state: Any, options: Any, target: float, error: float, share: float) -> bool:
    """Follow the running error under a given rate, and mark the neuron if it has diverged."""
    state.target_power += (target * target - state.target_power) * share
    if state.count == 1:
        state.start_error = error * error
    running = state.running_error + (error * error - state.running_error) / _RUNNING_ERROR_ROWS
    if not running <= DIVERGENCE_FACTOR * max(state.start_error, state.target_power):
        state.diverged = True
        if options.stops_at_divergence or not running <= LARGEST_LOSS:
            return True
    state.running_error = running
    return False


@inline
def _follow_drift(state: Any, agreement: float, features: int) -> None:
    """Raise the level while new errors agree with the recent steps, and lower it while they undo them."""
    state.agreement += (abs(agreement) - state.agreement) * max(1 / _AGREEMENT_ROWS, 1 / state.count)
    if state.agreement > 0:
        push = min(max(agreement / state.agreement, -_LARGEST_PUSH), _LARGEST_PUSH)
        lowest = max(LOWEST_LEVEL, _YOUNG_LEVEL * features / state.count)
        state.level = min(max(state.level * (1 + _LEVEL_SPEED * push), lowest), HIGHEST_LEVEL)


@uncounted_kernel
def _decay(own: Vectors, keep: float) -> None:
    for j in range(len(own.weights)):
        own.weights[j] *= keep


@uncounted_kernel
def _step(own: Vectors, into: np.ndarray, count: int, columns: Any, size: float, fade: float) -> None:
    for k in range(count):
        j = column(columns, k)
        change = size * own.direction[k]
        into[j] += change
        own.trace[j] = own.trace[j] * fade + change


@uncounted_kernel
def _apply_batch(own: Vectors, keep: float, rows: int) -> None:
    for j in range(len(own.weights)):
        own.weights[j] = own.weights[j] * keep + own.pending[j] / rows
        own.pending[j] = 0.0


@uncounted_kernel
def learn_rows(
    x: Any, y: np.ndarray, weight: np.ndarray, vectors: np.ndarray, states: np.ndarray, settings: np.ndarray
) -> float:
    """Learn rows in order and return their mean e². `y` and `weight`, if not empty, are rows × neurons, flattened."""
    options, neurons = settings[0], len(states)
    count, rate, batch = len(y) // neurons, options.rate, options.batch
    squares, total_weight = 0.0, 0.0
    for neuron in range(neurons):
        own, state = _vectors_of(vectors[neuron]), states[neuron]
        into = own.pending if batch > 1 else own.weights
        waiting, bias_waiting, keep = 0, 0.0, 1.0
        for i in range(count):
            row_weight = weight[i * neurons + neuron] if len(weight) else 1.0
            if not row_weight > 0:
                continue
            target, (values, columns) = y[i * neurons + neuron], row(x, i)
            output, traced, pending, norm = _observe(own, state, options, values, columns, row_weight)
            share, penalty = row_weight / state.weight, options.alpha / state.weight
            move, importance = share * options.centring, share * state.count
            error = target - state.bias - output
            squares += row_weight * error * error
            total_weight += row_weight
            if not rate and move < 1 and error * error > 2 * (error + output) ** 2:  # the weights doubled e²
                output -= _forget_unfounded(own, values, columns, row_weight) / (1 - move)
                error = target - state.bias - output
            agreement = error * (traced + state.bias_trace)
            # The centre has moved, and whatever is held at the centre moves with it.
            state.bias += move * output
            state.bias_trace += move * traced
            bias_waiting += move * pending

            if rate:
                state.largest_norm = max(state.largest_norm, norm * importance + penalty)
                if _must_stop(state, options, target, error, share):
                    break
                gain = bias_gain = 2 * rate * importance
                keep = 1 - 2 * rate * penalty
            else:
                state.mean_norm += (norm - state.mean_norm) * share
                _follow_drift(state, agreement, len(own.weights))
                step = state.level / (state.mean_norm + penalty + TINY) * min(batch, count)
                gain = min(step * importance, 1 / norm) if norm else 0.0
                bias_gain = max(gain, share)  # at first the bias is simply the mean error
                keep = max(0.0, 1 - step * penalty)

            if penalty and batch == 1:
                _decay(own, keep)
            fade = max(-1.0, 1 - gain / batch)
            _step(own, into, len(values), columns, gain * error, fade)
            state.bias_trace = state.bias_trace * fade + gain * error * options.intercept
            bias_waiting += bias_gain * error * options.intercept
            waiting += 1
            if waiting == batch:
                if batch > 1:
                    _apply_batch(own, keep, waiting)
                state.bias += bias_waiting / waiting
                waiting, bias_waiting = 0, 0.0
        if waiting:
            _apply_batch(own, keep, waiting)
            state.bias += bias_waiting / waiting
    return squares / total_weight if total_weight else np.nan


@inline
def _usable(values: np.ndarray) -> bool:
    bad = 0
    for k in range(len(values)):
        bad += not abs(values[k]) <= LARGEST_VALUE
    return bad == 0


@inline
def _may_diverge(own: Vectors, state: Any, values: np.ndarray, target: float, row_weight: float) -> bool:
    """False only where `_must_stop` is sure not to mark the neuron."""
    error = target - state.bias
    for j in range(len(values)):
        error -= own.weights[j] * (values[j] - own.centre[j])
    least_power = state.target_power * state.weight / (state.weight + row_weight)
    return not 2 * max(error * error, state.running_error) <= DIVERGENCE_FACTOR * max(state.start_error, least_power)


@partial(kernel, _nrt=False, nogil=False)
def try_row(
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    vectors: np.ndarray,
    state_bytes: np.ndarray,
    option_bytes: np.ndarray,
) -> float:
    """`learn_rows` for one unchecked row. If it is unusable or may diverge, nothing changes and NaN is returned.

    Releasing the GIL and working out the types of two record arrays would take twice as long as the step.
    """
    states, settings = state_bytes.view(STATE), option_bytes.view(OPTIONS)
    if not (_usable(x[0]) and _usable(y)):
        return np.nan
    for neuron in range(len(states) if settings[0].rate else 0):
        row_weight = weight[neuron] if len(weight) else 1.0
        if row_weight > 0 and _may_diverge(_vectors_of(vectors[neuron]), states[neuron], x[0], y[neuron], row_weight):
            return np.nan
    return learn_rows(x, y, weight, vectors, states, settings)
