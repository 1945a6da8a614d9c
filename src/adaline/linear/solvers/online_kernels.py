"""The online solver's compiled loops, for rows whose scaler is already known.

Each `learn_` kernel takes the rows in their order, updates `weights` (neurons × features) and `bias` in
place, and returns Σ weight·e², stopping early once that passes `plan.most_error`.
"""

from typing import Any, NamedTuple

import numpy as np

from adaline._common.delta_rule import adapt, respond
from adaline._common.jit import inline, kernel, uncounted_kernel
from adaline._common.splitmix import splitmix64
from adaline.linear.solvers.online_sweep import GROUP, WEIGHTS, sweep
from adaline.linear.statistics.row_access import column, prefetch_row, row

_BYTES_AHEAD, _MOST_ROWS_AHEAD = 8192, 32  # about as much as a core can have on its way from memory
_DRAWN_AT_ONCE = 256
_SCALE_RANGE = 1e6  # a sparse neuron's scale is folded into its weights before it can cost them digits
_random_bits = inline(splitmix64)


class Plan(NamedTuple):
    first_step: float  # twice the rate
    slope: float  # its change from one row to the next
    most_error: float
    penalty: float
    intercept: float  # 1 or 0
    per_weight: float  # 1 / the mean row weight
    guarded: bool  # never step past the minimum of the error on the step's own rows
    batch: int


@inline
def _partner(seed: np.uint64, count: int, i: int) -> np.uint64:
    """A random place from 0 to i."""
    fraction = np.int64(_random_bits(seed, np.uint64(count - 1 - i)) >> np.uint64(11)) * 2.0**-53
    return np.uint64(min(i, int(fraction * (i + 1))))


def shuffle(order: np.ndarray, seed: np.uint64) -> None:
    """The Fisher–Yates shuffle."""
    _shuffle(order, seed, np.empty(_DRAWN_AT_ONCE, np.uint64))


@uncounted_kernel
def _shuffle(order: np.ndarray, seed: np.uint64, partners: np.ndarray) -> None:
    """Drawing the places apart from swapping lets many swaps wait for memory at once."""
    for top in range(len(order) - 1, 0, -_DRAWN_AT_ONCE):
        count = min(_DRAWN_AT_ONCE, top)
        for k in range(count):
            partners[k] = _partner(seed, len(order), top - k)
        for k in range(count):
            i, j = np.uint64(top - k), partners[k]
            order[i], order[j] = order[j], order[i]


@inline
def _rows_ahead(x: np.ndarray) -> int:
    return max(2 * GROUP, min(_MOST_ROWS_AHEAD, _BYTES_AHEAD // x.strides[0]))


@uncounted_kernel
def gather(x: np.ndarray, y: np.ndarray, order: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> None:
    """Copy x[order] and y[order], asking for rows well ahead. More work in this loop would let fewer travel at once."""
    ahead = _rows_ahead(x)
    for position in range(len(order)):
        coming = order[min(position + ahead, len(order) - 1)]
        prefetch_row(x, coming)
        prefetch_row(y, coming)
        i = np.uint64(order[position])
        for j in range(x.shape[1]):
            rows[position, j] = x[i, j]
        for j in range(y.shape[1]):
            targets[position, j] = y[i, j]


@inline
def _step_at(plan: Plan, position: int) -> float:
    return plan.first_step + plan.slope * position


@inline
def _row_step(plan: Plan, step: float, row_weight: float, norm: float) -> float:
    step *= row_weight * plan.per_weight
    return min(step, 1 / (plan.intercept + norm)) if plan.guarded else step


class _Row(NamedTuple):
    """What is known of a row before its error. Its step is ``weights = keep·weights + gain·error·z``."""

    target: float
    weight: float
    gain: float
    keep: float


@inline
def _row_at(plan: Plan, y: np.ndarray, weight: np.ndarray, neuron: int, position: int, norm: float) -> _Row:
    """Past the end, a row that changes nothing."""
    if position >= len(y):
        return _Row(0.0, 0.0, 0.0, 1.0)
    i, step = np.uint64(position), _step_at(plan, position)
    return _Row(y[i, np.uint64(neuron)], weight[i], _row_step(plan, step, weight[i], norm), 1 - step * plan.penalty)


@uncounted_kernel
def learn_dense_rows(
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    space: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    """One sweep takes the steps of four rows and responds to the next four. `space` is the scaler's `workspace`.

    A step along one row moves the output for another in proportion to their product. So the four errors follow exactly
    from the rows' Gram matrix, and only every fourth row waits for a sweep over the weights.
    """
    squares, one, ahead = 0.0, plan.intercept, _rows_ahead(x)
    for neuron in range(len(bias)):
        for j in range(x.shape[1]):
            space[WEIGHTS, j] = weights[neuron, j]
        offset, keep, changes = bias[neuron], 1.0, (0.0, 0.0, 0.0, 0.0)
        for at in range(0, len(y) + GROUP, GROUP):  # the last sweep only takes the steps that are left
            outputs, gram = sweep(space, keep, changes, x, at, ahead)
            if at >= len(y):
                break
            a = _row_at(plan, y, weight, neuron, at, gram[0][0])
            b = _row_at(plan, y, weight, neuron, at + 1, gram[1][1])
            c = _row_at(plan, y, weight, neuron, at + 2, gram[2][2])
            d = _row_at(plan, y, weight, neuron, at + 3, gram[3][3])
            error_a = a.target - offset - outputs[0]
            step_a = a.gain * error_a
            error_b = b.target - offset - a.keep * outputs[1] - step_a * (gram[0][1] + one)
            step_b = b.gain * error_b
            error_c = c.target - offset - a.keep * b.keep * outputs[2] - step_a * (b.keep * gram[0][2] + one)
            error_c -= step_b * (gram[1][2] + one)
            step_c = c.gain * error_c
            error_d = d.target - offset - a.keep * b.keep * c.keep * outputs[3]
            error_d -= step_a * (b.keep * c.keep * gram[0][3] + one) + step_b * (c.keep * gram[1][3] + one)
            error_d -= step_c * (gram[2][3] + one)
            step_d = d.gain * error_d

            added = a.weight * error_a**2, b.weight * error_b**2, c.weight * error_c**2, d.weight * error_d**2
            if not squares + added[0] + added[1] + added[2] + added[3] <= plan.most_error:
                for square in added:  # only as far as the first that is too much, since the next may overflow
                    squares += square if squares <= plan.most_error else 0.0
                break
            squares += added[0] + added[1] + added[2] + added[3]
            offset += (step_a + step_b + step_c + step_d) * one
            keep = a.keep * b.keep * c.keep * d.keep
            changes = step_a * b.keep * c.keep * d.keep, step_b * c.keep * d.keep, step_c * d.keep, step_d
        for j in range(x.shape[1]):
            weights[neuron, j] = space[WEIGHTS, j]
        bias[neuron] = offset
    return squares


@kernel
def learn_dense_epochs(
    x: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    learnt: np.ndarray,
    seeds: np.ndarray,
    steps: np.ndarray,
    space: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> np.ndarray:
    """Whole epochs of few rows, which take less time than a call. Returns Σ weight·e² for each that was run.

    `learnt` marks the rows to learn from. `seeds` shuffle the epochs, or are empty. `steps` holds each epoch's first
    step, and then the step at the end.
    """
    count, squares = learnt.sum(), np.zeros(len(steps) - 1)
    if not count:
        return squares
    rows, targets, row_weight = np.empty_like(x[:count]), np.empty_like(y[:count]), np.empty(count)
    order, partners = np.empty(len(y), np.intp), np.empty(_DRAWN_AT_ONCE, np.uint64)
    for epoch in range(len(squares)):
        if len(seeds) or not epoch:
            for i in range(len(order)):
                order[i] = i
            if len(seeds):
                _shuffle(order, seeds[epoch], partners)
            kept = 0
            for i in range(len(order)):
                order[kept] = order[i]
                kept += learnt[order[i]]
            gather(x, y, order[:count], rows, targets)
            for i in range(count):
                row_weight[i] = weight[order[i]]
        own = Plan(steps[epoch], (steps[epoch + 1] - steps[epoch]) / count, *plan[2:])
        squares[epoch] = learn_dense_rows(rows, targets, row_weight, space, weights, bias, own)
        if not squares[epoch] <= plan.most_error:
            return squares[: epoch + 1]
    return squares


@kernel
def learn_sparse_rows(
    x: Any,
    y: np.ndarray,
    weight: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    """Centring and the penalty touch every weight, so they are applied at the end: w = scale·own − owed·mean."""
    mean = centre * gain
    mean_norm, squares, count = respond(mean, mean), 0.0, len(y)
    for neuron in range(len(bias)):
        own = weights[neuron]
        scale, owed, along_mean = 1.0, 0.0, respond(own, mean)
        for i in range(count):
            values, columns = row(x, i)
            product, overlap, norm = 0.0, 0.0, mean_norm
            for k in range(len(values)):
                j = column(columns, k)
                value = values[k] * gain[j]
                product += own[j] * value
                overlap += mean[j] * value
                norm += value * (value - 2 * mean[j])
            error = y[i, neuron] - bias[neuron] - scale * (product - along_mean) + owed * (overlap - mean_norm)
            squares += weight[i] * error * error
            if not squares <= plan.most_error:
                break

            step = _step_at(plan, i)
            scale, owed = scale * (1 - step * plan.penalty), owed * (1 - step * plan.penalty)
            if not 1 / _SCALE_RANGE < abs(scale) < _SCALE_RANGE:
                for j in range(len(own)):
                    own[j] *= scale
                scale, along_mean = 1.0, along_mean * scale
            change = _row_step(plan, step, weight[i], norm) * error
            for k in range(len(values)):
                j = column(columns, k)
                own[j] += change / scale * values[k] * gain[j]
            along_mean += change / scale * overlap
            owed += change
            bias[neuron] += change * plan.intercept
        for j in range(len(own)):
            own[j] = scale * own[j] - owed * mean[j]
    return squares


@inline
def _row_times(x: Any, i: int, vector: np.ndarray) -> float:
    values, columns = row(x, i)
    total = 0.0
    for k in range(len(values)):
        total += values[k] * vector[column(columns, k)]
    return total


@kernel
def learn_batches(
    x: Any,
    y: np.ndarray,
    weight: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    """Rows are standardised through their products, so that sparse ones do not fill in."""
    scaled, gradient, squares, count = np.empty(len(gain)), np.empty(len(gain)), 0.0, len(y)
    for neuron in range(len(bias)):
        own = weights[neuron]
        for start in range(0, count, plan.batch):
            stop = min(start + plan.batch, count)
            share = plan.per_weight / (stop - start)
            for j in range(len(own)):
                scaled[j], gradient[j] = own[j] * gain[j], 0.0
            offset, total = bias[neuron] - respond(scaled, centre), 0.0
            for i in range(start, stop):
                error = y[i, neuron] - offset - _row_times(x, i, scaled)
                weighted = error * weight[i]
                squares += weighted * error
                total += weighted
                values, columns = row(x, i)
                for k in range(len(values)):
                    gradient[column(columns, k)] += weighted * values[k]
            if not squares <= plan.most_error:
                break
            for j in range(len(own)):
                gradient[j] = (gradient[j] - total * centre[j]) * gain[j] * share - plan.penalty * own[j]
                scaled[j] = gradient[j] * gain[j]
            bias_gradient = total * share * plan.intercept

            step = _step_at(plan, start)
            if plan.guarded:
                step *= (stop - start) / plan.batch  # a short last batch counts for less
                length = respond(gradient, gradient)
                offset, curvature = bias_gradient - respond(scaled, centre), plan.penalty * length
                for i in range(start, stop):
                    curvature += (offset + _row_times(x, i, scaled)) ** 2 * share * weight[i]
                if step * curvature > length + bias_gradient**2:
                    step = (length + bias_gradient**2) / curvature
            adapt(own, step, gradient)
            bias[neuron] += step * bias_gradient
    return squares
