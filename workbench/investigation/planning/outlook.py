"""How many runs a batch's verdicts will take, and the smallest changes that it can find."""

from dataclasses import dataclass, replace
from statistics import fmean

from workbench.common.doubts import Doubt
from workbench.engine.setup import Setup
from workbench.evidence import betting_forecast, forecast, verdicts
from workbench.evidence.design import CaseDesign, Design, Kind
from workbench.evidence.figures import clean_runs_needed, fisher_p, rate_ruled_out
from workbench.evidence.min_pass import PassMark, as_measurement
from workbench.procedures.lanes import spare_pairs
from workbench.store import history
from workbench.store.database import Store

# With no past runs: a regression case usually passes, and a target is as hard as it can be.
_USUAL_GUARD_RATE = 0.95
_DROPS = (0.3, 0.5, 0.7)
# Each of those needs an exact rule of its own, which is slow to build for many runs.
_MOST_RUNS_TO_TRADE = 60


@dataclass(frozen=True)
class _Rates:
    baseline: float
    proposed: float
    measured: bool


@dataclass(frozen=True)
class Sensitivity:
    """The smallest effect that cases of one kind can find."""

    kind: Kind
    effect: float | None
    baseline: float | None  # The pass rate, as estimated from past runs.
    of_rare_defect: bool = False  # It is what a fix gains by removing the defect altogether.


@dataclass(frozen=True)
class DropTrade:
    """On an unchanged prompt: the runs that a `max_drop` takes, and the chance that all hold."""

    max_drop: float
    runs: float
    all_held: float


@dataclass(frozen=True)
class DatasetReach:
    """The smallest effect that a dataset can find, in its first pass and in all of them."""

    case: CaseDesign
    in_one_pass: float | None
    in_all_passes: float | None


@dataclass(frozen=True)
class Margin:
    """The least `max_drop` at which a regression case will probably hold, if the arms are equal."""

    case: CaseDesign
    pairs: int  # As many as its rows, `runs` and the budget allow.
    max_drop: float | None


@dataclass(frozen=True)
class MeanDrop:
    """What it takes to rule out a drop over all the regression cases that set no `max_drop`."""

    drop: float
    cases: int
    rate: float  # Their mean pass rate, as estimated.
    pairs: float  # Over all their inputs, if the arms are equal.
    most_pairs: int


class Outlook:
    def __init__(self, store: Store, setup: Setup) -> None:
        self._store, self._design, self._slots = store, setup.design, setup.resources.slots
        self._concurrency = setup.concurrency
        self._fast = setup.specification.options.fast
        self._spare = spare_pairs(setup)
        judged = [case for case in setup.design.cases if setup.design.has_verdict(case)]
        self._judged = [case for case in judged if not case.min_pass]
        self._sampled = [case for case in judged if case.min_pass and not case.has_fixed_replies]
        self._together = list(setup.design.judged_only_together.values())
        betting = [
            case for case in self._judged + self._together if case.bets and setup.design.contrast
        ]
        self.metrics = [case for case in betting if case.metric]
        self._datasets = [case for case in betting if not case.metric]
        self._cases = [case for case in self._judged if case not in betting]
        self._long: list[CaseDesign] = []  # On one input, but with bets in place of the exact rule.
        if setup.design.contrast and not setup.design.fixed_size:
            self._long = [case for case in self._cases if not setup.design.is_exact(case)]
            self._cases = [case for case in self._cases if setup.design.is_exact(case)]
        self._rates = {case.name: self._rates_of(case) for case in self._cases}
        self._sequential = not (setup.design.fixed_size or setup.design.measures)

    def most_runs(self) -> dict[str, int]:
        """The most runs per arm, for each input."""
        design = self._design
        if design.contrast or not self._sequential:
            return design.runs_by_input
        most = dict.fromkeys(design.runs_by_input, 0)
        for case in self._judged:
            most[case.input] = max(most[case.input], _runs_of_one_arm(design.for_case(case)))
        return most

    def expected_runs(self) -> dict[str, float]:
        """The likely runs per arm, for each input. Cases that share one wait for the slowest."""
        most = self.most_runs()
        if self._sampled:
            return self._runs_to_check()
        if not self._sequential:
            return dict(most)
        expected = dict.fromkeys(most, 0.0)
        for case in self._judged:
            in_a_stage = self._expected if case.name in self._rates else self._expected_bets
            runs = sum(map(in_a_stage, case.stages))
            expected[case.input] = max(expected[case.input], min(runs, most[case.input]))
        if together := self.mean_drop():
            inputs = {case.input for case in self._judged if case.joins_guards}
            for input_ in inputs:
                expected[input_] = max(expected[input_], together.pairs / len(inputs))
        for group in self._together:
            each_row = min(self._expected_bets(group) / (group.rows or 1), group.runs or 1)
            for row in (case for case in self._design.cases if case.group == group.name):
                expected[row.input] = max(expected[row.input], each_row)
        alone = as_measurement(self._design, [x for x in self._design.cases if x.required_rate])
        for case in (case for case in alone.cases if not case.has_fixed_replies):
            mark = PassMark.of(alone, case)
            runs = mark.expected_runs(self._likely_rate(case), alone.runs_for(case))
            expected[case.input] = max(expected[case.input], runs)
        return expected

    def _runs_to_check(self) -> dict[str, float]:
        """The likely runs for each input of a measurement in which some cases have a `min_pass`."""
        design, expected = self._design, dict.fromkeys(self._design.runs_by_input, 0.0)
        for case in design.cases:
            runs: float = design.runs_for(case)
            if case.min_pass and not case.has_fixed_replies:
                runs = PassMark.of(design, case).expected_runs(self._likely_rate(case), int(runs))
            expected[case.input] = max(expected[case.input], runs)
        return expected

    def _likely_rate(self, case: CaseDesign) -> float:
        """That of past runs on one input, or else a quarter of the failures that are allowed."""
        slot = self._slots[case.input, self._design.arms[0]]
        passes, graded = history.passes(self._store, slot.digest, case.graders)
        return passes / graded if graded and not case.rows else 1 - (1 - (case.min_pass or 0)) / 4

    def mean_drop(self) -> MeanDrop | None:
        if not (guards := [case for case in self._judged if case.joins_guards]):
            return None
        rates = (self._rates.get(case.name) or self._rates_of(case) for case in guards)
        rate, drop = fmean(each.baseline for each in rates), guards[0].drop_in_passes or 0
        most = guards[0].guard_pairs * len({case.input for case in guards})
        pairs = betting_forecast.pairs_to_hold(self._design.for_case(guards[0]), drop, rate)
        return MeanDrop(drop, len(guards), rate, min(pairs, most), most)

    def most_wasted(self) -> dict[str, int]:
        """Per arm, for each input: the most runs that `--fast` adds after its last verdict."""
        most = self.most_runs()
        wasted = dict.fromkeys(most, 0)
        if not (self._fast and self._sequential):
            return wasted
        for case in self._judged:
            after_the_soonest = most[case.input] - self._soonest(case)
            wasted[case.input] = max(wasted[case.input], min(self._spare, after_the_soonest))
        return wasted

    def fewest_runs(self) -> int:
        """The fewest runs, over all arms, that could give any verdict at all."""
        design = self._design
        if self._sampled:
            return min(map(self._soonest, self._sampled))
        if not self._sequential:
            return sum(self.most_runs().values()) * len(design.arms)
        soonest = [runs for x in self._alike() for runs in forecast.fewest_runs(*x) if runs]
        soonest += [self._soonest(case) for case in self._datasets + self.metrics + self._long]
        return min(soonest, default=design.runs) * len(design.arms)

    def reach(self) -> list[Sensitivity]:
        reach = [self._reach(design, kind, x) for (design, kind), x in self._alike().items()]
        alike = {(case.kind, case.effect, case.defect_rate): case for case in self._long}
        for case in alike.values():
            design, noise = self._design.for_case(case), betting_forecast.disagreement(case)
            effect = betting_forecast.smallest_change(design, case.kind, design.runs, noise)
            reach.append(
                Sensitivity(case.kind, effect, None, of_rare_defect=bool(case.defect_rate))
            )
        return reach

    def reach_of_datasets(self) -> list[DatasetReach]:
        reach = []
        for case in (whole.stages[-1] for whole in self._datasets):
            design = self._design.for_case(case)
            noise, units = betting_forecast.disagreement(case), len(case.units_run)
            if case.kind == "regression":
                once, in_all = (
                    betting_forecast.smallest_change(design, case.kind, pairs, noise)
                    for pairs in (len(case.rows_run), design.runs)
                )
            else:  # Repeats make up for the half of `alpha` that they take, and add little more.
                once = in_all = betting_forecast.smallest_change(design, case.kind, units, noise)
            reach.append(DatasetReach(case, once, in_all))
        return reach

    def margins(self, affordable_runs: float) -> list[Margin]:
        """The least `max_drop` that each regression case on passes can afford.

        `affordable_runs` is over all arms and inputs.
        """
        guards = self._datasets + (self._cases + self._long if self._design.claims_no_worse else [])
        guards = [case for case in guards if case.kind == "regression" and not case.group]
        guards = [case for case in guards if not case.joins_guards]
        guards += [x for x in self._design.groups if x.kind == "regression" and x not in guards]
        inputs = len({case.group or case.input for case in self._design.cases})
        margins = []
        for case in (case for case in guards if not case.metric):
            pairs = int(min(self._design.runs_for(case), affordable_runs / 2 / inputs))
            least = betting_forecast.smallest_margin(self._design, pairs)
            margins.append(Margin(case, pairs, least))
        return margins

    def drop_trade(self) -> list[DropTrade]:
        """What other values of `max_drop` would cost on an unchanged prompt."""
        guards = [case for case in self._cases if case.kind == "regression" and not case.effect]
        if not (guards and self._sequential) or self._design.runs > _MOST_RUNS_TO_TRADE:
            return []
        trades = []
        for drop in sorted({*_DROPS, self._design.max_drop}):
            design = replace(self._design, max_drop=drop)
            held, runs = 1.0, dict.fromkeys((case.input for case in guards), 0.0)
            for case in guards:
                rate = self._rates[case.name].baseline
                unchanged = forecast.forecast(design, "regression", rate, rate)
                held *= unchanged.no_gain
                runs[case.input] = max(runs[case.input], 2 * unchanged.runs)
            trades.append(DropTrade(drop, sum(runs.values()), held))
        return trades

    def too_few_runs(self) -> list[Doubt]:
        """A doubt for each kind of case that `runs` leaves no room to answer."""
        design, found = self._design, []
        too_few = f"`runs = {design.runs}` is too few"
        if self._sequential or not design.contrast:
            for own, kind in self._alike():
                show, rule_out = forecast.fewest_runs(own, kind)
                if not (show and rule_out):
                    if show:
                        lacks = "rule a change out"
                    else:
                        lacks = "show a change" if rule_out else "reach any verdict"
                    found.append(f"{too_few} for a {kind} case to {lacks}. Raise it.")
        elif self._cases and fisher_p((0, design.runs), (design.runs, design.runs)) > design.alpha:
            found.append(f"{too_few}: noise could explain any verdict. Raise it.")
        for case in self._long:
            own = design.for_case(case)
            if case.defect_rate and self._expected_bets(case) >= own.runs:
                found.append(
                    f"{too_few} to show that a defect in {case.defect_rate * 100:g}% of runs is "
                    "fixed. Remove `runs`, and it will be raised to fit."
                )
        for case in self._datasets:
            own, noise = design.for_case(case), betting_forecast.disagreement(case)
            if betting_forecast.pairs_to_answer(own, case.kind, 0, noise) >= own.runs:
                found.append(
                    f"The {own.runs:,} pairs of runs that `{case.name}` can have will probably not "
                    f"rule out a change of {own.effect(case.kind):g}. Add rows, or raise `runs`."
                )
        for case in self._sampled:
            if (needed := PassMark.of(design, case).clean_runs) > design.runs_for(case):
                found.append(
                    f"`{case.group or case.name}` cannot meet its `min_pass` in "
                    f"{design.runs_for(case):,} runs: that takes {needed:,} or more. Remove `runs`."
                )
        return [Doubt("too_few_runs", text) for text in dict.fromkeys(found)]

    def _alike(self) -> dict[tuple[Design, Kind], list[CaseDesign]]:
        """The cases that are not compared by row, gathered by the rule that they follow."""
        alike: dict[tuple[float | None, int, Kind], list[CaseDesign]] = {}
        for case in self._cases:
            alike.setdefault((case.effect, self._design.runs_for(case), case.kind), []).append(case)
        return {(self._design.for_case(x[0]), x[0].kind): x for x in alike.values()}

    def _rates_of(self, case: CaseDesign) -> _Rates:
        slots = [self._slots[case.input, arm] for arm in self._design.arms]
        counts = [history.passes(self._store, slot.digest, case.graders) for slot in slots]
        # Half a pass and half a failure keep a few runs from claiming certainty.
        seen = [(passes + 0.5) / (graded + 1) if graded else None for passes, graded in counts]
        effect = self._design.for_case(case).min_effect
        usual = _USUAL_GUARD_RATE if case.kind == "regression" else 0.5 - effect / 2
        baseline = seen[0] or (1 - effect / 2 if len(seen) == 1 else usual)
        hoped = baseline if case.kind == "regression" else min(baseline + effect, 1)
        return _Rates(baseline, seen[-1] or hoped, seen[0] is not None)

    def _expected(self, case: CaseDesign) -> float:
        design, rates = self._design.for_case(case), self._rates[case.name]
        # Runs in flight at a verdict are paid for too.
        in_flight = min(self._in_flight(len(self._slots)), self._spare)
        runs = forecast.expected_runs(design, case.kind, rates.baseline, rates.proposed)
        if case.rules_out_halving:
            no_gain = forecast.forecast(design, case.kind, rates.baseline, rates.proposed).no_gain
            halving = betting_forecast.pairs_to_rule_out_halving(design, rates.baseline)
            runs += no_gain * max(min(halving, design.runs) - runs, 0)
        return runs + in_flight

    def _expected_bets(self, case: CaseDesign) -> float:
        """The slower of no change at all and, unless it is a regression case, a clear gain."""
        design = self._design.for_case(case)
        # A metric's spread is unknown, so it is taken to be as wide as that of passes.
        change = 0 if case.kind == "regression" else min(2 * design.min_effect, 1)
        if case.defect_rate and case.kind == "target":
            change = design.min_effect
        noise = betting_forecast.disagreement(case)
        slower = max(
            betting_forecast.pairs_to_answer(design, case.kind, x, noise) for x in (0, change)
        )
        if case.metric and (drop := case.drop_in_passes):
            slower = max(slower, betting_forecast.pairs_to_hold(design, drop, _USUAL_GUARD_RATE))
        return max(slower, case.least_pairs) + case.warms_up + self._in_flight(2)

    def _in_flight(self, series: int) -> float:
        """The runs in flight at a verdict in each series, which is one arm on one input."""
        others = (self._concurrency - 1) / series
        return others if self._fast else others / 2

    def _soonest(self, case: CaseDesign) -> int:
        no_runs = dict.fromkeys(self._design.arms, ())
        return verdicts.decide(self._design, case, no_runs).soonest

    def _reach(self, design: Design, kind: Kind, cases: list[CaseDesign]) -> Sensitivity:
        known = [rates.baseline for case in cases if (rates := self._rates[case.name]).measured]
        baseline = sum(known) / len(known) if known else None
        if not design.contrast:
            runs = _runs_of_one_arm(design) if self._sequential else design.runs
            return Sensitivity(kind, rate_ruled_out(runs, design.alpha), None)
        if self._sequential:
            return Sensitivity(kind, forecast.smallest_effect(design, kind, baseline), baseline)
        return Sensitivity(kind, forecast.smallest_significant(design.runs, design.alpha), None)


def _runs_of_one_arm(design: Design) -> int:
    return min(design.runs, clean_runs_needed(design.min_effect, design.alpha))
