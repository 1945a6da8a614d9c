"""How often `expand=True` adds a false term to pure noise or to a straight law, and what that costs.

python benchmarks/straight_laws.py
"""

from collections.abc import Callable
from itertools import product

import numpy as np

import adaline

SHAPES = (50, 3), (200, 10), (600, 20), (1000, 5)  # rows, columns
REPEATS = 20  # of each shape; every second one is pure noise
NEW_ROWS = 20_000

Noise = Callable[[np.random.Generator, np.ndarray], np.ndarray]
NOISES: dict[str, Noise] = {
    "Normal": lambda random, x: random.normal(size=len(x)),
    "Student's t, 3 degrees of freedom": lambda random, x: random.standard_t(3, len(x)),
    "Log-normal": lambda random, x: random.lognormal(size=len(x)),
    "2% of rows ten times as noisy": lambda random, x: random.normal(0, np.where(random.random(len(x)) < 0.02, 10, 1)),
    "Standard deviation exp(x₀ / 2)": lambda random, x: random.normal(0, np.exp(x[:, 0] / 2)),
    "Standard deviation exp(x₀)": lambda random, x: random.normal(0, np.exp(x[:, 0])),
}


def error_ratio(noise: Noise, rows: int, columns: int, seed: int) -> float:
    """The expanded model's squared error on new rows over the plain model's. It is 1 where nothing is added."""
    random = np.random.default_rng([rows, seed])
    x = random.normal(size=(rows + NEW_ROWS, columns))
    table = np.column_stack([x, x @ random.normal(size=columns) * (seed % 2) + noise(random, x)])
    expanded = adaline.train_table(table[:rows], expand=True)
    if not expanded.summary["expansion"]["features"]:
        return 1.0
    plain = adaline.train_table(table[:rows])
    return float(expanded.evaluate(table[rows:])["mse"] / plain.evaluate(table[rows:])["mse"])


if __name__ == "__main__":
    print("| Noise | Tables with a false term | Mean rise in error | Largest rise |\n|---|---|---|---|")
    for name, noise in NOISES.items():
        rises = np.array([error_ratio(noise, *shape, seed) - 1 for shape, seed in product(SHAPES, range(REPEATS))])
        print(f"| {name} | {np.count_nonzero(rises)} of {len(rises)} | {rises.mean():.1%} | {rises.max():.0%} |")
