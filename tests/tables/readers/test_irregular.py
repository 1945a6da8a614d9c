"""Sifting a chunk, and splitting it with Polars, must give what splitting every line in Python gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaline import InputError, train_table
from adaline.tables.readers import bulk, delimited, dialect
from adaline.tables.readers.opening import open_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.values import clean_label

HEADER, ROWS = "name,a,b,y", 40
ODD_LINES = [
    *["# a remark", '# a "quoted, remark', "#12,1,2,3", HEADER, "", ",,,", "---", "u,1,2", "u,1,2,3,4", "u,1,2,3,"],
    *['12" pipe,1,2,3', 'pipe 12",1,2,3', r'"a \"b\"",1,2,3', r'"C:\",1,2,3', ' "a, b" ,1,2,3', ' "",1,2,3'],
    *['"a, ""b""",1,2,3', '"a, ",1,2,3', '"two\nlines",1,2,3', '"x\nu,1,2,3\n# y",1,2,3', 'say "hi",1,2,3', '",1,2,3'],
    *['u, "1",2,3', 'u,"1,200",2,3', "u,NA,2,3", "u,$5,2,3", '"open,1,2,3', "it's,1,2,3"],
]


def split(path, odd_text):
    """The cells and the lines passed over, with the layout of the regular file."""
    with open_table(path, ReadOptions()) as table:
        chunk = delimited.Chunk(odd_text.encode(), 2, odd_text.count("\n"))
        try:
            cells = table.cells(delimited._Piece(chunk, []), ())
        except InputError as error:
            return str(error)
        text = [[clean_label(cell or "") for cell in column] for column in cells.columns]
        return text, list(cells.lines), sorted(cells.passed)


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), ("\t", "\r\n"), ("::", "\n"), (", ", "\n")])
@pytest.mark.parametrize("quote", "\"'")
@settings(max_examples=80)
@given(odd=st.dictionaries(st.integers(0, ROWS - 1), st.sampled_from(ODD_LINES), max_size=4))
def test_sifting_changes_nothing(tmp_path_factory, separator, end, quote, odd):
    def text(lines):
        return "".join(line + "\n" for line in lines).replace(",", separator).replace("\n", end).replace('"', quote)

    regular = [f'"v {row}",{row},{row % 7}.5,1' if row % 3 else f"w,{row},,2" for row in range(ROWS)]
    (path := tmp_path_factory.getbasetemp() / "sifted.csv").write_bytes(text([HEADER, *regular]).encode())
    lines = text(odd.get(row, line) for row, line in enumerate(regular))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_LEAST_SIFTED_LINES", 1)
        sifted = split(path, lines)
        patch.setattr(bulk.BulkParser, "cells", lambda *_: None)
        assert sifted == split(path, lines)


@pytest.mark.parametrize("odd", ["# a remark", HEADER, '12" pipe,1,2,9', r'"a \"b\"",1,2,9', '"a, ""b""",1,2,9'])
def test_python_splits_only_the_irregular_lines_of_a_large_file(saved, monkeypatch, odd):
    x = np.random.default_rng(0).integers(100, size=(30_000, 2)).tolist()
    lines = [odd if row % 1000 == 500 else f'"v", {a}, {b}, {1 + 2 * a + 3 * b}' for row, (a, b) in enumerate(x)]
    split_rows, of_records = [], delimited.DelimitedTable._of_records
    monkeypatch.setattr(
        delimited.DelimitedTable,
        "_of_records",
        lambda table, rows: of_records(table, (split_rows.append(row) or row for row in rows)),
    )
    model = train_table(saved("\n".join([HEADER, *lines, ""])), alpha=0, drop="name")
    assert model.summary["rows"] == (30_000 if odd.endswith("9") else 29_970)
    np.testing.assert_allclose(model.weights[0], [2, 3])
    assert len(split_rows) <= 60


def test_a_late_row_may_be_shorter_than_any_of_the_first(saved):
    lines = [f"{row},{row % 5},{row % 3}" + f",{row % 7},{row % 2}" * (row % 4 > 0) for row in range(2000)]
    lines[1500] = "1500,0"
    assert train_table(saved("\n".join(["y,a,b,c,d", *lines, ""])), target="y").summary["rows"] == 2000
    lines[1500] = "Part two,of three"
    assert train_table(saved("\n".join(["y,a,b,c,d", *lines, ""])), target="y").summary["rows"] == 1999


@pytest.mark.parametrize(
    ("under_header", "written", "searches"),
    [("", "{},{},{}", 1), ("m,kg,s\n", "{},{},{}", 2), ("", "'{}','{}','{}'", 2), ("", '"{},0","{},0","{},0"', 2)],
)
def test_a_further_file_shares_the_layout_only_if_it_is_alike(tmp_path, monkeypatch, under_header, written, searches):
    rows = [(a, b, 1 + 2 * a + 3 * b) for a in range(10) for b in range(5)]
    (first := tmp_path / "1.csv").write_text("a,b,y\n" + "".join(f"{a}.0,{b}.0,{y}.0\n" for a, b, y in rows))
    (second := tmp_path / "2.csv").write_text(
        f"a,b,y\n{under_header}" + "".join(f"{written}\n".format(*r) for r in rows)
    )
    found, find = [], dialect._find_dialect
    monkeypatch.setattr(dialect, "_find_dialect", lambda file: found.append(file.name) or find(file))
    model = train_table([first, second], alpha=0)
    assert (model.summary["rows"], len(found)) == (100, searches)
    np.testing.assert_allclose(model.weights[0], [2, 3])
