"""The filter's refusals of settings and signals, and its advice after divergence."""

import numpy as np
from numpy.typing import ArrayLike

from adaline._common.options import option
from adaline._common.text import counted
from adaline.errors import DivergenceError, InputError
from adaline.signals.filters.rules import MOST_WEIGHTS, RULES
from adaline.signals.filters.state import LARGEST_DOUBLE, LARGEST_SINGLE
from adaline.signals.samples import as_samples, check_finite


def check_applies(rule: str, setting: str, value: object) -> None:
    if value is not None and setting not in RULES[rule].settings:
        rules = " or ".join(option("rule", name) for name, entry in RULES.items() if setting in entry.settings)
        raise InputError(f"{option(setting)} does not apply to {option('rule', rule)}, but to {rules}.")


def check_size(rule: str, taps: int, channels: int) -> None:
    size, most = taps * channels, RULES[rule].most_weights
    if size > most:
        advice = f" For a longer filter use {option('rule', 'block')}." if most < size <= MOST_WEIGHTS else ""
        raise InputError(
            f"{option('rule', rule)} takes at most {most:,} weights, but {taps:,} taps on "
            f"{counted(channels, 'channel')} make {size:,}.{advice}"
        )


def checked_weights(weights: ArrayLike, taps: int) -> np.ndarray:
    array = as_samples(weights, "array of weights")
    if len(array) != taps:
        raise InputError(f"The weights must have a row for each of {counted(taps, 'tap')}, not {len(array):,}.")
    check_finite(array, "array of weights")
    return array.astype(np.result_type(array, 0.0))


def finite_vector(values: ArrayLike, name: str) -> np.ndarray:
    array = as_samples(values, name)
    if array.ndim != 1 or not len(array):
        raise InputError(f"The {name} must be a list of at least one number, but has shape {array.shape}.")
    check_finite(array, name)
    return array.copy()


def check_shapes(reference: np.ndarray, desired: np.ndarray) -> None:
    if desired.shape[1:] not in ((), (1,)):
        raise InputError(f"The desired signal must be one channel, but has shape {desired.shape}.")
    if len(reference) != len(desired):
        raise InputError(f"The reference has {len(reference):,} samples, the desired signal {len(desired):,}.")


def check_range(reference: np.ndarray, desired: np.ndarray) -> None:
    """Name the samples that a kernel refuses."""
    most = LARGEST_SINGLE if desired.dtype.char in "fF" else LARGEST_DOUBLE
    for name, signal in (("reference", reference), ("desired signal", desired)):
        parts = signal.view(signal.real.dtype)
        if not -most <= parts.min() <= parts.max() <= most:
            check_finite(signal, name)
            raise InputError(
                f"The {name} has samples above {most:g}, whose squares overflow {signal.dtype}. Scale it down."
            )


def divergence(sample: int, step: float | None, stable: float, errors: np.ndarray) -> DivergenceError:
    if step is None:
        advice = f"Raise {option('forgetting')} or {option('epsilon')}."
    else:
        faint = "The reference was too faint for this step and epsilon"
        advice = f"Steps below {stable:.3g} are stable here" if step >= stable else faint
        advice += "; with no step given, it is chosen for you."
    with np.errstate(over="ignore"):
        curve = np.abs(errors).astype(float) ** 2
    return DivergenceError(f"The filter diverged at sample {sample:,}. {advice}", stable, curve)
