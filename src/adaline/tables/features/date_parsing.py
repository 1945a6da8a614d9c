"""Dates and times as people write them, turned into numbers.

A date becomes its seconds since 1970 on the wall clock; a time zone is ignored, since weekday and hour are local.
One such as 03/04/21 cannot yet: only the whole column tells its order. Its three fields are packed into a number far
above any real time, and `seconds_in_order` reads them later.
"""

from __future__ import annotations

import re
from functools import partial

import numpy as np
import polars as pl

DAY = 86_400
ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_DAYS_A_ROW = 30  # up to this span, marking the days in a table is faster than sorting them
_PACKED = 1e13  # seconds; the year 9999 ends at 2.5e11
# Two digits stand for the hundred years from this one. POSIX's 1969 would put many dates of birth in the future.
FIRST_YEAR = 1940
_SMALL_GAP = 5  # years; dates this close on both sides of the turn of that century are one run

_MONTH = rf"(?P<month>{'|'.join(MONTHS).lower()})(?:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DATES = (
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
    r"(?P<year>\d{4})[-/年](?P<month>\d\d?)月?(?P<day>)",
    rf"{_WEEKDAY}{_DAY}[- /]?{_MONTH},?[- /]?{_YEAR}",
    rf"{_WEEKDAY}{_MONTH}[- /]{_DAY},?[- /]{_YEAR}",
    rf"{_MONTH},?[- /](?P<year>\d{{4}})(?P<day>)",
)
# With points, 1.2.10 is a version, so a date needs its zeros or its century.
_UNORDERED = (r"(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)", r"(\d\d?)\. ?(\d\d?)\. ?(\d{4})", r"(\d\d)\.(\d\d)\.(\d\d)")
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d)?")
_COMPACT = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
_TIME = (
    r"(?i)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt|[a-z]{1,3}t)?(?:[-+]\d\d:?(?:\d\d)?)?)"
)


def parse_dates(cells: pl.Series, order: str | None = None, first_year: int = FIRST_YEAR) -> np.ndarray:
    """NaN where a cell is null or no date. With no `order`, those that need one come packed."""
    if cells.dtype == pl.Time:
        return cells.cast(pl.Int64).to_numpy() / 1e9
    if cells.dtype in (pl.Date, pl.Datetime):
        wall_clock = cells.dt.replace_time_zone(None) if cells.dtype == pl.Datetime else cells
        return wall_clock.dt.epoch("ms").to_numpy() / 1e3
    cells = cells.cast(pl.String)
    if (typed := _plain_iso(cells)) is not None:
        return parse_dates(typed)
    cells = cells.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6")
    # Dates and times of day each repeat, so each different one is parsed once.
    halves = cells.str.replace(r"(?:^|T|,? +)(\d\d?:\d\d)", "|$1").str.splitn("|", 2).struct.unnest()
    dates, times = halves.get_columns()
    parsed = np.zeros(len(cells))
    for half, parse in ((dates, partial(_parse_days, first_year=first_year)), (times.fill_null("0:00"), _parse_times)):
        written = half.drop_nulls().unique()
        places = half.cast(pl.Enum(written)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        parsed += np.append(parse(written), np.nan)[places]
    return parsed if order is None else seconds_in_order(parsed, order)


def _plain_iso(cells: pl.Series) -> pl.Series | None:
    """Polars reads the commonest form twenty times as fast, if every cell has it."""
    first = next(iter(cells.drop_nulls().head(1)), "")
    if not (match := _PLAIN_ISO.fullmatch(first)) or not (cells.str.len_bytes() == len(first)).all():
        return None
    form = "%Y-%m-%d" + (f"{match[1]}%H:%M:%S" if match[1] else "")
    typed = cells.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
    return typed if typed.null_count() == cells.null_count() else None


def _fields(cells: pl.Series, pattern: str) -> pl.DataFrame:
    ascii_pattern = pattern.replace(r"\d", "[0-9]")  # Unicode's digits take several times as long to compile
    return cells.str.extract_groups(f"^{ascii_pattern}$").struct.unnest()


def _whole(fields: pl.Series) -> np.ndarray:
    return fields.cast(pl.Float64, strict=False).to_numpy()


def _parse_days(cells: pl.Series, first_year: int) -> np.ndarray:
    cells = cells.str.to_lowercase()
    parsed = np.where((cells == "").to_numpy(), 0.0, np.nan)  # a time alone falls on the first day of 1970
    numbers = {month.lower(): str(number) for number, month in enumerate(MONTHS, 1)}
    for pattern in _DATES:
        fields = _fields(cells, pattern)
        year, month, day = fields["year"], fields["month"].replace(numbers), fields["day"].replace("", "1")
        parsed = np.fmax(parsed, _seconds_of(_full_year(_whole(year), first_year), _whole(month), _whole(day)))
        if not np.isnan(parsed).any():
            return parsed
    for pattern in _UNORDERED:
        first, second, third = map(_whole, _fields(cells, pattern).get_columns())
        if first_year != FIRST_YEAR:  # it was found with the year last
            third = _full_year(third, first_year)
        packed = _PACKED + ((third * 100 + first) * 100 + second) * DAY
        possible = ~np.isnan([seconds_in_order(packed, order) for order in ORDERS]).all(axis=0)
        parsed = np.where(possible, packed, parsed)
    return parsed


def _parse_times(cells: pl.Series) -> np.ndarray:
    fields = _fields(cells, _TIME)
    hour, minute, second = (
        _whole(field) for field in (fields["hour"], fields["minute"], fields["second"].fill_null("0"))
    )
    half = fields["half"].str.to_lowercase().fill_null("").to_numpy()
    hour = np.where((half != "") & (hour <= 12), hour % 12 + 12 * (half == "p"), hour)
    seconds = 3600 * hour + 60 * minute + second
    # 24:00 ends its day. It stays inside that day, since a packed date cannot be carried into the next.
    return np.where((seconds <= DAY) & (minute < 60) & (second < 61), np.minimum(seconds, DAY - 1), np.nan)


def _full_year(year: np.ndarray, first_year: int) -> np.ndarray:
    return np.where(year < 100, first_year + (year - first_year) % 100, year)


def first_year_of(cells: pl.Series) -> int:
    """Where the century of two-digit years begins, so that it cuts no run of dates, such as births since 1925."""
    if cells.dtype != pl.String or cells.str.contains(r"\d{4}").any():
        return FIRST_YEAR
    parsed = parse_dates(cells)
    seconds = np.fmax(seconds_in_order(parsed, "dmy"), seconds_in_order(parsed, "mdy"))
    years = 1970 + np.unique(seconds[np.isfinite(seconds)].astype("datetime64[s]").astype("datetime64[Y]")).astype(int)
    if len(years) < 2 or years[0] + 100 - years[-1] > _SMALL_GAP:
        return FIRST_YEAR
    widest = np.diff(years).argmax()
    return 1900 + int(years[widest] + years[widest + 1] + 1) // 2 % 100


def _seconds_of(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """NaN where the calendar has no such day."""
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (year > 0)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64).astype("datetime64[M]")
    first, following = (start.astype("datetime64[D]").astype(np.int64) for start in (months, months + 1))
    return np.where(valid & (day <= following - first), (first + day - 1) * DAY, np.nan)


def split_days(seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different days, each row's place among them, and its time of day. Calendars are slow, and days repeat."""
    days = np.floor(seconds).astype(np.int64) // DAY
    time = seconds - days * DAY
    if not len(days) or np.ptp(days) > _DAYS_A_ROW * len(days):
        distinct, members = np.unique(days, return_inverse=True)
        return distinct, members, time
    days -= (first := days.min())
    distinct = np.flatnonzero(np.bincount(days))
    places = np.empty(distinct[-1] + 1, np.intp)
    places[distinct] = np.arange(len(distinct))
    return distinct + first, places[days], time


def needs_order(parsed: np.ndarray) -> np.ndarray:
    return parsed >= _PACKED


def seconds_in_order(parsed: np.ndarray, order: str) -> np.ndarray:
    """Unpack the dates that need an order. NaN where that order makes one impossible."""
    packed = needs_order(parsed)
    if not packed.any():
        return parsed
    days, members, time = split_days(parsed[packed] - _PACKED)
    fields = dict(zip(order, (days // 100 % 100, days % 100, days // 10_000), strict=True))
    seconds = parsed.copy()
    seconds[packed] = _seconds_of(_full_year(fields["y"], FIRST_YEAR), fields["m"], fields["d"])[members] + time
    return seconds
