"""AdalineRegressor"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from adaline.errors import InputError
from adaline.estimators.base import BaseAdaline
from adaline.estimators.parameters import Data
from adaline.linear.arrays import as_targets
from adaline.linear.model import Model
from adaline.linear.statistics.rows import Rows

_FLOAT64 = np.dtype(np.float64)


class AdalineRegressor(RegressorMixin, BaseAdaline):
    """Least-squares regression, by one linear neuron for each target: ``output = intercept_ + X·coef_``.

    Parameters
    ----------
    solver : {"auto", "exact", "batch", "online"}, default="auto"
        "exact" solves the least-squares problem directly, "batch" takes one step of gradient descent an epoch, and
        "online" is the Widrow–Hoff (LMS) rule. "auto" is "online" if `batch_size` is given, "batch" if
        `learning_rate`, `epochs` or `init` is, and otherwise "exact".
    learning_rate : float, optional
        A step adds ``2·learning_rate·mean(error·x)``. By default a stable rate is derived from the data.
    epochs : int, optional
        By default descent runs until it has converged, and warns if it stops short.
    batch_size : int, optional
        Rows in each step of the online solver; by default one.
    alpha : float or "auto", default=0.0
        The L2 penalty: minimise ``Σ error² + alpha·‖weights‖²``. It applies to the standardised weights unless
        `standardize` is off, and never to the bias. "auto" chooses it by leave-one-out error, and takes 0 unless a
        penalty lowers that error by 1%.
    standardize : bool, default=True
        Learn on features scaled to mean 0 and standard deviation 1. `coef_` is in your own units either way.
    fit_intercept : bool, default=True
        With no intercept, features are not centred, and are scaled by their root mean square.
    init : {"zeros", "random"} or array-like of shape (1 + features,) or (neurons, 1 + features), optional
        Start weights, the bias first. They are standardised weights unless `standardize` is off.
    shuffle : bool, default=True
        Shuffle the rows in each epoch of the online solver. `partial_fit` keeps their order.
    random_state : int, RandomState or Generator, optional
        The seed for shuffling and for random start weights.
    record_weights : bool, default=False
        Keep the weights of each epoch in `weight_history_`.
    on_divergence : {"raise", "warn"}, default="raise"
        What an unstable `learning_rate` does: raise `DivergenceError`, or go on while the numbers are finite, keep
        the histories and give a `ConvergenceWarning`.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights, in the units of `X`. They can be assigned.
    intercept_ : float or ndarray of shape (targets,)
        The bias. It can be assigned.
    alpha_ : float
        The penalty that was used.
    loss_curve_ : ndarray of shape (epochs,)
        The mean squared error in each epoch; a single value for the exact solver.
    n_iter_ : int
        The number of epochs.
    weight_history_ : ndarray of shape (epochs, 1 + features) or (epochs, neurons, 1 + features)
        With `record_weights`: the bias and the weights after each epoch, scaled like `init`.
    notes_ : list of str
        Remarks on the fit, such as which features are collinear.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (features,)
        Only where `X` had column names.

    See Also
    --------
    AdalineClassifier : The same neuron, for classes.
    train_table : Training on a file or a data frame with text, dates and missing values.

    Examples
    --------
    >>> from adaline import AdalineRegressor
    >>> X, y = [[10], [20], [30], [40]], [21, 41, 61, 81]
    >>> model = AdalineRegressor().fit(X, y)
    >>> print(round(model.intercept_, 6), model.coef_)
    1.0 [2.]
    >>> model.predict([[50]])
    array([101.])

    Gradient descent leaves a loss curve:

    >>> AdalineRegressor(learning_rate=0.25, epochs=3).fit(X, y).loss_curve_.round(1)
    array([775.2, 193.8,  48.5])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _encode(self, y: Any, count: int, reset: bool) -> tuple[np.ndarray, int]:
        targets = as_targets(y, count)
        if reset:
            self._target_shape: tuple[int, ...] = np.shape(y)[1:] if hasattr(y, "shape") else np.asarray(y).shape[1:]
        elif targets.shape[1] != (expected := (*self._target_shape, 1)[0]):
            raise InputError(f"y has {targets.shape[1]} targets, but earlier blocks had {expected}.")
        return targets, 0

    def _dask_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Any]:
        from adaline.cluster.collections import survey

        rows, class_statistics, _ = survey(X, y, sample_weight, self._settings(), classify=False)
        self._target_shape = (rows.targets,) if np.ndim(y) == 2 else ()
        return rows, class_statistics

    def partial_fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Learn from one more block of rows.

        The exact and batch solvers give the model that `fit` would give on all the rows so far. The online solver
        continues from the current weights, and so follows data that changes over time.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (rows, features)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        if sample_weight is None and self._takes_plain_row(X) and not self._target_shape:
            target = np.array(y, _FLOAT64) if type(y) is list and len(y) == 1 and isinstance(y[0], float | int) else y
            plain = type(target) is np.ndarray and target.dtype is _FLOAT64 and target.shape == (1,)
            if plain and self._learnt.learn_plain(X, target):
                return self
        return self._partial_fit(X, y, sample_weight)

    def _finish_prediction(self, model: Model) -> Callable[[np.ndarray], np.ndarray]:
        return np.asarray if self._target_shape else np.ravel

    def predict(self, X: Data) -> np.ndarray:
        """The neurons' outputs.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,) or (rows, targets)
            A Dask collection gives a lazy Dask array.
        """
        return self._predict(X)

    def _metric(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        from sklearn.metrics import r2_score  # its import would add a twentieth to a first fit

        return r2_score(y, predicted, sample_weight=sample_weight)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The coefficient of determination, R², averaged over the targets.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)
        y : array-like of shape (rows,) or (rows, targets)
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        float
        """
        return self._score(X, y, sample_weight)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (features,) or (targets, features)."""
        coef = self._get_coef()
        return coef if self._target_shape else coef[0]

    @coef_.setter
    def coef_(self, values: ArrayLike) -> None:
        self._set_coef(values)
        if "_learnt" not in vars(self):
            self._target_shape = np.shape(values)[:-1]

    @property
    def intercept_(self) -> Any:
        """The bias: a float, or of shape (targets,)."""
        intercept = self._get_intercept()
        return intercept if getattr(self, "_target_shape", ()) else intercept[0]

    @intercept_.setter
    def intercept_(self, values: ArrayLike) -> None:
        self._set_intercept(values)
