"""The nameless temporary file that holds a large table's parsed values."""

from __future__ import annotations

import mmap
import shutil
import tempfile
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from adaline.linear.statistics.rows import spans
from adaline.tables.readers.read import Values

_DISK_RESERVE = 256 * 2**20
_TRANSPOSED_VALUES = 2**16  # at a time, so that they stay in a core's cache until they are written
_MISSING, _LARGEST_PACKED = np.iinfo(np.int32).min, np.iinfo(np.int32).max
_SMALLEST_SIZE = 1e-12  # of a column, for choosing its scale; that is then at most 1e21, which float64 holds exactly
_PROBED_ROWS = 16  # these rule out most chunks that cannot be packed, which spares trying the rest


class Packing(NamedTuple):
    scales: np.ndarray  # a power of ten for each column
    has_gaps: bool

    def unpack(self, packed: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        numbers = np.divide(packed, self.scales, out=out)
        if self.has_gaps:
            numbers[packed == _MISSING] = np.nan
        return numbers


class Stored(NamedTuple):
    """A chunk in the file."""

    empty: Values  # all but its arrays' rows
    rows: int
    offset: int  # of its numbers; its codes follow them
    packing: Packing | None

    @property
    def number_type(self) -> np.dtype:
        return np.dtype(np.float64 if self.packing is None else np.int32)


def pack(numbers: np.ndarray) -> tuple[np.ndarray, Packing] | None:
    """The numbers as 32-bit integers, or None if that would change any of them.

    Most text files round to nine digits or fewer. Packing them takes less time than writing the other half.
    """
    if len(numbers) > _PROBED_ROWS and pack(numbers[:_PROBED_ROWS]) is None:
        return None
    sizes = np.fmax(np.fmax.reduce(numbers, initial=_SMALLEST_SIZE), -np.fmin.reduce(numbers, initial=0.0))
    with np.errstate(all="ignore"):
        scales = 10.0 ** np.floor(np.log10(_LARGEST_PACKED / sizes))
        scaled = numbers * scales
        packed = np.rint(scaled, out=scaled).astype(np.int32)
        changed = np.divide(packed, scales, out=scaled) != numbers
    if has_gaps := bool(changed.any()):
        if not np.isnan(numbers[changed]).all():
            return None
        packed[changed] = _MISSING
    return packed, Packing(scales, has_gaps)


class SpoolFile:
    """It holds each chunk column by column, as it was parsed; or with `by_rows` row by row, as `read_rows` needs."""

    def __init__(self, by_rows: bool) -> None:
        self._order: Literal["C", "F"] = "C" if by_rows else "F"
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (has no name, so cannot be left behind)

    def close(self) -> None:
        self._file.close()

    def write(self, values: Values) -> Stored:
        if shutil.disk_usage(tempfile.gettempdir()).free < _DISK_RESERVE:
            raise OSError(0, "the disk is nearly full")
        offset = self._file.seek(-(-self._file.tell() // mmap.ALLOCATIONGRANULARITY) * mmap.ALLOCATIONGRANULARITY)
        numbers, packing = pack(values.numbers) or (values.numbers, None)
        for array in (numbers, values.codes):
            rows = len(array) if self._order == "F" else _TRANSPOSED_VALUES // max(1, array.shape[1])
            for span in spans(len(array), max(1, rows)):
                data = array[span].ravel(self._order).view(np.uint8).data
                while data:
                    data = data[self._file.write(data) :]
        empty = replace(values, numbers=values.numbers[:0].copy(), codes=values.codes[:0].copy())
        return Stored(empty, len(values), offset, packing)

    def load(self, chunk: Stored, span: slice) -> Values:
        """Each chunk has a mapping of its own, which goes when it has been used."""
        numeric, text = chunk.empty.numbers.shape[1], chunk.empty.codes.shape[1]
        size = chunk.rows * (chunk.number_type.itemsize * numeric + chunk.empty.codes.itemsize * text)
        data = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=chunk.offset)
        numbers = np.ndarray((chunk.rows, numeric), chunk.number_type, data, order=self._order)
        codes = np.ndarray((chunk.rows, text), np.int32, data, numbers.nbytes, order=self._order)
        values = replace(chunk.empty, numbers=numbers, codes=codes).rows(span)
        if chunk.packing:
            values.numbers = chunk.packing.unpack(values.numbers)
        return values

    def read_rows(self, chunk: Stored, first: int, numbers: np.ndarray, codes: np.ndarray) -> None:
        """Fill the arrays with the chunk's rows from `first` on. Only one thread may call this at a time."""
        assert self._order == "C"
        stored, offset = numbers if chunk.packing is None else np.empty(numbers.shape, np.int32), chunk.offset
        for array in (stored, codes):
            if array.size:
                self._file.seek(offset + first * array.strides[0])
                if self._file.readinto(array.data) != array.nbytes:
                    raise OSError(0, "the temporary file could not be read back")
                offset += chunk.rows * array.strides[0]
        if chunk.packing:
            chunk.packing.unpack(stored, numbers)
