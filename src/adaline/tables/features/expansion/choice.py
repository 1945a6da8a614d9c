"""Choosing the curves and interactions, and their penalties, on a sample of the training rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from adaline.linear.statistics.rows import Block
from adaline.linear.tuning.held_out import FEWEST_ROWS
from adaline.tables.features.expansion.bases import FittedBasis, Group, Limits, SplineBasis, outlier_limits
from adaline.tables.features.expansion.search import Search, Start
from adaline.tables.features.expansion.stages import Stage, judge, refutes
from adaline.tables.features.expansion.terms import Expansion, Term

_EXACT_FIT = 1e-10  # of the target's variance; what is left is rounding, in which curves could be found


class Choice(NamedTuple):
    """An expansion, and the alpha that goes with its penalty scales."""

    expansion: Expansion
    alpha: float = 0.0


def choose(sample: Block, groups: Sequence[Group], calibrated: bool = True) -> Choice:
    """Add curves, interactions and weak pairs in turn, and keep the stage with the lowest leave-one-out error.

    Parameters
    ----------
    sample : Block
        Plain features and their targets or class codes. Any row weights are above 0.
    groups : sequence of Group
        They cover the features, in order.
    calibrated : bool
        Whether to judge a classifier by the log loss of its calibrated outputs, or else by their squared error.
    """
    if len(sample.y) < FEWEST_ROWS or not np.ptp(sample.y):
        return Choice(Expansion())
    search = Search(sample, groups)
    if search.ridge.noise < _EXACT_FIT:
        return Choice(Expansion())
    by_log_loss = calibrated and sample.y.ndim == 1
    plain, stages = judge(search, by_log_loss), []
    # Holding one of several numbers whose weights cancel would upset their balance, so those get no limits.
    unlimited = search.cancelling()
    if limits := _without(outlier_limits(groups, search.x), unlimited):
        start = Start(search.ridge.variance, search.ridge.family, search.pooling)
        del search  # its memory serves the next
        search = Search(sample._replace(x=Expansion(limits=limits).encode(sample.x)), groups, start)
    bases = search.fit_bases()
    if search.add_curves(bases):
        stages.append(judge(search, by_log_loss))
    screen = search.screen(bases) if len(bases) > 1 else None
    if screen and search.add_interactions(screen):
        stages.append(judge(search, by_log_loss))
    if screen and any(stage.deviance < plain.deviance for stage in stages) and search.add_weak_pairs(screen):
        stages.append(judge(search, by_log_loss))
    better = [stage for stage in stages if stage.deviance < plain.deviance]
    if not any(refutes(stage, plain, search.ridge.row_weights) for stage in better):
        return Choice(Expansion())
    best = min(better, key=lambda stage: stage.deviance)

    terms = _terms_of(best, search.terms)
    # Alpha is the lightest penalty of all, and the scales give the others relative to it.
    largest = best.prior_variances.max()
    scales = np.concatenate([search.scales, *(_deviations(term, bases) for term in terms)])
    scales = np.where(np.isinf(scales), np.nan, scales * np.sqrt(largest / best.prior_variances))
    keys = sorted({key for term in terms for key in term.bases})
    used = tuple(bases[key].basis.first(_functions_needed(key, terms)) for key in keys)
    # The straight line is only a part of a curved column's effect, and would mislead if it went on alone.
    ranges = {own.feature: (float(own.knots[0]), float(own.knots[-1])) for own in used if isinstance(own, SplineBasis)}
    renumbered = tuple(Term(tuple(map(keys.index, term.bases)), term.functions) for term in terms)
    expansion = Expansion(used, renumbered, _without(limits | ranges, unlimited), scales)
    return Choice(expansion, float(search.mean_weight / largest))


def _without(limits: Limits, features: set[int]) -> Limits:
    return {feature: limits[feature] for feature in sorted(limits.keys() - features)}


def _terms_of(stage: Stage, tried: dict[int, Term]) -> list[Term]:
    """The terms that the stage has, each with only the features that it kept."""
    groups, tags = stage.features.group, stage.features.tag
    return [Term(term.bases, term.functions[tags[groups == group]]) for group, term in tried.items() if group in groups]


def _deviations(term: Term, bases: dict[int, FittedBasis]) -> np.ndarray:
    """What the search divided the term's features by."""
    variances = [bases[key].variances[own] for key, own in zip(term.bases, term.functions.T, strict=True)]
    return np.sqrt(np.prod(variances, axis=0))


def _functions_needed(key: int, terms: Sequence[Term]) -> int:
    return 1 + max(int(term.functions[:, term.bases.index(key)].max()) for term in terms if key in term.bases)
