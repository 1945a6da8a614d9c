"""The decision boundary over the epochs, as a GIF that also plays in a notebook."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, overload

import numpy as np
from matplotlib.figure import Figure

from adaline._common.outputs import PathLike, atomic_path, check_outputs
from adaline._common.validation import check_count, check_number
from adaline.errors import InputError
from adaline.linear.fit import model_at
from adaline.plot import look
from adaline.plot.boundary import draw_view
from adaline.plot.plane import Plane, window
from adaline.plot.sample import rows_of
from adaline.plot.subject import Choice, Names


@dataclass(frozen=True)
class Animation:
    """A GIF in memory, which plays as the result of a notebook's cell."""

    gif: bytes = field(repr=False)

    def _repr_html_(self) -> str:
        address = f"data:image/gif;base64,{base64.b64encode(self.gif).decode()}"
        return f'<img alt="The decision boundary, epoch by epoch" src="{address}">'


class AnimationFile(type(Path())):  # type: ignore[misc]
    """The path of a GIF, which plays as the result of a notebook's cell."""

    def _repr_html_(self) -> str | None:
        return Animation(self.read_bytes())._repr_html_() if self.suffix.lower() == ".gif" else None


@overload
def animate_boundary(
    model: Any,
    X: Any,
    y: Any,
    path: PathLike,
    features: Choice = ...,
    *,
    names: Names = ...,
    frames: int = ...,
    fps: float = ...,
) -> Path: ...
@overload
def animate_boundary(
    model: Any, X: Any, y: Any = ..., *, features: Choice = ..., names: Names = ..., frames: int = ..., fps: float = ...
) -> Animation: ...
def animate_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    path: PathLike | None = None,
    features: Choice = None,
    *,
    names: Names = None,
    frames: int = 30,
    fps: float = 5,
) -> Path | Animation:
    """Animate the decision boundary from the start weights to the last epoch.

    Parameters
    ----------
    model, X, y, features, names
        As for `decision_boundary`. The online solver needs ``record_weights=True``.
    path : str or Path, optional
        A GIF file to write.
    frames : int
        The most epochs to show after the start. Of a longer run, early epochs get more frames.
    fps : float
        Frames a second.

    Returns
    -------
    Path or Animation
        The path. With no path, an object whose `gif` holds the bytes. Both play in a notebook.

    Examples
    --------
    >>> from adaline import Adaline, plot
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [-1, 1, 1, 1]
    >>> plot.animate_boundary(Adaline(eta=0.1, n_iter=2).train(X, y), X, y).gif[:3]
    b'GIF'
    """
    check_count("frames", frames)
    check_number("fps", fps)
    check_outputs([path], [])
    if path is not None and Path(path).suffix.lower() != ".gif":
        raise InputError(f"The animation is a GIF, so {path} must end in .gif.")
    subject, sample = rows_of(model, X, y, classify=True, names=names)
    gif = _as_gif(Plane(subject, sample, features), look.shown_epochs(len(subject.descent.losses), frames), fps)
    if path is None:
        return Animation(gif)
    with atomic_path(path) as scratch:
        scratch.write_bytes(gif)
    return AnimationFile(path)


def _as_gif(plane: Plane, epochs: np.ndarray, fps: float) -> bytes:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    subject, problems = plane.subject, plane.subject.descent.problems
    paths = [subject.points(problem, epochs) for problem in range(len(problems))]
    neurons = [model_at(problems, points, None) for points in zip(*paths, strict=True)]
    models = [replace(subject.model, weights=own.weights, bias=own.bias) for own in neurons]
    views = plane.views(models)
    corners = window(np.vstack([view.points for view in views]))

    figure = Figure(figsize=(5.6, 4.8), dpi=100, layout="constrained")
    canvas, ax, images = FigureCanvasAgg(figure), figure.subplots(), []
    figure.get_layout_engine().set(rect=(0.02, 0.03, 0.96, 0.97))  # type: ignore[union-attr, call-arg]
    for epoch, model, view in zip(epochs, models, views, strict=True):
        for collection in ax.collections[:]:  # clearing the axes would also make every tick anew
            collection.remove()
        draw_view(ax, plane, model, view, *corners).set_title(f"epoch {epoch:,}")
        canvas.draw()
        figure.set_layout_engine("none")  # or the axes would shift as the legend changes
        images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    milliseconds = min(max(1000 / fps, 20), 60_000)  # the range that GIF viewers honour
    durations, file = [milliseconds] * (len(images) - 1) + [max(2000, milliseconds)], io.BytesIO()
    images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0)
    return file.getvalue()
