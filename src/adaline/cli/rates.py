"""adaline rates"""

from __future__ import annotations

from decimal import ROUND_DOWN, Context
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adaline._common.outputs import atomic_path, is_stdout
from adaline._common.text import counted, listing
from adaline.cli.options import column_options, reader_options
from adaline.cli.outputs import claim_outputs
from adaline.cli.results import show_aligned
from adaline.cli.terminal import note, progress, say
from adaline.errors import InputError

if TYPE_CHECKING:
    from adaline.linear.solvers.rate_sweep import Trials
    from adaline.tables.options import ColumnOptions
    from adaline.tables.readers.options import ReadOptions

_FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@click.command("rates")
@click.argument("data", nargs=-1, required=True)
@column_options
@click.option(
    "--rate",
    "rates",
    metavar="R",
    type=float,
    multiple=True,
    help="A rate to try. May be repeated. Default: rates below and above the largest stable one.",
)
@click.option("--epochs", metavar="N", type=int, default=100, help="The number of epochs at each rate. Default: 100.")
@reader_options
@click.option(
    "-o", "--output", metavar="PICTURE", help="Draw the loss curves, as PNG, SVG, PDF or JPEG; '-' prints a PNG."
)
def command(
    data: tuple[str, ...],
    columns: ColumnOptions,
    rates: tuple[float, ...],
    epochs: int,
    reading: ReadOptions,
    output: str | None,
) -> None:
    """Compare learning rates, on raw and on standardised features.

    Shows the rate above which batch descent diverges, and the one at which it converges fastest.

    \b
    Example:
      adaline rates iris.csv --rate 0.01 --rate 0.1 --rate 0.5 -o rates.png
    """
    from adaline.linear.solvers.rate_sweep import check_rates, try_rates
    from adaline.tables.dataset import open_dataset

    check_rates(rates, epochs)
    claim_outputs([output], data)
    if output and not is_stdout(output) and Path(output).suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell what kind of picture {output} is. End its name in one of {listing(_FORMATS)}.")
    with progress("Reading") as update, open_dataset(data, reading, columns, update) as table:
        sides = try_rates(table.rows, rates, epochs)
    for line in table.read_report.decisions():
        note(line)
    size = f"{counted(table.rows.count, 'row')}, {counted(table.rows.features, 'feature')}"
    say(f"Batch descent on '{table.schema.target.name}' from zeros: {size}")
    say()
    _show(sides)
    if output:
        _draw(sides, output)
    else:
        note("Add -o rates.png to see the curves.")


def _rounded_down(rate: float | None) -> str:
    """The fastest rate can lie so near the limit that rounding up would pass it."""
    return "unknown" if rate is None else f"{float(Context(6, ROUND_DOWN).create_decimal(f'{rate:.14g}')):.6g}"


def _show(sides: tuple[Trials, Trials]) -> None:
    lines = [
        ["", "raw", "standardised"],
        ["Stable below rate", *(f"{side.stable_rate:.6g}" for side in sides)],
        ["Fastest rate", *(_rounded_down(side.fastest_rate) for side in sides)],
        ["", "", ""],
        [f"MSE after {counted(sides[0].epochs, 'epoch')}", "", ""],
    ]
    for runs in zip(*(side.runs for side in sides), strict=True):
        ends = ("diverges" if run.diverges else f"{run.losses[-1]:.6g}" for run in runs)
        lines.append([f"  at rate {runs[0].rate:g}", *ends])
    show_aligned([*lines, ["  at the optimum", *(f"{side.optimal_mse:.6g}" for side in sides)]])


def _draw(sides: tuple[Trials, Trials], path: str) -> None:
    from matplotlib.figure import Figure

    from adaline.plot.rates import draw_trials

    figure = Figure(figsize=(10, 4.8), dpi=130, layout="constrained")
    panels = [draw_trials(ax, side) for ax, side in zip(figure.subplots(1, 2), sides, strict=True)]
    limits = [limit for ax in panels for limit in ax.get_ylim()]
    for ax in panels:
        ax.set_ylim(min(limits), max(limits))
    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=Path(path).suffix[1:].lower() or "png")
