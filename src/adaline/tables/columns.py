"""What each column is, going by the first block: the target, numbers, text, or something to leave out."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from adaline.errors import InputError
from adaline.tables.layout import is_number
from adaline.tables.options import ColumnOptions, ReadOptions
from adaline.tables.read import Request
from adaline.tables.table import Table
from adaline.tables.values import categories, read_numbers

MOST_CATEGORIES = 100
TOO_MANY_CATEGORIES = f"text with more than {MOST_CATEGORIES} different values"

_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|identifier)|id[\W_].*|unnamed: \d+|row ?names|"
    r"(passenger|customer|user|patient|employee|student|order|sample|row|case|subject)id)|.*[a-z\d](Id|ID)"
)
_GAP_WORDS = {"null", "none", "nil", "missing", "unknown", "na", "nd", "-", "--", ".", "*", "\\n"}
_COUNTER = re.compile(r"(?i)#|index|row|row ?(no|num|number)|(s|sl|sr|serial)?\.? ?no\.?|nr\.?|.+id")


@dataclass(frozen=True)
class Choice:
    request: Request  # the features in the order of the model, and the target last among its kind
    features: list[int]
    target: int
    named: bool  # the user listed the features, so none is left out
    ignored: dict[int, str]  # by position, with the reason
    notes: list[str]


def choose_columns(table: Table, reading: ReadOptions, options: ColumnOptions) -> Choice:
    width = len(table.names)
    target = width - 1 if options.target is None else table.find(options.target)
    dropped = [] if options.drop is None else table.find_all(options.drop)
    listed = None if options.features is None else table.find_all(options.features)
    if target in dropped or target in (listed or ()):
        how = "the target" if options.target is not None else "the last column and so the target; see --target"
        raise InputError(
            f"'{table.names[target]}' cannot be {'dropped' if target in dropped else 'a feature'}: it is {how}."
        )

    sample = _Sample(table, reading)
    ignored = dict.fromkeys(dropped, "named by --drop")
    wanted = set(range(width) if listed is None else listed)
    for position in range(width):
        if position == target or position in ignored:
            continue
        if position not in wanted:
            ignored[position] = "not named by --features"
        elif listed is None and (reason := sample.reason_to_leave_out(position)):
            ignored[position] = reason
    features = [position for position in listed or range(width) if position != target and position not in ignored]

    text_target = not sample.numeric[target]
    if text_target and options.task == "regress":
        text_target = False  # so that the reader names the first cell that is not a number
    elif text_target and not options.task and (token := sample.unnamed_gap(target)):
        raise InputError(
            f"The target '{table.names[target]}' holds numbers and '{token}'. If that marks a missing value, "
            "name it with --na; if it is a class, add --task classify."
        )
    elif text_target and not options.task and sample.distinct(target) > max(20, sample.filled[target] / 2):
        raise InputError(
            f"The target '{table.names[target]}' is text that hardly repeats, so it cannot be learnt. "
            "Name the right column with --target, or insist with --task classify."
        )
    notes = [
        f"'{table.names[position]}' holds numbers and '{token}'; if that marks a missing value, name it with --na."
        for position in features
        if not sample.numeric[position] and (token := sample.unnamed_gap(position))
    ]
    request = Request(
        {position: table.names[position] for position in [*features, target]},
        [position for position in features if sample.numeric[position]] + [target] * (not text_target),
        [position for position in features if not sample.numeric[position]] + [target] * text_target,
        width,
        table.has_header,
        doubtful=frozenset(p for p in features if listed is None and 2 * sample.filled[p] < sample.rows),
        forbid_missing=options.missing == "error",
    )
    return Choice(request, features, target, listed is not None, ignored, notes)


class _Sample:
    def __init__(self, table: Table, reading: ReadOptions) -> None:
        self.table, self.missing = table, reading.missing_tokens
        self.columns = table.sample().columns
        self.rows = len(self.columns[0])
        if not self.rows:
            raise InputError(f"{table.name} has no rows of data.")
        self.values, stray = read_numbers(self.columns, table.decimal, self.missing)
        words = np.zeros(len(self.columns), int) if stray is None else stray.sum(axis=1)
        self.filled = words + (~np.isnan(self.values)).sum(axis=1)

        # Numbers with the other decimal mark are still numbers: reading them gives an error that says so.
        if odd := np.flatnonzero(words).tolist():
            point, comma = (read_numbers([self.columns[i] for i in odd], mark, self.missing)[1] for mark in ".,")
            words[odd] = 0 if point is None or comma is None else (point & comma).sum(axis=1)
        self.words = words
        self.numeric = (words <= 0.05 * self.filled) | ((words <= 2) & (2 * words < self.filled))

    def distinct(self, position: int) -> int:
        return len(categories(self.columns[position], self.missing)[1])

    def unnamed_gap(self, position: int) -> str | None:
        """The only word in a column of many numbers, if it is one that often marks a gap."""
        levels = categories(self.columns[position], self.missing)[1]
        words = [level for level in levels if not is_number(level)]
        return words[0] if len(levels) > 5 and len(words) == 1 and words[0].casefold() in _GAP_WORDS else None

    def reason_to_leave_out(self, position: int) -> str | None:
        if self._is_identifier(position):
            return "an identifier"
        if self.numeric[position]:
            return None
        distinct = self.distinct(position)
        unique = 2 * distinct > self.filled[position]
        if not unique and distinct <= MOST_CATEGORIES:
            return None
        if 2 * self.words[position] < self.filled[position]:
            return "numbers mixed with words; if those mark missing values, name them with --na"
        return "text that is mostly unique" if unique else TOO_MANY_CATEGORIES

    def _is_identifier(self, position: int) -> bool:
        name = self.table.header[position]
        certain = not name or bool(_IDENTIFIER.fullmatch(name))
        if not self.table.has_header or not self.filled[position] or not (certain or _COUNTER.fullmatch(name)):
            return False
        values = self.values[position][~np.isnan(self.values[position])]
        if not certain:  # 'paid' and 'index' are identifiers only where they count the rows
            return len(values) > 2 and bool((np.diff(values) == 1).mean() > 0.8)
        whole = not self.numeric[position] or bool((values == np.rint(values)).all())
        return whole and self.distinct(position) >= 0.8 * self.filled[position]
