"""The online solver's passes over rows whose scaling is already known.

Each kernel updates `weights` (neurons × features) and `bias` in place, visits the rows in `order`, and
returns Σ weight·e², stopping early once that passes `plan.most_error`. Row i has the targets
`y[codes[i]]`, or `y[i]` where there are no codes.
"""

from typing import Any, NamedTuple

import numpy as np

from adaline.core.kernels.delta_rule import adapt, respond
from adaline.core.kernels.jit import inline, kernel
from adaline.core.kernels.row_access import column, prefetch, prefetch_dense, prefetch_row, row

_AHEAD = 8


class Plan(NamedTuple):
    first_step: float  # twice the rate; it changes evenly over the rows
    last_step: float
    penalty: float
    intercept: float  # 1 or 0
    per_weight: float  # 1 / the mean row weight
    guarded: bool  # never step past the minimum of the error on the step's own rows
    most_error: float
    batch: int


@kernel
def shuffle(order: np.ndarray, seed: np.uint64) -> None:
    """Fisher–Yates on the SplitMix64 generator, at a third of the time that NumPy takes."""
    for i in range(len(order) - 1, 0, -1):
        seed += np.uint64(0x9E3779B97F4A7C15)
        bits = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        j = np.uint64(min(i, int(np.int64(bits >> np.uint64(11)) * 2.0**-53 * (i + 1))))
        order[i], order[j] = order[j], order[i]


@inline
def _look_ahead(y: np.ndarray, codes: np.ndarray, weight: np.ndarray, i: int) -> None:
    if len(codes):
        prefetch(codes, i * codes.itemsize)
    else:
        prefetch(y, i * y.strides[0])
    if len(weight):
        prefetch(weight, i * weight.itemsize)


@inline
def _step_at(plan: Plan, position: int, count: int) -> float:
    return plan.first_step + (plan.last_step - plan.first_step) / count * position


@kernel
def learn_dense_rows(
    x: np.ndarray,
    y: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    z, squares, count = np.empty(len(gain)), 0.0, len(order)
    for position in range(count):
        ahead = order[min(position + _AHEAD, count - 1)]
        prefetch_row(x, ahead)
        _look_ahead(y, codes, weight, ahead)
        i = np.uint64(order[position])
        norm = plan.intercept
        for j in range(len(z)):
            z[j] = (x[i, j] - centre[j]) * gain[j]
            norm += z[j] * z[j]
        row_weight = weight[i] if len(weight) else 1.0
        step = _step_at(plan, position, count)
        keep = 1 - step * plan.penalty
        step *= row_weight * plan.per_weight
        if plan.guarded and step * norm > 1:
            step = 1 / norm
        targets = np.uint64(codes[i]) if len(codes) else i
        for neuron in range(len(bias)):
            own = weights[neuron]
            error = y[targets, neuron] - bias[neuron] - respond(own, z)
            squares += row_weight * error * error
            if plan.penalty:
                own *= keep
            adapt(own, step * error, z)
            bias[neuron] += step * plan.intercept * error
        if not squares <= plan.most_error:
            break
    return squares


@kernel
def learn_sparse_rows(
    x: Any,
    y: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    """Centring and the penalty touch every weight, so they are kept aside: w = scale·own − owed·mean."""
    mean = centre * gain
    mean_norm, squares, count = respond(mean, mean), 0.0, len(order)
    for neuron in range(len(bias)):
        own = weights[neuron]
        scale, owed, along_mean = 1.0, 0.0, respond(own, mean)
        for position in range(count):
            i = order[position]
            values, columns = row(x, i)
            product, overlap, norm = 0.0, 0.0, plan.intercept + mean_norm
            for k in range(len(values)):
                j = column(columns, k)
                value = values[k] * gain[j]
                product += own[j] * value
                overlap += mean[j] * value
                norm += value * (value - 2 * mean[j])
            output = bias[neuron] + scale * (product - along_mean) - owed * (overlap - mean_norm)
            error = y[codes[i] if len(codes) else i, neuron] - output
            row_weight = weight[i] if len(weight) else 1.0
            squares += row_weight * error * error
            if not squares <= plan.most_error:
                return squares

            step = _step_at(plan, position, count)
            scale, owed = scale * (1 - step * plan.penalty), owed * (1 - step * plan.penalty)
            if not 1e-6 < abs(scale) < 1e6:
                for j in range(len(own)):
                    own[j] *= scale
                scale, along_mean = 1.0, along_mean * scale
            step *= row_weight * plan.per_weight
            if plan.guarded and step * norm > 1:
                step = 1 / norm
            for k in range(len(values)):
                j = column(columns, k)
                own[j] += step * error / scale * values[k] * gain[j]
            along_mean += step * error / scale * overlap
            owed += step * error
            bias[neuron] += step * plan.intercept * error
        for j in range(len(own)):
            own[j] = scale * own[j] - owed * mean[j]
    return squares


@inline
def _row_times(x: Any, i: int, origin: np.ndarray, vector: np.ndarray) -> float:
    values, columns = row(x, i)
    total = 0.0
    for k in range(len(values)):
        j = column(columns, k)
        total += (values[k] - origin[j]) * vector[j]
    return total


@kernel
def learn_batches(
    x: Any,
    y: np.ndarray,
    codes: np.ndarray,
    weight: np.ndarray,
    order: np.ndarray,
    centre: np.ndarray,
    gain: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    plan: Plan,
) -> float:
    # A dense row is centred value by value; a sparse one through its products, or it would fill in.
    origin = centre * (row(x, 0)[1] is None)
    rest = centre - origin
    scaled, slope, squares, count = np.empty(len(gain)), np.empty(len(gain)), 0.0, len(order)
    for start in range(0, count, plan.batch):
        stop = min(start + plan.batch, count)
        share = plan.per_weight / (stop - start)
        for neuron in range(len(bias)):
            own = weights[neuron]
            for j in range(len(own)):
                scaled[j], slope[j] = own[j] * gain[j], 0.0
            offset, total = bias[neuron] - respond(scaled, rest), 0.0
            for position in range(start, stop):
                ahead = order[min(position + _AHEAD, count - 1)]
                prefetch_dense(x, ahead)
                _look_ahead(y, codes, weight, ahead)
                i = order[position]
                error = y[codes[i] if len(codes) else i, neuron] - offset - _row_times(x, i, origin, scaled)
                weighted = error * weight[i] if len(weight) else error
                squares += weighted * error
                total += weighted
                values, columns = row(x, i)
                for k in range(len(values)):
                    j = column(columns, k)
                    slope[j] += weighted * (values[k] - origin[j])
            for j in range(len(own)):
                slope[j] = (slope[j] - total * rest[j]) * gain[j] * share - plan.penalty * own[j]
                scaled[j] = slope[j] * gain[j]
            bias_slope = total * share * plan.intercept

            step = _step_at(plan, start, count)
            if plan.guarded:
                step *= (stop - start) / min(plan.batch, count)  # a short last batch counts for less
                length = respond(slope, slope)
                offset, bend = bias_slope - respond(scaled, rest), plan.penalty * length
                for i in order[start:stop]:
                    change = offset + _row_times(x, i, origin, scaled)
                    bend += change * change * share * (weight[i] if len(weight) else 1.0)
                if step * bend > length + bias_slope**2:
                    step = (length + bias_slope**2) / bend
            adapt(own, step, slope)
            bias[neuron] += step * bias_slope
        if not squares <= plan.most_error:
            break
    return squares
