"""How a search is told: what came of its leader, and then a table of all that it tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from workbench.common.next_steps import NextStep
from workbench.common.text import count, printable, shortened
from workbench.evidence.design import BASELINE, ArmName
from workbench.evidence.screening import Fate
from workbench.pages.parts import Heading, Paragraph, Part, Quoted, Toned
from workbench.procedures.arm_table import NOTHING, ArmLine, ArmTable, StoredArm
from workbench.procedures.cases import CaseResult
from workbench.procedures.improve.result import ImproveResult
from workbench.procedures.presenting.as_json import Json
from workbench.procedures.presenting.lead import lead
from workbench.procedures.presenting.panel import READ_THE_RUNS, Offers
from workbench.procedures.presenting.presenter import Presenter

_FATES: dict[Fate, str] = {
    "behind": "dropped",
    "no_better": "no better",
    "harms": "harms a guard",
    "broke": "broke",
    "quotes": "quotes the rows",
    "same": "no change",
    "overtaken": "built on",
}
_DIFF_LINES = 30
_A_FIX_OF_YOUR_OWN = NextStep.to("branch", "try a fix of your own")


class ImprovePresenter(Presenter):
    result: ImproveResult

    @property
    def subject(self) -> str:
        return self.batch.file

    def opens_with_summary(self) -> bool:
        return True

    def table(self) -> ArmTable:
        """The leader first, then those that are still in, the baseline, and the others."""
        details = self.result.details
        screening = details.screening
        claims = {x.name: f"Also, {x.adds}" if x.adds else x.claim for x in details.candidates}
        names = [screening.leader, *screening.racing, BASELINE, *reversed(screening.fates)]
        return ArmTable(
            [self._line(name, claims.get(name, "")) for name in dict.fromkeys(names)],
            "Candidate",
            figure_noun="Screened",
            note_noun="Claim",
            caption="Passes in the screening are on unequal rows, and flatter the leader.",
        )

    def _line(self, name: ArmName, claim: str) -> ArmLine:
        result, tally = self.result, self.result.screened(name)
        screening, runs = result.details.screening, tally.outcomes.total()
        standing = "baseline" if name == BASELINE else "racing"
        said, hypothesis = "", None
        if fate := screening.fates.get(name):
            standing, said = "dropped", _FATES[fate]
        elif name == screening.leader != BASELINE:
            standing, said = self._leaders_standing()
            hypothesis = result.details.hypothesis
        return ArmLine.of(
            name,
            tally,
            interval=None,
            figure=f"{tally.count[0]:,}/{runs:,}" if runs else NOTHING,
            standing=standing,
            standing_said=said,
            note=claim,
            hypothesis=hypothesis,
            runs=StoredArm(self.batch.id, name) if runs else None,
        )

    def _leaders_standing(self) -> tuple[str, str]:
        if self.result.confirmed:
            return "supported", "confirmed"
        if not self.batch.ran_to_its_end:
            return "leader", ""
        return ("open", "a lead") if self.result.is_a_lead else ("dropped", "not confirmed")

    def case_parts(self, cases: Sequence[CaseResult]) -> Iterator[Part]:
        details = self.result.details
        if details.hypothesis and details.leader:
            shown, more = details.difference[:_DIFF_LINES], details.difference[_DIFF_LINES:]
            rest = [Toned(f"… and {count(len(more), 'more line')}", "quiet")] if more else []
            claim = f"{details.hypothesis}: {details.leader.claim}"
            yield Paragraph(
                [claim, *(Toned(shortened(printable(x), 200), tone) for x, tone in shown), *rest]
            )
        if details.candidates:
            table = self.table()
            yield Paragraph([table.rows(settings=()), Toned(table.caption, "quiet")])
        yield from super().case_parts(cases)

    def closing(self) -> list[Part]:
        step = self._next_step()
        return [Toned(str(step), "heading")] if step else []

    def findings(self) -> Json:
        result, details = self.result, self.result.details
        leader, target = details.leader, result.target
        has_ended = self.batch.ran_to_its_end and not result.conclusion.voided_by
        gain = target.gain_range if target and has_ended else None
        rows = target and target.decision.rows
        speaks_for = (rows.speaks_for if rows else "this_input") if result.confirmed else None
        return super().findings() | {
            "tried": len(details.candidates),
            "rounds": details.screening.round,
            "confirmed": result.confirmed,
            "hypothesis": details.hypothesis,
            "leader": leader and {"name": leader.name, "claim": leader.claim},
            "gain_interval": gain and [round(end, 4) for end in gain],
            "speaks_for": speaks_for,
            "candidates": [
                _line_json(line, candidate.claim)
                for line in self.table().lines
                if (candidate := details.candidate(line.name))
            ],
        }

    def doing(self) -> str:
        details = self.result.details
        screening = details.screening
        if self.result.confirmation:
            where = "held-back rows" if screening.rows else "fresh runs"
            return f"Confirming `{screening.leader}` on {where}."
        if screening.phase == "racing":
            return f"Round {screening.round}: {count(len(screening.racing), 'candidate')} left."
        if screening.phase == "guarding" and screening.racing:
            return f"Checking `{screening.racing[0]}` on the regression cases."
        return "Reading the baseline's failures." if not screening.round else "Proposing fixes."

    def headline(self) -> Toned:
        result, name = self.result, self.result.details.screening.leader
        if result.confirmed:
            return Toned(lead(result.conclusion), "supported")
        if result.is_a_lead:
            return Toned(f"A lead, not confirmed: `{name}`", "unclear")
        return Toned(result.headline(), "unclear")

    def notes(self) -> list[Toned]:
        result, target = self.result, self.result.target
        if not (result.confirmed and target):
            return []
        where = "on held-back rows" if target.design.rows else "for this input only"
        return [Toned(f"Best of {len(result.details.candidates)}, confirmed {where}.", "quiet")]

    def offers(self) -> Offers:
        """The next step is that of its hypothesis, which may since have been tested or adopted."""
        details = self.result.details
        return replace(
            super().offers(),
            without_hypothesis=READ_THE_RUNS if details.hypothesis else _A_FIX_OF_YOUR_OWN,
            datasets=(),  # The confirmation's rows are held back. A candidate's line has its own.
            difference=details.difference,
            hypothesis=details.hypothesis,
        )

    def rows_to_read(self) -> list[Heading | Quoted]:
        return []  # The candidates need the room.

    def _next_step(self) -> NextStep | None:
        if not (hypothesis := self.result.details.hypothesis):
            return None
        if self.result.confirmed:
            return NextStep("adopt", "{Do} to make it the baseline.", hypothesis)
        first = ", best after adding rows"
        if self.result.runs_lacking:
            first = ", after raising the cap" if self.result.details.is_capped else ""
        return NextStep("test", f"{{Do}} to test the lead{first}.", hypothesis)


def _line_json(line: ArmLine, claim: str) -> Json:
    return {
        "name": line.name,
        "claim": claim,
        "standing": line.standing_in_words,
        "screening": [line.passes, line.graded],
        "cost_per_run_usd": line.cost_per_run,
    }
