"""Where a table's values are kept between passes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Protocol

from adaline._common.threads import ordered_map
from adaline.errors import InputError
from adaline.linear.statistics.rows import ArraySource, Result, Source, join
from adaline.tables.encoder import Encoder
from adaline.tables.readers.opening import can_reread
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Progress, Request, Values, read
from adaline.tables.readers.table import Table
from adaline.tables.spool import Spool, SpoolSource
from adaline.tables.survey import Survey, TableStatistics

# Expanded rows are slow to encode again, so they may fill this many times the memory, as their search's sample did.
_EXPANDED_ROOM = 4


class Store(Protocol):
    """On this machine or on a cluster. The first call is to `survey`, which also numbers the rows."""

    def survey(self, survey: Survey) -> TableStatistics: ...

    def reduce(self, function: Callable[[Values], Result], merge: Callable[[Result, Result], Result]) -> Result:
        """Apply `function` to every chunk, and merge in a fixed order."""

    def source(self, encoder: Encoder, rows: int) -> Source: ...

    def close(self) -> None: ...


class LocalStore:
    def __init__(
        self,
        first: Table,
        sources: Sequence[Any],
        reading: ReadOptions,
        request: Request,
        progress: Progress | None,
        by_rows: bool = False,
    ) -> None:
        self._name, self._progress, self._sparse = first.name, progress, first.sparse
        self._unread = read([first, *sources[1:]], reading, request, progress)
        again = partial(read, sources, reading, request, progress)
        stays_in_memory = first.in_memory and len(sources) == 1 and not by_rows
        self._spool = Spool(again if all(map(can_reread, sources)) else None, by_rows, stays_in_memory)

    def survey(self, survey: Survey) -> TableStatistics:
        if self._spool.rows:
            return self.reduce(survey.measure, survey.merge)
        total = survey.measure_and_keep(self._unread, self._spool.add)
        if total is None:
            raise InputError(f"{self._name} has no rows of data.")
        return total

    def reduce(self, function: Callable[[Values], Result], merge: Callable[[Result, Result], Result]) -> Result:
        return reduce(merge, ordered_map(function, self._spool))

    def source(self, encoder: Encoder, rows: int) -> Source:
        stays_sparse = self._sparse and not encoder.schema.is_expanded
        size = rows * len(encoder.schema.features) // (_EXPANDED_ROOM if encoder.schema.is_expanded else 1)
        if stays_sparse or self._spool.fits_in_memory(size):
            return ArraySource(join([encoder(values)[0] for values in self._spool]))
        return SpoolSource(self._spool, encoder, self._progress)

    def close(self) -> None:
        self._unread.close()
        self._spool.close()
