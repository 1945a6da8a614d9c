"""The sum of xᵀx over pieces of rows, cut into strips for OpenBLAS's small-matrix kernels where that is faster.

BLAS first packs its operands, which for a few dozen columns takes as long as multiplying them. With AVX-512, OpenBLAS
has kernels that skip the packing, but only for general products of up to a million multiply-adds. So the lower triangle
is cut into strips of a few columns, and the rows into batches. On one Zen 5 core, cached rows of 22 features took 10 ns
each this way and 19 ns in one call; rows of 100 took 120 and 265 ns.
"""

from functools import cache, lru_cache
from itertools import accumulate

import numpy as np

from adaline._common.threads import blas_architectures

_WITH_SMALL_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}  # OpenBLAS's names; AMD's Zen 5 gets the first
_MOST_MULTIPLY_ADDS = 10**6  # OpenBLAS's limit for those kernels
WIDEST, _WIDEST_COLUMN_MAJOR = 320, 80  # columns; past these the symmetric routine is as fast
_VECTOR = 8  # float64 values in a register
_NARROW = 64  # columns; wider rows take wider strips
_BATCH_ROWS = 512  # shorter batches leave more products to add up
_PIECE_VALUES = 2**18  # threads wait for each other after every call, so smaller pieces are slower


class ProductSum:
    """Σ [x, border]ᵀ·x over pieces of up to `piece_rows` rows.

    One call multiplies all the batches of a piece. That also lets other threads run, which `matmul` does only if its
    result is large.
    """

    def __init__(self, count: int, width: int, border: int, column_major: bool) -> None:
        columns = _strip_columns(width, column_major)
        self._width, self._border, self._triangular = width, border, columns < width
        rows = min(count, _PIECE_VALUES * (1 + column_major) // width)  # longer columns are read 6% faster
        self._batch_rows = _BATCH_ROWS if self._triangular or width < _NARROW else rows
        while self._triangular and self._batch_rows * columns * width > _MOST_MULTIPLY_ADDS:
            self._batch_rows //= 2
        batches = -(-rows // self._batch_rows)
        self.piece_rows = batches * self._batch_rows

        # The border comes first: its product reads the rows in order, and leaves them cached for the strips. Without
        # the kernels, a thin one goes a column at a time, which needs no packing either.
        step = border if self._triangular or border > 2 else 1
        self._strips = [(slice(top, top + step), slice(0, width)) for top in range(width, width + border, step or 1)]
        for first in range(0, width, columns):
            last = min(first + columns, width)
            square = first > 0 and last == width  # NumPy would give it to the symmetric routine, so it takes a row more
            self._strips.append((slice(first - square, width), slice(first, last)))
        self._shapes = [(down.stop - down.start, across.stop - across.start) for down, across in self._strips]
        self._ends = list(accumulate(down * across for down, across in self._shapes))
        self._products = np.empty((batches, self._ends[-1]))  # each batch's strips, one after another
        self._outputs = self._unpacked(self._products)
        self._sums, self._ones = np.zeros(self._ends[-1]), np.ones(batches)

    def _unpacked(self, packed: np.ndarray) -> list[np.ndarray]:
        return [
            packed[..., end - down * across : end].reshape(*packed.shape[:-1], down, across)
            for end, (down, across) in zip(self._ends, self._shapes, strict=True)
        ]

    def add(self, x: np.ndarray, border: np.ndarray) -> None:
        batches, rest = divmod(len(x), self._batch_rows)
        if batches:
            self._add_batches(x[: len(x) - rest], border[: len(x) - rest], batches)
        if rest:
            self._add_batches(x[-rest:], border[-rest:], 1)

    def _add_batches(self, x: np.ndarray, border: np.ndarray, count: int) -> None:
        width, rows = self._width, len(x) // count
        x, border = x.reshape(count, rows, width), border.reshape(count, rows, self._border)
        for (down, across), output in zip(self._strips, self._outputs, strict=True):
            left = x[:, :, down] if down.start < width else border[:, :, down.start - width : down.stop - width]
            np.matmul(left.mT, x[:, :, across], out=output[:count])
        self._sums += self._ones[:count].dot(self._products[:count])

    def total(self) -> np.ndarray:
        """Square and symmetric. The border's products with itself are left at 0."""
        width = self._width
        total = np.zeros((width + self._border,) * 2)
        for strip, sums in zip(self._strips, self._unpacked(self._sums), strict=True):
            total[strip] = sums
        if self._triangular:
            return np.where(_lower_triangle(len(total)), total, total.T)
        total[:width, width:] = total[width:, :width].T
        return total


@lru_cache(16)
def _lower_triangle(size: int) -> np.ndarray:
    return np.tri(size, dtype=bool)


def _strip_columns(width: int, column_major: bool) -> int:
    """The whole `width` where the symmetric routine is faster."""
    if not 2 < width <= (_WIDEST_COLUMN_MAJOR if column_major else WIDEST) or not has_small_kernels():
        return width
    vectors = 1 if column_major or width <= 2 * _VECTOR else 2 if width < _NARROW else 4
    return min(vectors * _VECTOR, width - 1)


def fits_small_kernels(multiply_adds: int) -> bool:
    return multiply_adds <= _MOST_MULTIPLY_ADDS and has_small_kernels()


@cache
def has_small_kernels() -> bool:
    architectures = blas_architectures()
    return bool(architectures) and architectures <= _WITH_SMALL_KERNELS
