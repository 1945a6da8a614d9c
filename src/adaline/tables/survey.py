"""What only the whole table can tell: its classes, its columns' statistics, and the rows that cannot be used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from adaline._common.limits import MAX_CLASSES, MAX_FEATURES
from adaline._common.options import option
from adaline.errors import InputError
from adaline.linear.model import check_class_count
from adaline.tables.features.categorical import TOO_VARIED
from adaline.tables.features.column import named_with_counts
from adaline.tables.labels import count_labels
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.read import Values
from adaline.tables.schema import Schema
from adaline.tables.screening import RowScreen, Screened, Skipped, Slots
from adaline.tables.selection import Choice


@dataclass(frozen=True)
class ColumnStatistics:
    """Of the training rows: one entry for each kind of column."""

    kinds: list[Any]

    def __add__(self, other: Self) -> ColumnStatistics:
        return ColumnStatistics([mine + theirs for mine, theirs in zip(self.kinds, other.kinds, strict=True)])


@dataclass(frozen=True)
class TableStatistics:
    """These merge over chunks. Columns are known by position."""

    rows: int
    skipped: Skipped
    gaps: np.ndarray  # for each column, over all rows; words among numbers count too
    strays: Counter[int]  # words among numbers
    faults: dict[int, str]  # the first of those, as a message
    labels: Counter[Any]  # the target's values over all rows, up to a few more than can be classes
    class_counts: Counter[Any]  # the same over the rows that are used
    columns: ColumnStatistics
    decimal: str | None
    notes: list[str]


class Survey:
    def __init__(self, choice: Choice, options: ColumnOptions, schema: Schema) -> None:
        """`schema` has the columns that are still in use."""
        self.choice, self.options, self.schema, slots = choice, options, schema, Slots(choice.request)
        self._fill = options.missing == "mean"
        self.screen = RowScreen(schema, slots, [] if self._fill else schema.columns)
        self._kinds = [
            (kind, places, slots.of([schema.columns[place] for place in places]))
            for kind, places in schema.by_kind().items()
        ]
        # Past this many values the count is of no more use, and must not grow with the table.
        self._most_labels = MAX_CLASSES if schema.target.is_text or options.task == "classify" else 2

    def measure(self, values: Values) -> TableStatistics:
        screened = self.screen(values)
        gaps = np.zeros(len(self.schema.columns), np.intp)
        for _, places, slots in self._kinds:
            if (mask := slots.gaps(values)) is not None:
                gaps[places] = mask.sum(axis=0)
        codes, labels = self.screen.labels(values, self._most_labels + 1)
        return TableStatistics(
            len(values),
            screened.skipped,
            gaps,
            Counter(values.strays),
            values.faults,
            Counter(labels),
            count_labels(codes[screened.usable & (codes >= 0)], labels),
            self.measure_columns(values, screened),
            values.decimal,
            values.notes,
        )

    def measure_and_keep(self, chunks: Iterable[Values], keep: Callable[[Values], None]) -> TableStatistics | None:
        """The first pass, which hands each chunk on to be kept for later ones. None if there are no rows."""
        total, strings = None, dict[str, str]()
        for values in chunks:
            total = self.measure(values) if total is None else self.merge(total, self.measure(values))
            # Every chunk has its own list of a column's categories, but they can share the strings.
            values.levels = [list(map(strings.setdefault, own, own)) for own in self._trimmed(values, total).levels]
            keep(values)
        return total

    def measure_columns(self, values: Values, screened: Screened, among: np.ndarray | None = None) -> ColumnStatistics:
        """Over the usable rows, of those in the mask `among`. A row of weight 0 teaches nothing."""
        used, weight = screened.usable if among is None else screened.usable & among, screened.weight
        used = used if weight is None else used & (weight != 0)
        rows = None if used.all() else np.flatnonzero(used)
        weight = None if weight is None else np.abs(weight[used])  # the encoder refuses a negative one, with its row
        return ColumnStatistics([kind.measure(slots.take(values, rows, weight)) for kind, _, slots in self._kinds])

    def merge(self, total: TableStatistics, more: TableStatistics) -> TableStatistics:
        labels, class_counts = (
            mine if len(mine) > self._most_labels else mine + theirs
            for mine, theirs in ((total.labels, more.labels), (total.class_counts, more.class_counts))
        )
        if len(class_counts) > MAX_CLASSES:
            check_class_count(len(class_counts))
        return TableStatistics(
            total.rows + more.rows,
            total.skipped + more.skipped,
            total.gaps + more.gaps,
            total.strays + more.strays,
            more.faults | total.faults,
            labels,
            class_counts,
            total.columns + more.columns,
            more.decimal or total.decimal,
            total.notes + more.notes,
        )

    def _unusable(self, statistics: ColumnStatistics) -> dict[int, str]:
        """The columns that their kind would leave out. One that the user named stays, unless it is past the limit."""
        reasons = {}
        for (kind, places, _), own in zip(self._kinds, statistics.kinds, strict=True):
            for place, reason in kind.unusable(own).items():
                column = self.schema.columns[places[place]]
                if column.position not in self.choice.insisted:
                    reasons[column.position] = reason
                elif reason == TOO_VARIED:
                    raise InputError(f"Column '{column.name}' is {reason}, which is the limit.")
        return reasons

    def _trimmed(self, values: Values, total: TableStatistics) -> Values:
        """Without the text of columns that have proved too varied, which would otherwise fill the memory."""
        for position, reason in self._unusable(total.columns).items():
            if reason == TOO_VARIED:
                values.levels[self.choice.request.text.index(position)] = []
        return values

    def left_out(self, table: TableStatistics) -> dict[int, str]:
        """Columns with too few values go first, since the rows that they cost bear on the judgement of the others."""
        reasons = {}
        for column, gaps in zip(self.schema.columns, table.gaps.tolist(), strict=True):
            strays = table.strays[column.position]
            if column.position in self.choice.insisted:
                continue
            if strays > table.rows - gaps:
                advice = f"to use it, name it with {option('categorical')}"
                reasons[column.position] = f"nearly empty in the first rows, and text later; {advice}"
            elif gaps == table.rows:
                reasons[column.position] = "no values"
            elif not self._fill and 2 * (gaps - strays) > table.rows:
                reasons[column.position] = "more than half missing"
        unusable = self._unusable(table.columns)
        trimmed = {position: reason for position, reason in unusable.items() if reason == TOO_VARIED}
        return trimmed | reasons if reasons else unusable

    def learn(self, table: TableStatistics, notes: list[str]) -> Schema:
        """The decisions that this takes are added to `notes`."""
        for column in self.schema.columns:
            if column.position in table.faults:
                raise InputError(table.faults[column.position])
        self.schema.target.check_wanted(self.options, table.labels)
        if table.rows == table.skipped.rows.total():
            raise InputError(
                f"No rows are left: each has a missing value, in {named_with_counts(table.skipped.gaps)}. "
                f"See {option('target')}, {option('drop')} and {option('missing')}."
            )
        target = self.schema.target.learn(self.options, table.labels, table.class_counts, notes)
        return self.learn_columns(replace(self.schema, target=target, decimal=table.decimal), table.columns, notes)

    def learn_columns(self, schema: Schema, statistics: ColumnStatistics, notes: list[str]) -> Schema:
        columns = list(schema.columns)
        for (kind, places, _), own in zip(self._kinds, statistics.kinds, strict=True):
            learnt = kind.learn([columns[place] for place in places], own, self._fill, notes)
            for place, column in zip(places, learnt, strict=True):
                columns[place] = column
        if sum(len(column.features) for column in columns) > MAX_FEATURES:
            raise InputError(
                f"The columns make more than {MAX_FEATURES:,} features, which is the limit. "
                f"Leave some out with {option('drop')}, first the text columns with the most values."
            )
        return replace(schema, columns=columns)
