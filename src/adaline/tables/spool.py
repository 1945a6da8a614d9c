"""Parsed values kept for later passes: in memory while small, then in a temporary file."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, reduce
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from adaline._common.threads import Item, ordered_map
from adaline.errors import InputError
from adaline.linear.statistics.rows import Block, Result, Source, is_sparse, join, spans
from adaline.tables.encoder import Encoder
from adaline.tables.readers.read import Progress, Values
from adaline.tables.spool_file import SpoolFile, Stored

MEMORY_BYTES = 32 * 2**20
# A shuffled block holds 8 MB from this many places in the file, so that a file sorted by class still arrives mixed.
_MIXED_VALUES, _PIECES_MIXED = 2**20, 64

Piece = tuple[int, int, int]  # a chunk's number, a first row in it, and a count of rows
_piece_rows = itemgetter(2)


class Stretch(NamedTuple):
    """Some neighbouring rows of a chunk."""

    chunk: Values | Stored
    span: slice


def _stretch_rows(stretch: Stretch) -> int:
    return int(stretch.span.stop - stretch.span.start)


class _SharedLevels(NamedTuple):
    """One list of categories for each text column, where each chunk has a list of its own."""

    levels: list[list[str]]
    codes: np.ndarray  # codes[starts[chunk, column] + a chunk's own code] is the shared code; −1 stays −1
    starts: np.ndarray


class Spool:
    """`reread` parses the source again, for when the disk has no room; None for standard input.

    `gather` needs `by_rows`, with which the file holds whole rows, as the online solver takes them.
    """

    def __init__(
        self, reread: Callable[[], Iterator[Values]] | None, by_rows: bool = False, stays_in_memory: bool = False
    ) -> None:
        self._reread, self._overflowed, self._stays_in_memory = reread, False, stays_in_memory
        self._by_rows = by_rows
        self._chunks: list[Values | Stored] = []
        self._file: SpoolFile | None = None
        self._bytes = self.rows = 0

    def close(self) -> None:
        self._chunks = []
        if self._file:
            self._file.close()

    def fits_in_memory(self, encoded_values: int) -> bool:
        return max(self._bytes, 8 * encoded_values) <= MEMORY_BYTES

    def add(self, values: Values) -> None:
        self.rows += len(values)
        if self._overflowed:
            return
        if not is_sparse(values.numbers):  # a sparse table is read whole, and stays in memory
            self._bytes += values.numbers.nbytes + values.codes.nbytes
        if self._bytes <= MEMORY_BYTES or self._stays_in_memory:
            self._chunks.append(values)
            return
        try:
            if self._file is None:
                self._file = SpoolFile(self._by_rows)
                self._chunks = [self._file.write(chunk) for chunk in self._chunks if isinstance(chunk, Values)]
            self._chunks.append(self._file.write(values))
        except OSError as error:
            if self._reread is None:
                raise InputError(
                    f"Piped input is kept in a temporary file, which failed: {error.strerror}. "
                    "Give the table as a file, or point TMPDIR at a larger disk."
                ) from None
            self.close()
            self._overflowed = True

    def __iter__(self) -> Iterator[Values]:
        return map(self.load, self.stretches(sys.maxsize))

    def stretches(self, rows: int) -> Iterator[Stretch]:
        """All rows in order, up to so many at a time. They are left for the thread that uses them to `load`."""
        chunks: Iterable[Values | Stored] = self._reread() if self._overflowed and self._reread else self._chunks
        return (Stretch(chunk, span) for chunk in chunks for span in spans(_length(chunk), rows))

    def load(self, stretch: Stretch) -> Values:
        if isinstance(stretch.chunk, Values):
            return stretch.chunk.rows(stretch.span)
        assert self._file is not None
        return self._file.load(stretch.chunk, stretch.span)

    @property
    def can_gather(self) -> bool:
        return not self._overflowed

    def shuffled_pieces(self, rows: int, random: np.random.Generator) -> Iterator[Piece]:
        """All rows, in pieces of up to so many, in random order."""
        lengths = np.array(list(map(_length, self._chunks)))
        pieces = -(-lengths // rows)
        ends = pieces.cumsum()
        numbers = random.permutation(ends[-1])
        for span in spans(len(numbers), _PIECES_MIXED):
            chunks = np.searchsorted(ends, numbers[span], "right")
            firsts = (numbers[span] - ends[chunks] + pieces[chunks]) * rows
            yield from zip(
                chunks.tolist(), firsts.tolist(), np.minimum(rows, lengths[chunks] - firsts).tolist(), strict=True
            )

    def gather(self, pieces: list[Piece]) -> tuple[Values, np.ndarray]:
        """The pieces as one chunk, and each row's number in the table. Only one thread may call this at a time."""
        places, firsts, counts = np.array(pieces).T
        chunks, ends = [_described(self._chunks[place]) for place in places], counts.cumsum()
        numbers = np.empty((ends[-1], chunks[0].numbers.shape[1]))
        codes = np.empty((ends[-1], chunks[0].codes.shape[1]), np.int32)
        for (place, first, count), end in zip(pieces, ends.tolist(), strict=True):
            self._read(self._chunks[place], first, numbers[end - count : end], codes[end - count : end])
        shared = self._shared_levels
        # A column that was left out as too varied has codes but no levels; "clip" lets it pass.
        codes = shared.codes.take(codes + shared.starts[places].repeat(counts, axis=0), mode="clip")
        values = Values(numbers, codes, shared.levels, all(chunk.complete for chunk in chunks))
        starts = np.array([chunk.start for chunk in chunks]) + firsts
        return values, np.arange(1, 1 + ends[-1]) + (starts - ends + counts).repeat(counts)

    def _read(self, chunk: Values | Stored, first: int, numbers: np.ndarray, codes: np.ndarray) -> None:
        """Fill the arrays with the chunk's rows from `first` on."""
        if isinstance(chunk, Values):
            own = chunk.rows(slice(first, first + len(numbers)))
            numbers[:], codes[:] = own.numbers.toarray() if is_sparse(own.numbers) else own.numbers, own.codes
        else:
            assert self._file is not None
            self._file.read_rows(chunk, first, numbers, codes)

    @cached_property
    def _shared_levels(self) -> _SharedLevels:
        chunks = [_described(chunk) for chunk in self._chunks]
        code_of: list[dict[str, int]] = [{} for _ in chunks[0].levels]
        tables, starts, size = [np.empty(0, np.int32)], np.empty((len(chunks), len(code_of)), np.intp), 0
        for place, chunk in enumerate(chunks):
            for column, (own, known) in enumerate(zip(chunk.levels, code_of, strict=True)):
                tables.append(np.array([-1, *(known.setdefault(level, len(known)) for level in own)], np.int32))
                starts[place, column], size = size + 1, size + 1 + len(own)
        return _SharedLevels([list(known) for known in code_of], np.concatenate(tables), starts)


def _described(chunk: Values | Stored) -> Values:
    return chunk if isinstance(chunk, Values) else chunk.empty


def _length(chunk: Values | Stored) -> int:
    return len(chunk) if isinstance(chunk, Values) else chunk.rows


class SpoolSource:
    """The spool as training rows."""

    local = True
    sparse: Source | None = None

    def __init__(self, spool: Spool, encoder: Encoder, progress: Progress | None) -> None:
        self._spool, self._encoder, self._progress = spool, encoder, progress

    def _counted(self, items: Iterator[Item], length: Callable[[Any], int]) -> Iterator[Item]:
        done = 0
        for item in items:
            yield item
            done += length(item)
            if self._progress:
                self._progress(done / self._spool.rows)

    def _stretches(self) -> Iterator[Stretch]:
        return self._counted(self._spool.stretches(self._encoder.piece_rows()), _stretch_rows)

    def _block(self, stretch: Stretch) -> Block:
        return self._encoder(self._spool.load(stretch))[0]

    def reduce(
        self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result], least_rows: int
    ) -> Result:
        groups = _grouped(self._stretches(), min(least_rows, self._encoder.piece_rows(least_rows)), _stretch_rows)
        results = ordered_map(lambda group: function(join([*map(self._block, group)])), groups)
        return reduce(merge, results)

    def stream(self, random: np.random.Generator | None) -> Iterator[Block]:
        """A second thread reads and encodes the next block while this one is used."""
        if random is None or not self._spool.can_gather:
            return ordered_map(self._block, self._stretches(), 1)
        rows = max(_PIECES_MIXED, _MIXED_VALUES // len(self._encoder.schema.features))
        pieces = self._counted(self._spool.shuffled_pieces(rows // _PIECES_MIXED, random), _piece_rows)
        return ordered_map(self._mixed_block, _grouped(pieces, rows, _piece_rows), 1)

    def _mixed_block(self, pieces: list[Piece]) -> Block:
        values, numbers = self._spool.gather(pieces)
        block = self._encoder(values)[0]
        assert block.numbers is not None
        return block._replace(numbers=numbers[block.numbers - 1])


def _grouped(items: Iterator[Item], rows: int, length: Callable[[Any], int]) -> Iterator[list[Item]]:
    """Lists of items that together have at least so many rows."""
    group, count = [], 0
    for item in items:
        group.append(item)
        count += length(item)
        if count >= rows:
            yield group
            group, count = [], 0
    if group:
        yield group
