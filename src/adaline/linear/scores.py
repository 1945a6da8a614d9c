"""How well a model does on rows, as sums that add up over blocks."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, fields
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from adaline.linear.model import THRESHOLD, Model, Multiclass
from adaline.linear.ranking import Ranking
from adaline.linear.statistics.rows import Block
from adaline.linear.statistics.sufficient import SufficientStatistics, block_statistics, chan_merge

_MOST_RANKED_CLASSES = 32  # past this an AUC costs more memory than it is worth
_MOST_LOG_LOSS = -float(np.log(np.finfo(np.float64).eps))  # for one row, as in scikit-learn


@dataclass(frozen=True)
class RegressionScore:
    rows: int
    squares: float  # Σ weight·e²
    targets: SufficientStatistics

    def __add__(self, other: Self) -> RegressionScore:
        targets = chan_merge([self.targets, other.targets])
        return RegressionScore(self.rows + other.rows, self.squares + other.squares, targets)

    @property
    def weight(self) -> float:
        return float(self.targets.weight)

    @property
    def mse(self) -> float:
        return self.squares / self.weight

    @property
    def baseline_mse(self) -> float:
        """The MSE of always predicting the mean."""
        return float(self.targets.variance[0])

    @property
    def r2(self) -> float:
        """As in scikit-learn, a constant target scores 1 if it is met and else 0."""
        variance = self.baseline_mse
        return 1 - self.mse / variance if variance else float(self.mse <= 1e-24 * self.targets.mean[0] ** 2)


@dataclass(frozen=True)
class ClassScore:
    """All but `rows` and `misclassified` are sums of row weights."""

    rows: int
    misclassified: int
    squares: float  # Σ weight·e², as the mean over the neurons that learn from the row
    actual: np.ndarray  # for each class
    right: np.ndarray
    confusions: Counter[tuple[int, int]]  # by actual and predicted class; a full matrix can have 4 million cells
    log_losses: float | None  # None without calibration
    ranking: Ranking | None

    def __add__(self, other: Self) -> ClassScore:
        pairs = ((getattr(self, field.name), getattr(other, field.name)) for field in fields(self))
        return ClassScore(*(mine if mine is None else mine + theirs for mine, theirs in pairs))  # type: ignore[arg-type]

    @property
    def weight(self) -> float:
        return float(self.actual.sum())

    @property
    def mse(self) -> float:
        return self.squares / self.weight

    @property
    def accuracy(self) -> float:
        return 1 - self.confusions.total() / self.weight

    @property
    def baseline_accuracy(self) -> float:
        """The accuracy of always predicting the commonest class."""
        return float(self.actual.max()) / self.weight

    @property
    def recall(self) -> list[float | None]:
        """None for a class with no rows."""
        return [
            right / rows if rows else None
            for right, rows in zip(self.right.tolist(), self.actual.tolist(), strict=True)
        ]

    @property
    def never_predicted(self) -> list[int]:
        """The codes of classes that have rows, but are predicted for none."""
        taken_for = {predicted for _, predicted in self.confusions}
        return [
            code for code in np.flatnonzero((self.actual > 0) & (self.right == 0)).tolist() if code not in taken_for
        ]


Score = RegressionScore | ClassScore


def deciding_outputs(multiclass: Multiclass | None, outputs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A single neuron's output. With several, how each row's own class does against its closest rival."""
    if multiclass is None or multiclass.classes == 2:
        return outputs[:, 0]
    if multiclass.scheme == "rest":
        own = codes[:, None] == np.arange(multiclass.classes)
        return THRESHOLD + (outputs[own] - outputs.max(axis=1, where=~own, initial=-np.inf)) / 2
    first, second = (codes[:, None] == members for members in np.triu_indices(multiclass.classes, 1))
    return np.where(second, outputs, 1 - outputs).min(axis=1, where=first | second, initial=np.inf)


class RowScores(NamedTuple):
    """With three or more classes the target is 1, and the output is that of `deciding_outputs`."""

    target: np.ndarray
    output: np.ndarray
    prediction: np.ndarray  # a class code, or the output again


@dataclass(frozen=True)
class Scorer:
    model: Model

    def by_row(self, block: Block) -> RowScores:
        outputs, multiclass = self.model.outputs(block.x), self.model.multiclass
        if multiclass is None:
            return RowScores(block.y[:, 0], outputs[:, 0], outputs[:, 0])
        target = block.y if multiclass.classes == 2 else np.ones_like(block.y)
        return RowScores(target, deciding_outputs(multiclass, outputs, block.y), self.model.decide(outputs))

    def __call__(self, block: Block) -> Score:
        if self.model.multiclass:
            return reduce(add, map(self._class_score, list(block.pieces(self.model.piece_rows)) or [block]))
        errors = (block.y - self.model.outputs(block.x))[:, 0]
        squares = errors.dot(errors if block.weight is None else errors * block.weight)
        targets = block_statistics(Block(block.y, block.y[:, :0], block.weight), diagonal=True)[0]
        return RegressionScore(len(block.y), float(squares), targets)

    def _class_score(self, block: Block) -> ClassScore:
        model, codes = self.model, block.y
        assert model.multiclass is not None
        classes, outputs = model.multiclass.classes, model.outputs(block.x)
        weight = np.ones(len(codes)) if block.weight is None else block.weight
        predicted, log_losses, ranked = self._judged(outputs, codes)
        wrong = np.flatnonzero(predicted != codes)
        cells, sums = _sums_by(codes[wrong] * classes + predicted[wrong], weight[wrong], classes**2)
        actual = np.bincount(codes, block.weight, classes)
        return ClassScore(
            len(codes),
            len(wrong),
            float(weight.dot(_mean_squared_errors(model.multiclass, outputs, codes))),
            actual,
            np.bincount(codes, weight * (predicted == codes), classes),
            +Counter({divmod(cell, classes): total for cell, total in zip(cells.tolist(), sums.tolist(), strict=True)}),
            None if log_losses is None else float(weight.dot(np.minimum(log_losses, _MOST_LOG_LOSS))),
            None if ranked is None else Ranking.of(ranked, codes, weight),
        )

    def _judged(self, outputs: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        """Each row's predicted class, its log loss, and the scores to rank it by.

        Those are log-odds, which compare between the models of different folds.
        """
        if (calibration := self.model.calibration) is None:
            return self.model.decide(outputs), None, outputs if outputs.shape[1] == 1 else None
        scores = calibration.scores(outputs)
        if outputs.shape[1] == 1:  # the same as below, in a fifth of the time
            log_odds = scores[:, 1] - scores[:, 0]
            against = np.minimum(log_odds * (1 - 2 * codes), _MOST_LOG_LOSS)
            return self.model.decide(outputs), np.log1p(np.exp(against)), log_odds[:, None]
        least, ranked = np.exp(-_MOST_LOG_LOSS), None
        probabilities = np.maximum(calibration.softmax(scores), least)
        if scores.shape[1] <= _MOST_RANKED_CLASSES:
            ranked = np.log(probabilities / np.maximum(1 - probabilities, least))
        return scores.argmax(axis=1), -np.log(probabilities[np.arange(len(codes)), codes]), ranked


def _sums_by(keys: np.ndarray, weight: np.ndarray, possible: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys, and the weight of each. Sorting is the slower way, but needs no room for keys that do not occur."""
    if possible <= len(keys):
        return np.arange(possible), np.bincount(keys, weight, possible)
    present, members = np.unique(keys, return_inverse=True)
    return present, np.bincount(members, weight)


def _mean_squared_errors(multiclass: Multiclass, outputs: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each row, over the neurons that learn from its class."""
    if multiclass.classes == 2:
        return (codes - outputs[:, 0]) ** 2
    if multiclass.scheme == "rest":
        errors = (codes[:, None] == np.arange(multiclass.classes)) - outputs
        return np.vecdot(errors, errors) / multiclass.classes
    first, second = (codes[:, None] == members for members in np.triu_indices(multiclass.classes, 1))
    errors = (second - outputs) * (first | second)
    return np.vecdot(errors, errors) / (multiclass.classes - 1)
