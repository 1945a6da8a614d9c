"""A column of dates or times: a trend in days, and the weekday, month and hour where they vary."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from adaline._common import json_fields
from adaline._common.options import option
from adaline._common.text import listing
from adaline.errors import InputError
from adaline.tables.features.categorical import set_one_hot
from adaline.tables.features.column import MISSING, Column, ColumnValues, Encode
from adaline.tables.features.date_parsing import (
    DAY,
    FIRST_YEAR,
    MONTHS,
    ORDERS,
    first_year_of,
    needs_order,
    parse_dates,
    seconds_in_order,
    split_days,
)
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.read import Parser
from adaline.tables.readers.sample import ColumnSample
from adaline.tables.readers.values import date_gaps, filled_cells

_CYCLES: dict[str, Sequence[str]] = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": MONTHS,
    "hour": [str(hour) for hour in range(24)],
}
# This spares most text the full parse, which takes milliseconds to set up.
_MAY_BE_DATE = re.compile(rf"(?i)\d:\d\d|\d[-/.] ?\d+[-/.]|\d{{4}}[-/年T]|(?:{'|'.join(MONTHS)})[a-z]*\W*\d\d?\D*\d")
_PROBED_CELLS = 200
_SHARE_OF_DATES = 0.95  # as for numbers; the rest are then errors that name their place


def _calendar(seconds: np.ndarray) -> dict[str, np.ndarray]:
    days, members, time = split_days(seconds)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    return {
        "weekday": ((days + 3) % 7)[members],  # 1970 began on a Thursday
        "month": (months.astype(np.int64) % 12)[members],
        "hour": np.minimum(time.astype(np.int64) // 3600, 23),  # a hair before midnight may round up to it
        "day": (days - months.astype("datetime64[D]").astype(np.int64) + 1)[members],
    }


@dataclass(frozen=True)
class _Reading:
    """Statistics of one column, if its dates are in one order."""

    first: float
    last: float
    days: float  # Σ weight·days
    cycles: dict[str, np.ndarray]  # the weight at each weekday, month and hour
    mid_month: bool  # else the table is monthly or yearly, and its weekdays mean nothing

    @staticmethod
    def of(seconds: np.ndarray, weight: np.ndarray) -> _Reading:
        calendar = _calendar(seconds)
        return _Reading(
            seconds.min(initial=np.inf),
            seconds.max(initial=-np.inf),
            float(weight.dot(seconds)) / DAY,
            {cycle: np.bincount(calendar[cycle], weight, len(names)) for cycle, names in _CYCLES.items()},
            bool(((calendar["day"] > 1) & (calendar["day"] < 28)).any()),
        )

    def __add__(self, other: Self) -> _Reading:
        return _Reading(
            min(self.first, other.first),
            max(self.last, other.last),
            self.days + other.days,
            {cycle: weights + other.cycles[cycle] for cycle, weights in self.cycles.items()},
            self.mid_month or other.mid_month,
        )


@dataclass(frozen=True)
class DateStatistics:
    """An entry for each column."""

    readings: list[dict[str, _Reading]]  # for each order that all its dates allow
    needs_order: np.ndarray
    gaps: np.ndarray

    def __add__(self, other: Self) -> DateStatistics:
        readings = [
            {order: reading + theirs[order] for order, reading in mine.items() if order in theirs}
            for mine, theirs in zip(self.readings, other.readings, strict=True)
        ]
        return DateStatistics(readings, self.needs_order | other.needs_order, self.gaps + other.gaps)


@dataclass(frozen=True)
class DateColumn(Column):
    """Its features are the days since 1970, the one-hot cycles, and then the flag for a missing value."""

    kind = "date"

    order: str | None = None  # of day, month and year; None while no date has needed one
    cycles: dict[str, list[int]] = field(default_factory=dict)  # the weekdays, months and hours seen, from 0
    flagged: bool = False
    unseen: list[float] = field(default_factory=list)  # each cycle's shares, which stand in for a value not seen
    first_year: int = FIRST_YEAR  # of the hundred that two digits stand for

    @classmethod
    def recognise(cls, sample: ColumnSample, position: int, options: ColumnOptions) -> Self | None:
        if sample.numeric[position] or position in sample.table.categorical:
            return None
        written = sample.columns[position]
        if not written.dtype.is_temporal() and not any(
            map(_MAY_BE_DATE.search, map(str, written.unique(maintain_order=True).head(30)))
        ):
            return None
        cells = filled_cells(written, sample.missing).drop_nulls()
        cells = cells.filter(~date_gaps(cells)) if cells.dtype == pl.String else cells
        if cells.is_empty():
            return None
        probe = parse_dates(cells.gather_every(max(1, len(cells) // _PROBED_CELLS)))
        if np.isnan(probe).mean() > 1 - _SHARE_OF_DATES:
            return None
        if np.nanmax(np.abs(probe)) < DAY and np.isnan(parse_dates(cells)).any():
            return None  # durations, such as 25:30, are not times of day
        return cls(sample.table.names[position], position, order=options.date_order, first_year=first_year_of(cells))

    @property
    def parser(self) -> Parser:
        if self.order is None and self.unseen:  # it has learnt, and nothing tells how to read 03/04/2021
            return partial(_parse_plain_dates, first_year=self.first_year)
        return partial(parse_dates, order=self.order, first_year=self.first_year)

    @classmethod
    def measure(cls, values: ColumnValues) -> DateStatistics:
        readings, missing = [], np.isnan(values.data)
        for parsed, gaps in zip(values.data.T, missing.T, strict=True):
            parsed = parsed[~gaps]
            weight = np.ones(len(parsed)) if values.weight is None else values.weight[~gaps]
            if needs_order(parsed).any():
                seconds = {order: seconds_in_order(parsed, order) for order in ORDERS}
                readings.append(
                    {order: _Reading.of(own, weight) for order, own in seconds.items() if np.isfinite(own).all()}
                )
            else:
                readings.append(dict.fromkeys(ORDERS, _Reading.of(parsed, weight)))
        return DateStatistics(readings, needs_order(values.data).sum(axis=0) > 0, missing.sum(axis=0))

    @classmethod
    def learn(cls, columns: Sequence[Self], statistics: DateStatistics, fill: bool, notes: list[str]) -> list[Self]:
        learnt = []
        for column, readings, unordered, gaps in zip(
            columns, statistics.readings, statistics.needs_order, statistics.gaps, strict=True
        ):
            order = column.order or (column._settle_order(readings) if unordered else None)
            learnt.append(own := replace(column, order=order)._learn(readings[order or "ymd"], bool(gaps), fill))
            how = f", {ORDERS[order]}" if order and unordered else ""
            flag = f" Missing dates ({gaps:,}) were filled with the mean, and flagged." if gaps else ""
            notes.append(f"'{own.name}' holds dates or times{how}. Features: {listing(['trend', *own.cycles])}.{flag}")
        return learnt

    def _settle_order(self, readings: dict[str, _Reading]) -> str:
        # With two-digit years, 21/03/25 may also begin with the year. A day taken for the year spreads over decades.
        spans = {order: reading.last - reading.first for order, reading in readings.items()}
        year_last = [order for order in readings if order != "ymd"]
        if "ymd" in readings and all(spans["ymd"] < spans[order] / 2 for order in year_last):
            return "ymd"
        if len(year_last) == 1:
            return year_last[0]
        if not readings:
            raise InputError(
                f"Column '{self.name}' has dates with the day first and others with the month first. "
                f"Give {option('date_order', 'dmy')} or {option('date_order', 'mdy')} "
                "to find the first line that differs."
            )
        raise InputError(
            f"No date in column '{self.name}' shows whether the day or the month comes first. Say which with "
            f"{option('date_order', 'dmy')} or {option('date_order', 'mdy')}, or leave it out with {option('drop')}."
        )

    def _learn(self, reading: _Reading, flagged: bool, fill: bool) -> Self:
        total = float(reading.cycles["hour"].sum()) or 1.0
        cycles = {
            cycle: np.flatnonzero(weights).tolist()
            for cycle, weights in reading.cycles.items()
            if np.count_nonzero(weights) > 1 and (cycle != "weekday" or reading.mid_month)
        }
        shares = [share for cycle, seen in cycles.items() for share in (reading.cycles[cycle][seen] / total).tolist()]
        unseen = [reading.days / total, *shares] + [0.0] * flagged
        missing = [unseen[0]] + [0.0] * len(shares) + [1.0] if flagged else unseen
        return replace(self, fill=missing if fill else None, cycles=cycles, flagged=flagged, unseen=unseen)

    @cached_property
    def features(self) -> list[str]:
        cycles = [
            f"{self.name}:{cycle}={_CYCLES[cycle][value]}" for cycle, seen in self.cycles.items() for value in seen
        ]
        return [self.name, *cycles] + [f"{self.name}={MISSING}"] * self.flagged

    @property
    def indicators(self) -> list[bool]:
        return [False] + [True] * (len(self.features) - 1)

    @property
    def parts(self) -> list[tuple[str, int]]:
        cycles = [(f"{self.name}:{cycle}", len(seen)) for cycle, seen in self.cycles.items()]
        return [(self.name, 1), *cycles] + [(self.features[-1], 1)] * self.flagged

    @property
    def imputes(self) -> bool:
        return self.flagged

    @classmethod
    def encoder(cls, columns: Sequence[Self], starts: Sequence[int]) -> Encode:
        return partial(_encode, list(zip(columns, starts, strict=True)))

    def to_json(self) -> dict[str, Any]:
        keys = ["order", "cycles", "flagged", "fill", "unseen"] + ["first_year"] * (self.first_year != FIRST_YEAR)
        return {key: getattr(self, key) for key in keys}

    @classmethod
    def from_json(cls, data: dict[str, Any], name: str, position: int) -> Self:
        cycles, flagged = json_fields.field(data, "cycles", dict), json_fields.field(data, "flagged", bool)
        for cycle in cycles:
            seen = json_fields.list_of(cycles, cycle, int)
            json_fields.require(set(seen) <= set(range(len(_CYCLES.get(cycle, ())))), f"'{cycle}' is out of range")
        count = 1 + sum(map(len, cycles.values())) + flagged
        fill, unseen = (
            json_fields.numbers(data, "fill", count, optional=True),
            json_fields.numbers(data, "unseen", count),
        )
        order, first_year = json_fields.choice(data, "order", None, *ORDERS), data.get("first_year", FIRST_YEAR)
        json_fields.require(first_year in range(1900, 2000), "'first_year' is out of range")
        return cls(name, position, fill, order, cycles, flagged, unseen, first_year)


def _parse_plain_dates(cells: pl.Series, first_year: int) -> np.ndarray:
    parsed = parse_dates(cells, first_year=first_year)
    return np.where(needs_order(parsed), np.nan, parsed)


def _encode(columns: list[tuple[DateColumn, int]], values: ColumnValues, out: np.ndarray) -> None:
    for (column, start), parsed in zip(columns, values.data.T, strict=True):
        own, missing = out[:, start : start + len(column.features)], np.isnan(parsed)
        seconds = seconds_in_order(np.where(missing, 0.0, parsed), column.order or "ymd")
        own[:, 0], calendar, place = seconds / DAY, _calendar(seconds), 1
        for cycle, seen in column.cycles.items():
            code_of, span = np.full(len(_CYCLES[cycle]), -1), slice(place, place := place + len(seen))
            code_of[seen] = np.arange(len(seen))
            if not set_one_hot(own[:, span], codes := code_of[calendar[cycle]]):
                own[codes < 0, span] = column.unseen[span]
        own[missing] = column.fill or 0.0
