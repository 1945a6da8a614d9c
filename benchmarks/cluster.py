"""Two Dask workers on loopback, against dask-ml and Dask's own least squares."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import Row, best_time, duration, show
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


def from_a_file() -> Row:
    """Both sides parse the file once, fit, and score the fit."""
    import dask.dataframe as dd
    import polars as pl

    def peer() -> tuple[np.ndarray, float]:
        table = dd.read_csv(path, blocksize="32MB", engine="pyarrow").to_dask_array().persist()
        table = table.compute_chunk_sizes()
        x, y = da.hstack([table[:, :-1], da.ones_like(table[:, :1])]).rechunk({1: -1}), table[:, -1]
        weights = np.linalg.solve(*da.compute(x.T @ x, x.T @ y))
        return weights[:-1], ((x @ weights - y) ** 2).mean().compute()

    with tempfile.TemporaryDirectory() as folder, workers(8e9) as cluster, Client(cluster):
        x, y = da.compute(*lazy_data(1_100_000, 100_000))
        pl.DataFrame(x).with_columns(y=y).write_csv(path := Path(folder, "table.csv"), float_precision=6)
        address, megabytes = cluster.scheduler_address, path.stat().st_size / 1e6
        seconds, model = best_time(lambda: adaline.train_table(path, alpha=0, scheduler=address), least=2)
        peer_seconds, (weights, mse) = best_time(peer, least=2)
        local_seconds, _ = best_time(lambda: adaline.train_table(path, alpha=0), least=2)
    assert_allclose([*model.weights[0], model.summary["mse"]], [*weights, mse], atol=1e-9)
    job, remark = f"`train_table` on two Dask workers, one {megabytes:.0f} MB CSV", f"{duration(local_seconds)} locally"
    return Row(job, seconds, "Dask's `read_csv` and normal equations", peer_seconds, remark=remark)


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
    yield from_a_file()
    yield beyond_memory()


if __name__ == "__main__":
    show(run())
