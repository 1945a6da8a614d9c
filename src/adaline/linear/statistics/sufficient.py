"""The sufficient statistics of least squares: the means of [x, targets], and their centred Gram matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from adaline._common.limits import LARGEST_VALUE, SMALLEST_SPREAD
from adaline.errors import InputError
from adaline.linear.statistics.products import FEW_VALUES, compiles_products, sums_about
from adaline.linear.statistics.rows import Block, Rows, cache_rows, is_sparse, spans

# Sums about a point this many variances from the mean lose three digits, and are taken again.
_OFF_CENTRE = 1e3
# Within this many standard deviations of zero, a column needs no shift.
NEAR_ZERO = 4.0
_MOST_ORIGINS = 3  # the second is the mean but for rounding, and the third mends that
_SAMPLED_ROWS = 16
_MOST_UNEVEN_FACTORS = 100  # past this ratio, rounding could hide a row of the lighter part
_LEAST_GROUP_ROWS = 64  # for each class in a thread's task, or merging would take longer than summing


@dataclass(frozen=True)
class SufficientStatistics:
    """The mean is kept as origin + offset, so that data far from zero loses no digits in a merge."""

    count: int  # rows whose weight is above zero
    weight: float
    origin: np.ndarray
    offset: np.ndarray
    scatter: np.ndarray  # Σ weight·(row − mean)(row − mean)ᵀ, or only its diagonal
    r_factor: np.ndarray | None = None  # RᵀR = scatter, with twice its digits in weak directions
    merges: int = 0
    indicators: np.ndarray | None = None  # the features that hold only 0 and 1; None if that is not known

    @staticmethod
    def empty(width: int, diagonal: bool = False) -> SufficientStatistics:
        scatter = np.zeros(width if diagonal else (width, width))
        return SufficientStatistics(0, 0.0, np.zeros(width), np.zeros(width), scatter)

    @property
    def has_gram(self) -> bool:
        return self.scatter.ndim == 2

    @cached_property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset

    @cached_property
    def variance(self) -> np.ndarray:
        return np.maximum(self.scatter.diagonal() if self.has_gram else self.scatter, 0) / (self.weight or 1)

    def mse(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """For each target, given features × targets weights in the user's units."""
        d = len(weights)
        changes = self.scatter[:d, :d] @ weights - 2 * self.scatter[:d, d:]
        centred, mean = self.scatter.diagonal()[d:] + np.vecdot(weights.T, changes.T), self.mean
        return np.maximum(centred, 0) / self.weight + (mean[d:] - bias - mean[:d].dot(weights)) ** 2


def chan_merge(
    parts: Sequence[SufficientStatistics], factors: np.ndarray | None = None, targets: np.ndarray | None = None
) -> SufficientStatistics:
    """The statistics of all the parts' rows: the scatter within the parts plus that between their means.

    This is the updating formula of Chan, Golub and LeVeque, "Updating formulae and a pairwise algorithm for computing
    sample variances" (1979), for matrices. Each part may be weighted by a factor, and given one row of `targets` for
    all its rows.
    """
    factors = np.ones(len(parts)) if factors is None else factors
    targets = np.empty((len(parts), 0)) if targets is None else targets
    width, full = len(parts[0].origin), parts[0].has_gram
    weights = np.array([part.weight for part in parts]) * factors
    used = weights.nonzero()[0]
    if not len(used):
        return SufficientStatistics.empty(width + targets.shape[1], not full)
    if len(used) < len(parts):
        parts, weights, factors, targets = (
            [parts[i] for i in used.tolist()],
            weights[used],
            factors[used],
            targets[used],
        )
    if len(parts) == 1 and factors[0] == 1 and not targets.size:
        return parts[0]

    heaviest, weight = int(weights.argmax()), weights.sum()
    origin = parts[heaviest].origin
    offsets = np.concatenate([[part.origin - origin + part.offset for part in parts], targets - targets[heaviest]], 1)
    offset = weights @ offsets / weight
    between = (offsets - offset) * np.sqrt(weights)[:, None]
    scatter = between.T @ between if full else (between**2).sum(axis=0)
    within = scatter[:width, :width] if full else scatter[:width]
    for part, factor in zip(parts, factors.tolist(), strict=True):
        within += part.scatter if factor == 1 else part.scatter * factor

    r_factors = [
        part.r_factor * factor**0.5 for part, factor in zip(parts, factors, strict=True) if part.r_factor is not None
    ]
    r_factor: Any = None
    if len(r_factors) == len(parts):
        stacked = np.pad(np.vstack(r_factors), [(0, 0), (0, targets.shape[1])])
        r_factor = np.linalg.qr(np.vstack([stacked, between]), mode="r")
    count, merges = sum(part.count for part in parts), 1 + sum(part.merges for part in parts)
    known = [part.indicators for part in parts if part.indicators is not None]
    alike = len(known) == len(parts) and factors.max() <= _MOST_UNEVEN_FACTORS * factors.min()
    indicators = np.logical_and.reduce(known) if alike else None
    return SufficientStatistics(
        count, weight, np.concatenate([origin, targets[heaviest]]), offset, scatter, r_factor, merges, indicators
    )


def merge_groups(left: list[SufficientStatistics], right: list[SufficientStatistics]) -> list[SufficientStatistics]:
    return [chan_merge(pair) for pair in zip(left, right, strict=True)]


def compute_statistics(rows: Rows, diagonal: bool = False) -> list[SufficientStatistics]:
    """One pass. Gives the statistics of x for each class, or those of [x, targets] for all rows."""
    classes = 0 if rows.class_counts is None else len(rows.class_counts)
    least_rows = max(1, classes) * (_LEAST_GROUP_ROWS + (0 if diagonal else 4 * rows.features))
    compiled = not diagonal and compiles_products(rows)
    rows = rows if diagonal else rows.sparse_if_faster()
    return rows.reduce(lambda block: block_statistics(block, classes, diagonal, compiled), merge_groups, least_rows)


def block_statistics(
    block: Block, classes: int = 0, diagonal: bool = False, compiled: bool = False
) -> list[SufficientStatistics]:
    return grouped_statistics(block, block.y if classes else None, classes, diagonal, compiled)


def group_members(block: Block, groups: np.ndarray | None, count: int) -> list[np.ndarray | None]:
    """The rows of each group whose weight is above zero; None stands for all rows."""
    if block.weight is not None and not block.weight.all():
        count = max(count, 1)
        groups = np.where(block.weight > 0, 0 if groups is None else groups, count)
    if groups is None:
        return [None]
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    ends = np.bincount(groups, minlength=count).cumsum().tolist()[:count]
    return [order[start:end] for start, end in pairwise([0, *ends])]


def grouped_statistics(
    block: Block, groups: np.ndarray | None, count: int, diagonal: bool = False, compiled: bool = False
) -> list[SufficientStatistics]:
    if block.weight is not None and not block.weight.all():
        block.check()  # rows of weight zero never reach the sums
    with np.errstate(all="ignore"):
        return [_statistics_of(block, index, diagonal, compiled) for index in group_members(block, groups, count)]


def _statistics_of(block: Block, index: np.ndarray | None, diagonal: bool, compiled: bool) -> SufficientStatistics:
    """The shifted-data algorithm: sums about a guess at the mean, taken again if the guess proves far off."""
    count = len(block.y) if index is None else len(index)
    if not count:
        return SufficientStatistics.empty(block.x.shape[1] + (block.y.shape[1] if block.y.ndim == 2 else 0), diagonal)

    in_a_table = block.numbers is not None  # then even a short block may be one of many
    origin = _first_origin(block, index, count, compiled)
    for _ in range(_MOST_ORIGINS):
        weight, sums, products = sums_about(origin, block, index, diagonal, compiled)
        worth_marking = not diagonal and block.weight is None and (in_a_table or block.x.size >= FEW_VALUES)
        indicators = _indicators(origin, sums, products)[: block.x.shape[1]] if worth_marking else None
        scaled = sums / weight**0.5
        if diagonal:
            products -= scaled * scaled
        else:
            for span in spans(len(products), cache_rows(products)):
                products[span] -= scaled[span, None] * scaled
        statistics = SufficientStatistics(count, weight, origin, sums / weight, products, indicators=indicators)
        variance = statistics.variance
        usable = np.abs(origin) + np.abs(statistics.offset) + np.sqrt(variance) <= LARGEST_VALUE
        if np.count_nonzero(usable) < len(usable):  # `all` and `any` take three times as long on a few values
            block.check()
            raise InputError("The row weights are too large. Divide them by a common factor.")
        off_centre = statistics.offset**2 > _OFF_CENTRE * variance
        if not (np.count_nonzero(off_centre) and (statistics.mean != origin)[off_centre].any()):
            break
        origin = np.where(off_centre, statistics.mean, origin)
    if np.count_nonzero(too_fine := variance < SMALLEST_SPREAD**2):
        too_fine &= (statistics.offset != 0) & (np.abs(origin) < SMALLEST_SPREAD)
        if too_fine.any():
            raise InputError(
                f"Column {too_fine.argmax()} (counted from 0) varies by less than {SMALLEST_SPREAD:g}. Rescale it."
            )
    return statistics


def _indicators(origin: np.ndarray, sums: np.ndarray, products: np.ndarray) -> np.ndarray:
    """The columns of 0 and 1, told by their sums: these are not rounded, so Σx and Σx² are the same whole number."""
    whole = (sums == np.rint(sums)) & (products.diagonal() == sums * (1 - 2 * origin))
    return whole & ((origin == 0) | (origin == 1))


def _first_origin(block: Block, index: np.ndarray | None, count: int, compiled: bool) -> np.ndarray:
    """Zero, which spares a copy, for many rows near it. Otherwise the median of a few, which is exact for constants."""
    size = min(count, _SAMPLED_ROWS)
    sample = np.arange(0, size * count, count) // size
    sample = sample if index is None else index[sample]
    y = block.y[sample] if block.y.ndim == 2 else np.empty((size, 0))
    if not is_sparse(block.x):
        x = block.x[sample]
        if compiled or block.x.size < FEW_VALUES or (np.abs(x[0]) > NEAR_ZERO / 2 * np.ptp(x, axis=0)).any():
            return _middle(np.concatenate([x, y], axis=1, dtype=np.float64))
    return np.concatenate([np.zeros(block.x.shape[1]), _middle(y)])


def _middle(values: np.ndarray) -> np.ndarray:
    """The upper median of each column. `values` is overwritten."""
    values.sort(axis=0)
    return values[len(values) // 2].copy()
