"""Words that are values in a column of numbers, such as At-Large among districts or <0.5 among measurements.

Each is read as a code far above any number that a table may hold. The code depends only on the word, so it is the
same in every chunk and on every worker.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np
import polars as pl

from adaline.tables.readers.values import as_label, is_number, read_numbers, spelling_key

MOST_WORDS = 100  # different ones in a column; with more, it is not a column of numbers
FAULTY = ""  # stands for every cell that cannot be a word, such as a number with the wrong decimal mark
LEAST_CODE = 1e200
_BOUND = re.compile(r"([<>]=?|[≤≥]|(?=.*\+$)) ?([-$€£¥]?[\d.,][-+\d.,eE %]*?)(\+?)")  # sign, number, plus
_PLAIN = re.compile(r"-?\d{1,30}(\.\d+)?(e[-+]\d\d)?")


def word_code(word: str) -> float:
    """Spellings such as Trace and TRACE share one."""
    return LEAST_CODE * (1 + zlib.crc32(spelling_key(word).encode()))


def as_word(cell: str, decimal: str | None) -> str:
    """A bound is rewritten with a plain number, so that "< 0,50" and "<0.5" are one word."""
    if is_number(cell):
        return FAULTY
    if bound := _BOUND.fullmatch(cell):
        number = read_numbers([pl.Series([bound[2]])], decimal, ())[0].item()
        if np.isfinite(number):
            return f"{bound[1]}{as_label(number)}{bound[3]}"
    return cell


def limit_of(word: str) -> float | None:
    """The number in a bound such as <0.5 or 10+."""
    bound = _BOUND.fullmatch(word)
    return float(bound[2]) if bound and _PLAIN.fullmatch(bound[2]) else None


def heading_rows(columns: Sequence[pl.Series], numbers: np.ndarray, stray: np.ndarray) -> np.ndarray:
    """A mask of the rows that have different words and no number, as the header of a second table has."""
    suspects = (stray.sum(axis=0) > 1) & np.isnan(numbers).all(axis=0)
    rows = np.flatnonzero(suspects)
    slots = np.flatnonzero(stray[:, rows].any(axis=1))
    cells = zip(*(columns[slot].gather(rows).to_list() for slot in slots.tolist()), strict=True)
    suspects[rows] = [
        len({cell for cell in compress(row, mask) if not _BOUND.fullmatch(cell.strip())}) > 1
        for row, mask in zip(cells, stray[:, rows][slots].T, strict=True)
    ]
    return suspects


def by_code(counts: Mapping[str, int]) -> dict[str, int]:
    """The counts of spellings that share a code, added up under the commonest."""
    commonest, merged = dict[float, str](), Counter[str]()
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        merged[commonest.setdefault(word_code(word), word)] += counts[word]
    return merged


def are_values(counts: Mapping[str, int]) -> bool:
    """Whether a column's words are meant: one of them repeats or is a bound. Lone words may be typing errors."""
    meant = any(count > 1 or limit_of(word) is not None for word, count in counts.items())
    return meant and FAULTY not in counts and len(counts) <= MOST_WORDS
