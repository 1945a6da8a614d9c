"""adaline predict"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from adaline.cli.options import reader_options
from adaline.cli.terminal import note, progress
from adaline.outputs import check_outputs
from adaline.text import counted

if TYPE_CHECKING:
    from adaline.tables.options import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option("-o", "--output", metavar="FILE", help="Write here instead of to standard output.")
@reader_options
def command(model: str, data: str, output: str | None, reading: ReadOptions) -> None:
    """Write a prediction for each row of DATA, as CSV."""
    from adaline.cli.csv_output import csv_writer, label_column
    from adaline.table_model import load
    from adaline.tables.dataset import Account

    check_outputs([output], [model, data])
    loaded, account = load(model), Account()
    labels = loaded.schema.classes and label_column(loaded.schema.classes, output)
    with progress("Predicting") as update, csv_writer(output) as write:
        for values in loaded.predictions(data, reading, account, update if output else None):
            if labels:
                write({"prediction": labels(values)})
            elif values.shape[1] == 1:
                write({"prediction": values[:, 0]})
            else:
                write({f"prediction{number}": column for number, column in enumerate(values.T, 1)})
    for reason, count in account.skipped.items():
        note(f"No prediction for {counted(count, 'row')} with {reason}.")
