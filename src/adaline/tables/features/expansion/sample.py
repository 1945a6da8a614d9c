"""The rows on which the expansion is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from math import prod
from operator import add

import numpy as np

from adaline.linear.statistics.rows import Block, Rows, is_sparse, join
from adaline.linear.tuning.held_out import FEWEST_ROWS, uniform_draws
from adaline.tables.features.expansion.bases import Group
from adaline.tables.features.expansion.terms import MAX_ADDED_FEATURES

MAX_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 2**24  # rows × features, with the added ones: 134 MB
_WIDE = 1_500  # with more features, so many rows at most, since each step inverts the smaller of the two squares
_SEED = 3
_LEAST_CLASS_SHARE = 0.25  # of an even share of the sample, which each class gets if it has so many rows
_RECURRING_SHARE = 0.2  # of the distinct rows, whose features recur with another target
_TRUTH_TABLE_COPIES = 16


def sample_size(features: int) -> int:
    most = min(MAX_SAMPLE_ROWS, _SAMPLE_VALUES // (features + MAX_ADDED_FEATURES))
    return min(most, _WIDE) if features > _WIDE else most


def sampling_rates(rows: Rows) -> np.ndarray:
    """The share of each class's rows to draw, or one share for a regression.

    A rare class is drawn more heavily, as in a case-control study: its few rows hold most of what can be learnt.
    """
    size = sample_size(rows.features)
    if rows.class_counts is None or rows.count <= size:
        return np.full(1 if rows.class_counts is None else len(rows.class_counts), min(1.0, size / rows.count))
    counts = np.maximum(rows.class_counts, 1)
    rates = np.clip(_LEAST_CLASS_SHARE * size / len(counts) / counts, size / rows.count, 1)
    common = rates == size / rows.count
    rates[common] = (size - counts[~common] @ rates[~common]) / counts[common].sum()
    return rates


def draw_sample(rows: Rows, rates: np.ndarray) -> Block:
    """Rows at the `sampling_rates`, without those of weight 0. A row's number decides, so a cluster draws the same."""
    sample = join(rows.reduce(partial(_drawn, rates), add))
    return sample if sample.numbers is None else sample.take(np.argsort(sample.numbers, kind="stable"))


def reweighted(sample: Block, rates: np.ndarray) -> Block:
    """The sample with weights under which it stands for all rows again."""
    if not np.ptp(rates):
        return sample
    return sample._replace(weight=(1 if sample.weight is None else sample.weight) / rates[sample.y])


def _drawn(rates: np.ndarray, block: Block) -> list[Block]:
    wanted = uniform_draws(block, _SEED) < rates[block.y if block.y.ndim == 1 else 0]
    block = block.take(np.flatnonzero(wanted if block.weight is None else wanted & (block.weight > 0)))
    return [block._replace(x=block.x.toarray()) if is_sparse(block.x) else block]


def independent_rows(sample: Block, groups: Sequence[Group]) -> Block:
    """The sample as rows that can each be left out, the same whether a row is written twice or has weight 2.

    A copy of a row would give its target away, so copies merge into one heavier row. A table of a few recurring cases
    is the exception: there new rows will repeat old ones too, and each copy is an observation of its own.
    """
    cases = _row_codes(sample.x)
    _, first, members = np.unique(_row_codes(np.column_stack([cases, sample.y])), True, True)
    weight = np.bincount(members, sample.weight).astype(np.float64)
    order = np.argsort(first)
    first, weight = first[order], weight[order]
    complete = _has_every_combination(sample.x, groups, cases.max() + 1)
    recurring = np.mean(np.bincount(cases[first])[cases[first]] > 1) >= _RECURRING_SHARE
    copies = np.ones(len(first), np.intp)
    if (complete or recurring) and (weight == np.rint(weight)).all() and weight.max() < 2**53:
        counts = weight.astype(np.int64) // np.gcd.reduce(weight.astype(np.int64))
        copies = counts if counts.sum() <= max(len(cases), sample_size(sample.x.shape[1])) else copies
    if complete and copies.sum() < FEWEST_ROWS:  # a truth table, such as XOR's, leaves no new case to predict
        copies *= _TRUTH_TABLE_COPIES
    if len(first) < len(cases) or copies.max() > 1:
        sample = sample.take(np.repeat(first, copies))
    return Block(sample.x, sample.y, np.repeat(weight / copies, copies))


def _row_codes(x: np.ndarray) -> np.ndarray:
    """A number from 0 up for each row, which equal rows share."""
    rows = np.ascontiguousarray(x + 0.0)  # adding turns −0 into 0
    return np.unique(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel(), return_inverse=True)[1]


def _has_every_combination(x: np.ndarray, groups: Sequence[Group], cases: int) -> bool:
    levels: list[int] = []
    for group in groups:
        levels.append(int(_row_codes(x[:, group.features]).max()) + 1)
        if prod(levels) > cases:
            return False
    return sum(count > 1 for count in levels) > 1
