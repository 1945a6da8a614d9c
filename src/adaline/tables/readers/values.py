"""Cells to values: numbers as people write them, and text as categories."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from string import ascii_lowercase
from typing import Any

import numpy as np
import polars as pl

from adaline.tables.readers.options import MISSING_TOKENS

_GROUP_MARKS = "' \u00a0\u202f’"
_NUMBER = re.compile(
    r"(?:[-−] |[-+−(])?[$€£¥]?-?(\d{1,3}([.,' \u00a0\u202f]\d{2,3})*[.,' \u00a0\u202f]\d{3}|\d*)([.,]\d*)?"
    r"([eE][-+]?\d+|[dD][-+]\d+)?\s?[-%€)]?"
)
EITHER_MARK = r"^[-+−($€£¥ ]*[1-9]\d{0,2}[.,]\d{3}\s?[-€)]?$"  # 1,234 and 1.234 each have two readings
# Among numbers these mark a missing one, in any letter case. Among words they may be words.
_GAPS = frozenset(
    [
        "null",
        "none",
        "na",
        "n/a",
        "n.a.",
        "nan",
        "missing",
        "unknown",
        "-",
        "--",
        "---",
        "–",
        "—",
        ".",
        "..",
        "...",
        "…",
        ":",
        "*",
        "**",
        "***",
        "****",
        "*****",
        "'-",  # a dash that a spreadsheet has marked as text
    ]
).union((token.lower() for token in MISSING_TOKENS), (f".{letter}" for letter in ascii_lowercase))  # Stata has .a to .z


@lru_cache(2**14)  # finding the layout asks about the same cells many times
def is_number(cell: str) -> bool:
    return 0 < len(cell) < 400 and bool(_NUMBER.fullmatch(cell)) and any(map(str.isdigit, cell))


def is_gap(cell: str) -> bool:
    return cell.lower() in _GAPS


def is_text(column: pl.Series) -> bool:
    return type(column.dtype) is pl.String  # comparing Polars' own types is slow in a wide table


def gaps(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(list(_GAPS)).fill_null(True)


def date_gaps(cells: pl.Series) -> pl.Series:
    """Databases also write a missing date as 0000-00-00, or as its slashes alone."""
    return gaps(cells) | cells.str.contains(r"^0*[-/.] *0*[-/.] *0*( [0:]+)?$").fill_null(True)


def read_numbers(
    columns: Sequence[pl.Series], decimal: str | None, missing: Sequence[str], typed: Sequence[pl.Series | None] = ()
) -> tuple[np.ndarray, np.ndarray | None]:
    """Columns × rows of numbers, NaN where there is none; and a mask of the stray words, if there are any.

    `typed` has, for a column of text, the numbers that stand in its empty cells.
    """
    kinds = [type(column.dtype) for column in columns]
    written = np.array([kind is pl.String for kind in kinds])
    text = [column for column, kind in zip(columns, kinds, strict=True) if kind is pl.String]
    ready = [
        column.cast(pl.Float64) if kind is not pl.Float64 else column
        for column, kind in zip(columns, kinds, strict=True)
        if kind is not pl.String
    ]
    rows, stray = len(columns[0]), None
    values = pl.concat(ready, rechunk=True).to_numpy().reshape(-1, rows) if ready else np.empty((0, rows))
    if text:
        numbers, values, stray = values, np.empty((len(columns), rows)), np.zeros((len(columns), rows), bool)
        values[~written] = numbers
        values[written], stray[written] = _parse_numbers(text, decimal, missing)
    for slot, exact in enumerate(typed):
        if exact is not None:
            np.copyto(values[slot], exact.to_numpy(), where=exact.is_not_null().to_numpy())
    if marks := _missing_numbers(tuple(missing)):
        values = np.where(np.isin(values, marks), np.nan, values)
    return values, stray if stray is not None and stray.any() else None


def _parse_numbers(
    columns: Sequence[pl.Series], decimal: str | None, missing: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    cells = pl.concat(columns, rechunk=True).str.strip_chars()
    filled = ~cells.is_in(missing).fill_null(True)
    plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True) if decimal == "," else cells
    parsed = plain.cast(pl.Float64, strict=False)
    values = np.where(filled.to_numpy(), parsed.to_numpy(), np.nan)
    stray = (filled & parsed.is_null()).to_numpy(writable=True)
    if stray.any():
        words, formatted = cells.filter(stray), np.full(np.count_nonzero(stray), np.nan)
        # No number starts with a letter, or has two in a row.
        if (hopeful := ~words.str.contains("^[A-Za-z]|[A-Za-z]{2}")).any():
            formatted[hopeful.to_numpy()] = _formatted_numbers(words.filter(hopeful), decimal or ".")
        values[stray] = formatted
        unread = np.isnan(formatted)
        unread[unread.copy()] = ~gaps(words.filter(unread)).to_numpy()
        stray[stray.copy()] = unread
    if decimal is None:
        stray |= (filled & cells.str.contains(EITHER_MARK)).to_numpy()
        values[stray] = np.nan
    return values.reshape(len(columns), -1), stray.reshape(len(columns), -1)


def _formatted_numbers(cells: pl.Series, decimal: str) -> np.ndarray:
    """Numbers as a spreadsheet shows them: 1,234.50, $12, 15%, (3.5), 3.5- and full-width digits."""
    if cells.str.contains(r"[^ -~€£¥]|[(dD]|-$").any():  # these steps take half the time, and most files need none
        cells = cells.str.normalize("NFKC").str.replace_all("[−–]", "-").str.replace(r"^\((.*)\)$|^(.+)-$", "-$1$2")
        cells = cells.str.replace(r"(\d)[dD]([-+]\d+)$", "${1}e$2")  # Fortran's exponent
    percent = cells.str.ends_with("%")
    cells = cells.str.replace(r"^([-+]?)(?:[$€£¥] ?| )", "$1").str.replace(r" ?[%€]$", "")
    marks = _GROUP_MARKS + ("," if decimal == "." else ".")
    # India groups by two digits, but for the last three.
    grouped = cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{marks}]\d{{2,3}})*[{marks}]\d{{3}}([{decimal}]\d*)?$")
    cells = cells.str.replace_all(f"[{marks}]", "").zip_with(grouped, cells)
    if decimal == ",":
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return (cells + "e-2").zip_with(percent, cells).cast(pl.Float64, strict=False).to_numpy()


@lru_cache(16)
def _missing_numbers(tokens: tuple[str, ...]) -> list[float]:
    """The token -200 also stands for -200.0."""
    numbers = []
    for token in tokens:
        with suppress(ValueError):
            numbers.append(float(token.replace(",", ".")))
    return [number for number in numbers if not np.isnan(number)]


def filled_cells(column: pl.Series, missing: Collection[str]) -> pl.Series:
    """Text without its outer spaces, and null where it marks a missing value. Typed dates stay as they are."""
    if column.dtype.is_temporal():
        return column
    cells = column.cast(pl.String).str.strip_chars()
    return cells.set(cells.is_in(list(missing)).fill_null(False), None)


def as_label(number: float) -> int | float:
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def categories(column: pl.Series, missing: Collection[str]) -> tuple[np.ndarray, list[str]]:
    """A code for each cell, −1 where it is missing, and the text that each code stands for."""
    if column.dtype.is_float():
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif column.dtype != pl.String:
        column = column.cast(pl.String)
    written = column.drop_nulls().unique()
    positions = column.cast(pl.Enum(written)).to_physical()
    cells = written.to_list()
    together = "\n".join(cells)
    is_plain = "\0" not in together and "\r" not in together and unicodedata.is_normalized("NFC", together)
    is_clean = is_plain and list(map(str.strip, cells)) == cells
    if is_clean and set(missing).isdisjoint(cells) and not positions.null_count():
        return positions.to_numpy().astype(np.int32), cells
    levels: dict[str, int] = {}
    cleaned = cells if is_clean else map(clean_label, cells)
    codes = [-1 if cell in missing else levels.setdefault(cell, len(levels)) for cell in cleaned]
    return np.array([*codes, -1], np.int32)[positions.cast(pl.Int32).fill_null(-1).to_numpy()], list(levels)


def clean_label(cell: str) -> str:
    return unicodedata.normalize("NFC", cell.rstrip("\0").strip().replace("\r\n", "\n"))


def spelling_key(label: Any) -> str:
    """Equal for labels that differ only in letter case, width of letters or a final full stop."""
    text = unicodedata.normalize("NFKC", clean_label(str(label))).strip()
    if not text[:1].isalpha():
        with suppress(ValueError):
            return str(int(text))  # exact also above 2**53
        with suppress(ValueError):
            return str(as_label(float(text)))
    text = text.removesuffix(".")
    return text.casefold() if len(text) > 2 or text.casefold() == "no" else text  # in short codes, Aa is not aa


class Matcher:
    """Finds a label among known ones: as it is, or else as the only one of that spelling."""

    def __init__(self, known: Sequence[Any]) -> None:
        self._exact = {str(label): code for code, label in enumerate(known)}
        self._alike: dict[str, int] = {}
        for code, label in enumerate(known):
            key = spelling_key(label)
            self._alike[key] = -1 if key in self._alike else code

    def __call__(self, label: Any) -> int:
        """The label's code, or −1."""
        code = self._exact.get(str(label))
        return self._alike.get(spelling_key(label), -1) if code is None else code
