"""Whether a point or a comma marks a file's decimals. One file has one mark."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from adaline.tables.readers.values import EITHER_MARK, gaps, is_text

_SIGNS, _SUFFIX = r"^[-+−($€£¥ ]*", r"(?:[eEdD][-+]?\d+)?\s?[-%€)]?$"
_ANY_NUMBER = _SIGNS + r"[\d.,'’\s]*\d" + _SUFFIX


def _shows(mark: str, other: str) -> str:
    """Numbers with `mark` before their decimals, or with `other` twice between thousands."""
    fraction = rf"(?:\d*|\d{{1,3}}(?:[{other}'’\s]\d{{2,3}})+)[{mark}]\d+"
    return rf"{_SIGNS}(?:{fraction}|[1-9]\d{{0,2}}(?:[{other}]\d{{2,3}})+[{other}]\d{{3}}){_SUFFIX}"


class Marks:
    """The points and commas in those of some columns of text that hold mostly numbers."""

    def __init__(self, columns: Sequence[pl.Series], numeric: bool = False) -> None:
        """With `numeric`, all the columns are known to."""
        text = [column for column in columns if is_text(column) and len(column)]
        self._shape = len(text), len(text[0]) if text else 0
        self._cells = pl.concat(text or [pl.Series(dtype=pl.String)]).str.strip_chars()
        filled = ~gaps(self._cells).to_numpy().reshape(self._shape)
        self._numeric = numeric | (2 * self._find(_ANY_NUMBER).sum(axis=1) > filled.sum(axis=1))

    def _find(self, pattern: str) -> np.ndarray:
        return self._cells.str.contains(pattern).fill_null(False).to_numpy().reshape(self._shape)

    def clear(self) -> str | None:
        """The mark that most numbers show, leaving out those like 1,234 that could be read both ways."""
        clear = ~self._find(EITHER_MARK)
        points, commas = ((self._find(_shows(*marks)) & clear)[self._numeric].sum() for marks in (".,", ",."))
        return None if not points + commas else "," if commas > points else "."

    def likely(self, usual: str | None, remembered: str | None) -> str | None:
        """The mark for numbers that are all like 1,234 or 1.234. None if there are none, or if nothing tells.

        `usual` is the mark that goes with the file's separator, and `remembered` that of the table trained on.
        """
        either = self._find(EITHER_MARK)
        shown = {mark for mark in ".," if (either & self._find(f"[{mark}]")).any()}
        if not shown or usual in shown:
            return usual if shown else None
        if remembered or usual == ".":
            return remembered or usual
        # A program that writes 2.003 writes 853.000 too, so a bare 853 beside it hints at thousands.
        bare = self._find(r"^-?[1-9]\d\d?$").any(axis=1) & either.any(axis=1)
        return "." if usual is None and shown == {"."} and not bare.any() else None


def has_marks(columns: Sequence[pl.Series]) -> bool:
    text = [column for column in columns if is_text(column)]
    return bool(text) and pl.concat(text).str.contains(r"[.,]\d").any()
