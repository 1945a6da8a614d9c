"""An exact regression on very many nearly uncorrelated features, from a Gram matrix in float32.

Refinement gives the weights all their digits. But `partial_fit` may carry on from the Gram matrix once the rows are
gone, so two more things are needed. The statistics are made to agree with the refined weights, so that the matrix's
error touches only the change in the weights from then on. And the data must be so well conditioned that this change
keeps about half of float64's digits; all other data takes float64.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from adaline._common.limits import MAX_GRAM_VALUES
from adaline._common.threads import one_blas_thread
from adaline.linear.fit import Fit, joined
from adaline.linear.problem import Problem, Scaler, diagonal_of
from adaline.linear.settings import Settings
from adaline.linear.solvers.exact import balanced
from adaline.linear.solvers.inverse import Inverse, invert_directly, probes
from adaline.linear.solvers.mixed import in_float32_range, refine
from adaline.linear.statistics.rows import Rows, cache_rows, spans
from adaline.linear.statistics.scaled import scaled_products
from adaline.linear.statistics.sufficient import SufficientStatistics, compute_statistics

_LEAST_FEATURES = 1000  # with fewer, float64 takes at most a fifth longer
_LEAST_PRODUCTS = 1e10  # rows × features²; float64 takes some 50 ms for these, beside which the screening is short
_LEAST_ASPECT = 3  # rows for each feature; with fewer, chance alone correlates the features too much
_SMALLEST_EIGENVALUE, _CONTRACTION = 0.05, 1e-6  # of the correlations; and the matrix's error, as refinement finds it
_LARGEST_RIDGE = 0.1  # beside a unit diagonal; more would hide the smallest eigenvalue, which a later alpha may expose
_FARTHEST_MEAN = 1e6  # standard deviations; the rows are centred on the rounded mean, which further off costs digits
_INVERSE_ITERATIONS = 2  # enough to find one eigenvalue of 0.01 among thousands near 1
# The correlations of this many columns over this many rows have eigenvalues within 0.56 and 1.56 by chance.
_SCREENED_COLUMNS, _SCREENED_ROWS, _SCREENED_EIGENVALUES = 128, 2048, (0.4, 2.0)
_PAIR_ROWS, _PAIR_CORRELATION = 256, 0.42  # of signs: 6.7 standard errors, and what a correlation of 0.6 gives
_MOST_TIES = 0.05  # the share of sampled values that equal the one before; 20 equally common values give this


def fit_in_mixed_precision(rows: Rows, settings: Settings) -> Fit | None:
    """None wherever it does not apply. A sample of the rows usually shows that before any product is formed."""
    d = rows.features
    large = d >= _LEAST_FEATURES and rows.count >= max(_LEAST_ASPECT * d, _LEAST_PRODUCTS / d**2)
    dense_array = rows.from_array and rows.source and rows.density is None
    if not (large and d**2 <= MAX_GRAM_VALUES and dense_array and rows.targets == 1):
        return None
    block = rows.gather()
    plain = settings.method == "exact" and settings.alpha != "auto" and settings.fit_intercept and block.weight is None
    if not (plain and _looks_uncorrelated(block.x)):
        return None
    problem = Problem(compute_statistics(rows, diagonal=True)[0], d, rows.precision, settings, rows)
    scaler, ridge = balanced(problem)
    centred_well = (np.abs(problem.statistics.mean) < _FARTHEST_MEAN * np.sqrt(problem.statistics.variance)).all()
    if not (centred_well and problem.std.all() and in_float32_range(problem) and ridge.max() < _LARGEST_RIDGE):
        return None

    if _has_correlated_pair(block.x, scaler):
        return None
    gram = scaled_products(block.x, scaler.centre, scaler.gain / rows.count**0.5, of_rows=False, dtype=np.float32)
    diagonal_of(gram)[:] = 1.0  # with the penalty, and exactly
    inverse = invert_directly(gram.copy(), gram[:, :0], problem.noise(scaler).max(), np.inf, rows.from_array)
    if not inverse or not _smallest_eigenvalue(inverse) - ridge.max() > _SMALLEST_EIGENVALUE:
        return None

    mean, sweeps = problem.statistics.mean[d:], []
    centred = replace(problem)
    centred.scaler = scaler  # the one through which `sweep` sees the rows

    def residual(point: np.ndarray) -> np.ndarray:
        mse, gradient = centred.sweep(np.vstack([mean, point]))
        sweeps.append((point.copy(), mse, gradient[1:]))
        return gradient[1:] - ridge[:, None] * point

    point = refine(inverse, residual(np.zeros((d, 1))), residual, _CONTRACTION)
    if point is None:
        return None
    # The MSE is quadratic, so the last step's change in it follows from the gradients at the step's two ends.
    before, mse, gradient = sweeps[-1]
    loss = max(0.0, float(mse[0] - np.vdot(point - before, gradient + ridge[:, None] * point)))
    statistics = _agreeing_statistics(problem.statistics, scaler, gram, ridge, point[:, 0], loss)
    model = joined([scaler.to_user(np.vstack([mean, point]))], None)
    problems = [replace(problem, statistics=statistics, rows=None)]
    return Fit(model, "exact", np.array([loss]), loss, problems, [statistics], gap=0.0)


def _looks_uncorrelated(x: np.ndarray) -> bool:
    """From a sample of pairs of neighbouring columns, since those are the likeliest to be alike.

    Columns of few distinct values are turned down too: their rounding errors add up instead of cancelling.
    """
    firsts = np.linspace(0, x.shape[1] - 2, _SCREENED_COLUMNS // 2).astype(np.intp)
    sample = x[:: len(x) // _SCREENED_ROWS, np.concatenate([firsts, firsts + 1])]
    if ((sample[1:] == sample[:-1]).mean(axis=0) > _MOST_TIES).any():
        return False
    with np.errstate(all="ignore"), one_blas_thread():  # BLAS's threads would spin on through the next pass
        correlations = np.corrcoef(sample.T)
        if not np.isfinite(correlations).all():
            return False
        eigenvalues = np.linalg.eigvalsh(correlations)
    return bool(_SCREENED_EIGENVALUES[0] < eigenvalues[0] and eigenvalues[-1] < _SCREENED_EIGENVALUES[1])


def _has_correlated_pair(x: np.ndarray, scaler: Scaler) -> bool:
    """Among all the features, from a few rows. It goes by signs, which heavy tails cannot mislead."""
    signs = np.sign(x[:: len(x) // _PAIR_ROWS][:_PAIR_ROWS] - scaler.centre).astype(np.float32)
    signs -= signs.mean(axis=0)
    for span in spans(x.shape[1], _PAIR_ROWS):
        products = signs[:, span].T @ signs[:, span.start :]
        np.fill_diagonal(products, 0.0)
        if max(products.max(), -products.min()) > _PAIR_CORRELATION * _PAIR_ROWS:
            return True
    return False


def _smallest_eigenvalue(inverse: Inverse) -> float:
    vectors = inverse.apply(probes(inverse.rank))
    for _ in range(_INVERSE_ITERATIONS):
        vectors = inverse.apply(vectors / np.linalg.norm(vectors))
    return float(1 / np.linalg.norm(vectors))


def _agreeing_statistics(
    diagonal: SufficientStatistics, scaler: Scaler, gram: np.ndarray, ridge: np.ndarray, point: np.ndarray, mse: float
) -> SufficientStatistics:
    """The float32 Gram matrix in the user's units, with the target's sums that make `point` and `mse` its optimum."""
    d, weight = len(gram), diagonal.weight
    scatter, sizes = np.empty((d + 1, d + 1)), weight**0.5 / scaler.gain
    for span in spans(d, cache_rows(gram)):
        np.multiply(gram[span], sizes[span, None] * sizes, out=scatter[span, :d])
    diagonal_of(scatter)[:] = diagonal.scatter
    weights, penalised = point * scaler.gain, weight * ridge * point / scaler.gain
    fitted = scatter[:d, :d] @ weights
    scatter[d, :d] = scatter[:d, d] = fitted + penalised
    scatter[d, d] = weight * mse + weights @ (fitted + 2 * penalised)
    return replace(diagonal, scatter=scatter)
