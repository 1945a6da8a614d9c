"""The one way in which loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np

from adaline._common.kernel_cache import KernelCache

# Full fastmath would assume NaN away, and the callers rely on seeing it.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first call, and keep the machine code on disk where some folder is writable."""
    if numba.config.DISABLE_JIT:  # for debugging; compiled code does not warn of overflow either
        return np.errstate(all="ignore")(function)
    dispatcher = numba.njit(function, **(_OPTIONS | options))
    with suppress(RuntimeError, OSError):  # no writable folder, or no source to tell versions apart by
        dispatcher._cache = KernelCache(function)
    return dispatcher


def uncounted_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that makes no arrays, and so need not count references to those that it slices and hands on."""
    return kernel(function, _nrt=False, forceinline=True)


def inline(function: Callable[..., Any]) -> Any:
    """A helper that is compiled into the kernels that call it."""
    return numba.njit(function, inline="always", **_OPTIONS)


def entry_point(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments like these. A call skips the check of their types, and so 0.4 µs."""
    return compiled if numba.config.DISABLE_JIT else compiled.compile(tuple(map(numba.typeof, arguments)))
