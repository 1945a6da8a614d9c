"""On a real scheduler with worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import approximately, class_data, linear_data, parameters

from adaline import AdalineClassifier, AdalineRegressor, InputError

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.mark.parametrize("options", [{}, {"learning_rate": 0.05, "epochs": 200, "alpha": 3.0}])
def test_the_local_model_with_the_same_bits_each_time(client, options):
    x, y = linear_data(1000)
    weight = np.arange(1000) % 4
    lazy = da.from_array(x, chunks=((0, 300, 0, 1, *[1] * 20, 679), 2)), da.from_array(y, chunks=170), weight
    local = AdalineRegressor(**options).fit(x, y, weight)
    first, second = (AdalineRegressor(**options).fit(*lazy) for _ in range(2))
    assert_allclose(parameters(first), parameters(local), rtol=1e-9)
    assert_allclose(first.loss_curve_, local.loss_curve_, rtol=1e-9)
    assert_array_equal(parameters(first), parameters(second))
    predictions = first.predict(lazy[0])
    assert isinstance(predictions, da.Array)
    assert_allclose(predictions.compute(), local.predict(x))


@pytest.mark.parametrize("aligned", [True, False])
def test_frames_of_unknown_size_with_classes_in_some_partitions(client, aligned):
    x, y = class_data(600, 4, 4)
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=np.array(["p", "q", "r", "s"])[y])
    frame = frame.sort_values("y", ignore_index=True)
    lazy, kept = dd.from_pandas(frame, npartitions=6), frame[frame.index >= 110]
    lazy = lazy.map_partitions(lambda part: part[part.index >= 110])
    labels = lazy["y"] if aligned else dd.from_pandas(kept["y"], npartitions=6)
    local = AdalineClassifier(class_weight={"q": 3}).fit(kept[list("abcd")], kept["y"])
    model = AdalineClassifier(class_weight={"q": 3}).fit(lazy[list("abcd")], labels)
    assert_allclose(parameters(model), parameters(local), rtol=1e-9)
    assert_allclose(model.decision_function(lazy[list("abcd")]).compute(), local.decision_function(kept[list("abcd")]))
    assert model.score(lazy[list("abcd")], labels) == local.score(kept[list("abcd")], kept["y"])
    with pytest.raises(ValueError, match="feature names"):
        model.predict(lazy[list("dcba")])


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_ill_conditioned_data_keeps_its_digits(client):
    x = np.linspace(-9, -3, 400)[:, None] ** np.arange(1, 11)
    y = np.sin(x[:, 0])
    model = AdalineRegressor().fit(da.from_array(x, chunks=(64, -1)), y)
    assert_allclose(parameters(model), parameters(AdalineRegressor().fit(x, y)), rtol=1e-9)


def test_a_worker_that_dies_changes_nothing(client, tmp_path):
    x, y = linear_data(1200)
    lazy, died = da.from_array(x, chunks=(100, -1)), tmp_path / "died"

    def die_once(block, block_id=None):
        if block_id[0] == 7 and not died.exists():
            died.touch()
            os._exit(1)
        return block

    model = AdalineRegressor().fit(lazy.map_blocks(die_once, meta=x[:0]), y)
    assert died.exists()
    client.wait_for_workers(2)
    assert_array_equal(parameters(model), parameters(AdalineRegressor().fit(lazy, y)))


def test_bad_input(client):
    x, y = linear_data()
    with pytest.raises(InputError, match="exact or the batch"):
        AdalineRegressor("online").fit(da.from_array(x), y)
    with pytest.raises(InputError, match="200 rows"):
        AdalineRegressor().fit(da.from_array(x), y[1:])
    x[130, 2] = np.nan
    with pytest.raises(InputError, match="partition 1: X contains NaN at row 30, column 2"):
        AdalineRegressor().fit(da.from_array(x, chunks=(100, -1)), y)


@pytest.fixture
def files(cli, monkeypatch):
    x, y = class_data(900, 3, 3)
    frame = pl.DataFrame(x).with_columns(
        pl.col("column_1").shift(2),
        id=np.arange(900),
        kind=pl.Series(np.repeat(["u", "v", "w"], [500, 390, 10])),
        y=pl.Series(np.array(["a", "b", "c"])[y]),
    )
    frame[:300].write_csv("a.csv")
    frame[300:400].select(reversed(frame.columns)).write_csv("b.csv", separator=";")
    frame[400:].write_parquet("c.parquet", row_group_size=100)
    monkeypatch.setattr("adaline.cluster.files.PART_VALUES", 1000)
    return ["a.csv", "b.csv", "c.parquet"]


@pytest.mark.parametrize(
    "options",
    [["--cv", 3], ["--missing", "drop", "--epochs", 50], ["--target", 1, "--weight", "id", "--cv", 2, "--ordered"]],
)
def test_files_give_the_local_result(client, cli, files, options):
    local = json.loads(cli("train", *files, *options, "--json").out)
    remote = json.loads(cli("train", *files, *options, "--json", "--scheduler", client.scheduler.address).out)
    assert remote == approximately(local, rel=1e-9, abs=1e-13)


def test_files_give_the_local_expansion(client, cli, monkeypatch):
    x, y = linear_data(900)
    frame, files = pl.DataFrame(x).with_columns(y=y + 5 * np.tanh(x[:, 0] * x[:, 1])), ["a.csv", "b.parquet"]
    frame[:300].write_csv(files[0])
    frame[300:].write_parquet(files[1], row_group_size=100)
    monkeypatch.setattr("adaline.tables.features.expansion.sample.MAX_SAMPLE_ROWS", 500)
    options = "--expand", "--cv", 2, "--json"
    local = json.loads(cli("train", *files, *options).out)
    remote = json.loads(cli("train", *files, *options, "--scheduler", client.scheduler.address).out)
    assert local["expansion"]["features"]
    assert remote == approximately(local, rel=1e-5, abs=1e-8)


def test_a_bad_row_on_a_worker_is_the_usual_message(client, cli, files):
    Path("b.csv").write_text(Path("b.csv").read_text() + "a;u;1;oops;2;3\n")
    result = cli("train", *files, "--scheduler", client.scheduler.address)
    assert result.code == 1 and result.err.startswith("Error: b.csv, line 102, column 'column_2': 'oops'")


def run(*arguments, prelude="pass"):
    script = f"import sys; {prelude}; from adaline.cli.main import main; main()"
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=90)


def test_a_local_cluster(cli, files):
    result = run("train", *files, "--scheduler", "local", "--cv", "3", "--json")
    local = cli("train", *files, "--cv", 3, "--json")
    assert json.loads(result.stdout) == approximately(json.loads(local.out), rel=1e-9, abs=1e-13)
    assert result.stderr == local.err


def test_failures_are_quick_and_plain(files):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        results = {
            "No Dask scheduler answers": run("train", *files, "--scheduler", address),
            "exact or the batch": run("train", *files, "--scheduler", address, "--solver", "online"),
            "'.[dask]'": run("train", *files, "--scheduler", address, prelude="sys.modules['distributed'] = None"),
        }
    for message, result in results.items():
        assert result.returncode == 1 and message in result.stderr and result.stderr.count("\n") == 1


def test_rows_are_made_once_and_never_reach_the_client(client, tmp_path):
    def make(number):
        (tmp_path / f"{number}-{os.getpid()}-{os.urandom(4).hex()}").touch()
        return np.column_stack(class_data(500, 3, 3, seed=number))

    table = da.concatenate([da.from_delayed(dask.delayed(make)(i), (500, 4), float) for i in range(10)])
    AdalineClassifier(epochs=1000).fit(table[:, :3], table[:, 3])
    made = [path.name.split("-") for path in tmp_path.iterdir()]
    assert len(made) == 10 and str(os.getpid()) not in {pid for _, pid, _ in made}
