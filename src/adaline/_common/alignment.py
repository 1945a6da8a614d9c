"""Arrays that start on a cache line, so that no vector load straddles two."""

from collections.abc import Callable
from ctypes import addressof, c_char
from math import prod

import numpy as np
from numpy.typing import DTypeLike

LINE_BYTES = 64
CACHE_LINE = LINE_BYTES // 8  # in float64 values


def aligned(
    allocate: Callable[[int, type], np.ndarray], shape: tuple[int, ...], dtype: DTypeLike = np.float64
) -> np.ndarray:
    """`allocate` is `np.zeros` or `np.empty`."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = allocate(size + LINE_BYTES, np.uint8)
    start = -addressof(c_char.from_buffer(memory.data)) % LINE_BYTES  # `memory.ctypes` takes several microseconds
    return memory[start : start + size].view(dtype).reshape(shape)
