"""The machine's limits, measured: how fast it reads memory and how fast it multiplies."""

import os
from functools import cache, partial
from typing import Any

import numpy as np
from harness import best_time
from threadpoolctl import threadpool_limits

from adaline._common.threads import thread_map

CORES = os.cpu_count() or 1
_READ_BYTES = 2**30
_READ_WIDTH = 512  # a page; BLAS reads several such rows side by side, which is faster than one stream


def bare_read(x: np.ndarray, result_values: int = 0) -> None:
    """Read a contiguous array once on all cores, in the fastest way found, and fill a new array of results."""
    values, results = x.ravel("K"), np.empty(result_values)
    rows = values[: len(values) // _READ_WIDTH * _READ_WIDTH].reshape(-1, _READ_WIDTH)

    def read(part: tuple[np.ndarray, np.ndarray]) -> None:
        part[0].dot(rows[0])
        part[1].fill(0.0)

    with thread_map() as on_threads:
        on_threads(read, list(zip(np.array_split(rows, 8 * CORES), np.array_split(results, 8 * CORES), strict=True)))


@cache
def bytes_per_second() -> float:
    """From an array far larger than any cache. Its pages all differ, so a virtual machine's host cannot merge them."""
    x = np.arange(_READ_BYTES // 8, dtype=np.float64)
    return x.nbytes / best_time(partial(bare_read, x), 0.5)[0]


@cache
def multiply_adds_per_second(dtype: Any = np.float64, cores: int = CORES) -> float:
    left, right, product = np.ones((3, 2000, 2000), dtype)
    with threadpool_limits(cores):
        return 2000**3 / best_time(partial(np.matmul, left, right, out=product), 0.5)[0]


def read_seconds(size: float) -> float:
    return size / bytes_per_second()


def multiply_add_seconds(count: float, dtype: Any = np.float64, cores: int = CORES) -> float:
    return count / multiply_adds_per_second(np.dtype(dtype), cores)


def gram_seconds(x: np.ndarray, dtype: Any = np.float64) -> float:
    """One read of x, or the multiply-adds of its Gram matrix, whichever is longer."""
    return max(read_seconds(x.nbytes), multiply_add_seconds(x.size * min(x.shape) / 2, dtype))
