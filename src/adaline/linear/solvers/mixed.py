"""Mixed precision: products in float32 take half the time, and iterative refinement in float64 restores the digits.

The matrix is formed as well as factorised in float32, so each residual is taken from the rows. The loop here gives
up when it converges slowly, since float64 is still to be tried. That of `exact` must go on: this one's rule for
stopping would cost it up to seven digits.
"""

from collections.abc import Callable

import numpy as np

from adaline._common.limits import TINY
from adaline._common.threads import one_blas_thread
from adaline.linear.problem import Problem
from adaline.linear.solvers.inverse import Inverse
from adaline.linear.statistics.rows import EPSILON

_FLOAT32_RANGE = 1e12  # standard deviations within this factor of 1 can be squared and summed in float32
_MOST_STEPS = 6
_CONTRACTION = 1e-3  # refinement gives up if a step is more than this share of the one before


def in_float32_range(problem: Problem) -> bool:
    std = problem.std[problem.std > 0]
    return bool(len(std) and std.min() > 1 / _FLOAT32_RANGE and std.max() < _FLOAT32_RANGE)


def refine(inverse: Inverse, right: np.ndarray, residual: Callable[[np.ndarray], np.ndarray]) -> np.ndarray | None:
    """The answer to float64's digits, or None if a step is more than `_CONTRACTION` times the one before."""
    rounding = EPSILON * inverse.condition  # smaller steps may be no more than the residual's own rounding
    wanted = EPSILON * inverse.condition**0.5  # the error of a QR factorisation

    def solved(right: np.ndarray) -> np.ndarray:
        scale = np.abs(right).max(axis=0) + TINY  # into float32's range
        return inverse.apply(right / scale) * scale

    with one_blas_thread():  # NumPy's and SciPy's threads would each spin while the other's work
        answer, before = solved(right), np.ones(right.shape[1])
        for _ in range(_MOST_STEPS):
            step = solved(residual(answer))
            answer += step
            size = np.abs(step).max(axis=0) / (np.abs(answer).max(axis=0) + TINY)
            if not (size <= np.maximum(_CONTRACTION * before, rounding)).all():
                break
            # Steps shrink geometrically, so the next one can be foretold.
            if ((size**2 <= wanted * before) | (size > _CONTRACTION * before)).all():
                return answer
            before = size
    return None
