"""How a text table is written: found from its first lines, or taken over from a file like it."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from adaline.tables.readers.bulk import BulkParser
from adaline.tables.readers.file import File
from adaline.tables.readers.layout import Layout, find_layout
from adaline.tables.readers.lines import Chunk
from adaline.tables.readers.records import Splitter
from adaline.tables.readers.separators import choose_splitter
from adaline.tables.readers.values import is_text

_LAYOUT_BYTES = 2**18


class Dialect(NamedTuple):
    top: bytes  # the lines above the data
    splitter: Splitter
    layout: Layout
    decimal: str | None = None


def dialect_of(file: File) -> Dialect:
    """A part of a file brings along that of the whole."""
    known: Dialect | None = file.part.dialect
    return known if known and (file.part.span or _follows(file, known)) else _find_dialect(file)


def _first_lines(block: Chunk) -> Chunk:
    return block.split(block.first_line + max(6, block.data.count(b"\n", 0, _LAYOUT_BYTES)))[0]


def _follows(file: File, dialect: Dialect) -> bool:
    """Whether it has the same lines above its data as an earlier file, and then plain rows with numbers like that one.

    Finding the layout again would take four fifths of the time for a folder of small files.
    """
    layout, (top, rows) = dialect.layout, _first_lines(file.first_block).split(dialect.layout.first_line)
    if not (layout.header and layout.shape.numeric) or top.data != dialect.top or re.search(rb"['\\]", rows.data):
        return False
    cells = BulkParser(dialect.splitter, layout).cells(rows, layout.shape.numeric, dialect.decimal, False)
    return bool(cells and not cells.passed and not any(is_text(cells.columns[i]) for i in layout.shape.numeric))


def _find_dialect(file: File) -> Dialect:
    head, options = _first_lines(file.first_block), file.options
    text, first_line = file.lines.text(head.data, head.first_line), head.first_line
    if declared := re.match(r'(?i)"?sep=([^\w\s"]|\t)"?[,;]*\r?\n', text):  # Excel's way of naming the separator
        text, first_line = text[declared.end() :], first_line + 1
        options = replace(options, sep=options.sep or (declared[1] if declared[1].isascii() else None))
    splitter, records = choose_splitter(text, first_line, options)
    layout = find_layout(file.name, records, splitter.separator, options, file.known)
    return Dialect(head.split(layout.first_line)[0].data, splitter, layout)
