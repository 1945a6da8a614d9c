"""Weka's ARFF: declarations of the columns, and then rows separated by commas.

The rows go through the reader of delimited text. SciPy's reader refuses string columns, and quoted values unless
the first row has one, and it does not say on which line a fault lies. Sparse rows are first written out in full.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from adaline._common.limits import MAX_GATHERED_VALUES
from adaline.errors import InputError
from adaline.tables.readers.delimited import DelimitedTable
from adaline.tables.readers.file import File
from adaline.tables.readers.layout import Layout
from adaline.tables.readers.lines import Chunk
from adaline.tables.readers.options import SPACES
from adaline.tables.readers.passed_over import Passed
from adaline.tables.readers.records import Record, Splitter
from adaline.tables.readers.shape import Shape
from adaline.tables.readers.table import Table

_ATTRIBUTE = re.compile(r"""(?im)^[ \t]*@attribute\s+(?:'((?:[^'\\\n]|\\.)*)'|"([^"\n]*)"|([^\s{]+))\s*(\{.*|\w+)""")
_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^,{}'"]++"""
_PAIR = re.compile(rf"\s*([0-9]{{1,9}})\s+({_VALUE})\s*(?:,|$)")
_NUMBERS = ("numeric", "real", "integer")
_DATA = re.compile(r"(?im)^[ \t]*@data\b.*\n")


def recognises(file: File) -> bool:
    return bool(re.match(r"(?i)(%.*\n\s*)*+@relation\b", file.start))


def open_table(file: File) -> Table:
    block = file.first_block
    text = file.lines.text(block.data, block.first_line)
    data = _DATA.search(text)
    attributes = _ATTRIBUTE.findall(text, 0, data.start()) if data else []
    if not data or not attributes:
        raise InputError(f"{file.name} starts as an ARFF file, but its @attribute lines or its @data line are missing.")
    names = ["".join(name) for *name, _ in attributes]
    kinds = [kind if kind.startswith("{") else kind.lower() for *_, kind in attributes]
    first_row = re.search(r"(?m)^[ \t]*([^%\s].*)", text[data.end() :])
    if "relational" in kinds:
        raise InputError(f"{file.name} is relational ARFF, whose cells hold tables. Flatten it in Weka first.")
    if sparse := bool(first_row and first_row[1].startswith("{")):  # there, {0,1} says whether a word occurs
        kinds = ["numeric" if re.match(r"\{\s*0\s*,\s*1\s*\}", kind) else kind for kind in kinds]

    separator = "," if sparse or not first_row or "," in first_row[1] or len(names) == 1 else SPACES
    declared = Record(0, ["0" if kind in _NUMBERS else "text" for kind in kinds])
    first_line = block.first_line + text.count("\n", 0, data.end())
    shape = Shape([declared], separator, file.options.missing_tokens)
    layout = Layout(names, first_line, shape, [Passed(1, first_line - 1, "declarations")])
    rewrite = _SparseRows(file, kinds).in_full if sparse else iter
    table = DelimitedTable(file, Splitter(separator, "\"'", escapes_first=True), layout, ".", rewrite)
    table.decimal, table.blank_is_row = ".", False
    table.categorical = {position for position, kind in enumerate(kinds) if kind.startswith("{")}
    table.notes.insert(0, f"{file.name}: ARFF.")
    return table


class _SparseRows:
    """In a row such as {1 2.5, 3 red}, a number that is left out is 0, and a category is the first one declared."""

    def __init__(self, file: File, kinds: list[str]) -> None:
        self._file = file
        firsts = (re.match(rf"\{{\s*({_VALUE})", kind) for kind in kinds)
        self._defaults = [
            "0" if kind in _NUMBERS else first[1].rstrip() if first else "?"
            for kind, first in zip(kinds, firsts, strict=True)
        ]

    def in_full(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """Line for line, in chunks of about the usual size."""
        file, width, values = self._file, len(self._defaults), 0
        step = max(1, file.lines.chunk_bytes // (2 * width))
        for chunk in chunks:
            if (values := values + chunk.lines * width) > MAX_GATHERED_VALUES:
                raise InputError(
                    f"{file.name} is sparse ARFF of more than {MAX_GATHERED_VALUES:,} values with its zeros, which is "
                    "the limit. Save it from Weka as libsvm, whose rows stay sparse."
                )
            lines = file.lines.text(chunk.data, chunk.first_line).split("\n")[:-1]
            for start in range(0, max(1, len(lines)), step):
                first = chunk.first_line + start
                rows = [self._row(text.strip(), line) for line, text in enumerate(lines[start : start + step], first)]
                yield Chunk("".join(rows).encode(), first, len(rows))

    def _row(self, text: str, line: int) -> str:
        if not text.startswith("{"):
            return text + "\n"
        cells, end, pairs = self._defaults.copy(), 0, text[1:-1].strip()
        while (pair := _PAIR.match(pairs, end)) and int(pair[1]) < len(cells):
            cells[int(pair[1])], end = pair[2].rstrip(), pair.end()
        if end < len(pairs) or not text.endswith("}"):
            raise InputError(
                f"{self._file.name}, line {line}: this is no row of sparse ARFF, which has pairs of an index from 0 to "
                f"{len(cells) - 1} and a value in curly brackets, as in {{0 2.5, 1 red}}."
            )
        return ",".join(cells) + "\n"
