"""Where a race stands: each rival's gain and status, and which is best."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.evidence.design import Design, Observation, Status
from workbench.evidence.figures import gain_interval
from workbench.evidence.head_to_head import beats, best_of
from workbench.procedures.cases import CaseResult
from workbench.procedures.hypothesis_test import HypothesisResult
from workbench.store import batches
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.database import Store


@dataclass(frozen=True)
class RivalResult:
    result: HypothesisResult

    @property
    def hypothesis(self) -> str:
        return self.result.batch.hypothesis or ""

    @property
    def status(self) -> Status | None:
        """None while it is running and unsettled."""
        batch = self.result.batch
        return batch.status if batch.alive else self.result.status

    @property
    def left_beaten(self) -> bool:
        """Whether it left unsettled, because it could no longer be best."""
        return bool(self.result.batch.result.beaten_by)

    @property
    def case(self) -> CaseResult:
        """The case whose gain is shown: the first that the claim is about."""
        return self.result.claimed[0]

    @property
    def gain(self) -> tuple[float, tuple[float, float]] | None:
        """Its gain over the baseline, and an interval. On a metric, it is as in `Measured`."""
        decision = self.case.decision
        counts = list(decision.counts.values())
        if not (counts and all(graded for _, graded in counts)):
            return None
        if self.case.gain:
            return self.case.gain
        before, after = counts
        low, high = gain_interval(before, after)
        return after[0] / after[1] - before[0] / before[1], (round(low, 4), round(high, 4))

    @cached_property
    def proposed(self) -> Tally:
        """Its own arm's runs. Cases that share an input count them once."""
        by_input = {case.design.input: case.tested for case in self.result.cases}
        return Tally.of_all(by_input.values())


@dataclass(frozen=True)
class RaceResult:
    rivals: list[RivalResult]  # In the order in which they were named.

    @property
    def running(self) -> bool:
        return any(rival.result.batch.alive for rival in self.rivals)

    @property
    def spend(self) -> Spend:
        """A shared run is in it once."""
        return sum((rival.result.batch.spend for rival in self.rivals), Spend())

    @cached_property
    def supported(self) -> list[RivalResult]:
        """Those supported as planned. An exploratory result has no error rate."""
        planned = (rival for rival in self.rivals if not rival.result.batch.exploratory)
        return [rival for rival in planned if rival.status == "supported"]

    @cached_property
    def best(self) -> RivalResult | None:
        """The only supported rival, or one shown to beat the others. None until the race ends."""
        return None if self.running else best_of(self.supported, _beats)

    @cached_property
    def tied(self) -> list[RivalResult]:
        """With no best, the supported rivals that none was shown to beat, or else all of them."""
        if self.best or self.running:
            return []
        leaders = [x for x in self.supported if not any(_beats(y, x) for y in self._others(x))]
        return leaders if len(leaders) > 1 else self.supported

    @property
    def cheapest(self) -> RivalResult | None:
        """Of those tied, the one whose runs cost least, if one does."""
        costs = [rival.proposed.cost_per_run or Decimal(0) for rival in self.tied]
        if costs.count(min(costs, default=Decimal(0))) != 1:
            return None
        return self.tied[costs.index(min(costs))]

    @property
    def exit(self) -> Exit:
        """A supported rival is an answer, even if another ran out of runs or money."""
        worst = Exit.worst(rival.result.exit for rival in self.rivals)
        return Exit.DONE if self.supported and worst == Exit.NO_ANSWER else worst

    def headline(self) -> str:
        if self.running:
            return "The race is running. Each rival leaves as soon as it is settled."
        beaten = [rival for rival in self.rivals if rival.left_beaten]
        unsettled = [x for x in self.rivals if x.status == "inconclusive" and not x.left_beaten]
        caveat = f" {_listed(unsettled)} could not be settled." if unsettled else ""
        if beaten:
            caveat += f" {_listed(beaten)} left early, beaten by a supported rival."
        if self.best:
            others = self._others(self.best)
            why = f"it beat {_listed(others)}, also supported" if others else "only it is supported"
            return f"Best: {self.best.hypothesis}, because {why}.{caveat}"
        if not self.tied:
            return f"No best: no rival is supported.{caveat}"
        cheapest = f"{self.cheapest.hypothesis} is" if self.cheapest else "None is"
        return (
            f"No best: {_listed(self.tied)} are supported and tied, since none was shown to beat "
            f"the rest. {cheapest} the cheapest per run.{caveat}"
        )

    def _others(self, rival: RivalResult) -> list[RivalResult]:
        return [each for each in self.supported if each is not rival]


def read_race(store: Store, race: str) -> RaceResult:
    entered = batches.of_race(store, race)
    return RaceResult(
        [RivalResult(HypothesisResult(x, BatchRuns.read(store, x.id))) for x in entered]
    )


def _beats(rival: RivalResult, other: RivalResult) -> bool:
    return beats_runs(rival.result, other.result.batch.design, other.result.runs)


def beats_runs(result: HypothesisResult, other: Design, its_runs: BatchRuns) -> bool:
    """Whether a rival did better than another's runs on every case that the claim is about."""
    design = result.batch.design
    for claimed in result.claimed:
        ours, theirs = _runs_on(design, result.runs, claimed), _runs_on(other, its_runs, claimed)
        pairs = [(theirs[key], ours[key]) for key in ours if key in theirs]
        if not beats(design, claimed.design, pairs):
            return False
    return True


def _runs_on(
    design: Design, runs: BatchRuns, case: CaseResult
) -> dict[tuple[int, str, int | None], Observation]:
    """The proposed arm's runs in order, by their pass, case and row.

    Rivals may leave out different rows, so the same place need not hold the same row.
    """
    found = []
    turns: dict[str, int] = defaultdict(int)
    for each in design.cases:
        if case.name == (each.group if case.is_total else each.name):
            for run in runs.series(each, design.arms[-1]):
                if run.is_evidence and (observation := run.observation(each.name)):
                    place = turns[each.name] if run.place is None else run.place
                    key = place // len(each.rows_run), each.name, run.row
                    found.append((place, key, observation))
                    turns[each.name] += 1
    return {key: observation for _, key, observation in sorted(found, key=lambda x: x[:2])}


def _listed(rivals: list[RivalResult]) -> str:
    *others, last = (rival.hypothesis for rival in rivals)
    return f"{', '.join(others)} and {last}" if others else last
