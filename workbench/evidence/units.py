"""Tests for a gain on a dataset, and counts each row once however often it is run.

A unit is a row together with its copies: the rows with the same input, or in the same cluster.
Running a unit again says more about that unit, and nothing about other inputs.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, fmean

from workbench.evidence.betting import Bettor
from workbench.evidence.design import CaseDesign
from workbench.evidence.gain_tests import PATIENCE
from workbench.evidence.order import RowOrder
from workbench.evidence.scales import Scale, Scores

# Further passes would say little more about a row's own pass rate.
MOST_PASSES = 4
# The share of `alpha` for a test of a fixed size in which a unit has several pairs. It is then
# exact only if a unit's gain is as likely as the same loss, so some is kept in hand.
FOR_ONE_TEST = 0.8
# A few large clusters are tested after this many pairs, though most of their rows were not run.
_PAIRS_FOR_CLUSTERS = 400
# Gains are rounded to this many steps of the largest, which keeps halves to sixths exact.
_STEPS = 120
# With more units than this, the normal distribution stands in for the exact one.
_MOST_EXACT = 500
# The share of `alpha` that pays for narrowing down how often two runs of a pair disagree.
_FOR_DISAGREEMENT = 0.02


class GainOnUnits:
    """Shows a gain with a chance of at most `alpha`, if there is none on the rows' population.

    It bets on the first pair of each unit. If there are runs to spare for repeats, that bet has
    half of `alpha`, and the other half goes to a single test of the units' mean gains after them.

    If the case fixes its number of `pairs`, nothing is saved by stopping early. There is then no
    such bet, and the single test has most of `alpha`.

    Many small units may gain while one large one loses more. So if there are copies, it must also
    win a bet on all pairs, in which each row weighs the same.
    """

    def __init__(
        self, scale: Scale, margin: float, alpha: float, order: RowOrder, case: CaseDesign
    ) -> None:
        self._order, self._units, self._pasted = order, case.units_for_a_gain, case.pasted
        # A rare defect may take all the passes to show, so it is tested only after the last.
        self._rare = bool(case.defect_rate)
        self._firsts = first_places(order, self._units)
        units, all_met = len(self._units), self._firsts[-1] + 1 if self._firsts else 0
        self._end = order.rows * (case.runs or 1)
        if not self._rare:
            enough = max(MOST_PASSES * units, _PAIRS_FOR_CLUSTERS, all_met)
            self._end = min(self._end, MOST_PASSES * order.rows, enough)
        self._repeats = self._end >= 2 * units
        self._alpha = alpha / 2 if self._repeats else alpha
        if not self._repeats:
            self._end = all_met
        if units < fewest_units(self._alpha):  # No repeat could be of use.
            self._end = min(self._end, order.rows, PATIENCE)
        self._bettor = scale.bettor(1 / self._alpha, margin)
        self._counts_wins = False
        if case.pairs:
            is_exact = case.pairs <= units == order.rows
            self._end, self._repeats = case.pairs, True
            self._alpha = alpha if is_exact else alpha * FOR_ONE_TEST
            self._counts_wins = is_exact and not case.metric and case.pairs <= _MOST_EXACT
        self._bets = not case.pairs
        # A score needs that bet too. The test of the means takes a loss to be as large as a gain,
        # but a score may rise a little in most runs and collapse in a few.
        needs_all_pairs = units < order.rows or isinstance(scale, Scores)
        self._on_all_pairs = scale.bettor(1 / alpha, margin) if needs_all_pairs else None
        self._gains: dict[int, list[float]] = defaultdict(list)  # By row.
        self._place = 0
        self._shown_by_repeats = False

    @property
    def won(self) -> bool:
        return self._won_on_units and not self._awaited

    @property
    def _won_on_units(self) -> bool:
        return self._bettor.won or self._shown_by_repeats

    @property
    def _awaited(self) -> Bettor | None:
        """The bet on all pairs, if a win lacks only that."""
        bettor = self._on_all_pairs
        return bettor if bettor and self._won_on_units and not bettor.won else None

    @property
    def over(self) -> bool:
        """Whether no further pair can change `won`."""
        return self._place >= self._end and not self._awaited

    @property
    def soonest(self) -> int:
        """The fewest further pairs that could bring a win."""
        if awaited := self._awaited:
            return awaited.soonest
        return int(self._pairs_to_win(self._bettor.soonest))

    @property
    def expected(self) -> float:
        """About how many further pairs a win will take."""
        if awaited := self._awaited:
            return awaited.soonest
        return self._pairs_to_win(self._bettor.expected)

    def _pairs_to_win(self, by_betting: float) -> float:
        met = bisect_left(self._firsts, self._place)
        if not by_betting:
            return 0
        if not self._bets:
            return max(self._end - self._place, 1)
        if met + by_betting <= len(self._firsts):
            bets = math.ceil(by_betting)
            copies_between = self._firsts[met + bets - 1] + 1 - self._place - bets
            return by_betting + copies_between
        second_pass = min(2 * self._order.rows, self._end)
        return max((second_pass if self._place < second_pass else self._end) - self._place, 1)

    def add(self, value: float) -> None:
        """Takes the gain of the current pair. A pair without one is only passed."""
        row = self._order.row_at(self._place)
        if self._on_all_pairs:  # What a prompt gives away can count only against it.
            self._on_all_pairs.add(min(value, 0) if row in self._pasted else value)
        met = bisect_left(self._firsts, self._place)
        if self._bets and self._place in self._firsts[met : met + 1]:
            self._bettor.add(value)
        if self._place < self._end:
            cut = min(max(value, -self._bettor.most_loss), self._bettor.most_win)
            self._gains[row].append(cut)

    def pass_on(self) -> None:
        """Goes on to the next place in the order."""
        self._place += 1
        # The choice to stop here is blind to which arm did better, so it spends no `alpha`.
        if self._place == 2 * self._order.rows and not (self._rare or self._gains_vary()):
            self._end = min(self._end, self._place)
        if self._place == self._end and self._repeats:
            means = self._unit_means()
            if self._counts_wins:
                self._shown_by_repeats = wins_show_a_gain(means, self._alpha)
            else:
                self._shown_by_repeats = sign_flip_p(means) <= self._alpha

    @property
    def interval(self) -> tuple[float, float] | None:
        """For the mean gain of a unit, if a number of pairs was fixed and all have been run."""
        if self._bets or self._place < self._end or not (means := self._unit_means()):
            return None
        # One imagined gain and one loss keep it from shrinking to nothing if all units agree.
        mean, units = fmean(means), len(means)
        squares = sum((each - mean) ** 2 for each in (*means, -1, 1))
        reach = NormalDist().inv_cdf(1 - self._alpha) * math.sqrt(squares) / units
        return max(mean - reach, -1), min(mean + reach, 1)

    def _gains_vary(self) -> bool:
        return any(len(set(gains)) > 1 for gains in self._gains.values())

    def _unit_means(self) -> list[float]:
        by_unit = ([x for row in unit for x in self._gains[row]] for unit in self._units)
        return [fmean(gains) for gains in by_unit if gains]


def first_places(order: RowOrder, units: Sequence[Sequence[int]]) -> Sequence[int]:
    """The places at which each of these units is run for the first time, from the earliest."""
    if len(units) == order.rows:
        return range(order.rows)
    place_of = {order.row_at(place): place for place in range(order.rows)}
    return sorted(min(place_of[row] for row in unit) for unit in units)


def fewest_units(alpha: float) -> int:
    """The fewest units that can show a gain.

    With fewer, the chance that every one gets better by luck is above `alpha`.
    """
    return math.ceil(-math.log2(alpha))


def sign_flip_p(gains: Iterable[float]) -> float:
    """The chance of so large a sum, if each gain were as likely to have the other sign."""
    changed = [gain for gain in gains if round(gain, 9)]
    largest = max(map(abs, changed), default=1)
    steps = [round(gain / largest * _STEPS) for gain in changed]
    if len(steps) > _MOST_EXACT:
        return NormalDist().cdf(-(sum(steps) - _STEPS) / math.hypot(*steps))
    import numpy as np  # It is slow to import.

    # By the sum of the steps that have a plus sign.
    chances = np.zeros(sum(map(abs, steps)) + 1)
    chances[0] = 1
    for step in steps:
        chances = (chances + np.roll(chances, abs(step))) / 2
    return float(chances[sum(step for step in steps if step > 0) :].sum())


def wins_show_a_gain(gains: Sequence[float], alpha: float) -> bool:
    """Whether pairs that were each won, tied or lost show a gain. It errs at most `alpha`.

    Flipping signs would leave a fifth of `alpha` unused, as counts move in whole steps. This is
    Berger and Boos's test: it takes the chance of so large a lead at every plausible rate of
    disagreement, and goes by the highest.
    """
    pairs, changed, lead = len(gains), sum(map(bool, gains)), sum(gains)
    if lead < fewest_units(alpha):
        return False
    import numpy as np  # These are slow to import.
    from scipy.special import bdtr, bdtrc, betaincinv

    spared = alpha * _FOR_DISAGREEMENT
    low = betaincinv(changed, pairs - changed + 1, spared / 2)
    high = betaincinv(changed + 1, pairs - changed, 1 - spared / 2) if changed < pairs else 1
    # For each number of pairs that could disagree, the chance of leading by as many errors.
    could = np.arange(pairs + 1)
    wins = np.ceil((could + lead * np.sqrt(could / changed)) / 2 - 1e-9).astype(int)
    as_large = bdtrc(np.minimum(wins[1:] - 1, could[1:]), could[1:], 0.5)
    chances = np.diff(bdtr(could, pairs, np.linspace(low, high, 100)[:, None]))
    return bool((chances @ as_large).max() + spared <= alpha)
