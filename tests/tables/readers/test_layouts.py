"""The same table, saved in any ordinary way, gives the same model."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reading import write_workbook
from references import least_squares, linear_data

from adaline import InputError, train_table

pytestmark = pytest.mark.filterwarnings("ignore:There are no rows to spare")

NAMES = ["height", "größe", "a, b", 'say "hi"', "気温", "two\nlines"]
CATEGORIES = ["red", "dark blue", "x,y;z", 'the "one"', "two\nlines", "#1"]


def parameters(model):
    return np.append(model.summary["bias"], model.summary["weights"])


@settings(max_examples=150)
@given(data=st.data())
@pytest.mark.parametrize("chunks", ["one", "many"])
def test_random_layouts(tmp_path, request, chunks, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    if chunks == "many":
        request.getfixturevalue("small_chunks")
    rows, features = one_of(12, 40, 150), one_of(1, 2, 4)
    x, y = (np.round(values, 2) for values in linear_data(rows, features, one_of(0, 1, 2)))
    separator, comma, text = one_of(",", ";", "\t", "|", " "), one_of(False, True), one_of(False, True)
    levels = data.draw(st.lists(st.sampled_from(CATEGORIES), min_size=2, max_size=2, unique=True))
    table = [[str(value).replace(".", "," if comma else ".") for value in row] for row in np.column_stack([x, y])]
    for i, row in enumerate(table if text else []):
        row.insert(1, levels[i % 2])
    header = one_of(False, True)
    if header:
        table.insert(0, data.draw(st.permutations(NAMES))[: len(table[0])])

    quoting, pad = one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), one_of("", " ")
    trailing = one_of(0, 0, 2) * separator

    def cell(value):
        csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting).writerow([value])
        return out.getvalue().removesuffix("\r\n")

    lines = [(separator + pad).join(map(cell, row)) + trailing for row in table]
    lines.insert(7, one_of("", "  ", "# a remark", separator * (len(table[0]) - 1)))
    lines = (
        one_of([], ["Results of the first trial of the year", ""], ["# made on Monday, by hand"], [""])
        + lines
        + one_of([], ["", ""])
    )
    end, encoding = one_of("\n", "\r\n", "\r"), one_of("utf-8", "utf-8-sig", "utf-16")
    content = (end.join(lines) + one_of("", end)).encode(encoding)
    path = tmp_path / one_of("t.csv", "t.txt", "t")
    path.write_bytes(gzip.compress(content) if one_of(False, True) else content)

    model = train_table(path, alpha=0, encoding="utf-16" if encoding == "utf-16" else None)
    if text:
        x = np.insert(x, [1], np.eye(2)[(np.arange(rows) + (levels[0] > levels[1])) % 2], axis=1)
    assert model.summary["rows"] == rows and model._predictor.schema.has_header == header
    assert_allclose(parameters(model), least_squares(x, y), atol=1e-9)


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*'12.,;\t "\n\n\r#a-e?x^', "NA", "1,2\n", "3,4\n", "\0", "é", "inf"]), max_size=60))
def test_any_text_gives_a_model_or_a_clear_error(tmp_path, pieces):
    (path := tmp_path / "t.csv").write_text("".join(pieces), encoding="utf-8", newline="")
    try:
        summary = train_table(path).summary
    except InputError as error:
        assert len(str(error)) > 20
    else:
        assert np.isfinite(summary["mse"]) and summary["rows"] > 0


@pytest.fixture
def frame():
    x, y = linear_data(90, 2)
    columns = {"a": x[:, 0] * 1e-7, "b": x[:, 1], "kind": ["u", "v", "w"] * 30, "flag": x[:, 0] > 0, "y": y}
    return pl.DataFrame(columns).with_columns(pl.col("b").shift(1))


def test_every_format_gives_one_model(tmp_path, frame, small_chunks):
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t[1].bin", row_group_size=20)
    frame.head(50).write_csv(tmp_path / "a.csv", separator=";", decimal_comma=True)
    frame.tail(40).select(reversed(frame.columns)).rename({"a": " A "}).write_parquet(tmp_path / "b.parquet")
    table = [["A title"], [], frame.columns, *frame.rows()]
    write_workbook(tmp_path / "t.xlsx", {"notes": (0, [["Read me"]]), "data": (2, table)})
    expected = train_table(tmp_path / "t.csv").summary
    assert (expected["rows"], expected["skipped_rows"]) == (90, 0)
    pandas = pd.DataFrame(frame.to_dict(as_series=False))
    forms = [tmp_path / "t[1].bin", tmp_path / "t.xlsx", [tmp_path / "a.csv", tmp_path / "b.parquet"], frame, pandas]
    for form in [*forms, pandas.convert_dtypes(), pandas.astype({"kind": "category"}), frame.lazy()]:
        summary = train_table(form).summary
        assert summary["features"] == expected["features"] and summary["rows"] == 90
        assert_allclose(summary["weights"], expected["weights"], rtol=1e-9)


def test_a_workbook_names_its_own_rows_and_sheets(tmp_path):
    rows = [["x", "y"], *([i, i * i] for i in range(30))]
    rows[21][1] = "oops"
    write_workbook(path := tmp_path / "t.xlsx", {"One": (3, rows)})
    with pytest.raises(InputError, match="row 25, column 'y': 'oops'"):
        train_table(path, sheet="one", skip_rows=3)
    with pytest.raises(InputError, match="Its sheets are One"):
        train_table(path, sheet="Two")


ROWS = "1.5 2 7.25\n2.5 1 3.5\n4.5 5 1.25\n0.5 7 9.5\n3.5 3 2.75\n6.5 2 4.5\n5.5 9 8.25\n"


def joined(separator):
    return ROWS.replace(" ", separator)


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("# a b c\n" + ROWS, ["a", "b"]),
        ("#a,b,c\n" + joined(","), ["a", "b"]),
        ("0,1,2\n" + joined(","), ["0", "1"]),
        ("c,a,b,y\n" + "".join(f"#ff000{i},{row}\n" for i, row in enumerate(joined(",").splitlines())), ["a", "b"]),
        ("a b c\n" + ROWS.replace("1.5 ", "0.15D+01 "), ["a", "b"]),
        ("2019,2020,next\n" + joined(","), ["2019", "2020"]),
        ("sep=;\na;b;c\n" + joined(";"), ["a", "b"]),
        ("inputs,,result\na,b,c\n" + joined(","), ["a", "b"]),
        ("Title,,\n,,\na,b,c\n" + joined(","), ["a", "b"]),
        ("Exported by,Lab 4\nRows,7\n\na,b,c\n" + joined(","), ["a", "b"]),
        ("```csv\na,b,c\n" + joined(",") + "```\n", ["a", "b"]),
        ("a,a,c\n" + joined(","), ["a (1)", "a (2)"]),
        ("a,b,c\n" + ROWS.replace(" ", " , ").replace("\n", ",\n"), ["a", "b"]),
        ("a\tb\t\tc\n" + joined("\t").replace("\t1\t", "\t\t1\t"), ["a", "b"]),
        ("  a   b  c \n" + ROWS.replace(" ", " \t "), ["a", "b"]),
        ('"a" "b" "c"\n' + "".join(f'"{i}" {row}\n' for i, row in enumerate(ROWS.splitlines(), 1)), ["a", "b"]),
        (",a,b,c\n" + "".join(f"{i},{row}\n" for i, row in enumerate(joined(",").splitlines())), ["a", "b"]),
        ("#,a,b,c\n" + "".join(f"{i},{row}\n" for i, row in enumerate(joined(",").splitlines())), ["a", "b"]),
        ("n,a,b,c\n" + "".join(f'{i}" pipe,{row}\n' for i, row in enumerate(joined(",").splitlines())), ["a", "b"]),
        ("a,b,c\n" + joined(",").replace("1.5", "$1.50").replace("2.5", "250%").replace("7,", "７,"), ["a", "b"]),
        ("a,b,c\n" + joined(",") + "\x1a", ["a", "b"]),
    ],
)
def test_headers_and_habits(tmp_path, text, features):
    (path := tmp_path / "t.csv").write_text(text, encoding="utf-8")
    model, table = train_table(path), np.loadtxt(io.StringIO(ROWS))
    assert model.summary["features"] == features
    assert_allclose(parameters(model), least_squares(table[:, :2], table[:, 2]))


@pytest.mark.parametrize(
    ("cells", "separator", "options"),
    [
        (['"1,234"', "17.5", '"(2,000.25)"'], ",", {}),
        (["1.234", "17,5", "−2.000,25"], ";", {}),
        (["1 234", "17,5", "-2 000,25"], "\t", {}),
        (["1,234", "17.5", "-2000.25"], "\t", {"decimal": "."}),
    ],
)
def test_thousands_marks(tmp_path, cells, separator, options):
    lines = [f"{cell}{separator}{value}" for cell, value in zip(["x", *cells], ["y", 4936, 70, -8001], strict=True)]
    (path := tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
    assert_allclose(train_table(path, **options).summary["weights"], [4])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no rows"),
        (b"a,b\n", "no rows"),
        (b"a,b\n1,2\n3,4\ncaf\xe9,5\n", "line 4: .*`encoding`"),
        ("a,b\n1,2\n".encode("utf-16"), "`encoding`"),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
        (b'a,b\n1,2\n3,4\n5,"6\n7,8\n', "line 4, column 'b': '\"6'"),
        (b"a\tb\n1,234\t5\n2,345\t6\n9,999\t8\n", "line 2, column 'a': .*`decimal`"),
        (b"a,b\n1,5,2,5\n3,5,4,5\n6,5,7,5\n", "line 1.*2 cells"),
        (b"a,b,c\ncm,kg,3\n" + joined(",").encode(), "line 2, column 'a': 'cm'"),
        (b"1,2\n" + joined(",").encode(), "line 1.*2 cells"),
        (b"1.5,oops,2\n" + joined(",").encode(), "line 1, column 'column2': 'oops'"),
        (gzip.compress(ROWS.encode() * 99)[:-30], "damaged gzip"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "workbook"),
        (b"1," * (9 * 2**20), "limit of 16 MB"),
        (b"1," * 100_500 + b"1\n", "100,000 features"),
    ],
    ids=range(16),
)
def test_what_cannot_be_read_is_named(tmp_path, content, message):
    (path := tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=message):
        train_table(path)


@pytest.mark.parametrize(
    ("lines", "header"),
    [
        (["400,450,500,class", *(f"{i % 7},{i % 5},{i % 3},{'ab'[i % 2]}" for i in range(40))], True),
        ([f"{('5more', 2, 3, 4)[i % 4]},{('more', 2, 4)[i % 3]},{'ab'[i % 5 > 1]}" for i in range(60)], False),
        ([f"{i % 7}\t{chr(9) * (i == 250)}{i % 5}\t{i}" for i in range(300)], False),
        ([f"{2**i},{3 * 2**i}" for i in range(30)], False),
    ],
    ids=["wavelengths", "words among numbers", "a late doubled tab", "doubling is not a total"],
)
def test_every_row_of_data_is_used_and_no_other(tmp_path, lines, header):
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    assert train_table(path).summary["rows"] == len(lines) - header


def test_options_override_the_layout(tmp_path):
    (path := tmp_path / "t.csv").write_text("9:9:9\n\n7:5:3\n" + joined(":"))
    model = train_table(path, sep=":", skip_rows=2, header=True)
    assert (model.summary["features"], model.summary["rows"]) == (["7", "5"], 7)
    assert train_table(path, sep=":", skip_rows=2, header=False).summary["rows"] == 8


@pytest.mark.parametrize(("below", "target", "rows"), [("{}.5", "2021", 30), ("19{:02}", "column2", 31)])
def test_a_lone_year_is_a_name_unless_the_column_holds_years(tmp_path, below, target, rows):
    (tmp_path / "t.csv").write_text("region,2021\n" + "".join(f"r{i % 3},{below.format(i)}\n" for i in range(30)))
    summary = train_table(tmp_path / "t.csv").summary
    assert (summary["target"], summary["rows"]) == (target, rows)


@pytest.mark.parametrize("mark", ["*", "**", "'-"])
def test_a_withheld_number_is_missing(tmp_path, mark):
    lines = [f"{mark if i % 4 == 0 else i},{i % 7},{i}\n" for i in range(40)]
    (tmp_path / "t.csv").write_text("a,b,y\n" + "".join(lines))
    summary = train_table(tmp_path / "t.csv").summary
    assert (summary["features"], summary["rows"]) == (["a", "a=(missing)", "b"], 40)


@pytest.mark.parametrize("odd", ["> 60", "prefer not to say"])
def test_the_last_answer_to_a_survey_is_no_note(tmp_path, odd):
    ages = ["18-29", "30-44", "45-60"] * 10 + [odd]
    lines = [f"{i},Once a year or less,{'yes' if i % 2 else 'no'},Pacific,{age}\n" for i, age in enumerate(ages)]
    (tmp_path / "t.csv").write_text("score,flies,reclines,region,age\n" + "".join(lines))
    assert train_table(tmp_path / "t.csv", target="score").summary["rows"] == 31


def test_a_first_row_with_a_date_is_no_row_of_units(tmp_path):
    lines = [f"2001-03-{i:02},2002-04-{i:02},{i},{i * i}\n" for i in range(1, 25)]
    (tmp_path / "t.csv").write_text("start,end,a,y\n2001-02-03,ongoing,,\n" + "".join(lines))
    assert train_table(tmp_path / "t.csv", drop="end").summary["skipped_rows"] == 1
