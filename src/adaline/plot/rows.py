"""How each row comes out: outputs by class, predicted against actual, and residuals."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from adaline.linear.scores import deciding_outputs
from adaline.plot import look
from adaline.plot.sample import lowest, rows_of

MOST_STRIPS = 20


def class_outputs(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plot a strip of outputs for each class, around the threshold, and ring the wrong rows.

    With three or more classes, a row's output is that of its own class against the closest rival,
    so that a row above the threshold is classified correctly.

    Parameters
    ----------
    model, X, y, ax
        As for `decision_boundary`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import AdalineClassifier, plot
    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> plot.class_outputs(AdalineClassifier().fit(X, y), X, y).get_xlabel()
    'output'
    """
    subject, sample = rows_of(model, X, y, classify=True)
    assert subject.classes is not None
    count, notes = len(subject.classes), sample.notes
    all_outputs = subject.model.outputs(sample.x)
    wrong = subject.decide(all_outputs) != sample.y
    codes = lowest(-np.bincount(sample.y, wrong + 1e-6, count), MOST_STRIPS)  # absent classes come last
    if len(codes) < count:
        notes.append(f"the {len(codes)} of {count:,} classes with most wrong rows")
    kept = np.isin(sample.y, codes)
    strips = np.searchsorted(codes, sample.y[kept])
    heights = strips + np.random.default_rng(0).uniform(-0.3, 0.3, len(strips))
    outputs = deciding_outputs(subject.model.multiclass, all_outputs, sample.y)
    points = np.column_stack([outputs[kept], heights])

    ax = look.axes(ax)
    for strip, code in enumerate(codes):
        ax.scatter(*points[strips == strip].T, **look.dots(code, len(points)))
    ax.axvline(subject.threshold, label=f"threshold, {subject.threshold:.3g}", **look.GUIDE)
    look.ring_wrong(ax, points, wrong[kept])
    labels = [look.plain(subject.classes[code], 16) for code in codes]
    ax.set_yticks(range(len(codes)), labels, fontsize="small" if len(codes) > 10 else None)
    ax.locator_params(axis="x", nbins=5)
    ax.set_ylim(len(codes) - 0.5, -0.5)
    return look.finish(ax, "output" if count == 2 else "output against the closest rival", "actual class", notes)


def _predictions(model: Any, X: Any, y: Any, neuron: int) -> tuple[np.ndarray, np.ndarray, str, list[str]]:
    subject, sample = rows_of(model, X, y, classify=False)
    subject.locate(neuron)
    predicted, notes = subject.model.outputs(sample.x)[:, neuron], sample.notes + subject.neuron_notes(neuron)
    return sample.y[:, neuron], predicted, look.plain(subject.target or "target"), notes


def predicted_actual(model: Any, X: Any, y: Any = None, *, neuron: int = 0, ax: Axes | None = None) -> Axes:
    """Plot each row's prediction against its target.

    Parameters
    ----------
    model : AdalineRegressor, Adaline, TableModel or Pipeline
    X : array or data frame of shape (rows, features)
        Of more than 2,000 rows, a seeded sample is shown.
    y : array of shape (rows,) or (rows, targets), optional
        Only a `TableModel` needs none, since its table holds the target.
    neuron : int
        The column of `y`, where there are several.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import AdalineRegressor, plot
    >>> X, y = [[0], [1], [2]], [1, 3, 4]
    >>> plot.predicted_actual(AdalineRegressor().fit(X, y), X, y).get_ylabel()
    'predicted target'
    """
    actual, predicted, target, notes = _predictions(model, X, y, neuron)
    ax = look.axes(ax)
    ax.scatter(actual, predicted, **look.dots(0, len(actual)))
    ends = [actual.min(), actual.max()]
    ax.plot(ends, ends, label="predicted = actual", **look.GUIDE)
    ax.locator_params(axis="x", nbins=5)
    return look.finish(ax, f"actual {target}", f"predicted {target}", notes)


def residuals(model: Any, X: Any, y: Any = None, *, neuron: int = 0, ax: Axes | None = None) -> Axes:
    """Plot each row's error against its prediction. A curved pattern means that the relation is not linear.

    Parameters
    ----------
    model, X, y, neuron, ax
        As for `predicted_actual`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import AdalineRegressor, plot
    >>> X, y = [[0], [1], [2]], [1, 3, 4]
    >>> plot.residuals(AdalineRegressor().fit(X, y), X, y).get_ylabel()
    'actual − predicted'
    """
    actual, predicted, target, notes = _predictions(model, X, y, neuron)
    ax = look.axes(ax)
    ax.scatter(predicted, actual - predicted, **look.dots(0, len(actual)))
    ax.axhline(0, label="no error", **look.GUIDE)
    ax.locator_params(axis="x", nbins=5)
    return look.finish(ax, f"predicted {target}", "actual − predicted", notes)
