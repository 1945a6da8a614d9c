"""Batch descent: in closed form from a summary, or epoch by epoch on the rows. Both give the same numbers."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from adaline.core.problem import Problem
from adaline.core.rows import spans

EPOCH_CAP = 1_000_000
EPOCH_CAP_ON_ROWS = 10_000


@dataclass
class Descent:
    """Where one problem's neurons went."""

    point: np.ndarray  # (1 + features) × neurons
    losses: np.ndarray  # the MSE, averaged over the neurons: at the start, then for each epoch
    history: np.ndarray | None  # epochs × (1 + features) × neurons
    rate: float
    diverged: bool = False


class _Surface:
    """What the two ways share: the rate, and the tests for having arrived or gone wrong."""

    top_curvature: float
    cap: int

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.free = slice(0 if problem.settings.fit_intercept else 1, None)
        self.penalties = np.append(0.0, np.full(problem.features, problem.penalty))

    @property
    def stable_rate(self) -> float:
        return 1 / self.top_curvature if self.top_curvature > 0 else np.inf

    def _rate(self, given: float | None) -> float:
        """Half the limit settles the steepest direction in one step, and overshoots in none."""
        return given or (self.stable_rate / 2 if self.top_curvature > 0 else 1.0)

    def _size(self, start_objective: np.ndarray) -> np.ndarray:
        return np.maximum(start_objective, self.problem.mean_square[self.problem.features :])

    def _flat_slope(self, start_objective: np.ndarray) -> np.ndarray:
        """The squared slope at which descent counts as converged."""
        problem = self.problem
        curvature = (problem.spread**2 * problem.space.gain**2).mean() or 1.0
        variance = problem.summary.variance[problem.features :]
        return curvature * (1e-22 * variance + 1e-30 * self._size(start_objective))

    @staticmethod
    def _rose(rise: np.ndarray, before: np.ndarray, size: np.ndarray) -> np.ndarray:
        """Errors are rounded relative to the targets, so a rise is measured against both."""
        return ~(rise <= 1e-12 * np.sqrt(np.abs(before)) * np.sqrt(size) + 1e-24 * size)

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        raise NotImplementedError


class SummarySurface(_Surface):
    """Along each eigenvector the distance left shrinks by 1 − 2·rate·λ an epoch, so any epoch is a formula."""

    cap = EPOCH_CAP

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        inputs, targets = problem.moments()
        inputs[np.diag_indices_from(inputs)] += self.penalties
        self.hessian, self.pull = inputs[self.free, self.free], targets[self.free]
        values, self.basis = np.linalg.eigh(self.hessian)
        self.curvatures = np.maximum(values, 0.0)
        self.top_curvature = float(self.curvatures[-1])

    @property
    def fastest_rate(self) -> float:
        """The rate at which the slowest direction shrinks most."""
        present = self.curvatures[self.curvatures > 1e-14 * self.top_curvature]
        return 1 / (present[0] + present[-1]) if len(present) else np.inf

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        problem, rate = self.problem, self._rate(rate)
        slopes = self.basis.T @ (self.pull - self.hessian @ start[self.free])
        # A direction with no slope never moves, however unstable it is.
        shrink = np.where(slopes.any(axis=1), 2 * rate * self.curvatures, 0.0)
        start_objective = problem.mse(start) + problem.penalty_at(start)
        stable = shrink.max() < 2

        with np.errstate(all="ignore"):
            decay, squares = (1 - shrink) ** 2, slopes**2
            if epochs is None:
                flat = self._flat_slope(start_objective)
                # Nobody waits for a direction that only the rounding of the input has made.
                noise = np.append(0.0, problem.noise(problem.space))[self.free]
                real = squares * (self.curvatures > noise**2 @ self.basis**2)[:, None]
                arrived = lambda epoch: bool(stable and (decay**epoch @ real <= flat).all())  # noqa: E731
                epochs = 1 + bisect_left(range(1, min(cap, self.cap)), True, key=arrived)
            first_drops = 2 * rate * (2 - shrink)[:, None] * squares
            risen = None if stable else self._first_rise(decay, first_drops, start_objective, epochs)
            epochs = risen or epochs

            def points(at: np.ndarray) -> np.ndarray:
                """Epochs × eigenvectors × neurons: the distance travelled."""
                gentle = -np.expm1(at[:, None] * np.log1p(-np.minimum(shrink, 0.5)))
                sharp = shrink > 0.5
                gentle[:, sharp] = 1 - _powers(1 - shrink[sharp], at)
                return np.where(shrink > 0, gentle / shrink, at[:, None])[:, :, None] * (2 * rate * slopes)

            point = start.copy()
            point[self.free] += self.basis @ points(np.array([epochs]))[0]
            # Summed from the smaller end, so that a large start does not swamp a small finish.
            drops = _series(decay, first_drops.mean(axis=1, keepdims=True), epochs)[:, 0]
            if risen:
                losses = start_objective.mean() - np.append(0.0, drops.cumsum())
            else:
                end_objective = (problem.mse(point) + problem.penalty_at(point)).mean()
                losses = end_objective + np.append(drops[::-1].cumsum()[::-1], 0.0)

            history = np.zeros((epochs, *start.shape)) if record else None
            if record or problem.penalty:
                losses[0] -= problem.penalty_at(start).mean()
                for span in spans(epochs, max(64, 2**17 // start.size)):
                    travelled = points(np.arange(span.start + 1, span.stop + 1))
                    if history is not None:
                        history[span, self.free] = start[self.free] + np.tensordot(
                            travelled, self.basis, (1, 1)
                        ).transpose(0, 2, 1)
                    if problem.penalty:
                        losses[1:][span] -= self._penalty_along(travelled + self.basis.T @ start[self.free])
            return Descent(point, np.maximum(losses, 0.0), history, rate, bool(risen))

    def _penalty_along(self, coordinates: np.ndarray) -> np.ndarray:
        squares = (coordinates**2).sum(axis=1)
        if self.problem.settings.fit_intercept:
            squares -= np.einsum("i,kij->kj", self.basis[0], coordinates) ** 2
        return self.problem.penalty * squares.mean(axis=1)

    def _first_rise(
        self, decay: np.ndarray, first_drops: np.ndarray, start_objective: np.ndarray, epochs: int
    ) -> int | None:
        objective, size = start_objective, self._size(start_objective)
        length = int(np.clip(100 / np.log(decay.max()), 1, 4096))  # short enough not to overflow
        for span in spans(epochs, length):
            drops = _series(decay, first_drops * decay[:, None] ** span.start, span.stop - span.start)
            after = objective - drops.cumsum(axis=0)
            rose = self._rose(-drops, np.vstack([objective, after[:-1]]), size).any(axis=1)
            if rose.any():
                return span.start + int(rose.argmax()) + 1
            objective = after[-1]
        return None


def _powers(bases: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Exponents × bases. NumPy's power is slow on negative bases and on results that underflow."""
    sizes = np.exp(np.maximum(exponents[:, None] * np.log(np.abs(bases)), -700.0))
    return np.where((exponents[:, None] & 1).astype(bool) & (bases < 0), -sizes, sizes)


def _series(ratios: np.ndarray, first: np.ndarray, count: int) -> np.ndarray:
    """Σᵢ first[i]·ratios[i]ᵏ for each k below count, as one product of two short tables of powers."""
    side = isqrt(count - 1) + 1
    near = ratios ** np.arange(side)[:, None]
    far = ratios ** np.arange(0, count, side)[:, None]
    return np.einsum("aij,bi->abj", far[:, :, None] * first, near, optimize=count * first.size > 2**16).reshape(
        -1, first.shape[1]
    )[:count]


class RowSurface(_Surface):
    """For data so wide, or epochs so few, that a summary would cost more than it saves."""

    cap = EPOCH_CAP_ON_ROWS

    def _slope(self, point: np.ndarray, targets: bool = True) -> tuple[np.ndarray, np.ndarray]:
        mse, slope = self.problem.sweep(point, targets=targets)
        slope[0] *= self.problem.settings.fit_intercept
        return mse, slope - self.penalties[:, None] * point

    @cached_property
    def top_curvature(self) -> float:  # type: ignore[override]
        from scipy.sparse.linalg import LinearOperator, eigsh

        size = 1 + self.problem.features
        movable = np.append(float(self.problem.settings.fit_intercept), np.ones(size - 1))

        def curve(direction: np.ndarray) -> np.ndarray:
            return -self._slope((direction.ravel() * movable)[:, None], targets=False)[1][:, 0]

        guess = np.sin(np.arange(1.0, size + 1) ** 2)
        if not curve(guess).any():
            return 0.0
        operator = LinearOperator((size, size), curve, dtype=np.float64)
        return float(eigsh(operator, 1, which="LA", v0=guess, tol=1e-10, return_eigenvectors=False)[0])

    def descend(self, start: np.ndarray, rate: float | None, epochs: int | None, cap: int, record: bool) -> Descent:
        problem, rate = self.problem, self._rate(rate)
        point, diverged = start, False
        mse, slope = self._slope(point)
        objective = mse + problem.penalty_at(point)
        size, flat = self._size(objective), self._flat_slope(objective)
        losses, history = [mse.mean()], []
        with np.errstate(all="ignore"):
            for _ in range(epochs or min(cap, self.cap)):
                point = point + 2 * rate * slope
                mse, slope = self._slope(point)
                before, objective = objective, mse + problem.penalty_at(point)
                losses.append(mse.mean())
                if record:
                    history.append(point)
                diverged = bool(self._rose(objective - before, before, size).any()) and rate >= self.stable_rate
                if diverged or (epochs is None and ((slope**2).sum(axis=0) <= flat).all()):
                    break
        return Descent(point, np.array(losses), np.array(history) if record else None, rate, diverged)


def surface_of(problem: Problem) -> SummarySurface | RowSurface:
    return SummarySurface(problem) if problem.summary.full else RowSurface(problem)
