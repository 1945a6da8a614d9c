"""Flat views of a classifier in which each row lies in the region of the class that the model gives it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from adaline.errors import InputError
from adaline.linear.model import THRESHOLD, Model
from adaline.linear.problem import reciprocal
from adaline.plot.sample import Sample
from adaline.plot.subject import Choice, Subject, two_of

# The powers of the two features in a trend, and how many terms are tried: a plane, the product, a quadratic, a cubic.
_POWERS = np.array([(0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1), (1, 2), (3, 0), (0, 3)])
_TERMS = (3, 4, 6, 10)
# A trend whose misfit is below this share of the outputs' range is exact, but for the rounding of a file's digits.
_EXACT = 1e-5
# Neurons whose output is within about this of the threshold count most when a row is placed.
_CLOSE_CALL = 0.03


class View(NamedTuple):
    points: np.ndarray  # rows × 2
    outputs: Callable[[np.ndarray], np.ndarray] | None  # at places in the plane; None if no regions would be true
    moved: bool = False


class Trend(NamedTuple):
    """A polynomial in two features, fitted to the neurons' outputs by least squares."""

    centre: np.ndarray
    gain: np.ndarray
    coefficients: np.ndarray  # terms × neurons

    @staticmethod
    def fit(points: np.ndarray, outputs: np.ndarray, terms: int) -> Trend:
        basis = Trend(points.mean(axis=0), reciprocal(points.std(axis=0)), np.eye(terms))
        return basis._replace(coefficients=np.linalg.lstsq(basis.at(points), outputs, 1e-10)[0])

    @staticmethod
    def exact(points: np.ndarray, outputs: np.ndarray) -> Trend | None:
        """The simplest that gives the outputs, as one does where the other features are products of these two."""
        trends = (Trend.fit(points, outputs, terms) for terms in _TERMS)
        allowed = _EXACT * np.ptp(outputs) + 1e-12 * np.abs(outputs).max()
        return next((trend for trend in trends if np.abs(trend.at(points) - outputs).max() <= allowed), None)

    def at(self, points: np.ndarray) -> np.ndarray:
        scaled, powers = (points - self.centre) * self.gain, _POWERS[: len(self.coefficients)]
        across, up = (np.vander(values, powers.max() + 1, increasing=True) for values in scaled.T)
        return (across[:, powers[:, 0]] * up[:, powers[:, 1]]) @ self.coefficients


class Plane:
    """Two of the columns that the user gave: a pipeline's inputs if they are numbers, or else the features."""

    def __init__(self, subject: Subject, sample: Sample, features: Choice) -> None:
        self.subject, self.sample = subject, sample
        columns, names = sample.inputs[:2] if sample.inputs else (sample.x, subject.features)
        if len(names) < 2:
            raise InputError("A boundary needs two features, and this model has one. See class_outputs.")
        if features is not None:
            self.pair = two_of(features, names)
        else:
            self.pair = _telling_pair(columns, subject.model.outputs(sample.x))
        self.points, self.names, self.others = columns[:, self.pair], [names[i] for i in self.pair], len(names) - 2

    def views(self, models: list[Model]) -> list[View]:
        """Rows keep their own values if that shows every model truly. Otherwise they are moved, for all models."""
        outputs = [model.outputs(self.sample.x) for model in models]
        fixed = [self._in_place(model, own) for model, own in zip(models, outputs, strict=True)]
        if all(view.outputs for view in fixed):
            return fixed
        moved = [self._moved(own) for own in outputs]
        return moved if moved[-1].outputs else fixed

    def _in_place(self, model: Model, outputs: np.ndarray) -> View:
        if not self.others:
            to_features = self.sample.inputs.transform if self.sample.inputs else np.asarray
            with suppress(ValueError):  # a pipeline may refuse values that lie between or beyond its rows
                to_features(np.linspace(*window(self.points), 7)[:, self.pair])
                return View(self.points, lambda places: model.outputs(to_features(places[:, self.pair])))
        trend = Trend.exact(self.points, outputs) or Trend.fit(self.points, outputs, _TERMS[0])
        agree = np.array_equal(self.subject.decide(trend.at(self.points)), self.subject.decide(outputs))
        return View(self.points, trend.at if agree else None)

    def _moved(self, outputs: np.ndarray) -> View:
        """Each row goes the shortest way to where the linear trend has its outputs, or comes closest to them."""
        trend, multiclass = Trend.fit(self.points, outputs, _TERMS[0]), self.subject.model.multiclass
        slopes, misfit = trend.coefficients[1:].T, outputs - trend.at(self.points)
        classes, importances = self.subject.decide(outputs), [np.ones_like(outputs)]
        if multiclass and multiclass.scheme == "rest":  # only the differences between outputs decide
            slopes = slopes - slopes.mean(axis=0)
        elif (
            multiclass and multiclass.classes > 2
        ):  # close calls count most; failing that, only the class's own neurons
            close = 1 / (_CLOSE_CALL + np.abs(outputs - THRESHOLD))
            importances = [close, close * multiclass.tables()[0][classes]]
        points, astray = self.points.copy(), np.ones(len(outputs), bool)
        for importance in importances:
            moves = np.linalg.pinv(importance[:, :, None] * slopes) @ (importance * misfit)[:, :, None]
            points[astray] = (self.points + moves[:, :, 0] * reciprocal(trend.gain))[astray]
            astray = self.subject.decide(trend.at(points)) != classes
        return View(points, None if astray.any() else trend.at, moved=True)


def window(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The low and the high corner of a plot. Features of like spread get a square, so that circles stay round."""
    middle, spans = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
    reach = np.where(spans > 0, 0.57 * spans, 0.5 + 0.1 * np.abs(middle))
    if reach.max() < 1.5 * reach.min():
        reach[:] = reach.max()
    return middle - reach, middle + reach


def _telling_pair(columns: np.ndarray, outputs: np.ndarray) -> list[int]:
    """The first two columns if they settle the outputs; otherwise two by forward selection."""
    if columns.shape[1] == 2 or Trend.exact(columns[:, :2], outputs):
        return [0, 1]
    x, pair = columns - columns.mean(axis=0), list[int]()
    x *= reciprocal(np.linalg.norm(x, axis=0))
    outputs = outputs / (np.abs(outputs).max() or 1.0)
    varied = ((columns > columns.min(axis=0)) & (columns < columns.max(axis=0))).any(axis=0)
    for _ in range(2):
        sizes = np.vecdot(x.T, x.T)
        explained = ((x.T @ outputs) ** 2).sum(axis=1) * reciprocal(np.where(sizes > 1e-9, sizes, 0.0))
        explained[~varied] *= varied.sum() < 2  # along a 0/1 feature the rows would hide each other
        explained[pair] = -1
        pair.append(int(explained.argmax()))
        x -= np.outer(x[:, pair[-1]], x[:, pair[-1]] @ x)
    return sorted(pair)
