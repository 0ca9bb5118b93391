"""What a search found: its candidates, its leader, and whether that was confirmed."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.common.doubts import Doubt
from workbench.common.errors import Exit
from workbench.common.text import count
from workbench.evidence.design import BASELINE, ArmName, Status
from workbench.evidence.screening import Screening
from workbench.procedures.cases import CaseResult
from workbench.procedures.hypothesis_test import HypothesisResult
from workbench.procedures.improve.proposals.candidate import Candidate
from workbench.procedures.result import BatchResult, Ruling
from workbench.procedures.sentences import STOPPED
from workbench.scenario.difference import Line
from workbench.store.batch_runs import Tally


@dataclass
class SearchDetails:
    """All that a search stores besides its runs, so that `resume` proposes nothing twice."""

    screening: Screening = field(default_factory=lambda: Screening(0))
    input: str = ""  # Of the screening's runs on the target.
    candidates: list[Candidate] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)  # Those that outlast its stages.
    difference: list[Line] = field(default_factory=list)  # The leader's, from the baseline.
    hypothesis: str | None = None  # The leader's, whether confirmed or only a lead.
    is_capped: bool = False  # Whether a cap, and not `--runs`, set the confirmation's size.

    def candidate(self, name: ArmName) -> Candidate | None:
        return next((each for each in self.candidates if each.name == name), None)

    @property
    def leader(self) -> Candidate | None:
        return self.candidate(self.screening.leader)


class ImproveResult(BatchResult):
    @cached_property
    def details(self) -> SearchDetails:
        return self.batch.read("details", SearchDetails)

    @cached_property
    def confirmation(self) -> HypothesisResult | None:
        """The batch as the test of its leader, which it is once the screening is over."""
        return HypothesisResult(self.batch, self.runs) if self.batch.design.contrast else None

    def case_results(self) -> list[CaseResult]:
        return super().case_results() if self.confirmation else []

    @property
    def target(self) -> CaseResult | None:
        return next((case for case in self.cases if case.design.kind == "target"), None)

    @property
    def confirmed(self) -> bool:
        test, batch = self.confirmation, self.batch
        is_sound = batch.ran_to_its_end and not batch.exploratory
        return bool(test and is_sound and test.status == "supported")

    @property
    def is_a_lead(self) -> bool:
        """Whether the leader was ahead in its confirmation, but by too little for a verdict."""
        test, target = self.confirmation, self.target
        if not (test and target and self.batch.ran_to_its_end) or self.confirmed:
            return False
        before, after = (passes / (graded or 1) for passes, graded in target.counts.values())
        return after > before and test.status != "eliminated" and not self.conclusion.voided_by

    @property
    def runs_lacking(self) -> int:
        """The further runs that an unclear confirmation needed to try each held-back row once."""
        target = self.target
        return (
            2 * target.design.rows_beyond_its_pairs if target and target.verdict == "unclear" else 0
        )

    def screened(self, arm: ArmName) -> Tally:
        """An arm's runs on the target in the screening."""
        case = next(case for case in self.batch.design.cases if case.kind == "target")
        series = self.runs.series(replace(case, input=self.details.input), arm)
        return Tally.of_runs((run, case.name) for run in series)

    def status_found(self) -> Status | None:
        """It is supported if the leader was confirmed, and so became a hypothesis."""
        return "supported" if self.batch.hypothesis else None

    def rule(self) -> Ruling:
        return Ruling(Exit.DONE if self.confirmed else Exit.NO_ANSWER)

    def headline(self) -> str:
        batch, leader = self.batch, self.details.leader
        tried = count(len(self.details.candidates), "candidate")
        spent = f"{tried} in {count(batch.spend.runs, 'run')}, for {batch.spend}"
        if batch.alive:
            return f"Looking for a fix: {tried} so far."
        if not batch.ran_to_its_end:
            stage = "its confirmation" if self.confirmation else "its screening"
            return f"No fix yet: {STOPPED[batch.stop or 'interrupted']} in {stage}, after {spent}."
        if not (self.confirmation and leader):
            return self._why_no_leader(spent)
        test, best = self.confirmation, f"`{leader.name}`"
        if self.confirmed:
            return f"{test.headline()} {best} was picked from {tried}.{self._whom_for()}"
        ending = f"{self._what_cut_it_short()}Tried {spent}."
        if self.is_a_lead:
            return f"Not confirmed: {best} is only a lead, since {test.grounds()}. {ending}"
        if self.conclusion.voided_by:
            return f"Not confirmed: {test.grounds()}. Tried {spent}."
        outcome = "Nothing helped" if test.status == "eliminated" else "Nothing was shown to help"
        return f"{outcome}: {best} led the screening, but {test.grounds()}. {ending}"

    def _what_cut_it_short(self) -> str:
        if not self.runs_lacking:
            return ""
        limit = "The cap" if self.details.is_capped else "The search's `--runs`"
        return f"{limit} cut the confirmation short by {count(self.runs_lacking, 'run')}. "

    def _why_no_leader(self, spent: str) -> str:
        passes, graded = self.screened(BASELINE).count
        if self.details.candidates:
            harmed = "harms" in self.details.screening.fates.values()
            but = " without harming a regression case" if harmed else ""
            return f"Nothing helped: no candidate beat the baseline{but}. Tried {spent}."
        if passes == graded:
            return f"Nothing to mend: the baseline passed all of {count(graded, 'run')}."
        return (
            "Nothing to try: no kind of fix suits this prompt. Name a model under [improve], or "
            "give your own with `--try`."
        )

    def _whom_for(self) -> str:
        if not self.target or self.target.design.rows:
            return ""
        return " It was confirmed on fresh runs, and the result holds for this input only."
