"""The search among pieces in order, such as commits or steps, and its posterior.

A place is the mix of the first so many pieces, and has a pass rate of its own. From one place to
the next the rate usually stays, and now and then jumps to any other. So it may fall, rise and fall
again, as when a critic catches one bad draft and passes the next.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.evidence.blame.search import Search
from workbench.evidence.blame.suspicion import (
    Explanation,
    Flags,
    Mix,
    Relation,
    Suspicion,
    entropy,
    first,
    is_an_effect,
    pass_rates,
)
from workbench.evidence.boundary import Floats

# How many jumps are expected in all, before the first run.
_JUMPS = 0.5
# The most places that are weighed for one run.
_CANDIDATES = 48


class Ordered(Suspicion):
    def __init__(self, pieces: int, min_effect: float, *, only_harm: bool) -> None:
        self._pieces, self._only_harm = pieces, only_harm
        self._rates = rates = pass_rates(min_effect)
        self._rises = is_an_effect(rates - rates[:, None], min_effect)  # From a row to a column.
        # For each place, how well each rate explains its runs.
        self._likelihood = np.ones((pieces + 1, len(rates)))
        self._places = list(range(pieces + 1))  # Those that can be run.
        self._belief: _Belief | None = None

    def add(self, mix: Mix, passed: bool) -> None:
        row = self._likelihood[len(mix)] * (self._rates if passed else 1 - self._rates)
        self._likelihood[len(mix)] = np.maximum(row / row.max(), 1e-100)
        self._belief = None

    def leave_out(self, places: Collection[int]) -> None:
        """Takes the pieces on both sides of each of these places as one."""
        kept = [place for place in range(1, self._pieces) if place not in places]
        if (usable := [0, *kept, self._pieces]) != self._places:
            self._places, self._belief = usable, None

    @property
    def no_difference(self) -> float:
        return 1 - float(self._now.ends[self._direction].sum())

    def of_pieces(self) -> list[float]:
        widths = np.diff(self._places)
        return [float(each) for each in np.repeat(self._chances / widths, widths)]

    def likeliest(self) -> tuple[Explanation, float]:
        gap = int(self._chances.argmax())
        pieces = tuple(range(self._places[gap], self._places[gap + 1]))
        relation: Relation = "alone" if len(pieces) == 1 else "one_of"
        return Explanation(relation, pieces, self._helps), float(self._chances[gap])

    def most_telling(self, random: np.random.Generator, avoid: Collection[int]) -> int | None:
        """The place whose outcome would tell the most about where the jump is."""
        chances = self._chances
        beside = np.append(chances, 0) + np.append(0, chances) + 1e-9
        size = min(_CANDIDATES, len(beside))
        drawn = random.choice(len(beside), size, replace=False, p=beside / beside.sum())
        candidates = [int(each) for each in drawn if self._places[each] not in avoid]
        if not candidates:
            return None
        # The belief as it would be after a pass at each candidate. That after a failure follows.
        likelihoods = np.repeat(self._likelihood[self._places][:, None], len(candidates), axis=1)
        likelihoods[candidates, np.arange(len(candidates))] *= self._rates
        if_passed = _Belief(likelihoods, self._move).jumps(self._direction)
        passes = self._now.rates[candidates, 0] @ self._rates
        if_failed = (chances[:, None] - passes * if_passed) / (1 - passes)
        doubt = passes * entropy(if_passed) + (1 - passes) * entropy(if_failed)
        return self._places[candidates[int(doubt.sum(axis=0).argmin())]]

    @property
    def _helps(self) -> bool:
        """Whether the last place seems to pass more often than the first."""
        ends = self._now.ends
        return not self._only_harm and bool(ends[self._rises].sum() > ends[self._rises.T].sum())

    @property
    def _direction(self) -> Flags:
        return self._rises if self._helps else self._rises.T

    @property
    def _chances(self) -> Floats:
        """For each gap between two places, the chance of a jump that goes the way of the whole."""
        return self._now.jumps(self._direction)[:, 0]

    @property
    def _move(self) -> Floats:
        """The chance of going from each rate (a row) to each other."""
        jump, rates = _JUMPS / (len(self._places) - 1), len(self._rates)
        return (1 - jump) * np.eye(rates) + jump / rates

    @property
    def _now(self) -> "_Belief":
        self._belief = self._belief or _Belief(self._likelihood[self._places][:, None], self._move)
        return self._belief


@dataclass
class _Belief:
    """A hidden Markov chain, solved forwards and backwards for several sets of runs at once."""

    likelihoods: Floats  # By place, set of runs and rate.
    move: Floats

    @cached_property
    def _forward(self) -> Floats:
        """The chance of each rate at each place, given the runs up to there."""
        return self._sweep(self.likelihoods)

    @cached_property
    def _backward(self) -> Floats:
        return self._sweep(self.likelihoods[::-1])[::-1]

    @cached_property
    def rates(self) -> Floats:
        """The same, given all runs."""
        return _shares(self._forward * self._backward / self.likelihoods)

    @cached_property
    def ends(self) -> Floats:
        """The chance of each pair of rates at the first place and the last."""
        joint = np.diag(self.likelihoods[0, 0])
        for likelihood in self.likelihoods[1:, 0]:
            joint = joint @ self.move * likelihood
            joint /= joint.sum()
        return joint

    def jumps(self, counted: Flags) -> Floats:
        """For each gap and set of runs, the chance of one of the counted moves."""
        before, after = self._forward[:-1], self._backward[1:]
        some, every = ((before @ x * after).sum(axis=2) for x in (self.move * counted, self.move))
        return np.asarray(some / every)

    def _sweep(self, likelihoods: Floats) -> Floats:
        chances = [_shares(likelihoods[0])]
        for likelihood in likelihoods[1:]:
            chances.append(_shares(chances[-1] @ self.move * likelihood))
        return np.array(chances)


def _shares(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


class InOrder(Search):
    """Runs only the first so many pieces, and confirms a suspect on all that come before it."""

    sure = 0.9

    @cached_property
    def suspicion(self) -> Ordered:
        suspicion = Ordered(self.pieces, self._design.min_effect, only_harm=self.only_harm)
        suspicion.leave_out(self._cannot_be_made)
        return suspicion

    @cached_property
    def _cannot_be_made(self) -> set[int]:
        return {place for place in range(self.pieces) if not self._can_be_made(first(place))}

    def _most_telling(self, random: np.random.Generator, pending: Sequence[Mix]) -> Mix | None:
        # A place may turn out to be broken, so it gets no second run until its first has landed.
        untried = [len(mix) for mix in pending if not self.runs.get(mix)]
        place = self.suspicion.most_telling(random, untried)
        return None if place is None else first(place)

    def _rest(self, explanation: Explanation) -> Mix:
        return first(explanation.pieces[0])

    def _choose_stage(self) -> None:
        broken = {len(mix) for mix in self._errors if not self.can_run(mix)}
        self.suspicion.leave_out(self._cannot_be_made | broken)
        super()._choose_stage()


class AmongSteps(InOrder):
    """Looks only for a step after which failure is likelier."""

    only_harm = True
