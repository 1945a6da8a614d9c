"""JSON documents in the shapes that pandas, Polars and web services write."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from adaline._common.limits import MAX_EMPTY_CELLS, MAX_EMPTY_RATIO
from adaline.errors import InputError
from adaline.tables.readers.file import File
from adaline.tables.readers.frames import FrameTable, as_series
from adaline.tables.readers.table import Table

_START = re.compile(r'((#|//|```).*\n\s*)*+(\{\s*("([^"\\\n]|\\.)*"\s*:|\})|\[\s*(\{|\[|\]\s*\Z))')
_ONE_A_LINE = re.compile(r"((#|//|```).*\n\s*)*+(\{.*\}[ \t\r]*,?[ \t\r]*\n\s*[{#/`]|\[.*\][ \t\r]*\n\s*\[)")
_ARRAY_LINES = re.compile(r'\[\s*[-"\d][^\n]*,.*\][ \t\r]*\n\s*\[[-"\d]')


def recognises(file: File) -> bool:
    return bool(_START.match(file.start) or _ARRAY_LINES.match(file.start))


def has_an_object_on_each_line(file: File) -> bool:
    return bool(_ONE_A_LINE.match(file.start)) and not file.start.startswith("[")


def open_table(file: File) -> Table:
    first_line = file.options.skip_rows + 1
    text = file.lines.text(file.whole_text(), first_line)
    if _ONE_A_LINE.match(file.start) or re.match(r"\s*\{.*\}[ \t\r]*\n\s*\{", text):  # arrays, or very long lines
        document = [loads(file.name, line, i) for i, line in enumerate(text.split("\n"), first_line) if line.strip()]
    else:
        document = loads(file.name, re.sub(r"\A\s*```.*|```\s*\Z", "", text) if "```" in text else text, first_line)
    header, columns = _columns(file.name, document)
    series, typed = as_series(columns)
    table = FrameTable(file.name, pl.DataFrame(series), header or False, file.options, typed=typed)
    table.usual_decimal = "."
    table.notes.append(f"{file.name}: JSON.")
    return table


def loads(name: str, text: str, first_line: int) -> Any:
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
        check_filled(name, len(inner) * len(parts), sum(map(len, parts)))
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


def _from_objects(name: str, rows: Sequence[dict[str, Any]]) -> tuple[list[str], list[list[Any]]]:
    rows = list(map(flattened, rows))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return keys, as_columns(name, rows, keys)


def as_columns(name: str, rows: Sequence[dict[str, Any]], keys: list[str]) -> list[list[Any]]:
    check_filled(name, len(rows) * len(keys), sum(map(len, rows)))
    return [[row.get(key) for row in rows] for key in keys]


def flattened(row: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"size": {"width": 2}} has the column size.width."""
    if not prefix and dict not in map(type, row.values()):
        return row
    flat = {}
    for key, value in row.items():
        flat.update(flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def check_filled(name: str, cells: int, filled: int) -> None:
    if cells > max(MAX_EMPTY_CELLS, MAX_EMPTY_RATIO * filled):
        raise InputError(
            f"{name} is JSON whose rows share few keys: as a table it has {cells:,} cells, and only {filled:,} are "
            "filled. Sparse data can be given as a libsvm file."
        )
