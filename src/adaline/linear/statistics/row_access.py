"""Reading a row inside a kernel, from a C-ordered array or from CSR's (data, indices, indptr) alike."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from adaline._common.alignment import LINE_BYTES
from adaline._common.jit import inline
from adaline._common.llvm import prefetch
from adaline.linear.statistics.rows import Matrix, is_sparse

_PREFETCHED_BYTES = 1024  # by then the processor has seen that a row is read in order, and fetches ahead itself


def kernel_array(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """C-ordered and read-only: Numba compiles anew for every other kind of array."""
    view = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def kernel_rows(x: Matrix) -> Any:
    if not is_sparse(x):
        return kernel_array(x)
    return kernel_array(x.data, np.float64), kernel_array(x.indices), kernel_array(x.indptr)


def row(x: Any, i: int) -> Any:
    """The row's stored values, and their columns or None where it is dense."""
    if isinstance(x, np.ndarray):  # these bodies run only under NUMBA_DISABLE_JIT
        return x[i], None
    return x[0][x[2][i] : x[2][i + 1]], x[1][x[2][i] : x[2][i + 1]]


@overload(row, inline="always", strict=False)
def _row(x: Any, i: Any) -> Any:
    if isinstance(x, types.Array):
        return lambda x, i: (x[i], None)
    return lambda x, i: (x[0][x[2][i] : x[2][i + 1]], x[1][x[2][i] : x[2][i + 1]])


def column(columns: Any, k: int) -> Any:
    """The column of the row's k-th stored value."""
    return k if columns is None else columns[k]


@overload(column, inline="always", strict=False)
def _column(columns: Any, k: Any) -> Any:
    if isinstance(columns, types.NoneType):
        return lambda columns, k: k
    return lambda columns, k: np.uint64(columns[k])


@intrinsic
def _prefetch(typing_context, array, offset):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    """Ask for the cache line at a byte offset into an array. A hint: it reads nothing and cannot fault.

    Neither Numba nor NumPy offers one. On one Zen 5 core, gathering a million shuffled rows of 20 features and their
    targets took 28 ms with it, 62 ms without, and 38 ms with `np.take`; rows of 100 took 105, 156 and 196 ms.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        prefetch(builder, builder.gep(builder.bitcast(data, cgutils.voidptr_t), [arguments[1]]))
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


def prefetch_bytes(array: np.ndarray, offset: int, size: int) -> None:
    """Start loading the bytes that lie `offset` from an array's first. They may lie outside it."""


@overload(prefetch_bytes, inline="always", strict=False)
def _prefetch_bytes(array: Any, offset: Any, size: Any) -> Any:
    def request(array: Any, offset: Any, size: Any) -> None:
        for line in range(0, size, LINE_BYTES):
            _prefetch(array, offset + line)
        _prefetch(array, offset + size - 1)

    return request


@inline
def prefetch_row(array: np.ndarray, i: int) -> None:
    """For a C-ordered array."""
    prefetch_bytes(array, i * array.strides[0], min(array.strides[0], _PREFETCHED_BYTES))
