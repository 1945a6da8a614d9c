import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaline.signals.filters.fft import transform, twiddles


@pytest.mark.parametrize("size", [8, 16, 32, 64, 512, 4096])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-4), (np.float64, 1e-12)])
def test_the_transform_is_numpys_at_the_odd_frequencies_and_can_be_undone_in_place(size, dtype, tolerance):
    table, signal = twiddles(size, np.dtype(dtype)), np.random.default_rng(0).normal(size=2 * size).astype(dtype)
    roots, spectrum = np.empty((2, 2 * size), dtype)
    transform(np.eye(1, 2 * size, 1, dtype)[0], roots, table, False)  # a delay of one sample shows each frequency
    transform(signal, spectrum, table, False)
    places = np.rint(-np.arctan2(roots[size:], roots[:size]) * 2 * size / np.pi).astype(int)
    assert sorted(abs(places)) == list(range(1, 2 * size, 2))
    expected = np.fft.fft(signal.astype(float), 4 * size)[places]
    assert_allclose(spectrum[:size] + 1j * spectrum[size:], expected, rtol=0, atol=tolerance * size**0.5)
    transform(spectrum, spectrum, table, True)
    assert_allclose(spectrum / size, signal, rtol=0, atol=tolerance)
