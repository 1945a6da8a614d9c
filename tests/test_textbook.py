import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from references import linear_data, textbook_loop, with_ones
from sklearn.datasets import load_iris

from adaline import Adaline, DivergenceError, InputError, standardize


def stable_eta(x):
    return 2 / np.linalg.norm(with_ones(x), 2) ** 2


def assert_matches_loop(x, y, eta, epochs):
    model = Adaline(eta, epochs).train(x, y)
    weights, biases, costs = textbook_loop(x, y, eta, epochs)
    assert_allclose(model.w_history, weights, rtol=1e-9, atol=1e-9)
    assert_allclose(model.b_history, biases, rtol=1e-9, atol=1e-9)
    assert_allclose(model.cost_history, costs, rtol=1e-9, atol=1e-9)
    assert_allclose(model.predict(x), x @ weights[-1] + biases[-1], rtol=1e-9, atol=1e-9)
    assert model.b_.shape == (1,) and (model.cost_history >= 0).all()


@pytest.mark.parametrize("share", [1e-9, 0.5, 0.9999])
@pytest.mark.parametrize("kind", ["plain", "duplicated", "wide", "perfect", "constant", "far"])
def test_matches_a_literal_loop_at_every_epoch(either_way, kind, share):
    x, y = linear_data(*(12, 40) if kind == "wide" else (60, 4), noise=0 if kind == "perfect" else 0.5)
    x = {"duplicated": np.hstack([x, x]), "constant": with_ones(x), "far": x + 1e6}.get(kind, x)
    assert_matches_loop(x, y, share * stable_eta(x), 400)


@given(st.integers(1, 30), st.integers(1, 12), st.floats(0.001, 0.999), st.integers(1, 80), st.integers(0, 999))
def test_matches_a_literal_loop_on_any_shape(either_way, rows, features, share, epochs, seed):
    x, y = linear_data(rows, features, seed)
    assert_matches_loop(x, y, share * stable_eta(x), epochs)


def test_raw_iris_diverges_and_names_the_stable_eta(either_way):
    x, y = load_iris(return_X_y=True)
    model = Adaline(eta=0.01)
    with pytest.raises(DivergenceError, match=f"stable eta is {stable_eta(x):.6g}") as caught:
        model.train(x, y)
    assert_allclose(caught.value.loss_curve, textbook_loop(x, y, 0.01, 2)[2])
    assert not hasattr(model, "w_")


def test_with_a_warning_the_costs_explode_as_in_the_textbook(either_way):
    x, y = load_iris(return_X_y=True)
    x, y = x[:100, [0, 2]], 2 * y[:100] - 1
    with pytest.raises(DivergenceError, match="on_divergence='warn'"):
        Adaline(0.01).train(x, y)
    with pytest.warns(UserWarning, match=f"diverged at eta=0.01.*{stable_eta(x):.6g}"):
        model = Adaline(0.01, on_divergence="warn").train(x, y)
    for own, expected in zip(
        (model.w_history, model.b_history, model.cost_history), textbook_loop(x, y, 0.01, 10), strict=True
    ):
        assert_allclose(own, expected, rtol=1e-9, atol=1e-12)
    with pytest.warns(UserWarning, match="before its numbers overflowed"):
        costs = Adaline(0.01, 500, on_divergence="warn").train(x, y).cost_history
    assert 1e250 < costs[-1] < np.inf


def test_slow_divergence_is_raised_in_the_epoch_where_the_cost_rises(either_way):
    x, y = linear_data()
    x = standardize(x)
    eta = 1.002 * stable_eta(x)
    costs = textbook_loop(x, y, eta, 500)[2]
    rise = int(np.argmax(np.diff(costs) > 0)) + 1
    assert rise > 1
    Adaline(eta, rise - 1).train(x, y)
    with pytest.raises(DivergenceError, match=f"epoch {rise}\\."):
        Adaline(eta, rise).train(x, y)


@pytest.mark.parametrize("eta", [1e3, 1e150, 1e300])
def test_a_wild_eta_is_divergence_too(either_way, eta):
    with pytest.raises(DivergenceError):
        Adaline(eta, 1000).train(*linear_data())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [1, 2], "X contains NaN at row 1, column 1"),
        ([[1, 2], [3, 4]], [np.inf, 2], "y contains infinity at row 0"),
        ([[1e200], [1]], [1, 2], "too large"),
        (np.empty((0, 2)), [], "no rows"),
        ([[1], [2]], [1], "each of the 2 rows"),
        ([1, 2], [1, 2], "reshape"),
        ([[1], [2]], ["a", "b"], "real numbers"),
        ([[1j], [2]], [1, 2], "real numbers"),
    ],
)
def test_bad_data_is_named(either_way, x, y, message):
    with pytest.raises(InputError, match=message):
        Adaline().train(x, y)


@pytest.mark.parametrize("options", [{"eta": 0}, {"eta": np.nan}, {"eta": "1"}, {"n_iter": 2.5}, {"n_iter": 10**9}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        Adaline(**options).train([[1.0], [2.0]], [1, 2])


def test_standardize():
    x = linear_data()[0] + 1e6
    assert_allclose(standardize(x), (x - x.mean(0)) / x.std(0), atol=1e-8)
    assert not standardize(np.full((1000, 1), 14.62)).any()
    assert_allclose(standardize([1, 3]), [-1, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_the_input_is_not_copied(dtype, order, monkeypatch):
    monkeypatch.setattr("adaline.linear.statistics.compiling._missed_seconds", -np.inf)  # loading Numba would count
    x, y = linear_data(200_000, 40)
    x = np.asarray(x + 100, dtype, order=order)
    tracemalloc.start()
    Adaline(1e-12, 1000).train(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2
