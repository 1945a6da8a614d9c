"""The vectorised sweeps of `lms` and `nlms` over their weights and delay lines, for a group of 16 samples.

`memory` is rows × channels × places. The window of the group's first sample begins at `start`.
"""

from typing import Any

import numpy as np

from adaline._common.delta_rule import respond
from adaline._common.jit import uncounted_kernel
from adaline.signals.filters.state import (
    FAST,
    SLOW,
    WEIGHT_ROWS,
    copy,
)
from adaline.signals.filters.vectors import (
    LANES,
    add_multiple,
    add_term,
    correlate,
    correlate_lanes,
    correlate_two,
    load,
    store,
    zeros,
)

# The rows that follow the weights. With a secondary path, `LINE` is the reference as filtered by it.
# After each line comes a row with the lag products of each 16 of its samples.
LINE, PLAIN_LINE, PLAYED = range(WEIGHT_ROWS, WEIGHT_ROWS + 5, 2)


@uncounted_kernel
def take_in(lines: np.ndarray, place: int, reference: np.ndarray, done: int, count: int) -> None:
    """Copy samples of the reference, whose channels are interleaved, to the delay lines."""
    channels = len(lines)
    if channels == 1:  # with a stride, the copy is not vectorised
        copy(lines[0, place:], reference[done:], count)
    else:
        for channel in range(channels):
            copy(lines[channel, place:], reference[done * channels + channel :: channels], count)


@uncounted_kernel
def filter_reference(memory: np.ndarray, path: np.ndarray, newest: int) -> None:
    """Pass a group of the reference through the secondary path."""
    for channel in range(memory.shape[1]):
        line = memory[PLAIN_LINE, channel, newest + 1 - len(path) :]
        store(memory[LINE, channel], newest, correlate(zeros(line), path, line, len(path)))


@uncounted_kernel
def outputs_of(memory: np.ndarray, row: int, line: int, start: int, taps: int) -> Any:
    """The group's outputs with one row of weights."""
    outputs = zeros(memory[row, 0])
    for channel in range(memory.shape[1]):
        outputs = correlate(outputs, memory[row, channel], memory[line, channel, np.uint64(start) :], taps)
    return outputs


@uncounted_kernel
def fast_and_slow_outputs(memory: np.ndarray, line: int, start: int, taps: int) -> tuple[Any, Any]:
    outputs = zeros(memory[FAST, 0]), zeros(memory[SLOW, 0])
    for channel in range(memory.shape[1]):
        signal = memory[line, channel, np.uint64(start) :]
        outputs = correlate_two(outputs, memory[FAST, channel], memory[SLOW, channel], signal, taps)
    return outputs


@uncounted_kernel
def lag_products(lags: np.ndarray, memory: np.ndarray, line: int, start: int, taps: int, regrouped: bool) -> None:
    """For each sample k of the group, write ``uₖᴴuₖ₊ₘ`` to lane m. Lane 0 is the energy.

    A window is the stretch that all 16 share, plus some samples before it and some after. A sliding sum would be
    shorter, but it subtracts, and so loses a quiet signal that follows a loud one. Of the shared stretch, only the
    newest 16 samples' products are new, unless the samples have been `regrouped`.
    """
    for channel in range(memory.shape[1]):
        left, right = memory[LINE, channel, np.uint64(start) :], memory[line, channel, np.uint64(start) :]
        if taps < LANES:
            for j in range(taps):
                for k in range(LANES):
                    total = load(lags, k * LANES) if channel or j else zeros(lags)
                    store(lags, k * LANES, add_term(total, left, right, k + j))
            continue
        known, whole, before = memory[line + 1, channel, np.uint64(start) :], taps & -LANES, zeros(lags)
        for j in range(LANES if regrouped else max(whole - LANES, LANES), whole, LANES):
            store(known, j, correlate_lanes(left, right, j))
        after = correlate(zeros(lags), left[whole:], right[whole:], taps - whole)
        for j in range(LANES, whole, LANES):
            after = after + load(known, j)
        for k in range(LANES):  # one sum runs backward and one forward, side by side
            back, begun = LANES - 1 - k, channel > 0 or k >= LANES // 2
            before = add_term(before, left, right, back)
            store(lags, back * LANES, before + load(lags, back * LANES) if begun else before)
            store(lags, k * LANES, after + load(lags, k * LANES) if begun else after)
            after = add_term(after, left, right, taps + k)


@uncounted_kernel
def update(state: Any, memory: np.ndarray, gains: np.ndarray, count: int) -> None:
    """Add the steps of the last `count` samples to the weights."""
    start, kept = state.origin + state.position - count - (state.taps - 1), 1.0
    if state.keep != 1:
        for k in range(count - 1, -1, -1):
            gains[k], kept = gains[k] * kept, kept * state.keep
    for channel in range(memory.shape[1]):
        weights, line = memory[FAST, channel], memory[LINE, channel]
        for j in range(0, state.taps, LANES):
            steps = correlate(zeros(line), gains, line[np.uint64(start + j) :], count)
            store(weights, j, add_multiple(steps, kept, load(weights, j)))


@uncounted_kernel
def move_back(state: Any, memory: np.ndarray) -> None:
    """Move the latest samples to the front of the delay lines."""
    for row in range(LINE, len(memory)):
        for channel in range(memory.shape[1]):
            line, shift = memory[row, channel], state.origin - state.history
            for j in range(0, state.history, LANES):
                store(line, j, load(line, j + shift))
    state.origin = state.history


@uncounted_kernel
def play(played: np.ndarray, path: np.ndarray, place: int, output: Any) -> Any:
    """Store an output, and return what is heard through the secondary path."""
    played[place] = output.conjugate()
    return respond(path, played[place + 1 - len(path) :]).conjugate()
