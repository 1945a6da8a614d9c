"""An expansion as a part of the model file."""

from __future__ import annotations

from typing import Any

import numpy as np

from adaline._common.json_fields import choice, field, list_of, numbers, require
from adaline.tables.features.expansion.bases import MAX_KNOTS, Basis, CentredBasis, SplineBasis
from adaline.tables.features.expansion.terms import Expansion, Term


def expansion_to_json(expansion: Expansion) -> dict[str, Any]:
    return {
        "limits": [{"feature": feature, "range": list(ends)} for feature, ends in expansion.limits.items()],
        "bases": [_basis_to_json(basis) for basis in expansion.bases],
        "terms": [
            {"bases": list(term.bases), "functions": term.functions.ravel().tolist()} for term in expansion.terms
        ],
    }


def _basis_to_json(basis: Basis) -> dict[str, Any]:
    if isinstance(basis, SplineBasis):
        own = {"feature": basis.feature, "knots": basis.knots.tolist(), "values": basis.values.ravel().tolist()}
        return {"kind": "spline", "name": basis.name, **own}
    return {"kind": "centred", "name": basis.name, "features": basis.features.tolist(), "means": basis.means.tolist()}


def expansion_from_json(data: Any, plain: int) -> Expansion:
    """Raises `InputError` unless `data` is what `expansion_to_json` writes for so many plain features."""
    limits = {}
    for limit in list_of(data, "limits", dict):
        low, high = numbers(limit, "range", 2)
        require(low <= high, "a 'range' ends before it begins")
        limits[_feature(limit, plain)] = low, high
    bases = tuple(_basis(own, plain) for own in list_of(data, "bases", dict))
    return Expansion(bases, tuple(_term(own, bases) for own in list_of(data, "terms", dict)), limits)


def _feature(data: dict[str, Any], plain: int) -> int:
    require(0 <= (feature := field(data, "feature", int)) < plain, "a 'feature' is out of range")
    return int(feature)


def _places(data: dict[str, Any], key: str, count: int) -> list[int]:
    places = list_of(data, key, int)
    require(places and all(0 <= place < count for place in places), f"'{key}' is empty or out of range")
    return list(places)


def _basis(data: dict[str, Any], plain: int) -> Basis:
    name = field(data, "name", str)
    if choice(data, "kind", "spline", "centred") == "centred":
        features = _places(data, "features", plain)
        return CentredBasis(name, np.array(features), np.array(numbers(data, "means", len(features))))
    knots = np.array(numbers(data, "knots", len(field(data, "knots", list))))
    require(
        2 <= len(knots) <= MAX_KNOTS and (np.diff(knots) > 0).all(), f"'knots' must be 2 to {MAX_KNOTS} rising numbers"
    )
    functions = max(1, len(field(data, "values", list)) // len(knots))
    values = np.reshape(numbers(data, "values", functions * len(knots)), (functions, -1))
    return SplineBasis(name, _feature(data, plain), knots, values)


def _term(data: dict[str, Any], bases: tuple[Basis, ...]) -> Term:
    own = _places(data, "bases", len(bases))
    sizes = [len(bases[place]) for place in own]
    flat = _places(data, "functions", max(sizes))
    require(len(own) <= 3 and len(flat) % len(own) == 0, "a term has one to three 'bases', and a function of each")
    functions = np.reshape(flat, (-1, len(own)))
    require((functions < sizes).all(), "'functions' is out of range")
    return Term(tuple(own), functions)
