"""Several computations that share their passes over the rows.

Twenty classes make 190 pairs. If each read a large table again by itself, reading would be nearly all of the time.
A computation is therefore a generator: it yields each pass that it needs, and is sent the result.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from adaline.linear.statistics.rows import Block, Result, Rows, add, apply_views


class Pass(NamedTuple):
    """A request for `rows.reduce(function, merge)`."""

    rows: Rows
    function: Callable[[Block], Any]
    merge: Callable[[Any, Any], Any] = add


InPasses: TypeAlias = Generator[Pass, Any, Result]


def in_shared_passes(computations: Iterable[InPasses[Result]], most_waiting: int) -> list[Result]:
    """Their results, in order. All must read views of one source. Only so many at a time hold their memory."""
    results: dict[int, Result] = {}
    waiting: list[tuple[int, InPasses[Result], Pass]] = []

    def resume(place: int, computation: InPasses[Result], answer: Any) -> None:
        try:
            waiting.append((place, computation, computation.send(answer)))
        except StopIteration as end:
            results[place] = end.value

    def read_until(left: int) -> None:
        while len(waiting) > left:
            served, waiting[:] = list(waiting), []
            for (place, computation, _), answer in zip(served, _read([own[2] for own in served]), strict=True):
                resume(place, computation, answer)

    for place, computation in enumerate(computations):
        resume(place, computation, None)
        read_until(most_waiting - 1)
    read_until(0)
    return [results[place] for place in range(len(results))]


def _read(passes: Sequence[Pass]) -> list[Any]:
    """The views that all have in common, such as a fold's, are applied once."""
    rows = passes[0].rows
    assert all(own.rows.source is rows.source for own in passes)
    common = len(rows.views)
    while any(own.rows.views[:common] != rows.views[:common] for own in passes):
        common -= 1
    steps = [(own.rows.views[common:], own.function) for own in passes]  # a cluster must not be sent the source
    return replace(rows, views=rows.views[:common]).reduce(
        lambda block: [function(apply_views(views, block)) for views, function in steps],
        partial(_merge_each, [own.merge for own in passes]),
    )


def _merge_each(merges: Sequence[Callable[[Any, Any], Any]], left: list[Any], right: list[Any]) -> list[Any]:
    return [merge(mine, theirs) for merge, mine, theirs in zip(merges, left, right, strict=True)]
