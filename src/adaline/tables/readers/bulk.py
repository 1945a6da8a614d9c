"""Regular lines of text, split by Polars. Whatever it might misread is left to `records`."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from adaline.tables.readers.irregular import irregular_lines, without_padding_before_quotes
from adaline.tables.readers.layout import Layout
from adaline.tables.readers.lines import Chunk, inside_quotes, squeeze
from adaline.tables.readers.options import SPACES
from adaline.tables.readers.passed_over import BLANK, Passed
from adaline.tables.readers.records import LONG_SEPARATORS, TABS, Splitter
from adaline.tables.readers.table import Cells
from adaline.tables.readers.values import is_gap

_HABIT = 100  # cells of a column in one chunk; fewer may be stray lines, which the next chunk lacks
_RUNS = {SPACES: b" \t", TABS: b"\t"}


class BulkParser:
    def __init__(self, splitter: Splitter, layout: Layout) -> None:
        self._long_separator = None
        if long := LONG_SEPARATORS.get(splitter.separator):
            self._long_separator, splitter = re.compile(long[0].pattern.encode()), replace(splitter, separator=long[1])
        self._splitter, self._layout, self._shape = splitter, layout, layout.shape
        self._separator = "\t" if splitter.separator in _RUNS else splitter.separator
        self._padded_quote = re.compile(rb'(?:%s|\n) +"(?!["\r\n]|%s)' % (2 * (re.escape(self._separator.encode()),)))
        self._gap: str | None = None  # how the file marks missing numbers; naming more than one slows Polars
        self._formatted: frozenset[int] = frozenset()  # columns of numbers such as $1,200, which Polars cannot read

    def cells(self, chunk: Chunk, numeric: Collection[int], decimal: str | None, blank_is_row: bool) -> Cells | None:
        """None unless each line is accounted for."""
        plain = self._plain(chunk.data)
        if "'" in self._splitter.quotes and b"'" in plain:
            data, quoted = self._with_double_quotes(plain), True
        else:
            data = self._with_plain_quotes(plain) if (quoted := b'"' in plain) else plain
        if not data:
            return None
        columns = self._columns(data, numeric, decimal)
        width = self._shape.width
        if columns is None or any(column.null_count() < len(column) for column in columns[width:]):
            return None
        if self._layout.may_hold_other_lines(columns[:width]):
            return None
        if len(columns[0]) == chunk.lines and not columns[-1].null_count():
            return Cells(columns[:width], range(chunk.first_line, chunk.first_line + chunk.lines))
        return self._checked(Chunk(data, chunk.first_line, chunk.lines), columns, quoted, blank_is_row)

    def irregular_lines(self, chunk: Chunk) -> np.ndarray:
        """A mask of the lines that `cells` might refuse."""
        words = {max(heading, key=len) for heading in self._layout.headings if heading}
        words |= set(self._splitter.quotes) - {'"'}
        data = without_padding_before_quotes(self._plain(chunk.data), self._separator)
        return irregular_lines(data, self._separator, self._shape.fields, words)

    def _plain(self, data: bytes) -> bytes:
        """The same lines, with a single character between their cells."""
        if self._long_separator:
            data = self._long_separator.sub(b"\t", data)
        return squeeze(data, _RUNS[run]) if (run := self._splitter.separator) in _RUNS else data

    def _with_double_quotes(self, data: bytes) -> bytes | None:
        """In place of single ones, as ARFF has. None unless each of those opens or closes a cell."""
        if b'"' in data or b"\\" in data or b"''" in data:
            return None
        data = without_padding_before_quotes(data.replace(b"'", b'"'), self._separator)
        return None if irregular_lines(data, self._separator, self._shape.fields, ()).any() else data

    def _with_plain_quotes(self, data: bytes) -> bytes | None:
        """None if one follows a backslash, or is padded. NumPy finds pairs of bytes faster than `in` does."""
        codes = np.frombuffer(data, np.uint8)
        before = codes[np.flatnonzero(codes[1:] == ord('"'))].tobytes()
        if b"\\" in before:
            return None
        if b" " not in before:
            return data
        data = without_padding_before_quotes(data, self._separator)
        return None if self._padded_quote.search(data) else data  # a stray quote can hide the padding

    def _checked(self, chunk: Chunk, columns: list[pl.Series], quoted: bool, blank_is_row: bool) -> Cells | None:
        """Polars fills up short rows, makes rows of blank lines, and lets any two quotes join lines."""
        codes = np.frombuffer(chunk.data, np.uint8)
        outside = ~inside_quotes(codes) if quoted else np.ones(len(codes), bool)
        breaks = np.flatnonzero(codes == 10)
        last_lines = np.arange(chunk.lines) if len(columns[0]) == chunk.lines else np.flatnonzero(outside[breaks])
        if len(last_lines) != len(columns[0]) or not len(last_lines) or last_lines[-1] != chunk.lines - 1:
            return None
        first_lines = np.append(0, last_lines[:-1] + 1)
        starts = np.append(0, breaks[:-1] + 1)
        separators = codes == ord(self._separator)
        if len(last_lines) < chunk.lines:
            if self._splitter.separator in _RUNS:  # between the quotes, the runs have not become separators
                return None
            full = np.add.reduceat(separators, starts, dtype=np.int32) >= self._shape.width - 1
            for row in np.flatnonzero((first_lines < last_lines) & full[first_lines] & full[last_lines]):
                joined = chunk.data[starts[first_lines[row]] : breaks[last_lines[row]]].decode(errors="replace")
                if self._splitter.are_rows(joined.split("\n"), self._shape.width):
                    return None

        blank = np.isin(codes[starts[first_lines]], (10, 13))
        if np.count_nonzero(separators & outside) != np.count_nonzero(~blank) * (len(columns) - 1):
            return None
        lines, columns = chunk.first_line + first_lines, columns[: self._shape.width]
        if blank_is_row or not blank.any():
            return Cells(columns, lines)
        passed = [Passed(line, line, BLANK) for line in lines[blank].tolist()]
        return Cells(pl.DataFrame(columns).filter(~blank).get_columns(), lines[~blank], passed)

    def _columns(self, data: bytes, numeric: Collection[int], decimal: str | None) -> list[pl.Series] | None:
        # Polars takes the point in 1.234 for a decimal one, also among decimal commas.
        kind = pl.Float64 if decimal == "." or b"." not in data else pl.Int64 if decimal is None else None
        numeric = [position for position in numeric if position not in self._formatted]
        if numeric and kind and (columns := self._parse(data, dict.fromkeys(numeric, kind), decimal)):
            return columns
        columns = self._parse(data, {}, decimal)
        if columns and numeric and kind:
            self._learn_from(columns, numeric, decimal)
        return columns

    def _learn_from(self, columns: list[pl.Series], numeric: list[int], decimal: str | None) -> None:
        """Find what kept Polars from reading these columns as numbers, so that the next chunk is parsed only once."""
        cells = pl.concat([columns[position] for position in numeric], rechunk=True).str.strip_chars_start(" ")
        plain = cells.str.replace(",", ".", literal=True) if decimal == "," else cells
        unread = plain.cast(pl.Float64, strict=False).is_null() & cells.is_not_null()
        self._gap = self._gap or next((word for word in cells.filter(unread).head(100) if is_gap(word)), None)
        counts = (unread & cells.ne_missing(self._gap)).to_numpy().reshape(len(numeric), -1).sum(axis=1)
        self._formatted |= {position for position, count in zip(numeric, counts, strict=True) if count >= _HABIT}

    def _parse(self, data: bytes, kinds: dict[int, type[pl.DataType]], decimal: str | None) -> list[pl.Series] | None:
        text, types = pl.String(), {kind: kind() for kind in set(kinds.values())}  # Polars would make one a column
        try:
            return pl.read_csv(
                data,
                has_header=False,
                separator=self._separator,
                schema={str(i): types[kinds[i]] if i in kinds else text for i in range(self._shape.fields)},
                null_values={str(i): self._gap for i in kinds} if self._gap and kinds else None,
                quote_char='"' if b'"' in data else None,  # faster without
                decimal_comma=decimal == ",",
            ).get_columns()
        except (pl.exceptions.PolarsError, OSError):
            return None
