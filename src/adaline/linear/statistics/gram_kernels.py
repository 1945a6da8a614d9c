"""Compiled sums of products, for rows on which BLAS and SciPy do poorly: narrow ones and sparse ones."""

from typing import Any

import numpy as np

from adaline._common.alignment import aligned
from adaline._common.jit import kernel, uncounted_kernel
from adaline.linear.statistics.block_product import BLOCK, add_block_product
from adaline.linear.statistics.row_access import prefetch_bytes

# A tile of narrow rows stays in the first-level cache. Wide ones do not anyway, and longer tiles update the sums less.
_NARROW_TILE_ROWS, _WIDE_TILE_ROWS, _WIDE = 64, 128, 96
_FEW_COLUMNS = 8  # a loop along so short a row costs more than it does


@kernel
def add_sparse_products(x: Any, total: np.ndarray) -> None:
    """total += xᵀx for CSR's (data, indices, indptr); SciPy takes ten times as long, to build a sparse result."""
    data, indices, ends = x
    for i in range(len(ends) - 1):
        first, last = np.uint64(ends[i]), np.uint64(ends[i + 1])
        for a in range(first, last):
            j, value = np.uint64(indices[a]), data[a]
            for b in range(first, last):
                total[j, np.uint64(indices[b])] += value * data[b]


def dense_products(x: np.ndarray, y: np.ndarray, weight: np.ndarray | None, origin: np.ndarray) -> np.ndarray:
    """Σ weight·r·rᵀ in float64, for the rows r = [[x, y] − origin, 1]. Each row is read from memory once."""
    width = len(origin) + 1
    padded = -(-width // BLOCK) * BLOCK
    # Rows start on a cache line, and lie an odd number of lines apart, so that they do not evict each other.
    tile_rows = _NARROW_TILE_ROWS if width < _WIDE else _WIDE_TILE_ROWS
    tile = aligned(np.zeros, (tile_rows, padded | BLOCK))
    total = np.zeros((padded, padded))
    scale = np.empty(0) if weight is None else np.sqrt(weight)
    _add_dense_products(_read_only(x), _read_only(np.ascontiguousarray(y)), scale, origin, tile, total)
    lower = np.tril(total[:width, :width])
    return lower + np.tril(lower, -1).T


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


@uncounted_kernel
def _add_dense_products(
    x: np.ndarray, y: np.ndarray, scale: np.ndarray, origin: np.ndarray, tile: np.ndarray, total: np.ndarray
) -> None:
    d, ones, blocks = x.shape[1], len(origin), len(total) // BLOCK
    by_rows = x.strides[0] > x.strides[1]
    runs = len(tile) if by_rows else d  # of memory, that make up a tile
    runs_per_block = 1 + runs // (blocks * (blocks + 1) // 2)
    for i in range(len(tile)):
        tile[i, ones] = 1.0
    for start in range(0, len(x), len(tile)):
        stop = min(start + len(tile), len(x))
        _copy_shifted(x[start:stop], origin, tile, 0)
        _copy_shifted(y[start:stop], origin, tile, d)
        for i in range(stop - start if len(scale) else 0):
            factor, tile[i, ones] = scale[start + i], 1.0
            for j in range(ones + 1):
                tile[i, j] *= factor
        fetched = 0 if d >= _FEW_COLUMNS else runs
        for a in range(0, len(total), BLOCK):
            for b in range(0, a + BLOCK, BLOCK):
                for run in range(fetched, min(fetched + runs_per_block, runs)):  # the next tile arrives meanwhile
                    if by_rows:
                        prefetch_bytes(x, (stop + run) * x.strides[0], d * x.itemsize)
                    else:
                        prefetch_bytes(x, stop * x.strides[0] + run * x.strides[1], len(tile) * x.itemsize)
                fetched += runs_per_block
                add_block_product(tile, stop - start, a, b, total)


@uncounted_kernel
def _copy_shifted(rows: np.ndarray, origin: np.ndarray, tile: np.ndarray, first: int) -> None:
    count, columns = rows.shape
    if columns < _FEW_COLUMNS or rows.strides[0] < rows.strides[1]:
        for j in range(columns):
            column = np.uint64(first + j)
            shift = origin[column]
            for i in range(count):
                tile[i, column] = rows[i, j] - shift
    else:
        for i in range(count):
            for j in range(columns):
                column = np.uint64(first + j)
                tile[i, column] = rows[i, j] - origin[column]
