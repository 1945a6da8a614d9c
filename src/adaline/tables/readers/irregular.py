"""Finds the lines that keep Polars from splitting a chunk, so that only those need the slow way."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from adaline.tables.readers.lines import inside_quotes
from adaline.tables.readers.records import COMMENT_MARKS

_QUOTE, _BACKSLASH, _SPACE = b'"\\ '


def irregular_lines(data: bytes, separator: str, fields: int, words: Iterable[str]) -> np.ndarray:
    """A mask of the lines that may be anything but a row of RFC 4180 by themselves.

    They have other quoting, another number of cells, the mark of a comment, or one of the `words`.
    """
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == 10)
    starts = np.append(0, ends[:-1] + 1)
    irregular = np.isin(codes[starts], [ord(mark[0]) for mark in COMMENT_MARKS])
    for word in words:
        irregular[ends.searchsorted([match.start() for match in re.finditer(re.escape(word.encode()), data)])] = True

    separators = codes == ord(separator)
    if len(quotes := np.flatnonzero(codes == _QUOTE)):
        lines = ends.searchsorted(quotes)
        closes = (np.arange(len(quotes)) - quotes.searchsorted(starts)[lines]) % 2 == 1
        outer_side = codes[np.where(closes, quotes + 1, quotes - 1)]  # before the first byte comes the last line break
        misplaced = ~np.isin(outer_side, list(f'{separator}"\r\n'.encode())) | (codes[quotes - 1] == _BACKSLASH)
        irregular[lines[misplaced]] = True
        irregular |= np.bincount(lines, minlength=len(ends)) % 2 == 1
        paired = np.zeros(len(codes), np.uint8)
        paired[quotes[~irregular[lines]]] = _QUOTE
        separators &= ~inside_quotes(paired)
    return irregular | (np.add.reduceat(separators, starts, dtype=np.int32) != fields - 1)


def only_lines(data: bytes, kept: np.ndarray) -> bytes:
    codes = np.frombuffer(data, np.uint8)
    return codes[kept.repeat(np.diff(np.flatnonzero(codes == 10), prepend=-1))].tobytes()


def without_padding_before_quotes(data: bytes, separator: str) -> bytes:
    """`1, "a"` becomes `1,"a"`. Polars would take the quotes of a padded cell for part of its text."""
    codes = np.frombuffer(data, np.uint8)
    opening = np.flatnonzero(codes == _QUOTE)[::2]
    starts = opening.copy()
    moving = np.arange(len(starts))
    while len(moving := moving[codes[starts[moving] - 1] == _SPACE]):
        starts[moving] -= 1
    padded = (starts < opening) & np.isin(codes[starts - 1], [ord(separator), 10])
    if not padded.any():
        return data
    edges = np.zeros(len(codes), bool)
    edges[starts[padded]] = edges[opening[padded]] = True
    return codes[~np.logical_xor.accumulate(edges)].tobytes()
