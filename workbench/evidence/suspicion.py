"""A posterior over which pieces carry the difference, and the mix that would tell the most.

An explanation says which mixes have the effect: those with one piece, with both of two, or with
either of two. Each is weighed with every pair of pass rates, without the effect and with it.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from workbench.evidence.boundary import Floats
from workbench.evidence.pieces import Mix

Relation = Literal["alone", "together", "either"]
Flags = NDArray[np.bool_]

_PRIOR: dict[Relation, float] = {"alone": 0.6, "together": 0.2, "either": 0.2}
_PRIOR_OF_NO_DIFFERENCE = 0.3
_RATES = np.array([0.02, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.98])
_RANDOM_MIXES = 64


@dataclass(frozen=True)
class Explanation:
    """A claim about which pieces have the effect: one alone, two together, or either of two."""

    relation: Relation
    pieces: tuple[int, ...]
    helps: bool  # Whether the effect raises the pass rate.


class Suspicion:
    """The chance of each explanation, given the runs so far."""

    def __init__(self, pieces: int, min_effect: float) -> None:
        self._pieces = pieces
        alone, (first, second) = np.arange(pieces), np.triu_indices(pieces, 1)
        sizes = [pieces, len(first), len(first)]
        # Each explanation's two pieces. One that is `alone` has the same piece twice.
        self._first = np.concatenate([alone, first, first])
        self._second = np.concatenate([alone, second, second])
        self._relations = np.repeat(list(_PRIOR), sizes)
        self._either = self._relations == "either"

        without, with_ = (each.ravel() for each in np.meshgrid(_RATES, _RATES))
        kept = (abs(with_ - without) > min(min_effect, 0.3) - 0.01) | (with_ == without)
        self._rates = np.array([without[kept], with_[kept]])
        self._equal = (with_ == without)[kept]
        rates = np.where(self._equal, _PRIOR_OF_NO_DIFFERENCE, 1 - _PRIOR_OF_NO_DIFFERENCE)
        rates /= np.where(self._equal, self._equal.sum(), (~self._equal).sum())
        shares = np.repeat(list(_PRIOR.values()), sizes) / np.repeat(sizes, sizes)
        # A row per explanation, and a column per pair of rates.
        self._weights: Floats = np.outer(shares / shares.sum(), rates)

    def add(self, mix: Mix, passed: bool) -> None:
        """Updates the chances with one run, by Bayes' rule."""
        has = np.isin(np.arange(self._pieces), list(mix))
        first, second = has[self._first], has[self._second]
        effect = np.where(self._either, first | second, first & second)
        self._weights *= (self._rates if passed else 1 - self._rates)[effect.astype(int)]
        self._weights /= self._weights.sum()

    @property
    def no_difference(self) -> float:
        """The chance that every mix has the same pass rate."""
        return float(self._weights.sum(axis=0) @ self._equal)

    def of_pieces(self) -> list[float]:
        """For each piece, the chance that it has a part in the difference."""
        chances, pair = self._weights @ ~self._equal, self._first != self._second
        total = np.bincount(self._first, chances, self._pieces)
        total += np.bincount(self._second, np.where(pair, chances, 0.0), self._pieces)
        return [float(each) for each in total]

    def likeliest(self) -> tuple[Explanation, float]:
        """The likeliest explanation, and its chance given that the arms differ."""
        without, with_ = self._rates
        chances = self._weights @ np.array([with_ < without, with_ > without], float).T
        row, helps = np.unravel_index(chances.argmax(), chances.shape)
        pieces = tuple(sorted({int(self._first[row]), int(self._second[row])}))
        explanation = Explanation(self._relations[row].item(), pieces, bool(helps))
        return explanation, float(chances.max() / chances.sum())

    def most_telling(self, random: np.random.Generator) -> Mix:
        """The mix whose outcome would tell the most about the explanation.

        It takes the best of some random mixes, and improves it a piece at a time.
        """
        chances = np.maximum(self._weights.sum(axis=1), 1e-300)
        rates = self._rates @ self._weights.T / chances
        passing, noise = (self._sum_by_mix(chances * each) for each in (rates, _entropy(rates)))
        one = np.eye(self._pieces, dtype=bool)
        drawn = random.random((_RANDOM_MIXES, self._pieces)) < random.random((_RANDOM_MIXES, 1))
        mixes, best, most = np.concatenate([drawn, one, ~one]), drawn[0], -1.0
        while True:
            # The mutual information between a run's outcome and the explanation.
            information = _entropy(passing.at(mixes)) - noise.at(mixes)
            if information.max() < most + 1e-4:
                return frozenset(np.flatnonzero(best).tolist())
            best, most = mixes[information.argmax()], information.max()
            mixes = best ^ one

    def _sum_by_mix(self, terms: Floats) -> "_Quadratic":
        """Sums one term per explanation, as a function of the mix.

        An explanation adds its entry of `terms[1]` if it gives the mix the effect, and otherwise
        that of `terms[0]`.
        """
        gain, pairs = terms[1] - terms[0], np.zeros((self._pieces, self._pieces))
        # With flags of 0 and 1, "a and b" is ab, and "a or b" is aa + bb - ab.
        np.add.at(pairs, (self._first, self._second), np.where(self._either, -gain, gain))
        for piece in (self._first, self._second):
            pairs += np.diag(np.bincount(piece, np.where(self._either, gain, 0.0), self._pieces))
        return _Quadratic(terms[0].sum(), pairs)


@dataclass(frozen=True)
class _Quadratic:
    """A function of a mix: a constant, plus a weight for each pair of pieces that it has."""

    constant: float
    pairs: Floats

    def at(self, mixes: Flags) -> Floats:
        return np.asarray(self.constant + np.where(mixes, mixes @ self.pairs, 0.0).sum(axis=1))


def _entropy(rates: Floats) -> Floats:
    """How uncertain a run's outcome is at each pass rate, in nats."""
    rates = np.clip(rates, 1e-9, 1 - 1e-9)
    return np.asarray(-rates * np.log(rates) - (1 - rates) * np.log(1 - rates))
