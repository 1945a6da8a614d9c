"""A key counts wherever in the file it first comes."""

import gzip
import io
import json
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from adaline import InputError, train_table

NUMBERS = np.random.default_rng(0).normal(size=(300, 2)).round(3).tolist()
LATE = {
    "number": lambda i: i % 7 / 2,
    "text": lambda i: "uvw"[i % 3],
    "flag": lambda i: i % 3 == 0,
    "nested": lambda i: {"w": i % 5},
}


@pytest.fixture(autouse=True)
def small_sample(monkeypatch, small_chunks):
    monkeypatch.setattr("adaline.tables.readers.json_lines._SAMPLE_BYTES", 700)


def rows(late, instead=False):
    """From row 120 on they have one more key. With `instead`, it takes the place of another."""
    made = [{"a": a, "at": "12:30", "b": None if i % 9 == 0 else i % 4, "y": y} for i, (a, y) in enumerate(NUMBERS)]
    for i, row in enumerate(made[120:], 120):
        row["late"] = LATE[late](i)
        if instead:
            del row["b"]
    return made


def as_lines(made, separators=None):
    return "".join(json.dumps(row, separators=separators) + "\n" for row in made).encode()


@pytest.mark.parametrize("late", LATE)
@pytest.mark.parametrize(("instead", "separators"), [(False, None), (True, (",", ":")), (True, (", ", " : "))])
def test_it_is_a_column_as_if_it_came_first(saved, late, instead, separators):
    made = rows(late, instead)
    path = saved(gzip.compress(as_lines(made, separators)) if instead else as_lines(made, separators))
    reversed_rows = saved(as_lines(made[::-1]), "reversed.jsonl")
    model, expected = train_table(path, alpha=1), train_table(reversed_rows, target="y", alpha=1)
    assert model.target == "y" and set(model.features) == set(expected.features)
    assert any(name.startswith("late") for name in model.features)
    assert_allclose(model.predict(path), expected.predict(reversed_rows)[::-1])


def test_it_can_be_named(saved):
    path = saved(as_lines(rows("number")))
    assert train_table(path, target="late").summary["rows"] == 180
    assert "late" in train_table(path, drop="late").summary["ignored"]
    with pytest.raises(InputError, match=r"no column 'never'\. Its columns are a, at, b, y, late"):
        train_table(path, target="never")


def test_piped_input_cannot_be_read_again_and_says_so(monkeypatch):
    def piped(**options):
        stream = io.BufferedReader(io.BytesIO(as_lines(rows("number"))))
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=stream))
        return train_table("-", **options)

    with pytest.raises(InputError, match="line 121: the key 'late'"):
        piped()
    assert piped(features="a").features == ["a"]


def test_nulls_and_colons_in_text_do_not_cost_the_bulk_parser(saved, monkeypatch):
    path = saved(as_lines(rows("number")[:120]))
    monkeypatch.setattr("adaline.tables.readers.json_lines.JsonLinesTable._line_by_line", None)
    assert train_table(path).summary["rows"] == len(pl.read_ndjson(path))


def test_a_late_target_weight_or_kept_column_is_found(saved, tmp_path, cli):
    path = saved(as_lines(rows("number")))
    for role in ({"target": "late"}, {"weight": "late"}):
        model = train_table(path, features="a", **role)
        figures = model.evaluate(path)
        assert figures["rows"] == 180 and figures["mse"] == pytest.approx(model.summary["mse"])
    model.save(tmp_path / "m.json")
    cli("predict", "m.json", path, "--keep", "1,Late", "-o", "p.csv")
    assert pl.read_csv(tmp_path / "p.csv", infer_schema_length=None)["late"].to_list() == [
        row.get("late") for row in rows("number")
    ]
