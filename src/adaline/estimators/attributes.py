"""The attributes that show what an estimator has learnt, and the weights that users may assign."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from adaline.errors import InputError
from adaline.estimators.learnt import Fitted
from adaline.linear.arrays import as_floats
from adaline.linear.fit import Fit
from adaline.linear.model import Model, Multiclass


def _intercept_offset(model: Model) -> float:
    """The bias less `intercept_`. A classifier's decision changes where ``intercept_ + X·coef_`` passes 0."""
    return model.threshold if model.multiclass else 0.0


class LearntAttributes(BaseEstimator):
    n_features_in_: int
    _learnt: Any  # a `Fitted` or an online stream, once there has been learning
    # `coef_` and `intercept_`, once read or assigned. Users may write into them, so until the next learning they hold
    # the model's weights.
    _coef: np.ndarray | None = None
    _intercept: np.ndarray | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "_learnt" in vars(self) or (self._coef is not None and self._intercept is not None)

    def __copy__(self) -> Self:
        """An online stream learns in place, so a copy needs its own."""
        twin = type(self).__new__(type(self))
        twin.__dict__ = dict(vars(self))
        for name in vars(self).keys() & {"_learnt", "_coef", "_intercept"}:
            if not isinstance(value := vars(self)[name], Fitted):
                setattr(twin, name, deepcopy(value))
        return twin

    def _assigned_multiclass(self, neurons: int) -> Multiclass | None:
        """How neurons that were assigned rather than learnt name a class."""
        return None

    def _not_fitted(self) -> NotFittedError:
        return NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")

    @property
    def _state(self) -> Any:
        if "_learnt" not in vars(self):
            raise self._not_fitted()
        return self._learnt

    @property
    def _model(self) -> Model:
        return self._assigned_model() or self._state.model

    def _assigned_model(self) -> Model | None:
        """The model that `coef_` and `intercept_` describe, or None if it is the one that was learnt."""
        coef, intercept = self._coef, self._intercept
        if coef is None and intercept is None:
            return None
        if "_learnt" in vars(self):
            learnt = self._learnt.model
            coef = learnt.weights if coef is None else coef
            learnt_intercept = learnt.bias - _intercept_offset(learnt)
            intercept = learnt_intercept if intercept is None else intercept
            if np.array_equal(coef, learnt.weights) and np.array_equal(intercept, learnt_intercept):
                return None
        elif coef is None or intercept is None:
            raise self._not_fitted()
        else:
            learnt = Model(coef, intercept, self._assigned_multiclass(len(coef)))
        if len(intercept) not in (1, len(coef)):
            raise InputError(f"intercept_ has {len(intercept)} values, but coef_ has {len(coef)} rows.")
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise InputError("coef_ and intercept_ must be finite.")
        return replace(learnt, weights=coef.copy(), bias=np.zeros(len(coef)) + intercept + _intercept_offset(learnt))

    def _get_coef(self) -> np.ndarray:
        """Neurons × features."""
        if self._coef is None:
            self._coef = self._state.model.weights.copy()
        return self._coef

    def _get_intercept(self) -> np.ndarray:
        if self._intercept is None:
            self._intercept = self._state.model.bias - _intercept_offset(self._state.model)
        return self._intercept

    def _set_coef(self, values: ArrayLike) -> None:
        coef = np.array(as_floats(values, "coef_"), np.float64, ndmin=2)
        shape = self._learnt.model.weights.shape if "_learnt" in vars(self) else (len(coef), coef.shape[-1])
        if coef.shape != shape:
            raise InputError(f"coef_ needs {shape[0]} × {shape[1]} weights, but got shape {np.shape(values)}.")
        self._coef, self.n_features_in_ = coef, shape[1]

    def _set_intercept(self, values: ArrayLike) -> None:
        intercept = np.array(as_floats(values, "intercept_"), np.float64, ndmin=1)
        neurons = len(self._learnt.model.bias) if "_learnt" in vars(self) else len(intercept)
        if intercept.shape not in ((1,), (neurons,)):
            raise InputError(f"intercept_ needs one value for each neuron, {neurons}, but got shape {intercept.shape}.")
        self._intercept = np.resize(intercept, neurons)

    @property
    def _fit(self) -> Fit:
        """An online stream has none."""
        return self._state.fit

    @property
    def _feature_names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)]))

    @property
    def alpha_(self) -> float:
        """The penalty that was used: `alpha`, or the one that "auto" chose."""
        state = self._state
        return state.fit.alpha if isinstance(state, Fitted) else float(state.settings.alpha)

    @property
    def loss_curve_(self) -> np.ndarray:
        """The MSE of each epoch, or of each recent call of an online `partial_fit`."""
        return self._state.losses

    @property
    def n_iter_(self) -> int:
        """The number of epochs, or of calls of an online `partial_fit`. It is 1 for the exact solver."""
        return self._state.steps

    @property
    def weight_history_(self) -> np.ndarray:
        """Epochs × (1 + features), the bias first; epochs × neurons × (1 + features) for several neurons."""
        if (history := self._state.history) is None:
            raise AttributeError("weight_history_ needs record_weights=True, and the batch or online solver.")
        return history[:, 0] if history.shape[1] == 1 else history

    @property
    def notes_(self) -> list[str]:
        """Remarks on the fit: collinear features, too few rows, divergence, or a descent that stopped short."""
        return [note.named(self._feature_names).text for note in self._state.notes]
