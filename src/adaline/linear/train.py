"""The one training function that every front calls."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from adaline._common.limits import MAX_HISTORY_VALUES
from adaline._common.threads import own_threads_only
from adaline.errors import InputError
from adaline.linear.fit import Fit, joined, pool
from adaline.linear.model import Multiclass
from adaline.linear.plan import (
    class_factors,
    optimum_in_reach,
    problems_of,
    statistics_by_class,
    wants_gram_matrix,
    weigh_classes,
)
from adaline.linear.problem import Note, Problem
from adaline.linear.settings import Settings
from adaline.linear.solvers import exact
from adaline.linear.solvers.descent import descend
from adaline.linear.statistics.rows import Rows
from adaline.linear.statistics.sufficient import SufficientStatistics
from adaline.linear.tuning.held_out import HeldOut
from adaline.linear.tuning.leave_one_out import in_memory
from adaline.linear.tuning.penalty import choose_penalty
from adaline.linear.tuning.platt import fit_calibration
from adaline.linear.tuning.sample import held_out_sample


def train(
    rows: Rows,
    settings: Settings,
    class_statistics: list[SufficientStatistics] | None = None,
    compute_gap: bool = False,
) -> Fit:
    """Choose alpha if it is "auto", fit the neurons, and calibrate a classifier if that is asked for.

    `class_statistics` spare the first pass over the rows. `compute_gap` asks how far a descent ends from the optimum.
    """
    if not rows.count or not rows.features:
        raise InputError(f"There are no {'features' if rows.count else 'rows'} to learn from.")
    # To choose alpha, wide data is decomposed by the products of its rows.
    by_rows = settings.alpha == "auto" and rows.count < rows.features
    with own_threads_only(rows.features, rows.count) if by_rows else own_threads_only(rows.count, rows.features):
        return _train(rows, settings, class_statistics, optimum_in_reach(rows, settings) and compute_gap)


def _train(
    rows: Rows, settings: Settings, class_statistics: list[SufficientStatistics] | None, compute_gap: bool
) -> Fit:
    multiclass = multiclass_for(rows, settings)
    automatic = settings.alpha == "auto"
    if automatic:
        optimum_in_reach(rows, replace(settings, solver="exact"))
        settings = replace(settings, alpha=1.0)  # any penalty gives the scales at which one applies
    start, cap = None, 0
    if settings.method != "exact":
        start = settings.start(multiclass.neurons if multiclass else rows.targets, rows.features)
        cap = most_epochs(settings, start.size)

    if automatic and not wants_gram_matrix(rows, settings, compute_gap=True) and rows.source:
        rows = in_memory(rows)  # once, for both the choice and the fit
    class_statistics = class_statistics or statistics_by_class(rows, settings, compute_gap or automatic)
    factors = _checked_factors(rows, settings, class_statistics)
    weighted = rows if settings.class_weight is None else weigh_classes(rows, factors)
    problems = problems_of(weighted, settings, multiclass, class_statistics, factors, compute_gap or automatic)

    calibrating = settings.calibrate and multiclass is not None
    held_out = HeldOut(rows, problems, multiclass, class_statistics, factors) if automatic or calibrating else None
    gain = None
    if held_out and automatic:
        alpha, gain = choose_penalty(held_out)
        settings = replace(settings, alpha=alpha)
        for problem in problems:
            problem.set_alpha(alpha)

    if start is None:
        fit = _solve(problems, multiclass)
    else:
        fit = descend(weighted, problems, multiclass, start, cap, compute_gap)
    fit.alpha_gain = gain
    if held_out and multiclass and calibrating:
        plain = replace(settings, calibrate=False, record_weights=False, on_divergence="raise")
        sample = held_out_sample(held_out, fit.model, settings, lambda others: train(others, plain).model)
        fit.model = replace(fit.model, calibration=fit_calibration(sample, multiclass))
    for problem in problems:
        problem.rows = problem.form_gram = problem.row_products = None  # a model must not keep its training data alive
    fit.class_statistics = class_statistics
    return fit


def _checked_factors(rows: Rows, settings: Settings, class_statistics: list[SufficientStatistics]) -> np.ndarray:
    """The class weights, if they and the row weights leave something to learn."""
    classify = rows.class_counts is not None
    totals = np.array([statistics.weight for statistics in class_statistics])
    factors = class_factors(settings, totals) if classify and np.count_nonzero(totals) else np.ones(len(totals))
    if not (present := np.count_nonzero(totals * factors)):
        raise InputError("Every row has weight zero, so there is nothing to learn from.")
    if classify and rows.source and present < 2:
        raise InputError("Only one class has rows with a weight above zero; it takes at least two classes.")
    return factors


def multiclass_for(rows: Rows, settings: Settings) -> Multiclass | None:
    if rows.class_counts is None:
        return None
    return Multiclass.choose(len(rows.class_counts), settings.multiclass, rows.class_counts, rows.features)


def most_epochs(settings: Settings, values_per_epoch: int) -> int:
    """The cap that the history puts on a run of unknown length. Refuses set epochs whose history is too large."""
    most = MAX_HISTORY_VALUES // (values_per_epoch if settings.record_weights else 1)
    if settings.method != "exact" and (settings.epochs or 1) > most:
        raise InputError(
            f"A history of {settings.epochs or 1:,} epochs of {values_per_epoch:,} weights is more than the limit "
            f"of {MAX_HISTORY_VALUES:,} values. Run at most {most:,} epochs, or do not record the weights."
        )
    return max(1, most // 10)  # a run of unknown length gets less, since nobody asked for that much


def _solve(problems: list[Problem], multiclass: Multiclass | None) -> Fit:
    solutions = exact.solve(problems)
    model = joined([(solution.weights, solution.bias) for solution in solutions], multiclass)
    mse = pool(problems, [solution.mse.sum() / len(solution.mse) for solution in solutions])
    notes: dict[tuple[str, str], Note] = {}
    for note in (note for solution in solutions for note in solution.notes):  # once, however many pairs
        key = note.kind, note.text[:40]
        notes[key] = note._replace(features=tuple(sorted({*note.features, *notes.get(key, note).features})))
    return Fit(model, "exact", np.array([mse]), mse, problems, notes=list(notes.values()), gap=0.0)
