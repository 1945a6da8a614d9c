"""adaline demo"""

import click

from adaline.cli.results import show_aligned, show_weights
from adaline.cli.terminal import say

_SHOWN_EPOCHS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 999)
_BAR_WIDTH = 40


@click.command("demo")
def command() -> None:
    """Watch a neuron learn to tell two kinds of iris apart."""
    from adaline import lecture
    from adaline.core.scores import Scorer
    from adaline.table_training import training
    from adaline.tables.options import ReadOptions

    with training([lecture.DATA], ReadOptions(), lecture.COLUMNS, lecture.SETTINGS) as done:
        flowers = done.data.rows.gather()
    fit, summary = done.fit, done.model.summary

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
    say(f"An output from 0.5 up means versicolor. {summary['misclassified']} flowers come out wrong:")
    say()
    rows, names = Scorer(fit.model).by_row(flowers), summary["classes"]
    wrong = [
        [names[actual], names[predicted], str(number), f"{output:.6f}"]
        for number, (actual, predicted, output) in enumerate(
            zip(flowers.y, rows.prediction, rows.output, strict=True), 1
        )
        if actual != predicted
    ]
    show_aligned([["is", "taken for", "row", "output"], *wrong], left=2, indent="  ")
    say()
    say("Next, try a table of your own: adaline train FILE.csv")
