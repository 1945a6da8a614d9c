"""The dual form of a penalised fit on wide sparse rows, such as word counts, by preconditioned conjugate gradients.

With Z the scaled rows, the weights are ``Zᵀa`` for the `a` that solves ``(Z·Zᵀ + alpha/weight)·a = targets − bias``.
Each thread takes both products of its own columns, so only vectors of one value a row pass between them. Z is never
centred: the bias is whatever makes `a` sum to 0.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import iadd, methodcaller
from typing import NamedTuple

import numpy as np

from adaline._common.threads import thread_map
from adaline.linear.problem import Problem, Scaler, diagonal_of
from adaline.linear.solvers.lsqr import STEP_CAP, TOLERANCE, Part, part_count
from adaline.linear.statistics.rows import Matrix

_LEAST_PENALTY = 1e-6  # of the mean row's sum of squares; below it, rows that depend on others cost digits
_ACCEPTED_RESIDUAL = 1e-10  # relative to the targets; LSQR's own tolerance leaves about as much
_RARE = 8  # entries for each column; with more, too few columns have a single one to look for them
_MOST_PARTS = 8  # cutting out each takes a pass over all the entries
_SAMPLED_ENTRIES = 1000  # they show where to cut the columns into equal parts
# LSQR takes about as many steps, and shorter ones, unless there are this many features for each row, or a column's sum
# of squares is this many times the mean row's.
_VERY_WIDE, _VERY_HEAVY = 4, 100
_HEAVY = 4  # times the median row's sum of squares; the preconditioner holds such columns whole
_MOST_HEAVY = 128  # columns; each adds two dense products to a step

Operator = Callable[[np.ndarray], np.ndarray]


class _Columns(NamedTuple):
    """One thread's columns."""

    part: Part
    powers: np.ndarray  # their squared gains
    squares: np.ndarray  # what they add to the diagonal of Z·Zᵀ
    fingerprints: np.ndarray  # a random combination of them, which is equal only for equal rows
    lone_squares: np.ndarray | float  # of those left out of `part`: with one entry, they add only to the diagonal

    @staticmethod
    def of(x: Matrix, gain: np.ndarray, span: slice) -> _Columns:
        own, powers = x[:, span], gain[span] ** 2
        squared = type(own)((own.data**2, own.indices, own.indptr), shape=own.shape)
        squares, fingerprints = squared @ powers, own @ np.random.default_rng(span.start).random(len(powers))
        if own.nnz < _RARE * len(powers):
            shared = np.bincount(own.indices, minlength=len(powers)) > 1
            if 2 * np.count_nonzero(shared) < len(shared):  # as with pairs of words, or hashed ones
                return _Columns(
                    Part.of(own[:, shared]), powers[shared], squares, fingerprints, squared @ (powers * ~shared)
                )
        return _Columns(Part.of(own), powers, squares, fingerprints, 0.0)

    def times(self, a: np.ndarray) -> np.ndarray:
        weights = self.part.transposed @ a
        weights *= self.powers
        return self.part.rows @ weights


@np.errstate(all="ignore")
def solve_sparse_dual(problem: Problem, centre: np.ndarray) -> tuple[Scaler, np.ndarray, np.ndarray] | None:
    """The scaler, the scaled weights for the targets less `centre`, and each neuron's MSE.

    None where LSQR is faster, or where Zᵀa would be a small difference of large terms: under a tiny penalty, or with
    a column in far larger units than the rest. The answer is checked on the rows for that.
    """
    assert problem.rows is not None
    scaler, count = problem.penalised_scaler, problem.statistics.count
    sizes = problem.std * scaler.gain
    row_squares = np.einsum("j,j", sizes, sizes)
    uneven = count * sizes.max() ** 2 > _VERY_HEAVY * row_squares
    if not (uneven or problem.features > _VERY_WIDE * count) or problem.penalty * count <= _LEAST_PENALTY * row_squares:
        return None
    block = problem.rows.gather()
    if block.weight is not None:
        block = block.take(np.flatnonzero(block.weight))
    x, targets = scaler.shift(block.x)[0], block.y - centre
    weight = np.ones(count) if block.weight is None else block.weight

    def centred(values: np.ndarray) -> np.ndarray:
        """In place."""
        if problem.settings.fit_intercept:
            values -= values.sum() / len(values)
        return values

    points, mse = np.empty((problem.features, len(centre))), np.empty(len(centre))
    with thread_map() as on_threads:
        parts = on_threads(partial(_Columns.of, x, scaler.gain), _column_spans(x))
        # Equal rows become one, with their total weight and mean target. Otherwise they take up to six times the steps.
        _, firsts, groups = np.unique(sum(part.fingerprints for part in parts), return_index=True, return_inverse=True)
        group_weight = np.bincount(groups, weight)
        ridge = problem.alpha / group_weight
        diagonal = ridge + sum((part.lone_squares for part in parts), np.zeros(count))[firsts]
        squares = reduce(iadd, (part.squares for part in parts))[firsts]
        heavy = _heavy_columns(x, sizes, squares + ridge) if uneven else np.empty(0, np.intp)
        dense = x[:, heavy].toarray()[firsts] * scaler.gain[heavy] if len(heavy) else np.empty((len(firsts), 0))
        precondition = _preconditioner(dense, squares, ridge, problem.settings.fit_intercept)

        def spread(a: np.ndarray) -> np.ndarray:
            on_rows = np.zeros(count)
            on_rows[firsts] = a
            return on_rows

        def times(a: np.ndarray) -> np.ndarray:
            product = reduce(iadd, on_threads(methodcaller("times", spread(a)), parts)).take(firsts)
            product += diagonal * a
            return centred(product)

        for neuron, target in enumerate(targets.T):
            means = np.bincount(groups, weight * target) / group_weight
            a = _conjugate_gradients(times, lambda residual: centred(precondition(residual)), centred(means.copy()))
            points[:, neuron] = point = x.T @ spread(a) * scaler.gain
            errors = target + (ridge * a - means)[groups]
            residual = centred(target - x @ (point * scaler.gain) - errors)
            if not np.linalg.norm(residual) <= _ACCEPTED_RESIDUAL * np.linalg.norm(target):
                return None
            mse[neuron] = (weight / problem.statistics.weight) @ errors**2
    return scaler, points, mse


def _column_spans(x: Matrix) -> list[slice]:
    sample, parts = np.sort(x.indices[:: 1 + x.nnz // _SAMPLED_ENTRIES]), min(part_count(x), _MOST_PARTS)
    cuts = sorted({0, *sample[np.arange(1, parts) * len(sample) // parts].tolist(), x.shape[1]})
    return list(map(slice, cuts, cuts[1:]))


def _heavy_columns(x: Matrix, sizes: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Such as those of common words, but no more than a row has entries. `sizes` are the columns' RMS."""
    heavy = np.flatnonzero(sizes > np.sqrt(_HEAVY * np.median(diagonal) / x.shape[0]))
    return heavy[np.argsort(-sizes[heavy])[: min(_MOST_HEAVY, x.nnz // x.shape[0])]]


def _preconditioner(heavy: np.ndarray, squares: np.ndarray, ridge: np.ndarray, intercept: bool) -> Operator:
    """The inverse of the system's diagonal plus the whole products of its `heavy` columns, by Woodbury's identity.

    The bias counts as one more such column, which has no penalty.
    """
    roots = 1 / np.sqrt(np.maximum(squares - np.vecdot(heavy, heavy), 0) + ridge)
    columns = np.vstack([heavy.T, np.ones((int(intercept), len(roots)))]) * roots
    inner = columns @ columns.T
    diagonal_of(inner)[: heavy.shape[1]] += 1
    inverse = np.linalg.pinv(inner, hermitian=True)

    def apply(residual: np.ndarray) -> np.ndarray:
        scaled = residual * roots
        return (scaled - inverse.dot(columns.dot(scaled)).dot(columns)) * roots

    return apply


def _conjugate_gradients(times: Operator, precondition: Operator, right: np.ndarray) -> np.ndarray:
    answer, direction, residual, before = np.zeros(len(right)), np.zeros(len(right)), right.copy(), 1.0
    goal = TOLERANCE**2 * (right @ right)
    for _ in range(STEP_CAP):
        if not residual @ residual > goal:
            break
        change = precondition(residual)
        size = residual @ change
        direction *= size / before
        direction += change
        product, before = times(direction), size
        step = size / (direction @ product)
        answer += step * direction
        residual -= step * product
    return answer
