"""adaline steps"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from adaline._common.text import listing
from adaline.cli.options import column_options, reader_options
from adaline.cli.outputs import claim_outputs
from adaline.cli.results import show_aligned
from adaline.cli.terminal import note, say
from adaline.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from adaline.tables.options import ColumnOptions
    from adaline.tables.readers.options import ReadOptions


@click.command("steps")
@click.argument("data")
@click.option(
    "--eta", metavar="E", type=float, default=0.1, help="The step size, which is twice train's --rate. Default: 0.1."
)
@click.option("--epochs", metavar="N", type=int, default=1, help="The number of passes over the rows. Default: 1.")
@click.option("--init", metavar="B,W1,...", help="Start weights, the bias first, or one number for all. Default: 0.")
@click.option(
    "--on-divergence",
    type=click.Choice(["raise", "warn"]),
    default="raise",
    help="If learning diverges: stop (default), or warn and list the updates.",
)
@column_options
@reader_options
@click.option("-o", "--output", metavar="FILE", help="Write the table as CSV, with all digits; '-' for the screen.")
def command(
    data: str,
    eta: float,
    epochs: int,
    init: str | None,
    on_divergence: str,
    columns: ColumnOptions,
    reading: ReadOptions,
    output: str | None,
) -> None:
    """List each update of the weights, as textbooks do.

    Each row in turn gives w += eta × error × x. Nothing is scaled or shuffled. Numbers in the target are taken as
    they stand, and two named classes become -1 and +1.

    \b
    Example:
      adaline steps or.csv --eta 0.1 --epochs 5 --init 0.1,0.1,0.1
    """
    import numpy as np

    from adaline.cli.csv_output import csv_writer
    from adaline.tables.dataset import open_dataset
    from adaline.update_table import update_table

    claim_outputs([output], [data])
    if columns.weight is not None:
        raise InputError("The textbooks' rule gives every row the same weight, so steps takes no --weight.")
    start = _start_weights(init)
    with open_dataset([data], reading, columns) as dataset:
        block = dataset.rows.gather()
    for line in dataset.read_report.decisions():
        note(line)
    if classes := dataset.schema.classes:
        block = block._replace(y=np.array(_targets(classes, columns.positive))[block.y, None])
    block = block._replace(x=block.x if isinstance(block.x, np.ndarray) else block.x.toarray())
    table, divergence = update_table(block, dataset.schema.features, eta, epochs, start, on_divergence)
    if divergence:
        note(divergence)
    if output:
        with csv_writer(output) as write:
            write(table.to_dict())
    else:
        _show(table, len(dataset.schema.features))


def _start_weights(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        weights = [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--init must be numbers with commas between them, not '{text}'.") from None
    return weights[0] if len(weights) == 1 else weights


def _targets(classes: list[Any], positive: str | None) -> list[float]:
    if positive is None and not isinstance(classes[0], bool):
        with suppress(ValueError):
            return [float(label) for label in classes]
    if len(classes) > 2:
        raise InputError(f"One neuron tells two classes apart. Choose two of {listing(classes)} with --classes.")
    note(f"The target is -1 for {classes[0]} and +1 for {classes[1]}.")
    return [-1.0, 1.0]


def _show(table: pl.DataFrame, features: int) -> None:
    """The given numbers are shown as they are, and the computed ones with four decimals."""
    given = 3 + features
    lines = [
        [
            *(f"{value:.10g}" for value in row[:given]),
            *(f"{x:.4f}" if abs(x) < 1e6 else f"{x:.3e}" for x in row[given:]),
        ]
        for row in table.iter_rows()
    ]
    show_aligned([table.columns, *lines], left=0)
    say()
    sums = (table["error"] ** 2).to_frame().group_by(table["epoch"], maintain_order=True).sum()
    show_aligned([["epoch", "sum of error²"], *([str(epoch), f"{total:.6g}"] for epoch, total in sums.iter_rows())], 0)
