"""How a race is told: one table of its rivals, in place of a page for each."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from workbench.common.errors import Exit
from workbench.common.next_steps import NextStep
from workbench.common.text import count
from workbench.evidence.design import PROPOSED
from workbench.pages.parts import Heading, Paragraph, Part, Toned
from workbench.procedures.arm_table import NOTHING, ArmLine, ArmTable, StoredArm
from workbench.procedures.hypothesis_test import HypothesisResult
from workbench.procedures.phrases import interval_in_words
from workbench.procedures.presenting.as_json import Json
from workbench.procedures.presenting.presenter import Presenter, Printout, Scoreboard
from workbench.procedures.race.result import RaceResult, RivalResult, read_race
from workbench.procedures.result import BatchResult


class RivalPresenter(Presenter):
    @classmethod
    def printout(cls, presenters: Sequence[Presenter], *, regraded: bool) -> Printout:
        first = presenters[0]
        if regraded or not first.batch.race:
            return super().printout(presenters, regraded=regraded)
        race = read_race(first.store, first.batch.race)
        return RacePrintout([cls(x.result, first.store, first.asked) for x in race.rivals], race)

    @classmethod
    def scoreboard(cls, results: Sequence[BatchResult]) -> Scoreboard:
        race = RaceResult([RivalResult(cast(HypothesisResult, each)) for each in results])
        leader = race.best or race.cheapest or next(iter(race.tied), None)
        return Scoreboard(
            [each.batch for each in results],
            _table(race),
            _headline(race),
            race.headline(),
            leader.result.batch if leader else None,
            [] if race.not_separated else [rival.result.batch for rival in race.leaders],
            NextStep.to("read_runs", "compare their replies") if race.not_separated else None,
        )

    def headline(self) -> Toned:
        if winner := self.batch.result.beaten_by:
            return Toned(f"Left the race, beaten by {winner}", self.tone)
        return super().headline()


@dataclass(frozen=True)
class RacePrintout(Printout):
    presenters: Sequence[Presenter]  # One for each rival.
    race: RaceResult

    def parts(self) -> Iterator[Part]:
        yield Toned(self.race.headline(), "heading")
        table = _table(self.race)
        yield Paragraph([table.rows(), Toned(table.caption, "quiet")])
        for each in self.presenters:
            batch = each.batch
            heading = Heading(f"{batch.hypothesis} ({batch.name}) {batch.claim or ''}")
            stop = [] if batch.ran_to_its_end else [Toned(batch.result.why_stopped, "unclear")]
            yield Paragraph([heading], [each.result.summary, *stop])

    def json(self) -> Json:
        race, rivals = self.race, zip(self.race.rivals, self.presenters, strict=True)
        return {
            "runs": race.spend.runs,
            "cost_usd": race.spend.cost,
            "best": race.best and race.best.hypothesis,
            "tied": [rival.hypothesis for rival in race.tied],
            "not_separated": [rival.hypothesis for rival in race.not_separated],
            "cheapest": race.cheapest and race.cheapest.hypothesis,
            "summary": race.headline(),
            "hypotheses": [_rival_json(rival) | presenter.json() for rival, presenter in rivals],
        }

    @property
    def exit(self) -> Exit:
        return self.race.exit

    def early_stops(self) -> list[str]:
        early = (each.batch for each in self.presenters if not each.batch.ran_to_its_end)
        return [f"{batch.hypothesis}: {batch.result.why_stopped}" for batch in early]


def _headline(race: RaceResult) -> Toned:
    if race.running:
        return Toned("The race is running.", "running")
    if race.best:
        name = race.best.hypothesis
        said = f"Only {name} is supported" if race.wins_by_default else f"Best: {name}"
        if race.best.result.conclusion.harm:
            return Toned(f"{said}, but it does harm too", "worse")
        if race.exit in (Exit.FAILED, Exit.NO_ANSWER):
            return Toned(f"{said}, but `min_pass` is not met", "unclear")
        return Toned(said, "supported")
    if not race.leaders:
        return Toned("No best: no rival is supported", "unclear")
    names = ", ".join(rival.hypothesis for rival in race.leaders)
    return Toned(f"No best: {names} are {'tied' if race.tied else 'not yet separated'}", "unclear")


def _table(race: RaceResult) -> ArmTable:
    lines = [
        ArmLine.of(
            rival.hypothesis,
            rival.proposed,
            figure=_gain(rival),
            standing=rival.status or "running",
            marks=_marks_of(race, rival),
            runs=StoredArm(rival.result.batch.id, PROPOSED),
            hypothesis=rival.hypothesis,
            note=rival.result.batch.claim or "",
        )
        for rival in race.rivals
    ]
    return ArmTable(lines, "Rival", "Status", "Gain", caption=_footing(race), note_noun="Claim")


def _marks_of(race: RaceResult, rival: RivalResult) -> list[str]:
    """What is said of a rival after its status."""
    is_supported = any(rival is each for each in race.supported)
    leads = any(rival is each for each in race.leaders)
    marks = {
        "exploratory": rival.result.batch.exploratory,
        "beaten": rival.left_beaten or bool(race.leaders and is_supported and not leads),
        "best": rival is race.best and not race.wins_by_default,
        "tied": leads and bool(race.tied),
        "not separated": leads and bool(race.not_separated),
        "cheapest": rival is race.cheapest,
        "harms a check": bool(rival.result.conclusion.harm),
    }
    return [mark for mark, has in marks.items() if has]


def _footing(race: RaceResult) -> str:
    """What the gains are measured on, and what the whole race has spent."""
    spend, shared = race.spend, "each baseline run is shared and charged once"
    case = race.rivals[0].case.name
    unit = "" if race.rivals[0].case.design.metric else ", in points"
    return f"Gains are in `{case}`{unit}. {count(spend.runs, 'run')} cost {spend}; {shared}."


def _rival_json(rival: RivalResult) -> Json:
    gain, interval = rival.gain or (None, None)
    return {
        "id": rival.hypothesis,
        "status": rival.status,
        "beaten_by": rival.result.batch.result.beaten_by,
        "gain": gain and round(gain, 4),
        "gain_interval": interval,
        "size_known": rival.case.size_known,
        "cost_per_run_usd": rival.proposed.cost_per_run,
    }


def _gain(rival: RivalResult) -> str:
    """Its interval alone, since the rival that looks best is likely to have been lucky."""
    if not rival.gain:
        return NOTHING
    _, (low, high) = rival.gain
    if metric := rival.case.design.metric:
        return interval_in_words(metric, (low, high), brief=True)
    # Rounding must not take an interval that has cleared zero back to it.
    if low > 0:
        low = max(low, 0.01)
    if high < 0:
        high = min(high, -0.01)
    # Outwards, as in the rival's verdict.
    return f"{math.floor(round(low * 100, 6)):+d} to {math.ceil(round(high * 100, 6)):+d}"
