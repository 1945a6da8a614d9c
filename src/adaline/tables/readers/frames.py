"""Tables whose columns have types of their own: data frames, and the files that are read into one."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from adaline.errors import InputError
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.table import Cells, Table

STORED_INDEX = "an index that pandas stored"
_CHUNK_VALUES = 2**19
_PLAIN_TYPES: list[tuple[set[type], Any]] = [
    ({str}, pl.String),
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float}, pl.Float64),
]


@contextmanager
def reading_as(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"{name} cannot be read as {kind}: {str(error).strip().splitlines()[0]}") from None


class FrameTable(Table):
    def __init__(
        self,
        name: str,
        frame: pl.DataFrame | pl.LazyFrame,
        header: list[str] | bool,
        options: ReadOptions,
        kind: str = "a table",
        span: range | None = None,
        typed: Mapping[int, pl.Series] | None = None,
    ) -> None:
        """`header` is True for the frame's own names. `span` picks the rows that one worker of a cluster reads.

        `typed` is as in `Cells`.
        """
        with reading_as(name, kind):
            schema = frame.collect_schema()
            count = len(frame) if isinstance(frame, pl.DataFrame) else frame.select(pl.len()).collect().item()
        if not count or not schema:
            raise InputError(f"{name} has no rows.")
        super().__init__(name, schema.names() if header is True else header or None, len(schema), "row")
        self._kind, self._typed, self.in_memory = kind, typed or {}, isinstance(frame, pl.DataFrame)
        self._span = range(count) if span is None else span
        self._frame = frame.slice(self._span.start, len(self._span))
        self._chunk_rows = max(256, _CHUNK_VALUES // len(schema))
        self.take_types(schema.dtypes())
        self.not_data = {
            i: STORED_INDEX for i, key in enumerate(self.names) if re.fullmatch(r"__index_level_\d+__", key)
        }
        self.decimal = options.decimal
        if pl.String in schema.dtypes():
            self.find_decimal(options.decimal)

    def sample(self) -> Cells:
        return self._sample

    @cached_property
    def _sample(self) -> Cells:
        with reading_as(self.name, self._kind):
            head = self._frame.head(self._chunk_rows // 4)
            cells = self.cells((head if isinstance(head, pl.DataFrame) else head.collect(), self._span.start), ())
        cells.columns = [column.cast(pl.String) if column.dtype.is_temporal() else column for column in cells.columns]
        return cells

    def chunks(self) -> Iterator[tuple[pl.DataFrame, int]]:
        frame, start = self._frame, self._span.start
        with reading_as(self.name, self._kind):
            if isinstance(frame, pl.DataFrame):
                pieces: Any = frame.iter_slices(self._chunk_rows)
            else:
                pieces = frame.collect_batches(chunk_size=self._chunk_rows)
            for piece in pieces:
                yield piece, start
                start += len(piece)
                self.fraction_read = (start - self._span.start) / len(self._span)

    def cells(self, chunk: tuple[pl.DataFrame, int], numeric: Collection[int]) -> Cells:
        frame, start = chunk
        typed = {position: numbers.slice(start, len(frame)) for position, numbers in self._typed.items()}
        return Cells(plain_columns(frame.get_columns(), numeric), range(start + 1, start + len(frame) + 1), typed=typed)


def plain_columns(columns: Sequence[pl.Series], numeric: Collection[int]) -> list[pl.Series]:
    """Each as numbers, dates or text."""
    return [_plain(column, position in numeric) for position, column in enumerate(columns)]


def _plain(column: pl.Series, numeric: bool) -> pl.Series:
    kind = column.dtype
    if (
        kind.is_numeric()
        or (numeric and kind == pl.Boolean)
        or (not numeric and kind in (pl.Date, pl.Datetime, pl.Time))
    ):
        return column
    if kind == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if kind.is_nested() or kind in (pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
    return column.cast(pl.String)


def frame_table(data: Any, options: ReadOptions, name: str = "The data frame") -> FrameTable:
    """From Polars, pandas, a dict of columns, or a two-dimensional array, which has no header."""
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return FrameTable(name, data, True, options)
    if hasattr(data, "items"):
        keys, columns = list(data.keys()), [column for _, column in data.items()]
        numbered = keys == list(range(len(keys)))  # pandas' way of having no header
        header = not numbered and [str(key) for key in keys]
    elif (array := np.asarray(data)).ndim == 2:
        name, header, columns = "The array", False, list(array.T)
    else:
        raise InputError(f"Expected a path, a data frame or a table of rows × columns, not {type(data).__name__}.")
    series, typed = as_series(columns)
    if len(set(map(len, series))) > 1:
        raise InputError(f"{name} has columns of unequal length.")
    return FrameTable(name, pl.DataFrame(series), header, options, typed=typed)


def as_series(columns: Sequence[Any]) -> tuple[list[pl.Series], dict[int, pl.Series]]:
    """Lists or arrays as Polars columns; and by position the numbers of those that mix numbers with text."""
    series, typed = [], {}
    for position, column in enumerate(columns):
        converted, numbers = _series(column)
        series.append(converted.alias(str(position)))
        if numbers is not None:
            typed[position] = numbers
    return series, typed


def _series(column: Any) -> tuple[pl.Series, pl.Series | None]:
    if isinstance(column, pl.Series):
        return column, None
    if not hasattr(column, "dtype"):
        return _from_objects(list(column))
    if getattr(column.dtype, "name", "") == "category":  # of pandas
        categorical = getattr(column, "array", column)
        levels = _series(categorical.categories)[0].cast(pl.String).cast(pl.Categorical)
        return levels.extend_constant(None, 1).gather(categorical.codes), None  # its code for a missing value is −1
    if getattr(column.dtype, "storage", "") == "pyarrow" and column.dtype.type is str:  # pandas' text needs no copy
        return pl.Series(getattr(column, "array", column).__arrow_array__()), None
    values = np.asarray(column)
    if values.dtype.kind in "biuf":
        return pl.Series(values), None
    if values.dtype.kind in "Mm":
        return pl.Series(values.astype(f"{values.dtype.kind}8[us]")), None
    cells = values.astype(object)
    if hasattr(column, "isna"):
        cells[np.asarray(column.isna())] = None
    return _from_objects(cells.tolist())


def _from_objects(cells: list[Any]) -> tuple[pl.Series, pl.Series | None]:
    kinds = set(map(type, cells)) - {type(None)}
    for plain, dtype in _PLAIN_TYPES:
        if kinds <= plain:
            with suppress(TypeError, OverflowError, UnicodeError):  # an integer past 64 bits, or half a surrogate pair
                return pl.Series(cells, dtype=dtype), None
    text = [None if cell is None else str(cell).encode(errors="replace").decode() for cell in cells]
    numeric = {kind for kind in kinds if issubclass(kind, Real | Decimal) and kind is not bool}
    numbers = [cell if type(value) in numeric else None for cell, value in zip(text, cells, strict=True)]
    return pl.Series(text, dtype=pl.String), pl.Series(numbers).cast(pl.Float64, strict=False) if numeric else None
