"""Ridge regression in memory, with a penalty for each group of features that the data choose."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adaline.linear.problem import diagonal_of, reciprocal

_MAX_SIGNAL_TO_NOISE = 1e9  # caps rows × a weight's prior variance, so that the Cholesky factor always exists
_MIN_VARIANCE = 1e-14
_MIN_NOISE = 1e-12  # of the targets' variance; below it the residual sum of squares is mostly rounding
_POOLING_STEPS = 5
_PLATEAU_DECADES = 5
_PLATEAU_DIP = 5.0  # a larger fall in the log evidence is no plateau
_SMALL_MATRIX = 48
_LEVERAGE_ROWS = 128  # of the triangular factor at a time, which skips most of its zeros


class Features(NamedTuple):
    """What is known of each feature of a `GroupedRidge`."""

    group: np.ndarray
    prior: np.ndarray  # its weight's prior variance, relative to its group's
    tag: np.ndarray  # the caller's own number for it


class GroupedRidge:
    """Bayesian ridge regression, tuned by MacKay's evidence procedure.

    The weight of feature j has the prior variance ``noise · variance[group[j]] · prior[j]``, which is a ridge penalty
    of 1 / (variance · prior). Each group belongs to a family, whose variances are drawn towards their common value.
    All targets share the variances.

    Parameters
    ----------
    targets : ndarray of shape (rows, targets)
    row_weights : ndarray of shape (rows,), with mean 1, or None
    capacity : int
        The most features that it will hold at once.
    """

    def __init__(self, targets: np.ndarray, row_weights: np.ndarray | None, capacity: int) -> None:
        self.rows = len(targets)
        self.row_weights = np.ones(self.rows) if row_weights is None else row_weights
        self.root_weights = np.sqrt(self.row_weights)
        self._weighted = row_weights is not None
        centred = (targets - self.row_weights @ targets / self.rows) * self.root_weights[:, None]
        self.target_scale = float(np.sqrt(np.mean(centred**2))) or 1.0
        self.targets = centred / self.target_scale
        self.features = Features(np.zeros(0, np.intp), np.zeros(0), np.zeros(0, np.intp))
        self.variance = np.zeros(0)
        self.family = np.zeros(0, np.intp)
        self._storage = np.empty((capacity, self.rows))
        self._gram = np.zeros((0, 0))  # of the first features; it catches up when it is needed
        self._xty = np.zeros((0, targets.shape[1]))

    def __len__(self) -> int:
        return len(self.features.group)

    @property
    def design(self) -> np.ndarray:
        """Features × rows, centred and times the roots of the row weights."""
        return self._storage[: len(self)]

    @property
    def prior_variances(self) -> np.ndarray:
        return np.minimum(self.variance[self.features.group] * self.features.prior, _MAX_SIGNAL_TO_NOISE / self.rows)

    def add_group(self, values: np.ndarray, prior: np.ndarray, tag: np.ndarray, variance: float, family: int) -> int:
        """Add features × rows as a new group, and return its number."""
        group, own = len(self.variance), self._storage[len(self) : len(self) + len(values)]
        own[:] = values
        own -= (own @ self.row_weights / self.rows)[:, None]
        if self._weighted:
            own *= self.root_weights
        added = np.full(len(values), group), prior, tag
        self.features = Features(*map(np.append, self.features, added))
        self.variance, self.family = np.append(self.variance, variance), np.append(self.family, family)
        self._xty = np.vstack([self._xty, own @ self.targets])
        return group

    def keep(self, wanted: np.ndarray) -> None:
        """Remove the other features, and solve again."""
        if wanted.all():
            return
        kept = np.flatnonzero(wanted)
        for place, feature in enumerate(kept.tolist()):
            if place != feature:
                self._storage[place] = self._storage[feature]
        in_gram = kept[kept < len(self._gram)]
        self._gram, self._xty = self._gram.take(in_gram, 0).take(in_gram, 1), self._xty[kept]
        self.features = Features(*(part[kept] for part in self.features))
        self.solve()

    def solve(self) -> None:
        """Find `weights`, each feature's degrees of freedom `dof`, `noise` and `log_evidence`."""
        deviations = np.sqrt(self.prior_variances)
        self._dual = len(self) > 1.5 * self.rows  # then rows × rows is the cheaper system
        if self._dual:
            scaled = self.design * deviations[:, None]
            system = scaled.T @ scaled
        else:
            system = self._full_gram() * deviations
            system *= deviations[:, None]
        diagonal_of(system)[:] += 1
        factor = inverse_cholesky(system)
        log_determinant = -2 * np.log(np.diag(factor)).sum()
        if self._dual:
            whitened = scaled @ factor.T
            self.dof = np.vecdot(whitened, whitened)
            self.weights = whitened @ (factor @ self.targets) * deviations[:, None]
        else:
            self.dof = np.maximum(1 - np.einsum("ij,ij->j", factor, factor), 0)
            factor *= deviations
            self.weights = factor.T @ (factor @ self._xty)
        self._factor = factor
        targets = self.targets.shape[1]
        objective = self.targets.size - np.vdot(self.weights, self._xty)
        self.noise = max(float(objective) / (targets * (self.rows - 1)), _MIN_NOISE)
        self.log_evidence = -targets / 2 * (log_determinant + (self.rows - 1) * np.log(self.noise))

    def _full_gram(self) -> np.ndarray:
        known = len(self._gram)
        if known < len(self):
            old, new = self.design[:known], self.design[known:]
            cross = new @ old.T
            self._gram = np.block([[self._gram, cross.T], [cross, new @ new.T]])
        return self._gram

    def tune(self, pooling: tuple[float, ...], steps: int, tolerance: float = 0.5) -> None:
        """Re-estimate the variances, at most `steps` times and until the log evidence changes by less than `tolerance`.

        `pooling` says for each family how many degrees of freedom its common variance counts for in each group's.
        """
        self.solve()
        for _ in range(steps):
            group, groups = self.features.group, len(self.variance)
            squares = np.bincount(group, np.mean(self.weights**2, axis=1) / self.features.prior, groups) / self.noise
            dof = np.bincount(group, self.dof, groups)
            for family, strength in enumerate(pooling):
                members = np.flatnonzero((self.family == family) & (dof > _MIN_VARIANCE))
                if len(members):
                    self.variance[members] = _pooled(squares[members], dof[members], strength)
            before = self.log_evidence
            self.solve()
            if abs(self.log_evidence - before) < tolerance:
                break

    def try_lighter_penalties(self) -> bool:
        """Go through ever larger variances, and move to the best if its evidence is clearly higher.

        With nearly collinear features, such as a spectrum's, the evidence has a long plateau on which `tune` stops.
        """
        start = best = dict(vars(self))
        for _ in range(_PLATEAU_DECADES):
            self.variance = self.variance * 10
            self.solve()
            if self.log_evidence > max(best["log_evidence"], start["log_evidence"] + 1):
                best = dict(vars(self))
            elif self.log_evidence < best["log_evidence"] - _PLATEAU_DIP:
                break
        vars(self).update(best)
        return best is not start

    def posterior_variances(self) -> np.ndarray:
        return self.noise * self.prior_variances * np.maximum(1 - self.dof, 1 / _MAX_SIGNAL_TO_NOISE)

    def chi_squares(self) -> np.ndarray:
        """Each weight's square over its posterior variance, averaged over the targets."""
        return np.mean(self.weights**2, axis=1) / self.posterior_variances()

    def noise_ratios(self, errors: np.ndarray) -> np.ndarray:
        """How many times noisier than average the rows are that each feature's weight rests on, and at least 1.

        The evidence takes all rows to be equally noisy. A penalty times this ratio makes up for that.
        """
        squares = np.mean(errors**2, axis=1) * self.row_weights
        noisy = np.einsum("ij,ij,j->i", self.design, self.design, squares)
        return np.maximum(noisy * reciprocal(np.vecdot(self.design, self.design) * squares.mean()), 1)

    def residuals(self) -> np.ndarray:
        """Rows × targets, on the scale of `targets`."""
        return self.targets - (self.weights.T @ self.design).T

    def leave_one_out_errors(self) -> np.ndarray:
        """Rows × targets, in the targets' own units: each row's error had the weights been fitted without it."""
        if self._dual:
            leverage = 1 - np.einsum("ij,ij->j", self._factor, self._factor)
        else:
            leverage = np.zeros(self.rows)
            for start in range(0, len(self), _LEVERAGE_ROWS):
                stop = start + _LEVERAGE_ROWS
                whitened = self._factor[start:stop, :stop] @ self.design[:stop]
                leverage += np.einsum("ij,ij->j", whitened, whitened)
        remainder = np.maximum(1 - leverage - self.row_weights / self.rows, 1 / _MAX_SIGNAL_TO_NOISE)
        return self.residuals() * (self.target_scale / (remainder * self.root_weights))[:, None]


def _pooled(squares: np.ndarray, dof: np.ndarray, strength: float) -> np.ndarray:
    """MacKay's update, squares / dof, with `strength` more degrees of freedom at the family's common variance."""
    squares = np.maximum(squares, _MIN_VARIANCE * dof)
    common = squares.sum() / dof.sum()
    shares = dof / (dof + strength)
    for _ in range(_POOLING_STEPS):  # a harmonic mean, which a few strong groups cannot carry away
        common = shares.sum() / (dof / (squares + strength * common)).sum()
    return (squares + strength * common) / (dof + strength)


def inverse_cholesky(matrix: np.ndarray) -> np.ndarray:
    """The lower triangular F with Fᵀ·F = matrix⁻¹, in the matrix's place. NumPy has none, so this goes by halves."""
    if len(matrix) <= _SMALL_MATRIX:
        matrix[:] = np.linalg.inv(np.linalg.cholesky(matrix))
        return matrix
    half = len(matrix) // 2
    first = inverse_cholesky(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    matrix[half:, half:] -= below @ below.T
    second = inverse_cholesky(matrix[half:, half:])
    np.matmul(second, below @ -first, out=matrix[half:, :half])
    matrix[:half, half:] = 0
    return matrix
