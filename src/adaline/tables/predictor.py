"""A model together with its schema, applied to tables as they come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from adaline._common.options import option
from adaline.errors import InputError
from adaline.linear.model import Model
from adaline.linear.scores import Score, Scorer
from adaline.linear.statistics.rows import Block
from adaline.tables.encoder import Encoder
from adaline.tables.options import ColumnName, ColumnNames
from adaline.tables.read_report import ReadReport
from adaline.tables.readers.opening import as_sources, open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Progress, Request, read
from adaline.tables.readers.table import Table, as_list
from adaline.tables.schema import Schema


@dataclass
class Reading:
    """One reading of a table: what the user asked for, and the report that it leaves."""

    data: Any
    options: ReadOptions = field(default_factory=ReadOptions)
    progress: Progress | None = None
    target: ColumnName | None = None  # where the model has another name for it
    keep: ColumnNames | None = None
    report: ReadReport = field(default_factory=ReadReport)


class Piece(NamedTuple):
    """Some of a table's rows."""

    usable: Block
    length: int  # with those that cannot be used
    kept: dict[str, pl.Series]

    def spread(self, results: np.ndarray, blank: float = np.nan) -> np.ndarray:
        """From a result for each usable row to one for every row."""
        if len(results) == self.length or self.usable.numbers is None:
            return results
        every = np.full((self.length, *results.shape[1:]), blank, results.dtype)
        every[self.usable.numbers - 1 - self.usable.start] = results
        return every


@dataclass(frozen=True)
class Predictor:
    schema: Schema
    model: Model

    @property
    def neuron_names(self) -> list[str]:
        """Each says first the class whose target is 1."""
        classes, multiclass = self.schema.classes, self.model.multiclass
        if classes is None or multiclass is None:
            return [self.schema.target.name]
        if multiclass.scheme == "rest":
            return [f"{label} vs rest" for label in classes]
        pairs = zip(*np.triu_indices(len(classes), 1), strict=True)
        return [f"{classes[second]} vs {classes[first]}" for first, second in pairs]

    def predict(self, piece: Piece, outputs: np.ndarray | None = None) -> np.ndarray:
        """For each row its class code, or −1; for regression, rows × targets, or NaN.

        `outputs` are those of the usable rows, if the caller has them already.
        """
        finish, blank = (self.model.decide, -1) if self.model.multiclass else (np.asarray, np.nan)
        return piece.spread(self.outputs(piece, finish) if outputs is None else finish(outputs), blank)

    def outputs(self, piece: Piece, finish: Callable[[np.ndarray], np.ndarray] = np.asarray) -> np.ndarray:
        """`finish(outputs)` for each usable row."""
        if not len(piece.usable.y):
            return finish(np.empty((0, len(self.model.bias))))
        return self.model.apply(piece.usable.x, finish)

    def score(self, reading: Reading, observe: Callable[[Block], None] | None = None) -> Score:
        """`observe` is shown each block of usable rows."""
        if self.model.multiclass is None and len(self.model.bias) > 1:
            raise InputError("This model has several targets, and a table is evaluated against one.")
        scorer, total = Scorer(self.model), None
        for block, _, _ in self.pieces(reading, with_target=True):
            if len(block.y):
                total = scorer(block) if total is None else total + scorer(block)  # type: ignore[operator]
                if observe:
                    observe(block)
        if total is None or not total.weight:
            reasons = " or ".join([*reading.report.skipped.rows, *["weight 0"] * (total is not None)])
            raise InputError(f"No rows are left to evaluate: each has {reasons}.")
        return total

    def pieces(self, reading: Reading, with_target: bool = False) -> Iterator[Piece]:
        """Every row of the table, in order. `reading.report` is complete after the last."""
        schema, sources, report = self.schema, as_sources(reading.data), reading.report
        options = replace(reading.options, na=[*schema.missing_tokens, *reading.options.na])
        known = [column.name for column in schema.columns] if schema.has_header else []
        if known:  # JSON lines are searched for these, if their first block lacks one
            known += _names_in(reading.keep)
            known += _names_in([schema.target.name if reading.target is None else reading.target]) * with_target
            known += [schema.weight.name] if schema.weight and with_target else []
        with open_table(sources[0], options, known) as table:
            if with_target:
                schema = self._with_weight_in(self._with_target_in(table, reading.target), table, report)
            request = schema.request(with_target)
            used = set(request.positions_in(table).values())
            used.add(table.named(schema.target.name) if table.has_header else schema.target.position)  # type: ignore[arg-type]
            report.ignored = {name: "not in the model" for i, name in enumerate(table.names) if i not in used}
            report.notes += table.notes
            kept = [] if reading.keep is None else table.find_all(reading.keep)
            request, encoder = _keeping(request, table, kept), Encoder(schema, request)
            for chunk in read([table, *sources[1:]], options, request, reading.progress):
                report.notes += chunk.notes
                for values in encoder.pieces(chunk, len(self.model.bias)):
                    block, skipped = encoder(values)
                    report.rows += len(block.y)
                    report.skipped += skipped
                    yield Piece(
                        block, len(values), {table.names[i]: own for i, own in zip(kept, values.kept, strict=True)}
                    )
            if not report.rows and not report.skipped.rows:
                raise InputError(f"{table.name} has no rows of data.")

    def _with_target_in(self, table: Table, target: ColumnName | None) -> Schema:
        """An estimator may not know its target's name: then it is the one column that is not a feature."""
        schema = self.schema
        if target is not None:
            position = table.find(target)
            if not (schema.has_header and table.has_header) and position != schema.target.position:
                raise InputError(
                    f"Columns go by position here, so the target must be column {schema.target.position + 1}."
                )
        elif schema.has_header and table.has_header and not schema.target.name:
            spare = set(range(len(table.names))) - {table.named(column.name) for column in schema.columns}
            spare -= set(table.not_data)
            if len(spare) != 1:
                raise InputError(f"The model does not name its target. Name the column with {option('target')}.")
            position = spare.pop()
        else:
            return schema
        return replace(schema, target=replace(schema.target, name=table.names[position]))

    @staticmethod
    def _with_weight_in(schema: Schema, table: Table, report: ReadReport) -> Schema:
        if schema.weight is None:
            return schema
        if schema.has_header and table.has_header and table.named(schema.weight.name) is None:
            report.notes.append(f"There is no column '{schema.weight.name}' of row weights, so each row counts once.")
            return replace(schema, weight=None)
        report.notes.append(f"Rows are weighted by '{schema.weight.name}'.")
        return schema


def _names_in(columns: ColumnNames | None) -> list[str]:
    """Without those given by position."""
    listed = [] if columns is None or isinstance(columns, int) else as_list(columns)
    return [name for name in listed if isinstance(name, str) and name and not name.strip().isdecimal()]


def _keeping(request: Request, table: Table, positions: list[int]) -> Request:
    """A request knows columns by their position in the table trained on, which may not have had these."""
    keys = [request.width + position for position in positions]
    if not (request.has_header and table.has_header):
        target = request.absent_target if len(table.names) < request.width else None
        keys = [position + (target is not None and position >= target) for position in positions]
    names = {key: table.names[position] for key, position in zip(keys, positions, strict=True)}
    return replace(request, names=names | request.names, kept=keys)
