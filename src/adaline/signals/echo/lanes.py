"""Sixteen complex numbers as one value in compiled code, so that sixteen bands are computed at once.

The Kalman filter's covariance update has short loops over taps and sums that should stay in registers, so it is
vectorised by hand, across bands. `Lanes` is a pair of LLVM vectors, which LLVM splits to fit whatever registers the
processor has.

A *table* is a float32 array of shape (groups, rows, 2, LANES): for each group of bands and each row, the real parts
and then the imaginary parts. A *spectrum* is a contiguous complex64 or float32 array with one value for each band.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from adaline._common import llvm
from adaline._common.alignment import aligned

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_PAIR = ir.LiteralStructType([_VECTOR, _VECTOR])
_FUSE = ("contract", "reassoc")


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PAIR))


def table(groups: int, rows: int) -> np.ndarray:
    """A table of zeros that starts on a cache line, so that no vector straddles two."""
    return aligned(np.zeros, (groups, rows, 2, LANES), np.float32)


def _parts(builder: Any, value: Any) -> tuple[Any, Any]:
    return builder.extract_value(value, 0), builder.extract_value(value, 1)


def _pair(builder: Any, real: Any, imaginary: Any) -> Any:
    return builder.insert_value(builder.insert_value(_PAIR(None), real, 0), imaginary, 1)


def _addresses(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> list[Any]:
    """Two vectors in a row: at a group and a row of a table, or at a group of a spectrum."""
    fields, index = context.make_array(kind)(context, builder, array), indices[0]
    if len(indices) == 2:
        index = builder.add(builder.mul(index, builder.extract_value(fields.shape, 1)), indices[1])
    vectors = 1 if kind.ndim == 1 and kind.dtype == types.float32 else 2
    start = builder.bitcast(fields.data, _VECTOR.as_pointer())
    first = builder.gep(start, [builder.mul(index, cgutils.intp_t(vectors))], inbounds=True)
    return [first, builder.gep(first, [cgutils.intp_t(1)])]


@intrinsic
def load(_: Any, table: Any, group: Any, row: Any) -> Any:
    """One row of one group of a table."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, table, *values)
        return _pair(builder, *(builder.load(address, align=4) for address in addresses))

    return _LANES(table, types.intp, types.intp), generate


@intrinsic
def store(_: Any, table: Any, group: Any, row: Any, value: Any) -> Any:
    """Overwrite one row of one group of a table."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        addresses = _addresses(context, builder, table, *values[:3])
        for part, address in zip(_parts(builder, values[3]), addresses, strict=True):
            builder.store(part, address, align=4)

    return types.void(table, types.intp, types.intp, value), generate


@intrinsic
def read(_: Any, spectrum: Any, group: Any) -> Any:
    """One group of a spectrum's bands."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, spectrum, *values[:2])
        if spectrum.dtype == types.float32:
            return _pair(builder, builder.load(addresses[0], align=4), _VECTOR(None))
        low, high = (builder.load(address, align=4) for address in addresses)
        return _pair(builder, *(llvm.shuffle(builder, low, high, range(part, 2 * LANES, 2)) for part in (0, 1)))

    return _LANES(spectrum, types.intp), generate


@intrinsic
def write(_: Any, spectrum: Any, group: Any, value: Any) -> Any:
    """Overwrite one group of a spectrum's bands. A real spectrum takes the real parts."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        addresses = _addresses(context, builder, spectrum, *values[:2])
        real, imaginary = _parts(builder, values[2])
        if spectrum.dtype == types.float32:
            builder.store(real, addresses[0], align=4)
            return
        for address, order in zip(addresses, np.arange(2 * LANES).reshape(2, -1).T.reshape(2, -1), strict=True):
            builder.store(llvm.shuffle(builder, real, imaginary, order), address, align=4)

    return types.void(spectrum, types.intp, value), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """A real number in every lane."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return _pair(builder, llvm.spread(builder, values[0], LANES), _VECTOR(None))

    return _LANES(types.float32), generate


def _operation(formula: Callable[..., tuple[Any, Any]]) -> Any:
    """An operation on two values, from a formula in their real and imaginary parts a + bi and c + di."""

    def generate(_: Any, builder: Any, __: Any, values: Any) -> Any:
        add, subtract, multiply = (
            lambda x, y, method=method: method(x, y, flags=_FUSE)
            for method in (builder.fadd, builder.fsub, builder.fmul)
        )
        return _pair(
            builder, *formula(add, subtract, multiply, *_parts(builder, values[0]), *_parts(builder, values[1]))
        )

    return intrinsic(lambda _, left, right: (_LANES(_LANES, _LANES), generate))


def _register(symbols: tuple[Any, ...], operation: Any) -> None:
    for symbol in symbols:
        overload(symbol)(lambda x, y: (lambda x, y: operation(x, y)) if x == y == _LANES else None)


_register((operator.add, operator.iadd), _operation(lambda add, sub, mul, a, b, c, d: (add(a, c), add(b, d))))
_register((operator.sub, operator.isub), _operation(lambda add, sub, mul, a, b, c, d: (sub(a, c), sub(b, d))))
_register(
    (operator.mul,),
    _operation(lambda add, sub, mul, a, b, c, d: (sub(mul(a, c), mul(b, d)), add(mul(a, d), mul(b, c)))),
)
# x times the conjugate of y.
times_conjugate = _operation(lambda add, sub, mul, a, b, c, d: (add(mul(a, c), mul(b, d)), sub(mul(b, c), mul(a, d))))
# x times the real part of y.
scaled = _operation(lambda add, sub, mul, a, b, c, d: (mul(a, c), mul(b, c)))
# The real part of x times the conjugate of y; of x and x, the power.
inner = _operation(lambda add, sub, mul, a, b, c, d: (add(mul(a, c), mul(b, d)), _VECTOR(None)))
