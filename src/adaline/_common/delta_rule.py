"""The Widrow–Hoff rule on one row, shared by the online solver and the adaptive filters."""

from typing import Any

import numpy as np

from adaline._common.jit import inline


@inline
def respond(weights: np.ndarray, inputs: np.ndarray) -> Any:
    """The linear output, summed in the weights' own precision."""
    output = weights.dtype.type(0)
    for j in range(len(weights)):
        output += weights[j] * inputs[j]
    return output


@inline
def adapt(weights: np.ndarray, gain: Any, inputs: np.ndarray) -> None:
    """One step, where gain is the step size times the error."""
    for j in range(len(weights)):
        weights[j] += gain * inputs[j].conjugate()
