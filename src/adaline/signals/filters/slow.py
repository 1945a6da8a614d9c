"""The slow filter of the automatic step, which settles low and holds still while the wanted signal is loud.

It is a Kalman filter whose covariance is one number, the uncertainty, times the inverse of the reference's correlation
matrix. Taking the reference for a first-order autoregression makes that inverse tridiagonal. Once a review, the filter
steps along the gradient of the squared error, with each sample weighted by the inverse of the error's recent power.
The gradient itself is not filtered, so the weights settle on the least-squares solution even where the reference is
the desired signal's own past.

The uncertainty falls as the filter learns. It rises while successive steps agree, which is the gradient of the squared
error with respect to the step size.
"""

from typing import Any

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.state import DIRECTION, GRADIENT, MEAN_CHANGE, SLOW, TINY, clipped, real_product

# The step s, by its odds s / (1 − s)
_MOST_ODDS = 4.0  # at the usual noise; higher odds learn no faster, and take longer to come down
_BOLD_WEIGHTS = 16.0  # more weights start with odds below 1, as they take long to undo a bad start
_LEAST_ODDS = 0.001  # at the least noise, so that a change can still be noticed
_LONGEST_SETTLING = 50_000.0  # samples; the least odds are lower for a filter so short that it settles within these
_LEAST_NOISE_SAMPLES = 32_000.0  # over which the least noise is forgotten

_PUSH = 0.5  # what full agreement adds to the log of the uncertainty; more would follow chance
_STEADY_WEIGHTS = 16.0  # with fewer independent values, agreement is mostly chance and counts less
_MEMORY_PER_WEIGHT = 100.0  # a step counts as recent for at most so many samples for each weight,
_LEAST_MEMORY = 4000.0  # or for these, if they are more


@uncounted_kernel
def precondition(state: Any, weights: np.ndarray) -> None:
    """Turn the gradient, which starts at place 1 of its row, into the direction of the step."""
    taps, correlation, slope, real = state.taps, state.correlation, 0.0, weights.real.dtype.type
    middle, side = real((1 + correlation**2) / (1 - correlation**2)), real(correlation / (1 - correlation**2))
    for channel in range(weights.shape[1]):
        gradient, direction = weights[GRADIENT, channel], weights[DIRECTION, channel]
        gradient[0], gradient[taps + 1] = (
            correlation * gradient[1],
            correlation * gradient[taps],
        )  # the matrix's corners
        for j in range(taps):
            direction[j] = middle * gradient[j + 1] - side * (gradient[j] + gradient[j + 2])
            slope += real_product(gradient[j + 1], direction[j])
    state.slope = slope


@uncounted_kernel
def start_afresh(state: Any) -> None:
    """The system has changed, so what was learnt before counts for nothing."""
    state.uncertainty = state.least_uncertainty = _MOST_ODDS * state.mean_error / state.mean_energy


@uncounted_kernel
def learn(
    state: Any, weights: np.ndarray, information: float, curvature: float, independence: float, mean_rate: float
) -> None:
    """Take a step, and update the uncertainty.

    `information` is what the period adds to the inverse variance of each weight, and `curvature` is that of the
    weighted squared error along the direction. It keeps the step from overshooting on a reference of pure tones.
    """
    size, usual = state.taps * weights.shape[1], state.mean_error / state.mean_energy
    if not state.uncertainty:
        state.uncertainty = state.least_uncertainty = min(_MOST_ODDS, _BOLD_WEIGHTS / size) * usual
    least = state.least_noise * (1 + state.period / _LEAST_NOISE_SAMPLES)
    state.least_noise = min(least, usual) if least else usual
    step = state.uncertainty / (1 + state.uncertainty * curvature / state.slope)
    step = min(step, np.finfo(weights.real.dtype).max)  # which a faint reference can pass
    share = min(step * information, 1.0)  # of the weights' error that the step removes
    renewal = clipped(share, state.period / max(_MEMORY_PER_WEIGHT * size, _LEAST_MEMORY), 1.0)
    agreement, change = step * _descend(state, weights, step, renewal), step * (step * state.slope)
    state.mean_change += mean_rate * (change - state.mean_change) + TINY
    agreement = clipped(agreement / max(state.mean_change, change), -1.0, 1.0)
    push = _PUSH * agreement * np.sqrt(min(size / _STEADY_WEIGHTS * independence, 1.0))
    state.least_uncertainty /= 1 + min(state.least_uncertainty * information, 1.0)
    lowest = max(min(size / _LONGEST_SETTLING, _LEAST_ODDS) * state.least_noise, state.least_uncertainty)
    state.uncertainty = min(max(lowest, state.uncertainty * np.exp(push - share)), _MOST_ODDS * usual)


@uncounted_kernel
def _descend(state: Any, weights: np.ndarray, step: float, renewal: float) -> float:
    """Step along the direction, and return the gradient's product with the mean of the steps before."""
    agreement, real = 0.0, weights.real.dtype.type
    scale, fade = real(step), real(renewal)
    for channel in range(weights.shape[1]):
        gradient, direction = weights[GRADIENT, channel], weights[DIRECTION, channel]
        slow, mean = weights[SLOW, channel], weights[MEAN_CHANGE, channel]
        for j in range(state.taps):
            change = scale * direction[j]
            agreement += real_product(gradient[j + 1], mean[j])
            mean[j] += fade * (change - mean[j])
            slow[j] += change
    return agreement
