"""alpha="auto", against refits without each row and against scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Ridge, RidgeCV

from adaline.linear.problem import INDICATOR_SCALE
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import ArraySource, Block, Rows
from adaline.linear.statistics.sufficient import compute_statistics
from adaline.linear.train import train

GRID = np.array([step * 10.0**decade for decade in range(-8, 9) for step in (1, 1.8, 3.2, 5.6)])


def noisy(rows, features, noise=3.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, features)) + random.normal(size=(rows, 1))
    return x, x @ random.normal(size=features) / features**0.5 * 2 + noise * random.normal(size=rows) + 5


def rows_of(x, y, weight=None):
    if y.dtype.kind == "i":
        return Rows.of(Block(x, y, weight), y.max() + 1)
    return Rows.of(Block(x, y.reshape(len(y), -1), weight))


def tuned(x, y, weight=None, **options):
    return train(rows_of(x, y, weight), Settings(alpha="auto", **options))


def standardised(x, weight=None):
    centred = x - np.average(x, axis=0, weights=weight)
    return centred / np.sqrt(np.average(centred**2, axis=0, weights=weight))


def refitted_squares(z, y, alpha, weight, intercept=True):
    """Σ weight·e², each row's error from a fit to the others."""
    total = 0.0
    for row in range(len(y)):
        others = np.arange(len(y)) != row
        mean_z, mean_y = (np.average(v[others], axis=0, weights=weight[others]) * intercept for v in (z, y))
        root = np.sqrt(weight[others])
        design = np.vstack([(z[others] - mean_z) * root[:, None], alpha**0.5 * np.eye(z.shape[1])])
        target = np.append((y[others] - mean_y) * root, np.zeros(z.shape[1]))
        total += weight[row] * (y[row] - mean_y - (z[row] - mean_z) @ np.linalg.lstsq(design, target, 1e-10)[0]) ** 2
    return total


@pytest.mark.parametrize("shape", [(60, 20), (50, 48), (50, 49), (40, 100), (40, 300)])
@pytest.mark.parametrize("as_sparse", [False, True])
def test_alpha_and_weights_are_those_of_ridge_cv(shape, as_sparse):
    x, y = noisy(*shape)
    fit, peer = tuned(sparse.csr_array(x) if as_sparse else x, y), RidgeCV(GRID).fit(standardised(x), y)
    assert fit.alpha == pytest.approx(peer.alpha_)
    assert fit.model.outputs(x)[:, 0] == pytest.approx(peer.predict(standardised(x)))
    assert not fit.notes


@given(
    seed=st.integers(0, 999),
    features=st.sampled_from([6, 10, 13, 14, 25, 140]),
    weighted=st.booleans(),
    standardize=st.booleans(),
    intercept=st.booleans(),
)
def test_the_gain_is_that_of_refitting_without_each_row(seed, features, weighted, standardize, intercept):
    x, y = noisy(15, features, seed=seed)
    x[:, 0] = np.arange(15) == 3  # a category of one row, whose leverage is 1
    x[:, 1] = x[:, 2]
    weight = np.random.default_rng(seed).uniform(0.2, 3, 15) if weighted else np.ones(15)
    fit = tuned(x, y, weight, standardize=standardize, fit_intercept=intercept)
    z = standardised(x, weight) if intercept else x / np.sqrt(np.average(x**2, axis=0, weights=weight))
    plain, chosen, *others = (
        refitted_squares(z if standardize else x, y, alpha, weight, intercept)
        for alpha in (0.0, fit.alpha, *weight.mean() * np.array([0.1, 1, 10, 100]))
    )
    assert fit.alpha_gain == pytest.approx(max(0, 1 - chosen / plain), abs=1e-5)
    assert chosen <= min(others) / (1 - 1e-4 if fit.alpha else 0.99)


def test_a_well_posed_table_keeps_its_least_squares_weights():
    x, y = load_diabetes(return_X_y=True)
    fit, plain = tuned(x, y), train(rows_of(x, y), Settings())
    assert (fit.alpha, fit.alpha_gain, plain.alpha_gain) == (0, 0, None)
    assert (fit.model.weights == plain.model.weights).all()


@pytest.mark.parametrize("target", [lambda x: x @ [1, 2, 0, 0], lambda x: np.full(len(x), 14.62)])
def test_a_perfect_fit_gets_no_penalty(target):
    x = noisy(12, 4)[0]
    assert tuned(x, target(x)).alpha == 0


def test_constant_features_leave_nothing_to_choose():
    fit = tuned(np.ones((20, 2)), np.arange(20.0))
    assert fit.alpha == 0 and fit.model.bias == pytest.approx([9.5])


def test_a_truth_table_is_learnt_as_it_stands():
    x = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    for y in ([0, 0, 0, 1], [0, 1, 1, 1]):
        fit = tuned(x, np.array(y), calibrate=True)
        assert (fit.alpha, fit.alpha_gain) == (0, None) and fit.model.decide(fit.model.outputs(x)).tolist() == y


@pytest.mark.parametrize("features", [12, 200])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_weight_two_equals_the_row_twice(features, classes):
    x, y = noisy(40, features)
    y = np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    weight = np.random.default_rng(1).integers(0, 3, 40)
    options = {"calibrate": True, "multiclass": "rest"}
    weighted, repeated = (
        tuned(x, y, weight * 1.0, **options),
        tuned(x.repeat(weight, axis=0), y.repeat(weight), **options),
    )
    assert weighted.alpha == repeated.alpha and weighted.alpha_gain == pytest.approx(repeated.alpha_gain)
    results = [model.outputs(x) for model in (weighted.model, repeated.model)]
    if classes:
        results = [weighted.model.probabilities(results[0]), repeated.model.probabilities(results[1])]
    assert results[0] == pytest.approx(results[1])


@pytest.mark.parametrize("factor", [1000.0, 0.37, 1e-6])
def test_a_factor_on_every_weight_changes_no_prediction(factor):
    x, y = noisy(40, 25)
    plain, scaled = tuned(x, y), tuned(x, y, np.full(40, factor))
    assert scaled.alpha == pytest.approx(plain.alpha * factor) and plain.alpha > 0
    assert scaled.model.outputs(x) == pytest.approx(plain.model.outputs(x))


@pytest.mark.parametrize("as_sparse", [False, True])
def test_whole_survey_weights_are_not_taken_for_counts(as_sparse):
    x, y = noisy(40, 25)
    x = sparse.csr_array(x) if as_sparse else x
    weight = np.random.default_rng(1).integers(100, 2000, 40) * 1.0
    whole, fractional = tuned(x, y, weight), tuned(x, y, weight + 1e-6)
    assert whole.alpha == pytest.approx(fractional.alpha) and whole.alpha > weight.mean()


def test_a_table_of_large_counts_equals_its_rows_written_out():
    cases = np.random.default_rng(0).normal(size=(8, 4))
    x, y = cases.repeat(2, axis=0), np.tile([0, 1], 8)
    counts = np.random.default_rng(1).integers(20, 90, 16)
    counted = tuned(x, y, counts * 1.0, calibrate=True)
    repeated = tuned(x.repeat(counts, axis=0), y.repeat(counts), calibrate=True)
    assert counted.alpha == repeated.alpha
    probabilities = [fit.model.probabilities(fit.model.outputs(cases)) for fit in (counted, repeated)]
    assert probabilities[0] == pytest.approx(probabilities[1])


def test_units_matter_only_without_standardising():
    x, y = noisy(60, 20)
    units = np.logspace(-9, 9, 20)
    assert tuned(x * units + 1e4 * units, y).alpha == tuned(x, y).alpha
    # The signal lies in a column of tiny values, which any penalty that steadies the others would erase.
    x, y = x * np.append(1e-5, np.full(19, 1e5)), x[:, 0] + 0.1 * np.random.default_rng(0).normal(size=60)
    assert np.abs(tuned(x, y, standardize=False).model.outputs(x)[:, 0] - y).max() < 0.4


def test_penalty_scales_replace_the_standard_deviation_only_under_a_penalty():
    x, y = noisy(60, 20)
    x[:, 10:] = x[:, 10:] > 1.5
    rows = replace(rows_of(x, y), penalty_scales=np.repeat([np.nan, INDICATOR_SCALE], 10))
    z = np.hstack([standardised(x[:, :10]), x[:, 10:] / INDICATOR_SCALE])
    fit, peer = train(rows, Settings(alpha="auto")), RidgeCV(GRID).fit(z, y)
    assert fit.alpha == pytest.approx(peer.alpha_) and fit.model.outputs(x)[:, 0] == pytest.approx(peer.predict(z))
    descent = Settings(learning_rate=0.01, epochs=3)
    assert (train(rows, descent).model.weights == train(rows_of(x, y), descent).model.weights).all()


def test_all_neurons_share_the_alpha_with_the_least_pooled_error():
    x, y = load_digits(return_X_y=True)
    x, y = x[:150, x[:150].std(axis=0) > 0], y[:150]
    peer = RidgeCV(GRID).fit(standardised(x), np.eye(10)[y])
    assert tuned(x, y, multiclass="rest").alpha == pytest.approx(peer.alpha_)

    x, y = noisy(90, 20)
    y, pooled = np.digitize(y, [3.5, 6.5]), 0
    for pair in ((0, 1), (0, 2), (1, 2)):
        own = np.isin(y, pair)
        peer = RidgeCV(GRID, store_cv_results=True).fit(standardised(x[own]), (y[own] == pair[1]) * 1.0)
        pooled += peer.cv_results_.sum(axis=0)
    assert tuned(x, y, multiclass="pairs").alpha == pytest.approx(GRID[pooled.argmin()])


@pytest.mark.parametrize("options", [{"solver": "batch"}, {"solver": "online", "epochs": 3}])
def test_a_descent_takes_the_alpha_of_the_optimum(options):
    x, y = noisy(60, 20)
    assert tuned(x, y, **options).alpha == tuned(x, y).alpha > 0


def held_out_mse(model, x, y):
    return ((model.outputs(x)[:, 0] - y) ** 2).mean()


@pytest.mark.parametrize("features", [30, 95, 99, 100, 120])
def test_statistics_alone_choose_well_even_with_no_rows_to_spare(features):
    for seed in range(5):
        x, y = noisy(2100, features, seed=seed)
        rows = rows_of(x[:100], y[:100])
        alone = train(rows.unreadable(), Settings(alpha="auto"), compute_statistics(rows))
        best = held_out_mse(tuned(x[:100], y[:100]).model, x[100:], y[100:])
        assert held_out_mse(alone.model, x[100:], y[100:]) < 1.1 * best


@pytest.mark.parametrize("shape, penalised", [((5000, 10), False), ((13_000, 300), True)])
def test_many_rows_for_each_feature_cost_no_further_pass(shape, penalised, monkeypatch):
    x, y = noisy(*shape, noise=30)
    passes, reduce = [], ArraySource.reduce
    monkeypatch.setattr(ArraySource, "reduce", lambda *arguments: passes.append(1) or reduce(*arguments))
    fit = tuned(x, y)
    assert len(passes) == 1 and (fit.alpha > 0) == penalised
    if penalised:
        assert 0.5 < fit.alpha / RidgeCV(GRID[44:56]).fit(standardised(x), y).alpha_ < 2


@pytest.mark.parametrize("classify", [False, True])
def test_data_too_large_to_decompose_is_judged_on_a_held_out_fold(classify, monkeypatch):
    random = np.random.default_rng(0)
    x = sparse.csr_array(random.normal(size=(2500, 700)) * (random.random((2500, 700)) < 0.03))
    y = x @ random.normal(size=700) + 3 * random.normal(size=2500)
    y = (y > 0).astype(int) if classify else y
    best = tuned(x[:800], y[:800])
    monkeypatch.setattr("adaline.linear.plan.wants_gram_matrix", lambda *_: False)
    monkeypatch.setattr("adaline.linear.tuning.leave_one_out._MOST_WIDE_ROWS", 0)
    fit = tuned(x[:800], y[:800])
    assert held_out_mse(fit.model, x[800:], y[800:]) < 1.05 * held_out_mse(best.model, x[800:], y[800:])
    assert fit.alpha_gain == pytest.approx(best.alpha_gain, abs=0.25)
    z = standardised(x[:800].toarray())
    assert fit.model.outputs(x[:800])[:, 0] == pytest.approx(Ridge(fit.alpha).fit(z, y[:800]).predict(z), abs=1e-6)


def test_an_outlier_in_a_rare_category_is_not_taken_for_a_gain():
    """At this size the mean leverage would do, but it would let the category's weight follow the outlier."""
    random = np.random.default_rng(0)
    codes, y = random.integers(1, 350, size=12_000), random.normal(size=12_000)
    codes[:3], y[0] = 0, 1e4
    x = np.eye(350)[codes]
    fit = train(Rows.of(Block(x, y[:, None])), Settings(alpha="auto", standardize=False))
    peer = RidgeCV(GRID[GRID > 1e-3]).fit(x, y)
    assert abs(fit.model.weights[0, 0]) < 10 > abs(peer.coef_[0])
