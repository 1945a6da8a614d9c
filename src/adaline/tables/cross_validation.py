"""Cross-validation. Each fold learns everything from its own training rows: fills, categories, scales and penalty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from operator import add
from typing import Any

import numpy as np

from adaline._common.limits import MAX_FOLD_COLUMNS, MAX_FOLD_NEURONS, MAX_FOLDS
from adaline._common.options import option
from adaline._common.validation import check_count
from adaline.errors import InputError
from adaline.linear.plan import GROUPED_VALUES, optimum_in_reach, wants_gram_matrix
from adaline.linear.scores import Score, Scorer
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.statistics.sufficient import SufficientStatistics, chan_merge, grouped_statistics, merge_groups
from adaline.linear.train import train
from adaline.tables.dataset import Dataset
from adaline.tables.encoder import Encoder
from adaline.tables.expanding import expand_schema
from adaline.tables.folds import Folds, OrderedFolds, StratifiedFolds, folds_of
from adaline.tables.readers.read import Values
from adaline.tables.refilling import refilled
from adaline.tables.schema import Schema
from adaline.tables.survey import ColumnStatistics, Survey

_MOST_SHARED_GROUPS = (
    10_000  # folds × classes; past this, merging their statistics costs more than a pass for each fold
)
_WAITING_WEIGHTS = 2**20  # folds' models wait, up to this size, so that one pass scores several


@dataclass(frozen=True)
class CrossValidation:
    count: int
    ordered: bool = False

    def __post_init__(self) -> None:
        check_count(f"{option('cv')}, the number of folds,", self.count, 2, MAX_FOLDS)

    def check_size(self, columns: int, neurons: int = 1) -> None:
        for noun, count, most in (("columns", columns, MAX_FOLD_COLUMNS), ("neurons", neurons, MAX_FOLD_NEURONS)):
            if self.count * count > most:
                raise InputError(
                    f"{self.count:,} folds of {count:,} {noun} are more than the limit of {most:,} for folds × {noun}. "
                    f"Use at most {most // count:,} folds."
                )

    def deal(self, rows: Rows, settings: Settings) -> Folds:
        if (needed := self.count + self.ordered) > rows.count:
            raise InputError(f"{self.count} folds need at least {needed} rows, and there are {rows.count}.")
        if self.ordered:
            return OrderedFolds.deal(rows, self.count)
        return StratifiedFolds.deal(rows, self.count, settings.random())

    def run(
        self, data: Dataset, settings: Settings, expand: bool = False
    ) -> tuple[Score, list[SufficientStatistics] | None]:
        """The pooled held-out score, and the statistics of all rows if they can serve for the final fit."""
        optimum_in_reach(data.rows, settings)
        folds, settings = self.deal(data.rows, settings), replace(settings, record_weights=False)
        shared = _SharedStatistics(data, folds, settings)
        parts = data.store.reduce(partial(_measure_folds, data.survey, data.encoder(data.schema), folds), _add_each)
        sizes = np.array([part[1] for part in parts])
        training_parts = _training_sums([part[0] for part in parts], self.ordered)

        scores: list[Score] = []
        waiting: dict[int, tuple[Encoder, Scorer]] = {}
        for fold, statistics in enumerate(training_parts):
            schema = data.survey.learn_columns(data.schema, statistics, [])
            counts = sizes[folds.trains(fold, np.arange(-1, folds.count))].sum(axis=0)
            if schema.classes and np.count_nonzero(counts) < 2:
                raise InputError(
                    f"The training rows of fold {fold + 1} have only one class. Cross-validation needs at least two "
                    f"rows of each of two classes{', early in the table' * self.ordered}."
                )
            alike = _has_same_features(schema, data.schema)
            same_rows = alike and not any(column.imputes for column in schema.columns)
            training_part = partial(
                Rows.seen_through,
                view=partial(_training_rows, folds, fold),
                count=int(counts.sum()),
                class_counts=counts if schema.classes else None,
            )
            rows, own_settings = training_part(data.rows if same_rows else data.rows_for(schema)), settings
            if expand:
                schema, own_settings, _ = expand_schema(schema, rows, settings)
            if schema.is_expanded:
                rows, alike = training_part(data.rows_for(schema)), False
            model = train(rows.settled(), own_settings, shared.for_fold(fold, schema) if alike else None).model
            waiting[fold] = data.encoder(schema), Scorer(model)
            if fold == folds.count - 1 or len(waiting) * model.weights.size > _WAITING_WEIGHTS:
                scores = [reduce(add, scores, data.store.reduce(partial(_score_folds, folds, waiting), add))]
                waiting = {}
        if not scores[0].weight:
            raise InputError("No held-out row could be scored: each has weight 0 or a category that its fold lacks.")
        return scores[0], shared.of_all_rows()


class _SharedStatistics:
    """Where folds have the same features, one pass gives the sufficient statistics for all of them."""

    def __init__(self, data: Dataset, folds: Folds, settings: Settings) -> None:
        self._rows, self._schema, self._folds = (rows := data.rows), data.schema, folds
        self._classes = 1 if rows.class_counts is None else len(rows.class_counts)
        groups = (folds.count + 1) * self._classes
        fits = groups <= _MOST_SHARED_GROUPS and groups * rows.features**2 <= GROUPED_VALUES
        self._usable = fits and wants_gram_matrix(rows, settings, compute_gap=True)

    @cached_property
    def _by_class(self) -> list[list[SufficientStatistics]]:
        folds, classes = self._folds, self._classes

        def by_group(block: Block) -> list[SufficientStatistics]:
            groups = (folds_of(folds, block) + 1) * classes + (block.y if block.y.ndim == 1 else 0)
            return grouped_statistics(block, groups, (folds.count + 1) * classes)

        groups = self._rows.reduce(by_group, merge_groups)
        return [groups[code::classes] for code in range(classes)]

    def for_fold(self, fold: int, schema: Schema) -> list[SufficientStatistics] | None:
        if not self._usable:
            return None
        used = np.flatnonzero(self._folds.trains(fold, np.arange(-1, self._folds.count))).tolist()
        return refilled(
            [chan_merge([parts[place] for place in used]) for parts in self._by_class], self._schema, schema
        )

    def of_all_rows(self) -> list[SufficientStatistics] | None:
        return [chan_merge(parts) for parts in self._by_class] if "_by_class" in vars(self) else None


def _has_same_features(own: Schema, whole: Schema) -> bool:
    same_scales = np.array_equal(own.penalty_scales, whole.penalty_scales, equal_nan=True)
    return own.features == whole.features and same_scales


def _row_folds(folds: Folds, values: Values) -> np.ndarray:
    return folds.of(np.arange(values.start + 1, values.start + len(values) + 1))


def _measure_folds(
    survey: Survey, encoder: Encoder, folds: Folds, values: Values
) -> list[tuple[ColumnStatistics, np.ndarray]]:
    """The columns' statistics and the rows of each class: for the rows that are never tested, then for each fold."""
    screened, own = encoder.screen(values), _row_folds(folds, values)
    codes = screened.y if screened.y.ndim == 1 else np.zeros(len(values), np.intp)
    classes = len(encoder.schema.classes or "1")
    return [
        (survey.measure_columns(values, screened, among), np.bincount(codes[among & screened.usable], None, classes))
        for among in (own == fold for fold in range(-1, folds.count))
    ]


def _add_each(left: Sequence[tuple[Any, Any]], right: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    return [(mine[0] + theirs[0], mine[1] + theirs[1]) for mine, theirs in zip(left, right, strict=True)]


def _training_sums(parts: list[ColumnStatistics], ordered: bool) -> Iterator[ColumnStatistics]:
    """For each fold, the sum of the parts that it trains on. Halving takes K·log K additions, and no subtraction."""

    def halve(before_and_after: ColumnStatistics, own: list[ColumnStatistics]) -> Iterator[ColumnStatistics]:
        if len(own) == 1:
            yield before_and_after
            return
        early, late = own[: len(own) // 2], own[len(own) // 2 :]
        yield from halve(before_and_after if ordered else before_and_after + reduce(add, late), early)
        yield from halve(before_and_after + reduce(add, early), late)

    return halve(parts[0], parts[1:])


def _training_rows(folds: Folds, fold: int, block: Block) -> Block:
    return block.take(np.flatnonzero(folds.trains(fold, folds_of(folds, block))))


def _score_folds(folds: Folds, models: dict[int, tuple[Encoder, Scorer]], values: Values) -> Score:
    def scores() -> Iterator[Score]:
        widest = min((encoder for encoder, _ in models.values()), key=Encoder.piece_rows)
        for piece in widest.pieces(values):
            own = _row_folds(folds, piece)
            yield from (scorer(encoder(piece, own == fold)[0]) for fold, (encoder, scorer) in models.items())

    return reduce(add, scores())
