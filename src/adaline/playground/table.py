"""A sample of the user's table, from which any two columns become a set of points."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from adaline._common.text import counted
from adaline.errors import InputError
from adaline.playground.datasets import MOST_POINTS, Dataset
from adaline.tables.labels import merge_spellings
from adaline.tables.readers.opening import open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Request, read
from adaline.tables.readers.sample import ColumnSample
from adaline.tables.readers.values import Matcher

MOST_CLASSES = 20
NONE = -1  # as the class column: fit a line. As the class 0: all other classes
# More rows are kept than are shown, so that two rare classes still fill the plot.
_MOST_ROWS, _MOST_VALUES = 10_000, 4_000_000


class Columns(NamedTuple):
    """Positions in the table, and among the classes of `target`."""

    across: int
    up: int
    target: int = NONE
    positive: int = 1
    negative: int = NONE


@dataclass(frozen=True)
class TableSample:
    name: str
    names: list[str]
    rows: int  # in the whole table
    numbers: dict[int, np.ndarray]  # by position; NaN where missing
    classes: dict[int, tuple[list[str], np.ndarray]]  # the labels, and each row's code or −1
    tickets: np.ndarray  # the rows with the lowest are shown
    dull: set[int]  # identifiers and constants, which are not shown first
    target: int  # the column that `adaline train` would learn

    @staticmethod
    def read(source: Any, reading: ReadOptions) -> TableSample:
        with open_table(source, reading) as table:
            first, width = ColumnSample(table, reading), len(table.names)
            filled = [i for i in range(width) if first.filled[i] and i not in table.not_data]
            numeric = [i for i in filled if first.numeric[i]]
            text = [i for i in filled if not first.numeric[i] and first.distinct(i) <= MOST_CLASSES]
            if len(numeric) < 2:
                raise InputError(f"The playground needs two columns of numbers, and {table.name} has {len(numeric)}.")
            request = Request({i: table.names[i] for i in numeric + text}, numeric, text, width, table.has_header)
            most = int(np.clip(_MOST_VALUES // width, MOST_POINTS, _MOST_ROWS))
            numbers, words = np.empty((0, len(numeric))), np.empty((0, len(text)), object)
            random, tickets, rows = np.random.default_rng(0), np.empty(0), 0
            for values in read([table], reading, request):
                drawn = np.append(tickets, random.random(len(values)))
                kept = np.sort(np.argsort(drawn)[:most])
                old, new = kept[kept < len(tickets)], kept[kept >= len(tickets)] - len(tickets)
                labels, block = np.empty((len(new), len(text)), object), values.numbers[new]
                for slot, levels in enumerate(values.levels):
                    labels[:, slot] = np.array([*levels, None], object)[values.codes[new, slot]]
                numbers = np.vstack([numbers[old], block if isinstance(block, np.ndarray) else block.toarray()])
                words, tickets, rows = np.vstack([words[old], labels]), drawn[kept], rows + len(values)
        columns = dict(zip(numeric, numbers.T, strict=True))
        cells = sorted([*columns.items(), *zip(text, words.T, strict=True)], key=lambda item: item[0])
        classes = {position: coded for position, column in cells if (coded := _as_classes(column))}
        dull = {i for i, column in columns.items() if first.is_identifier(i) or len(np.unique(column)) < 2}
        return TableSample(
            Path(table.name).name, table.names, rows, columns, classes, tickets, dull, table.default_target
        )

    def first_choice(self) -> Columns:
        useful = sorted(self.numbers, key=lambda position: position in self.dull)
        targets = {*self.numbers, *self.classes} - self.dull
        last = self.target if self.target in targets else max(targets, default=useful[-1])
        others = [position for position in useful if position != last]
        two_valued = last in self.classes and len(self.classes[last][0]) == 2
        if len(others) > 1 and (last not in self.numbers or two_valued):
            return self.with_target(Columns(others[0], others[1]), last)
        return Columns(others[0], last)

    def with_target(self, columns: Columns, target: int) -> Columns:
        """Its two commonest classes are shown first."""
        if target not in self.classes:
            return columns._replace(target=target)
        codes = self.classes[target][1]
        negative, positive = sorted(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[:2].tolist())
        return Columns(columns.across, columns.up, target, positive, negative)

    def dataset(self, columns: Columns) -> Dataset:
        if not {columns.across, columns.up} <= self.numbers.keys() or columns.target not in (NONE, *self.classes):
            raise InputError("The table has no such column.")
        points = np.column_stack([self.numbers[columns.across], self.numbers[columns.up], np.zeros(len(self.tickets))])
        usable, classes = ~np.isnan(points).any(axis=1), None
        if columns.target != NONE:
            labels, codes = self.classes[columns.target]
            if not (0 <= columns.positive < len(labels) and NONE <= columns.negative < len(labels)):
                raise InputError("The table has no such class.")
            points[:, 2] = positive = codes == columns.positive
            usable &= positive | (codes >= 0 if columns.negative == NONE else codes == columns.negative)
            classes = ["the others" if columns.negative == NONE else labels[columns.negative], labels[columns.positive]]
        if not (rows := np.flatnonzero(usable)).size:
            raise InputError("No row has a value in each of these columns.")
        shown = np.sort(rows[np.argsort(self.tickets[rows])[:MOST_POINTS]])
        hint = f"Showing {len(shown):,} of {counted(self.rows, 'row')}."
        if len(rows) < len(usable):
            hint += " Rows with a missing value or another class are left out."
        if len(shown) < len(rows) or len(usable) < self.rows:
            hint += " These are a random sample."
        return Dataset(self.name, hint, points[shown], [self.names[columns.across], self.names[columns.up]], classes)


def _as_classes(column: np.ndarray) -> tuple[list[str], np.ndarray] | None:
    """None unless the column has few enough values to be classes."""
    filled = np.not_equal(column, np.array(None)) if column.dtype == object else ~np.isnan(column)
    values, codes = np.unique(column[filled], return_inverse=True)
    if column.dtype == object:  # a rare spelling joins the usual one, as in training
        usual = sorted(merge_spellings("", Counter(column[filled]), notes=[]))
        values, codes = np.array(usual, object), np.array(list(map(Matcher(usual), values)), np.intp)[codes]
    if not 2 <= len(values) <= MOST_CLASSES:
        return None
    every = np.full(len(column), -1)
    every[filled] = codes
    return [value if isinstance(value, str) else f"{value:.12g}" for value in values], every
