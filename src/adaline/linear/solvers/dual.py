"""The dual form: with fewer rows than features, the products of rows with rows make the smaller system.

With Z the standardised rows, the weights are ``Zᵀa`` for the `a` that solves ``(Z·Zᵀ + alpha)·a = targets``.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from operator import iadd

import numpy as np

from adaline._common.threads import ordered_reduce, own_threads_only
from adaline.linear.problem import Design, Problem, Scaler, diagonal_of, reciprocal
from adaline.linear.solvers.inverse import ARITHMETIC_NOISE, Inverse, invert_by_svd, invert_directly
from adaline.linear.solvers.mixed import in_float32_range, refine
from adaline.linear.statistics.rows import part_rows, spans
from adaline.linear.statistics.scaled import scaled_products

_REFINED_CONDITION, _TRUSTED_CONDITION = 1e5, 1e11  # in float64; between them, refinement restores the digits
_MIXED_CONDITION = 1e5  # the same upper limit in float32
_SCREENED_ROWS = 64  # their products cost at most 2% of all the rows'
_LEAST_MIXED_ROWS = 500  # for each neuron; with fewer, the passes of refinement cost what float32 saves
_LEAST_MIXED_ASPECT = 1.5  # features for each row; nearly square data is ill-conditioned


def solve_dual(problem: Problem, centre: np.ndarray) -> tuple[Scaler, np.ndarray, np.ndarray, Inverse]:
    """The scaler, the scaled weights for the targets less `centre`, each neuron's MSE, and the inverse."""
    assert problem.rows is not None
    block = problem.rows.gather()
    if block.weight is not None:
        block = block.take(np.flatnonzero(block.weight))
    scaler = problem.penalised_scaler if problem.penalty else problem.scaled_by(reciprocal(problem.std))
    shares = (np.ones(len(block.y)) if block.weight is None else block.weight) / problem.statistics.weight
    roots = np.sqrt(shares)[:, None]
    system = _System(problem, block.x, scaler, scaler.design(block.x), roots, (block.y - centre) * roots)

    products = problem.row_products if problem.penalty else None
    with own_threads_only(*block.x.T.shape):  # the SVD below does gain from BLAS's threads
        inverse = system.solve_in_mixed_precision() if products is None else None
        if not inverse:
            products = system.products(np.float64) if products is None else products.copy()
            inverse = system.invert(products, system.targets, _TRUSTED_CONDITION)
            if inverse and inverse.condition > _REFINED_CONDITION:
                inverse = system.refined(inverse)
        if inverse:  # the system says that targets − Z·Zᵀa = alpha·a
            errors = problem.penalty * inverse.answer
            return scaler, system.design.backward(inverse.answer * roots), (errors**2).sum(axis=0), inverse
    z = (block.x - scaler.centre) * scaler.gain * roots
    inverse = invert_by_svd(z, system.targets, problem.noise(scaler), ARITHMETIC_NOISE, problem.penalty)
    return scaler, inverse.answer, ((system.targets - z @ inverse.answer) ** 2).sum(axis=0), inverse


@dataclass(frozen=True)
class _System:
    """Each row and target is multiplied by the root of its share of the weight."""

    problem: Problem
    x: np.ndarray
    scaler: Scaler
    design: Design
    roots: np.ndarray  # (rows, 1)
    targets: np.ndarray

    @cached_property
    def filling(self) -> float:
        """Centring empties the direction of the roots, which the targets lack too. It gets the mean eigenvalue."""
        scaled = self.problem.std * self.scaler.gain
        return float(scaled @ scaled / len(self.x) * self.problem.settings.fit_intercept)

    def products(self, dtype: type, rows: slice = slice(None)) -> np.ndarray:
        return scaled_products(self.x[rows], self.scaler.centre, self.scaler.gain, dtype=dtype)

    def invert(
        self, products: np.ndarray, right: np.ndarray, trusted: float, rows: slice = slice(None)
    ) -> Inverse | None:
        """`products` is overwritten."""
        problem, roots = self.problem, self.roots[rows].astype(products.dtype)
        assert problem.rows is not None
        products += self.filling
        products *= roots
        products *= roots.T
        diagonal_of(products)[:] += problem.penalty
        return invert_directly(products, right, problem.noise(self.scaler).max(), trusted, problem.rows.from_array)

    @np.errstate(over="ignore", invalid="ignore")
    def solve_in_mixed_precision(self) -> Inverse | None:
        """None where it would not pay or does not converge. A few rows tell first whether it is worth a try."""
        (count, features), nothing = self.x.shape, self.targets[:, :0]
        pays = _LEAST_MIXED_ROWS * self.problem.neurons <= count <= features / _LEAST_MIXED_ASPECT
        if not (pays and self.problem.rows and self.problem.rows.from_array and in_float32_range(self.problem)):
            return None
        few = slice(0, _SCREENED_ROWS)
        trusted = _MIXED_CONDITION * _SCREENED_ROWS / count  # the largest eigenvalue grows with the rows
        screened = self.invert(self.products(np.float32, few), nothing[few], trusted, few)
        if not screened or not (inverse := self.invert(self.products(np.float32), nothing, _MIXED_CONDITION)):
            return None
        return self.refined(inverse)

    def refined(self, inverse: Inverse) -> Inverse | None:
        answer = refine(inverse, self.targets, self._residual)
        return None if answer is None else replace(inverse, answer=answer)

    def _residual(self, answer: np.ndarray) -> np.ndarray:
        def on_columns(span: slice) -> np.ndarray:
            part = Design(self.design.x[:, span], self.design.centre[span], self.design.gain[span])
            return part.forward(part.backward(answer * self.roots))

        fitted = ordered_reduce(on_columns, iadd, spans(self.x.shape[1], part_rows(self.x.T))) * self.roots
        fitted += self.filling * self.roots * (self.roots.T @ answer)
        return self.targets - fitted - self.problem.penalty * answer
