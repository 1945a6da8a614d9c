"""adaline train"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from adaline.cli.options import column_options, json_option, reader_options, report_option
from adaline.cli.outputs import claim_outputs
from adaline.cli.results import show
from adaline.cli.terminal import note, progress
from adaline.errors import InputError

if TYPE_CHECKING:
    from adaline.tables.options import ColumnOptions
    from adaline.tables.readers.options import ReadOptions
    from adaline.tables.training import Training


@click.command("train")
@click.argument("data", nargs=-1, required=True)
@column_options
@click.option("--expand", is_flag=True, help="Add the curves and pairs of columns that lower held-out error.")
@click.option(
    "--multiclass",
    type=click.Choice(["auto", "pairs", "rest"]),
    default="auto",
    help="With 3 or more classes: a neuron for each pair of classes, or for each class against the rest.",
)
@click.option(
    "--solver",
    type=click.Choice(["auto", "exact", "batch", "online"]),
    default="auto",
    help="Default: online with --batch-size; batch with --rate, --epochs or --init; otherwise exact.",
)
@click.option(
    "--rate",
    "learning_rate",
    metavar="R",
    type=float,
    help="The learning rate: a step is 2·R·mean(error·x), so R is half a textbook's eta. Default: a stable one.",
)
@click.option("--epochs", metavar="N", type=int, help="The number of passes over the rows. Default: until converged.")
@click.option("--batch-size", metavar="N", type=int, help="Rows in each step of the online solver.")
@click.option(
    "--alpha",
    metavar="A",
    help="The L2 penalty, or 'auto' to choose it by held-out error. "
    "Default: auto, but 0 with --solver, --rate, --epochs, --init or --batch-size.",
)
@click.option(
    "--calibrate/--no-calibrate",
    default=None,
    help="Learn probabilities, and predict the likeliest class. "
    "Default: on, but off with --solver, --rate, --epochs, --init, --batch-size or a number for --alpha.",
)
@click.option("--balanced", is_flag=True, help="Give every class the same total weight.")
@click.option("--init", metavar="zeros|random|B,W1,…", help="Start weights, the bias first.")
@click.option(
    "--seed", "random_state", metavar="N", type=int, default=0, help="The seed for shuffling, folds and random starts."
)
@click.option("--standardize/--no-standardize", default=True, help="Learn on standardised features (default).")
@click.option("--shuffle/--no-shuffle", default=True, help="Whether the online solver shuffles the rows (default).")
@click.option(
    "--on-divergence",
    type=click.Choice(["raise", "warn"]),
    default="raise",
    help="If learning diverges: stop (default), or go on and warn.",
)
@click.option("--cv", metavar="K", type=int, help="Also give held-out figures, by K-fold cross-validation.")
@click.option("--ordered", is_flag=True, help="For rows in time order: --cv tests only on later rows.")
@reader_options
@click.option("--scheduler", metavar="ADDRESS", help="Train on a Dask cluster; 'local' starts one.")
@click.option("--model", metavar="FILE", help="Save the model as JSON.")
@click.option("--history", metavar="FILE", help="Save each epoch's MSE and weights as CSV.")
@report_option
@json_option
def command(
    data: tuple[str, ...],
    columns: ColumnOptions,
    reading: ReadOptions,
    expand: bool,
    init: str | None,
    alpha: str | None,
    balanced: bool,
    cv: int | None,
    ordered: bool,
    scheduler: str | None,
    model: str | None,
    history: str | None,
    report: str | None,
    as_json: bool,
    **learning: Any,
) -> None:
    """Learn a column of a table from the others.

    DATA is a table in a file, several files of one table, or - for standard input.

    \b
    Example:
      adaline train houses.csv --target price --cv 5 --model model.json
    """
    from adaline.tables.model_file import write_model
    from adaline.tables.training import cross_validation, table_settings, training

    learning |= {"init": _start_weights(init), "class_weight": "balanced" if balanced else None}
    settings = table_settings(_penalty(alpha), expand=expand, record_weights=bool(history), **learning)
    claim_outputs([model, history, report], data)
    if settings.method == "exact" and (settings.learning_rate or settings.epochs or init):
        note("The exact solver does not use --rate, --epochs or --init.")
    with (
        progress("Training") as update,
        training(data, reading, columns, settings, cross_validation(cv, ordered), scheduler, update, expand) as done,
    ):
        if history:
            _write_history(history, done)
        if model:
            write_model(model, done.data.schema, done.fit.model)
        if report:
            from adaline.report.learning import training_page

            training_page(done, data).write(report)
    show(done.summary, as_json)


def _penalty(text: str | None) -> Any:
    try:
        return text if text is None or text == "auto" else float(text)
    except ValueError:
        raise InputError(f"--alpha takes a number or 'auto', not '{text}'.") from None


def _start_weights(text: str | None) -> Any:
    if text is None or text in ("zeros", "random"):
        return text
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--init takes zeros, random, or numbers separated by commas, not '{text}'.") from None


def _write_history(path: str, done: Training) -> None:
    import numpy as np

    from adaline.cli.csv_output import csv_writer
    from adaline.linear.statistics.rows import spans

    fit, names = done.fit, ["bias", *done.data.schema.features]
    if len(fit.model.bias) > 1:
        names = [f"{neuron}: {name}" for neuron in done.predictor.neuron_names for name in names]
    with csv_writer(path) as write:
        for span in spans(len(fit.losses), max(16, 2**20 // len(names))):
            columns = {"epoch": np.arange(span.start, span.stop) + 1, "mse": fit.losses[span]}
            if fit.history is not None:
                for name, weights in zip(names, fit.history[span].reshape(-1, len(names)).T, strict=True):
                    while name in columns:
                        name += " (weight)"
                    columns[name] = weights
            write(columns)
