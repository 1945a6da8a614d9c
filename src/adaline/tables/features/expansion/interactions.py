"""Score tests on the residuals, which find the pairs and triples of columns that interact."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from adaline.tables.features.expansion.bases import FittedBasis
from adaline.tables.features.expansion.screening import MIN_GAIN, SIGNALS, Candidate, evidence_gains, share_out

_DECAY = 1.25  # a curve's priors are those of a random walk; an interaction is expected to be somewhat smoother
_MAX_TERM_FEATURES = 160
_SCREENED_FUNCTIONS = 200  # of all columns together; screening costs rows × this squared
_MIN_SIGNAL = 0.3  # a feature whose prior signal-to-noise ratio is lower would be shrunk to almost nothing
_EVEN_SHARE = 0.3  # the importance that is spread over all columns: neither column of XOR matters alone
_SHORTLIST = 40
_PAIR_LOG_ODDS, _TRIPLE_LOG_ODDS = 1.0, -2.0  # that some pair matters, and some triple
_ALLOWED_SLIP = 0.9  # a pair whose gain is still this share of the next one's keeps its place
_MIN_NORM = 1e-3  # of a product over the rows; some pairs of categories never occur together
_WEAK_COLUMNS = 10  # the most important ones have weak pairs; more would add noise and little else
_WEAK_VARIANCE = 0.05  # of all weak pairs together, over the noise; only a start


class Parent(NamedTuple):
    """What a further column multiplies: one column's functions, or a fitted pair's features."""

    bases: tuple[int, ...]
    functions: np.ndarray  # features × bases
    priors: np.ndarray


class InteractionScreen:
    """Tests all pairs of columns at once, since the scores of all products are one matrix product.

    Parameters
    ----------
    bases : dict of FittedBasis
    importances : dict of float
        The variance that each column explains alone. Pairs of important columns need less evidence.
    x : ndarray of shape (rows, plain features)
    root_weights : ndarray of shape (rows,)
    """

    def __init__(
        self, bases: dict[int, FittedBasis], importances: dict[int, float], x: np.ndarray, root_weights: np.ndarray
    ) -> None:
        total = sum(importances[key] for key in bases) or 1.0
        shares = {key: importances[key] / total + _EVEN_SHARE / len(bases) for key in bases}
        merits = {key: fitted.priors_at(0.5)[fitted.start :] * shares[key] for key, fitted in bases.items()}
        budget = max(_SCREENED_FUNCTIONS // 2, _SCREENED_FUNCTIONS - len(bases))  # after every column's first
        further = share_out({key: own[1:] for key, own in merits.items()}, budget)
        counts = {key: 1 + further.get(key, 0) for key in bases}
        self._bases, self._x, self._keys = bases, x, list(counts)
        self._root_weights = root_weights.astype(np.float32)
        self._offered: set[frozenset[int]] = set()
        self._evaluated: dict[int, np.ndarray] = {}
        self._products = np.empty((_MAX_TERM_FEATURES, len(x)), np.float32)
        edges = np.cumsum([0, *counts.values()])
        self._spans = [slice(*edges[place : place + 2]) for place in range(len(counts))]
        self._membership = np.repeat(np.eye(len(counts), dtype=np.float32), list(counts.values()), axis=1)
        self._functions = np.empty((edges[-1], len(x)), np.float32)
        for key, span in zip(counts, self._spans, strict=True):
            self._functions[span] = self._standardised(key, bases[key].start + counts[key])[bases[key].start :]
        squares = self._functions**2 * self._root_weights
        self._norms = squares @ squares.T + _MIN_NORM
        self._priors = np.concatenate(
            [bases[key].priors_at(_DECAY)[bases[key].start :][:count] for key, count in counts.items()]
        )
        self._signals = (np.outer(self._priors, self._priors) * self._norms / len(x)).astype(np.float32)
        self._shares = np.array([shares[key] for key in counts]) / sum(shares.values())
        self._log_odds = _PAIR_LOG_ODDS + np.log(2 * np.outer(self._shares, self._shares))

    def _standardised(self, key: int, count: int) -> np.ndarray:
        if len(self._evaluated.get(key, ())) < count:
            fitted = self._bases[key]
            values = fitted.basis.first(count).evaluate(self._x).astype(np.float32)
            values /= np.sqrt(fitted.variances[:count, None]).astype(np.float32)
            self._evaluated[key] = values
        return self._evaluated[key][:count]

    def pairs(self, errors: np.ndarray, room: int) -> Iterator[Candidate]:
        """The best new pairs in turn, within `room` features. Each takes its fit off `errors`, targets × rows."""
        spread = self._functions**2
        spread *= np.sqrt(np.mean(errors**2, axis=0)) * self._root_weights
        # White's sandwich variance, so that a few large residuals in one corner do not pass for an interaction.
        variances = _floored(spread @ spread.T, self._norms, errors)
        del spread

        def gains(first: slice, second: slice) -> np.ndarray:
            left, right = self._functions[first], self._functions[second]
            scores = sum(((left * (error * self._root_weights)) @ right.T) ** 2 for error in errors)
            signals = SIGNALS.astype(np.float32)[:, None, None] * self._signals[first, second]
            return evidence_gains(scores / variances[first, second], signals, len(errors))

        summed = self._membership @ gains(slice(None), slice(None)) @ self._membership.T
        odds = np.triu(summed.max(axis=0) + self._log_odds, 1)
        for pair in (own for own in self._offered if len(own) == 2):
            odds[tuple(sorted(map(self._keys.index, pair)))] = 0
        best = np.argsort(-odds, axis=None, kind="stable")[: min(_SHORTLIST, np.count_nonzero(odds > 0))]
        queue = [(-float(odds.flat[place]), *divmod(int(place), len(odds))) for place in best]
        while queue and room > 0:
            _, first, second = heapq.heappop(queue)
            own = gains(self._spans[first], self._spans[second]).sum(axis=(1, 2)) + self._log_odds[first, second]
            if own.max() <= 0:
                continue
            if queue and own.max() < -queue[0][0] * _ALLOWED_SLIP:
                heapq.heappush(queue, (-float(own.max()), first, second))
                continue
            parent, signal = self._alone(self._keys[first]), SIGNALS[own.argmax()]
            candidate = self._fit_product(parent, self._keys[second], signal, room, errors)
            room -= len(candidate.priors)
            yield candidate._replace(log_odds=float(self._log_odds[first, second]))

    def triples(
        self, parents: Sequence[Parent], surfaces: np.ndarray, errors: np.ndarray, room: int
    ) -> Iterator[Candidate]:
        """The best products of a fitted pair with a third column in turn, as in Friedman's MARS, for one target.

        `surfaces` is parents × rows: what each pair adds to the output, times the roots of the row weights.
        """
        surfaces = (surfaces / surfaces.std(axis=1, keepdims=True)).astype(np.float32)
        norms, variances = np.split(np.vstack([surfaces, surfaces * errors]) ** 2 @ self._functions.T**2, 2)
        variances = _floored(variances, norms + _MIN_NORM, errors)
        signals = SIGNALS[:, None, None] * self._priors * norms / len(self._x)
        log_odds = _TRIPLE_LOG_ODDS + np.log(self._shares / len(parents))
        while room > 0:
            scores = ((surfaces * errors) @ self._functions.T) ** 2
            gains = evidence_gains(scores / variances, signals, 1) @ self._membership.T
            # A pair times one of its own columns is that pair again, which has been offered.
            new = [[frozenset((*own.bases, key)) not in self._offered for key in self._keys] for own in parents]
            odds = (gains.max(axis=0) + log_odds) * new
            if odds.max() <= 0:
                return
            place, column = divmod(int(odds.argmax()), len(self._keys))
            parent = parents[place]
            signal = SIGNALS[gains[:, place, column].argmax()] / parent.priors.sum()
            candidate = self._fit_product(parent, self._keys[column], signal, room, errors)
            room -= len(candidate.priors)
            yield candidate._replace(log_odds=float(log_odds[column]))

    def weak_pairs(self, taken: Sequence[tuple[int, ...]], room: int) -> Iterator[Candidate]:
        """The smoothest products of the most important columns, but for the pairs `taken`. No residual is looked at.

        Interactions that are too weak to pass a test one by one can still help together, under one shared penalty.
        """
        columns = self._membership.argmax(axis=0)  # of each function
        leading = np.isin(columns, np.argsort(-self._shares, kind="stable")[:_WEAK_COLUMNS])
        merits = self._priors * self._shares[columns] * leading
        priors = np.outer(merits, merits) * (columns[:, None] < columns)
        for pair in taken:
            priors[tuple(self._spans[self._keys.index(key)] for key in pair)] = 0
        best = np.sort(np.argsort(-priors, axis=None, kind="stable")[: min(room, np.count_nonzero(priors))])
        products, total = np.column_stack(np.divmod(best, len(priors))), priors.flat[best].sum()
        for pair in np.unique(columns[products], axis=0):
            left, right = (own := products[(columns[products] == pair).all(axis=1)]).T
            keys = tuple(self._keys[column] for column in pair)
            functions = own + [self._bases[self._keys[column]].start - self._spans[column].start for column in pair]
            values = self._functions[left] * self._functions[right]
            yield Candidate(keys, functions, values, priors[left, right] / total, _WEAK_VARIANCE)

    def _alone(self, key: int) -> Parent:
        priors = self._bases[key].priors_at(_DECAY)
        return Parent((key,), np.arange(len(priors))[:, None], priors)

    def _fit_product(self, parent: Parent, key: int, signal: float, room: int, errors: np.ndarray) -> Candidate:
        """Fit the parent times a column alone, take that fit off `errors`, and keep the features that took part."""
        self._offered.add(frozenset((*parent.bases, key)))
        priors = np.outer(parent.priors, self._alone(key).priors)
        count = min(_MAX_TERM_FEATURES, max(1, np.count_nonzero(priors * signal > _MIN_SIGNAL)))
        left, right = np.unravel_index(np.argsort(-priors, axis=None, kind="stable")[:count], priors.shape)
        rows, priors = len(self._x), priors[left, right]
        lefts, rights = self._root_weights, self._standardised(key, right.max() + 1)
        for basis, own in zip(parent.bases, parent.functions[: left.max() + 1].T, strict=True):
            lefts = lefts * self._standardised(basis, own.max() + 1)[own]
        values = self._products[:count]
        for own, i, j in zip(values, left, right, strict=True):
            np.multiply(lefts[i], rights[j], out=own)
        penalties = rows / (signal * priors)
        covariance = np.linalg.inv(values @ values.T + np.diag(penalties))
        weights = covariance @ (values @ errors.T)
        errors -= weights.T.astype(np.float32) @ values
        chi_squares = np.mean(weights**2, axis=1) / (np.diag(covariance) * max(float(np.mean(errors**2)), 1e-30))
        merits = 1 - penalties * np.diag(covariance) + chi_squares
        count = np.clip(np.count_nonzero(merits > MIN_GAIN * rows / 2), 1, room)  # the joint fit prunes again
        kept = np.sort(np.argsort(-merits, kind="stable")[:count])
        functions = np.column_stack([parent.functions[left[kept]], right[kept]])
        values = values[kept] / self._root_weights
        return Candidate((*parent.bases, key), functions, values, priors[kept], signal / rows)


def _floored(variances: np.ndarray, norms: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Sandwich variances, but at least half of what even noise would give: a few quiet rows prove little."""
    return np.maximum(variances, norms * (np.mean(errors**2) / 2)) + np.finfo(np.float32).tiny
