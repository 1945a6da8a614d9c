"""What every kind of column provides.

The class methods take all of a table's columns of one kind together, since a table may have 100,000 of them.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from adaline._common.text import listing
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.read import Parser
from adaline.tables.readers.sample import ColumnSample

MISSING = "(missing)"


class ColumnValues(NamedTuple):
    """Some rows of the columns of one kind."""

    data: Any  # rows × columns: numbers with NaN where missing, or codes of text with −1
    levels: list[list[str]]  # for text, what each column's codes stand for
    weight: np.ndarray | None
    complete: bool  # it is known that no value is missing


# Writes each column's features into a matrix of zeros. Returns where a row's category is unknown and has no stand-in.
Encode = Callable[[ColumnValues, np.ndarray], np.ndarray | None]


@dataclass(frozen=True)
class Column(ABC):
    """A column of a table. One with only a name and a position has not learnt from the rows yet."""

    kind: ClassVar[str]
    is_text: ClassVar[bool] = False  # read as codes of categories; else as numbers

    name: str
    position: int  # from 0, in the table trained on
    fill: list[float] | None = None  # its features for a value that is missing; None skips such a row

    @classmethod
    @abstractmethod
    def recognise(cls, sample: ColumnSample, position: int, options: ColumnOptions) -> Self | None:
        """The column, if the table's first block shows it to be of this kind."""

    def reason_to_leave_out(self, sample: ColumnSample) -> str | None:
        """Going by the first block."""
        return None

    @property
    def parser(self) -> Parser | None:
        """What turns its cells into numbers, where the reader's own rules do not."""
        return None

    @property
    def words(self) -> Sequence[str]:
        """Cells that are values in this column, though elsewhere they may mark a missing one."""
        return ()

    @classmethod
    @abstractmethod
    def measure(cls, values: ColumnValues) -> Any:
        """Statistics of some training rows. They add up with ``+``."""

    @classmethod
    def unusable(cls, statistics: Any) -> dict[int, str]:
        """The columns to leave out, going by the whole table: their places among those of the kind, with the reason."""
        return {}

    @classmethod
    @abstractmethod
    def learn(cls, columns: Sequence[Self], statistics: Any, fill: bool, notes: list[str]) -> list[Self]:
        """The columns once they have learnt. What the user should know of that is added to `notes`."""

    @property
    @abstractmethod
    def features(self) -> list[str]: ...

    @property
    @abstractmethod
    def indicators(self) -> list[bool]:
        """For each feature, whether it is 0 or 1."""

    @property
    def parts(self) -> list[tuple[str, int]]:
        """Its features in runs that are one number or one set of categories: each run's name and length."""
        return [(self.name, len(self.features))] if self.is_text else [(name, 1) for name in self.features]

    @property
    def imputes(self) -> bool:
        """Whether some training rows' features depend on `fill`."""
        return False

    @classmethod
    @abstractmethod
    def encoder(cls, columns: Sequence[Self], starts: Sequence[int]) -> Encode:
        """`starts` are the places of the columns' first features."""

    @abstractmethod
    def to_json(self) -> dict[str, Any]:
        """All but its kind, name and position."""

    @classmethod
    @abstractmethod
    def from_json(cls, data: dict[str, Any], name: str, position: int) -> Self: ...


def named(columns: Sequence[Column], most: int = 6) -> str:
    return listing([f"'{column.name}'" for column in columns], most)


def named_with_counts(counts: dict[str, int], most: int = 6) -> str:
    """The largest counts first."""
    return listing([f"'{name}' ({counts[name]:,})" for name in sorted(counts, key=lambda name: -counts[name])], most)
