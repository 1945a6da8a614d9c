"""Users' arrays and data frames as the solvers take them, without a copy where none is needed."""

from numbers import Number
from typing import Any

import numpy as np

from adaline._common.text import listing
from adaline.errors import InputError
from adaline.linear.statistics.rows import EPSILON

_EXACT_INTEGERS = 2.0**53  # float64 has every whole number below this
_COUNTED_SPAN = 2**16  # labels this close together are found by counting, which is faster than sorting
_COARSE = {"float32": 2.0**-23, "float[pyarrow]": 2.0**-23, "float16": 2.0**-10}


def as_floats(values: Any, name: str) -> np.ndarray:
    """float32 stays as it is; all other real numbers become float64."""
    if isinstance(values, np.ndarray) and hasattr(values, "mask") and values.mask.any():
        raise InputError(f"{name} has masked values. Drop or fill them first.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds values of type {array.dtype}")
        return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from None


def as_table(values: Any) -> np.ndarray:
    x = as_floats(values, "X")
    if x.ndim != 2:
        raise InputError(
            f"X must be a table of rows × features, but its shape is {x.shape}. "
            "For a single feature use X.reshape(-1, 1)."
        )
    return x


def precision_of(values: Any) -> float | np.ndarray:
    """The rounding level of each column's own type, which a data frame loses on its way to an array."""
    if type(values) is np.ndarray and values.dtype == np.float64:  # spelling out a type is slow
        return EPSILON
    kinds = getattr(values, "dtypes", None)
    levels = [
        next((level for name, level in _COARSE.items() if name in str(kind).lower()), EPSILON)
        for kind in (kinds if hasattr(values, "columns") and kinds is not None else [getattr(values, "dtype", "")])
    ]
    return levels[0] if len(levels) == 1 else np.array(levels)


def as_row_weights(values: Any, count: int) -> np.ndarray | None:
    if values is None:
        return None
    weights = as_floats(values, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.shape != (count,):
        raise InputError(f"sample_weight needs one value for each of the {count} rows, but has shape {weights.shape}.")
    if not (usable := (weights >= 0) & (weights < np.inf)).all():
        row = usable.argmin()
        raise InputError(f"sample_weight must be finite and not negative, but is {weights[row]} at row {row}.")
    return weights


def as_targets(values: Any, count: int) -> np.ndarray:
    """Rows × targets."""
    y = as_floats(values, "y").astype(np.float64, copy=False)
    if y.ndim not in (1, 2) or len(y) != count or 0 in y.shape[1:]:
        raise InputError(f"y needs a target for each of the {count} rows of X, but has shape {y.shape}.")
    return y[:, None] if y.ndim == 1 else y


def as_labels(values: Any) -> np.ndarray:
    """An array of labels, in which whole numbers stay exact however large they are."""
    labels = np.asarray(values)
    converted = labels.dtype.kind == "f" and not isinstance(values, np.ndarray)
    if converted and np.abs(labels).max(initial=0) >= _EXACT_INTEGERS:
        return np.array(values.to_list() if hasattr(values, "to_list") else values, object)
    return labels


def check_comparable(labels: np.ndarray, classes: np.ndarray) -> None:
    """Refuse distinct labels that no prediction could equal because of their type, which would score 0 in silence."""
    known = set(classes.tolist())
    for label in (label for label in labels.tolist() if label not in known):
        other_kind = not any(_kind(label) is _kind(own) for own in known)
        if other_kind or (isinstance(label, float) and not label.is_integer()):
            raise InputError(
                f"y has the label {label!r}, but the classes are {listing([repr(own) for own in classes.tolist()])}. "
                "Give labels of the type that the model was trained on."
            )


def _kind(label: Any) -> type:
    return next((kind for kind in (str, bytes, Number) if isinstance(label, kind)), object)


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    if (
        y.dtype.kind in "biu"
        and len(y)
        and (high := int(y.max())) < 2**62
        and high - (low := int(y.min())) < _COUNTED_SPAN
    ):
        offsets = y.astype(np.intp, copy=False) - low if low else y.astype(np.intp, copy=False)
        present = np.bincount(offsets) > 0
        codes = offsets if present.all() else (present.cumsum() - 1)[offsets]
        return (np.flatnonzero(present) + low).astype(y.dtype), codes
    if y.dtype != object:
        classes = np.unique(y)
        _check_present(y, [label for label in classes[[0, -1]] if _is_missing(label)] if len(y) else [])
        return classes, np.searchsorted(classes, y)
    labels = y.tolist()
    try:
        distinct = set(labels)
        _check_present(y, [label for label in distinct if _is_missing(label)])
        code_of = {label: code for code, label in enumerate(sorted(distinct))}
    except TypeError as error:
        raise InputError(f"Unknown label type: the labels in y must all be of one sortable type ({error}).") from None
    return np.fromiter(code_of, object), np.fromiter(map(code_of.__getitem__, labels), np.intp, len(labels))


def _is_missing(label: Any) -> bool:
    is_float = isinstance(label, float | np.floating)
    return not np.isfinite(label) if is_float else label is None or str(type(label).__name__) in ("NAType", "NaTType")


def _check_present(y: np.ndarray, missing: list[Any]) -> None:
    if missing:
        row = next(row for row, label in enumerate(y) if _is_missing(label))
        raise InputError(f"y contains {y[row]} at row {row} (counted from 0); a label cannot be NaN or infinity.")


def codes_among(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    try:
        return np.array([code_of[label] for label in labels.tolist()], np.intp)
    except KeyError as error:
        raise InputError(f"The label {error} is not among the classes {listing(classes.tolist())}.") from None


def is_dask(values: Any) -> bool:
    return hasattr(type(values), "__dask_graph__")
