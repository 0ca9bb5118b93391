"""`measure`: runs one arm a fixed number of times, with no verdict."""

from dataclasses import dataclass

from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import BASELINE, ArmName
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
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


@dataclass(frozen=True)
class Measure(Procedure):
    command = "measure"
    arm: ArmName = BASELINE

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        if self.arm not in scenario.arms:
            raise scenario.error(f"there is no {scenario.wording.proposed} arm. Leave out `--arm`.")
        return specify(scenario, "measure", options, only_arm=self.arm)

    @classmethod
    def measured_arm(cls, batch: Batch) -> ArmName | None:
        arm = batch.read("parameters", cls).arm
        return None if arm == BASELINE else arm

    def result(self, batch: Batch, runs: BatchRuns) -> "Measurement":
        return Measurement(batch, runs)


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
        said = f"{case.name} passed {percent(case.tested.count)} ({passes}/{graded} on {rows})"
        return said + with_irregular_runs(case.tested)

    def rule(self) -> Ruling:
        finished = self.batch.ran_to_its_end
        mark = Mark("measured" if finished else "none", ONE_ARM)
        unread = Mark("none", "it has no graders")
        marks = {case.name: unread if case.design.only_gathers else mark for case in self.cases}
        return Ruling(Exit.DONE if finished else Exit.NO_ANSWER, marks)
