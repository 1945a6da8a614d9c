"""Batch gradient descent on ``mean(e²) + penalty·‖weights‖²``.

It runs in closed form on the Gram matrix, or epoch by epoch on the rows. Both give the same numbers. "Gradient" here
is ``mean(e·[1, z]) − penalty·weights``, which is −½ times the objective's, so a step adds ``2·rate·gradient``.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import replace
from functools import cached_property
from math import isqrt

import numpy as np

from adaline._common.limits import LARGEST_LOSS
from adaline._common.threads import one_blas_thread
from adaline.linear.problem import Problem, diagonal_of
from adaline.linear.solvers.interface import Descent, Divergence, Job
from adaline.linear.statistics.compiling import worth_compiling
from adaline.linear.statistics.rows import spans

ALLOWED_GAP = 1e-6
EPOCH_CAP = 1_000_000
EPOCH_CAP_ON_ROWS = 10_000  # each of these reads the data

# Descent has converged when the gradient is 1e-11 of the target's standard deviation, or 1e-15 of its size.
_CONVERGED, _CONVERGED_BY_ROUNDING = 1e-22, 1e-30  # squared
_ERROR_ROUNDING = 1e-12  # relative to the targets; a smaller rise of the objective is not divergence
_EIGENVALUE_ROUNDING = 1e-14  # relative to the largest
_LANCZOS_TOLERANCE = 1e-10
_SAVED_PER_VALUE, _USUAL_EPOCHS_ON_ROWS = 2.5e-10, 100  # seconds by the compiled pass; a guess where none are set
_LOG_OVERFLOW = float(np.log(np.finfo(np.float64).max))
_LOG_NEGLIGIBLE = -40.0  # e⁻⁴⁰ is below float64's rounding of 1
_SPAN_EPOCHS, _SPAN_VALUES = 4096, 2**17  # worked out at a time, so that the tables of powers stay in the cache


def descend(job: Job) -> list[Descent]:
    settings = job.settings

    def run(epochs: int | None) -> list[Descent]:
        return [
            surface_of(_settled(problem)).descend(
                start, settings.learning_rate, epochs, job.cap, settings.record_weights
            )
            for problem, start in zip(job.problems, job.starts, strict=True)
        ]

    descents = run(settings.epochs)
    last = min((descent.epochs for descent in descents if descent.overflowed), default=0)
    if 0 < last < max(descent.epochs for descent in descents):  # all neurons stop with the first that overflows
        descents = [replace(descent, overflowed=True) for descent in run(last)]
    return descents


def stable_rate(problem: Problem) -> float:
    return surface_of(problem).stable_rate


def surface_of(problem: Problem) -> GramSurface | RowSurface:
    problem = problem.with_gram()
    return GramSurface(problem) if problem.statistics.has_gram else RowSurface(problem)


def _settled(problem: Problem) -> Problem:
    has_gram = problem.statistics.has_gram or problem.form_gram
    return problem if has_gram else replace(problem, rows=problem.rows and problem.rows.settled())


class _Surface:
    """What descent on the Gram matrix and on the rows share: the rate, and the tests for convergence and divergence."""

    largest_eigenvalue: float
    cap: int

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.free = slice(0 if problem.settings.fit_intercept else 1, None)
        self.penalties = np.append(0.0, np.full(problem.features, problem.penalty))
        self.stops_at_rise = problem.settings.on_divergence == "raise"

    @property
    def stable_rate(self) -> float:
        return 1 / self.largest_eigenvalue if self.largest_eigenvalue > 0 else np.inf

    def _rate(self, given: float | None) -> float:
        """Half the stable rate converges along the top eigenvector in one step, and overshoots along none."""
        return given or (self.stable_rate / 2 if self.largest_eigenvalue > 0 else 1.0)

    def _size(self, start_objective: np.ndarray) -> np.ndarray:
        return np.maximum(start_objective, self.problem.mean_square[self.problem.features :])

    def _tolerance(self, start_objective: np.ndarray) -> np.ndarray:
        """The squared gradient at which descent counts as converged."""
        problem = self.problem
        mean_eigenvalue = (problem.std**2 * problem.scaler.gain**2).mean() or 1.0
        variance = problem.statistics.variance[problem.features :]
        return mean_eigenvalue * (_CONVERGED * variance + _CONVERGED_BY_ROUNDING * self._size(start_objective))

    @staticmethod
    def _rose(rise: np.ndarray, before: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Errors are rounded relative to the targets, so a rise is measured against both."""
        return ~(rise <= _ERROR_ROUNDING * np.sqrt(np.abs(before)) * np.sqrt(size) + _ERROR_ROUNDING**2 * size)

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        raise NotImplementedError


def _rise_in(epoch: int | None) -> Divergence | None:
    return Divergence(epoch, "the error rose") if epoch else None


class GramSurface(_Surface):
    """Along each eigenvector the distance left shrinks by 1 − 2·rate·λ an epoch, so any epoch is a formula."""

    cap = EPOCH_CAP

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        gram, xty = problem.moments()
        diagonal_of(gram)[:] += self.penalties
        self.hessian, self.xty = gram[self.free, self.free], xty[self.free]
        values, self.basis = np.linalg.eigh(self.hessian)
        self.eigenvalues = np.maximum(values, 0.0)
        self.largest_eigenvalue = float(self.eigenvalues[-1])

    @property
    def smallest_eigenvalue(self) -> float:
        """Of the directions that are more than rounding."""
        present = self.eigenvalues[self.eigenvalues > _EIGENVALUE_ROUNDING * self.largest_eigenvalue]
        return float(present[0]) if len(present) else 0.0

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        problem, rate = self.problem, self._rate(rate)
        gradients = self.basis.T @ (self.xty - self.hessian @ start[self.free])
        # A direction with no gradient never moves, however unstable it is.
        shrink = np.where(gradients.any(axis=1), 2 * rate * self.eigenvalues, 0.0)
        start_objective = problem.mse(start) + problem.penalty_at(start)
        stable = shrink.max() < 2

        with np.errstate(all="ignore"):
            decay, squares = (1 - shrink) ** 2, gradients**2
            if epochs is None:
                epochs = min(cap, self.cap)
                epochs = self._epochs_to_converge(decay, squares, start_objective, epochs) if stable else epochs
            first_drops = 2 * rate * (2 - shrink)[:, None] * squares
            risen = None if stable else self._first_rise(decay, first_drops, start_objective, epochs)
            overflowed = False
            if risen and self.stops_at_rise:
                epochs = risen
            elif risen:
                finite = max(risen, self._finite_epochs(decay, first_drops, start_objective, epochs))
                epochs, overflowed = finite, finite < epochs

            def travelled(epochs: np.ndarray) -> np.ndarray:
                """Neurons × eigenvectors × epochs."""
                return _geometric_sums(shrink, epochs) * (2 * rate * gradients.T[:, :, None])

            point = start.copy()
            point[self.free] += self.basis @ travelled(np.array([epochs]))[:, :, 0].T
            drops = _series(decay, first_drops.sum(axis=1, keepdims=True) / start.shape[1], epochs)[:, 0]
            losses = np.zeros(1 + epochs)
            if risen:
                losses[1:] = -drops.cumsum()
                losses += start_objective.mean()
            else:  # summed from the end, so that a large start does not swamp a small finish
                losses[:-1] = drops[::-1].cumsum()[::-1]
                losses += (problem.mse(point) + problem.penalty_at(point)).mean()

            history = np.zeros((epochs, *start.shape)) if record else None
            for span in spans(epochs, max(64, _SPAN_VALUES // start.size)) if record or problem.penalty else ():
                moves = travelled(np.arange(span.start + 1, span.stop + 1))
                if history is not None:
                    history[span, self.free] = (self.basis @ moves + start[self.free].T[:, :, None]).T
                if problem.penalty:
                    losses[1:][span] -= self._penalty_along(moves + (start[self.free].T @ self.basis)[:, :, None])
            if problem.penalty:
                losses[0] -= np.mean(problem.penalty_at(start))
            return Descent(point, np.maximum(losses, 0.0), history, rate, _rise_in(risen), overflowed)

    def _epochs_to_converge(self, decay: np.ndarray, squares: np.ndarray, start_objective: np.ndarray, cap: int) -> int:
        """Directions whose eigenvalues are only the input's rounding need not converge."""
        problem, tolerance = self.problem, self._tolerance(start_objective)
        noise = np.append(0.0, problem.noise(problem.scaler))[self.free]
        real = squares * (self.eigenvalues > noise**2 @ self.basis**2)[:, None]
        return 1 + bisect_left(range(1, cap), True, key=lambda epoch: bool((decay**epoch @ real <= tolerance).all()))

    def _penalty_along(self, coordinates: np.ndarray) -> np.ndarray:
        squares = (coordinates**2).sum(axis=1)
        if self.problem.settings.fit_intercept:
            squares -= (self.basis[0] @ coordinates) ** 2
        return self.problem.penalty * squares.mean(axis=0)

    def _first_rise(
        self, decay: np.ndarray, first_drops: np.ndarray, start_objective: np.ndarray, epochs: int
    ) -> int | None:
        objective, size = start_objective, self._size(start_objective)
        length = int(np.clip(_LOG_OVERFLOW / 8 / np.log(decay.max()), 1, _SPAN_EPOCHS))  # far too short to overflow
        for span in spans(epochs, length):
            drops = _series(decay, first_drops * decay[:, None] ** span.start, span.stop - span.start)
            after = objective - drops.cumsum(axis=0)
            rose = self._rose(-drops, np.vstack([objective, after[:-1]]), size).any(axis=1)
            if rose.any():
                return span.start + int(rose.argmax()) + 1
            objective = after[-1]
        return None

    @staticmethod
    def _finite_epochs(decay: np.ndarray, first_drops: np.ndarray, start_objective: np.ndarray, epochs: int) -> int:
        """How many of the epochs leave the objective below LARGEST_LOSS."""
        epochs = int(min(epochs, 1 + _LOG_OVERFLOW / np.log(decay.max())))
        fits = (start_objective - _series(decay, first_drops, epochs).cumsum(axis=0) <= LARGEST_LOSS).all(axis=1)
        return epochs if fits.all() else int(fits.argmin())


def _geometric_sums(shrink: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Σₖ (1 − shrink)ᵏ over each count of terms, as shrinks × counts. Logarithms keep a tiny shrink's digits."""
    shrink = np.maximum(shrink, 1e-200)  # at 0 the formula is 0/0, and its limit is the count
    logs = np.log1p(np.where(shrink > 1, shrink - 2, -shrink))
    lost = -np.expm1(np.maximum(logs[:, None] * counts, _LOG_NEGLIGIBLE))  # 1 − |1 − shrink|ᵏ
    if (swings := shrink > 1).any():
        lost[swings] = np.where(counts & 1, 2 - lost[swings], lost[swings])
    return lost / shrink[:, None]


def _series(ratios: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """Σᵢ first[i]·ratios[i]ᵏ for each k below count, as one product of two short tables of powers."""
    side = isqrt(count - 1) + 1
    near, far = ratios ** np.arange(side)[:, None], ratios ** np.arange(0, count, side)[:, None]
    return ((far * first.T[:, None, :]) @ near.T).reshape(first.shape[1], -1)[:, :count].T


class RowSurface(_Surface):
    """For data so wide, or epochs so few, that the Gram matrix would cost more than it saves."""

    cap = EPOCH_CAP_ON_ROWS

    @cached_property
    def _compiled(self) -> bool:
        rows, epochs = self.problem.rows, self.problem.settings.epochs or _USUAL_EPOCHS_ON_ROWS
        return rows is not None and rows.density is None and worth_compiling(rows, _SAVED_PER_VALUE, epochs)

    def _gradient(self, point: np.ndarray, targets: bool = True) -> tuple[np.ndarray, np.ndarray]:
        mse, gradient = self.problem.sweep(point, targets=targets, compiled=self._compiled)
        gradient[0] *= self.problem.settings.fit_intercept
        return mse, gradient - self.penalties[:, None] * point

    @cached_property
    def largest_eigenvalue(self) -> float:  # type: ignore[override]
        """By Lanczos iteration, which needs only products with the Hessian."""
        from scipy.sparse.linalg import LinearOperator, eigsh

        size = 1 + self.problem.features
        movable = np.append(float(self.problem.settings.fit_intercept), np.ones(size - 1))

        def hessian_times(direction: np.ndarray) -> np.ndarray:
            return -self._gradient((direction.ravel() * movable)[:, None], targets=False)[1][:, 0]

        guess = np.sin(np.arange(1.0, size + 1) ** 2)
        if not hessian_times(guess).any():
            return 0.0
        operator = LinearOperator((size, size), hessian_times, dtype=np.float64)
        with one_blas_thread():  # the products have threads of their own
            top = eigsh(operator, 1, which="LA", v0=guess, tol=_LANCZOS_TOLERANCE, return_eigenvectors=False)
        return float(top[0])

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        with one_blas_thread():  # its threads would spin between passes, on the cores that the passes need
            return self._descend(start, self._rate(rate), epochs, cap, record)

    def _descend(self, start: np.ndarray, rate: float, epochs: int | None, cap: int, record: bool) -> Descent:
        problem = self.problem
        point, risen, overflowed = start, None, False
        mse, gradient = self._gradient(point)
        objective = mse + problem.penalty_at(point)
        size, tolerance = self._size(objective), self._tolerance(objective)
        losses, history = [mse.mean()], []
        with np.errstate(all="ignore"):
            for epoch in range(1, 1 + (epochs or min(cap, self.cap))):
                stepped = point + 2 * rate * gradient
                if epoch == epochs:  # no step follows
                    mse = problem.sweep(stepped, gradient=False)[0]
                else:
                    mse, gradient = self._gradient(stepped)
                before, objective = objective, mse + problem.penalty_at(stepped)
                if overflowed := bool(risen) and not (objective <= LARGEST_LOSS).all():
                    break
                point = stepped
                losses.append(mse.mean())
                if record:
                    history.append(point)
                if not risen and self._rose(objective - before, before, size).any() and rate >= self.stable_rate:
                    risen = epoch
                converged = epochs is None and ((gradient**2).sum(axis=0) <= tolerance).all()
                if converged or (risen and self.stops_at_rise):
                    break
        recorded = np.array(history) if record else None
        return Descent(point, np.array(losses), recorded, rate, _rise_in(risen), overflowed)
