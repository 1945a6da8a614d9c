"""The summary: means and centred cross-products of [x, target], made in one pass and mergeable."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from adaline.core.limits import LARGEST_VALUE, SMALLEST_SPREAD
from adaline.core.rows import Block, Matrix, Rows, cache_rows, is_sparse, spans, take_rows
from adaline.errors import InputError

# Sums about a point this many variances from the mean lose three digits, and are taken again.
_OFF_CENTRE = 1e3
# Within this many standard deviations of zero, a column needs no shift.
NEAR_ZERO = 4.0


@dataclass(frozen=True)
class Summary:
    """The mean is kept as origin + offset, so that data far from zero loses no digits in a merge."""

    count: int  # rows whose weight is above zero
    weight: float
    origin: np.ndarray
    offset: np.ndarray
    scatter: np.ndarray  # Σ weight·(row − mean)(row − mean)ᵀ, or only its diagonal
    root: np.ndarray | None = None  # rootᵀ·root = scatter, with twice its digits in weak directions
    merges: int = 0

    @staticmethod
    def empty(width: int, diagonal: bool = False) -> Summary:
        scatter = np.zeros(width if diagonal else (width, width))
        return Summary(0, 0.0, np.zeros(width), np.zeros(width), scatter)

    @property
    def full(self) -> bool:
        return self.scatter.ndim == 2

    @property
    def mean(self) -> np.ndarray:
        return self.origin + self.offset

    @property
    def variance(self) -> np.ndarray:
        return np.maximum(self.scatter.diagonal() if self.full else self.scatter, 0) / (self.weight or 1)

    def mse(self, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """For each target, given features × targets weights in the user's units."""
        d = len(weights)
        spread = self.scatter.diagonal()[d:] + (
            weights * (self.scatter[:d, :d] @ weights - 2 * self.scatter[:d, d:])
        ).sum(axis=0)
        mean = self.mean
        return np.maximum(spread, 0) / self.weight + (mean[d:] - bias - mean[:d] @ weights) ** 2


def combine(parts: Sequence[Summary], factors: np.ndarray | None = None, targets: np.ndarray | None = None) -> Summary:
    """Merge summaries. Each may be weighted by a factor, and given a row of `targets` for all its rows."""
    factors = np.ones(len(parts)) if factors is None else factors
    targets = np.empty((len(parts), 0)) if targets is None else targets
    width, full = len(parts[0].origin), parts[0].full
    weights = np.array([part.weight for part in parts]) * factors
    used = np.flatnonzero(weights)
    if not len(used):
        return Summary.empty(width + targets.shape[1], not full)
    parts, weights, factors, targets = [parts[int(i)] for i in used], weights[used], factors[used], targets[used]
    if len(parts) == 1 and factors[0] == 1 and not targets.size:
        return parts[0]

    heaviest = int(weights.argmax())
    origin = parts[heaviest].origin
    offsets = np.hstack([[part.origin - origin + part.offset for part in parts], targets - targets[heaviest]])
    offset = weights @ offsets / weights.sum()
    between = (offsets - offset) * np.sqrt(weights)[:, None]
    scatter = between.T @ between if full else (between**2).sum(axis=0)
    within = scatter[:width, :width] if full else scatter[:width]
    for part, factor in zip(parts, factors, strict=True):
        within += part.scatter if factor == 1 else part.scatter * factor

    roots = [part.root * factor**0.5 for part, factor in zip(parts, factors, strict=True) if part.root is not None]
    root: Any = None
    if len(roots) == len(parts):
        stacked = np.pad(np.vstack(roots), [(0, 0), (0, targets.shape[1])])
        root = np.linalg.qr(np.vstack([stacked, between]), mode="r")
    count, merges = sum(part.count for part in parts), 1 + sum(part.merges for part in parts)
    return Summary(count, weights.sum(), np.append(origin, targets[heaviest]), offset, scatter, root, merges)


def merge_groups(left: list[Summary], right: list[Summary]) -> list[Summary]:
    return [combine(pair) for pair in zip(left, right, strict=True)]


def summarise(rows: Rows, diagonal: bool = False) -> list[Summary]:
    """One pass. Gives a summary of x for each class, or a single one of [x, targets]."""
    classes = 0 if rows.class_counts is None else len(rows.class_counts)
    least_rows = max(1, classes) * (64 if diagonal else 4 * rows.features + 64)
    return rows.reduce(lambda block: summarise_block(block, classes, diagonal), merge_groups, least_rows)


def summarise_block(block: Block, classes: int = 0, diagonal: bool = False) -> list[Summary]:
    return summarise_groups(block, block.y if classes else None, classes, diagonal)


def group_members(block: Block, groups: np.ndarray | None, count: int) -> list[np.ndarray | None]:
    """The rows of each group whose weight is above zero; None stands for all rows."""
    if block.weight is not None and not block.weight.all():
        count = max(count, 1)
        groups = np.where(block.weight > 0, 0 if groups is None else groups, count)
    if groups is None:
        return [None]
    order = np.argsort(groups.astype(np.min_scalar_type(count)), kind="stable")
    return list(np.split(order, np.bincount(groups, minlength=count).cumsum())[:count])


def summarise_groups(block: Block, groups: np.ndarray | None, count: int, diagonal: bool = False) -> list[Summary]:
    if block.weight is not None and not block.weight.all():
        block.check()  # rows of weight zero never reach the sums
    with np.errstate(all="ignore"):
        return [_summarise(block, index, diagonal) for index in group_members(block, groups, count)]


def _summarise(block: Block, index: np.ndarray | None, diagonal: bool) -> Summary:
    count = len(block.y) if index is None else len(index)
    targets = block.y.shape[1] if block.y.ndim == 2 else 0
    if not count:
        return Summary.empty(block.x.shape[1] + targets, diagonal)

    origin = _first_origin(block, np.arange(min(count, 16)) * count // min(count, 16), index)
    for _ in range(3):
        summary = _sums_about(origin, block, index, count, diagonal)
        variance = summary.variance
        if not (np.abs(origin) + np.abs(summary.offset) + np.sqrt(variance) <= LARGEST_VALUE).all():
            block.check()
            raise InputError("The row weights are too large. Divide them by a common factor.")
        centre = np.where(summary.offset**2 > _OFF_CENTRE * variance, summary.mean, origin)
        if (centre == origin).all():
            break
        origin = centre
    too_fine = (variance < SMALLEST_SPREAD**2) & (summary.offset != 0) & (np.abs(origin) < SMALLEST_SPREAD)
    if too_fine.any():
        raise InputError(
            f"Column {too_fine.argmax()} (counted from 0) varies by less than {SMALLEST_SPREAD:g}. Rescale it."
        )
    return summary


def _first_origin(block: Block, sample: np.ndarray, index: np.ndarray | None) -> np.ndarray:
    """Zero where that spares a copy. Else a middling value of each column, which makes constants vanish."""
    sample = sample if index is None else index[sample]
    y = np.sort(block.y[sample], axis=0)[len(sample) // 2] if block.y.ndim == 2 else []
    if not is_sparse(block.x):
        x = np.sort(block.x[sample], axis=0).astype(np.float64)
        middle = x[len(x) // 2]
        if len(block.y) < 1000 or (np.abs(middle) > NEAR_ZERO / 2 * (x[-1] - x[0])).any():
            return np.append(middle, y)
    return np.append(np.zeros(block.x.shape[1]), y)


def shifted(x: Matrix, origin: np.ndarray, buffer: np.ndarray | None = None) -> Matrix:
    """x − origin in float64. A sparse matrix is only ever shifted in columns that are full anyway."""
    if not is_sparse(x):
        if origin.any():
            return np.subtract(x, origin, out=buffer)
        if x.dtype == np.float64 and x.itemsize in x.strides and min(x.strides) > 0:
            return x
        return np.positive(x, out=buffer, dtype=np.float64)
    x = x.astype(np.float64, copy=False)
    if not origin.any():
        return x
    return x - type(x)(np.ones((x.shape[0], 1))) @ type(x)(origin[None, :])


def _sums_about(origin: np.ndarray, block: Block, index: np.ndarray | None, count: int, diagonal: bool) -> Summary:
    d, width = block.x.shape[1], len(origin)
    sparse = is_sparse(block.x)
    size = min(count, cache_rows(block.x, least=1 if diagonal else min(4 * d, 4096)))
    by_columns = not sparse and block.x.strides[0] < block.x.strides[1]
    buffer = None if sparse else np.empty((size, d), order="F" if by_columns else "C")
    side = np.ones((1 + width - d, size))  # a row of ones, then the targets
    x_by_x = np.zeros(d if diagonal else (d, d))
    side_by_x = np.zeros((1 if diagonal else len(side), d))
    side_by_side = np.zeros((len(side), len(side)))

    for span in spans(count, size):
        rows = span if index is None else index[span]
        length = span.stop - span.start
        scratch, beside = None if buffer is None else buffer[:length], side[:, :length]
        x = shifted(take_rows(block.x, rows), origin[:d], scratch)
        if width > d:
            np.subtract(block.y[rows].T, origin[d:, None], out=beside[1:])
        if block.weight is not None:
            scale = np.sqrt(block.weight[rows])
            beside = beside * scale
            x = x.multiply(scale[:, None]).tocsr() if sparse else np.multiply(x, scale[:, None], out=scratch)
        if sparse:
            x_by_x += np.bincount(x.indices, x.data**2, d) if diagonal else (x.T @ x).toarray()
        else:
            x_by_x += np.einsum("ij,ij->j", x, x) if diagonal else x.T @ x
        if len(side_by_x) > 2:
            side_by_x += beside @ x
        else:  # BLAS repacks x for a matrix product, which costs more than two sweeps
            for total, row in zip(side_by_x, beside, strict=False):
                total += row @ x
        side_by_side += beside @ beside.T if len(side) > 2 else np.vecdot(beside[:, None], beside)

    weight = side_by_side[0, 0]
    sums = np.append(side_by_x[0], side_by_side[0, 1:])
    offset = sums / weight
    if diagonal:
        scatter = np.append(x_by_x, side_by_side.diagonal()[1:]) - sums * offset
    else:
        scatter = np.empty((width, width))
        scatter[:d, :d], scatter[d:, d:] = x_by_x, side_by_side[1:, 1:]
        scatter[d:, :d], scatter[:d, d:] = side_by_x[1:], side_by_x[1:].T
        scatter -= np.multiply.outer(sums / weight**0.5, sums / weight**0.5)
    return Summary(count, weight, origin, offset, scatter)
