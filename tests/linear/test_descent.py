import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mlxtend.classifier import Adaline as MlxtendAdaline
from numpy.testing import assert_allclose, assert_array_equal
from references import class_data, descent_loop, least_squares, linear_data, parameters, with_ones
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDRegressor

from adaline import AdalineClassifier, AdalineRegressor, DivergenceError, InputError, standardize
from adaline.linear.solvers.online_kernels import shuffle


@pytest.mark.parametrize("batch", [None, 1, 7, 60])
@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize(("alpha", "intercept", "weighted"), [(0, True, False), (9, True, True), (9, False, True)])
def test_follows_the_rule_to_the_letter(either_way, batch, kind, alpha, intercept, weighted):
    x, y = linear_data(60, 4)
    x[np.abs(x) < 0.7] = 0
    x[:, 0] += 50
    weight = np.random.default_rng(1).uniform(0.2, 2, 60) if weighted else None
    start = [0.3 * intercept, -0.2, 0.1, 0.4, 0.0]
    options = {"alpha": alpha, "fit_intercept": intercept, "init": start, "shuffle": False, "record_weights": True}
    model = AdalineRegressor("auto", learning_rate=0.01, epochs=25, batch_size=batch, **options).fit(kind(x), y, weight)
    points, curve = descent_loop(x, y, 0.01, 25, batch, alpha, intercept, weight, start)
    assert_allclose(model.weight_history_, points, rtol=1e-9, atol=1e-11)
    assert_allclose(model.loss_curve_, curve, rtol=1e-9)
    assert model.n_iter_ == 25


@given(st.integers(2, 14), st.integers(1, 18), st.sampled_from(["f8", "f4"]), st.sampled_from([0, 3]), st.booleans())
def test_rows_learnt_in_fours_follow_the_rule_at_any_shape(rows, features, dtype, alpha, intercept):
    x, y = linear_data(rows, features)
    x, targets, weight = x.astype(dtype), np.column_stack([y, y[::-1]]), np.linspace(0.5, 2, rows)
    options = {"alpha": alpha, "fit_intercept": intercept, "shuffle": False, "record_weights": True}
    model = AdalineRegressor("online", learning_rate=0.01, epochs=3, **options).fit(x, targets, weight)
    expected = [descent_loop(x.astype(float), own, 0.01, 3, 1, alpha, intercept, weight) for own in targets.T]
    assert_allclose(model.weight_history_, np.stack([points for points, _ in expected], 1), rtol=1e-9, atol=1e-11)
    assert_allclose(model.loss_curve_, np.mean([curve for _, curve in expected], 0), rtol=1e-9)


@pytest.mark.parametrize("shuffled", [False, True])
def test_derived_steps_are_the_same_on_dense_and_sparse_rows_and_in_any_tiles(monkeypatch, shuffled):
    """The sparse kernel takes one row at a time. Outliers make the guard shorten some steps."""
    x, y = linear_data(203, 9)
    x[::17] *= 30
    model = AdalineRegressor("online", epochs=3, alpha=2, shuffle=shuffled, random_state=0)
    expected = parameters(model.fit(sparse.csr_array(x), y))
    assert_allclose(parameters(model.fit(x, y)), expected, rtol=1e-10)
    monkeypatch.setattr("adaline.linear.solvers.online._TILE_VALUES", 70)
    assert_allclose(parameters(model.fit(x, y)), expected, rtol=1e-10)


def test_online_equals_sgd_regressor():
    x, y = linear_data()
    peer = SGDRegressor(penalty=None, learning_rate="constant", eta0=0.004, max_iter=6, tol=None, shuffle=False)
    model = AdalineRegressor("online", learning_rate=0.002, epochs=6, standardize=False, shuffle=False)
    assert_allclose(parameters(model.fit(x, y)), parameters(peer.fit(x, y)), rtol=1e-9)
    assert_allclose(parameters(model.partial_fit(x, y)), parameters(peer.partial_fit(x, y)), rtol=1e-9)


def test_batch_equals_mlxtend():
    x, y = class_data(classes=2)
    start = MlxtendAdaline(eta=1e-4, epochs=0, minibatches=1, random_seed=3).fit(x, y)
    peer = MlxtendAdaline(eta=1e-4, epochs=40, minibatches=1, random_seed=3).fit(x, y)
    model = AdalineRegressor(
        "batch", learning_rate=1e-4 * len(x) / 2, epochs=40, standardize=False, init=np.append(start.b_, start.w_)
    )
    assert_allclose(parameters(model.fit(x, 2.0 * y - 1)), np.append(peer.b_, peer.w_), rtol=1e-9)


@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_the_derived_rate_reaches_the_optimum(either_way, multiclass):
    x, y = class_data()
    with warnings.catch_warnings(action="error"):
        model = AdalineClassifier("batch", multiclass=multiclass, record_weights=True).fit(x, y)
    best = AdalineClassifier(multiclass=multiclass).fit(x, y)
    assert_allclose(model.coef_, best.coef_, atol=1e-8)
    assert_allclose(model.loss_curve_[-1], best.loss_curve_[0])
    assert (np.diff(model.loss_curve_) <= 1e-15).all()
    assert model.weight_history_.shape == (model.n_iter_, 3, 5)


def test_the_curve_keeps_its_digits_under_a_large_offset():
    x, y = linear_data()
    plain, lifted = (AdalineRegressor(epochs=2000).fit(x, y + offset) for offset in (0, 1e9))
    assert_allclose(lifted.loss_curve_[100:], plain.loss_curve_[100:], rtol=1e-5)


@pytest.mark.parametrize("solver", ["batch", "online"])
def test_stopping_short_warns_with_the_gap(solver):
    a, b = np.random.default_rng(0).normal(size=(2, 50))
    x = np.column_stack([a, a + 1e-4 * b])
    with pytest.warns(ConvergenceWarning, match=r"gap of 0\.9\d+ left"):
        AdalineRegressor(solver, random_state=0).fit(x, standardize(b))
    with warnings.catch_warnings(action="error"):
        AdalineRegressor(solver, epochs=3).fit(x, b)


def test_batch_divergence_names_the_limit_and_carries_the_curve(either_way):
    x, y = linear_data()
    z = with_ones(standardize(x))
    limit = 1 / np.linalg.eigvalsh(z.T @ z / len(z) + np.diag([0] + [50 / len(z)] * 5))[-1]
    AdalineRegressor(learning_rate=0.999 * limit, epochs=3000, alpha=50).fit(x, y)
    with pytest.raises(DivergenceError) as caught:
        AdalineRegressor(learning_rate=1.01 * limit, alpha=50).fit(x, y)
    curve = caught.value.loss_curve
    assert caught.value.stable_rate == pytest.approx(limit)
    assert_allclose(curve, descent_loop(x, y, 1.01 * limit, len(curve), alpha=50)[1])


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_online_divergence_is_raised_while_finite(batch, kind):
    x, y = class_data()
    with pytest.raises(DivergenceError) as caught:
        AdalineClassifier("online", learning_rate=1.5, epochs=20, batch_size=batch, random_state=0).fit(kind(x), y)
    assert np.isfinite(caught.value.loss_curve).all()
    model = AdalineClassifier(
        "online", learning_rate=0.99 * caught.value.stable_rate, epochs=20, batch_size=batch, random_state=0
    ).fit(kind(x), y)
    assert model.loss_curve_[-1] < 1


def test_a_wild_last_step_does_not_pass_in_silence(either_way):
    x, y = linear_data()
    model = AdalineRegressor("online", learning_rate=0.002, epochs=1, standardize=False, shuffle=False)
    x[-1, 0] = 1e3
    with pytest.raises(DivergenceError):
        model.fit(x, y)
    x[-1, 0] = 100
    with pytest.raises(DivergenceError, match="ended at over 10 times"):
        model.fit(x, y)


@pytest.mark.parametrize("rows", [60, 3000])
@pytest.mark.parametrize("batch", [1, 32])
@pytest.mark.parametrize("trouble", ["none", "units", "sorted", "outliers", "wild target", "weights", "rare"])
def test_online_ends_within_one_percent_untuned(rows, batch, trouble):
    x, y = linear_data(rows, 6, seed=rows)
    weight = np.random.default_rng(0).lognormal(0, 2, rows) if trouble == "weights" else None
    if trouble == "units":
        x, y = x * np.logspace(-9, 9, 6) + np.logspace(-6, 12, 6), y * 1e5 + 1e12
    elif trouble == "sorted":
        x, y = x[y.argsort()], np.sort(y)
    elif trouble == "outliers":
        x[[3, 40], [0, 1]] = 1e4
    elif trouble == "wild target":
        y[7] = 1e6
    elif trouble == "rare":
        x[:, 0] = np.arange(rows) == rows - 1
    best = AdalineRegressor().fit(x, y, weight).loss_curve_[0]
    with warnings.catch_warnings(action="error"):
        model = AdalineRegressor("online", batch_size=batch, shuffle=trouble != "sorted", random_state=0)
        model.fit(x, y, weight)
    assert np.average((y - model.predict(x)) ** 2, weights=weight) < 1.01 * best


def test_five_epochs_are_enough_on_many_rows():
    x, y = linear_data(20_000, 10)
    model = AdalineRegressor("online", epochs=5, random_state=0).fit(x, y)
    assert_allclose(parameters(model), least_squares(x, y), atol=3e-3)


def test_the_seed_decides_the_order():
    x, y = linear_data()
    first, again, other = (
        AdalineRegressor("online", learning_rate=0.01, epochs=2, random_state=s).fit(x, y).coef_ for s in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_every_order_is_equally_likely():
    seen = []
    for seed in np.random.default_rng(0).integers(2**63, size=6000, dtype=np.uint64):
        shuffle(order := np.arange(3), seed)
        seen.append(order)
    counts = np.unique(seen, axis=0, return_counts=True)[1]
    assert len(counts) == 6 and np.abs(counts - 1000).max() < 110


def test_too_long_a_history_is_refused():
    with pytest.raises(InputError, match="at most"):
        AdalineRegressor(epochs=10**7, record_weights=True).fit(*linear_data(50, 40))


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("rate", [None, 0.01])
@pytest.mark.parametrize("multiclass", ["pairs", "rest"])
def test_few_rows_learn_the_same_in_one_call_as_epoch_by_epoch(monkeypatch, shuffle, rate, multiclass):
    random = np.random.default_rng(0)
    x, y, weight = random.normal(size=(150, 5)), random.integers(3, size=150), np.arange(150) % 4
    options = {"learning_rate": rate, "epochs": 7, "shuffle": shuffle, "random_state": 1, "multiclass": multiclass}
    with monkeypatch.context() as patch:
        patch.delattr("adaline.linear.solvers.online._run_epoch")
        at_once = AdalineClassifier("online", alpha=0.5, **options).fit(x, y, weight)
    monkeypatch.setattr("adaline.linear.solvers.online._FEW_VALUES", 0)
    by_epoch = AdalineClassifier("online", alpha=0.5, **options).fit(x, y, weight)
    assert_allclose(at_once.coef_, by_epoch.coef_, rtol=1e-12)
    assert_allclose(at_once.loss_curve_, by_epoch.loss_curve_, rtol=1e-12)


def test_a_pair_with_no_rows_stays_where_it_started():
    x, y = np.random.default_rng(0).normal(size=(80, 2)), np.arange(80) % 4
    model = AdalineClassifier("online", epochs=3, multiclass="pairs", class_weight={0: 0, 1: 0}).fit(x, y)
    assert not model.coef_[0].any()
    assert model.coef_[-1].all()
