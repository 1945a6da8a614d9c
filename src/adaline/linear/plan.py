"""From rows and settings to problems: whether to form the Gram matrix, and which neurons learn from which rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from adaline._common.limits import MAX_GATHERED_VALUES, MAX_GRAM_VALUES
from adaline.errors import InputError
from adaline.linear.model import THRESHOLD, Multiclass
from adaline.linear.problem import Problem, diagonal_of, reciprocal
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import ArraySource, Block, Rows
from adaline.linear.statistics.sufficient import SufficientStatistics, chan_merge, compute_statistics

GROUPED_VALUES = 2**25  # past this, a Gram matrix for each class or fold takes more memory than it saves time
_NARROW = 128  # features; their Gram matrix is small enough to form whatever the rows
# Rough speeds of one core, in operations a second. Only their ratios matter.
_DENSE_PASS, _SPARSE_PASS = 3e9, 5e8  # values read
_DENSE_GRAM, _SPARSE_GRAM, _GRAM_ENTRIES = 8e10, 1e9, 1e8  # products of two values, and entries filled in
_FACTORING, _DECOMPOSING = 6e10, 5e9  # features³, for a linear solve and for eigenvectors
_PASS_OVERHEAD, _UNNOTICED, _BRIEF = 1e-4, 1e-3, 0.1  # seconds
_PASSES_TO_CONVERGE, _PASSES_FOR_RATE, _PASSES_OF_LSQR = 10_000, 50, 100  # typical numbers of passes over the rows


def wants_gram_matrix(rows: Rows, settings: Settings, compute_gap: bool = False) -> bool:
    """Whether the Gram matrix costs less than working on the rows, counting the optimum if `compute_gap` needs it."""
    n, d = rows.count, rows.features
    if rows.source is not None and not rows.source.local:
        check_cluster_job(d, settings)
        return True
    if d**2 > MAX_GRAM_VALUES:
        return False
    values = n * d * (1.0 if rows.density is None else rows.density)
    if rows.density is None:
        one_pass, forming = values / _DENSE_PASS, n * d**2 / _DENSE_GRAM
    else:
        one_pass, forming = values / _SPARSE_PASS, values**2 / n / _SPARSE_GRAM + d**2 / _GRAM_ENTRIES
    one_pass, solving = one_pass + _PASS_OVERHEAD, forming + d**3 / _FACTORING
    passes = (settings.epochs or _PASSES_TO_CONVERGE) + (0 if settings.learning_rate else _PASSES_FOR_RATE)
    if settings.method == "batch" and solving + d**3 / _DECOMPOSING < passes * one_pass:
        return True
    if settings.method != "exact" and settings.epochs and not compute_gap:
        return solving < _UNNOTICED and d <= _NARROW  # then it only serves to show the optimum
    if rows.density is None:
        return d < n or d <= _NARROW
    return solving < max(_BRIEF, _PASSES_OF_LSQR * one_pass)


def optimum_in_reach(rows: Rows, settings: Settings) -> bool:
    """Whether the optimum can be found: with no Gram matrix, all rows must fit in memory. Raises if it must be."""
    if (
        rows.source is None
        or isinstance(rows.source, ArraySource)
        or wants_gram_matrix(rows, settings, compute_gap=True)
    ):
        return True
    if rows.count * rows.features > MAX_GATHERED_VALUES and (settings.method == "exact" or not settings.epochs):
        raise InputError(
            f"{rows.count:,} rows of {rows.features:,} features are too many to solve exactly; the limit for a table "
            f"this wide is {MAX_GATHERED_VALUES:,} values. Use fewer features, or the online solver with set epochs."
        )
    return rows.count * rows.features <= MAX_GATHERED_VALUES


def check_cluster_job(features: int, settings: Settings) -> None:
    if settings.method == "online":
        raise InputError(
            "The online solver takes one row after another, so a cluster cannot share its work. "
            "Use the exact or the batch solver: any number of epochs costs one pass."
        )
    if features**2 > MAX_GRAM_VALUES:
        raise InputError(
            f"{features:,} features are too many for a cluster; the limit is {int(MAX_GRAM_VALUES**0.5):,}."
        )


def statistics_by_class(rows: Rows, settings: Settings, compute_gap: bool = True) -> list[SufficientStatistics]:
    """Sufficient statistics for each class, or of all rows. They are diagonal where a Gram matrix would not pay."""
    groups = 1 if rows.class_counts is None else len(rows.class_counts)
    fits = groups == 1 or groups * rows.features**2 <= GROUPED_VALUES
    full = fits and wants_gram_matrix(rows, settings, compute_gap)
    unscaled_epochs = settings.method == "batch" and settings.epochs and not settings.standardize
    if full or compute_gap or groups > 1 or not unscaled_epochs:
        return compute_statistics(rows, diagonal=not full)
    # Nothing will ask for the features' scales, and a pass for them costs as much as two epochs.
    targets = rows.seen_through(lambda block: block._replace(x=np.empty((len(block.y), 0)))).settled()
    own = compute_statistics(targets, True)[0]
    origin, offset, scatter = (
        np.append(np.zeros(rows.features), part) for part in (own.origin, own.offset, own.scatter)
    )
    return [SufficientStatistics(own.count, own.weight, origin, offset, scatter)]


def class_factors(settings: Settings, class_totals: np.ndarray) -> np.ndarray:
    if settings.class_weight == "balanced":
        return class_totals.sum() / np.count_nonzero(class_totals) * reciprocal(class_totals)
    given = settings.class_weight if isinstance(settings.class_weight, Mapping) else {}
    return np.array([given.get(code, 1.0) for code in range(len(class_totals))], dtype=np.float64)


def weigh_classes(rows: Rows, factors: np.ndarray) -> Rows:
    if (factors == 1).all():
        return rows
    return rows.seen_through(
        lambda block: block._replace(weight=factors[block.y] * (1.0 if block.weight is None else block.weight))
    )


def problems_of(
    rows: Rows,
    settings: Settings,
    multiclass: Multiclass | None,
    class_statistics: list[SufficientStatistics],
    factors: np.ndarray,
    compute_gap: bool = True,
) -> list[Problem]:
    """`rows` already carry the class factors; the statistics do not."""
    problem = partial(
        Problem, features=rows.features, precision=rows.precision, settings=settings, penalty_scales=rows.penalty_scales
    )
    if multiclass is None:
        return [problem(class_statistics[0], rows=rows if rows.source else None)]
    assert rows.class_counts is not None
    groups, problems = multiclass.groups(), []
    crowded = len(groups) > 1 and len(groups) * rows.features**2 > GROUPED_VALUES
    kept = [_diagonal(statistics) for statistics in class_statistics] if crowded else class_statistics
    for members, table in groups:
        own = None
        if rows.source:
            view = partial(_as_targets, members=members, table=table)
            count = int(rows.class_counts[members].sum())
            own = rows.seen_through(view, count=count, targets=table.shape[1], class_counts=None)
        statistics = _merged(kept, members, factors, table)
        if not statistics.count:  # two classes not seen yet: their neuron sits on the threshold
            origin = np.append(np.zeros(rows.features), THRESHOLD)
            stand_in = replace(statistics, count=1, weight=1.0, origin=origin)
            with_gram = partial(_with_empty_gram, stand_in) if crowded else None
            problems.append(problem(stand_in, rows=own, idle=True, form_gram=with_gram))
            continue
        form_gram = None
        if not statistics.has_gram and (own is None or wants_gram_matrix(own, settings, compute_gap)):
            form_gram = partial(_merged, class_statistics, members, factors, table)
            if own and not class_statistics[0].has_gram:
                form_gram = partial(_from_rows, own, class_statistics, factors)
        deferred = problem(statistics, rows=own, form_gram=form_gram)
        problems.append(deferred if crowded else deferred.with_gram())
    return problems


def _merged(
    class_statistics: list[SufficientStatistics], members: np.ndarray, factors: np.ndarray, table: np.ndarray
) -> SufficientStatistics:
    parts = [class_statistics[code] for code in members]
    if table.shape[1] > 1 and parts[0].has_gram and all(part.r_factor is None for part in parts):
        return _with_class_targets(chan_merge(parts, factors), parts, factors)
    return chan_merge(parts, factors[members], table[members])


def _with_class_targets(
    features: SufficientStatistics, class_statistics: list[SufficientStatistics], factors: np.ndarray
) -> SufficientStatistics:
    """Append one-vs-rest targets. Their cross-products follow from the classes' weights and means alone."""
    d, classes = len(features.origin), len(factors)
    weights = factors * [statistics.weight for statistics in class_statistics]
    shares = weights * reciprocal(weights.sum())
    scatter = np.empty((d + classes, d + classes))
    scatter[:d, :d] = features.scatter
    for row, statistics, weight in zip(scatter[d:], class_statistics, weights, strict=True):
        row[:d] = weight * (statistics.origin - features.origin + statistics.offset - features.offset)
    scatter[:d, d:] = scatter[d:, :d].T
    np.multiply.outer(-weights, shares, out=scatter[d:, d:])
    diagonal_of(scatter)[d:] += weights
    origin, offset = np.append(features.origin, np.zeros(classes)), np.append(features.offset, shares)
    return replace(features, origin=origin, offset=offset, scatter=scatter)


def _with_empty_gram(statistics: SufficientStatistics) -> SufficientStatistics:
    return replace(statistics, scatter=np.diag(statistics.scatter))


def _from_rows(rows: Rows, class_statistics: list[SufficientStatistics], factors: np.ndarray) -> SufficientStatistics:
    if rows.targets == 1:
        return compute_statistics(rows)[0]
    no_targets = rows.seen_through(lambda block: block._replace(y=block.y[:, :0]), targets=0)
    return _with_class_targets(compute_statistics(no_targets)[0], class_statistics, factors)


def _diagonal(statistics: SufficientStatistics) -> SufficientStatistics:
    return replace(statistics, scatter=statistics.variance * statistics.weight, r_factor=None)


def _as_targets(block: Block, members: np.ndarray, table: np.ndarray) -> Block:
    if len(members) < len(table):
        first, second = members
        block = block.take(np.flatnonzero((block.y == first) | (block.y == second)))
    return block._replace(y=table[block.y])
