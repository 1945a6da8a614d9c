"""The chosen curves and interactions: their features' names and values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from adaline.tables.features.expansion.bases import Basis, Limits

MAX_ADDED_FEATURES = 600


class Term(NamedTuple):
    """A curve, a pair or a triple, which have one, two and three bases."""

    bases: tuple[int, ...]  # places in `Expansion.bases`
    functions: np.ndarray  # features × bases: the functions whose product is each feature


@dataclass(frozen=True, eq=False)
class Expansion:
    """Features that are computed from the plain ones, and follow them."""

    bases: tuple[Basis, ...] = ()
    terms: tuple[Term, ...] = ()
    limits: Limits = field(default_factory=dict)
    # For the plain and the added features; see `Rows`. Only training asks.
    penalty_scales: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def width(self) -> int:
        """How many features it adds."""
        return sum(len(term.functions) for term in self.terms)

    def spans(self, start: int) -> Iterator[tuple[Term, slice]]:
        """Each term and the place of its features, after `start` plain ones."""
        for term in self.terms:
            yield term, slice(start, start := start + len(term.functions))

    def feature_names(self, plain: list[str]) -> list[str]:
        return [
            " × ".join(self.bases[basis].label(own, plain) for basis, own in zip(term.bases, functions, strict=True))
            for term in self.terms
            for functions in term.functions.tolist()
        ]

    def encode(self, x: np.ndarray) -> np.ndarray:
        """Rows × (plain and added features), from rows × plain features."""
        plain = x.shape[1]
        result = np.empty((plain + self.width, len(x)))
        result[:plain] = x.T
        for feature, (low, high) in self.limits.items():
            result[feature].clip(low, high, out=result[feature])
        values = [basis.evaluate(result[:plain].T) for basis in self.bases]
        for term, span in self.spans(plain):
            values[term.bases[0]].take(term.functions[:, 0], axis=0, out=result[span], mode="clip")
            for basis, functions in zip(term.bases[1:], term.functions.T[1:], strict=True):
                result[span] *= values[basis][functions]
        return result.T
