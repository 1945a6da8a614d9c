"""The command line, start-up included, against scripts of Polars and scikit-learn."""

import gzip
import json
import shutil
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import ADALINE, Process, Row, best_process, best_time, show
from machine import read_seconds
from samples import classes, shape

import adaline
from adaline import lecture

PEER = "Polars + scikit-learn"
NO_TUNING = "--alpha", 0  # the same job as the peer's: no choice of penalty, and no calibration
READ = """
import sys, polars as pl, sklearn
sklearn.set_config(assume_finite=True)
path = sys.argv[1]
readers = {"xlsx": pl.read_excel, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}
x = readers.get(path.rpartition(".")[2], pl.read_csv)(path)
labels = x.drop_in_place("label")
y = labels.cast(pl.Enum(labels.unique().sort())).to_physical().to_numpy()
text = [name for name, kind in x.schema.items() if kind == pl.String]
x = (x.to_dummies(text) if text else x).to_numpy()
"""
TRAIN = f"""{READ}
from sklearn.linear_model import RidgeClassifier
print(RidgeClassifier(1e-6).fit(x, y).score(x, y))
"""
CROSS_VALIDATE = f"""{READ}
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
print(cross_val_score(RidgeClassifier(1e-6), x, y).mean())
"""
ONLINE = f"""{READ}
from sklearn.linear_model import SGDRegressor
model = SGDRegressor(penalty=None, max_iter=3, tol=None).fit(x, y)
print(((model.predict(x) >= 0.5) == y).mean())
"""
PREDICT = """
import json, sys, numpy as np, polars as pl
model = json.load(open(sys.argv[1]))
codes = pl.read_csv(sys.argv[2]).drop("label").to_numpy() @ model["weights"][0] + model["bias"][0] >= 0.5
pl.Series("prediction", model["classes"]).gather(codes.astype(int)).to_frame().write_csv(sys.argv[3])
"""
ONE_HOT = """
import sys, polars as pl, sklearn
sklearn.set_config(assume_finite=True)
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import OneHotEncoder
x = pl.read_csv(sys.argv[1])
y = x.drop_in_place("label").to_numpy()
x = OneHotEncoder().fit_transform(x.select(pl.all().cast(pl.Categorical).to_physical()).to_numpy())
print(RidgeClassifier(1e-6).fit(x, y).score(x, y))
"""
BARE_PARSE = """
import sys, numpy, polars as pl
path = sys.argv[1]
scans = {"xlsx": lambda path: pl.read_excel(path).lazy(), "parquet": pl.scan_parquet, "jsonl": pl.scan_ndjson}
rows = scans.get(path.rpartition(".")[2], lambda path: pl.scan_csv(path, quote_char=None))(path)
rows.drop("label").max().collect(engine="streaming")
"""
FIRST_FIT = """
import numpy as np
x = np.random.default_rng(0).normal(size=(1000, 10))
{}
print(round(model.fit(x, x[:, 0]).coef_[0], 2))
"""


def frame(rows: int, features: int, count: int = 2) -> pl.DataFrame:
    x, y = classes(rows, features, count)
    return pl.DataFrame(x).with_columns(label=pl.Series([f"c{i:02}" for i in range(count)]).gather(y))


@cache
def _process(script: str, path: Path) -> Process:
    return best_process(script, path, least=2)


def trained(job: str, path: Path, peer: str = TRAIN, *options: Any, tolerance: float = 1e-9) -> Row:
    """`path` may be a pattern."""
    files = sorted(path.parent.glob(path.name))
    ours, theirs = best_process(ADALINE, "train", *files, "--json", *options, least=2), _process(peer, path)
    summary = json.loads(ours.output)
    assert abs(summary.get("cv", summary)["accuracy"] - float(theirs.output)) <= tolerance
    memory = f"{ours.megabytes:.0f} MB against {theirs.megabytes:,.0f} MB"
    return Row(job, ours.seconds, PEER, theirs.seconds, 2, _process(BARE_PARSE, path).seconds, memory)


def large(folder: Path) -> Iterator[Row]:
    path, model, table = folder / "large.csv", folder / "model.json", frame(2_650_000, 20)
    table.write_csv(path, float_precision=6)
    size = f"{path.stat().st_size / 1e6:.0f} MB CSV of 20 features"
    yield (first := trained(f"`train --alpha 0`, {size}", path, TRAIN, *NO_TUNING, "--model", model))
    yield trained("`train`, the same; it also chooses the penalty and calibrates", path, tolerance=1e-3)
    yield trained("`train --alpha 0 --cv 5`, the same", path, CROSS_VALIDATE, *NO_TUNING, "--cv", 5, tolerance=1e-3)
    yield trained("`train`, online, 3 epochs", path, ONLINE, "--solver", "online", "--epochs", 3, tolerance=1e-3)

    ours = best_process(ADALINE, "predict", model, path, "-o", folder / "ours.csv")
    theirs = best_process(PREDICT, model, path, folder / "theirs.csv")
    assert (folder / "ours.csv").read_bytes() == (folder / "theirs.csv").read_bytes()
    memory = f"{ours.megabytes:.0f} MB against {theirs.megabytes:,.0f} MB"
    parse = best_process(BARE_PARSE, path).seconds
    yield Row("`predict`, the same", ours.seconds, "bare Polars script", theirs.seconds, 2, parse, memory)

    with (folder / "huge.csv").open("wb") as huge:
        for copy in range(10):
            with path.open("rb") as rows:
                if copy:
                    rows.readline()
                shutil.copyfileobj(rows, huge)
    ours = best_process(ADALINE, "train", folder / "huge.csv", "--json", *NO_TUNING, least=1)
    (folder / "huge.csv").unlink()
    assert json.loads(ours.output)["rows"] == 10 * len(table)
    remark = f"{ours.megabytes:.0f} MB"
    yield Row(
        "`train --alpha 0`, ten times that file",
        ours.seconds,
        "ten of our own runs",
        10 * first.seconds,
        1,
        None,
        remark,
    )

    table.write_parquet(path := folder / "large.parquet")
    yield trained(f"`train --alpha 0`, Parquet, {shape(len(table), 20)}", path, TRAIN, *NO_TUNING)


def others(folder: Path) -> Iterator[Row]:
    frame(20_000, 1500).write_csv(path := folder / "wide.csv", float_precision=4)
    yield trained("`train --alpha 0`, CSV, 20,000 × 1,500", path, TRAIN, *NO_TUNING)
    frame(10_000_000, 2).write_csv(path := folder / "long.csv", float_precision=4)
    yield trained("`train --alpha 0`, CSV, 10,000,000 × 2", path, TRAIN, *NO_TUNING)
    kinds = {f"kind{i}": pl.Series(list("abcdefgh")).gather(np.arange(800_000) // 8**i % 8) for i in range(4)}
    frame(800_000, 6, 30).select(pl.all().exclude("label"), **kinds, label="label").write_csv(
        path := folder / "text.csv"
    )
    job = "`train --alpha 0`, CSV, 800,000 rows, 4 text features, 30 classes"
    yield trained(job, path, TRAIN, *NO_TUNING, tolerance=1e-5)
    random = np.random.default_rng(0)
    codes = random.zipf(1.3, (20, 1_000_000)) % np.tile([3, 8, 30, 95], 5)[:, None]
    words = {f"kind{i}": pl.Series([f"value {j}" for j in range(95)]).gather(own) for i, own in enumerate(codes)}
    label = (codes % 2).sum(axis=0) + random.normal(size=codes.shape[1]) > 11.5
    pl.DataFrame(words).with_columns(label=label).write_csv(path := folder / "words.csv")
    job = "`train --alpha 0`, CSV, 1,000,000 rows, 20 text features of 680 values"
    yield trained(job, path, ONE_HOT, *NO_TUNING, tolerance=1e-4)
    for day, part in enumerate(frame(200_000, 8).iter_slices(1000)):
        part.write_csv(folder / f"day{day:03}.csv", float_precision=4)
    yield trained("`train --alpha 0`, 200 CSV files of 1,000 × 8", folder / "day*.csv", TRAIN, *NO_TUNING)
    rows = frame(600_000, 20).write_csv(float_precision=6).encode()
    (path := folder / "packed.csv.gz").write_bytes(gzip.compress(rows, 1))
    yield trained("`train --alpha 0`, gzip CSV, 600,000 × 20", path, TRAIN, *NO_TUNING)
    frame(500_000, 10).write_ndjson(path := folder / "rows.jsonl")
    yield trained("`train --alpha 0`, JSON lines, 500,000 × 10", path, TRAIN, *NO_TUNING)
    frame(50_000, 12).write_excel(path := folder / "book.xlsx")
    yield trained("`train --alpha 0`, xlsx, 50,000 × 12", path, TRAIN, *NO_TUNING)


def in_memory() -> Iterator[Row]:
    """`train_table` and its model on pandas frames, without start-up."""
    import sklearn
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    def rows_for(words: int) -> Iterator[Row]:
        random, count = np.random.default_rng(0), 500_000
        text = {f"kind{i}": pl.Series(list("abcde")).gather(random.integers(5, size=count)) for i in range(words)}
        x = pl.DataFrame(random.normal(size=(count, 12))).with_columns(**text).to_pandas()
        y = x.iloc[:, :12].sum(axis=1) + random.normal(size=count)
        one_hot = make_column_transformer((OneHotEncoder(sparse_output=False), list(text)), remainder="passthrough")
        peer = make_pipeline(one_hot, Ridge(1e-6)) if words else Ridge(1e-6)
        job = f"pandas, {shape(count, 12)}" + f" and {words} text features" * bool(words)
        seconds, model = best_time(partial(adaline.train_table, x.assign(y=y), alpha=0))
        yield Row(f"`train_table`, {job}", seconds, "scikit-learn", best_time(lambda: peer.fit(x, y).score(x, y))[0])
        (seconds, ours), (peer_seconds, theirs) = (best_time(partial(own.predict, x)) for own in (model, peer))
        assert np.allclose(ours, theirs, atol=1e-5)
        yield Row("its `predict`", seconds, "scikit-learn", peer_seconds, 2, read_seconds(8 * x.size))

    with sklearn.config_context(assume_finite=True):
        yield from rows_for(3)
        yield from rows_for(0)


def start_up() -> Iterator[Row]:
    ours, theirs = best_process(ADALINE, "train", lecture.DATA), best_process("import sklearn.linear_model")
    yield Row("`train`, iris", ours.seconds, "`import sklearn.linear_model`", theirs.seconds)
    floor = best_process("import sklearn.base").seconds  # every scikit-learn estimator needs it
    for solver, peer in (("exact", "Ridge"), ("online", "SGDRegressor")):
        ours = best_process(FIRST_FIT.format(f"import adaline; model = adaline.AdalineRegressor('{solver}')"))
        theirs = best_process(FIRST_FIT.format(f"from sklearn import linear_model; model = linear_model.{peer}()"))
        assert ours.output == theirs.output
        job = f"import and first {solver} `fit`, 1,000 × 10"
        yield Row(job, ours.seconds, f"`{peer}`", theirs.seconds, 2, floor, "the limit is `import sklearn.base` alone")


def run() -> Iterator[Row]:
    yield from start_up()
    for jobs in (large, others):
        with tempfile.TemporaryDirectory() as folder:
            yield from jobs(Path(folder))
    yield from in_memory()


if __name__ == "__main__":
    show(run())
