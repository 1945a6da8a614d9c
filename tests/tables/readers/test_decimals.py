"""One file has one decimal mark, and a number that has a type is never parsed again."""

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from reading import contents, write_workbook

from adaline import InputError


def column(cells, separator):
    return "".join(
        f"{cell}{separator}{other}\n" for cell, other in zip(["x", *cells], ["y", *range(9999)], strict=False)
    )


@pytest.mark.parametrize(
    ("cells", "separator", "remembered", "values", "mark"),
    [
        (["2.500", "853", "1,5"], ";", None, [2500, 853, 1.5], ","),
        (["2.500", "1.600.500"], ";", None, [2500, 1600500], ","),
        (["2.500", "0.125"], ";", ",", [2.5, 0.125], "."),
        (["2.500", "853"], ";", ",", [2500, 853], ","),
        (["2.500", "853"], ";", ".", [2.5, 853], "."),
        (["2.500", "1.125"], "\t", ",", [2500, 1125], ","),
        (["2.500", "1.125"], "\t", None, [2.5, 1.125], "."),
        (["2,500", "853"], ";", None, [2.5, 853], ","),
        (["2,500", "853"], "\t", ".", [2500, 853], "."),
        (["2.500", "853"], ",", ",", [2.5, 853], "."),
        (['"2,500"', "853"], ",", None, [2500, 853], "."),
        (['"2,500"', "853"], ",", ",", [2.5, 853], ","),
        (['"12,34,567"', "853"], ",", None, [1234567, 853], "."),
        (["2", "853"], ";", ",", [2, 853], None),
    ],
)
def test_the_mark_comes_from_the_file_and_else_from_the_model(saved, cells, separator, remembered, values, mark):
    read = contents(saved(column(cells, separator)), remembered)
    assert (read.columns["x"].tolist(), read.decimal) == (values, mark)


@pytest.mark.parametrize(("cells", "separator"), [(["2.500", "1.125"], ";"), (["2.500", "853"], "\t")])
def test_what_stays_ambiguous_is_an_error(saved, cells, separator):
    with pytest.raises(InputError, match=r"line 2, column 'x': the point in '2.500' may mark.*`decimal`"):
        contents(path := saved(column(cells, separator)))
    assert contents(path, decimal=",").columns["x"][0] == 2500


@pytest.mark.parametrize("separator", [";", "\t"])
def test_the_first_comma_may_come_late(saved, separator, request):
    cells = ["2.500"] * 9000 + ["1,5"]
    assert contents(saved(column(cells, separator).replace("\n", separator + "0\n"))).columns["x"][0] == 2500

    request.getfixturevalue("small_chunks")
    read = contents(saved(column(["7"] * 400 + ["1,5"] + ["7"] * 400 + ["2.500"], separator)))
    assert read.columns["x"][[400, -1]].tolist() == [1.5, 2500] and "decimal comma" in read.notes[-1]
    with pytest.raises(InputError, match="`decimal`"):  # too late for the rows that have been read
        contents(saved(column(cells[-900:], separator)))


def test_text_columns_have_no_say(saved):
    assert contents(saved("note\tx\nok\t1.125\n1,5\t2.250\nok\t3.500\nfine\t4.125\n")).columns["x"][0] == 1.125


def test_typed_numbers_stay_as_they_are_beside_text(tmp_path, saved):
    cells, values = [1.009, "1,5", "2.500", 1e-12, "2,25"], [1.009, 1.5, 2500, 1e-12, 2.25]
    book = write_workbook(tmp_path / "t.xlsx", {"One": (0, [["x", "y"], *([cell, 1.125] for cell in cells)])})
    frame = pd.DataFrame({"x": cells, "y": 1.125})
    for source in (book, frame, saved(frame.to_json(orient="records", lines=True, double_precision=15))):
        read = contents(source)
        assert_array_equal(read.columns["x"], values)
        assert_array_equal(read.columns["y"], 1.125)


@pytest.mark.parametrize("gap", ["NULL", "null", "None", "-", ".", "..", "\\N", "#DIV/0!"])
def test_a_word_for_a_gap_leaves_a_column_numeric(saved, small_chunks, gap):
    read = contents(saved(column([gap, gap, "2", "3.5"] * 100, ",")))
    assert_array_equal(read.columns["x"], [float("nan"), float("nan"), 2, 3.5] * 100)


@pytest.mark.parametrize("cells", [["None", "Some"], ["-", "+"], ["None", "None"], ["unknown", "yes", "NULL"]])
def test_among_words_it_is_a_word(saved, cells):
    expected = [None if cell == "NULL" else cell for cell in cells]
    assert contents(saved(column(cells * 9, ","))).columns["x"] == expected * 9


def test_a_space_may_follow_the_minus_sign(saved):
    assert contents(saved("a;b\n- 1,5;1\n2,25;2\n- 3;3\n")).columns["a"].tolist() == [-1.5, 2.25, -3]
