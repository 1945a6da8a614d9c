"""From the values that were read to rows of features."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from adaline.errors import InputError
from adaline.linear.statistics.rows import Block, is_sparse, spans
from adaline.tables.features.numeric import NumericColumn
from adaline.tables.readers.read import Request, Values
from adaline.tables.schema import Schema
from adaline.tables.screening import UNKNOWN_CATEGORY, RowScreen, Skipped, Slots

_PIECE_VALUES = 2**20


class Encoder:
    """Turns the values read for `request` into the rows that can be used."""

    def __init__(self, schema: Schema, request: Request) -> None:
        self.schema, slots = schema, Slots(request)
        self.screen = RowScreen(schema, slots, [column for column in schema.columns if column.fill is None])
        self._kinds = []
        for kind, places in schema.by_kind().items():
            columns = [schema.columns[place] for place in places]
            encode = kind.encoder(columns, [schema.spans[place].start for place in places])
            self._kinds.append((slots.of(columns), encode))
        self._plain = len(schema.plain_features)
        self._only_numbers = list(schema.by_kind()) == [NumericColumn] and self._plain == len(schema.columns)

    def piece_rows(self, least: int = 1) -> int:
        """Rows to encode at a time: one-hot coding can make a chunk a hundred times larger."""
        features = len(self.schema.features)
        return max(1, _PIECE_VALUES // features, min(least, 4 * _PIECE_VALUES // features))

    def pieces(self, values: Values, outputs: int = 1) -> Iterator[Values]:
        """`outputs` is how many values will be computed for each row."""
        rows = len(values) if is_sparse(values.numbers) and not self.schema.is_expanded else self.piece_rows()
        rows = max(1, min(rows, _PIECE_VALUES // outputs))
        return iter([values]) if rows == len(values) else (values.rows(span) for span in spans(len(values), rows))

    def __call__(self, values: Values, among: np.ndarray | None = None) -> tuple[Block, Skipped]:
        """The usable rows, of those in the mask `among`, and a count of the others."""
        usable, skipped, y, weight = self.screen(values, among)
        numbers = np.arange(values.start + 1, values.start + len(values) + 1)
        rows = None if usable.all() else np.flatnonzero(usable)
        if rows is not None:
            y, numbers, weight = y[rows], numbers[rows], None if weight is None else weight[rows]
        if weight is not None and (weight < 0).any():
            assert self.schema.weight is not None
            first = int((weight < 0).argmax())
            raise InputError(
                f"Row {numbers[first]:,} has the weight {weight[first]:g} in column '{self.schema.weight.name}'. "
                "A weight cannot be negative."
            )
        x, unknown = self._features(values, rows)
        if self.schema.expansion and self.schema.is_expanded:
            x = self.schema.expansion.encode(x.toarray() if is_sparse(x) else x)
        unknown = unknown if weight is None else unknown & (weight > 0)  # training saw no category in the other rows
        block = Block(x, y, weight, values.start, numbers)
        if not unknown.any():
            return block, skipped
        return block.take(np.flatnonzero(~unknown)), skipped + Skipped(Counter({UNKNOWN_CATEGORY: int(unknown.sum())}))

    def _features(self, values: Values, rows: np.ndarray | None) -> tuple[Any, np.ndarray]:
        """The features, and where a row's category is unknown and has no stand-in."""
        unknown = np.zeros(len(values) if rows is None else len(rows), bool)
        parts = [(slots.take(values, rows), encode) for slots, encode in self._kinds]
        if self._only_numbers and (values.complete or not np.isnan(parts[0][0].data).any()):
            return parts[0][0].data, unknown
        x = np.zeros((len(unknown), self._plain), order="F")
        for own, encode in parts:
            if (mask := encode(own._replace(data=own.data.toarray()) if is_sparse(own.data) else own, x)) is not None:
                unknown |= mask
        return x, unknown
