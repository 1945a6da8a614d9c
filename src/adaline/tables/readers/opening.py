"""From what the user gave to a table. Files are known by their first bytes, not by their names."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Protocol

from adaline._common.fork import check_polars_can_run
from adaline.errors import InputError
from adaline.tables.readers import arff, columnar, delimited, foreign, json_lines, json_tables, libsvm, sheets
from adaline.tables.readers.file import HEAD_BYTES, File, Part
from adaline.tables.readers.frames import frame_table
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.table import Table


class Format(Protocol):
    """A module that reads one kind of file."""

    def recognises(self, file: File) -> bool: ...

    def open_table(self, file: File) -> Table: ...


# The first to recognise a file reads it. Binary formats come before `foreign`, and text formats after it.
FORMATS: tuple[Format, ...] = (columnar, sheets, foreign, json_lines, json_tables, arff, libsvm, delimited)


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def as_sources(data: Any) -> list[Any]:
    several = isinstance(data, list | tuple) and data and all(is_path(x) or hasattr(x, "columns") for x in data)
    return list(data) if several else [data]


def can_reread(source: Any) -> bool:
    return not is_path(source) or (source != "-" and Path(source).is_file())


@contextmanager
def open_table(source: Any, options: ReadOptions, known: Collection[str] = (), dialect: Any = None) -> Iterator[Table]:
    """`source` is a path, "-" for standard input, or a data frame. `known` are column names to expect.

    `dialect` is that of an earlier table, which a file may share.
    """
    check_polars_can_run()
    if not is_path(source):
        yield frame_table(source, options)
        return
    with open_file(Part(os.fspath(source), os.fspath(source), dialect=dialect), options, known) as file:
        yield format_of(file).open_table(file)


def format_of(file: File) -> Format:
    return next(kind for kind in FORMATS if kind.recognises(file))


def has_a_row_on_each_line(file: File) -> bool:
    """Whether it is text that is read piece by piece. Line breaks inside quoted cells are no obstacle."""
    return format_of(file) in (delimited, arff, json_lines)


@contextmanager
def open_file(part: Part, options: ReadOptions, known: Collection[str] = ()) -> Iterator[File]:
    path, name = part.path, part.name
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        name = "Standard input" if path == "-" else name
        size = os.path.getsize(path) if can_reread(path) else 0
        packed = raw.peek(2)[:2] == b"\x1f\x8b"
        stream = stack.enter_context(_unpacking(name, raw)) if packed else raw
        yield File(
            name,
            options,
            known,
            head=stream.read(HEAD_BYTES),
            stream=stream,
            packed=packed,
            size=size,
            path=Path(path).resolve() if size and not packed else None,
            part=part,
            fraction_read=lambda: raw.tell() / size if size else None,
            reopen=(lambda: open_file(part, options)) if size else None,
        )


@contextmanager
def _unpacking(name: str, packed: IO[bytes]) -> Iterator[Any]:
    from zlib_ng import gzip_ng, zlib_ng  # two and a half times as fast as the standard library's gzip

    try:
        with gzip_ng.GzipFile(fileobj=packed) as stream:
            yield stream
    except (gzip_ng.BadGzipFile, EOFError, zlib_ng.error) as error:  # type: ignore[misc]
        raise InputError(f"{name} is a damaged gzip file: {error}.") from None
