"""Partitions as a source of rows: a task for each, and a fixed tree of merges."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import dask
import numpy as np

from adaline._common.threads import one_blas_thread
from adaline.linear.statistics.rows import Block, Result, Source

_FAN_IN = 8  # results that one task merges: few tasks, and few results in a worker's memory


def run_tree(
    function: Callable[..., Result], arguments: Sequence[Sequence[Any]], merge: Callable[..., Result]
) -> Result:
    """The tree follows from the partitions' order alone, so the bits do not depend on who did what when."""
    on_partition = dask.delayed(partial(_on_one_thread, function), pure=False)
    on_results = dask.delayed(partial(_on_one_thread, partial(merge_present, merge)), pure=False)
    tasks = [on_partition(*own) for own in arguments]
    while len(tasks) > 1:
        tasks = [on_results(tasks[start : start + _FAN_IN]) for start in range(0, len(tasks), _FAN_IN)]
    # A wide fit sends a matrix along with its function. Dask's advice on that is nothing that a user could act on.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "4GB"}):
        return tasks[0].compute()


def _on_one_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    with one_blas_thread():
        return function(*arguments)


def merge_present(merge: Callable[[Any, Any], Any], results: Iterable[Any]) -> Any:
    """Merge results as they come. None stands for a partition with no rows."""
    present = (result for result in results if result is not None)
    first = next(present, None)
    return None if first is None else reduce(merge, present, first)


class ClusterSource:
    """`blocks(*arguments)` gives the rows of one partition, on a worker."""

    local = False
    sparse: Source | None = None

    def __init__(self, blocks: Callable[..., Iterable[Block]], arguments: Sequence[Sequence[Any]]) -> None:
        self._blocks, self._arguments = blocks, arguments

    def reduce(
        self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result], least_rows: int
    ) -> Result:
        return run_tree(partial(_reduce_partition, self._blocks, function, merge), self._arguments, merge)

    def stream(self, random: np.random.Generator | None) -> Iterator[Block]:
        raise AssertionError("rows never leave the cluster")


def _reduce_partition(blocks: Callable[..., Iterable[Block]], function: Any, merge: Any, *arguments: Any) -> Any:
    return merge_present(merge, (function(block) for block in blocks(*arguments) if len(block.y)))
