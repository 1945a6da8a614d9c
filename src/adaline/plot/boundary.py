"""The rows over the regions of the classes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet

from adaline._common.text import counted
from adaline.linear.model import Model
from adaline.plot import look
from adaline.plot.plane import Plane, View, window
from adaline.plot.sample import rows_of
from adaline.plot.subject import Choice, Names

MOST_NAMED_CLASSES = 12
_GRID = 200
_BISECTIONS = 8  # they place a boundary to 1/256 of a grid cell, which is far less than a pixel


def decision_boundary(
    model: Any, X: Any, y: Any = None, features: Choice = None, *, names: Names = None, ax: Axes | None = None
) -> Axes:
    """Plot the rows over the regions of the classes, and ring those that the model gets wrong.

    Every row lies in the region of the class that the model gives it. With more than two features, that can
    take moving each row by what the other features add to its output; the axes then say "adjusted". Where a plane
    cannot show that many classes and features, the rows are drawn without regions.

    Parameters
    ----------
    model : AdalineClassifier, AdalineRegressor, Adaline, TableModel or Pipeline
        Unless it is a classifier, `y` must hold two values, and the threshold lies midway.
    X : array or data frame of shape (rows, features)
        As the model takes it. Of more than 2,000 rows, a seeded sample is shown.
    y : array of shape (rows,), optional
        Only a `TableModel` needs none, since its table holds the target.
    features : pair of int or str, optional
        By name or by position from 0; by default the two that explain most of the output.
    names : list of str, optional
        The names of the columns of `X`.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import AdalineClassifier, plot
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1]
    >>> plot.decision_boundary(AdalineClassifier().fit(X, y), X, y, names=["a", "b"]).get_xlabel()
    'a'
    """
    subject, sample = rows_of(model, X, y, classify=True, names=names)
    plane = Plane(subject, sample, features)
    (view,) = plane.views([subject.model])
    return draw_view(look.axes(ax), plane, subject.model, view, *window(view.points))


def draw_view(ax: Axes, plane: Plane, model: Model, view: View, low: np.ndarray, high: np.ndarray) -> Axes:
    subject, sample, outputs = plane.subject, plane.sample, view.outputs
    assert subject.classes is not None
    notes, count = sample.notes, len(subject.classes)
    if outputs is None:
        notes.append(f"no regions: a plane cannot show {count:,} classes in {plane.others + 2:,} features")
    else:
        _draw_regions(ax, lambda places: subject.decide(outputs(places)), low, high, count)
        if plane.others:
            others = counted(plane.others, "other feature")
            notes.append(
                f"rows are moved by the effect of {others}" if view.moved else f"{others} estimated from these two"
            )
    for code in np.unique(sample.y):
        label = look.plain(subject.classes[code], 20) if count <= MOST_NAMED_CLASSES else None
        ax.scatter(*view.points[sample.y == code].T, label=label, zorder=2.5, **look.dots(code, len(sample.y)))
    look.ring_wrong(ax, view.points, subject.decide(model.outputs(sample.x)) != sample.y)
    square = np.ptp(high - low) < 1e-6 * (high - low).max()
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal" if square else "auto")
    ax.locator_params(axis="x", nbins=5)
    xlabel, ylabel = (look.plain(name, 30) + ", adjusted" * view.moved for name in plane.names)
    return look.finish(ax, xlabel, ylabel, notes)


def _draw_regions(
    ax: Axes, decide: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray, classes: int
) -> None:
    across, up = np.meshgrid(*np.linspace(low, high, _GRID).T)
    codes = decide(np.column_stack([across.ravel(), up.ravel()])).reshape(across.shape)
    cell, present = (high - low) / (_GRID - 1), np.unique(codes)

    def smooth(outline: ContourSet, code: int) -> None:
        """Each vertex lies midway between two grid points of different classes. Bisection finds the true crossing."""
        vertices = np.asarray(outline.get_paths()[0].vertices)
        steps = np.round(2 * (vertices - low) / cell) / 2
        near, far = low + cell * np.floor(steps), low + cell * np.ceil(steps)
        inside = decide(near) == code
        for _ in range(_BISECTIONS):
            same = ((decide(middle := (near + far) / 2) == code) == inside)[:, None]
            near, far = np.where(same, middle, near), np.where(same, far, middle)
        vertices[:] = (near + far) / 2

    for code in present:
        inside = codes == code
        box = tuple(slice(max(0, own.min() - 1), own.max() + 2) for own in inside.nonzero())  # contouring is slow
        region = across[box], up[box], inside[box].astype(float)
        tint = ax.contourf(*region, [0.5, 1.5], colors=[look.colour(code)], alpha=0.18, antialiased=True)
        tint.set_gid(f"region-{code}")
        smooth(tint, code)
        if code != present[0]:  # every border has a later class on one side
            smooth(ax.contour(*region, [0.5], colors=look.INK, linewidths=1.4 if classes == 2 else 0.9), code)
