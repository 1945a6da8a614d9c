"""An opened file, as each format's reader gets it."""

from __future__ import annotations

import codecs
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import IO, Any, NamedTuple

from adaline._common.limits import MAX_PACKING_RATIO, MAX_UNPACKED_BYTES, SMALL_UNPACKED_BYTES
from adaline.errors import InputError
from adaline.tables.readers.lines import Chunk, CutInsideRow, Lines, row_start_near
from adaline.tables.readers.options import ReadOptions

HEAD_BYTES = 512  # a tar archive shows itself at byte 257
_LEAST_LINES = 6  # in the first block, however long they are


def most_unpacked(size: int) -> int:
    return max(SMALL_UNPACKED_BYTES, MAX_PACKING_RATIO * size)


class Part(NamedTuple):
    """A file, or as much of it as one worker of a cluster reads."""

    path: str
    name: str
    span: range | None = None  # rows of Parquet; or bytes of text, with each end moved on to the start of a row
    first_line: int = 1
    decimal: str | None = None  # the mark that earlier parts have settled
    dialect: Any = None  # from `Table.dialect`


@dataclass
class File:
    name: str
    options: ReadOptions
    known: Collection[str]  # column names to expect
    head: bytes  # the first bytes, after gzip is undone
    stream: IO[bytes]  # the rest
    packed: bool
    size: int  # on the disk; 0 for a pipe
    path: Path | None  # where a library can read it by itself: not for a pipe or gzip
    part: Part
    fraction_read: Callable[[], float | None]
    reopen: Callable[[], AbstractContextManager[File]] | None  # not for a pipe
    lines_in_part: int = 0  # once a part of text has been read

    def whole(self) -> bytes:
        """For binary formats that cannot be read piece by piece."""
        return self._joined(chain([self.head], iter(lambda: self.stream.read(2**22), b"")))

    def whole_text(self) -> bytes:
        """The same for text, in UTF-8."""
        return self._joined(self.lines.pieces())

    def _joined(self, pieces: Iterator[bytes]) -> bytes:
        most = min(MAX_UNPACKED_BYTES, most_unpacked(self.size)) if self.size else MAX_UNPACKED_BYTES
        content = io.BytesIO()
        for piece in pieces:
            content.write(piece)
            if self.packed and content.tell() > most:
                raise InputError(
                    f"{self.name} unpacks to more than {most >> 20} MB, which is the limit for a gzip file of its "
                    "size around a format that is held in memory. Unpack it first."
                )
        return content.getvalue()

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.name, self.head, self.stream, self.options.encoding, self.options.skip_rows)

    @cached_property
    def start(self) -> str:
        """The start of the text, by which text formats know their files."""
        return self.lines.peek()[: 2**16].decode(errors="replace").lstrip()

    @cached_property
    def first_block(self) -> Chunk:
        first = next(self.lines, Chunk(b"", 1, 0))
        least_bytes = self.lines.chunk_bytes // 2  # a stray quote may have cut it short
        while (first.lines < _LEAST_LINES or len(first.data) < least_bytes) and (more := next(self.lines, None)):
            first = first.joined(more)
        return first

    def chunks(self) -> Iterator[Chunk]:
        return chain([self.first_block], self.lines)

    @property
    def can_be_cut(self) -> bool:
        """Whether reading can start after any byte 10, which rules out gzip, UTF-16 and encodings with shift states."""
        encoding = codecs.lookup(self.options.encoding or "utf-8").name
        has_states = encoding.startswith(("iso2022", "utf-7", "hz"))
        return self.path is not None and not has_states and b"\n".decode(encoding, "replace") == "\n"

    def chunks_of_part(self, first_line: int) -> Iterator[Chunk]:
        """The lines in the part's span, but for those above `first_line`, where the table starts."""
        span = self.part.span
        assert span is not None
        start = span.start and row_start_near(self.stream, span.start)
        stop = None if span.stop == self.size else row_start_near(self.stream, span.stop)
        if stop is not None and not start < stop < self.size:
            raise CutInsideRow
        self.lines.restart(start, stop, self.part.first_line)
        for chunk in self.lines:
            self.lines_in_part += chunk.lines
            yield chunk.split(first_line)[1] if chunk.first_line < first_line else chunk
        if stop is not None and self.part.first_line + self.lines_in_part <= first_line:
            raise CutInsideRow
