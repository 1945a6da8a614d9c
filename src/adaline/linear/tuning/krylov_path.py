"""Ridge regression at every alpha, tested on held-out rows, for data too large to decompose.

The Lanczos process reduces ``ZᵀWZ`` to a small tridiagonal matrix T. Adding alpha to the diagonal of one adds it to the
other, so a single run gives, for every alpha, the fit that as many steps of conjugate gradients would reach.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaline.linear.problem import Problem, reciprocal
from adaline.linear.statistics.rows import Block

_STEPS = 60  # enough wherever a penalty gains: such alphas keep the condition number in the hundreds
_ABSENT = 1e-10  # an eigenvalue of T under this share of the largest is rounding


@dataclass(frozen=True)
class KrylovPath:
    ritz_values: np.ndarray  # (neurons, steps): the eigenvalues of T
    contributions: np.ndarray  # (neurons, held-out rows, steps): outputs are these over (ritz_values + alpha), summed
    targets: np.ndarray  # (held-out rows, neurons), less the training mean
    weight: np.ndarray  # of the held-out rows

    @staticmethod
    def of(problem: Problem, block: Block, held: np.ndarray) -> KrylovPath:
        """`block` has all the problem's rows, and the mask `held` marks those to test on."""
        weight = np.ones(len(block.y)) if block.weight is None else block.weight
        learnt = (weight * ~held)[:, None]
        design = problem.penalised_scaler.design(block.x)
        shares = learnt[:, 0] * reciprocal(learnt.sum()) * problem.settings.fit_intercept

        def centred(values: np.ndarray) -> np.ndarray:
            return values - shares @ values

        targets = centred(block.y)
        vector = design.backward(targets * learnt)
        first_length = length = np.linalg.norm(vector, axis=0)
        previous = np.zeros(vector.shape)
        tridiagonal = np.zeros((len(length), _STEPS, _STEPS))
        tested = np.empty((len(length), int(held.sum()), _STEPS))
        for step in range(_STEPS):
            vector *= reciprocal(length)
            outputs = centred(design.forward(vector))
            tested[:, :, step] = outputs[held].T
            following = design.backward(outputs * learnt) - length * previous
            tridiagonal[:, step, step] = diagonal = (following * vector).sum(axis=0)
            if step:
                tridiagonal[:, step, step - 1] = length
            previous, vector = vector, following - diagonal * vector
            length = np.linalg.norm(vector, axis=0)
            length *= length > _ABSENT * diagonal  # the directions have run out
        values, vectors = np.linalg.eigh(tridiagonal)
        kept = values > _ABSENT * values[:, -1:]
        contributions = tested @ (vectors * (vectors[:, 0] * kept * first_length[:, None])[:, None])
        return KrylovPath(np.where(kept, values, np.inf), contributions, targets[held], weight[held])

    @property
    def eigenvalues(self) -> np.ndarray:
        return self.ritz_values[np.isfinite(self.ritz_values)]

    def held_out_squares(self, alphas: np.ndarray) -> np.ndarray:
        """(alphas,): the held-out rows' Σ weight·e², as a mean over the neurons."""
        errors = self.targets.T[:, :, None] - self.contributions @ (1 / (self.ritz_values[:, :, None] + alphas))
        return (self.weight @ errors**2).mean(axis=0)
