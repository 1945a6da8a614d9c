"""The online solver's innermost loop, written with LLVM's vector type.

Numba's own vector loop checks its arrays for overlap on each entry, and totals the lanes of each sum separately. On one
Zen 5 core, cached rows of 20 features took 8 ns each with this loop, 13 ns with the same sweep in plain Numba, and
16 ns one row at a time; rows of 100 took 19, 27 and 30 ns. With AVX2 alone only narrow rows gain.
"""

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from adaline._common.alignment import CACHE_LINE, aligned
from adaline._common.llvm import FUSED, WORD, add_product, call, has_avx512, prefetch, shuffle, spread

GROUP = 4  # rows in a sweep
WEIGHTS, CENTRE, GAIN = range(GROUP, GROUP + 3)  # the rows of a workspace, after those of the group's inputs


def workspace(centre: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Each row starts on a cache line, and is padded with zeros to a whole number of lines."""
    width = -(-len(gain) // CACHE_LINE) * CACHE_LINE
    space = aligned(np.zeros, (GAIN + 1, width))
    space[CENTRE, : len(gain)], space[GAIN, : len(gain)] = centre, gain
    return space


def sweep(space: np.ndarray, keep: float, changes: Any, x: np.ndarray, first: int, ahead: int) -> tuple[Any, Any]:
    """Take the last group's steps, and standardise the group from row `first` on. Return its outputs and Gram matrix.

    `x` is C-ordered, and its last row stands in for any past the end. The group that lies `ahead` rows further on is
    prefetched. This body runs only under NUMBA_DISABLE_JIT.
    """
    z, (weights, centre, gain) = np.split(space[:, : x.shape[1]], [GROUP])
    weights[:] = keep * weights + changes @ z
    z[:] = (x.take(range(first, first + GROUP), axis=0, mode="clip") - centre) * gain
    return z @ weights, z @ z.T


@overload(sweep, strict=False, inline="always")
def _compiled(space: Any, keep: Any, changes: Any, x: Any, first: Any, ahead: Any) -> Any:
    return lambda space, keep, changes, x, first, ahead: _sweep(space, keep, changes, x, first, ahead)


@intrinsic
def _sweep(typing_context, space, keep, changes, x, first, ahead):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
    numbers = types.UniTuple(types.float64, GROUP)
    result = types.Tuple([numbers, types.UniTuple(numbers, GROUP)])
    return result(space, types.float64, numbers, x, types.intp, types.intp), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    wide = has_avx512(context)
    lanes = CACHE_LINE if wide else CACHE_LINE // 2
    vector, index = ir.VectorType(ir.DoubleType(), lanes), cgutils.intp_t
    space, x = (context.make_array(signature.args[k])(context, builder, arguments[k]) for k in (0, 3))
    keep, changes, first, ahead = arguments[1], cgutils.unpack_tuple(builder, arguments[2]), arguments[4], arguments[5]
    (count, features), stored = cgutils.unpack_tuple(builder, x.shape), ir.VectorType(x.data.type.pointee, lanes)
    wanted = [builder.add(first, index(k)) for k in range(GROUP)]
    rows = [builder.select(builder.icmp_signed("<", row, count), row, builder.sub(count, index(1))) for row in wanted]

    def address(array: Any, row: Any, column: Any, kind: Any = vector) -> Any:
        offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
        return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())

    pairs = [(WEIGHTS, k) for k in range(GROUP)] + list(combinations_with_replacement(range(GROUP), 2))
    sums = {pair: cgutils.alloca_once_value(builder, vector(None)) for pair in pairs}

    def add_to_sums(own: list[Any], chosen: list[tuple[int, int]]) -> None:
        for a, b in chosen:
            builder.store(add_product(builder, builder.load(sums[a, b]), own[a], own[b]), sums[a, b])

    def on_columns(column: Any, mask: Any = None) -> None:
        own = [builder.load(address(space, index(k), column), align=8) for k in range(GAIN + 1)]
        own[WEIGHTS] = builder.fmul(own[WEIGHTS], spread(builder, keep, lanes), flags=FUSED)
        for k in range(GROUP):
            own[WEIGHTS] = add_product(builder, own[WEIGHTS], spread(builder, changes[k], lanes), own[k])
            prefetch(builder, address(x, builder.add(rows[k], ahead), column, ir.IntType(8)))
            place = address(x, rows[k], column, stored)
            if mask is None:
                values = builder.load(place, align=4)
            else:
                name = f"llvm.masked.load.v{lanes}{stored.element.intrinsic_name}.p0"
                values = call(builder, name, stored, place, WORD(4), mask, stored(None))
            values = values if stored == vector else builder.fpext(values, vector)
            own[k] = builder.fmul(builder.fsub(values, own[CENTRE]), own[GAIN])
        for k in range(WEIGHTS + 1):
            builder.store(own[k], address(space, index(k), column), align=8)
        add_to_sums(own, pairs if wide else pairs[:GROUP])

    last = builder.and_(builder.sub(features, index(1)), index(-lanes))  # the last vector may reach past a row's end
    with cgutils.for_range_slice(builder, index(0), last, index(lanes)) as (column, _):
        on_columns(column)
    left_over = spread(builder, builder.sub(features, last), lanes)
    on_columns(last, builder.icmp_signed("<", left_over.type(list(range(lanes))), left_over))
    if not wide:  # all the sums at once would not fit in the registers
        with cgutils.for_range_slice(builder, index(0), features, index(lanes)) as (column, _):
            add_to_sums([builder.load(address(space, index(k), column), align=8) for k in range(GROUP)], pairs[GROUP:])

    # Neighbouring lanes of two vectors are added at a time, until each lane holds one whole sum.
    totals = [builder.load(total) for total in sums.values()] + [vector(None)] * (-len(sums) % lanes)
    for _ in range(lanes.bit_length() - 1):
        totals = [
            builder.fadd(*(shuffle(builder, left, right, range(odd, 2 * lanes, 2)) for odd in (0, 1)))
            for left, right in zip(totals[::2], totals[1::2], strict=True)
        ]
    found = {pair: builder.extract_element(totals[k // lanes], WORD(k % lanes)) for k, pair in enumerate(pairs)}
    outputs = cgutils.pack_array(builder, [found[WEIGHTS, k] for k in range(GROUP)])
    gram = [cgutils.pack_array(builder, [found[min(a, b), max(a, b)] for b in range(GROUP)]) for a in range(GROUP)]
    return context.make_tuple(builder, signature.return_type, [outputs, cgutils.pack_array(builder, gram)])
