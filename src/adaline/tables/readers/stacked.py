"""Headers of several rows, as in survey exports, merged cells of a sheet and the MultiIndex of pandas."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from adaline.tables.readers.records import Record
from adaline.tables.readers.shape import Shape

_NO_NAME = re.compile(r"(Open-Ended )?Response|Unnamed: \d+_level_\d+")  # SurveyMonkey's and pandas' fillers
_LEAST_ROWS = 3  # of data, to know what is unusual in them
_ROWS_WITHOUT_FILLER = 20  # in a shorter table, a row such as low,low,low may well be the only one with its word


def is_settings(record: Record) -> bool:
    """Such as "Date:,2020", or the row in which Qualtrics gives each column's ImportId in curly brackets."""
    return record.cells[0].endswith(":") or record.cells[0].startswith("{")


def continues_header(upper: Record, lower: Record, rows: Sequence[Record], shape: Shape) -> bool:
    """Whether `lower`, which may look like the `rows` of data below it, holds the rest of the names in `upper`."""
    if upper.last_line + 1 != lower.line or upper.filled < 2 or upper.marked or len(rows) < _LEAST_ROWS:
        return False
    if not (upper.fits(shape.width) and lower.fits(shape.width)) or shape.dates(upper) or shape.dates(lower):
        return False
    if not all(map(str.isdigit, shape.numbers(upper) + shape.numbers(lower))):  # years, or the points of a scale
        return False
    if is_settings(upper) or (shape.numbers(upper) and not shape.words(lower)):
        return False
    return _repeats_a_filler(lower, rows, shape) or _names_merged_columns(upper, lower, rows, shape)


def _repeats_a_filler(lower: Record, rows: Sequence[Record], shape: Shape) -> bool:
    """Whether it has no numbers, and one word in half of its cells that no row of data has."""
    word, count = Counter(filter(None, lower.cells)).most_common(1)[0]
    if shape.numbers(lower) or shape.is_missing(word) or any(word in row.cells for row in rows):
        return False
    stands_out = count > 2 and 2 * count > lower.filled and len(rows) >= _ROWS_WITHOUT_FILLER
    return stands_out or bool(_NO_NAME.fullmatch(word))


def _names_merged_columns(upper: Record, lower: Record, rows: Sequence[Record], shape: Shape) -> bool:
    """Whether it tells apart the columns that share a name, in a way that no row of data does."""
    names = upper.cells[: shape.width]
    starts = [i for i, name in enumerate(names) if name and (i == 0 or name != names[i - 1])]
    spans = [slice(start, stop) for start, stop in pairwise([*starts, shape.width]) if stop - start > 1]
    groups = [tuple(lower.cells[span]) for span in spans]
    if not spans or any(len(set(group) - {""}) < len(group) for group in groups):
        return False
    if len(shape.numbers(lower)) > sum(cell.isdigit() for group in groups for cell in group):
        return False
    if any(not lower.cells[i] and all(row.cells[i] for row in rows) for i in range(shape.width)):
        return True

    def repeats(row: Record) -> bool:
        return len({tuple(row.cells[span]) for span in spans}) < len(spans)

    return repeats(lower) and not any(map(repeats, rows))


def joined_names(rows: Sequence[Sequence[str]], all_cover: bool) -> list[str]:
    """From the top row down, as in "Size - width".

    A name also covers the empty cells to its right if it has another name under it, or with `all_cover`.
    """
    names, covering = [], [""] * len(rows)
    for cells in zip(*rows, strict=True):
        highest = next((level for level, cell in enumerate(cells) if cell), 0)
        parts = [*covering[:highest], *cells[highest:]]
        lowest = all_cover + max((level for level, cell in enumerate(parts) if cell), default=0)
        covering = parts[:lowest] + [""] * (len(rows) - lowest)
        names.append(" - ".join(dict.fromkeys(part for part in parts if part and not _NO_NAME.fullmatch(part))))
    return names


def count_named(names: Sequence[str]) -> int:
    """How many columns have a name of their own."""
    return sum(count == 1 and bool(name) and not _NO_NAME.fullmatch(name) for name, count in Counter(names).items())
