"""Turns a lead into a grader, or into the rows for a case."""

from typing import Any

from workbench.common.errors import InputError
from workbench.investigation.patterns.samples import SampledRun
from workbench.investigation.patterns.search import Lead, Patterns
from workbench.investigation.patterns.words import as_pattern, folded, phrases_in
from workbench.scenario.model import Scenario


def phrase_rule(found: Patterns, phrase: str, *, banned: bool) -> tuple[str, str]:
    """One of `RULES` and its text. It is a pattern if the phrase also lies inside longer words."""
    replies = (each.reply for each in found.samples.runs)
    if any(phrase in folded(x) and phrase not in phrases_in(x) for x in replies):
        return "does not match the pattern" if banned else "matches the pattern", as_pattern(phrase)
    return "does not contain" if banned else "contains", phrase


def grader_against(lead: Lead) -> dict[str, Any]:
    """The grader that fails the runs of a lead on length or on a tool."""
    trait = lead.trait
    if trait.kind == "tool":
        return {"not_calls" if lead.present else "calls": [trait.value]}
    if trait.kind == "longer":
        limit = int(trait.value)
        return {"max_length": limit} if lead.present else {"min_length": limit + 1}
    raise InputError("No rule checks whether a reply is cut short. Change `max_tokens` instead.")


def sample_of(found: Patterns, run: int) -> SampledRun:
    return next(each for each in found.samples.runs if each.run == run)


def values_with(found: Patterns, lead: Lead, scenario: Scenario) -> tuple[str, str, list[str]]:
    """For a lead on the input: its case, its column, and the values that it is true of today."""
    case, column = sample_of(found, lead.bad[0]).case, lead.trait.column
    if column is None:
        raise InputError(f"Such inputs have a case of their own already, such as `{case}`.")
    rows = (each.row for each in scenario.only([case]).cases if each.row)
    cells = dict.fromkeys(row.cells.get(column, "").strip() for row in rows)
    values = [x for x in cells if (lead.trait in found.traits.of_cell(column, x)) == lead.present]
    if not values:
        raise scenario.error(f"`{case}` no longer has such rows. Measure it again.")
    return case, column, values
