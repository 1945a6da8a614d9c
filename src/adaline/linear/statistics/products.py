"""Sums and products of rows about an origin, by whichever way is fastest for their shape and layout.

Where a result is small, BLAS is called through `dot`, which lets other threads run; `@` does so only for large ones.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce
from math import gcd
from operator import iadd
from typing import NamedTuple

import numpy as np

from adaline._common.alignment import CACHE_LINE, aligned
from adaline._common.threads import LIMITED_VALUES
from adaline.linear.statistics.compiling import worth_compiling
from adaline.linear.statistics.panels import PANEL_COLUMNS, PANEL_ROWS, PanelSum
from adaline.linear.statistics.rows import (
    Block,
    Matrix,
    Rows,
    cache_rows,
    is_sparse,
    shifted,
    spans,
)
from adaline.linear.statistics.strips import WIDEST, ProductSum, fits_small_kernels, has_small_kernels

_FEW_FEATURES = 8  # NumPy and BLAS both loop slowly along rows shorter than this
FEW_VALUES = 2**16  # copying fewer costs less than the further calls that working in place takes
_MOST_BUFFER_ROWS = 4096  # wide rows are multiplied several times their width at a time, up to this many
_UNCACHED_VALUES = 2**20  # with fewer in a thread's part, padding and aligning cost more than they save
_PADDED_FEATURES = range(17, 128)  # padding such rows saved 7 to 20%, and others nothing
_WIDEST_WITH_SPARE = 32  # features; a general product of more is no faster than a symmetric one
_LEAST_ALIGNED = 64  # features; a copy that starts each such row on a cache line saved 3 to 14%
_WIDEST_IN_PANELS = 1000  # features; panels saved 12 to 17% up to 750, and nothing at 1,200
_JOINED_ROWS, _SHORT_ROW = 256, 128  # rows this short are shifted as one long row, which is up to three times as fast

_SAVED_PER_VALUE = 4e-10  # seconds, by the compiled loop, up to the strips' widest rows; past those it saves nothing
_COMPILED_PIECE_VALUES = 2**20  # summed apart, so that rounding errors do not grow with the row count

Pieces = Callable[[int], Iterator[Block]]  # the rows, so many at a time


class Sums(NamedTuple):
    """Over the rows r = [x, targets] − origin."""

    weight: float
    sums: np.ndarray  # Σ weight·r
    products: np.ndarray  # Σ weight·r·rᵀ, or only its diagonal


def compiles_products(rows: Rows) -> bool:
    return rows.density is None and rows.features <= WIDEST and worth_compiling(rows, _SAVED_PER_VALUE)


def sums_about(origin: np.ndarray, block: Block, index: np.ndarray | None, diagonal: bool, compiled: bool) -> Sums:
    """Of the rows that `index` names, or of all."""
    x, d, count = block.x, block.x.shape[1], len(block.y if index is None else index)

    def pieces(size: int) -> Iterator[Block]:
        if index is None and size >= count:
            return iter([block])
        return (block.take(span if index is None else index[span]) for span in spans(count, size))

    if diagonal or is_sparse(x):
        return _sparse_or_diagonal_sums(pieces(2 * cache_rows(x)), origin, d, diagonal)
    if compiled:
        total = _compiled_products(pieces(_COMPILED_PIECE_VALUES // d if index is None else cache_rows(x)), origin)
    elif count * d < FEW_VALUES:
        total = _products_in_buffer(pieces, origin, block, count)
    elif d <= WIDEST:
        total = _products_in_strips(pieces, origin, block, count)
    elif d < _WIDEST_IN_PANELS and has_small_kernels():
        total = _products_in_panels(pieces, origin, d)
    elif index is None and _usable_in_place(block, origin):
        total = _products_in_place(origin, block)
    else:
        total = _products_in_buffer(pieces, origin, block, count)
    return Sums(total[-1, -1], total[-1, :-1], total[:-1, :-1])


def _products_in_buffer(pieces: Pieces, origin: np.ndarray, block: Block, count: int) -> np.ndarray:
    """Σ weight·r·rᵀ for the rows r = [[x, targets] − origin, 1]. The columns after x's are called the border."""
    d = block.x.shape[1]
    size = min(count, cache_rows(block.x, least=min(4 * d, _MOST_BUFFER_ROWS)))
    # With a spare column the product is a general one, for which the small-matrix kernels take half the time.
    # The smallest fits do not ask for those, since finding the BLAS library would slow a process's first fit.
    width = len(origin) + 1
    spare = d <= _WIDEST_WITH_SPARE and count * d > LIMITED_VALUES and fits_small_kernels(count * width * (width + 1))
    column_major = spare or d <= 2 * _FEW_FEATURES or block.x.strides[0] < block.x.strides[1]
    buffer = np.empty((size, width + spare), order="F" if column_major else "C")
    buffer[:, width - 1 :] = 1.0
    copy_shifted = _shifter(buffer, origin[:d])

    def product(piece: Block) -> np.ndarray:
        rows = copy_shifted(piece.x)
        _fill_border(rows[:, d:width], rows[:, :d], piece, origin[d:])
        return (rows.T @ rows[:, :width])[:width]  # `dot` would copy the last piece of a column-major buffer

    total = reduce(iadd, map(product, pieces(size)))
    return (total + total.T) / 2 if spare else total


def _products_in_strips(pieces: Pieces, origin: np.ndarray, block: Block, count: int) -> np.ndarray:
    """The same for many narrow rows. The border joins a copy of x where that fills no further vector."""
    x, d, width = block.x, block.x.shape[1], len(origin) + 1
    column_major, worth_copying = d <= _FEW_FEATURES or x.strides[0] < x.strides[1], _worth_copying(x, count)
    padded = width if column_major else width + -width % CACHE_LINE
    fits = column_major or (d in _PADDED_FEATURES and padded - d < CACHE_LINE)
    joined = d <= _FEW_FEATURES or (worth_copying and fits)
    products = ProductSum(count, padded if joined else d, 0 if joined else width - d, column_major)
    shape, buffer = (products.piece_rows, padded if joined else d), None
    if joined or not _usable_in_place(block, origin) or (worth_copying and d >= _LEAST_ALIGNED and not d % CACHE_LINE):
        buffer = _column_major_buffer(*shape) if column_major else aligned(np.empty, shape)
        buffer[:, d:] = 1.0
        copy_shifted = _shifter(buffer, origin[:d])
    borders = buffer[:, d:width] if joined and buffer is not None else _column_major_buffer(shape[0], width - d)
    borders[:, -1] = 1.0
    corner = np.zeros((width - d,) * 2)
    for piece in pieces(products.piece_rows):
        rows, border = piece.x if buffer is None else copy_shifted(piece.x), borders[: len(piece.y)]
        _fill_border(border, rows[:, :d], piece, origin[d:])
        products.add(rows, border[:, :0] if joined else border)
        if not joined:
            corner += np.vecdot(border.T[:, None], border.T) if len(corner) <= 2 else border.T @ border
    total = products.total()[:width, :width]
    total[d:, d:] += corner
    return total


def _products_in_panels(pieces: Pieces, origin: np.ndarray, d: int) -> np.ndarray:
    """The same for many wide rows. The columns that do not fill a panel join the border."""
    left_over = d % PANEL_COLUMNS
    packed = d - left_over
    buffer = np.ones((PANEL_ROWS, len(origin) + 1 - packed))
    products, copy_shifted = PanelSum(origin[:packed], buffer.shape[1]), _shifter(buffer, origin[packed:d])
    for piece in pieces(PANEL_ROWS):
        border = copy_shifted(piece.x[:, packed:])
        _fill_border(border[:, left_over:], border[:, :left_over], piece, origin[d:])
        products.add(piece.x[:, :packed], None if piece.weight is None else border[:, -1:], border)
    return products.total()


def _products_in_place(origin: np.ndarray, block: Block) -> np.ndarray:
    """The same for very wide rows. One product of them all runs at BLAS's peak, and leaves nothing to add up."""
    x, d = block.x, block.x.shape[1]
    border, total = np.ones((len(x), len(origin) + 1 - d), order="F"), np.empty((len(origin) + 1,) * 2)
    _fill_border(border, x, block, origin[d:])
    total[d:, :d], total[d:, d:] = border.T @ x, border.T @ border
    total[:d, d:] = total[d:, :d].T
    np.matmul(x.T, x, out=total[:d, :d])
    return total


def _usable_in_place(block: Block, origin: np.ndarray) -> bool:
    x = block.x
    for_blas = x.dtype == np.float64 and x.flags.aligned and min(x.strides) == x.itemsize
    return for_blas and block.weight is None and not origin[: x.shape[1]].any()


def _worth_copying(x: np.ndarray, count: int) -> bool:
    """Whether the kernels gain from a copy in whole, aligned vectors. Rows that were picked out are a copy already."""
    return count == len(x) and x.size >= _UNCACHED_VALUES and has_small_kernels()


def _compiled_products(pieces: Iterator[Block], origin: np.ndarray) -> np.ndarray:
    from adaline.linear.statistics.gram_kernels import dense_products  # loads Numba

    total = np.zeros((len(origin) + 1,) * 2)
    for piece in pieces:
        y = piece.y if piece.y.ndim == 2 else np.empty((len(piece.y), 0))
        total += dense_products(piece.x, y, piece.weight, origin)
    return total


def _fill_border(border: np.ndarray, x: np.ndarray, piece: Block, origin: np.ndarray) -> None:
    """Write the shifted targets before the column of ones, and multiply both and `x` by the roots of the weights."""
    if len(origin):
        np.subtract(piece.y.T, origin[:, None], out=border.T[:-1], order="C")  # along the rows, which are many
    if piece.weight is not None:
        np.sqrt(piece.weight, out=border[:, -1])
        x *= border[:, -1:]
        border[:, :-1] *= border[:, -1:]


def _column_major_buffer(rows: int, columns: int) -> np.ndarray:
    """Columns start on a cache line, and lie an odd number of lines apart, so that they do not evict each other."""
    length = -(-rows // CACHE_LINE) * CACHE_LINE | CACHE_LINE
    return aligned(np.empty, (columns, length)).T[:rows]


def _shifter(buffer: np.ndarray, origin: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function that writes x − origin into the buffer's first rows and columns, and returns those rows."""
    width, d, moved = buffer.shape[1], len(origin), np.count_nonzero(origin)
    long_origin = None
    if moved and buffer.size >= FEW_VALUES and buffer.flags.c_contiguous and width <= _SHORT_ROW:
        long_origin = np.tile(np.append(origin, np.zeros(width - d)), _JOINED_ROWS)

    def copy_shifted(x: np.ndarray) -> np.ndarray:
        rows = buffer[: len(x)]
        if moved and long_origin is None:
            np.subtract(x.T, origin[:, None], out=rows[:, :d].T)
            return rows
        if long_origin is None or not (d == width and x.flags.c_contiguous and x.dtype == rows.dtype):
            rows[:, :d], x = x, rows
        if long_origin is not None:
            length = gcd(rows.size, len(long_origin))
            np.subtract(x.reshape(-1, length), long_origin[:length], out=rows.reshape(-1, length))
        return rows

    return copy_shifted


def _sparse_or_diagonal_sums(pieces: Iterator[Block], origin: np.ndarray, d: int, diagonal: bool) -> Sums:
    width = len(origin)
    weight, sums, products = 0.0, np.zeros(width), np.zeros(width if diagonal else (width, width))
    for piece in pieces:
        x, scale = shifted(piece.x, origin[:d]), np.ones(len(piece.y))
        y = piece.y - origin[d:] if width > d else np.empty((len(scale), 0))
        if piece.weight is not None:
            scale = np.sqrt(piece.weight)
            x, y = x.multiply(scale[:, None]).tocsr() if is_sparse(x) else x * scale[:, None], y * scale[:, None]
        if diagonal:
            products[:d] += _column_squares(x) if is_sparse(x) else np.einsum("ij,ij->j", x, x)
            products[d:] += np.einsum("ij,ij->j", y, y)
        else:
            products[:d, :d] += _sparse_products(x)
            products[:d, d:] += x.T.dot(y)
            products[d:, d:] += y.T.dot(y)
        weight += scale.dot(scale)
        sums[:d] += x.T.dot(scale)
        sums[d:] += scale.dot(y)
    if not diagonal:
        products[d:, :d] = products[:d, d:].T
    return Sums(weight, sums, products)


def _column_squares(x: Matrix) -> np.ndarray:
    return type(x)((x.data**2, x.indices, x.indptr), shape=x.shape).T.dot(np.ones(x.shape[0]))


def _sparse_products(x: Matrix) -> np.ndarray:
    from adaline.linear.statistics.gram_kernels import add_sparse_products
    from adaline.linear.statistics.row_access import kernel_rows  # loads Numba

    add_sparse_products(kernel_rows(x), total := np.zeros((x.shape[1],) * 2))
    return total
