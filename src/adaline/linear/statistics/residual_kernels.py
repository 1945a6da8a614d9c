"""The two products of a batch step in one compiled loop, so that neither waits for memory while the other runs."""

import numpy as np

from adaline._common.delta_rule import adapt, respond
from adaline._common.jit import uncounted_kernel
from adaline.linear.statistics.row_access import kernel_array


def subtract_outputs(
    x: np.ndarray, errors: np.ndarray, weight: np.ndarray | None, weights: np.ndarray, products: np.ndarray
) -> None:
    """Take x·weights off `errors`, and add Σ weight·error·x to `products`."""
    weight = np.ones(len(x)) if weight is None else weight
    _sweep(kernel_array(x), errors, kernel_array(weight), kernel_array(weights), products)


@uncounted_kernel
def _sweep(x: np.ndarray, errors: np.ndarray, weight: np.ndarray, weights: np.ndarray, products: np.ndarray) -> None:
    """Takes rows in fours: their outputs are summed while the four before them are added to the products."""
    whole = len(x) // 4 * 4
    g0 = g1 = g2 = g3 = 0.0  # weight·e for the four before
    for i in range(0, whole + 4 if whole else 0, 4):
        new, old = x[min(i, whole - 4) :], x[max(i - 4, 0) :]
        o0 = o1 = o2 = o3 = 0.0
        for j in range(len(weights)):
            w = weights[j]
            o0, o1, o2, o3 = o0 + w * new[0, j], o1 + w * new[1, j], o2 + w * new[2, j], o3 + w * new[3, j]
            products[j] += g0 * old[0, j] + g1 * old[1, j] + g2 * old[2, j] + g3 * old[3, j]
        if i < whole:
            e0, e1, e2, e3 = errors[i] - o0, errors[i + 1] - o1, errors[i + 2] - o2, errors[i + 3] - o3
            errors[i], errors[i + 1], errors[i + 2], errors[i + 3] = e0, e1, e2, e3
            g0, g1, g2, g3 = weight[i] * e0, weight[i + 1] * e1, weight[i + 2] * e2, weight[i + 3] * e3
    for i in range(whole, len(x)):
        errors[i] -= respond(weights, x[i])
        adapt(products, weight[i] * errors[i], x[i])
