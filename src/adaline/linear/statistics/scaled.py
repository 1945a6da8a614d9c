"""Products of wide, dense, standardised rows, which are formed only a piece at a time."""

from functools import reduce
from operator import iadd

import numpy as np

from adaline._common.threads import ordered_reduce
from adaline.linear.statistics.rows import part_rows, spans

_PIECE_ASPECT = 4  # columns for each row, as far as the next two allow
_LEAST_PIECE_VALUES, _MOST_PIECE_VALUES = 2**18, 2**26
_MANY_ROWS = 1000  # from here on BLAS's own threads share out a product well


def scaled_products(x: np.ndarray, centre: np.ndarray, gain: np.ndarray, dtype: type) -> np.ndarray:
    """Z·Zᵀ for Z = (x − centre)·gain. The centre comes off before x is rounded to `dtype`."""
    count, features = x.shape
    values = min(max(_PIECE_ASPECT * count**2, _LEAST_PIECE_VALUES), _MOST_PIECE_VALUES)
    factors: np.ndarray = gain.astype(dtype)

    @np.errstate(over="ignore", invalid="ignore")  # an overflow of float32 makes the factorisation fail
    def product(columns: slice) -> np.ndarray:
        piece = x[:, columns]
        z = np.subtract(piece, centre[columns], out=np.empty_like(piece, dtype), casting="same_kind")
        z *= factors[columns]
        return z @ z.T

    def on_part(part: slice) -> np.ndarray:
        pieces = spans(part.stop - part.start, values // count)
        return reduce(iadd, (product(slice(part.start + span.start, part.start + span.stop)) for span in pieces))

    return ordered_reduce(on_part, iadd, spans(features, features if count >= _MANY_ROWS else part_rows(x.T, count)))
