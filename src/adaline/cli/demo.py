"""adaline demo"""

from __future__ import annotations

import tempfile
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from adaline.cli.results import show_aligned, show_weights
from adaline.cli.terminal import note, say

if TYPE_CHECKING:
    from adaline.report.page import Page

_SHOWN_EPOCHS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 999)
_BAR_WIDTH = 40
_OWN_MARK = b'<meta name="generator" content="adaline demo">'


@click.command("demo")
@click.option("--all", "list_all", is_flag=True, help="List all 100 flowers, with target, output, error and verdict.")
def command(list_all: bool) -> None:
    """Watch a neuron learn to tell two kinds of iris apart.

    This is the example of a lecture by Takio Kurita. Its pictures go to adaline-demo.html.

    \b
    Example:
      adaline demo --all
    """
    from adaline import lecture
    from adaline.linear.scores import Scorer
    from adaline.report.learning import training_page
    from adaline.tables.readers.options import ReadOptions
    from adaline.tables.training import training

    with training([lecture.DATA], ReadOptions(), lecture.COLUMNS, lecture.SETTINGS) as done:
        flowers = done.data.rows.gather()
        page = training_page(done, [str(lecture.DATA)], [f"{name}, standardised" for name in done.summary["features"]])
    fit, summary = done.fit, done.summary

    say("One neuron learns to tell Iris versicolor (target 1) from Iris virginica (target 0),")
    say(f"from four measurements of {summary['rows']} flowers, by batch descent at rate {fit.rate}.")
    say()
    losses = {epoch: fit.losses[epoch - 1] for epoch in _SHOWN_EPOCHS}
    say("  epoch       MSE")
    for epoch, loss in losses.items():
        say(f"  {epoch:5}  {loss:.6f}  {'#' * round(_BAR_WIDTH * loss / losses[1])}")
    say(f"   best  {summary['optimal_mse']:.6f}  (the least-squares optimum)")
    say()
    show_weights(summary)
    say()
    wrong = summary["misclassified"]
    say(f"An output of 0.5 or more means versicolor. {wrong} flowers come out wrong{'.' if list_all else ':'}")
    say()
    rows, names = Scorer(fit.model).by_row(flowers), summary["classes"]
    lines = [["row", "species", "target", "output", "error", "taken for", "verdict"]]
    for number, (target, predicted, output) in enumerate(zip(flowers.y, rows.prediction, rows.output, strict=True), 1):
        if list_all or target != predicted:
            figures = str(target), f"{output:.6f}", f"{target - output:.6f}"
            verdict = "right" if target == predicted else "WRONG"
            lines.append([str(number), names[target], *figures, names[predicted], verdict])
    show_aligned(lines, left=0, indent="  ")
    say()
    page.kind = "demo"
    if path := _save(page):
        say(f"To see it learn, open this report in a browser: {path}")
    say("To steer a neuron yourself: adaline play")
    say("To try a table of your own: adaline train FILE.csv --report report.html")


def _save(page: Page) -> Path | None:
    """In the current folder, under a name that holds nothing of the user's; failing that, in a temporary one."""
    for find_folder in (Path.cwd, lambda: Path(tempfile.mkdtemp(prefix="adaline-"))):
        try:
            folder = find_folder()
            paths = (folder / f"adaline-demo{f'-{number}' if number > 1 else ''}.html" for number in count(1))
            page.write(path := next(filter(_is_ours, paths)))
            return path
        except OSError as error:
            reason = error.strerror
    note(f"The report could not be written: {reason}.")
    return None


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    with path.open("rb") as file:
        return _OWN_MARK in file.read(200)
