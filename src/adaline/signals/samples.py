"""Turning what users pass into arrays of samples, or saying why that cannot be done."""

from typing import Any

import numpy as np

from adaline.errors import InputError


def as_samples(values: Any, name: str) -> np.ndarray:
    """An array of numbers: samples, or samples × channels."""
    if type(values) is np.ndarray and values.dtype.kind == "f" and values.size and 1 <= values.ndim <= 2:
        return values  # the short blocks of a live stream are spared the rest
    try:
        array = np.atleast_1d(values)
        if array.dtype == object:
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc":
        raise InputError(f"The {name} must hold numbers, not {array.dtype}.")
    if array.ndim > 2 or 0 in array.shape[1:]:
        raise InputError(f"The {name} must be samples, or samples × channels, but has shape {array.shape}.")
    if np.ma.is_masked(array):
        raise InputError(f"The {name} has masked samples. Fill them first.")
    return np.asarray(array)


def as_columns(array: np.ndarray) -> np.ndarray:
    return array[:, None] if array.ndim == 1 else array


def real_samples(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Finite, real samples, and an array of the caller's shape and precision to hold a result."""
    array = as_samples(values, name)
    if array.dtype.kind == "c":
        raise InputError(f"The {name} is complex. Only AdaptiveFilter takes complex signals.")
    check_finite(array, name)
    return array, np.empty(array.shape, np.float32 if array.dtype == np.float32 else float)


def real_columns(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """As `real_samples`, for a whole recording, which comes back as samples × channels."""
    array, result = real_samples(values, name)
    if array.ndim == 2 and array.shape[1] > len(array) > 0:
        raise InputError(f"The {name} has shape {array.shape}. Pass samples × channels: transpose it.")
    return as_columns(array), result


def check_finite(array: np.ndarray, name: str, first: int = 0) -> None:
    if np.count_nonzero(np.isfinite(array)) < array.size:  # a third of the time of all() on a short block
        columns = as_columns(array)
        sample, channel = np.argwhere(~np.isfinite(columns))[0]
        place = f"sample {first + sample}" + (f", channel {channel}" if columns.shape[1] > 1 else "")
        raise InputError(f"The {name} is {columns[sample, channel]} at {place} (counting from 0).")
