"""What each column and each interaction adds to an expanded model's output."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from adaline.linear.model import Model
from adaline.linear.statistics.rows import Block
from adaline.tables.features.expansion.bases import Group
from adaline.tables.features.expansion.terms import Expansion

Kind = Literal["line", "curve", "categories", "pair", "triple"]
_INTERACTIONS: dict[int, Kind] = {2: "pair", 3: "triple"}


@dataclass(frozen=True)
class Part:
    """A column with its curve, a pair or a triple. The output is the bias plus the sum of all parts."""

    kind: Kind
    groups: tuple[Group, ...]
    features: np.ndarray  # its places among the plain and added features
    weights: np.ndarray  # features × outputs; see `class_combinations`

    @property
    def name(self) -> str:
        return " × ".join(group.name for group in self.groups)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """Rows × outputs, for rows of plain and added features."""
        return x[:, self.features] @ self.weights


def class_combinations(model: Model) -> np.ndarray:
    """Neurons × outputs. With one-vs-one neurons, a class's output is the mean of those that it takes part in."""
    multiclass, neurons = model.multiclass, len(model.bias)
    if multiclass is None or multiclass.scheme == "rest" or neurons == 1:
        return np.eye(neurons)
    first, second = np.triu_indices(multiclass.classes, 1)
    classes = np.eye(multiclass.classes)
    return (classes[second] - classes[first]) / (multiclass.classes - 1)


def split_model(groups: Sequence[Group], expansion: Expansion, model: Model) -> list[Part]:
    owners = [group for group in groups for _ in range(group.features.start, group.features.stop)]
    places: dict[tuple[int, ...], list[int]] = {
        (group.features.start,): list(range(group.features.start, group.features.stop)) for group in groups
    }
    for term, span in expansion.spans(len(owners)):
        key = tuple(owners[expansion.bases[basis].feature].features.start for basis in term.bases)
        places.setdefault(key, []).extend(range(span.start, span.stop))
    weights, parts = model.weights.T @ class_combinations(model), []
    for key, features in places.items():
        own = tuple(owners[start] for start in key)
        kind: Kind = "curve" if features[-1] >= len(owners) else "line" if own[0].is_number else "categories"
        parts.append(Part(_INTERACTIONS.get(len(own), kind), own, np.array(features), weights[features]))
    return parts


def rank_effects(parts: Sequence[Part], sample: Block) -> list[dict[str, Any]]:
    """The largest first. An effect is the standard deviation, over the encoded rows, of what a part adds."""

    def effect(part: Part) -> float:
        added = part.contributions(sample.x)
        deviations = added - np.average(added, axis=0, weights=sample.weight)
        return float(np.sqrt(np.average(deviations**2, axis=0, weights=sample.weight).mean()))

    entries = [
        {"name": part.name, "kind": part.kind, "columns": [group.column for group in part.groups], "effect": size}
        for part, size in zip(parts, map(effect, parts), strict=True)
    ]
    return sorted(entries, key=lambda entry: -entry["effect"])
