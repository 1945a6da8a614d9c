"""The ADALINE class of the textbooks, as a thin front on the engine."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.options import option
from adaline._common.validation import check_count, check_number
from adaline.errors import DivergenceError, InputError
from adaline.linear.arrays import as_floats, as_table, as_targets, precision_of
from adaline.linear.inspection import Inspection
from adaline.linear.model import Model
from adaline.linear.problem import Problem
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.statistics.sufficient import compute_statistics
from adaline.linear.train import train


class Adaline:
    """Batch gradient descent from zeros, with no scaling: each epoch ``w += eta·Xᵀe`` and ``b += eta·Σe``.

    Parameters
    ----------
    eta : float
        The learning rate. It multiplies a sum over the rows, so more rows need a smaller one.
    n_iter : int
        The number of epochs.
    on_divergence : {"raise", "warn"}
        If the cost rises, raise `DivergenceError`, or warn and keep the run. The histories
        are then shorter than `n_iter` only if the numbers would have overflowed.

    Attributes
    ----------
    w_ : ndarray of shape (features,)
    b_ : ndarray of shape (1,)
    w_history : ndarray of shape (n_iter, features)
        The weights after each step.
    b_history : ndarray of shape (n_iter,)
        The bias after each step.
    cost_history : ndarray of shape (n_iter,)
        ``½Σe²`` before each step.

    Examples
    --------
    >>> from adaline import Adaline
    >>> X, y = [[-1], [1]], [-1, 1]
    >>> Adaline(eta=0.25, n_iter=3).train(X, y).cost_history.round(4)
    array([1.    , 0.25  , 0.0625])
    """

    def __init__(
        self, eta: float = 0.01, n_iter: int = 10, *, on_divergence: Literal["raise", "warn"] = "raise"
    ) -> None:
        self.eta = eta
        self.n_iter = n_iter
        self.on_divergence = on_divergence

    def __repr__(self) -> str:
        warns = "" if self.on_divergence == "raise" else f", on_divergence={self.on_divergence!r}"
        return f"Adaline(eta={self.eta!r}, n_iter={self.n_iter!r}{warns})"

    def train(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train the neuron, starting from zero weights.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
        y : array of shape (rows,)
            Numbers, usually ±1.

        Returns
        -------
        Adaline
            This neuron.

        Raises
        ------
        DivergenceError
            If the cost rises, unless `on_divergence` is "warn".
        """
        check_number("eta", self.eta)
        check_count("n_iter", self.n_iter)
        block = single_target_block(X, y)
        half_rows = len(block.y) / 2  # turns eta into a rate, and an MSE into a cost
        settings = Settings("batch", self.eta * half_rows, self.n_iter, standardize=False, record_weights=True)
        try:
            fit = train(Rows.of(block, precision=precision_of(X)), replace(settings, on_divergence=self.on_divergence))
        except DivergenceError as error:
            advice = f" To watch the cost explode, use {option('on_divergence', 'warn')}."
            raise self._in_own_terms(error, block.y, advice * (self.on_divergence == "raise")) from None
        if fit.divergence:
            stop = f" The run was stopped at epoch {len(fit.losses):,}, before its numbers overflowed."
            error_not_raised = self._in_own_terms(fit.divergence, block.y, stop * (len(fit.losses) < self.n_iter))
            warnings.warn(str(error_not_raised), stacklevel=2)

        assert fit.history is not None
        self._fit, self._column_names, self._half_rows = fit, _column_names(X), half_rows
        self.w_, self.b_ = fit.model.weights[0], fit.model.bias
        self.w_history, self.b_history = fit.history[:, 0, 1:], fit.history[:, 0, 0]
        self.cost_history = np.append(fit.start_loss, fit.losses[:-1]) * half_rows
        return self

    def _in_own_terms(self, error: DivergenceError, targets: np.ndarray, ending: str) -> DivergenceError:
        half_rows = len(targets) / 2
        stable = error.stable_rate / half_rows
        with np.errstate(over="ignore"):
            costs = np.append(np.vdot(targets, targets) / 2, np.multiply(error.loss_curve, half_rows))
        message = (
            f"Learning diverged at eta={self.eta:g}: the cost rose in epoch {len(costs) - 1:,}. The largest "
            f"stable eta is {stable:.6g}. Features from adaline.standardize(X) usually allow a larger one.{ending}"
        )
        return DivergenceError(message, stable, costs)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Compute the linear output. With targets of ±1, its sign is the class.

        Parameters
        ----------
        X : array or data frame of shape (rows, features), or one row of shape (features,)

        Returns
        -------
        ndarray of shape (rows,)
        """
        self._check_trained()
        x = as_floats(X, "X")
        if x.ndim not in (1, 2) or x.shape[-1] != len(self.w_):
            raise InputError(f"X must have {len(self.w_)} features, as in training, but has shape {x.shape}.")
        return Model(self.w_[None, :], self.b_).apply(np.atleast_2d(x), np.ravel)

    def inspect(self) -> Inspection:
        """Give the trained neuron in the form that `adaline.plot` reads.

        Returns
        -------
        Inspection
        """
        self._check_trained()
        model, names = Model(self.w_[None, :], self.b_), self._column_names or feature_names(None, len(self.w_))
        return Inspection(model, names, single_target_block, fit=self._fit, cost_per_mse=self._half_rows)

    def _check_trained(self) -> None:
        if not hasattr(self, "w_"):
            raise InputError("This Adaline has not been trained yet. Call train(X, y) first.")


def single_target_block(X: Any, y: Any) -> Block:
    x = as_table(X)
    targets = as_targets(y, len(x))
    if targets.shape[1] > 1:
        raise InputError(f"y must be one target, but has {targets.shape[1]} columns. See AdalineRegressor.")
    if not len(x):
        raise InputError("There are no rows to learn from.")
    return Block(x, targets)


def feature_names(X: Any, count: int, first: int = 0) -> list[str]:
    """A data frame's column names; otherwise x and a number."""
    return _column_names(X) or [f"x{first + i}" for i in range(count)]


def _column_names(X: Any) -> list[str]:
    columns = list(getattr(X, "columns", []))
    return columns if all(isinstance(name, str) for name in columns) else []


def standardize(X: ArrayLike) -> np.ndarray:
    """Subtract each column's mean, and divide by its standard deviation.

    Parameters
    ----------
    X : array or data frame of shape (rows, features) or (rows,)

    Returns
    -------
    ndarray of the same shape
        The deviation is that of the population, as in ``X.std(axis=0)`` of NumPy. A constant column becomes zeros.

    Examples
    --------
    >>> from adaline import standardize
    >>> standardize([[1, 7], [3, 7]])
    array([[-1.,  0.],
           [ 1.,  0.]])
    """
    given = as_floats(X, "X")
    x = as_table(given[:, None] if given.ndim == 1 else given)
    if not len(x):
        raise InputError("There are no rows to standardise.")
    rows = Rows.of(Block(x, np.empty((len(x), 0))), precision=precision_of(X))
    scaler = Problem(compute_statistics(rows, diagonal=True)[0], rows.features, rows.precision, Settings()).scaler
    z = x - scaler.centre
    z *= scaler.gain
    return z.reshape(given.shape)
