"""AdalineClassifier"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, column_or_1d

from adaline._common.text import listing
from adaline.errors import InputError
from adaline.estimators.base import BaseAdaline
from adaline.estimators.parameters import ClassWeight, Data
from adaline.linear.arrays import as_labels, check_comparable, codes_among, encode_labels
from adaline.linear.model import Model, Multiclass, check_class_count
from adaline.linear.settings import Init, MulticlassName, OnDivergence, Seed, Settings
from adaline.linear.solvers.registry import SolverName
from adaline.linear.statistics.rows import Rows


def _is_calibrating(classifier: AdalineClassifier) -> bool:
    if not classifier.calibrate:
        raise AttributeError("predict_proba needs calibrate=True.")
    return True


def _is_not_calibrating(classifier: AdalineClassifier) -> bool:
    if classifier.calibrate:
        raise AttributeError("partial_fit needs calibrate=False, since a stream keeps no rows to calibrate on.")
    return True


class AdalineClassifier(ClassifierMixin, BaseAdaline):
    """Least-squares classification: linear neurons learn targets of 1 and 0, and the threshold is 0.5.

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
    class_weight : dict or "balanced", optional
        A factor on the row weights of each class, by label. "balanced" gives all classes the same total.
    multiclass : {"auto", "pairs", "rest"}, default="auto"
        A neuron for each pair of classes (one-vs-one), or for each class against the others (one-vs-rest). "auto"
        takes pairs for up to 20 classes, if each pair has at least 2·(features + 1) rows.
    calibrate : bool, default=False
        Fit a logistic map from held-out outputs to probabilities. The classifier then has `predict_proba`, and
        predicts the likeliest class. Calibration needs the training rows, so there is no `partial_fit`.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels, sorted.
    multiclass_ : {"pairs", "rest"}
        The scheme that was used.
    coef_ : ndarray of shape (neurons, features)
        The weights, in the units of `X`. They can be assigned. Pairs come in the order (0, 1), (0, 2), …, and the
        later class has the target 1.
    intercept_ : ndarray of shape (neurons,)
        The bias less the threshold, which is 0.5 unless calibration of two classes moves it. It can be assigned.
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
    AdalineRegressor : The same neuron, for quantities.
    train_table : Training on a file or a data frame with text, dates and missing values.

    Examples
    --------
    >>> from adaline import AdalineClassifier
    >>> X, y = [[1, 0], [2, 1], [4, 0], [5, 1]], ["small", "small", "large", "large"]
    >>> model = AdalineClassifier().fit(X, y)
    >>> model.predict([[0, 0], [6, 1]]).tolist()
    ['small', 'large']
    >>> model.score(X, y)
    1.0
    """

    def __init__(
        self,
        solver: SolverName = "auto",
        *,
        learning_rate: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        alpha: float | Literal["auto"] = 0.0,
        standardize: bool = True,
        fit_intercept: bool = True,
        init: Init = None,
        shuffle: bool = True,
        random_state: Seed = None,
        record_weights: bool = False,
        on_divergence: OnDivergence = "raise",
        class_weight: ClassWeight = None,
        multiclass: MulticlassName = "auto",
        calibrate: bool = False,
    ) -> None:
        super().__init__(
            solver,
            learning_rate=learning_rate,
            epochs=epochs,
            batch_size=batch_size,
            alpha=alpha,
            standardize=standardize,
            fit_intercept=fit_intercept,
            init=init,
            shuffle=shuffle,
            random_state=random_state,
            record_weights=record_weights,
            on_divergence=on_divergence,
        )
        self.class_weight = class_weight
        self.multiclass = multiclass
        self.calibrate = calibrate

    def _settings(self) -> Settings:
        weights = self.class_weight
        if isinstance(weights, Mapping):
            # A fold may lack a class, but with other classes unweighted too, an unknown key is a typo.
            unknown = [label for label in weights if label not in self._code_of]
            if unknown and len(weights) - len(unknown) < len(self.classes_):
                raise InputError(
                    f"class_weight names {listing(unknown)}, but the classes are {listing(list(self._code_of))}."
                )
            weights = {self._code_of[label]: weight for label, weight in weights.items() if label in self._code_of}
        return self._settings_with(class_weight=weights)

    def _set_classes(self, classes: np.ndarray) -> None:
        if len(classes) > 2 and classes.dtype.kind == "f" and (classes != np.rint(classes)).any():
            raise InputError("Unknown label type: continuous. To learn a quantity, use AdalineRegressor.")
        check_class_count(len(classes))
        self.classes_ = classes
        self._code_of = {label: code for code, label in enumerate(classes.tolist())}

    def _encode(self, y: Any, count: int, reset: bool) -> tuple[np.ndarray, int]:
        labels = _label_column(y, warn=True)
        if len(labels) != count:
            raise InputError(f"y needs a label for each of the {count} rows of X, but has {len(labels)}.")
        present, codes = encode_labels(labels)
        if reset:
            self._set_classes(present)
        return codes if reset else codes_among(as_labels(self.classes_), present)[codes], len(self.classes_)

    def _dask_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Any]:
        from adaline.cluster.collections import survey

        unweighted = self._settings_with(class_weight=None)
        rows, class_statistics, classes = survey(X, y, sample_weight, unweighted, classify=True)
        self._set_classes(classes)
        return rows, class_statistics

    def _assigned_multiclass(self, neurons: int) -> Multiclass:
        if not hasattr(self, "classes_"):
            raise self._not_fitted()
        classes = len(self.classes_)
        for scheme in ("pairs", "rest") if self.multiclass == "auto" else (self.multiclass,):
            if (multiclass := Multiclass(classes, "pairs" if classes == 2 else scheme)).neurons == neurons:
                return multiclass
        raise InputError(f"coef_ has {neurons} rows, but {classes} classes take {multiclass.neurons}.")

    @available_if(_is_not_calibrating)
    def partial_fit(
        self, X: Data, y: Data, classes: ArrayLike | None = None, sample_weight: Data | None = None
    ) -> Self:
        """Learn from one more block of rows.

        The exact and batch solvers give the model that `fit` would give on all the rows so far. The online solver
        continues from the current weights, and so follows data that changes over time.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (rows, features)
        y : array-like of shape (rows,)
        classes : array-like of shape (classes,), optional
            All the labels that may come. The first call needs them.
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        self
        """
        if sample_weight is None and self._takes_plain_row(X) and (classes is None or self._same_classes(classes)):
            code = self._plain_code(y)
            if code is not None and self._learnt.learn_plain(X, code):
                return self

        def take_classes() -> None:
            if classes is None and not hasattr(self, "classes_"):
                raise InputError("classes must be passed on the first call to partial_fit.")
            if "_learnt" not in vars(self) and hasattr(self, "classes_"):  # they were assigned
                self._set_classes(as_labels(self.classes_))
            if classes is not None:
                given = encode_labels(as_labels(classes))[0]
                if not self.__sklearn_is_fitted__() or not hasattr(self, "classes_"):
                    self._set_classes(given)
                elif not self._same_classes(given):
                    raise InputError(f"classes={given} is not the same as on the last call, {self.classes_}.")

        return self._partial_fit(X, y, sample_weight, take_classes)

    def _plain_code(self, y: Any) -> int | None:
        """The class code of a single row, or None if it needs the full checks."""
        single = (type(y) is np.ndarray and y.shape == (1,)) or (type(y) is list and len(y) == 1)
        unweighted = self.class_weight is None and self._learnt.settings.class_weight is None
        return self._code_of.get(y[0]) if single and unweighted and type(y[0]) is not list else None

    def _same_classes(self, classes: Any) -> bool:
        return self._code_of.keys() == set(classes.tolist() if isinstance(classes, np.ndarray) else classes)

    def decision_function(self, X: Data) -> np.ndarray:
        """How strongly each row belongs to each class.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,) or (rows, classes)
            For two classes, the output less the threshold, which is positive for the later class. For more, a column
            for each class, largest for the winner. A Dask collection gives a lazy Dask array.
        """
        model = self._model
        return self._apply(X, model, model.margins)

    @available_if(_is_calibrating)
    def predict_proba(self, X: Data) -> np.ndarray:
        """The probability of each class. It needs ``calibrate=True``.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows, classes)
            Columns are in the order of `classes_`. With `class_weight`, they are the probabilities that would hold if
            the classes were as common as their weights make them. A Dask collection gives a lazy Dask array.

        Examples
        --------
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> AdalineClassifier(calibrate=True).fit(X, y).predict_proba(X[[0, 70]]).round(1)
        array([[1. , 0. , 0. ],
               [0. , 0.5, 0.5]])
        """
        model = self._model
        return self._apply(X, model, model.probabilities)

    def _finish_prediction(self, model: Model) -> Callable[[np.ndarray], np.ndarray]:
        classes = as_labels(self.classes_)
        if classes.dtype.kind in "biuf" and classes.tolist() == list(range(len(classes))):  # the codes themselves
            return lambda outputs: model.decide(outputs).astype(classes.dtype, copy=False)
        return lambda outputs: classes.take(model.decide(outputs), mode="wrap")  # faster than checking the codes

    def predict(self, X: Data) -> np.ndarray:
        """The class of each row.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)

        Returns
        -------
        ndarray of shape (rows,)
            Labels from `classes_`. A Dask collection gives a lazy Dask array.
        """
        return self._predict(X)

    def _metric(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        labels = _label_column(y, warn=False)
        check_consistent_length(labels, predicted, sample_weight)
        check_comparable(encode_labels(labels)[0], as_labels(self.classes_))
        if {labels.dtype.kind, predicted.dtype.kind} in ({"i", "f"}, {"u", "f"}):  # NumPy would round the integers
            labels = labels.astype(object)
        return np.average(labels == predicted, weights=sample_weight)

    def score(self, X: Data, y: Data, sample_weight: Data | None = None) -> float:
        """The accuracy: the share of rows whose class is predicted correctly.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)
        y : array-like of shape (rows,)
            Labels of the same type as `classes_`. One that training did not see counts as wrong.
        sample_weight : array-like of shape (rows,), optional

        Returns
        -------
        float
        """
        return self._score(X, y, sample_weight)

    @property
    def coef_(self) -> np.ndarray:
        """The weights, of shape (neurons, features)."""
        return self._get_coef()

    @coef_.setter
    def coef_(self, values: ArrayLike) -> None:
        self._set_coef(values)

    @property
    def intercept_(self) -> np.ndarray:
        """The bias less the threshold, of shape (neurons,)."""
        return self._get_intercept()

    @intercept_.setter
    def intercept_(self, values: ArrayLike) -> None:
        self._set_intercept(values)

    @property
    def multiclass_(self) -> str:
        """The scheme that was used: "pairs" or "rest"."""
        multiclass = self._model.multiclass
        assert multiclass is not None
        return multiclass.scheme


def _label_column(y: Any, warn: bool) -> np.ndarray:
    labels = as_labels(y)
    return labels if labels.ndim == 1 and labels.dtype.kind != "c" else column_or_1d(labels, warn=warn)
