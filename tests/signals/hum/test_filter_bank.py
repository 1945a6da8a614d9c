import numpy as np
import pytest
from numpy.testing import assert_allclose

from adaline.signals.hum import harmonics
from adaline.signals.hum.harmonics import FilterBank

RATE, FREQUENCY, HARMONICS, HOP = 500, 60.03, 4, 17

few_and_many = pytest.mark.parametrize("channels", [1, 7, 8, 11])


@pytest.fixture(autouse=True)
def several_products(monkeypatch):
    monkeypatch.setattr(harmonics, "_CACHED_VALUES", 1)


def waves(offsets):
    """Offsets × harmonics."""
    return np.exp(2j * np.pi * FREQUENCY / RATE * np.outer(offsets, np.arange(1, HARMONICS + 1)))


@few_and_many
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("length", [2 * HOP, 40 * HOP + 5])
def test_demodulation_is_a_windowed_sum_of_differences(channels, order, length):
    samples = np.random.default_rng(0).integers(-30_000, 30_000, (length, channels), np.int16).copy(order)
    offsets = np.arange(1 - HOP, HOP)
    weights = (1 - abs(offsets[:, None]) / HOP) * waves(-offsets) * 2 / HOP / (1 - waves([-1]))
    changes = np.diff(samples.astype(float), axis=0, prepend=0)
    expected = [changes[boundary * HOP + offsets].T @ weights for boundary in range(1, length // HOP)]
    assert_allclose(FilterBank(RATE, FREQUENCY, HARMONICS, HOP).demodulate(samples), expected, atol=1e-8)


@few_and_many
@pytest.mark.parametrize("hops", [1, 40])
def test_synthesis_fades_each_boundary_into_the_next(channels, hops):
    amplitudes = np.random.default_rng(0).normal(size=(hops + 1, channels, 2 * HARMONICS)).view(complex)
    times, expected = np.arange((hops - 1) * HOP + 5), 0
    for boundary, amplitude in enumerate(amplitudes):
        offsets = times - boundary * HOP
        expected -= np.maximum(1 - abs(offsets[:, None]) / HOP, 0) * (waves(offsets) @ amplitude.T).real
    cleaned = np.empty((len(times), channels))
    FilterBank(RATE, FREQUENCY, HARMONICS, HOP).subtract(np.zeros(cleaned.shape), amplitudes, cleaned)
    assert_allclose(cleaned, expected, atol=1e-10)
