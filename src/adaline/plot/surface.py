"""The path of descent over the contours of the error surface."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from adaline.errors import InputError
from adaline.linear.error_surface import Bowl, ErrorSurface
from adaline.plot import look
from adaline.plot.subject import Choice, Names, subject_of, two_of

_GRID, _RINGS = 301, 7
# A diverging path is drawn until it is this many times as far from the optimum as it began.
_MOST_GROWTH = 8


def descent_path(
    model: Any, weights: Choice = None, *, neuron: int = 0, names: Names = None, ax: Axes | None = None
) -> Axes:
    """Plot the path of descent over the contours of the loss, with the same scale on both axes.

    Parameters
    ----------
    model : AdalineClassifier, AdalineRegressor, Adaline, TableModel or Pipeline
        Trained by descent. The online solver needs ``record_weights=True``.
    weights : pair of int or str, optional
        Features by name or by position from 0, or "bias". The contours are then a slice through the optimum,
        and carry numbers only if the path lies in that slice. By default every point of the path lies on the
        contour of its true loss: the axes are two weights if no others move, and otherwise the distances from
        the optimum in the flat and in the steep directions of the surface.
    neuron : int
        The row of `coef_`, where there are several.
    names : list of str, optional
        The features' names.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import Adaline, plot
    >>> neuron = Adaline(eta=0.1).train([[0], [1], [2]], [1, 3, 5])
    >>> plot.descent_path(neuron).get_xlabel()
    'bias'
    """
    subject = subject_of(model, names)
    fit, (index, column) = subject.descent, subject.locate(neuron)
    problem = fit.problems[index]
    if not problem.statistics.has_gram or fit.optimum is None:
        raise InputError("The data is too wide to draw the error surface: this fit kept no Gram matrix.")
    epochs = look.shown_epochs(len(fit.losses), 200)
    path = subject.points(index, epochs)[:, :, column]
    surface = ErrorSurface.of(
        problem, fit.optimum.points[index][:, column], fit.optimum.objectives[index][column], path[0]
    )
    if weights is not None:
        pair = [position + 1 for position in two_of(weights, subject.features, with_bias=True)]
    else:
        pair = _furthest_two(path - surface.optimum, problem.settings.fit_intercept)
    if 0 in pair and not problem.settings.fit_intercept:
        raise InputError("This model has no bias, and the plot needs at least two weights.")

    notes = []
    if subject.diverged and (kept := _before_explosion(path - surface.optimum)) < len(path):
        path = path[:kept]
        notes.append(f"it diverges, and is drawn up to epoch {epochs[kept - 1]:,}")
    losses = surface.loss(path)
    bowl, places = surface.slice_through(surface.optimum, pair), path[:, pair]
    labels = [f"weight of {look.plain(subject.features[i - 1], 20)}" if i else "bias" for i in pair]
    true = np.allclose(bowl.loss(places), losses, rtol=1e-6, atol=1e-12 * losses[0])
    if not true and weights is None:
        bowl, places, true = surface.folded_bowl, surface.fold(path), True
        labels = [f"{kind} directions" for kind in ("flat", "steep")]
        notes.append(f"axes: how far all {len(surface.eigenvalues):,} weights are from the optimum")
    if problem.settings.standardize or subject.prescaled:
        labels = [f"{label}, standardised" for label in labels]
    loss_name = f"{subject.loss_name}{' + penalty' if problem.penalty else ''}"
    notes.insert(0, f"contours: {loss_name}" if true else "contours: a slice, with other weights at the optimum")

    ax, unit = look.axes(ax), subject.cost_per_mse or 1.0
    _draw_contours(ax, Bowl(bowl.centre, unit * bowl.hessian, unit * bowl.least), places, numbered=true)
    ax.plot(*places.T, marker="o", color=look.COLOURS[2], markersize=3, linewidth=1.2, label="path")
    start, best = f"start, {unit * losses[0]:.3g}", f"optimum, {unit * surface.least:.3g}"
    ax.plot(*places[0], "o", color=look.INK, markerfacecolor="white", markersize=7, label=start)
    ax.plot(*bowl.centre, "*", color=look.INK, markerfacecolor=look.COLOURS[1], markersize=13, label=best)
    ax.locator_params(nbins=5)
    return look.finish(ax, labels[0], labels[1], notes + subject.neuron_notes(neuron))


def _furthest_two(offsets: np.ndarray, has_bias: bool) -> list[int]:
    reach = np.abs(offsets).max(axis=0)
    reach[0] = reach[0] if has_bias else -1
    return sorted(np.argsort(-reach)[:2].tolist())


def _before_explosion(offsets: np.ndarray) -> int:
    """How many points to draw: up to the first that is far out."""
    distances = np.abs(offsets).max(axis=1)
    far = np.flatnonzero(distances > _MOST_GROWTH * distances[0])
    return int(far[0]) + 1 if len(far) else len(offsets)


def _draw_contours(ax: Axes, bowl: Bowl, path: np.ndarray, numbered: bool) -> None:
    """Levels rise with the square, which spaces the rings evenly, and one passes through the start if it can."""
    route = np.vstack([path, bowl.centre])
    middle, reach = (route.min(axis=0) + route.max(axis=0)) / 2, 0.7 * np.ptp(route, axis=0).max() or 1.0
    ax.set(xlim=middle[0] + [-reach, reach], ylim=middle[1] + [-reach, reach], aspect="equal")
    grid = np.stack(np.meshgrid(*np.linspace(middle - reach, middle + reach, _GRID).T), -1)
    radii = np.sqrt(np.maximum(bowl.loss(grid) - bowl.least, 0))
    spacing, start = radii.max() / (_RINGS + 1), np.sqrt(max(bowl.loss(path[0]) - bowl.least, 0))
    if start > spacing / 2:
        spacing = start / round(start / spacing)
    if not spacing**2 > 1e-12 * bowl.least:  # flat, to within rounding
        return
    levels = bowl.least + (spacing * np.arange(1 + np.ceil(radii.max() / spacing))) ** 2
    surface = grid[..., 0], grid[..., 1], bowl.least + radii**2
    ax.contourf(*surface, levels, colors=[(look.COLOURS[0], shade) for shade in np.linspace(0.5, 0.03, len(levels))])
    rings = ax.contour(*surface, levels[1:-1], colors="#2a5f91", linewidths=0.5)
    if not numbered:
        return
    digits = max(3, 2 + int(np.ceil(np.log10(levels[1] / (levels[2] - levels[1])))))
    # Every other ring gets a label, where it is furthest from the edges, the path and the other labels.
    corner, size = grid[0, 0], 2 * reach
    strokes = np.linspace(route[:-1], route[1:], 12).reshape(-1, 2)
    taken, places = (strokes - corner) / size, []
    for ring in rings.get_paths()[(round(start / spacing) + 1) % 2 :: 2]:
        spots = (np.asarray(ring.vertices)[::6] - corner) / size
        apart = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        room = np.minimum(apart, np.minimum(spots, 1 - spots).min(axis=1))
        if room.max(initial=0) > 0.04 + 0.012 * digits:
            taken = np.vstack([taken, spots[room.argmax()]])
            places.append(corner + size * taken[-1])
    if places:
        texts = {level: f"{float(f'{level:.{digits}g}'):.9g}" for level in levels}
        ax.clabel(rings, manual=places, fmt=texts, fontsize="small", colors=look.INK)
