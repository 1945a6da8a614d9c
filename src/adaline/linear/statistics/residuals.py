"""One pass over a block at given weights: the squared errors, and the sums that make the gradient."""

from typing import NamedTuple

import numpy as np

from adaline.linear.statistics.rows import Block, cache_rows, is_sparse, shifted, spans, take_rows

_CACHES_A_PIECE = 3  # larger pieces leave the caches between the two products, and smaller ones cost more calls
_BLAS_ROWS = 8  # BLAS takes this many rows at a time, and any left over in slower sweeps


class ResidualSums(NamedTuple):
    """For each neuron, where e = y − bias − (x − origin)·weights."""

    squares: np.ndarray  # Σ weight·e²
    total: np.ndarray  # Σ weight·e
    products: np.ndarray  # Σ weight·e·(x − origin), as features × neurons

    def merge(self, other: "ResidualSums") -> "ResidualSums":
        return ResidualSums(self.squares + other.squares, self.total + other.total, self.products + other.products)


def residual_sums(
    block: Block, origin: np.ndarray, weights: np.ndarray, bias: np.ndarray, gradient: bool, compiled: bool
) -> ResidualSums:
    """Without `gradient`, the products are left at zero. Either way the rows are read from memory once."""
    x, products = block.x, np.zeros(weights.shape)
    # At zero weights the outputs are known. One product is always taken, since it shows up a NaN in x.
    moved, responds = np.count_nonzero(origin), not gradient or weights[0, 0] or np.count_nonzero(weights)
    as_it_is = not moved and (is_sparse(x) or x.flags.c_contiguous)
    with np.errstate(all="ignore"):
        errors = block.y - bias
        if compiled and gradient and responds and len(bias) == 1 and as_it_is and not is_sparse(x):
            from adaline.linear.statistics.residual_kernels import subtract_outputs  # loads Numba

            subtract_outputs(x, errors[:, 0], block.weight, weights[:, 0], products[:, 0])
        else:
            as_it_is &= x.dtype == np.float64
            whole = as_it_is and not (gradient and responds)  # a single product gains nothing from the cache
            size = -(-_CACHES_A_PIECE * cache_rows(x) // _BLAS_ROWS) * _BLAS_ROWS
            for span in spans(len(errors), max(1, len(errors)) if whole else size):
                rows, own = take_rows(x, span) if as_it_is else shifted(take_rows(x, span), origin), errors[span]
                if responds:
                    own -= rows.dot(weights)
                if gradient:
                    products += rows.T.dot(own if block.weight is None else own * block.weight[span, None])
        weighted = errors if block.weight is None else errors * block.weight[:, None]
        sums = ResidualSums(np.vecdot(weighted.T, errors.T), weighted.sum(axis=0), products)
        if not np.isfinite(sums.squares.sum() + products.sum()):
            block.check()
    return sums
