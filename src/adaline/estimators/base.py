"""How the classifier and the regressor take their input, learn and predict."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import numpy as np
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from adaline._common.outputs import PathLike
from adaline.errors import InputError
from adaline.estimators.attributes import LearntAttributes
from adaline.estimators.learnt import Fitted, add_block
from adaline.estimators.parameters import Data
from adaline.linear.arrays import as_floats, as_row_weights, is_dask, precision_of
from adaline.linear.inspection import Inspection, StreamRecord
from adaline.linear.model import Model
from adaline.linear.settings import Init, OnDivergence, Seed, Settings
from adaline.linear.solvers.registry import SolverName
from adaline.linear.statistics.rows import Block, Matrix, Rows
from adaline.linear.train import train

_FLOAT64 = np.dtype(np.float64)
_SETTINGS = Settings.__dataclass_fields__
_WARNINGS = {"diverged": ConvergenceWarning, "stopped short": ConvergenceWarning, "unreliable": LinAlgWarning}


class BaseAdaline(LearntAttributes):
    # The shape of one row, from an online partial_fit until a parameter is set.
    _plain: tuple[int, int] | None = None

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
    ) -> None:
        self.solver = solver
        self.learning_rate = learning_rate
        self.epochs = epochs
        self.batch_size = batch_size
        self.alpha = alpha
        self.standardize = standardize
        self.fit_intercept = fit_intercept
        self.init = init
        self.shuffle = shuffle
        self.random_state = random_state
        self.record_weights = record_weights
        self.on_divergence = on_divergence

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if self._plain and name in _SETTINGS:
            self._plain = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    # What the two estimators do each in their own way.

    def _encode(self, y: Any, count: int, reset: bool) -> tuple[np.ndarray, int]:
        """Targets or class codes, and the number of classes."""
        raise NotImplementedError

    def _dask_rows(self, X: Any, y: Any, sample_weight: Any) -> tuple[Rows, Any]:
        raise NotImplementedError

    def _metric(self, y: Any, predicted: np.ndarray, sample_weight: Any) -> float:
        raise NotImplementedError

    def _finish_prediction(self, model: Model) -> Callable[[np.ndarray], np.ndarray]:
        """The function from the neurons' outputs to what `predict` returns."""
        raise NotImplementedError

    def _settings(self) -> Settings:
        return self._settings_with()

    # Input.

    def _settings_with(self, **changes: Any) -> Settings:
        own = vars(self)
        return Settings(**{name: own[name] for name in _SETTINGS if name in own} | changes)

    def _matrix(self, X: Any, reset: bool) -> Matrix:
        """Values are checked later, by the pass that reads them anyway."""
        plain = type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in (_FLOAT64, np.float32)
        if plain and "feature_names_in_" not in vars(self) and (reset or X.shape[1] == self.n_features_in_):
            if reset:
                self.n_features_in_ = X.shape[1]
            return X  # scikit-learn's checks would take as long as a small fit
        if isinstance(X, np.ma.MaskedArray):
            X = as_floats(X, "X")
        x = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32], ensure_all_finite=False
        )
        if sparse.issparse(x):
            x = sparse.csr_array(x)
            if not x.has_canonical_format:
                x = x.copy()
                x.sum_duplicates()
        return x

    def _block(self, X: Any, y: Any, sample_weight: Any, reset: bool, keep_classes: bool = False) -> tuple[Block, int]:
        x = self._matrix(X, reset)
        encoded, classes = self._encode(y, x.shape[0], reset and not keep_classes)
        return Block(x, encoded, as_row_weights(sample_weight, x.shape[0])), classes

    def _check_dask_columns(self, X: Any, reset: bool) -> None:
        from adaline.cluster.collections import sample_row

        validate_data(self, sample_row(X), reset=reset, skip_check_array=True)

    # Learning.

    @contextmanager
    def _all_or_nothing(self, y: Any) -> Iterator[None]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Learn from scratch. If it fails, the estimator stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix, data frame or Dask collection of shape (rows, features)
        y : array-like of shape (rows,), or (rows, targets) for the regressor
        sample_weight : array-like of shape (rows,), optional
            A weight of 2 counts the row twice.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the data or a parameter cannot be used.
        DivergenceError
            If a given `learning_rate` is unstable, unless `on_divergence` is "warn".
        """
        with self._all_or_nothing(y):
            if is_dask(X):
                rows, class_statistics = self._dask_rows(X, y, sample_weight)
                self._check_dask_columns(X, reset=True)
            else:
                block, classes = self._block(X, y, sample_weight, reset=True)
                rows, class_statistics = Rows.of(block, classes, precision_of(X)), None
            learnt = Fitted(train(rows, self._settings(), class_statistics), rows.unreadable())
            self.__dict__.update(_learnt=learnt, _plain=None, _coef=None, _intercept=None)
        self._warn()
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, prepare: Callable[[], None] | None = None) -> Self:
        with self._all_or_nothing(y):
            if is_dask(X):
                raise InputError("partial_fit takes blocks in memory. Give a Dask collection to fit.")
            if prepare:
                prepare()
            fitted = self.__sklearn_is_fitted__()
            block, classes = self._block(X, y, sample_weight, not fitted, keep_classes=prepare is not None)
            settings, assigned = self._settings(), self._assigned_model() if fitted else None
            learnt = add_block(vars(self).get("_learnt"), assigned, block, classes, precision_of(X), settings)
            if learnt is None:
                return self
            self._learnt, self._coef, self._intercept = learnt, None, None
            plain = not (isinstance(learnt, Fitted) or hasattr(self, "feature_names_in_") or learnt.notes)
            self._plain = (1, self.n_features_in_) if plain else None
        if settings.method != "exact":  # that is solved lazily, and its first blocks always have too few rows
            self._warn(skipped="unreliable", stacklevel=4)
        return self

    def _takes_plain_row(self, X: Any) -> bool:
        """scikit-learn's checks take a hundred times as long as one row's step, so a plain row skips them."""
        if type(X) is not np.ndarray or X.dtype is not _FLOAT64 or X.shape != self._plain:
            return False
        if self._coef is not None or self._intercept is not None:
            if self._assigned_model():
                return False
            self._coef = self._intercept = None
        return True

    def _warn(self, skipped: str | None = None, stacklevel: int = 3) -> None:
        for note in self._learnt.notes:
            if note.kind in _WARNINGS and note.kind != skipped:
                warnings.warn(note.named(self._feature_names).text, _WARNINGS[note.kind], stacklevel=stacklevel)

    # Using the model.

    def _apply(self, X: Any, model: Model, finish: Callable[[np.ndarray], np.ndarray]) -> Any:
        if not is_dask(X):
            return model.apply(self._matrix(X, reset=False), finish)
        from adaline.cluster.collections import apply_lazily

        self._check_dask_columns(X, reset=False)
        return apply_lazily(model, X, finish)

    def _predict(self, X: Any) -> Any:
        model = self._model
        return self._apply(X, model, self._finish_prediction(model))

    def _score(self, X: Any, y: Any, sample_weight: Any) -> float:
        if is_dask(X):
            from adaline.cluster.collections import predict_beside

            model = self._model
            self._check_dask_columns(X, reset=False)
            predicted, y, sample_weight = predict_beside(model, self._finish_prediction(model), X, y, sample_weight)
        else:
            predicted = self.predict(X)
            y, sample_weight = (value.compute() if is_dask(value) else value for value in (y, sample_weight))
        return float(self._metric(y, predicted, sample_weight))

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `adaline.load` and the command line.

        Parameters
        ----------
        path : str or path-like
        """
        from adaline.tables.model_file import write_model
        from adaline.tables.schema import Schema

        model, count = self._model, self.n_features_in_
        names = self._feature_names if hasattr(self, "feature_names_in_") else None
        classes = None
        if model.multiclass:
            classes = [label.item() if isinstance(label, np.generic) else label for label in self.classes_]
            classes = [label if isinstance(label, int | float) else str(label) for label in classes]
        write_model(path, Schema.of_numbers(count, names, classes), model)

    def inspect(self) -> Inspection:
        """The fitted model as `adaline.plot` reads it.

        Returns
        -------
        Inspection
            The weights, the names of the features and classes, and how training went.
        """
        model, learnt = self._model, vars(self).get("_learnt")
        fit = learnt.fit if isinstance(learnt, Fitted) else None
        stream = None
        if learnt and not fit:
            stream = StreamRecord(learnt.steps, learnt.losses, learnt.history, self.standardize)
        return Inspection(
            model,
            self._feature_names,
            lambda X, y: self._block(X, y, None, reset=False)[0],
            np.asarray(self.classes_).tolist() if model.multiclass else None,
            fit=fit,
            stream=stream,
        )
