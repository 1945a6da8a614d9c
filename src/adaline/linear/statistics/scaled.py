"""Products of wide, dense, standardised rows, which are formed only a piece at a time."""

from functools import reduce
from operator import iadd

import numpy as np

from adaline._common.threads import ordered_reduce
from adaline.linear.statistics.rows import part_rows, spans

_PIECE_ASPECT, _LEAST_PIECE_VALUES, _MOST_PIECE_VALUES = (
    4,
    2**18,
    2**26,
)  # a piece is 4 times as long as wide, if it can
_WIDE = 1000  # from here on BLAS's own threads share out a product well


def scaled_products(x: np.ndarray, centre: np.ndarray, gain: np.ndarray, of_rows: bool, dtype: type) -> np.ndarray:
    """ZᵀZ, or Z·Zᵀ with `of_rows`, for Z = (x − centre)·gain. The centre comes off before x is rounded to `dtype`."""
    length, width = x.shape[::-1] if of_rows else x.shape
    values = min(max(_PIECE_ASPECT * width**2, _LEAST_PIECE_VALUES), _MOST_PIECE_VALUES)
    factors: np.ndarray = gain.astype(dtype)

    @np.errstate(over="ignore", invalid="ignore")  # an overflow of float32 makes the factorisation fail
    def product(span: slice) -> np.ndarray:
        piece, columns = (x[:, span], span) if of_rows else (x[span], slice(None))
        z = np.subtract(piece, centre[columns], out=np.empty_like(piece, dtype), casting="same_kind")
        z *= factors[columns]
        return z @ z.T if of_rows else z.T @ z

    def on_part(part: slice) -> np.ndarray:
        pieces = spans(part.stop - part.start, values // width)
        return reduce(iadd, (product(slice(part.start + span.start, part.start + span.stop)) for span in pieces))

    size = length if width >= _WIDE else part_rows(x.T if of_rows else x, width)
    return ordered_reduce(on_part, iadd, spans(length, size))
