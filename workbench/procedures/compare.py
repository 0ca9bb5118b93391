"""`compare`: runs two arms until each case has its own verdict."""

from collections import Counter
from dataclasses import dataclass

from workbench.common.doubts import Doubt
from workbench.common.errors import Exit
from workbench.common.next_steps import NextStep
from workbench.common.text import words
from workbench.engine.specification import Options, Specification, specify
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult
from workbench.procedures.required_rates import with_required_rates
from workbench.procedures.result import BatchResult, Ruling
from workbench.procedures.sentences import case_sentence, ruled_out, sentence, some_cases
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
                f"there is only one arm. Add {scenario.wording.second_arm},",
                NextStep("measure", "or {do}."),
            )
        return with_required_rates(specification)

    def result(self, batch: Batch, runs: BatchRuns) -> BatchResult:
        return ComparisonResult(batch, runs)


class ComparisonResult(BatchResult):
    def headline(self) -> str:
        said = f"Compared: {some_cases([self._told(case) for case in self.as_written])}."
        if self.broad_drop:
            return f"{sentence(self.broad_drop)} {said}"
        if harm := self.conclusion.harm:
            return " ".join([*(each.text for each in harm), said])
        # The sentence of a dataset or a metric names its own margin.
        held = ruled_out([case for case in self.cases if not case.design.bets])
        return f"{said} What held rules out {held}." if held else said

    def doubts_in_headline(self) -> list[Doubt]:
        return [] if self.broad_drop else self.conclusion.harm

    def _told(self, case: CaseResult) -> str:
        if not case.design.bets:
            return f"{case.name}: {words(case.verdict or 'open')}"
        if not case.is_total:
            return (
                f"{case.name}: {words(case.verdict or 'open')}: {case_sentence(self.batch, case)}"
            )
        rows = Counter(x.verdict or "open" for x in self.conclusion.rows_of(case))
        verdicts = ", ".join(f"{times:,} {words(verdict)}" for verdict, times in rows.most_common())
        if case.design.metric:
            return f"{case.name}: {verdicts}"
        before, after = ("{}/{}".format(*tally.count) for tally in case.arms.values())
        return f"{case.name}: {verdicts} ({after} runs passed, against the baseline's {before})"

    def rule(self) -> Ruling:
        marks = self.marks_from_verdicts()
        states = {mark.state for mark in marks.values()}
        if self.broad_drop:
            return Ruling(Exit.FAILED, marks, sentence(self.broad_drop))
        if "fail" in states:
            return Ruling(Exit.FAILED, marks)
        if "unanswered" in states or not self.batch.ran_to_its_end:
            return Ruling(Exit.NO_ANSWER, marks)
        return Ruling(Exit.DONE, marks)
