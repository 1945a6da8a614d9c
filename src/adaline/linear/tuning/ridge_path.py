"""Ridge regression at every alpha from one eigendecomposition, with exact leave-one-out errors.

With Z the scaled rows, W their weights and ``ZᵀWZ = V·diag(λ)·Vᵀ``, the penalty takes the share ``alpha/(λ + alpha)``
off the fit along each column of ``U = Z·V/√λ``. Leaving a row out divides its error by one minus its leverage. These
are the formulas of scikit-learn's ``RidgeCV``, which credits Rifkin and Lippert, "Notes on Regularized Least Squares".
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from adaline.linear.problem import Problem, Scaler, reciprocal
from adaline.linear.statistics.rows import Block, is_sparse
from adaline.linear.statistics.scaled import scaled_products

_ABSENT = 1e-13  # an eigenvalue under this share of the largest is rounding
_FITTED_ALONE = 1e-7  # a leverage this close to 1 is 1: that row alone decides the weights along some direction
_EVEN_SCALES = 1e6  # the ratio of the features' powers up to which one decomposition resolves them all
_VANISHING = 1e-9  # alpha = 0 is taken as a limit, at this share of the smallest eigenvalue


@dataclass(frozen=True)
class RidgePath:
    """One problem's ridge fits. Its r directions are those that the rows span."""

    eigenvalues: np.ndarray  # (r,)
    loadings: np.ndarray  # (r, neurons): the least-squares fit along each direction
    coordinates: Callable[[Block], np.ndarray] | None  # the rows of U for some of the training rows
    mean: np.ndarray  # (neurons,): the targets' means, or 0 with no intercept
    squares: np.ndarray  # (neurons,): Σ weight·(target − mean)²
    weight: float  # of all rows
    intercept: bool

    @staticmethod
    def from_statistics(problem: Problem) -> RidgePath:
        """From the Gram matrix, in features³ steps and with no pass over the rows."""
        statistics, d = problem.statistics, problem.features
        scaler = problem.penalised_scaler
        live = np.flatnonzero(scaler.gain)
        products = statistics.scatter[live] if len(live) else np.empty((0, len(statistics.origin)))
        if not problem.settings.fit_intercept:
            products += statistics.weight * np.multiply.outer(statistics.mean[live], statistics.mean)
        products *= scaler.gain[live, None]
        noise = problem.noise(scaler)[live] * statistics.weight**0.5
        eigenvalues, vectors = _decompose(products[:, live] * scaler.gain[live], noise)
        basis = np.zeros((d, len(eigenvalues)))
        basis[live] = vectors
        return _path(problem, eigenvalues, vectors.T @ products[:, d:], partial(_projected, scaler, basis))

    @staticmethod
    def from_rows(problem: Problem, block: Block) -> RidgePath:
        """From the products of rows with rows, for wide data. `block` holds all its rows, with rising numbers."""
        if block.weight is not None:
            block = block.take(np.flatnonzero(block.weight))
        assert block.numbers is not None
        weight = np.ones(len(block.y)) if block.weight is None else block.weight
        scaler = problem.penalised_scaler
        if is_sparse(block.x):  # centred only where digits would be lost
            z = scaler.shift(block.x)[0].multiply(scaler.gain).tocsr()
            kernel = (z @ z.T).toarray()
        else:
            problem.row_products = scaled_products(block.x, scaler.centre, scaler.gain, dtype=np.float64)
            kernel = problem.row_products.copy()
        uncentred = kernel.diagonal() @ weight
        if problem.settings.fit_intercept:
            shares = weight / weight.sum()
            kernel -= shares @ kernel
            kernel -= (kernel @ shares)[:, None]
        root = np.sqrt(weight)[:, None]
        kernel *= root
        kernel *= root.T
        eigenvalues, vectors = np.linalg.eigh(kernel)
        kept = eigenvalues > max(_ABSENT * uncentred, problem.noise(scaler).max() ** 2 * weight.sum())
        vectors = vectors[:, kept]
        loadings = vectors.T @ ((block.y - _target_means(problem)) * root)
        return _path(problem, eigenvalues[kept], loadings, partial(_looked_up, block.numbers, vectors / root))

    def without_rows(self) -> RidgePath:
        """Without the features² values that only `left_out_errors` needs."""
        return replace(self, coordinates=None)

    def _shrinkage(self, alphas: np.ndarray) -> np.ndarray:
        """(r, alphas): the share that the penalty takes off each direction."""
        alphas = np.where(alphas > 0, alphas, _VANISHING * self.eigenvalues.min(initial=np.inf))
        return alphas / (self.eigenvalues[:, None] + alphas)

    def freedom(self, alphas: np.ndarray) -> np.ndarray:
        """(alphas,): the degrees of freedom, which is the sum of all rows' leverages."""
        return (1 - self._shrinkage(alphas)).sum(axis=0) + self.intercept

    @property
    def rank(self) -> int:
        return len(self.eigenvalues) + self.intercept

    def left_out_errors(
        self, block: Block, left_out: np.ndarray, alphas: np.ndarray, neurons: slice = slice(None)
    ) -> np.ndarray:
        """(rows, alphas, neurons): each row's error, had the fit lacked the weight `left_out` of that row.

        `block.y` holds the targets of `neurons`.
        """
        assert self.coordinates is not None
        u, loadings, shrinkage = self.coordinates(block), self.loadings[:, neurons], self._shrinkage(alphas)
        powers = u * u
        errors = block.y - self.mean[neurons] - u.dot(loadings)
        slack = 1 - left_out * (self.intercept / self.weight + powers.sum(axis=1))
        # Such a row's error and slack both vanish with alpha. Their ratio does not, unless rounding is left in them.
        alone = slack < _FITTED_ALONE
        errors[alone], slack[alone] = 0.0, 0.0
        taken_off = (shrinkage[:, :, None] * loadings[:, None]).reshape(len(loadings), len(alphas) * errors.shape[1])
        penalised = u.dot(taken_off).reshape(len(u), len(alphas), errors.shape[1])
        penalised += errors[:, None]
        penalised *= reciprocal(slack[:, None] + left_out[:, None] * powers.dot(shrinkage))[:, :, None]
        return penalised

    def generalised_squares(self, alphas: np.ndarray, rows: float) -> np.ndarray:
        """(alphas,): Σe² over all neurons by generalised cross-validation, which gives every row the mean leverage.

        Two degrees of freedom are added, so that a fit with no rows to spare counts as bad, not as perfect.
        """
        shrinkage, fitted = self._shrinkage(alphas), (self.loadings**2).sum(axis=1)
        squares = max(self.squares.sum() - fitted.sum(), 0.0) + fitted @ shrinkage**2
        spare = 1 - (self.freedom(alphas) + 2) / rows
        return np.divide(squares, spare**2, out=np.full(len(alphas), np.inf), where=spare > 0)


def _path(
    problem: Problem, eigenvalues: np.ndarray, loadings: np.ndarray, coordinates: Callable[[Block], np.ndarray]
) -> RidgePath:
    statistics, intercept = problem.statistics, problem.settings.fit_intercept
    squares = (statistics.variance if intercept else problem.mean_square)[problem.features :] * statistics.weight
    return RidgePath(
        eigenvalues, loadings, coordinates, _target_means(problem), squares, statistics.weight, bool(intercept)
    )


def _target_means(problem: Problem) -> np.ndarray:
    return problem.statistics.mean[problem.features :] * problem.settings.fit_intercept


def _decompose(gram: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues λ that stand above the rounding `noise` of the columns, and V/√λ."""
    powers = gram.diagonal()
    uneven = len(gram) and powers.max() > _EVEN_SCALES * powers.min()
    sizes = np.sqrt(powers) if uneven else np.ones(len(gram))
    eigenvalues, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
    kept = eigenvalues > _ABSENT * eigenvalues.max(initial=0.0) + (noise / sizes) ** 2 @ vectors**2
    roots, vectors = np.sqrt(eigenvalues[kept]), vectors[:, kept]
    whitening = vectors / roots / sizes[:, None]
    if not uneven:
        return roots**2, whitening
    # The rank was decided on correlations, where units cannot matter. An SVD turns those directions into eigenvectors.
    turn, singular_values = np.linalg.svd(roots[:, None] * vectors.T * sizes, full_matrices=False)[:2]
    return np.maximum(singular_values**2, np.finfo(np.float64).tiny), whitening @ turn


def _projected(scaler: Scaler, basis: np.ndarray, block: Block) -> np.ndarray:
    return scaler.design(block.x).forward(basis)


def _looked_up(numbers: np.ndarray, coordinates: np.ndarray, block: Block) -> np.ndarray:
    assert block.numbers is not None
    return coordinates[np.searchsorted(numbers, block.numbers)]
