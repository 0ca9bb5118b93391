"""What a change does to the cases themselves, beyond the prompts that the gate takes from it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from workbench.common.text import count
from workbench.evidence.design import BASELINE, PROPOSED
from workbench.procedures.gate.sides import Side
from workbench.scenario.fingerprint import Digests
from workbench.scenario.model import Case, Scenario

_NAMED = 5


class _Read(NamedTuple):
    case: Case
    keys: list[Hashable]  # What the other side may know it by, the surest first.
    sent: str  # A digest of its whole request.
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
            "removes": [case for case in self.removed if not case.group],
            "removes rows from": [case for case in self.removed if case.group],
            "adds": [case for case in self.added if not case.group],
            "adds rows to": [case for case in self.added if case.group],
            "edits the input of": self.with_other_input,
            "edits the graders of": self.with_other_graders,
        }
        return [f"{did} {named_cases(cases)}" for did, cases in kinds.items() if cases]


def case_edits(scenario: Scenario, base: Side, head: Side) -> CaseEdits:
    """Compares the requests that the gate runs with those that the head would really send.

    Whole requests are compared, so it does not matter by which key or file a text got into one.
    """
    columns = _shared_columns(base.scenario, head.scenario)
    old, new = _read(scenario, columns), _read(_as_shipped(scenario, head), columns)
    by_key = defaultdict(list)
    for each in old:
        for key in each.keys:
            by_key[key].append(each)
    digests, kept = Digests(scenario), set[str]()
    added, edited, regraded = [], [], []
    for after in new:
        if not (same := next((by_key[key] for key in after.keys if key in by_key), None)):
            added.append(after)
            continue
        kept.update(each.case.name for each in same)
        at_base = (digests.request_of(scenario, BASELINE, each.case) for each in same)
        if after.sent not in chain((each.sent for each in same), at_base):
            edited.append(after.case)
        if all(each.graded_by != after.graded_by for each in same):
            regraded.append(after.case)
    removed = [each for each in old if each.case.name not in kept]
    # A case that is renamed as it is edited, as a row with no `name` is, looks like two cases.
    sent_before, sent_after = ({each.sent for each in side} for side in (old, new))
    if any(each.sent not in sent_before for each in added):
        edited += [each.case for each in removed if each.sent not in sent_after]
    return CaseEdits([x.case for x in removed], [x.case for x in added], regraded, edited)


def named_cases(cases: Iterable[Case]) -> str:
    """Lists cases, as in "2 cases: `a`, `b` (3 rows)". It names no row: one may be held back."""
    written: dict[str, int] = {}
    for case in cases:
        written[case.written_name] = written.get(case.written_name, 0) + bool(case.group)
    names = [f"`{x}`" + (f" ({count(n, 'row')})" if n else "") for x, n in written.items()]
    return f"{count(len(names), 'case')}: {listed(names)}"


def listed(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (", …" if len(names) > _NAMED else "")


def _as_shipped(scenario: Scenario, head: Side) -> Scenario:
    """The head's own cases, prompts and values. Prices and the like stay as the gate holds them."""
    values = {"vars": head.arm.settings.vars}
    settings = scenario.arms[PROPOSED].settings.model_copy(update=values)
    arm = replace(head.arm, settings=settings)
    return replace(scenario, arms={**scenario.arms, PROPOSED: arm}, cases=head.scenario.cases)


def _shared_columns(base: Scenario, head: Scenario) -> dict[str, list[str]]:
    """For each case with rows, the columns that its file has on both sides."""
    old, new = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for columns, scenario in ((old, base), (new, head)):
        for case in scenario.cases:
            columns[case.written_name].update(case.row.cells if case.row else ())
    return {name: sorted(columns & new[name]) for name, columns in old.items()}


def _read(scenario: Scenario, columns: dict[str, list[str]]) -> list[_Read]:
    digests, found = Digests(scenario), []
    for case in scenario.cases:
        sent, name = digests.request_of(scenario, PROPOSED, case), case.written_name
        keys: list[Hashable] = [case.name]
        if case.row:
            cells = tuple(case.row.cells.get(column) for column in columns.get(name, ()))
            keys = [(name, cells), (name, sent), case.name]
        graded_by = [case.artifact, case.wants_refusal, *map(digests.grader, case.graders)]
        graded_by += [case.vars.get(name) for name in case.names_in_graders]
        found.append(_Read(case, keys, sent, graded_by))
    return found
