"""The report's tables: weights, confusions and the worst rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from adaline._common.text import counted, percentage
from adaline.linear.scores import ClassScore
from adaline.report.digest import Misses
from adaline.report.page import Cell, Table
from adaline.tables.predictor import Predictor

_MOST_NEURONS, _MOST_FEATURES, _MOST_WEIGHTS = 45, 500, 9_000
_MOST_UNRANKED, _MOST_CONFUSED = 20, 30


def _number(value: float, digits: int = 7) -> Cell:
    return Cell(f"{value + 0.0:.{digits}g}")


def weights_table(trained: Predictor, std: list[float] | None) -> Table:
    """`std` holds the features' standard deviations, where they are known. A long table is then ranked by effect."""
    model, shown = trained.model, np.arange(len(trained.schema.features))
    if ranked := std is not None and len(shown) > _MOST_UNRANKED:
        shown = np.argsort(-np.abs(model.weights).max(axis=0) * std, kind="stable")
    names = ["(bias)", *(trained.schema.features[feature] for feature in shown)]
    values = np.column_stack([model.bias[:_MOST_NEURONS], model.weights[:_MOST_NEURONS, shown]]).T
    values = values[: 1 + min(_MOST_FEATURES, _MOST_WEIGHTS // values.shape[1])]
    digits = 7 if len(model.bias) <= 3 else 4
    rows = [[Cell(name), *(_number(value, digits) for value in own)] for name, own in zip(names, values, strict=False)]
    remark, head = "The output is the bias plus the sum of weight × feature, in the table's own units.", ["weight"]
    if len(model.bias) > 1:
        head = trained.neuron_names[:_MOST_NEURONS]
        remark += " Each neuron's target is 1 for the class named first."
    elif std is not None:
        effects = (model.weights[0] * std)[shown]
        shares = np.abs(effects) / (np.abs(effects).max() or 1.0)
        bars = [Cell(""), *(Cell(f"{e + 0.0:.3g}", "bar", share) for e, share in zip(effects, shares, strict=True))]
        rows, head = [[*row, bar] for row, bar in zip(rows, bars, strict=False)], [*head, "per std"]
        remark += " To compare features, use 'per std': the weight times the feature's standard deviation."
    remark += " The largest effects come first." * ranked
    if values.size < model.weights.size + model.bias.size:
        remark += (
            f" These are the first {len(values) - 1:,} of {counted(len(names) - 1, 'feature')}, for "
            f"{values.shape[1]} of {counted(len(model.bias), 'neuron')}; --json gives them all."
        )
    return Table("Weights", remark, ["feature", *head], rows)


def confusion_table(score: ClassScore, classes: list[Any]) -> Table:
    names = [str(label) for label in classes]
    weighted = " Rows count by their weights." * (score.weight != score.rows)
    if len(names) > _MOST_CONFUSED:
        commonest = sorted(score.confusions, key=lambda pair: (-score.confusions[pair], pair))[:_MOST_CONFUSED]
        rows = [
            [Cell(names[actual]), Cell(names[predicted], "name"), Cell(_count(score.confusions[actual, predicted]))]
            for actual, predicted in commonest
        ]
        remark = f"{len(names):,} classes are too many for a matrix. These are the commonest confusions.{weighted}"
        return Table("Confusions", remark, ["actual", "predicted", "rows"], rows)
    rows = [[Cell(name)] for name in names]
    for actual, predicted in np.ndindex(len(names), len(names)):
        count = score.right[actual] if actual == predicted else score.confusions[actual, predicted]
        look = "none" if not count else "right" if actual == predicted else "wrong"
        rows[actual].append(Cell(_count(count), look, count and count / score.actual[actual]))
    rows = [[*row, Cell("" if own is None else percentage(own))] for row, own in zip(rows, score.recall, strict=True)]
    remark = (
        "Each line is an actual class, and each column a predicted one. "
        "Recall is the share of a class's rows that are predicted correctly."
    )
    return Table("Confusion matrix", remark + weighted, ["actual", *names, "recall"], rows)


def _count(weight: float) -> str:
    return f"{weight:,.0f}" if weight >= 100 else f"{weight:.3g}"


def worst_table(misses: Misses, classes: list[Any] | None) -> Table:
    worst = [[values[i] for values in misses[:4]] for i in np.argsort(-misses.size, kind="stable")]
    counting = "Row 1 is the first row of data, and skipped rows keep their numbers."
    if classes is None:
        rows = [[Cell(str(row)), *map(_number, (y, output, y - output))] for row, y, output, _ in worst]
        return Table("Worst rows", f"The largest errors. {counting}", ["row", "actual", "predicted", "error"], rows)
    rows = [
        [Cell(str(row)), Cell(str(classes[y]), "name"), Cell(str(classes[predicted]), "name"), _number(output)]
        for row, y, predicted, output in worst
    ]
    rival = " The output compares the row's own class with its closest rival." * (len(classes) > 2)
    remark = (
        f"The misclassified rows that lie furthest from the threshold.{rival} {counting}"
        if rows
        else "No row is wrong."
    )
    return Table("Worst rows", remark, ["row", "actual", "predicted", "output"], rows)
