"""Where a table ends: the notes, totals and padding below its last row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from adaline.tables.readers.options import SPACES
from adaline.tables.readers.records import Record
from adaline.tables.readers.shape import Shape, is_rule
from adaline.tables.readers.totals import MEAN_WORDS, TOTAL_WORDS

_TOTAL = re.compile(rf"(?i)({'|'.join(TOTAL_WORDS)})\s*(:|\(.*\):?)?")
_MEAN = re.compile(rf"(?i)({'|'.join(MEAN_WORDS)})\s*(:|\(.*\):?)?")
_STATISTIC = re.compile(
    rf"(?i)((grand|overall|annual|column) )?({'|'.join(TOTAL_WORDS + MEAN_WORDS)}|all|overall|median|min(imum)?|"
    r"max(imum)?|sd|std|st(an)?d(ard)?\.? ?(dev|err)\w*\.?|stdev|variance|count|rows|records)\b.{0,30}"
)
_NOTE = re.compile(r"(?i)[*†‡©(\[¹²³].*|.*:( .*)?|(source|note|footnote|copyright|end|eof)s?\b.*|(\S+ +){6}.*")
_FIRST_LOOK = 300  # lines from the end
_MOST_LINES_OF_SECOND_TABLE = 50  # a longer one is too much to lose, and its first row is an error
_LEAST_ROWS = 10  # to know how full a row usually is
_ROWS_TO_KNOW_A_LABEL = 50  # 'Average' may be a category, but then it would turn up among so many rows


def last_row_end(last_records: Callable[[int], Sequence[Record]], lines: int, shape: Shape) -> int | None:
    """The line on which the table's last row ends, or None if none of these `lines` is a row.

    `last_records(n)` gives about the last n of them.
    """
    count = _FIRST_LOOK if shape.width < 100 else _FIRST_LOOK // 5
    while True:
        records = last_records(count)
        rows = _row_count(records, shape)
        if 2 * rows >= len(records) > 0 or count >= lines:
            return records[rows - 1].last_line if rows else None
        count *= 10


def _row_count(records: Sequence[Record], shape: Shape) -> int:
    end = len(records)
    while end and not _is_surely_row(records[end - 1], shape):
        end -= 1
    # From the last sure row on, each line is judged knowing what lies between it and the data.
    rows, apart, headed = end, False, False
    for index, record in enumerate(records[end:], end):
        if not record.filled or shape.is_comment(record) or is_rule(record):
            apart = True
            continue
        second_table = headed and not record.fits(shape.width) and len(records) - rows < _MOST_LINES_OF_SECOND_TABLE
        aside = apart and rows == end and _is_lone_figure(records, index, rows, shape)
        if second_table or aside or _is_note(record, shape, apart) or _is_summary(records, index, rows, shape, apart):
            apart, headed = True, apart
        else:
            rows, apart, headed = index + 1, False, False
    return rows + _empty_rows_that_count(records, rows)


def _label(record: Record) -> tuple[int, str]:
    return next(((i, cell) for i, cell in enumerate(record.cells) if cell and not cell[0].isdigit()), (0, ""))


def _is_surely_row(record: Record, shape: Shape) -> bool:
    label = _label(record)[1]
    if not record.fits(shape.width) or shape.words(record) or _STATISTIC.fullmatch(label) or label.endswith(":"):
        return False
    return not (shape.is_comment(record) or is_rule(record)) and 2 * record.filled > shape.usually_filled


def _is_note(record: Record, shape: Shape, apart: bool) -> bool:
    """A row with some real numbers and a typo is no note, nor is one that is cut short."""
    numbers, words, fits = shape.numbers(record), shape.words(record), record.fits(shape.width)
    text = " ".join(filter(None, record.cells))
    if fits and words and not apart and record.filled > 2 * len(words) + len(numbers):
        return False  # it fills the columns of text, as a survey's answers do
    if numbers:
        label = _label(record)[1]
        prose = bool(_NOTE.fullmatch(text if shape.separator == SPACES else label)) or label.count(" ") > 1
        outnumbered = len(words) >= len(numbers) + (fits and not prose)
        return label.endswith(":") or (outnumbered and (not fits or prose or (apart and shape.separator == SPACES)))
    if shape.has_typo(record):
        return False
    if not fits:
        return record.filled == 1 or bool(shape.numeric) or apart or bool(_NOTE.fullmatch(text))
    if words:
        return apart or len(shape.numeric) > 1 or record.filled < shape.width or bool(_NOTE.fullmatch(text))
    if apart and 2 * record.filled <= shape.width and _NOTE.fullmatch(text):
        return True
    lone = record.filled == 1 < shape.width and not shape.is_missing(text)
    return lone and (bool(_NOTE.fullmatch(text)) or (apart and " " in text))


def _is_lone_figure(records: Sequence[Record], index: int, rows: int, shape: Shape) -> bool:
    """Something worked out under a column, a little way below a table whose own `rows` are well filled."""
    record, near = records[index], rows > _LEAST_ROWS and len(records) - rows < _MOST_LINES_OF_SECOND_TABLE
    lone = record.fits(shape.width) and 2 * record.filled < shape.usually_filled and not shape.words(record)
    return near and lone and not _has_empty_rows(records[:rows])


def _is_summary(records: Sequence[Record], index: int, rows: int, shape: Shape, apart: bool) -> bool:
    """Whether a row that is labelled Total, Mean or the like sums up the `rows` above, rather than being one."""
    record = records[index]
    position, label = _label(record)
    above = [row for row in records[:rows] if row.fits(shape.width) and row.filled]
    if not _STATISTIC.fullmatch(label) or any(row.cells[position : position + 1] == [label] for row in above):
        return False
    if apart or label in shape.words(record) or not record.fits(shape.width):
        return True
    if _TOTAL.fullmatch(label) and len(above) > 3:
        return True
    if _MEAN.fullmatch(label) and len(above) >= _ROWS_TO_KNOW_A_LABEL:
        return True
    return _is_sum_or_mean(record, above, shape)


def _is_sum_or_mean(record: Record, above: Sequence[Record], shape: Shape) -> bool:
    """To the last digit shown, in most of its columns."""
    agreeing = 0
    for position in shape.numeric if len(above) > 1 else ():
        with suppress(ValueError, ZeroDivisionError):
            cell = record.cells[position].replace(",", ".")
            column = [row.cells[position] for row in above if not shape.is_missing(row.cells[position])]
            total = sum(float(value.replace(",", ".")) for value in column)
            rounding = 0.51 * 10.0 ** -min(len(cell.partition(".")[2]), 9)
            agreeing += min(abs(float(cell) - total), abs(float(cell) - total / len(column))) <= rounding
    return 2 * agreeing > len(shape.numbers(record))


def _has_empty_rows(records: Sequence[Record]) -> bool:
    return any(record.cells and not record.filled for record in records)


def _empty_rows_that_count(records: Sequence[Record], rows: int) -> int:
    """Empty rows at the end are padding, unless there is just one or the table has them among its data too."""
    after = [record for record in records[rows:] if record.cells]
    if not after or any(record.filled for record in after) or after[0] is not records[rows]:
        return 0
    among_data = _has_empty_rows(records[:rows])
    return records.index(after[-1], rows) + 1 - rows if len(after) == 1 or (among_data and len(after) < 10) else 0
