"""`measure`: runs one arm or both a fixed number of times, or one until `min_pass` is settled."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.common.errors import Exit
from workbench.common.next_steps import NextStep
from workbench.common.text import count, words
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import BASELINE, PROPOSED, ArmName, CaseDesign
from workbench.evidence.min_pass import PassMark
from workbench.evidence.screening import FEWEST_HELD_BACK
from workbench.pages.parts import Part
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.grid.procedure import Grid
from workbench.procedures.phrases import as_percent, gathered, percent, rate, with_irregular_runs
from workbench.procedures.presenting.case_parts import worst_cases
from workbench.procedures.presenting.listing import FEW_ROWS, rows_told, urgency
from workbench.procedures.presenting.panel import READ_THE_RUNS, Offers
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.result import BatchResult, Mark, Ruling
from workbench.procedures.sentences import (
    BOTH_ARMS,
    NAMED,
    ONE_ARM,
    case_sentence,
    size_in_words,
    some_cases,
)
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import Batch

# On one input, so many pairs give the size of a change to within about 13 points.
PAIRS_TO_MEASURE = 100


class Measurement(BatchResult):
    def headline(self) -> str:
        if self.batch.design.only_gathers:
            return f"Gathered {gathered(Tally.of_all(case.tested for case in self.cases))}."
        if self.batch.design.contrast:
            cases = [case for case in self.as_written if not case.design.only_gathers]
            told = (f"in `{x.name}`, " * (len(cases) > 1) + size_in_words(x) for x in cases)
            return f"Measured both arms: {some_cases(list(told))}."
        arm = self.conclusion.arm
        return f"Measured{f' the {arm} arm' if arm else ''}: {self._all_told()}."

    def _all_told(self) -> str:
        """What several cases passed together, and then each of them if they are few."""
        if self.batch.design.gives_verdicts:  # Cases that stopped at a verdict do not add up.
            return some_cases([self._told(x) for x in sorted(self.as_written, key=self._rank)])
        graded = [x for x in self.as_written if not (x.design.metric or x.design.only_gathers)]
        total = Tally.of_all(case.tested for case in graded)
        each = some_cases([self._told(case) for case in self.as_written])
        if len(graded) < 2 or not total.count[1]:
            return each
        passed = "{} together ({}/{})".format(percent(total.count), *total.count)
        together = f"{len(graded):,} cases passed {passed}"
        if len(self.as_written) > NAMED:
            return together + with_irregular_runs(total)
        return f"{together}; {each}"

    def _rank(self, case: CaseResult) -> tuple[int, bool]:
        """Sorts first what keeps the batch from passing, since a headline names only a few."""
        rows = self.conclusion.rows_of(case) if case.is_total else [case]
        return min(urgency(row.verdict) for row in rows), not case.design.min_pass

    def _told(self, case: CaseResult) -> str:
        if (least := case.design.min_pass) and case.is_total:
            rows_judged = rows_told(self.conclusion.rows_of(case))
            return f"{case.name} must pass {as_percent(least)} on each of {rows_judged}"
        if least:
            verdict = words(case.verdict or "open")
            return f"{case.name}: {verdict}: {case_sentence(self.batch, case)}"
        if case.design.only_gathers:
            return f"{case.name} has {gathered(case.tested)}"
        if (metric := case.design.metric) and (mean := case.tested.mean_value) is not None:
            kind, runs = METRICS[metric], count(len(case.tested.values), "run")
            return f"{case.name} had a mean {kind.noun} of {kind.written(mean)} over {runs}"
        if not (case.design.rows and case.tested.count[1]):
            return f"{case.name} passed {rate(case.tested)}"
        (passes, graded), rows = case.tested.count, count(case.design.rows, "row")
        if (seen := self.rows_seen(case)) < case.design.rows:
            rows = f"{seen:,} of {rows}"
        members = self.conclusion.rows_of(case) if case.is_total else [case]
        if pasted := sum(len(each.design.pasted) for each in members):
            rows += f", of which a prompt holds {pasted:,}"
        said = f"{case.name} passed {percent(case.tested.count)} ({passes}/{graded} on {rows})"
        return said + with_irregular_runs(case.tested)

    @property
    def _ungraded(self) -> list[CaseResult]:
        """The cases with graders on which an arm's runs all broke or gave no signal."""
        return [
            case
            for case in self.as_written
            if not case.design.only_gathers
            and any(x.dropped and not (x.count[1] or x.values) for x in case.arms.values())
        ]

    def rule(self) -> Ruling:
        finished = self.batch.ran_to_its_end
        why = "a measurement gives no verdict" if self.batch.design.contrast else ONE_ARM
        mark = Mark("measured" if finished else "none", why)
        unread = Mark("none", "it has no graders")
        marks = {case.name: unread if case.design.only_gathers else mark for case in self.cases}
        earned = self.marks_from_verdicts() if self.batch.design.gives_verdicts else {}
        marks |= {case.name: earned[case.name] for case in self.cases if case.design.min_pass}
        for case in self._ungraded:
            rows = self.conclusion.rows_of(case) if case.is_total else [case]
            marks |= {row.name: Mark("unanswered", "no run was graded") for row in rows}
        states = {each.state for each in marks.values()}
        if "fail" in states:
            return Ruling(Exit.FAILED, marks)
        answered = finished and "unanswered" not in states
        return Ruling(Exit.DONE if answered else Exit.NO_ANSWER, marks)


class MeasurementPresenter(Presenter):
    rows_listed = 5  # Its tables of where it fails say more than its rows, and need the screen.

    def opens_with_summary(self) -> bool:
        design = self.batch.design
        several = len(self.result.as_written) > 1 or design.contrast is not None
        return (several and not design.only_gathers) or super().opens_with_summary()

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        singles = [x for x in cases if not (x.design.rows or x.design.only_gathers or x.verdict)]
        brief = {x.name: x for x in singles if len(singles) > FEW_ROWS and not x.design.metric}
        if brief:
            yield worst_cases(self.result, list(brief.values()))
        yield from super().case_parts([case for case in cases if case.name not in brief])

    def offers(self) -> Offers:
        cases, step = self.result.as_written, None
        if any(case.design.only_gathers for case in cases):
            step = NextStep.to("read_runs", "read and label them")
        elif any(case.tested.outcomes["fail"] for case in cases):
            step = NextStep.to("patterns", "see what the failures share")
        return replace(
            super().offers(),
            next_step=step,
            search=self.batch.ran_to_its_end and any(map(_is_worth_a_search, cases)),
            without_hypothesis=READ_THE_RUNS,
            likely=("read_runs", "patterns", "measure"),
        )


def _is_worth_a_search(case: CaseResult) -> bool:
    design = case.design
    # A search holds back two thirds of the rows.
    has_rows = 2 * (design.rows or 0) >= 3 * FEWEST_HELD_BACK and not case.is_total
    is_one_input = not (design.rows or design.group)
    return bool(case.tested.outcomes["fail"]) and not design.metric and (has_rows or is_one_input)


@dataclass(frozen=True)
class Measure(Procedure):
    command = "measure"
    presenter = MeasurementPresenter

    arm: ArmName = BASELINE

    def suited_to(self, scenario: Scenario) -> Procedure:
        return Grid() if scenario.grid and self == Measure() else self

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        if (PROPOSED if self.arm == BOTH_ARMS else self.arm) not in scenario.arms:
            raise scenario.error(f"there is no {scenario.wording.proposed} arm. Leave out `--arm`.")
        if self.arm == BOTH_ARMS:
            return _with_contests(_of_both_arms(scenario, options), scenario)
        specification = _with_min_pass(specify(scenario, "measure", options, only_arm=self.arm))
        return _with_contests(specification, scenario) if self.arm == PROPOSED else specification

    def result(self, batch: Batch, runs: BatchRuns) -> Measurement:
        return Measurement(batch, runs)


def _with_min_pass(specification: Specification) -> Specification:
    """Gives a verdict to each case that has a `min_pass`, and by default the runs to reach it."""
    scenario, design = specification.scenario, specification.design
    asked = specification.options.runs or scenario.experiment.runs

    def checked(case: CaseDesign) -> CaseDesign:
        if not (least := scenario.inputs_of[case.name][0].min_pass):
            return case
        if scenario.has_stored_replies and not case.rows:
            raise scenario.error(
                f"`{case.name}` has one stored reply, which is too few for `min_pass`. Give "
                "`--case` the whole dataset."
            )
        case = replace(case, min_pass=least, has_fixed_replies=scenario.has_stored_replies)
        if asked or case.has_fixed_replies or (case.runs and not case.rows):
            return case
        room = PassMark.of(design, case).usual_room
        return replace(case, runs=math.ceil(room / len(case.rows_run)))

    cases = tuple(map(checked, design.cases))
    # The other rules are ways to compare two arms.
    rule = "sequential" if any(case.min_pass for case in cases) else design.rule
    return replace(specification, design=replace(design, cases=cases, rule=rule))


def _of_both_arms(scenario: Scenario, options: Options) -> Specification:
    """Finds the size of a change: on each row once, or on 100 pairs of runs.

    All runs are new. Those that brought a verdict were lucky, and would exaggerate the change.
    If a prompt holds some rows, only held-back ones are a fair sample of the rest.
    """
    claims = [name for name, case in scenario.written_cases.items() if case.kind != "regression"]
    specification = specify(scenario, "measure", replace(options, cases=options.cases or claims))
    design = specification.design
    design = replace(design, cases=tuple(map(_on_fair_rows, design.cases)))
    if options.runs:
        return replace(specification, design=design)
    rows_in = Counter(case.group for case in design.cases if case.group)

    def runs_of(case: CaseDesign) -> int:
        if case.defect_rate:  # It needs more, and has them already.
            return case.runs or max(design.runs, PAIRS_TO_MEASURE)
        return 1 if case.rows else math.ceil(PAIRS_TO_MEASURE / rows_in.get(case.group or "", 1))

    cases = tuple(replace(case, runs=runs_of(case)) for case in design.cases)
    return replace(specification, design=replace(design, cases=cases))


def _with_contests(specification: Specification, scenario: Scenario) -> Specification:
    """Files each set of rows under its baseline, so that a later test counts this arm as a try.

    The test's runs are fresh, but an arm that was picked for its luck with the rows keeps that.
    """
    design, seen = specification.design, set()

    def filed(case: CaseDesign) -> CaseDesign:
        if not (case.rows or case.group) or (case.group or case.name) in seen:
            return case
        seen.add(case.group or case.name)
        row = scenario.inputs_of[case.name][0]
        return replace(case, contest=specification.digests.request_of(scenario, BASELINE, row))

    return replace(specification, design=replace(design, cases=tuple(map(filed, design.cases))))


def _on_fair_rows(case: CaseDesign) -> CaseDesign:
    is_fair = case.held_back and case.holds_back_no_pasted_row
    return case.on("held_back") if case.left_out and is_fair else case
