"""The forward search: a plain model, to which curves and then interactions are added."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from adaline.linear.problem import INDICATOR_SCALE
from adaline.linear.statistics.rows import Block
from adaline.tables.features.expansion.bases import FittedBasis, Group, SplineBasis, fit_basis
from adaline.tables.features.expansion.evidence import GroupedRidge
from adaline.tables.features.expansion.interactions import InteractionScreen, Parent
from adaline.tables.features.expansion.screening import MIN_GAIN, Candidate, screen_curves
from adaline.tables.features.expansion.terms import MAX_ADDED_FEATURES, Term

MAX_CURVE_FEATURES = 300
MAX_COLUMNS = 300  # that are tried for curves and pairs; in a wider table, those with the largest plain effect
_MAX_TARGETS = 16  # with more classes, the commonest guide the choice
_MAX_PARENTS = 8  # the pairs that are tried with a third column
_MAX_WEAK_FEATURES = 300  # half the budget; the ones past that are shrunk to almost nothing
_MAX_ROWS_FOR_WEAK_PAIRS = 4_000  # with more, the tests find nearly every pair that would help
_PAIRS_PER_ROUND, _TRIPLES_PER_ROUND = 6, 4  # are added before all weights and penalties are fitted again
_ROUNDS, _MAX_ROUNDS = 3, 8
_SETTLED = 0.002  # a change in the log evidence for each row; the error then moves by under half a per cent
_GAIN_FOR_A_ROUND = 0.05  # past the usual rounds, the last one must have lowered the error by this share

_NUMBERS, _INDICATORS, _CURVES, _INTERACTIONS, _WEAK_PAIRS, _STRONG_NUMBERS = range(6)
# For each family. Plain features share a penalty and so do weak pairs; each tested interaction has its own.
_POOLING = (1e6, 1e6, 2.0, 1e-6, 1e6, 1.0)
_NUMBER_POOLING = 3.0  # later, a number with a large effect may get a lighter penalty than the others
_ROWS_PER_OWN_PENALTY = 10  # with fewer rows for each number, only those with a clear effect may
_STRONG_BY_CHANCE = 0.1  # a bound on how many pass for such by chance
_MIN_CURVE_DOF, _MIN_INTERACTION_DOF, _MIN_WEAK_DOF = 0.02, 0.1, 0.01  # a feature that is shrunk further is removed
_MIN_TERM_EVIDENCE = -0.5  # below 0, since many faint curves can help together
_CANCELLING_WEIGHT = 1.5  # standardised; a feature that alone explains all of the target has 1


class Start(NamedTuple):
    """The tuning of the plain model, for a search on nearly the same rows."""

    variances: np.ndarray
    families: np.ndarray
    pooling: tuple[float, ...]


class Search:
    """The growing model. The ridge's first groups are the plain `groups`, and the others are `terms`."""

    def __init__(self, sample: Block, groups: Sequence[Group], start: Start | None = None) -> None:
        self.x, self.groups = np.asfortranarray(sample.x, dtype=np.float64), groups
        self.plain = self.x.shape[1]
        self.targets = _targets(sample.y)
        self.mean_weight = 1.0 if sample.weight is None else float(sample.weight.mean())
        weights = None if sample.weight is None or not np.ptp(sample.weight) else sample.weight / self.mean_weight
        self.ridge = GroupedRidge(self.targets, weights, self.plain + MAX_ADDED_FEATURES)
        self.terms: dict[int, Term] = {}
        self.hindsight = 0.0  # the log evidence that came only from removing the terms that had failed
        self.log_odds: dict[int, float] = {}
        self.scales = np.full(self.plain, INDICATOR_SCALE)
        numbers = [group.features.start for group in groups if group.is_number]
        self.scales[numbers] = np.where(np.ptp(self.x, axis=0) > 0, self.x.std(axis=0), np.inf)[numbers]
        for group in groups:
            values = (self.x[:, group.features] / self.scales[group.features]).T
            family = _NUMBERS if group.is_number else _INDICATORS
            self.ridge.add_group(values, np.ones(len(values)), np.arange(len(values)), 1 / self.plain, family)
        if start:
            self.ridge.variance, self.ridge.family, self.pooling = start
            self.ridge.tune(self.pooling, steps=3)
        else:
            self._tune_plain(len(numbers))

    def _tune_plain(self, numbers: int) -> None:
        self.pooling = _POOLING
        self.ridge.tune(self.pooling, steps=12)
        if self.ridge.try_lighter_penalties():
            self.ridge.tune(self.pooling, steps=12)
        if not numbers or self.cancelling():  # weights that cancel one another need the same penalty
            return
        if numbers * _ROWS_PER_OWN_PENALTY <= self.ridge.rows:
            self.pooling = (_NUMBER_POOLING, *_POOLING[1:])
            self.ridge.tune(self.pooling, steps=6, tolerance=self._tolerance)
            return
        while self._free_strong_numbers(numbers):  # the others' penalty then rises, and the next strongest stand out
            self.ridge.tune(self.pooling, steps=12, tolerance=self._tolerance)

    def _free_strong_numbers(self, numbers: int) -> bool:
        """Take the numbers whose effect is beyond chance, among so many, out of the penalty that the others share."""
        ridge, group = self.ridge, self.ridge.features.group
        spreads = ridge.noise * ridge.prior_variances * ridge.dof  # the variance that the shared penalty expects
        strong = np.mean(ridge.weights**2, axis=1) > 2 * np.log(numbers / _STRONG_BY_CHANCE) * spreads
        freed = group[strong & (spreads > 0) & (ridge.family[group] == _NUMBERS)]
        ridge.family[freed] = _STRONG_NUMBERS
        return bool(len(freed))

    def importances(self) -> np.ndarray:
        """Roughly the variance that each group explains, with its curve."""
        ridge = self.ridge
        owners = np.array([*range(len(self.groups)), *(term.bases[0] for term in self.terms.values())])
        explained = np.sum(ridge.weights**2, axis=1) * np.vecdot(ridge.design, ridge.design)
        return np.bincount(owners[ridge.features.group], explained, len(self.groups))

    def cancelling(self) -> set[int]:
        """The plain features whose weights are so large that they must be cancelling one another."""
        squares = np.mean(self.ridge.weights**2, axis=1) + self.ridge.posterior_variances()
        return set(np.flatnonzero(squares[: self.plain] > _CANCELLING_WEIGHT**2).tolist())

    def fit_bases(self) -> dict[int, FittedBasis]:
        tried = np.sort(np.argsort(-self.importances(), kind="stable")[:MAX_COLUMNS]).tolist()
        return {key: fitted for key in tried if (fitted := fit_basis(self.groups[key], self.x))}

    def add_curves(self, bases: dict[int, FittedBasis]) -> bool:
        numbers = {key: fitted for key, fitted in bases.items() if isinstance(fitted.basis, SplineBasis)}
        residuals = self.ridge.residuals() * self.ridge.root_weights[:, None]
        # Columns that were picked for their straight effect would get curves that only fit the same chance again.
        least_gain = float(np.log(len(self.groups))) if len(self.groups) > MAX_COLUMNS else None
        for candidate in screen_curves(numbers, self.x, residuals, MAX_CURVE_FEATURES, least_gain):
            self._add(candidate, _CURVES)
        if len(self.ridge) == self.plain:
            return False
        self.ridge.tune(self.pooling, steps=6)
        self._prune()
        return len(self.ridge) > self.plain

    def screen(self, bases: dict[int, FittedBasis]) -> InteractionScreen:
        return InteractionScreen(bases, dict(enumerate(self.importances())), self.x, self.ridge.root_weights)

    def add_interactions(self, screen: InteractionScreen) -> bool:
        """Add the pairs that pass the screen, and from the second round on the triples that grow out of them."""
        ridge = self.ridge
        for finished in range(1, _MAX_ROUNDS + 1):
            before, noise, residuals = len(ridge), ridge.noise, ridge.residuals()
            parents, surfaces = self._fitted_pairs()
            errors = residuals.T.astype(np.float32, order="C")  # each candidate takes its own fit off them
            for candidate in islice(screen.pairs(errors, self._room), _PAIRS_PER_ROUND):
                self._add(candidate, _INTERACTIONS)
            if parents:
                for candidate in islice(screen.triples(parents, surfaces, errors, self._room), _TRIPLES_PER_ROUND):
                    self._add(candidate, _INTERACTIONS)
            if len(ridge) == before:
                break
            ridge.tune(self.pooling, steps=8, tolerance=self._tolerance)
            self._prune()
            if finished >= _ROUNDS and ridge.noise > (1 - _GAIN_FOR_A_ROUND) * noise:
                break
        return bool(self.interactions())

    def add_weak_pairs(self, screen: InteractionScreen) -> bool:
        if self.ridge.rows > _MAX_ROWS_FOR_WEAK_PAIRS:
            return False
        before, taken = len(self.ridge), [self.terms[group].bases for group in self.interactions(columns=2)]
        for candidate in screen.weak_pairs(taken, min(self._room, _MAX_WEAK_FEATURES)):
            self._add(candidate, _WEAK_PAIRS)
        if len(self.ridge) == before:
            return False
        self.ridge.tune(self.pooling, steps=4, tolerance=self._tolerance)
        # They are kept by their degrees of freedom alone, since picking them by their weights would fit the noise.
        self.ridge.keep((np.arange(len(self.ridge)) < before) | (self.ridge.dof > _MIN_WEAK_DOF))
        return len(self.ridge) > before

    @property
    def _room(self) -> int:
        return self.plain + MAX_ADDED_FEATURES - len(self.ridge)

    @property
    def _tolerance(self) -> float:
        return max(0.5, _SETTLED * self.ridge.rows)

    def _fitted_pairs(self) -> tuple[list[Parent], np.ndarray]:
        """The pairs that add most, and parents × rows of what they add.

        Several classes have none: their one-vs-rest targets call for triples that one-vs-one neurons do not need.
        """
        ridge, fitted = self.ridge, []
        for group in self.interactions(columns=2) if self.targets.shape[1] == 1 else []:
            term, (own,) = self.terms[group], np.nonzero(ridge.features.group == group)
            squares = ridge.weights[own, 0] ** 2 + ridge.posterior_variances()[own]
            parent = Parent(term.bases, term.functions[ridge.features.tag[own]], squares / squares.max())
            fitted.append((parent, ridge.weights[own, 0] @ ridge.design[own[0] : own[-1] + 1]))
        fitted = sorted(fitted, key=lambda own: -own[1].var())[:_MAX_PARENTS]
        return [parent for parent, _ in fitted], np.array([surface for _, surface in fitted])

    def _add(self, candidate: Candidate, family: int) -> None:
        tags = np.arange(len(candidate.priors))
        group = self.ridge.add_group(candidate.values, candidate.priors, tags, candidate.variance, family)
        self.terms[group], self.log_odds[group] = Term(candidate.bases, candidate.functions), candidate.log_odds

    def interactions(self, columns: int | None = None) -> list[int]:
        """The groups of the tested interactions that still have features, or only of those with so many columns."""
        groups = (
            own for own in np.unique(self.ridge.features.group).tolist() if self.ridge.family[own] == _INTERACTIONS
        )
        return [own for own in groups if columns in (None, len(self.terms[own].bases))]

    def _prune(self) -> None:
        """Remove the added features that do little, and the terms that the evidence speaks against."""
        ridge = self.ridge
        group, chi_squares = ridge.features.group, ridge.chi_squares()
        evidence = np.bincount(group, chi_squares + np.log1p(-np.minimum(ridge.dof, 1 - 1e-12))) / 2
        wanted = ridge.dof > np.where(ridge.family[group] == _INTERACTIONS, _MIN_INTERACTION_DOF, _MIN_CURVE_DOF)
        wanted &= (ridge.dof + chi_squares > MIN_GAIN * ridge.rows) & (evidence[group] > _MIN_TERM_EVIDENCE)
        wanted[: self.plain] = True
        before = ridge.log_evidence
        ridge.keep(wanted)
        self.hindsight += max(0.0, ridge.log_evidence - before)


def _targets(y: np.ndarray) -> np.ndarray:
    """Rows × targets. Classes get one-vs-rest targets of 0 and 1, of which two classes need only one."""
    if y.ndim == 2:
        return y
    counts = np.bincount(y)
    present = np.count_nonzero(counts)
    commonest = np.argsort(-counts, kind="stable")[: 1 if present == 2 else min(present, _MAX_TARGETS)]
    return (y[:, None] == commonest).astype(np.float64)
