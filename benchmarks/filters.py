"""The adaptive filter against CMSIS-DSP's compiled C, padasip, adafilt and NumPy loops."""

from collections.abc import Callable, Iterator
from functools import partial

import adafilt
import cmsisdsp
import numba
import numpy as np
import padasip
from harness import Row, best_time, show
from machine import multiply_add_seconds
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from adaline import AdaptiveFilter
from adaline._common.jit import entry_point

SAMPLES = 163_840
TEN_MILLISECONDS = 160  # at 16 kHz
STEP = 0.5
CMSIS_EPSILON = 1.19209289e-7
# Multiply-adds for each tap and sample: the output and the update. The automatic step adds the slow filter's output,
# its gradient, and the response that sets the length of its step.
GIVEN_SWEEPS, AUTOMATIC_SWEEPS = 2, 5


def signals(taps: int, dtype: type, samples: int = SAMPLES) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    reference, path = rng.normal(size=samples), rng.normal(size=taps) / np.sqrt(taps)
    desired = lfilter(path, 1, reference) + rng.normal(0, 1e-3, samples)
    return reference.astype(dtype), desired.astype(dtype), path


def in_chunks(process: Callable, reference: np.ndarray, desired: np.ndarray, chunk: int) -> np.ndarray:
    starts = range(0, len(desired), chunk)
    return np.concatenate([process(reference[i : i + chunk], desired[i : i + chunk]) for i in starts])


def ours(reference: np.ndarray, desired: np.ndarray, chunk: int, *settings: object) -> np.ndarray:
    adaptive = AdaptiveFilter(*settings)
    return in_chunks(lambda u, d: adaptive.process(u, d)[0], reference, desired, chunk)


@numba.njit(nogil=True)
def nothing(reference: np.ndarray, desired: np.ndarray, outputs: np.ndarray, errors: np.ndarray) -> int:
    return 0


def bare_calls(reference: np.ndarray, desired: np.ndarray, chunk: int) -> np.ndarray:
    """What is left with no checks and no filter: two new arrays, and the quickest call of a compiled function."""
    kernel, empty, dtype = entry_point(nothing, *[reference] * 4), np.empty, reference.dtype

    def process(u: np.ndarray, d: np.ndarray) -> np.ndarray:
        kernel(u, d, outputs := empty(chunk, dtype), empty(chunk, dtype))
        return outputs

    return in_chunks(process, reference, desired, chunk)


def cmsis(reference: np.ndarray, desired: np.ndarray, chunk: int, taps: int) -> np.ndarray:
    instance = cmsisdsp.arm_lms_norm_instance_f32()
    state, errors = np.zeros(taps + chunk - 1, np.float32), np.zeros(chunk, np.float32)
    cmsisdsp.arm_lms_norm_init_f32(instance, taps, np.zeros(taps, np.float32), state, STEP)
    return in_chunks(lambda u, d: cmsisdsp.arm_lms_norm_f32(instance, u, d, errors), reference, desired, chunk)


def fast_block(reference: np.ndarray, desired: np.ndarray, chunk: int, taps: int) -> np.ndarray:
    peer = adafilt.FastBlockLMSFilter(length=taps, blocklength=chunk, stepsize=STEP * chunk / taps)

    def process(u: np.ndarray, d: np.ndarray) -> np.ndarray:
        output = peer.filt(u)
        peer.adapt(u, d - output)
        return output

    return in_chunks(process, reference, desired, chunk)


def per_sample(job: Callable, *arguments: object) -> tuple[float, np.ndarray]:
    seconds, output = best_time(partial(job, *arguments), budget=0.3)
    return seconds / len(output), output


def numpy_loop(rows: np.ndarray, weights: np.ndarray, error_of: Callable, steps: np.ndarray) -> np.ndarray:
    """LMS as it is written by hand. `error_of` takes the sample's number and the outputs so far."""
    outputs = np.zeros(len(rows), rows.dtype)
    for n, (row, step) in enumerate(zip(rows, steps, strict=True)):
        outputs[n] = weights @ row
        weights = weights + error_of(n, outputs) * step
    return outputs


def short_filters(taps: int = 8, samples: int = 20_000, step: float = 0.01) -> Iterator[Row]:
    def rows_of(signal: np.ndarray) -> np.ndarray:
        return sliding_window_view(np.r_[np.zeros(taps - 1), signal], taps)[:, ::-1].copy()

    reference, desired, start = signals(taps, np.float64, samples)
    rows, path = rows_of(reference), np.array([0, 0, 0.8, 0.3])
    points = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j])
    received = lfilter([1, 0.2j], 1, np.random.default_rng(0).choice(points, samples))
    symbols, filtered, spike = rows_of(received), rows_of(lfilter(path, 1, reference)), np.eye(taps)[0]

    def decided(n: int, outputs: np.ndarray) -> complex:
        return points[abs(points - outputs[n]).argmin()] - outputs[n]

    def heard(n: int, outputs: np.ndarray) -> float:
        latest = outputs[max(0, n - len(path) + 1) : n + 1][::-1]
        return desired[n] - path[: len(latest)] @ latest

    jobs = {
        "`rls`": (
            lambda: AdaptiveFilter(taps, rule="rls", epsilon=1e-3, forgetting=0.99).process(reference, desired)[0],
            "padasip",
            lambda: padasip.filters.FilterRLS(taps, mu=0.99, eps=1e-3, w="zeros").run(desired, rows)[0],
        ),
        "Decision-directed `lms`, QPSK": (
            lambda: AdaptiveFilter(taps, step, "lms", weights=spike).process(received, constellation=points)[0],
            "a NumPy loop",
            lambda: numpy_loop(symbols, spike, decided, step * symbols.conj()),
        ),
        "Filtered-x `lms`": (
            lambda: AdaptiveFilter(taps, step, "lms", secondary_path=path).process(reference, desired)[0],
            "a NumPy loop",
            lambda: numpy_loop(rows, np.zeros(taps), heard, step * filtered),
        ),
        "`filter`": (
            lambda: AdaptiveFilter(taps, weights=start).filter(reference),
            "a NumPy loop",
            lambda: np.array([start @ row for row in rows]),
        ),
    }
    for name, (job, peer, peer_job) in jobs.items():
        (seconds, output), (peer_seconds, expected) = per_sample(job), per_sample(peer_job)
        assert np.allclose(output, expected, atol=1e-7)
        yield Row(f"{name}, {taps} taps", seconds, peer, peer_seconds, 50, remark="per sample")


def run() -> Iterator[Row]:
    yield from long_filters()
    yield from short_filters()


def long_filters() -> Iterator[Row]:
    chunks = {SAMPLES: "whole signal", TEN_MILLISECONDS: "10 ms blocks"}
    for taps in (64, 128, 256, 2048):
        reference, desired, _ = signals(taps, np.float32)
        for chunk, label in chunks.items():
            seconds, output = per_sample(ours, reference, desired, chunk, taps, STEP, "nlms", CMSIS_EPSILON)
            peer_seconds, expected = per_sample(cmsis, reference, desired, chunk, taps)
            assert np.allclose(output, expected, atol=2e-3)
            job, bare = f"`nlms`, {taps:,} taps, float32, {label}", per_sample(bare_calls, reference, desired, chunk)[0]
            sweep = multiply_add_seconds(taps, np.float32, cores=1)
            limit = bare + GIVEN_SWEEPS * sweep
            yield Row(job, seconds, "cmsisdsp", peer_seconds, limit_seconds=limit, remark="per sample")
            # The automatic step learns otherwise, so the two agree once both have learnt the path.
            seconds, output = per_sample(ours, reference, desired, chunk, taps)
            assert np.allclose(output[-2048:], expected[-2048:], atol=1e-2)
            job, limit = f"{job}, automatic step", bare + AUTOMATIC_SWEEPS * sweep
            yield Row(job, seconds, "cmsisdsp", peer_seconds, limit_seconds=limit, remark="per sample")

    reference, desired, _ = signals(256, np.float32, 20_000)
    rows = sliding_window_view(np.r_[np.zeros(255), reference], 256)
    seconds, output = per_sample(ours, reference, desired, len(desired), 256, STEP, "nlms", 1e-3)
    peer_seconds, expected = per_sample(
        lambda: padasip.filters.FilterNLMS(256, mu=STEP, eps=1e-3, w="zeros").run(desired, rows)[0]
    )
    assert np.allclose(output, expected, atol=1e-4)
    job, limit = (
        "`nlms`, 256 taps, float32, whole signal",
        multiply_add_seconds(GIVEN_SWEEPS * 256, np.float32, cores=1),
    )
    yield Row(job, seconds, "padasip", peer_seconds, 100, limit, "per sample")

    for dtype in (np.float32, np.float64):
        reference, desired, _ = signals(2048, dtype)
        for chunk, label in chunks.items():
            seconds, output = per_sample(ours, reference, desired, chunk, 2048, 1.0, "block", 1e-6)
            automatic, automatic_output = per_sample(ours, reference, desired, chunk, 2048, None, "block")
            peer_seconds, expected = per_sample(fast_block, reference, desired, min(chunk, 2048), 2048)
            # The two normalise differently, so they agree once both have learnt the path.
            assert np.allclose([output[-2048:], automatic_output[-2048:]], expected[-2048:], atol=1e-2)
            job = f"`block`, 2,048 taps, {dtype.__name__}, {label}"
            yield Row(job, seconds, "adafilt", peer_seconds, remark="per sample")
            yield Row(f"{job}, automatic step", automatic, "adafilt", peer_seconds, remark="per sample")


if __name__ == "__main__":
    show(run())
