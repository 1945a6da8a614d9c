"""What every rule's kernel is given: the settings and running figures in one record, and a few small helpers."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from adaline._common.jit import uncounted_kernel

# What a kernel returns, unless it is the sample at which learning diverged.
DONE, OUT_OF_RANGE = -1, -2
LARGEST_SINGLE, LARGEST_DOUBLE = 1e15, 1e150  # samples whose squares can be summed over the longest filter
FAINTEST_SINGLE, FAINTEST_DOUBLE = 1e-15, 1e-60  # of a reference; learning from less would overflow the steps
TINY = 1e-290
NOISE_RATE = 1 / 32  # the share of the error's power that each sample renews; quick enough for the onset of a word
FADE = 2.0**-16  # the share of a long-term power that each sample renews; some seconds of sound
MUTE = 256  # samples of digital silence in the desired signal, beyond the filter's length, that no echo path explains

# The rows of the weights of `lms`, `nlms` and `block`, each of channels × taps. A given step uses only the first.
FAST, SLOW, DIRECTION, GRADIENT, MEAN_CHANGE, WEIGHT_ROWS = range(6)
# The rows of their samples since the last review. They begin on a cache line, after the last sample before the review.
DESIRED, FAST_OUTPUT, SLOW_OUTPUT, FAST_ERROR, FROZEN_ERROR, SLOW_ERROR = range(6)
PRECISION, WEIGHTED_ERROR, RESPONSE, SAMPLE_ROWS = range(6, 10)
BEGIN = 16

# A running level has two values: after the latest sample, and at the start of that sample's group. See `groups.py`.
LATEST, AT_GROUP = range(2)
_LEVEL = (float, (2,))

# A record, since Numba takes microseconds to work out the type of a named tuple on each call.
_FIELDS = [
    # Settings
    ("step", float),  # negative where it is automatic
    ("epsilon", float),  # likewise
    ("keep", float),  # 1 − leakage
    ("forgetting", float),
    ("tolerance", float),  # how much louder than the desired signal the error may be; 0 for no guard
    ("learning", bool),
    ("normalised", bool),
    ("taps", np.int64),
    ("period", np.int64),  # the samples between reviews
    # The delay line
    ("position", np.int64),  # samples since the last review
    ("origin", np.int64),  # where those samples are kept
    ("history", np.int64),  # the samples that are kept before them
    ("regrouped", bool),  # whether groups of 16 samples now start at other places
    ("present_epsilon", float),
    # Long-term sums and peaks, which fade by FADE
    ("seen", float),
    ("surging", bool),  # whether the reference is far louder than it has ever been for long
    ("reference_power", float),
    ("reference_roughness", float),  # the power of its differences from sample to sample
    ("desired_power", float),
    ("peak_energy", float),
    ("peak_desired", float),
    ("silence", np.int64),  # samples for which the desired signal has been exactly 0, though the reference was not
    # Running levels
    ("noise", _LEVEL),  # the recent power of the error; with the automatic step, of the slow filter's
    ("recent_desired", _LEVEL),
    ("recent_output", _LEVEL),
    ("allowed_output", _LEVEL),  # the power up to which that output would have kept the error within the tolerance
    ("latest_margin", _LEVEL),  # above 0 while the error is far below the desired signal
    ("loudest_desired", _LEVEL),  # the peak of single samples
    ("lead", _LEVEL),  # above 0 while the fast filter's error is far lower than the slow one's
    # Means over the last few reviews
    ("mean_error", float),  # of the slow filter
    ("mean_roughness", float),  # of that error
    ("mean_energy", float),  # of the whitened delay line
    ("mean_change", float),  # the squared length of the slow filter's step
    # The slow filter
    ("uncertainty", float),  # the variance of each weight's error; 0 until there is a signal
    ("least_uncertainty", float),  # what it would be if the system never changed
    ("least_noise", float),  # the least error for its energy of late; 0 until it is known
    ("correlation", float),  # of successive samples of the reference
    ("slope", float),  # of the weighted squared error, along the direction of the step
    # The fast filter against the slow one
    ("usual_mix", float),  # the fast filter's share of the output that was best over the last few reviews
    ("mix_product", float),  # the two sums whose ratio gives it
    ("mix_power", float),
    ("evidence", float),  # in nats, that its weights are better
    ("doubt", float),  # in samples, for which its error was low though its weights were worse
    ("grace", float),  # samples for which that does not count
    ("trusted", bool),
    ("lasting_error", float),  # the fast filter's, and the desired signal's power over the same time
    ("lasting_desired", float),
    ("level", float),  # of the reference
    ("variation", float),  # of that level
    # Recursive least squares
    ("weighted", bool),  # by the inverse of the noise
    ("recent_error", float),
    ("scale", float),
    ("growth", float),
    ("next_checked", np.int64),  # the weight whose variance is bounded next
]
STATE = np.dtype((np.record, np.dtype(_FIELDS, align=True)))


class Setup(NamedTuple):
    """What a rule needs to make its arrays."""

    taps: int
    channels: int
    dtype: np.dtype
    secondary_path: np.ndarray | None


class Rule(Protocol):
    """An update rule, with its weights and delay line. Register a new one in `rules.RULES`."""

    def __init__(self, setup: Setup, state: np.ndarray) -> None:
        """`state` is an array of one STATE record, with its settings filled in."""

    def kernel(self, points: np.ndarray | None) -> tuple[Any, ...]:
        """The kernel for the present settings, and its first arguments.

        The others are contiguous vectors of the filter's type: the reference, with its channels interleaved, the
        desired signal, and room for the outputs and the errors. With `points`, the nearest of them to each output
        takes the place of the desired signal.
        """

    def get_weights(self) -> np.ndarray:
        """A new array of taps × channels, newest sample first."""

    def set_weights(self, weights: np.ndarray) -> None:
        """Also called when the step changes from given to automatic, or back."""

    def stable_step(self) -> float:
        """The step below which learning is stable, on the signals so far."""


@uncounted_kernel
def power(value: complex) -> float:
    return np.float64(value.real) ** 2 + np.float64(value.imag) ** 2


@uncounted_kernel
def real_product(a: complex, b: complex) -> float:
    """The real part of a times the conjugate of b."""
    return np.float64(a.real) * b.real + np.float64(a.imag) * b.imag


@uncounted_kernel
def in_range(values: np.ndarray) -> bool:
    real = values.real.dtype.type
    bad, most = False, real(LARGEST_SINGLE if np.finfo(real).bits == 32 else LARGEST_DOUBLE)
    for i in range(len(values)):
        bad |= not (abs(values[i].real) <= most) & (abs(values[i].imag) <= most)
    return not bad


@uncounted_kernel
def least_energy(values: np.ndarray) -> float:
    """A reference of this type with less energy counts as silence."""
    return (FAINTEST_SINGLE if np.finfo(values.real.dtype).bits == 32 else FAINTEST_DOUBLE) ** 2


@uncounted_kernel
def clipped(value: float, least: float, most: float) -> float:
    """NaN gives `least`."""
    return min(value, most) if value > least else least


@uncounted_kernel
def copy(target: np.ndarray, source: np.ndarray, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@uncounted_kernel
def clear(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = 0


@uncounted_kernel
def nearest(points: np.ndarray, value: Any) -> Any:
    best, least = points[0], power(points[0] - value)
    for i in range(1, len(points)):
        distance = power(points[i] - value)
        if distance < least:
            best, least = points[i], distance
    return best
