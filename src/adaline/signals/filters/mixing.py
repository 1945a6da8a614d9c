"""How far the automatic step's output follows the fast filter, and when the slow filter takes over its weights.

The output is a convex combination of the two filters, with the share that lately gave the least squared error. But a
low error is no proof of good weights: on a coloured reference, a fast filter lowers its error by predicting the wanted
signal from its last few errors, and so eats into it. Two things expose that. Its weights, frozen for some samples, do
worse than the slow filter's. And once the errors are whitened, there is nothing left to predict. A filter that is
caught at it is left out of the mix until its weights prove better, as in a two-path echo canceller.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.groups import Group, follow
from adaline.signals.filters.state import LATEST, TINY, clipped
from adaline.signals.filters.vectors import where

# The mix
_LEAD = 2.0  # the fast filter alone is used while the slow one's error has this many times its power
_LEAD_RATE = 0.04  # the share of those powers that each sample renews; a sudden change shows within a few samples
_MIX_SAMPLES = 400.0  # over which the best share is found
_LEAST_MIX = 0.15  # a smaller best share is chance, and counts as 0
_FULL_MIX = 0.8  # a larger one counts as 1

# Taking over the weights. Gains are in the log of the error's power.
_ENOUGH_EVIDENCE = 9.0  # nats; with 6, speech causes takeovers by chance
_LEAST_GAIN = 0.15  # less is no reason
_LEAST_DOUBTED_GAIN = 1.0  # the same, for a fast filter that is not trusted
_MOST_GAIN = 5.0  # more is luck

# Doubt
_USUAL_LOSS = 0.15  # frozen weights do this much worse even when they track well
_PLAIN_SHARE = 0.25  # of the plain errors in the comparison, as a fast filter tracks only the reference's loud bands
_LOUD = 3.0  # an error with this many times the least noise's power is a change or a wanted signal,
_LOUD_WEIGHT = 0.5  # and counts as if the mix promised to remove this share of it
_ENOUGH_DOUBT = 30.0  # samples; less than a syllable
_MOST_DOUBT = 1000.0  # so that trust returns within a few seconds
_DOUBT_SAMPLES = 16_000.0  # over which doubt fades; longer than a pause in speech
_GRACE = 2000.0  # samples after a takeover; a system that keeps drifting causes another within them
_RELATED = 0.85  # a fast filter that leaves more of the desired signal's power has found nothing to follow
_LASTING_SAMPLES = 4096.0  # over which those powers are taken

# Rooms
_ROOM_TAPS = 256  # shorter filters cannot hold a room's echo
_SYLLABLE_SAMPLES = 1024.0  # over which the reference's level is taken
_VARYING = 0.25  # mean change in the log of that level; rumbling noise stays under 0.2


@register_jitable
def share(state: Any) -> float:
    """The fast filter's share of the next output."""
    return 1.0 if state.lead[LATEST] > 0 and state.trusted else float(state.usual_mix)


@uncounted_kernel
def leads(state: Any, group: Group, fast: Any, slow: Any) -> Any:
    """Whether the fast filter is far ahead at each sample, given the powers of both filters' errors."""
    lead, _ = follow(group, state.lead, 1 - _LEAD_RATE, slow - _LEAD * fast)
    return lead > 0


@uncounted_kernel
def mixed(state: Any, leading: Any, fast: Any, slow: Any) -> Any:
    """A group's outputs, each with the fast filter's `share`."""
    apart = fast - slow
    return slow + where(leading, (1.0 if state.trusted else 0.0) * apart, state.usual_mix * apart)


@uncounted_kernel
def proves_better(state: Any, plain_gain: float, white_gain: float, independence: float) -> bool:
    """Whether to take over the fast weights, by a cumulative sum of the log-likelihood ratio of the frozen errors."""
    gain = min(plain_gain, white_gain, _MOST_GAIN) - (_LEAST_GAIN if state.trusted else _LEAST_DOUBTED_GAIN)
    state.evidence = max(0.0, state.evidence + state.period * independence / 2 * gain)
    if state.evidence < _ENOUGH_EVIDENCE:
        return False
    state.evidence, state.doubt, state.grace = 0.0, 0.0, _GRACE
    return True


@uncounted_kernel
def weigh_doubt(state: Any, plain_gain: float, white_gain: float, promise: float, error: float) -> None:
    """`promise` is the share of the slow filter's `error` that the best mix would have removed."""
    state.doubt = state.doubt * (1 - state.period / _DOUBT_SAMPLES) + TINY
    state.grace -= state.period
    if state.grace < 0:
        loud = error > _LOUD * state.least_noise * state.mean_energy > 0
        loss = clipped(-white_gain - _PLAIN_SHARE * (plain_gain - white_gain) - _USUAL_LOSS, -1.0, 1.0)
        state.doubt = clipped(state.doubt + state.period * (promise + _LOUD_WEIGHT * loud) * loss, 0.0, _MOST_DOUBT)


@uncounted_kernel
def decide_trust(state: Any, reference: float, error: float, desired: float) -> None:
    """Whether the fast filter may take part, given the period's energies."""
    rate = min(state.period / _LASTING_SAMPLES, 1.0)
    state.lasting_error += rate * (min(error, desired) - state.lasting_error) + TINY
    state.lasting_desired += rate * (desired - state.lasting_desired) + TINY
    room = state.taps >= _ROOM_TAPS and _varies_like_sound(state, reference, rate / 4)
    state.trusted = state.lasting_error < _RELATED * state.lasting_desired and (room or state.doubt < _ENOUGH_DOUBT)


@uncounted_kernel
def _varies_like_sound(state: Any, reference: float, rate: float) -> bool:
    """Whether the reference's level varies as that of speech or music.

    Of its echo in a real room, no fixed weights cancel nearly as much as a fast filter, so doubt does not count there.
    """
    level_rate = min(state.period / min(_SYLLABLE_SAMPLES, state.seen), 1.0)
    state.level += level_rate * (reference / state.period - state.level) + TINY
    state.variation += rate * (
        min(abs(np.log(state.level * state.seen / state.reference_power)), 5.0) - state.variation
    )
    return state.variation > _VARYING * (1 - np.exp(-state.seen * rate / state.period))


@uncounted_kernel
def choose_mix(state: Any, product: float, difference: float, error: float) -> None:
    """Regress the slow filter's `error` on the `difference` of the two outputs, with each period counting alike."""
    rate, scale = min(state.period / _MIX_SAMPLES, 0.5), 1 / (error + difference)
    state.mix_product += rate * (product * scale - state.mix_product) + TINY
    state.mix_power += rate * (difference * scale - state.mix_power) + TINY
    mix = (state.mix_product / state.mix_power - _LEAST_MIX) / (_FULL_MIX - _LEAST_MIX)
    state.usual_mix = clipped(mix, 0.0, 1.0) if state.trusted else 0.0
