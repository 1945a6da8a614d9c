"""Training on tables: read, cross-validate, fit and score. The command line and `train_table` both call this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from adaline._common.limits import MAX_TABLE_WEIGHTS
from adaline._common.options import option
from adaline._common.text import listing
from adaline._common.validation import check_choice
from adaline.errors import InputError
from adaline.linear.fit import Fit
from adaline.linear.problem import Note
from adaline.linear.scores import Score, Scorer
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import add
from adaline.linear.statistics.sufficient import chan_merge
from adaline.linear.train import most_epochs, multiclass_for, train
from adaline.tables.cross_validation import CrossValidation
from adaline.tables.dataset import Dataset, open_dataset
from adaline.tables.expanding import check_expandable, expand_schema
from adaline.tables.leaks import LeakSampler, leaking_columns
from adaline.tables.options import ColumnOptions
from adaline.tables.predictor import Predictor
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Progress
from adaline.tables.schema import Schema
from adaline.tables.summary import describe, figures


@dataclass
class Training:
    data: Dataset
    predictor: Predictor
    fit: Fit
    score: Score
    summary: dict[str, Any]  # every figure
    notes: list[Note]  # with the features' names filled in


def table_settings(alpha: Any = None, calibrate: bool | None = None, expand: bool = False, **learning: Any) -> Settings:
    """With no learning option a table tunes itself. Once one is given, the run follows the letter."""
    check_choice(option("expand"), expand, (True, False))
    given = Settings(**learning)
    tunes = given.solver == "auto" and given.method == "exact" and (alpha is None or isinstance(alpha, str))
    default_alpha: Any = "auto" if tunes or expand else 0.0  # an expansion needs its penalty
    return replace(
        given, alpha=default_alpha if alpha is None else alpha, calibrate=tunes if calibrate is None else calibrate
    )


def cross_validation(cv: int | None, ordered: bool) -> CrossValidation | None:
    if cv is None and ordered:
        raise InputError(f"{option('ordered', True)} says how folds are cut, so it needs {option('cv')}.")
    return None if cv is None else CrossValidation(cv, ordered)


@contextmanager
def training(
    sources: Sequence[Any],
    reading: ReadOptions,
    columns: ColumnOptions,
    settings: Settings,
    cv: CrossValidation | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    expand: bool = False,
) -> Iterator[Training]:
    """The rows can still be passed over inside the block."""

    def check_size(features: int) -> None:
        most_epochs(settings, 1 + features)
        if expand:
            check_expandable(features, settings)
        if cv:
            cv.check_size(features)

    with ExitStack() as stack:
        cluster = None
        if scheduler:
            from adaline.cluster.files import connect

            cluster = stack.enter_context(connect(scheduler, sources, settings))
        by_rows = settings.method == "online"
        data = stack.enter_context(open_dataset(sources, reading, columns, progress, cluster, check_size, by_rows))
        yield _trained(data, settings, cv, expand)


def _trained(data: Dataset, settings: Settings, cv: CrossValidation | None, expand: bool) -> Training:
    _check_model_size(data, settings, cv)
    held_out, class_statistics = cv.run(data, settings, expand) if cv else (None, None)
    if expanded := expand_schema(data.schema, data.rows, settings) if expand else None:
        data.schema, settings = expanded.schema, expanded.settings
        if data.schema.is_expanded:
            data.rows, class_statistics = data.rows_for(data.schema), None
    fit = train(data.rows, settings, class_statistics, compute_gap=True)
    scorer, sampler = Scorer(fit.model), LeakSampler.of(data.rows)
    score, sample = data.rows.sparse_if_faster().reduce(
        lambda block: (scorer(block), sampler(block)), lambda left, right: (add(left[0], right[0]), left[1] + right[1])
    )

    predictor, std = Predictor(data.schema, fit.model), _feature_std(fit)
    summary = describe(predictor, data.read_report, score)
    summary |= {"std": std.tolist(), "solver": fit.method, "alpha": fit.alpha}
    if expanded:
        summary |= expanded.summary(fit.model)
    if fit.alpha_gain is not None:
        summary["alpha_gain"] = fit.alpha_gain
    if fit.method != "exact":
        summary |= {"epochs": len(fit.losses), "rate": fit.rate}
    if fit.method != "exact" and fit.optimum:
        summary |= {"optimal_mse": fit.optimum.mse, "gap": fit.gap}
    if cv and held_out:
        summary["cv"] = {"folds": cv.count, "ordered": cv.ordered, **figures(held_out)}

    notes = _named_notes(fit, data.schema, std)
    if fit.divergence:  # then that is why a class is never predicted
        summary["notes"].clear()
    if leaks := leaking_columns(data.schema, sample):
        summary["notes"].append(
            f"The target can be read from {listing([repr(name) for name in leaks], 6)} alone. If a column is made "
            f"from the target, or is not known when predicting, leave it out with {option('drop')}."
        )
    if settings.class_weight and data.schema.classes is None:
        advice = f"If the target holds classes, add {option('task', 'classify')}."
        summary["notes"].append(f"This is a regression, so {option('balanced', True)} has no effect. {advice}")
    summary["notes"] += [note.text for note in notes]
    return Training(data, predictor, fit, score, summary, notes)


def _check_model_size(data: Dataset, settings: Settings, cv: CrossValidation | None) -> None:
    multiclass = multiclass_for(data.rows, settings)
    neurons = multiclass.neurons if multiclass else 1
    if neurons * data.rows.features > MAX_TABLE_WEIGHTS:
        raise InputError(
            f"{neurons:,} neurons of {data.rows.features:,} features are more than the limit of "
            f"{MAX_TABLE_WEIGHTS:,} weights for a table's model. Use fewer features or classes."
        )
    if cv:
        cv.check_size(len(data.schema.columns), neurons)


def _feature_std(fit: Fit) -> np.ndarray:
    """Over all classes. It makes weights in different units comparable."""
    diagonals = [replace(own, scatter=own.variance * own.weight, r_factor=None) for own in fit.class_statistics]
    return np.sqrt(chan_merge(diagonals).variance[: fit.model.weights.shape[1]])


def _named_notes(fit: Fit, schema: Schema, std: np.ndarray) -> list[Note]:
    # The one-hot features of a column always add up to 1, which is nothing to report.
    one_hot = {
        feature
        for column, span in zip(schema.columns, schema.spans, strict=True)
        for feature in range(span.start + (not column.is_text), span.stop)
    }
    notes = [
        note._replace(features=own) if note.kind == "collinear" else note
        for note in fit.notes
        if (own := tuple(sorted(set(note.features) - one_hot))) or note.kind != "collinear"
    ]
    plain = len(schema.plain_features)  # a curve overlaps its column's line by design, which is nothing to report
    notes = [note for note in notes if max(note.features, default=-1) < plain]
    unused = ~fit.model.weights.any(axis=0) & ~np.any([problem.std for problem in fit.problems], axis=0)
    if unused.any():
        notes.append(Note("remark", "Constant, and so given weight 0: {features}.", tuple(np.flatnonzero(unused))))
    return [note.named(schema.features) for note in notes]
