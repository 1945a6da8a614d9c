"""``expand=True``: choose an expansion on the training rows, and make it a part of the schema."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from adaline._common.limits import MAX_EXPANDED_FEATURES
from adaline._common.options import option
from adaline.errors import InputError
from adaline.linear.model import Model
from adaline.linear.plan import class_factors
from adaline.linear.settings import Settings
from adaline.linear.statistics.rows import Block, Rows
from adaline.tables.features.expansion.choice import choose
from adaline.tables.features.expansion.effects import rank_effects, split_model
from adaline.tables.features.expansion.sample import draw_sample, independent_rows, reweighted, sampling_rates
from adaline.tables.schema import Schema

_RANKED_ROWS = 4_000  # these give an effect to within a few per cent


class Expanded(NamedTuple):
    schema: Schema
    settings: Settings  # with the penalty that goes with the schema's scales
    sample: Block  # of plain features

    def summary(self, model: Model) -> dict[str, Any]:
        """The keys that an expanded model adds to the summary."""
        expansion = self.schema.expansion
        assert expansion is not None
        rows = self.sample.take(np.sort(np.random.default_rng(0).permutation(len(self.sample.y))[:_RANKED_ROWS]))
        effects = rank_effects(
            split_model(self.schema.groups, expansion, model), rows._replace(x=expansion.encode(rows.x))
        )
        sizes = [len(term.bases) for term in expansion.terms]
        counts = {
            "curves": sizes.count(1),
            "pairs": sizes.count(2),
            "triples": sizes.count(3),
            "features": expansion.width,
        }
        return {"expansion": counts, "effects": effects}


def check_expandable(features: int, settings: Settings) -> None:
    if features > MAX_EXPANDED_FEATURES:
        raise InputError(
            f"{features:,} features are too many for {option('expand', True)}; the limit is {MAX_EXPANDED_FEATURES:,}. "
            f"Name fewer with {option('features')}."
        )
    if not settings.standardize:
        raise InputError(
            f"{option('expand', True)} gives each curve and pair a penalty on a scale of its own, "
            f"so it does not go with {option('standardize', False)}."
        )


def expand_schema(schema: Schema, rows: Rows, settings: Settings) -> Expanded:
    """`rows` have the plain features of `schema`. Where no curve or pair gains, the settings stay as they are."""
    check_expandable(rows.features, settings)
    rates = sampling_rates(rows)
    drawn = draw_sample(rows, rates)
    if not len(drawn.y):
        raise InputError(f"Too few rows have a weight above zero for {option('expand', True)} to choose from.")
    sample = independent_rows(drawn, schema.groups)
    if schema.classes and settings.class_weight:
        factors = class_factors(settings, np.bincount(sample.y, sample.weight, len(schema.classes)))
        sample = sample._replace(weight=factors[sample.y] * sample.weight)
    expansion, alpha = choose(sample, schema.groups, settings.calibrate)
    # Among all rows a rare class is rarer than in the sample, and what each feature adds is smaller by as much.
    alpha *= float(rates.max() / rates.min())
    if expansion.terms and settings.alpha == "auto":
        settings = replace(settings, alpha=alpha)
    elif expansion.terms and settings.alpha:  # it is for the plain features, and the added ones keep their own
        added = expansion.penalty_scales[rows.features :] * np.sqrt(alpha / float(settings.alpha))
        expansion = replace(expansion, penalty_scales=np.append(schema.penalty_scales, added))
    return Expanded(replace(schema, expansion=expansion), settings, reweighted(drawn, rates))
