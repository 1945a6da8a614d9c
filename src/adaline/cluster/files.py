"""Files spread over a cluster's workers, which parse them once, with the same reader as a local run."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, NamedTuple

from adaline._common.options import option
from adaline.errors import InputError
from adaline.linear.plan import check_cluster_job
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Result
from adaline.tables.encoder import Encoder
from adaline.tables.readers.file import Part
from adaline.tables.readers.lines import CutInsideRow
from adaline.tables.readers.opening import can_reread, is_path
from adaline.tables.readers.options import ReadOptions
from adaline.tables.readers.read import Request, Values
from adaline.tables.survey import Survey, TableStatistics

try:
    import distributed

    from adaline.cluster.parts import PART_VALUES, UNKNOWN_LINE, Outcome, Parsed, split, whole_file
    from adaline.cluster.tasks import ClusterSource, merge_present, run_tree
except ImportError:
    raise InputError("Training on a cluster needs Dask. In Adaline's folder, run: pip install '.[dask]'") from None

_CONNECT_SECONDS, _WORKER_SECONDS = 4, 30
_FETCHED_TOGETHER = 32  # outcomes; few enough that an error early in a large file is reported early


@contextmanager
def connect(address: str, sources: Sequence[Any], settings: Settings) -> Iterator[Callable[..., ClusterStore]]:
    """Inside the block, Dask's tasks run on the scheduler at `address`; "local" starts one on loopback."""
    check_cluster_job(0, settings)
    for source in sources:
        if not (is_path(source) and can_reread(source)):
            name = f"'{source}'" if is_path(source) else "a data frame"
            raise InputError(f"A cluster reads files that all its workers can open, and {name} is no such file.")
    with ExitStack() as stack:
        log = logging.getLogger("distributed")  # it would repeat each of our errors with a traceback
        stack.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        target = address
        if address == "local":
            cluster = distributed.LocalCluster(
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                threads_per_worker=1,
                silence_logs=logging.CRITICAL,
            )
            target = stack.enter_context(cluster)
        try:
            client = stack.enter_context(distributed.Client(target, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', or use "
                f"{option('scheduler', 'local')}."
            ) from None
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some: dask worker {address}") from None
        try:
            yield partial(ClusterStore, client)
        except distributed.KilledWorker:
            raise InputError("Several workers died on the same part of a file. Check their memory and logs.") from None
        except CancelledError:
            raise InputError(f"The connection to the scheduler at {address} was lost.") from None
        except ModuleNotFoundError as error:
            raise InputError(f"The scheduler and the workers need Adaline installed too: {error}.") from None


class _Attempt(NamedTuple):
    part: Part
    parsed: distributed.Future
    outcome: Outcome | InputError | CutInsideRow


class ClusterStore:
    """The workers hold the parsed parts, and the client their order."""

    def __init__(self, client: distributed.Client, sources: Sequence[Any], reading: ReadOptions, _: Request) -> None:
        self._client, self._files, self._reading = client, list(map(whole_file, sources)), reading
        self._held: list[tuple[distributed.Future, range]] = []  # each part, with the numbers of its rows
        self._total: TableStatistics | None = None

    def survey(self, survey: Survey) -> TableStatistics:
        if self._total is None:
            has_totals = self._parse(survey)
            if self._total is None:
                raise InputError("The files have no rows of data.")
            if not has_totals or survey.left_out(self._total):  # then a second survey follows anyway
                return self._total
        # Measure again. The first survey's messages stay, since only their line numbers were corrected.
        return replace(self.reduce(survey.measure, survey.merge), faults=self._total.faults, notes=self._total.notes)

    def _parse(self, survey: Survey) -> bool:
        """Have the workers parse and measure all parts. Returns whether a file proved to end in a row of totals."""
        cut = partial(split, reading=self._reading, survey=survey, values=PART_VALUES)
        files = self._client.gather(self._client.map(cut, self._files, key="split", pure=False))
        attempts = self._attempts(survey, list(chain.from_iterable(files)))
        has_totals, notes, start = False, [], 0
        for parts in files:
            for parsed, outcome in self._checked(survey, islice(attempts, len(parts))):
                if outcome.statistics:
                    self._held.append((parsed, range(start, start := start + outcome.statistics.rows)))
                    self._total = merge_present(survey.merge, [self._total, outcome.statistics])
            ends_with_totals, notes_below = outcome.tally.finish()
            notes += outcome.notes + notes_below
            if ends_with_totals:
                parsed, rows = self._held.pop()
                self._held.append((parsed, rows[:-1]))
                has_totals, start = True, start - 1
        self._total = self._total and replace(self._total, notes=notes)
        return has_totals

    def _attempts(self, survey: Survey, parts: list[Part]) -> Iterator[_Attempt]:
        """All the parts are begun at once."""
        parsed = self._client.map(partial(Parsed, self._reading, survey), parts, key="parse", pure=False)
        # These go first, while the part is still in memory.
        outcomes = self._client.map(attrgetter("outcome"), parsed, key="outcome", pure=False, priority=1)
        for first in range(0, len(parts), _FETCHED_TOGETHER):
            some = slice(first, first + _FETCHED_TOGETHER)
            yield from map(_Attempt, parts[some], parsed[some], self._client.gather(outcomes[some]))

    def _checked(self, survey: Survey, attempts: Iterator[_Attempt]) -> Iterator[tuple[distributed.Future, Outcome]]:
        """One file's parts in order, each with the tally of the file so far.

        A part was parsed without knowing what lies before it. Where that matters, it is parsed again.
        """
        line, tally = 1, None
        for part, parsed, outcome in attempts:
            placed = part._replace(first_line=line, decimal=tally.decimal if tally else None)
            joined = 1
            while isinstance(outcome, CutInsideRow) or (part != placed and not self._holds(outcome, placed)):
                if isinstance(outcome, CutInsideRow):
                    last = deque(islice(attempts, joined), 1)[0].part
                    assert placed.span and last.span
                    placed, joined = placed._replace(span=range(placed.span.start, last.span.stop)), 2 * joined
                part, parsed, outcome = next(self._attempts(survey, [placed]))
            if isinstance(outcome, InputError):
                raise outcome
            if tally:
                tally.extend(outcome.tally, line - UNKNOWN_LINE if part.first_line == UNKNOWN_LINE else 0)
            line, tally = line + outcome.lines, tally or outcome.tally
            yield parsed, outcome._replace(tally=tally)

    def _holds(self, outcome: Outcome | InputError, placed: Part) -> bool:
        """Whether it has no message that needs the true line numbers, and no decimal mark but that of earlier parts."""
        if isinstance(outcome, InputError):
            return False
        faults = outcome.statistics.faults.keys() if outcome.statistics else set()
        reported = self._total.faults.keys() if self._total else set()
        return faults <= reported and len({placed.decimal, outcome.tally.decimal} - {None}) < 2

    def reduce(self, function: Callable[[Values], Result], merge: Callable[[Result, Result], Result]) -> Result:
        return run_tree(
            lambda parsed, rows: merge_present(merge, map(function, parsed.chunks(rows))), self._held, merge
        )

    def source(self, encoder: Encoder, rows: int) -> ClusterSource:
        def blocks(parsed: Parsed, numbers: range) -> Iterator[Block]:
            return (encoder(piece)[0] for values in parsed.chunks(numbers) for piece in encoder.pieces(values))

        return ClusterSource(blocks, self._held)

    def close(self) -> None:
        self._held.clear()
