"""What training returns: the model, and how it was reached."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from adaline.errors import DivergenceError
from adaline.linear.model import Model, Multiclass
from adaline.linear.problem import Note, Problem
from adaline.linear.solvers import exact
from adaline.linear.statistics.sufficient import SufficientStatistics


class Optimum(NamedTuple):
    points: list[np.ndarray]  # standardised weights, for each problem
    mse: float
    objectives: list[np.ndarray]  # the MSE plus the penalty, for each neuron

    @staticmethod
    def of(problems: Sequence[Problem]) -> Optimum:
        solutions = exact.solve(problems)
        pairs = list(zip(problems, solutions, strict=True))
        points = [problem.scaler.from_user(solution.weights, solution.bias) for problem, solution in pairs]
        objectives = [s.mse + problem.penalty_at(point) for (problem, s), point in zip(pairs, points, strict=True)]
        return Optimum(points, pool(problems, [solution.mse.mean() for solution in solutions]), objectives)

    def gaps(self, problems: Sequence[Problem], points: Sequence[np.ndarray]) -> list[np.ndarray]:
        """How far each neuron's objective lies above its best."""
        gaps = []
        with_grams = map(Problem.with_gram, problems)
        for problem, point, best, lowest in zip(with_grams, points, self.points, self.objectives, strict=True):
            if problem.statistics.has_gram:  # from the distance, since the difference of two errors drowns in rounding
                away = point - best
                gap = (away * (problem.moments()[0] @ away)).sum(axis=0) + problem.penalty_at(away)
            else:
                gap = problem.mse(point) + problem.penalty_at(point) - lowest
            gaps.append(np.maximum(gap, 0.0))
        return gaps


def pool(problems: Sequence[Problem], values: Sequence[Any]) -> Any:
    """Average one value or curve for each problem, over every neuron's own rows."""
    if len(problems) == 1:
        return values[0]
    shares = np.array([0.0 if p.idle else p.statistics.weight * p.neurons for p in problems])
    return sum(share * value for share, value in zip(shares / shares.sum(), values, strict=True))


def model_at(problems: Sequence[Problem], points: Sequence[np.ndarray], multiclass: Multiclass | None) -> Model:
    return joined([problem.scaler.to_user(point) for problem, point in zip(problems, points, strict=True)], multiclass)


def joined(parts: Sequence[tuple[np.ndarray, np.ndarray]], multiclass: Multiclass | None) -> Model:
    weights, biases = zip(*parts, strict=True)
    return Model(np.concatenate([own.T for own in weights]), np.concatenate(biases), multiclass)


def by_problem(problems: Sequence[Problem], neurons: np.ndarray) -> list[np.ndarray]:
    """Split neurons × (1 + features) weights into each problem's point."""
    ends = accumulate(problem.neurons for problem in problems)
    return [neurons[end - problem.neurons : end].T for problem, end in zip(problems, ends, strict=True)]


@dataclass
class Fit:
    model: Model
    method: str
    losses: np.ndarray  # the MSE for each epoch; the exact solver has a single one
    start_loss: float
    problems: list[Problem]
    class_statistics: list[SufficientStatistics] = field(default_factory=list)  # for a stream to carry on from
    notes: list[Note] = field(default_factory=list)
    rate: float | None = None
    start: np.ndarray | None = None  # neurons × (1 + features), standardised weights
    history: np.ndarray | None = None  # epochs × neurons × (1 + features), likewise
    gap: float | None = None  # to the optimum, where that was worked out
    known_optimum: Optimum | None = None
    divergence: DivergenceError | None = None  # what would have been raised, under on_divergence="warn"
    alpha_gain: float | None = None  # the share by which a chosen alpha lowered the estimated held-out error

    @property
    def alpha(self) -> float:
        """The penalty that was used."""
        return self.problems[0].alpha

    @property
    def optimum(self) -> Optimum | None:
        """None where finding it would take the rows, which are gone."""
        if self.known_optimum is None and all(problem.statistics.has_gram for problem in self.problems):
            self.known_optimum = Optimum.of(self.problems)
        return self.known_optimum
