"""A column of numbers: one feature, and a second that flags the gaps if training had some."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from adaline._common import json_fields
from adaline.linear.problem import reciprocal
from adaline.linear.statistics.rows import is_sparse
from adaline.tables.features.column import MISSING, Column, ColumnValues, Encode, named_with_counts
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.sample import ColumnSample

_PROBED_ROWS = 16  # these rule most columns out as 0/1 features, which spares reading the rest


@dataclass(frozen=True)
class NumericStatistics:
    """An entry for each column."""

    sums: np.ndarray
    weights: np.ndarray  # of the rows that have a value
    gaps: np.ndarray
    binary: np.ndarray

    def __add__(self, other: Self) -> NumericStatistics:
        return NumericStatistics(
            self.sums + other.sums, self.weights + other.weights, self.gaps + other.gaps, self.binary & other.binary
        )


@dataclass(frozen=True)
class NumericColumn(Column):
    kind = "numeric"

    flagged: bool = False
    binary: bool = field(default=False, compare=False)  # only training asks

    @classmethod
    def recognise(cls, sample: ColumnSample, position: int, options: ColumnOptions) -> Self | None:
        return cls(sample.table.names[position], position) if sample.numeric[position] else None

    @classmethod
    def measure(cls, values: ColumnValues) -> NumericStatistics:
        x, (rows, width) = values.data, values.data.shape
        weight = np.ones(rows) if values.weight is None else values.weight
        sums, weights, gaps = x.T.dot(weight), np.full(width, weight.sum()), np.zeros(width, np.intp)
        if is_sparse(x):
            return NumericStatistics(sums, weights, gaps, np.bincount(x.indices, _fractional(x.data), width) == 0)
        if len(gappy := np.flatnonzero(np.isnan(sums))):
            missing = np.isnan(own := x[:, gappy])
            own[missing] = 0.0
            sums[gappy], weights[gappy], gaps[gappy] = weight.dot(own), weight.dot(~missing), missing.sum(axis=0)
        binary = np.count_nonzero(_fractional(x[:_PROBED_ROWS]), axis=0) == 0
        binary[binary] = ~_fractional(x[:, binary]).any(axis=0)
        return NumericStatistics(sums, weights, gaps, binary)

    @classmethod
    def learn(cls, columns: Sequence[Self], statistics: NumericStatistics, fill: bool, notes: list[str]) -> list[Self]:
        means, gaps = (statistics.sums * reciprocal(statistics.weights)).tolist(), statistics.gaps.tolist()
        if counts := {column.name: count for column, count in zip(columns, gaps, strict=True) if count}:
            notes.append(f"Missing numbers were filled with the mean, and flagged: {named_with_counts(counts)}.")
        return [
            replace(column, fill=([mean, 1.0] if count else [mean]) if fill else None, flagged=count > 0, binary=binary)
            for column, mean, count, binary in zip(columns, means, gaps, statistics.binary.tolist(), strict=True)
        ]

    @property
    def features(self) -> list[str]:
        return [self.name, f"{self.name}={MISSING}"] if self.flagged else [self.name]

    @property
    def indicators(self) -> list[bool]:
        return [self.binary, True] if self.flagged else [self.binary]

    @property
    def imputes(self) -> bool:
        return self.flagged

    @classmethod
    def encoder(cls, columns: Sequence[Self], starts: Sequence[int]) -> Encode:
        return partial(_encode, list(columns), np.array(starts))

    def to_json(self) -> dict[str, Any]:
        return {"flagged": self.flagged, "fill": self.fill}

    @classmethod
    def from_json(cls, data: dict[str, Any], name: str, position: int) -> Self:
        flagged = json_fields.field(data, "flagged", bool)
        return cls(name, position, json_fields.numbers(data, "fill", 1 + flagged, optional=True), flagged)


def _fractional(x: np.ndarray) -> np.ndarray:
    """Where a value is neither 0, 1 nor missing."""
    return (np.abs(x) > 0) & (x != 1)


def _encode(columns: list[NumericColumn], starts: np.ndarray, values: ColumnValues, out: np.ndarray) -> None:
    out[:, starts] = values.data
    if values.complete:
        return
    missing = np.isnan(values.data)
    for place in np.flatnonzero(missing.any(axis=0)).tolist():
        if fill := columns[place].fill:
            out[missing[:, place], starts[place] : starts[place] + len(fill)] = fill
