"""Online learning from a stream: the state that the stream kernels carry from call to call."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from adaline._common.options import option
from adaline.errors import DIVERGENCE_FACTOR, DivergenceError, InputError
from adaline.linear.fit import Fit
from adaline.linear.model import Model, Multiclass
from adaline.linear.plan import class_factors
from adaline.linear.problem import Note, Problem, reciprocal
from adaline.linear.settings import Settings
from adaline.linear.solvers import stream_kernels as kernels
from adaline.linear.solvers.stream_kernels import try_row
from adaline.linear.statistics.row_access import kernel_rows
from adaline.linear.statistics.rows import EPSILON, Block, is_sparse
from adaline.linear.statistics.sufficient import block_statistics

KEPT_CALLS = 100_000
_KEPT_WEIGHTS = 10**7  # 80 MB of history
_PIECE_VALUES = 2**18  # rows are converted to float64 2 MB at a time
# Centring touches every weight on every row, so wider sparse streams are only scaled.
_WIDEST_CENTRED_SPARSE = 256
_RESUMED_LEVEL = 4 * kernels.LOWEST_LEVEL  # weights from `fit` are good already, so the steps start small
_NO_WEIGHTS = np.empty(0)


class OnlineStream:
    def __init__(
        self, settings: Settings, features: int, neurons: int, multiclass: Multiclass | None, sparse: bool
    ) -> None:
        self.multiclass = multiclass
        self.steps = 0
        self.notes: list[Note] = []  # on the latest call
        self._vectors = np.zeros((neurons, len(kernels.Vectors._fields), features))
        self._state_bytes = np.zeros(neurons * kernels.STATE.itemsize, np.uint8)
        self._states["level"] = kernels.HIGHEST_LEVEL / 2
        self._losses: deque[float] = deque(maxlen=KEPT_CALLS)
        self._history: deque[np.ndarray] = deque(maxlen=min(KEPT_CALLS, 1 + _KEPT_WEIGHTS // (neurons * features)))
        self._option_bytes = np.zeros(kernels.OPTIONS.itemsize, np.uint8)
        options, narrow = self._options[0], not sparse or features <= _WIDEST_CENTRED_SPARSE
        options.intercept, options.scaling, options.precision = settings.fit_intercept, settings.standardize, EPSILON
        options.centring = settings.standardize and settings.fit_intercept and narrow
        self.retune(settings)

    def retune(self, settings: Settings) -> None:
        """Apply the options that may change between calls."""
        if self.multiclass and settings.class_weight == "balanced":
            raise InputError(
                f"{option('class_weight', 'balanced')} needs every class's count, which an online stream does not "
                "have. Give the weights as a dict."
            )
        if settings.alpha == "auto":
            raise InputError(
                f"{option('alpha', 'auto')} needs held-out errors, which an online stream does not have. Give a number."
            )
        self.settings, options = settings, self._options[0]
        options["rate"], options["alpha"] = settings.learning_rate or 0.0, settings.alpha
        options["batch"], options["stops_at_divergence"] = settings.batch_size or 1, settings.on_divergence == "raise"
        if self.multiclass:
            learns, self._targets = self.multiclass.tables()
            self._class_weights = learns * class_factors(settings, np.ones(self.multiclass.classes))[:, None]

    @property
    def _states(self) -> Any:
        return self._state_bytes.view(kernels.STATE)

    @property
    def _options(self) -> Any:
        return self._option_bytes.view(kernels.OPTIONS)

    @property
    def _by_neuron(self) -> kernels.Vectors:
        """Views of shape (neurons, features)."""
        return kernels.Vectors(*self._vectors.transpose(1, 0, 2))

    @property
    def model(self) -> Model:
        own = self._by_neuron
        return Model(own.weights.copy(), self._states["bias"] - np.vecdot(own.weights, own.centre), self.multiclass)

    def set_weights(self, weights: np.ndarray, bias: np.ndarray) -> None:
        """In the user's units."""
        own = self._by_neuron
        own.weights[:], self._states["bias"] = weights, bias + np.vecdot(weights, own.centre)

    def start_from(self, start: np.ndarray, first: Block) -> None:
        """Start weights are standardised. The stream's scaling is not known yet, so the first block's is used."""
        statistics = block_statistics(Block(first.x, np.empty((len(first.y), 0)), first.weight), diagonal=True)[0]
        weights, bias = Problem(statistics, first.x.shape[1], EPSILON, self.settings).scaler.to_user(start.T)
        self.set_weights(weights.T, bias)

    def resume(self, fit: Fit) -> None:
        """Carry on with the weights and the scaling that `fit` found."""
        problems = [problem for problem in fit.problems for _ in range(problem.neurons)]
        for vectors, state, problem in zip(self._vectors, self._states, problems, strict=True):
            own, statistics, d = kernels.Vectors(*vectors), problem.statistics, problem.features
            own.centre[:] = statistics.mean[:d] * self._options[0].centring
            power = statistics.variance[:d] + (statistics.mean[:d] - own.centre) ** 2
            own.scatter[:] = power * statistics.weight
            state.weight, state.count, state.level = statistics.weight, statistics.count, _RESUMED_LEVEL
            state.mean_norm = 1 + (np.count_nonzero(power) if self.settings.standardize else power.sum())
            state.target_power, state.start_error = problem.mean_square[d:].max(), fit.start_loss
        self.set_weights(fit.model.weights, fit.model.bias)

    def learn(self, block: Block, precision: float = EPSILON) -> None:
        """Learn the rows in order. An error leaves the state as it was."""
        block.check()
        before = (self._vectors.copy(), self._state_bytes.copy()) if self.settings.learning_rate else None
        self._options["precision"] = precision
        fill_in = is_sparse(block.x) and self._options[0]["centring"]
        batch = self.settings.batch_size or 1
        row_values = len(self._states) + (block.x.shape[1] if fill_in or not is_sparse(block.x) else 0)
        squares = total = 0.0
        for piece in block.pieces(batch * max(1, _PIECE_VALUES // (batch * row_values))):
            y, weight = self._targets_and_weights(piece)
            x = piece.x.toarray() if fill_in else piece.x
            # The same kind of array as a plain row is, so that both ways share one compiled kernel.
            x = kernel_rows(x) if is_sparse(x) else np.require(x, np.float64, ["C", "W", "E"])
            loss = kernels.learn_rows(x, y, weight, self._vectors, self._states, self._options)
            if mass := float(weight.sum()) if len(weight) else len(y):
                squares, total = squares + loss * mass, total + mass
        diverged = before is not None and self._states["diverged"].any()
        self.notes = [self._divergence(before, squares)] if before and diverged else []
        if total:
            self._record(squares / total)

    def learn_plain(self, x: np.ndarray, y: Any) -> bool:
        """Learn one float64 row, given its targets or class code. False if it needs the checks of `learn`."""
        weight = _NO_WEIGHTS
        if self.multiclass:
            y, weight = self._targets[y], self._class_weights[y]
        loss = try_row(x, y, weight, self._vectors, self._state_bytes, self._option_bytes)
        if loss != loss:
            return False
        self._record(loss)
        return True

    def _targets_and_weights(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        y, weight = block.y, None if block.weight is None else block.weight[:, None]
        if self.multiclass:
            y, weight = self._targets[y], self._class_weights[y] * (1.0 if weight is None else weight)
        weights = _NO_WEIGHTS if weight is None else np.broadcast_to(weight, y.shape).flatten()
        return y.flatten(), weights

    def _record(self, loss: float) -> None:
        self.steps += 1
        self._losses.append(loss)
        if self.settings.record_weights:
            own = self._by_neuron
            std = np.sqrt(own.scatter * reciprocal(self._states["weight"])[:, None])
            weights = own.weights * (std if self._options[0].scaling else 1.0)
            self._history.append(np.column_stack([self._states["bias"], weights]))

    def _divergence(self, before: tuple[np.ndarray, np.ndarray], squares: float) -> Note:
        """Undo the call and raise, unless the settings ask only for a warning and the numbers are finite."""
        stable = 0.5 / self._states["largest_norm"].max()  # no step then overshoots its own row
        message = (
            f"Learning diverged at rate {self.settings.learning_rate:g}: the running error passed "
            f"{DIVERGENCE_FACTOR:,.0f} times its starting size. The largest stable rate on the rows so far "
            f"is {stable:.6g}; with no rate given, a safe one is chosen."
        )
        finite = np.isfinite(squares) and np.isfinite(self._vectors).all() and np.isfinite(self._states["bias"]).all()
        if self.settings.on_divergence == "warn" and finite:
            self._states["diverged"] = False
            return Note("diverged", message)
        self._vectors, self._state_bytes = before
        advice = f"To let the run go on, use {option('on_divergence', 'warn')}." if finite else "A step overflowed."
        raise DivergenceError(f"{message} The model is as it was before this call. {advice}", stable, self.losses)

    @property
    def losses(self) -> np.ndarray:
        return np.array(self._losses)

    @property
    def history(self) -> np.ndarray | None:
        return np.array(self._history) if self._history else None
