"""The grouped ridge, against scikit-learn, SciPy and refitting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.linear_model import BayesianRidge, Ridge

from adaline.tables.features.expansion.evidence import GroupedRidge, inverse_cholesky


def fitted(x, y, weight=None, variances=(0.5, 0.02)):
    ridge = GroupedRidge(y, weight, x.shape[1])
    for own, variance in zip(np.array_split(x.T, len(variances)), variances, strict=True):
        ridge.add_group(own, 1 / np.arange(1, len(own) + 1), np.arange(len(own)), variance, 0)
        ridge.solve()
    return ridge


@pytest.mark.parametrize(("rows", "features"), [(60, 8), (20, 70), (150, 140)])
def test_weights_and_leave_one_out_errors_equal_refitting(rows, features):
    random = np.random.default_rng(rows)
    x, y, weight = random.normal(size=(rows, features)), random.normal(5, 3, (rows, 2)), random.uniform(0.2, 3, rows)
    weight /= weight.mean()
    ridge = fitted(x, y, weight)
    ridge.keep(kept := np.arange(features) % 7 != 1)
    deviations = np.sqrt(ridge.prior_variances)
    z = x[:, kept] * deviations
    assert_allclose(ridge.weights.T * ridge.target_scale, Ridge().fit(z, y, weight).coef_ * deviations, atol=1e-9)
    for row in range(5):
        others = np.arange(rows) != row
        error = y[row] - Ridge().fit(z[others], y[others], weight[others]).predict(z[[row]])[0]
        assert_allclose(ridge.leave_one_out_errors()[row], error, atol=1e-8)


def test_differences_of_log_evidence_equal_those_of_the_normal_density():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(30, 6)), random.normal(size=(30, 1))
    contrasts = np.linalg.svd(np.ones((1, 30)))[2][1:]  # the bias is free
    gaps = []
    for variances in (0.5, 0.02), (0.01, 3.0):
        ridge = fitted(x, y, None, variances)
        covariance = ridge.noise * contrasts @ (np.eye(30) + x * ridge.prior_variances @ x.T) @ contrasts.T
        gaps.append(ridge.log_evidence - multivariate_normal(cov=covariance).logpdf(contrasts @ ridge.targets[:, 0]))
    assert gaps[0] == pytest.approx(gaps[1])


def test_one_group_finds_the_penalty_of_bayesian_ridge():
    random = np.random.default_rng(1)
    x = random.normal(size=(400, 30))
    y = x @ random.normal(0, 0.1, 30) + random.normal(size=400)
    ridge = GroupedRidge(y[:, None], None, 30)
    ridge.add_group(x.T, np.ones(30), np.arange(30), 10.0, 0)
    ridge.tune((1.0,), steps=50, tolerance=1e-9)
    peer = BayesianRidge(tol=1e-9).fit(x, y)
    assert ridge.variance[0] == pytest.approx(peer.alpha_ / peer.lambda_, rel=0.01)


@given(st.integers(1, 200))
def test_the_inverse_cholesky_factor(size):
    root = np.random.default_rng(size).normal(size=(size, size))
    matrix = root @ root.T + np.eye(size)
    assert_allclose(inverse_cholesky(matrix.copy()), np.linalg.inv(np.linalg.cholesky(matrix)), atol=1e-10)
