"""The minimum of ``mean(e²) + penalty·‖weights‖²``, with as much work as the data's conditioning calls for.

The normal equations are solved by one factorisation of the Gram matrix. An ill-conditioned solution is improved by
iterative refinement, and a rank-deficient one comes from the SVD of an R factor. Wide dense data takes the dual form,
and sparse data LSQR.

A direction is a combination of features. It is weak if the rows barely vary along it, and absent if they vary by no
more than rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from adaline._common.limits import TINY
from adaline.linear.problem import Note, Problem, Scaler, diagonal_of, reciprocal
from adaline.linear.solvers.dual import solve_dual
from adaline.linear.solvers.inverse import ARITHMETIC_NOISE, Inverse, invert_by_svd, invert_decomposed, invert_directly
from adaline.linear.solvers.lsqr import iterate
from adaline.linear.solvers.refinement import ErrorSums, error_sums, square_root, svd_from_rows
from adaline.linear.solvers.sparse_dual import solve_sparse_dual
from adaline.linear.statistics.passes import InPasses, Pass, in_shared_passes
from adaline.linear.statistics.rows import EPSILON, cache_rows, spans

_TRUSTED_CONDITION = 1e10  # of the Gram matrix; past it, that cannot tell weak from absent
_REFINED_CONDITION = 1e5  # below it, 11 digits are left without refinement
_SMALL_DATA = 20_000  # values; here refining costs next to nothing, so it starts sooner
_REFINED_CONDITION_IF_SMALL = 1e3
_MOST_REFINEMENTS, _REFINED_ERROR = 10, 1e-13  # two or three steps usually reach this relative error
_MOST_DUAL_ROWS = 10_000  # their products take 800 MB
_WAITING_VALUES = 2**22  # in the Gram matrices that wait for one pass; each has a few more of its size beside it
# Variance inflation factors: a standard error 30 times as large gets a note, and one 10,000 times a warning.
_NOTED_INFLATION, _WARNED_INFLATION = 1e3, 1e8
# A feature is named if it has this share in an absent direction, or of the leading feature's in a weak one.
_PART_OF_ABSENT, _PART_OF_WEAK = 1e-6, 0.05

NO_ROWS_TO_SPARE = Note(
    "unreliable",
    "There are no rows to spare: with at least as many weights as rows, the model can fit any targets, so its error "
    "says nothing about new data. Add rows, use fewer features or set alpha.",
)


@dataclass
class Solution:
    weights: np.ndarray  # features × neurons, in the user's units
    bias: np.ndarray
    mse: np.ndarray
    notes: list[Note] = field(default_factory=list)


def solve(problems: Sequence[Problem]) -> list[Solution]:
    """Those that must read the rows again do so together."""
    most = max(1, _WAITING_VALUES // problems[0].features ** 2)
    return in_shared_passes((_solve(problem.with_gram()) for problem in problems), most)


def _solve(problem: Problem) -> InPasses[Solution]:
    if problem.statistics.has_gram:
        return (yield from _from_gram(problem))
    assert problem.rows is not None
    dense_and_wide = problem.rows.density is None and problem.rows.count <= min(problem.features, _MOST_DUAL_ROWS)
    return _from_wide_rows(problem) if dense_and_wide else _by_iteration(problem)


def _balanced(problem: Problem) -> tuple[Scaler, np.ndarray]:
    """The scaling that gives the penalised Gram matrix a unit diagonal, and each scaled feature's penalty."""
    if not problem.penalty:
        return problem.scaled_by(reciprocal(problem.std)), np.zeros(problem.features)
    ridge = problem.penalty * reciprocal(problem.scaler.gain) ** 2
    gain = reciprocal(np.sqrt(problem.std**2 + ridge)) * (problem.std > 0)
    return problem.scaled_by(gain), ridge * gain**2


def _centred_targets(problem: Problem) -> np.ndarray:
    return problem.statistics.mean[problem.features :] * problem.settings.fit_intercept


def _from_gram(problem: Problem) -> InPasses[Solution]:
    statistics, d = problem.statistics, problem.features
    scaler, ridge = _balanced(problem)
    live = scaler.gain.nonzero()[0]
    weights, bias = np.zeros((d, problem.neurons)), _centred_targets(problem)
    if not len(live):
        return Solution(weights, bias, statistics.mse(weights, bias))

    equations, noise = partial(_normal_equations, problem, scaler.gain, ridge, live), problem.noise(scaler)[live]
    from_array = problem.rows is not None and problem.rows.from_array
    inverse = invert_directly(*equations(), noise.max(), _TRUSTED_CONDITION, from_array)
    inverse = inverse or (yield from _invert_weak(problem, scaler, ridge, live, *equations(), noise))
    weights[live] = inverse.answer
    weights *= scaler.gain[:, None]
    bias -= scaler.centre.dot(weights)
    solution = Solution(weights, bias, statistics.mse(weights, bias), _notes(problem, inverse, live))
    if problem.rows is not None and _needs_refining(problem, inverse, solution, scaler):
        yield from _refine(problem, scaler, ridge, live, inverse, solution)
    return solution


def _normal_equations(
    problem: Problem, gain: np.ndarray, ridge: np.ndarray, live: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """mean(z·zᵀ) plus the penalty, and mean(z·target). A large matrix is scaled a cache's worth of rows at a time."""
    statistics, d = problem.statistics, problem.features
    gram, right = np.empty((d, d)), np.empty((d, problem.neurons))
    for span in spans(d, cache_rows(gram)):
        moments = statistics.scatter[span] / statistics.weight
        if not problem.settings.fit_intercept:
            moments += np.multiply.outer(statistics.mean[span], statistics.mean)
        moments *= gain[span, None]
        np.multiply(moments[:, :d], gain, out=gram[span])
        right[span] = moments[:, d:]
    if problem.penalty:
        diagonal_of(gram)[:] += ridge
    return (gram, right) if len(live) == d else (gram[np.ix_(live, live)], right[live])


def _invert_weak(
    problem: Problem,
    scaler: Scaler,
    ridge: np.ndarray,
    live: np.ndarray,
    gram: np.ndarray,
    right: np.ndarray,
    noise: np.ndarray,
) -> InPasses[Inverse]:
    """The Gram matrix squares the condition number, so work on the best R factor that can be had."""
    statistics, d = problem.statistics, problem.features
    if statistics.r_factor is not None:
        r_factor = statistics.r_factor / statistics.weight**0.5
        if not problem.settings.fit_intercept:
            r_factor = np.vstack([r_factor, statistics.mean])
        inputs = np.vstack([r_factor[:, live] * scaler.gain[live], np.diag(np.sqrt(ridge[live]))])
        targets = np.pad(r_factor[:, d:], [(0, len(live)), (0, 0)])
        return invert_by_svd(inputs, targets, noise, ARITHMETIC_NOISE * (1 + statistics.merges / 16) ** 0.5)
    if problem.rows is not None:
        (values, directions), blur = (yield from svd_from_rows(problem, scaler, ridge, live, gram)), ARITHMETIC_NOISE
    else:
        (values, directions), blur = np.linalg.svd(square_root(gram))[1:], ARITHMETIC_NOISE**0.5
    inverse = invert_decomposed(values, directions, np.zeros((len(values), 0)), noise, blur)
    inverse.answer = inverse.apply(right)
    return inverse


def _needs_refining(problem: Problem, inverse: Inverse, solution: Solution, scaler: Scaler) -> bool:
    if problem.statistics.count * problem.features > _SMALL_DATA:
        return inverse.condition > _REFINED_CONDITION
    # A bias that is the small difference of large terms loses digits of its own.
    terms = np.abs(scaler.centre).dot(np.abs(solution.weights))
    cancellation = max(1.0, (terms / (np.abs(solution.bias) + EPSILON * terms + TINY)).max())
    return inverse.condition * cancellation > _REFINED_CONDITION_IF_SMALL


def _refine(
    problem: Problem, scaler: Scaler, ridge: np.ndarray, live: np.ndarray, inverse: Inverse, solution: Solution
) -> InPasses[None]:
    """Iterative refinement: Newton steps on a gradient that is summed from the rows with extra digits."""
    assert problem.rows is not None
    gain, weight = scaler.gain[live, None], problem.statistics.weight
    contraction = min(1.0, 10 * EPSILON * inverse.condition)
    for _ in range(_MOST_REFINEMENTS):
        sums = partial(error_sums, weights=solution.weights, bias=solution.bias)
        squares, high, low = yield Pass(problem.rows, sums, ErrorSums.merge)
        total, products = high[0] + low[0], high[1:] + low[1:]
        point = solution.weights[live] / gain
        gradient = (products - np.multiply.outer(scaler.centre, total))[live] * gain / weight
        step = inverse.apply(gradient - ridge[live, None] * point)
        solution.weights[live] += step * gain
        if problem.settings.fit_intercept:
            solution.bias += total / weight - scaler.centre[live] @ (step * gain)
        solution.mse = squares / weight
        if (np.abs(step).max(axis=0) * contraction <= _REFINED_ERROR * np.abs(point).max(axis=0)).all():
            break


def _notes(problem: Problem, inverse: Inverse, live: np.ndarray) -> list[Note]:
    if not problem.settings.alpha and inverse.rank + problem.settings.fit_intercept >= problem.statistics.count:
        return [NO_ROWS_TO_SPARE]
    if not problem.statistics.has_gram:
        return []
    notes = []
    if inverse.rank < len(live):
        involved = tuple(live[inverse.absent > _PART_OF_ABSENT].tolist())
        text = "{features} are collinear to within rounding. Many weights fit equally well; the smallest were taken."
        notes.append(Note("collinear", text, involved))
    if inverse.inflation > _NOTED_INFLATION:
        involved = tuple(live[inverse.weakest > _PART_OF_WEAK * inverse.weakest.max()].tolist())
        text = (
            "{features} are nearly collinear, so their separate weights mean little. "
            "Drop one of them or set alpha to steady them."
        )
        notes.append(Note("unreliable" if inverse.inflation > _WARNED_INFLATION else "remark", text, involved))
    return notes


def _from_wide_rows(problem: Problem) -> Solution:
    centre = _centred_targets(problem)
    scaler, points, mse, inverse = solve_dual(problem, centre)
    return _in_user_units(scaler, points, centre, mse, _notes(problem, inverse, np.empty(0)))


def _by_iteration(problem: Problem) -> Solution:
    assert problem.rows is not None
    centre = _centred_targets(problem)
    wide = problem.rows.density is not None and problem.statistics.count < np.count_nonzero(problem.std)
    if wide and problem.penalty and (found := solve_sparse_dual(problem, centre)):
        return _in_user_units(found[0], found[1], centre, found[2], [])
    scaler, ridge = _balanced(problem)
    points, mse, notes = iterate(problem, scaler, ridge, centre)
    if not problem.penalty and np.count_nonzero(scaler.gain) + 1 >= problem.statistics.count:
        notes.append(NO_ROWS_TO_SPARE)
    return _in_user_units(scaler, points, centre, mse, notes)


def _in_user_units(
    scaler: Scaler, points: np.ndarray, centre: np.ndarray, mse: np.ndarray, notes: list[Note]
) -> Solution:
    weights = points * scaler.gain[:, None]
    # Not by BLAS, whose threads would go on spinning on the cores that the next fit needs.
    return Solution(weights, centre - np.einsum("j,jk->k", scaler.centre, weights), mse, notes)
