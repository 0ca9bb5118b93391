"""Where a race stands: each rival's gain and status, and which is best."""

from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import combinations

from workbench.common.doubts import of_checks
from workbench.common.errors import Exit
from workbench.common.money import Spend
from workbench.common.text import series
from workbench.evidence.design import Status
from workbench.evidence.head_to_head import leaders, tie_margin
from workbench.procedures.cases import CaseResult
from workbench.procedures.hypothesis_test import HypothesisResult
from workbench.procedures.race.playing_on import Entrant
from workbench.procedures.sentences import ruled_out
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
        """The rival's status, or None while it is running and unsettled."""
        batch = self.result.batch
        return batch.status if batch.alive else self.result.status

    @property
    def entrant(self) -> Entrant:
        return Entrant(self.result.batch.design, self.result.runs)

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
        case = self.case
        if not (case.gain_range and all(graded for _, graded in case.counts.values())):
            return None
        before, after = (passes / graded for passes, graded in case.counts.values())
        return case.gain or (after - before, case.gain_range)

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
        """What the whole race has cost. A shared run counts once."""
        return sum((rival.result.batch.spend for rival in self.rivals), Spend())

    @cached_property
    def supported(self) -> list[RivalResult]:
        """The supported rivals, but for any exploratory result, which has no error rate."""
        planned = (rival for rival in self.rivals if not rival.result.batch.exploratory)
        return [rival for rival in planned if rival.status == "supported"]

    @cached_property
    def leaders(self) -> list[RivalResult]:
        """The supported rivals that no other has beaten. There are none until the race ends."""
        return [] if self.running else leaders(self.supported, _beats)

    @property
    def best(self) -> RivalResult | None:
        """The one to adopt: the only supported rival that is unbeaten."""
        return self.leaders[0] if len(self.leaders) == 1 else None

    @cached_property
    def wins_by_default(self) -> bool:
        """Whether just one rival is supported, and it was not shown to beat all the others."""
        if not (best := self.best) or len(self.supported) > 1:
            return False
        return not all(_beats(best, other) for other in self.rivals if other is not best)

    @cached_property
    def tied(self) -> list[RivalResult]:
        """The leaders, if there are several and a difference was ruled out between each two."""
        duels = (x.entrant.against(y.entrant) for x, y in combinations(self.leaders, 2))
        return self.leaders if not self.best and all(each == "tied" for each in duels) else []

    @property
    def not_separated(self) -> list[RivalResult]:
        """The leaders, if one of them may be clearly better, and the runs do not say which."""
        return [] if self.best or self.tied else self.leaders

    @property
    def cheapest(self) -> RivalResult | None:
        """Of those tied, the one whose runs cost least, if one does."""
        costs = [rival.proposed.cost_per_run or Decimal(0) for rival in self.tied]
        if costs.count(min(costs, default=Decimal(0))) != 1:
            return None
        return self.tied[costs.index(min(costs))]

    @property
    def exit(self) -> Exit:
        """The race's exit code.

        A supported rival is an answer, even if another ran out of runs or money.
        """
        worst = Exit.worst(rival.result.exit for rival in self.rivals)
        if not self.supported or worst not in (Exit.NO_ANSWER, Exit.FAILED):
            return worst
        shown = [rival.result.conclusion for rival in self.leaders or self.supported]
        if all(each.rates_missed for each in shown):
            return Exit.FAILED
        return Exit.NO_ANSWER if all(x.rates_missed or x.rates_open for x in shown) else Exit.DONE

    def headline(self) -> str:
        if self.running:
            return "The race is running. Each rival leaves as soon as it is settled."
        beaten = [rival for rival in self.rivals if rival.left_beaten]
        unsettled = [x for x in self.rivals if x.status == "inconclusive" and not x.left_beaten]
        caveat = f" {_listed(unsettled)} could not be settled." if unsettled else ""
        if beaten:
            caveat += f" {_listed(beaten)} left early, beaten by a supported rival."
        if not self.leaders:
            return f"No best: no rival is supported.{caveat}"
        behind = [x for x in self.supported if not any(x is each for each in self.leaders)]
        first = self.leaders[0]
        where = " on these rows" if first.case.design.rows else ""
        if held := ruled_out(first.result.as_written):
            caveat = f" For {first.hypothesis}, the regression cases rule out {held}.{caveat}"
        of_leaders = ((x, y) for x in self.leaders for y in of_checks(x.result.conclusion.doubts))
        harm = (f" With {x.hypothesis}, {y.text[0].lower()}{y.text[1:]}" for x, y in of_leaders)
        caveat = "".join(harm) + caveat
        if self.wins_by_default:
            others = [x for x in self.rivals if x is not first and not _beats(first, x)]
            return (
                f"Only {first.hypothesis} is supported. It was not shown to be better than "
                f"{_listed(others)}.{caveat}"
            )
        if self.best:
            why = f"only it is supported, and every other rival did worse{where}"
            if behind:
                why = f"{_listed(behind)}, also supported, did worse{where}"
            return f"Best: {self.best.hypothesis}, because {why}.{caveat}"
        if behind:
            caveat = f" {_listed(behind)}, also supported, did worse.{caveat}"
        if not self.tied:
            return (
                f"No best: {_listed(self.leaders)} are supported but not yet separated, so none is "
                f"recommended. To tell them apart, raise `runs` and race just those.{caveat}"
            )
        margin = max(tie_margin(first.entrant.design, case) for case in first.entrant.claims)
        is_relative = first.case.design.metric not in (None, "score")
        size = f"{margin * 100:g}{'%' if is_relative else ' points'}"
        cheapest = f"{self.cheapest.hypothesis} is" if self.cheapest else "None is"
        return (
            f"No best: {_listed(self.tied)} are supported and tied, since a difference of {size}"
            f"{where} was ruled out. {cheapest} the cheapest per run.{caveat}"
        )


def read_race(store: Store, race: str) -> RaceResult:
    entered = batches.of_race(store, race)
    return RaceResult(
        [RivalResult(HypothesisResult(x, BatchRuns.read(store, x.id))) for x in entered]
    )


def _beats(rival: RivalResult, other: RivalResult) -> bool:
    return rival.entrant.against(other.entrant) == "won"


def _listed(rivals: list[RivalResult]) -> str:
    return series(rival.hypothesis for rival in rivals)
