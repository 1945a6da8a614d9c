"""Score tests on the residuals, which find the curves that are worth fitting."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adaline.tables.features.expansion.bases import FittedBasis

MIN_GAIN = 1.5e-4  # a feature that lowers the error by less than this share is not worth its cost
SIGNALS = 4.0 ** np.arange(-1, 6)  # the values tried for rows × a term's variance, over the noise
_CLEAR_GAIN = 3.0  # in log evidence; a column that bends less gets no larger share of a short budget


class Candidate(NamedTuple):
    """A term that the residuals call for."""

    bases: tuple[int, ...]
    functions: np.ndarray  # features × bases: the functions whose product is each feature
    values: np.ndarray  # features × rows, scaled to a variance near 1
    priors: np.ndarray
    variance: float
    log_odds: float = 0.0  # that it matters, before the rows were seen


def evidence_gains(chi_squares: np.ndarray, signals: np.ndarray, targets: int) -> np.ndarray:
    """The log evidence that each of some orthogonal features adds, given its prior signal-to-noise ratio."""
    return (chi_squares * (signals / (1 + signals)) - targets * np.log1p(signals)) / 2


def screen_curves(
    bases: dict[int, FittedBasis], x: np.ndarray, residuals: np.ndarray, budget: int, least_gain: float | None = None
) -> list[Candidate]:
    """A curve for each of `bases`, or for those that add at least `least_gain` to the log evidence.

    Where the `budget` of features is short, the columns that clearly bend get most.
    """
    rows = len(residuals)
    counts = {key: len(fitted.priors) - 1 for key, fitted in bases.items()}  # the line is a plain feature already
    if sum(counts.values()) > budget or least_gain is not None:
        expected = {}
        for key, fitted in bases.items():
            gains = _curve_gains(fitted, x, residuals)
            if least_gain is None or gains.max() > least_gain:
                signal = SIGNALS[gains.argmax()] if gains.max() > _CLEAR_GAIN else 0.0
                expected[key] = np.sqrt(signal + SIGNALS[3]) * fitted.priors[1:]
        counts = share_out(expected, budget) if expected else {}
    variance = max(0.3 / max(1, len(counts)), 5 / rows)  # only a start: from above, the evidence converges quickly
    return [
        Candidate(
            (key,),
            np.arange(1, count + 1)[:, None],
            bases[key].basis.first(count + 1).evaluate(x)[1:],
            bases[key].priors[1 : count + 1],
            variance,
        )
        for key, count in counts.items()
    ]


def _curve_gains(fitted: FittedBasis, x: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The log evidence that the curve adds to the column's straight line, at each of `SIGNALS`."""
    (rows, targets), values = residuals.shape, fitted.basis.evaluate(x)
    line, waves = values[0], values[1:]
    residuals = residuals - np.outer(line, line @ residuals / rows)  # a penalty leaves some of the line in them
    chi_squares = np.sum((waves @ residuals) ** 2, axis=1) / (rows * np.mean(residuals**2))
    return evidence_gains(chi_squares, np.outer(SIGNALS, fitted.priors[1:]), targets).sum(axis=1)


def share_out(merits: dict[int, np.ndarray], budget: int) -> dict[int, int]:
    """How many of the `budget` highest merits each key has, if it has any."""
    owners = np.repeat(list(merits), [len(own) for own in merits.values()])
    counts = np.bincount(owners[np.argsort(-np.concatenate(list(merits.values())), kind="stable")[:budget]])
    return {int(key): int(counts[key]) for key in np.flatnonzero(counts)}
