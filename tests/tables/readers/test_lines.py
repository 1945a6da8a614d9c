"""Every line is the header, a row, part of a quoted cell, or reported as passed over."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from reading import contents, write_workbook

from adaline import InputError

# As written, with S for the separator; and as meant.
TEXTS = {
    "plain": "plain",
    '"Til dawn': '"Til dawn',
    '12"': '12"',
    '"': '"',
    '5" pipe': '5" pipe',
    "#7": "#7",
    "x^2": "x^2",
    "it's": "it's",
    '"aSb"': "aSb",
    '"two\nlines"': "two\nlines",
    '"a\n\n# b\n1S2"': "a\n\n# b\n1S2",
    '"say ""hi"""': 'say "hi"',
    "red\\S green": "redS green",
    '"boltS 5\\" long"': 'boltS 5" long',
    "C:\\new\\": "C:\\new\\",
}


@settings(max_examples=120)
@given(data=st.data())
@pytest.mark.parametrize("chunks", ["one", "many"])
def test_every_line_is_accounted_for(saved, request, chunks, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    if chunks == "many":
        request.getfixturevalue("small_chunks")
    separator, place, count = one_of(",", ";", "\t", "|"), one_of(0, 1, 3), one_of(20, 60, 200)
    lines, passed, numbers, texts = [], [], [], []

    def add(text, cells=("a", "b", "y")):
        lines.extend(separator.join([*cells[:place], text, *cells[place:]]).split("\n"))

    def pass_over(new):
        passed.extend(range(len(lines) + 1, len(lines) + len(new) + 1))
        lines.extend(line.replace("S", separator) for line in new)

    pass_over(one_of([], ["Trial 4", ""], ["# made by hand"], ["LatS51.2", "LonS4.4", "SSS"]))
    add("note")
    if one_of(False, True):
        add("-", ("m", "K", "kg"))
        passed.append(len(lines))
    events = [*TEXTS, "empty", "error", "blank", "comment", "header"]
    events = data.draw(st.dictionaries(st.integers(0, count - 2), st.sampled_from(events), max_size=8))
    for row in range(count):
        event, values = events.get(row, "plain"), [row * 7 % 31, row % 11 - 5.5, row * row % 17]
        if event in ("blank", "comment"):
            pass_over([""] if event == "blank" else ['# a "remark'])
        elif event == "header":
            add("note")
            passed.append(len(lines))
        cells, text = list(map(str, values)), event if event in TEXTS else "plain"
        if event == "error":
            cells[0], values[0] = "#DIV/0!", np.nan
        if event == "empty":
            cells, values, text = ["", "", ""], [np.nan] * 3, ""
        add(text.replace("S", separator), cells)
        numbers.append(values)
        texts.append(TEXTS[text].replace("S", separator) if text else None)
    pass_over(one_of([], [""], ["SSS"] * 150, ["", "From: a county survey", "* provisional"], ["", "RowsS20"]))

    end = one_of("\n", "\r\n")
    table = contents(saved(end.join(lines) + end))
    assert table.passed == passed
    assert_array_equal(np.column_stack([table.columns[name] for name in "aby"]), numbers)
    assert [text and text.replace("\r", "") for text in table.columns["note"]] == texts


ROWS = [[f"n{i}", i * 7 % 31, i % 11, 3 + i * i % 17] for i in range(60)]
SUMS = np.sum([row[1:] for row in ROWS], axis=0).tolist()


@pytest.fixture(params=["text", "many chunks", "sheet"])
def table(request, saved, tmp_path):
    """Saves rows under a header, with more above and below."""
    if request.param == "many chunks":
        request.getfixturevalue("small_chunks")

    def save(above=(), under=(), below=()):
        rows = [*above, ["name", "a", "b", "y"], *under, *ROWS, *below]
        if request.param == "sheet":
            return write_workbook(tmp_path / "t.xlsx", {"One": (0, rows)})
        return saved("".join(",".join(map(str, row)) + "\n" for row in rows))

    return save


@pytest.mark.parametrize(
    "below",
    [
        [["Total", *SUMS]],
        [["", *SUMS]],
        [["Everything", *SUMS], [], ["Source: a survey"]],
        [[], ["Total:", 1, "", 3]],
        [["Average", 15, 5, 9]],
        [["Mean", 15, 5, 9], ["Std. dev.", 9, 3, 5], ["Max", 30, 10, 19]],
        [["Source: a survey of 2020", "", "", ""], ["Notes", "", "", ""], ["1 Provisional figures", "", "", ""]],
        [[], ["Exported:", 2024]],
        [["", "m", "K", "kg"]],
        [[], ["", "", "", 9.25]],
    ],
    ids=range(10),
)
def test_notes_and_totals_below_the_table_are_passed_over(table, below):
    read = contents(table(below=below))
    assert read.passed == list(range(62, 62 + len(below))) and read.columns["name"] == [row[0] for row in ROWS]


@pytest.mark.parametrize("last", [["Max", 3, 4, 5], ["Total Recall", 3, 4, 5], ["Zimbabwe", "NA", "NA", "NA"]])
def test_a_last_row_with_an_unlucky_name_is_a_row(table, last):
    assert contents(table(below=[last])).columns["name"][-1] == last[0]


@pytest.mark.parametrize(
    ("above", "under"),
    [
        ([], [["", "m", "1", "kg"]]),
        ([], [["Units", "V", "W", "W"], ["[0]", "inv_a", "inv_b", "inv_y"]]),
        ([["Site", "Lat", "Lon", "Height"], ["North farm", 51.2, 4.4, "high"]], []),
        ([["Site", "Lat", "Lon", "Height"], ["North farm", 51.2, 4.4, 12], []], []),
        ([["", "inputs", "", "result"]], [["---", "---", "---", "---"]]),
    ],
    ids=range(5),
)
def test_settings_above_and_units_under_the_header_are_passed_over(table, above, under):
    read = contents(table(above, under))
    assert list(read.columns) == ["name", "a", "b", "y"] and read.rows == 60
    assert read.passed == [line for line in range(1, len(above) + len(under) + 2) if line != len(above) + 1]


@pytest.mark.parametrize("row", [["n", 4, "oops", 2], ["n", "oops", "oops", 2], ["n", "4O", "", ""]])
def test_a_typo_is_an_error_in_the_first_row_and_in_the_last(table, row):
    with pytest.raises(InputError, match=r" 2, column '[ab]': '(oops|4O)' is not a number"):
        contents(table(under=[row]))
    with pytest.raises(InputError, match=r" 63, column '[ab]': '(oops|4O)' is not a number"):
        contents(table(below=[[], row]))


@pytest.mark.parametrize("gap", ["", "\n"])
def test_a_last_row_that_is_cut_short_is_an_error(saved, gap):
    with pytest.raises(InputError, match="column 'y': the row has 2 cells"):
        contents(saved(f"a,b,y\n1,2,3\n4,5,7\n2,2,8\n{gap}14,-18"))


def test_a_long_block_of_settings_does_not_outvote_the_table(saved):
    settings = "".join(f"Setting {i};{i}\n" for i in range(250))
    read = contents(saved(settings + "a,b,y\n" + "".join(f"{i},{i % 7},{i % 3}\n" for i in range(600))))
    assert (list(read.columns), read.rows, read.passed) == (["a", "b", "y"], 600, list(range(1, 251)))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a\n1\n\n3\n\n", [1, np.nan, 3]),
        ('a\n""\n1\n3\n', [np.nan, 1, 3]),
        ("a,b\n1,1\n2,2\n,\n", [1, 2, np.nan]),
        ("a,b\n1,1\n2,2\n,\n,\n", [1, 2]),
        ("a,b\n1,1\n1,1\n1,1\n3,3\n", [1, 1, 1, 3]),
        ("n,a,b\n#1,1,1\n#2,,\nx,2,2\n", [1, np.nan, 2]),
        ("a\r\r\n1\r\r\n2\r\r\n", [1, 2]),
        ("a,b\n1,1\n# 5,5\n#5.5,5\n2,2\n", [1, 2]),
    ],
)
def test_empty_rows_keep_their_place_and_padding_does_not(saved, text, values):
    assert_array_equal(contents(saved(text)).columns["a"], values)


def test_a_stray_quote_far_from_the_end_needs_no_memory(saved, small_chunks, monkeypatch):
    monkeypatch.setattr("adaline.tables.readers.lines.MAX_LINE_BYTES", 2000)
    names = ['"Til dawn' if i == 100 else "show" for i in range(900)]
    text = "title,a\n" + "".join(f"{name},{i % 9}\n" for i, name in enumerate(names))
    assert contents(saved(text)).columns["title"] == names


def test_stray_quotes_between_spaces_join_no_lines(saved):
    names = ["x", "x", '"Til', "x", "x", '12"', "x"]
    assert contents(saved("t a b\n" + "".join(f"{name} {i} 2\n" for i, name in enumerate(names)))).columns["t"] == names


def test_headings_and_rules_may_come_between_the_rows(saved):
    rows = "".join(f"{i},{i % 3},2\n" for i in range(8))
    read = contents(
        saved(f"Lat,Lon,Height\n51.2,4.4,12\na,b,y\n{rows}Second run\n------\n{rows}Source: Jones, Leeds, 2020")
    )
    assert (list(read.columns), read.rows, read.passed) == (["a", "b", "y"], 16, [1, 2, 12, 13, 22])


def test_a_cell_may_be_longer_than_the_csv_module_allows(saved):
    assert len(contents(saved(f'a,b\n1, "{"x" * 200_000}"\n2,y\n3,z\n')).columns["b"][0]) == 200_000


def test_rows_may_leave_off_their_empty_last_cells_by_habit(saved):
    rows = [f"{i},{i % 7}" + ("" if i % 3 else f",{i % 5}") for i in range(30)]
    read = contents(saved("a,b,c\n" + "\n".join(rows)))
    assert_array_equal(read.columns["c"], [np.nan if i % 3 else i % 5 for i in range(30)])


def test_a_short_row_is_not_mended_by_splitting_a_quoted_cell(saved):
    with pytest.raises(InputError, match="line 3, column 'y': the row has 2 cells"):
        contents(saved('name,town,y\nAl,Oslo,1\n"Smith, J",5\nBo,Rome,2\nCy,Oslo,4\n'))


@pytest.mark.parametrize("late", [3, 400])
def test_aligned_columns_may_hold_names_of_two_words(saved, late):
    names = ["DE WITT" if i == late else "DAWSON" for i in range(500)]
    read = contents(saved("county     mean\n" + "".join(f"{name:<10}{i:>5}\n" for i, name in enumerate(names))))
    assert read.columns["county"] == names and read.columns["mean"].tolist() == list(range(500))


@pytest.mark.parametrize(
    ("above", "row", "names", "passed"),
    [
        ("site\ta\tb\tc\n5s\t15s\t8n\t8n\n", "x\t{}\t2\t3", ["site", "a", "b", "c"], [2]),
        ("Alamosa\n37.7 2317 m\n", "{} 1 9 3 7 5 6", [f"column{i}" for i in range(1, 8)], [1, 2]),
        ("#YY MM WSPD\n#yr mo m/s\n", "{} 1 2.5", ["YY", "MM", "WSPD"], [2]),
        (
            "Rank,Country,,,Score\n,,Code,Region,\n",
            "{},Peru,PER,AM,38",
            ["Rank", "Country", "Code", "Region", "Score"],
            [],
        ),
        ("", "{}::F::25", ["column1", "column2", "column3"], []),
        ("Body weight   Brain weight\n", "{}      8.1", ["Body weight", "Brain weight"], []),
        ("'a','b c'\n", "'{}','2'", ["a", "b c"], []),
        ("# A tibble\n  a b\n <chr> <dbl>\n", "{} x 2.5", ["column1", "a", "b"], [1, 3]),
        ("     make    mpg\n", "{}.   Audi   17", ["column1", "make", "mpg"], []),
    ],
    ids=["formats", "station", "buoy", "merged cells", "colons", "aligned names", "single quotes", "tibble", "Stata"],
)
def test_habits_of_agencies_and_instruments(saved, above, row, names, passed):
    read = contents(saved(above + "".join(row.format(i * 7 % 23) + "\n" for i in range(20))))
    assert (list(read.columns), read.rows, read.passed) == (names, 20, passed)
