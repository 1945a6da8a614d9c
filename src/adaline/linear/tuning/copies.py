"""How many observations weighted rows stand for, and so how much of a row to leave out at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import gcd, inf

import numpy as np

from adaline.linear.problem import reciprocal
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.statistics.sufficient import SufficientStatistics

_LARGEST_COUNT = 2**53  # past this every float is whole
_UNIT_FROM = 10  # a factor this large that all weights share is their unit, as in 1,000 for every row
# Survey weights and populations are whole numbers too. They are told from counts by their mean, and by their rows:
# a table of counts lists the same features again for each outcome, so at most this share of its rows are distinct.
_SURVEY_WEIGHT_FROM, _DISTINCT_IN_COUNTS = 30, 0.75


@dataclass(frozen=True)
class Copies:
    """Whole weights count copies of a row, so weight 2 equals the row twice.

    With fractional weights or survey weights, a row is one copy.
    """

    unit: float  # the most weight that one copy has
    counts: np.ndarray  # copies, by class
    weights: np.ndarray  # their total weight, by class
    squares: np.ndarray  # the sum of their squared weights, by class

    @staticmethod
    def of(rows: Rows, class_statistics: Sequence[SufficientStatistics]) -> Copies:
        """Reads the rows only if they have weights. Once the rows are gone, each is one copy."""
        counts = np.array([statistics.count for statistics in class_statistics], np.float64)
        weights = np.array([statistics.weight for statistics in class_statistics])
        if rows.source is None or (counts == weights).all():
            return Copies(inf, counts, weights, weights**2 * reciprocal(counts))
        divisor, squares = rows.reduce(partial(_divisor_and_squares, len(counts)), _merged)
        unit = divisor if divisor and divisor >= _UNIT_FROM else 1
        heavy = weights.sum() >= _SURVEY_WEIGHT_FROM * unit * counts.sum()
        if divisor is None or (heavy and rows.reduce(_distinct_rows) > _DISTINCT_IN_COUNTS * rows.count):
            return Copies(inf, counts, weights, squares)
        return Copies(unit, np.rint(weights / unit), weights, weights * unit)

    @property
    def mean_weight(self) -> float:
        return min(self.unit, float(self.weights.sum() / self.counts.sum()))

    def effective(self, factors: np.ndarray, members: np.ndarray | slice = slice(None)) -> float:
        """Kish's effective sample size (Σw)²/Σw² of these classes, each weighted by its factor."""
        squares = (factors**2 * self.squares)[members].sum()
        return float((factors * self.weights)[members].sum() ** 2 / squares) if squares else 0.0


def _divisor_and_squares(classes: int, block: Block) -> tuple[int | None, np.ndarray]:
    weight = np.ones(len(block.y)) if block.weight is None else block.weight
    whole = ((weight == np.rint(weight)) & (weight < _LARGEST_COUNT)).all()
    squares = np.bincount(block.y, weight**2, classes) if block.y.ndim == 1 else np.array([weight @ weight])
    return int(np.gcd.reduce(weight.astype(np.int64))) if whole else None, squares


def _distinct_rows(block: Block) -> int:
    """Rows that differ have different projections on a random direction."""
    return len(np.unique(block.x @ np.random.default_rng(0).normal(size=block.x.shape[1])))


def _merged(left: tuple[int | None, np.ndarray], right: tuple[int | None, np.ndarray]) -> tuple[int | None, np.ndarray]:
    return None if left[0] is None or right[0] is None else gcd(left[0], right[0]), left[1] + right[1]
