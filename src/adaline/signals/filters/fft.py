"""A Fourier transform that compiled loops can call, as they cannot call NumPy's.

It evaluates a polynomial of n complex coefficients at the n roots of zⁿ = i, in a scrambled order that
convolution does not mind. With the two halves of 2n real samples as real and imaginary parts, that is their
spectrum at the odd frequencies, so a real signal costs half and needs no unpacking. Arrays hold all real
parts, then all imaginary parts.

The one library that Numba can call, rocket-fft (pocketfft), is slower. Measured
with AVX-512, in µs for one transform of real samples; `scipy.fft.rfft`, called from Python, takes over 3 µs:

    samples                 32     256    2,048   8,192
    float32  this file      0.03   0.05   0.5     2.4
             rocket-fft     0.09   0.39   3.8     15.2
    float64  this file      0.05   0.11   1.0     5.4
             rocket-fft     0.09   0.42   3.4     14.8
"""

from functools import cache, partial
from typing import Any

import numpy as np

from adaline._common.alignment import aligned
from adaline._common.jit import kernel, uncounted_kernel
from adaline.signals.filters.vectors import LANES, add_multiple, interleave, load, separate, store, zeros

# The last stages split a factor of two vectors' length down to single values, without leaving the registers.
_LEAF, _LEAF_STAGES = 2 * LANES, LANES.bit_length()


@cache
def twiddles(size: int, dtype: np.dtype) -> np.ndarray:
    """Each stage splits every factor z²ᵐ − r² into zᵐ − r and zᵐ + r. These are the r, for each pair of values.

    Sizes 8 and 16 do not fill two vectors. They get the matrix of the whole transform instead, and its transpose.
    """
    if size < _LEAF:
        powers = np.exp(2j * np.pi / size * np.outer(np.arange(size), np.arange(size) + 0.25))
        matrix = np.block([[powers.real, powers.imag], [-powers.imag, powers.real]])
        return np.array([matrix, matrix.T], dtype)
    angles, stages = np.array([np.pi / 2]), []
    while len(angles) < size:
        half = size // 2 // len(angles)
        in_turn = LANES // half if half < LANES else 1  # the factors that share a vector
        stages.append(np.tile(angles.reshape(-1, in_turn) / 2, half).ravel())
        angles = np.column_stack([angles / 2, angles / 2 + np.pi]).ravel()
    table = aligned(np.empty, (len(stages), 2, size // 2), dtype)
    table[:, 0], table[:, 1] = np.cos(stages), np.sin(stages)
    return table


@uncounted_kernel
def _split(a_re: Any, a_im: Any, b_re: Any, b_im: Any, cos: Any, sin: Any) -> tuple[Any, Any, Any, Any]:
    """a + r·b and a − r·b."""
    re, im = b_re * cos - b_im * sin, b_re * sin + b_im * cos
    return a_re + re, a_im + im, a_re - re, a_im - im


@uncounted_kernel
def _merge(a_re: Any, a_im: Any, b_re: Any, b_im: Any, cos: Any, sin: Any) -> tuple[Any, Any, Any, Any]:
    """Twice the inverse of `_split`."""
    re, im = a_re - b_re, a_im - b_im
    return a_re + b_re, a_im + b_im, re * cos + im * sin, im * cos - re * sin


@uncounted_kernel
def _read(values: np.ndarray, a: int, b: int) -> tuple[Any, Any, Any, Any]:
    size = len(values) // 2
    return load(values, a), load(values, size + a), load(values, b), load(values, size + b)


@uncounted_kernel
def _write(values: np.ndarray, a: int, b: int, parts: tuple[Any, Any, Any, Any]) -> None:
    size = len(values) // 2
    store(values, a, parts[0])
    store(values, size + a, parts[1])
    store(values, b, parts[2])
    store(values, size + b, parts[3])


@uncounted_kernel
def _long_stage(source: np.ndarray, target: np.ndarray, table: np.ndarray, stage: int, back: bool) -> None:
    half = table.shape[2] >> stage
    for pair in range(0, table.shape[2], half):
        cos, sin = table[stage, 0, pair], table[stage, 1, pair]
        for a in range(2 * pair, 2 * pair + half, LANES):
            parts = _read(source, a, a + half)
            _write(target, a, a + half, _merge(*parts, cos, sin) if back else _split(*parts, cos, sin))


@uncounted_kernel
def _split_leaves(source: np.ndarray, target: np.ndarray, table: np.ndarray) -> None:
    for pair in range(0, table.shape[2], LANES):
        parts = _read(source, 2 * pair, 2 * pair + LANES)
        for stage in range(_LEAF_STAGES):
            if stage:
                (a_re, b_re), (a_im, b_im) = interleave(parts[0], parts[2]), interleave(parts[1], parts[3])
                parts = a_re, a_im, b_re, b_im
            parts = _split(*parts, load(table[stage, 0], pair), load(table[stage, 1], pair))
        _write(target, 2 * pair, 2 * pair + LANES, parts)


@uncounted_kernel
def _merge_leaves(source: np.ndarray, target: np.ndarray, table: np.ndarray) -> None:
    for pair in range(0, table.shape[2], LANES):
        parts = _read(source, 2 * pair, 2 * pair + LANES)
        for stage in range(_LEAF_STAGES - 1, -1, -1):
            parts = _merge(*parts, load(table[stage, 0], pair), load(table[stage, 1], pair))
            if stage:
                (a_re, b_re), (a_im, b_im) = separate(parts[0], parts[2]), separate(parts[1], parts[3])
                parts = a_re, a_im, b_re, b_im
        _write(target, 2 * pair, 2 * pair + LANES, parts)


@uncounted_kernel
def _multiply(source: np.ndarray, target: np.ndarray, matrix: np.ndarray) -> None:
    """For a matrix of one or two vectors' width."""
    low, high, last = zeros(source), zeros(source), len(source) - LANES
    for i in range(len(source)):
        low = add_multiple(low, source[i], load(matrix[i], 0))
        high = add_multiple(high, source[i], load(matrix[i], last))
    store(target, 0, low)
    store(target, last, high)


@partial(kernel, _nrt=False)  # not inlined, as it is long and has many callers
def transform(source: np.ndarray, target: np.ndarray, table: np.ndarray, back: bool) -> None:
    """Transform `source` into `target`, which may be the same array. There and back multiplies by n."""
    long_stages = len(table) - _LEAF_STAGES
    if len(source) < 2 * _LEAF:
        _multiply(source, target, table[1 if back else 0])
    elif back:
        _merge_leaves(source, target, table[long_stages:])
        for stage in range(long_stages - 1, -1, -1):
            _long_stage(target, target, table, stage, True)
    else:
        for stage in range(long_stages):
            _long_stage(source, target, table, stage, False)
            source = target
        _split_leaves(source, target, table[long_stages:])
