"""The model that `train_table` and `load` return."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from adaline._common.options import as_keyword
from adaline._common.outputs import PathLike
from adaline.errors import InputError
from adaline.linear.fit import Fit
from adaline.linear.inspection import Inspection
from adaline.linear.statistics.rows import Block, join
from adaline.tables.model_file import read_model, write_model
from adaline.tables.predictor import Predictor, Reading
from adaline.tables.readers.options import ReadOptions
from adaline.tables.summary import describe, spelled


class ReaderKeywords(TypedDict, total=False):
    na: Sequence[str] | str
    encoding: str | None
    sep: str | None
    decimal: Literal[".", ","] | None
    skip_rows: int
    header: bool | None
    sheet: str | int | None


class TableModel:
    """A trained neuron together with the way in which a table's columns become its features.

    `train_table` and `load` make one. Its methods take a path, a list of paths, a Polars or pandas frame, a dict of
    columns or a two-dimensional array, and match columns by name, or by position where there is no header.

    Attributes
    ----------
    target : str
    classes : list or None
        In the order of the columns of `predict_proba`. None for regression.
    features : list of str
        Their names after encoding, such as ``"colour=red"``.
    weights : ndarray of shape (neurons, features)
        In the table's own units.
    bias : ndarray of shape (neurons,)
    summary : dict
        After `train_table`, what ``adaline train --json`` prints. A loaded model's is empty.

    Examples
    --------
    >>> import adaline
    >>> model = adaline.train_table({"km": [1, 2, 3, 4], "fare": [5, 7, 9, 11]})
    >>> model.predict({"km": [10, None]}).round(6).tolist()
    [23.0, 8.0]
    """

    def __init__(self, predictor: Predictor, summary: dict[str, Any] | None = None, fit: Fit | None = None) -> None:
        self._predictor, self._fit = predictor, fit
        self.target, self.classes = predictor.schema.target.name, predictor.schema.classes
        self.features = predictor.schema.features
        self.weights, self.bias = predictor.model.weights, predictor.model.bias
        self.summary = spelled(summary, as_keyword) if summary else {}

    def __repr__(self) -> str:
        return f"<TableModel of {self.target!r} from {len(self.features)} features>"

    def predict(self, data: Any, **reading: Unpack[ReaderKeywords]) -> np.ndarray:
        """Predict the target for each row.

        Parameters
        ----------
        data : path, frame or array
            The target's column may be absent.
        **reading
            The reader's options, as in `train_table`.

        Returns
        -------
        ndarray of shape (rows,)
            Labels or numbers. A model that was trained with ``missing="drop"`` gives None or NaN for a row with a
            missing value or an unknown category.
        """
        predictor = self._predictor
        values = np.concatenate([*map(predictor.predict, predictor.pieces(Reading(data, ReadOptions(**reading))))])
        if self.classes is None:
            return values[:, 0] if values.shape[1] == 1 else values
        labels = np.array(self.classes)
        if (values < 0).any() or labels.tolist() != self.classes:  # NumPy turns some large integers into floats
            labels = np.array([*self.classes, None], object)
        return labels[values]

    def predict_proba(self, data: Any, **reading: Unpack[ReaderKeywords]) -> np.ndarray:
        """Give each class's probability for each row. The model must be a calibrated classifier.

        Parameters
        ----------
        data : path, frame or array
        **reading
            The reader's options, as in `train_table`.

        Returns
        -------
        ndarray of shape (rows, classes)
            A column for each of `classes`. NaN where `predict` gives None.
        """
        if self.classes is None:
            raise InputError("This model is a regression, so it has no classes to give probabilities for.")
        predictor = self._predictor
        pieces = predictor.pieces(Reading(data, ReadOptions(**reading)))
        return np.concatenate(
            [piece.spread(predictor.outputs(piece, predictor.model.probabilities)) for piece in pieces]
        )

    def evaluate(self, data: Any, target: str | int | None = None, **reading: Unpack[ReaderKeywords]) -> dict[str, Any]:
        """Measure the model on a table that holds the right answers.

        Parameters
        ----------
        data : path, frame or array
        target : str or int, optional
            The target's column, where the model has another name for it.
        **reading
            The reader's options, as in `train_table`.

        Returns
        -------
        dict
            What ``adaline evaluate --json`` prints.
        """
        score = self._predictor.score(own := Reading(data, ReadOptions(**reading), target=target))
        return spelled(describe(self._predictor, own.report, score), as_keyword)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `load` and the command line.

        Parameters
        ----------
        path : str or path
            The file is written atomically.
        """
        write_model(path, self._predictor.schema, self._predictor.model)

    def inspect(self) -> Inspection:
        """Give the model in the form that `adaline.plot` reads.

        Returns
        -------
        Inspection
            Its `encode` takes a table that holds the target too.
        """
        model, expansion = self._predictor.model, self._predictor.schema.expanding
        return Inspection(model, self.features, self._encode, self.classes, self.target, self._fit, expansion=expansion)

    def _encode(self, data: Any, y: Any = None) -> Block:
        if y is not None:
            raise InputError(f"A table's model takes its target from the column '{self.target}', so give no y.")
        return join([piece.usable for piece in self._predictor.pieces(Reading(data), with_target=True)])


def load(path: PathLike) -> TableModel:
    """Open a model file that the command line, `train_table` or an estimator saved.

    Parameters
    ----------
    path : str or path
        Files of every released format version open. Loading runs no code.

    Returns
    -------
    TableModel

    Examples
    --------
    >>> import adaline, pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     adaline.train_table({"km": [1, 2, 3], "fare": [5, 7, 9]}).save(path := pathlib.Path(folder, "fares.json"))
    ...     adaline.load(path)
    <TableModel of 'fare' from 1 features>
    """
    return TableModel(Predictor(*read_model(path)))
