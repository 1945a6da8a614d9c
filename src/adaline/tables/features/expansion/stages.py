"""How well a stage of the search can be expected to do on new rows, and whether it refutes the plain model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from adaline.linear.tuning.logistic import fit_sigmoid
from adaline.tables.features.expansion.evidence import Features
from adaline.tables.features.expansion.search import Search

# The penalties and pairs are chosen on the rows that score them, which flatters. This much deviance is charged back.
_CHARGE_FOR_EXPANDING = 4.0
_CHARGE_FOR_AN_INTERACTION = 4.0  # at least; more where it was picked from many
_MIN_LOG_BAYES_FACTOR = 5.0  # over the plain model, since leave-one-out error alone is too noisy in a small table
# In standard errors. They are higher than usual because the terms were fitted to the rows that test them.
_MIN_SCORE = 3.7
_MIN_PICKED_SCORE = 5.0  # with interactions, which are picked for their scores
_MIN_WINSORISED_SCORE = 6.5  # in which a few wild rows cannot hide a broad gain
_CHANGE_LIMIT, _TERM_LIMIT = 2.0, 3.0  # where it winsorises, in mean absolute values


class Stage(NamedTuple):
    deviance: float  # by leave-one-out, with the charges
    log_evidence: float  # with the prior log odds of its interactions, less the margin that it must have
    features: Features
    prior_variances: np.ndarray
    errors: np.ndarray  # rows × targets, by leave-one-out; a calibrated classifier's are those of its probabilities
    interactions: int  # that were picked by a test


def judge(search: Search, by_log_loss: bool) -> Stage:
    """The model as it stands, and how well it can be expected to do on new rows."""
    ridge = search.ridge
    errors = ridge.leave_one_out_errors()
    if by_log_loss:
        deviance, probabilities = _platt_scaled(search.targets - errors, search.targets, ridge.row_weights)
    else:
        deviance = ridge.rows * np.log(np.sum(ridge.row_weights @ errors**2) + np.finfo(float).tiny)
    log_odds = [search.log_odds[group] for group in search.interactions()]
    ratios, added = ridge.noise_ratios(errors), ridge.dof[search.plain :]
    # Where the added features rest on noisy rows, chance alone gains so many times more.
    inflation = float(added @ ratios[search.plain :] / added.sum()) if added.any() else 0.0
    charge = _CHARGE_FOR_EXPANDING + sum(max(_CHARGE_FOR_AN_INTERACTION, -2 * own) for own in log_odds)
    log_evidence = ridge.log_evidence - search.hindsight + inflation * (sum(log_odds) - _MIN_LOG_BAYES_FACTOR)
    errors = search.targets - probabilities if by_log_loss else errors
    variances = ridge.prior_variances / ratios
    return Stage(deviance + inflation * charge, log_evidence, ridge.features, variances, errors, len(log_odds))


def refutes(stage: Stage, plain: Stage, row_weights: np.ndarray) -> bool:
    """Whether `stage` shows the plain model to be wrong, even if the noise is uneven or heavy-tailed.

    The evidence assumes even noise, so a few noisy rows can carry it. This score test does not: it asks whether
    the stage's changes follow the plain model's errors, in units of those same rows' errors.
    """

    def score(winsorised: bool) -> float:
        change = plain.errors - stage.errors
        change = _winsorised(change, change, _CHANGE_LIMIT) if winsorised else change
        terms = np.array([np.vecdot(own.errors, change) * row_weights for own in (plain, stage)])
        before, after = _winsorised(terms, terms[0], _TERM_LIMIT) if winsorised else terms
        # A geometric mean of the two sandwich variances, so that few rows suffice where the stage fits them well.
        deviation = np.sqrt(np.linalg.norm(before) * np.linalg.norm(after))
        return float(before.sum() / (deviation + np.finfo(float).tiny))

    least = _MIN_PICKED_SCORE if stage.interactions else _MIN_SCORE
    passed = score(winsorised=False) > least or score(winsorised=True) > _MIN_WINSORISED_SCORE
    return passed and stage.log_evidence > plain.log_evidence


def _winsorised(values: np.ndarray, typical: np.ndarray, limit: float) -> np.ndarray:
    reach = limit * np.abs(typical).mean()
    return values.clip(-reach, reach)


def _platt_scaled(outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """Twice the summed log loss after Platt scaling, over all targets, and rows × targets of its probabilities."""
    rows, total, probabilities = len(weights), 0.0, []
    for own, wanted in zip(outputs.T, targets.T, strict=True):
        smoothed = (wanted * rows + 0.5) / (rows + 1)  # or separable classes would have no finite fit
        features = np.stack([own.clip(-1, 2), np.ones(rows)])
        fit = fit_sigmoid(features, smoothed, weights / rows, np.zeros(2))
        if fit.point[0] < 0:  # leaving a row out moves the mean away from it, which is no skill
            features = features[1:]
            fit = fit_sigmoid(features, smoothed, weights / rows, np.zeros(1))
        total += 2 * rows * fit.loss
        probabilities.append((1 + np.tanh(fit.point @ features / 2)) / 2)
    return total, np.transpose(probabilities)
