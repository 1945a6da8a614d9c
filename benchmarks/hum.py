"""Hum removal against MNE's notch filter, and live against SciPy's."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mne
import numpy as np
import soundfile
from harness import ADALINE, Row, best_process, best_time, show
from scipy.signal import iirnotch, sosfilt, welch

from adaline import HumCanceller, remove_hum
from adaline.signals.hum.harmonics import SHORT_HOP, FilterBank, hop_length

NOTCH_WIDTH = 4  # Hz; a narrower one misses hum that is slightly off its frequency
NOTCH_SCRIPT = """
import sys, mne, numpy as np, soundfile
samples, rate = soundfile.read(sys.argv[1], always_2d=True)
lines = np.arange(50, min(rate / 2, 1001), 50)
soundfile.write(sys.argv[2], mne.filter.notch_filter(samples.T, rate, lines, verbose="error").T, rate)
"""


def harmonics(rate: int) -> np.ndarray:
    """Those that Adaline looks at by default, which the peers are given too."""
    return np.arange(50, min(rate / 2, 1001), 50)


def humming(channels: int, seconds: int, rate: int, lines: int = 3) -> np.ndarray:
    """White noise with lines that stand equally high at every rate."""
    rng, time = np.random.default_rng(0), np.arange(seconds * rate)[:, None] / rate
    waves = (np.sin(2 * np.pi * 1.0004 * line * time + rng.uniform(0, 7, channels)) for line in harmonics(rate)[:lines])
    return rng.normal(size=(len(time), channels)) + np.sqrt(1000 / rate) * sum(waves)


def check_no_line_is_left(cleaned: np.ndarray, rate: int) -> None:
    """A notch also removes the noise around each line, so the two sides agree only in leaving no line."""
    middle = cleaned[len(cleaned) // 8 : -len(cleaned) // 8, :4]  # a notch rings at both ends
    powers = welch(middle.T, rate, nperseg=rate)[1].mean(axis=0)
    assert powers[harmonics(rate).astype(int)].max() < 2.5 * np.median(powers)


def recordings() -> Iterator[Row]:
    """Each side gets the samples in its own order: MNE takes channels × samples."""
    jobs = {
        "64 channels, 2 min at 1 kHz, 3 lines": (64, 120, 1000, 3),
        "64 channels, 2 min at 1 kHz, 9 lines": (64, 120, 1000, 9),
        "32 channels, 4 min at 128 Hz": (32, 240, 128, 1),
        "12 channels, 10 s at 500 Hz": (12, 10, 500, 3),
        "2 channels, 5 min at 360 Hz": (2, 300, 360, 3),
        "2 channels, 5 min at 360 Hz, no hum": (2, 300, 360, 0),
        "2 channels, 30 s at 44.1 kHz": (2, 30, 44_100, 3),
    }
    for job, (channels, length, rate, lines) in jobs.items():
        signal = humming(channels, length, rate, lines)
        notch = partial(mne.filter.notch_filter, signal.T.copy(), rate, harmonics(rate), verbose="error")
        (seconds, output), (peer_seconds, expected) = (
            best_time(partial(remove_hum, signal, rate), 0.4, least=5),
            best_time(notch, 0.4),
        )
        for cleaned in (output, expected.T):
            check_no_line_is_left(cleaned, rate)
        yield Row(f"`remove_hum`, {job}", seconds, "MNE", peer_seconds)


def notch_cascade(rate: int, channels: int) -> Callable[[np.ndarray], np.ndarray]:
    sections = np.array([np.concatenate(iirnotch(line, line / NOTCH_WIDTH, rate)) for line in harmonics(rate)])
    state = np.zeros((len(sections), 2, channels))

    def process(block: np.ndarray) -> np.ndarray:
        cleaned, state[:] = sosfilt(sections, block, axis=0, zi=state)
        return cleaned

    return process


def stream(process: Callable[[np.ndarray], np.ndarray], blocks: list[np.ndarray], rate: int) -> float:
    """The time for a block, over the second half. The first is for finding the hum."""
    half = len(blocks) // 2
    for block in blocks[:half]:
        process(block)
    seconds, cleaned = best_time(lambda: [process(block) for block in blocks[half:]], 0, least=1)
    check_no_line_is_left(np.concatenate(cleaned), rate)
    return seconds / half


def bare_block_seconds(block: np.ndarray, rate: int) -> float:
    """Checking a block and subtracting from it, and its share of the two products that measure and rebuild the hum."""
    bank = FilterBank(rate, 50, len(harmonics(rate)), hop_length(rate, 50, SHORT_HOP))
    hops = np.resize(block, (2 * bank.hop, block.shape[1]))
    waves, repeats = np.tile(bank.demodulate(hops), (2, 1, 1)), range(100)
    passing = best_time(lambda: [(np.count_nonzero(np.isfinite(block)), block - block) for _ in repeats], 0.05)[0]
    products = best_time(lambda: [(bank.demodulate(hops), bank.synthesise(waves)) for _ in repeats], 0.05)[0]
    return (passing + products * len(block) / bank.hop) / len(repeats)


def streams() -> Iterator[Row]:
    jobs = {
        "1 channel at 500 Hz, single samples": (1, 500, 1),
        "8 channels at 250 Hz, 40 ms blocks": (8, 250, 10),
        "64 channels at 1 kHz, 10 ms blocks": (64, 1000, 10),
        "2 channels at 48 kHz, 10 ms blocks": (2, 48_000, 480),
    }
    for job, (channels, rate, size) in jobs.items():
        blocks = list(humming(channels, 20, rate).reshape(-1, size, channels))
        seconds = min(stream(HumCanceller(rate).process, blocks, rate) for _ in range(3))
        peer_seconds = min(stream(notch_cascade(rate, channels), blocks, rate) for _ in range(3))
        job, limit = f"`HumCanceller`, {job}", bare_block_seconds(blocks[0], rate)
        yield Row(job, seconds, "SciPy's `sosfilt`", peer_seconds, limit_seconds=limit, remark="per block")


def commands() -> Iterator[Row]:
    jobs = {"2 channels, 5 min at 360 Hz": (2, 300, 360), "2 channels, 3 min at 44.1 kHz": (2, 180, 44_100)}
    with tempfile.TemporaryDirectory() as folder:
        given, ours, theirs = (Path(folder) / f"{name}.wav" for name in ("given", "ours", "theirs"))
        for job, (channels, length, rate) in jobs.items():
            soundfile.write(given, humming(channels, length, rate) / 10, rate)
            seconds = best_process(ADALINE, "cancel", given, "--hum", "auto", "-o", ours).seconds
            peer_seconds = best_process(NOTCH_SCRIPT, given, theirs, least=2).seconds
            for path in (ours, theirs):
                check_no_line_is_left(soundfile.read(path, 30 * rate)[0], rate)
            yield Row(f"`adaline cancel --hum`, WAV, {job}", seconds, "MNE", peer_seconds, remark="whole process")


def run() -> Iterator[Row]:
    yield from recordings()
    yield from streams()
    yield from commands()


if __name__ == "__main__":
    show(run())
