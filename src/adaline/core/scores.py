"""How well a model does on rows, as sums that add up over blocks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adaline.core.model import Model
from adaline.core.rows import Block
from adaline.core.summary import Summary, combine, summarise_block


@dataclass(frozen=True)
class Score:
    rows: int
    squares: float  # Σe², each neuron over its own rows
    terms: int
    confusion: np.ndarray | None = None  # actual × predicted
    targets: Summary | None = None

    def __add__(self, other: Score) -> Score:
        return Score(
            self.rows + other.rows,
            self.squares + other.squares,
            self.terms + other.terms,
            None if self.confusion is None or other.confusion is None else self.confusion + other.confusion,
            self.targets and other.targets and combine([self.targets, other.targets]),
        )

    @property
    def mse(self) -> float:
        return self.squares / self.terms

    @property
    def misclassified(self) -> int:
        assert self.confusion is not None
        return self.rows - int(self.confusion.trace())

    @property
    def accuracy(self) -> float:
        return 1 - self.misclassified / self.rows

    @property
    def r2(self) -> float:
        """As in scikit-learn, a constant target scores 1 if it is met and else 0."""
        assert self.targets is not None
        variance = float(self.targets.variance.mean())
        return 1 - self.mse / variance if variance else float(self.mse <= 1e-24 * self.targets.mean[0] ** 2)


class RowScores(NamedTuple):
    """With three or more classes the target is 1, and the output is how far the row's own class is upheld:
    the output of its neuron, or the mean over its pairs, each turned so that 1 stands for that class.
    """

    target: np.ndarray
    output: np.ndarray
    prediction: np.ndarray  # a class code, or the output again


class Scorer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.tables = model.coding.tables() if model.coding else None

    def errors(self, y: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Rows × neurons; 0 where a neuron has nothing to say about the row's class."""
        if self.tables is None:
            return y - outputs
        learns, targets = self.tables
        errors = targets.take(y, axis=0) - outputs
        return errors if learns.all() else errors * learns.take(y, axis=0)

    def by_row(self, block: Block) -> RowScores:
        outputs, coding = self.model.outputs(block.x), self.model.coding
        if coding is None or self.tables is None:
            return RowScores(block.y[:, 0], outputs[:, 0], outputs[:, 0])
        if coding.classes == 2:
            return RowScores(block.y, outputs[:, 0], coding.decide(outputs))
        learns, targets = (table[block.y] for table in self.tables)
        own = learns if coding.scheme == "pairs" else targets == 1
        upheld = np.where(targets == 1, outputs, 1 - outputs).mean(axis=1, where=own)
        return RowScores(np.ones(len(upheld)), upheld, coding.decide(outputs))

    def __call__(self, block: Block) -> Score:
        coding, squares, predicted = self.model.coding, 0.0, [np.empty(0, np.intp)]
        for piece in block.pieces(self.model.piece_rows):
            outputs = self.model.outputs(piece.x)
            errors = self.errors(piece.y, outputs)
            squares += float(np.vdot(errors, errors))
            if coding:
                predicted.append(coding.decide(outputs))
        if coding is None or self.tables is None:
            targets = summarise_block(Block(block.y, block.y[:, :0]), diagonal=True)[0]
            return Score(len(block.y), squares, block.y.size, targets=targets)
        classes = coding.classes
        confusion = np.bincount(block.y * classes + np.concatenate(predicted), minlength=classes**2)
        terms = len(block.y) * int(self.tables[0][0].sum())
        return Score(len(block.y), squares, terms, confusion.reshape(classes, classes))
