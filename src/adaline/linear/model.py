"""Trained neurons, and how their outputs name a class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from adaline._common.limits import MAX_CLASSES, MAX_PAIRED_CLASSES
from adaline._common.options import option
from adaline._common.threads import own_threads_only, thread_map
from adaline.errors import InputError
from adaline.linear.calibration import Calibration, TwoClassCalibration
from adaline.linear.statistics.rows import Matrix, cache_rows, check_finite, is_sparse, part_rows, spans, take_rows
from adaline.linear.statistics.strips import has_small_kernels

THRESHOLD = 0.5  # midway between the targets 0 and 1
AUTO_PAIRED_CLASSES = 20  # 190 neurons; past this, one-vs-one costs far more than one-vs-rest
_PAIR_ROWS_PER_WEIGHT = 2  # a pair with fewer overfits, and one-vs-rest does better
_PIECE_OUTPUTS, _FEWEST_PIECE_ROWS = 2**16, 256  # outputs that fit the cache, and rows that are worth a call
_JOINED_ROWS = 8  # their outputs fill a register
_STREAMS = 6  # stretches of x that are read side by side; of 4 to 12, memory served this many fastest
_LEAST_JOINED_ROWS = 4096  # fewer are not worth the further calls
_SHORT_ROW = 32  # features; longer rows are as fast one at a time


@dataclass(frozen=True)
class Multiclass:
    """Which neurons tell the classes apart. Two classes are a single pair."""

    classes: int
    scheme: str  # "pairs" for one-vs-one, or "rest" for one-vs-rest

    @staticmethod
    def choose(classes: int, multiclass: str, counts: np.ndarray | None = None, features: int = 0) -> "Multiclass":
        check_class_count(classes)
        if multiclass == "pairs" and classes > MAX_PAIRED_CLASSES:
            raise InputError(
                f"{classes:,} classes are too many for a neuron per pair; the limit is {MAX_PAIRED_CLASSES}. "
                f"Use {option('multiclass', 'rest')}."
            )
        if multiclass == "auto":
            enough_rows = counts is None or np.sort(counts)[:2].sum() >= _PAIR_ROWS_PER_WEIGHT * (features + 1)
            multiclass = "pairs" if classes <= AUTO_PAIRED_CLASSES and enough_rows else "rest"
        return Multiclass(classes, "pairs" if classes == 2 else multiclass)

    @property
    def neurons(self) -> int:
        return self.classes if self.scheme == "rest" else self.classes * (self.classes - 1) // 2

    @cached_property
    def positive_classes(self) -> np.ndarray:
        """For each neuron, the class whose target is 1."""
        return np.arange(self.classes) if self.scheme == "rest" else np.triu_indices(self.classes, 1)[1]

    def groups(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each set of neurons that share their rows: the classes in it, and classes × neurons targets."""
        codes = np.arange(self.classes)
        if self.scheme == "rest":
            return [(codes, np.eye(self.classes))]
        return [
            (np.array(pair), (codes == pair[1]).astype(np.float64)[:, None])
            for pair in combinations(range(self.classes), 2)
        ]

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Classes × neurons: whether the neuron learns from that class, and its target there."""
        groups = self.groups()
        codes = np.arange(self.classes)
        learns = [np.broadcast_to(np.isin(codes, members)[:, None], table.shape) for members, table in groups]
        return np.hstack(learns), np.hstack([table for _, table in groups])

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """Rows × classes, largest for the winner. Pairs vote, with ties broken as in ``OneVsOneClassifier``."""
        margins = outputs - THRESHOLD
        if self.scheme == "rest":
            return margins
        first, second = np.triu_indices(self.classes, 1)
        signs = np.zeros((self.neurons, self.classes))
        signs[np.arange(self.neurons), first], signs[np.arange(self.neurons), second] = -1, 1
        votes = (margins >= 0) @ signs + np.arange(self.classes)[::-1]
        summed = margins @ signs
        return votes + summed / (3 * (np.abs(summed) + 1))

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes == 2:
            return (outputs[:, 0] >= THRESHOLD).astype(np.intp)
        return (outputs if self.scheme == "rest" else self.scores(outputs)).argmax(axis=1)


def check_class_count(classes: int) -> None:
    if classes < 2:
        raise InputError("The target has only one class, and telling classes apart takes at least two.")
    if classes > MAX_CLASSES:
        raise InputError(
            f"The target has more than {MAX_CLASSES:,} classes, which is the limit. "
            "Check that it is the right column; if it is a quantity, use regression."
        )


@dataclass(frozen=True)
class Model:
    """output = bias + x·weights, in the user's units."""

    weights: np.ndarray  # neurons × features
    bias: np.ndarray
    multiclass: Multiclass | None = None  # None for regression
    calibration: Calibration | None = None

    @property
    def threshold(self) -> float:
        """The output at which the prediction between two classes changes."""
        return float(self.calibration.threshold) if isinstance(self.calibration, TwoClassCalibration) else THRESHOLD

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        """A class code for each row of `outputs`: the likeliest class, if the model is calibrated."""
        assert self.multiclass is not None
        if self.multiclass.classes == 2:
            return (outputs[:, 0] >= self.threshold).astype(np.intp)
        if self.calibration:
            return self.calibration.scores(outputs).argmax(axis=1)
        return self.multiclass.decide(outputs)

    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs less the threshold for two classes. For more, rows × classes, largest for the winner."""
        assert self.multiclass is not None
        if self.multiclass.classes == 2:
            return outputs[:, 0] - self.threshold
        return self.calibration.scores(outputs) if self.calibration else self.multiclass.scores(outputs)

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Rows × classes, from rows × neurons `outputs`. Only a calibrated classifier has them."""
        if self.calibration is None:
            raise InputError(f"This model gives no probabilities. Train it with {option('calibrate', True)}.")
        return self.calibration.probabilities(outputs)

    def outputs(self, x: Matrix) -> np.ndarray:
        """Rows × neurons."""
        with np.errstate(invalid="ignore", over="ignore"):
            if is_sparse(x) or x.dtype == np.float64:
                outputs = x @ self.weights.T
            else:
                outputs = np.empty((len(x), len(self.bias)))
                for span in spans(len(x), cache_rows(x)):
                    np.matmul(x[span].astype(np.float64), self.weights.T, out=outputs[span])
            outputs += self.bias
        return outputs

    def _outputs_of_finite(self, x: Matrix) -> np.ndarray:
        """The same, except that NaN in a row may spread to its neighbours' outputs.

        BLAS loops slowly along short rows. So several are taken as one long row, times a block-diagonal matrix.
        """
        count, features = x.shape
        plain = not is_sparse(x) and x.dtype == np.float64 and x.flags.c_contiguous
        pays = count >= _LEAST_JOINED_ROWS and len(self.bias) == 1 and features < _SHORT_ROW
        if not (plain and pays and has_small_kernels()):
            return self.outputs(x)
        outputs, batched = np.empty((count, 1)), count - count % (_JOINED_ROWS * _STREAMS)
        with np.errstate(invalid="ignore", over="ignore"):
            joined = x[:batched].reshape(_STREAMS, -1, _JOINED_ROWS * features).swapaxes(0, 1)
            places = outputs[:batched].reshape(_STREAMS, -1, _JOINED_ROWS).swapaxes(0, 1)
            np.matmul(joined, self._block_diagonal, out=places)
            if batched < count:
                outputs[batched:] = x[batched:] @ self.weights.T
            outputs += self.bias
        return outputs

    @cached_property
    def _block_diagonal(self) -> np.ndarray:
        return np.kron(np.eye(_JOINED_ROWS), self.weights.T)

    @property
    def piece_rows(self) -> int:
        """Rows whose outputs stay in the cache, however many neurons there are."""
        return max(_FEWEST_PIECE_ROWS, _PIECE_OUTPUTS // len(self.bias))

    def apply(self, x: Matrix, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`finish(outputs)` for all rows, on threads. NaN or infinity in x is an error."""

        def finished(rows: Matrix, start: int) -> np.ndarray:
            outputs = self._outputs_of_finite(rows)
            if not np.isfinite(outputs).all():
                check_finite(rows, "X", start)
            return finish(outputs)

        def on_part(span: slice) -> None:
            part = take_rows(x, span)
            for piece in spans(part.shape[0], self.piece_rows):
                results[span][piece] = finished(take_rows(part, piece), span.start + piece.start)

        count, parts = x.shape[0], spans(x.shape[0], part_rows(x))
        if count <= self.piece_rows and len(parts) < 2:
            with own_threads_only(*x.shape):
                return finished(x, 0)
        first = finished(take_rows(x, slice(0, 1)), 0)
        results = np.empty((count, *first.shape[1:]), first.dtype)  # filled by the threads, which spares joining
        with thread_map() as on_threads:
            on_threads(on_part, parts)
        return results
