"""Small pieces of LLVM code, for the loops that are vectorised by hand. `builder` is llvmlite's `IRBuilder`."""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

WORD = ir.IntType(32)
# Without a flag, Numba would let LLVM reorder separate sums into one chain, which is four times as slow.
FUSED = ("contract",)


def has_avx512(context: Any) -> bool:
    return "+avx512f" in context.codegen().magic_tuple()[2]


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's intrinsic functions, whose `result` has the given type."""
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def shuffle(builder: Any, left: Any, right: Any, order: Iterable[int]) -> Any:
    """Pick lanes by number. Those of `right` are numbered after those of `left`."""
    numbers = [int(number) for number in order]
    return builder.shuffle_vector(left, right, ir.VectorType(WORD, len(numbers))(numbers))


def spread(builder: Any, number: Any, lanes: int) -> Any:
    """A vector with the number in every lane."""
    lone = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, WORD(0))
    return shuffle(builder, lone, lone, [0] * lanes)


def add_product(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """For vectors. As one operation, it is rounded alike in every copy that LLVM makes of a loop."""
    kind = total.type
    return call(builder, f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}", kind, left, right, total)


def prefetch(builder: Any, address: Any) -> None:
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, WORD(0), WORD(3), WORD(1))  # data, to be read, into L1
