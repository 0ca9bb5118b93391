"""An adoption in words: before the yes, after it, and in the notebook."""

from typing import Any

from workbench.common.doubts import HARM, Doubt, doubts_json
from workbench.investigation.adopt.adopting import Proposal
from workbench.notebook.entries import Adoption
from workbench.scenario.difference import Line


def proposal_lines(proposal: Proposal, *, agreed: bool = False) -> list[Line]:
    """What a person reads before saying yes. If they have `agreed`, it is too late for advice."""
    standing = proposal.standing
    lines: list[Line] = [(f"{standing.hypothesis.id}: {standing.hypothesis.claim}", "heading")]
    lines.append((standing.summary, "quiet"))
    lines += [
        (f"Warning: {each}", "worse" if each.kind in HARM else "unclear")
        for each in _doubts(proposal)
    ]
    lines.append(("", ""))
    if proposal.by_hand:
        lines.append(("`adopt` writes only prompt files, so make this change by hand:", "heading"))
        lines += [(each, "") for each in proposal.by_hand]
        lines.append(("", ""))
    elif not proposal.rewrites:
        lines.append(("The baseline already sends what the winner sent.", ""))
    lines += proposal.difference
    if proposal.removes_proposed:
        file = standing.hypothesis.scenario
        lines += [("", ""), (f"The [proposed] table, now done with, is removed from {file}.", "")]
    if not agreed and (offer := standing.to_find_the_size):
        lines += [("", ""), (f"{offer} Once it is adopted, its arms no longer differ.", "quiet")]
    if any(each.kind in HARM for each in standing.doubts):  # A long difference hides the warning.
        lines += [("", ""), ("This change was shown to do harm: read the warning above.", "worse")]
    return lines


def question(proposal: Proposal) -> str:
    if proposal.rewrites:
        return "Write it, and note that in the notebook?"
    return "Note the adoption in the notebook?"


def outcome(proposal: Proposal, adoption: Adoption) -> str:
    name = adoption.hypothesis
    if not proposal.is_noticed:
        return "Noted. Now make that change."
    if proposal.by_hand:
        return f"Noted. {name} will read as adopted once you have made that change."
    if proposal.noted:
        return f"{name} is adopted already."
    if not proposal.rewrites:
        return f"Noted that {name} is adopted."
    said = f"Adopted {name}: wrote {', '.join(adoption.wrote)}."
    if proposal.removes_proposed:
        said += f" Removed [proposed] from {proposal.standing.hypothesis.scenario}."
    return said


def adoption_json(proposal: Proposal, adoption: Adoption | None) -> dict[str, Any]:
    """What `adopt --json` prints. `adoption` is None if the answer was no."""
    return {
        "hypothesis": proposal.standing.hypothesis.id,
        "adopted": bool(adoption) and not proposal.by_hand,
        "noted": bool(adoption),
        "wrote": adoption.wrote if adoption and not proposal.noted else [],
        "by_hand": proposal.by_hand,
        "difference": "\n".join(line for line, _ in proposal.difference),
        **doubts_json(_doubts(proposal)),
    }


def _doubts(proposal: Proposal) -> list[Doubt]:
    return [*proposal.standing.doubts, *proposal.doubts]
