"""Holds the proposed arm of a comparison to each case's `min_pass`, beside the case's verdict."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from workbench.common.doubts import Doubt
from workbench.engine.specification import Specification
from workbench.evidence.decisions import Decision
from workbench.evidence.design import CaseDesign, Design
from workbench.evidence.min_pass import PassMark, as_measurement
from workbench.evidence.verdicts import rule_for
from workbench.procedures.guarded_checks import pairs_of_stage
from workbench.procedures.phrases import as_percent
from workbench.store.batch_runs import BatchRuns

_OPEN = Decision()


def with_required_rates(specification: Specification) -> Specification:
    """Gives each case of a comparison its `min_pass`, and the pairs that it may take to settle."""
    scenario, design = specification.scenario, specification.design
    has_set_runs = specification.options.runs or scenario.experiment.runs

    def checked(case: CaseDesign) -> CaseDesign:
        if not (design.contrast and (least := scenario.inputs_of[case.name][0].min_pass)):
            return case
        mark, is_stored = PassMark(least, design.alpha, design.alpha), scenario.has_stored_replies
        # However few `runs` allows, an arm that never fails must be able to meet it.
        pairs = mark.clean_runs if has_set_runs else mark.usual_room
        pairs = 0 if is_stored or design.fixed_size else pairs
        return replace(case, required_rate=least, rate_pairs=pairs, has_fixed_replies=is_stored)

    return replace(specification, design=replace(design, cases=tuple(map(checked, design.cases))))


class RequiredRates:
    """Gives the proposed arm's runs to the rule that `measure` follows."""

    def __init__(self, design: Design, runs: BatchRuns, verdicts: Mapping[str, Decision]) -> None:
        """A case with two stages is read in the one that its decision in `verdicts` is about."""
        self._design, self._runs = design, runs
        required = (case for case in design.cases if case.required_rate)
        self.cases = [verdicts.get(case.name, _OPEN).stage_of(case) for case in required]
        alone = as_measurement(design, self.cases)
        self._rules = {case.name: rule_for(alone, case) for case in alone.cases}
        self.decisions: dict[str, Decision] = {}
        self.read_on({case.input for case in self.cases})

    def read_on(self, inputs: Collection[str]) -> None:
        for case in (case for case in self.cases if case.input in inputs):
            pairs = pairs_of_stage(self._design, self._runs, case)
            proposed = [pair[-1].grades[case.name].observation for _, pair in pairs]
            self.decisions[case.name] = self._rules[case.name].decide(
                {self._design.arms[-1]: proposed}
            )

    @property
    def any_missed(self) -> bool:
        return any(each.verdict == "missed" for each in self.decisions.values())

    def doubts(self, *, has_failed: bool) -> Iterator[Doubt]:
        """One for each case in the file that missed its rate, or else was not shown to meet it."""
        for name, cases in self._as_written.items():
            required = f"the `min_pass` of `{name}`, {as_percent(cases[0].required_rate or 0)}"
            if missed := [x for x in cases if self.decisions[x.name].verdict == "missed"]:
                said = f"The proposed arm misses {required} ({self._seen(missed, cases)})."
                yield Doubt("min_pass_missed", said, case=name)
            elif not (has_failed or self.any_missed) and (open_ := self._not_met(cases)):
                seen = self._seen(open_, cases)
                said = f"The proposed arm was not shown to meet {required}, or to miss it ({seen})."
                yield Doubt("min_pass_open", said, case=name)

    @property
    def met(self) -> str | None:
        """The sentence on the cases in the file that met their rate."""
        met = [(x, cases) for x, cases in self._as_written.items() if not self._not_met(cases)]
        if len(met) != 1:
            return f"The proposed arm meets the `min_pass` of {len(met):,} cases." if met else None
        ((name, (case, *_)),) = met
        least = as_percent(case.required_rate or 0)
        return f"The proposed arm meets the `min_pass` of `{name}`, {least}."

    @property
    def _as_written(self) -> dict[str, list[CaseDesign]]:
        cases = defaultdict(list)
        for case in self.cases:
            cases[case.group or case.name].append(case)
        return cases

    def _not_met(self, cases: list[CaseDesign]) -> list[CaseDesign]:
        return [case for case in cases if self.decisions[case.name].verdict != "met"]

    def _seen(self, some: list[CaseDesign], cases: list[CaseDesign]) -> str:
        if len(cases) > 1:
            return f"on {len(some):,} of its {len(cases):,} rows"
        decision = self.decisions[cases[0].name]
        passes, _ = decision.counts.get(self._design.arms[-1], (0, 0))
        said = f"{passes:,} of {decision.seen:,} runs passed"
        if cases[0].pasted:
            return f"{said}, not counting what a prompt holds"
        return f"{said}, but a few inputs fill the file" if decision.reason == "copies" else said
