"""What a change does to the cases themselves, beyond the prompts that the gate takes from it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from workbench.common.text import count
from workbench.evidence.design import PROPOSED
from workbench.procedures.gate.sides import Side
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Arm, Case, Scenario, digest
from workbench.scenario.prompt_files import messages

_NAMED = 5


class _Read(NamedTuple):
    case: Case
    sent: str  # A digest of its input.
    graded_by: object


@dataclass(frozen=True)
class CaseEdits:
    removed: list[Case]
    added: list[Case]
    with_other_graders: list[Case]
    # The head sends something in place of their input that the gate does not run.
    with_other_input: list[Case]

    @property
    def said(self) -> list[str]:
        """Each kind of edit, such as "removes 1 case: `a`"."""
        kinds = {
            "removes": self.removed,
            "adds": self.added,
            "edits the input of": self.with_other_input,
            "edits the graders of": self.with_other_graders,
        }
        return [f"{did} {named_cases(cases)}" for did, cases in kinds.items() if cases]


def case_edits(scenario: Scenario, base: Side, head: Side) -> CaseEdits:
    """Compares the cases as the gate's proposed arm sends them with the head's own."""
    known = {name for case in base.scenario.cases for name in case.vars}
    old = _read(scenario, scenario.arms[PROPOSED], known)
    new = _read(head.scenario, head.arm, known)
    kept = [(old[name], new[name]) for name in old if name in new]
    removed = [old[name] for name in old if name not in new]
    added = [new[name] for name in new if name not in old]
    edited = [before.case for before, after in kept if before.sent != after.sent]
    # A case that is renamed as it is edited, as a row with no `name` is, looks like two cases.
    sent_before, sent_after = ({each.sent for each in side.values()} for side in (old, new))
    if any(each.sent not in sent_before for each in added):
        edited += [each.case for each in removed if each.sent not in sent_after]
    regraded = [before.case for before, after in kept if before.graded_by != after.graded_by]
    return CaseEdits([x.case for x in removed], [x.case for x in added], regraded, edited)


def named_cases(cases: Iterable[Case]) -> str:
    """Such as "2 cases: `a`, `b` (3 rows)". No row is named, since it may be held back."""
    written: dict[str, int] = {}
    for case in cases:
        written[case.written_name] = written.get(case.written_name, 0) + bool(case.group)
    names = [f"`{x}`" + (f" ({count(n, 'row')})" if n else "") for x, n in written.items()]
    return f"{count(len(names), 'case')}: {listed(names)}"


def listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (", …" if len(names) > _NAMED else "")


def _read(scenario: Scenario, arm: Arm, known: Collection[str]) -> dict[str, _Read]:
    """Each case by its name. Only `known` values count, since the base has no other to edit."""
    digests, found = Digests(scenario), {}
    for case in scenario.cases:
        fixture = case.overrides.get("fixture")
        files = [fixture and digests.path(fixture), *(digest(each.data) for each in case.images)]
        files.append(case.replay and case.replay.digest)
        roles = [turn["role"] for turn in arm.worded(case).turns]
        values = {name: case.vars.get(name) for name in arm.names_used(case) if name in known}
        sent = [list(messages(arm, case).values()), roles, case.follow_ups, values, files]
        graded_by = [case.artifact, case.wants_refusal, *map(digests.grader, case.graders)]
        graded_by += [case.vars.get(name) for name in case.names_in_graders]
        found[case.name] = _Read(case, digest(sent), graded_by)
    return found
