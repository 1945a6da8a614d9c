import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import parameters
from scipy import sparse
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from adaline import AdalineRegressor
from adaline.linear.solvers import exact, sparse_dual

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def on_the_rows_in_two_parts(monkeypatch):
    monkeypatch.setattr("adaline.linear.plan.wants_gram_matrix", lambda *_, **__: False)
    monkeypatch.setattr("adaline.linear.solvers.lsqr._THREADED_VALUES", 10)


@pytest.fixture
def without_lsqr(monkeypatch):
    monkeypatch.delattr(exact, "iterate")


def word_counts(rows=120, words=3000):
    """Zipf's law, with repeated and empty documents, and words that never occur."""
    random = np.random.default_rng(rows)
    x = random.poisson(20 / np.arange(1, words + 1), (rows, words)).astype(np.float64)
    x[10:20], x[20:23] = x[:10], 0
    return x, np.tanh(x @ random.normal(size=(words, 2)) / 30) + random.normal(size=(rows, 2))


@pytest.mark.parametrize("unused_words", [0, 6000])
@pytest.mark.parametrize("alpha", [0.1, 100])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_word_counts_equal_ridge_by_svd(without_lsqr, unused_words, alpha, intercept, weighted):
    x, y = word_counts()
    x = np.pad(x, [(0, 0), (0, unused_words)])
    weight = np.arange(len(x)) % 3 * 1.5 if weighted else None
    model = AdalineRegressor(alpha=alpha, standardize=False, fit_intercept=intercept)
    model.fit(sparse.csr_array(x), y, weight)
    peer = Ridge(alpha, solver="svd", fit_intercept=intercept).fit(x, y, weight)
    assert_allclose(model.coef_, peer.coef_, atol=1e-10)
    assert_allclose(model.predict(x), peer.predict(x), atol=1e-9)
    assert_allclose(model.loss_curve_, np.average(((y - peer.predict(x)) ** 2).mean(axis=1), weights=weight))


def test_standardised_with_a_column_far_from_zero_and_on_any_number_of_threads(without_lsqr):
    x, y = word_counts()
    x[:, 5] += 1e6
    std = np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    model = AdalineRegressor(alpha=30).fit(sparse.csr_array(x), y)
    assert_allclose(model.coef_ * std, Ridge(30, solver="svd").fit(x / std, y).coef_, atol=1e-10)
    with threadpool_limits(1):
        assert_array_equal(AdalineRegressor(alpha=30).fit(sparse.csr_array(x), y).coef_, model.coef_)


def test_common_words_and_repeated_rows_cost_few_steps(without_lsqr, monkeypatch):
    monkeypatch.setattr(sparse_dual, "STEP_CAP", 110)
    x, y = word_counts(300)
    x[:, 20:22] *= 100
    model = AdalineRegressor(alpha=0.1, standardize=False).fit(sparse.csr_array(x), y[:, 0])
    assert_allclose(parameters(model), parameters(Ridge(0.1, solver="svd").fit(x, y[:, 0])), atol=1e-9)


@pytest.mark.parametrize(("name", "value"), [("STEP_CAP", 2), ("_LEAST_PENALTY", 0)])
def test_an_answer_that_fails_its_check_is_left_to_lsqr(monkeypatch, name, value):
    monkeypatch.setattr(sparse_dual, name, value)
    x, y = word_counts()
    x[:, 0] *= 1e7
    model = AdalineRegressor(alpha=10, standardize=False).fit(sparse.csr_array(x), y[:, 0])
    assert_allclose(model.predict(x), Ridge(10, solver="svd").fit(x, y[:, 0]).predict(x), atol=1e-7)


def test_a_constant_target_needs_no_step(without_lsqr):
    x, _ = word_counts()
    model = AdalineRegressor(alpha=1).fit(sparse.csr_array(x), np.full(len(x), 0.1))
    assert_allclose(parameters(model), np.append(0.1, np.zeros(x.shape[1])), atol=1e-15)
