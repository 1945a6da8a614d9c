"""Held-out outputs for a sample of the training rows, to calibrate on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from adaline.errors import AdalineError
from adaline.linear.model import Model
from adaline.linear.problem import reciprocal
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows, join
from adaline.linear.tuning.held_out import FOLDS, HeldOut, folds_of, uniform_draws
from adaline.linear.tuning.platt import Sample

_MOST_ROWS = 50_000  # the error that sampling adds to the log loss is then under 1e-4
_MOST_OUTPUTS = 2**20  # rows × neurons, which bounds the time and memory of the fit
_AMPLE_ROWS = 100  # for each weight, in every class: training outputs are then as good as held-out ones
_ENOUGH_TESTED_ROWS = 2_000  # in the smallest class; further folds would cost a fit each and change little
_SAMPLE_SEED = 2


def held_out_sample(held_out: HeldOut, model: Model, settings: Settings, refit: Callable[[Rows], Model]) -> Sample:
    """The optimum's outputs are held out by leave-one-out.

    A descent of set epochs, or data too large to decompose, is cross-validated with `refit` instead.
    """
    copies, factors = held_out.copies, held_out.targets.factors
    smallest = copies.counts[copies.counts * factors > 0].min()
    size = min(_MOST_ROWS, _MOST_OUTPUTS // len(model.bias))
    outputs = partial(_outputs, model, None)
    if not (held_out.too_few_rows or smallest >= _AMPLE_ROWS * (held_out.rows.features + 1)):
        if (settings.method == "exact" or not settings.epochs) and held_out.leave_one_out:
            own = held_out.leave_one_out
            overwrite = own.overwrite_roughly if held_out.mean_leverage_suffices else own.overwrite
            outputs = partial(_outputs, model, partial(overwrite, alpha=float(settings.alpha)))
        else:
            folds = range(min(FOLDS, int(np.ceil(FOLDS * _ENOUGH_TESTED_ROWS / smallest))))
            outputs = partial(
                _fold_outputs, model, [_without_fold(held_out.rows, fold, refit, model) for fold in folds]
            )
    drawn = join(held_out.rows.sparse_if_faster().reduce(partial(_Sampler.of(held_out, size).draw, outputs), add))
    assert drawn.weight is not None
    totals = factors * copies.weights
    weight = drawn.weight * (totals * reciprocal(np.bincount(drawn.y, drawn.weight, len(totals))))[drawn.y]
    held, trained = np.hsplit(drawn.x, 2)
    return Sample(held, trained, drawn.y, weight, copies.counts * (factors > 0), totals, not held_out.too_few_rows)


@dataclass(frozen=True)
class _Sampler:
    """Small classes are taken whole. In a large one, a row's chance goes with its weight."""

    chances: np.ndarray  # for a row of weight 1, by class

    @staticmethod
    def of(held_out: HeldOut, size: int) -> _Sampler:
        counts = held_out.rows.class_counts
        assert counts is not None
        quota = _quota(counts, size)
        chances = np.where(counts > quota, quota * reciprocal(held_out.copies.weights), np.finfo(np.float32).max)
        return _Sampler(chances * (held_out.targets.factors > 0))

    def draw(self, outputs: Callable[[Block], Block], block: Block) -> list[Block]:
        if block.numbers is None:
            block = block._replace(numbers=block.start + 1 + np.arange(len(block.y)))
        chances = self.chances[block.y] if block.weight is None else self.chances[block.y] * block.weight
        taken = uniform_draws(block, _SAMPLE_SEED) < chances
        drawn = outputs(block if taken.all() else block.take(np.flatnonzero(taken)))
        weight = np.ones(len(drawn.y)) if drawn.weight is None else drawn.weight
        return [drawn._replace(weight=np.maximum(weight, 1 / self.chances[drawn.y]))]


def _quota(counts: np.ndarray, total: int) -> float:
    """The most rows to take from a class, so that all classes together give `total`."""
    ordered = np.sort(counts)
    shares = (total - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    return float(shares.max())


def _outputs(model: Model, hold_out: Callable[[np.ndarray, Block], None] | None, block: Block) -> Block:
    """The block with its held-out outputs, and then its training outputs, in place of its features."""
    outputs = np.tile(model.outputs(block.x), 2)
    if hold_out:
        hold_out(outputs[:, : len(model.bias)], block)
    return block._replace(x=outputs)


def _without_fold(rows: Rows, fold: int, refit: Callable[[Rows], Model], whole: Model) -> Model:
    """The fold keeps its rows at weight 0, so that the same neurons are trained."""
    try:
        return refit(rows.seen_through(partial(_mute_fold, fold)))
    except AdalineError:  # the fold held a whole class, or the rate is too high for the rest alone
        return whole


def _mute_fold(fold: int, block: Block) -> Block:
    return block._replace(weight=(folds_of(block) != fold) * (1.0 if block.weight is None else block.weight))


def _fold_outputs(whole: Model, models: Sequence[Model], block: Block) -> Block:
    folds = folds_of(block)
    parts = [block.take(np.flatnonzero(folds == fold)) for fold in range(len(models))]
    pairs = zip(models, parts, strict=True)
    return join([part._replace(x=np.hstack([model.outputs(part.x), whole.outputs(part.x)])) for model, part in pairs])
