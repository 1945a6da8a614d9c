"""Which columns and rows are used, at any size."""

import json
import shutil
from collections import namedtuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from references import class_data, least_squares, linear_data

from adaline import AdalineClassifier, AdalineRegressor, InputError, train_table

X, Y = linear_data(400, 2)


@pytest.fixture
def table(tmp_path, small_chunks):
    """Writes columns, then a, b and y; `cells` replaces some by (row, name)."""

    def write(cells=(), footer="", **columns):
        columns = {name: list(map(str, values)) for name, values in ({"a": X[:, 0], "b": X[:, 1]} | columns).items()}
        columns["y"] = columns.pop("y", list(map(str, Y)))
        for (row, name), value in dict(cells).items():
            columns[name][row] = value
        lines = [",".join(columns), *map(",".join, zip(*columns.values(), strict=True))]
        (path := tmp_path / "t.csv").write_text("\n".join(lines) + "\n" + footer, encoding="utf-8")
        return path

    return write


def parameters(summary):
    return np.append(summary["bias"], summary["weights"])


def test_public_tables(shared, cli):
    for case in json.loads((shared / "tables" / "expected.json").read_text(encoding="utf-8")):
        summary = json.loads(cli("train", shared / "tables" / case["file"], *case["options"], "--json").out)
        assert summary["mse"] == pytest.approx(case["expected"].pop("mse"), rel=1e-8), case
        assert case["expected"].items() <= summary.items()


def test_what_is_left_out_and_why(table):
    counter, shuffled = np.arange(400), np.random.default_rng(0).permutation(400)
    path = table(
        PassengerId=shuffled,
        index=counter,
        paid=shuffled**2,
        store_id=counter % 3,
        name=[f"n{i}" for i in counter],
        town=["old"] * 100 + [f"t{i // 2}" for i in range(299)] + [""],
        gappy=["1.5"] * 150 + [""] * 250,
        remark=[""] * 390 + ["late words"] * 10,
        late=[""] * 100 + list(np.sin(counter[100:])),
    )
    summary = train_table(path).summary
    assert (summary["ignored"], summary["rows"]) == (["PassengerId", "index", "name", "remark"], 400)
    summary = train_table(path, missing="drop", drop="town").summary
    assert summary["ignored"] == ["PassengerId", "index", "name", "town", "gappy", "remark"]
    assert (summary["features"], summary["rows"]) == (["a", "b", "paid", "store_id", "late"], 300)
    assert summary["decisions"][0] == "Skipped 100 rows with a missing value in 'late' (100)."
    assert train_table(path, features="passengerid, 2").summary["features"] == ["PassengerId", "b"]


def test_a_category_and_a_fraction_may_come_late(table):
    whole, kinds = np.append(np.arange(399) % 7, 1.6), np.repeat(["m", "z", "c"], [200, 190, 10])
    summary = train_table(table(a=[f"{value:g}" for value in whole], kind=kinds), alpha=0).summary
    assert summary["features"] == ["a", "b", "kind=c", "kind=m", "kind=z"] and summary["notes"] == []
    x = np.column_stack([whole, X[:, 1], kinds[:, None] == ["c", "m", "z"]])
    assert_allclose(parameters(summary), least_squares(x, Y))


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (["0"] * 300 + ["1.0"] * 100, [0, 1]),
        (["0"] * 200 + ["1"] * 199 + ["2"], None),
        (["None", "NA", "some", "some"] * 100, ["None", "some"]),
        (["True", "False"] * 200, ["False", "True"]),
        (["Yes", "No"] * 199 + [" yes", "No."], ["No", "Yes"]),
    ],
)
def test_the_task_goes_by_the_whole_file(table, y, classes):
    summary = train_table(table(y=y)).summary
    assert summary.get("classes") == classes and summary["skipped_rows"] == y.count("NA")


def test_limits_are_met_before_the_long_read(table, monkeypatch):
    path = table({(399, "a"): "never reached"}, name=[f"n{i}" for i in range(400)])
    monkeypatch.setattr("adaline.linear.train.MAX_HISTORY_VALUES", 1000)
    monkeypatch.setattr("adaline.tables.features.categorical.MAX_LEVELS", 100)
    for module in ("tables.survey", "linear.model"):
        monkeypatch.setattr(f"adaline.{module}.MAX_CLASSES", 100)
    for options, message in [
        ({"epochs": 500, "record_weights": True, "drop": "name"}, "at most 333 epochs"),
        ({"features": "a,name"}, "different values, which is the limit"),
        ({"task": "classify"}, "more than 100 classes"),
    ]:
        with pytest.raises(InputError, match=message):
            train_table(path, **options)


def test_an_empty_column_and_a_too_varied_one_are_both_left_out(table, monkeypatch):
    monkeypatch.setattr("adaline.tables.features.categorical.MAX_LEVELS", 100)
    path = table(empty=[""] * 400, name=["u", "v"] * 100 + [f"n{i}" for i in range(200)])
    assert train_table(path).summary["ignored"] == ["empty", "name"]


def test_a_table_too_wide_to_solve_can_still_be_learnt_online(table, monkeypatch):
    monkeypatch.setattr("adaline.linear.plan.MAX_GRAM_VALUES", 1)
    monkeypatch.setattr("adaline.linear.plan.MAX_GATHERED_VALUES", 100)
    with pytest.raises(InputError, match="online solver with set epochs"):
        train_table(table())
    summary = train_table(table(), solver="online", epochs=20).summary
    assert "gap" not in summary and summary["r2"] > 0.99 * AdalineRegressor().fit(X, Y).score(X, Y)


def test_remarks_in_the_last_column_are_not_the_target():
    table = {"a": X[:, 0], "y": Y, "remark": [f"row {i}" for i in range(400)]}
    summary = train_table(table).summary
    assert (summary["target"], summary["ignored"]) == ("y", ["remark"])
    assert any("so the target is 'y'" in line for line in summary["decisions"])
    with pytest.raises(InputError, match="mostly unique"):
        train_table(table, target="remark")


def test_choosing_classes(table):
    path = table(y=np.arange(400) % 4)
    assert train_table(path, task="classify").summary["classes"] == [0, 1, 2, 3]
    summary = train_table(path, classes="3,1", positive=1).summary
    assert (summary["classes"], summary["rows"], summary["skipped_rows"]) == ([3, 1], 200, 200)
    for options, message in [({"classes": "1,9"}, "no class '9'"), ({"positive": 1}, "Pick two with `classes`")]:
        with pytest.raises(InputError, match=message):
            train_table(path, **options)


def test_missing_values(table):
    path = table({(3, "a"): "", (150, "a"): "NA", (151, "b"): "?", (300, "b"): "-200.0", (399, "y"): "n/a"})
    x = X.copy()
    x[[3, 150, 151, 300], [0, 0, 1, 1]] = np.nan
    x, y, whole = x[:-1], Y[:-1], ~np.isnan(x[:-1]).any(axis=1)
    assert_allclose(
        parameters(train_table(path, na=-200, missing="drop", alpha=0).summary), least_squares(x[whole], y[whole])
    )
    filled = np.dstack([np.where(np.isnan(x), np.nanmean(x, axis=0), x), np.isnan(x)]).reshape(-1, 4)
    model = train_table(path, na="-200", alpha=0)
    assert model.features == ["a", "a=(missing)", "b", "b=(missing)"] and model.summary["skipped_rows"] == 1
    assert_allclose(parameters(model.summary), least_squares(filled, y))
    assert_allclose(model.predict(path)[:-1], AdalineRegressor().fit(filled, y).predict(filled))
    with pytest.raises(InputError, match="line 5, column 'a': the value is missing"):
        train_table(path, missing="error")


@pytest.mark.parametrize("row", [0, 5, 250, 399])
@pytest.mark.parametrize(
    ("cell", "message"),
    [("oops", "column 'b': 'oops' is not"), ("inf", "column 'b': inf is infinite"), ("1,2", "column 4: the row has 4")],
)
def test_a_bad_cell_is_an_error_wherever_it_is(table, row, cell, message):
    with pytest.raises(InputError, match=f"line {row + 2}, {message}"):
        train_table(table({(row, "b"): cell}))


def test_subtotals_are_refused_but_total_may_be_a_label(table):
    assert train_table(table(y=["partial", "total"] * 200)).summary["rows"] == 400
    cells = {(3, "a"): X[:3, 0].sum(), (3, "b"): X[:3, 1].sum(), (3, "y"): Y[:3].sum(), (3, "kind"): "Subtotal"}
    with pytest.raises(InputError, match="line 5, column 'kind'"):
        train_table(table({key: str(value) for key, value in cells.items()}, kind=["u", "v"] * 200))


def test_a_full_disk_means_parsing_again(table, monkeypatch):
    expected = train_table(path := table(), cv=3).summary
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    assert train_table(path, cv=3).summary == expected


@pytest.mark.parametrize("batch", [1, 7])
def test_online_over_chunks_is_online_over_an_array(table, monkeypatch, batch):
    options = {"learning_rate": 0.01, "epochs": 3, "batch_size": batch, "shuffle": False}
    assert_allclose(train_table(table(), **options).summary["weights"], AdalineRegressor(**options).fit(X, Y).coef_)


def test_online_learns_from_a_file_sorted_by_class(tmp_path, small_chunks):
    x, y = class_data(6000, 3, 3)
    pl.DataFrame(x).with_columns(y=pl.Series(np.array(["a", "b", "c"])[y])).sort("y").write_csv(tmp_path / "t.csv")
    summary = train_table(tmp_path / "t.csv", solver="online", epochs=3).summary
    assert summary["mse"] < 1.01 * AdalineClassifier().fit(x, y).loss_curve_[0]


def test_float32_columns_keep_their_rounding_level():
    celsius = X[:, 0] + 15
    frame = pl.DataFrame({"c": celsius, "f": celsius * 1.8 + 32, "y": Y})
    single = frame.cast({"c": pl.Float32, "f": pl.Float32})
    assert_allclose(
        train_table(single, alpha=0).summary["weights"], train_table(frame, alpha=0).summary["weights"], rtol=1e-5
    )
