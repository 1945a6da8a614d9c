"""What each column is, going by the first block: the target, the weight, a kind of feature, or one to leave out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from adaline._common.options import option
from adaline.errors import InputError
from adaline.tables.features.categorical import CategoricalColumn
from adaline.tables.features.column import Column
from adaline.tables.features.kinds import KINDS
from adaline.tables.features.numeric import NumericColumn
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Request
from adaline.tables.readers.sample import ColumnSample
from adaline.tables.readers.table import Table, as_list
from adaline.tables.schema import Schema, WeightColumn
from adaline.tables.target import EXACT_INTEGERS, Target

_FEW_CLASSES = 20  # a text target with no more values than this is taken for classes, however few its rows


@dataclass(frozen=True)
class Choice:
    schema: Schema  # its columns have not learnt yet
    request: Request
    insisted: frozenset[int]  # the user named these, so they are not left out
    ignored: dict[int, str]  # by position, with the reason
    notes: list[str]


def choose_columns(table: Table, reading: ReadOptions, options: ColumnOptions) -> Choice:
    dropped, declared = ([] if own is None else table.find_all(own) for own in (options.drop, options.categorical))
    listed = None if options.features is None else table.find_all(options.features)
    weight = None if options.weight is None else table.find(options.weight)
    sample, notes = None if table.sparse else ColumnSample(table, reading), list[str]()
    target = _default_target(table, sample, options, notes) if options.target is None else table.find(options.target)
    for role, clash in {
        "dropped": target in dropped,
        "a feature": target in (listed or ()),
        "the weight": target == weight,
    }.items():
        if clash:
            how = (
                "the target"
                if options.target is not None
                else f"the last column and so the target; see {option('target')}"
            )
            raise InputError(f"'{table.names[target]}' cannot be {role}: it is {how}.")
    if weight in declared:
        raise InputError(f"'{table.names[weight]}' holds the row weights, so it cannot be categorical.")

    if declared and sample is None:
        raise InputError(
            f"{table.name} is a sparse table of numbers, so it cannot have {option('categorical')} columns."
        )
    insisted, ignored = frozenset([*(listed or ()), *declared]), dict.fromkeys(dropped, "dropped as asked")
    columns = []
    for position in range(len(table.names)) if listed is None else listed:
        if position == target or position in ignored or (position == weight and listed is None):
            continue
        column = _column(table, None if position == weight else sample, position, options, position in declared)
        if position not in insisted and (reason := _reason_to_leave_out(table, sample, column)):
            ignored[position] = reason
        else:
            columns.append(column)
    others = set(range(len(table.names))) - {target, weight, *ignored, *(column.position for column in columns)}
    ignored |= dict.fromkeys(others, "not among the features asked for")

    schema = Schema(
        columns,
        _target(table, sample, target, options, target in declared),
        len(table.names),
        table.has_header,
        None if weight is None else WeightColumn(table.names[weight], weight),
        tuple(reading.na),
    )
    optional = (column.position for column in columns if column.position not in insisted)
    doubtful = frozenset(position for position in optional if sample and 2 * sample.filled[position] < sample.rows)
    request = replace(
        schema.request(with_target=True),
        doubtful=doubtful,
        forbid_missing=options.missing == "error",
        features=frozenset(column.position for column in columns),
    )
    return Choice(schema, request, insisted, ignored, notes)


def _default_target(table: Table, sample: ColumnSample | None, options: ColumnOptions, notes: list[str]) -> int:
    """The last column; or, where a header shows that to be remarks after the numbers, the one before it."""
    last = table.default_target
    if sample is None or last < 2 or not table.has_header or options.task or options.categorical:
        return last
    if sample.numeric[last] or not sample.numeric[last - 1] or not _hardly_repeats(sample, last):
        return last
    notes.append(
        f"The last column, '{table.names[last]}', is mostly unique text, so the target is "
        f"'{table.names[last - 1]}'. Name another with {option('target')}."
    )
    return last - 1


def _column(table: Table, sample: ColumnSample | None, position: int, options: ColumnOptions, declared: bool) -> Column:
    """With no `sample` to judge by, as for a sparse table or the row weights, it holds numbers."""
    if sample is None:
        return NumericColumn(table.names[position], position)
    if declared:
        return CategoricalColumn.declared(sample, position)
    return next(filter(None, (kind.recognise(sample, position, options) for kind in KINDS.values())))


def _reason_to_leave_out(table: Table, sample: ColumnSample | None, column: Column) -> str | None:
    if sample is None or column.position in table.not_data:
        return table.not_data.get(column.position)
    # Dates under a blank header, as pandas writes a time series, are data.
    if not column.parser and sample.is_identifier(column.position):
        return "an identifier"
    return column.reason_to_leave_out(sample)


def _target(table: Table, sample: ColumnSample | None, position: int, options: ColumnOptions, declared: bool) -> Target:
    name, wanted = table.names[position], None if options.classes is None else as_list(options.classes)
    if sample is None or options.task == "regress":  # the reader names the first cell that is not a number
        return Target(name, position, classes=wanted)
    is_text = declared or position in table.categorical or not sample.numeric[position]
    if not is_text and (np.abs(sample.values[position]) >= EXACT_INTEGERS).any():
        is_text = bool(options.task) or sample.distinct(position) == 2
    elif is_text and not (options.task or declared) and _hardly_repeats(sample, position):
        raise InputError(
            f"The target '{name}' is mostly unique text, so it cannot be learnt. "
            f"Name the right column with {option('target')}, or insist with {option('task', 'classify')}."
        )
    words = sample.literal_words(position) if is_text else ()
    return Target(name, position, is_text, wanted, words, position in table.booleans)


def _hardly_repeats(sample: ColumnSample, position: int) -> bool:
    return sample.distinct(position) > max(_FEW_CLASSES, sample.filled[position] / 2)
