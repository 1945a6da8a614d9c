"""The innermost loop of the Gram matrix, written with LLVM's vector type.

Numba vectorises only along a loop, so in plain Numba the rows must be transposed and each sum gathered from its
vector's lanes. On one Zen 5 core, rows of 20 features took 13 ns each with this loop, 24 ns in plain Numba and 23 ns in
OpenBLAS; rows of 96 took 145, 190 and 250 ns. With AVX2 alone it equals OpenBLAS's product, but needs no other pass.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from adaline._common.llvm import add_product, has_avx512, spread

BLOCK = 8  # columns; a cache line of float64


def add_block_product(tile: np.ndarray, count: int, a: int, b: int, total: np.ndarray) -> None:
    """Add the products of columns a to a + 8 with columns b to b + 8, over `count` rows. Both arrays are C-ordered."""
    total[a : a + BLOCK, b : b + BLOCK] += tile[:count, a : a + BLOCK].T @ tile[:count, b : b + BLOCK]


@overload(add_block_product, strict=False)
def _compiled(tile: Any, count: Any, a: Any, b: Any, total: Any) -> Any:
    def add(tile: Any, count: Any, a: Any, b: Any, total: Any) -> None:
        _add(tile, count, a, b, total)

    return add


@intrinsic
def _add(typing_context, tile, count, a, b, total):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    return types.void(tile, types.intp, types.intp, types.intp, total), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    count, a, b = arguments[1:4]
    vector = ir.VectorType(ir.DoubleType(), BLOCK)
    tile, total = 0, 4  # their places among the arguments

    def address(position: int, row: Any, column: Any) -> Any:
        kind = signature.args[position]
        array = context.make_array(kind)(context, builder, arguments[position])
        return cgutils.get_item_pointer(context, builder, kind, array, [row, column])

    def vector_at(position: int, row: Any, column: Any) -> Any:
        return builder.bitcast(address(position, row, column), vector.as_pointer())

    # Eight running sums take 8 of AVX-512's 32 registers, but all 16 of AVX2's, which therefore takes four at a time.
    at_once = BLOCK if has_avx512(context) else BLOCK // 2
    for first in range(0, BLOCK, at_once):
        columns = [builder.add(a, a.type(first + k)) for k in range(at_once)]
        sums = [cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in columns]
        with cgutils.for_range(builder, count) as loop:
            right = builder.load(vector_at(tile, loop.index, b), align=8)
            for column, running in zip(columns, sums, strict=True):
                left = spread(builder, builder.load(address(tile, loop.index, column)), BLOCK)
                builder.store(add_product(builder, builder.load(running), left, right), running)
        for column, running in zip(columns, sums, strict=True):
            place = vector_at(total, column, b)
            builder.store(builder.fadd(builder.load(place, align=8), builder.load(running)), place, align=8)
    return context.get_dummy_value()
