"""Folds with fills of their own share a pass, and score as if each had read its rows."""

import numpy as np
import polars as pl
import pytest

from adaline import train_table
from adaline.tables import cross_validation


@pytest.mark.parametrize("target", ["y", "kind"])
@pytest.mark.parametrize("outlier", [0.0, 1e12])
@pytest.mark.parametrize("options", [{}, {"alpha": 0, "weight": "w"}, {"ordered": True}])
def test_refilled_statistics_score_like_a_pass(monkeypatch, target, outlier, options):
    random, count = np.random.default_rng(0), 1500
    x, days = random.normal(size=(count, 3)), random.integers(700, size=count)
    y = x.sum(axis=1) + days / 300 + random.normal(size=count)
    x = np.where(random.random(x.shape) < 0.3, np.nan, x + np.array([0, 1e6, 0]))
    x[-1, 2] = outlier
    dates = np.where(random.random(count) < 0.2, np.datetime64("NaT"), np.datetime64("2020-01-01") + days)
    table = pl.DataFrame(x).with_columns(
        day=dates, w=random.random(count), y=y, kind=np.digitize(y, [0, 2]).astype(str)
    )
    settings = {"target": target, "features": table.columns[:4], "cv": 4, **options}

    results, refilled = [], cross_validation.refilled
    monkeypatch.setattr(cross_validation, "refilled", lambda *own: results.append(refilled(*own)) or results[-1])
    shared = train_table(table, **settings).summary["cv"]
    assert len(results) == 4 and (None in results) == bool(outlier)
    monkeypatch.setattr(cross_validation, "refilled", lambda *_: None)
    assert shared["mse"] == pytest.approx(train_table(table, **settings).summary["cv"]["mse"], rel=1e-7)
