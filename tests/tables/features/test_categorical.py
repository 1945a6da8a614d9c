import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from references import least_squares

import adaline
from adaline import train_table

RANDOM = np.random.default_rng(0)
A = RANDOM.normal(size=600)
CODES = RANDOM.choice(3, 600, p=[0.6, 0.3, 0.1])
Y = 2 * A + np.array([0, 5, -9])[CODES] + RANDOM.normal(size=600)


def test_missing_text_is_a_category():
    kinds = np.array(["u", "v", None])[CODES].tolist()
    model = train_table({"a": A, "kind": kinds, "y": Y}, alpha=0)
    assert model.features == ["a", "kind=u", "kind=v", "kind=(missing)"] and model.summary["rows"] == 600
    assert_allclose(np.append(model.bias, model.weights), least_squares(np.column_stack([A, np.eye(3)[CODES]]), Y))


@pytest.mark.parametrize("weights", [np.ones(600), 1.0 + 5 * (CODES == 2)])
def test_what_training_never_saw_has_the_average_effect(tmp_path, weights):
    frame = pl.DataFrame({"a": A, "kind": np.array(["u", "v", "w"])[CODES], "n": weights, "y": Y})
    train_table(frame, weight="n").save(tmp_path / "m.json")
    model = adaline.load(tmp_path / "m.json")
    average = np.average(model.predict(frame.with_columns(a=pl.lit(1.0))), weights=weights)
    assert_allclose(model.predict({"a": [1.0, 1.0], "kind": ["new", None]}), average)


def test_the_commonest_categories_are_kept_and_the_rest_pooled(small_chunks):
    towns = [f"t{i:03}" for i in range(150) for _ in range(9 if i >= 50 else 3)]
    y = [float(town >= "t050") * int(town[1:]) for town in towns]
    model = train_table({"town": towns, "y": y}, alpha=0)
    assert model.features == [*(f"town=t{i:03}" for i in range(50, 150)), "town=(other)"]
    assert_allclose(model.predict({"town": ["t149", "t001", "elsewhere"]}), [149, 0, 0], atol=1e-9)


def test_ten_thousand_categories_make_a_small_model():
    towns = np.char.add("t", (np.arange(40_000) % 10_000).astype(str))
    assert len(train_table({"town": towns, "y": np.arange(40_000.0)}, features="town").features) == 101


@pytest.mark.parametrize(
    ("column", "options"),
    [
        (np.array(["02139", "10027", "94110"])[CODES], {}),
        (CODES * 7, {"categorical": ["kind"]}),
        (pd.Categorical(CODES * 7), {}),
        (pl.Series(np.array(["1", "2", "3"])[CODES], dtype=pl.Enum(["1", "2", "3"])), {}),
        (np.array(["EU", "NA", "AS"])[CODES], {}),
        (np.array(["2020-01-01", "2021-01-01", "2022-01-01"])[CODES], {"categorical": "2"}),
    ],
)
def test_what_counts_as_categories(tmp_path, column, options):
    table = {"a": A, "kind": column, "y": Y}
    train_table(table, **options).save(tmp_path / "m.json")
    model = adaline.load(tmp_path / "m.json")
    assert len(model.features) == 4 and "kind=(missing)" not in model.features
    assert model.evaluate(table)["r2"] > 0.9


def test_padded_measurements_stay_numbers():
    assert train_table({"minute": [f"{i:04}" for i in range(600)], "y": Y}).features == ["minute"]


def test_a_rare_category_does_not_escape_the_penalty():
    kinds, y = ["rare", *["u", "v"] * 300], np.append(100.0, A)
    model = train_table({"kind": kinds, "y": y}, alpha=50)
    assert model.predict({"kind": ["rare"]})[0] < 10  # scaled by its own rarity, it would keep over 90


def test_one_filled_cell_does_not_wreck_the_figures(shared):
    options = {"features": "GrLivArea,Electrical", "cv": 5, "alpha": 0}
    path = shared / "quality" / "ames_train.csv"
    filled, dropped = (train_table(path, missing=how, **options).summary["cv"]["r2"] for how in ("mean", "drop"))
    assert filled == pytest.approx(dropped, abs=0.01) and filled > 0.5
