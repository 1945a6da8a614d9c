"""How a table's columns become a model's features and target. A saved model carries this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from adaline.linear.inspection import Expanding
from adaline.linear.problem import INDICATOR_SCALE
from adaline.tables.features.column import Column
from adaline.tables.features.expansion.bases import Group
from adaline.tables.features.expansion.terms import Expansion
from adaline.tables.features.numeric import NumericColumn
from adaline.tables.readers.options import MISSING_TOKENS
from adaline.tables.readers.read import Request
from adaline.tables.target import Target

_TOKENS = frozenset(MISSING_TOKENS)


class WeightColumn(NamedTuple):
    name: str
    position: int


@dataclass(frozen=True)
class Schema:
    columns: list[Column]
    target: Target
    width: int
    has_header: bool
    weight: WeightColumn | None = None
    missing_tokens: tuple[str, ...] = ()
    decimal: str | None = None
    expansion: Expansion | None = None  # it has no terms where one was asked for and nothing gained

    @staticmethod
    def of_numbers(count: int, names: Sequence[str] | None, classes: list[Any] | None) -> Schema:
        """For a model that was fitted on an array, and so has no name for its target."""
        columns: list[Column] = [NumericColumn(names[i] if names else f"column{i + 1}", i) for i in range(count)]
        return Schema(columns, Target.of("", count, classes), count + 1, names is not None)

    @property
    def classes(self) -> list[Any] | None:
        """In the order of their codes; None for regression."""
        return self.target.classes

    @cached_property
    def plain_features(self) -> list[str]:
        return [feature for column in self.columns for feature in column.features]

    @cached_property
    def features(self) -> list[str]:
        """The plain ones, and then any that the expansion adds."""
        return self.plain_features + (self.expansion.feature_names(self.plain_features) if self.expansion else [])

    @property
    def is_expanded(self) -> bool:
        return bool(self.expansion and (self.expansion.terms or self.expansion.limits))

    @property
    def expanding(self) -> Expanding | None:
        return (
            Expanding(len(self.plain_features), self.expansion.encode) if self.expansion and self.is_expanded else None
        )

    @cached_property
    def groups(self) -> list[Group]:
        groups = []
        for column, span in zip(self.columns, self.spans, strict=True):
            start, indicators = span.start, column.indicators
            for name, length in column.parts:
                groups.append(
                    Group(name, slice(start, start + length), not indicators[start - span.start], column.name)
                )
                start += length
        return groups

    @cached_property
    def spans(self) -> list[slice]:
        """Where each column's features lie among all."""
        ends = list(accumulate((len(column.features) for column in self.columns), initial=0))
        return list(map(slice, ends, ends[1:]))

    @property
    def penalty_scales(self) -> np.ndarray:
        if self.expansion and self.is_expanded:
            return self.expansion.penalty_scales
        return np.where([flag for column in self.columns for flag in column.indicators], INDICATOR_SCALE, np.nan)

    def by_kind(self) -> dict[type[Column], list[int]]:
        """The places in `columns` of those of each kind."""
        places: dict[type[Column], list[int]] = {}
        for place, column in enumerate(self.columns):
            places.setdefault(type(column), []).append(place)
        return places

    def request(self, with_target: bool) -> Request:
        """The row weights are read along with the target."""
        names = {column.position: column.name for column in self.columns}
        numeric = [column.position for column in self.columns if not column.is_text]
        text = [column.position for column in self.columns if column.is_text]
        words = {column.position: _TOKENS.intersection(column.words) for column in self.columns if column.is_text}
        if with_target:
            names[self.target.position] = self.target.name
            (text if self.target.is_text else numeric).append(self.target.position)
            words[self.target.position] = _TOKENS.intersection(self.target.words)
            if self.weight and self.weight.position not in names:
                names[self.weight.position] = self.weight.name
                numeric.append(self.weight.position)
        return Request(
            names,
            numeric,
            text,
            self.width,
            self.has_header,
            absent_target=None if with_target else self.target.position,
            parsers={column.position: parser for column in self.columns if (parser := column.parser)},
            decimal=self.decimal,
            words=words,
        )
