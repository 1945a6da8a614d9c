import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaline import InputError
from adaline.linear.model import Model


@pytest.fixture(autouse=True)
def small_kernels(monkeypatch):
    monkeypatch.setattr("adaline.linear.model.has_small_kernels", lambda: True)


@pytest.mark.parametrize("rows", [4095, 4096, 4099, 140_001])
@pytest.mark.parametrize("features", [1, 3, 31, 32])
def test_every_row_gets_its_own_output(rows, features):
    random = np.random.default_rng(features)
    x, weights = random.uniform(-1, 1, (rows, features)), random.normal(size=features)
    found = Model(weights[None], np.array([2.0])).apply(x, np.ravel)
    assert_allclose(found, np.einsum("ij,j->i", x, weights) + 2, rtol=0, atol=1e-13)


@pytest.mark.parametrize("row", [0, 70_003, 140_000])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_a_bad_value_is_named_even_under_a_weight_of_zero(row, value, name):
    x = np.ones((140_001, 3))
    x[row, 1] = value
    with pytest.raises(InputError, match=f"{name} at row {row}, column 1"):
        Model(np.array([[1.0, 0.0, 2.0]]), np.zeros(1)).apply(x, np.ravel)
