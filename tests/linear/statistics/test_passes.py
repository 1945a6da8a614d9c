"""Pairs of classes that must read the rows again do so together."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

from adaline import AdalineClassifier, train_table
from adaline.linear.solvers import exact
from adaline.linear.statistics.rows import ArraySource
from adaline.tables import spool

CLASSES = 6


def counted(monkeypatch, source):
    calls, reduce = [], source.reduce
    monkeypatch.setattr(source, "reduce", lambda *own: calls.append(1) or reduce(*own))
    return calls


def nearly_collinear(rows, gap):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 4))
    x[:, 3] = x[:, 0] + gap * x[:, 3]
    return x, np.argsort(np.argsort(x[:, 1] + random.normal(size=rows))) * CLASSES // rows


@pytest.mark.filterwarnings("ignore:.*nearly collinear")
@pytest.mark.parametrize("class_weight", [None, {0: 3.0}])
@pytest.mark.parametrize("gap", [1e-4, 1e-7])  # refinement alone; and an R factor first
def test_pairs_share_passes_and_match_lstsq(monkeypatch, gap, class_weight):
    x, y = nearly_collinear(3000, gap)
    passes, counts, answers = counted(monkeypatch, ArraySource), [], set()
    for waiting in (1, 4, 15):
        monkeypatch.setattr(exact, "_WAITING_VALUES", waiting * x.shape[1] ** 2)
        model = AdalineClassifier(multiclass="pairs", class_weight=class_weight).fit(x, y)
        counts.append(len(passes) - 1)  # the first gave the statistics
        answers.add(model.coef_.tobytes())
        passes.clear()
    assert len(answers) == 1
    assert counts[0] >= 15 and counts[0] / 2 > counts[1] > counts[2] and counts[2] < counts[0] / 7
    for weights, (first, second) in zip(model.coef_, combinations(range(CLASSES), 2), strict=True):
        own = (y == first) | (y == second)
        roots = np.sqrt(np.where(y[own] == 0, 3.0 if class_weight else 1.0, 1.0))
        design = np.column_stack([x[own], np.ones(own.sum())]) * roots[:, None]
        expected = np.linalg.lstsq(design, (y[own] == second) * roots)[0][:-1]
        np.testing.assert_allclose(weights, expected, atol=1e-6 * np.abs(expected).max())


def test_one_hot_columns_of_a_stored_table_cost_no_pass(monkeypatch):
    """Its last block is short, and must not be what makes the solver doubt that the columns hold only 0 and 1."""
    x, y = nearly_collinear(30_100, 1.0)
    table = pl.DataFrame(x).with_columns(kind=pl.Series(list("abc")).gather(np.arange(len(y)) % 3), y=y.astype(str))
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    monkeypatch.setattr("adaline.tables.encoder._PIECE_VALUES", 7 * 10_000)
    passes = counted(monkeypatch, spool.SpoolSource)
    train_table(table, alpha=0, task="classify", multiclass="pairs")
    assert len(passes) == 2  # the statistics, and the score
