"""Seeded data for the benchmarks."""

import numpy as np


def regression(rows: int, features: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(rows + features)
    x = random.standard_normal((rows, features))
    return x, x @ random.standard_normal(features) / features**0.5 + random.standard_normal(rows)


def classes(rows: int, features: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(rows + features)
    x, y = random.standard_normal((rows, features)), random.integers(count, size=rows)
    x += (3 * random.standard_normal((count, features)) / features**0.5)[y]
    return x, y


def shape(rows: int, features: int) -> str:
    return f"{rows:,} × {features:,}"
