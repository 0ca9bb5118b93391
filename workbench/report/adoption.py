"""An adoption in words: before the yes, after it, and in the notebook."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from workbench.common.doubts import HARM, Doubt, doubts_json
from workbench.common.places import name_within
from workbench.investigation.adopt.adopting import Proposal
from workbench.investigation.adopt.carrying import Carry
from workbench.investigation.hypothesis_status import Standing
from workbench.notebook.entries import Adoption
from workbench.scenario.difference import Line, untoned


def proposal_lines(proposal: Proposal, *, agreed: bool = False) -> list[Line]:
    """What a person reads before saying yes. If they have `agreed`, it is too late for advice."""
    standing, subject = proposal.standing, proposal.subject
    about = subject.hypothesis.claim if isinstance(subject, Standing) else subject.origin
    lines: list[Line] = [(f"{proposal.name}: {about}", "heading"), (subject.summary, "quiet")]
    lines += [
        (f"Warning: {each}", "worse" if each.kind in HARM else "unclear")
        for each in _doubts(proposal)
    ]
    lines.append(("", ""))
    if proposal.by_hand:
        lines.append(
            ("`adopt` does not edit your program, so make this change by hand:", "heading")
        )
        lines += [(each, "") for each in proposal.by_hand]
        lines.append(("", ""))
    elif not proposal.rewrites:
        lines.append(("The baseline already sends what the winner sent.", ""))
    lines += proposal.difference
    if proposal.removes_proposed:
        file = _file_of(proposal)
        lines += [("", ""), (f"The [proposed] table, now done with, is removed from {file}.", "")]
    if proposal.carries:
        lines += [("", ""), ("Other fixes of this baseline", "heading")]
        lines += [_carry_line(each, proposal.scenario.root) for each in proposal.carries]
    if not agreed and standing and (offer := standing.to_find_the_size):
        lines += [("", ""), (f"{offer} Once it is adopted, its arms no longer differ.", "quiet")]
    if any(each.kind in HARM for each in subject.doubts):  # A long difference hides the warning.
        lines += [("", ""), ("This change was shown to do harm: read the warning above.", "worse")]
    return lines


def _carry_line(carry: Carry, root: Path) -> Line:
    if carry.why_not:
        return f"{carry.name} is not carried onto the new baseline: {carry.why_not}.", "unclear"
    file = name_within(root, carry.file)
    said = f"{carry.name} is carried onto the new baseline."
    if carry.is_included:
        said = f"{carry.name} is part of this change."
    if carry.removed:
        said += f" Its [proposed] table is removed from {file}."
    elif carry.edits:
        said += f" In {file}, [proposed] gets {carry.settings}."
    if carry.new_files:
        said += " That is a new file with both changes, and its old prompt files are kept."
    return said, ""


def _file_of(proposal: Proposal) -> str:
    return name_within(proposal.scenario.root, proposal.scenario.file)


def question(proposal: Proposal) -> str:
    if proposal.rewrites:
        return "Write it, and note that in the notebook?"
    return "Note the adoption in the notebook?"


def outcome(proposal: Proposal, adoption: Adoption, carried: Sequence[Carry]) -> str:
    name = proposal.name
    if not proposal.is_noticed or (proposal.by_hand and not proposal.standing):
        return "Noted. Now make that change."
    if proposal.by_hand:
        return f"Noted. {name} will read as adopted once you have made that change."
    if proposal.noted:
        return f"{name} is adopted already."
    if not proposal.rewrites:
        return f"Noted that {name} is adopted."
    said = f"Adopted {name}: wrote {', '.join(adoption.wrote)}."
    if proposal.removes_proposed:
        said += f" Removed [proposed] from {_file_of(proposal)}."
    if moved := _carried(carried):
        said += f" Carried {', '.join(moved)} onto the new baseline, to be tested there."
    for each in (each for each in carried if each.why_not):
        said += f" {each.name} was not carried: {each.why_not}."
    return said


def adoption_json(
    proposal: Proposal, adoption: Adoption | None = None, carried: Sequence[Carry] = ()
) -> dict[str, Any]:
    """What `adopt --json` prints. `adoption` is None if the answer was no."""
    return {
        "hypothesis": proposal.standing.hypothesis.id if proposal.standing else None,
        "cell": proposal.cell.name if proposal.cell else None,
        "adopted": bool(adoption) and not proposal.by_hand,
        "noted": bool(adoption),
        "wrote": adoption.wrote if adoption and not proposal.noted else [],
        "by_hand": proposal.by_hand,
        "carried": _carried(carried),
        "included": [each.name for each in carried if each.is_included and not each.why_not],
        "not_carried": {each.name: each.why_not for each in carried if each.why_not},
        "difference": untoned(proposal.difference),
        **doubts_json(_doubts(proposal)),
    }


def _carried(carried: Sequence[Carry]) -> list[str]:
    return [each.name for each in carried if not (each.why_not or each.is_included)]


def _doubts(proposal: Proposal) -> list[Doubt]:
    return [*proposal.subject.doubts, *proposal.doubts]
