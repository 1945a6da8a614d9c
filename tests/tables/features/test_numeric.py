"""Words among the numbers of a feature."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import least_squares

import adaline
from adaline import InputError, train_table

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(1, 9, (2, 400)).round(3)
Y = (2 * A + B + RANDOM.normal(size=400)).round(3)
ROWS = np.arange(400)


def written(path, words, separator=",", target=Y):
    """`words` has the rows in which each word stands for the number of column a."""
    cells = A.astype(object)
    for word, rows in words.items():
        cells[rows] = word
    text = "".join(
        separator.join(map(str, row)) + "\n" for row in [("a", "b", "y"), *zip(cells, B, target, strict=True)]
    )
    path.write_text(text.replace(".", ",") if separator == ";" else text)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "t.csv"


@pytest.mark.parametrize("missing", ["mean", "drop", "error"])
@pytest.mark.parametrize("separator", ",;")
@pytest.mark.parametrize(
    ("word", "rows", "name", "limit"),
    [
        ("At-Large", [3, 390], "At-Large", None),
        ("Trace", ROWS[1::3], "Trace", None),
        ("< 0.50", ROWS[ROWS % 4 > 0], "<0.5", 0.5),
        ("10+", [399], "10+", 10),
    ],
)
def test_each_word_has_a_feature(path, small_chunks, word, rows, name, limit, separator, missing):
    model = train_table(written(path, {word: rows}, separator), alpha=0, missing=missing, cv=3)
    assert model.features == ["a", f"a={name}", "b"] and model.summary["rows"] == 400
    assert any(f"'{name}' ({len(rows)})" in line for line in model.summary["decisions"])
    flag = np.isin(ROWS, rows)
    x = np.column_stack([np.where(flag, limit or A[~flag].mean(), A), flag, B])
    expected = least_squares(x, Y)
    assert_allclose(np.append(model.bias, model.weights), expected, atol=1e-9)
    model.save(path.with_name("m.json"))
    assert_allclose(adaline.load(path.with_name("m.json")).predict(path), expected[0] + x @ expected[1:])


def test_words_and_gaps_stay_apart_in_a_spooled_table(path, small_chunks, monkeypatch):
    written(path, {"low": ROWS[200::20], "high": ROWS[201::20], "": ROWS[202::20]})
    expected = train_table(path, alpha=0)
    assert expected.features == ["a", "a=(missing)", "a=high", "a=low", "b"]
    monkeypatch.setattr("adaline.tables.spool.MEMORY_BYTES", 100)
    assert_allclose(train_table(path, alpha=0).weights, expected.weights)
    assert_allclose(train_table(path, solver="online", epochs=30).summary["mse"], expected.summary["mse"], rtol=0.1)


def test_letter_case_makes_no_other_word(path):
    model = train_table(written(path, {"Trace": [5, 9], "TRACE": [20]}))
    assert model.features == ["a", "a=Trace", "b"]
    assert_allclose(*model.predict({"a": ["trace", "Trace"], "b": [1, 1]}))


def test_words_that_are_new_to_the_model(path):
    plain, worded = train_table(written(path, {})), train_table(written(path, {"Trace": [5, 9]}))
    for model in (plain, worded):
        assert_allclose(*model.predict({"a": ["<0.3", "0.3"], "b": [1, 1]}))
    assert_allclose(*worded.predict({"a": ["other", None], "b": [1, 1]}))
    with pytest.raises(InputError, match=r"'other' is not a number.*`na`\.$"):
        plain.predict({"a": ["other", None], "b": [1, 1]})


@pytest.mark.parametrize("words", [{"1O.5": [7]}, {"one": [7], "two": [300]}, {"a": [7, 300]}])
def test_what_may_be_a_mistake_names_every_way_out(path, small_chunks, words):
    with pytest.raises(InputError, match=r"line 9, column 'a'.*`na`.*`categorical`.*`drop`"):
        train_table(written(path, words))
    for way_out in ({"na": list(words)}, {"categorical": "a"}, {"drop": "a"}):
        assert train_table(path, **way_out).summary["rows"] == 400


def test_words_do_not_excuse_a_faulty_number(path):
    for cell, message in {'"1,5"': "marks decimals", "inf": "infinite"}.items():
        with pytest.raises(InputError, match=f"line 302.*{message}"):
            train_table(written(path, {"Trace": [5, 9], cell: [300]}))


@pytest.mark.parametrize("role", [{"target": "a"}, {"weight": "a"}, {"weight": "a", "features": "a,b"}])
def test_targets_and_weights_must_be_numbers(path, role):
    with pytest.raises(InputError, match="line 7, column 'a'"):
        train_table(written(path, {"<0.5": [5, 9]}), **role)


def test_the_headers_of_further_tables_are_no_rows(path):
    lines = written(path, {}, target=np.where(Y > 15, "high", "low")).read_text().splitlines()
    lines[100] = lines[200] = "width,depth,kind"
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 101, column 'a'"):
        train_table(path)


def test_codes_with_a_word_stay_codes():
    zips = ["02139", "10027", "94110"] * 133 + ["No home"]
    assert train_table({"zip": zips, "y": Y}).features == ["zip=02139", "zip=10027", "zip=94110", "zip=No home"]


def test_the_missing_values_of_stata(path):
    assert train_table(written(path, {".a": [5], ".b": [9]})).features == ["a", "a=(missing)", "b"]
