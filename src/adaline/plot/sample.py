"""The rows that a plot shows: all of them, or a seeded sample that does not depend on how they arrive."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adaline._common.splitmix import splitmix64
from adaline.errors import InputError
from adaline.linear.arrays import as_table, is_dask
from adaline.linear.statistics.rows import Block, is_sparse
from adaline.plot.subject import Names, Subject, earlier_steps, subject_of

MOST_ROWS = 2_000
_MOST_VALUES = 4_000_000
_LEAST_OF_A_CLASS = 10


class Inputs(NamedTuple):
    """The rows as they go into a pipeline."""

    values: np.ndarray
    names: list[str]
    transform: Callable[[np.ndarray], np.ndarray]  # to the features


class Sample(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # class codes, or rows × targets
    total: int
    inputs: Inputs | None = None

    @property
    def notes(self) -> list[str]:
        return [f"a random sample: {len(self.y):,} of {self.total:,} rows"] * (len(self.y) < self.total)


def lowest(keys: np.ndarray, count: int) -> np.ndarray:
    """Positions of the lowest keys, in rising position. Of equal keys the first are taken."""
    if len(keys) <= count:
        return np.arange(len(keys))
    near = np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])
    return np.sort(near[keys[near].argsort(kind="stable")[:count]])


def drawn(block: Block, seed: int = 0) -> Block:
    """A random sample that has a few rows of every class, however rare.

    Rows are ranked by a hash of their number, so a sample of joined samples is the sample of the whole.
    """
    assert block.numbers is not None
    keys = splitmix64(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0], block.numbers.astype(np.uint64))
    size = int(np.clip(_MOST_VALUES // block.x.shape[1], 50, MOST_ROWS))
    kept = lowest(keys, size)
    if block.y.ndim == 1 and len(kept) < len(keys):
        rare = np.bincount(block.y[kept], minlength=block.y.max() + 1) < _LEAST_OF_A_CLASS
        rows = np.union1d(kept, np.flatnonzero(rare[block.y]))
        rows = rows[np.lexsort((keys[rows], block.y[rows]))]
        place_in_class = np.arange(len(rows)) - np.searchsorted(block.y[rows], block.y[rows])
        kept = np.sort(rows[np.lexsort((keys[rows], place_in_class >= _LEAST_OF_A_CLASS))[:size]])
    return block.take(kept)


def rows_of(model: Any, X: Any, y: Any, classify: bool, names: Names = None) -> tuple[Subject, Sample]:
    """With `classify`, numeric targets of two values count as two classes, with the threshold midway."""
    inputs = _inputs(earlier_steps(model), X, names)
    subject = subject_of(model, None if inputs else names)
    if subject.classes is not None and not classify:
        raise InputError("This plot is for regression. For a classifier, see class_outputs.")
    if isinstance(X, Sample):
        return subject, _with_plain_inputs(subject, X)
    if is_dask(X):
        raise InputError("Plots take rows in memory. Compute a sample of the Dask collection first.")
    assert subject.encode is not None
    block = subject.encode(X, y)
    count, features = block.x.shape
    if not count or features != len(subject.features):
        raise InputError(f"X must have rows of {len(subject.features)} features, but has shape {block.x.shape}.")
    block.check()
    unnamed = subject.features == [f"x{i}" for i in range(features)]
    if unnamed and len(columns := list(getattr(X, "columns", []))) == features:
        subject = replace(subject, features=[str(name) for name in columns])
    if subject.classes is None and block.y.shape[1] != len(subject.model.bias):
        raise InputError(f"y must have as many targets as in training, {len(subject.model.bias)}.")
    if classify and subject.classes is None:
        values, codes = np.unique(block.y, return_inverse=True)
        if len(values) != 2 or block.y.shape[1] > 1:
            raise InputError(
                f"This plot needs a classifier, or one target of two values such as ±1; y has {len(values):,}."
            )
        subject = replace(subject, classes=[f"{value:g}" for value in values], midpoint=values.mean())
        block = block._replace(y=codes.ravel())
    block = drawn(block._replace(numbers=np.arange(1, count + 1)))
    assert block.numbers is not None
    inputs = inputs and inputs._replace(values=inputs.values[block.numbers - 1])
    return subject, _with_plain_inputs(subject, Sample(_dense(block.x), block.y, count, inputs))


def _with_plain_inputs(subject: Subject, sample: Sample) -> Sample:
    """An expansion is a pipeline's first step, so a boundary is drawn over the user's own columns."""
    if subject.expansion is None:
        return sample
    plain, encode = subject.expansion
    return sample._replace(inputs=Inputs(sample.x[:, :plain], subject.features[:plain], encode))


def _dense(x: Any) -> np.ndarray:
    return np.asarray(x.toarray() if is_sparse(x) else x, np.float64)


def _inputs(steps: Any, X: Any, names: Names) -> Inputs | None:
    """None unless `steps` of a pipeline take two or more columns of finite numbers."""
    if steps is None or is_dask(X):
        return None
    try:
        values = as_table(X)
    except InputError:
        return None
    width, columns = values.shape[1], list(getattr(X, "columns", []))
    given = columns or [f"x{i}" for i in range(width)] if names is None else names
    if width < 2 or len(given) != width or not np.isfinite(values).all():
        return None

    def transform(rows: np.ndarray) -> np.ndarray:
        return _dense(steps.transform(type(X)(dict(zip(columns, rows.T, strict=True))) if columns else rows))

    return Inputs(values, [str(name) for name in given], transform)
