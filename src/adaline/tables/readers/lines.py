"""A stream of bytes as chunks of whole rows, in UTF-8 and with plain line ends."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np

from adaline._common.limits import MAX_LINE_BYTES
from adaline._common.options import option
from adaline.errors import InputError

CHUNK_BYTES = 6 * 2**20  # each call of Polars has a cost; half this size took a tenth longer
PADDING = b',;|\t \r\n"\x1a'  # all that empty rows hold
_COUNTED_BYTES = 2**19  # at a time, so that the comparisons stay in the cache
_GUESS_BYTES = 2**18  # looked at to tell whether a place in a file lies inside quotes
_SURE_QUOTE = re.compile(rb'(?<=[^,;\t| \r\n"\\])(")(?=[,;\t|\r\n])|(?<=[,;\t|\n])"(?=[^,;\t| \r\n"])')
_CELL_BOUNDS = b",;\t| \r\n"
_QUOTED = re.compile(rb'(?<![^,;\t| \n])"(?:[^"]++|"")*+(?:"(?=[,;\t| \r\n])|\Z)')


class CutInsideRow(Exception):
    """A part of a file does not end between two rows of the table."""


class Chunk(NamedTuple):
    data: bytes  # ends with a line break
    first_line: int
    lines: int

    def joined(self, later: Chunk) -> Chunk:
        return Chunk(self.data + later.data, self.first_line, self.lines + later.lines)

    def split(self, line: int) -> tuple[Chunk, Chunk]:
        """The lines before `line`, and those from it on."""
        count = min(max(line - self.first_line, 0), self.lines)
        if 2 * count < self.lines:
            end = 0
            for _ in range(count):
                end = self.data.index(b"\n", end) + 1
        else:
            end = len(self.data.rsplit(b"\n", self.lines - count + 1)[0]) + 1 if count else 0
        return self.cut(end, count)

    def cut(self, end: int, count: int) -> tuple[Chunk, Chunk]:
        """Split at the byte `end`, which has `count` lines before it."""
        before = Chunk(self.data[:end], self.first_line, count)
        return before, Chunk(self.data[end:], self.first_line + count, self.lines - count)

    def cut_near(self, size: int) -> tuple[Chunk, Chunk]:
        """Split at the last end of a row within so many bytes."""
        end = len(self.data) if size >= len(self.data) else last_row_break(self.data[:size])
        return self.cut(end, count_byte(self.data[:end], b"\n"))


def count_byte(data: bytes, byte: bytes) -> int:
    """As `bytes.count`, several times faster and without holding the interpreter."""
    codes, found, count = np.frombuffer(data, np.uint8), np.empty(min(len(data), _COUNTED_BYTES), bool), 0
    for start in range(0, len(data), _COUNTED_BYTES):
        piece = codes[start : start + _COUNTED_BYTES]
        count += int(np.count_nonzero(np.equal(piece, ord(byte), out=found[: len(piece)])))
    return count


def undecodable(name: str, line: int, encoding: str | None) -> InputError:
    return InputError(
        f"{name}, line {line}: the text is not {encoding or 'UTF-8'}. Name the file's encoding with "
        f"{option('encoding')}, such as cp1252 (Western Windows), cp932 (Japanese Windows) or utf-16."
    )


class Lines:
    """An iterator of chunks. `head` has been read from `stream` already, and the first `skip` lines are left out."""

    def __init__(self, name: str, head: bytes, stream: IO[bytes], encoding: str | None, skip: int) -> None:
        self.name, self.encoding, self.chunk_bytes = name, encoding, CHUNK_BYTES
        self.quotes_join_lines = True
        self._head, self._stream, self._skip, self._line = head, stream, skip, 1
        self._stop: int | None = None  # the byte at which a part ends, unless the file ends there too
        self._decoder = codecs.getincrementaldecoder(encoding)() if encoding else None
        self._rest = self._without_skipped(_plain_line_ends(self._read().removeprefix(codecs.BOM_UTF8)))
        while self._line <= skip and (data := self._read()):
            self._rest = self._without_skipped(_plain_line_ends(self._rest[-1:] + data))

    def text(self, data: bytes, first_line: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise undecodable(self.name, first_line + data.count(b"\n", 0, error.start), self.encoding) from None

    def peek(self) -> bytes:
        return self._rest

    def pieces(self) -> Iterator[bytes]:
        """What is left, cut anywhere."""
        yield self._rest
        yield from iter(self._read, b"")

    def restart(self, start: int, stop: int | None, first_line: int) -> None:
        """Give only the rows between two bytes of a file from now on."""
        self._stream.seek(start)
        self._stop, self._line, self._skip = stop, first_line, 0
        if self._decoder:
            self._decoder.reset()
        self._rest = _plain_line_ends(self._read().removeprefix(codecs.BOM_UTF8))

    def __iter__(self) -> Lines:
        return self

    def __next__(self) -> Chunk:
        data = self._rest if self._line > self._skip else b""
        while not (end := self._end_of_chunk(data)):
            if more := self._read():
                data = _plain_line_ends(data + more)
            elif data and self._stop is not None:
                raise CutInsideRow
            elif data:
                data = data.removesuffix(b"\r").removesuffix(b"\n") + b"\n"
                end = len(data)
                break
            else:
                raise StopIteration
        chunk, self._rest = Chunk(data[:end], self._line, count_byte(data[:end], b"\n")), data[end:]
        self._line += chunk.lines
        return chunk

    def _end_of_chunk(self, data: bytes) -> int:
        if len(data) <= MAX_LINE_BYTES:
            return last_row_break(data) if self.quotes_join_lines else data.rfind(b"\n") + 1
        if not 0 <= data.find(b"\n") <= MAX_LINE_BYTES:
            raise InputError(
                f"{self.name}, line {self._line}: the line is longer than the limit of {MAX_LINE_BYTES >> 20} MB. "
                "Check that the file is a table."
            )
        return last_row_break(data) or data.rfind(b"\n") + 1  # a quote that stays open so long is a stray one

    def _read(self) -> bytes:
        head, self._head = self._head, b""
        data = head + self._read_to_line_end()
        try:
            return self._decoder.decode(data, final=not data).encode() if self._decoder else data
        except UnicodeError as error:
            good = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise undecodable(self.name, self._line + good.count(b"\n"), self.encoding) from None

    def _read_to_line_end(self) -> bytes:
        """Ending on a line break spares the copies that cutting a chunk would take, and seeking it one more."""
        stream, size = self._stream, self.chunk_bytes
        if not (isinstance(stream, io.BufferedReader) and stream.seekable()):
            return stream.read(size) + stream.readline(size // 64)
        start = stream.tell()
        stream.seek(start + size)
        size += len(stream.readline(size // 64))
        stream.seek(start)
        return stream.read(size if self._stop is None else min(size, self._stop - start))

    def _without_skipped(self, data: bytes) -> bytes:
        *skipped, data = data.split(b"\n", self._skip + 1 - self._line)
        self._line += len(skipped)
        return data


def _plain_line_ends(data: bytes) -> bytes:
    """The parser takes CRLF as it is. A final CR is left, since its LF may be in the next read."""
    if b"\r" not in data:
        return data
    codes = np.frombuffer(data, np.uint8)
    lone = np.flatnonzero(codes[:-1] == 13)
    lone = lone[codes[lone + 1] != 10]
    if not len(lone):
        return data
    if b"\r\r\n" in data:  # what Python's csv module writes to a text file on Windows
        return _plain_line_ends(re.sub(rb"(?<!\r)\r++\n", b"\n", data))
    codes = codes.copy()
    codes[lone] = 10
    return codes.tobytes()


def last_row_break(data: bytes) -> int:
    """Just past the last line break that is not inside quotes, or 0."""
    end = data.rfind(b"\n") + 1
    last = data.rfind(b'"', 0, end)
    if last < 0:
        return end
    may_open, may_close = (data[at : at + 1] in _CELL_BOUNDS for at in (last - 1, last + 1))
    if may_open == may_close or data[last - 1 : last] in b'"\\':  # the last quote alone does not tell
        may_open = (count_byte(data, b'"') - data.count(b'"', end)) % 2 == 1
    if may_open:
        for start, stop in reversed([match.span() for match in _QUOTED.finditer(data, 0, end)]):
            if start < end <= stop:
                end = data.rfind(b"\n", 0, start) + 1
    return end


def row_start_near(stream: IO[bytes], offset: int) -> int:
    """A guess at the first byte from `offset` on at which a row starts. Reading up to it proves it right or wrong.

    The next quote that surely opens or closes a cell tells whether the line break after `offset` is inside one.
    """
    start = stream.seek(offset) + len(stream.readline(MAX_LINE_BYTES))
    ahead = b"\n" + stream.read(_GUESS_BYTES)
    sure = _SURE_QUOTE.search(ahead, ahead.index(b'"')) if b'"' in ahead else None
    if not sure or (ahead.count(b'"', 0, sure.start()) + bool(sure[1])) % 2 == 0:
        return start
    codes = np.frombuffer(ahead, np.uint8)
    return start + int((inside_quotes(codes) & (codes == 10)).argmax())


def inside_quotes(codes: np.ndarray) -> np.ndarray:
    return np.logical_xor.accumulate(codes == ord('"'))


def squeeze(data: bytes, blanks: bytes) -> bytes:
    """Turn each run of `blanks` between cells into one tab, and drop those at either end of a line."""
    if b" " in blanks and not data.isascii():
        data = data.replace("\u00a0".encode(), b" ").replace("\u3000".encode(), b" ")
    codes = np.frombuffer(b"\n" + data, np.uint8)
    blank = codes == 13
    for byte in blanks:
        blank |= codes == byte
    if b'"' in data:
        blank &= ~inside_quotes(codes)
    kept = ~blank
    kept[:-1] |= ~blank[1:] & (codes[1:] != 10)  # the last of each run, unless the line ends there
    codes, blank = codes[kept], blank[kept]
    np.putmask(codes, blank, 9)
    indented = blank[1:] & (codes[:-1] == 10)
    return (codes[1:][~indented] if indented.any() else codes[1:]).tobytes()
