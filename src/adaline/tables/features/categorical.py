"""A column of categories, one-hot coded."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from adaline._common import json_fields
from adaline._common.limits import MAX_LEVELS
from adaline._common.options import option
from adaline._common.text import counted, listing
from adaline.tables.features.column import MISSING, Column, ColumnValues, Encode, named, named_with_counts
from adaline.tables.labels import count_labels, merge_spellings
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.sample import ColumnSample
from adaline.tables.readers.values import Matcher

MOST_CATEGORIES = 100
OTHER = "(other)"
MOSTLY_UNIQUE, TOO_VARIED = "text that is mostly unique", f"text with more than {MAX_LEVELS:,} different values"
# Values repeat more as the rows add up, so the first block rules out only what hardly repeats at all.
_UNIQUE_IN_SAMPLE = 0.9
_CODE_NAME = re.compile(r"(?i)zip|post|plz|fips|code")
_LISTED_COLUMNS = 3  # up to this many text columns each get a note with their categories


@dataclass(frozen=True)
class LevelCounts:
    """An entry for each column. The weight of missing values stands under None."""

    weights: list[Counter[str | None] | None]  # None once there are too many to count
    filled: np.ndarray  # rows with a value
    gaps: np.ndarray

    def __add__(self, other: Self) -> LevelCounts:
        weights = [_merged(mine, theirs) for mine, theirs in zip(self.weights, other.weights, strict=True)]
        return LevelCounts(weights, self.filled + other.filled, self.gaps + other.gaps)


def _merged(left: Counter[Any] | None, right: Counter[Any] | None) -> Counter[Any] | None:
    if left is None or right is None:
        return None
    total = left.copy()
    total.update(right)
    return total if len(total) <= MAX_LEVELS else None


@dataclass(frozen=True)
class CategoricalColumn(Column):
    """Its features are the categories, then the pool of rare ones, then the flag for a missing value."""

    kind = "categorical"
    is_text = True

    categories: list[str] = field(default_factory=list)
    pooled: bool = False
    flagged: bool = False
    unseen: list[float] | None = None  # its features for a category not seen in training; None skips such a row

    @classmethod
    def recognise(cls, sample: ColumnSample, position: int, options: ColumnOptions) -> Self | None:
        name = sample.table.names[position]
        # Zeros also pad measurements, such as the time 0935. Codes repeat, or are named as codes.
        codes = sample.has_leading_zeros(position) and (
            2 * sample.distinct(position) <= sample.filled[position] or _CODE_NAME.search(name)
        )
        if sample.numeric[position] and not codes and position not in sample.table.categorical:
            return None
        return cls.declared(sample, position)

    @classmethod
    def declared(cls, sample: ColumnSample, position: int) -> Self:
        return cls(sample.table.names[position], position, categories=sample.literal_words(position))

    def reason_to_leave_out(self, sample: ColumnSample) -> str | None:
        distinct, filled = sample.distinct(self.position), sample.filled[self.position]
        declared = sample.numeric[self.position] or self.position in sample.table.categorical
        if not declared and 2 * sample.words[self.position] < filled and distinct > min(filled / 2, MOST_CATEGORIES):
            return f"numbers mixed with words; if those mark missing values, name them with {option('na')}"
        return MOSTLY_UNIQUE if distinct > max(_UNIQUE_IN_SAMPLE * filled, MOST_CATEGORIES) else None

    @property
    def words(self) -> Sequence[str]:
        return self.categories

    @classmethod
    def measure(cls, values: ColumnValues) -> LevelCounts:
        gaps = (values.data < 0).sum(axis=0)
        weights = [
            count_labels(codes + 1, [None, *levels], values.weight)
            for codes, levels in zip(values.data.T, values.levels, strict=True)
        ]
        return LevelCounts([own if len(own) <= MAX_LEVELS else None for own in weights], len(values.data) - gaps, gaps)

    @classmethod
    def unusable(cls, statistics: LevelCounts) -> dict[int, str]:
        return {
            place: TOO_VARIED if weights is None else MOSTLY_UNIQUE
            for place, (weights, filled) in enumerate(zip(statistics.weights, statistics.filled, strict=True))
            if weights is None or 2 * (len(weights) - (None in weights)) > filled
        }

    @classmethod
    def learn(cls, columns: Sequence[Self], statistics: LevelCounts, fill: bool, notes: list[str]) -> list[Self]:
        spellings: list[str] = []
        learnt = [
            column._learn(weights or Counter(), fill, spellings)
            for column, weights in zip(columns, statistics.weights, strict=True)
        ]
        if len(learnt) <= _LISTED_COLUMNS:
            notes += [f"'{column.name}' is one-hot coded: {listing(column.categories, 8)}." for column in learnt]
        else:
            notes.append(f"{counted(len(learnt), 'column')} of categories are one-hot coded: {named(learnt)}.")
        if pooled := [column for column in learnt if column.pooled]:
            notes.append(f"All but the {MOST_CATEGORIES} commonest categories are pooled in {named(pooled)}.")
        if gaps := {
            column.name: count for column, count in zip(learnt, statistics.gaps.tolist(), strict=True) if count
        }:
            notes.append(f"A missing value is a category of its own in {named_with_counts(gaps)}.")
        notes += spellings
        return learnt

    def _learn(self, weights: Counter[Any], fill: bool, notes: list[str]) -> Self:
        present = Counter({level: weight for level, weight in weights.items() if level is not None})
        present = merge_spellings(self.name, present, notes)
        commonest = sorted(present, key=lambda level: (-present[level], level))
        categories, rare = sorted(commonest[:MOST_CATEGORIES]), commonest[MOST_CATEGORIES:]
        flagged = None in weights or not categories  # with every row of weight 0, it still needs a feature
        totals = [present[level] for level in categories]
        totals += [sum(present[level] for level in rare)] * bool(rare) + [weights[None]] * flagged
        shares = (np.array(totals) / (sum(totals) or 1)).tolist()  # these give the column's average effect
        # Shares in the training rows would be nearly collinear with the categories, so a gap gets a feature of its own.
        missing = [0.0] * (len(shares) - 1) + [1.0] if flagged else shares
        learnt = replace(self, categories=categories, pooled=bool(rare), flagged=flagged)
        return replace(learnt, fill=missing, unseen=shares) if fill else learnt

    @cached_property
    def features(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.categories + [OTHER] * self.pooled + [MISSING] * self.flagged]

    @property
    def indicators(self) -> list[bool]:
        return [True] * len(self.features)

    @classmethod
    def encoder(cls, columns: Sequence[Self], starts: Sequence[int]) -> Encode:
        return partial(_encode, list(zip(columns, starts, map(_Codes, columns), strict=True)))

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("categories", "pooled", "flagged", "fill", "unseen")}

    @classmethod
    def from_json(cls, data: dict[str, Any], name: str, position: int) -> Self:
        categories = json_fields.list_of(data, "categories", str)
        pooled, flagged = (json_fields.field(data, key, bool) for key in ("pooled", "flagged"))
        count = len(categories) + pooled + flagged
        json_fields.require(count and len(categories) == len(set(categories)), "'categories' is empty or repeats")
        fill, unseen = (json_fields.numbers(data, key, count, optional=True) for key in ("fill", "unseen"))
        return cls(name, position, fill, categories, pooled, flagged, unseen)


class _Codes(dict[str, int]):
    """Each level's feature, or −1. Levels come again in every chunk, so the answers are kept."""

    def __init__(self, column: CategoricalColumn | None = None) -> None:
        self._matcher = Matcher(column.categories if column else [])
        self._otherwise = len(column.categories) if column and column.pooled else -1

    def __missing__(self, level: str) -> int:
        code = self._matcher(level)
        code = self._otherwise if code < 0 else code
        if len(self) < MAX_LEVELS:
            self[level] = code
        return code


def _encode(columns: list[tuple[CategoricalColumn, int, _Codes]], values: ColumnValues, out: np.ndarray) -> np.ndarray:
    unknown = np.zeros(len(out), bool)
    for (column, start, code_of), written, levels in zip(columns, values.data.T, values.levels, strict=True):
        own = out[:, start : start + len(column.features)]
        codes = np.array([*map(code_of.__getitem__, levels), -1], np.intp)[written]
        if set_one_hot(own, codes):
            continue
        unseen = (codes < 0) & (written >= 0)
        own[written < 0] = column.fill or 0.0
        own[unseen] = column.unseen or 0.0
        if column.unseen is None:
            unknown |= unseen
    return unknown


def set_one_hot(out: np.ndarray, codes: np.ndarray) -> bool:
    """Set a 1 for each row whose code is from 0 up. Returns whether that was every row."""
    known = np.flatnonzero(codes >= 0)
    out[known, codes[known]] = 1.0
    return len(known) == len(codes)
