"""A race as a table, in words and as JSON."""

from collections.abc import Collection
from typing import Any

from workbench.common.money import usd
from workbench.common.text import count
from workbench.pages.parts import Heading, Part, Rows
from workbench.procedures.metric_sentences import gain_in_words, interval_in_words
from workbench.procedures.race.result import RaceResult, RivalResult

COLUMNS = ("Rival", "Gain", "Interval", "Cost/run", "Runs", "Status")
_NOTHING = "–"


def race_rows(race: RaceResult) -> list[tuple[str, ...]]:
    """A row of cells for each rival, under `COLUMNS`."""
    return [
        (
            rival.hypothesis,
            *_gain(rival),
            _NOTHING if rival.cost_per_run is None else usd(rival.cost_per_run),
            f"{rival.proposed.outcomes.total():,}",
            _status(race, rival),
        )
        for rival in race.rivals
    ]


def race_footing(race: RaceResult) -> str:
    """What the gains are measured on, and what the whole race has spent."""
    spend, shared = race.spend, "each baseline run is shared and charged once"
    case = race.rivals[0].case.name
    return f"Gains are in `{case}`. {count(spend.runs, 'run')} cost {spend}; {shared}."


def race_parts(race: RaceResult, stale: Collection[str]) -> list[Part]:
    """The race for a report. `stale` has the hypotheses whose files have changed since."""
    names = [rival.hypothesis for rival in race.rivals]
    parts: list[Part] = [Heading(f"The race of {', '.join(names)}"), race.headline()]
    parts += [Rows(COLUMNS, race_rows(race)), race_footing(race)]
    if changed := [name for name in names if name in stale]:
        parts.append(f"Stale since then: {', '.join(changed)}.")
    return parts


def race_json(race: RaceResult, batches: list[dict[str, Any]]) -> dict[str, Any]:
    """The race as JSON. `batches` has each rival's batch as `test` would print it."""
    return {
        "runs": race.spend.runs,
        "cost_usd": race.spend.cost,
        "best": race.best and race.best.hypothesis,
        "tied": [rival.hypothesis for rival in race.tied],
        "cheapest": race.cheapest and race.cheapest.hypothesis,
        "summary": race.headline(),
        "hypotheses": [
            _rival_json(x) | batch for x, batch in zip(race.rivals, batches, strict=True)
        ],
    }


def _rival_json(rival: RivalResult) -> dict[str, Any]:
    gain, interval = rival.gain or (None, None)
    return {
        "id": rival.hypothesis,
        "status": rival.status,
        "beaten_by": rival.result.batch.result.beaten_by,
        "gain": gain and round(gain, 4),
        "gain_interval": interval,
        "cost_per_run_usd": rival.cost_per_run,
    }


def _gain(rival: RivalResult) -> tuple[str, str]:
    if not rival.gain:
        return _NOTHING, _NOTHING
    gain, (low, high) = rival.gain
    if metric := rival.case.design.metric:
        interval = interval_in_words(metric, (low, high))
        return gain_in_words(metric, gain), interval.removeprefix("a change of ")
    # Rounding must not take an interval that has cleared zero back to it.
    if low > 0:
        low = max(low, 0.01)
    if high < 0:
        high = min(high, -0.01)
    return f"{gain * 100:+.0f} points", f"{low * 100:+.0f} to {high * 100:+.0f}"


def _status(race: RaceResult, rival: RivalResult) -> str:
    marks = {
        "exploratory": rival.result.batch.exploratory,
        "beaten": rival.left_beaten,
        "best": rival is race.best,
        "tied": any(rival is each for each in race.tied),
        "cheapest": rival is race.cheapest,
    }
    return ", ".join([rival.status or "running", *(mark for mark, has in marks.items() if has)])


def race_lead(race: RaceResult) -> str:
    if race.running:
        return "The race is running."
    if race.best:
        return f"Best: {race.best.hypothesis}"
    if race.tied:
        return f"No best: {', '.join(rival.hypothesis for rival in race.tied)} are tied"
    return "No best: no rival is supported"
