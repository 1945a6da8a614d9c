"""Hum removal against MNE's notch filter."""

from collections.abc import Iterator
from functools import partial

import mne
import numpy as np
from harness import Row, best_time, show
from scipy.signal import welch

from adaline import remove_hum


def run(rate: int = 1000, channels: int = 64) -> Iterator[Row]:
    """Each side gets the samples in its own order: MNE takes channels × samples."""
    rng, time = np.random.default_rng(0), np.arange(120 * rate)[:, None] / rate
    lines, noise = np.arange(50, rate / 2, 50), rng.normal(size=(len(time), channels))
    for count in (3, len(lines)):
        waves = (np.sin(2 * np.pi * 1.0004 * line * time + rng.uniform(0, 7, channels)) for line in lines[:count])
        signal = noise + sum(waves)
        transposed = signal.T.copy()
        seconds, output = best_time(partial(remove_hum, signal, rate), least=5)
        peer_seconds, expected = best_time(partial(mne.filter.notch_filter, transposed, rate, lines, verbose="error"))
        # A notch also removes the noise around each line, so the two agree in leaving no line.
        for cleaned in (output.T[:4], expected[:4]):
            powers = welch(cleaned, rate, nperseg=8 * rate)[1].mean(axis=0)
            assert powers[(8 * lines).astype(int)].max() < 2 * np.median(powers)
        yield Row(f"`remove_hum`, {channels} channels, 2 min at 1 kHz, {count} lines", seconds, "MNE", peer_seconds)


if __name__ == "__main__":
    show(run())
