"""The hum two hops ahead, for a live stream, which cannot wait for the samples that would show it.

The neuron's amplitudes are carried on at its frequency. They lag behind hum that changes, which leaves a low, broad
line. A second, wider notch takes that line down to the level around it, as spectrum interpolation does for a recording.
"""

import numpy as np

from adaline._common.jit import uncounted_kernel
from adaline._common.subnormals import flush_subnormals, restore_mode

MOST_DEPTH = 0.8  # the share of the lag that the second notch may take: 14 dB

# The first span makes the second notch, 0.8 Hz wide on each side. The line must also stand high in the narrower band of
# the second span, or a tone beside the line would deepen the notch into a hole.
_LAG_SECONDS = (0.2, 1.0)
_POWER_SECONDS, _HEIGHT_SECONDS = 4.0, 8.0  # long enough to measure a height to a fifth
_MOST_RISE, _MOST_HEIGHT = 50.0, 20.0  # in one hop, so that a click is soon forgotten
_FLAT = 1.05  # the height that is left alone, as noise reaches it by chance
_TINY = 1e-290

PREDICTION = np.dtype(
    (
        np.record,
        [
            ("next", complex),  # the neuron's prediction for the next boundary
            ("after_next", complex),
            ("lag", complex, (2,)),  # the recent mean of its error, over each of the spans
            ("error_power", float),
            ("height", float, (2,)),  # each lag's power over what white noise would give
        ],
    ),
    align=True,
)


@uncounted_kernel
def predict(
    measured: np.ndarray,
    frequency: np.ndarray,
    carrier: np.ndarray,
    amplitudes: np.ndarray,
    interval: float,
    most_depth: float,
    lines: np.ndarray,
    waves: np.ndarray,
) -> None:
    """For each boundary of a course, write the `waves` at the boundary two hops later."""
    mode = flush_subnormals()
    for i in range(len(measured)):
        angle = 2 * np.pi * frequency[i] * interval
        fundamental, step = complex(np.cos(angle), np.sin(angle)), 1 + 0j
        for k in range(measured.shape[2]):
            step *= fundamental
            for c in range(measured.shape[1]):
                line, wave = lines[c, k], amplitudes[i, c, k] * carrier[i, 0, k]
                error = measured[i, c, k] * carrier[i, 0, k] - line.next if line.next else 0j
                power = error.real**2 + error.imag**2
                usual = line.error_power or power
                line.error_power = usual + (min(power, _MOST_RISE * usual) - usual) * interval / _POWER_SECONDS
                depth = most_depth if wave else 0.0
                for m in range(len(_LAG_SECONDS)):
                    gain = interval / (_LAG_SECONDS[m] + interval)
                    white = 1.5 * gain / (2 - gain)  # overlapping windows put 1.5 times the mean power at the line
                    line.lag[m] = lag = (1 - gain) * line.lag[m] * step + gain * error
                    height = min((lag.real**2 + lag.imag**2) / (white * line.error_power + _TINY), _MOST_HEIGHT)
                    line.height[m] += (height - line.height[m]) * interval / _HEIGHT_SECONDS
                    depth = max(0.0, min(line.height[m] - _FLAT, depth))
                line.next, line.after_next = line.after_next, wave * step * step
                waves[i, c, k] = line.after_next + depth * line.lag[0] * step * step
    restore_mode(mode)
