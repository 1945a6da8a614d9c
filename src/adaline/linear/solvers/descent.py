"""A run of an iterative solver over all problems: its loss curve, its gap to the optimum and its divergence."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import cast

import numpy as np

from adaline._common.options import option
from adaline.errors import DivergenceError
from adaline.linear.fit import Fit, Optimum, by_problem, model_at, pool
from adaline.linear.model import Multiclass
from adaline.linear.problem import Note, Problem
from adaline.linear.solvers.interface import Descent, IterativeSolver, Job
from adaline.linear.solvers.registry import ITERATIVE_SOLVERS
from adaline.linear.statistics.rows import Rows

_PERFECT_FIT = 1e-10  # a gap below this share of the target's variance is never warned of


def descend(
    rows: Rows, problems: list[Problem], multiclass: Multiclass | None, start: np.ndarray, cap: int, compute_gap: bool
) -> Fit:
    settings = problems[0].settings
    starts = [problem.usable(point) for problem, point in zip(problems, by_problem(problems, start), strict=True)]
    optimum = Optimum.of(problems) if compute_gap or not settings.epochs else None
    job = Job(rows, problems, multiclass, starts, cap, optimum)
    solver = _solver(settings.method)
    descents = solver.descend(job)
    divergence = _check_divergence(job, solver, descents)

    epochs = max(descent.epochs for descent in descents)
    losses = _pooled_losses(problems, descents, epochs)
    points = [descent.point for descent in descents]
    fit = Fit(model_at(problems, points, multiclass), settings.method, losses[1:], losses[0], problems)
    fit.rate, fit.start, fit.known_optimum = min(d.rate for d in descents), np.concatenate(starts, 1).T, optimum
    if settings.record_weights:
        histories = [_held(descent.history, epochs) for descent in descents if descent.history is not None]
        fit.history = (histories[0] if len(histories) == 1 else np.concatenate(histories, 2)).transpose(0, 2, 1)
    if divergence:
        fit.divergence = divergence
        fit.notes.append(Note("diverged", str(divergence)))
    if optimum:
        fit.gap = pool(problems, [gap.mean() for gap in optimum.gaps(problems, points)])
        if not (settings.epochs or divergence) and job.relative_gap(points, solver.ALLOWED_GAP, _PERFECT_FIT) > 1:
            share = f" ({fit.gap / optimum.mse:.2%})" if fit.gap < 100 * optimum.mse else ""
            text = (
                f"The {fit.method} solver stopped after {epochs:,} epochs with a gap of {fit.gap:.3g}{share} "
                f"left to the optimal MSE of {optimum.mse:.6g}. The exact solver reaches the optimum."
            )
            fit.notes.append(Note("stopped short", text))
    return fit


@cache
def _solver(method: str) -> IterativeSolver:
    return cast(IterativeSolver, import_module(ITERATIVE_SOLVERS[method]))


def _held(values: np.ndarray, length: int) -> np.ndarray:
    """Neurons that converged early keep their last value."""
    return values if len(values) == length else values[np.minimum(np.arange(length), len(values) - 1)]


def _pooled_losses(problems: list[Problem], descents: list[Descent], epochs: int) -> np.ndarray:
    return pool(problems, [_held(descent.losses, 1 + epochs) for descent in descents])


def _check_divergence(job: Job, solver: IterativeSolver, descents: list[Descent]) -> DivergenceError | None:
    """Raise the error for a run that diverged, or return it where the settings ask only for a warning."""
    divergences = [descent.divergence for descent in descents if descent.divergence]
    if not divergences:
        return None
    (epoch, symptom), settings = min(divergences), job.settings
    stable = min(solver.stable_rate(problem) for problem in job.problems if not problem.idle)
    curve = _pooled_losses(job.problems, descents, epoch)[1:]
    message = (
        f"Learning diverged at rate {descents[0].rate:g}: {symptom} in epoch {epoch:,}. The largest stable rate "
        f"is {stable:.6g}; with no rate given, a safe one is chosen."
        + ("" if settings.standardize else " Standardised features usually allow a larger one.")
    )
    if settings.on_divergence == "raise":
        raise DivergenceError(f"{message} To let the run go on, use {option('on_divergence', 'warn')}.", stable, curve)
    if not all(own.epochs and np.isfinite(own.losses).all() and np.isfinite(own.point).all() for own in descents):
        raise DivergenceError(f"{message} A single step overflowed, so there is no run to keep.", stable, curve)
    if stops := [descent.epochs for descent in descents if descent.overflowed]:
        message += f" The run was stopped at epoch {min(stops):,}, before its numbers overflowed."
    return DivergenceError(message, stable, curve)
