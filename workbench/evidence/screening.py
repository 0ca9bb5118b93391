"""Picks one leader from many candidate fixes, and shares a search's runs between its two stages.

The candidates run on the same shown rows. The worst third is dropped and the rest run on, until one
is left. It leads if it is ahead of the leader so far, and the next round builds on it. Nothing here
makes a claim, so no choice here can raise the chance of a false one: only the confirmation can.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Literal

from workbench.evidence.betting_forecast import USUAL_DISAGREEMENT
from workbench.evidence.design import BASELINE, POWER, ArmName
from workbench.evidence.units import FOR_ONE_TEST, MOST_PASSES

# Whether each run passed, by its arm and its place in the order. A row that an arm quotes has none.
PassedAt = Mapping[ArmName, Mapping[int, bool]]
Phase = Literal["looking", "proposing", "racing", "guarding", "over"]
# Why a candidate is out.
Fate = Literal["behind", "no_better", "harms", "broke", "quotes", "same", "overtaken"]
# What an arm costs, and then how long its prompts are. Of two equals, the smaller leads.
ArmSize = tuple[float, int]

# The fewest distinct rows on each side. With fewer, next to no real fix could be confirmed.
FEWEST_SHOWN, FEWEST_HELD_BACK = 8, 20
MOST_ROUNDS = 4
PAIRS_ON_ONE_INPUT = 60
_TO_CONFIRM = 0.52  # The share of the runs that is kept for the confirmation.
_RUNS_A_ROUND = 300
_RUNS_A_CANDIDATE = 14
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 4, 20
_LOOK, _LOOK_AT_ONE_INPUT = 24, 8  # The baseline's runs that the first proposals are made from.
_MOST_PLACES, _MOST_PLACES_ON_ONE_INPUT = 120, 24  # Of a round.
_FEWEST_PLACES, _FEWEST_BETWEEN_CUTS = 4, 2
_KEPT = 2 / 3  # Of the candidates, at a cut.
# Leads, in standard errors: one that ends a race early, one that a further change must have to be
# worth adding to the leader's, and one that marks a candidate as harmful to the regression cases.
_CLEAR, _WORTH_ADDING, _HARMFUL = 3.0, 0.5, 1.7
# A confirmation needs no repeats if the screening's gain would come to this many without them.
_PLAIN = 7.0
# The variance of a pair on one input is at most a half, and a sequential rule takes more pairs.
_ON_ONE_INPUT = 0.65


@dataclass(frozen=True)
class Advantage:
    """How far one arm is ahead of another, at the places that both have run."""

    pairs: int
    won: int
    lost: int

    @classmethod
    def of(cls, one: Mapping[int, bool], other: Mapping[int, bool]) -> "Advantage":
        gains = [one[place] - other[place] for place in one.keys() & other.keys()]
        return cls(len(gains), gains.count(1), gains.count(-1))

    @property
    def errors(self) -> float:
        """The size of the lead, in standard errors."""
        return (self.won - self.lost) / math.sqrt(self.won + self.lost or 1)

    @property
    def least_gain(self) -> float:
        """Two standard errors under the gain, which a few lucky pairs can make large."""
        return max(self.won - self.lost - 2 * math.sqrt(self.won + self.lost), 0) / (
            self.pairs or 1
        )


@dataclass
class Screening:
    """Where a screening stands.

    Run its `arms` at its `places`, and then call `advance`. When its phase is "proposing", call
    `enter` with new candidates.
    """

    rows: int  # Shown ones. 0 for one input.
    guard_places: int = 0  # The runs on regression cases that a new leader gets.
    most_rounds: int = MOST_ROUNDS
    phase: Phase = "looking"
    round: int = 0
    leader: ArmName = BASELINE
    racing: list[ArmName] = field(default_factory=list)  # Best first, once they have run.
    # The places of this round's runs. Each round has new ones, so no leader keeps its luck.
    start: int = 0
    reach: int = 0
    outrun: bool = False  # The baseline is behind most candidates, so it sits out the round.
    kept_for_later: int = 0  # Runs, for the rounds that follow this one.
    sizes: dict[ArmName, ArmSize] = field(default_factory=dict)
    fates: dict[ArmName, Fate] = field(default_factory=dict)
    gain: float = 0  # The leaders' least gains added up. It only sizes the confirmation.

    def __post_init__(self) -> None:
        look = min(_LOOK, self.rows) or _LOOK_AT_ONE_INPUT
        self.reach = self.reach or look

    @property
    def arms(self) -> list[ArmName]:
        """The arms that are to be run now."""
        if self.phase == "guarding":
            return [BASELINE, self.racing[0]] if self.racing else []
        if self.phase not in ("looking", "racing"):
            return []
        return list(self.racing) if self.outrun else [self.leader, *self.racing]

    @property
    def places(self) -> range:
        """Where they are to be run: among the regression cases, if it is guarding."""
        if self.phase == "guarding":
            return range(self.guard_places)
        return range(self.start, self.reach)

    def room_for(self, left: int) -> int:
        """How many candidates the next round can take, if the screening has so many runs left."""
        runs = left // self._rounds_in(left)
        return min(max(runs // _RUNS_A_CANDIDATE, _FEWEST_CANDIDATES), _MOST_CANDIDATES)

    def enter(self, sizes: Mapping[ArmName, ArmSize], left: int, *, given: bool = False) -> None:
        """Begins a round with these candidates. With none, the screening is over.

        Unless they were `given`, they were made from the rows so far, and so are run on others.
        """
        if not sizes:
            self.phase = "over"
            return
        self.kept_for_later = left - left // self._rounds_in(left)
        self.start = self.reach = 0 if given else self.reach
        self.round += 1
        self.sizes |= sizes
        self.phase, self.racing, self.outrun = "racing", list(sizes), False
        self._run_on(left)

    def advance(self, passed: PassedAt, guarded: PassedAt, left: int) -> None:
        """Takes the next step, once all that it wanted has been run."""
        in_round = {
            arm: {at: x for at, x in passed.get(arm, {}).items() if at >= self.start}
            for arm in (self.leader, *self.racing)
        }
        if self.phase == "looking":
            self._after_a_look(in_round[BASELINE], left)
        elif not self.racing:  # All have broken.
            self._end_round(in_round, left)
        elif self.phase == "racing":
            self._cut(in_round, left)
        elif (
            Advantage.of(guarded.get(BASELINE, {}), guarded.get(self.racing[0], {})).errors
            > _HARMFUL
        ):
            self.drop(self.racing[0], "harms")
        else:
            self._end_round(in_round, left)
            return
        if self.phase == "guarding" and not (self.racing and self.guard_places):
            self._end_round(in_round, left)

    def drop(self, arm: ArmName, fate: Fate) -> None:
        self.racing.remove(arm)
        self.fates[arm] = fate

    def _after_a_look(self, baseline: Mapping[int, bool], left: int) -> None:
        """Runs more rows until the baseline fails, since there is nothing to mend before that."""
        further = min(self.reach, left, self._most_places - self.reach)
        if not all(baseline.values()):
            self.phase = "proposing"
        elif further > 0:
            self.reach += further
        else:
            self.phase = "over"

    def _cut(self, passed: PassedAt, left: int) -> None:
        scores = _scores(passed)
        self.racing.sort(key=lambda arm: (-scores[arm], self.sizes[arm]))
        leads = {arm: Advantage.of(passed[arm], passed[self.leader]) for arm in self.racing}
        is_last = len(self.racing) <= 2 or self.reach - self.start >= self._most_places
        if not is_last and left - self.kept_for_later >= _FEWEST_BETWEEN_CUTS * len(self.racing):
            best, kept = self.racing[0], math.ceil(len(self.racing) * _KEPT)
            for number, arm in enumerate(list(self.racing)):
                # None that is level with the best is dropped, as a few easy rows make many so.
                is_behind = number >= kept and scores[arm] < scores[best]
                if is_behind or Advantage.of(passed[best], passed[arm]).errors > _CLEAR:
                    self.drop(arm, "behind")
            middling = self.racing[len(self.racing) // 2]
            self.outrun |= self.leader == BASELINE and scores[middling] > scores[BASELINE]
            if self.racing[1:] or leads[best].errors <= _CLEAR:
                self._run_on(left)
                return
        for arm in list(self.racing):
            if self.outrun:
                is_ahead = scores[arm] > scores[BASELINE] or leads[arm].errors > 0
            else:
                is_ahead = leads[arm].errors > (0 if self.leader == BASELINE else _WORTH_ADDING)
            if not is_ahead:
                self.drop(arm, "no_better")
        self.phase = "guarding"

    def _run_on(self, left: int) -> None:
        """Gives each of the cuts that remain an equal share of the round's runs."""
        cuts = max(math.ceil(math.log(len(self.racing) / 2, 1 / _KEPT)), 0) + 1
        places = (left - self.kept_for_later) // cuts // len(self.arms)
        # With runs to spare, the early cuts still come early.
        so_far = self.reach - self.start
        most = max(int(self._most_places * _KEPT ** (cuts - 1)), so_far + _FEWEST_BETWEEN_CUTS)
        self.reach = min(self.reach + max(places, _FEWEST_BETWEEN_CUTS), self.start + most)

    def _end_round(self, passed: PassedAt, left: int) -> None:
        if self.racing:
            winner, *others = self.racing
            self.gain += Advantage.of(passed[winner], passed[self.leader]).least_gain
            self.fates |= dict.fromkeys(others, "behind")
            if self.leader != BASELINE:
                self.fates[self.leader] = "overtaken"
            self.leader, self.racing = winner, []
        can_gain = not all(passed[self.leader].values())
        has_room = self.round < self.most_rounds and left >= _RUNS_A_ROUND // 2
        self.phase = "proposing" if can_gain and has_room else "over"

    def _rounds_in(self, left: int) -> int:
        return max(min(left // _RUNS_A_ROUND, self.most_rounds - self.round), 1)

    @property
    def _most_places(self) -> int:
        return min(2 * self.rows, _MOST_PLACES) or _MOST_PLACES_ON_ONE_INPUT


def _scores(passed: PassedAt) -> dict[ArmName, float]:
    """Each arm's mean lead over all arms, row by row, so that skipping hard rows is no help."""
    at_place: dict[int, list[bool]] = {}
    for its in passed.values():
        for place, passes in its.items():
            at_place.setdefault(place, []).append(passes)
    usual = {place: fmean(each) for place, each in at_place.items()}
    return {
        arm: round(fmean(x - usual[at] for at, x in its.items()), 9) if its else -1
        for arm, its in passed.items()
    }


def runs_to_race(given: int) -> int:
    """The fewest runs that a round needs, among so many of the user's candidates or its own."""
    return 2 * _FEWEST_PLACES * (given or _FEWEST_CANDIDATES)


def runs_to_confirm(total: int, held_back: int) -> int:
    """How many of a search's runs are kept for its confirmation. On one input none is held back."""
    return min(int(total * _TO_CONFIRM), 2 * _most_pairs(held_back))


def pairs_to_confirm(runs: int, held_back: int, screened_gain: float = 0) -> int:
    """The size of a confirmation that has so many runs. It is fixed before any of them is made."""
    is_plain = screened_gain * math.sqrt(held_back / USUAL_DISAGREEMENT) >= _PLAIN
    return min(runs // 2, held_back if is_plain else _most_pairs(held_back))


def smallest_gain(pairs: int, rows: int, alpha: float) -> float | None:
    """The least gain that a confirmation on so many rows shows 80% of the time, if there is one."""
    if not pairs:
        return None
    sure = NormalDist().inv_cdf(1 - alpha * FOR_ONE_TEST) + NormalDist().inv_cdf(POWER)
    for gain in (points / 100 for points in range(1, 100)):
        # Repeats average out the noise of a run, but not which rows the fix happens to help.
        of_rows = gain * (1 - gain) / min(rows, pairs) if rows else 0
        variance = of_rows + (USUAL_DISAGREEMENT * (1 - gain) if rows else _ON_ONE_INPUT) / pairs
        if gain >= sure * math.sqrt(variance):
            return gain
    return None


def _most_pairs(held_back: int) -> int:
    return MOST_PASSES * held_back or PAIRS_ON_ONE_INPUT
