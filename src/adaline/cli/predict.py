"""adaline predict"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from adaline.cli.options import column_list, reader_options
from adaline.cli.outputs import claim_outputs
from adaline.cli.terminal import note, progress
from adaline.errors import InputError

if TYPE_CHECKING:
    from adaline.tables.predictor import Piece, Predictor
    from adaline.tables.readers.options import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write here instead of to standard output.")
@click.option("--keep", **column_list("Columns to copy beside the predictions, such as an id."))
@click.option("--scores", is_flag=True, help="Also write the neurons' outputs, and each class's probability.")
@click.option("--name", metavar="NAME", default="prediction", help="The name of the column of predictions.")
@reader_options
def command(
    model: str, data: str, output: str | None, keep: Any, scores: bool, name: str, reading: ReadOptions
) -> None:
    """Write a prediction for each row of DATA, as CSV.

    \b
    Example:
      adaline predict model.json new.csv --keep Id -o predictions.csv
    """
    from adaline.cli.csv_output import csv_writer, label_column, text_column
    from adaline.tables.model_file import read_model
    from adaline.tables.predictor import Predictor, Reading

    claim_outputs([output or "-"], [model, data])
    predictor = Predictor(*read_model(model))
    labels = predictor.schema.classes and label_column(predictor.schema.classes, output)
    with progress("Predicting") as update, csv_writer(output) as write:
        job = Reading(data, reading, update if output else None, keep=keep)
        for piece in predictor.pieces(job):
            outputs = predictor.outputs(piece) if scores else None
            values = predictor.predict(piece, outputs)
            results = {name: labels(values)} if labels else _numbered(name, values)
            results |= {} if outputs is None else _scores(predictor, piece, outputs)
            if clash := piece.kept.keys() & results.keys():
                raise InputError(f"The kept column '{min(clash)}' has the name of a column of results. See --name.")
            write({key: text_column(cells, output) for key, cells in piece.kept.items()} | results)
    for line in [*job.report.notes, *(f"No prediction for {phrase}." for phrase in job.report.skipped.phrases())]:
        note(line)
    if scores and labels and not predictor.model.calibration:
        note("This model gives no probabilities. Train it with --calibrate.")


def _numbered(name: str, values: Any) -> dict[str, Any]:
    return {f"{name}{number if values.shape[1] > 1 else ''}": column for number, column in enumerate(values.T, 1)}


def _scores(predictor: Predictor, piece: Piece, usable_outputs: Any) -> dict[str, Any]:
    outputs, classes = piece.spread(usable_outputs), predictor.schema.classes
    columns = _numbered("output", outputs)
    if classes and len(classes) > 2:
        columns = {f"output_{neuron}": own for neuron, own in zip(predictor.neuron_names, outputs.T, strict=True)}
    if classes and predictor.model.calibration:
        probabilities = piece.spread(predictor.model.probabilities(usable_outputs))
        columns |= {f"probability_{label}": own for label, own in zip(classes, probabilities.T, strict=True)}
    return columns
