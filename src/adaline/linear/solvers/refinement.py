"""The digits that the Gram matrix loses by squaring the condition number, recovered from the rows.

Only ill-conditioned data comes here: for an R factor that tells nearly collinear features from exactly collinear ones,
and for the accurate gradient of iterative refinement.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adaline.linear.problem import Problem, Scaler, reciprocal
from adaline.linear.statistics.passes import InPasses, Pass
from adaline.linear.statistics.rows import EPSILON, Block, cache_rows, is_sparse, shifted, spans, take_rows
from adaline.linear.statistics.sufficient import SufficientStatistics

_WEAK = 1e-7  # eigenvalues below this share of the largest are measured again
_ONLY_ROUNDING = 16 * EPSILON  # the RMS of standardised rows along a direction that they lack
_BITS = 20  # two such numbers multiply exactly, and 2**12 of the products add exactly
_MOST_TERMS = 2**12
_SPLIT_VALUES, _LEAST_SPLIT_ROWS = 2**17, 128  # smaller pieces cost more calls, and larger ones leave the cache
_SHORT_ROW = 128  # features; shorter rows are transposed, since NumPy loops slowly along them
_SPARSE_PIECE_VALUES = 2**22  # of dense products with sparse rows: 32 MB
_WELL_CONDITIONED = 1e-4  # smallest eigenvalue of the correlations at which the Gram matrix keeps 12 digits
_LEAST_QR_ROWS = 2048  # in each step of a blockwise QR, which refactors the R factor so far every time


def square_root(gram: np.ndarray) -> np.ndarray:
    """A matrix R with RᵀR = gram, accurate relative to the size of each column."""
    size = np.sqrt(np.maximum(gram.diagonal(), 0))
    gain = reciprocal(size)
    values, vectors = np.linalg.eigh(gram * gain * gain[:, None])
    return np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * size


def svd_from_rows(
    problem: Problem, scaler: Scaler, ridge: np.ndarray, live: np.ndarray, gram: np.ndarray
) -> InPasses[tuple[np.ndarray, np.ndarray]]:
    """The singular values and right singular vectors of the rows, as good as those of a QR factor.

    They come from `gram`, and at most one pass along its weak directions.
    """
    assert problem.rows is not None
    values, basis = np.linalg.eigh(gram)
    if absent := _exact_dependencies(problem, live, gram, values):
        return np.sqrt(values[absent:][::-1]), basis[:, absent:].T[::-1]
    count = max(1, int((values < _WEAK * values[-1]).sum()))
    weak = np.zeros((problem.features, count))
    weak[live] = basis[:, :count]

    rest = np.where(scaler.far, 0.0, scaler.centre)
    origin, weights = scaler.centre - rest, weak * scaler.gain[:, None]
    offset = rest @ weights

    def on_block(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        with_weak, with_all, total = np.zeros((count, count)), np.zeros(weak.shape), np.zeros(count)
        size = max(1, _SPARSE_PIECE_VALUES // count) if is_sparse(block.x) else 2 * cache_rows(block.x, least=128)
        for span in spans(len(block.y), size):
            x = shifted(take_rows(block.x, span), origin)
            along = x.dot(weights)
            along -= offset
            weighted = along if block.weight is None else along * block.weight[span, None]
            products = along.T.dot(weighted)
            with_weak += products
            if products.trace() <= _ONLY_ROUNDING**2 * (
                len(along) if block.weight is None else block.weight[span].sum()
            ):
                continue  # as for one-hot columns: the sums below would be rounding too
            with_all += x.T.dot(weighted)
            total += np.ones(len(along)).dot(weighted)
        return with_weak, with_all, total

    sums = yield Pass(problem.rows, on_block)
    with_weak, with_all, mean = (part / problem.statistics.weight for part in sums)
    with_all = (with_all - np.multiply.outer(rest, mean)) * scaler.gain[:, None]
    if problem.settings.fit_intercept:  # the centre is rounded, which leaves the rows a tiny mean
        with_weak -= np.multiply.outer(mean, mean)
    rotated = np.diag(values)
    rotated[:, :count] = basis.T @ (with_all + ridge[:, None] * weak)[live]
    rotated[:count] = rotated[:, :count].T.copy()
    rotated[:count, :count] = with_weak + weak.T @ (ridge[:, None] * weak)
    return np.linalg.svd(square_root(rotated) @ basis.T)[1:]


def _exact_dependencies(problem: Problem, live: np.ndarray, gram: np.ndarray, values: np.ndarray) -> int:
    """How many directions are weak, if they are all exact dependencies among 0/1 features, and otherwise 0.

    Such features cannot differ by a hair: a single row that breaks a dependency among one-hot columns gives it an
    eigenvalue of about 1/rows. Row weights could hide that row, so they leave no feature marked as an indicator.
    """
    indicators = problem.statistics.indicators
    if indicators is None or problem.penalty:
        return 0
    own, weak = indicators[live], int((values < _WELL_CONDITIONED * values[-1]).sum())
    absent = np.linalg.eigvalsh(gram[np.ix_(own, own)]) < _ONLY_ROUNDING * values[-1]
    return weak if absent.sum() == weak else 0


def with_r_factor(statistics: SufficientStatistics, index: np.ndarray | None, block: Block) -> SufficientStatistics:
    """Add an R factor to the statistics of rows that will not be seen again."""
    if not statistics.count:
        return statistics
    gain = reciprocal(np.sqrt(statistics.variance * statistics.weight))
    live = np.flatnonzero(gain)
    correlations = (statistics.scatter * gain * gain[:, None])[np.ix_(live, live)]
    if statistics.count > len(live) and (np.linalg.eigvalsh(correlations) > _WELL_CONDITIONED).all():
        return replace(statistics, r_factor=square_root(statistics.scatter))
    r_factor: Any = np.empty((0, len(gain)))
    for piece in (block if index is None else block.take(index)).pieces(max(_LEAST_QR_ROWS, 4 * len(gain))):
        rows = np.hstack([piece.x, piece.y]) if piece.y.ndim == 2 else piece.x
        centred = rows - statistics.origin - statistics.offset
        if piece.weight is not None:
            centred *= np.sqrt(piece.weight)[:, None]
        r_factor = np.linalg.qr(np.vstack([r_factor, centred]), mode="r")
    return replace(statistics, r_factor=r_factor)


def _power_above(values: np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, np.frexp(values)[1])


def _split(values: np.ndarray, ceiling: np.ndarray, out: Any = (None, None)) -> tuple[np.ndarray, np.ndarray]:
    """The leading bits, on a grid set by a power of two above the values, and the exact rest."""
    pivot = ceiling * 1.5 * 2.0 ** (52 - _BITS)
    high = np.add(values, pivot, out=out[0])
    high -= pivot
    return high, np.subtract(values, high, out=out[1])


def _two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Knuth's TwoSum: the rounded sum, and exactly what the rounding lost.

    Lean's ``Batteries.Data.Float.ErrorFree`` states it, from The Art of Computer Programming, §4.2.2, Theorem B.
    """
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


class ErrorSums(NamedTuple):
    """Σe², and Σe·[1, x] as the sum of two parts, which keeps its extra digits through any merge."""

    squares: np.ndarray
    high: np.ndarray
    low: np.ndarray

    def merge(self, other: ErrorSums) -> ErrorSums:
        high, lost = _two_sum(self.high, other.high)
        return ErrorSums(self.squares + other.squares, high, self.low + other.low + lost)


def error_sums(block: Block, weights: np.ndarray, bias: np.ndarray) -> ErrorSums:
    """With some 20 bits more than float64, by Ozaki's splitting: BLAS multiplies the leading bits without rounding."""
    zeros = np.zeros((1 + len(weights), len(bias)))
    sums = ErrorSums(zeros[0], zeros, zeros)
    halves: list[np.ndarray] = []
    order: Any = "F" if len(weights) < _SHORT_ROW else "K"
    for piece in block.pieces(min(_MOST_TERMS, max(_LEAST_SPLIT_ROWS, _SPLIT_VALUES // len(weights)))):
        x = np.asarray(piece.x.toarray() if is_sparse(piece.x) else piece.x, dtype=np.float64, order=order)
        largest = np.maximum(x.max(axis=0), -x.min(axis=0))
        ceiling = _power_above(largest)
        halves = halves or [np.empty_like(x), np.empty_like(x)]  # the first piece is the largest
        x_high, x_low = _split(x, ceiling, [half[: len(x)] for half in halves])
        present = weights * (largest > 0)[:, None]
        term = _power_above((np.abs(present) * ceiling[:, None]).max(axis=0))
        high, low = _split(present, term / ceiling[:, None])

        errors, lost = _two_sum(piece.y, -bias)
        errors, more = _two_sum(errors, -x_high.dot(high))
        errors, lost = _two_sum(errors, lost + more - (x_high.dot(low) + x_low.dot(present)))
        weight = 1.0 if piece.weight is None else piece.weight[:, None]
        weighted = errors * weight
        high, low = _split(weighted, _power_above(np.abs(weighted).max(axis=0)))
        low += lost * weight
        exact = np.vstack([high.sum(axis=0), x_high.T.dot(high)])
        rest = np.vstack([low.sum(axis=0), x_high.T.dot(low) + x_low.T.dot(weighted)])
        sums = sums.merge(ErrorSums((weighted * errors).sum(axis=0), exact, rest))
    return sums
