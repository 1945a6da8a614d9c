"""What an estimator knows so far, and how `partial_fit` adds to it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from adaline._common.options import option
from adaline.errors import InputError
from adaline.linear.fit import Fit
from adaline.linear.model import Model, Multiclass
from adaline.linear.problem import Note
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows, is_sparse
from adaline.linear.statistics.streaming import StatisticsStream
from adaline.linear.train import train

if TYPE_CHECKING:
    from adaline.linear.solvers.online_stream import OnlineStream

Learnt: TypeAlias = "Fitted | OnlineStream"


class Fitted:
    """After `fit`."""

    def __init__(self, fit: Fit, shape: Rows) -> None:
        self.fit, self.shape = fit, shape

    @property
    def model(self) -> Model:
        return self.fit.model

    @property
    def losses(self) -> np.ndarray:
        return self.fit.losses

    @property
    def history(self) -> np.ndarray | None:
        return self.fit.history

    @property
    def steps(self) -> int:
        return len(self.losses)

    @property
    def notes(self) -> list[Note]:
        return self.fit.notes

    def statistics_stream(self) -> StatisticsStream:
        if not self.fit.class_statistics[0].has_gram:
            raise InputError(
                "partial_fit cannot continue from this fit, which did not keep the Gram matrix that it would add to. "
                f"Use partial_fit from the first block on, or {option('solver', 'online')}."
            )
        return StatisticsStream(self.shape, self.fit.class_statistics)


class Merged(Fitted):
    """After `partial_fit` on sufficient statistics. It is solved when first asked, so that a single row stays cheap."""

    def __init__(self, stream: StatisticsStream, settings: Settings) -> None:
        self._stream, self._settings = stream, settings

    @cached_property
    def fit(self) -> Fit:  # type: ignore[override]
        self._stream = self._stream.settled()
        return train(self._stream.shape, self._settings, self._stream.class_statistics)

    def statistics_stream(self) -> StatisticsStream:
        return self._stream


def add_block(
    learnt: Learnt | None,
    assigned: Model | None,
    block: Block,
    classes: int,
    precision: float | np.ndarray,
    settings: Settings,
) -> Learnt | None:
    """What is known after one more block, or None if all its rows have weight zero.

    The online solver carries on from `assigned` weights, if there are any. `learnt` itself is changed only by an online
    step that succeeds.
    """
    if block.weight is not None and not block.weight.any():
        block.check()
        return None
    if settings.method == "online":
        stream = _online_stream(learnt, assigned, block, classes, settings)
        stream.learn(block, float(np.max(precision)))
        return stream
    if learnt is not None and not isinstance(learnt, Fitted):
        raise InputError("The online solver keeps no Gram matrix, so another solver cannot carry on from it. Call fit.")
    statistics = learnt.statistics_stream() if learnt else StatisticsStream.start(Rows.of(block, classes, precision))
    merged = Merged(statistics.add(block, precision), settings)
    if settings.method != "exact":
        merged.fit  # noqa: B018  (divergence belongs to this call)
    return merged


def _online_stream(
    learnt: Learnt | None, assigned: Model | None, block: Block, classes: int, settings: Settings
) -> OnlineStream:
    from adaline.linear.solvers.online_stream import OnlineStream  # loads Numba

    if isinstance(learnt, OnlineStream):
        stream = learnt
        stream.retune(settings)
    else:
        if model := assigned or (learnt and learnt.model):
            multiclass = model.multiclass
        else:
            multiclass = Multiclass.choose(classes, settings.multiclass) if classes else None
        neurons, features = multiclass.neurons if multiclass else block.y.shape[1], block.x.shape[1]
        stream = OnlineStream(settings, features, neurons, multiclass, is_sparse(block.x))
        if learnt:
            stream.resume(learnt.fit)
        elif settings.init is not None:
            stream.start_from(settings.start(neurons, features), block)
    if assigned:
        stream.set_weights(assigned.weights, assigned.bias)
    return stream
