"""What an estimator knows so far, and how `partial_fit` adds to it."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from adaline.core.fit import Fit
from adaline.core.model import Coding, Model
from adaline.core.rows import Block, Rows, is_sparse
from adaline.core.settings import Settings
from adaline.core.summary_stream import SummaryStream
from adaline.core.train import train
from adaline.errors import InputError

if TYPE_CHECKING:
    from adaline.core.online_stream import OnlineStream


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

    def summary_stream(self) -> SummaryStream:
        if not self.fit.summaries[0].full:
            raise InputError(
                "This fit worked on the rows and kept no summary that partial_fit could add to. "
                "Use partial_fit from the first block on, or solver='online'."
            )
        return SummaryStream(self.shape, self.fit.summaries)


class Merged(Fitted):
    """After `partial_fit` on summaries. It is solved when first asked, so that a single row stays cheap."""

    def __init__(self, stream: SummaryStream, settings: Settings) -> None:
        self._stream, self._settings = stream, settings

    @cached_property
    def fit(self) -> Fit:  # type: ignore[override]
        self._stream = self._stream.settled()
        return train(self._stream.shape, self._settings, self._stream.summaries)

    def summary_stream(self) -> SummaryStream:
        return self._stream


def add_block(
    learnt: Fitted | OnlineStream | None,
    block: Block,
    classes: int,
    precision: float | np.ndarray,
    settings: Settings,
) -> Fitted | OnlineStream | None:
    """`learnt` itself is changed only by an online step that succeeds."""
    weightless = block.weight is not None and not block.weight.any()
    if settings.method == "online":
        stream = _online_stream(learnt, block, classes, settings)
        stream.learn(block, float(np.max(precision)))
        return learnt if weightless else stream
    if learnt is not None and not isinstance(learnt, Fitted):
        raise InputError("The online solver keeps no summary, so another solver cannot carry on from it. Call fit.")
    summaries = learnt.summary_stream() if learnt else SummaryStream.start(Rows.of(block, classes, precision))
    if weightless:
        block.check()
        return learnt
    merged = Merged(summaries.add(block, precision), settings)
    if settings.method == "batch":
        merged.fit  # noqa: B018  (divergence belongs to this call)
    return merged


def _online_stream(
    learnt: Fitted | OnlineStream | None, block: Block, classes: int, settings: Settings
) -> OnlineStream:
    from adaline.core.online_stream import OnlineStream  # loads Numba

    if isinstance(learnt, OnlineStream):
        learnt.retune(settings)
        return learnt
    coding = learnt.model.coding if learnt else Coding.choose(classes, settings.multiclass) if classes else None
    neurons, features = coding.neurons if coding else block.y.shape[1], block.x.shape[1]
    stream = OnlineStream(settings, features, neurons, coding, is_sparse(block.x))
    if learnt:
        stream.resume(learnt.fit)
    elif settings.init is not None:
        stream.start_from(settings.start(neurons, features), block)
    return stream
