"""Sparse products of one-hot features give the model that dense ones give."""

import numpy as np
import polars as pl
import pytest

from adaline import train_table
from adaline.tables import sparse_rows


@pytest.mark.parametrize(
    "options",
    [{"target": "y"}, {"target": "kind", "cv": 3}, {"target": "y", "weight": "w", "missing": "drop", "alpha": 0}],
)
def test_sparse_blocks_change_nothing(tmp_path, monkeypatch, options):
    random, count = np.random.default_rng(0), 4000
    codes, far = random.integers(60, size=(2, count)), 1e9 + random.normal(size=count)
    y = (codes % 7).sum(axis=0) + (far - 1e9) + random.normal(size=count)
    table = pl.DataFrame(
        {"s": [f"s{c}" for c in codes[0]], "t": [f"t{c}" if c else None for c in codes[1]], "far": far, "y": y}
    )
    table = table.with_columns(
        far=pl.when(pl.col("y") < 13).then("far"),
        w=random.random(count),
        kind=pl.Series(list("abc")).gather(codes[0] % 3),
    )
    table.write_csv(path := tmp_path / "table.csv")
    features = ["s", "t", "far"]
    monkeypatch.setattr("adaline.tables.spool.MEMORY_BYTES", 0)
    monkeypatch.setattr("adaline.tables.readers.delimited.CHUNK_BYTES", 2**15)
    monkeypatch.setattr("adaline.tables.readers.lines.CHUNK_BYTES", 2**15)
    monkeypatch.setattr("adaline.tables.encoder._PIECE_VALUES", 2**14)
    dense = train_table(path, features=features, **options)

    rows, on_chunk = [], sparse_rows._on_chunk
    monkeypatch.setattr(sparse_rows, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr(sparse_rows, "_on_chunk", lambda *own: rows.append(len(own[2])) or on_chunk(*own))
    sparse = train_table(path, features=features, **options)
    assert rows and sum(rows) % count == 0 and sparse.summary["rows"] == dense.summary["rows"]
    assert sparse.summary["notes"] == dense.summary["notes"]
    assert sparse.summary.get("log_loss", 0) == pytest.approx(dense.summary.get("log_loss", 0))
    np.testing.assert_allclose(sparse.weights, dense.weights, atol=1e-9)
    assert sparse.summary.get("cv", {}).get("mse", 0) == pytest.approx(dense.summary.get("cv", {}).get("mse", 0))
