"""One least-squares problem: neurons that share their rows, and the scaler through which they see them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from adaline._common.text import listing
from adaline.linear.settings import Settings
from adaline.linear.statistics.residuals import ResidualSums, residual_sums
from adaline.linear.statistics.rows import Block, Matrix, Rows, shifted
from adaline.linear.statistics.sufficient import NEAR_ZERO, SufficientStatistics

# The penalty scale of a 0/1 feature; its own std would let rare categories escape the penalty. Of 0.5, 0.7 and 1,
# which differ little, this had the best mean held-out score on a hundred public tables.
INDICATOR_SCALE = 0.7


class Note(NamedTuple):
    """Something the user should know about a fit. `{features}` in the text stands for their names."""

    kind: str  # "diverged", "stopped short", "unreliable", "collinear" or "remark"
    text: str
    features: tuple[int, ...] = ()

    @property
    def serious(self) -> bool:
        return self.kind in ("diverged", "stopped short", "unreliable")

    def named(self, names: Sequence[str]) -> Note:
        quoted = listing([f"'{names[feature]}'" for feature in self.features], 8)
        return self._replace(text=self.text.replace("{features}", quoted))


@dataclass(frozen=True)
class Scaler:
    """z = (x − centre)·gain. A point is standardised weights: (1 + features) × neurons, with the bias first."""

    centre: np.ndarray
    gain: np.ndarray  # 0 for a column that is left out
    far: np.ndarray  # columns whose centre must come off before any product, or digits are lost

    def to_user(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = point[1:] * self.gain[:, None]
        return weights, point[0] - self.centre @ weights

    def from_user(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        return np.vstack([bias + self.centre @ weights, weights * reciprocal(self.gain)[:, None]])

    def shift(self, x: Matrix) -> tuple[Matrix, np.ndarray]:
        """x with its far columns centred, and the part of the centre that is still to come off."""
        if not np.count_nonzero(self.far):
            return shifted(x, np.zeros(1)), self.centre
        origin = np.where(self.far, self.centre, 0.0)
        return shifted(x, origin), self.centre - origin

    def design(self, x: Matrix) -> Design:
        return Design(*self.shift(x), self.gain)


class Design(NamedTuple):
    """Products with the standardised rows, which are never formed."""

    x: Matrix
    centre: np.ndarray
    gain: np.ndarray

    def forward(self, weights: np.ndarray) -> np.ndarray:
        weights = weights * self.gain[:, None]
        return self.x @ weights - self.centre @ weights

    def backward(self, errors: np.ndarray) -> np.ndarray:
        return (self.x.T @ errors - np.multiply.outer(self.centre, errors.sum(axis=0))) * self.gain[:, None]


def diagonal_of(matrix: np.ndarray) -> np.ndarray:
    """A view that can be written to."""
    return np.einsum("ii->i", matrix)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1/values, and 0 for 0."""
    if np.count_nonzero(values) == np.size(values):
        return 1.0 / values
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values != 0)


@dataclass
class Problem:
    statistics: SufficientStatistics  # of [x, targets]
    features: int
    precision: float | np.ndarray
    settings: Settings
    rows: Rows | None = field(default=None, repr=False)  # None once they can no longer be read
    idle: bool = False  # it has no rows, and its statistics are a stand-in
    penalty_scales: np.ndarray | None = None  # see `Rows`
    # Where pairs are too many to keep a Gram matrix each, `statistics` is diagonal and this forms the full one.
    form_gram: Callable[[], SufficientStatistics] | None = field(default=None, repr=False)
    # For dense wide rows, Z·Zᵀ at the penalty's scales, if the choice of alpha has already formed it.
    row_products: np.ndarray | None = field(default=None, repr=False)

    def with_gram(self) -> Problem:
        """With its Gram matrix, if it is meant to have one. Drop the result after use."""
        return replace(self, statistics=self.form_gram(), form_gram=None) if self.form_gram else self

    @property
    def neurons(self) -> int:
        return len(self.statistics.origin) - self.features

    @property
    def alpha(self) -> float:
        assert self.settings.alpha != "auto", "train chooses a number first"
        return float(self.settings.alpha)

    def set_alpha(self, alpha: float) -> None:
        self.settings = replace(self.settings, alpha=alpha)
        vars(self).pop("scaler", None)  # the penalty scales apply only under a penalty

    @property
    def penalty(self) -> float:
        return self.alpha / self.statistics.weight

    @cached_property
    def mean_square(self) -> np.ndarray:
        return self.statistics.variance + self.statistics.mean**2

    @cached_property
    def rounding(self) -> np.ndarray:
        """How far rounding in the input's own type can move each feature."""
        return self.precision * np.sqrt(self.mean_square[: self.features])

    @cached_property
    def std(self) -> np.ndarray:
        """Each feature's standard deviation, or RMS with no intercept; 0 where that is only rounding."""
        if not self.settings.fit_intercept:
            return np.sqrt(self.mean_square[: self.features])
        deviation = np.sqrt(self.statistics.variance[: self.features])
        deviation *= deviation > self.rounding
        return deviation

    def scaled_by(self, gain: np.ndarray) -> Scaler:
        centre = self.statistics.mean[: self.features] if self.settings.fit_intercept else np.zeros(self.features)
        return Scaler(centre, gain, np.abs(centre) > NEAR_ZERO * self.std)

    @cached_property
    def scaler(self) -> Scaler:
        """It gives the standardised weights, on which descent runs and the penalty applies."""
        if self.settings.standardize:
            scales = self.std
            if self.settings.alpha and self.penalty_scales is not None:
                scales = np.where(np.isnan(self.penalty_scales), scales, self.penalty_scales * (scales > 0))
            return self.scaled_by(reciprocal(scales))
        return Scaler(np.zeros(self.features), np.ones(self.features), np.zeros(self.features, bool))

    @property
    def penalised_scaler(self) -> Scaler:
        """The scales at which a penalty applies, always centred, and without the constant features."""
        return self.scaler if self.settings.standardize else self.scaled_by(np.sign(self.std))

    def noise(self, scaler: Scaler) -> np.ndarray:
        """How far rounding in the input's own type can move each scaled column."""
        return 2 * self.rounding * scaler.gain

    def usable(self, start: np.ndarray) -> np.ndarray:
        """Clear the start weights of columns that are left out."""
        start[1:][self.scaler.gain == 0] = 0.0
        return start

    def penalty_at(self, point: np.ndarray) -> np.ndarray | float:
        return self.penalty and self.penalty * (point[1:] ** 2).sum(axis=0)

    def mse(self, point: np.ndarray) -> np.ndarray:
        if self.statistics.has_gram:
            return self.statistics.mse(*self.scaler.to_user(point))
        return self.sweep(point, gradient=False)[0]

    def sweep(
        self, point: np.ndarray, gradient: bool = True, targets: bool = True, compiled: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """One pass over the rows: the MSE at a point, and mean(e·[1, z])."""
        assert self.rows is not None
        scaler = self.scaler
        weights = point[1:] * scaler.gain[:, None]
        rest = np.where(scaler.far, 0.0, scaler.centre)
        origin, bias = scaler.centre - rest, point[0] - rest @ weights

        def on_block(block: Block) -> ResidualSums:
            block = block if targets else block._replace(y=np.zeros((len(block.y), 1)))
            return residual_sums(block, origin, weights, bias, gradient, compiled)

        squares, total, products = self.rows.reduce(on_block, ResidualSums.merge)
        products = (products - np.multiply.outer(rest, total)) * scaler.gain[:, None]
        return squares / self.statistics.weight, np.vstack([total, products]) / self.statistics.weight

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """mean([1, z][1, z]ᵀ) and mean([1, z]·target), from the Gram matrix."""
        statistics, scaler, d = self.statistics, self.scaler, self.features
        mean = np.append(1.0, (statistics.origin[:d] - scaler.centre + statistics.offset[:d]) * scaler.gain)
        inputs, targets = np.multiply.outer(mean, mean), np.multiply.outer(mean, statistics.mean[d:])
        scaled = statistics.scatter[:d] * (scaler.gain / statistics.weight)[:, None]
        inputs[1:, 1:] += scaled[:, :d] * scaler.gain
        targets[1:] += scaled[:, d:]
        return inputs, targets
