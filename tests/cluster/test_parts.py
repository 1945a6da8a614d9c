"""Text files cut into parts give what a local run gives, to the last message."""

import gzip
import json
import os
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from references import approximately

from adaline.cluster import parts
from adaline.cluster.files import ClusterStore
from adaline.linear.settings import Settings
from adaline.linear.train import train
from adaline.tables.dataset import open_dataset
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.lines import row_start_near
from adaline.tables.readers.options import ReadOptions

pytestmark = pytest.mark.xdist_group("cluster")
ROWS = 1200


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("adaline.cluster.files.PART_VALUES", 800)


def lines(kinds=("u", "vé", "w"), separator=",", rows=ROWS):
    random = np.random.default_rng(0)
    a, b, noise = random.uniform(1, 9, (3, rows)).round(2)
    cells = zip(a, random.choice(kinds, rows), b, (a - b / 2 + noise).round(2), strict=True)
    return [separator.join(map(str, row)) for row in [("a", "kind", "b", "y"), *cells]]


def changed(text, **changes):
    """With line_7="x" as the seventh line."""
    return [changes.get(f"line_{number}", line) for number, line in enumerate(text, 1)]


def with_totals():
    a, b, y = np.array([np.array(line.split(","))[[0, 2, 3]] for line in lines()[1:]], float).sum(axis=0)
    return [*lines(), f"{a:.2f},,{b:.2f},{y:.2f}"]


def with_late_text():
    late = {700: "1", 900: "oops", 1100: "again"}
    return [f"{late.get(number, '' if number else 'note')},{line}" for number, line in enumerate(lines())]


def whole_numbers(count):
    return ["a;b;y", *(f"{number % 17};{number % 5};{number % 7}" for number in range(count))]


def untidy():
    text = changed(
        lines(), line_500="# a comment", line_900="a,kind,b,y", **{f"line_{n}": "" for n in range(30, 999, 41)}
    )
    return ["A title", "", *text, "", "Source: made up", *[",,,"] * 3000]


def as_json(line):
    a, kind, b, y = line.split(",")
    return json.dumps({"a": float(a), "kind": kind, "b": float(b), "y": float(y)})


ARFF = [
    "@relation r",
    "@attribute a real",
    "@attribute kind {u,vé,w}",
    "@attribute b real",
    "@attribute y real",
    "@data",
]
CASES = {
    "plain": (lines,),
    "quoted line breaks": (lambda: lines(['"u\n1,v,2,3\n"', '"say ""hi"",\n\nthen go"', '""', "w"]),),
    "quotes that tell nothing": (lambda: lines(['"\n,\n"', '" \n "'], rows=500),),
    "stray quotes": (lambda: lines(['5"', '"', "w"], "\t"),),
    "lines that are no rows": (untidy,),
    "totals": (with_totals,),
    "skipped rows": (lambda: ["some prose, and more of it"] * 400 + lines(), "--skip-rows", 400),
    "a column that is left out late": (with_late_text,),
    "a bad cell": (lambda: changed(lines(), line_801="1,u,oops,2", line_1100="1,u,2"),),
    "sparse ARFF": (lambda: ARFF + ["{{0 {},1 {},2 {},3 {}}}".format(*line.split(",")) for line in lines()[1:]],),
    "a short row": (lambda: changed(lines(['"u\nv"', "w"]), line_1100="1,u,2"),),
    "JSON lines": (lambda: changed([*map(as_json, lines()[1:])], line_700=""),),
    "bad JSON lines": (lambda: changed([*map(as_json, lines()[1:])], line_700="{oops"),),
    "ARFF": (lambda: ARFF + lines()[1:],),
}


def assert_as_local(cli, client, *arguments):
    local, remote = (
        cli("train", *arguments, "--json", *more) for more in ([], ["--scheduler", client.scheduler.address])
    )
    assert (remote.code, remote.err) == (local.code, local.err)
    assert json.loads(remote.out or "0") == approximately(json.loads(local.out or "0"), rel=1e-8, abs=1e-12)
    return local


@pytest.mark.parametrize("case", CASES)
def test_parts_give_the_local_result(cli, client, case):
    make, *options = CASES[case]
    Path("t.txt").write_text("\n".join(make()) + "\n", "utf-8")
    local = assert_as_local(cli, client, "t.txt", "--alpha", 0, *options)
    assert bool(local.code) == ("bad" in case or "short" in case), local.err


@pytest.mark.parametrize(
    ("encoding", "line_end", "pack"),
    [("cp1252", "\r\n", bytes), ("utf-16", "\n", bytes), ("utf-8", "\r", bytes), ("utf-8-sig", "\n", gzip.compress)],
)
def test_encodings_line_ends_and_gzip(cli, client, encoding, line_end, pack):
    Path("t.csv").write_bytes(pack(line_end.join(lines()).encode(encoding)))
    assert not assert_as_local(cli, client, "t.csv", "--encoding", encoding, "--alpha", 0).code


def test_a_key_that_turns_up_late_in_json_lines(cli, client, monkeypatch):
    monkeypatch.setattr("adaline.cluster.files.PART_VALUES", 20_000)
    text = [*map(as_json, lines(rows=30_000)[1:])]
    Path("t.jsonl").write_text("\n".join(text[:25_000] + [line[:-1] + ', "c": 1}' for line in text[25_000:]]))
    assert "c" in json.loads(assert_as_local(cli, client, "t.jsonl", "--alpha", 1).out)["features"]


def test_folds_follow_the_rows_numbers_over_files_that_end_in_totals(cli, client):
    Path("a.csv").write_text("\n".join(with_totals()), "utf-8")
    pl.read_csv("a.csv").write_parquet("b.parquet", row_group_size=300)
    local = assert_as_local(cli, client, "a.csv", "b.parquet", "--cv", 3)
    assert json.loads(local.out)["rows"] == 2 * ROWS


@pytest.mark.parametrize(("last", "fails"), [("1.500;2;3", False), ("1.5;2;3", True)])
def test_a_decimal_mark_that_is_settled_late_holds_for_later_parts(cli, client, last, fails):
    text = [*whole_numbers(4000), "1,5;2;3", *whole_numbers(1000)[1:], last, "1;2;3"]
    Path("t.csv").write_text("\n".join(text))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("adaline.cluster.files.PART_VALUES", 2000)
        patch.setattr("adaline.tables.readers.lines.CHUNK_BYTES", 2000)
        patch.setattr("adaline.tables.readers.delimited.CHUNK_BYTES", 2000)
        assert bool(assert_as_local(cli, client, "t.csv", "--alpha", 0).code) == fails


@given(st.lists(st.lists(st.text('a" ,\n', max_size=4), min_size=2, max_size=2), min_size=1, max_size=9), st.data())
def test_the_guess_at_the_start_of_a_row_is_right_where_a_later_quote_tells(tmp_path, rows, data):
    written = [",".join('"x{}x"'.format(cell.replace('"', '""')) for cell in row).encode() + b"\n" for row in rows]
    starts = np.cumsum([len(row) for row in written])
    (path := tmp_path / "t.csv").write_bytes(b"".join(written))
    offset = data.draw(st.integers(0, starts[-1] - 1))
    with path.open("rb") as stream:
        assert row_start_near(stream, offset) == starts[starts > offset][0]


@pytest.fixture
def on_cluster(client, tmp_path):
    (path := tmp_path / "t.csv").write_text("\n".join(lines(['"u\nv"', "w"])))
    with open_dataset([path], ReadOptions(), ColumnOptions(), cluster=partial(ClusterStore, client)) as data:
        yield path, data


def held(client):
    return {key: workers for key, workers in client.who_has().items() if key.startswith("parse")}


def test_a_file_is_cut_and_parsed_once(client, on_cluster):
    path, data = on_cluster
    assert len(held(client)) > 4
    path.unlink()
    assert train(data.rows, Settings(alpha="auto")).model.weights[0, 0] == pytest.approx(1, abs=0.1)


def test_the_parts_of_a_lost_worker_are_parsed_again(client, on_cluster):
    _, data = on_cluster
    before = train(data.rows, Settings()).model.weights
    client.restart_workers([next(iter(held(client).values()))[0]])
    assert_array_equal(train(data.rows, Settings()).model.weights, before)


def test_a_file_that_cannot_be_cut_does_not_stay_in_memory(tmp_path, monkeypatch, small_chunks):
    monkeypatch.setattr(parts, "_MEMORY_BYTES", 5000)
    (path := tmp_path / "t.gz").write_bytes(gzip.compress("\n".join(lines()).encode()))
    with open_dataset([path], ReadOptions(), ColumnOptions()) as data:
        parsed = parts.Parsed(ReadOptions(), data.survey, parts.whole_file(path))

    def numbers(own):
        return np.vstack([values.numbers for values in own.chunks(range(ROWS))])

    expected, sent = pl.read_csv(path).drop("kind").to_numpy(), pickle.dumps(parsed)
    assert len(sent) < expected.nbytes / 2
    assert_array_equal(numbers(copy := pickle.loads(sent)), expected)
    os.remove(path)
    assert_array_equal(numbers(parsed), expected)
    assert_array_equal(numbers(copy), expected)
