"""Finds a column that alone gives the target away, which usually means that it was computed from the target.

The rows of a sample are sorted by the column. If neighbours then have nearly the same target, the column fixes it,
whatever the shape of the relation. Their mean squared difference is compared with that of random pairs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from adaline._common.splitmix import one_in
from adaline.linear.statistics.rows import Block, Rows, is_sparse, join
from adaline.tables.schema import Schema

_MOST_ROWS, _MOST_VALUES, _LEAST_ROWS = 2000, 2**18, 40
_UNEXPLAINED = 0.005  # the share of the target's variation that such a column may leave
_LEAST_CHANGES = 15  # of class, between random neighbours; with fewer, chance can sort the classes


@dataclass(frozen=True)
class LeakSampler:
    stride: int  # 0 for a sparse table, which is not searched

    @staticmethod
    def of(rows: Rows) -> LeakSampler:
        wanted = min(_MOST_ROWS, max(2 * _LEAST_ROWS, _MOST_VALUES // rows.features))
        return LeakSampler(-(-rows.count // wanted) if rows.density is None else 0)

    def __call__(self, block: Block) -> list[Block]:
        if not self.stride or block.numbers is None:
            return []
        taken = block.take(np.flatnonzero(one_in(self.stride, block.numbers)))
        return [taken._replace(x=taken.x.toarray()) if is_sparse(taken.x) else taken]


def leaking_columns(schema: Schema, sample: list[Block]) -> list[str]:
    if len(schema.columns) < 2 or sum(len(block.y) for block in sample) < _LEAST_ROWS:
        return []
    rows = join(sample)
    rows = rows.take(np.random.default_rng(0).permutation(len(rows.y)))  # ties must not keep the table's order
    keys = rows.x[:, [span.start for span in schema.spans]]
    for place, (column, span) in enumerate(zip(schema.columns, schema.spans, strict=True)):
        if column.is_text:
            keys[:, place] = rows.x[:, span].argmax(axis=1)
    order = np.argsort(keys, axis=0, kind="stable")
    tied = np.diff(np.take_along_axis(keys, order, axis=0), axis=0) == 0
    # Where most neighbours share their value, the steps between values say nothing, so only ties are compared.
    compared = tied | (2 * tied.mean(axis=0) < 1)
    if schema.classes is None:
        differences, by_chance = np.diff(rows.y[:, 0][order], axis=0) ** 2 * compared, 2 * rows.y.var()
        left = differences.sum(axis=0)
        enough = np.count_nonzero(rows.y != np.median(rows.y)) >= _LEAST_CHANGES
    else:
        shares = np.bincount(rows.y) / len(rows.y)
        changes, by_chance = (np.diff(rows.y[order], axis=0) != 0) & compared, 1 - shares.dot(shares)
        unavoidable = (np.count_nonzero(shares) - 1) * compared.all(axis=0)  # from each class to the next
        left = changes.sum(axis=0) - unavoidable
        enough = by_chance * len(rows.y) >= _LEAST_CHANGES + 2 * np.count_nonzero(shares)
    leaks = enough & (left < _UNEXPLAINED * by_chance * compared.sum(axis=0))
    return [schema.columns[place].name for place in np.flatnonzero(leaks).tolist()]
