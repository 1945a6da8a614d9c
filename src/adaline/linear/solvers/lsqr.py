"""Least squares by Paige and Saunders' LSQR, for rows that are sparse or too wide for a Gram matrix.

SciPy's LSQR asks for the two products of a step separately, and updates the vectors between them on one core. Here each
thread takes both products of its own rows, so the threads meet once a step and share out that work too.
"""

from collections.abc import Callable
from functools import reduce
from math import hypot, sqrt
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from adaline._common.limits import TINY
from adaline._common.threads import thread_map
from adaline.linear.problem import Note, Problem, Scaler, reciprocal
from adaline.linear.statistics.rows import Matrix, is_sparse, part_rows, spans, stored_values, take_rows

TOLERANCE = 1e-12
STEP_CAP = 2_000
_THREADED_VALUES = 2**17  # the products of fewer take less time than waking a thread
# Equal penalties suit wide rows while no column's sum of squares passes these multiples of the mean row's, and of the
# median column's. Word counts at 200 times the first took as many steps either way; the second guards the digits.
_MOST_OVER_ROWS, _MOST_OVER_COLUMNS = 100, 1e4
# With fewer stored values a row, CSR's loop mostly waits on mispredicted row ends, and COO's is up to 4× as fast.
_SHORT_ROW, _SHORT_TRANSPOSED_ROW = 8, 32


class Part(NamedTuple):
    """One thread's rows, in the formats that multiply fastest."""

    rows: Matrix
    transposed: Matrix

    @staticmethod
    def of(rows: Matrix) -> "Part":
        if not is_sparse(rows) or rows.nnz >= _SHORT_TRANSPOSED_ROW * rows.shape[0]:
            return Part(rows, rows.T)
        flat = rows.tocoo(copy=False)
        return Part(flat if rows.nnz < _SHORT_ROW * rows.shape[0] else rows, flat.T)


def part_count(x: Matrix) -> int:
    return max(-(-x.shape[0] // part_rows(x)), 1 + (stored_values(x) > _THREADED_VALUES))


class _System(NamedTuple):
    """The matrix A = [share·(x − mean)·gain; diag(damping)], which is never formed."""

    parts: list[tuple[slice, Part]]
    share: np.ndarray | None  # the roots of the row weights, over their mean
    mean: np.ndarray
    gain: np.ndarray
    damping: np.ndarray  # empty where there is no penalty, or the same one on every weight
    on_threads: Callable[..., list[Any]]

    def sweep(self, v: np.ndarray, factor: float, u: np.ndarray) -> tuple[float, np.ndarray]:
        """Replace u by A·v + factor·u, and return its norm and Aᵀu."""
        weights = v * self.gain
        offset = self.mean.dot(weights)

        def on_part(placed: tuple[slice, Part]) -> tuple[float, float, np.ndarray]:
            span, part = placed
            outputs, own = part.rows.dot(weights), u[span]
            outputs -= offset
            if self.share is not None:
                outputs *= self.share[span]
            own *= factor
            own += outputs
            weighted = own if self.share is None else own * self.share[span]
            return own.dot(own), weighted.sum(), part.transposed.dot(weighted)

        squares, totals, products = zip(*self.on_threads(on_part, self.parts), strict=True)
        product, square = reduce(iadd, products), sum(squares)
        product -= self.mean * sum(totals)
        product *= self.gain
        if len(self.damping):
            own = u[-len(v) :]
            own *= factor
            own += self.damping * v
            product += self.damping * own
            square += own.dot(own)
        return sqrt(square), product


def _lsqr(system: _System, right: np.ndarray, damping: float, tolerance: float) -> tuple[np.ndarray, bool]:
    """The x that minimises ‖A·x − right‖² + damping²·‖x‖², and whether it was reached. The names are the paper's."""
    x, u = np.zeros(len(system.gain)), right.copy()  # u is kept unnormalised: its norm is beta
    beta, v = system.sweep(x, 1.0, u)
    if not (alpha := sqrt(v.dot(v))):
        return x, True
    v /= alpha
    alpha /= beta
    w, right_norm, phi_bar, rho_bar, a_norm, damped = v.copy(), beta, beta, alpha, 0.0, 0.0
    for _ in range(STEP_CAP):
        # One step of the Golub–Kahan bidiagonalisation.
        beta, product = system.sweep(v, -alpha / beta, u)
        a_norm = hypot(a_norm, alpha, beta, damping)
        v *= -(beta**2)
        v += product
        length = sqrt(v.dot(v))
        alpha = length / beta if length else 0.0
        v *= 1 / (length or 1.0)

        # Two rotations keep the bidiagonal matrix triangular: one for the damping, and one for beta.
        rho_damped = hypot(rho_bar, damping)
        damped, phi_bar = hypot(damped, damping / rho_damped * phi_bar), rho_bar / rho_damped * phi_bar
        rho = hypot(rho_damped, beta)
        cosine, sine = rho_damped / rho, beta / rho
        x += cosine * phi_bar / rho * w
        w *= -sine * alpha / rho
        w += v
        rho_bar, phi_bar = -cosine * alpha, sine * phi_bar

        residual, gradient = hypot(phi_bar, damped), alpha * abs(cosine * phi_bar)
        fits = residual <= tolerance * (right_norm + a_norm * sqrt(x.dot(x)))
        if fits or gradient <= tolerance * a_norm * residual:
            return x, True
    return x, False


def iterate(
    problem: Problem, scaler: Scaler, ridge: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[Note]]:
    """The scaled weights for the targets less `centre`, each neuron's MSE, and a note if it stopped short.

    `scaler` gives the penalised Gram matrix a unit diagonal, and `ridge` is the penalty's part of that diagonal.
    """
    assert problem.rows is not None
    block, used = problem.rows.gather(), problem.statistics.count
    count, (x, mean) = len(block.y), scaler.shift(block.x)
    # All of the system is multiplied by √(rows used), so that plain rows need no share.
    share = None if block.weight is None else np.sqrt(block.weight / problem.statistics.weight * used)
    stretch, damping = _preconditioning(problem, scaler, ridge)
    dampings = np.sqrt(ridge * used) if problem.penalty and not damping else np.empty(0)
    # Going on past the input's own rounding would find directions that only the rounding has made.
    tolerance = TOLERANCE if problem.penalty else max(TOLERANCE, float(np.max(problem.precision)))

    points, mse, short = np.empty((problem.features, len(centre))), np.empty(len(centre)), False
    with thread_map() as on_threads:
        parts = on_threads(lambda span: (span, Part.of(take_rows(x, span))), spans(count, -(-count // part_count(x))))
        system = _System(parts, share, mean, scaler.gain * stretch, dampings, on_threads)
        for neuron, target in enumerate((block.y - centre).T):
            right = np.append(target if share is None else target * share, np.zeros(len(dampings)))
            point, reached = _lsqr(system, right, damping, tolerance)
            system.sweep(point, -1.0, right)
            points[:, neuron], mse[neuron] = point * stretch, right[:count].dot(right[:count]) / used
            short |= not reached
    text = (
        f"The iterative solver stopped at its cap of {STEP_CAP:,} steps, short of its tolerance of {tolerance:.2g}. "
        f"The MSE is {mse.mean():.3g}, and the optimum lies at most that far below. A larger alpha makes it easier."
    )
    return points, mse, [Note("stopped short", text)] * short


def _preconditioning(problem: Problem, scaler: Scaler, ridge: np.ndarray) -> tuple[np.ndarray | float, float]:
    """Factors on the scaler's gains that give all weights one penalty, and its damping; or 1 and 0 to keep the scaler.

    With fewer rows than features, equal penalties keep the search within the span of the rows, which on tf-idf features
    saves up to two thirds of the steps. Columns of very different sizes need the unit diagonal more.
    """
    count, live = problem.statistics.count, ridge[scaler.gain > 0]
    if not len(live) or live.min() < TINY:  # no penalty
        return 1.0, 0.0
    sizes = 1 / live  # each column's mean square plus the penalty, in units of the penalty
    largest = sizes.max()
    even = 2 * np.count_nonzero(sizes * _MOST_OVER_COLUMNS > largest) > len(sizes)
    wide = count < len(sizes) and largest - 1 <= _MOST_OVER_ROWS * (sizes - 1).sum() / count
    if not (np.isclose(sizes.min(), largest) or (wide and even)):
        return 1.0, 0.0
    return np.sqrt(reciprocal(ridge) / largest), sqrt(count / largest)
