"""`measure`: runs one arm a fixed number of times, with no verdict."""

from dataclasses import dataclass

from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import BASELINE, ArmName
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.result import BatchResult, Conclusion, Mark
from workbench.procedures.sentences import gathered, percent, rate, some_cases
from workbench.scenario.metrics import METRICS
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

    def result(self, batch: Batch, runs: BatchRuns) -> "Measurement":
        return Measurement(batch, runs)


class Measurement(BatchResult):
    def headline(self) -> str:
        if self.batch.design.only_gathers:
            return f"Gathered {gathered(Tally.of_all(case.tested for case in self.cases))}."
        return f"Measured: {some_cases([self._told(case) for case in self.as_written])}."

    def _told(self, case: CaseResult) -> str:
        if case.design.only_gathers:
            return f"{case.name} has {gathered(case.tested)}"
        if (metric := case.design.metric) and (mean := case.tested.mean_value) is not None:
            words, runs = METRICS[metric], count(len(case.tested.values), "run")
            return f"{case.name} had a mean {words.noun} of {words.written(mean)} over {runs}"
        if not (case.design.rows and case.tested.count[1]):
            return f"{case.name} passed {rate(case.tested)}"
        rows = count(case.design.rows, "row")
        return f"{case.name} passed {percent(case.tested.count)} ({rate(case.tested)} on {rows})"

    def conclude(self) -> Conclusion:
        finished = self.batch.ran_to_its_end
        reason = "only one arm was run, which proves no change"
        mark = Mark("measured" if finished else "none", reason)
        unread = Mark("none", "it has no graders")
        marks = {case.name: unread if case.design.only_gathers else mark for case in self.cases}
        return Conclusion(Exit.DONE if finished else Exit.NO_ANSWER, marks)
