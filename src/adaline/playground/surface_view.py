"""The path of the weights on the error surface."""

from __future__ import annotations

import numpy as np

from adaline.linear.error_surface import Bowl
from adaline.playground.frame import Frame, Json, number
from adaline.playground.state import Session

_RINGS, _RING_POINTS = 9, 73
_LONGEST_RING = 300  # in plot widths; a flat direction would make it endless
_FAR = 3  # a path is drawn until it is this many plot widths from the middle
_LABEL_ROOM = 0.13  # the least distance between a label and the edge or another label, in plot widths


def surface_view(session: Session) -> Json:
    """Two of more weights are a slice through the present weights, so the dot always lies on its true loss."""
    run, position, names = session.run, session.position, session.weight_names
    pair, frame = session.axes_offered[session.axes], _frame(session)
    shown = np.union1d(run.shown, [position])
    places, here = np.array(frame.places(_on_axes(session, run.path[shown]))), int(np.searchsorted(shown, position))
    weights, distances = _sliced_at(session), np.abs(places - 0.5).max(axis=1)
    if pair is None:
        bowl, labels = run.surface.folded_bowl, ["distance in flat directions", "distance in steep directions"]
        caption = "The axes show how far all weights are from the optimum (★). Each ring joins weights of equal loss."
    else:
        bowl, labels = run.surface.slice_through(weights, pair), [names[i] for i in pair]
        held = " and ".join(f"{name} {number(weights[i], 3)}" for i, name in enumerate(names) if i not in pair)
        caption = (
            f"Each ring joins weights of equal loss{f', at {held}' * bool(held)}. ★ is the optimum of all weights."
        )
    suffix = " (standardised features)" * session.state.standardize
    loss, visible = float(run.loss(run.path[position])), distances[here] <= 0.5
    drawn = places[: 1 + np.append(distances > _FAR, True).argmax()].tolist()  # later swings would only cross the plot
    return {
        "x": frame.axis(0, labels[0] + suffix),
        "y": frame.axis(1, labels[1] + suffix),
        **_contours(bowl, frame, [places[here].tolist(), drawn[0]]),
        "level": frame.places(_ring(bowl, frame, max(loss - bowl.least, 0))) if visible else [],
        "done": drawn[: here + 1],
        "ahead": drawn[here:],
        "now": places[here].tolist(),
        "optimum": frame.places(_on_axes(session, run.surface.optimum[None])[0]),
        "summary": f"loss {number(loss)}" + ", off the plot" * (not visible),
        "caption": caption,
    }


def start_at(session: Session, place: np.ndarray) -> np.ndarray:
    """The weights at a place of the surface as it is shown."""
    run, pair = session.run, session.axes_offered[session.axes]
    values = _frame(session).value_at(place)
    if pair is None:
        return run.surface.unfold(values)
    start = _sliced_at(session).copy()
    start[pair] = values
    return start


def _sliced_at(session: Session) -> np.ndarray:
    """The present weights; the start weights once the present ones are off the plot."""
    frame, weights = _frame(session), session.run.path[session.position]
    place = _on_axes(session, weights[None])[0]
    return weights if ((frame.low <= place) & (place <= frame.high)).all() else session.run.start


def _on_axes(session: Session, path: np.ndarray) -> np.ndarray:
    pair = session.axes_offered[session.axes]
    return session.run.surface.fold(path) if pair is None else path[:, pair]


def _frame(session: Session) -> Frame:
    """A square around the optimum. It follows a chosen start only if it must, or a click would move the plot."""
    run = session.run
    best, usual, start = (
        _on_axes(session, own[None])[0] for own in (run.surface.optimum, run.default_start, run.start)
    )
    reach = max(1.4 * np.abs(usual - best).max(), run.targets.std() * session.state.standardize) or 1.0
    if (distance := np.abs(start - best).max()) > 1.01 * reach:
        reach = 1.2 * distance
    reach = max(reach, 1e-9 * np.abs(best).max())
    return Frame(best - reach, best + reach)


def _ring(bowl: Bowl, frame: Frame, rise: float) -> np.ndarray:
    """The ellipse on which the loss is `rise` above the least."""
    values, vectors = np.linalg.eigh(bowl.hessian)
    radii = np.sqrt(rise) / np.sqrt(np.maximum(values, 1e-300))
    angles = np.linspace(0, 2 * np.pi, _RING_POINTS)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return bowl.centre + (circle * np.minimum(radii, _LONGEST_RING * (frame.high - frame.low))) @ vectors.T


def _contours(bowl: Bowl, frame: Frame, taken: list[list[float]]) -> Json:
    """Evenly spaced rings, the outermost first, and labels for every other one where there is room."""
    corners = np.stack(np.meshgrid(*np.transpose(frame)), -1).reshape(4, 2)
    top = (bowl.loss(corners) - bowl.least).max()
    rises = top * (np.arange(_RINGS, 0, -1) / (_RINGS + 0.5)) ** 2
    rings, labels = [frame.places(_ring(bowl, frame, rise)) for rise in rises], []
    for ring, rise in list(zip(rings, rises, strict=True))[::-2]:
        spots = np.array(ring)
        apart = np.linalg.norm(spots[:, None] - taken, axis=2).min(axis=1)
        free = (apart > _LABEL_ROOM) & (np.abs(spots - 0.5).max(axis=1) < 0.5 - _LABEL_ROOM / 2)
        if free.any():  # the one nearest the top, so that labels hold still while the dot moves
            spot = spots[free][np.linalg.norm(spots[free] - [0.5, 1], axis=1).argmin()].tolist()
            taken = [*taken, spot]
            labels.append({"at": spot, "text": number(bowl.least + rise, 3)})
    return {"rings": rings, "labels": labels}
