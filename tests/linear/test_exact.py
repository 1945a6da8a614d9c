import re
import tracemalloc
import warnings
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import least_squares, linear_data, parameters
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from adaline import AdalineRegressor, InputError
from adaline.linear.solvers.refinement import error_sums
from adaline.linear.statistics.rows import Block, Rows
from adaline.linear.statistics.sufficient import chan_merge, compute_statistics

pytestmark = pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")

NIST_DIGITS = {"Filip": 7, "Wampler4": 8, "Wampler5": 8, "Wampler1": 9, "Wampler3": 9, "Norris": 12, "Pontius": 12}
NIST_DIGITS |= {"Wampler2": 12, "Longley": 13, "NoInt1": 14, "NoInt2": 14}


def nist(shared, name):
    lines = (shared / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array([float(line.split()[1]) for line in lines[:60] if re.match(r"\s+B\d+\s", line)])
    table = np.loadtxt(lines[60:])
    x = table[:, 1:] if table.shape[1] > 2 or len(certified) == 1 else table[:, 1:] ** np.arange(1, len(certified))
    return x, table[:, 0], certified


@pytest.mark.parametrize(("name", "digits"), NIST_DIGITS.items())
def test_nist_digits(shared, name, digits):
    x, y, certified = nist(shared, name)
    model = AdalineRegressor(fit_intercept=len(certified) > 1).fit(x, y)
    assert_allclose(parameters(model)[-len(certified) :], certified, rtol=10.0**-digits)


@pytest.mark.parametrize("copies", [1, 700])
def test_the_rank_depends_on_neither_row_count_nor_a_duplicated_column(shared, copies):
    x, y, certified = nist(shared, "Filip")
    model = AdalineRegressor().fit(np.tile(np.column_stack([x, x[:, 0]]), (copies, 1)), np.tile(y, copies))
    assert_allclose(model.coef_[1:-1], certified[2:], rtol=1e-6)
    assert_allclose(model.coef_[0] + model.coef_[-1], certified[1], rtol=1e-6)
    # How the twins share their weight is known only as well as their direction, beside one of size 1e-9.
    assert_allclose(model.coef_[0], model.coef_[-1], rtol=1e-2)


@pytest.mark.parametrize("size", [1, 7, 82])
def test_a_stream_keeps_the_digits_of_a_qr_factor(shared, size):
    x, y, certified = nist(shared, "Filip")
    model = AdalineRegressor()
    for start in range(0, len(x), size):
        model.partial_fit(x[start : start + size], y[start : start + size])
    assert_allclose(parameters(model), certified, rtol=1e-6)


def test_error_sums_agree_with_rational_arithmetic():
    x, y = linear_data(40, 3, noise=1e-9)
    best = least_squares(x, y)
    _, high, low = error_sums(Block(x, y[:, None]), best[1:, None], best[:1])
    exact = np.vectorize(Fraction, otypes=[object])
    errors = exact(y) - Fraction(best[0]) - exact(x) @ exact(best[1:])
    assert_allclose((high + low)[1:, 0], (errors @ exact(x)).astype(float), rtol=0, atol=1e-19)


@pytest.fixture
def passes(monkeypatch):
    made, reduce = [], Rows.reduce
    monkeypatch.setattr(Rows, "reduce", lambda *a, **k: made.append(1) or reduce(*a, **k))
    return made


def test_well_conditioned_data_is_read_once(passes):
    AdalineRegressor().fit(*linear_data(20_000, 10))
    assert len(passes) == 1


def one_hot_data(rows=50_000):
    """Three numbers, then two categories. The second has a common level and a rare one."""
    random = np.random.default_rng(0)
    first, second = random.integers(9, size=rows), random.choice(3, rows, p=[0.9, 0.0998, 0.0002])
    x = np.column_stack([random.normal(size=(rows, 3)), np.eye(9)[first], np.eye(3)[second]])
    return x, x @ random.normal(size=15) + random.normal(size=rows)


@pytest.mark.parametrize("kind", [np.asarray, np.float32, sparse.csr_array])
def test_one_hot_data_is_read_once(passes, kind):
    x, y = one_hot_data()
    x = x.astype(np.float32).astype(np.float64)
    model = AdalineRegressor().fit(kind(x), y)
    assert len(passes) == 1
    assert_allclose(parameters(model), least_squares(x, y), atol=1e-11)
    assert "collinear to within rounding" in model.notes_[0]


@pytest.mark.parametrize(("rows", "change"), [(1, 1.0), (1, 1e-7), (50_000, 1e-5), (50_000, 1e-11)])
def test_columns_that_are_not_quite_one_hot_keep_their_faint_direction(rows, change):
    x, _ = one_hot_data()
    y = np.zeros(len(x))
    y[-rows:] = np.random.default_rng(1).normal(size=rows) if rows > 1 else 1 - 2 * x[-1, 3]
    x[:, 3] += change * y
    assert AdalineRegressor().fit(x, y).score(x, y) > 0.999


def test_a_faint_direction_beside_one_hot_columns_is_kept():
    x, _ = one_hot_data()
    y = x[:, 1].copy()
    x[:, 1] = x[:, 0] + 1e-10 * y
    assert AdalineRegressor().fit(x, y).score(x, y) > 0.999


def test_a_row_of_tiny_weight_still_breaks_a_one_hot_group():
    x, y = one_hot_data()
    x[0, 3:12], weight = 0, np.append(1e-12, np.ones(len(y) - 1))
    assert_allclose(AdalineRegressor().fit(x, y, weight).predict(x[:1]), y[0], atol=1e-3)


@given(st.integers(2, 60), st.integers(1, 6), st.lists(st.integers(1, 59), max_size=5), st.sampled_from([0, 1e9]))
def test_summaries_merge(rows, features, cuts, offset):
    x, y = linear_data(rows, features)
    x, weight = x + offset, np.random.default_rng(rows).integers(0, 4, rows) + np.eye(rows)[0]
    block, edges = Block(x, y[:, None], weight), sorted({0, rows, *(cut % rows for cut in cuts)})
    merged = chan_merge([compute_statistics(Rows.of(block.take(slice(*span))))[0] for span in pairwise(edges)])
    both = np.column_stack([x - offset, y])
    assert_allclose(merged.scatter / merged.weight, np.cov(both.T, aweights=weight, ddof=0), atol=1e-12)


@pytest.mark.parametrize("shape", [(200, 5), (30, 60), (40, 300)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_equals_ridge(either_way, shape, intercept, standardize, kind):
    x, y = linear_data(*shape)
    y, weight = np.column_stack([y, y**2]), np.random.default_rng(0).uniform(0, 2, len(y))
    scale = np.sqrt(np.average(x**2, axis=0, weights=weight))
    scale = StandardScaler().fit(x, sample_weight=weight).scale_ if intercept else scale
    scale = scale if standardize else 1.0
    peer = Ridge(3.0, fit_intercept=intercept, solver="svd").fit(x / scale, y, weight)
    model = AdalineRegressor(alpha=3.0, fit_intercept=intercept, standardize=standardize).fit(kind(x), y, weight)
    assert_allclose(model.coef_, peer.coef_ / scale, rtol=1e-9, atol=1e-9 * np.abs(model.coef_).max())
    assert_allclose(model.predict(x), peer.predict(x / scale), atol=1e-9 * np.abs(y).max())
    assert_allclose(model.loss_curve_, np.average((y - model.predict(x)) ** 2, 0, weight).mean(), rtol=1e-6)


@pytest.mark.parametrize("rows", [20, 100_000])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
def test_collinear_data_gets_the_smallest_weights(either_way, rows, kind):
    x, y = linear_data(rows, 3)
    x = np.column_stack([x, 1000 * x[:, 0] + 5, np.eye(4)[np.arange(rows) % 4]])
    with warnings.catch_warnings(action="error"):
        assert_allclose(parameters(AdalineRegressor().fit(kind(x), y)), least_squares(x, y), rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("twin", [False, True])
def test_a_thousand_features(twin):
    x, y = linear_data(1500, 1010)
    x[:, 1] += twin * (x[:, 0] - x[:, 1])
    assert_allclose(parameters(AdalineRegressor().fit(x, y)), least_squares(x, y), atol=1e-8)


@pytest.mark.parametrize("features", [50, 400])
@pytest.mark.parametrize("repeats", [1, 2])
def test_wide_data_gets_the_smallest_weights(features, repeats):
    x, y = linear_data(20, features)
    x, y = np.tile(x, (repeats, 1)), np.tile(y, repeats) + np.arange(20 * repeats)
    assert_allclose(parameters(AdalineRegressor().fit(x, y)), least_squares(x, y), atol=1e-9)


@pytest.mark.parametrize("gap", [1e-5, 1e-8, 1e-11])
def test_a_faint_direction_is_used_and_reported(gap):
    a, b = np.random.default_rng(0).normal(size=(2, 5000))
    x = np.column_stack([a, a + gap * b])
    with pytest.warns(LinAlgWarning, match="'x0', 'x1' are nearly collinear"):
        assert AdalineRegressor().fit(x, b).score(x, b) > 0.9999


@pytest.mark.parametrize("shape", [(6, 5), (10, 300)])
def test_no_rows_to_spare_is_reported(shape):
    with pytest.warns(LinAlgWarning, match="no rows to spare"):
        AdalineRegressor().fit(*linear_data(*shape))


def test_float32_rounding_is_no_direction_in_sparse_data(either_way):
    x, y = linear_data(3000, 3)
    x = np.column_stack([x, 1.8 * x[:, 0] + 32])
    model = AdalineRegressor().fit(sparse.csr_array(x.astype(np.float32)), y)
    assert_allclose(parameters(model), least_squares(x, y), rtol=1e-4)


def test_a_sparse_column_far_from_zero_keeps_its_digits(either_way):
    x, y = linear_data(500, 4)
    x[np.abs(x) < 1] = 0
    x[:, 0], x[:, 1] = 4e9 + np.arange(500), 14.62
    assert_allclose(AdalineRegressor().fit(sparse.csr_array(x), y).coef_, AdalineRegressor().fit(x, y).coef_, atol=1e-9)


@pytest.mark.parametrize("options", [{"alpha": 1e4}, {"epochs": 2}, {"solver": "online", "epochs": 2}])
def test_sparse_input_is_never_made_dense(options):
    x = sparse.random_array((100_000, 100_000), density=2e-5, random_state=np.random.default_rng(0), format="csr")
    y = x @ np.ones(100_000)
    AdalineRegressor(**options).fit(x[:500], y[:500])  # compiles
    tracemalloc.start()
    assert np.mean((y - AdalineRegressor(**options).fit(x, y).predict(x)) ** 2) < np.mean(y**2) / 2
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6


def test_the_iterative_solver_says_when_it_stops_short(monkeypatch):
    monkeypatch.setattr("adaline.linear.solvers.lsqr.STEP_CAP", 3)
    x = sparse.random_array((6000, 3000), density=1e-3, random_state=np.random.default_rng(0))
    with pytest.warns(ConvergenceWarning, match="cap of 3 steps"):
        AdalineRegressor().fit(x, np.sin(np.arange(6000)))


def test_a_summary_too_wide_to_hold_is_refused():
    with pytest.raises(InputError, match="solver='online'"):
        AdalineRegressor().partial_fit(sparse.eye_array(3, 100_000), [1, 2, 3])


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_values_whose_squares_do_not_exist_are_refused(size):
    x, y = linear_data()
    with pytest.raises(InputError, match=r"too large|Rescale"):
        AdalineRegressor().fit(x * size, y)
