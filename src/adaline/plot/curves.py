"""The loss and the weights, epoch by epoch."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from adaline.errors import InputError
from adaline.linear.inspection import StreamRecord
from adaline.plot import look
from adaline.plot.subject import Names, Subject, subject_of

_NAMED_WEIGHTS, _MOST_WEIGHTS = 8, 100
_ROUNDING = 1e-16  # a perfect fit ends in rounding noise, below this share of its starting loss


def _calls(stream: StreamRecord, kept: int) -> np.ndarray:
    """A stream keeps only its latest calls."""
    return np.arange(1 - kept, 1) + stream.calls


def _step_axis(ax: Axes, subject: Subject) -> str:
    if subject.fit is None:
        return "call of partial_fit"
    look.epoch_axis(ax, len(subject.fit.losses))
    return "epoch"


def _symmetric_log_axis(ax: Axes, smallest: float, largest: float) -> None:
    """For weights that change sign as they explode."""
    low, high = np.ceil(np.log10([smallest, largest]))
    stride = np.ceil((high - low) / 3)
    ticks = 10 ** np.arange(low + stride, high + 1, stride)
    ax.set_yscale("symlog", linthresh=smallest)
    ax.set_yticks([*-ticks, 0, *ticks])
    ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()


def draw_floor(ax: Axes, loss: float) -> None:
    label = f"optimum, {loss:.4g}"
    for line in [line for line in ax.lines if line.get_label() == label]:  # one floor, listed after the curves
        line.remove()
    ax.axhline(loss, label=label, **look.GUIDE)


def loss_curve(model: Any, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Plot the loss from the start weights on, with a line at the lowest possible loss.

    Parameters
    ----------
    model : AdalineClassifier, AdalineRegressor, Adaline, TableModel or Pipeline
        Trained by descent. The textbook class shows its cost, ``½Σe²``, and the others their MSE.
    ax : Axes, optional
    label : str, optional
        The curve's name in the legend, to compare several on the same axes.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from adaline import Adaline, plot
    >>> neuron = Adaline(eta=0.1, n_iter=2).train([[-1], [1]], [-1, 1])
    >>> plot.loss_curve(neuron).lines[0].get_ydata().round(4)
    array([1.    , 0.64  , 0.4096])
    """
    subject = subject_of(model)
    floor, unit = None, subject.cost_per_mse or 1.0
    if subject.stream:
        losses = subject.stream.losses
        steps = _calls(subject.stream, len(losses))
    else:
        fit = subject.descent
        steps = look.shown_epochs(len(fit.losses), 2_000)
        losses = np.append(fit.start_loss, fit.losses[steps[1:] - 1]) * unit
        floor = fit.optimum.mse * unit if fit.optimum else None

    ax = look.axes(ax)
    style = look.stroke(sum(line.get_gid() == "loss" for line in ax.lines))
    name = None if label is None else look.plain(label, 40)
    if subject.diverged:
        name = f"{name}, diverges" if name else "diverges"
        steps, losses = steps[losses < look.LARGEST_DRAWN], losses[losses < look.LARGEST_DRAWN]
    ax.plot(steps, losses, marker="o" if len(steps) <= 30 else "", markersize=4, gid="loss", label=name, **style)
    if floor is not None:
        draw_floor(ax, floor)
    drawn = np.concatenate([np.asarray(line.get_ydata(), float) for line in ax.lines if line.get_gid() == "loss"])
    if len(drawn) > 2 and drawn.max() > 30 * drawn.min():  # a floor far below must not flatten the curve
        starts = [np.asarray(line.get_ydata())[0] for line in ax.lines if line.get_gid() == "loss"]
        low = max(np.clip(floor or np.inf, drawn.min() / 100, drawn.min()), _ROUNDING * (max(starts) or drawn.max()))
        look.log_loss_axis(ax, low, drawn.max())
    return look.finish(ax, _step_axis(ax, subject), subject.loss_name)


def weight_history(model: Any, *, neuron: int = 0, names: Names = None, ax: Axes | None = None) -> Axes:
    """Plot the bias and the weights over the epochs; standardised weights, if the features were standardised.

    Parameters
    ----------
    model : AdalineClassifier, AdalineRegressor, Adaline, TableModel or Pipeline
        The online solver needs ``record_weights=True``.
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
    >>> neuron = Adaline(eta=0.1).train([[-1], [1]], [-1, 1])
    >>> [line.get_label() for line in plot.weight_history(neuron, names=["length"]).lines]
    ['bias', 'length']
    """
    subject = subject_of(model, names)
    problem, column = subject.locate(neuron)
    if stream := subject.stream:
        if (history := stream.history) is None:
            raise InputError("The weights of each call were not kept. Train with record_weights=True.")
        steps, path, scaled = _calls(stream, len(history)), history[:, neuron], stream.standardize
    else:
        steps = look.shown_epochs(len(subject.descent.losses), 200)
        path, scaled = subject.points(problem, steps)[:, :, column], subject.descent.problems[0].settings.standardize

    ax, notes = look.axes(ax), subject.neuron_notes(neuron)
    if subject.diverged:
        notes.append("it diverges")
        if (size := np.abs(path).max()) > 100 * (first := np.abs(path[:2]).max()):
            _symmetric_log_axis(ax, first, size)
    largest = np.argsort(-np.abs(path[-1, 1:]), kind="stable")
    if (
        not subject.diverged and np.abs(path[:, 0]).max() > 4 * np.abs(path[:, 1:]).max() > 0
    ):  # it would flatten the weights
        notes.append(f"not drawn: the bias, which ends at {path[-1, 0]:.4g}")
    else:
        ax.plot(steps, path[:, 0], color=look.INK, linewidth=1, label="bias")
    for index, feature in enumerate(np.sort(largest[:_NAMED_WEIGHTS])):
        ax.plot(steps, path[:, 1 + feature], label=look.plain(subject.features[feature], 22), **look.stroke(index))
    if len(others := largest[_NAMED_WEIGHTS:_MOST_WEIGHTS]):
        lines = ax.plot(
            steps, path[:, 1 + others], color=look.FAINT, linewidth=0.7, zorder=1, rasterized=len(others) > 20
        )
        lines[0].set_label(f"{len(others)} smaller")
    if len(largest) > _MOST_WEIGHTS:
        notes.append(f"the {_MOST_WEIGHTS} largest of {len(largest):,} weights")
    return look.finish(
        ax, _step_axis(ax, subject), "weight, standardised" if scaled or subject.prescaled else "weight", notes
    )
