"""`train_table`: what ``adaline train`` does, as one Python call."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.options import as_keyword, spell
from adaline.errors import InputError
from adaline.linear.solvers.registry import SolverName
from adaline.tables.model import TableModel
from adaline.tables.options import ColumnName, ColumnNames, ColumnOptions
from adaline.tables.readers.opening import as_sources
from adaline.tables.readers.options import ReadOptions
from adaline.tables.training import cross_validation, table_settings, training


def train_table(
    data: Any,
    *,
    target: ColumnName | None = None,
    features: ColumnNames | None = None,
    drop: ColumnNames | None = None,
    categorical: ColumnNames | None = None,
    weight: ColumnName | None = None,
    classes: Sequence[Any] | str | None = None,
    positive: Any = None,
    task: Literal["classify", "regress"] | None = None,
    missing: Literal["mean", "drop", "error"] = "mean",
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    expand: bool = False,
    alpha: float | Literal["auto"] | None = None,
    calibrate: bool | None = None,
    balanced: bool = False,
    cv: int | None = None,
    ordered: bool = False,
    solver: SolverName = "auto",
    learning_rate: float | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    init: Literal["zeros", "random"] | ArrayLike | None = None,
    standardize: bool = True,
    fit_intercept: bool = True,
    shuffle: bool = True,
    random_state: int | np.random.Generator | np.random.RandomState | None = 0,
    record_weights: bool = False,
    multiclass: Literal["auto", "pairs", "rest"] = "auto",
    class_weight: Literal["balanced"] | None = None,
    on_divergence: Literal["raise", "warn"] = "raise",
    na: Sequence[str] | str = (),
    encoding: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    skip_rows: int = 0,
    header: bool | None = None,
    sheet: str | int | None = None,
    scheduler: str | None = None,
) -> TableModel:
    """Learn one column of a table from the others.

    By default the model tunes itself: the penalty is chosen by held-out error, and a classifier is
    calibrated. If a solver, a rate, epochs, start weights, a batch size or a number for `alpha` is given, this tuning
    is off: there is no penalty and no calibration unless they are asked for.

    Parameters
    ----------
    data : path, list of paths, Polars or pandas frame, dict of columns, or array of shape (rows, columns)
        Files of any size are streamed.
    target : str or int, optional
        The column to learn, by name or by position from 1. The default is the last.
    features, drop : list of columns, optional
        The columns to learn from, or those to leave out. A list may also be one comma-separated string.
    categorical : list of columns, optional
        Columns of numbers or dates to treat as categories.
    weight : str or int, optional
        A column of row weights. A row of weight 2 counts twice, in learning and in every figure.
    classes : list, optional
        Use only the rows of these classes.
    positive : label, optional
        Of two classes, the one whose target is 1. The default is the later in sorted order.
    task : {"classify", "regress"}, optional
        By default text, booleans and exactly two values mean classes.
    missing : {"mean", "drop", "error"}
        Fill a missing value and flag it, skip its row, or stop.
    date_order : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year, if all dates in a column are as ambiguous as 03/04/21.
    expand : bool
        Add curves of numbers and products of pairs of columns, as far as they lower the held-out error.
    alpha : float or "auto", optional
        The L2 penalty.
    calibrate : bool, optional
        Whether a classifier learns probabilities, and predicts the likeliest class.
    balanced : bool
        Give every class the same total weight. ``class_weight="balanced"``, as in the estimators, does the same.
    cv : int, optional
        Also report held-out figures from this many folds.
    ordered : bool
        Test each fold on the rows that follow its training rows, for data in time order.
    solver, learning_rate, epochs, batch_size, init, standardize, fit_intercept, shuffle, random_state, \
record_weights, multiclass, class_weight, on_divergence
        As in `AdalineClassifier`. `random_state` also seeds the folds.
    na : str or list of str
        Further cells that mark a missing value.
    encoding, sep, decimal, header, sheet : optional
        How the file is written. By default the encoding is UTF-8, and the rest is worked out from the file.
    skip_rows : int
        The number of lines to skip at the top, counting blank ones.
    scheduler : str, optional
        The address of a Dask scheduler, or "local".

    Returns
    -------
    TableModel
        Its `summary` holds the figures, and says which rows and columns were left out.

    Examples
    --------
    >>> import adaline
    >>> fruit = {"grams": [150, 170, None, 160, 40, 55, 45, 50], "kind": ["apple"] * 4 + ["plum"] * 4}
    >>> model = adaline.train_table(fruit, target="kind")
    >>> model.features
    ['grams', 'grams=(missing)']
    >>> model.predict({"grams": [180, 35]}).tolist()
    ['apple', 'plum']
    """
    if isinstance(class_weight, dict):
        raise InputError("train_table takes class_weight='balanced' only; for weights by label use AdalineClassifier.")
    reading = ReadOptions(na, encoding, sep, decimal, skip_rows, header, sheet)
    columns = ColumnOptions(target, features, drop, categorical, weight, classes, positive, task, missing, date_order)
    settings = table_settings(
        alpha,
        calibrate,
        expand,
        solver=solver,
        learning_rate=learning_rate,
        epochs=epochs,
        batch_size=batch_size,
        init=init,
        standardize=standardize,
        fit_intercept=fit_intercept,
        shuffle=shuffle,
        random_state=random_state,
        record_weights=record_weights,
        multiclass=multiclass,
        class_weight="balanced" if balanced else class_weight,
        on_divergence=on_divergence,
    )
    folds = cross_validation(cv, ordered)
    with training(as_sources(data), reading, columns, settings, folds, scheduler, expand=expand) as done:
        for note in done.notes:
            if note.serious:
                warnings.warn(spell(note.text, as_keyword), stacklevel=2)
        return TableModel(done.predictor, done.summary, done.fit)
