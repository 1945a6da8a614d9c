"""The guard, which turns an output down when it would make the signal louder, and the automatic epsilon."""

from typing import Any, NamedTuple

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.state import FADE, TINY, power, real_product

TOLERANCE = 0.1  # with the automatic step, the error stays within 0.4 dB of the desired signal
_GUARD_RATE = 1 / 256  # the share of a recent power that each sample renews; over fewer, chance would trip the guard
_LATEST_RATE, _RECOVERED = 1 / 16, 0.1  # an error with this share of the desired power over so few samples is proof
_BURST = 25.0  # an output with this many times the desired signal's peak power is nonsense
_LOST = 4.0  # weights whose error is this many times louder than the desired signal are cleared
_LOST_FAST = 10.0  # the same with the automatic step, whose fast filter is this far off after each loud word
SURGE = 30.0  # a reference with this many times its long-term power shows up weights that were learnt from hiss

# The automatic epsilon, in the reference's long-term power
_FLOOR = 1e-3  # at least
_CAUTION = 0.05  # while the error is as loud as the desired signal usually is


class Levels(NamedTuple):
    """The guard's part of the state, which a loop over samples can hold in registers."""

    tolerance: float
    peak: float
    margin: float
    product: float
    output: float
    desired: float


@uncounted_kernel
def read(state: Any) -> Levels:
    return Levels(
        state.tolerance,
        state.peak_desired,
        state.latest_margin,
        state.recent_product,
        state.recent_output,
        state.recent_desired,
    )


@uncounted_kernel
def write(state: Any, levels: Levels) -> None:
    _, state.peak_desired, state.latest_margin, state.recent_product, state.recent_output, state.recent_desired = levels


@uncounted_kernel
def judge(levels: Levels, output: Any, desired: Any) -> tuple[float, Levels]:
    """The largest gain on the output that would have kept the recent error within the tolerance, and the new levels."""
    loudness, wanted, keep = power(output), power(desired), 1 - _GUARD_RATE
    peak = max(levels.peak * (1 - FADE), wanted)
    if loudness > _BURST * peak:
        return 0.0, levels
    gain, allowed = 1.0, 2 * levels.product + levels.tolerance * levels.desired
    if levels.margin <= 0 and allowed < levels.output:
        gain = max(allowed, 0.0) / levels.output
    return gain, Levels(
        levels.tolerance,
        peak,
        (1 - _LATEST_RATE) * levels.margin + (_RECOVERED * wanted - power(desired - output) - TINY),
        keep * levels.product + (_GUARD_RATE * real_product(output, desired) + TINY),
        keep * levels.output + (_GUARD_RATE * loudness + TINY),
        keep * levels.desired + (_GUARD_RATE * wanted + TINY),
    )


@uncounted_kernel
def is_lost(state: Any, error: float, desired: float) -> bool:
    """Whether weights do far worse than none, given the energies of their error and the desired signal in a period."""
    most = 1.0 if state.surging else (_LOST if state.step >= 0 else _LOST_FAST) * (1 + state.tolerance)
    return not error <= most * max(desired, state.period * state.recent_desired)


@uncounted_kernel
def automatic_epsilon(state: Any) -> float:
    """For one tap. It is large where the reference is far quieter than usual and the error is not."""
    if not state.seen:
        return 0.0
    noise = _CAUTION * min(state.recent_error, state.recent_desired) / state.desired_power
    return state.reference_power * (_FLOOR / state.seen + noise)
