"""The two errors that Adaline raises on purpose."""

from collections.abc import Sequence
from typing import Any

# Per-row rules are noisy, so their error must pass this multiple of both the starting error
# and the target's power before it counts as divergence.
DIVERGENCE_FACTOR = 1e6


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message names the cause and the place."""


class DivergenceError(ArithmeticError):
    """Learning made the error grow.

    Attributes
    ----------
    stable_rate : float
        The largest stable rate, in the caller's own convention (rate, eta or step).
    loss_curve : sequence of float
        The loss up to the point where learning was stopped.
    """

    def __init__(self, message: str, stable_rate: float = float("nan"), loss_curve: Sequence[float] | Any = ()) -> None:
        super().__init__(message)
        self.stable_rate = stable_rate
        self.loss_curve = loss_curve
