import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import least_squares, parameters
from scipy import sparse
from sklearn.linear_model import Ridge
from threadpoolctl import threadpool_limits

from adaline import AdalineRegressor

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(autouse=True)
def on_the_rows_in_two_parts(monkeypatch):
    monkeypatch.setattr("adaline.linear.plan.wants_gram_matrix", lambda *_, **__: False)
    monkeypatch.setattr("adaline.linear.solvers.lsqr._THREADED_VALUES", 10)


def sparse_data(rows, features, per_row):
    random = np.random.default_rng(rows)
    x = sparse.random_array((rows, features), density=per_row / features, random_state=random).toarray()
    return x, x @ random.normal(size=features) + random.normal(size=rows)


@pytest.mark.parametrize("shape", [(400, 60, 3), (150, 120, 12), (60, 400, 40)])
@pytest.mark.parametrize("unit", [1, 1e7])
@pytest.mark.parametrize("alpha", [0.01, 10])
def test_equals_ridge_by_svd_also_with_a_column_in_other_units(shape, unit, alpha):
    x, y = sparse_data(*shape)
    x[:, 0], x[:, 1], weight = np.sin(np.arange(len(x))) * unit, 0, np.arange(len(x)) % 3
    model = AdalineRegressor(alpha=alpha, standardize=False).fit(sparse.csr_array(x), y, weight)
    peer = Ridge(alpha, solver="svd").fit(x, y, weight)
    assert_allclose(parameters(model), parameters(peer), atol=1e-7)
    assert_allclose(model.predict(x), peer.predict(x), atol=1e-7)
    assert_allclose(model.loss_curve_, np.average((y - peer.predict(x)) ** 2, weights=weight), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:There are no rows to spare")
@pytest.mark.parametrize("shape", [(400, 60, 6), (60, 200, 60)])
def test_with_no_penalty_it_finds_the_smallest_weights_on_any_number_of_threads(shape):
    x, y = sparse_data(*shape)
    x[:, 1] = 2 * x[:, 0]
    found = parameters(AdalineRegressor().fit(sparse.csr_array(x), y))
    assert_allclose(found, least_squares(x, y), atol=1e-9)
    with threadpool_limits(1):
        assert_array_equal(parameters(AdalineRegressor().fit(sparse.csr_array(x), y)), found)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("y", [[0, 0, 0, 0], [0, 3, 0, 3], [1, 1, -1, -1]])  # nothing to fit, a perfect fit, and none
def test_a_search_that_ends_at_once(alpha, y):
    x = np.array([[0.0], [1], [0], [1]])
    model = AdalineRegressor(alpha=alpha, standardize=False).fit(sparse.csr_array(x), y)
    assert_allclose(parameters(model), parameters(Ridge(alpha, solver="svd").fit(x, y)), atol=1e-14)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_size_of_the_row_weights_does_not_matter(size):
    x, y = sparse_data(400, 60, 6)
    model = AdalineRegressor().fit(sparse.csr_array(x), y, np.full(400, size))
    assert_allclose(parameters(model), least_squares(x, y), atol=1e-9)
