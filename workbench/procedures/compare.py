"""`compare`: runs two arms until each case has its own verdict."""

from dataclasses import dataclass

from workbench.common.errors import Exit
from workbench.engine.specification import Options, Specification, specify
from workbench.procedures.base import Procedure
from workbench.procedures.result import BatchResult, Conclusion
from workbench.procedures.sentences import some_cases, words
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch


@dataclass(frozen=True)
class Compare(Procedure):
    command = "compare"

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        specification = specify(scenario, "compare", options)
        if not specification.design.contrast:
            raise scenario.error(
                f"there is only one arm. Add {scenario.wording.second_arm}, or use "
                "`workbench measure`."
            )
        return specification

    def result(self, batch: Batch, runs: BatchRuns) -> BatchResult:
        return Comparison(batch, runs)


class Comparison(BatchResult):
    def headline(self) -> str:
        verdicts = [f"{case.name}: {words(case.verdict or 'open')}" for case in self.cases]
        return f"Compared: {some_cases(verdicts)}."

    def conclude(self) -> Conclusion:
        marks = self.marks_from_verdicts()
        states = {mark.state for mark in marks.values()}
        if "fail" in states:
            return Conclusion(Exit.FAILED, marks)
        if "unanswered" in states or not self.batch.ran_to_its_end:
            return Conclusion(Exit.NO_ANSWER, marks)
        return Conclusion(Exit.DONE, marks)
