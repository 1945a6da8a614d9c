"""Which rows can be used, and a count of the others by their reason. Training and predicting share this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from adaline._common.text import counted
from adaline.linear.statistics.rows import is_sparse
from adaline.tables.features.column import Column, ColumnValues, named_with_counts
from adaline.tables.readers.read import Request, Values
from adaline.tables.readers.values import Matcher, as_label
from adaline.tables.schema import Schema

MISSING_VALUE, UNKNOWN_CATEGORY, OTHER_CLASS = "a missing value", "an unknown category", "another class"


@dataclass(frozen=True)
class Skipped:
    rows: Counter[str] = field(default_factory=Counter)  # by reason
    gaps: Counter[str] = field(default_factory=Counter)  # by column: the missing values that cost a row

    def __add__(self, other: Self) -> Skipped:
        return Skipped(self.rows + other.rows, self.gaps + other.gaps)

    def phrases(self) -> list[str]:
        return [
            f"{counted(count, 'row')} with {reason}" + f" in {named_with_counts(self.gaps)}" * (reason == MISSING_VALUE)
            for reason, count in self.rows.items()
        ]


class Screened(NamedTuple):
    usable: np.ndarray
    skipped: Skipped
    y: np.ndarray  # for every row: a class code, or its targets
    weight: np.ndarray | None


class Slots:
    """Finds columns among the values that were read for a request."""

    def __init__(self, request: Request) -> None:
        self._slots = {key: slot for keys in (request.numeric, request.text) for slot, key in enumerate(keys)}

    def __contains__(self, position: int) -> bool:
        return position in self._slots

    def __getitem__(self, position: int) -> int:
        return self._slots[position]

    def numbers(self, values: Values, position: int) -> np.ndarray:
        slot = self._slots[position]
        return values.numbers[:, [slot]].toarray()[:, 0] if is_sparse(values.numbers) else values.numbers[:, slot]

    def of(self, columns: Sequence[Column]) -> ColumnSlots:
        """For columns of one kind."""
        slots = [self._slots[column.position] for column in columns]
        neighbours = slots == list(range(slots[0], slots[0] + len(slots)))  # then no copy is needed
        return ColumnSlots(slice(slots[0], slots[-1] + 1) if neighbours else slots, slots, columns[0].is_text)


class ColumnSlots(NamedTuple):
    picker: slice | list[int]
    slots: list[int]
    is_text: bool

    def take(self, values: Values, rows: np.ndarray | None = None, weight: np.ndarray | None = None) -> ColumnValues:
        """`rows` are indices, or None for all; `weight` is for those rows."""
        data = (values.codes if self.is_text else values.numbers)[:, self.picker]
        if rows is not None:
            data = data[rows] if is_sparse(data) else data.T.take(rows, axis=1).T
        levels = [values.levels[slot] for slot in self.slots] if self.is_text else []
        return ColumnValues(data, levels, weight, values.complete and not self.is_text)

    def gaps(self, values: Values) -> np.ndarray | None:
        """Rows × columns, or None if it is known that no value is missing."""
        if self.is_text:
            return values.codes[:, self.picker] < 0
        return None if values.complete else np.isnan(values.numbers[:, self.picker])


class RowScreen:
    """A row is skipped if it lacks its target, its weight or a column of `required`, or is of another class."""

    def __init__(self, schema: Schema, slots: Slots, required: Sequence[Column]) -> None:
        self._slots, self._target = slots, schema.target if schema.target.position in slots else None
        self._weight = schema.weight if self._target else None
        self._code_of = Matcher(schema.classes or [])
        groups = ([column for column in required if column.is_text == is_text] for is_text in (False, True))
        self._required = [([column.name for column in group], slots.of(group)) for group in groups if group]

    def __call__(self, values: Values, among: np.ndarray | None = None) -> Screened:
        """`among` is a mask of the rows to consider; the others are neither usable nor counted."""
        y, no_target, other = self._targets(values)
        considered = ~other if among is None else among & ~other
        masks = [(names, gaps) for names, slots in self._required if (gaps := slots.gaps(values)) is not None]
        if self._target:
            masks.append(([self._target.name], no_target[:, None]))
        weight = None
        if self._weight:
            weight = self._slots.numbers(values, self._weight.position)
            masks.append(([self._weight.name], np.isnan(weight)[:, None]))

        usable, by_column = considered.copy(), dict[str, int]()
        for names, gaps in masks:
            if gaps.any():
                usable &= ~gaps.any(axis=1)
                by_column |= zip(names, gaps[considered].sum(axis=0).tolist(), strict=True)
        reasons = {MISSING_VALUE: considered ^ usable, OTHER_CLASS: other if among is None else other & among}
        rows = Counter({reason: int(np.count_nonzero(mask)) for reason, mask in reasons.items()})
        return Screened(usable, Skipped(+rows, +Counter(by_column)), y, weight)

    def labels(self, values: Values, most: int) -> tuple[np.ndarray, list[Any]]:
        """A code for each row's target, and what the codes stand for. Missing is −1, as are numbers past `most`."""
        assert self._target is not None
        if self._target.is_text:
            slot = self._slots[self._target.position]
            return values.codes[:, slot], values.levels[slot]
        numbers = self._slots.numbers(values, self._target.position)
        counted = numbers[: 32 * most]
        if len(labels := np.unique(counted)) <= most + 1:  # else it is plainly a quantity, and the rest need no codes
            labels = np.unique(counted := numbers)
        labels, codes = labels[~np.isnan(labels)][:most], np.full(len(numbers), most)
        codes[: len(counted)] = np.searchsorted(labels, counted)
        return np.where(codes < len(labels), codes, -1), [as_label(label) for label in labels.tolist()]

    def _targets(self, values: Values) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The targets or class codes, where they are missing, and where the class is another."""
        target, nowhere = self._target, np.zeros(len(values), bool)
        if target is None:
            return np.empty((len(values), 0)), nowhere, nowhere
        if target.classes is None and not target.is_text:
            numbers = self._slots.numbers(values, target.position)
            return numbers[:, None], np.isnan(numbers), nowhere
        codes, labels = self.labels(values, len(values))
        if target.classes is None:
            return codes, codes < 0, nowhere
        y = np.array([*map(self._code_of, labels), -1], np.intp)[codes]
        return y, codes < 0, (y < 0) & (codes >= 0)
