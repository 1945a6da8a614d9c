"""Products in float32, refined in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from adaline import AdalineRegressor, InputError
from adaline.linear.solvers import dual, mixed
from adaline.linear.statistics import scaled
from adaline.linear.tuning import ridge_path


@pytest.fixture
def refined(monkeypatch):
    """For each refinement, whether it gave the answer. Mixed precision starts at a far smaller size."""
    outcomes = []

    def refine(*arguments):
        outcomes.append((answer := mixed.refine(*arguments)) is not None)
        return answer

    monkeypatch.setattr(dual, "_LEAST_MIXED_ROWS", 50)
    monkeypatch.setattr(dual, "refine", refine)
    return outcomes


def table(rows, features, correlation=0.0):
    random = np.random.default_rng(rows)
    x = (1 - correlation) ** 0.5 * random.normal(size=(rows, features)) + correlation**0.5 * random.normal(
        size=(rows, 1)
    )
    y = x @ random.normal(size=features) / features**0.5 + random.normal(size=rows)
    return (x + 3 * random.normal(size=features)) * 10 ** random.normal(size=features), y


def digits(model, x, y, alpha, weight=None):
    """Of the standardised weights, against an SVD in float64."""
    x = x.astype(np.float64)
    x -= np.average(x, axis=0, weights=weight)
    std = np.sqrt(np.average(x**2, axis=0, weights=weight))
    expected = Ridge(alpha, solver="svd").fit(x / std, y, weight).coef_
    return -np.log10(np.abs(model.coef_ * std - expected).max() / np.abs(expected).max())


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("size", [1.0, 1e-60, 1e60])
def test_no_digits_are_lost(refined, form, size):
    x, y = table(120, 700)
    x, y = form(x), y * size
    model = AdalineRegressor(alpha=2.0).fit(x, y)
    assert refined == [True]
    assert digits(model, x, y, 2.0) > 13
    assert_allclose(model.loss_curve_, np.mean((y - model.predict(x)) ** 2), rtol=1e-9)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_features_outside_the_range_of_float32_take_float64(refined, size):
    x, y = table(120, 700)
    assert digits(AdalineRegressor(alpha=2.0).fit(x * size, y), x * size, y, 2.0) > 13
    assert not refined


@pytest.mark.filterwarnings("error")
def test_a_penalty_outside_the_range_of_float32(refined):
    x, y = table(120, 700)
    assert digits(AdalineRegressor(alpha=1e60).fit(x, y), x, y, 1e60) > 13


@pytest.mark.parametrize(("correlation", "least"), [(0.5, 12.5), (0.9, 12), (0.999, 11)])
def test_the_dual_form_on_correlated_and_weighted_rows(refined, correlation, least):
    x, y = table(120, 700, correlation)
    y, weight = np.column_stack([y, y**2]), np.arange(120) % 7
    assert digits(AdalineRegressor(alpha=2.0).fit(x, y, weight), x, y, 2.0, weight) > least
    assert all(refined)


@pytest.mark.parametrize("alpha", [1.0, 1e-3, 1e-6])
def test_smooth_spectra_are_refined_in_float64(refined, monkeypatch, alpha):
    monkeypatch.setattr(dual, "invert_by_svd", None)
    x, y = table(120, 700)
    x = np.cumsum(np.cumsum((x - x.mean(axis=0)) / x.std(axis=0), axis=1), axis=1)
    assert digits(AdalineRegressor(alpha=alpha).fit(x, y), x, y, alpha) > 10
    assert refined == [True]


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("twins", [True, False])
def test_the_dual_form_with_no_penalty_fits_every_row(refined, intercept, twins):
    x, y = table(120, 700)
    if twins:
        x[-1], y[-1] = x[-2], y[-2]
    assert_allclose(AdalineRegressor(fit_intercept=intercept).fit(x, y).predict(x), y, atol=1e-10)
    assert refined == [True] * (not twins)


def test_partial_fit_keeps_every_digit_after_a_large_fit():
    x, y = table(4000, 1000)
    model = AdalineRegressor(alpha=2.0).fit(x[:3200], y[:3200])
    assert digits(model.partial_fit(x[3200:], y[3200:]), x, y, 2.0) > 12


@pytest.mark.parametrize("column", [0, 2])
def test_a_bad_value_is_named(refined, column):
    x, y = table(120, 700)
    x[77, column] = np.inf
    with pytest.raises(InputError, match=f"infinity at row 77, column {column}"):
        AdalineRegressor().fit(x, y)


def test_choosing_alpha_and_solving_share_the_products_of_rows(monkeypatch):
    calls = []
    for module in (dual, ridge_path):
        monkeypatch.setattr(
            module, "scaled_products", lambda *a, **k: calls.append(1) or scaled.scaled_products(*a, **k)
        )
    x, y = table(120, 700, 0.5)
    weight = np.arange(120) % 3 / 2
    model = AdalineRegressor(alpha="auto").fit(x, y, weight)
    assert len(calls) == 1
    assert digits(model, x, y, model.alpha_, weight) > 12
