"""What a batch showed. Every view reads this, whether of a live batch or of a stored finding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from workbench.common.doubts import HARM, Doubt
from workbench.evidence.design import ArmName, Status, Stop
from workbench.procedures.cases import CaseResult
from workbench.procedures.sentences import MAY_BE_ONE_RUN, is_about_repeats, sentence


@dataclass(frozen=True)
class Conclusion:
    cases: list[CaseResult]
    totals: list[CaseResult]  # The rows of each `cases_file`, added up.
    status: Status | None  # What it makes of a hypothesis, if it tests one.
    stop: Stop | None  # None while the batch runs.
    runs: int
    exploratory: bool = False
    arm: ArmName | None = None  # The one that was measured, unless it was the baseline.
    # What the regression cases show together, if that is a drop that none shows alone.
    broad_drop: str | None = None
    doubts: Sequence[Doubt] = ()
    # By case, what other batches found that measured the same arms in full.
    measured: Mapping[str, CaseResult] = field(default_factory=dict)

    def doubted(self, doubts: Sequence[Doubt]) -> "Conclusion":
        """With these doubts too. A verdict that one voids is `unclear`, and settles nothing."""
        result = replace(self, doubts=[*self.doubts, *doubts])
        if not (voiding := [doubt for doubt in doubts if doubt.voids]):
            return result
        return replace(
            result,
            cases=[_voided(case, voiding) for case in self.cases],
            totals=[_voided(total, voiding, self.rows_of(total)) for total in self.totals],
            status=self.status and "inconclusive",
            broad_drop=None,
        )

    @property
    def voided_by(self) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.voids]

    @property
    def harm(self) -> list[Doubt]:
        """The doubts that name a check that got worse, or a drop that a measurement found."""
        return [doubt for doubt in self.doubts if doubt.kind in HARM]

    @property
    def checks_not_held(self) -> list[Doubt]:
        """The same for each regression case that held, while a drop in a check is still open."""
        return [doubt for doubt in self.doubts if doubt.kind == "check_not_held"]

    @property
    def rates_missed(self) -> list[Doubt]:
        """The doubts that name a `min_pass` which the proposed arm missed."""
        return [doubt for doubt in self.doubts if doubt.kind == "min_pass_missed"]

    @property
    def rates_open(self) -> list[Doubt]:
        """The same for each that it was not shown to meet or to miss."""
        return [doubt for doubt in self.doubts if doubt.kind == "min_pass_open"]

    @property
    def has_failed(self) -> bool:
        """Whether the change is rejected, whatever more runs would show."""
        is_worse = any(case.verdict == "worse" for case in self.cases)
        return bool(self.broad_drop or self.status == "eliminated" or is_worse)

    @property
    def of_its_judges(self) -> str | None:
        """What must be read with the headline, if a judge graded it."""
        kinds = {doubt.kind for doubt in self.doubts}
        if "unchecked_judge" in kinds:
            return "An unchecked judge graded it."
        return "A judge graded it." if "graded_by_judge" in kinds else None

    @property
    def of_its_repeats(self) -> str | None:
        """What must be read with the headline, if a verdict may rest on one run."""
        return sentence(MAY_BE_ONE_RUN) if any(map(is_about_repeats, self.doubts)) else None

    @cached_property
    def as_written(self) -> list[CaseResult]:
        """A result for each case in the file: a `cases_file` stands as its total."""
        totals, written = {total.name: total for total in self.totals}, {}
        for case in self.cases:
            shown = totals.get(case.design.group or "", case)
            written[shown.name, shown.is_total] = shown
        # A finding lists only so many cases, so it may have a total without any of its rows.
        return list((written | {(x.name, True): x for x in self.totals}).values())

    def rows_of(self, total: CaseResult) -> list[CaseResult]:
        return [case for case in self.cases if case.design.group == total.name]

    @property
    def unsized(self) -> list[CaseResult]:
        """The cases whose verdict is about a change whose size a measurement could find."""
        claims = (x for x in self.as_written if x.design.kind != "regression" and not x.is_biased)
        decided = (x for x in claims if x.shows("better", "no_gain", "same", "worse"))
        return [x for x in decided if not (x.size_known or x.name in self.measured)]

    @property
    def is_settled(self) -> bool:
        return self.status in ("supported", "eliminated")

    @property
    def reproduced(self) -> bool:
        """Whether what it supports is that the defect exists, and not that a fix works."""
        return self.status == "supported" and any(x.verdict == "reproduced" for x in self.cases)

    @property
    def reused(self) -> bool:
        """Whether baseline runs came from earlier batches."""
        return any(case.reused for case in self.cases)

    @property
    def only_these_rows(self) -> bool:
        """Whether a verdict on a dataset speaks for its rows, and not for new inputs."""
        judged = (x.decision.rows for x in self.as_written if x.verdict not in (None, "unclear"))
        return any(rows and rows.speaks_for == "these_rows" for rows in judged)

    @property
    def defect_under(self) -> float | None:
        """If it saw no defect in any target case, the highest rate that it leaves open."""
        targets = [case for case in self.cases if case.design.kind == "target"]
        if self.status not in ("eliminated", "inconclusive"):
            return None
        if not targets or any(x.verdict != "not_reproduced" or x.design.metric for x in targets):
            return None
        if any(case.verdict == "worse" for case in self.cases):
            return None
        return max(case.defect_under or 1 for case in targets)


def _voided(
    case: CaseResult, doubts: Sequence[Doubt], rows: Sequence[CaseResult] = ()
) -> CaseResult:
    """The case without its verdict, if a doubt is about it, its file, its rows or the batch."""
    about = {None, case.name, case.design.group, *(row.name for row in rows)}
    if not (doubt := next((each for each in doubts if each.case in about), None)):
        return case
    return replace(case, verdict=case.verdict and "unclear", voided_by=doubt, defect_under=None)
