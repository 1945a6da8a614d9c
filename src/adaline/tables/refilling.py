"""Sufficient statistics under other fill values, with no pass over the rows.

A filled feature has a flag that is 1 in just the filled rows. Changing the fill by δ adds δ·flag to the feature, which
is a linear map. So each fold can have its own fills, and still share one pass with the others.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from adaline.linear.statistics.sufficient import SufficientStatistics
from adaline.tables.schema import Schema

_LEAST_LEFT = 1e-3  # of a feature's sum of squares; with less, as after an outlier's fill, too many digits cancel


def refilled(parts: list[SufficientStatistics], old: Schema, new: Schema) -> list[SufficientStatistics] | None:
    """The schemas have the same features. None where the result would be inaccurate."""
    changes = [
        (feature, span.stop - 1, after - before)
        for span, column, other in zip(old.spans, old.columns, new.columns, strict=True)
        if column.imputes
        for feature, before, after in zip(
            range(span.start, span.stop), column.fill or (), other.fill or (), strict=True
        )
        if after != before
    ]
    if not changes:
        return parts
    features, flags, deltas = map(np.array, zip(*changes, strict=True))
    results = []
    for part in parts:
        offset, scatter = part.offset.copy(), part.scatter.copy()
        offset[features] += deltas * part.mean[flags]
        scatter[:, features] += scatter[:, flags] * deltas
        scatter[features] += scatter[flags] * deltas[:, None]
        if (scatter.diagonal() < _LEAST_LEFT * part.scatter.diagonal())[features].any():
            return None
        indicators = None if part.indicators is None else part.indicators.copy()
        if indicators is not None:
            indicators[features] = False
        results.append(replace(part, offset=offset, scatter=scatter, indicators=indicators))
    return results
