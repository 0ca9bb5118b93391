"""A batch's result, and what it means. Each procedure has its own subclass."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from workbench.common.doubts import Doubt, of_checks
from workbench.common.errors import Exit
from workbench.evidence.design import Status
from workbench.evidence.verdicts import FAILED
from workbench.procedures.across_cases import guards_tested_together
from workbench.procedures.cases import CaseResult, case_results, totals_of
from workbench.procedures.checks import check_doubts
from workbench.procedures.conclusion import Conclusion
from workbench.procedures.private_text import PrivateText
from workbench.procedures.required_rates import RequiredRates
from workbench.procedures.sentences import (
    EXPLORATORY,
    ONE_ARM,
    REUSED,
    SIZE_UNKNOWN,
    STOPPED,
    among_tries,
)
from workbench.scenario.keys.metrics import METRICS
from workbench.store.batch_runs import BatchRuns, Tally
from workbench.store.batches import Batch


@dataclass(frozen=True)
class Mark:
    """What one case has earned, in a receipt or a JUnit file."""

    # "unanswered" needed a verdict and got none. "none" proves nothing, and was not asked to.
    state: Literal["pass", "fail", "unanswered", "measured", "none"]
    reason: str | None = None  # Why it is not a pass, as part of a sentence.
    beyond_noise: bool = True


@dataclass(frozen=True)
class Ruling:
    """All that a script, a receipt or a pull request is told about passing."""

    exit: Exit
    marks: dict[str, Mark] = field(default_factory=dict)  # By case.
    objection: str | None = None  # Why the batch does not pass, apart from any one case.


@dataclass(frozen=True)
class BatchResult(ABC):
    batch: Batch
    runs: BatchRuns = field(compare=False)

    @abstractmethod
    def headline(self) -> str:
        """What the batch found, in a sentence."""

    @abstractmethod
    def rule(self) -> Ruling:
        """Turns the conclusion into the exit code, and each case's mark for receipts and JUnit."""

    def case_results(self) -> list[CaseResult]:
        """The cases that it has something to say of."""
        return case_results(self.batch, self.runs)

    def doubts_in_headline(self) -> list[Doubt]:
        """The doubts that its headline tells of, which need not be said again beside it."""
        return []

    def more_to_record(self) -> dict[str, Any]:
        """The keys of its finding that only its procedure writes."""
        return {}

    def status_found(self) -> Status | None:
        """The status that its rule gave a hypothesis, if it tests one."""
        return None

    @cached_property
    def conclusion(self) -> Conclusion:
        batch, cases = self.batch, self.case_results()
        found = Conclusion(
            cases,
            totals_of(batch, cases),
            self.status_found(),
            batch.stop,
            batch.spend.runs,
            batch.exploratory,
            batch.design.only_arm,
            _broad_drop(batch, cases),
        ).doubted(batch.result.doubts)
        # A batch of an earlier release keeps the summary that it was given.
        if batch.stop and batch.design.contrast and batch.design.rules > 1:
            found = found.doubted(list(check_doubts(batch.design, self.runs, found)))
        if batch.stop and not found.voided_by:
            found = found.doubted(list(self._rates.doubts(has_failed=found.has_failed)))
        return found

    @cached_property
    def _rates(self) -> RequiredRates:
        return RequiredRates(self.batch.design, self.runs, self.batch.result.decisions)

    @property
    def rates_met(self) -> list[str]:
        """The sentence on each `min_pass` that the proposed arm met, if it met any."""
        is_sound = self.batch.stop and not self.conclusion.voided_by
        return [self._rates.met] if is_sound and self._rates.met else []

    @property
    def cases(self) -> list[CaseResult]:
        return self.conclusion.cases

    @property
    def totals(self) -> list[CaseResult]:
        return self.conclusion.totals

    @property
    def as_written(self) -> list[CaseResult]:
        return self.conclusion.as_written

    @property
    def status(self) -> Status | None:
        return self.conclusion.status

    @property
    def broad_drop(self) -> str | None:
        return self.conclusion.broad_drop

    @cached_property
    def ruling(self) -> Ruling:
        ruling = self.rule()
        if self.batch.stop == "interrupted":
            return replace(ruling, exit=Exit.INTERRUPTED)
        if self.conclusion.voided_by:
            return replace(ruling, exit=Exit.worst([ruling.exit, Exit.NO_ANSWER]))
        return ruling

    @property
    def exit(self) -> Exit:
        return self.ruling.exit

    @property
    def without_quotes(self) -> Self:
        """The same result, with doubts that quote no row and no program."""
        if not any(doubt.to_commit for doubt in self.batch.result.doubts):
            return self
        return replace(self, batch=self.batch.without_quotes())

    @property
    def summary_to_commit(self) -> str:
        """The summary as the notebook has it, with no row's text and nothing that was printed."""
        return PrivateText(self.batch).text(self.without_quotes.summary)

    @property
    def summary(self) -> str:
        """The headline, and the caveats that must always go with it."""
        parts, told = [self.headline()], self.doubts_in_headline()
        parts += [x.text for x in of_checks(self.conclusion.doubts) if x not in told]
        parts += [said for said in self.rates_met if said not in parts[0]]
        if self.conclusion.unsized and self.batch.stop not in STOPPED:
            parts.append(SIZE_UNKNOWN)
        if tried := among_tries(self.as_written):
            parts.append(tried)
        if judged := self.conclusion.of_its_judges:
            parts.append(judged)
        if self.conclusion.reused:
            parts.append(REUSED)
        if self.batch.exploratory:
            parts.insert(0, EXPLORATORY)
        return " ".join(parts)

    def rows_seen(self, case: CaseResult) -> int:
        """How many rows of a dataset or a total have a run with a pass or a failure."""
        if case.is_total:
            return sum(row.tested.count[1] > 0 for row in self.conclusion.rows_of(case))
        return self.runs.rows_graded(case.design, self.batch.design.arms[-1])

    def marks_from_verdicts(self) -> dict[str, Mark]:
        together = self.batch.design.judged_only_together
        totals = {total.name: total for total in self.totals if total.name in together}
        marks = {x.name: self._mark(totals.get(x.design.group or "", x)) for x in self.cases}
        if not (self.conclusion.rates_missed or self.conclusion.rates_open):
            return marks
        for name, decision in self._rates.decisions.items():
            if decision.verdict == "missed" and marks[name].state != "fail":
                marks[name] = Mark("fail", f"`{name}` missed its `min_pass`")
            elif decision.verdict != "met" and marks[name].state in ("pass", "none"):
                marks[name] = Mark("unanswered", f"`{name}` was not shown to meet its `min_pass`")
        return marks

    def _mark(self, case: CaseResult) -> Mark:
        name, verdict = case.name, case.verdict
        if not (self.batch.design.contrast or case.design.min_pass):
            return Mark("none", ONE_ARM)
        if case.design.kind == "compare" and not case.design.min_pass:
            return Mark("none", f"`{name}` is a compare case, which makes no promise")
        if verdict == "not_reproduced":
            return Mark("fail", f"the target `{name}` never reproduced its defect")
        if verdict not in ("better", "held", "met"):
            state: Literal["fail", "unanswered"] = "fail" if verdict in FAILED else "unanswered"
            return Mark(state, f"the verdict on `{name}` was {verdict}")
        if case.design.kind == "regression" and self.broad_drop:
            return Mark("none", self.broad_drop)
        for harm in self.conclusion.harm if case.design.kind == "regression" else ():
            if harm.case in (name, case.design.group):
                return Mark("fail", f"a check of `{harm.case}` got worse")
        for doubt in self.conclusion.checks_not_held:
            if doubt.case in (name, case.design.group):
                return Mark("unanswered", f"a drop in a check of `{doubt.case}` was not ruled out")
        if self.batch.exploratory:
            why = "its graders were changed after the replies were seen, so it is exploratory"
            return Mark("none", why)
        return Mark("pass", beyond_noise=case.decision.justified)


def dropped_together(batch: Batch, cases: Sequence[CaseResult]) -> list[CaseResult]:
    """The cases that a broad drop was found in."""
    together = guards_tested_together(batch.design)
    names = {case.name for case in together[batch.result.broad_drop_metric]}
    return [case for case in cases if case.name in names]


def _broad_drop(batch: Batch, cases: Sequence[CaseResult]) -> str | None:
    if not batch.result.broad_drop:
        return None
    guards, metric = dropped_together(batch, cases), batch.result.broad_drop_metric
    if any(case.verdict == "worse" for case in guards):
        return None
    before, after = (Tally.of_all(c.arms[arm] for c in guards) for arm in guards[0].arms)
    moved = "passes fell ({}/{} against the baseline's {}/{})".format(*after.count, *before.count)
    if metric:
        moved = f"the {'mean' if metric == 'score' else 'typical'} {METRICS[metric].noun} got worse"
    return f"over all {len(guards):,} regression cases together, {moved}, more than chance explains"
