"""The `block` rule: a partitioned-block frequency-domain filter, by overlap-save, with a step after every block.

It is also known as the multidelay filter, after Soo and Pang (1990).

Complex signals come as pairs of reals. A window is two blocks, older first; a complex one is the window of real
parts, then that of imaginary parts.
"""

from typing import Any

import numpy as np

from adaline._common.alignment import aligned
from adaline._common.jit import uncounted_kernel
from adaline._common.subnormals import flush_subnormals, restore_mode
from adaline.errors import DIVERGENCE_FACTOR
from adaline.signals.filters import supervision
from adaline.signals.filters.fft import transform, twiddles
from adaline.signals.filters.guard import automatic_epsilon
from adaline.signals.filters.mixing import share
from adaline.signals.filters.slow import precondition
from adaline.signals.filters.state import (
    BEGIN,
    DESIRED,
    DIRECTION,
    DONE,
    FADE,
    FAST,
    FAST_ERROR,
    FAST_OUTPUT,
    GRADIENT,
    OUT_OF_RANGE,
    RESPONSE,
    SAMPLE_ROWS,
    SLOW,
    SLOW_OUTPUT,
    TINY,
    WEIGHT_ROWS,
    WEIGHTED_ERROR,
    Setup,
    clear,
    copy,
    in_range,
    least_energy,
    nearest,
)
from adaline.signals.filters.supervision import Energy
from adaline.signals.filters.vectors import LANES

_BIN_FLOOR = 0.01  # of the mean over bins: a step in a near-empty bin leaks into the full ones
_REFERENCE = DIRECTION + 1  # the row of the spectra that follows those of the weights
_TOTAL, _SIGNAL, _WINDOW_ROWS = -2, -1, 2  # after the channels' windows
_SMOOTH, _LATEST = range(2)  # rows of the powers in each bin


def block_length(taps: int) -> int:
    """Half the filter, as a power of two. More partitions would cost more transforms."""
    return min(max(8, 1 << (taps - 1).bit_length() >> 1), 4096)


class Block:
    """`block`. The weights hold the newest sample first, and each block of them is a partition."""

    def __init__(self, setup: Setup, state: np.ndarray) -> None:
        block, self._taps, self._state = block_length(setup.taps), setup.taps, state
        real, self._unit = np.finfo(setup.dtype).dtype, 1j if setup.dtype.kind == "c" else None
        bins, partitions = block * (2 if self._unit else 1), -(-setup.taps // block)
        supervision.start(state, setup.taps, block)
        self._weights = np.zeros((WEIGHT_ROWS, setup.channels, setup.taps + 2), setup.dtype)
        self._samples = aligned(np.zeros, (SAMPLE_ROWS, BEGIN + max(block, LANES)), setup.dtype)
        self._spectra = aligned(np.zeros, (_REFERENCE + 1, setup.channels, partitions, 2 * bins), real)
        self._windows = aligned(np.zeros, (setup.channels + _WINDOW_ROWS, 2 * bins), real)
        self._powers, self._table = np.zeros((2, bins)), twiddles(bins, real)

    def kernel(self, points: np.ndarray | None) -> tuple[Any, ...]:
        arrays = self._weights, self._samples, self._spectra, self._windows, self._powers, self._table, self._state
        return _filter_blocks, *arrays, points, self._unit

    def get_weights(self) -> np.ndarray:
        return supervision.mixed_weights(self._state, *self._weights[[FAST, SLOW], :, : self._taps]).T

    def set_weights(self, weights: np.ndarray) -> None:
        supervision.set_weights(self._weights, weights.T)
        self._samples[:] = 0  # these errors were the old weights'
        for row in (FAST, SLOW):
            _transform_weights(
                row, self._weights, self._spectra, self._windows, self._table, self._state[0], self._unit
            )

    def stable_step(self) -> float:
        return 1.0


@uncounted_kernel
def _multiply_add(total: np.ndarray, left: np.ndarray, right: np.ndarray, conjugate_left: bool) -> None:
    bins = len(total) // 2
    total_im, left_im, right_im = total[bins:], left[bins:], right[bins:]
    for k in range(bins):
        a, b, c, d = left[k], -left_im[k] if conjugate_left else left_im[k], right[k], right_im[k]
        total[k] += a * c - b * d
        total_im[k] += a * d + b * c


@uncounted_kernel
def _put(window: np.ndarray, start: int, values: np.ndarray, count: int, unit: complex | None) -> None:
    """Copy samples into a window."""
    real, imaginary = window[start:], window[len(window) // 2 + start :]
    for i in range(count):
        real[i] = values[i].real
        if unit is not None:
            imaginary[i] = values[i].imag


@uncounted_kernel
def _sample(window: np.ndarray, place: int, unit: complex | None) -> Any:
    if unit is None:
        return window[np.uint64(place)]
    return window[np.uint64(place)] + unit * window[np.uint64(len(window) // 2 + place)]


@uncounted_kernel
def _respond(
    outputs: np.ndarray,
    position: int,
    spectra: np.ndarray,
    row: int,
    newest: int,
    windows: np.ndarray,
    table: np.ndarray,
    unit: complex | None,
) -> None:
    """Write the outputs of a row of weights, from a position in the block on."""
    clear(windows[_TOTAL])
    for channel in range(spectra.shape[1]):
        for p in range(spectra.shape[2]):
            _multiply_add(windows[_TOTAL], spectra[row, channel, p], spectra[_REFERENCE, channel, newest - p], False)
    transform(windows[_TOTAL], windows[_SIGNAL], table, True)
    width = windows.shape[1]
    start, unscale = position + width // (2 if unit is None else 4), windows.dtype.type(2 / width)
    for i in range(len(outputs)):
        outputs[i] = unscale * _sample(windows[_SIGNAL], start + i, unit)


@uncounted_kernel
def _filter_blocks(
    weights: np.ndarray,
    samples: np.ndarray,
    spectra: np.ndarray,
    windows: np.ndarray,
    powers: np.ndarray,
    table: np.ndarray,
    states: np.ndarray,
    points: np.ndarray | None,
    unit: complex | None,
    reference: np.ndarray,
    desired: np.ndarray,
    all_outputs: np.ndarray,
    all_errors: np.ndarray,
) -> int:
    """See `Rule.kernel`. `spectra` holds the transforms of the weights and of the reference's last windows.

    `unit` is the imaginary unit for complex signals, and None for real ones.
    """
    if not (in_range(reference) and in_range(desired)):
        return OUT_OF_RANGE
    mode, status = flush_subnormals(), DONE
    state, (_, channels, partitions, width), done = states[0], spectra.shape, 0
    block, learning, automatic = state.period, state.learning, state.step < 0
    guarded = state.tolerance > 0 and points is None
    while done < len(desired):
        position, newest = state.position, state.origin
        count = min(block - position, len(desired) - done)
        for channel in range(channels):
            if channels == 1:  # with a stride, the copy is not vectorised
                _put(windows[channel], block + position, reference[done:], count, unit)
            else:
                _put(windows[channel], block + position, reference[done * channels + channel :: channels], count, unit)
            transform(windows[channel], spectra[_REFERENCE, channel, newest], table, False)
        here, slow = slice(done, done + count), samples[SLOW_OUTPUT, BEGIN + position : BEGIN + position + count]
        targets, outputs, errors = desired[here], all_outputs[here], all_errors[here]
        _respond(outputs, position, spectra, FAST, newest, windows, table, unit)
        if automatic:
            _respond(slow, position, spectra, SLOW, newest, windows, table, unit)
        if automatic and learning:
            supervision.steer(state, samples, position, targets, outputs, errors, samples[FAST_OUTPUT], points, None)
        else:
            if automatic:
                for i in range(count):
                    outputs[i] = slow[i] + share(state) * (outputs[i] - slow[i])
            for i in range(count):
                errors[i] = (targets[i] if points is None else nearest(points, outputs[i])) - outputs[i]
            if not learning:  # samples that must not be learnt from have no error
                for row in range(SAMPLE_ROWS):
                    clear(samples[row, BEGIN + position : BEGIN + position + count])
            else:
                supervision.watch(state, samples, position, targets, outputs, errors, points)
        done += count
        state.position = (position + count) % block
        if state.position == 0:
            if learning and not _learn(weights, samples, spectra, windows, powers, table, state, guarded, unit):
                status = done - 1
                break
            state.origin = (newest + 1) % partitions
            for channel in range(channels):
                for start in range(0, width, 2 * block):
                    copy(windows[channel, start:], windows[channel, start + block :], block)
                    clear(windows[channel, start + block : start + 2 * block])
    restore_mode(mode)
    return status


@uncounted_kernel
def _measure_reference(spectra: np.ndarray, powers: np.ndarray) -> float:
    """Follow the reference's power in each bin, over all its windows, and return the mean."""
    smooth, latest, bins = powers[_SMOOTH], powers[_LATEST], powers.shape[1]
    clear(latest)
    for channel in range(spectra.shape[1]):
        for p in range(spectra.shape[2]):
            real, imaginary = spectra[_REFERENCE, channel, p], spectra[_REFERENCE, channel, p, bins:]
            for k in range(bins):
                latest[k] += np.float64(real[k]) ** 2 + np.float64(imaginary[k]) ** 2
    level = 0.0
    for k in range(bins):
        smooth[k] = max(latest[k], 0.5 * (smooth[k] + latest[k]))
        level += smooth[k] / bins
    return level


@uncounted_kernel
def _learn(
    weights: np.ndarray,
    samples: np.ndarray,
    spectra: np.ndarray,
    windows: np.ndarray,
    powers: np.ndarray,
    table: np.ndarray,
    state: Any,
    guarded: bool,
    unit: complex | None,
) -> bool:
    """Take the step for a finished block. Return whether the error is still within bounds."""
    block, bins, automatic, reference = state.period, powers.shape[1], state.step < 0, Energy(0.0, 0.0)
    if not (guarded or automatic):
        wanted = supervision.measure(samples[DESIRED, BEGIN - 1 :], block, reference).total
        state.peak_desired = max(state.peak_desired * (1 - FADE * block), wanted)
        if (
            not supervision.measure(samples[FAST_ERROR, BEGIN - 1 :], block, reference).total
            <= DIVERGENCE_FACTOR * state.peak_desired + TINY
        ):
            return False
    level = _measure_reference(spectra, powers)
    if level < least_energy(samples):
        return True
    # Each partition's window spans two blocks.
    epsilon = state.epsilon if state.epsilon >= 0 else 2 * block * spectra.shape[2] * automatic_epsilon(state)
    floor, step = _BIN_FLOOR * level + epsilon, 1.0 if automatic else state.step
    errors, imaginary, smooth = windows[_TOTAL], windows[_TOTAL, bins:], powers[_SMOOTH]
    for row in range(1 + automatic):
        clear(windows[_SIGNAL])
        _put(windows[_SIGNAL], block, samples[FAST_ERROR if row == FAST else WEIGHTED_ERROR, BEGIN:], block, unit)
        transform(windows[_SIGNAL], errors, table, False)
        if row == FAST:
            for k in range(bins):
                gain = step / (smooth[k] + floor)
                errors[k] *= gain
                imaginary[k] *= gain
        _correlate_errors(row, weights, spectra, windows, table, state, unit)
    if automatic or state.epsilon < 0:
        for channel in range(spectra.shape[1]):
            for start in range(block, 2 * bins, 2 * block):
                reference = supervision.measure(windows[channel, start - 1 :], block, reference)
        supervision.note_reference(state, reference)
        if automatic:
            precondition(state, weights)
            _transform_weights(DIRECTION, weights, spectra, windows, table, state, unit)
            response = samples[RESPONSE, BEGIN : BEGIN + block]
            _respond(response, 0, spectra, DIRECTION, state.origin, windows, table, unit)
            supervision.review(state, weights, samples, reference)
        else:
            supervision.review_given_step(state, weights, samples, guarded)
    for row in range(1 + automatic):
        _transform_weights(row, weights, spectra, windows, table, state, unit)
    return True


@uncounted_kernel
def _correlate_errors(
    row: int,
    weights: np.ndarray,
    spectra: np.ndarray,
    windows: np.ndarray,
    table: np.ndarray,
    state: Any,
    unit: complex | None,
) -> None:
    """Correlate the spectrum in the total row with the reference. That is the fast step, or the slow gradient."""
    block, real, signal = state.period, windows.dtype.type, windows[_SIGNAL]
    keep, unscale = real(state.keep**block), real(2 / len(signal))
    for channel in range(spectra.shape[1]):
        for p in range(spectra.shape[2]):
            clear(signal)
            _multiply_add(signal, spectra[_REFERENCE, channel, state.origin - p], windows[_TOTAL], True)
            transform(signal, signal, table, True)
            fast, gradient = weights[FAST, channel, p * block :], weights[GRADIENT, channel, p * block + 1 :]
            for i in range(min(block, state.taps - p * block)):
                if row == FAST:
                    fast[i] = keep * fast[i] + unscale * _sample(signal, i, unit)
                else:
                    gradient[i] = unscale * _sample(signal, i, unit)


@uncounted_kernel
def _transform_weights(
    row: int,
    weights: np.ndarray,
    spectra: np.ndarray,
    windows: np.ndarray,
    table: np.ndarray,
    state: Any,
    unit: complex | None,
) -> None:
    block = state.period
    for channel in range(spectra.shape[1]):
        for p in range(spectra.shape[2]):
            clear(windows[_SIGNAL])
            _put(windows[_SIGNAL], 0, weights[row, channel, p * block :], min(block, state.taps - p * block), unit)
            transform(windows[_SIGNAL], spectra[row, channel, p], table, False)
