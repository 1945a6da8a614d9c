"""The inverse of a Gram matrix: by one factorisation where that can be trusted, and otherwise by an SVD."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from adaline._common.threads import same_blas_limit
from adaline.linear.statistics.rows import EPSILON, cache_rows, spans

ARITHMETIC_NOISE = 64 * EPSILON  # of an R factor's singular values, relative to the largest
_PROBES = 4  # right sides that estimate the condition number; one alone might miss the weakest direction
_INPUT_NOISE_SHARE = 1e-3  # of the smallest eigenvalue; if rounded input could make more of it, the SVD decides
_SMALL = 12  # below this size LU is as fast, and having no square roots, it keeps the ties of a truth table exact
_THREADED = 1000  # from this size on, BLAS keeps its own threads
_LARGE = 4000  # below this size, Cholesky's halving of the work is not worth importing SciPy for


@dataclass
class Inverse:
    """The pseudo-inverse of a Gram matrix, and what was learnt on the way to it."""

    apply: Callable[[np.ndarray], np.ndarray]
    answer: np.ndarray
    rank: int
    inflation: float  # 1 / the smallest eigenvalue kept
    condition: float
    weakest: np.ndarray  # how much each feature takes part in that direction
    absent: np.ndarray  # and in the directions left out


def _solver(gram: np.ndarray, from_array: bool) -> Callable[[np.ndarray], np.ndarray]:
    """A table's result must not depend on what else the process has imported, so only arrays use a SciPy at hand."""
    if not (len(gram) >= _LARGE or (from_array and len(gram) >= _SMALL and "scipy.linalg" in sys.modules)):
        return partial(np.linalg.solve, gram)
    from scipy.linalg import lapack

    factorise, substitute = (
        (lapack.spotrf, lapack.spotrs) if gram.dtype == np.float32 else (lapack.dpotrf, lapack.dpotrs)
    )
    limit = same_blas_limit if len(gram) >= _THREADED else nullcontext
    with limit():
        factor, failed = factorise(gram.T, lower=True, clean=False, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError

    def solve_with_factor(right: np.ndarray) -> np.ndarray:
        with limit():
            return substitute(factor, right, lower=True)[0]

    return solve_with_factor


@lru_cache(16)
def _probes(size: int) -> np.ndarray:
    """Fixed values that behave like random ones."""
    return np.sin(np.arange(1.0, size * _PROBES + 1) ** 2).reshape(size, _PROBES)


def invert_directly(
    gram: np.ndarray, right: np.ndarray, noise: float, trusted: float, from_array: bool
) -> Inverse | None:
    """One factorisation, or None where it cannot be trusted. `gram` may be overwritten.

    A few extra right sides estimate the conditioning.
    """
    size = len(gram)
    norm = max(np.abs(gram[span]).sum(axis=1).max() for span in spans(size, cache_rows(gram)))
    try:
        inverse = _solver(gram, from_array)
        solved = inverse(np.concatenate([_probes(size), right], axis=1))
    except np.linalg.LinAlgError:
        return None
    responses = solved[:, :_PROBES]
    with np.errstate(all="ignore"):
        weakest = np.vecdot(responses, responses)
        inflation = weakest.sum() / abs(np.vdot(responses, _probes(size)))
    condition = inflation * norm
    if not (condition < trusted and inflation * noise**2 < _INPUT_NOISE_SHARE):
        return None
    return Inverse(inverse, solved[:, _PROBES:], size, inflation, condition, weakest, np.zeros(size))


def invert_by_svd(
    r_factor: np.ndarray, targets: np.ndarray, noise: np.ndarray, blur: float, ridge: float = 0.0
) -> Inverse:
    """Least squares on an R factor by SVD, without the directions that rounding alone could have made."""
    left, values, directions = np.linalg.svd(r_factor, full_matrices=False)
    return invert_decomposed(values, directions, left.T @ targets, noise, blur, ridge)


def invert_decomposed(
    values: np.ndarray, directions: np.ndarray, targets: np.ndarray, noise: np.ndarray, blur: float, ridge: float = 0.0
) -> Inverse:
    """The same from the falling singular values, the right singular vectors, and the targets along the left ones."""
    kept = values > np.sqrt(directions**2 @ noise**2) + blur * values[0]
    if not kept.any():
        nothing = np.zeros(directions.shape[1])
        return Inverse(np.zeros_like, np.zeros((len(nothing), targets.shape[1])), 0, 0, 1, nothing, nothing + 1)
    targets, values, directions = targets[kept], values[kept, None], directions[kept]
    eigenvalues = values**2 + ridge
    return Inverse(
        lambda gradient: directions.T @ (directions @ gradient / eigenvalues),
        directions.T @ (targets * values / eigenvalues),
        len(values),
        1 / eigenvalues[-1, 0],
        eigenvalues[0, 0] / eigenvalues[-1, 0],
        directions[-1] ** 2,
        1 - (directions**2).sum(axis=0),
    )
