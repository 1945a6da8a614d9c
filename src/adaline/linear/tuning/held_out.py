"""What the penalty and the calibration both need in order to estimate how a model does on new rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from adaline._common.splitmix import splitmix64
from adaline.linear.model import Multiclass
from adaline.linear.problem import INDICATOR_SCALE, Problem, reciprocal
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.statistics.sufficient import SufficientStatistics
from adaline.linear.tuning.copies import Copies
from adaline.linear.tuning.leave_one_out import LeaveOneOut, Targets, can_decompose, in_memory

FOLDS = 5
# With fewer rows, each is needed to define the answer, as in a truth table, and held-out error says nothing.
FEWEST_ROWS = 10
# Rows for each weight from which the mean leverage will do. On public tables it cost classifiers 0.001 of log loss from
# 2 rows on, but regressions with rare categories up to 0.06 of R² at 4 to 6 rows.
_EVEN_LEVERAGE_ROWS, _EVEN_LEVERAGE_ROWS_FOR_CLASSES = 20, 2
_CHEAP_PASS = 1e9  # multiplications, some 0.05 s, up to which each row's own leverage is worked out regardless
_RARE_ROWS, _RARE_SHARE = 20, 0.01  # of a category; and of the variance, the least that a penalty must gain
_FOLD_SEED = 1


class HeldOut:
    """Each part is worked out when first asked for, and then shared.

    `rows` do not carry the class `factors`. If alpha is still to be chosen, `problems` have some alpha above 0.
    """

    def __init__(
        self,
        rows: Rows,
        problems: Sequence[Problem],
        multiclass: Multiclass | None,
        class_statistics: Sequence[SufficientStatistics],
        factors: np.ndarray,
    ) -> None:
        self.rows, self.problems, self.targets = rows, problems, Targets(multiclass, factors)
        self.copies = Copies.of(rows, class_statistics)

    @property
    def too_few_rows(self) -> bool:
        return bool(self.copies.counts[self.targets.factors > 0].sum() < FEWEST_ROWS)

    @cached_property
    def effective_rows(self) -> list[float]:
        """For each problem, how many rows of equal weight would tell as much as its own."""
        return [self.copies.effective(self.targets.factors, members) for members in self._members]

    @property
    def observations(self) -> list[float]:
        """For each problem, the copies of rows that it learns from."""
        counts = self.copies.counts * (self.targets.factors > 0)
        return [counts[members].sum() for members in self._members]

    @property
    def _members(self) -> list[np.ndarray | slice]:
        multiclass = self.targets.multiclass
        if multiclass is None or multiclass.scheme == "rest":
            return [slice(None)]
        return list(np.transpose(np.triu_indices(multiclass.classes, 1)))

    @property
    def mean_leverage_suffices(self) -> bool:
        """Whether to give every row the mean leverage, as generalised cross-validation does, rather than its own."""
        assert self.leave_one_out is not None
        if self.rows.source is None:
            return True
        ranks, counts = np.array([path.rank for path in self.leave_one_out.paths]), np.array(self.effective_rows)
        least = _EVEN_LEVERAGE_ROWS_FOR_CLASSES if self.targets.multiclass else _EVEN_LEVERAGE_ROWS
        if not ((counts >= least * ranks).all() and counts @ ranks**2 > _CHEAP_PASS):
            return False
        return self.targets.multiclass is not None or not _leans_on_rare_categories(self.problems[0])

    @cached_property
    def leave_one_out(self) -> LeaveOneOut | None:
        """None where the rows and features, or the pairs of classes, are too many to decompose."""
        if not can_decompose(self.problems):
            return None
        if not all(problem.statistics.has_gram or problem.idle for problem in self.problems):
            self.rows = in_memory(self.rows)
        return LeaveOneOut.of(self.problems, self.rows, self.targets, self.copies.unit)


def _leans_on_rare_categories(problem: Problem) -> bool:
    """Whether 0/1 features of a few rows each explain much of a target, as they do if one of those rows is an outlier.

    Such rows have a leverage far above the mean, so generalised cross-validation would take that for a real gain.
    """
    statistics, d = problem.statistics, problem.features
    marked = statistics.indicators if problem.penalty_scales is None else problem.penalty_scales == INDICATOR_SCALE
    if marked is None or not statistics.has_gram:
        return False
    squares = statistics.scatter.diagonal()
    rare = np.flatnonzero(marked & (squares[:d] < _RARE_ROWS * statistics.weight / statistics.count))
    explained = reciprocal(squares[rare]) @ statistics.scatter[rare, d:] ** 2
    return bool((explained > _RARE_SHARE * squares[d:]).any())


def uniform_draws(block: Block, seed: int) -> np.ndarray:
    """A number from 0 to 1 for each row. It depends on the row's number alone, not on how rows fall into blocks."""
    numbers = block.start + 1 + np.arange(len(block.y)) if block.numbers is None else block.numbers
    return (splitmix64(np.uint64(seed), numbers.astype(np.uint64)) >> np.uint64(11)) * 2.0**-53


def folds_of(block: Block) -> np.ndarray:
    return (uniform_draws(block, _FOLD_SEED) * FOLDS).astype(np.intp)
