"""The search among pieces that mix freely, such as two arms' differences, and its posterior.

An explanation says which mixes have the effect, by one or two of their pieces. Each is weighed with
every pair of pass rates, without the effect and with it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import (
    NO_PIECES,
    Explanation,
    Flags,
    Mix,
    Suspicion,
    entropy,
    is_an_effect,
    pass_rates,
)
from workbench.evidence.boundary import Floats
from workbench.evidence.figures import fisher_p

# With "unless", one piece has the effect, and so has the lack of another: an input without its
# question fails too.
Shape = Literal["alone", "together", "either", "unless"]

# With flags a and b of 0 or 1, whether a mix has the effect: the factors of 1, a, b and ab.
_FACTORS: dict[Shape, tuple[int, int, int, int]] = {
    "alone": (0, 1, 0, 0),
    "together": (0, 0, 0, 1),
    "either": (0, 1, 1, -1),
    "unless": (1, 0, -1, 1),
}
_PRIOR_OF_NO_DIFFERENCE = 0.3
_RANDOM_MIXES = 64
_TRIES = 50
_WORKS_ALONE_P = 0.1
# On a dataset: for each attempt, the chance at which one piece goes to confirmation, and the chance
# below which any confirmation is dropped.
_LIKELY_ON_ROWS, _UNLIKELY_ON_ROWS = (0.65, 0.8, 0.9), 0.02


@dataclass(frozen=True)
class Prior:
    """What is thought likely before the first run."""

    shapes: Mapping[Shape, float]
    # Pairs of pass rates, without the effect and with it, each with its weight.
    rates: Mapping[tuple[float, float], float]

    @classmethod
    def of_differences(cls, min_effect: float) -> "Prior":
        """The prior for two arms' differences, whose effect may go either way."""
        rates = pass_rates(min_effect)
        pairs = [(a, b) for a in rates for b in rates]
        kept = [(a, b) for a, b in pairs if a == b or is_an_effect(abs(b - a), min_effect)]
        return cls({"alone": 0.6, "together": 0.2, "either": 0.2}, dict.fromkeys(kept, 1.0))


class Unordered(Suspicion):
    def __init__(self, pieces: int, prior: Prior) -> None:
        self._pieces = pieces
        pairs = [_pieces_of(shape, pieces) for shape in prior.shapes]
        sizes = [len(first) for first, _ in pairs]
        # Each explanation's two pieces. One that is `alone` has the same piece twice.
        self._first, self._second = (np.concatenate(each) for each in zip(*pairs, strict=True))
        self._shapes = np.repeat(list(prior.shapes), sizes)
        self._factors = np.repeat([_FACTORS[shape] for shape in prior.shapes], sizes, axis=0).T
        self._names_two = np.isin(self._shapes, ("together", "either"))

        self._rates = np.array(list(prior.rates)).T
        self._equal = equal = self._rates[0] == self._rates[1]
        rates = np.array(list(prior.rates.values()))
        rates /= np.where(equal, rates[equal].sum(), rates[~equal].sum())
        rates *= np.where(equal, _PRIOR_OF_NO_DIFFERENCE, 1 - _PRIOR_OF_NO_DIFFERENCE)
        shares = np.repeat(list(prior.shapes.values()), sizes) / np.repeat(sizes, sizes)
        # A row per explanation, and a column per pair of rates.
        self._weights: Floats = np.outer(shares / shares.sum(), rates)

    def add(self, mix: Mix, passed: bool) -> None:
        has = np.isin(np.arange(self._pieces), list(mix))
        a, b = has[self._first], has[self._second]
        effect = (self._factors * [np.ones_like(a), a, b, a & b]).sum(axis=0)
        self._weights *= (self._rates if passed else 1 - self._rates)[effect]
        self._weights /= self._weights.sum()

    @property
    def no_difference(self) -> float:
        return float(self._weights.sum(axis=0) @ self._equal)

    def of_pieces(self) -> list[float]:
        chances = self._weights @ ~self._equal
        total = np.bincount(self._first, chances, self._pieces)
        total += np.bincount(self._second, chances * self._names_two, self._pieces)
        return [float(each) for each in total]

    def likeliest(self) -> tuple[Explanation, float]:
        without, with_ = self._rates
        chances = self._weights @ np.array([with_ < without, with_ > without], float).T
        # Explanations that name the same one piece count together. `alone` has the first rows.
        unless = self._shapes == "unless"
        np.add.at(chances, self._first[unless], chances[unless])
        chances[unless] = 0
        row, helps = np.unravel_index(chances.argmax(), chances.shape)
        pieces = tuple(sorted({int(self._first[row]), int(self._second[row])}))
        explanation = Explanation(self._shapes[row].item(), pieces, bool(helps))
        return explanation, float(chances.max() / chances.sum())

    def chance_of(self, explanation: Explanation) -> float:
        """The chance that the explanation is true."""
        without, with_ = self._rates
        pieces = explanation.pieces
        its = (self._first == pieces[0]) & (self._second == pieces[-1])
        weights = self._weights[its & (self._shapes == explanation.relation)].sum(axis=0)
        return float(weights @ (with_ > without if explanation.helps else with_ < without))

    def most_telling(self, random: np.random.Generator) -> Mix:
        """The mix whose outcome would tell the most about the explanation.

        It takes the best of some random mixes, and improves it a piece at a time.
        """
        chances = np.maximum(self._weights.sum(axis=1), 1e-300)
        rates = self._rates @ self._weights.T / chances
        passing, noise = (self._sum_by_mix(chances * each) for each in (rates, entropy(rates)))
        one = np.eye(self._pieces, dtype=bool)
        drawn = random.random((_RANDOM_MIXES, self._pieces)) < random.random((_RANDOM_MIXES, 1))
        mixes, best, most = np.concatenate([drawn, one, ~one]), drawn[0], -1.0
        while True:
            # The mutual information between a run's outcome and the explanation.
            information = entropy(passing.at(mixes)) - noise.at(mixes)
            if information.max() < most + 1e-4:
                return frozenset(np.flatnonzero(best).tolist())
            best, most = mixes[information.argmax()], information.max()
            mixes = best ^ one

    def _sum_by_mix(self, terms: Floats) -> "_Quadratic":
        """Sums one term per explanation, as a function of the mix.

        An explanation adds its entry of `terms[1]` if it gives the mix the effect, and otherwise
        that of `terms[0]`.
        """
        always, of_first, of_second, of_both = self._factors * (terms[1] - terms[0])
        singles = np.bincount(self._first, of_first, self._pieces)
        pairs = np.diag(singles + np.bincount(self._second, of_second, self._pieces)).astype(float)
        np.add.at(pairs, (self._first, self._second), of_both)
        return _Quadratic(terms[0].sum() + always.sum(), pairs)


@dataclass(frozen=True)
class _Quadratic:
    """A function of a mix: a constant, plus a weight for each pair of pieces that it has."""

    constant: float
    pairs: Floats

    def at(self, mixes: Flags) -> Floats:
        return np.asarray(self.constant + np.where(mixes, mixes @ self.pairs, 0.0).sum(axis=1))


def _pieces_of(shape: Shape, pieces: int) -> tuple[NDArray[np.intp], ...]:
    """The first and the second piece of every explanation of this shape."""
    if shape == "alone":
        return np.diag_indices(pieces)
    if shape == "unless":
        return np.nonzero(~np.eye(pieces, dtype=bool))
    return np.triu_indices(pieces, 1)


class AmongDifferences(Search):
    """Confirms its suspects on the baseline, with nothing else changed."""

    @cached_property
    def suspicion(self) -> Unordered:
        return Unordered(self.pieces, self._prior())

    def _prior(self) -> Prior:
        return Prior.of_differences(self._design.min_effect)

    def _most_telling(self, random: np.random.Generator, pending: Sequence[Mix]) -> Mix:
        """The most telling mix. If that cannot be run, pieces are flipped until one can."""
        mix = self.suspicion.most_telling(random)
        for _ in range(_TRIES):
            if self.can_run(mix):
                return mix
            mix ^= {int(random.integers(self.pieces))}
        return self.whole

    def _rest(self, explanation: Explanation) -> Mix:
        return NO_PIECES

    def _is_worth_confirming(self, explanation: Explanation, chance: float) -> bool:
        """Whether the explanation is likely enough to be put to the test.

        A dataset's effects are small. To be sure that no second piece has a part in one would take
        many times the runs that confirm the first, and would change nothing that is said of it.
        """
        if self._is_on_rows and explanation.relation == "alone":
            return chance >= _LIKELY_ON_ROWS[self.attempts]
        return chance >= self.sure or self._each_works_alone(explanation)

    def _has_given_up(self, explanation: Explanation) -> bool:
        # Ruling out so small an effect takes hundreds of pairs. The last guess gets them all.
        goes_on = self._is_on_rows and self._can_search_on
        return goes_on and self.suspicion.chance_of(explanation) < _UNLIKELY_ON_ROWS

    @property
    def _is_on_rows(self) -> bool:
        return bool(self._design.cases[0].rows)

    def _each_works_alone(self, explanation: Explanation) -> bool:
        """Whether both pieces of an `either` explanation seem to have the effect alone.

        It is then worth confirming early: if a third piece is enough too, no pair ever grows sure,
        and more runs would only rank them.
        """
        if explanation.relation != "either" or self.attempts:
            return False
        mixes = [NO_PIECES, *(frozenset([piece]) for piece in explanation.pieces)]
        without, *alone = ((self.runs[mix].count("pass"), len(self.runs[mix])) for mix in mixes)
        tables = [(without, each) if explanation.helps else (each, without) for each in alone]
        return all(fisher_p(*table, "less") < _WORKS_ALONE_P for table in tables)
