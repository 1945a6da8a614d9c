import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from adaline.linear.statistics.rows import join
from adaline.tables.dataset import open_dataset
from adaline.tables.options import ColumnOptions
from adaline.tables.readers.options import ReadOptions
from adaline.tables.spool import SpoolSource

ROWS = 1500


def messy_table():
    """Sorted by class, with gaps, and with categories that each chunk meets in another order or not at all."""
    random = np.random.default_rng(0)
    with_gaps = lambda values: pl.Series(values).scatter(random.choice(ROWS, 40, replace=False), None)  # noqa: E731
    return pl.DataFrame(
        {
            "size": with_gaps(random.normal(size=ROWS).round(3)),
            "town": with_gaps([f"t{i // 200 + random.integers(4)}" for i in range(ROWS)]),
            "count": random.integers(-50, 50, ROWS),
            "colour": random.choice(["red", "green", "blue"], ROWS),
            "label": with_gaps([f"c{i // 500}" for i in range(ROWS)]),
        }
    )


def blocks_of(path, by_rows, random=None):
    with open_dataset([path], ReadOptions(), ColumnOptions(), by_rows=by_rows) as data:
        assert isinstance(data.rows.source, SpoolSource)
        return list(data.rows.stream(random))


@pytest.mark.parametrize("memory", [2000, 50_000])  # the values are in the file, or only their encoding is too large
def test_a_shuffled_pass_gives_every_row_once_and_mixes_the_classes(tmp_path, small_chunks, monkeypatch, memory):
    monkeypatch.setattr("adaline.tables.spool.MEMORY_BYTES", memory)
    monkeypatch.setattr("adaline.tables.spool._MIXED_VALUES", 4000)
    messy_table().write_csv(path := tmp_path / "t.csv")
    expected, blocks = join(blocks_of(path, False)), blocks_of(path, True, np.random.default_rng(0))
    assert len(blocks) > 4 and all(len(set(block.y)) == 3 for block in blocks[:-1])
    mixed = join(blocks)
    for block in (mixed.take(mixed.numbers.argsort()), join(blocks_of(path, True))):
        assert len(block.y) == ROWS - 40
        for name in ("x", "y", "numbers"):
            assert_array_equal(getattr(block, name), getattr(expected, name))
