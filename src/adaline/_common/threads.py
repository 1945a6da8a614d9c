"""A thread pool for blocks of rows, with one BLAS thread in each worker."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


# Below this many values, setting the limit takes longer than it saves; from this many features on, BLAS's own threads
# share out a product well.
LIMITED_VALUES, _WIDE_FEATURES = 5000, 1000
_MOST_THREADS = 32  # each has a block in memory, and more would only wait for it


def _blas() -> Any:
    return _blas_libraries("scipy.linalg" in sys.modules)


@cache
def _blas_libraries(with_scipy: bool) -> Any:
    """The search takes milliseconds, so it is repeated only once SciPy has loaded its own BLAS beside NumPy's."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def blas_architectures() -> set[str | None]:
    """The processors whose kernels the loaded libraries use, where they say so."""
    return {getattr(library, "architecture", None) for library in _blas().lib_controllers}


def _allowed_threads(limits: Collection[int]) -> int:
    return min(limits, default=0) or os.cpu_count() or 1


def same_blas_limit() -> AbstractContextManager[Any]:
    """Hold a BLAS that was loaded late to the thread limit that was set on the earlier one."""
    limits = {library.num_threads for library in _blas().lib_controllers}
    return nullcontext() if len(limits) < 2 else _blas().limit(limits=_allowed_threads(limits))


class _BlasLimit:
    """The limit is global to the process, so the first fit sets it and the last one restores it.

    Our own threads last as long as the limit, so the many passes of one fit start them once.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._threads = 1
        self._originals: dict[str, tuple[Any, int]] = {}  # by the library's file
        self._pool: ThreadPoolExecutor | None = None

    def after_fork(self) -> None:
        self._lock, self._pool = threading.Lock(), None

    def pool(self) -> ThreadPoolExecutor:
        """For a holder of the limit, which is itself one of the threads allowed."""
        with self._lock:
            self._pool = self._pool or ThreadPoolExecutor(max(1, self._threads - 1))
            return self._pool

    def __call__(self) -> Self:
        return self

    def __enter__(self) -> int:
        """How many threads the caller allowed BLAS, which is how many we may use."""
        with self._lock:
            for library in _blas().lib_controllers:
                if library.filepath not in self._originals:
                    self._originals[library.filepath] = library, library.num_threads
                    library.set_num_threads(1)
            if not self._holders:
                self._threads = _allowed_threads([threads for _, threads in self._originals.values()])
            self._holders += 1
            return self._threads

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders:
                return
            while self._originals:
                library, threads = self._originals.popitem()[1]
                library.set_num_threads(threads)
            unused, self._pool = self._pool, None
        if unused:
            unused.shutdown()


one_blas_thread = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=one_blas_thread.after_fork)


def own_threads_only(rows: int, features: int) -> AbstractContextManager[Any]:
    """BLAS's threads gain nothing on narrow data, and go on spinning afterwards on the cores that ours need."""
    return one_blas_thread() if features < _WIDE_FEATURES and rows * features > LIMITED_VALUES else nullcontext()


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], most_threads: int = _MOST_THREADS, waiting: int = 0
) -> Iterator[Result]:
    """Like `map`, on threads, with only a few items in flight. The order never depends on timing.

    With more items `waiting`, the threads stay busy while the caller is slow over a result.
    """
    items = iter(items)
    first_two = deque(islice(items, 2))
    if len(first_two) < 2:
        yield from map(function, first_two)
        return
    with one_blas_thread() as allowed, ThreadPoolExecutor(threads := min(allowed, most_threads)) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain((first_two.popleft() for _ in range(2)), items):
            running.append(pool.submit(function, item))
            if len(running) > threads + waiting:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def thread_map(
    most_threads: int = _MOST_THREADS,
) -> Iterator[Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]]:
    """Yield a `map` for short tasks. Waking a thread is slow, so the caller works too, and the others are kept."""
    with one_blas_thread() as allowed:
        yield partial(_map_on_pool, one_blas_thread.pool(), min(allowed, most_threads) - 1)


def _map_on_pool(
    pool: ThreadPoolExecutor, others: int, function: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Items are begun in order. Of several that fail, the earliest one's error is raised."""
    waiting = deque(range(len(items)))
    results: dict[int, Result] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        while not errors:
            try:
                place = waiting.popleft()
            except IndexError:
                return
            try:
                results[place] = function(items[place])
            except Exception as error:
                errors[place] = error

    try:
        running = [pool.submit(work) for _ in range(min(others, len(items) - 1))]
        work()
        for future in running:
            if not future.cancel():  # the pool may be busy with another fit, or with the task that called this
                future.result()
    finally:
        waiting.clear()  # after an interruption
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in range(len(items))]


def ordered_reduce(
    function: Callable[[Item], Result], merge: Callable[[Result, Result], Result], items: Sequence[Item]
) -> Result:
    """`reduce(merge, map(function, items))` on threads. Each result is merged as soon as those before it have been."""
    if len(items) == 1:
        return function(items[0])
    lock, ready, merged = threading.Lock(), dict[int, Result](), 0  # ready[0] gathers the first `merged` + 1 results

    def add(place: int) -> None:
        nonlocal merged
        ready[place] = function(items[place])
        with lock:
            while 0 in ready and merged + 1 in ready:
                merged += 1
                ready[0] = merge(ready[0], ready.pop(merged))

    with thread_map() as on_threads:
        on_threads(add, range(len(items)))
    return ready[0]


def in_turns(
    prepare: Callable[[Item], Result], use: Callable[[Item, Result], None], items: Sequence[Item], most_threads: int
) -> None:
    """Prepare items side by side, but use them one at a time and in order, each on the thread that has it cached."""
    if min(most_threads, len(items)) < 2:
        for item in items:
            use(item, prepare(item))
        return
    used = [threading.Event() for _ in items]

    def take_turn(place: int) -> None:
        try:
            prepared = prepare(items[place])
            if place:
                used[place - 1].wait()
            use(items[place], prepared)
        finally:
            used[place].set()

    with thread_map(most_threads) as on_threads:
        try:
            on_threads(take_turn, range(len(items)))
        except KeyboardInterrupt:  # it may have come between taking an item and beginning it
            for event in used:
                event.set()
            raise
