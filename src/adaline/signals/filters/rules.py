"""The update rules, by name, and the quickest way to call their kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from adaline._common.jit import entry_point
from adaline.signals.filters import rls
from adaline.signals.filters.block import Block
from adaline.signals.filters.lms import LeastMeanSquares, NormalisedLeastMeanSquares
from adaline.signals.filters.state import Rule

RuleName = Literal["lms", "nlms", "block", "rls"]
Kernel = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], int]

MOST_WEIGHTS = 2**22

_ENTRY_POINTS: dict[tuple[Any, ...], Callable[..., int]] = {}


class Entry(NamedTuple):
    make: type[Rule]
    settings: tuple[str, ...]  # which of step, forgetting and secondary_path it takes
    guarded_below: float = 0.0  # a given step that is stable at any signal scale, so that a burst is no divergence
    most_weights: int = MOST_WEIGHTS


RULES: dict[str, Entry] = {
    "lms": Entry(LeastMeanSquares, ("step", "secondary_path")),
    "nlms": Entry(NormalisedLeastMeanSquares, ("step", "secondary_path"), guarded_below=2.0),
    "block": Entry(Block, ("step",), guarded_below=1.0 + 1e-9),
    "rls": Entry(rls.RecursiveLeastSquares, ("forgetting",), most_weights=rls.MOST_WEIGHTS),
}


def bind(dtype: np.dtype, kernel: Any, *arguments: Any) -> Kernel:
    """A rule's kernel, waiting for the signals. Its types follow from `dtype` and from which arguments are None."""
    key = (kernel, dtype, *(argument is None for argument in arguments))
    if key not in _ENTRY_POINTS:
        _ENTRY_POINTS[key] = entry_point(kernel, *arguments, *np.zeros((4, 1), dtype))
    return partial(_ENTRY_POINTS[key], *arguments)
