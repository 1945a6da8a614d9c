"""Taking subnormal numbers for zero in a compiled loop.

When a signal falls to digital silence, weights and running powers decay into the subnormal range, and rounding keeps
them there. An x86 processor is slow on such numbers, so a kernel has it flush them while it runs. That setting belongs
to the thread, and the kernel must put it back before it returns. Other processors are left as they are.
"""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from adaline._common.llvm import WORD, call

FLUSHES = platform.machine().lower() in ("x86_64", "amd64")
_FLUSH_RESULTS, _FLUSH_OPERANDS = 1 << 15, 1 << 6  # bits of the control register, MXCSR


def flush_subnormals() -> int:
    """Return the earlier mode, for `restore_mode`. Outside compiled code, both do nothing."""
    return 0


def restore_mode(mode: int) -> None:
    pass


type_callable(flush_subnormals)(lambda _: lambda: types.uint32)
type_callable(restore_mode)(lambda _: lambda mode: types.void)


def _set_mode(builder: Any, mode: Any) -> None:
    if FLUSHES:
        call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), cgutils.alloca_once_value(builder, mode))


@lower_builtin(flush_subnormals)
def _flush(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    place = cgutils.alloca_once_value(builder, WORD(0))
    if FLUSHES:
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), place)
    mode = builder.load(place)
    _set_mode(builder, builder.or_(mode, WORD(_FLUSH_RESULTS | _FLUSH_OPERANDS)))
    return mode


@lower_builtin(restore_mode, types.uint32)
def _restore(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    _set_mode(builder, values[0])
    return context.get_dummy_value()
