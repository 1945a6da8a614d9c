"""Parquet and Arrow (Feather), through Polars."""

from __future__ import annotations

import json
import re
from contextlib import suppress

import polars as pl

from adaline.tables.readers.file import File
from adaline.tables.readers.frames import STORED_INDEX, FrameTable, reading_as
from adaline.tables.readers.table import Table

PARQUET_MARK = b"PAR1"
_ARROW_MARK, _ARROW_STREAM_MARK = b"ARROW1", b"\xff\xff\xff\xff"
_SCHEMA_BYTES = 2**22  # an Arrow file starts with its schema, which holds pandas' description


def recognises(file: File) -> bool:
    stream = (
        len(file.head) > 12
        and file.head.startswith(_ARROW_STREAM_MARK)
        and file.head[7] == 0
        and file.head[9:12] == bytes(3)
    )
    return stream or file.head.startswith((PARQUET_MARK, _ARROW_MARK))


def open_table(file: File) -> Table:
    source = file.path or file.whole()
    kind = "Parquet" if file.head.startswith(PARQUET_MARK) else "Arrow"
    frame: pl.DataFrame | pl.LazyFrame
    with reading_as(file.name, kind):
        if kind == "Parquet":
            frame = pl.scan_parquet(source, glob=False)
            description = pl.read_parquet_metadata(source).get("pandas", "").encode()
        else:
            frame = pl.scan_ipc(source, glob=False) if file.head.startswith(_ARROW_MARK) else pl.read_ipc_stream(source)
            description = (
                source[:_SCHEMA_BYTES] if isinstance(source, bytes) else file.head + file.stream.read(_SCHEMA_BYTES)
            )
    table = FrameTable(file.name, frame, True, file.options, kind, file.part.span)
    for name in _index_columns(description):
        if (position := table.named(name)) is not None:
            table.not_data[position] = STORED_INDEX
    return table


def _index_columns(description: bytes) -> list[str]:
    """An index that only counts the rows is described there too, but is not stored as a column."""
    if listed := re.search(rb'"index_columns": ?(\[".*?"\])', description):
        with suppress(ValueError):
            return [name for name in json.loads(listed[1]) if isinstance(name, str)]
    return []
