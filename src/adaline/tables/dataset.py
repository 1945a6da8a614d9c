"""From tables to training rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adaline._common.options import option
from adaline._common.text import listing
from adaline.errors import InputError
from adaline.linear.statistics.rows import EPSILON, ArraySource, Rows, is_sparse
from adaline.tables.encoder import Encoder
from adaline.tables.options import ColumnOptions
from adaline.tables.read_report import ReadReport
from adaline.tables.readers.opening import can_reread, open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Progress, Request
from adaline.tables.readers.table import LateColumn, Table
from adaline.tables.readers.values import Matcher
from adaline.tables.schema import Schema
from adaline.tables.selection import Choice, choose_columns
from adaline.tables.sparse_rows import SparseSource, sparse_pays
from adaline.tables.store import LocalStore, Store
from adaline.tables.survey import Survey


@dataclass
class Dataset:
    schema: Schema
    rows: Rows
    read_report: ReadReport
    store: Store
    survey: Survey
    single_precision: set[int]  # positions of columns

    def encoder(self, schema: Schema) -> Encoder:
        return Encoder(schema, self.survey.choice.request)

    def rows_for(self, schema: Schema) -> Rows:
        """The same rows, with the features of another schema of the same columns."""
        source = self.store.source(self.encoder(schema), self.rows.count)
        if not isinstance(source, ArraySource) and sparse_pays(schema, self.rows.count):
            source.sparse = SparseSource(self.store, schema, self.survey.choice.request)
        single = np.zeros(len(schema.features), bool)
        for column, span in zip(schema.columns, schema.spans, strict=True):
            single[span.start] = column.position in self.single_precision
        whole: Any = source.whole.x if isinstance(source, ArraySource) else None
        sparse = whole is not None and is_sparse(whole)
        return replace(
            self.rows,
            source=source,
            features=len(schema.features),
            precision=np.where(single, np.finfo(np.float32).eps, EPSILON),
            density=whole.size / max(1, whole.shape[0] * whole.shape[1]) if sparse else None,
            penalty_scales=schema.penalty_scales,
        )


@contextmanager
def open_dataset(
    sources: Sequence[Any],
    reading: ReadOptions,
    options: ColumnOptions,
    progress: Progress | None = None,
    cluster: Callable[[Sequence[Any], ReadOptions, Request], Store] | None = None,
    check_size: Callable[[int], Any] | None = None,
    by_rows: bool = False,
) -> Iterator[Dataset]:
    """Parse the sources once. The rows can be passed over until the block ends.

    `check_size` is told roughly how many features there are before the long read, so that it can refuse. `by_rows`
    keeps the values row by row, which the online solver needs.
    """

    def surveyed(stack: ExitStack, known: list[str]) -> Dataset:
        table = stack.enter_context(open_table(sources[0], reading, known))
        choice = choose_columns(table, reading, options)
        if table.may_have_more_columns and options.features is None:
            choice = replace(choice, request=replace(choice.request, all_columns_of=table.name))
        _check_features_left(choice.schema, choice.ignored, table)
        if check_size:
            check_size(len(choice.schema.columns) - len(choice.request.doubtful))
        store: Store = (
            cluster(sources, reading, choice.request)
            if cluster
            else LocalStore(table, sources, reading, choice.request, progress, by_rows)
        )
        return _surveyed(stack.enter_context(closing(store)), table, choice, options)

    with ExitStack() as stack:
        try:
            data = surveyed(stack, [])
        except LateColumn as late:
            if not all(map(can_reread, sources)):
                raise
            stack.close()
            data = surveyed(stack, [late.name])
        yield data


def _surveyed(store: Store, table: Table, choice: Choice, options: ColumnOptions) -> Dataset:
    survey, ignored = Survey(choice, options, choice.schema), dict(choice.ignored)
    statistics = store.survey(survey)
    notes = choice.notes + table.notes + statistics.notes
    while late := survey.left_out(statistics):  # rows that were skipped for these columns come back
        ignored |= late
        kept = [column for column in survey.schema.columns if column.position not in late]
        _check_features_left(schema := replace(survey.schema, columns=kept), ignored, table)
        survey = Survey(choice, options, schema)
        statistics = store.survey(survey)

    schema = survey.learn(statistics, notes)
    used, class_counts = statistics.rows - statistics.skipped.rows.total(), None
    if schema.classes is not None:
        class_counts, code_of = np.zeros(len(schema.classes), np.intp), Matcher(schema.classes)
        for label, count in statistics.class_counts.items():
            class_counts[code_of(label)] += count
    names = {table.names[position]: ignored[position] for position in sorted(ignored)}
    counted = Rows(None, used, 0, targets=int(class_counts is None), class_counts=class_counts)
    report = ReadReport(used, statistics.skipped, names, notes)
    data = Dataset(schema, counted, report, store, survey, table.single_precision)
    data.rows = data.rows_for(schema)
    return data


def _check_features_left(schema: Schema, ignored: dict[int, str], table: Table) -> None:
    if schema.columns:
        return
    reasons = listing([f"'{table.names[position]}' ({reason})" for position, reason in ignored.items()], 6)
    advice = f"Left out: {reasons}. Name features with {option('features')}."
    advice = advice if ignored else f"If it has more, see {option('sep')}."
    raise InputError(f"{table.name} has no column to learn from beside the target. {advice}")
