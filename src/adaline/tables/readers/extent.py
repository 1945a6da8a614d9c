"""How far a sheet's cells reach, found before it is loaded.

fastexcel makes room for the whole rectangle that the filled cells span, at 32 bytes a cell, so one stray cell in a
file of 5 kB can take gigabytes.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from string import ascii_uppercase, digits
from typing import IO, NamedTuple

import polars as pl

from adaline._common.limits import MAX_EMPTY_CELLS, MAX_EMPTY_RATIO
from adaline._common.threads import ordered_map
from adaline.errors import InputError

_XLSX_CELL = (
    r"""<(?:\w+:)?c\s[^>]*?\br=["'][A-Z]{1,3}\d{1,9}["'](?:[^>]*[^>/])?>"""  # not those that are only formatted
)
_XLSX_FAR_PLACE = r"""r=["'](?:[A-Z][0-9]{6,9}|[A-Z]{2,3}[0-9]{1,9})"""
_XLS_DIMENSIONS = re.compile(rb"(?s)\x00\x02\x0e\x00(..\x00\x00..[\x00\x01]\x00.\x00.[\x00\x01])\x00\x00")
_XLS_CELL_BYTES = 6  # the least that a filled cell takes
_XLSB_ROW, _XLSB_FILLED_CELLS = 0, frozenset(range(2, 12))  # types of record: BrtRowHdr; BrtCellRk to BrtFmlaError
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)(?=[\s/>])([^>]*)")
_ODS_REPEATS = re.compile(rb'-repeated="(\d{1,12})"')
_BLOCK_BYTES = 2**22


class Extent(NamedTuple):
    rows: int
    columns: int
    filled: int

    @property
    def is_too_empty(self) -> bool:
        return self.rows * self.columns > max(MAX_EMPTY_CELLS, MAX_EMPTY_RATIO * self.filled)


def check_extent(name: str, *sheets: Extent) -> None:
    for sheet in sheets:
        rows, columns, _ = sheet
        if sheet.is_too_empty:
            raise InputError(
                f"{name}: the cells reach as far as {_letters(columns)}{rows}, and so span {rows * columns:,} mostly "
                "empty ones, which is over the limit. Delete the stray cells far from the table."
            )


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _column_number(letters: str) -> int:
    return sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))


def xlsx_extent(part: IO[bytes]) -> Extent:
    """From the cells themselves, since the size that a sheet states also counts formatting, or is wrong.

    Most sheets are cleared by a quick upper bound, which looks only at places past column Z or row 99,999.
    """
    rows, columns, filled = 99_999, 26, 0
    for far, count in ordered_map(_far_places, iter(partial(part.read, _BLOCK_BYTES), b"")):
        rows = max([rows, *far.str.strip_chars_start(ascii_uppercase).cast(pl.Int64).top_k(1)])
        columns = max([columns, *map(_column_number, far.str.strip_chars_end(digits).unique())])
        filled += count
    bound = Extent(rows, columns, filled)
    part.seek(0)
    return _exact_xlsx_extent(part) if bound.is_too_empty else bound


def _far_places(block: bytes) -> tuple[pl.Series, int]:
    """With the number of filled cells. It runs on a thread, while the next block is unpacked."""
    text = pl.Series([block.decode("latin-1")]).str
    return text.extract_all(_XLSX_FAR_PLACE)[0].str.slice(3), text.count_matches("</c>", literal=True)[0]


def _exact_xlsx_extent(part: IO[bytes]) -> Extent:
    rows = columns = filled = 0
    while block := part.read(_BLOCK_BYTES):
        tags = pl.Series([block.decode("latin-1")]).str.extract_all(_XLSX_CELL)[0]
        if len(tags):
            places = tags.str.extract(r"""\br=["'](\w+)""")
            numbers = places.str.strip_chars_start(ascii_uppercase).cast(pl.Int64)
            column = max(map(_column_number, places.str.strip_chars_end(digits).unique()))
            rows, columns, filled = max(rows, numbers.max()), max(columns, column), filled + len(tags)
    return Extent(rows, columns, filled)


def xlsb_extent(part: bytes) -> Extent:
    """From the cells themselves. Each record starts with its type and its length, at seven bits a byte."""
    rows = columns = filled = row = at = 0
    with suppress(IndexError):  # the library says what is wrong with a sheet that is cut short
        while at < len(part):
            kind = part[at]
            at += 2 + (kind >= 0x80)
            length, shift = part[at - 1] & 0x7F, 7
            while part[at - 1] >= 0x80 and shift < 28:
                length, shift, at = length | (part[at] & 0x7F) << shift, shift + 7, at + 1
            if kind == _XLSB_ROW:
                row = int.from_bytes(part[at : at + 4], "little") + 1
            elif kind in _XLSB_FILLED_CELLS:
                column = int.from_bytes(part[at : at + 4], "little") + 1
                rows, columns, filled = row if row > rows else rows, column if column > columns else columns, filled + 1
            at += length
    return Extent(rows, columns, filled)


def xls_extents(content: bytes) -> Iterator[Extent]:
    """From the size that each sheet states, in its DIMENSIONS record."""
    for match in _XLS_DIMENSIONS.finditer(content):
        _, rows, _, columns = struct.unpack("<IIHH", match[1])
        yield Extent(rows, columns, len(content) // _XLS_CELL_BYTES)


def ods_extents(content: bytes) -> Iterator[Extent]:
    """A row or a cell may be written once for a million repeats."""
    rows = columns = filled = row = column = 0
    for match in _ODS_TAG.finditer(content):
        repeats = int(count[1]) if (count := _ODS_REPEATS.search(match[2])) else 1
        if match[1] == b"table":
            yield Extent(rows, columns, filled)
            rows = columns = filled = row = 0
        elif match[1] == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value" in match[2]:
                rows, columns, filled = row, max(columns, column), filled + 1
    yield Extent(rows, columns, filled)
