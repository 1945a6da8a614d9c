"""Leave-one-out errors and outputs of all of a model's neurons, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from adaline._common.threads import thread_map
from adaline.linear.model import Multiclass
from adaline.linear.plan import GROUPED_VALUES
from adaline.linear.problem import Problem
from adaline.linear.statistics.rows import ArraySource, Block, Rows, spans
from adaline.linear.tuning.ridge_path import RidgePath

_MOST_WIDE_ROWS = 2_000  # decomposing the products of this many rows takes a second or two
_THREADED_FEATURES = 64  # a smaller decomposition is mostly Python, which threads cannot share
_PIECE_VALUES = 2**18  # in each of the arrays that a piece of rows needs
_MOST_JUDGED_NEURONS = 32  # of one problem; a shared alpha is judged on a spread of them


def judged_neurons(problem: Problem, most: int = _MOST_JUDGED_NEURONS) -> slice:
    return slice(None, None, -(-problem.neurons // most))


def can_decompose(problems: Sequence[Problem]) -> bool:
    """Whether every problem is small enough for an eigendecomposition, and all of those fit in memory together."""
    wide = [problem.statistics.count for problem in problems if not problem.statistics.has_gram]
    fit = max(wide, default=0) <= _MOST_WIDE_ROWS and sum(count**2 for count in wide) <= GROUPED_VALUES
    return fit and not any(problem.form_gram for problem in problems if not problem.idle)


def in_memory(rows: Rows) -> Rows:
    """The rows as one block, numbered, so that results for them can be looked up."""
    block = rows.gather()
    numbers = np.arange(1, len(block.y) + 1) if block.numbers is None else block.numbers
    if (np.diff(numbers) <= 0).any():
        numbers = np.arange(1, len(block.y) + 1)
    return replace(rows, source=ArraySource(block._replace(numbers=numbers)), views=())


@dataclass(frozen=True)
class Targets:
    """Which rows each problem learns from, and with what targets and weights."""

    multiclass: Multiclass | None
    factors: np.ndarray  # the class weights

    def split(self, block: Block) -> Iterator[np.ndarray]:
        """For each problem, the positions of its rows whose weight is above zero."""
        weight = self.weights(block)
        if self.multiclass is None or self.multiclass.scheme == "rest":
            yield np.flatnonzero(weight)
            return
        by_class = [np.flatnonzero((block.y == code) & (weight > 0)) for code in range(self.multiclass.classes)]
        for first, second in zip(*np.triu_indices(len(by_class), 1), strict=True):
            yield np.sort(np.concatenate([by_class[first], by_class[second]]))

    def weights(self, block: Block, most: float = np.inf) -> np.ndarray:
        """Row weights, up to `most`, times their class weights."""
        weight = np.ones(len(block.y)) if block.weight is None else np.minimum(block.weight, most)
        return weight if self.multiclass is None else weight * self.factors[block.y]

    def encode(self, block: Block, problem: int, neurons: slice = slice(None)) -> Block:
        """Some of the problem's rows, with the targets of its `neurons`."""
        if self.multiclass is None:
            return block._replace(y=block.y[:, neurons])
        codes = self.multiclass.positive_classes
        codes = codes[neurons] if self.multiclass.scheme == "rest" else codes[problem : problem + 1]
        return block._replace(y=(block.y[:, None] == codes).astype(np.float64), weight=self.weights(block))


@dataclass(frozen=True)
class LeaveOneOut:
    """It holds no rows, so a cluster can be sent its methods."""

    paths: list[RidgePath]
    targets: Targets
    unit: float  # the most weight that is left out of a row; see `Copies`

    @staticmethod
    def of(problems: Sequence[Problem], rows: Rows, targets: Targets, unit: float) -> LeaveOneOut:
        """If a problem has no Gram matrix, `rows` must come from `in_memory`."""
        if all(problem.statistics.has_gram or problem.idle for problem in problems):
            if len(problems) == 1 or problems[0].features < _THREADED_FEATURES:
                return LeaveOneOut([*map(RidgePath.from_statistics, problems)], targets, unit)
            with thread_map() as on_threads:
                return LeaveOneOut(on_threads(RidgePath.from_statistics, problems), targets, unit)
        block = rows.gather()
        paths = [
            RidgePath.from_statistics(problem)
            if problem.statistics.has_gram or problem.idle
            else RidgePath.from_rows(problem, targets.encode(_taken(block, index), number))
            for number, (problem, index) in enumerate(zip(problems, targets.split(block), strict=True))
        ]
        return LeaveOneOut(paths, targets, unit)

    def squares(self, block: Block, alphas: np.ndarray, neurons: slice) -> np.ndarray:
        """(alphas,): Σ weight·e² of the block's leave-one-out errors, over `neurons` of each problem."""
        total = np.zeros(len(alphas))
        for _, _, piece, errors in self._errors(block, alphas, neurons):
            errors *= errors
            total += (errors.sum(axis=0) if piece.weight is None else np.tensordot(piece.weight, errors, 1)).sum(axis=1)
        return total

    def overwrite(self, outputs: np.ndarray, block: Block, alpha: float) -> None:
        """Replace the rows × neurons `outputs` by leave-one-out outputs, wherever the neuron learnt from the row."""
        left_out = self.targets.weights(block, self.unit)
        for number, index, piece, errors in self._errors(block, np.array([alpha]), slice(None)):
            own = slice(number, number + piece.y.shape[1])
            outputs[index, own] = _with_mean_restored(self.paths[number], piece.y, errors[:, 0], left_out[index])

    def overwrite_roughly(self, outputs: np.ndarray, block: Block, alpha: float) -> None:
        """The same with every row at the mean leverage, as in generalised cross-validation. It needs no features."""
        left_out, block = self.targets.weights(block, self.unit), block._replace(x=outputs[:, :0])
        for number, (path, index) in enumerate(zip(self.paths, self.targets.split(block), strict=True)):
            targets = self.targets.encode(block.take(index), number).y
            own = slice(number, number + targets.shape[1])
            leverage = np.minimum(left_out[index] * path.freedom(np.array([alpha])) / path.weight, 0.5)[:, None]
            errors = (targets - outputs[index, own]) / (1 - leverage)
            outputs[index, own] = _with_mean_restored(path, targets, errors, left_out[index])

    def _errors(
        self, block: Block, alphas: np.ndarray, neurons: slice
    ) -> Iterator[tuple[int, np.ndarray, Block, np.ndarray]]:
        """The number of a problem, the positions of some of its rows, those rows, and their errors."""
        left_out = self.targets.weights(block, self.unit)
        for number, (path, index) in enumerate(zip(self.paths, self.targets.split(block), strict=True)):
            width = max(len(path.eigenvalues), len(alphas) * len(path.mean[neurons]))
            for span in spans(len(index), max(256, _PIECE_VALUES // width)):
                piece = self.targets.encode(_taken(block, index[span]), number, neurons)
                yield number, index[span], piece, path.left_out_errors(piece, left_out[index[span]], alphas, neurons)


def _with_mean_restored(path: RidgePath, targets: np.ndarray, errors: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Outputs from leave-one-out errors.

    Leaving out a row moves the mean target away from the row's own. That would make outputs look opposed to their
    targets wherever the features say little, so this part of the change is taken back.
    """
    share = np.minimum(left_out * path.intercept / path.weight, 0.5)[:, None]
    return targets - errors + share / (1 - share) * (targets - path.mean)


def _taken(block: Block, index: np.ndarray) -> Block:
    """`block.take` of rising positions, with no copy where they have no gaps."""
    unbroken = len(index) and index[-1] - index[0] == len(index) - 1
    return block.take(slice(int(index[0]), int(index[-1]) + 1) if unbroken else index)
