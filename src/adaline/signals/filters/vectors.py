"""Sixteen successive samples as one value in compiled code.

Numba vectorises a long loop, but cannot hold a short array in registers from one loop to the next. These few
operations can. Each is defined by its NumPy form, which runs when compiling is switched off. LLVM splits a vector to
fit the processor's registers. Arrays are contiguous, and nothing checks their bounds.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from adaline._common.jit import uncounted_kernel

LANES = 16
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    """The real and imaginary parts of complex samples alternate, as in an array."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.parts = dtype, 2 if isinstance(dtype, types.Complex) else 1
        super().__init__(f"Vector({dtype})")

    def llvm(self) -> Any:
        single = self.dtype.bitwidth == 32 * self.parts
        return ir.VectorType(ir.FloatType() if single else ir.DoubleType(), LANES * self.parts)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm()))


class _Code:
    """Writes the LLVM code of the function of the same name. An array comes as a pointer to its first element."""

    def __init__(self, context: Any, builder: Any, vector: _Vector) -> None:
        self._context, self._builder, self._dtype = context, builder, vector.dtype
        self._type, self._parts = vector.llvm(), vector.parts

    def _address(self, array: Any, start: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(array, [start], inbounds=True), self._type.as_pointer())

    def _shuffle(self, left: Any, right: Any, order: Sequence[int]) -> Any:
        return self._builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(order))(list(order)))

    def _window(self, left: Any, right: Any, start: int) -> Any:
        return self._shuffle(left, right, range(start * self._parts, (start + LANES) * self._parts))

    def zeros(self, _: Any) -> Any:
        return self._type([-0.0] * self._type.count)  # adding these changes nothing, so LLVM can leave it out

    def load(self, array: Any, start: Any) -> Any:
        return self._builder.load(self._address(array, start), align=4)

    def store(self, array: Any, start: Any, value: Any) -> Any:
        self._builder.store(value, self._address(array, start), align=4)
        return self._context.get_dummy_value()

    def add(self, left: Any, right: Any) -> Any:
        # Without a flag, Numba would let LLVM reorder separate sums into one chain, which is four times as slow.
        return self._builder.fadd(left, right, flags=("contract",))

    def add_multiple(self, total: Any, factor: Any, value: Any) -> Any:
        builder, kind, terms = self._builder, self._type, [(factor, value)]
        if self._parts == 2:
            swapped = self._shuffle(value, value, [i ^ 1 for i in range(kind.count)])
            times_i = builder.fmul(swapped, kind([-1.0, 1.0] * LANES), flags=("contract",))
            terms = [(builder.extract_value(factor, 0), value), (builder.extract_value(factor, 1), times_i)]
        for number, term in terms:
            single = builder.insert_element(kind(None), number, _INDEX(0))
            product = builder.fmul(self._shuffle(single, single, [0] * kind.count), term, flags=("contract",))
            total = self.add(total, product)
        return total

    def first(self, value: Any) -> Any:
        parts = [self._builder.extract_element(value, _INDEX(part)) for part in range(self._parts)]
        return parts[0] if self._parts == 1 else cgutils.make_anonymous_struct(self._builder, parts)

    def rest(self, value: Any) -> Any:
        return self._window(value, value, 1)

    def correlate_lanes(self, factors: Any, signal: Any, start: Any) -> Any:
        # Shuffling two vectors is quicker than sixteen loads that straddle cache lines.
        builder, sums = self._builder, [self.zeros(None)] * 4
        left, right = self.load(signal, start), self.load(signal, builder.add(start, start.type(LANES)))
        for j in range(LANES):
            factor = builder.load(builder.gep(factors, [builder.add(start, start.type(j))], inbounds=True))
            if self._parts == 2:
                factor = builder.insert_value(factor, builder.fneg(builder.extract_value(factor, 1)), 1)
            sums[j % 4] = self.add_multiple(sums[j % 4], factor, self._window(left, right, j))
        return self.add(self.add(sums[0], sums[1]), self.add(sums[2], sums[3]))


def _compiled(types_of: Callable[[_Vector], Any]) -> Callable[[Any], Any]:
    """Compile a function's calls with `_Code`. `types_of` gives its signature for the first argument's sample type."""

    def register(function: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            code = _Code(context, builder, _Vector(signature.args[0].dtype))
            arguments = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return getattr(code, function.__name__)(*arguments)

        def signature(first: Any, second: Any = None, third: Any = None) -> Any:
            return types_of(_Vector(first.dtype))

        type_callable(function)(lambda _: signature)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


@_compiled(lambda vector: vector(vector.dtype[::1]))
def zeros(array: np.ndarray) -> Any:
    """Zeros of the array's type."""
    return np.zeros(LANES, array.dtype)


@_compiled(lambda vector: vector(vector.dtype[::1], types.intp))
def load(array: np.ndarray, start: int) -> Any:
    return array[start : start + LANES].copy()


@_compiled(lambda vector: types.void(vector.dtype[::1], types.intp, vector))
def store(array: np.ndarray, start: int, value: Any) -> None:
    array[start : start + LANES] = value


@_compiled(lambda vector: vector(vector, vector))
def add(left: Any, right: Any) -> Any:
    return left + right


@_compiled(lambda vector: vector(vector, vector.dtype, vector))
def add_multiple(total: Any, factor: Any, value: Any) -> Any:
    return total + total.dtype.type(factor) * value


@_compiled(lambda vector: vector.dtype(vector))
def first(value: Any) -> Any:
    return value[0]


@_compiled(lambda vector: vector(vector))
def rest(value: Any) -> Any:
    """The lanes after the first, moved down by one."""
    return np.roll(value, -1)


@_compiled(lambda vector: vector(vector.dtype[::1], vector.dtype[::1], types.intp))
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
        total = add(total, correlate_lanes(factors, signal, group * LANES))
    return total
