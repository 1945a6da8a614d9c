"""The online solver: epochs of the Widrow–Hoff (LMS) rule, at a given rate or on a schedule of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from math import ceil
from operator import methodcaller

import numpy as np

from adaline._common.limits import LARGEST_LOSS, TINY
from adaline._common.threads import in_turns, ordered_map, thread_map
from adaline.errors import DIVERGENCE_FACTOR
from adaline.linear.problem import Problem
from adaline.linear.solvers import online_kernels as kernels
from adaline.linear.solvers.interface import Descent, Divergence, Job
from adaline.linear.solvers.online_sweep import workspace
from adaline.linear.statistics.row_access import kernel_array, kernel_rows
from adaline.linear.statistics.rows import ArraySource, Block, Rows, is_sparse, join, spans, stored_values, take_rows

ALLOWED_GAP = 1e-2
EPOCH_CAP = 1_023
FINAL_DIVERGENCE_FACTOR = 10  # of the starting error and the target's power, for the weights that a run ends with

_GOAL = 2e-3  # a run of unknown length stops this share above the optimum, well inside ALLOWED_GAP
_PERFECT_FIT = 1e-19  # or, where the optimum is 0, at this share of the target's variance
_NOISE_FLOOR_EPOCHS = 32  # if this many at a fixed rate gain nothing, only the steps' own noise is left
_FALLING_SHARE = 0.8  # of a run's epochs, over which the derived step falls
_TILE_VALUES = 2**18  # rows that are fetched at a time; 2 MB, so that they are still in the cache when learnt
_SPARSE_TILE_WIDTHS = 16  # stored values for each feature, so that a tile's few sweeps over all weights cost little
_FETCHING_THREADS = 3  # fetching a tile takes two or three times as long as learning it
_FEW_VALUES = 2**17  # an epoch of more takes so long that the calls around it do not count
_UNINTERRUPTED_VALUES = 2**28  # learning these takes under a second, for which Ctrl-C has to wait
_THREADED_ROWS = 10_000  # learning fewer takes less time than waking a thread


class Learner:
    """One problem's neurons. `members` are the classes it learns from, and `table` holds their targets."""

    def __init__(
        self, problem: Problem, start: np.ndarray, members: np.ndarray | None, table: np.ndarray | None
    ) -> None:
        self.problem, self.table, self.members = problem, table, None
        if members is not None and table is not None and len(members) < len(table):
            self.members = np.bincount(members, minlength=len(table)) > 0
        settings, statistics, d = problem.settings, problem.statistics, problem.features
        self.batch = min(settings.batch_size or 1, statistics.count)
        self.weights, self.bias = start[1:].T.copy(), start[0].copy()
        start_mse = problem.mse(start) if np.count_nonzero(start) else problem.mean_square[d:]
        self.scales = np.maximum(start_mse, problem.mean_square[d:])  # each neuron's error is compared with this
        self.losses = [start_mse.sum() / len(start_mse)]
        self.points: list[np.ndarray] = []

        # Limits on an epoch's Σ weight·e²: where the run has diverged, and where it stops.
        self.diverged_at = self.stop_at = np.inf
        if settings.learning_rate:
            self.diverged_at = self.stop_at = float(DIVERGENCE_FACTOR * self.scales.sum() * statistics.weight)
            if settings.on_divergence == "warn":
                self.stop_at = max(self.diverged_at, LARGEST_LOSS * float(statistics.weight))
        self._ones = np.empty(0)
        self._rule = (  # the fields of a plan that never change
            float(problem.penalty),
            float(settings.fit_intercept),
            float(statistics.count / statistics.weight),
            settings.learning_rate is None,
            int(self.batch),
        )
        self.squares, self.stopped = 0.0, False
        self.divergence: Divergence | None = None

        self.powers = _input_powers(problem)

    @property
    def point(self) -> np.ndarray:
        return np.concatenate([self.bias[None], self.weights.T])

    @cached_property
    def _derived_steps(self) -> tuple[float, float]:
        """The first step, and a small one at which an epoch divides the error in a typical direction by about 7."""
        directions, trace = max(1, int(np.count_nonzero(self.powers))), float(self.powers.sum()) or 1.0
        first = 0.5 / (trace / min(self.batch, directions) + float(self.problem.penalty))
        return first, min(first, 2 * self.batch * directions / (self.problem.statistics.count * trace))

    def step(self, epoch: float, epochs: int) -> float:
        """Twice the rate. A derived one falls geometrically, then stays level so that all rows count alike."""
        if rate := self.problem.settings.learning_rate:
            return 2.0 * float(rate)
        first, small = self._derived_steps
        ratio, falling = small / epochs / first, ceil(_FALLING_SHARE * epochs)
        before, after = (ratio ** min(1.0, k / falling) for k in (int(epoch), int(epoch) + 1))
        return first * (before + (after - before) * (epoch % 1))

    def learn(self, block: Block, order: np.ndarray | None, span: tuple[float, float], epochs: int, lanes: int) -> None:
        """Fetching shuffled rows takes longer than learning them, so threads fetch tiles and take turns to learn."""
        if self.members is not None:
            learnt = self.members.take(block.y[:, 0])
            order = np.flatnonzero(learnt) if order is None else order.take(np.flatnonzero(learnt.take(order)))
        x, count = block.x, len(block.y if order is None else order)
        if not count:
            return
        first = self.step(span[0], epochs)
        slope = (self.step(span[1], epochs) - first) / count
        tile_values = max(_TILE_VALUES, _SPARSE_TILE_WIDTHS * x.shape[1] * is_sparse(x))
        tile_rows = tile_values // (stored_values(x) // x.shape[0] + len(self.bias))
        tile_rows = min(count, self.batch * max(1, -(-tile_rows // self.batch)))
        if len(self._ones) < tile_rows:
            self._ones = np.ones(tile_rows)  # the weights of unweighted rows

        def learn_tile(tile: slice, run: Callable[..., float]) -> None:
            if not self.stopped:
                most_error = self.stop_at - self.squares
                plan = kernels.Plan(first + slope * tile.start, slope, most_error, *self._rule)
                squares = run(self.weights, self.bias, plan)
                self.squares += squares
                self.stopped = not squares <= most_error

        tiles, lanes = spans(count, tile_rows), 1 if order is None else lanes
        in_turns(lambda tile: self._fetch(block, tile if order is None else order[tile]), learn_tile, tiles, lanes)

    def learn_epochs(self, block: Block, seeds: np.ndarray, epochs: int) -> None:
        """The same as `learn` and `end_epoch` for each epoch, in one call of a kernel."""
        y = block.y if self.table is None else self.table.take(block.y.ravel(), axis=0)
        weight = np.ones(len(y)) if block.weight is None else block.weight
        learnt = np.ones(len(y), bool) if self.members is None else self.members.take(block.y[:, 0])
        steps = np.array([self.step(epoch, epochs) for epoch in range(epochs + 1)])
        data = kernel_array(block.x), kernel_array(y), kernel_array(weight), learnt, seeds, steps, self._workspace
        plan = kernels.Plan(0.0, 0.0, self.stop_at, *self._rule)
        for squares in kernels.learn_dense_epochs(*data, self.weights, self.bias, plan).tolist():
            self.squares, self.stopped = squares, not squares <= self.stop_at
            self.end_epoch()

    def _fetch(self, block: Block, rows: slice | np.ndarray) -> Callable[..., float]:
        """The kernel for these rows, with its data filled in."""
        scaler, sparse = self.problem.scaler, is_sparse(block.x)
        if sparse or isinstance(rows, slice):
            x, y = take_rows(block.x, rows), np.array(take_rows(block.y, rows))
        else:
            x, y = (np.empty((len(rows), own.shape[1]), own.dtype) for own in (block.x, block.y))
            kernels.gather(block.x, block.y, rows, x, y)
        if self.table is not None:
            y = self.table.take(y.ravel(), axis=0)
        weight = self._ones[: len(y)] if block.weight is None else block.weight[rows].copy()
        if not sparse and self.batch == 1:
            return partial(kernels.learn_dense_rows, kernel_array(x), y, weight, self._workspace)
        x, centre = scaler.shift(x)
        kernel = kernels.learn_sparse_rows if self.batch == 1 else kernels.learn_batches
        return partial(kernel, kernel_rows(x), y, weight, centre, scaler.gain)

    @cached_property
    def _workspace(self) -> np.ndarray:
        return workspace(self.problem.scaler.centre, self.problem.scaler.gain)

    def end_epoch(self) -> None:
        self.losses.append(self.squares / self.problem.statistics.weight / len(self.bias))
        if self.divergence is None and (self.stopped or self.squares > self.diverged_at):
            symptom = f"the error passed {DIVERGENCE_FACTOR:,.0f} times its starting size"
            self.divergence = Divergence(len(self.losses) - 1, symptom)
        self.squares = 0.0
        if self.problem.settings.record_weights:
            self.points.append(self.point)

    def result(self, complete: bool) -> Descent:
        """`complete` is false where some learner's divergence cut the run short."""
        settings, point, divergence = self.problem.settings, self.point, self.divergence
        if complete and settings.learning_rate and not divergence and self._ends_too_high(point):
            symptom = f"the error ended at over {FINAL_DIVERGENCE_FACTOR} times its starting size"
            divergence = Divergence(len(self.losses) - 1, symptom)
        history = np.array(self.points) if settings.record_weights else None
        return Descent(point, np.array(self.losses), history, self.step(0, 1) / 2, divergence, self.stopped)

    def _ends_too_high(self, point: np.ndarray) -> bool:
        """The last steps come after the last error was measured, so the final weights are tried on the rows."""
        problem, allowed = self.problem, FINAL_DIVERGENCE_FACTOR * self.scales
        with np.errstate(all="ignore"):
            # The triangle inequality bounds the RMS error, which often spares the pass.
            bound = np.sqrt(problem.mean_square[problem.features :]) + np.sqrt(self.powers).dot(np.abs(point))
            return not ((bound**2 <= allowed).all() or (problem.mse(point) <= allowed).all())


def _input_powers(problem: Problem) -> np.ndarray:
    """The mean square of each of [1, z]."""
    statistics, scaler, d = problem.statistics, problem.scaler, problem.features
    powers = (statistics.variance[:d] + (statistics.mean[:d] - scaler.centre) ** 2) * scaler.gain**2
    return np.concatenate([[float(problem.settings.fit_intercept)], powers])


def stable_rate(problem: Problem) -> float:
    """The largest rate at which no step reverses its row's error, and no outlying target moves the weights far.

    At twice this rate a step no longer shrinks its row's error, so the noise of the steps grows without bound.
    """
    assert problem.rows is not None
    scaler, statistics = problem.scaler, problem.statistics
    # A step of size s on error y moves the RMS output by at most s·|y|·√(norm·trace). Twice the RMS of y is allowed.
    per_target = np.sqrt(_input_powers(problem).sum() / (problem.mean_square[problem.features :] + TINY)) / 2

    def inverse_step(block: Block) -> float:
        x, centre = scaler.shift(block.x)
        powers = scaler.gain**2
        norms = (x * x) @ powers - 2 * (x @ (centre * powers)) + centre**2 @ powers
        norms = np.maximum(norms, 0) + problem.settings.fit_intercept
        inverses = np.maximum(norms, np.sqrt(norms) * (np.abs(block.y) * per_target).max(axis=1))
        return float((inverses if block.weight is None else inverses * block.weight).max(initial=0))

    return 0.5 / (problem.rows.reduce(inverse_step, max) * statistics.count / statistics.weight + problem.penalty)


def descend(job: Job) -> list[Descent]:
    """With no epochs given, runs double in length until the gap to the optimum is small."""
    settings, learners = job.settings, _learners(job)
    random = settings.random() if settings.shuffle else None
    rows = job.rows.seen_through(_for_kernels).settled()
    runs = [settings.epochs] if settings.epochs else [2**k for k in range(int(np.log2(min(job.cap, EPOCH_CAP) + 1)))]
    best = np.inf
    for epochs in runs:
        _run(rows, learners, random, epochs)
        if any(learner.stopped for learner in learners):
            return [learner.result(complete=False) for learner in learners]
        if not settings.epochs:
            with np.errstate(over="ignore"):
                left = job.relative_gap([learner.point for learner in learners], _GOAL, _PERFECT_FIT)
            if left <= 1 or (settings.learning_rate and epochs >= _NOISE_FLOOR_EPOCHS and left >= best):
                break
            best = min(best, left)
    return [learner.result(complete=True) for learner in learners]


def _learners(job: Job) -> list[Learner]:
    settings, learners = job.settings, []
    groups: Sequence[tuple[np.ndarray | None, np.ndarray | None]] = (
        job.multiclass.groups() if job.multiclass else [(None, None)]
    )
    for problem, start, (members, table) in zip(job.problems, job.starts, groups, strict=True):
        if settings.init is None and settings.learning_rate is None and settings.fit_intercept:
            start[0] = problem.statistics.mean[problem.features :]  # else its large early errors disturb the weights
        learners.append(Learner(problem, start, members, table))
    return learners


def _for_kernels(block: Block) -> Block:
    """Row-major and read-only, with class codes as a column."""
    x = block.x
    if not (is_sparse(x) or x.flags.c_contiguous):
        x = np.empty(x.shape, x.dtype)  # a tile at a time, since a whole transposition thrashes the cache
        list(ordered_map(lambda tile: np.copyto(x[tile], block.x[tile]), spans(len(x), 1 + _TILE_VALUES // x.shape[1])))
    y = kernel_array(block.y if block.y.ndim == 2 else block.y[:, None])
    return Block(x if is_sparse(x) else kernel_array(x), y, block.weight)


def _run(rows: Rows, learners: Sequence[Learner], random: np.random.Generator | None, epochs: int) -> None:
    """The epochs, up to the first in which a learner stops."""
    settings, source = learners[0].problem.settings, rows.source
    # Only a run that is kept after it diverges needs all its learners to stop in the same epoch.
    plain = learners[0].batch == 1 and not settings.record_weights and settings.on_divergence == "raise"
    values = rows.count * (rows.features + len(learners[0].bias))
    brief = values <= _FEW_VALUES and values * epochs <= _UNINTERRUPTED_VALUES
    if plain and brief and rows.density is None and isinstance(source, ArraySource):
        block = source.whole if source.whole.weight is None else source.whole.take(np.flatnonzero(source.whole.weight))
        seeds = np.empty(0, np.uint64) if random is None else _seeds(random, epochs)
        for learner in learners:
            learner.learn_epochs(block, seeds, epochs)
        return
    for epoch in range(epochs):
        _run_epoch(rows, learners, random, epoch, epochs)
        if any(learner.stopped for learner in learners):
            return


def _run_epoch(
    rows: Rows, learners: Sequence[Learner], random: np.random.Generator | None, epoch: int, epochs: int
) -> None:
    # Several learners, or the thread that reads a file, already keep the other cores busy.
    done, lanes = 0, _FETCHING_THREADS if len(learners) == 1 and isinstance(rows.source, ArraySource) else 1
    for block in _whole_batches(rows.stream(random), learners[0].batch):
        count = len(block.y)
        order = None if block.weight is None or block.weight.all() else np.flatnonzero(block.weight)
        if random is not None:
            order = np.arange(count) if order is None else order
            kernels.shuffle(order, _seeds(random, 1)[0])
        span = epoch + done / rows.count, epoch + min(1.0, (done + count) / rows.count)
        if count > _THREADED_ROWS:
            with thread_map() as on_threads:
                on_threads(methodcaller("learn", block, order, span, epochs, lanes), learners)
        else:
            for learner in learners:
                learner.learn(block, order, span, epochs, lanes)
        done += count
    for learner in learners:
        learner.end_epoch()


def _seeds(random: np.random.Generator, count: int) -> np.ndarray:
    return random.bit_generator.random_raw(count) >> 1


def _whole_batches(blocks: Iterator[Block], batch: int) -> Iterator[Block]:
    """Carry the rows that do not fill a batch over to the next block."""
    if batch == 1:
        yield from blocks
        return
    held = next(blocks)
    for block in blocks:
        whole = len(held.y) // batch * batch
        yield held.take(slice(0, whole))
        held = join([held.take(slice(whole, len(held.y))), block])
    yield held
