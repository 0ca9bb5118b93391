"""The sequential rule for two arms: when to say "gain" or "no gain", with exact error rates.

A state is (pairs so far, first arm's passes, second arm's passes). The rule minimises expected
runs plus a price on each kind of error, by backward induction; the two prices are then raised
until both promises hold. Ending unclear has a price too. A state is weighed by the likelihood of
one path to it under three flat priors: equal rates, a gain of exactly the effect, and at least
that. The time to build a rule grows with the cube of its pairs.

docs/reference/methods.md states the promises, and tests/evidence/test_error_rates.py checks them
with a separate exact calculation.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np
from numpy.polynomial.chebyshev import chebinterpolate, chebpts1, chebval
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Answer = Literal["gain", "no_gain"]

_UNCLEAR_COST = 20.0
_PRIOR_POINTS = 40
_LOG_PRICES = (-3.0, 25.0)
_NODES_PER_DEGREE = 20


@dataclass(frozen=True)
class Boundary:
    """The thresholds at which the rule stops and answers.

    After n pairs with a first-arm passes, the answer is "gain" if the second arm has at least
    gain_from[n][a] passes, and "no_gain" if it has at most no_gain_to[n][a].

    Both thresholds rise with a. So a better second arm can only make "gain" likelier, and each
    error is at its worst on one line of rates: equal rates, and a gain of exactly the effect.
    """

    gain_from: tuple[Ints, ...]
    no_gain_to: tuple[Ints, ...]

    @property
    def pairs(self) -> int:
        """The most pairs of runs that the rule takes."""
        return len(self.gain_from) - 1

    def answer(self, pairs: int, first: int, second: int) -> Answer | None:
        """The answer after so many pairs and passes of each arm, or None if there is none yet."""
        if second >= self.gain_from[pairs][first]:
            return "gain"
        return "no_gain" if second <= self.no_gain_to[pairs][first] else None

    def soonest(self, pairs: int, first: int, second: int) -> int:
        """The fewest further pairs that could bring an answer, or all that remain."""
        for more in range(1, self.pairs - pairs):
            n = pairs + more
            if self.answer(n, first, second + more) or self.answer(n, first + more, second):
                return more
        return self.pairs - pairs

    @cached_property
    def endings(self) -> "dict[str, Endings]":
        """Every state in which a test can end, under "gain", "no_gain" and "unclear"."""
        found: dict[str, list[tuple[Ints, Ints, Ints, Floats]]] = {}
        paths = np.ones((1, 1))
        for n in range(1, self.pairs + 1):
            paths = _sum_predecessors(paths)
            second = np.arange(n + 1)
            regions = {
                "gain": second >= self.gain_from[n][:, None],
                "no_gain": second <= self.no_gain_to[n][:, None],
            }
            if n == self.pairs:
                regions["unclear"] = np.ones_like(paths, dtype=bool)
            for name, region in regions.items():
                a, b = np.nonzero(region & (paths > 0))
                found.setdefault(name, []).append((np.full(len(a), n), a, b, paths[a, b]))
                paths[a, b] = 0
        return {
            name: Endings(*(np.concatenate(column) for column in zip(*rows, strict=True)))
            for name, rows in found.items()
        }


@dataclass(frozen=True)
class Endings:
    """The states in which a test ends, and the number of paths to each that do not stop sooner."""

    pairs: Ints
    first: Ints
    second: Ints
    paths: Floats

    @cached_property
    def _powers(self) -> Floats:
        """Each state's passes and fails in each arm: the exponents in a path's chance."""
        n, a, b = self.pairs, self.first, self.second
        return np.stack([a, n - a, b, n - b]).astype(float)

    def chances(self, first_rates: Floats, second_rates: Floats) -> Floats:
        """The exact chance of ending in each state (columns) at each pair of rates (rows)."""
        rates = np.stack([first_rates, 1 - first_rates, second_rates, 1 - second_rates], axis=1)
        logs = np.log(np.maximum(rates, 1e-300)) @ self._powers + np.log(self.paths)
        chances: Floats = np.exp(np.maximum(logs, -700))  # Underflow is slow.
        return chances

    def ceiling(self, gap: float) -> float:
        """A bound on the chance of ending here that holds at every two rates `gap` apart."""

        def chance(nodes: Floats) -> Any:  # NumPy's stubs want a scalar, but it wants an array.
            parts = np.array_split((1 - gap) * (1 + nodes) / 2, 1 + len(nodes) // 16)
            return np.concatenate([self.chances(part, part + gap).sum(axis=1) for part in parts])

        # The chance is a polynomial in the rate, so degree + 1 values give all the others. Between
        # Chebyshev nodes it can rise by no more than the last factor (Ehlich and Zeller).
        degree = 2 * int(self.pairs.max(initial=1))
        values = chebval(chebpts1(degree * _NODES_PER_DEGREE), chebinterpolate(chance, degree))
        return float(values.max()) / math.cos(math.pi / (2 * _NODES_PER_DEGREE))


@cache
def build(pairs: int, alpha: float, beta: float, effect: float) -> Boundary:
    """A rule with P(gain | no better) <= alpha and P(no gain | better by `effect`) <= beta."""
    solve = _solver(pairs, effect)
    promises = (("gain", 0.0, alpha), ("no_gain", effect, beta))

    def breaks_promise(rule: Boundary, which: int) -> bool:
        answer, gap, most = promises[which]
        return rule.endings[answer].ceiling(gap) > most

    # Bisects each log price in turn, first over the whole range and then near the last answer.
    prices = [5.0, 5.0]
    for reach, halvings in ((None, 8), (0.5, 6), (0.25, 5)):
        for which in (0, 1):
            low, high = (prices[which] - reach, prices[which] + reach) if reach else _LOG_PRICES
            for _ in range(halvings):
                prices[which] = middle = (low + high) / 2
                if breaks_promise(solve(*prices), which):
                    low = middle
                else:
                    high = middle
            prices[which] = high
    # Each price was fitted with the other held still, so the two together may still fall short.
    step = 0.01
    while True:
        rule = solve(*prices)
        too_low = [breaks_promise(rule, which) for which in (0, 1)]
        if not any(too_low):
            return rule
        for which in (0, 1):
            if too_low[which]:
                prices[which] += step
        step *= 1.3


def _solver(pairs: int, effect: float) -> Callable[[float, float], Boundary]:
    """The cheapest rule as a function of the log prices of a false gain and a false no gain."""
    grid = (np.arange(_PRIOR_POINTS) + 0.5) / _PRIOR_POINTS
    low, high = grid * (1 - effect), grid * (1 - effect) + effect
    at_least = np.triu(np.ones((_PRIOR_POINTS, _PRIOR_POINTS)))
    at_least /= at_least.sum()
    tables = []
    for n in range(pairs + 1):
        same, below, above = (_path_chances(n, rates) for rates in (grid, low, high))
        # The chance of one path to each state: with equal rates (`null`), with a gain of exactly
        # the effect (`edge`), and under the prior that weighs the cost of a run (`going_on`).
        null = same @ same.T / _PRIOR_POINTS
        edge = below @ above.T / _PRIOR_POINTS
        going_on = (null + below @ at_least @ above.T) / 2
        lead = np.arange(n + 1) - np.arange(n + 1)[:, None]
        # However cheap, an answer must agree with the counts that the user sees.
        null[lead <= 0] = edge[lead >= effect * n] = np.inf
        tables.append((null, edge, going_on))

    def solve(log_gain_price: float, log_no_gain_price: float) -> Boundary:
        gain_from, no_gain_to = [], []
        value = np.empty((0, 0))
        for n in range(pairs, -1, -1):
            null, edge, going_on = tables[n]
            wait = _UNCLEAR_COST * going_on if n == pairs else going_on + _sum_successors(value)
            gain, no_gain = math.exp(log_gain_price) * null, math.exp(log_no_gain_price) * edge
            value = np.minimum(wait, np.minimum(gain, no_gain))
            lowest = np.maximum.accumulate(n + 1 - (gain == value).sum(axis=1))
            highest = np.minimum((no_gain == value).sum(axis=1), lowest) - 1
            gain_from.append(lowest)
            no_gain_to.append(np.minimum.accumulate(highest[::-1])[::-1])
        return Boundary(tuple(gain_from[::-1]), tuple(no_gain_to[::-1]))

    return solve


def _path_chances(n: int, rates: Floats) -> Floats:
    """The chance of one given sequence of n runs, by its passes (rows) and the rate (columns)."""
    passes = np.arange(n + 1)[:, None]
    return rates**passes * (1 - rates) ** (n - passes)


def _sum_successors(table: Floats) -> Floats:
    """For each state, the sum over the four states that one more pair can lead to."""
    rows = table[1:] + table[:-1]
    return rows[:, 1:] + rows[:, :-1]


def _sum_predecessors(table: Floats) -> Floats:
    """For each state one pair later, the sum over the four states that can lead to it."""
    padded = np.zeros((len(table) + 2, len(table) + 2))
    padded[1:-1, 1:-1] = table
    return _sum_successors(padded)
