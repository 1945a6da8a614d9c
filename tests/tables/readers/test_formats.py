"""Each format is known by its content, and what is no table is told so."""

import datetime
import gzip
import io
import json
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal
from reading import contents, write_workbook
from scipy import sparse
from scipy.io import arff
from sklearn.datasets import dump_svmlight_file

from adaline import InputError
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.sample import ColumnSample

FRAME = pd.DataFrame({"a": np.arange(90) * 3 % 7, "b": [np.nan, 1.125, -2.5] * 30, "kind": ["u", "größe", "w"] * 30})
RECORDS = json.loads(FRAME.to_json(orient="records"))


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


FORMS = {
    **{
        orient: lambda orient=orient: FRAME.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split")
    },
    "table": lambda: FRAME.to_json(orient="table", index=False),
    "lines": lambda: FRAME.to_json(orient="records", lines=True),
    "lines with NaN": lambda: "".join(json.dumps(row) + "\r\n" for row in FRAME.to_dict("records")),
    "lines with absent keys": lambda: "\n".join(
        json.dumps({k: v for k, v in row.items() if v is not None}) for row in RECORDS
    ),
    "fenced lines": lambda: f"```json\n{FRAME.to_json(orient='records', lines=True)}```\n",
    "fenced": lambda: f"```json\n{FRAME.to_json(indent=1)}\n```\n",
    "lists": lambda: json.dumps(FRAME.to_dict("list"), indent=1),
    "wrapped": lambda: json.dumps({"count": 90, "result": {"records": RECORDS}}),
    "arrays": lambda: json.dumps([list(FRAME), *(list(row.values()) for row in RECORDS)]),
    "feather": lambda: written(FRAME.to_feather),
    "arrow stream": lambda: written(pl.from_pandas(FRAME).write_ipc_stream),
    "parquet": lambda: written(FRAME.to_parquet),
}


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_columns(saved, small_chunks, form, packed):
    content = FORMS[form]()
    content = content if isinstance(content, bytes) else content.encode()
    columns = contents(saved(gzip.compress(content) if packed else content)).columns
    assert sorted(columns) == list(FRAME)
    for name, column in columns.items():
        assert_array_equal(column, FRAME[name])


def test_json_lines_may_nest_and_have_blank_lines(saved):
    read = contents(saved('{"size": {"w": 1}, "y": 2}\n\n{"size": {"w": 3}, "y": "NA"}\n{}\n'))
    assert_array_equal([read.columns["size.w"], read.columns["y"]], [[1, 3, np.nan], [2, np.nan, np.nan]])
    assert read.passed == [2]


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
@pytest.mark.parametrize("index", [None, "plot"])
def test_an_index_that_pandas_stored_is_not_data(saved, write, index):
    frame = FRAME.sample(50, random_state=0).rename_axis(index)
    table = contents(saved(written(getattr(frame, write)))).table
    assert list(table.not_data) == [3] and table.default_target == 2


@pytest.mark.parametrize("rows", [FRAME[FRAME.a > 2], FRAME.sample(50, random_state=0), pd.concat([FRAME, FRAME])])
def test_the_index_that_reset_index_leaves_is_an_identifier(rows):
    assert ColumnSample(contents(rows.reset_index()).table, ReadOptions()).is_identifier(0)
    assert not ColumnSample(contents(rows.rename(columns={"a": "index"})).table, ReadOptions()).is_identifier(0)


ARFF = """% A comment
@RELATION weather

@ATTRIBUTE 'wind speed' NUMERIC
@attribute\tgrade {1, 2, 3}
@attribute sky {clear,'light rain'}
@DATA
1.125,1,'light rain'
?,3,clear
% Another
4.250,2,?
"""


def test_arff_agrees_with_scipy(saved):
    read, (data, _) = contents(saved(ARFF)), arff.loadarff(io.StringIO(ARFF))
    assert_array_equal(read.columns["wind speed"], data["wind speed"])
    assert [sky or "?" for sky in read.columns["sky"]] == [sky.decode() for sky in data["sky"]]
    assert read.table.categorical == {1, 2} and read.passed == [*range(1, 8), 10]


SPARSE_ARFF = """@relation r
@attribute x numeric
@attribute sky {'light rain', clear, 'it\\'s {odd}, yes'}
@attribute seen {0, 1}
@attribute y real
@data
"""


def test_sparse_arff_is_read_as_its_full_rows(saved, small_chunks):
    rows = "{0 1.5,1 clear}\n{}\n% a comment\n{ 1 'it\\'s {odd}, yes' , 2 1, 3 -2e3 }\r\n{0 ?, 1 ?}\n2,clear,1,7\n"
    read = contents(saved(SPARSE_ARFF + rows * 100))
    assert read.columns["sky"] == ["clear", "light rain", "it's {odd}, yes", None, "clear"] * 100
    assert_array_equal(read.columns["x"], [1.5, 0, 0, np.nan, 2] * 100)
    assert_array_equal(read.columns["y"], [0, 0, -2000, 0, 7] * 100)
    assert read.table.categorical == {1} and read.passed[:8] == [*range(1, 7), 9, 15]


@pytest.mark.parametrize("row", ["{4 1}", "{0 1, 3}", "{0 1", "{0 1}, {0.5}", "{0 x}"])
def test_a_faulty_sparse_row_is_named(saved, row):
    with pytest.raises(InputError, match="line 57"):
        contents(saved(SPARSE_ARFF + "{0 1}\n" * 50 + row + "\n{3 1}\n"))


def test_sparse_arff_has_a_limit(saved, monkeypatch):
    monkeypatch.setattr("adaline.tables.readers.arff.MAX_GATHERED_VALUES", 100)
    with pytest.raises(InputError, match="libsvm"):
        contents(saved(SPARSE_ARFF + "{0 1}\n" * 50))


def test_arff_may_hold_strings(saved):
    text = "@relation r\n@attribute x real\n@attribute says string\n@data\n1,'it\\'s, é'\n2, \"no\"\n3,yes\n"
    assert contents(saved(text)).columns["says"] == ["it's, é", "no", "yes"]


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_stays_sparse(saved, small_chunks, zero_based):
    x, y = sparse.random(200, 30, 0.1, "csr", random_state=0).ceil() * 2.5, np.arange(200) % 3 - 1
    read = contents(saved(written(lambda file: dump_svmlight_file(x, y, file, zero_based=zero_based, comment="c"))))
    assert read.table.sparse and read.table.default_target == 0 and read.passed == [1, 2, 3, 4]
    assert list(read.columns)[:2] == ["label", f"feature{int(not zero_based)}"]
    assert_array_equal(np.column_stack(list(read.columns.values())), np.column_stack([y, x.toarray()]))


@pytest.mark.parametrize("text", ["1 12:30\n2 12:45\n3 13:00\n", "[m],[s]\n1,2\n3,4\n5,6\n", "{a},b\n1,2\n3,4\n5,6\n"])
def test_text_that_resembles_another_format_is_still_text(saved, text):
    read = contents(saved(text))
    assert (read.rows, len(read.columns), read.table.sparse) == (3, 2, False)


def test_a_workbook_gives_its_dates_and_codes_as_they_look(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["day", "time", "y"])
        for row in range(1, 9):
            sheet.write_row(row, 0, [datetime.date(2024, 2, row), datetime.time(row, 30), row % 3])
        sheet.write(4, 5, "a note beside the table")
    read = contents(path)
    assert (read.columns["day"][0], read.columns["time"][0], read.rows) == ("2024-02-01", "01:30:00", 8)
    assert "to the right of the table" in read.notes[-1]


def test_a_duration_is_a_number_of_seconds():
    frame = pd.DataFrame({"wait": pd.to_timedelta([1.5, None, 90], "s"), "grade": pd.Categorical([1, 2, 1])})
    for read in map(contents, (frame, pl.from_pandas(frame))):
        assert_array_equal(read.columns["wait"], [1.5, np.nan, 90])
    assert contents(frame).table.categorical == {1}


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.random.default_rng(0).bytes(3000), "is not a table: it holds binary data"),
        (np.arange(300.0).tobytes(), "is not a table: it holds binary data"),
        (bytes(3000), "is not a table: it holds binary data"),
        (pickle.dumps([1, 2]), "pickle"),
        (written(lambda file: np.save(file, np.eye(3))), "NumPy array"),
        (b"%PDF-1.4\n%\xe2\xe3", "PDF"),
        (b"\n<!DOCTYPE html>\n<p>1,2</p>", "web page"),
        (zipped(table="a,b\n1,2\n"), "zip archive.*Unpack it"),
        (b'{"a": 1}\n{"a": 2}\n{"a": 3,, }\n', "line 3, character 9: this is not valid JSON"),
        (b'{"a": 1}\n{"a": 2}\n[3]\n', "line 3: each line"),
        (b'[\n{"a": 1},\n{"a": 2', "line 3.*not valid JSON"),
        (b'{"a": [1, 2], "b": [1]}', "holds no table"),
        (b"[" * 100_000, "nested too deeply"),
        (json.dumps([{f"k{i}": 1} for i in range(3000)]).encode(), "share few keys"),
        (b"1 1:2 2:3\n" * 50 + b"1 2:x\n" + b"1 1:2\n" * 9, "line 51: this is no row of a libsvm file"),
        (b"1 1:2\n0 2000000000:1\n", "100,000 features"),
        (b"@relation r\n@attribute x real\n", "@data"),
        (b"@relation r\n@attribute x real\n@attribute y real\n@data\n1,2\n3\n4,5\n", "line 6, column 'y'"),
    ],
    ids=range(18),
)
def test_a_file_that_cannot_be_read_is_told_why(saved, content, message):
    with pytest.raises(InputError, match=message) as error:
        contents(saved(content))
    assert "encoding" not in str(error.value).partition(".csv")[2]


def xlsb(cells):
    """A binary workbook with one sheet, from numbers by row and column."""

    def record(kind, content=b""):
        return b"".join(bytes([n] if n < 128 else [n % 128 + 128, n // 128]) for n in (kind, len(content))) + content

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    rows = [
        record(0, struct.pack("<I", row) + bytes(150)) + record(5, struct.pack("<IId", column, 0, value))
        for (row, column), value in cells.items()
    ]
    link = '<Relationships><Relationship Id="r1" Type="{}" Target="worksheets/sheet1.bin"/></Relationships>'
    parts = {
        "xl/workbook.bin": record(156, bytes(8) + text("r1") + text("One")) + record(144) + record(132),
        "xl/_rels/workbook.bin.rels": link.format(
            "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
        ),
        "xl/worksheets/sheet1.bin": record(148, bytes(16)) + record(145) + b"".join(rows) + record(146),
    }
    return zipped(**parts)


def test_a_binary_workbook(saved):
    table = contents(saved(xlsb({(row, column): row * 0.1 + column for row in range(30) for column in range(2)})))
    assert_array_equal(table.columns["column2"], np.arange(30) * 0.1 + 1)


FAR_ODS = """<table:table><table:table-row table:number-rows-repeated="2"><table:table-cell office:value-type="float"/>
</table:table-row><table:table-row table:number-rows-repeated="900000"><table:table-cell/></table:table-row>
<table:table-row><table:table-cell table:number-columns-repeated="99"/><table:table-cell office:value-type="float"/>
</table:table-row></table:table>"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_tiny_files_that_would_fill_the_memory_are_refused(saved, tmp_path):
    write_workbook(far := tmp_path / "far.xlsx", {"One": (0, [["a", "b"], [1, 2]])})
    parts = {name: zipfile.ZipFile(far).read(name) for name in zipfile.ZipFile(far).namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    cell = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    zeros = gzip.compress(bytes(2**24)) * 100
    files = {
        "XFD1048576": zipped(**parts | {sheet: parts[sheet].replace(b"</sheetData>", cell)}),
        "times a workbook's own size": zipped(**parts | {sheet: parts[sheet] + b" " * 70_000_000}),
        "the limit for a gzip file": gzip.compress(b"PAR1") + zeros,
        "CV900003": zipped(**{"content.xml": FAR_ODS}),
        "CV1000000": xlsb({(0, 0): 1, (1, 0): 2, (999_999, 99): 3}),
        "IV65536": Path(__file__).with_name("faults").joinpath("far_cell.xls").read_bytes(),
        "unpacks to more than 16 MB": gzip.compress(b"[{}") + gzip.compress(b",{}" * 2**23),
        "Unpack it first": gzip.compress(b"PK\x03\x04") + zeros,
    }
    script = """
import sys, adaline
for path in sys.argv[1:]:
    try:
        adaline.train_table(path)
    except adaline.InputError as error:
        print(error)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    paths = [saved(content, str(number)) for number, content in enumerate(files.values())]
    *errors, peak = subprocess.check_output([sys.executable, "-c", script, *paths], text=True).splitlines()
    assert all(cause in error for cause, error in zip(files, errors, strict=True)) and int(peak) < 800_000


@pytest.mark.parametrize("kind", [object, "string[python]", "string[pyarrow]", "large_string[pyarrow]", "category"])
def test_each_of_pandas_types_of_text(kind):
    frame = pd.DataFrame({"word": pd.Series(["x", "u", None, "é", "u"], dtype=kind), "y": range(5)})
    assert contents(frame[1:]).columns["word"] == ["u", None, "é", "u"]
    assert contents({"word": frame["word"].array, "y": range(5)}).columns["word"] == ["x", "u", None, "é", "u"]


def test_a_number_past_the_last_name_is_no_column(tmp_path):
    rows = [["a", "b"], *([["u", "v"], ["w", "x"]] * 10), ["u", "v", None, 3], *([["u", "v"], ["w", "x"]] * 3)]
    read = contents(write_workbook(tmp_path / "t.xlsx", {"s": (0, rows)}))
    assert list(read.columns) == ["a", "b"] and read.rows == 27
