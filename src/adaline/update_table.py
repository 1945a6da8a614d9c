"""The table of updates that textbooks print."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from adaline._common.limits import MAX_HISTORY_VALUES
from adaline._common.options import option
from adaline._common.validation import check_count, check_number
from adaline.errors import DIVERGENCE_FACTOR, DivergenceError, InputError
from adaline.linear.settings import Settings
from adaline.linear.solvers.online import FINAL_DIVERGENCE_FACTOR
from adaline.linear.solvers.updates import record_updates, stable_step
from adaline.linear.statistics.rows import Block
from adaline.textbook import feature_names, single_target_block


def steps(
    X: ArrayLike,
    y: ArrayLike,
    eta: float = 0.1,
    epochs: int = 1,
    init: float | Sequence[float] | np.ndarray | None = None,
    *,
    on_divergence: Literal["raise", "warn"] = "raise",
) -> pl.DataFrame:
    """List each update of the Widrow–Hoff rule, ``w += eta·error·x``, as textbooks do.

    Targets are taken as they are given, nothing is scaled, and the rows keep their order.

    Parameters
    ----------
    X : array or data frame of shape (rows, features)
    y : array of shape (rows,)
        Numbers, usually ±1.
    eta : float
        The step. It is twice the estimators' `learning_rate`.
    epochs : int
    init : float or array of shape (1 + features,), optional
        The start weights with the bias first, or one number for them all. By default zeros.
    on_divergence : {"raise", "warn"}
        If learning diverges, raise `DivergenceError`, or warn and list the updates while they are finite.

    Returns
    -------
    polars.DataFrame of shape (epochs × rows, 7 + 3 × features)
        The columns are `epoch` and `row`, both from 1; the inputs; `target`, `output` and `error`; the changes
        `d_bias`, `d_w1`, …; and `bias`, `w1`, … after the update.

    Examples
    --------
    The OR gate, with −1 for false:

    >>> import adaline
    >>> X, y = [[1, 1], [1, -1], [-1, 1], [-1, -1]], [1, 1, 1, -1]
    >>> table = adaline.steps(X, y, eta=0.1, epochs=5, init=0.1)
    >>> table.select("bias", "w1", "w2").to_numpy()[-1].round(4)
    array([0.4575, 0.4893, 0.5204])
    """
    block = single_target_block(X, y)
    block.check()
    table, divergence = update_table(block, feature_names(X, block.x.shape[1], 1), eta, epochs, init, on_divergence)
    if divergence:
        warnings.warn(divergence, stacklevel=2)
    return table


def update_table(
    block: Block, names: Sequence[str], eta: float, epochs: int, init: Any, on_divergence: Any
) -> tuple[pl.DataFrame, str | None]:
    """The table, and the warning for a run that diverged and was let go on."""
    check_number(option("eta"), eta)
    check_count(option("epochs"), epochs)
    rows, features = block.x.shape
    init = np.full(1 + features, init) if isinstance(init, Real) else init
    start = Settings(epochs=epochs, init=init, on_divergence=on_divergence).start(1, features)[0]
    if (size := rows * epochs * (7 + 3 * features)) > MAX_HISTORY_VALUES:
        raise InputError(
            f"A table of {rows * epochs:,} updates would hold {size:,} values, and the limit is "
            f"{MAX_HISTORY_VALUES:,}. Use fewer rows or {option('epochs')}."
        )
    inputs, targets = np.column_stack([np.ones(rows), block.x]), block.y[:, 0]
    order = np.tile(np.arange(rows), (epochs, 1))
    points, outputs = record_updates(inputs, targets, start, eta, order)
    shown = order.ravel()[: len(outputs)]
    errors = targets[shown] - outputs

    divergence = None
    if len(shown) < order.size or _exploded(inputs, targets, points, errors):
        stable = stable_step(inputs)
        divergence = f"Learning diverged at eta={eta:g}. It is always stable for an eta below {stable:.6g}."
        if on_divergence == "raise":
            curve = np.bincount(np.arange(len(shown)) // rows, errors**2) / rows
            advice = f"To see the updates anyway, use {option('on_divergence', 'warn')}."
            raise DivergenceError(f"{divergence} {advice}", stable, curve)

    weights = ["bias", *(f"w{number}" for number in range(1, features + 1))]
    numbers = np.arange(1, rows + 1) if block.numbers is None else block.numbers
    columns: dict[str, Any] = {"epoch": 1 + np.arange(len(shown)) // rows, "row": numbers[shown]}
    results = {"target": targets[shown], "output": outputs, "error": errors}
    results |= {f"d_{name}": eta * errors * inputs[shown, j] + 0.0 for j, name in enumerate(weights)}
    results |= dict(zip(weights, points[1:].T, strict=True))
    for j, name in enumerate(names, 1):
        while name in columns or name in results:
            name += " (input)"
        columns[name] = inputs[shown, j]
    return pl.DataFrame(columns | results), divergence


def _exploded(inputs: np.ndarray, targets: np.ndarray, points: np.ndarray, errors: np.ndarray) -> bool:
    """By the online solver's two tests: of the weights at the end, and of the errors on the way."""
    with np.errstate(over="ignore"):
        first, last = ((targets - points[[0, -1]] @ inputs.T) ** 2).mean(axis=1)
        scale = max(first, np.mean(targets**2))
        return bool(
            last > FINAL_DIVERGENCE_FACTOR * scale or errors @ errors > DIVERGENCE_FACTOR * scale * len(targets)
        )
