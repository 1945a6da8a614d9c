"""The guard, which turns an output down when it would make the signal louder, and the automatic epsilon."""

from typing import Any

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.groups import Group, follow, follow_peak
from adaline.signals.filters.state import LATEST
from adaline.signals.filters.vectors import inner, where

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


@uncounted_kernel
def judge(state: Any, group: Group, outputs: Any, desired: Any) -> Any:
    """For each sample, the largest gain on the output that would have kept the recent error within the tolerance."""
    loudness, wanted, errors, keep = (
        inner(outputs, outputs),
        inner(desired, desired),
        desired - outputs,
        1 - _GUARD_RATE,
    )
    burst = loudness > _BURST * follow_peak(group, state.loudest_desired, wanted)  # these add nothing to the levels
    proof = where(burst, 0, _RECOVERED * wanted - inner(errors, errors))
    allowance = where(burst, 0, 2 * inner(outputs, desired) + state.tolerance * wanted)
    margin, _ = follow(group, state.latest_margin, 1 - _LATEST_RATE, proof)
    allowed, _ = follow(group, state.allowed_output, keep, _GUARD_RATE * allowance)
    output, _ = follow(group, state.recent_output, keep, _GUARD_RATE * where(burst, 0, loudness))
    follow(group, state.recent_desired, keep, _GUARD_RATE * wanted)
    gain = where(output > allowed, where(allowed > 0, allowed / output, 0), 1)
    return where(burst, 0, where(margin > 0, 1, gain))


@uncounted_kernel
def is_lost(state: Any, error: float, desired: float) -> bool:
    """Whether weights do far worse than none, given the energies of their error and the desired signal in a period."""
    most = 1.0 if state.surging else (_LOST if state.step >= 0 else _LOST_FAST) * (1 + state.tolerance)
    return not error <= most * max(desired, state.period * state.recent_desired[LATEST])


@uncounted_kernel
def automatic_epsilon(state: Any) -> float:
    """For one tap. It is large where the reference is far quieter than usual and the error is not."""
    if not state.seen:
        return 0.0
    noise = _CAUTION * min(state.noise[LATEST], state.recent_desired[LATEST]) / state.desired_power
    return state.reference_power * (_FLOOR / state.seen + noise)
