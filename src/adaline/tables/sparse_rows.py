"""A large table's rows as sparse blocks where they are mostly one-hot features.

Twenty text columns may make 2,000 features, of which a row has twenty. Dense products would take fifty times as long.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from adaline.linear.statistics.rows import Block, Result, Source, spans
from adaline.tables.encoder import Encoder
from adaline.tables.features.column import ColumnValues, Encode
from adaline.tables.readers.read import Request, Values
from adaline.tables.schema import Schema
from adaline.tables.screening import Slots
from adaline.tables.store import Store

_LEAST_PRODUCTS = 1e11  # rows × features²; dense products of fewer take less time than loading SciPy and Numba
_DENSE_VALUES = 2**20  # encoded at a time
_MOST_FILLED = 0.05  # the share of a row that is not zero; a sparse product takes as long as some forty dense ones


def sparse_pays(schema: Schema, rows: int) -> bool:
    features = len(schema.features)
    filled = sum(1 if column.is_text else len(column.features) for column in schema.columns)
    return not schema.is_expanded and rows * features**2 >= _LEAST_PRODUCTS and filled <= _MOST_FILLED * features


class SparseSource:
    """Each chunk is one block. It serves only to reduce."""

    local = False
    sparse: Source | None = None

    def __init__(self, store: Store, schema: Schema, request: Request) -> None:
        self._store, self._encoder = store, _SparseEncoder(schema, request)

    def reduce(
        self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result], least_rows: int
    ) -> Result:
        return self._store.reduce(partial(_on_chunk, function, self._encoder), merge)

    def stream(self, random: np.random.Generator | None) -> Iterator[Block]:
        raise AssertionError("the dense source streams the rows")


def _on_chunk(function: Callable[[Block], Result], encoder: Encoder, values: Values) -> Result:
    return function(encoder(values)[0])


class _SparseEncoder(Encoder):
    """A text column's distinct values are encoded as usual, and each row picks its own from them."""

    def __init__(self, schema: Schema, request: Request) -> None:
        super().__init__(schema, request)
        slots = Slots(request)
        self._columns = [(slots.of([own]), own.encoder([own], [0]), len(own.features)) for own in schema.columns]

    def _features(self, values: Values, rows: np.ndarray | None) -> tuple[Any, np.ndarray]:
        from scipy import sparse

        parts, unknown = [], np.zeros(len(values) if rows is None else len(rows), bool)
        if not len(unknown):
            return sparse.csr_array((0, len(self.schema.features))), unknown
        for slots, encode, width in self._columns:
            own = slots.take(values, rows)
            if slots.is_text:
                codes, distinct = own.data[:, 0], np.append(np.arange(len(own.levels[0])), -1)  # −1 picks the last
                x, lacking = _encoded(own._replace(data=distinct[:, None]), encode, width)
                x, lacking = x[codes], lacking[codes]
            else:
                x, lacking = _encoded(own, encode, width)
            parts.append(x)
            unknown |= lacking
        return sparse.hstack(parts, format="csr"), unknown


def _encoded(values: ColumnValues, encode: Encode, width: int) -> tuple[Any, np.ndarray]:
    """One column's features, and where its category is unknown."""
    from scipy import sparse

    pieces, unknown = [], np.zeros(len(values.data), bool)
    for span in spans(len(unknown), max(1, _DENSE_VALUES // width)):
        dense = np.zeros((span.stop - span.start, width))
        if (mask := encode(values._replace(data=values.data[span]), dense)) is not None:
            unknown[span] = mask
        pieces.append(sparse.csr_array(dense))
    return sparse.vstack(pieces, format="csr"), unknown
