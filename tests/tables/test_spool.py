import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from adaline.linear.statistics.rows import join
from adaline.tables.dataset import open_dataset
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.options import ReadOptions
from adaline.tables.spool import SpoolSource
from adaline.tables.spool_file import pack

ROWS = 1500


@given(arrays(np.int64, (20, 3), elements=st.integers(-(10**9) + 1, 10**9 - 1)), st.integers(0, 12), st.booleans())
def test_numbers_of_nine_digits_are_packed_and_come_back_the_same(digits, decimals, gaps):
    numbers = np.array([[float(f"{value}e-{decimals}") for value in row] for row in digits])
    if gaps:
        numbers[::3, 0] = numbers[:, 1] = np.nan
    packed, packing = pack(numbers)
    assert_array_equal(packing.unpack(packed), numbers)


@given(arrays(float, (20, 2), elements=st.floats(), fill=st.just(1.5)))
def test_packing_never_changes_a_number(numbers):
    if packed := pack(numbers):
        assert_array_equal(packed[1].unpack(packed[0]), numbers)


def messy_table():
    """Sorted by class, with gaps, and with categories that each chunk meets in another order or not at all."""
    random = np.random.default_rng(0)
    with_gaps = lambda values: pl.Series(values).scatter(random.choice(ROWS, 40, replace=False), None)  # noqa: E731
    return pl.DataFrame(
        {
            "size": with_gaps(random.normal(size=ROWS).round(3)),
            "town": with_gaps([f"t{i // 200 + random.integers(4)}" for i in range(ROWS)]),
            "count": random.integers(-50, 50, ROWS) + np.pi * (np.arange(ROWS) % 97 == 0),  # only some chunks pack
            "colour": random.choice(["red", "green", "blue"], ROWS),
            "label": with_gaps([f"c{i // 500}" for i in range(ROWS)]),
        }
    )


def blocks_of(path, by_rows, random=None, in_memory=False):
    with open_dataset([path], ReadOptions(), ColumnOptions(), by_rows=by_rows) as data:
        assert isinstance(data.rows.source, SpoolSource) != in_memory
        return list(data.rows.stream(random))


@pytest.mark.parametrize("memory", [2000, 50_000])  # the values are in the file, or only their encoding is too large
def test_a_shuffled_pass_gives_every_row_once_and_mixes_the_classes(tmp_path, small_chunks, monkeypatch, memory):
    monkeypatch.setattr("adaline.tables.spool.MEMORY_BYTES", memory)
    monkeypatch.setattr("adaline.tables.spool._MIXED_VALUES", 4000)
    messy_table().write_csv(path := tmp_path / "t.csv")
    with monkeypatch.context() as patch:
        patch.setattr("adaline.tables.spool.MEMORY_BYTES", 10**9)
        expected = join(blocks_of(path, False, in_memory=True))
    blocks = blocks_of(path, True, np.random.default_rng(0))
    assert len(blocks) > 4 and all(len(set(block.y)) == 3 for block in blocks[:-1])
    mixed = join(blocks)
    for block in (mixed.take(mixed.numbers.argsort()), join(blocks_of(path, True)), join(blocks_of(path, False))):
        assert len(block.y) == ROWS - 40
        for name in ("x", "y", "numbers"):
            assert_array_equal(getattr(block, name), getattr(expected, name))
