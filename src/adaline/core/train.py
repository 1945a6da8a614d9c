"""The one training function that every front calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from adaline.core import exact
from adaline.core.batch import Descent, surface_of
from adaline.core.fit import Fit, Optimum, by_problem, joined, model_at, pool
from adaline.core.limits import MAX_HISTORY_VALUES
from adaline.core.model import Coding
from adaline.core.plan import class_factors, group_summaries, optimum_in_reach, problems_of, weigh_classes
from adaline.core.problem import Note, Problem
from adaline.core.rows import Rows
from adaline.core.settings import Settings
from adaline.core.summary import Summary
from adaline.core.threads import own_threads_only
from adaline.errors import DIVERGENCE_FACTOR, DivergenceError, InputError

# Shares of the optimal objective: where the online solver stops, and past which each solver warns.
_ONLINE_GOAL = 2e-3
_ALLOWED_GAP = {"online": 1e-2, "batch": 1e-6}


def train(rows: Rows, settings: Settings, summaries: list[Summary] | None = None, gauge: bool = False) -> Fit:
    """`summaries` spare the pass over the rows. `gauge` asks for the gap to the optimum, if it can be had."""
    if not rows.count or not rows.features:
        raise InputError(f"There are no {'features' if rows.count else 'rows'} to learn from.")
    with own_threads_only(rows.count, rows.features):
        return _train(rows, settings, summaries, optimum_in_reach(rows, settings) and gauge)


def _train(rows: Rows, settings: Settings, summaries: list[Summary] | None, gauge: bool) -> Fit:
    coding = coding_for(rows, settings)
    start, cap = None, 0
    if settings.method != "exact":
        start = settings.start(coding.neurons if coding else rows.targets, rows.features)
        cap = most_epochs(settings, start.size)

    summaries = summaries or group_summaries(rows, settings, gauge)
    totals = np.array([summary.weight for summary in summaries])
    factors = class_factors(settings, totals) if coding and totals.any() else np.ones(len(totals))
    if not (totals * factors).any():
        raise InputError("Every row has weight zero, so there is nothing to learn from.")
    if coding and rows.source and np.count_nonzero(totals * factors) < 2:
        raise InputError("Only one class has rows with a weight above zero; it takes at least two classes.")
    rows = weigh_classes(rows, factors)
    problems = problems_of(rows, settings, coding, summaries, factors, gauge)

    fit = _solve(problems, coding) if start is None else _descend(rows, problems, coding, start, cap, gauge)
    for problem in problems:
        problem.rows = None  # a model must not keep its training data alive
    fit.summaries = summaries
    return fit


def coding_for(rows: Rows, settings: Settings) -> Coding | None:
    if rows.class_counts is None:
        return None
    return Coding.choose(len(rows.class_counts), settings.multiclass, rows.class_counts, rows.features)


def most_epochs(settings: Settings, values_per_epoch: int) -> int:
    """The cap that the history puts on a run of unknown length. Refuses set epochs whose history is too large."""
    most = MAX_HISTORY_VALUES // (values_per_epoch if settings.record_weights else 1)
    if settings.method != "exact" and (settings.epochs or 1) > most:
        raise InputError(
            f"A history of {settings.epochs or 1:,} epochs of {values_per_epoch:,} weights is more than the limit "
            f"of {MAX_HISTORY_VALUES:,} values. Run at most {most:,} epochs, or do not record the weights."
        )
    return max(1, most // 10)  # a run of unknown length gets less, since nobody asked for that much


def _solve(problems: list[Problem], coding: Coding | None) -> Fit:
    solutions = [exact.solve(problem) for problem in problems]
    model = joined([(solution.weights, solution.bias) for solution in solutions], coding)
    mse = pool(problems, [solution.mse.mean() for solution in solutions])
    notes: dict[tuple[str, str], Note] = {}
    for note in (note for solution in solutions for note in solution.notes):  # once, however many pairs
        key = note.kind, note.text[:40]
        notes[key] = note._replace(features=tuple(sorted({*note.features, *notes.get(key, note).features})))
    return Fit(model, "exact", np.array([mse]), mse, problems, notes=list(notes.values()), gap=0.0)


def _descend(
    rows: Rows, problems: list[Problem], coding: Coding | None, start: np.ndarray, cap: int, gauge: bool
) -> Fit:
    settings = problems[0].settings
    starts = [problem.usable(point) for problem, point in zip(problems, by_problem(problems, start), strict=True)]
    optimum = Optimum.of(problems) if gauge or not settings.epochs else None
    if settings.method == "batch":
        descents = _batch(problems, starts, cap)
    else:
        descents = _online(rows, problems, coding, starts, cap, optimum)

    epochs = max(len(descent.losses) for descent in descents) - 1
    losses = pool(problems, [_held(descent.losses, 1 + epochs) for descent in descents])
    points = [descent.point for descent in descents]
    fit = Fit(model_at(problems, points, coding), settings.method, losses[1:], losses[0], problems)
    fit.rate, fit.start, fit.known_optimum = min(d.rate for d in descents), np.hstack(starts).T, optimum
    if settings.record_weights:
        histories = [_held(descent.history, epochs) for descent in descents if descent.history is not None]
        fit.history = (histories[0] if len(histories) == 1 else np.concatenate(histories, 2)).transpose(0, 2, 1)
    if any(descent.unsteady for descent in descents):
        text = f"At rate {fit.rate:g} the online solver ended far worse than it began. Lower the rate, or give none."
        fit.notes.append(Note("stopped short", text))
    if optimum:
        gaps = optimum.gaps(problems, points)
        fit.gap = pool(problems, [gap.mean() for gap in gaps])
        if not settings.epochs and _relative_gap(problems, optimum, gaps, _ALLOWED_GAP[fit.method], 1e-10) > 1:
            share = f" ({fit.gap / optimum.mse:.2%})" if fit.gap < 100 * optimum.mse else ""
            text = (
                f"The {fit.method} solver stopped after {epochs:,} epochs with a gap of {fit.gap:.3g}{share} "
                f"left to the optimal MSE of {optimum.mse:.6g}. The exact solver goes all the way."
            )
            fit.notes.append(Note("stopped short", text))
    return fit


def _held(values: np.ndarray, length: int) -> np.ndarray:
    """Neurons that converged early keep their last value."""
    return values if len(values) == length else values[np.minimum(np.arange(length), len(values) - 1)]


def _relative_gap(
    problems: Sequence[Problem], optimum: Optimum, gaps: Sequence[np.ndarray], share: float, floor: float
) -> float:
    """The worst neuron's gap, where 1 is `share` of its optimum or, for a perfect fit, `floor` of its variance."""
    worst = 0.0
    for problem, best, gap in zip(problems, optimum.objectives, gaps, strict=True):
        d = problem.features
        rounding = floor * problem.summary.variance[d:] + 1e-28 * problem.mean_square[d:] + 1e-300
        worst = max(worst, 0.0 if problem.idle else (gap / (share * best + rounding)).max())
    return worst


def _divergence(problems: list[Problem], descents: list[Descent], stable: float, what: str) -> DivergenceError:
    epoch = min(len(descent.losses) for descent in descents if descent.diverged) - 1
    curve = pool(problems, [_held(descent.losses, 1 + epoch) for descent in descents])
    settings = problems[0].settings
    message = (
        f"Learning diverged at rate {descents[0].rate:g}: {what} in epoch {epoch:,}. The largest stable rate "
        f"is {stable:.6g}; with no rate given, a safe one is chosen."
        + ("" if settings.standardize else " Standardised features usually allow a larger one.")
    )
    return DivergenceError(message, stable, curve[1:])


def _batch(problems: list[Problem], starts: list[np.ndarray], cap: int) -> list[Descent]:
    settings = problems[0].settings
    descents = []
    for problem, start in zip(problems, starts, strict=True):
        own = problem if problem.summary.full else replace(problem, rows=problem.rows and problem.rows.settled())
        run = surface_of(own).descend(start, settings.learning_rate, settings.epochs, cap, settings.record_weights)
        descents.append(run)
    if any(descent.diverged for descent in descents):
        stable = min(surface_of(problem).stable_rate for problem in problems if not problem.idle)
        raise _divergence(problems, descents, stable, "the error rose")
    return descents


def _online(
    rows: Rows,
    problems: list[Problem],
    coding: Coding | None,
    starts: list[np.ndarray],
    cap: int,
    optimum: Optimum | None,
) -> list[Descent]:
    from adaline.core import online  # loads Numba

    settings, learners = problems[0].settings, []
    groups: Sequence[tuple[np.ndarray | None, np.ndarray | None]] = coding.groups() if coding else [(None, None)]
    for problem, start, (members, table) in zip(problems, starts, groups, strict=True):
        if settings.init is None and settings.learning_rate is None and settings.fit_intercept:
            start[0] = problem.summary.mean[problem.features :]  # or a large offset would shake every weight
        learners.append(online.Learner(problem, start, members, table))

    def gap() -> float:
        assert optimum is not None
        gaps = optimum.gaps(problems, [learner.point for learner in learners])
        return _relative_gap(problems, optimum, gaps, _ONLINE_GOAL, 1e-19)

    descents = online.descend(rows, learners, settings, cap, gap)
    if any(descent.diverged for descent in descents):
        stable = min(online.stable_rate(problem) for problem in problems if not problem.idle)
        raise _divergence(problems, descents, stable, f"the error passed {DIVERGENCE_FACTOR:g} times its starting size")
    return descents
