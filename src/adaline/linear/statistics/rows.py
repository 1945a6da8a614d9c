"""Training rows, wherever they are kept: in an array, a temporary file or a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from adaline._common.limits import LARGEST_VALUE
from adaline._common.threads import ordered_reduce
from adaline.errors import InputError

Result = TypeVar("Result")
Matrix = Any  # a float32 or float64 array in any memory order, or a SciPy CSR array

EPSILON = float(np.finfo(np.float64).eps)
_CACHE_VALUES = 2**17  # 1 MB, about a core's own cache
_PART_VALUES = 2**21  # a thread's task takes milliseconds, so that handing it over costs little
_MOST_PARTS = 16  # each has a result to keep and merge


def is_sparse(x: Matrix) -> bool:
    return not isinstance(x, np.ndarray)


def stored_values(x: Matrix) -> int:
    return int(x.size)  # SciPy counts only the stored entries


def cache_rows(x: Matrix, least: int = 1) -> int:
    """How many rows to work on at a time, so that they stay in the processor's cache."""
    return max(1, x.shape[0]) if is_sparse(x) else max(least, _CACHE_VALUES // max(1, x.shape[1]))


def spans(count: int, size: int) -> list[slice]:
    if 0 < count <= size:
        return [slice(0, count)]
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def take_rows(x: Matrix, index: slice | np.ndarray) -> Matrix:
    if isinstance(index, slice):
        return x if index == slice(0, x.shape[0]) else _sparse_rows(x, index) if is_sparse(x) else x[index]
    if is_sparse(x):
        return x[index]
    if x.flags.c_contiguous:
        return x.take(index, axis=0)
    if x.flags.f_contiguous:
        return x.T.take(index, axis=1).T
    # Rows that are sorted lie close together, and a column-major window is best read by columns.
    if x.ndim == 2 and x.strides[0] == x.itemsize and x.shape[1] < len(index):
        taken = np.empty((len(index), x.shape[1]), x.dtype, order="F")
        for column in range(x.shape[1]):
            x[:, column].take(index, out=taken[:, column], mode="clip")
        return taken
    return x[index]


def _sparse_rows(x: Matrix, span: slice) -> Matrix:
    """x[span], without SciPy's search of each stored value for the columns that were asked for."""
    start, stop, _ = span.indices(x.shape[0])
    ends = x.indptr[start : max(start, stop) + 1]
    stored = slice(ends[0], ends[-1])
    return type(x)((x.data[stored], x.indices[stored], ends - ends[0]), shape=(len(ends) - 1, x.shape[1]))


def shifted(x: Matrix, origin: np.ndarray) -> Matrix:
    """x − origin in float64. A sparse matrix is only ever shifted in columns that are full anyway."""
    if not is_sparse(x):
        return x - origin if origin.any() else x if x.flags.forc and x.dtype == np.float64 else x.astype(np.float64)
    x = x.astype(np.float64, copy=False)
    if not origin.any():
        return x
    return x - type(x)(np.ones((x.shape[0], 1))) @ type(x)(origin[None, :])


def check_finite(x: Matrix, name: str = "X", start: int = 0) -> None:
    """Name the first value that cannot be learnt from."""
    for span in spans(x.shape[0], cache_rows(x)):
        piece = take_rows(x, span)
        values = piece.data if is_sparse(piece) else piece.ravel()
        usable = np.abs(values) <= np.float64(LARGEST_VALUE)
        if usable.all():
            continue
        first = int(usable.argmin())
        if is_sparse(piece):
            row, column = int(np.searchsorted(piece.indptr, first, "right")) - 1, piece.indices[first]
        else:
            row, column = divmod(first, piece.shape[1])
        value = values[first]
        what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"too large a value, {value:g},"
        raise InputError(f"{name} contains {what} at row {start + span.start + row}, column {column} (counted from 0).")


class Block(NamedTuple):
    """Some rows. `y` is rows × targets in float64, or a class code for each row."""

    x: Matrix
    y: np.ndarray
    weight: np.ndarray | None = None
    start: int = 0
    numbers: np.ndarray | None = None  # each row's number in the user's table, from 1

    def take(self, index: slice | np.ndarray) -> Block:
        weight = None if self.weight is None else self.weight[index]
        start = self.start + index.start if isinstance(index, slice) else self.start
        numbers = None if self.numbers is None else self.numbers[index]
        return Block(take_rows(self.x, index), self.y[index], weight, start, numbers)

    def pieces(self, size: int) -> Iterator[Block]:
        return (self.take(span) for span in spans(len(self.y), size))

    def check(self) -> None:
        check_finite(self.x, "X", self.start)
        if self.y.ndim == 2:
            check_finite(self.y, "y", self.start)


def join(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    weights = [np.ones(len(block.y)) if block.weight is None else block.weight for block in blocks]
    weighted = any(block.weight is not None for block in blocks)
    numbers = [block.numbers for block in blocks if block.numbers is not None]
    return Block(
        _stacked([block.x for block in blocks]),
        np.concatenate([block.y for block in blocks]),
        np.concatenate(weights) if weighted else None,
        blocks[0].start,
        np.concatenate(numbers) if len(numbers) == len(blocks) else None,
    )


def _stacked(parts: list[Matrix]) -> Matrix:
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")


def add(left: Any, right: Any) -> Any:
    """Add numbers or arrays, or tuples and lists of them item by item."""
    return [add(a, b) for a, b in zip(left, right, strict=True)] if type(left) in (tuple, list) else left + right


class Source(Protocol):
    local: bool
    sparse: Source | None  # the same rows as sparse blocks, where those are faster

    def reduce(
        self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result], least_rows: int
    ) -> Result:
        """Apply `function` to blocks, if possible of `least_rows` or more, and merge in a fixed order."""

    def stream(self, random: np.random.Generator | None) -> Iterator[Block]:
        """Every row once: in order, or in blocks that each draw on the whole of the data."""


class ArraySource:
    local = True
    sparse: Source | None = None

    def __init__(self, whole: Block) -> None:
        self.whole = whole
        self._parts: dict[int, list[Block]] = {}

    def reduce(
        self, function: Callable[[Block], Result], merge: Callable[[Result, Result], Result], least_rows: int
    ) -> Result:
        size = part_rows(self.whole.x, least_rows)
        if size >= len(self.whole.y):
            return function(self.whole)
        if size not in self._parts:  # slicing a sparse matrix may copy it
            self._parts = {size: list(self.whole.pieces(size))}
        return ordered_reduce(function, merge, self._parts[size])

    def stream(self, random: np.random.Generator | None) -> Iterator[Block]:
        yield self.whole


def part_rows(x: Matrix, least_rows: int = 1) -> int:
    """Rows in each thread's task. It follows from the shape alone, so any thread count gives the same sums."""
    count = x.shape[0]
    values = stored_values(x)
    parts = min(max(values // _PART_VALUES, 2 * (values > _CACHE_VALUES * 4)), count // max(1, least_rows), _MOST_PARTS)
    return max(1, -(-count // (1 << max(0, parts.bit_length() - 1))))


@dataclass(frozen=True)
class Rows:
    """A source of blocks, and what is known of it without reading it."""

    source: Source | None  # None once the rows are gone, and only their statistics are left
    count: int
    features: int
    targets: int = 1
    class_counts: np.ndarray | None = None
    precision: float | np.ndarray = EPSILON  # relative rounding of the input's own type, for each column
    density: float | None = None  # None for dense rows
    views: tuple[Callable[[Block], Block], ...] = field(default=())
    penalty_scales: np.ndarray | None = None  # what stands for each feature's std under a penalty; NaN keeps the std
    from_array: bool = False  # the caller's own, rather than a table's; only these may load Numba for speed

    @staticmethod
    def of(block: Block, classes: int = 0, precision: float | np.ndarray | None = None) -> Rows:
        count, features = block.x.shape
        return Rows(
            ArraySource(block),
            count,
            features,
            targets=0 if classes else block.y.shape[1],
            class_counts=np.bincount(block.y, minlength=classes) if classes else None,
            precision=float(np.finfo(block.x.dtype).eps) if precision is None else precision,
            density=stored_values(block.x) / max(1, count * features) if is_sparse(block.x) else None,
            from_array=True,
        )

    def _with(self, **changes: Any) -> Rows:
        """As `dataclasses.replace`, in a tenth of the time."""
        changed = object.__new__(Rows)
        changed.__dict__.update(vars(self), **changes)
        return changed

    def sparse_if_faster(self) -> Rows:
        """For one `reduce`, by a function that takes blocks of either kind."""
        return self._with(source=self.source.sparse) if self.source and self.source.sparse else self

    def unreadable(self) -> Rows:
        return self._with(source=None, views=())

    def seen_through(self, view: Callable[[Block], Block], **changes: Any) -> Rows:
        return self._with(views=(*self.views, view), **changes)

    def reduce(
        self,
        function: Callable[[Block], Result],
        merge: Callable[[Result, Result], Result] = add,
        least_rows: int = 1,
    ) -> Result:
        assert self.source is not None
        views = self.views  # a cluster is sent the function, and must not be sent the source with it
        return self.source.reduce(lambda block: function(apply_views(views, block)), merge, least_rows)

    def stream(self, random: np.random.Generator | None = None) -> Iterator[Block]:
        assert self.source is not None
        return (apply_views(self.views, block) for block in self.source.stream(random))

    def gather(self) -> Block:
        return join(list(self.stream()))

    def settled(self) -> Rows:
        """Apply the views once, where the rows are in memory anyway and many passes will follow."""
        if self.views and isinstance(self.source, ArraySource):
            return self._with(source=ArraySource(apply_views(self.views, self.source.whole)), views=())
        return self


def apply_views(views: Sequence[Callable[[Block], Block]], block: Block) -> Block:
    for view in views:
        block = view(block)
    return block
