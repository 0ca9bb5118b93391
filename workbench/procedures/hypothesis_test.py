"""`test`: runs a hypothesis's scenario until its claim is settled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.engine.specification import Options, Specification, specify
from workbench.evidence.design import Kind, Status
from workbench.procedures.base import Procedure
from workbench.procedures.cases import CaseResult, showing
from workbench.procedures.required_rates import with_required_rates
from workbench.procedures.result import BatchResult, Ruling
from workbench.procedures.sentences import STOPPED, case_sentence, ruled_out, some_cases
from workbench.scenario.model import Scenario
from workbench.store.batch_runs import BatchRuns
from workbench.store.batches import Batch


@dataclass(frozen=True)
class HypothesisTest(Procedure):
    command = "test"

    def specify(self, scenario: Scenario, options: Options) -> Specification:
        specification = specify(scenario, "test", options)
        design = specification.design
        no_worse = design.claims_no_worse and design.contrast
        if no_worse and design.fixed_size:
            raise scenario.error(
                "with only regression cases, the claim is that nothing got worse, which the "
                f"{design.rule} rule cannot show. Remove `rule`, or set {scenario.wording.target} "
                "on a case."
            )
        if not (no_worse or _claims_a_change(specification.scenario)):
            raise scenario.error(
                f"no case can settle a claim. Set {scenario.wording.target} on the one that "
                "tests it."
            )
        return with_required_rates(specification)

    def result(self, batch: Batch, runs: BatchRuns) -> "HypothesisResult":
        return HypothesisResult(batch, runs)


def can_settle_a_claim(scenario: Scenario) -> bool:
    """Whether `test` can give it a status. One arm needs a target, and two arms always can."""
    return len(scenario.arms) > 1 or _claims_a_change(scenario)


def _claims_a_change(scenario: Scenario) -> bool:
    kinds = {case.kind for case in scenario.cases}
    return "target" in kinds or (len(scenario.arms) > 1 and "compare" in kinds)


class HypothesisResult(BatchResult):
    def status_found(self) -> Status:
        return self.batch.result.status or "inconclusive"

    def rule(self) -> Ruling:
        shown, marks = self.conclusion, self.marks_from_verdicts()
        if self.status == "supported" and shown.rates_missed:
            return Ruling(Exit.FAILED, marks)
        settled = shown.is_settled and not shown.rates_open
        return Ruling(Exit.DONE if settled else Exit.NO_ANSWER, marks)

    def headline(self) -> str:
        one_arm = not self.batch.design.contrast
        if self.status == "supported":
            return f"{'Reproduced' if one_arm else 'Supported'}: {self.grounds()}."
        if self.status == "eliminated":
            return f"{'Not seen' if one_arm else 'Eliminated'}: {self.grounds()}."
        return f"Inconclusive: {self.grounds()}."

    def grounds(self) -> str:
        """Why it has its status, as part of a sentence."""
        if self.status == "supported":
            return self._why_supported()
        return self._why_eliminated() if self.status == "eliminated" else self._why_inconclusive()

    def _why_supported(self) -> str:
        design, guards = self.batch.design, self._of_kind("regression")
        if design.claims_no_worse:
            return f"no worse, because {self._held(guards)}"
        shown = self._told(showing(self._claims, "better", "reproduced"))
        return f"{shown}; {self._held(guards)}" if guards else shown

    def _held(self, guards: Sequence[CaseResult]) -> str:
        if len(guards) == 1 or self.batch.design.fixed_size:
            return self._told(guards)
        return f"{len(guards)} regression cases held, which rules out {ruled_out(guards)}"

    def _why_eliminated(self) -> str:
        design = self.batch.design
        harmed = showing(self._claims + self._of_kind("regression"), "worse")
        if self.broad_drop or harmed:
            said = f"{self.broad_drop or self._told(harmed)}, so the change does harm"
            wrongly = (
                f"a harmless change gets this result at most {design.alpha * 100:g}% of the time"
            )
        else:
            said = self._told(showing(self._claims, "no_gain") or self._claims)
            missed, risk = ("change", design.beta) if design.contrast else ("rate", design.alpha)
            wrongly = f"a real {missed} that large is missed at most {risk * 100:g}% of the time"
        if self.conclusion.reused:
            wrongly = f"if the model has not changed since the baseline ran, {wrongly}"
        # The fixed rules for two arms promise no such error rate.
        return said if design.fixed_size and design.contrast else f"{said}; {wrongly}"

    def _why_inconclusive(self) -> str:
        batch = self.batch
        if voiding := self.conclusion.voided_by:
            return f"the test is void. {voiding[0].text}".removesuffix(".")
        if winner := batch.result.beaten_by:
            return (
                f"it left the race because {winner} did better than it, more than chance "
                "explains. Whether it helps at all is still open"
            )
        if not batch.result.status:
            runs = count(batch.spend.runs, "run")
            if batch.stop == "finished":  # A regrade, which starts no runs.
                return f"with today's graders, a verdict takes more than the {runs} stored"
            return f"{STOPPED.get(batch.stop or '', 'cut off')} after {runs}, before a verdict"
        cases = self._claims + self._of_kind("regression")
        sound = ("better", "held", "same") if batch.design.contrast else ("not_reproduced",)
        doubtful = [case for case in cases if case.decision.verdict and not (case.shows(*sound))]
        if doubtful:
            return self._told(doubtful)
        left_out = count(len(batch.design.left_out), "case")
        said = f"`--case` left out {left_out} that the claim rests on"
        decided = [case for case in self._claims if case.decision.verdict]
        return f"{self._told(decided)}, but {said}" if decided else said

    @cached_property
    def _judged(self) -> list[CaseResult]:
        """What the status comes from. With two arms, a `cases_file` counts as one case."""
        design = self.batch.design
        cases = self.as_written if design.groups else self.cases
        return [case for case in cases if design.has_verdict(case.design)]

    @property
    def claimed(self) -> list[CaseResult]:
        """The cases that the hypothesis is about, which for "no worse" are its regression cases."""
        return self._claims or self._of_kind("regression")

    @property
    def _claims(self) -> list[CaseResult]:
        """The cases that could show what the hypothesis claims."""
        return self._of_kind("target") or self._of_kind("compare")

    def _of_kind(self, kind: Kind) -> list[CaseResult]:
        return [case for case in self._judged if case.design.kind == kind]

    def _told(self, cases: Sequence[CaseResult]) -> str:
        if len(self._judged) == 1:
            return some_cases([case_sentence(self.batch, case) for case in cases])
        return some_cases([f"in `{c.name}`, {case_sentence(self.batch, c)}" for c in cases])
