"""Carries a fix that was tested on copies of prompts, as blame's is, over to the real ones."""

from difflib import SequenceMatcher

from workbench.common.errors import InputError
from workbench.investigation.hypothesis_status import Standing
from workbench.procedures.table import runs_as_written
from workbench.scenario.loading.load import load_scenario
from workbench.scenario.model import Scenario


def original_of(standing: Standing, scenario: Scenario) -> Scenario | None:
    """The scenario whose prompts this one's were copied from, if they were."""
    searched = (x.file for x in standing.batches if not runs_as_written(x.command))
    # An earlier release did not note it, but its search knows.
    name = standing.hypothesis.copied_from or next(searched, None)
    if not name or scenario.root / name == scenario.file:
        return None
    try:
        return load_scenario(scenario.root / name)
    except InputError as error:
        raise InputError(
            f"{standing.hypothesis.id} was tested on copies of the prompts of {name}, so that is "
            f"where it is adopted. {error}"
        ) from None


def with_edit(text: str, old: str, new: str) -> str | None:
    """`text` with the edit that turns `old` into `new`. None if it has no one place for that."""
    lines, before, after = (each.strip("\n").split("\n") for each in (text, old, new))
    if lines in (before, after):
        return "\n".join(after)
    # Where each of the old lines stands in the text, and the two ends.
    same = SequenceMatcher(None, before, lines, autojunk=False).get_matching_blocks()
    at = {i + n: j + n for i, j, size in same for n in range(size)}
    at |= {-1: -1, len(before): len(lines)}
    edits = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for kind, start, end, first, last in reversed(edits):
        if kind == "equal":
            continue
        added = after[first:last]
        if start < end:
            place = at.get(start, -1)
            if place < 0 or lines[place : place + end - start] != before[start:end]:
                return None
        elif {start - 1, start}.isdisjoint(at):
            return None
        elif any(added) and all(line in lines for line in added if line):
            continue
        else:
            place = at[start - 1] + 1 if start - 1 in at else at[start]
        lines[place : place + end - start] = added
    return "\n".join(lines)
