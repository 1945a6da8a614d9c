import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaline.linear.statistics.rows import Block, Rows
from adaline.tables.features.expansion.sample import MAX_SAMPLE_ROWS, draw_sample, reweighted, sampling_rates


@pytest.mark.parametrize("counts", [(60_000, 40_000), (99_000, 1_000), (90_000, 0, 9_000, 30), (5_000, 10)])
def test_a_sample_has_its_size_and_the_rare_rows_and_can_stand_for_the_table(counts):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    rows = Rows.of(Block(np.zeros((len(y), 1)), y), len(counts))
    sample = draw_sample(rows, rates := sampling_rates(rows))
    assert len(sample.y) == pytest.approx(min(len(y), MAX_SAMPLE_ROWS), rel=0.02)
    assert (np.bincount(sample.y) >= np.minimum(counts, 1_000)).all()
    totals = np.bincount(sample.y, reweighted(sample, rates).weight)
    assert_allclose(totals / totals.sum(), np.divide(counts, len(y)), rtol=0.05)
