"""What `adopt` does: shows the difference, asks, and writes."""

import sys
from pathlib import Path

from workbench.cli.output import agrees, confirm, print_parts, say
from workbench.common.errors import Exit, InputError
from workbench.investigation.adopt.adopting import Proposal, adopt, propose
from workbench.pages.parts import Toned
from workbench.report.adoption import adoption_json, outcome, proposal_lines, question
from workbench.scenario.difference import untoned


def review_and_adopt(root: Path, name: str, cell: str | None, yes: bool, as_json: bool) -> Exit:
    proposal = propose(root, name, cell)
    if not proposal.is_done:
        lines = proposal_lines(proposal, agreed=yes)
        if as_json:
            say(untoned(lines))
        else:
            print_parts(Toned(*line) for line in lines)
    if not (yes or proposal.noted or _agrees(proposal)):
        confirm("Not adopted. Nothing was changed.", adoption_json(proposal), as_json)
        return Exit.NO_ANSWER
    done = adopt(proposal)
    confirm(outcome(proposal, *done), adoption_json(proposal, *done), as_json)
    return Exit.DONE


def _agrees(proposal: Proposal) -> bool:
    if not sys.stdin.isatty():
        raise InputError("Nothing was changed. Run this at a terminal, or add `--yes`.")
    return agrees(question(proposal))
