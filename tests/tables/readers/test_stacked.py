"""Headers of several rows."""

import json

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from reading import contents

from adaline import train_table

RANDOM = np.random.default_rng(0)


def body(row, count=30):
    """In `row`, {i} counts the rows, {n} is a measurement, {k} a point of a scale and {w} a word."""
    return "".join(
        row.format(i=i + 1000, n=i * 37 % 101 / 8, k=i * 3 % 5 + 1, w=["Yes", "No", "Maybe"][i % 3]) + "\n"
        for i in range(count)
    )


@pytest.mark.parametrize(
    ("above", "row", "names", "passed"),
    [
        (
            "ID,Smoke?,Pets,,,Age\n,Response,Cat,Dog,Other (please specify),Open-Ended Response\n",
            "{i},{w},Cat,,,{k}",
            ["ID", "Smoke?", "Pets - Cat", "Pets - Dog", "Pets - Other (please specify)", "Age"],
            [],
        ),
        ("ID,Smoke?,Drink?\n,Response,Response\n", "{i},{w},{w}", ["ID", "Smoke?", "Drink?"], [2]),
        ("ID,A?,B?,C?\n,Antwort,Antwort,Antwort\n", "{i},{w},{w},{w}", ["ID", "A?", "B?", "C?"], [2]),
        ("ID,Pets,,,,\n,a,b,c,d,e\n", "{i},a,,c,,e", ["ID", *(f"Pets - {pet}" for pet in "abcde")], []),
        ("ID,Rate us,,,Age\n,1,2,3,\n", "{i},,2,,{n}", ["ID", "Rate us - 1", "Rate us - 2", "Rate us - 3", "Age"], []),
        (
            ",Sales,,Costs,\nSite,2019,2020,2019,2020\n",
            "{w},{i},{n},{k},{n}",
            ["Site", "Sales - 2019", "Sales - 2020", "Costs - 2019", "Costs - 2020"],
            [],
        ),
        (
            "Table 1,,,,\nSite,2019,,2020,\n,men,women,men,women\n",
            "{w},{i},{n},{k},{n}",
            ["Site", "2019 - men", "2019 - women", "2020 - men", "2020 - women"],
            [1],
        ),
        (
            "Area,Theft,,Fraud,\n,,Rate,,Rate\n",
            "{w},{i},{n},{k},{n}",
            ["Area", "Theft", "Theft - Rate", "Fraud", "Fraud - Rate"],
            [],
        ),
        (",Shares,,Votes\nSite,a,b,c\n", "{w},{n},{k},{n}", ["Site", "a", "b", "c"], [1]),
        ("Date:,today,\n,a,b\n", "{i},{n},{k}", ["column1", "a", "b"], [1]),
        ("a,b,c\nfloat,float,float\n", "{n},{n},{k}", ["a", "b", "c"], [2]),
        ("a,b,c,d\nmm,mm,mm,mm\n", "{n},{n},{k},{n}", ["a", "b", "c", "d"], [2]),
        ('"Body\nweight",b\n', "{n},{k}", ["Body weight", "b"], []),
    ],
)
def test_names_are_joined_where_one_row_is_not_enough(saved, above, row, names, passed):
    read = contents(saved(above + body(row)))
    assert (list(read.columns), read.rows, read.passed) == (names, 30, passed)


@pytest.mark.parametrize(
    ("header", "first"),
    [("id,a,,b", "7,1,2,"), ("id,a,,b", ",1.5,2,3"), ("id,a,,b", "7,3,4,5"), ("id,a,a,b", ",1,1,"), ("i,a,b,c", ",,,")],
)
def test_an_odd_first_row_stays_a_row(saved, header, first):
    assert contents(saved(f"{header}\n{first}\n" + body("{i},{k},{n},{k}"))).rows == 31


def test_qualtrics_keeps_its_short_names(saved):
    ids = ",".join('"' + json.dumps({"ImportId": f"QID{i}"}).replace('"', '""') + '"' for i in range(4))
    read = contents(saved(f"Progress,Q1,Q2,Q2\nProgress,Smoke?,Age?,Rate us\n{ids}\n" + body("{i},{w},{n},{k}")))
    assert read.rows == 30 and not any("ImportId" in name for name in read.columns)
    read = contents(saved(f"Progress,Q1,Q2,Q3\nProgress,Smoke?,Age?,Rate us\n{ids}\n" + body("{i},{w},{n},{k}")))
    assert (list(read.columns), read.rows, read.passed) == (["Progress", "Q1", "Q2", "Q3"], 30, [2, 3])


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("index", [None, "site"])
@pytest.mark.parametrize("levels", [["ab", "xy"], ["ab", (2019, 2020)], ["ab", "uv", "xy"]])
def test_the_multiindex_of_pandas(tmp_path, suffix, index, levels):
    columns = pd.MultiIndex.from_product(map(list, levels))
    frame = pd.DataFrame(RANDOM.normal(size=(30, len(columns))).round(3), columns=columns).rename_axis(index)
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path := tmp_path / f"t.{suffix}")
    read = contents(path)
    assert list(read.columns) == [index or "column1", *(" - ".join(map(str, name)) for name in columns)]
    np.testing.assert_array_equal(np.column_stack(list(read.columns.values())[1:]), frame)


def test_merged_cells_train_and_predict_without_the_target(tmp_path):
    rows = RANDOM.normal(size=(30, 2))
    for name, width in {"train": 3, "test": 2}.items():
        with xlsxwriter.Workbook(tmp_path / name) as book:
            sheet = book.add_worksheet()
            sheet.merge_range(0, 0, 1, 0, "age")
            sheet.merge_range(0, 1, 0, 2, "size") if width == 3 else sheet.write(0, 1, "size")
            sheet.write_row(1, 1, ["width", "height"][: width - 1])
            for number, row in enumerate(rows, 2):
                sheet.write_row(number, 0, [*row, row.sum()][:width])
    model = train_table(tmp_path / "train")
    assert (model.features, model.target) == (["age", "size - width"], "size - height")
    np.testing.assert_allclose(model.predict(tmp_path / "test"), rows.sum(axis=1))


def test_a_short_table_keeps_a_first_row_of_one_word(saved):
    rows = ["low,low,low,no", "high,mid,high,yes", "mid,mid,high,no", "high,high,mid,yes", "mid,high,mid,yes"]
    assert train_table(saved("\n".join(["a,b,c,y", *rows, *rows[1:], ""]))).summary["rows"] == 9
