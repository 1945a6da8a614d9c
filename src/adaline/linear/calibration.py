"""Logistic maps from neurons' outputs to class probabilities. `tuning.platt` fits them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adaline.errors import InputError

if TYPE_CHECKING:
    from adaline.linear.model import Multiclass

_LARGEST_LOG_ODDS = 300.0  # its exponential, and the sum of many such, stay finite


class Calibration(ABC):
    """The map for one of the three arrangements of neurons."""

    @abstractmethod
    def scores(self, outputs: np.ndarray) -> np.ndarray:
        """Rows × classes from rows × neurons, largest for the likeliest class."""

    def probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Rows × classes."""
        return self.softmax(self.scores(outputs))

    def softmax(self, scores: np.ndarray) -> np.ndarray:
        powers = np.exp(scores - scores.max(axis=1, keepdims=True))
        return powers / powers.sum(axis=1, keepdims=True)

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items() if value is not None}

    @staticmethod
    def from_json(data: Any, multiclass: Multiclass) -> Calibration:
        """Raises `InputError` unless `data` is what `to_json` writes for these classes."""
        if not isinstance(data, dict):
            raise InputError("'calibration' must be an object.")
        classes, neurons = multiclass.classes, multiclass.neurons
        if classes == 2:
            knot, level = (float(_numbers(data, key)) for key in ("knot", "level"))
            below, above = (float(_numbers(data, key, positive=True)) for key in ("slope_below", "slope_above"))
            return TwoClassCalibration(knot, level, below, above)
        sharpness, offsets = float(_numbers(data, "sharpness", positive=True)), _numbers(data, "offsets", classes)
        if not 0 <= (doubt := float(_numbers(data, "doubt"))) < 1:
            raise InputError("The calibration's 'doubt' must be at least 0 and less than 1.")
        if multiclass.scheme == "rest":
            mixing = _numbers(data, "mixing", classes, classes) if "mixing" in data else None
            return OneVsRestCalibration(sharpness, offsets, doubt, mixing)
        slopes = _numbers(data, "slopes", neurons, positive=True)
        return OneVsOneCalibration(sharpness, offsets, doubt, slopes, _numbers(data, "intercepts", neurons))


@dataclass(frozen=True)
class TwoClassCalibration(Calibration):
    """The log odds are `level` at the output `knot`, and rise in a straight line on either side of it."""

    knot: float
    level: float
    slope_below: float
    slope_above: float

    @property
    def threshold(self) -> float:
        return self.knot - self.level / (self.slope_below if self.level > 0 else self.slope_above)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        distance = outputs - self.knot
        log_odds = self.level + distance * np.where(distance < 0, self.slope_below, self.slope_above)
        return np.hstack([np.zeros_like(log_odds), log_odds])


@dataclass(frozen=True)
class _ManyClassCalibration(Calibration):
    """The share `doubt` of the probability is spread evenly, so that an outlying row cannot rule out its own class."""

    sharpness: float
    offsets: np.ndarray  # (classes,)
    doubt: float

    def softmax(self, scores: np.ndarray) -> np.ndarray:
        return (1 - self.doubt) * super().softmax(scores) + self.doubt / len(self.offsets)


@dataclass(frozen=True)
class OneVsOneCalibration(_ManyClassCalibration):
    """Each pair's output gives its log odds. These are coupled, and then scaled by `sharpness`."""

    slopes: np.ndarray  # (neurons,)
    intercepts: np.ndarray  # (neurons,)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        return self.sharpness * couple_pairs(outputs * self.slopes + self.intercepts, len(self.offsets)) + self.offsets


@dataclass(frozen=True)
class OneVsRestCalibration(_ManyClassCalibration):
    """``sharpness·outputs + outputs @ mixing + offsets``. Mixing lets a class between two others win."""

    mixing: np.ndarray | None = None  # (classes, classes)

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        scores = self.sharpness * outputs + self.offsets
        return scores if self.mixing is None else scores + outputs @ self.mixing


def couple_pairs(log_odds: np.ndarray, classes: int) -> np.ndarray:
    """Pairwise coupling: rows × classes log probabilities from each pair's log odds of its later class.

    Probabilities add up to 1, so ``1/pᵢ = Σⱼ pⱼ/pᵢ``, and each ratio is a pair's odds.
    """
    odds = np.exp(np.clip(log_odds.T, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS, order="C"))
    against, start = np.ones((classes, len(log_odds))), 0
    for first in range(classes - 1):
        own = odds[start : (start := start + classes - 1 - first)]
        against[first] += own.sum(axis=0)
        against[first + 1 :] += 1 / own
    return -np.log(against).T


def _numbers(data: dict[str, Any], key: str, *shape: int, positive: bool = False) -> np.ndarray:
    def fits(value: Any, shape: tuple[int, ...]) -> bool:
        if shape:
            return isinstance(value, list) and len(value) == shape[0] and all(fits(item, shape[1:]) for item in value)
        return type(value) in (int, float) and (0 if positive else -1e150) < value < 1e150

    if not fits(data.get(key), shape):
        what = f"{' × '.join(map(str, shape))} finite numbers" if shape else "a finite number"
        raise InputError(f"The calibration's '{key}' must be {what}{' above 0' * positive}.")
    return np.array(data[key], dtype=np.float64)
