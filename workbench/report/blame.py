"""A search's result, for a terminal and as JSON."""

from typing import Any

from workbench.common.text import at_least, count
from workbench.evidence.design import OUTCOMES
from workbench.procedures.blame.answer import Outcomes
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.sentences import EXPLORATORY

SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def shade(suspicion: float) -> str:
    """A suspicion as a bar that needs no colour, such as "██▒  62%"."""
    levels = [min(max(round(suspicion * 12) - 4 * cell, 0), 4) for cell in range(3)]
    return "".join("·░▒▓█"[level] for level in levels) + at_least(suspicion).rjust(5)


def blame_json(result: BlameResult) -> dict[str, Any]:
    """What takes the place of a batch's `cases`."""
    batch, found = result.batch, result.answer
    return {
        "case": found.case,
        "confirmed": found.confirmed,
        "pieces": [vars(each) for each in found.culprits],
        "effect": ("better" if found.helps else "worse") if found.confirmed else None,
        "relation": found.relation if found.confirmed else None,
        "confirmation": [
            {
                side: {"pieces": pieces, **_counts(outcomes)}
                for side, pieces, outcomes in zip(
                    ("without", "with"), (each.without, each.with_), each.outcomes, strict=True
                )
            }
            for each in found.trials
            if found.confirmed
        ],
        "arms": dict(zip(batch.design.arms, map(_counts, found.arms), strict=True)),
        "suspicion": [each.suspicion for each in found.suspects],
        "hypothesis": batch.hypothesis,
    }


def blame_lines(result: BlameResult) -> list[tuple[str, str]]:
    """The lines to print, each with its style."""
    batch, found = result.batch, result.answer
    lines = [(f"{batch.name}  blame {batch.file}, case {found.case}", "bold"), ("", "")]
    for each in found.culprits:
        lines += [(f"piece {each.number} of {len(found.suspects)}, {each.change}", "dim")]
        old = each.text if each.change == "removed" else each.was or ""
        new = "" if each.change == "removed" else each.text
        lines += [(f"- {line}", "red") for line in old.splitlines()]
        lines += [*((f"+ {line}", "green") for line in new.splitlines()), ("", "")]
    lines.append((found.summary, "bold" if found.confirmed else "yellow"))
    if 0 < len(found.culprits) < len(found.suspects):
        lines.append(("The other pieces are not cleared: they may have some effect too.", ""))
    if batch.exploratory:
        lines.append((EXPLORATORY, "yellow"))
    if batch.hypothesis:
        lines.append((f"It is {batch.hypothesis} in the notebook.", ""))
    spent = f"{count(batch.spend.runs, 'run')}, {batch.spend}"
    return [*lines, (batch.result.why_stopped, ""), (spent, "")]


def _counts(outcomes: Outcomes) -> dict[str, int]:
    return {each: outcomes.get(each, 0) for each in OUTCOMES if each != "error"}
