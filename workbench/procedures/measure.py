"""`measure`: runs one arm a fixed number of times, with no verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from workbench.common.errors import Exit
from workbench.common.next_steps import NextStep
from workbench.common.text import count
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import BASELINE, ArmName
from workbench.pages.parts import Part
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.presenting.case_parts import worst_cases
from workbench.procedures.presenting.listing import FEW_ROWS
from workbench.procedures.presenting.panel import READ_THE_RUNS, Offers
from workbench.procedures.presenting.presenter import Presenter
from workbench.procedures.result import BatchResult, Mark, Ruling
from workbench.procedures.sentences import (
    NAMED,
    ONE_ARM,
    gathered,
    percent,
    rate,
    some_cases,
    with_irregular_runs,
)
from workbench.scenario.keys.metrics import METRICS
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import Batch


class Measurement(BatchResult):
    def arm_measured(self) -> ArmName | None:
        return Measure.measured_arm(self.batch)

    def headline(self) -> str:
        if self.batch.design.only_gathers:
            return f"Gathered {gathered(Tally.of_all(case.tested for case in self.cases))}."
        arm = self.conclusion.arm
        return f"Measured{f' the {arm} arm' if arm else ''}: {self._all_told()}."

    def _all_told(self) -> str:
        """What several cases passed together, and then each of them if they are few."""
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

    def _told(self, case: CaseResult) -> str:
        if case.design.only_gathers:
            return f"{case.name} has {gathered(case.tested)}"
        if (metric := case.design.metric) and (mean := case.tested.mean_value) is not None:
            words, runs = METRICS[metric], count(len(case.tested.values), "run")
            return f"{case.name} had a mean {words.noun} of {words.written(mean)} over {runs}"
        if not (case.design.rows and case.tested.count[1]):
            return f"{case.name} passed {rate(case.tested)}"
        (passes, graded), rows = case.tested.count, count(case.design.rows, "row")
        if (seen := self.rows_seen(case)) < case.design.rows:
            rows = f"{seen:,} of {rows}"
        said = f"{case.name} passed {percent(case.tested.count)} ({passes}/{graded} on {rows})"
        return said + with_irregular_runs(case.tested)

    def rule(self) -> Ruling:
        finished = self.batch.ran_to_its_end
        mark = Mark("measured" if finished else "none", ONE_ARM)
        unread = Mark("none", "it has no graders")
        marks = {case.name: unread if case.design.only_gathers else mark for case in self.cases}
        return Ruling(Exit.DONE if finished else Exit.NO_ANSWER, marks)


class MeasurementPresenter(Presenter):
    rows_listed = 5  # Its tables of where it fails say more than its rows, and need the screen.

    def opens_with_summary(self) -> bool:
        several = len(self.result.as_written) > 1 and not self.batch.design.only_gathers
        return several or super().opens_with_summary()

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        singles = [x for x in cases if not (x.design.rows or x.design.only_gathers)]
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
            without_hypothesis=READ_THE_RUNS,
            likely=("read_runs", "patterns", "measure"),
        )


@dataclass(frozen=True)
class Measure(Procedure):
    command = "measure"
    own_section = stands_in_for_a_test = True
    presenter = MeasurementPresenter

    arm: ArmName = BASELINE

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        if self.arm not in scenario.arms:
            raise scenario.error(f"there is no {scenario.wording.proposed} arm. Leave out `--arm`.")
        return specify(scenario, "measure", options, only_arm=self.arm)

    @classmethod
    def measured_arm(cls, batch: Batch) -> ArmName | None:
        arm = batch.read("parameters", cls).arm
        return None if arm == BASELINE else arm

    def result(self, batch: Batch, runs: BatchRuns) -> Measurement:
        return Measurement(batch, runs)
