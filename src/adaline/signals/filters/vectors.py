"""Sixteen successive samples as one value in compiled code.

Numba vectorises a long loop, but cannot hold a short array in registers from one loop to the next. These few
operations can. Each is defined by its NumPy form, which runs when compiling is switched off. LLVM splits a vector to
fit the processor's registers. Arrays are contiguous, and nothing checks their bounds.

Arithmetic and comparisons work as on arrays, with real numbers spread over the lanes. A factor or a divisor is real.
"""

import operator
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from adaline._common.jit import uncounted_kernel
from adaline._common.llvm import FUSED
from adaline.signals.filters.vector_code import LANES as LANES
from adaline.signals.filters.vector_code import Vector, compiled, elementwise


def where(condition: Any, chosen: Any, other: Any) -> Any:
    return np.where(condition, chosen, other)


elementwise(where, ir.IRBuilder.select, scaling=(0,))
elementwise(operator.add, partial(ir.IRBuilder.fadd, flags=FUSED))
elementwise(operator.sub, partial(ir.IRBuilder.fsub, flags=FUSED))
elementwise(operator.mul, partial(ir.IRBuilder.fmul, flags=FUSED), scaling=(0, 1))
elementwise(operator.truediv, partial(ir.IRBuilder.fdiv, flags=FUSED), scaling=(1,))
elementwise(operator.gt, lambda builder, left, right: builder.fcmp_ordered(">", left, right), test=True)


@compiled(lambda vector: vector(vector.dtype[::1]))
def zeros(array: np.ndarray) -> Any:
    """Zeros of the array's type."""
    return np.zeros(LANES, array.dtype)


@compiled(lambda vector: vector(vector.dtype[::1], types.intp))
def load(array: np.ndarray, start: int) -> Any:
    return array[start : start + LANES].copy()


@compiled(lambda vector: types.void(vector.dtype[::1], types.intp, vector))
def store(array: np.ndarray, start: int, value: Any) -> None:
    array[start : start + LANES] = value


@compiled(lambda vector: vector(vector, vector.dtype, vector))
def add_multiple(total: Any, factor: Any, value: Any) -> Any:
    return total + total.dtype.type(factor) * value


@compiled(lambda vector: Vector(vector.real)(vector, vector))
def inner(left: Any, right: Any) -> Any:
    """The real part of one times the conjugate of the other; of a vector and itself, the power."""
    return (left * right.conj()).real


@compiled(lambda vector: vector.dtype(vector, types.intp))
def pick(value: Any, lane: int) -> Any:
    return value[lane]


@compiled(lambda vector: vector(vector, vector.dtype, vector.dtype))
def sums_before(terms: Any, start: float, keep: float) -> Any:
    """A real sum before each term is added to it, by ``total = keep·total + term``. `keep` is a constant."""
    return np.array(list(accumulate(terms[:-1], lambda total, term: keep * total + term, initial=start)))


@compiled(lambda vector: vector(vector, vector.dtype))
def peaks_before(terms: Any, start: float) -> Any:
    """The largest of `start` and the terms before each lane. None of them is negative."""
    return np.maximum.accumulate(np.r_[start, terms[:-1]])


@compiled(lambda vector: Vector(vector.real)(vector.dtype[::1]))
def first_lanes(array: np.ndarray) -> Any:
    """The real part of the first lane of each of the array's first sixteen vectors."""
    return array[: LANES * LANES : LANES].real.copy()


@compiled(lambda vector: vector(vector))
def rest(value: Any) -> Any:
    """The lanes after the first, moved down by one."""
    return np.roll(value, -1)


@compiled(lambda vector: types.UniTuple(vector, 2)(vector, vector))
def interleave(even: Any, odd: Any) -> Any:
    """The two halves of the sequence that takes a lane from each of two real vectors in turn."""
    return np.column_stack([even, odd]).reshape(2, LANES)


@compiled(lambda vector: types.UniTuple(vector, 2)(vector, vector))
def separate(low: Any, high: Any) -> Any:
    """The inverse of `interleave`."""
    return np.r_[low, high].reshape(LANES, 2).T


@compiled(lambda vector: vector(vector.dtype[::1], vector.dtype[::1], types.intp))
def correlate_lanes(factors: np.ndarray, signal: np.ndarray, start: int) -> Any:
    """The sixteen terms of `correlate` from `start` on. It reads 32 samples of the signal."""
    return np.correlate(signal[start : start + 2 * LANES - 1], factors[start : start + LANES])


@uncounted_kernel
def add_term(total: Any, factors: np.ndarray, signal: np.ndarray, j: int) -> Any:
    """Add term j of `correlate`."""
    return add_multiple(total, factors[np.uint64(j)].conjugate(), load(signal, j))


@uncounted_kernel
def correlate(total: Any, factors: np.ndarray, signal: np.ndarray, count: int) -> Any:
    """Add to lane m the sum of ``conj(factors[j]) · signal[j + m]`` over the first `count` factors."""
    for j in range(count & -LANES, count):
        total = add_term(total, factors, signal, j)
    for group in range(count // LANES):
        total = total + correlate_lanes(factors, signal, group * LANES)
    return total


@uncounted_kernel
def correlate_two(totals: tuple[Any, Any], one: np.ndarray, other: np.ndarray, signal: np.ndarray, count: int) -> Any:
    """`correlate` with two sets of factors. They share the shuffling of the signal, which is much of the work."""
    first, second = totals
    for j in range(count & -LANES, count):
        first, second = add_term(first, one, signal, j), add_term(second, other, signal, j)
    for group in range(count // LANES):
        first = first + correlate_lanes(one, signal, group * LANES)
        second = second + correlate_lanes(other, signal, group * LANES)
    return first, second
