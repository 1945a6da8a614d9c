"""Two Dask workers on loopback, against dask-ml and Dask's own least squares."""

import warnings
from collections.abc import Iterator

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import Row, best_time, show
from machine import multiply_add_seconds
from numpy.testing import assert_allclose

import adaline

FEATURES, WORKER_BYTES = 50, 500e6
TRUE_WEIGHTS = np.linspace(-1, 1, FEATURES)


def workers(memory: float) -> LocalCluster:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    return LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=int(memory), **local)


def lazy_data(rows: int, chunk: int) -> tuple[da.Array, da.Array]:
    random = da.random.default_rng(0)
    x = random.random((rows, FEATURES), chunks=(chunk, -1))
    return x, x.map_blocks(np.dot, TRUE_WEIGHTS, drop_axis=1) + random.random(rows, chunks=chunk) - 0.5


def in_memory() -> Row:
    from dask_ml.linear_model import LinearRegression  # workers import this file, and their memory is counted

    with workers(8e9) as cluster, Client(cluster) as client:
        x, y = client.persist(lazy_data(4_000_000, 250_000))
        wait([x, y])
        seconds, weights = best_time(lambda: adaline.AdalineRegressor(fit_intercept=False).fit(x, y).coef_)
        peers = {
            "dask-ml": lambda: LinearRegression(solver="newton", C=1e12, fit_intercept=False).fit(x, y).coef_,
            "`dask.array.linalg.lstsq`": lambda: da.linalg.lstsq(x, y)[0].compute(),
        }
        (peer_seconds, expected), peer = min(
            ((best_time(job, least=1), name) for name, job in peers.items()), key=lambda t: t[0][0]
        )
    assert_allclose(weights, expected, atol=1e-6)
    limit = multiply_add_seconds(x.size * FEATURES / 2)
    return Row("`fit` on two Dask workers, 4,000,000 × 50", seconds, peer, peer_seconds, 10, limit)


def beyond_memory() -> Row:
    x, y = lazy_data(int(10 * 2 * WORKER_BYTES / 8 / FEATURES), 50_000)
    with workers(WORKER_BYTES) as cluster, Client(cluster) as client:
        seconds, model = best_time(lambda: adaline.AdalineRegressor().fit(x, y), least=1)
        metrics = client.run(lambda dask_worker: dict(dask_worker.data.cumulative_metrics))
        just_making, _ = best_time(lambda: y.sum().compute(), least=1)
    assert not any("disk-write" in key for worker in metrics.values() for key in worker), "a worker spilled"
    assert_allclose(model.coef_, TRUE_WEIGHTS, atol=2e-3)
    job = f"`fit` on {x.nbytes / 1e9:.0f} GB, two workers of {WORKER_BYTES / 1e9:g} GB"
    return Row(job, seconds, "only making the data", just_making, 0, None, "nothing spilled")


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore")
    yield in_memory()
    yield beyond_memory()


if __name__ == "__main__":
    show(run())
