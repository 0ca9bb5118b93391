"""A search's result, for a terminal and as JSON."""

from typing import Any

from workbench.common.text import at_least, count
from workbench.evidence.design import BASELINE, OUTCOMES, PROPOSED
from workbench.procedures.blame.answer import Answer, Outcomes, Suspect
from workbench.procedures.blame.result import BlameResult
from workbench.procedures.sentences import EXPLORATORY

SIGNS = {"added": "+", "removed": "-", "changed": "~"}
_PLACES = {
    "system": "in the system prompt",
    "prompt": "in the input",
    "turn": "an earlier turn",
    "setting": "a setting",
    "fixture": "a file of the fixture",
}


def shade(suspicion: float) -> str:
    """A suspicion as a bar that needs no colour, such as "██▒  62%"."""
    levels = [min(max(round(suspicion * 12) - 4 * cell, 0), 4) for cell in range(3)]
    return "".join("·░▒▓█"[level] for level in levels) + at_least(suspicion).rjust(5)


def blame_json(result: BlameResult) -> dict[str, Any]:
    """What takes the place of a batch's `cases`."""
    batch, found = result.batch, result.answer
    smallest = found.smallest if found.confirmed else None
    return {
        "case": found.case,
        "kind": found.kind,
        "run": f"R{found.run}" if found.run else None,
        "rule": found.rule,
        "confirmed": found.confirmed,
        "pieces": [_piece(each) for each in found.culprits],
        "effect": ("better" if found.helps else "worse") if found.confirmed else None,
        "relation": found.relation if found.confirmed else None,
        "confirmation": [
            {
                "without": {"pieces": trial.without, **_counts(trial.outcomes[0])},
                "with": {"pieces": trial.with_, **_counts(trial.outcomes[1])},
            }
            for trial in found.trials
            if found.confirmed
        ],
        "smallest": smallest
        and {
            "pieces": smallest.pieces,
            "text": smallest.text,
            "file": smallest.file,
            **_counts(smallest.outcomes),
        },
        "arms": dict(zip((BASELINE, PROPOSED), map(_counts, found.arms), strict=True)),
        "suspicion": [each.suspicion for each in found.suspects],
        "hypothesis": batch.hypothesis,
    }


def blame_lines(result: BlameResult) -> list[tuple[str, str]]:
    """The lines to print, each with its style."""
    batch, found, noun = result.batch, result.answer, result.wording.noun
    what = f"R{found.run} of {batch.file}" if found.run else batch.file
    lines = [(f"{batch.name}  blame {what}, case {found.case}", "bold"), ("", "")]
    for each in found.culprits:
        lines += [*_piece_lines(found, each, noun), ("", "")]
    lines.append((result.wording.summary, "bold" if found.confirmed else "yellow"))
    if 0 < len(found.culprits) < len(found.suspects):
        lines.append((f"The other {noun}s are not cleared: they may have some effect too.", ""))
    if found.confirmed and found.smallest and found.smallest.file:
        lines.append((f"The smallest input is now a case in {found.smallest.file}.", ""))
    if batch.exploratory:
        lines.append((EXPLORATORY, "yellow"))
    if batch.hypothesis:
        lines.append((f"It is {batch.hypothesis} in the notebook.", ""))
    spent = f"{count(batch.spend.runs, 'run')}, {batch.spend}"
    return [*lines, (batch.result.why_stopped, ""), (spent, "")]


def _piece_lines(found: Answer, piece: Suspect, noun: str) -> list[tuple[str, str]]:
    heading = [f"{noun} {piece.number} of {len(found.suspects)}"]
    if found.kind == "differences":
        heading.append(piece.change)
    if place := _PLACES.get(piece.part, piece.commit):
        heading.append(place)
    lines = [(", ".join(heading), "dim")]
    if found.kind != "differences":
        return lines + [(f"  {line}", "") for line in piece.text.splitlines()]
    old = piece.text if piece.change == "removed" else piece.was or ""
    new = "" if piece.change == "removed" else piece.text
    lines += [(f"- {line}", "red") for line in old.splitlines()]
    return lines + [(f"+ {line}", "green") for line in new.splitlines()]


def _piece(piece: Suspect) -> dict[str, Any]:
    values = {"number": piece.number, **vars(piece)}
    if piece.part != "commit":
        del values["commit"]
    return values


def _counts(outcomes: Outcomes) -> dict[str, int]:
    return {each: outcomes.get(each, 0) for each in OUTCOMES if each != "error"}
