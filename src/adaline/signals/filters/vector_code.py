"""The Numba type of a vector, and the LLVM code of the operations in `vectors.py`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from adaline._common.llvm import FUSED, WORD, add_product, call, shuffle, spread

LANES = 16
_INTERLEAVED = np.arange(2 * LANES).reshape(2, -1).T.ravel()


class Vector(types.Type):
    """The real and imaginary parts of complex samples alternate, as in an array."""

    def __init__(self, dtype: Any) -> None:
        self.dtype, self.parts = dtype, 2 if isinstance(dtype, types.Complex) else 1
        self.real = dtype.underlying_float if self.parts == 2 else dtype
        super().__init__(f"Vector({dtype})")

    def llvm(self) -> Any:
        element = {types.boolean: ir.IntType(1), types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        return ir.VectorType(element[self.real], LANES * self.parts)


register_model(Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm()))


class _Code:
    """Writes the LLVM code of the function of the same name. An array comes as a pointer to its first element."""

    def __init__(self, context: Any, builder: Any, vector: Vector) -> None:
        self._context, self._builder, self._real = context, builder, vector.real
        self._type, self._parts = vector.llvm(), vector.parts

    def _address(self, array: Any, start: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(array, [start], inbounds=True), self._type.as_pointer())

    def _shuffle(self, left: Any, right: Any, order: Iterable[int]) -> Any:
        return shuffle(self._builder, left, right, order)

    def operand(self, value: Any, kind: Any, scales: bool) -> Any:
        """Widen a number or a real vector. What `scales` a complex sample applies to both of its parts."""
        if not isinstance(kind, Vector):
            value = spread(self._builder, self._context.cast(self._builder, value, kind, self._real), LANES)
        if value.type.count == self._type.count:
            return value
        return self._shuffle(value, value if scales else value.type(None), _INTERLEAVED)

    def _window(self, left: Any, right: Any, start: int) -> Any:
        return self._shuffle(left, right, range(start * self._parts, (start + LANES) * self._parts))

    def zeros(self, _: Any) -> Any:
        return self._type([-0.0] * self._type.count)  # adding these changes nothing, so LLVM can leave it out

    def load(self, array: Any, start: Any) -> Any:
        return self._builder.load(self._address(array, start), align=4)

    def store(self, array: Any, start: Any, value: Any) -> Any:
        self._builder.store(value, self._address(array, start), align=4)
        return self._context.get_dummy_value()

    def _add(self, left: Any, right: Any) -> Any:
        return self._builder.fadd(left, right, flags=FUSED)

    def add_multiple(self, total: Any, factor: Any, value: Any) -> Any:
        builder, kind, terms = self._builder, self._type, [(factor, value)]
        if self._parts == 2:
            swapped = self._shuffle(value, value, [i ^ 1 for i in range(kind.count)])
            times_i = builder.fmul(swapped, kind([-1.0, 1.0] * LANES), flags=FUSED)
            terms = [(builder.extract_value(factor, 0), value), (builder.extract_value(factor, 1), times_i)]
        for number, term in terms:
            total = add_product(builder, total, spread(builder, number, kind.count), term)
        return total

    def inner(self, left: Any, right: Any) -> Any:
        product = self._builder.fmul(left, right, flags=FUSED)
        if self._parts == 1:
            return product
        return self._add(*(self._shuffle(product, product, range(part, 2 * LANES, 2)) for part in (0, 1)))

    def pick(self, value: Any, lane: Any) -> Any:
        start = self._builder.mul(lane, lane.type(self._parts))
        places = [self._builder.add(start, start.type(part)) for part in range(self._parts)]
        parts = [self._builder.extract_element(value, place) for place in places]
        return parts[0] if self._parts == 1 else cgutils.make_anonymous_struct(self._builder, parts)

    def _scan(self, terms: Any, start: Any, combine: Callable[[Any, Any, np.ndarray], Any]) -> Any:
        """Combine each lane with those 1, 2, 4 and 8 before it, and so with all. `combine` is told how far they lie."""
        # With +0, LLVM would shift by AVX-512's expand, which on AMD makes separate scans wait for each other.
        nothing = self.zeros(None)
        result = self._window(nothing, terms, LANES - 1)
        for distance in (1, 2, 4, 8):
            result = combine(result, self._window(nothing, result, LANES - distance), np.full(LANES, distance))
        return combine(result, spread(self._builder, start, LANES), np.arange(LANES))  # last, as it is known last

    def sums_before(self, terms: Any, start: Any, keep: Any) -> Any:
        keeps, power = spread(self._builder, keep, LANES), f"llvm.pow.v{LANES}{keep.type.intrinsic_name}"

        def combine(own: Any, earlier: Any, distances: np.ndarray) -> Any:
            kept = call(self._builder, power, self._type, keeps, self._type(distances.tolist()))  # folds to a constant
            return add_product(self._builder, own, kept, earlier)

        return self._scan(terms, start, combine)

    def peaks_before(self, terms: Any, start: Any) -> Any:
        builder = self._builder
        return self._scan(terms, start, lambda a, b, _: builder.select(builder.fcmp_ordered(">", a, b), a, b))

    def first_lanes(self, array: Any) -> Any:
        builder, result = self._builder, ir.VectorType(self._type.element, LANES)(None)
        for k in range(LANES):
            value = builder.extract_element(self.load(array, cgutils.intp_t(k * LANES)), WORD(0))
            result = builder.insert_element(result, value, WORD(k))
        return result

    def rest(self, value: Any) -> Any:
        return self._window(value, value, 1)

    def _pair(self, both: Any) -> Any:
        halves = (self._shuffle(both, both, range(start, start + LANES)) for start in (0, LANES))
        return cgutils.pack_array(self._builder, list(halves))

    def interleave(self, even: Any, odd: Any) -> Any:
        return self._pair(self._shuffle(even, odd, _INTERLEAVED))

    def separate(self, low: Any, high: Any) -> Any:
        return self._pair(self._shuffle(low, high, np.argsort(_INTERLEAVED)))

    def correlate_lanes(self, factors: Any, signal: Any, start: Any) -> Any:
        # Shuffling two vectors is quicker than sixteen loads that straddle cache lines, and four such loads are free.
        builder, sums = self._builder, [self.zeros(None)] * 4
        left, right = self.load(signal, start), self.load(signal, builder.add(start, start.type(LANES)))
        for j in range(LANES):
            place = builder.add(start, start.type(j))
            factor = builder.load(builder.gep(factors, [place], inbounds=True))
            if self._parts == 2:
                factor = builder.insert_value(factor, builder.fneg(builder.extract_value(factor, 1)), 1)
            window = self.load(signal, place) if j % 4 == 3 else self._window(left, right, j)
            sums[j % 4] = self.add_multiple(sums[j % 4], factor, window)
        return self._add(self._add(sums[0], sums[1]), self._add(sums[2], sums[3]))


def compiled(types_of: Callable[[Vector], Any]) -> Callable[[Any], Any]:
    """Compile a function's calls with `_Code`. `types_of` gives its signature for the first argument's sample type."""

    def register(function: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            code = _Code(context, builder, Vector(signature.args[0].dtype))
            arguments = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            return getattr(code, function.__name__)(*arguments)

        def signature(first: Any, second: Any = None, third: Any = None) -> Any:
            return types_of(Vector(first.dtype))

        type_callable(function)(lambda _: signature)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def elementwise(function: Any, write: Callable[..., Any], scaling: tuple[int, ...] = (), test: bool = False) -> None:
    """Compile a function of vectors and numbers. The arguments at the `scaling` places are factors or conditions."""

    def widest(kinds: Iterable[Any]) -> Any:
        vectors = [kind for kind in kinds if isinstance(kind, Vector)]
        return max(vectors, key=lambda kind: (kind.dtype != types.boolean, kind.parts), default=None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code, operands = _Code(context, builder, widest(signature.args)), zip(values, signature.args, strict=True)
        return write(builder, *(code.operand(*operand, place in scaling) for place, operand in enumerate(operands)))

    def result(left: Any, right: Any, third: Any = None) -> Vector | None:
        vector = widest([left, right, third])
        return Vector(types.boolean) if vector and test else vector

    type_callable(function)(lambda _: result)
    pairs = (Vector, Vector), (Vector, types.Number), (types.Number, Vector)
    for kinds in (*pairs, (Vector, types.Any, types.Any)):
        lower_builtin(function, *kinds)(lower)
