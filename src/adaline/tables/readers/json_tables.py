"""JSON lines, and JSON documents in the shapes that pandas, Polars and web services write."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from adaline._common.limits import MAX_EMPTY_CELLS, MAX_EMPTY_RATIO
from adaline.errors import InputError
from adaline.tables.readers.file import File
from adaline.tables.readers.frames import FrameTable, as_series, plain_columns
from adaline.tables.readers.lines import Chunk, count_byte
from adaline.tables.readers.passed_over import BLANK, COMMENT, Passed
from adaline.tables.readers.records import COMMENT_MARKS
from adaline.tables.readers.table import Cells, Table

_START = re.compile(r'((#|//|```).*\n\s*)*+(\{\s*("([^"\\\n]|\\.)*"\s*:|\})|\[\s*(\{|\[|\]\s*\Z))')
_ONE_A_LINE = re.compile(r"((#|//|```).*\n\s*)*+(\{.*\}[ \t\r]*,?[ \t\r]*\n\s*[{#/`]|\[.*\][ \t\r]*\n\s*\[)")
_ARRAY_LINES = re.compile(r'\[\s*[-"\d][^\n]*,.*\][ \t\r]*\n\s*\[[-"\d]')
_SAMPLE_BYTES = 2**20


def recognises(file: File) -> bool:
    return bool(_START.match(file.start) or _ARRAY_LINES.match(file.start))


def has_an_object_on_each_line(file: File) -> bool:
    return bool(_ONE_A_LINE.match(file.start)) and not file.start.startswith("[")


def open_table(file: File) -> Table:
    if has_an_object_on_each_line(file):
        return JsonLinesTable(file)
    first_line = file.options.skip_rows + 1
    text = file.lines.text(file.whole_text(), first_line)
    if _ONE_A_LINE.match(file.start) or re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):  # arrays, or very long lines
        document = [_loads(file.name, line, i) for i, line in enumerate(text.split("\n"), first_line) if line.strip()]
    else:
        document = _loads(file.name, re.sub(r"\A\s*```.*|```\s*\Z", "", text) if "```" in text else text, first_line)
    header, columns = _columns(file.name, document)
    series, typed = as_series(columns)
    table = FrameTable(file.name, pl.DataFrame(series), header or False, file.options, typed=typed)
    table.usual_decimal = "."
    table.notes.append(f"{file.name}: JSON.")
    return table


def _loads(name: str, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, character {error.colno}"
        raise InputError(f"{name}, {place}: this is not valid JSON ({error.msg.removesuffix(' at')}).") from None
    except (RecursionError, ValueError):
        raise InputError(
            f"{name}, line {first_line}: the JSON is nested too deeply, or a number is too long."
        ) from None


def _columns(name: str, document: Any) -> tuple[list[str] | None, list[list[Any]]]:
    if isinstance(document, list):
        if all(isinstance(row, dict) for row in document):
            return _from_objects(name, document)
        if all(isinstance(row, list) and len(row) == len(document[0]) for row in document):
            first = document[0]
            named = all(isinstance(cell, str) for cell in first) and len(set(first)) == len(first)
            named = named and not any(_holds_number(cell) for cell in first)
            return first if named else None, [list(column) for column in zip(*document[named:], strict=True)]
        odd = next(
            i for i, row in enumerate(document) if not isinstance(row, dict | list) or not _alike(row, document[0])
        )
        raise InputError(f"{name}, row {odd + 1}: each row must be an object, or each a list of the same length.")

    parts = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas' "split"
        return _columns(name, [[str(column) for column in document["columns"]], *document["data"]])
    if parts and all(isinstance(part, dict) for part in parts) and not any(map(_lists_of_rows, parts)):
        inner = list(dict.fromkeys(key for part in parts for key in part))
        if len(inner) < len(parts) and not all(map(_holds_number, inner)):  # an object for each row
            return _from_objects(name, parts)
        _check_filled(name, len(inner) * len(parts), sum(map(len, parts)))
        return list(document), [[part.get(key) for key in inner] for part in parts]
    if wrapped := _lists_of_rows(document):
        return _columns(name, max(wrapped, key=len))
    lists = {key: part for key, part in document.items() if isinstance(part, list)}
    if not lists and not any(isinstance(part, dict) for part in parts):
        return _from_objects(name, [document])
    if len(set(map(len, lists.values()))) != 1:
        raise InputError(f"{name} is JSON, but holds no table: neither a list of rows nor columns of equal length.")
    return list(lists), list(lists.values())


def _alike(row: Any, first: Any) -> bool:
    return type(row) is type(first) and (isinstance(row, dict) or len(row) == len(first))


def _holds_number(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _lists_of_rows(wrapper: dict[str, Any]) -> list[list[Any]]:
    """As in {"data": [...]} and {"result": {"records": [...]}}."""
    parts = [inner for part in wrapper.values() for inner in (part.values() if isinstance(part, dict) else [part])]
    return [part for part in parts if isinstance(part, list) and part and isinstance(part[0], dict | list)]


def _from_objects(
    name: str, rows: Sequence[dict[str, Any]], keys: list[str] | None = None
) -> tuple[list[str], list[list[Any]]]:
    rows = [_flat(row) if dict in map(type, row.values()) else row for row in rows]
    keys = keys or list(dict.fromkeys(key for row in rows for key in row))
    _check_filled(name, len(rows) * len(keys), sum(map(len, rows)))
    return keys, [[row.get(key) for row in rows] for key in keys]


def _flat(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"size": {"width": 2}} has the column size.width."""
    flat = {}
    for key, value in row.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def _check_filled(name: str, cells: int, filled: int) -> None:
    if cells > max(MAX_EMPTY_CELLS, MAX_EMPTY_RATIO * filled):
        raise InputError(
            f"{name} is JSON whose rows share few keys: as a table it has {cells:,} cells, and only {filled:,} are "
            "filled. Sparse data can be given as a libsvm file."
        )


def _may_nest(chunk: Chunk) -> bool:
    return count_byte(chunk.data, b"{") > chunk.lines and bool(re.search(rb":\s*\{", chunk.data))


class JsonLinesTable(Table):
    """An object on each line. The columns are the keys of the first block."""

    def __init__(self, file: File) -> None:
        file.lines.quotes_join_lines = False
        self._file = file
        head = file.first_block.cut_near(_SAMPLE_BYTES)[0]
        self._keys, self._sample = self._line_by_line(head if head.lines > 5 else file.first_block, None)
        if not self._keys:
            raise InputError(f"{file.name} has no rows.")
        super().__init__(file.name, self._keys, len(self._keys), "line")
        self._kinds = [column.dtype for column in self._sample.columns]
        self._sample.columns = plain_columns(self._sample.columns, ())
        self.take_types(self._kinds)
        self.usual_decimal = "."
        self.find_decimal(file.options.decimal)
        self.notes.append(f"{file.name}: JSON lines.")

    def sample(self) -> Cells:
        return self._sample

    def chunks(self) -> Iterator[Chunk]:
        file = self._file
        for chunk in file.chunks_of_part(file.options.skip_rows + 1) if file.part.span else file.chunks():
            self.fraction_read = file.fraction_read()
            yield chunk

    def cells(self, chunk: Chunk, numeric: Collection[int]) -> Cells:
        cells = self._in_bulk(chunk, numeric) or self._line_by_line(chunk, self._keys)[1]
        cells.columns = plain_columns(cells.columns, numeric)
        return cells

    def _in_bulk(self, chunk: Chunk, numeric: Collection[int]) -> Cells | None:
        """For flat objects whose numbers are all written as numbers."""
        if any(self._kinds[position] == pl.String for position in numeric) or _may_nest(chunk):
            return None
        kinds = [
            kind if kind == pl.Boolean else pl.Float64 if i in numeric else pl.String
            for i, kind in enumerate(self._kinds)
        ]
        with suppress(pl.exceptions.PolarsError, OSError):
            frame = pl.read_ndjson(chunk.data, schema=dict(zip(self._keys, kinds, strict=True)))
            if len(frame) == chunk.lines:
                return Cells(frame.get_columns(), range(chunk.first_line, chunk.first_line + chunk.lines))
        return None

    def _line_by_line(self, chunk: Chunk, keys: list[str] | None) -> tuple[list[str], Cells]:
        name, rows, lines, passed = self._file.name, [], [], []
        for line, text in enumerate(
            self._file.lines.text(chunk.data, chunk.first_line).split("\n")[:-1], chunk.first_line
        ):
            text = text.strip("\ufeff\x1a \t\r,")
            if not text or text.startswith(COMMENT_MARKS):
                passed.append(Passed(line, line, COMMENT if text else BLANK))
                continue
            rows.append(_loads(name, text, line))
            lines.append(line)
            if not isinstance(rows[-1], dict):
                raise InputError(f"{name}, line {line}: each line of JSON lines must be an object, in curly brackets.")
        keys, columns = _from_objects(name, rows, keys)
        series, typed = as_series(columns)
        return keys, Cells(series, lines, passed, typed)
