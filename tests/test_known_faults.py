"""Inputs on which other tools have given wrong answers without a word."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from references import class_data, linear_data, parameters, with_ones

from adaline import AdalineClassifier, AdalineRegressor, InputError

pytestmark = pytest.mark.filterwarnings("error")
each_solver = pytest.mark.parametrize("solver", ["exact", "batch", "online"])


def fitted(solver, x, y, weight=None, **options):
    return AdalineRegressor(solver, random_state=0, **options).fit(x, y, weight)


@each_solver
@pytest.mark.parametrize(
    ("x", "slope", "bias"), [(np.arange(10, 1001, 10), 2, 1), ([0, 0.5, 1], 1, 0), ([3, 4, 9, 11], 0, 7)]
)
def test_a_straight_line_is_found(solver, x, slope, bias):
    x = np.array(x, float)
    assert_allclose(parameters(fitted(solver, x[:, None], slope * x + bias)), [bias, slope], atol=1e-5)


@each_solver
def test_timestamps(solver):
    x = 4_155_915_305 + 200.0 * np.arange(50)
    assert_allclose(fitted(solver, x[:, None], 0.5 * x).coef_, 0.5, rtol=1e-6)


def test_online_learns_the_sign_of_a_column():
    x = np.random.default_rng(0).normal(size=(200, 5))
    assert AdalineClassifier("online", random_state=0).fit(x, x[:, 1] > 0).score(x, x[:, 1] > 0) > 0.9


@pytest.mark.parametrize("options", [{"solver": "batch"}, {"learning_rate": 0.1, "epochs": 50}])
@pytest.mark.parametrize("kind", [AdalineRegressor, AdalineClassifier])
def test_each_row_twice_changes_nothing(kind, options):
    x, y = class_data(classes=2)
    once, twice = kind(**options).fit(x, y), kind(**options).fit(np.tile(x, (2, 1)), np.tile(y, 2))
    assert_allclose(parameters(twice), parameters(once))
    assert_allclose(twice.loss_curve_, once.loss_curve_)


@each_solver
@pytest.mark.parametrize("constant", [14.62, 1.0, 0.0, np.where(np.arange(1000) % 2, 0.1 + 0.2, 0.3)])
def test_a_constant_column_gets_weight_zero(solver, constant):
    x, y = linear_data(1000)
    model = fitted(solver, np.column_stack([x, np.ones(1000) * constant]), y)
    assert model.coef_[-1] == 0
    assert_allclose(parameters(model)[:-1], parameters(fitted(solver, x, y)))


@each_solver
@given(st.lists(st.integers(-100, 100), min_size=5, max_size=5))
def test_units_do_not_matter(solver, exponents):
    x, y = linear_data()
    scaled = x * 10.0 ** np.array(exponents)
    assert_allclose(fitted(solver, scaled, y).predict(scaled), fitted(solver, x, y).predict(x), atol=1e-8)


@each_solver
def test_float32_gives_the_float64_model(solver):
    x, y = linear_data(500_000, 2)
    x *= [1, 100]
    assert_allclose(parameters(fitted(solver, x.astype(np.float32), y)), parameters(fitted(solver, x, y)), rtol=1e-6)


@each_solver
@pytest.mark.parametrize("labels", [[-1, 1], [False, True], ["no", "yes"], [0.5, 1.5], np.array(["a", "b"], object)])
def test_any_labels_give_one_model(solver, labels):
    x, y = class_data(classes=2)
    labels = np.asarray(labels)
    plain, model = (AdalineClassifier(solver, random_state=0).fit(x, target) for target in (y, labels[y]))
    assert_array_equal(model.coef_, plain.coef_)
    assert_array_equal(model.predict(x), labels[plain.predict(x)], strict=True)


@each_solver
@pytest.mark.parametrize("rows", [30, 100_000])
@pytest.mark.parametrize("mixed", [False, True])
def test_celsius_and_fahrenheit_in_float32(solver, rows, mixed):
    random = np.random.default_rng(0)
    celsius = random.normal(15, 8, rows)
    x, y = np.column_stack([celsius, celsius * 1.8 + 32]), 3 * celsius + random.normal(size=rows)
    single = pd.DataFrame(x).astype({0: np.float32}) if mixed else x.astype(np.float32)
    assert_allclose(fitted(solver, single, y).coef_, fitted(solver, x, y).coef_, rtol=1e-4)
    assert_allclose(AdalineRegressor().partial_fit(single, y).coef_, fitted("exact", x, y).coef_, rtol=1e-4)


@each_solver
def test_the_users_own_column_of_ones(solver):
    x = np.arange(10.0)
    assert_allclose(fitted(solver, with_ones(x), 100 + 2 * x, fit_intercept=False).coef_, [100, 2], rtol=1e-5)


@each_solver
@pytest.mark.parametrize("weight", [1e-9, 1000.0])
def test_only_the_ratios_of_row_weights_matter(solver, weight):
    x, y = linear_data()
    assert_allclose(parameters(fitted(solver, x, y, np.full(200, weight))), parameters(fitted(solver, x, y)))


@each_solver
def test_fit_refuses_rows_that_all_weigh_nothing(solver):
    with pytest.raises(InputError, match="weight zero"):
        fitted(solver, *linear_data(), np.zeros(200))
