"""The sets of points that the playground offers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np

from adaline import lecture

MOST_POINTS = 500


@dataclass(frozen=True)
class Dataset:
    title: str
    hint: str
    points: np.ndarray  # rows of across, up and the class, 0 or 1
    names: Sequence[str] = ("x₁", "x₂")
    classes: Sequence[str] | None = ("class 0", "class 1")  # None to fit a line: `up` is then the target
    settings: dict[str, Any] = field(default_factory=dict)  # those that suit it, where they are not the defaults

    @cached_property
    def window(self) -> np.ndarray:
        """The low and the high corner of the plot, which stay put while points are moved."""
        low, high = self.points[:, :2].min(axis=0), self.points[:, :2].max(axis=0)
        margin = np.where(high > low, (0.15 if len(self.points) > 10 else 0.4) * (high - low), 1 + 0.1 * np.abs(low))
        return np.array([low - margin, high + margin])


@cache
def built_in() -> dict[str, Dataset]:
    random = np.random.default_rng(3)

    def cloud(count: int, centre: tuple[float, float], deviation: float, label: int) -> np.ndarray:
        return np.column_stack([random.normal(centre, deviation, (count, 2)).round(2), np.full(count, label)])

    def gate(title: str, hint: str, targets: list[int], **settings: Any) -> Dataset:
        corners = np.column_stack([[0.0, 0, 1, 1], [0, 1, 0, 1], targets])
        by_hand = {"standardize": False, "shuffle": False, "rule": "online", "by": "update", "rate": 0.05}
        return Dataset(title, hint, corners, settings=by_hand | settings)

    flowers = np.loadtxt(lecture.RAW_DATA, delimiter=",", skiprows=1, usecols=(0, 2), max_rows=100)
    near = np.array([(-2, 0), (-1.5, 1.5), (-1, -1), (-0.5, 0.5), (-2, -2), (0, -1.5), (1.5, -1.5), (-3, 2)])
    across = random.uniform(0, 5, 30).round(2)
    return {
        "iris": Dataset(
            "Iris, in centimetres",
            "Press Play. Then untick Standardise, and look for a rate that still works.",
            np.column_stack([flowers, np.repeat([0, 1], 50)]),
            ("sepal length (cm)", "petal length (cm)"),
            ("setosa", "versicolor"),
            {"rate": 0.2},
        ),
        "and": gate("AND", "Step through the updates, and check the arithmetic by hand.", [0, 0, 0, 1]),
        "or": gate("OR", "All four points come out right, although the loss never reaches 0.", [0, 1, 1, 1]),
        "xor": gate("XOR", "No straight line separates these classes. Try the product feature.", [0, 1, 1, 0]),
        "xor-product": gate(
            "XOR with the product",
            "The third feature, x₁ × x₂, lets the boundary curve.",
            [0, 1, 1, 0],
            product=True,
            rate=0.2,
            by="epoch",
        ),
        "overlap": Dataset(
            "Overlapping classes",
            "The ADALINE settles on one line. The perceptron keeps moving as long as any point is wrong.",
            np.vstack([cloud(40, (-0.6, -0.4), 0.8, 0), cloud(40, (0.6, 0.4), 0.8, 1)]),
            settings={"perceptron": True, "rule": "online", "rate": 0.004},
        ),
        "outlier": Dataset(
            "An outlier",
            "The far point is classified correctly, but its large error pulls the boundary. Play, then drag it.",
            np.vstack([np.insert(near, 2, 0, axis=1), np.insert(1 - near, 2, 1, axis=1), [[15, 15, 1]]]),
            settings={"rate": 0.4, "start": (0.5, 0.1, 0.35)},
        ),
        "line": Dataset(
            "A line to fit",
            "The loss is the mean square of the vertical distances from the line.",
            np.column_stack([across, (1 + 0.8 * across + random.normal(0, 0.5, 30)).round(2), np.zeros(30)]),
            ("x", "y"),
            None,
        ),
    }
