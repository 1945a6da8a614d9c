"""The estimators against scikit-learn, its Intel extension and River, each on its fastest settings."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import sklearn
from harness import Row, best_time, first_and_later, show
from machine import bare_read, gram_seconds, multiply_add_seconds, read_seconds
from numpy.testing import assert_allclose
from river import linear_model as river
from river import optim
from samples import classes, regression, shape
from scipy import sparse
from scipy.linalg import blas, lapack
from sklearn.linear_model import Ridge, RidgeClassifier, SGDRegressor
from sklearn.multiclass import OneVsOneClassifier
from sklearnex.linear_model import IncrementalRidge
from sklearnex.linear_model import Ridge as IntelRidge

from adaline import AdalineClassifier, AdalineRegressor

LIKE_RIDGE: dict[str, Any] = {"alpha": 1.0, "standardize": False}
CACHED_BYTES = 2**25  # reading less than this from memory is no limit
FEW_ROWS = MANY_FEATURES = 1000
RIDGES = {"`Ridge`": Ridge, "intelex `Ridge`": IntelRidge}
FORMS: dict[str, Callable[[np.ndarray], Any]] = {
    "": np.asarray,
    ", column-major": np.asfortranarray,
    ", float32": partial(np.asarray, dtype=np.float32),
    ", far from zero": lambda x: x + 100,
    ", correlated": lambda x: x + x[:, :1],
    ", pandas": pd.DataFrame,
    ", Polars": pl.DataFrame,
}


def fastest(jobs: dict[str, Callable[[], Any]]) -> tuple[str, float, Any]:
    with sklearn.config_context(assume_finite=True):
        timed = [(name, *best_time(job, least=2)) for name, job in jobs.items()]
    return min(timed, key=lambda result: result[1])


def factorise_gram(x: np.ndarray, gram: np.ndarray) -> None:
    """One triangle, in place, and in a single library, so that no idle threads compete."""
    blas.dsyrk(1.0, x.T, c=gram, lower=True, overwrite_c=True)
    lapack.dpotrf(gram, lower=True, clean=False, overwrite_a=True)


def exact_floor(x: np.ndarray, y: np.ndarray) -> float:
    """The products and their Cholesky factorisation: timed for few rows or many features, else at float32's peak."""
    if len(x) <= FEW_ROWS and x.shape[1] < len(x):  # then the calls take longer than their arithmetic
        return best_time(lambda: np.linalg.solve(x.T @ x, y @ x), 0.1)[0]
    if MANY_FEATURES <= x.shape[1] < len(x):  # partial_fit needs the Gram matrix in float64
        gram = np.zeros((x.shape[1],) * 2, order="F")
        return best_time(partial(factorise_gram, x, gram))[0]
    return gram_seconds(x, np.float32) + multiply_add_seconds(min(x.shape) ** 3 / 6, np.float32)


def exact(rows: int, features: int, form: str = "") -> Row:
    x, y = regression(rows, features)
    data = FORMS[form](x)
    seconds, model, remark = first_and_later(partial(AdalineRegressor(**LIKE_RIDGE).fit, data, y))
    peer, peer_seconds, other = fastest({name: partial(kind().fit, data, y) for name, kind in RIDGES.items()})
    assert_allclose(model.coef_, other.coef_, atol=1e-4 if "32" in form else 1e-8)
    limit = exact_floor(data if isinstance(data, np.ndarray) else x, y)
    return Row(f"exact `fit`, {shape(rows, features)}{form}", seconds, peer, peer_seconds, 2, limit, remark)


def one_hot(rows: int) -> Row:
    x, y = regression(rows, 10)
    x = np.hstack([x, np.eye(25)[np.arange(rows) % 25]])
    seconds, model, remark = first_and_later(partial(AdalineRegressor().fit, x, y))
    peer, peer_seconds, other = fastest({name: partial(kind(1e-6).fit, x, y) for name, kind in RIDGES.items()})
    assert_allclose(model.predict(x), other.predict(x), atol=1e-6)
    job = f"exact `fit`, {shape(*x.shape)}, one-hot, no penalty"
    return Row(job, seconds, peer, peer_seconds, 2, exact_floor(x, y), remark)


def exact_sparse(rows: int, features: int, per_row: int) -> Row:
    x = sparse.random_array(
        (rows, features), density=per_row / features, random_state=np.random.default_rng(0), format="csr"
    )
    y = x @ np.sin(np.arange(features)) + np.cos(np.arange(rows))
    seconds, model = best_time(partial(AdalineRegressor(**LIKE_RIDGE).fit, x, y))
    jobs = {f"`Ridge`, {name}": partial(Ridge(solver=name, tol=1e-12).fit, x, y) for name in ("sparse_cg", "lsqr")}
    peer, peer_seconds, other = fastest(jobs)
    assert_allclose(model.coef_, other.coef_, atol=1e-6)
    job = f"exact `fit`, sparse {shape(rows, features)}, {x.nnz:,} entries"
    return Row(job, seconds, peer, peer_seconds, 2, read_seconds(12 * x.nnz))


def classify(rows: int, features: int, count: int, multiclass: str) -> Iterator[Row]:
    x, y = classes(rows, features, count)
    seconds, model, remark = first_and_later(partial(AdalineClassifier(**LIKE_RIDGE, multiclass=multiclass).fit, x, y))
    name, other = "`RidgeClassifier`", RidgeClassifier()
    if multiclass == "pairs" and count > 2:
        name, other = f"one-vs-one {name}", OneVsOneClassifier(other)
    job = f"{shape(rows, features)}, {count} classes" + f", {multiclass}" * (count > 2)
    peer_seconds = fastest({name: partial(other.fit, x, y)})[1]
    yield Row(f"exact `fit`, {job}", seconds, name, peer_seconds, 2, gram_seconds(x, np.float32), remark)
    seconds, predicted, limit = time_predict(model, x)
    _, peer_seconds, expected = fastest({name: partial(other.predict, x)})
    assert (predicted == expected).all()
    yield Row(f"`predict`, {job}", seconds, name, peer_seconds, 2, limit)


def time_predict(model: Any, x: np.ndarray) -> tuple[float, np.ndarray, float | None]:
    """The time, the predictions and the limit. The memory's speed varies, so the same array is read in turns."""
    if x.nbytes < CACHED_BYTES:
        return *best_time(partial(model.predict, x)), None
    turns = [
        (*best_time(partial(model.predict, x), 0.2), best_time(partial(bare_read, x, len(x)), 0.2)[0]) for _ in range(4)
    ]
    products = multiply_add_seconds(len(x) * model.coef_.size)
    return min(turn[0] for turn in turns), turns[0][1], max(products, min(turn[2] for turn in turns))


def predict(rows: int, features: int) -> Row:
    x, y = regression(rows, features)
    seconds, predicted, limit = time_predict(AdalineRegressor(**LIKE_RIDGE).fit(x, y), x)
    peer, peer_seconds, expected = fastest({n: partial(kind().fit(x, y).predict, x) for n, kind in RIDGES.items()})
    assert_allclose(predicted, expected, atol=1e-8)
    return Row(f"`predict`, {shape(rows, features)}", seconds, peer, peer_seconds, 2, limit)


def sgd(rate: float, **options: Any) -> SGDRegressor:
    return SGDRegressor(penalty=None, learning_rate="constant", eta0=2 * rate, tol=None, random_state=0, **options)


def online(rows: int, features: int, shuffle: bool, goal: float, form: str = "") -> Row:
    x, y = regression(rows, features)
    data, rate = FORMS[form](x), 0.005 / features
    ours = AdalineRegressor("online", learning_rate=rate, epochs=5, standardize=False, shuffle=shuffle, random_state=0)
    seconds, model = best_time(partial(ours.fit, data, y))
    _, peer_seconds, other = fastest({"": partial(sgd(rate, max_iter=5, shuffle=shuffle).fit, data, y)})
    if shuffle:  # the orders differ, so the errors are compared
        assert_allclose(model.score(data, y), other.score(data, y), atol=0.01)
    else:
        assert_allclose(model.coef_, other.coef_, atol=1e-9)
    job = f"online `fit`, {shape(rows, features)}{form}, 5 {'' if shuffle else 'un'}shuffled epochs"
    return Row(job, seconds, "`SGDRegressor`", peer_seconds, goal, 5 * read_seconds(data.nbytes))


def feed(make: Callable[[], Any], blocks: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    model = make()
    for x, y in blocks:
        model.partial_fit(x, y)
    return model.coef_


def streams(rows: int, features: int, size: int) -> Iterator[Row]:
    x, y = regression(rows, features)
    blocks = [(x[start : start + size], y[start : start + size]) for start in range(0, rows, size)]
    rivals = {
        "exact": (partial(AdalineRegressor, **LIKE_RIDGE), "intelex `IncrementalRidge`", IncrementalRidge),
        "online": (
            partial(AdalineRegressor, "online", learning_rate=1e-4, standardize=False),
            "`SGDRegressor`",
            partial(sgd, 1e-4, shuffle=False),
        ),
    }
    for solver, (ours, name, peer) in rivals.items():
        seconds, weights, _ = first_and_later(partial(feed, ours, blocks))
        _, peer_seconds, expected = fastest({name: partial(feed, peer, blocks)})
        assert_allclose(weights, np.ravel(expected), atol=1e-9)
        job = f"{solver} `partial_fit`, {shape(rows, features)} in blocks of {size:,}"
        yield Row(job, seconds, name, peer_seconds, 2, gram_seconds(x) if solver == "exact" else read_seconds(x.nbytes))


def single_rows(rows: int = 20_000, features: int = 20) -> Row:
    x, y = regression(rows, features)
    blocks = [(x[i : i + 1], y[i : i + 1]) for i in range(rows)]
    records = list(zip((dict(enumerate(row)) for row in x.tolist()), y.tolist(), strict=True))

    def learn_one() -> list[float]:
        model = river.LinearRegression(optim.SGD(1e-3), intercept_lr=1e-3)
        for record, target in records:
            model.learn_one(record, target)
        return [model.weights[i] for i in range(features)]

    seconds, weights = best_time(
        partial(feed, partial(AdalineRegressor, "online", learning_rate=1e-3, standardize=False), blocks)
    )
    peer_seconds, expected = best_time(learn_one)
    assert_allclose(weights, expected, atol=1e-9)
    return Row("online `partial_fit`, one row of 20", seconds / rows, "River `learn_one`", peer_seconds / rows, 3)


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    for size in [(1_000_000, 20), (1_000_000, 100), (100_000, 500), (10_000_000, 2)]:
        yield exact(*size)
    yield from (exact(100, 4), exact(450, 11), exact(600, 30), exact(7000, 33))
    yield from (exact(12_000, 3000), exact(700, 5000), one_hot(600_000))
    yield from (exact(*size, ", correlated") for size in [(100_000, 500), (12_000, 3000), (700, 5000)])
    yield from (exact(700_000, 37, form) for form in FORMS if form not in ("", ", correlated"))
    for size in [
        (500_000, 300, 6),
        (200_000, 50_000, 10),
        (500_000, 20_000, 4),
        (30_000, 300_000, 100),
        (10_000, 200_000, 40),
    ]:
        yield exact_sparse(*size)
    for job in [
        (150, 4, 3, "pairs"),
        (570, 30, 2, "pairs"),
        (1_500_000, 16, 2, "pairs"),
        (200_000, 64, 10, "pairs"),
        (300_000, 50, 100, "rest"),
    ]:
        yield from classify(*job)
    yield from (predict(100, 4), predict(3_000_000, 24), predict(10_000_000, 3))
    for job in [(1_000_000, 20, True, 8), (1_000_000, 100, True, 8), (100_000, 500, True, 2.5)]:
        yield online(*job)
        yield online(*job[:2], False, 2.5)
    yield from (online(300, 7, True, 2), online(400_000, 37, True, 2, ", float32"))
    yield online(400_000, 37, True, 2, ", column-major")
    yield from (*streams(500_000, 30, 1000), single_rows())


if __name__ == "__main__":
    show(run())
